//! Who is on each reservation's nodes, as the controller's watch of pods shows it.

use super::{Role, role};
use crate::{
    k8s::{Namespaces, Node, Pod},
    reservation::{Reservation, Reservations, held_label},
};
use jiff::Timestamp;
use std::{collections::BTreeMap, sync::Arc};

/// Of one reservation.
#[derive(Debug, Clone)]
pub struct Occupants {
    /// What they were judged by.
    pub reservation: Arc<Reservation>,
    pub nodes: BTreeMap<String, OnNode>,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct OnNode {
    pub uid: String,
    pub held: bool,
    /// Whether its pods have been listed, and are being watched. If not, the rest says nothing.
    pub known: bool,
    /// UIDs, sorted.
    pub blocking: Vec<String>,
    pub admitted: usize,
}

impl Occupants {
    /// By name, for every reservation. One that has ended has only the nodes that it still holds.
    pub fn of_all<'a>(
        reservations: &Reservations,
        nodes: impl Iterator<Item = &'a Node>,
        pods_on: impl Fn(&str) -> Option<&'a [&'a Pod]>,
        namespaces: &Namespaces,
        now: Timestamp,
    ) -> BTreeMap<String, Self> {
        let empty = |each: &Arc<Reservation>| {
            (each.name().to_string(), Self { reservation: each.clone(), nodes: BTreeMap::new() })
        };
        let mut all: BTreeMap<_, _> = reservations.iter().map(empty).collect();
        for node in nodes {
            for (reservation, held) in Self::concerned(reservations, node, now) {
                let pods = pods_on(node.name());
                let mut on = OnNode {
                    uid: node.meta.uid.clone(),
                    held,
                    known: pods.is_some(),
                    ..OnNode::default()
                };
                for pod in pods.into_iter().flatten() {
                    match role(pod, reservation.readable(), namespaces) {
                        Role::Admitted => on.admitted += 1,
                        Role::Stranger => on.blocking.push(pod.meta.uid.clone()),
                        Role::Agent => {}
                    }
                }
                on.blocking.sort_unstable();
                all.entry(reservation.name().into())
                    .and_modify(|it| _ = it.nodes.insert(node.name().into(), on));
            }
        }
        all
    }

    /// The reservations to which the pods of `node` matter, each with whether it holds the node.
    pub fn concerned<'a>(
        reservations: &'a Reservations,
        node: &Node,
        now: Timestamp,
    ) -> impl Iterator<Item = (&'a Reservation, bool)> {
        reservations.selecting(node).filter_map(move |(reservation, spec)| {
            let held = node.meta.labels.has(&held_label(reservation.name()));
            (held || !(spec.has_ended(now) || spec.spares(node))).then_some((reservation, held))
        })
    }

    /// How many pods block `node`, if that is known.
    pub fn blocking_on(&self, node: &str) -> Option<usize> {
        self.nodes.get(node).filter(|on| on.known).map(|on| on.blocking.len())
    }
}
