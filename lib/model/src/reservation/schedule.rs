//! When a reservation holds. Nothing else reads the spec's times.

use super::Spec;
use crate::{Invalid, invalid, text};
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

/// The flags of a command that say when.
#[derive(Debug, Clone, Default)]
pub struct Times {
    pub start: Option<When>,
    pub end: Option<When>,
    pub duration: Option<SignedDuration>,
    pub empty_by: Option<When>,
}

/// One span from a start to an end. Either may be open.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Window {
    pub start: Option<Timestamp>,
    pub end: Option<Timestamp>,
}

impl Spec {
    pub fn window(&self) -> Window {
        Window { start: self.start_time, end: self.end_time }
    }

    /// When its nodes are to be empty.
    pub fn deadline(&self) -> Option<Timestamp> {
        self.empty_by
    }

    /// The next start or end after `now`.
    pub fn next_boundary(&self, now: Timestamp) -> Option<Timestamp> {
        [self.start_time, self.end_time].into_iter().flatten().find(|time| *time > now)
    }

    /// Applies the flags. `stored` is the spec and creation time of an existing reservation.
    pub fn reschedule(
        &mut self,
        name: &str,
        times: &Times,
        stored: Option<(&Self, Option<Timestamp>)>,
        now: Timestamp,
    ) -> Result<(), Invalid> {
        let at = |when: &Option<When>| when.as_ref().map(|when| when.resolve(now));
        self.start_time = at(&times.start).or(self.start_time);
        self.empty_by = at(&times.empty_by).or(self.empty_by);
        self.end_time = at(&times.end).or(self.end_time);
        if let Some(length) = times.duration {
            // The start is stored, so that running the command again does not move the end.
            let start = self.start_time.or(stored.and_then(|(_, created)| created)).unwrap_or(now);
            let start = *self.start_time.insert(When::At(start).resolve(now));
            self.end_time = Some(When::After(length).resolve(start));
        }
        if stored.is_some_and(|(old, _)| old.in_force(now)) && !self.has_started(now) {
            invalid!(
                "reservation {name} is in force, and a later start would open its nodes until then: leave out --start, or release it first"
            );
        }
        let is_new = stored.is_none_or(|(old, _)| old.end_time != self.end_time);
        match self.end_time.filter(|end| *end <= now && is_new) {
            Some(end) => invalid!(
                "the end ({}) has passed: give a later one, or end it now with `kubectl reserve release {name}`",
                text::moment(end)
            ),
            None => Ok(()),
        }
    }

    pub(super) fn check_times(&self) -> Result<(), Invalid> {
        match self.start_time.zip(self.end_time).filter(|(start, end)| end <= start) {
            Some((start, end)) => invalid!(
                "the end ({}) is not after the start ({}): move one of them",
                text::moment(end),
                text::moment(start)
            ),
            None => Ok(()),
        }
    }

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
