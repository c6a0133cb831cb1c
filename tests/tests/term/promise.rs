//! A window that will start short is reported as soon as that can be known, and no other is.

use crate::{
    booking::{Booking, Nodes, Span, minutes},
    rules::{Breach, Rule},
    world::World,
};
use jiff::Timestamp;
use reserve_model::reservation::labelled_holders;
use std::collections::BTreeSet;

pub const WEEK: i64 = 7 * 24 * 60;

/// A node that is gone, not Ready or without GPUs.
#[derive(Debug)]
pub struct Outage {
    /// When it began, if it has not been seen to end since.
    pub since: Timestamp,
    /// When a controller could first tell.
    pub seen_since: Option<Timestamp>,
}

impl World {
    pub fn is_out(&self, name: &str) -> bool {
        self.nodes.get(name).is_none_or(|node| !node.status.conditions.ready || node.gpus() == 0)
    }

    /// Notes what a controller that is up to date has now seen of the outages.
    pub fn show_outages(&mut self) {
        let mut outages = std::mem::take(&mut self.judge.outages);
        outages.retain(|name, _| self.is_out(name));
        outages.values_mut().for_each(|outage| _ = outage.seen_since.get_or_insert(self.now));
        self.judge.outages = outages;
    }

    /// Whether it is known that the node `name` of `booking` is out for more than a moment.
    fn is_known_to_be_out(&self, name: &str, booking: &Booking) -> bool {
        let Some(node) = self.nodes.get(name) else { return true };
        let seen_since = self.judge.outages.get(name).and_then(|outage| outage.seen_since);
        // Only a node that is not Ready says since when. Nobody times a node that is not booked.
        let timed_since = seen_since.map(|it| it.max(booking.changed).max(self.judge.led_since));
        let mut since = node.status.conditions.since.into_iter().chain(timed_since);
        since.any(|since| since + minutes(5) <= self.now)
    }

    /// The other bookings that have the node `name` for some of what is left of `span`.
    fn others_on(&self, name: &str, own: &Booking, span: &Span) -> Vec<&Booking> {
        let Some(node) = self.nodes.get(name) else { return Vec::new() };
        let meets = |other: &Booking| {
            other.spans.iter().any(|theirs| {
                let from = if other.closed { theirs.hold } else { theirs.start };
                from.max(span.start).max(self.now) < theirs.end.min(span.end)
            })
        };
        self.bookings
            .values()
            .filter(|it| it.name != own.name && it.wants(node) && meets(it))
            .collect()
    }

    /// The older booking has the node. But only one that was booked ahead takes it from its holder.
    fn has_first_call(&self, other: &Booking, own: &Booking, node: &str) -> bool {
        let is_held = labelled_holders(&self.nodes[node]).any(|holder| holder == own.name);
        let is_booked_ahead = other.weekly.is_some() || other.start > Some(other.made);
        other.made < own.made && (is_booked_ahead || !is_held)
    }

    /// Whether some window of the next week has too few nodes for which `is_lost` is false.
    fn is_short(&self, booking: &Booking, is_lost: impl Fn(&str, &Span) -> bool) -> Option<bool> {
        let (nodes, wanted) = match &booking.nodes {
            Nodes::Named(names) => (names, names.len()),
            Nodes::Amount { members, count, .. } => (members, *count),
            Nodes::Rack(_) => return None,
        };
        let is_near = |span: &&Span| self.now < span.end && span.start <= self.now + minutes(WEEK);
        let usable = |span| nodes.iter().filter(|node| !is_lost(node, span)).count();
        Some(booking.spans.iter().filter(is_near).any(|span| usable(span) < wanted))
    }

    /// What threatens each node of `booking`, for whoever reads a breach.
    fn describe_nodes(&self, booking: &Booking) -> String {
        let describe = |name: &String| {
            let outage = self.judge.outages.get(name).filter(|_| self.is_out(name));
            let others = booking.spans.iter().flat_map(|span| self.others_on(name, booking, span));
            let others: BTreeSet<_> = others.map(|it| (&it.name, it.closed, it.made)).collect();
            let holders = self.nodes.get(name).map(|it| Vec::from_iter(labelled_holders(it)));
            format!("{name} has {outage:?}, is held by {holders:?} and wanted by {others:?}")
        };
        match &booking.nodes {
            Nodes::Named(names) | Nodes::Amount { members: names, .. } => {
                Vec::from_iter(names.iter().map(describe)).join("; ")
            }
            Nodes::Rack(rack) => format!("rack {rack}"),
        }
    }

    pub fn check_promises(&mut self) -> Result<(), Breach> {
        let mut short = 0;
        for booking in self.bookings.values().filter(|it| !it.closed && it.span(self.now).is_some())
        {
            let is_surely_lost = |node: &str, span: &Span| {
                let takes_it =
                    |other: &&Booking| other.closed || self.has_first_call(other, booking, node);
                self.is_known_to_be_out(node, booking)
                    || self.others_on(node, booking, span).iter().any(takes_it)
            };
            let may_be_lost = |node: &str, span: &Span| {
                self.is_out(node) || !self.others_on(node, booking, span).is_empty()
            };
            let status = &self.reservations.get(&booking.name).unwrap().status;
            let said = status.condition("Available").map(|condition| condition.status.as_str());
            let last_message = self.chat.at_risk.get(&booking.name).copied().unwrap_or_default();
            let what = || {
                let nodes = self.describe_nodes(booking);
                format!("it says {said:?}, and at risk is {last_message}: {nodes}, of {booking:?}")
            };
            if self.is_short(booking, is_surely_lost) == Some(true) {
                self.require(said == Some("False") && last_message, Rule::Promise, what)?;
                short += 1;
            } else if self.is_short(booking, may_be_lost) == Some(false) {
                self.require(said == Some("True") && !last_message, Rule::Promise, what)?;
            }
        }
        (0..short).for_each(|_| self.judge.count("short bookings reported"));
        Ok(())
    }
}
