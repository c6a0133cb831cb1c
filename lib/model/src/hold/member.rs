//! How each node stands with a reservation that names it, selects it or has left a trace on it.

use super::{Obstacle, record::Record};
use crate::{
    hold,
    k8s::{Lifetime, Node, Taint, is_accelerator},
    reservation::{Handover, Mode, Reservation, Reservations, held_label},
    text::{self, Trouble},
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

/// One node of one reservation.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Member {
    pub name: String,
    pub state: NodeState,
    /// Whether the cluster has a node of this name.
    pub present: bool,
    pub notes: Vec<String>,
    /// Proof that still counts.
    pub handover: Option<Handover>,
    /// Whether the drift is a conflict, which `sync` cannot mend.
    #[serde(skip)]
    pub in_conflict: bool,
    /// What else keeps admitted pods off a node that is held for them.
    #[serde(skip)]
    pub hindrances: Vec<Trouble>,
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
        let named = reservation.spec.iter().flat_map(|spec| &spec.nodes.names);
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
        Self {
            name: name.into(),
            state,
            present: true,
            notes: Vec::new(),
            handover: handover.cloned(),
            in_conflict: false,
            hindrances: Vec::new(),
        }
    }

    fn absent(name: &str, reservation: &Reservation) -> Self {
        let handover = reservation.status.handovers.iter().find(|each| each.node == name);
        let (state, note) = match handover {
            Some(_) => (NodeState::HandedOver, "has left the cluster"),
            None => (NodeState::Missing, "no such node in the cluster"),
        };
        Self { present: false, notes: vec![note.into()], ..Self::new(name, state, handover) }
    }

    fn present(
        name: &str,
        node: &Node,
        record: &Record,
        plan: &hold::Plan,
        stored: Option<&Reservation>,
        now: Timestamp,
    ) -> Self {
        let earlier = stored.and_then(|stored| {
            stored.status.handovers.iter().find(|each| each.node == node.name())
        });
        let mut member = Self::new(
            node.name(),
            NodeState::Held,
            earlier.filter(|each| each.uid == node.meta.uid),
        );
        let in_force = stored
            .is_some_and(|stored| stored.spec.as_ref().ok().is_none_or(|spec| spec.in_force(now)));
        for obstacle in plan.obstacles.iter().filter(|obstacle| obstacle.concerns(name)) {
            member.in_conflict |= in_force && !matches!(obstacle, Obstacle::ControlPlane { .. });
            member.notes.push(obstacle.to_string());
        }
        let (has, labelled) = (record.holders.get(name), node.meta.labels.has(&held_label(name)));
        let drift = match plan.record.holders.get(name) {
            _ if member.in_conflict => None,
            None if has.is_some() || labelled => Some("still held, and should be free".into()),
            None => {
                member.state = NodeState::Open;
                None
            }
            Some(_) if has.is_none() => Some("not held yet".into()),
            Some(_)
                if plan.record.cordon_lifted_at != record.cordon_lifted_at
                    && plan.record.cordon_lifted_at.is_some() =>
            {
                Some("someone lifted the cordon".into())
            }
            Some(wanted) => match wanted.wants.iter().find(|mark| !mark.is_on(node)) {
                Some(lost) => Some(format!("lacks its {lost}")),
                None if !labelled => Some(format!("lacks its label {}", held_label(name))),
                None => (has != Some(wanted)).then(|| "held as an earlier spec asked".into()),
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
            member.hindrances = others.map(|taint| hindrance(node, &taint)).collect();
            member.notes.extend(
                member.hindrances.iter().map(|each| format!("{}: {}", each.detail, each.remedy)),
            );
        }
        if let Some(lifted) = record
            .cordon_lifted_at
            .filter(|_| has.is_some_and(|holder| holder.mode == Mode::Closed))
        {
            member.notes.push(format!(
                "someone lifted the cordon ({}), so a taint closes it",
                text::moment(lifted)
            ));
        }
        if earlier.is_some() && member.handover.is_none() {
            member
                .notes
                .push("re-created since its hand-over, so that evidence no longer counts".into());
        }
        member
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
