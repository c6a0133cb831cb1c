//! How each node stands with a reservation that names it, selects it or has left a trace on it.

use super::{
    Obstacle, Plan,
    hindrance::hindrances,
    plan::{current_record, plan_from_record},
    possible_holders,
    record::{Holder, Marked, Record},
    traces,
};
use crate::{
    k8s::Node,
    reservation::{Handover, Mode, Reservation, Reservations, held_label, labelled_holders},
    text::{self, Trouble},
};
use jiff::Timestamp;
use serde::Serialize;
use std::collections::{BTreeMap, HashMap, HashSet};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum NodeState {
    /// The reservation does not hold it now, and is not meant to.
    Open,
    Held,
    /// Held, with pods that block it.
    Occupied,
    /// Closed, with no pod that blocks it.
    Empty,
    HandedOver,
    /// Named, and not in the cluster.
    Missing,
    /// Not as it should be, or in conflict.
    Drifted,
}

/// Why a node is not simply held.
#[derive(Debug, Clone, PartialEq, derive_more::Display)]
pub enum Note {
    Obstacle(Box<Obstacle>),
    #[display("has left the cluster")]
    Left,
    #[display("no such node in the cluster")]
    NoSuchNode,
    #[display("still held, and should be free")]
    StillHeld,
    #[display("not held yet")]
    NotHeldYet,
    #[display("someone lifted the cordon")]
    Uncordoned,
    #[display("lacks its {_0}")]
    Lacks(Marked),
    #[display("lacks its label {_0}")]
    LacksLabel(String),
    #[display("held as an earlier spec asked")]
    EarlierSpec,
    /// Something else keeps admitted pods off a node that is held for them.
    #[display("{}: {}", _0.detail, _0.remedy)]
    Hindrance(Trouble),
    #[display("someone lifted the cordon ({}), so a taint closes it", text::moment(*_0))]
    ClosedByTaint(Timestamp),
    #[display("re-created since its hand-over, so that evidence no longer counts")]
    Recreated,
}
text::serialize_as_text!(Note);

/// One node of one reservation.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct NodeStanding {
    pub name: String,
    pub state: NodeState,
    /// Whether the cluster has a node of this name.
    pub present: bool,
    pub notes: Vec<Note>,
    /// The proof that it was handed over, unless the node has been re-created since.
    pub handover: Option<Handover>,
    /// Whether the drift is a conflict, which `sync` cannot mend.
    #[serde(skip)]
    pub in_conflict: bool,
}

/// By a reservation's name, how each of its nodes stands. A deleted one that has left a trace counts.
/// Pods are not looked at: a node that is as it should be is `Held`, until [`NodeStanding::count`].
pub fn standings<'a>(
    nodes: impl IntoIterator<Item = &'a Node>,
    reservations: &Reservations,
    now: Timestamp,
) -> BTreeMap<String, Vec<NodeStanding>> {
    let in_force = possible_holders(reservations, now);
    let mut all: BTreeMap<String, Vec<NodeStanding>> =
        reservations.iter().map(|each| (each.name().into(), Vec::new())).collect();
    let mut present = HashSet::new();
    for node in nodes {
        present.insert(node.name());
        add_standings(node, reservations, &in_force, now, &mut all);
    }
    for reservation in reservations.iter() {
        if let Some(standings) = all.get_mut(reservation.name()) {
            standings.extend(absent_standings(reservation, |name| present.contains(name)));
        }
    }
    for standings in all.values_mut() {
        standings.sort_by(|a, b| a.name.cmp(&b.name));
    }
    all
}

/// How `node` stands with the reservation called `name`.
pub fn standing(
    name: &str,
    node: &Node,
    reservations: &Reservations,
    now: Timestamp,
) -> NodeStanding {
    PlannedNode::of(node, reservations, now).standing_with(name, reservations.get(name))
}

/// Adds `node` to the standings of each reservation that selects it or has left a trace on it.
fn add_standings(
    node: &Node,
    reservations: &Reservations,
    in_force: &Reservations,
    now: Timestamp,
    all: &mut BTreeMap<String, Vec<NodeStanding>>,
) {
    let traces = traces(node);
    let mut names: Vec<&str> = reservations.selecting(node).map(|(each, _)| each.name()).collect();
    names.extend(traces.iter().map(String::as_str));
    names.sort_unstable();
    names.dedup();
    if names.is_empty() {
        return;
    }
    let planned = PlannedNode::of(node, in_force, now);
    for name in names {
        let standing = planned.standing_with(name, reservations.get(name));
        match all.get_mut(name) {
            Some(standings) => standings.push(standing),
            // The reservation is deleted, and this is the first node with a trace of it.
            None => _ = all.insert(name.into(), vec![standing]),
        }
    }
}

/// The nodes that `reservation` names or has handed over, and that are not in the cluster.
pub fn absent_standings(
    reservation: &Reservation,
    is_present: impl Fn(&str) -> bool,
) -> Vec<NodeStanding> {
    let named = reservation.node_names().iter();
    let handed_over = reservation.status.handovers.iter().map(|handover| &handover.node);
    let mut absent: Vec<_> = named.chain(handed_over).filter(|name| !is_present(name)).collect();
    absent.sort();
    absent.dedup();
    absent.into_iter().map(|name| NodeStanding::absent(name, reservation)).collect()
}

/// A node beside its plan. Hundreds of reservations may select it, so this is worked out once.
struct PlannedNode<'a> {
    node: &'a Node,
    /// The record that it has now.
    record: Record,
    plan: Plan,
    /// By [`Obstacle::reservation`], the positions of the plan's obstacles. The empty name is for all.
    obstacles: HashMap<String, Vec<usize>>,
    now: Timestamp,
}

impl<'a> PlannedNode<'a> {
    fn of(node: &'a Node, reservations: &Reservations, now: Timestamp) -> Self {
        let parsed = current_record(node, reservations);
        let plan = match &parsed {
            Ok(record) => plan_from_record(node, record, reservations, now),
            Err(why) => Plan::unchanged(node, why.clone()),
        };
        let mut obstacles: HashMap<_, Vec<_>> = HashMap::new();
        for (position, obstacle) in plan.obstacles.iter().enumerate() {
            let name = obstacle.reservation().unwrap_or_default();
            obstacles.entry(name.to_string()).or_default().push(position);
        }
        Self { node, record: parsed.unwrap_or_default(), plan, obstacles, now }
    }

    fn obstacles_to(&self, name: &str) -> impl Iterator<Item = &Obstacle> {
        let to_all = self.obstacles.get("").into_iter().flatten();
        let to_this_one = self.obstacles.get(name).into_iter().flatten();
        to_all.chain(to_this_one).map(|position| &self.plan.obstacles[*position])
    }

    /// How the node stands with the reservation `name`. `stored` is `None` if that is deleted.
    fn standing_with(&self, name: &str, stored: Option<&Reservation>) -> NodeStanding {
        let handover = stored.and_then(|stored| handover_of(self.node.name(), stored));
        let is_recreated = handover.is_some_and(|handover| handover.uid != self.node.meta.uid);
        let proof = if is_recreated { None } else { handover };
        let mut standing = NodeStanding::new(self.node.name(), NodeState::Open, proof);

        // A reservation whose spec cannot be read is taken to want its nodes at all times.
        let wants_it_now = stored.is_some_and(|it| it.spec.is_err() || it.holds_at(self.now));
        for obstacle in self.obstacles_to(name) {
            standing.in_conflict |= obstacle.is_conflict() && wants_it_now;
            standing.notes.push(Note::Obstacle(obstacle.clone().into()));
        }

        let holder = self.record.holders.get(name);
        if standing.in_conflict {
            standing.state = NodeState::Drifted;
        } else if let Some(drift) = self.drift(name) {
            standing.state = NodeState::Drifted;
            standing.notes.push(drift);
        } else if holder.is_some() {
            standing.state = NodeState::Held;
        }

        if let Some(holder) = holder {
            standing.notes.extend(self.remarks_for(holder, standing.state));
        }
        if is_recreated {
            standing.notes.push(Note::Recreated);
        }
        standing
    }

    /// The first way in which the node differs from its plan, for the reservation `name`.
    fn drift(&self, name: &str) -> Option<Note> {
        let current = self.record.holders.get(name);
        let has_label = labelled_holders(self.node).any(|holder| holder == name);
        let Some(planned) = self.plan.record.holders.get(name) else {
            return (current.is_some() || has_label).then_some(Note::StillHeld);
        };
        let Some(current) = current else {
            return Some(Note::NotHeldYet);
        };
        if self.record.cordon_lifted_at.is_none() && self.plan.record.cordon_lifted_at.is_some() {
            return Some(Note::Uncordoned);
        }
        if let Some(lost) = planned.wants.iter().find(|mark| !mark.is_on(self.node)) {
            return Some(Note::Lacks(lost.into()));
        }
        if !has_label {
            return Some(Note::LacksLabel(held_label(name)));
        }
        (current != planned).then_some(Note::EarlierSpec)
    }

    /// What a holder should know of the node, although it is no drift.
    fn remarks_for(&self, holder: &Holder, state: NodeState) -> Vec<Note> {
        match holder.mode {
            Mode::Dedicated if state == NodeState::Held => {
                let troubles = hindrances(self.node, &self.record, holder);
                troubles.into_iter().map(Note::Hindrance).collect()
            }
            Mode::Dedicated => Vec::new(),
            Mode::Closed => Vec::from_iter(self.record.cordon_lifted_at.map(Note::ClosedByTaint)),
        }
    }
}

fn handover_of<'a>(node: &str, reservation: &'a Reservation) -> Option<&'a Handover> {
    reservation.status.handovers.iter().find(|handover| handover.node == node)
}

impl NodeStanding {
    fn new(name: &str, state: NodeState, handover: Option<&Handover>) -> Self {
        Self {
            name: name.into(),
            state,
            present: true,
            notes: Vec::new(),
            handover: handover.cloned(),
            in_conflict: false,
        }
    }

    fn absent(name: &str, reservation: &Reservation) -> Self {
        let handover = handover_of(name, reservation);
        let (state, note) = match handover {
            Some(_) => (NodeState::HandedOver, Note::Left),
            None => (NodeState::Missing, Note::NoSuchNode),
        };
        Self { present: false, notes: vec![note], ..Self::new(name, state, handover) }
    }

    /// Its name and notes.
    pub fn describe(&self) -> String {
        format!("{}: {}", self.name, text::join(&self.notes, ", "))
    }

    /// Whether its hold has begun, and an earlier window still has the node.
    pub fn is_queued(&self) -> bool {
        self.notes.iter().any(|note| match note {
            Note::Obstacle(obstacle) => matches!(**obstacle, Obstacle::Queued { .. }),
            _ => false,
        })
    }

    /// Whether `sync` would mend it.
    pub fn is_mendable(&self) -> bool {
        self.state == NodeState::Drifted && !self.in_conflict
    }

    /// Refines a held node's state by how many pods block it.
    pub fn count(&mut self, mode: Mode, blocking: usize) {
        if self.state != NodeState::Held {
            return;
        }
        if blocking > 0 {
            self.state = NodeState::Occupied;
        } else if mode == Mode::Closed {
            let is_handed_over = self.handover.is_some();
            self.state = if is_handed_over { NodeState::HandedOver } else { NodeState::Empty };
        }
    }
}
