//! "Can this node be had between these times?" Whatever chooses, refuses, replaces, draws or
//! promises asks it here.
//!
//! | File | Question |
//! |---|---|
//! | `overlap` | Which reservations meet this one on that node, and does that rule the node out? |
//! | `earliest` | When would it fit instead? |
//! | `free` | How much is free, hour by hour? |
//! | `fault` | Is the node itself usable, and since when has it not been? |
//! | `promise` | Can the holder use all that it booked? |
//!
//! A reservation *claims* its nodes for each of its windows: see [`Spec::claim`].

mod earliest;
mod fault;
mod free;
mod inventory;
mod overlap;
mod promise;
#[cfg(test)]
mod tests;
mod track;

pub use earliest::{Candidate, Search};
pub use fault::{Fault, FaultyNode, PATIENCE, doubts};
pub use free::{Free, FreeOverTime};
pub use inventory::Inventory;
pub use overlap::{Hindrance, Overlap, Overlaps};
pub use promise::{Cause, Loss, PROMISED_AHEAD, Promise, ShortWindow};

use crate::{
    k8s::Node,
    reservation::{HORIZON, Reservation, Reservations, Spec, later},
};
use jiff::Timestamp;
use std::{collections::HashMap, sync::Arc};
use track::Track;

/// Who claims which nodes, and when. It depends on the specs and the nodes' labels, and on no status.
#[derive(Debug, Clone, Default)]
pub struct Timeline {
    /// It answers for this time and later ones.
    built_at: Timestamp,
    /// Windows are indexed up to here, which is as far as any two series are compared.
    indexed_until: Timestamp,
    tracks: Vec<Track>,
    /// The index by node, as positions in `tracks`.
    tracks_by_node: HashMap<String, Vec<usize>>,
    /// By reservation.
    selections: HashMap<String, Arc<Selection>>,
}

/// The nodes of the cluster that a reservation names or selects, each list sorted by name.
#[derive(Debug, Default, PartialEq, Eq, Hash)]
struct Selection {
    claimed: Vec<String>,
    /// Control-plane nodes, which it leaves alone.
    spared: Vec<String>,
}

impl Selection {
    fn of<'a>(spec: &Spec, selected: impl Iterator<Item = &'a Node>) -> Self {
        let mut selection = Self::default();
        for node in selected {
            let list =
                if spec.spares(node) { &mut selection.spared } else { &mut selection.claimed };
            list.push(node.name().into());
        }
        selection.claimed.sort_unstable();
        selection.spared.sort_unstable();
        selection
    }
}

impl Timeline {
    pub fn new(nodes: &[&Node], reservations: &Reservations, now: Timestamp) -> Self {
        let series = reservations.specs().filter(|(_, spec)| spec.repeat().is_some());
        let last_to_begin = series.filter_map(|(_, spec)| spec.bounds().0).fold(now, Ord::max);
        // The second horizon is a margin for the days that pass until it is built again.
        let indexed_until = later(last_to_begin, HORIZON + HORIZON / 20);
        let mut timeline = Self { built_at: now, indexed_until, ..Self::default() };

        let mut selector = Selector::over(nodes);
        let mut track_of = HashMap::new();
        for reservation in reservations.iter() {
            let Some(spec) = reservation.readable() else { continue };
            let selection = selector.selection(reservation, spec);
            timeline.selections.insert(reservation.name().into(), selection.clone());
            let kind = (selection.clone(), spec.repeat().is_some());
            let track =
                *track_of.entry(kind).or_insert_with(|| timeline.add_track(&selection.claimed));
            timeline.tracks[track].add(reservation.clone());
            // A Booking's edit may yet be undone, so nobody may take what it had before.
            if let Some(before) = reservation.before_its_edit().map(Arc::new) {
                timeline.add_claim(before.clone(), &before.members);
            }
        }
        timeline
    }

    fn add_track(&mut self, nodes: &[String]) -> usize {
        let position = self.tracks.len();
        self.tracks.push(Track::default());
        for node in nodes {
            self.tracks_by_node.entry(node.clone()).or_default().push(position);
        }
        position
    }

    /// Notes that `reservation` is about to get `nodes` too, so that the next to choose avoids them.
    pub fn add_claim(&mut self, reservation: Arc<Reservation>, nodes: &[String]) {
        let track = self.add_track(nodes);
        self.tracks[track].add(reservation);
    }

    pub fn built_at(&self) -> Timestamp {
        self.built_at
    }

    /// The nodes of the cluster that the reservation called `name` claims, sorted.
    pub fn nodes_of(&self, name: &str) -> &[String] {
        self.selections.get(name).map_or(&[], |selection| &selection.claimed)
    }

    /// The control-plane nodes that it selects, and leaves alone.
    pub fn nodes_spared_by(&self, name: &str) -> &[String] {
        self.selections.get(name).map_or(&[], |selection| &selection.spared)
    }

    fn tracks_on(&self, node: &str) -> &[usize] {
        self.tracks_by_node.get(node).map_or(&[], Vec::as_slice)
    }

    /// The reservations that claim `node` at any time.
    pub fn reservations_on(&self, node: &str) -> impl Iterator<Item = (&Reservation, &Spec)> {
        self.tracks_on(node).iter().flat_map(|track| self.tracks[*track].specs())
    }
}

/// Finds each reservation's nodes. Those that follow the same selector share one search.
struct Selector<'a> {
    nodes: &'a [&'a Node],
    by_name: HashMap<&'a str, &'a Node>,
    /// By the selector and the accepted risks, as text.
    followed: HashMap<String, Arc<Selection>>,
}

impl<'a> Selector<'a> {
    fn over(nodes: &'a [&'a Node]) -> Self {
        let by_name = nodes.iter().map(|node| (node.name(), *node)).collect();
        Self { nodes, by_name, followed: HashMap::new() }
    }

    fn selection(&mut self, reservation: &Reservation, spec: &Spec) -> Arc<Selection> {
        let Some(selector) = spec.nodes.followed() else {
            let names = reservation.node_names().iter();
            let present = names.filter_map(|name| self.by_name.get(name.as_str()).copied());
            return Selection::of(spec, present).into();
        };
        let matching = self.nodes.iter().copied().filter(|node| spec.nodes.matches(node));
        let key = format!("{selector} {:?}", spec.accepted_risks);
        self.followed.entry(key).or_insert_with(|| Selection::of(spec, matching).into()).clone()
    }
}
