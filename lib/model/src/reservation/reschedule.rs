//! How a command's flags change when a reservation holds.

use super::{DrainTime, Length, Spec, StoredDrain, Times, later, times::whole_second};
use crate::{
    Invalid, invalid,
    text::{self, Command},
};
use jiff::{SignedDuration, Timestamp};

impl Spec {
    /// Applies the flags. `stored` is the spec and creation time of an existing reservation.
    pub fn reschedule(
        &mut self,
        name: &str,
        times: &Times,
        stored: Option<(&Self, Option<Timestamp>)>,
        now: Timestamp,
    ) -> Result<(), Invalid> {
        let old = stored.map(|(old, _)| old);
        let created = stored.and_then(|(_, created)| created);
        if let Some(start) = times.move_to.as_ref().and_then(|start| start.resolve(now)) {
            self.move_to(name, start, old, now)?;
        }
        self.set_bounds(times, created, now)?;
        if let Some(length) = times.extend {
            self.extend(name, length)?;
        }
        self.check_start_alone(times)?;
        self.check_counted_start(times, old, now)?;
        self.set_series(name, times, old, now)?;
        self.check_times()?;
        if old.is_none_or(|old| !old.has_times_of(self)) {
            self.check_new_series(now)?;
        }
        self.set_times_ahead(times, now)?;
        self.check_end(name, old, now)?;
        old.map_or(Ok(()), |old| self.check_change(name, old, times, now))
    }

    /// Shifts a one-off booking, and the other times that belong to its window.
    fn move_to(
        &mut self,
        name: &str,
        start: Timestamp,
        old: Option<&Self>,
        now: Timestamp,
    ) -> Result<(), Invalid> {
        let Some(old) = old else {
            invalid!("there is no reservation {name} to move: book it with --start and --duration");
        };
        if old.repeat.is_some() {
            invalid!(
                "--move-to is for one window, and {name} is a series: change --every, or move one \
                 date with --skip and --also"
            );
        }
        if old.start_time == Some(start) {
            return Ok(());
        }
        if old.is_open(now) {
            invalid!(
                "reservation {name} has begun, so it cannot move: change its --end, or release it"
            );
        }
        let (Some(old_start), Some(old_end)) = old.bounds() else {
            invalid!(
                "reservation {name} lacks a start or an end, so it has no length to keep: use --start"
            );
        };
        if start < now {
            invalid!(
                "{} has passed: give --move-to a later time, or earliest",
                text::moment(start)
            );
        }
        let shifted = |time| later(time, start.duration_since(old_start));
        self.start_time = Some(start);
        self.end_time = Some(shifted(old_end));
        self.empty_by = self.empty_by.map(shifted);
        self.drain.iter_mut().for_each(|drain| drain.at = drain.at.map(shifted));
        Ok(())
    }

    /// `--start`, `--end`, `--duration` and `--empty-by`.
    fn set_bounds(
        &mut self,
        times: &Times,
        created: Option<Timestamp>,
        now: Timestamp,
    ) -> Result<(), Invalid> {
        let start = times.start.as_ref().and_then(|start| start.resolve(now));
        let end = times.end.as_ref().map(|end| end.resolve(now));
        self.start_time = start.or(self.start_time);
        self.end_time = if times.never_ends { None } else { end.or(self.end_time) };
        self.empty_by = times.empty_by.as_ref().map(|by| by.resolve(now)).or(self.empty_by);

        let Some(length) = times.duration else { return Ok(()) };
        if times.never_ends {
            invalid!("--end never has no --duration: drop one");
        }
        if let Some(end) = end {
            if times.start.is_some() {
                invalid!("--start, --end and --duration are one too many: drop one");
            }
            self.start_time = Some(later(end, -length));
            return Ok(());
        }
        // The start is stored, so that running the command again does not move the end.
        let start = whole_second(self.start_time.or(created).unwrap_or(now));
        self.start_time = Some(start);
        self.end_time = Some(whole_second(later(start, length)));
        Ok(())
    }

    fn extend(&mut self, name: &str, length: SignedDuration) -> Result<(), Invalid> {
        let Some(end) = self.end_time else {
            invalid!(
                "reservation {name} has no end to extend: leave out --extend, or give it one with \
                 --end"
            );
        };
        self.end_time = Some(later(end, length));
        Ok(())
    }

    /// Whoever puts the start of a one-off booking past its stored end means to move it.
    fn check_start_alone(&self, times: &Times) -> Result<(), Invalid> {
        let keeps_its_end = times.end.is_none() && times.duration.is_none();
        if times.start.is_none() || !keeps_its_end || self.repeat.is_some() {
            return Ok(());
        }
        if let (Some(start), Some(end)) = self.bounds()
            && end <= start
        {
            invalid!(
                "--start keeps the end ({}), which is not after the start ({}): to move it and \
                 keep its length, use --move-to",
                text::moment(end),
                text::moment(start)
            );
        }
        Ok(())
    }

    /// A start that is counted back from the end must not have passed, or less is had than was asked.
    fn check_counted_start(
        &self,
        times: &Times,
        old: Option<&Self>,
        now: Timestamp,
    ) -> Result<(), Invalid> {
        let is_counted_back = times.end.is_some() && times.duration.is_some();
        let has_begun = old.is_some_and(|old| old.is_open(now));
        if let Some(start) = self.start_time
            && is_counted_back
            && !has_begun
            && start < now
        {
            invalid!(
                "--end with --duration gives the start {}, which has passed: give a later end, or \
                 leave out --duration to start now",
                text::moment(start)
            );
        }
        Ok(())
    }

    /// `--lead` and `--avoid`, which both count back from a start.
    fn set_times_ahead(&mut self, times: &Times, now: Timestamp) -> Result<(), Invalid> {
        let has_no_start = self.window(now).is_some_and(|window| window.start.is_none());
        if let Some(lead) = times.lead {
            self.lead_time = Length::unless_zero(lead);
            if self.lead_time.is_some() && has_no_start {
                invalid!("--lead holds the nodes ahead of a start, and there is none: add --start");
            }
        }
        if let Some(avoid) = times.avoid {
            self.avoid_time = Length::unless_zero(avoid);
            if self.avoid_time.is_some() && has_no_start {
                invalid!(
                    "--avoid keeps new work away ahead of a start, and there is none: add --start"
                );
            }
        }
        Ok(())
    }

    fn check_end(&self, name: &str, old: Option<&Self>, now: Timestamp) -> Result<(), Invalid> {
        let is_new = old.is_none_or(|old| old.end_time != self.end_time);
        let Some(end) = self.end_time.filter(|_| is_new) else { return Ok(()) };
        // A sum that overflows stops there, and the booking would be shorter than was asked.
        if end >= whole_second(Timestamp::MAX) {
            invalid!("the end is too far ahead to be stored: check the year");
        }
        if end <= now && old.is_none() {
            invalid!("the end ({}) has passed: give a later one", text::moment(end));
        }
        if end <= now {
            invalid!(
                "the end ({}) has passed: give a later one, or end it now with `{}`",
                text::moment(end),
                Command::Release(name.into())
            );
        }
        Ok(())
    }

    /// Refuses an edit that would open the nodes in mid-window, or strand the stored drain.
    fn check_change(
        &self,
        name: &str,
        old: &Self,
        times: &Times,
        now: Timestamp,
    ) -> Result<(), Invalid> {
        // Skipping today is asked for in so many words.
        if old.is_open(now) && !self.has_started(now) && times.skip.is_none() {
            if self.start_time == old.start_time {
                invalid!(
                    "reservation {name} is in force, and this timetable would open its nodes now: \
                     wait until its window has ended, or release it first"
                );
            }
            invalid!(
                "reservation {name} is in force, and a later start would open its nodes until \
                 then: leave out --start, or release it first"
            );
        }
        if old.window(now) != self.window(now)
            && let Err(why) = self.check_drain_time(now)
        {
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
        spec.check_times()?;
        if let Err(why) = spec.check_drain_time(now) {
            invalid!("{why}, or use --at start");
        }
        spec.check().map(|()| spec)
    }

    /// A drain evicts only from nodes that are held.
    fn check_drain_time(&self, now: Timestamp) -> Result<(), Invalid> {
        if let Some(at) = self.drain.as_ref().and_then(|drain| drain.at)
            && let Some(window) = self.window(now)
            && !window.holds_at(at)
        {
            invalid!(
                "the drain's time ({}) is not within the hold ({}): choose a time within it",
                text::moment(at),
                text::period(window.hold_from, window.end)
            );
        }
        Ok(())
    }
}
