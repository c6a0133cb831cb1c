//! How a command's flags change when a reservation holds.

use super::{Length, Spec, StoredDrain};
use crate::{
    Invalid, invalid,
    text::{self, Command},
};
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
    /// Zero takes it back.
    pub lead: Option<SignedDuration>,
}

/// What `drain --at` takes.
#[derive(Debug, Clone, PartialEq)]
pub enum DrainTime {
    At(When),
    Start,
    Never,
}

impl Spec {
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
        if let Some(lead) = times.lead {
            self.lead_time = (lead.as_secs() > 0).then(|| Length::of(lead));
            if self.lead_time.is_some() && self.window(now).is_some_and(|it| it.start.is_none()) {
                invalid!("--lead holds the nodes ahead of a start, and there is none: add --start");
            }
        }
        if stored.is_some_and(|(old, _)| old.is_open(now)) && !self.has_started(now) {
            invalid!(
                "reservation {name} is in force, and a later start would open its nodes until then: leave out --start, or release it first"
            );
        }
        let is_new = stored.is_none_or(|(old, _)| old.end_time != self.end_time);
        if let Some(end) = self.end_time.filter(|end| *end <= now && is_new) {
            let end = text::moment(end);
            invalid!(
                "the end ({end}) has passed: give a later one, or end it now with `kubectl reserve release {name}`"
            );
        }
        let moves = stored.is_some_and(|(old, _)| old.window(now) != self.window(now));
        if moves && let Err(why) = self.check_drain_time(now) {
            invalid!("{why}, or take the drain back with `{}`", Command::CancelDrain(name.into()));
        }
        Ok(())
    }

    /// With `drain` stored for `time`. A notice that is left out keeps its value.
    pub fn with_drain(
        &self,
        name: &str,
        time: &DrainTime,
        drain: StoredDrain,
        now: Timestamp,
    ) -> Result<Self, Invalid> {
        let at = match (time, self.window(now)) {
            (DrainTime::Never, _) => return Ok(Self { drain: None, ..self.clone() }),
            (_, None) => invalid!("reservation {name} has ended: give it a later --end first"),
            (DrainTime::Start, Some(window)) if window.start.is_none() => {
                invalid!("reservation {name} has no start: give --at a time, such as +2h or now")
            }
            (DrainTime::Start, _) => None,
            (DrainTime::At(when), _) => Some(when.resolve(now)),
        };
        if let Some(at) = at.filter(|at| *at < now) {
            invalid!("{} has passed: give --at a later time, or now", text::moment(at));
        }
        let notice = drain.notice.or(self.drain.as_ref().and_then(|stored| stored.notice));
        let spec = Self { drain: Some(StoredDrain { at, notice, ..drain }), ..self.clone() };
        if let Err(why) = spec.check_drain_time(now) {
            invalid!("{why}, or use --at start");
        }
        spec.check().map(|()| spec)
    }

    /// A drain evicts only from nodes that are held.
    fn check_drain_time(&self, now: Timestamp) -> Result<(), Invalid> {
        match self.drain.as_ref().and_then(|drain| drain.at).zip(self.window(now)) {
            Some((at, window)) if !window.holds_at(at) => invalid!(
                "the drain's time ({}) is not within the hold ({}): choose a time within it",
                text::moment(at),
                text::period(window.hold_from, window.end)
            ),
            _ => Ok(()),
        }
    }
}
