//! What admission knows of the cluster. Watch events go in; nothing here waits.

use super::gates::{Gates, Recorded};
use crate::{
    hold::{
        self,
        record::{Holder, Record},
    },
    k8s::{KubeSchedulers, Named, Namespaces, Node, ResourceSlice, Slices},
    reservation::{Reservation, Reservations, installation::Exemptions},
};
use std::{collections::BTreeMap, sync::Arc};

#[derive(Debug, Default)]
pub struct Index {
    pub(super) exemptions: Exemptions,
    pub namespaces: Namespaces,
    pub(super) gates: Gates,
    reservations: Reservations,
    nodes: BTreeMap<String, Arc<Node>>,
    /// `None` where whoever gives the nodes has counted their DRA devices already.
    slices: Option<Slices>,
    /// The barriers that the nodes' records name. After an edit they differ from the specs'.
    recorded: Recorded,
}

impl Index {
    /// What the webhook would know, so that its decisions can be made elsewhere.
    pub fn of(
        exemptions: Exemptions,
        nodes: &[Node],
        reservations: Reservations,
        namespaces: Namespaces,
    ) -> Self {
        let mut index = Self { namespaces, ..Self::new(exemptions) };
        for node in nodes {
            index.set_node(node.name(), Some(node.clone()));
        }
        index.set_reservations(reservations);
        index
    }

    pub fn new(exemptions: Exemptions) -> Self {
        Self { exemptions, ..Self::default() }
    }

    pub fn kube_schedulers(&self) -> &KubeSchedulers {
        &self.exemptions.kube_schedulers
    }

    pub fn reservations(&self) -> &Reservations {
        &self.reservations
    }

    pub fn set_reservations(&mut self, reservations: Reservations) {
        self.reservations = reservations;
        self.gates = Gates::new(&self.reservations, &self.recorded);
    }

    /// Stores or deletes one reservation.
    pub fn set_reservation(&mut self, name: &str, reservation: Option<Reservation>) {
        // Most events are of a status, and gates read only the name and the spec.
        if self.reservations.set(name, reservation) {
            self.gates = Gates::new(&self.reservations, &self.recorded);
        }
    }

    pub fn node(&self, name: &str) -> Option<&Node> {
        self.nodes.get(name).map(Arc::as_ref)
    }

    /// Sorted by name. Shared, so that the controller can take a copy and work on it without holding up admission.
    pub fn nodes(&self) -> impl Iterator<Item = &Arc<Node>> {
        self.nodes.values()
    }

    /// Stores or deletes one node, and says whether anything that matters changed.
    pub fn set_node(&mut self, name: &str, node: Option<Node>) -> bool {
        let mut node = node.map(hold::essentials);
        if let Some(node) = &mut node
            && let Some(slices) = &self.slices
        {
            node.dra = slices.on(name);
        }
        if self.node(name) == node.as_ref() {
            return false;
        }
        let old = match node {
            Some(node) => self.nodes.insert(name.into(), Arc::new(node)),
            None => self.nodes.remove(name),
        };
        // The new node is counted first, so that a barrier which both have never drops to zero.
        let any_appeared = self.count_barriers(holders_of(self.node(name)));
        let any_vanished = self.discount_barriers(holders_of(old.as_deref()));
        if any_appeared || any_vanished {
            self.recorded.retain(|_, barriers| !barriers.is_empty());
            self.gates = Gates::new(&self.reservations, &self.recorded);
        }
        true
    }

    /// Counts the barriers of one node's `holders`. Says whether it is the first node with one.
    fn count_barriers(&mut self, holders: BTreeMap<String, Holder>) -> bool {
        let mut any_appeared = false;
        for (name, holder) in holders {
            let barriers = self.recorded.entry(name).or_default();
            let nodes = barriers.entry(holder.wants.barrier()).or_default();
            *nodes += 1;
            any_appeared |= *nodes == 1;
        }
        any_appeared
    }

    /// Undoes [`Self::count_barriers`]. Says whether it was the last node with one of them.
    fn discount_barriers(&mut self, holders: BTreeMap<String, Holder>) -> bool {
        let mut any_vanished = false;
        for (name, holder) in holders {
            let barriers = self.recorded.entry(name).or_default();
            let barrier = holder.wants.barrier();
            let Some(nodes) = barriers.get_mut(&barrier) else { continue };
            *nodes -= 1;
            if *nodes == 0 {
                barriers.remove(&barrier);
                any_vanished = true;
            }
        }
        any_vanished
    }

    /// Stores or deletes one ResourceSlice, and says whether any node's GPUs changed.
    pub fn set_slice(&mut self, name: &str, slice: Option<ResourceSlice>) -> bool {
        let nodes = self.slices.get_or_insert_default().set(name, slice);
        self.count_dra_gpus(nodes)
    }

    /// Notes that every slice has been stored. Says whether that is news.
    pub fn know_all_slices(&mut self) -> bool {
        self.slices.get_or_insert_default().know_all() && self.count_all_dra_gpus()
    }

    /// Notes that the slices cannot be read. If they once were, what was read stays.
    pub fn lack_slices(&mut self) -> bool {
        self.slices.get_or_insert_default().fail() && self.count_all_dra_gpus()
    }

    /// Whether the slices have been read, or have failed to be.
    pub fn has_asked_for_slices(&self) -> bool {
        self.slices.as_ref().is_some_and(Slices::has_an_answer)
    }

    fn count_all_dra_gpus(&mut self) -> bool {
        self.count_dra_gpus(self.nodes.keys().cloned().collect());
        true
    }

    fn count_dra_gpus(&mut self, nodes: Vec<String>) -> bool {
        let Some(slices) = &self.slices else { return false };
        let mut changed = false;
        for name in nodes {
            let offered = slices.on(&name);
            if let Some(node) = self.nodes.get_mut(&name).filter(|node| node.dra != offered) {
                *node = Node { dra: offered, ..Node::clone(node) }.into();
                changed = true;
            }
        }
        changed
    }

    /// Stores or deletes one namespace, and says whether its labels changed.
    pub fn set_namespace(&mut self, name: &str, namespace: Option<Named>) -> bool {
        let Some(namespace) = namespace else { return self.namespaces.remove(name).is_some() };
        let mut labelled = Named::default();
        labelled.meta.labels = namespace.meta.labels;
        labelled.meta.deletion_timestamp = namespace.meta.deletion_timestamp;
        let changed =
            self.namespaces.get(name).is_none_or(|known| known.meta.labels != labelled.meta.labels);
        self.namespaces.insert(name.into(), labelled);
        changed
    }

    /// Whether any rule has a namespace selector.
    pub fn reads_namespace_labels(&self) -> bool {
        self.gates.reads_namespace_labels
    }

    /// Whether a decision needs the labels of a namespace that no watch event has brought yet.
    pub fn lacks_namespace(&self, name: &str) -> bool {
        self.reads_namespace_labels()
            && !self.namespaces.contains_key(name)
            && !self.exemptions.covers(name)
    }
}

/// There are none for a node that is absent, or whose record cannot be read.
fn holders_of(node: Option<&Node>) -> BTreeMap<String, Holder> {
    let record = node.and_then(|node| Record::of(node).ok());
    record.unwrap_or_default().holders
}
