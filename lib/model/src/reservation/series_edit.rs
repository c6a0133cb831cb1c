//! How `--every`, `--skip` and `--also` change a series, and what is wrong with one.

use super::{
    Every, ExtraHours, Length, MOST_SKIPPED, Repeat, Span, Spec, Times, Window, later,
    repeat::{ExtraWindow, MOST_EXTRA_WINDOWS, first_moment_of},
    zone_named,
};
use crate::{Invalid, invalid, text};
use jiff::{SignedDuration, Timestamp, civil::Date, tz::TimeZone};

impl ExtraHours {
    fn resolve(&self, series: &TimeZone) -> Option<ExtraWindow> {
        let zone = self.zone.as_ref().unwrap_or(series);
        let start = first_moment_of(self.start, zone)?;
        let end = first_moment_of(self.end, zone)?;
        (start < end).then_some(ExtraWindow { start, end })
    }
}

impl Times {
    fn edits_a_series(&self) -> bool {
        self.lasting.is_some()
            || self.time_zone.is_some()
            || self.skip.is_some()
            || !self.also.is_empty()
            || self.forgets_also
    }

    /// Whether `--every` gives the hours at which a window ends, or means whole days.
    fn ends_by_the_clock(&self) -> bool {
        let has_an_end = |every: &Every| every.duration.is_some() || every.all_day;
        self.lasting.is_none() && self.every.as_ref().is_some_and(has_an_end)
    }

    fn window_length(&self, old: Option<&Repeat>) -> Result<Length, Invalid> {
        let typed = self.every.as_ref().and_then(|every| every.duration);
        if typed.zip(self.lasting).is_some_and(|(typed, lasting)| typed != lasting) {
            invalid!("--every and --lasting give different lengths: drop one");
        }
        let is_all_day = self.every.as_ref().is_some_and(|every| every.all_day);
        let whole_day = is_all_day.then_some(SignedDuration::from_hours(24));
        match typed.or(self.lasting).or(whole_day).or(old.map(|old| old.duration.0)) {
            Some(length) => Ok(Length::of(length)),
            None => invalid!(
                "--every does not say how long a window is: give an end, as in 14:00-16:00, or add \
                 --lasting"
            ),
        }
    }

    fn zone_name(&self, old: Option<&Repeat>) -> Result<String, Invalid> {
        let typed = self.every.as_ref().and_then(|every| every.zone.as_deref());
        let typed = typed.map(official_name).transpose()?;
        let flag = self.time_zone.as_deref().map(official_name).transpose()?;
        if let (Some(typed), Some(flag)) = (&typed, &flag)
            && typed != flag
        {
            invalid!("--every says {typed} and --time-zone says {flag}: drop one");
        }
        let stored = old.map(|old| old.time_zone.clone());
        let local = self.local_zone.as_deref().and_then(|name| official_name(name).ok());
        match typed.or(flag).or(stored).or(local) {
            Some(name) => Ok(name),
            None => invalid!(
                "this machine's time zone has no name: add --time-zone, such as America/New_York"
            ),
        }
    }
}

fn official_name(zone: &str) -> Result<String, Invalid> {
    Ok(zone_named(zone)?.iana_name().unwrap_or("UTC").to_string())
}

impl Spec {
    /// Applies the flags of a series. `old` is the stored spec.
    pub(super) fn set_series(
        &mut self,
        name: &str,
        times: &Times,
        old: Option<&Self>,
        now: Timestamp,
    ) -> Result<(), Invalid> {
        let stored = self.repeat.as_ref();
        let typed = times.every.as_ref().map(|every| &every.schedule);
        let Some(schedule) = typed.or(stored.map(|stored| &stored.schedule)).cloned() else {
            if times.edits_a_series() {
                invalid!("--lasting, --time-zone, --skip and --also are for a series: add --every");
            }
            return Ok(());
        };
        let duration = times.window_length(stored)?;
        let time_zone = times.zone_name(stored)?;
        self.change_series(|repeat| {
            repeat.schedule = schedule;
            repeat.duration = duration;
            repeat.time_zone = time_zone;
            if times.skip.as_ref().is_some_and(Vec::is_empty) {
                repeat.skip.clear();
            }
            if times.forgets_also {
                repeat.also.clear();
            }
        });
        self.check_times()?;
        if let Some(dates) = &times.skip {
            self.skip(dates)?;
        }
        for hours in &times.also {
            self.add_window(hours, now)?;
        }
        if old.is_none_or(|old| !old.has_times_of(self)) {
            self.keep_extra_windows_in_bounds(name, now)?;
            self.choose_clock(times, now);
        }
        Ok(())
    }

    fn change_series(&mut self, change: impl FnOnce(&mut Repeat)) {
        self.repeat = Some(self.repeat.take().unwrap_or_default().with(change));
    }

    fn skip(&mut self, dates: &[Date]) -> Result<(), Invalid> {
        self.change_series(|repeat| {
            repeat.skip.extend(dates);
            repeat.skip.sort();
            repeat.skip.dedup();
        });
        if self.repeat.as_ref().is_some_and(|repeat| repeat.skip.len() > MOST_SKIPPED) {
            invalid!("at most {MOST_SKIPPED} dates can be skipped: start again with --skip ''");
        }
        Ok(())
    }

    /// An extra window takes the place of the schedule's on its date.
    fn add_window(&mut self, hours: &ExtraHours, now: Timestamp) -> Result<(), Invalid> {
        let Some((repeat, zone)) = self.repeat.as_ref().zip(self.zone()) else { return Ok(()) };
        let Some(extra) = hours.resolve(zone) else {
            invalid!("--also: the clocks skip those hours on {}: give others", hours.start.date());
        };
        if repeat.also.contains(&extra) {
            return Ok(());
        }
        if extra.end <= now {
            invalid!("--also: {} has passed: give a later date", self.moment(extra.start));
        }
        if repeat.also.len() == MOST_EXTRA_WINDOWS {
            invalid!("a series has at most {MOST_EXTRA_WINDOWS} extra windows: make another");
        }
        let date = zone.to_datetime(extra.start).date();
        if self.has_regular_start_on(date) {
            self.skip(&[date])?;
        }
        self.change_series(|repeat| {
            repeat.also.push(extra);
            repeat.also.sort();
        });
        Ok(())
    }

    /// Forgets those outside the bounds that are over, and refuses those that are not.
    fn keep_extra_windows_in_bounds(&mut self, name: &str, now: Timestamp) -> Result<(), Invalid> {
        let bounds = self.bounds_as_span();
        let is_inside = |extra: &ExtraWindow| bounds.contains(extra.span());
        if let Some(outside) = self.extra_windows().iter().find(|it| it.end > now && !is_inside(it))
        {
            invalid!(
                "the extra window of {} is outside the series, which runs {}: change --start or \
                 --end, or take {name}'s extra windows back with --also ''",
                self.moment(outside.start),
                text::period(self.start_time, self.end_time)
            );
        }
        self.change_series(|repeat| repeat.also.retain(is_inside));
        Ok(())
    }

    /// `wallClock` needs a newer cluster, so it is set only where it makes a difference.
    fn choose_clock(&mut self, times: &Times, now: Timestamp) {
        if times.lasting.is_some() {
            self.change_series(|repeat| repeat.wall_clock = false);
        }
        if times.ends_by_the_clock() {
            let matters = self.in_elapsed_time().first_window_off_the_clock(now).is_some();
            self.change_series(|repeat| repeat.wall_clock = matters);
        }
    }

    /// The first of its windows that would end at another time if it were counted by the clock.
    pub(super) fn first_window_off_the_clock(&self, now: Timestamp) -> Option<Window> {
        let repeat = self.repeat.as_ref()?.with(|repeat| repeat.wall_clock = true);
        let by_the_clock = Self { repeat: Some(repeat), ..self.clone() };
        let mut clocks_windows = by_the_clock.windows_in_sight(now);
        self.windows_in_sight(now).find(|window| clocks_windows.next() != Some(*window))
    }

    pub fn counts_by_the_clock(&self) -> bool {
        self.repeat.as_ref().is_some_and(|repeat| repeat.wall_clock)
    }

    /// The same spec for a cluster that does not know `wallClock`.
    pub fn in_elapsed_time(&self) -> Self {
        let repeat = self.repeat.as_ref().map(|it| it.with(|repeat| repeat.wall_clock = false));
        Self { repeat, ..self.clone() }
    }

    /// Whether the schedule has a window that starts on `date`, skipped or not.
    pub(super) fn has_regular_start_on(&self, date: Date) -> bool {
        let Some((repeat, zone)) = self.repeat.as_ref().zip(self.zone()) else { return false };
        let Some(midnight) = first_moment_of(date.into(), zone) else { return false };
        let unskipped = repeat.with(|repeat| repeat.skip.clear());
        let bounds = self.bounds_as_span();
        let from = later(midnight.max(bounds.from), SignedDuration::from_nanos(-1));
        unskipped.starting_after(from).is_some_and(|window| {
            zone.to_datetime(window.from).date() == date && window.from < bounds.until
        })
    }

    pub(super) fn check_new_series(&self, now: Timestamp) -> Result<(), Invalid> {
        self.check_series(now)?;
        if self.repeat.is_some() && self.has_ended(now) {
            invalid!(
                "no window of the series lies {}, so it never occurs: check --start, --end and \
                 --skip. A --duration is that of the whole series",
                text::period(self.start_time, self.end_time)
            );
        }
        Ok(())
    }

    /// What is wrong with a series, and shows only in its windows.
    pub fn check_series(&self, now: Timestamp) -> Result<(), Invalid> {
        let Some(repeat) = &self.repeat else { return Ok(()) };
        self.check_extra_windows(repeat, now)?;
        for (start, end) in self.windows_in_sight(now).filter_map(|it| it.start.zip(it.end)) {
            let Some(next) = repeat.starting_after(start) else { break };
            if next.from < end && self.bounds_as_span().contains(next) {
                invalid!(
                    "the series overlaps itself: the window of {} lasts {}, and the next starts \
                     after {}. Make it shorter",
                    self.moment(start),
                    text::length(end.duration_since(start)),
                    text::length(next.from.duration_since(start)),
                );
            }
        }
        Ok(())
    }

    fn check_extra_windows(&self, repeat: &Repeat, now: Timestamp) -> Result<(), Invalid> {
        let extras: Vec<Span> = repeat.also.iter().map(ExtraWindow::span).collect();
        for (position, extra) in extras.iter().enumerate().filter(|(_, it)| it.until > now) {
            let start = self.moment(extra.from);
            let regular = repeat.regular_window(extra.from, self.bounds_as_span());
            if let Some(regular) = regular.filter(|regular| regular.meets(*extra)) {
                invalid!(
                    "the extra window of {start} overlaps the series' window of {}: give it other \
                     hours, --skip that date, or take the extra windows back with --also ''",
                    self.moment(regular.from)
                );
            }
            if let Some(other) = extras[..position].iter().find(|other| other.meets(*extra)) {
                invalid!(
                    "the extra window of {start} overlaps the extra window of {}: give it other \
                     hours, or begin with --also '' and give again those that stay",
                    self.moment(other.from)
                );
            }
        }
        Ok(())
    }
}
