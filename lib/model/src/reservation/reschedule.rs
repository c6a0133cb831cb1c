//! How a command's flags change when a reservation holds.

use super::{Length, MOST_SKIPPED, Repeat, Spec, StoredDrain, later, zone_named};
use crate::{
    Invalid, invalid,
    text::{self, Command},
};
use jiff::{SignedDuration, Timestamp, Zoned, civil::Date};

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
    pub extend: Option<SignedDuration>,
    pub never_ends: bool,
    pub every: Option<Every>,
    pub lasting: Option<SignedDuration>,
    pub time_zone: Option<String>,
    /// The name of this machine's zone, for a series that is given none.
    pub local_zone: Option<String>,
    /// Dates to add. An empty list takes them all back.
    pub skip: Option<Vec<Date>>,
}

/// What `--every` says.
#[derive(Debug, Clone, PartialEq)]
pub struct Every {
    /// Five cron fields.
    pub schedule: String,
    pub duration: Option<SignedDuration>,
    /// Whether it names days and no time.
    pub all_day: bool,
    pub zone: Option<String>,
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
        self.end_time.take_if(|_| times.never_ends);
        if let Some(length) = times.extend {
            let Some(end) = self.end_time else {
                invalid!(
                    "reservation {name} has no end to extend: leave out --extend, or give it one with --end"
                );
            };
            self.end_time = Some(later(end, length));
        }
        self.repeat = self.repeated(times)?;
        self.check_times()?;
        let old = stored.map(|(old, _)| old);
        if self.repeat.is_some()
            && old.is_none_or(|old| (&old.repeat, old.bounds()) != (&self.repeat, self.bounds()))
        {
            self.check_series(now)?;
            if self.has_ended(now) {
                invalid!(
                    "no window of the series lies {}, so it never occurs: check --start, --end and --skip",
                    text::period(self.start_time, self.end_time)
                );
            }
        }
        if let Some(lead) = times.lead {
            self.lead_time = (lead.as_secs() > 0).then(|| Length::of(lead));
            if self.lead_time.is_some() && self.window(now).is_some_and(|it| it.start.is_none()) {
                invalid!("--lead holds the nodes ahead of a start, and there is none: add --start");
            }
        }
        // Skipping today is asked for in so many words.
        let is_put_off = old.is_some_and(|old| old.is_open(now))
            && !self.has_started(now)
            && times.skip.is_none();
        if is_put_off && times.start.is_none() {
            invalid!(
                "reservation {name} is in force, and this timetable would open its nodes now: wait until its window has ended, or release it first"
            );
        } else if is_put_off {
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

    /// The series, with whatever `times` says of it.
    fn repeated(&self, times: &Times) -> Result<Option<Repeat>, Invalid> {
        let (every, old) = (times.every.as_ref(), self.repeat.as_ref());
        let Some(schedule) = every.map(|it| &it.schedule).or(old.map(|it| &it.schedule)) else {
            if times.lasting.is_some() || times.time_zone.is_some() || times.skip.is_some() {
                invalid!("--lasting, --time-zone and --skip are for a series: add --every");
            }
            return Ok(None);
        };
        let whole_day = every.filter(|it| it.all_day).map(|_| SignedDuration::from_hours(24));
        let duration = match (every.and_then(|it| it.duration), times.lasting) {
            (Some(typed), Some(lasting)) if typed != lasting => {
                invalid!("--every and --lasting give different lengths: drop one")
            }
            (typed, lasting) => typed.or(lasting).or(whole_day).or(old.map(|it| it.duration.0)),
        };
        let Some(duration) = duration else {
            invalid!(
                "--every does not say how long a window is: give an end, as in 14:00-16:00, or add --lasting"
            )
        };
        let named = |name: &String| {
            zone_named(name).map(|zone| zone.iana_name().unwrap_or("UTC").to_string())
        };
        let zones = [every.and_then(|it| it.zone.as_ref()), times.time_zone.as_ref()]
            .map(|name| name.map(named).transpose());
        let zone = match zones {
            [Err(why), _] | [_, Err(why)] => return Err(why),
            [Ok(Some(one)), Ok(Some(other))] if one != other => {
                invalid!("--every says {one} and --time-zone says {other}: drop one")
            }
            [Ok(typed), Ok(flag)] => typed.or(flag).or(old.map(|it| it.time_zone.clone())),
        };
        let Some(zone) = zone.or(times.local_zone.as_ref().and_then(|name| named(name).ok()))
        else {
            invalid!(
                "this machine's time zone has no name: add --time-zone, such as America/New_York"
            );
        };
        let keeps = times.skip.as_ref().is_none_or(|added| !added.is_empty());
        let mut skip = old.filter(|_| keeps).map(|old| old.skip.clone()).unwrap_or_default();
        if let Some(added) = &times.skip {
            skip.extend(added);
            skip.sort();
            skip.dedup();
        }
        if skip.len() > MOST_SKIPPED {
            invalid!("at most {MOST_SKIPPED} dates can be skipped: start again with --skip ''");
        }
        Ok(Some(Repeat::new(schedule.clone(), Length::of(duration), zone, skip)))
    }

    /// A warning for each run of `dates` in which no window would have started anyway.
    pub fn needless_skips(&self, dates: &[Date]) -> Vec<String> {
        let Some((repeat, zone)) = self.repeat.as_ref().zip(self.zone()) else { return Vec::new() };
        let unskipped = Repeat::new(
            repeat.schedule.clone(),
            repeat.duration,
            repeat.time_zone.clone(),
            Vec::new(),
        );
        let has_start = |date: &Date| {
            let midnight = zone.to_zoned((*date).into()).ok()?.timestamp();
            let start = unskipped.start_after(later(midnight, SignedDuration::from_secs(-1)))?;
            Some(
                zone.to_datetime(start).date() == *date
                    && self.start_time.is_none_or(|first| first <= start)
                    && self.end_time.is_none_or(|end| start < end),
            )
        };
        let runs = dates.chunk_by(|day, next| day.tomorrow().ok() == Some(*next));
        let idle = runs.filter(|run| run.iter().all(|date| has_start(date) != Some(true))).take(5);
        idle.map(|run| {
            format!(
                "No window starts on {}, so skipping it changes nothing. Check the date.",
                text::some(run, 2)
            )
        })
        .collect()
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
