//! The first time at which some nodes, or an amount of them, are free of other reservations.

use super::Eligibility;
use crate::{
    k8s::Node,
    reservation::{Amount, HORIZON, Mode, Reservations, Spec, later},
    text,
};
use jiff::{SignedDuration, Timestamp};
use std::collections::{BTreeMap, HashSet};

/// How many windows are looked up before the search gives up, so that no schedule makes it slow.
const MOST_LOOK_UPS: usize = 1_000_000;

/// What a command asks for.
pub struct Wish<'a> {
    pub name: &'a str,
    pub spec: &'a Spec,
    /// The nodes that the flags offer. Those that the spec has already are needed in any case.
    pub offered: &'a [&'a Node],
    /// `None` for all of them.
    pub amount: Option<Amount>,
    pub nodes: &'a [Node],
    pub reservations: &'a Reservations,
    pub now: Timestamp,
}

/// The windows that are asked for, and what is left of the search's allowance.
struct Search {
    spans: Vec<(Timestamp, Option<Timestamp>)>,
    longest: SignedDuration,
    look_ups: usize,
}

impl Search {
    /// The least delay from `delay` on with which no span meets any of `others`.
    fn clear_of(&mut self, others: &[&Spec], mut delay: SignedDuration) -> Option<SignedDuration> {
        let mut settled = None;
        while settled.replace(delay) != Some(delay) {
            for (other, (start, end)) in
                others.iter().flat_map(|it| self.spans.iter().map(move |span| (it, span)))
            {
                self.look_ups = self.look_ups.checked_sub(1)?;
                let Some(window) = other.window(later(*start, delay)) else { continue };
                // A Closed reservation lies on top from its hold on.
                let from = if other.mode == Mode::Closed { window.hold_from } else { window.start };
                if from.zip(*end).is_none_or(|(from, end)| from < later(end, delay)) {
                    delay = Some(window.end?.duration_since(*start))
                        .filter(|it| *it <= self.longest)?;
                }
            }
        }
        Some(delay)
    }
}

impl Wish<'_> {
    /// The first start, from `from` on, at which it would fit. A series moves as a whole, by a week at most.
    pub fn earliest(&self, from: Timestamp) -> Option<Timestamp> {
        let first = self.spec.first_moment(self.now);
        let moved = |time: Timestamp| later(time.max(first), from.duration_since(first));
        let spans = self
            .spec
            .windows_in_sight(self.now)
            .map(|it| (it.start.map_or(from, moved), it.end.map(moved)));
        let longest =
            if self.spec.repeat().is_some() { SignedDuration::from_hours(7 * 24) } else { HORIZON };
        let mut search = Search { spans: spans.collect(), longest, look_ups: MOST_LOOK_UPS };

        let named: HashSet<_> = self.spec.nodes.names().iter().map(String::as_str).collect();
        let members = || self.nodes.iter().filter(|node| named.contains(node.name()));
        let needed =
            members().chain(self.offered.iter().copied().filter(|_| self.amount.is_none()));
        let needed: BTreeMap<_, _> = needed.flat_map(|node| self.others(node)).collect();
        let needed: Vec<_> = needed.into_values().collect();
        // Nodes that have the same reservations are free at the same times.
        let mut groups: BTreeMap<Vec<&str>, (Vec<&Spec>, i64, _)> = BTreeMap::new();
        let eligibility = Eligibility::at_any_time(self.spec, self.reservations);
        for (amount, node) in
            self.amount.into_iter().flat_map(|it| self.offered.iter().map(move |node| (it, node)))
        {
            if node.status.conditions.ready
                && !named.contains(node.name())
                && eligibility.check(node, amount).is_ok()
            {
                let (names, specs) = self.others(node).unzip();
                groups.entry(names).or_insert((specs, 0, Some(SignedDuration::MIN))).1 +=
                    amount.of(node);
            }
        }
        let lacking = self.amount.map_or(0, |amount| amount.lacking(members()));

        let mut delay = SignedDuration::ZERO;
        loop {
            delay = search.clear_of(&needed, delay)?;
            let mut free = vec![(delay, 0)];
            for (others, size, free_at) in groups.values_mut() {
                if free_at.is_some_and(|known| known < delay) {
                    *free_at = search.clear_of(others, delay);
                }
                free.extend(free_at.map(|at| (at, *size)));
            }
            free.sort_unstable();
            let mut found = 0;
            let (enough_at, _) = free.into_iter().find(|(_, size)| {
                found += size;
                found >= lacking
            })?;
            if std::mem::replace(&mut delay, enough_at) == enough_at {
                return Some(later(from, delay));
            }
        }
    }

    fn others<'b>(&'b self, node: &'b Node) -> impl Iterator<Item = (&'b str, &'b Spec)> {
        let others = self.reservations.selecting(node).map(|(other, spec)| (other.name(), spec));
        others.filter(|(name, spec)| *name != self.name && !spec.spares(node))
    }

    /// For a refusal: when it would fit instead, if it ever would.
    pub fn advice(&self) -> Option<String> {
        let asked = self.spec.first_moment(self.now);
        let next = self.earliest(asked).filter(|next| *next > asked);
        if self.spec.repeat().is_some() {
            let (delay, first) =
                (text::length(next?.duration_since(asked)), self.spec.moment(next?));
            return Some(format!(
                "The earliest time that would work is {delay} later: its first window would start {first}."
            ));
        }
        let sooner = self.earliest(self.now).filter(|sooner| *sooner < asked);
        let times = [next, sooner]
            .into_iter()
            .flatten()
            .map(|time| format!("{} (--start {time})", text::moment(time)));
        next.or(sooner).map(|_| {
            format!(
                "The earliest time that would work is {}.",
                text::join(times, ", or, before what was asked, ")
            )
        })
    }
}
