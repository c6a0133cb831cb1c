//! Who is on each reservation's nodes, as the controller's watch of pods shows it.

use super::{Lender, Role, Waiting, role_with};
use crate::{
    k8s::{KubeSchedulers, Namespaces, Node, Pod, Resources},
    reservation::{Reservation, Reservations, held_label},
};
use jiff::Timestamp;
use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

/// Who is on the nodes of one reservation.
#[derive(Debug, Clone)]
pub struct Occupants {
    /// The reservation as it was when they were judged.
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
    /// Of its GPUs. Empty if it names none.
    pub model: String,
    /// What running admitted pods request.
    pub used: Size,
    pub borrowed: Size,
    /// Whether its GPUs are offered through DRA, and the claims on them have not been read.
    pub has_unknown_claims: bool,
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

    /// What `node` can give to pods.
    pub fn of_node(node: &Node) -> Self {
        Self { gpus: node.gpus(), millicores: node.status.allocatable.millicores() }
    }

    pub fn plus(self, other: Self) -> Self {
        Self {
            gpus: self.gpus.saturating_add(other.gpus),
            millicores: self.millicores.saturating_add(other.millicores),
        }
    }

    pub fn times(self, count: i64) -> Self {
        Self {
            gpus: self.gpus.saturating_mul(count),
            millicores: self.millicores.saturating_mul(count),
        }
    }

    /// Whether `other` is no larger in either respect.
    pub fn fits(self, other: Self) -> bool {
        other.gpus <= self.gpus && other.millicores <= self.millicores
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

impl OnNode {
    fn count(&mut self, pod: &Pod, role: Role) {
        match role {
            Role::Admitted => {
                self.admitted += 1;
                self.used = self.used.plus(Size::in_use_by(pod));
            }
            Role::Borrower => self.borrowed = self.borrowed.plus(Size::in_use_by(pod)),
            Role::Stranger | Role::Agent => {}
        }
    }
}

/// A reservation's node, and its pods if they are known.
struct NodeWithPods<'a> {
    node: &'a Node,
    held: bool,
    pods: Option<&'a [&'a Pod]>,
}

/// What all reservations' pods are judged by.
struct Surroundings<'a> {
    unscheduled: &'a [&'a Pod],
    namespaces: &'a Namespaces,
    schedulers: &'a KubeSchedulers,
    now: Timestamp,
}

impl Surroundings<'_> {
    fn occupants(&self, reservation: &Arc<Reservation>, nodes: &[NodeWithPods]) -> Occupants {
        let waiting = self.waiting(reservation, nodes);
        let mut by_name = BTreeMap::new();
        for &NodeWithPods { node, held, pods } in nodes {
            let mut on_node = OnNode {
                uid: node.meta.uid.clone(),
                held,
                known: pods.is_some(),
                allocatable: Size::of_node(node),
                model: node.gpu_model().unwrap_or_default().into(),
                ..OnNode::default()
            };
            for pod in pods.unwrap_or_default() {
                let role = role_with(pod, reservation.readable(), self.namespaces, self.schedulers);
                on_node.count(pod, role);
                if waiting.is_blocked_by(pod, role) {
                    on_node.blocking.push(pod.meta.uid.clone());
                }
            }
            on_node.blocking.sort_unstable();
            by_name.insert(node.name().to_string(), on_node);
        }
        Occupants { reservation: reservation.clone(), nodes: by_name }
    }

    fn waiting(&self, reservation: &Reservation, nodes: &[NodeWithPods]) -> Waiting {
        let Some(spec) = reservation.readable().filter(|spec| !spec.lend.is_empty()) else {
            return Waiting::default();
        };
        let Self { unscheduled, namespaces, schedulers, now } = *self;
        let known = || nodes.iter().filter(|it| it.pods.is_some());
        let placed = known().flat_map(|it| it.pods.unwrap_or_default());
        let pods = unscheduled.iter().chain(placed).copied();
        Lender { spec, namespaces, schedulers, now }.waiting(pods, known().map(|it| it.node))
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
        schedulers: &KubeSchedulers,
        now: Timestamp,
    ) -> BTreeMap<String, Self> {
        let mut by_reservation: HashMap<&str, Vec<NodeWithPods>> = HashMap::new();
        for node in nodes {
            for (reservation, held) in Self::concerned(reservations, node, now) {
                let with_pods = NodeWithPods { node, held, pods: pods_on(node.name()) };
                by_reservation.entry(reservation.name()).or_default().push(with_pods);
            }
        }
        let unscheduled = pods_on("").unwrap_or_default();
        let surroundings = Surroundings { unscheduled, namespaces, schedulers, now };
        let mut all = BTreeMap::new();
        for reservation in reservations.iter() {
            let nodes = by_reservation.remove(reservation.name()).unwrap_or_default();
            all.insert(reservation.name().into(), surroundings.occupants(reservation, &nodes));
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
            let is_wanted = !spec.has_ended(now) && !spec.spares(node);
            (held || is_wanted).then_some((reservation, held))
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
