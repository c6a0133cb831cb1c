//! Keeps a reservation by amount at its amount, and moves no member without need.

use super::{Eligibility, choose::enough};
use crate::{
    hold::record::Record,
    k8s::Node,
    reservation::{Amount, Mode, Reservation, Reservations, Spec, later},
    text,
};
use jiff::{SignedDuration, Timestamp};
use std::collections::HashMap;

/// How long a member may be not Ready and still count.
const PATIENCE: SignedDuration = SignedDuration::from_mins(5);
/// Members are exchanged just before the hold, so that nobody is told to leave a node that is then not wanted.
const AHEAD: SignedDuration = SignedDuration::from_secs(2);

/// Who is on a node.
#[derive(Debug, Clone, Copy, Default)]
pub struct Presence {
    pub strangers: bool,
    pub admitted: bool,
}

/// One reservation by amount, and the nodes that it has or could have.
pub struct Pool<'a> {
    spec: &'a Spec,
    amount: Amount,
    /// The members that count, in their stored order.
    sound: Vec<&'a Node>,
    /// The others, each with why, and whether the cluster still has it.
    pub failed: Vec<(&'a str, String, bool)>,
    /// Those that it could be given.
    pub free: Vec<&'a Node>,
    /// Whether over half of the pool is not Ready, which is no failure of single nodes.
    is_ailing: bool,
}

impl<'a> Pool<'a> {
    /// `None` unless it is by amount, and has not ended. Free nodes are looked for only if some may be wanted.
    pub fn of(
        reservation: &'a Reservation,
        nodes: &HashMap<&str, &'a Node>,
        reservations: &'a Reservations,
        exchanging: bool,
        now: Timestamp,
    ) -> Option<Self> {
        let spec = reservation.readable().filter(|spec| !spec.has_ended(now))?;
        let (amount, names) = (spec.nodes.amount()?, spec.nodes.names());
        let mut pool = Self {
            spec,
            amount,
            sound: Vec::new(),
            failed: Vec::new(),
            free: Vec::new(),
            is_ailing: false,
        };
        for name in names {
            match nodes
                .get(&**name)
                .map(|node| (node, pool.fault(reservation, node, reservations, now)))
            {
                Some((node, None)) => pool.sound.push(node),
                Some((_, Some(why))) => pool.failed.push((name, why, true)),
                None => pool.failed.push((name, "it has left the cluster".into(), false)),
            }
        }
        if exchanging || pool.lacking() > 0 {
            let matching: Vec<_> =
                nodes.values().copied().filter(|it| spec.nodes.matches(it)).collect();
            let (ready, eligibility) = (
                |node: &&Node| node.status.conditions.ready,
                Eligibility::new(reservation.name(), spec, reservations, now),
            );
            let mut free: Vec<_> = matching.iter().copied().filter(ready).collect();
            // One that has no member yet replaces none.
            pool.is_ailing = 2 * free.len() < matching.len() && !names.is_empty();
            // A node that would fail as soon as it was taken would be given back, and taken again.
            free.retain(|node| {
                !pool.is_ailing
                    && !spec.nodes.selects(node)
                    && eligibility.check(node, amount).is_ok()
                    && pool.fault(reservation, node, reservations, now).is_none()
            });
            free.sort_by_key(|node| node.name());
            pool.free = free;
        }
        Some(pool)
    }

    fn fault(
        &self,
        own: &Reservation,
        node: &Node,
        reservations: &Reservations,
        now: Timestamp,
    ) -> Option<String> {
        let (conditions, spec) = (node.status.conditions, self.spec);
        let since = conditions.since.or(node.meta.creation_timestamp);
        let takes = |(other, theirs): &(&Reservation, &Spec)| match theirs.mode {
            Mode::Closed => theirs.in_force(spec.first_moment(now)) && theirs.in_force(now),
            Mode::Dedicated => other.is_older_than(own) && spec.overlaps(theirs, now),
        };
        Some(match reservations.selecting(node).find(takes) {
            _ if !spec.nodes.matches(node) || spec.spares(node) => "it no longer matches".into(),
            _ if !conditions.ready && since.is_none_or(|since| later(since, PATIENCE) <= now) => {
                "it is not Ready".into()
            }
            _ if self.amount.of(node) == 0 => "it offers no GPU".into(),
            Some((other, _)) => format!("reservation {} has it", other.name()),
            _ if node.spec.unschedulable && !Record::of(node).is_ok_and(|it| it.added.cordon) => {
                "someone has cordoned it".into()
            }
            None => return None,
        })
    }

    pub fn lacking(&self) -> i64 {
        self.amount.lacking(self.sound.iter().copied())
    }

    /// Why the amount cannot be met, if it cannot.
    pub fn shortage(&self) -> Option<String> {
        let short = self.amount.lacking(self.sound.iter().chain(&self.free).copied());
        let why = if self.is_ailing {
            "over half of the pool is not Ready, so nothing is replaced"
        } else {
            "no other node is free"
        };
        let failed =
            text::listed(self.failed.iter().map(|(node, why, _)| format!("{node}: {why}")), 3);
        let failed = failed.map(|failed| format!(" ({failed})")).unwrap_or_default();
        (short > 0).then(|| format!("it is {} short{failed}, and {why}", self.amount.count(short)))
    }

    /// Changes with each chance to exchange members: just before a hold, and as it begins.
    pub fn exchange_occasion(
        reservation: &Reservation,
        now: Timestamp,
    ) -> Option<(Timestamp, bool)> {
        let window = reservation.members().and(reservation.readable())?.window(now)?;
        let from = window.hold_from?;
        let until = later(from, SignedDuration::from_mins(1)).max(window.start?);
        (later(from, -AHEAD) <= now && now < until).then_some((from, from <= now))
    }

    /// The members that it should have. `best_first` are free nodes, and `on` tells who is on any node, if that is known.
    pub fn members(
        &self,
        best_first: &[&'a Node],
        on: impl Fn(&str) -> Option<Presence>,
        exchanging: bool,
    ) -> Vec<String> {
        let amount = self.amount;
        let mut kept = self.sound.clone();
        kept.extend(enough(amount, self.lacking(), best_first.iter().copied()));
        let may_go = |name: &str| on(name).is_some_and(|on| !on.admitted);
        let is_occupied = |name: &str| on(name).is_none_or(|on| on.strangers);
        for member in
            self.sound.iter().filter(|it| exchanging && may_go(it.name()) && is_occupied(it.name()))
        {
            let mut others = kept.clone();
            others.retain(|node| node.name() != member.name());
            let vacant = best_first
                .iter()
                .copied()
                .filter(|it| !is_occupied(it.name()) && !others.contains(it));
            others.extend(enough(
                amount,
                amount.lacking(others.iter().copied()),
                vacant.collect::<Vec<_>>(),
            ));
            if amount.lacking(others.iter().copied()) <= 0 {
                kept = others;
            }
        }
        let mut lacking = amount.lacking(kept.iter().copied());
        for index in (0..kept.len()).rev() {
            if lacking + amount.of(kept[index]) <= 0 && may_go(kept[index].name()) {
                lacking += amount.of(kept.remove(index));
            }
        }
        // While it is short, a member that has failed may yet come back.
        let stays = |name: &&String| match self.failed.iter().find(|(failed, ..)| failed == name) {
            Some((_, _, exists)) => lacking > 0 || (*exists && !may_go(name)),
            None => kept.iter().any(|node| node.name() == *name),
        };
        let added =
            kept.iter().filter(|node| !self.spec.nodes.selects(node)).map(|node| &node.meta.name);
        self.spec.nodes.names().iter().filter(stays).chain(added).cloned().collect()
    }

    /// What changes with `members`, for a person.
    pub fn describe(&self, members: &[String]) -> String {
        let old = self.spec.nodes.names();
        let why = |name: &String| {
            self.failed
                .iter()
                .find(|(failed, ..)| failed == name)
                .map_or(name.clone(), |(_, why, _)| format!("{name} ({why})"))
        };
        let added = text::listed(members.iter().filter(|name| !old.contains(name)), 5)
            .map(|it| format!("took {it}"));
        let gone = text::listed(old.iter().filter(|name| !members.contains(name)).map(why), 5);
        let failed = text::listed(self.failed.iter().map(|(name, ..)| why(&name.to_string())), 5)
            .filter(|_| gone.is_none());
        let rest = gone
            .map(|it| format!("let go of {it}"))
            .or(failed.map(|it| format!("keeps {it} for now")));
        text::join(added.into_iter().chain(rest), ", and ")
    }
}
