//! What a node should be: who holds it, what they want on it, and what has to come off.

use super::{
    Obstacle, avoid, holders,
    record::{self, Holder, Mark, Marks, Record, Unusable},
    wants::MarkChooser,
};
use crate::{
    k8s::{Node, Taint},
    reservation::{
        CLOSED, DEDICATED, Mode, Reservation, Reservations, Spec, held_label, labelled_holders,
    },
};
use jiff::Timestamp;

/// What one node should be.
#[derive(Debug, Clone)]
pub struct Plan {
    /// The node as it should be.
    pub node: Node,
    /// The record that it should have. `node` carries it too, as an annotation.
    pub record: Record,
    pub obstacles: Vec<Obstacle>,
}

/// What `node` should be at `now`. Planning the result again changes nothing.
pub fn plan(node: &Node, reservations: &Reservations, now: Timestamp) -> Plan {
    match current_record(node, reservations) {
        Ok(old) => plan_from_record(node, &old, reservations, now),
        Err(why) => Plan::unchanged(node, why),
    }
}

impl Plan {
    /// Without a usable record we cannot tell our marks from other people's, so we touch none.
    pub(super) fn unchanged(node: &Node, why: Unusable) -> Self {
        let obstacles = vec![Obstacle::Record(why)];
        Self { node: node.clone(), record: Record::default(), obstacles }
    }
}

/// [`plan`], where `old` is the node's [`current_record`].
pub(super) fn plan_from_record(
    node: &Node,
    old: &Record,
    reservations: &Reservations,
    now: Timestamp,
) -> Plan {
    // Who holds the node, and which marks each of them wants.
    let (holding, mut obstacles) = holders(node, old, reservations, now);
    let mut record = Record {
        version: record::VERSION,
        cordon_lifted_at: cordon_lifted_at(node, old, &holding, now),
        ..Record::default()
    };
    let cordon_was_lifted = record.cordon_lifted_at.is_some();
    let chooser = MarkChooser { node, added: &old.added, cordon_was_lifted };
    for reservation in holding {
        let name = reservation.name();
        let earlier = old.holders.get(name);
        let holder = match (reservation.readable(), earlier) {
            (Some(spec), _) => Holder {
                mode: spec.mode,
                wants: chooser.marks_for(name, spec, &mut obstacles),
                since: held_since(spec, earlier, now),
            },
            // Its spec cannot be read, so it is taken to want what it wanted before.
            (None, Some(earlier)) => earlier.clone(),
            (None, None) => continue,
        };
        record.holders.insert(name.into(), holder);
    }

    // Which of those marks are ours to remove later.
    let wanted = record.wanted();
    for mark in wanted.iter() {
        if is_someone_elses(mark, node, old) {
            record.adopted.insert(mark);
        } else {
            record.added.insert(mark);
        }
    }

    // The node, with all that on it.
    let mut planned = node.clone();
    set_marks(&mut planned, &old.added, &wanted);
    set_labels(&mut planned, &record);
    avoid::set_taint(&mut planned, &record, reservations, now);
    record.write(&mut planned);
    Plan { node: planned, record, obstacles }
}

/// The record on `node`.
///
/// A tool may wipe a node's annotations and leave our label. Taints under our own keys can only be
/// ours, so they count as added even then, and are still removed at the release.
pub(super) fn current_record(node: &Node, reservations: &Reservations) -> Result<Record, Unusable> {
    let mut record = Record::of(node)?;
    if !record.holders.is_empty() {
        return Ok(record);
    }
    for name in labelled_holders(node) {
        let holder = holder_by_its_label(node, name);
        holder.wants.iter().for_each(|mark| record.added.insert(mark));
        // A readable reservation says for itself whether it still wants the node.
        if reservations.get(name).is_some_and(|reservation| reservation.spec.is_err()) {
            record.holders.insert(name.into(), holder);
        }
    }
    Ok(record)
}

/// What can be told of the holder called `name` from the node's label and taints alone.
fn holder_by_its_label(node: &Node, name: &str) -> Holder {
    let is_closed = node.meta.labels.get(&held_label(name)) == Some(CLOSED);
    let mut wants = Marks::default();
    for taint in [Taint::reserved(name), Taint::closed()] {
        if node.has_taint(&taint) {
            wants.insert(Mark::Taint(&taint));
        }
    }
    Holder { mode: if is_closed { Mode::Closed } else { Mode::Dedicated }, wants, since: None }
}

/// When someone was first seen to have uncordoned the node. It is forgotten once no holder wants
/// a cordon, so that the next reservation tries one again.
fn cordon_lifted_at(
    node: &Node,
    old: &Record,
    holding: &[&Reservation],
    now: Timestamp,
) -> Option<Timestamp> {
    let wants_cordon = holding.iter().any(|holder| holder.readable().is_some_and(Spec::cordons));
    if !wants_cordon {
        return None;
    }
    let was_cordoned = old.added.cordon || old.adopted.cordon;
    let is_lifted = was_cordoned && !node.spec.unschedulable;
    old.cordon_lifted_at.or(is_lifted.then_some(now))
}

/// When a holder took the node. It is kept only for one that tells people to leave, which has to
/// know the pods that came afterwards.
fn held_since(spec: &Spec, earlier: Option<&Holder>, now: Timestamp) -> Option<Timestamp> {
    match earlier {
        Some(earlier) => earlier.since,
        None => spec.is_timed().then_some(now),
    }
}

/// Whether a mark that we want was on the node before we wanted it. Once adopted, it stays theirs,
/// even if they remove it and we put it back.
fn is_someone_elses(mark: Mark, node: &Node, old: &Record) -> bool {
    if old.added.has(mark) {
        return false;
    }
    old.adopted.has(mark) || mark.is_on(node)
}

/// Takes off what we `added` and nobody wants any more, and puts on what is `wanted`.
fn set_marks(node: &mut Node, added: &Marks, wanted: &Marks) {
    for mark in added.iter().filter(|mark| !wanted.has(*mark)) {
        mark.remove_from(node);
    }
    for mark in wanted.iter() {
        // An unreadable holder's marks were chosen long ago. If someone has since put another value
        // in the place of one, theirs stays.
        if mark.other_value_on(node).is_none() {
            mark.put_on(node);
        }
    }
}

/// Gives the node one label for each holder, and none for any other reservation.
fn set_labels(node: &mut Node, record: &Record) {
    let stale: Vec<String> = labelled_holders(node)
        .filter(|name| !record.holders.contains_key(*name))
        .map(held_label)
        .collect();
    for label in stale {
        node.meta.labels.set(&label, None);
    }
    for (name, holder) in &record.holders {
        let value = match holder.mode {
            Mode::Dedicated => DEDICATED,
            Mode::Closed => CLOSED,
        };
        node.meta.labels.set(&held_label(name), Some(value));
    }
}
