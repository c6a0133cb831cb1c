//! When a reservation holds. Nothing else reads the spec's times.

use super::Spec;
use jiff::{SignedDuration, Timestamp, Zoned};

/// A time as it was typed, before the API server's clock is known.
#[derive(Debug, Clone, PartialEq)]
pub enum When {
    At(Timestamp),
    /// Typed without a zone, and so read in the local one. Worth echoing.
    Local(Zoned),
    After(SignedDuration),
}

impl When {
    /// In whole seconds, as Kubernetes keeps times.
    pub fn resolve(&self, now: Timestamp) -> Timestamp {
        let time = match self {
            Self::At(time) => *time,
            Self::Local(zoned) => zoned.timestamp(),
            Self::After(length) => now.saturating_add(*length).unwrap_or(now),
        };
        Timestamp::from_second(time.as_second()).unwrap_or(time)
    }
}

impl Spec {
    pub fn has_started(&self, now: Timestamp) -> bool {
        self.start_time.is_none_or(|start| start <= now)
    }

    pub fn has_ended(&self, now: Timestamp) -> bool {
        self.end_time.is_some_and(|end| end <= now)
    }

    pub fn in_force(&self, now: Timestamp) -> bool {
        self.has_started(now) && !self.has_ended(now)
    }

    /// The first moment from `now` on at which it is in force, if it has not ended.
    pub fn first_moment(&self, now: Timestamp) -> Timestamp {
        self.start_time.map_or(now, |start| start.max(now))
    }

    /// The time by which strangers are asked to leave, if that is still to come.
    pub fn leave_by(&self, now: Timestamp) -> Option<Timestamp> {
        [self.empty_by, self.start_time].into_iter().flatten().find(|time| *time > now)
    }

    /// Whether both are in force at some time from `now` on.
    pub fn overlaps(&self, other: &Self, now: Timestamp) -> bool {
        let both_started = self.first_moment(now).max(other.first_moment(now));
        !self.has_ended(both_started) && !other.has_ended(both_started)
    }
}
