//! When a reservation holds. Only this and `reschedule` read the spec's times.
//!
//! A *window* is one span from a start to an end. Its *hold* begins earlier, by the lead.

use super::{Reservation, Spec};
use crate::{Invalid, invalid, text};
use jiff::{SignedDuration, Timestamp};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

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
        let (start, end) = self.bounds();
        let hold_from = start.map(|start| later(start, -self.lead()));
        end.is_none_or(|end| now < end).then_some(Window { hold_from, start, end })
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

    /// Whether a window of each is open at some time from `now` on.
    pub fn overlaps(&self, other: &Self, now: Timestamp) -> bool {
        let both_started = self.first_moment(now).max(other.first_moment(now));
        !self.has_ended(both_started) && !other.has_ended(both_started)
    }
}

impl Reservation {
    /// [`Spec::deadline`], where its creation stands for a start that it lacks.
    pub fn deadline(&self, now: Timestamp) -> Option<Timestamp> {
        let spec = self.readable().filter(|spec| spec.is_timed() && !spec.has_ended(now))?;
        spec.deadline(now).or(self.meta.creation_timestamp)
    }

    /// Whether it was made before its start.
    pub fn is_booked_ahead(&self) -> bool {
        let created = self.meta.creation_timestamp;
        self.readable().zip(created).is_some_and(|(spec, created)| !spec.is_open(created))
    }

    /// The deadline or `emptyBy` that has passed, so that a blocking pod makes it overdue.
    pub fn missed(&self, now: Timestamp) -> Option<Timestamp> {
        let spec = self.readable().filter(|spec| spec.in_force(now))?;
        [self.deadline(now), spec.empty_by].into_iter().flatten().filter(|by| *by <= now).min()
    }
}
