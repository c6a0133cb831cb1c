//! Every reservation in a cluster, and the look-up from a node to those that select it.

use super::{Reservation, Spec};
use crate::{Invalid, invalid, k8s::Node, text};
use jiff::{Timestamp, tz::TimeZone};
use std::{collections::HashMap, sync::Arc};

/// Sorted by name, and cheap to copy.
#[derive(Debug, Clone, Default)]
pub struct Reservations {
    all: Vec<Arc<Reservation>>,
    positions: Arc<Positions>,
}

/// Where in the list to look for a node's reservations.
#[derive(Debug, Default)]
struct Positions {
    by_node: HashMap<String, Vec<usize>>,
    following_a_selector: Vec<usize>,
    has_unreadable: bool,
}

impl<R: Into<Arc<Reservation>>> FromIterator<R> for Reservations {
    fn from_iter<I: IntoIterator<Item = R>>(stored: I) -> Self {
        let mut all: Vec<Arc<Reservation>> = stored.into_iter().map(Into::into).collect();
        all.sort_by(|a, b| a.name().cmp(b.name()));
        let mut positions = Positions::default();
        for (position, reservation) in all.iter().enumerate() {
            if reservation.readable().is_some_and(|spec| !spec.nodes.is_by_name()) {
                positions.following_a_selector.push(position);
            }
            positions.has_unreadable |= reservation.spec.is_err();
            for name in reservation.node_names() {
                positions.by_node.entry(name.clone()).or_default().push(position);
            }
        }
        Self { all, positions: positions.into() }
    }
}

impl Reservations {
    pub fn iter(&self) -> impl Iterator<Item = &Arc<Reservation>> {
        self.all.iter()
    }

    /// The readable ones.
    pub fn specs(&self) -> impl Iterator<Item = (&Reservation, &Spec)> {
        self.iter().filter_map(|each| Some((&**each, each.readable()?)))
    }

    pub fn has_unreadable(&self) -> bool {
        self.positions.has_unreadable
    }

    fn position(&self, name: &str) -> Option<usize> {
        self.all.binary_search_by(|each| each.name().cmp(name)).ok()
    }

    pub fn get(&self, name: &str) -> Option<&Reservation> {
        self.shared(name).map(Arc::as_ref)
    }

    pub fn shared(&self, name: &str) -> Option<&Arc<Reservation>> {
        Some(&self.all[self.position(name)?])
    }

    /// Whether both hold the same objects, with no spec edited.
    pub fn has_specs_of(&self, other: &Self) -> bool {
        let is_same = |(a, b): (&Arc<Reservation>, _)| Arc::ptr_eq(a, b) || a.has_spec_of(b);
        self.all.len() == other.all.len() && self.iter().zip(other.iter()).all(is_same)
    }

    /// The first start or end after `now`.
    pub fn next_boundary(&self, now: Timestamp) -> Option<Timestamp> {
        self.specs().filter_map(|(_, spec)| spec.next_boundary(now)).min()
    }

    /// Whether any admit or lend rule has a namespace selector.
    pub fn reads_namespace_labels(&self) -> bool {
        let mut rules = self.specs().flat_map(|(_, spec)| spec.ways_in());
        rules.any(|rule| rule.namespace_selector.is_some())
    }

    /// The zone of the series, if there are some and they share one. With `only`, of that reservation.
    pub fn shared_zone(&self, only: Option<&str>) -> Option<&TimeZone> {
        let chosen = self.specs().filter(|(each, _)| only.is_none_or(|name| name == each.name()));
        let mut zones = chosen.filter_map(|(_, spec)| spec.zone());
        let first = zones.next()?;
        zones.all(|other| other.iana_name() == first.iana_name()).then_some(first)
    }

    /// The reservations as it would be with `name` replaced, or deleted when there is no replacement.
    pub fn with(&self, name: &str, replacement: Option<Reservation>) -> Self {
        let others = self.iter().filter(|each| each.name() != name);
        others.cloned().chain(replacement.map(Arc::new)).collect()
    }

    /// [`Self::with`], in place. Says whether any spec may have changed, or a window was given up or resumed.
    pub fn set(&mut self, name: &str, replacement: Option<Reservation>) -> bool {
        match (self.position(name), replacement) {
            (Some(position), Some(mut newer)) if self.all[position].spec == newer.spec => {
                let older = &self.all[position];
                // The older copy of the spec remembers the windows that have been worked out.
                newer.spec.clone_from(&older.spec);
                let has_same_attendance = older.has_attendance_of(&newer);
                if older.members == newer.members {
                    self.all[position] = Arc::new(newer);
                } else {
                    *self = self.with(name, Some(newer));
                }
                !has_same_attendance
            }
            (_, replacement) => {
                *self = self.with(name, replacement);
                true
            }
        }
    }

    /// The reservation called `name`, or an error that suggests another.
    pub fn find(&self, name: &str, nodes: &[Node]) -> Result<&Reservation, Invalid> {
        if let Some(reservation) = self.get(name) {
            return Ok(reservation);
        }
        if nodes.iter().any(|node| node.name() == name) {
            invalid!("no reservation is named {name}, but a node is: use --nodes {name}")
        }
        let of_bookings = self.iter().filter(|it| it.origin().is_some_and(|it| it.name == name));
        if let Some(names) = text::listed(of_bookings.map(|it| it.name()), 3) {
            invalid!(
                "no reservation is named {name}, but a booking is: give its reservation, {names}"
            )
        }
        let near = text::nearest(name, self.iter().map(|each| each.name()));
        if near.is_empty() {
            invalid!("no reservation is named {name}: `kubectl reserve status` lists them")
        }
        invalid!("no reservation is named {name}: did you mean {}?", near.join(" or "))
    }

    pub fn selects(&self, name: &str, node: &Node) -> bool {
        let Some(position) = self.position(name) else { return false };
        match self.all[position].readable() {
            Some(spec) if !spec.nodes.is_by_name() => spec.nodes.matches(node),
            _ => self.positions_naming(node.name()).contains(&position),
        }
    }

    fn positions_naming(&self, node: &str) -> &[usize] {
        self.positions.by_node.get(node).map_or(&[], Vec::as_slice)
    }

    fn readable_at(&self, position: usize) -> Option<(&Reservation, &Spec)> {
        let reservation = &*self.all[position];
        Some((reservation, reservation.readable()?))
    }

    /// The reservations that have `node` by name or as a member, whether or not it exists.
    pub fn naming<'a>(
        &'a self,
        node: &str,
    ) -> impl Iterator<Item = (&'a Reservation, &'a Spec)> + use<'a> {
        self.positions_naming(node).iter().filter_map(|position| self.readable_at(*position))
    }

    /// The readable reservations that name or select `node`, whatever their times.
    pub fn selecting<'a>(
        &'a self,
        node: &Node,
    ) -> impl Iterator<Item = (&'a Reservation, &'a Spec)> {
        let following = self.positions.following_a_selector.iter();
        let following = following.filter_map(|position| self.readable_at(*position));
        self.naming(node.name()).chain(following.filter(|(_, spec)| spec.nodes.matches(node)))
    }
}
