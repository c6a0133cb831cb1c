//! The node-state function: from a node, all reservations and the time, to what the node should be.
//!
//! The plugin, the controller and the Node CREATE hook all apply [`plan`], so they cannot disagree.

mod change;
mod member;
pub mod record;
#[cfg(test)]
mod tests;

use crate::reservation::{CLOSED, labelled_holders};
pub use change::{Change, Step};
pub use member::{Member, NodeState, Note, advice, members};

use crate::{
    k8s::{Node, Taint},
    reservation::{Mode, Reservation, Reservations, Spec, held_label},
};
use jiff::Timestamp;
use record::{Holder, Mark, Marks, Record, Unusable};
use std::collections::BTreeMap;

/// Keeps the cluster autoscaler and Karpenter from removing a node that is idle because we hold it.
const DO_NOT_REMOVE: [&str; 2] =
    ["cluster-autoscaler.kubernetes.io/scale-down-disabled", "karpenter.sh/do-not-disrupt"];

/// What one node should be.
#[derive(Debug, Clone)]
pub struct Plan {
    /// The node as it should be.
    pub node: Node,
    /// The record that it should have.
    pub record: Record,
    pub obstacles: Vec<Obstacle>,
}

/// Why a reservation does not get a node as it asked.
#[derive(Debug, Clone, PartialEq, derive_more::Display)]
pub enum Obstacle {
    Record(Unusable),
    #[display("skipped: it is a control-plane node")]
    ControlPlane {
        reservation: String,
    },
    #[display("already dedicated to reservation {holder}")]
    Dedicated {
        reservation: String,
        holder: String,
    },
    /// Its hold has begun, and another's window comes first.
    #[display("reservation {holder} has it first")]
    Queued {
        reservation: String,
        holder: String,
    },
    #[display("someone else's taint {found} is in the way of {wanted}")]
    Taint {
        reservation: String,
        wanted: Taint,
        found: Taint,
    },
}

impl Obstacle {
    pub fn concerns(&self, name: &str) -> bool {
        match self {
            Self::Record(_) => true,
            Self::ControlPlane { reservation }
            | Self::Dedicated { reservation, .. }
            | Self::Queued { reservation, .. }
            | Self::Taint { reservation, .. } => reservation == name,
        }
    }
}

/// The reservations that hold `node` at `now`, and why others that select it do not.
pub fn holders<'a>(
    node: &Node,
    record: &Record,
    reservations: &'a Reservations,
    now: Timestamp,
) -> (Vec<&'a Reservation>, Vec<Obstacle>) {
    let mut obstacles = Vec::new();
    // An unreadable reservation keeps what it has, since we cannot tell what it wants.
    let mut claims: Vec<(&Reservation, Mode)> = (record.holders.iter())
        .filter_map(|(name, holder)| {
            Some((reservations.get(name).filter(|stored| stored.spec.is_err())?, holder.mode))
        })
        .collect();
    for (reservation, spec) in reservations.selecting(node).filter(|(_, spec)| spec.in_force(now)) {
        if spec.spares(node) {
            obstacles.push(Obstacle::ControlPlane { reservation: reservation.name().into() });
        } else {
            claims.push((reservation, spec.mode));
        }
    }
    let opens = |each: &Reservation| each.readable().map_or(now, |spec| spec.first_moment(now));
    claims.sort_by_key(|(each, _)| (opens(each), each.meta.creation_timestamp, each.name()));
    let mut dedicated =
        claims.iter().filter(|(_, mode)| *mode == Mode::Dedicated).map(|(each, _)| *each);
    let first = dedicated.clone().next();
    // Of windows that are open at once, one that was booked ahead is owed the node. Else it stays put.
    let staying = |each: &&Reservation| {
        record.holders.contains_key(each.name())
            && first.is_some_and(|first| {
                opens(each) == opens(first) && (!first.is_booked_ahead() || each.spec.is_err())
            })
    };
    let holder = dedicated.find(staying).or(first).map_or("", Reservation::name);
    claims.retain(|(each, mode)| {
        let keeps = *mode == Mode::Closed || each.name() == holder;
        obstacles.extend((!keeps).then(|| match (each.name().into(), holder.into()) {
            (reservation, holder) if opens(each) > now => Obstacle::Queued { reservation, holder },
            (reservation, holder) => Obstacle::Dedicated { reservation, holder },
        }));
        keeps
    });
    (claims.into_iter().map(|(each, _)| each).collect(), obstacles)
}

/// What `node` should be at `now`. Planning the result again changes nothing.
pub fn plan(node: &Node, reservations: &Reservations, now: Timestamp) -> Plan {
    let mut old = match Record::of(node) {
        Ok(record) => record,
        Err(why) => {
            let obstacles = vec![Obstacle::Record(why)];
            return Plan { node: node.clone(), record: Record::default(), obstacles };
        }
    };
    recover(node, &mut old);
    let (holding, mut obstacles) = holders(node, &old, reservations, now);

    let wants_cordon = holding.iter().any(|each| each.spec.as_ref().is_ok_and(Spec::cordons));
    let was_lifted = (old.added.cordon || old.adopted.cordon) && !node.spec.unschedulable;
    let lifted_at = old.cordon_lifted_at.or(was_lifted.then_some(now)).filter(|_| wants_cordon);

    let mut holders = BTreeMap::new();
    for reservation in holding {
        let name = reservation.name();
        let holder = match &reservation.spec {
            Ok(spec) => Some(Holder {
                mode: spec.mode,
                since: old.holders.get(name).map_or(spec.is_timed().then_some(now), |it| it.since),
                wants: wants(name, spec, node, &old, lifted_at.is_some(), &mut obstacles),
            }),
            Err(_) => old.holders.get(name).cloned(),
        };
        holders.extend(holder.map(|holder| (name.to_string(), holder)));
    }

    let mut record = Record {
        version: record::VERSION,
        holders,
        cordon_lifted_at: lifted_at,
        ..Record::default()
    };
    let mut planned = node.clone();
    let mut wanted = Marks::default();
    record.holders.values().flat_map(|it| it.wants.iter()).for_each(|mark| wanted.insert(mark));
    for mark in old.added.iter().filter(|mark| !wanted.has(*mark)) {
        mark.set(&mut planned, false);
    }
    for mark in wanted.iter() {
        let adopted = !old.added.has(mark) && (old.adopted.has(mark) || mark.is_on(node));
        if adopted { &mut record.adopted } else { &mut record.added }.insert(mark);
        // Only the claim of an unreadable holder can meet someone else's mark here.
        if in_the_way(mark, &planned).is_none() {
            mark.set(&mut planned, true);
        }
    }

    for stale in labelled_holders(node).filter(|name| !record.holders.contains_key(*name)) {
        planned.meta.labels.set(&held_label(stale), None);
    }
    for (name, holder) in &record.holders {
        let mode = if holder.mode == Mode::Dedicated { "dedicated" } else { CLOSED };
        planned.meta.labels.set(&held_label(name), Some(mode));
    }
    record.write(&mut planned);
    Plan { node: planned, record, obstacles }
}

/// What keeps a pod off `node` that was given the tolerations of `own`.
pub fn untolerated(node: &Node, own: &[Taint]) -> Vec<Taint> {
    let mut others = node.barriers();
    others.retain(|taint| {
        !own.iter()
            .any(|ours| ours.same(taint) || ours.dask_twin().is_some_and(|twin| twin.same(taint)))
    });
    others
}

/// The reservations that have left a trace on `node`, whether or not they still exist.
pub fn traces(node: &Node) -> Vec<String> {
    let mut names: Vec<String> = Record::of(node).unwrap_or_default().holders.into_keys().collect();
    names.extend(labelled_holders(node).map(String::from));
    names.sort();
    names.dedup();
    names
}

pub fn has_trace(node: &Node, reservation: &str) -> bool {
    traces(node).iter().any(|holder| holder == reservation)
}

/// Where a tool has wiped the record but not our label, taints under our own keys are still ours.
fn recover(node: &Node, record: &mut Record) {
    if record.holders.is_empty() {
        for taint in
            labelled_holders(node).flat_map(|name| [Taint::reserved(name), Taint::closed()])
        {
            if node.has_taint(&taint) {
                record.added.insert(Mark::Taint(&taint));
            }
        }
    }
}

/// Someone else's value in the place that `mark` needs.
fn in_the_way(mark: Mark, node: &Node) -> Option<String> {
    match mark {
        _ if mark.is_on(node) => None,
        Mark::Taint(taint) => {
            Some(node.spec.taints.iter().find(|it| it.same_slot(taint))?.value.clone())
        }
        Mark::Annotation(key) => node.meta.annotations.get(key).map(String::from),
        Mark::Cordon => None,
    }
}

fn wants(
    name: &str,
    spec: &Spec,
    node: &Node,
    old: &Record,
    lifted: bool,
    obstacles: &mut Vec<Obstacle>,
) -> Marks {
    let mut marks = Marks { cordon: spec.cordons() && !lifted, ..Marks::default() };
    // A value that we added for an earlier spec or holder is about to go, so it is no obstacle.
    let foreign = |taint: &Taint| {
        let found = Taint::new(&taint.key, &in_the_way(Mark::Taint(taint), node)?);
        (!old.added.has(Mark::Taint(&found))).then_some(found)
    };
    let taints = match spec.mode {
        Mode::Closed if marks.cordon => Vec::new(),
        Mode::Closed => vec![Taint::closed()],
        Mode::Dedicated => spec.barrier(name),
    };
    for wanted in taints {
        let Some(found) = foreign(&wanted) else {
            marks.insert(Mark::Taint(&wanted));
            continue;
        };
        obstacles.push(Obstacle::Taint { reservation: name.into(), wanted, found });
        let fallback = Taint::reserved(name);
        let slot_is_free =
            foreign(&fallback).is_none() && !spec.taints.iter().any(|own| own.same_slot(&fallback));
        if spec.mode == Mode::Dedicated && slot_is_free {
            marks.insert(Mark::Taint(&fallback));
        }
    }
    if spec.nodes.is_by_name() {
        let free = DO_NOT_REMOVE.map(Mark::Annotation).into_iter();
        free.filter(|mark| in_the_way(*mark, node).is_none()).for_each(|mark| marks.insert(mark));
    }
    marks
}

/// The holders of `node` whose spec cannot be read, so that nothing is known of what they protect.
pub fn unreadable_holders(
    node: &Node,
    reservations: &Reservations,
) -> impl Iterator<Item = String> {
    traces(node)
        .into_iter()
        .filter(|name| reservations.get(name).is_some_and(|each| each.spec.is_err()))
}

/// `node` without what the controller never reads, for a cache in which a heartbeat is not a change.
pub fn essentials(mut node: Node) -> Node {
    let needed =
        |(key, _): &(&str, &str)| *key == record::ANNOTATION || DO_NOT_REMOVE.contains(key);
    node.meta.annotations = node.meta.annotations.iter().filter(needed).collect();
    node.meta.resource_version = String::new();
    node.meta.owner_references = Vec::new();
    node.spec.taints.shrink_to_fit();
    node.status.capacity = Default::default();
    node.status.allocatable.others = Vec::new();
    node.status.allocatable.accelerators.shrink_to_fit();
    node
}
