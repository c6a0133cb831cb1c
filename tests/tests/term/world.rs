//! A stand-in for the API server: objects, conditional writes and a log of changes to watch.

use crate::{
    booking::{Booking, NODES, Nodes, node_name},
    chat::Chat,
    rules::{Breach, Judge},
};
use jiff::Timestamp;
use reserve_model::{
    k8s::{Node, Pod},
    ledger::Record,
    reservation::{MEMBERS, Reservation, Reservations, Status, lease::LedgerNote},
};
use serde_json::{from_value, json};
use std::{collections::BTreeMap, sync::Arc};

pub const GPUS: usize = 4;

#[derive(Debug)]
pub enum Changed {
    Node(String),
    PodsOn(String),
    Reservation(String),
}

#[derive(Default)]
pub struct World {
    pub now: Timestamp,
    pub nodes: BTreeMap<String, Node>,
    pub pods: BTreeMap<String, Vec<Arc<Pod>>>,
    pub reservations: Reservations,
    /// What each reservation was wished to be.
    pub bookings: BTreeMap<String, Booking>,
    /// From the Lease.
    pub watched_until: Option<Timestamp>,
    pub ledger_note: Option<LedgerNote>,
    /// The UsageRecords, by name.
    pub records: BTreeMap<String, Record>,
    /// An object's resourceVersion is the length of this at its last write.
    pub log: Vec<Changed>,
    /// The entries of the outbox's ConfigMap.
    pub outbox: BTreeMap<String, String>,
    pub chat: Chat,
    pub judge: Judge,
}

impl World {
    pub fn new(now: Timestamp) -> Self {
        let mut world = Self { now, ..Self::default() };
        for number in 0..NODES {
            world.put_node(world.bare_node(number));
        }
        world
    }

    pub fn bare_node(&self, number: usize) -> Node {
        let labels = json!({"rack": (number / 5).to_string(), "pool": (number / 20).to_string()});
        let room = json!({"cpu": "32", "memory": "64Gi", "pods": "110", "nvidia.com/gpu": GPUS.to_string()});
        from_value(json!({
            "metadata": {"name": node_name(number), "uid": self.version(), "labels": labels, "creationTimestamp": self.now},
            "status": {"capacity": room, "allocatable": room, "conditions": [{"type": "Ready", "status": "True"}]},
        }))
        .unwrap()
    }

    pub fn version(&self) -> String {
        self.log.len().to_string()
    }

    pub fn put_node(&mut self, mut node: Node) {
        node.meta.resource_version = self.version();
        self.log.push(Changed::Node(node.name().into()));
        self.nodes.insert(node.name().into(), node);
    }

    /// A write of ours, which fails if anyone has written the node since it was read.
    pub fn patch_node(&mut self, node: Node) -> Result<(), Breach> {
        let stored = self.nodes.get(node.name()).map(|it| &it.meta.resource_version);
        if stored != Some(&node.meta.resource_version) {
            self.judge.count("writes that came too late");
            return Ok(());
        }
        self.check_one_holder(&node)?;
        self.judge.count("node writes");
        self.put_node(node);
        Ok(())
    }

    pub fn delete_node(&mut self, name: &str) {
        self.nodes.remove(name);
        self.log.push(Changed::Node(name.into()));
        self.pods_on_mut(name).clear();
    }

    pub fn pods_on(&self, node: &str) -> &[Arc<Pod>] {
        self.pods.get(node).map_or(&[], Vec::as_slice)
    }

    pub fn pods_on_mut(&mut self, node: &str) -> &mut Vec<Arc<Pod>> {
        self.log.push(Changed::PodsOn(node.into()));
        self.pods.entry(node.into()).or_default()
    }

    /// The object that storing `booking` would give.
    pub fn object(&self, booking: &Booking) -> Reservation {
        let old = self.reservations.get(&booking.name);
        let mut status = old.map(|it| it.status.clone()).unwrap_or_default();
        if let Nodes::Amount { members, .. } = &booking.nodes {
            status.members.clone_from(members);
        }
        let metadata = json!({
            "annotations": {MEMBERS: status.members.join(",")},
            "name": booking.name, "uid": booking.name, "creationTimestamp": booking.made,
            "generation": old.map_or(0, |it| it.meta.generation), "resourceVersion": self.version(),
        });
        from_value(json!({"metadata": metadata, "spec": booking.spec(), "status": status})).unwrap()
    }

    /// A person's write of the spec.
    pub fn store(&mut self, mut booking: Booking) {
        booking.lay_out();
        let mut object = self.object(&booking);
        assert_eq!(object.spec.as_ref().err(), None, "{booking:?}");
        object.meta.generation += 1;
        self.put_booking(booking, object);
    }

    pub fn store_members(&mut self, booking: Booking) {
        let object = self.object(&booking);
        self.put_booking(booking, object);
    }

    fn put_booking(&mut self, mut booking: Booking, object: Reservation) {
        booking.changed = self.now;
        self.judge.disturb(&booking.name, self.log.len());
        self.put_reservation(&booking.name, Some(object));
        self.bookings.insert(booking.name.clone(), booking);
    }

    pub fn release(&mut self, name: &str) {
        self.judge.days.hear_of_release(name, self.judge.settled.0, self.now);
        self.bookings.remove(name);
        self.put_reservation(name, None);
    }

    pub fn put_status(&mut self, name: &str, status: Status) {
        let mut object = Reservation { status, ..self.reservations.get(name).unwrap().clone() };
        object.meta.resource_version = self.version();
        self.put_reservation(name, Some(object));
    }

    fn put_reservation(&mut self, name: &str, object: Option<Reservation>) {
        self.reservations.set(name, object);
        self.log.push(Changed::Reservation(name.into()));
    }

    /// Whether a write that is conditional on `read` would succeed.
    pub fn is_current(&self, read: &Reservation) -> bool {
        self.reservations
            .get(read.name())
            .is_some_and(|it| it.meta.resource_version == read.meta.resource_version)
    }
}
