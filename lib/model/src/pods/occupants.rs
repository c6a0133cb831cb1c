//! Who is on each reservation's nodes, as the controller's watch of pods shows it.

use super::{Role, Waiting, role};
use crate::{
    k8s::{Namespaces, Node, Pod, Resources},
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
    pub allocatable: Size,
    /// What running admitted pods request.
    pub used: Size,
    pub borrowed: Size,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, serde::Serialize)]
pub struct Size {
    pub gpus: i64,
    #[serde(rename = "cpuMillicores")]
    pub millicores: i64,
}

impl Size {
    pub fn of(resources: &Resources) -> Self {
        Self { gpus: resources.gpus(), millicores: resources.millicores() }
    }

    pub fn plus(self, other: Self) -> Self {
        Self {
            gpus: self.gpus.saturating_add(other.gpus),
            millicores: self.millicores.saturating_add(other.millicores),
        }
    }

    /// What `pod` requests, if it is running.
    pub fn in_use_by(pod: &Pod) -> Self {
        if pod.status.phase == "Running" {
            Self::of(&pod.effective_requests())
        } else {
            Self::default()
        }
    }
}

impl Occupants {
    /// By name, for every reservation. One that has ended has only the nodes that it still holds.
    /// The pods on the empty name are those that have no node.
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
        let lenders = reservations.specs().filter(|(_, spec)| !spec.lend.is_empty());
        let pending = pods_on("").unwrap_or_default().iter().copied();
        let waiting: BTreeMap<_, _> = lenders
            .map(|(it, spec)| (it.name(), Waiting::among(pending.clone(), spec, namespaces)))
            .collect();
        for node in nodes {
            for (reservation, held) in Self::concerned(reservations, node, now) {
                let pods = pods_on(node.name());
                let mut on = OnNode {
                    uid: node.meta.uid.clone(),
                    held,
                    known: pods.is_some(),
                    allocatable: Size::of(&node.status.allocatable),
                    ..OnNode::default()
                };
                for pod in pods.into_iter().flatten() {
                    let role = role(pod, reservation.readable(), namespaces);
                    match role {
                        Role::Admitted => {
                            (on.admitted, on.used) =
                                (on.admitted + 1, on.used.plus(Size::in_use_by(pod)))
                        }
                        Role::Borrower => on.borrowed = on.borrowed.plus(Size::in_use_by(pod)),
                        Role::Stranger | Role::Agent => {}
                    }
                    let blocks = waiting
                        .get(reservation.name())
                        .map_or(role.blocks(), |it| it.is_blocked_by(pod, role));
                    on.blocking.extend(blocks.then(|| pod.meta.uid.clone()));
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

    /// Whether the same pods block the same nodes.
    pub fn is_blocked_as(&self, other: &Self) -> bool {
        fn state<'a>((name, on): (&'a String, &'a OnNode)) -> impl PartialEq + 'a {
            (name, on.held, on.known, &on.blocking)
        }
        self.nodes.iter().map(state).eq(other.nodes.iter().map(state))
    }

    /// How many pods block `node`, if that is known.
    pub fn blocking_on(&self, node: &str) -> Option<usize> {
        self.nodes.get(node).filter(|on| on.known).map(|on| on.blocking.len())
    }
}
