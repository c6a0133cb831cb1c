//! What each reservation has used, summed over the time held.

use crate::{
    k8s::Node,
    pods::{Occupants, OnNode, Size},
    reservation::{Reservation, Shares, Usage, later, lease::Lease},
};
use jiff::{SignedDuration, Timestamp};
use serde::Serialize;

/// A leader says every second that it is watching, so after this long it is not.
const SILENCE: SignedDuration = SignedDuration::from_secs(4);

impl Shares {
    pub fn plus(self, rates: Self, times: f64) -> Self {
        Self {
            reserved: self.reserved + rates.reserved * times,
            used: self.used + rates.used * times,
            borrowed: self.borrowed + rates.borrowed * times,
            unknown: self.unknown + rates.unknown * times,
        }
    }

    pub fn divided_by(self, divisor: f64) -> Self {
        Self {
            reserved: self.reserved / divisor,
            used: self.used / divisor,
            borrowed: self.borrowed / divisor,
            unknown: self.unknown / divisor,
        }
    }

    pub(crate) fn unwatched(reserved: f64) -> Self {
        Self { reserved, unknown: reserved, ..Self::default() }
    }

    /// Never below zero, though pods that name their node can ask for more than it has.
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

/// What a reservation holds and uses at one moment.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Rates {
    pub gpus: Shares,
    pub cpus: Shares,
}

impl Rates {
    /// Of the nodes that are held now.
    pub fn of(occupants: &Occupants) -> Self {
        Self::of_nodes(occupants.nodes.values().filter(|on| on.held))
    }

    pub(crate) fn of_nodes<'a>(nodes: impl IntoIterator<Item = &'a OnNode>) -> Self {
        let mut gpus = Shares::default();
        let mut millicores = Shares::default();
        for on in nodes {
            let mut on_node = shares(on, |size| size.gpus);
            if on.has_unknown_claims {
                on_node = Shares::unwatched(on_node.reserved);
            }
            gpus = gpus.plus(on_node, 1.0);
            millicores = millicores.plus(shares(on, |size| size.millicores), 1.0);
        }
        Self { gpus, cpus: millicores.divided_by(1000.0) }
    }

    /// For nodes of this size whose pods nobody has seen.
    pub(crate) fn unwatched(size: Size) -> Self {
        let cpus = Shares::unwatched(size.millicores as f64 / 1000.0);
        Self { gpus: Shares::unwatched(size.gpus as f64), cpus }
    }

    pub fn is_zero(&self) -> bool {
        *self == Self::default()
    }
}

/// One resource of one node.
fn shares(on: &OnNode, resource: fn(Size) -> i64) -> Shares {
    let reserved = resource(on.allocatable) as f64;
    Shares {
        reserved,
        used: resource(on.used) as f64,
        borrowed: resource(on.borrowed) as f64,
        unknown: if on.known { 0.0 } else { reserved },
    }
}

/// When its present hold began, or when it was made if that was later.
fn held_since(reservation: &Reservation, now: Timestamp) -> Option<Timestamp> {
    let hold = reservation.readable().and_then(|spec| match spec.window(now) {
        Some(window) => window.hold_from,
        None => spec.bounds().0,
    });
    hold.max(reservation.meta.creation_timestamp)
}

/// From when a reservation with no totals has had its nodes unseen. `now`, if it has not.
pub(crate) fn unwatched_since(
    reservation: &Reservation,
    watching_since: Timestamp,
    now: Timestamp,
) -> Timestamp {
    // Stored times are cut to the second, so only one that is a second older is surely older.
    let was_unwatched = |time| later(time, SignedDuration::from_secs(1)) <= watching_since;
    match held_since(reservation, now) {
        Some(time) if was_unwatched(time) => time.min(now),
        _ => now,
    }
}

impl Usage {
    /// For a reservation that has no totals yet, and has `rates` now. If it took its nodes before
    /// `watching_since`, nobody knows what they did meanwhile.
    pub fn begin(
        reservation: &Reservation,
        rates: Rates,
        watching_since: Timestamp,
        now: Timestamp,
    ) -> Self {
        let at = unwatched_since(reservation, watching_since, now);
        Self { at, ..Self::default() }.with_rates(rates).until(None, now)
    }

    /// The totals at `now`. The rates are known to have held until `watched`, and the rest is unknown.
    pub fn until(&self, watched: Option<Timestamp>, now: Timestamp) -> Self {
        let at = now.max(self.at);
        let watched = watched.unwrap_or(self.at).clamp(self.at, at);
        let known = watched.duration_since(self.at).as_secs_f64();
        let unknown = at.duration_since(watched).as_secs_f64();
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
        Rates { gpus: self.gpus, cpus: self.cpus }
    }

    pub fn with_rates(&self, rates: Rates) -> Self {
        Self { gpus: rates.gpus, cpus: rates.cpus, ..*self }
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
            Some(stored) => stored.until(watched_until(stored, lease, now), now),
            None => {
                let size = held.map(Size::of_node).fold(Size::default(), Size::plus);
                Usage::begin(reservation, Rates::unwatched(size), now, now)
            }
        };
        let spec = reservation.readable();
        Self {
            name: reservation.name().into(),
            reason: spec.and_then(|it| it.reason.clone()),
            contact: spec.and_then(|it| it.contact.clone()),
            gpu_hours: usage.gpu_seconds.divided_by(3600.0),
            cpu_hours: usage.cpu_seconds.divided_by(3600.0),
        }
    }
}

/// Whether [`Totals::of`] may leave out GPUs of `node`, because whoever counted them could not read
/// the ResourceSlices. That is the controller once it has stored totals, and until then the reader.
pub fn may_miss_gpus(reservation: &Reservation, node: &Node, lease: &Lease) -> bool {
    match reservation.status.usage {
        Some(_) => lease.are_slices_unknown() && node.may_have_only_dra_gpus(),
        None => node.has_uncounted_gpus(),
    }
}

/// While a leader is watching, no time is unknown, though the newest rates may not be written yet.
pub fn watched_until(stored: &Usage, lease: &Lease, now: Timestamp) -> Option<Timestamp> {
    let written_until = lease.watched_until().max(Some(stored.at));
    let last_word = written_until.max(lease.watching_at());
    let is_watching =
        lease.leader(now).is_some() && last_word.is_some_and(|it| now < later(it, SILENCE));
    if is_watching { Some(now) } else { written_until }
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
            Usage::begin(&stored, Rates { gpus, cpus: gpus }, at(watching_since), at(0)).gpu_seconds
        };
        assert_eq!((first(-200), first(0)), (Shares::default(), Shares::unwatched(800.0)));
    }
}
