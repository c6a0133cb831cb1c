//! When a reservation holds. Only this and `reschedule` read the spec's times.
//!
//! A *window* is one span from a start to an end. Its *hold* begins earlier, by the lead.

use super::{Repeat, Reservation, Spec};
use crate::{Invalid, invalid, text};
use jiff::{SignedDuration, Timestamp, tz::TimeZone};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// How far ahead series are compared: this long, or this many windows.
pub const HORIZON: SignedDuration = SignedDuration::from_hours(400 * 24);
pub const MOST_WINDOWS: usize = 2000;

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Window {
    /// From when its nodes are held.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hold_from: Option<Timestamp>,
    /// When it opens. Absent if it has been open since the reservation was made.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub start: Option<Timestamp>,
    /// When it closes. Absent for never.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub end: Option<Timestamp>,
}

/// `time + length`, or the end of time on that side.
pub fn later(time: Timestamp, length: SignedDuration) -> Timestamp {
    time.saturating_add(length).unwrap_or(time)
}

impl Window {
    pub fn holds_at(&self, time: Timestamp) -> bool {
        self.hold_from.is_none_or(|from| from <= time) && self.end.is_none_or(|end| time < end)
    }

    /// When its end is announced: a quarter of its length ahead, and a day at most.
    pub fn ending_soon_at(&self) -> Option<Timestamp> {
        let (end, day) = (self.end?, SignedDuration::from_hours(24));
        let quarter = |start| SignedDuration::from_secs(end.duration_since(start).as_secs() / 4);
        Some(later(end, -self.start.map_or(day, quarter).min(day)))
    }
}

impl Spec {
    /// Its `startTime` and `endTime`.
    pub fn bounds(&self) -> (Option<Timestamp>, Option<Timestamp>) {
        (self.start_time, self.end_time)
    }

    /// How long before each start its hold begins.
    pub fn lead(&self) -> SignedDuration {
        let notice = self.drain.as_ref().filter(|drain| drain.at.is_none()).map(|it| it.notice());
        self.lead_time.map(|lead| lead.0).max(notice).unwrap_or_default()
    }

    /// The window that is open at `now`, or else the next. `None` once it has ended.
    pub fn window(&self, now: Timestamp) -> Option<Window> {
        let (mut start, mut end) = self.bounds();
        if let Some(repeat) = &self.repeat {
            let just_before = start.map(|start| later(start, SignedDuration::from_nanos(-1)));
            let next = repeat.start_after(
                later(now, -repeat.duration.0).max(just_before.unwrap_or(Timestamp::MIN)),
            )?;
            let over = Some(later(next, repeat.duration.0))
                .filter(|it| end.is_none_or(|end| *it <= end))?;
            (start, end) = (Some(next), Some(over));
        }
        let hold_from = start.map(|start| later(start, -self.lead()));
        end.is_none_or(|end| now < end).then_some(Window { hold_from, start, end })
    }

    /// The window at `now` or the next, and those that follow.
    pub fn windows(&self, now: Timestamp) -> impl Iterator<Item = Window> {
        std::iter::successors(self.window(now), |window| self.window(window.end?))
    }

    /// As many of those as are compared with other reservations'.
    pub fn windows_in_sight(&self, now: Timestamp) -> impl Iterator<Item = Window> {
        let horizon = later(self.first_moment(now), HORIZON);
        self.windows(now).take(MOST_WINDOWS).take_while(move |window| window.start <= Some(horizon))
    }

    pub fn repeat(&self) -> Option<&Repeat> {
        self.repeat.as_ref()
    }

    /// The zone of its series.
    pub fn zone(&self) -> Option<&TimeZone> {
        self.repeat.as_ref()?.zone()
    }

    /// `time` for a person: in the zone of its series, or else in UTC.
    pub fn moment(&self, time: Timestamp) -> String {
        self.zone().map_or_else(|| text::moment(time), |zone| text::local(time, zone))
    }

    /// What is wrong with a series, and shows only in its windows.
    pub fn check_series(&self, now: Timestamp) -> Result<(), Invalid> {
        let Some(repeat) = &self.repeat else { return Ok(()) };
        for (start, end) in self.windows_in_sight(now).filter_map(|it| it.start.zip(it.end)) {
            if let Some(next) = repeat.start_after(start).filter(|next| *next < end) {
                let (length, gap) = (repeat.duration, text::length(next.duration_since(start)));
                invalid!(
                    "the series overlaps itself: the window of {} lasts {length}, and the next starts after {gap}. Make it shorter",
                    self.moment(start)
                );
            }
        }
        Ok(())
    }

    /// Whether the controller tells people to leave.
    pub fn is_timed(&self) -> bool {
        self.lead_time.is_some() || self.drain.is_some()
    }

    /// When the nodes are to be free for the current or next window, if it is timed and has a start.
    pub fn deadline(&self, now: Timestamp) -> Option<Timestamp> {
        let window = self.window(now).filter(|_| self.is_timed())?;
        self.drain.as_ref().and_then(|drain| drain.at).or(window.start)
    }

    /// The date by which people are asked to leave. It never times an eviction.
    pub fn empty_by(&self) -> Option<Timestamp> {
        self.empty_by
    }

    /// The next time after `now` at which it has something to do or to say.
    pub fn next_boundary(&self, now: Timestamp) -> Option<Timestamp> {
        let window = self.window(now)?;
        let times = [window.hold_from, window.start, window.end, window.ending_soon_at()];
        let times = times.into_iter().chain([self.deadline(now), self.empty_by]).flatten();
        times.filter(|time| *time > now).min()
    }

    pub(super) fn check_times(&self) -> Result<(), Invalid> {
        if let Some(repeat) = &self.repeat {
            repeat.check()?;
            if self.empty_by.is_some()
                || self.drain.as_ref().is_some_and(|drain| drain.at.is_some())
            {
                invalid!(
                    "in a series each start is the deadline: use --lead or `drain --at start`, and neither --empty-by nor a drain at a time"
                );
            }
        }
        match self.start_time.zip(self.end_time).filter(|(start, end)| end <= start) {
            Some((start, end)) => invalid!(
                "the end ({}) is not after the start ({}): move one of them",
                text::moment(end),
                text::moment(start)
            ),
            None => Ok(()),
        }
    }

    /// False while it waits for a hold to begin.
    pub fn has_started(&self, now: Timestamp) -> bool {
        self.window(now).is_none_or(|window| window.holds_at(now))
    }

    pub fn has_ended(&self, now: Timestamp) -> bool {
        self.window(now).is_none()
    }

    /// Whether a hold has begun, and its window has not ended.
    pub fn in_force(&self, now: Timestamp) -> bool {
        self.window(now).is_some_and(|window| window.holds_at(now))
    }

    /// Whether a window is open.
    pub fn is_open(&self, now: Timestamp) -> bool {
        self.window(now).is_some_and(|window| window.start.is_none_or(|start| start <= now))
    }

    /// The first moment from `now` on at which a window is open, if it has not ended.
    pub fn first_moment(&self, now: Timestamp) -> Timestamp {
        self.window(now).and_then(|window| window.start).map_or(now, |start| start.max(now))
    }

    /// The time by which strangers are asked to leave, if that is still to come.
    pub fn leave_by(&self, now: Timestamp) -> Option<Timestamp> {
        let asked = [self.deadline(now), self.empty_by].into_iter().flatten();
        asked
            .filter(|time| *time > now)
            .min()
            .or(Some(self.first_moment(now)).filter(|it| *it > now))
    }

    /// The first time from `now` on at which a window of each is open.
    pub fn first_clash(&self, other: &Self, now: Timestamp) -> Option<Timestamp> {
        let mut time =
            [self.start_time, other.start_time].into_iter().flatten().fold(now, Timestamp::max);
        let horizon = later(time, HORIZON);
        // Each round passes at least one window of either.
        for _ in 0..2 * MOST_WINDOWS {
            let both = [self.window(time)?, other.window(time)?];
            time = both.iter().filter_map(|window| window.start).fold(time, Timestamp::max);
            if time > horizon {
                break;
            }
            if both.iter().all(|window| window.end.is_none_or(|end| time < end)) {
                return Some(time);
            }
        }
        None
    }

    pub fn overlaps(&self, other: &Self, now: Timestamp) -> bool {
        self.first_clash(other, now).is_some()
    }
}

impl Reservation {
    /// [`Spec::deadline`], where its creation stands for a start that it lacks.
    pub fn deadline(&self, now: Timestamp) -> Option<Timestamp> {
        let spec = self.readable().filter(|spec| spec.is_timed() && !spec.has_ended(now))?;
        spec.deadline(now).or(self.meta.creation_timestamp)
    }

    /// Whether it is a series, or was made before its start.
    pub fn is_booked_ahead(&self) -> bool {
        let created = self.meta.creation_timestamp;
        self.readable()
            .zip(created)
            .is_some_and(|(spec, created)| spec.repeat.is_some() || !spec.is_open(created))
    }

    /// The deadline or `emptyBy` that has passed, so that a blocking pod makes it overdue.
    pub fn missed(&self, now: Timestamp) -> Option<Timestamp> {
        let spec = self.readable().filter(|spec| spec.in_force(now))?;
        [self.deadline(now), spec.empty_by].into_iter().flatten().filter(|by| *by <= now).min()
    }
}
