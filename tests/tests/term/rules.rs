//! What must always hold, judged from the bookings and not from the product's reading of them.

use crate::{
    booking::{Booking, Nodes, PROTECTED, Span, minutes},
    ledger::Days,
    promise::Outage,
    world::{GPUS, World},
};
use jiff::Timestamp;
use reserve_model::{
    control::Notice,
    hold::record::Record,
    k8s::{Node, Pod},
    reservation::{HELD_PREFIX, Mode, labelled_holders},
};
use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Rule {
    OneHolder,
    NoStranger,
    ConsentAndNotice,
    NoNeedlessMove,
    UsageAddsUp,
    LedgerAgrees,
    NoWriteAtRest,
    Messages,
    Promise,
    OneReservation,
    WithinLimits,
    NoShow,
    Restored,
}

#[derive(Debug)]
pub struct Breach {
    pub _rule: Rule,
    pub _at: Timestamp,
    pub _what: String,
}

pub type Tally = BTreeMap<&'static str, usize>;

/// A run in which one of these never happened has proved too little.
pub const TALLIED: [&str; 19] = [
    "days compared",
    "days with a change of the clocks",
    "records that failed to be written",
    "reservations cut short",
    "messages",
    "stale messages",
    "messages refused",
    "short bookings reported",
    "borrowers evicted for a Pending pod",
    "members replaced ahead of a closure",
    "node writes",
    "strangers kept off",
    "evictions",
    "members replaced",
    "members exchanged",
    "borrowers on held nodes",
    "steps with two leaders",
    "steps with no leader",
    "totals compared",
];

/// GPUs, or GPU-seconds: reserved, used and borrowed.
pub type Parts = [f64; 3];

/// Pods run on while a node offers no GPUs. If nobody watches, only what is reserved counts as unknown.
pub fn use_beyond_reserved([reserved, used, borrowed]: &Parts) -> f64 {
    (used.max(*borrowed) - reserved).max(0.0)
}

#[derive(Default)]
struct Totals {
    rates: Parts,
    /// When the controller was last up to date.
    last_seen: Parts,
    totals: Parts,
    /// What changed while no controller could see it.
    doubt: Parts,
}

#[derive(Default)]
pub struct Judge {
    pub tally: Tally,
    /// When the controller was last up to date, and the length of the log then.
    pub settled: (Timestamp, usize),
    /// When the last trouble with the controller ended.
    pub led_since: Timestamp,
    /// By node.
    pub outages: HashMap<String, Outage>,
    /// By booking or node, the length of the log when someone last changed it.
    disturbed: HashMap<String, usize>,
    /// By booking and pod, when it was first told of an eviction, and the last time that it was given.
    told: HashMap<(String, String), (Timestamp, Timestamp)>,
    totals: BTreeMap<String, Totals>,
    /// Whether the controller is up to date.
    is_seen: bool,
    pub days: Days,
}

impl Judge {
    pub fn count(&mut self, what: &'static str) {
        *self.tally.entry(what).or_default() += 1;
    }

    pub fn disturb(&mut self, name: &str, version: usize) {
        self.disturbed.insert(name.into(), version);
    }

    pub fn hear(&mut self, booking: &str, notice: &Notice, now: Timestamp) {
        if notice.evicts {
            let key = (booking.into(), notice.pod.uid.clone());
            self.told.entry(key).or_insert((now, now)).1 = notice.leave_by;
        }
    }

    pub fn pass(&mut self, seconds: f64) {
        for it in self.totals.values_mut() {
            for part in 0..3 {
                it.totals[part] += it.rates[part] * seconds;
                it.doubt[part] += (it.rates[part] - it.last_seen[part]).abs() * seconds;
            }
            if !self.is_seen {
                let beyond = use_beyond_reserved(&it.last_seen) * seconds;
                it.doubt[1] += beyond;
                it.doubt[2] += beyond;
            }
        }
    }
}

pub fn borrows(booking: &Booking, pod: &Pod) -> bool {
    booking.lends
        && pod.spec.priority < Some(0)
        && pod.spec.never_preempts
        && !booking.admits(&pod.meta.namespace)
}

impl World {
    pub fn require(
        &self,
        holds: bool,
        rule: Rule,
        what: impl FnOnce() -> String,
    ) -> Result<(), Breach> {
        if holds { Ok(()) } else { Err(Breach { _rule: rule, _at: self.now, _what: what() }) }
    }

    /// The Closed bookings that hold `node` at `time`, and the Dedicated ones of which one does.
    fn holders(&self, node: &Node, time: Timestamp) -> (Vec<&Booking>, Vec<&Booking>) {
        let all = self.bookings.values().filter(|it| it.wants(node) && it.holds(time));
        let (closed, mut dedicated): (Vec<_>, Vec<_>) = all.partition(|it| it.closed);
        let opens = |it: &Booking| it.span(time).map(|it| it.start.max(time));
        let first = dedicated.iter().map(|it| opens(it)).min();
        dedicated.retain(|it| Some(opens(it)) == first);
        (closed, dedicated)
    }

    pub fn check_one_holder(&self, node: &Node) -> Result<(), Breach> {
        let labels = node
            .meta
            .labels
            .iter()
            .filter(|(key, value)| key.starts_with(HELD_PREFIX) && *value == "dedicated");
        let recorded =
            Record::of(node).unwrap().holders.into_values().filter(|it| it.mode == Mode::Dedicated);
        let taints = node.spec.taints.iter().filter(|it| it.key == "nodereserve.dev/reserved");
        let most = labels.count().max(recorded.count()).max(taints.count());
        self.require(most <= 1, Rule::OneHolder, || format!("{node:?}"))
    }

    /// Once the controller is up to date, a node has its rightful holders and no others.
    pub fn check_holders(&self, node: &Node) -> Result<(), Breach> {
        let ((closed, dedicated), actual) =
            (self.holders(node, self.now), labelled_holders(node).collect::<Vec<_>>());
        let has = |it: &&Booking| actual.contains(&&*it.name);
        let what = || {
            format!(
                "{} has {actual:?}, and is owed to {closed:?} and one of {dedicated:?}",
                node.name()
            )
        };
        let is_held = closed.iter().all(has) && (dedicated.is_empty() || dedicated.iter().any(has));
        self.require(is_held, Rule::NoStranger, what)?;
        self.require(
            actual.len() == closed.len() + dedicated.len().min(1),
            Rule::NoNeedlessMove,
            what,
        )?;
        self.require(
            !actual.is_empty() || node.barriers().is_empty(),
            Rule::NoNeedlessMove,
            || format!("{node:?}"),
        )?;
        self.check_avoidance(node, dedicated.is_empty())
    }

    fn check_avoidance(&self, node: &Node, is_undedicated: bool) -> Result<(), Breach> {
        let wanting = self.bookings.values().filter(|it| is_undedicated && it.wants(node));
        let next =
            wanting.filter_map(|it| Some((it.avoided_until(self.now)?, it.made, &it.name))).min();
        let taints = node.spec.taints.iter().filter(|taint| taint.effect == "PreferNoSchedule");
        let is_right = taints.map(|taint| &taint.value).eq(next.map(|(_, _, name)| name));
        self.require(is_right, Rule::NoNeedlessMove, || {
            format!("{node:?} is next owed to {next:?}")
        })
    }

    /// Whether `pod` must be kept off `node`. While no controller is up to date, that is owed only
    /// for holds that began before, and that nobody has changed since. `known` is how much of the log
    /// the webhook has seen.
    pub fn bars(&self, pod: &Pod, node: &Node, known: usize) -> bool {
        let (then, version) = self.judge.settled;
        let is_quiet =
            |name: &str| self.judge.disturbed.get(name).is_none_or(|it| *it < version.min(known));
        let ((closed, dedicated), (was_closed, was_dedicated)) =
            (self.holders(node, self.now), self.holders(node, then));
        let lasts = |it: &Booking, was: &[&Booking]| {
            is_quiet(&it.name) && was.iter().any(|was| was.name == it.name)
        };
        let is_stranger = |it: &Booking| {
            !(it.admits(&pod.meta.namespace) || (borrows(it, pod) && pod.spec.node_name.is_empty()))
        };
        // A holder that was released or edited unseen may still have the node, and admit its own.
        let recorded =
            labelled_holders(node).all(|it| self.bookings.contains_key(it) && is_quiet(it));
        is_quiet(node.name())
            && recorded
            && (closed.iter().any(|it| lasts(it, &was_closed))
                || (!dedicated.is_empty()
                    && dedicated.iter().all(|it| lasts(it, &was_dedicated))
                    && was_dedicated.iter().all(|it| lasts(it, &dedicated) && is_stranger(it))))
    }

    pub fn check_eviction(&mut self, name: &str, pod: &Pod) -> Result<(), Breach> {
        let (booking, node, now) =
            (&self.bookings[name], &self.nodes[&pod.spec.node_name], self.now);
        let require = |holds, what| {
            self.require(holds, Rule::ConsentAndNotice, || {
                format!("{what}: {pod:?} by {booking:?}")
            })
        };
        require(booking.drain.is_some() && booking.holds(now), "no drain in force")?;
        let (drain, span) = (booking.drain.as_ref().unwrap(), booking.span(now).unwrap());
        let (closed, dedicated) = self.holders(node, now);
        require(closed.iter().chain(&dedicated).any(|it| it.name == name), "not its node")?;
        require(!booking.admits(&pod.meta.namespace), "no stranger")?;
        let has_waited = |pending: &Arc<Pod>| {
            let since = pending.meta.creation_timestamp.unwrap();
            booking.admits(&pending.meta.namespace) && now.duration_since(since).as_secs() >= 30
        };
        let is_borrower = borrows(booking, pod);
        require(
            !is_borrower || self.pods_on("").iter().any(has_waited),
            "it keeps nobody waiting",
        )?;
        require(self.chat.told.contains(&(name.into(), pod.meta.path())), "no message named it")?;
        require(drain.force || pod.meta.controller().is_some(), "no consent to an unmanaged pod")?;
        require(drain.data || pod.spec.volumes.is_empty(), "no consent to lost files")?;
        let protects = |it: &Booking| it.protects && it.wants(node) && it.span(now).is_some();
        let is_protected = pod.meta.annotations.iter().next().is_some()
            || (pod.meta.namespace == PROTECTED && self.bookings.values().any(protects));
        require(drain.protected || !is_protected, "protected")?;
        let told = self.judge.told.get(&(name.into(), pod.meta.uid.clone()));
        require(
            told.is_some_and(|(at, _)| *at + minutes(drain.notice) <= now),
            "sooner than its notice",
        )?;
        require(told.is_some_and(|(_, time)| *time <= now), "sooner than it was told")?;
        require(drain.at.unwrap_or(span.start) - minutes(5) <= now, "long before the deadline")?;
        self.judge.count(if is_borrower {
            "borrowers evicted for a Pending pod"
        } else {
            "evictions"
        });
        Ok(())
    }

    /// Whether `is_meant` holds of another booking than `own` that has the node `name`.
    fn is_booked(&self, name: &str, own: &Booking, is_meant: impl Fn(&Booking) -> bool) -> bool {
        let Some(node) = self.nodes.get(name) else { return false };
        self.bookings.values().any(|it| it.name != own.name && it.wants(node) && is_meant(it))
    }

    fn meet(&self, one: &Booking, other: &Booking) -> bool {
        let overlap = |a: &Span, b: &Span| a.start.max(b.start).max(self.now) < a.end.min(b.end);
        one.spans.iter().any(|a| other.spans.iter().any(|b| overlap(a, b)))
    }

    fn has_failed(&self, member: &str, booking: &Booking) -> bool {
        let now = self.now;
        let is_gone = !self.nodes.contains_key(member);
        let patience = if is_gone && booking.drain.is_none() { 15 } else { 300 };
        let has_lasted = |outage: &Outage| now.duration_since(outage.since).as_secs() >= patience;
        let opens = booking.span(now).map_or(now, |it| it.start.max(now));
        let takes_it = |other: &Booking| match other.closed {
            true => other.holds(now) && other.holds(opens),
            false => other.made <= booking.made && self.meet(other, booking),
        };
        (self.is_out(member) && self.judge.outages.get(member).is_some_and(has_lasted))
            || self.is_booked(member, booking, takes_it)
    }

    fn will_be_closed(&self, member: &str, booking: &Booking) -> bool {
        let Some(next) = booking.span(self.now) else { return false };
        let cuts = |it: &Span| it.hold.max(next.start).max(self.now) < it.end.min(next.end);
        self.is_booked(member, booking, |other| other.closed && other.spans.iter().any(cuts))
    }

    pub fn check_move(&mut self, booking: &Booking, new: &[String]) -> Result<(), Breach> {
        let Nodes::Amount { count, members, .. } = &booking.nodes else { unreachable!() };
        let now = self.now;
        let require = |holds, what| {
            self.require(holds, Rule::NoNeedlessMove, || format!("{what}: {new:?} for {booking:?}"))
        };
        let runs = |name: &str, admitted: bool| {
            self.pods_on(name).iter().any(|it| booking.admits(&it.meta.namespace) == admitted)
        };
        let is_beginning = booking
            .span(now)
            .is_some_and(|it| it.hold - minutes(1) <= now && now <= it.start + minutes(1));
        let is_sound = |member: &&String| !self.has_failed(member, booking);
        let sound = members.iter().filter(is_sound).count();
        let gone = || members.iter().filter(|it| !new.contains(it));
        let added: Vec<_> = new.iter().filter(|it| !members.contains(it)).collect();
        let (closing, others): (Vec<_>, Vec<_>) =
            gone().filter(is_sound).partition(|it| self.will_be_closed(it, booking));
        let crowded = others.iter().filter(|it| is_beginning && runs(it, false)).count();

        require(gone().all(|it| !runs(it, true)), "an admitted pod runs there")?;
        require(others.len() <= crowded + sound.saturating_sub(*count), "a sound member went")?;
        let room = crowded + closing.len() + count.saturating_sub(sound);
        require(added.len() <= room, "one too many came")?;
        for node in &added {
            let clashes = |other: &Booking| !other.closed && self.meet(other, booking);
            require(!self.is_booked(node, booking, clashes), "another booking's node")?;
            require(!self.is_out(node) && !self.will_be_closed(node, booking), "a useless node")?;
        }
        if !members.is_empty() && !added.is_empty() {
            self.judge.count(match (crowded, closing.len()) {
                (0, 0) => "members replaced",
                (0, _) => "members replaced ahead of a closure",
                _ => "members exchanged",
            });
        }
        Ok(())
    }

    /// Notes what each booking holds and uses from now on.
    pub fn measure(&mut self, is_seen: bool) {
        self.judge.is_seen = is_seen;
        self.judge.totals.retain(|name, _| self.bookings.contains_key(name));
        self.judge.totals.values_mut().for_each(|it| it.rates = Parts::default());
        let known: Vec<_> = self.judge.totals.keys().filter(|_| !is_seen).cloned().collect();
        for node in self.nodes.values() {
            for booking in labelled_holders(node).filter_map(|it| self.bookings.get(it)) {
                let pods = self.pods.get(node.name()).into_iter().flatten();
                let Totals { rates, doubt, .. } =
                    self.judge.totals.entry(booking.name.clone()).or_default();
                if let Some(span) =
                    booking.span(self.now).filter(|_| !is_seen && !known.contains(&booking.name))
                {
                    // Nobody saw when it first took its nodes, so that is put at its hold, as unknown.
                    let since = span.hold.max(booking.made);
                    doubt[0] += GPUS as f64 * self.now.duration_since(since).as_secs_f64().max(0.0);
                }
                rates[0] += node.status.allocatable.amount("nvidia.com/gpu") as f64;
                rates[1] +=
                    pods.clone().filter(|it| booking.admits(&it.meta.namespace)).count() as f64;
                rates[2] += pods.filter(|it| borrows(booking, it)).count() as f64;
            }
        }
        self.judge.totals.values_mut().filter(|_| is_seen).for_each(|it| it.last_seen = it.rates);
        let rates = self.judge.totals.iter().map(|(name, it)| (&self.bookings[name], it.rates));
        self.judge.days.measure(rates, is_seen, self.now);
    }

    pub fn check_usage(&mut self) -> Result<(), Breach> {
        for (name, Totals { totals, doubt, .. }) in &self.judge.totals {
            let stored = self.reservations.get(name).unwrap().status.usage.as_ref();
            let it = stored
                .map(|it| it.until(self.watched_until, self.now).gpu_seconds)
                .unwrap_or_default();
            let near = |part: usize, least: f64, most: f64| {
                (least - doubt[part] - 0.01..=most + doubt[part] + 0.01).contains(&totals[part])
            };
            let agrees = near(0, it.reserved, it.reserved)
                && near(1, it.used, it.used + it.unknown)
                && near(2, it.borrowed, it.borrowed + it.unknown);
            self.require(agrees, Rule::UsageAddsUp, || {
                format!("{name} has {it:?}, and had {totals:?} give or take {doubt:?}")
            })?;
        }
        self.judge.count("totals compared");
        Ok(())
    }
}
