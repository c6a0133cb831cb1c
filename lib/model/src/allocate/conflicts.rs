//! Two Dedicated reservations whose windows overlap may not share a node.

use crate::{
    reservation::{Mode, Reservation, Spec},
    text::{self, Command},
    timeline::{Inventory, Overlap},
};
use jiff::{Timestamp, civil::Date, tz::TimeZone};
use std::collections::BTreeMap;

/// Another booking that has some of the same nodes at the same time.
#[derive(Debug, Clone, PartialEq)]
pub struct Conflict {
    pub holder: Reservation,
    /// Empty for two reservations of one pool that has no node yet.
    pub nodes: Vec<String>,
    pub first: Timestamp,
    /// For a series, the date of its window that clashes first.
    pub date_to_skip: Option<Date>,
}

/// The conflicts that storing `new` would add. One that `old`, the stored reservation, already has
/// is the node-state function's to settle, so that editing a reason is never refused.
pub fn conflicts(
    new: &Reservation,
    old: Option<&Reservation>,
    inventory: &Inventory,
) -> Vec<Conflict> {
    let known = old.map(|old| all_conflicts(old, inventory)).unwrap_or_default();
    let mut added = Vec::new();
    for (name, mut conflict) in all_conflicts(new, inventory) {
        // One that it already had counts again if it now comes sooner, or for further nodes.
        if let Some(known) = known.get(name).filter(|known| known.first <= conflict.first) {
            conflict.nodes.retain(|node| !known.nodes.contains(node));
            if conflict.nodes.is_empty() {
                continue;
            }
        }
        added.push(conflict);
    }
    added
}

/// By the name of the other reservation.
fn all_conflicts<'a>(
    own: &'a Reservation,
    inventory: &'a Inventory,
) -> BTreeMap<&'a str, Conflict> {
    let mut found = BTreeMap::new();
    let Some(spec) = own.readable().filter(|spec| spec.mode == Mode::Dedicated) else {
        return found;
    };
    let mut overlaps = inventory.overlaps(own.name(), spec);
    for node in inventory.nodes_selected_by(own).into_iter().filter(|node| !spec.spares(node)) {
        for other in overlaps.on(node.name()).into_iter().filter(is_booking) {
            let conflict = found.entry(other.reservation.name());
            let nodes = &mut conflict.or_insert_with(|| Conflict::with(other, spec)).nodes;
            // A Booking whose edit is under way may claim a node twice.
            if nodes.last().is_none_or(|last| last != node.name()) {
                nodes.push(node.name().into());
            }
        }
    }
    for other in of_the_same_pool(own.name(), spec, inventory).filter(is_booking) {
        found.entry(other.reservation.name()).or_insert_with(|| Conflict::with(other, spec));
    }
    found
}

fn is_booking(other: &Overlap) -> bool {
    other.spec.mode == Mode::Dedicated
}

/// Two reservations that follow one selector clash even while it matches no node.
fn of_the_same_pool<'a>(
    name: &'a str,
    spec: &'a Spec,
    inventory: &'a Inventory,
) -> impl Iterator<Item = Overlap<'a>> {
    let follows = !spec.nodes.is_by_name();
    let others = inventory.reservations.specs().take_while(move |_| follows);
    let others = others.filter(move |(it, theirs)| it.name() != name && theirs.nodes == spec.nodes);
    others.filter_map(|(reservation, theirs)| {
        let first = spec.first_clash(theirs, inventory.now)?;
        Some(Overlap { reservation, spec: theirs, first })
    })
}

impl Conflict {
    fn with(other: Overlap, own: &Spec) -> Self {
        let date_to_skip = own.window(other.first).and_then(|window| own.date_to_skip(window));
        Self {
            holder: other.reservation.clone(),
            nodes: Vec::new(),
            first: other.first,
            date_to_skip,
        }
    }

    /// The zone of the holder's series, if it is one.
    pub fn zone(&self) -> Option<&TimeZone> {
        self.holder.readable()?.zone()
    }

    /// The flag by which the holder keeps its nodes and gives up only the time, if there is one.
    fn other_times_for_holder(&self, now: Timestamp) -> Option<String> {
        let spec = self.holder.readable()?;
        if spec.repeat().is_some() {
            return Some(match spec.date_to_skip(spec.window(self.first)?) {
                Some(date) => format!("--skip {date}"),
                None => "--also ''".into(),
            });
        }
        let can_move = !spec.is_open(now) && spec.bounds().1.is_some();
        can_move.then(|| "--move-to TIME".into())
    }

    /// How the holder could be made to give way. That breaks its promise, so it is offered last.
    pub fn last_resort(&self, now: Timestamp) -> String {
        let holder = self.holder.name();
        let follows = self.holder.readable().is_some_and(|spec| !spec.nodes.is_by_name());
        let kept = self.holder.node_names().len().saturating_sub(self.nodes.len());
        let way = if let Some(flag) = self.other_times_for_holder(now) {
            format!("run `kubectl reserve taint {holder} {flag}`")
        } else if follows && !self.nodes.is_empty() {
            format!("change their labels so that {holder} no longer selects them")
        } else if self.holder.is_by_amount() {
            format!("lower what {holder} books")
        } else if kept == 0 {
            format!("run `{}`, which deletes {holder}", Command::Release(holder.into()))
        } else {
            format!(
                "take them from {holder}, which keeps its other {}, with `{}`",
                text::count(kept, "node"),
                Command::ReleaseNodes(holder.into(), self.nodes.clone())
            )
        };
        format!("If {holder} agrees to give way, {way}.")
    }
}

impl std::fmt::Display for Conflict {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let nodes = text::listed(&self.nodes, 5).unwrap_or("this pool".into());
        write!(f, "Reservation {} has already dedicated {nodes}. ", self.holder.name())?;
        write!(f, "The first clash is {}", text::moment_in(self.first, self.zone()))?;
        if let Some(date) = self.date_to_skip {
            write!(f, ", which --skip {date} leaves out")?;
        }
        if let Some(theirs) = self.holder.readable() {
            write!(f, ". {}", theirs.until_and_whom(self.first))?;
        }
        write!(f, ". Choose other nodes or times.")
    }
}

/// For a reservation that was stored with no check: how it overlaps itself, or a node that it will
/// lose to an older one. A conflict that has begun shows on the node, and is not named here.
pub fn why_not_accepted(own: &Reservation, inventory: &Inventory) -> Option<String> {
    let spec = own.readable()?;
    if let Err(why) = spec.check_series(inventory.now) {
        return Some(why.0);
    }
    if spec.mode == Mode::Closed {
        return None;
    }
    let wins = |other: &Overlap| {
        is_booking(other) && other.reservation.is_older_than(own) && other.first > inventory.now
    };
    let mut overlaps = inventory.overlaps(own.name(), spec);
    // The timeline knows the stored reservation, and `own` may be an edit that has other nodes.
    let nodes = if spec.nodes.is_by_name() {
        own.node_names()
    } else {
        inventory.timeline.nodes_of(own.name())
    };
    let is_claimed = |name: &&String| inventory.node(name).is_some_and(|node| !spec.spares(node));
    nodes.iter().filter(is_claimed).find_map(|node| {
        let winner = overlaps.on(node).into_iter().find(wins)?;
        Some(format!(
            "the older reservation {} also has {node} on {}",
            winner.reservation.name(),
            spec.moment(winner.first)
        ))
    })
}
