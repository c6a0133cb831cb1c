//! What each reservation has used, summed over the time held.

use crate::{
    k8s::Node,
    pods::{Occupants, Size},
    reservation::{Reservation, Shares, Usage, later, lease::Lease},
};
use jiff::{SignedDuration, Timestamp};
use serde::Serialize;
use std::collections::{BTreeMap, HashMap};

/// A leader says every second that it is watching, so after this long it is not.
const SILENCE: SignedDuration = SignedDuration::from_secs(4);

impl Shares {
    fn plus(self, rates: Self, times: f64) -> Self {
        Self {
            reserved: self.reserved + rates.reserved * times,
            used: self.used + rates.used * times,
            borrowed: self.borrowed + rates.borrowed * times,
            unknown: self.unknown + rates.unknown * times,
        }
    }

    fn unwatched(reserved: f64) -> Self {
        Self { reserved, unknown: reserved, ..Self::default() }
    }

    /// Pods that name their node can ask for more than it has.
    pub fn idle(&self) -> f64 {
        (self.reserved - self.used - self.borrowed - self.unknown).max(0.0)
    }

    pub fn parts(&self) -> [(&'static str, f64); 4] {
        [
            ("reserved", self.reserved),
            ("used", self.used),
            ("borrowed", self.borrowed),
            ("unknown", self.unknown),
        ]
    }
}

/// GPUs, and CPUs.
pub type Rates = (Shares, Shares);

/// Of the nodes that are held now.
pub fn rates(occupants: &Occupants) -> Rates {
    let of = |part: fn(Size) -> i64, unit: f64| {
        let held = || occupants.nodes.values().filter(|on| on.held);
        let sum = |size: fn(&crate::pods::OnNode) -> Size| {
            held().map(|on| part(size(on)) as f64).sum::<f64>() / unit + 0.0
        };
        Shares {
            reserved: sum(|on| on.allocatable),
            used: sum(|on| on.used),
            borrowed: sum(|on| on.borrowed),
            unknown: sum(|on| if on.known { Size::default() } else { on.allocatable }),
        }
    };
    (of(|size| size.gpus, 1.0), of(|size| size.millicores, 1000.0))
}

impl Usage {
    /// For a reservation that has no totals yet, and has `rates` now. If it took its nodes before
    /// `watching_since`, nobody knows what they did meanwhile.
    pub fn begin(
        reservation: &Reservation,
        (gpus, cpus): Rates,
        watching_since: Timestamp,
        now: Timestamp,
    ) -> Self {
        let spec = reservation.readable();
        let hold =
            spec.and_then(|spec| spec.window(now).map_or(spec.bounds().0, |it| it.hold_from));
        let held = hold
            .max(reservation.meta.creation_timestamp)
            .filter(|held| later(*held, SignedDuration::from_secs(1)) <= watching_since);
        Self { at: held.unwrap_or(now).min(now), gpus, cpus, ..Self::default() }.until(None, now)
    }

    /// The totals at `now`. The rates are known to have held until `watched`, and the rest is unknown.
    pub fn until(&self, watched: Option<Timestamp>, now: Timestamp) -> Self {
        let at = now.max(self.at);
        let watched = watched.unwrap_or(self.at).clamp(self.at, at);
        let [known, unknown] = [watched.duration_since(self.at), at.duration_since(watched)]
            .map(|it| it.as_secs_f64());
        let grown = |totals: Shares, rates: Shares| {
            totals.plus(rates, known).plus(Shares::unwatched(rates.reserved), unknown)
        };
        Self {
            at,
            gpu_seconds: grown(self.gpu_seconds, self.gpus),
            cpu_seconds: grown(self.cpu_seconds, self.cpus),
            ..*self
        }
    }

    pub fn rates(&self) -> Rates {
        (self.gpus, self.cpus)
    }
}

/// One reservation's totals, as a leader keeps them.
pub struct Account {
    pub name: String,
    pub usage: Usage,
    /// Since when the status has had other rates, if it has.
    unwritten_since: Option<Timestamp>,
}

impl Account {
    /// Notes that the status has `usage`.
    pub fn written(&mut self) {
        self.unwritten_since = None;
    }
}

/// Every reservation's totals, for as long as one replica leads.
pub struct Books {
    /// By UID.
    accounts: HashMap<String, Account>,
    opened: Timestamp,
    /// What the leader before left on the Lease.
    watched_before: Option<Timestamp>,
}

impl Books {
    pub fn open(watched_before: Option<Timestamp>, now: Timestamp) -> Self {
        Self { accounts: HashMap::new(), opened: now, watched_before }
    }

    /// Brings the totals up to `now`, and takes the rates of `all`. `failing` if the watch of pods is
    /// down, and `lapsed` if nothing was watched since the last count.
    pub fn count(
        &mut self,
        all: &BTreeMap<String, Occupants>,
        failing: bool,
        lapsed: bool,
        now: Timestamp,
    ) {
        self.accounts
            .retain(|uid, it| all.get(&it.name).is_some_and(|it| it.reservation.meta.uid == *uid));
        for (name, occupants) in all {
            let (reservation, rates) = (&occupants.reservation, rates(occupants));
            let is_listing = !failing && occupants.nodes.values().any(|on| on.held && !on.known);
            let (usage, unwritten_since) =
                match (self.accounts.get(&reservation.meta.uid), &reservation.status.usage) {
                    (Some(Account { usage, unwritten_since, .. }), _) => {
                        let lapsed = lapsed && usage.rates() != Rates::default();
                        let changed = if lapsed {
                            Some(usage.at)
                        } else {
                            (usage.rates() != rates).then_some(now)
                        };
                        (usage.until((!lapsed).then_some(now), now), unwritten_since.or(changed))
                    }
                    (None, Some(stored)) => {
                        let is_at_rest = stored.rates() == rates && rates == Rates::default();
                        (
                            stored.until(self.watched_before, now),
                            (!is_at_rest).then(|| self.watched_before.unwrap_or(stored.at)),
                        )
                    }
                    (None, None) if is_listing => continue,
                    // It is seen to hold nothing, so its time begins when it does.
                    (None, None) if rates == Rates::default() => {
                        (Usage { at: now, ..Usage::default() }, None)
                    }
                    (None, None) => (Usage::begin(reservation, rates, self.opened, now), Some(now)),
                };
            let usage = Usage { gpus: rates.0, cpus: rates.1, ..usage };
            self.accounts.insert(
                reservation.meta.uid.clone(),
                Account { name: name.clone(), usage, unwritten_since },
            );
        }
    }

    pub fn accounts(&self) -> impl Iterator<Item = &Account> {
        self.accounts.values()
    }

    /// By UID, those whose status is to be written.
    pub fn unwritten(&mut self) -> impl Iterator<Item = (&String, &mut Account)> {
        self.accounts.iter_mut().filter(|(_, it)| it.unwritten_since.is_some())
    }

    /// Until when the rates that are written are known to have held. `None` while no total grows.
    pub fn watched_until(&self) -> Option<Timestamp> {
        let growing = self
            .accounts()
            .filter(|it| it.usage.rates() != Rates::default() || it.unwritten_since.is_some());
        growing.map(|it| it.unwritten_since.unwrap_or(it.usage.at)).min()
    }
}

/// One reservation's totals, up to now.
#[derive(Debug, Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Totals {
    pub name: String,
    pub reason: Option<String>,
    pub contact: Option<String>,
    pub gpu_hours: Shares,
    pub cpu_hours: Shares,
}

impl Totals {
    /// `held` are the nodes that it holds, which tell of one that no controller has seen.
    pub fn of<'a>(
        reservation: &Reservation,
        held: impl Iterator<Item = &'a Node>,
        lease: &Lease,
        now: Timestamp,
    ) -> Self {
        let usage = match reservation.status.usage.as_deref() {
            Some(usage) => {
                let last_word = lease.watched_until().max(Some(usage.at));
                let is_watching = lease.leader(now).is_some()
                    && last_word.is_some_and(|it| now < later(it, SILENCE));
                usage.until(if is_watching { Some(now) } else { last_word }, now)
            }
            None => {
                let size = held
                    .map(|node| Size::of(&node.status.allocatable))
                    .fold(Size::default(), Size::plus);
                let rates = (
                    Shares::unwatched(size.gpus as f64),
                    Shares::unwatched(size.millicores as f64 / 1000.0),
                );
                Usage::begin(reservation, rates, now, now)
            }
        };
        let (spec, hours) =
            (reservation.readable(), |seconds| Shares::default().plus(seconds, 1.0 / 3600.0));
        Self {
            name: reservation.name().into(),
            reason: spec.and_then(|it| it.reason.clone()),
            contact: spec.and_then(|it| it.contact.clone()),
            gpu_hours: hours(usage.gpu_seconds),
            cpu_hours: hours(usage.cpu_seconds),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::samples::*;

    #[test]
    fn what_nobody_watched_is_unknown_and_never_idle_or_used() {
        let at = |seconds| later(now(), SignedDuration::from_secs(seconds));
        let gpus = Shares { reserved: 8.0, used: 3.0, borrowed: 1.0, unknown: 0.0 };
        let usage = Usage { at: at(0), gpus, ..Usage::default() };
        assert_eq!(
            usage.until(Some(at(10)), at(15)).gpu_seconds,
            Shares { reserved: 120.0, used: 30.0, borrowed: 10.0, unknown: 40.0 }
        );
        assert_eq!(usage.until(Some(at(-10)), at(15)).gpu_seconds, Shares::unwatched(120.0));
        assert_eq!(usage.until(None, at(-5)), usage, "a clock that steps back takes nothing away");

        let mut stored = dedicated("r", serde_json::json!({}));
        stored.meta.creation_timestamp = Some(at(-100));
        let first = |watching_since| {
            Usage::begin(&stored, (gpus, gpus), at(watching_since), at(0)).gpu_seconds
        };
        assert_eq!((first(-200), first(0)), (Shares::default(), Shares::unwatched(800.0)));
    }
}
