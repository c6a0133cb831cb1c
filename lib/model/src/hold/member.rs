//! How each node stands with a reservation that names it, selects it or has left a trace on it.

use super::{
    Obstacle,
    record::{Marked, Record},
};
use crate::{
    hold,
    k8s::{Lifetime, Node, Taint, is_accelerator},
    reservation::{Handover, Mode, Reservation, Reservations, held_label},
    text::{self, Command, Trouble},
};
use jiff::Timestamp;
use serde::Serialize;
use std::collections::{BTreeMap, HashSet};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum NodeState {
    Open,
    Held,
    Occupied,
    Empty,
    HandedOver,
    Missing,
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
pub struct Member {
    pub name: String,
    pub state: NodeState,
    /// Whether the cluster has a node of this name.
    pub present: bool,
    pub notes: Vec<Note>,
    /// Proof that still counts.
    pub handover: Option<Handover>,
    /// Whether the drift is a conflict, which `sync` cannot mend.
    #[serde(skip)]
    pub in_conflict: bool,
}

/// The members of every reservation, and of every deleted one that has left a trace, by name.
/// Pods are not looked at: a node that is as it should be is `Held`, until [`Member::count`].
pub fn members<'a>(
    nodes: impl IntoIterator<Item = &'a Node>,
    reservations: &Reservations,
    now: Timestamp,
) -> BTreeMap<String, Vec<Member>> {
    let mut all: BTreeMap<_, Vec<_>> =
        reservations.iter().map(|each| (each.name().to_string(), Vec::new())).collect();
    let mut present = HashSet::new();
    for node in nodes {
        present.insert(node.name());
        let mut names = hold::traces(node);
        names.extend(reservations.selecting(node).map(|(each, _)| each.name().to_string()));
        names.sort();
        names.dedup();
        if !names.is_empty() {
            let (record, plan) =
                (Record::of(node).unwrap_or_default(), hold::plan(node, reservations, now));
            for name in names {
                let member =
                    Member::present(&name, node, &record, &plan, reservations.get(&name), now);
                all.entry(name).or_default().push(member);
            }
        }
    }
    for reservation in reservations.iter() {
        let Some(members) = all.get_mut(reservation.name()) else { continue };
        let named = reservation.spec.iter().flat_map(|spec| spec.nodes.names());
        let mut gone: Vec<_> =
            named.chain(reservation.status.handovers.iter().map(|each| &each.node)).collect();
        gone.retain(|name| !present.contains(name.as_str()));
        gone.sort();
        gone.dedup();
        members.extend(gone.into_iter().map(|name| Member::absent(name, reservation)));
    }
    all.values_mut().for_each(|members| members.sort_by(|a, b| a.name.cmp(&b.name)));
    all
}

impl Member {
    fn new(name: &str, state: NodeState, handover: Option<&Handover>) -> Self {
        let (notes, handover) = (Vec::new(), handover.cloned());
        Self { name: name.into(), state, present: true, notes, handover, in_conflict: false }
    }

    fn absent(name: &str, reservation: &Reservation) -> Self {
        let handover = reservation.status.handovers.iter().find(|each| each.node == name);
        let (state, note) = match handover {
            Some(_) => (NodeState::HandedOver, Note::Left),
            None => (NodeState::Missing, Note::NoSuchNode),
        };
        Self { present: false, notes: vec![note], ..Self::new(name, state, handover) }
    }

    fn present(
        name: &str,
        node: &Node,
        record: &Record,
        plan: &hold::Plan,
        stored: Option<&Reservation>,
        now: Timestamp,
    ) -> Self {
        let earlier =
            stored.and_then(|it| it.status.handovers.iter().find(|it| it.node == node.name()));
        let proof = earlier.filter(|each| each.uid == node.meta.uid);
        let mut member = Self::new(node.name(), NodeState::Held, proof);
        let in_force =
            stored.is_some_and(|stored| stored.readable().is_none_or(|spec| spec.in_force(now)));
        for obstacle in plan.obstacles.iter().filter(|obstacle| obstacle.concerns(name)) {
            member.in_conflict |= in_force
                && !matches!(obstacle, Obstacle::ControlPlane { .. } | Obstacle::Queued { .. });
            member.notes.push(Note::Obstacle(obstacle.clone().into()));
        }
        let (has, labelled) = (record.holders.get(name), node.meta.labels.has(&held_label(name)));
        let drift = match plan.record.holders.get(name) {
            _ if member.in_conflict => None,
            None if has.is_some() || labelled => Some(Note::StillHeld),
            None => {
                member.state = NodeState::Open;
                None
            }
            Some(_) if has.is_none() => Some(Note::NotHeldYet),
            Some(_)
                if plan.record.cordon_lifted_at != record.cordon_lifted_at
                    && plan.record.cordon_lifted_at.is_some() =>
            {
                Some(Note::Uncordoned)
            }
            Some(wanted) => match wanted.wants.iter().find(|mark| !mark.is_on(node)) {
                Some(lost) => Some(Note::Lacks(lost.into())),
                None if !labelled => Some(Note::LacksLabel(held_label(name))),
                None => (has != Some(wanted)).then_some(Note::EarlierSpec),
            },
        };
        if member.in_conflict || drift.is_some() {
            member.state = NodeState::Drifted;
        }
        member.notes.extend(drift);
        if let Some(holder) =
            has.filter(|holder| holder.mode == Mode::Dedicated && member.state == NodeState::Held)
        {
            let ours = |taint: &Taint| {
                record.holders.values().any(|any| any.wants.barrier().contains(taint))
            };
            // Pods that ask for a GPU are often given a toleration of its resource's name.
            let others = hold::untolerated(node, &holder.wants.taints)
                .into_iter()
                .filter(|taint| !ours(taint) && !is_accelerator(&taint.key));
            member.notes.extend(others.map(|taint| Note::Hindrance(hindrance(node, &taint))));
        }
        let closes = has.is_some_and(|holder| holder.mode == Mode::Closed);
        member.notes.extend(record.cordon_lifted_at.filter(|_| closes).map(Note::ClosedByTaint));
        if earlier.is_some() && member.handover.is_none() {
            member.notes.push(Note::Recreated);
        }
        member
    }

    /// Its name and notes.
    pub fn describe(&self) -> String {
        format!("{}: {}", self.name, text::join(&self.notes, ", "))
    }

    /// Whether its hold has begun, and an earlier window still has the node.
    pub fn is_queued(&self) -> bool {
        self.notes
            .iter()
            .any(|it| matches!(it, Note::Obstacle(why) if matches!(**why, Obstacle::Queued { .. })))
    }

    /// Whether `sync` would mend it.
    pub fn is_mendable(&self) -> bool {
        self.state == NodeState::Drifted && !self.in_conflict
    }

    /// Refines a held node's state by how many pods block it.
    pub fn count(&mut self, mode: Mode, blocking: usize) {
        self.state = match self.state {
            NodeState::Held if blocking > 0 => NodeState::Occupied,
            NodeState::Held if mode == Mode::Closed && self.handover.is_some() => {
                NodeState::HandedOver
            }
            NodeState::Held if mode == Mode::Closed => NodeState::Empty,
            state => state,
        };
    }
}

fn hindrance(node: &Node, taint: &Taint) -> Trouble {
    let (name, Taint { key, effect, .. }) = (node.name(), taint);
    let remedy = match node.lifetime(taint) {
        _ if taint.same(&Taint::cordon()) => {
            format!("once whoever cordoned it is done, run `kubectl uncordon {name}`")
        }
        Lifetime::Passing => "it goes when the tool that set it is done".into(),
        _ => format!(
            "if it is left over, remove it with `kubectl taint node {name} {key}:{effect}-`"
        ),
    };
    Trouble {
        detail: format!("the taint {taint} keeps admitted pods off, unless they tolerate it"),
        remedy,
    }
}

/// What to do about nodes that are missing or in conflict, and what each way gives up.
pub fn advice(reservation: Option<&Reservation>, members: &[Member]) -> Option<String> {
    let (name, by_name) = (reservation?.name().into(), reservation?.readable()?.nodes.is_by_name());
    let lost =
        members.iter().filter(|member| member.in_conflict || member.state == NodeState::Missing);
    let wait = match members.iter().any(|member| member.in_conflict) {
        true => "A node in conflict is held once what is in its way is gone.",
        false => "A missing node is held as soon as it joins the cluster.",
    };
    let (what, command) = match lost.map(|member| member.name.clone()).collect::<Vec<_>>() {
        none if none.is_empty() => return None,
        _ if !by_name => return Some(wait.into()),
        all if all.len() == members.len() => {
            ("all its nodes, and so the reservation", Command::Release(name))
        }
        some => ("only these", Command::ReleaseNodes(name, some)),
    };
    Some(format!("{wait} To give up {what}, run `{command}`."))
}
