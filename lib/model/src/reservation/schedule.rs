//! When a reservation holds. Nothing outside this directory reads the spec's times.
//!
//! A *window* is one span from a start to an end. Its *hold* begins earlier, by the lead.

use super::{Length, Mode, Repeat, Reservation, Span, Spec, later, repeat::ExtraWindow};
use crate::{Invalid, invalid, text};
use jiff::{SignedDuration, Timestamp, civil::Date, tz::TimeZone};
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

impl Window {
    pub fn holds_at(&self, time: Timestamp) -> bool {
        self.hold_from.is_none_or(|from| from <= time) && self.end.is_none_or(|end| time < end)
    }

    /// When its end is announced: a quarter of its length ahead, and a day at most.
    pub fn ending_soon_at(&self) -> Option<Timestamp> {
        let end = self.end?;
        let day = SignedDuration::from_hours(24);
        let quarter = |start| SignedDuration::from_secs(end.duration_since(start).as_secs() / 4);
        let ahead = self.start.map_or(day, quarter).min(day);
        Some(later(end, -ahead))
    }
}

impl Spec {
    /// Its `startTime` and `endTime`.
    pub fn bounds(&self) -> (Option<Timestamp>, Option<Timestamp>) {
        (self.start_time, self.end_time)
    }

    /// The same spec, with these times.
    pub fn with_times(
        &self,
        start: Option<Timestamp>,
        end: Option<Timestamp>,
        repeat: Option<Repeat>,
    ) -> Self {
        Self { start_time: start, end_time: end, repeat, ..self.clone() }
    }

    /// The same spec, with this `leadTime` and `avoidTime`.
    pub fn with_times_ahead(self, lead_time: Option<Length>, avoid_time: Option<Length>) -> Self {
        Self { lead_time, avoid_time, ..self }
    }

    /// When its last window ends at the latest. `None` for never.
    pub fn end(&self) -> Option<Timestamp> {
        self.end_time
    }

    /// Whether both have the same windows.
    pub fn has_times_of(&self, other: &Self) -> bool {
        self.bounds() == other.bounds() && self.repeat == other.repeat
    }

    /// How long before each start its hold begins.
    pub fn lead(&self) -> SignedDuration {
        let notice = self.drain.as_ref().filter(|drain| drain.at.is_none()).map(|it| it.notice());
        self.lead_time.map(|lead| lead.0).max(notice).unwrap_or_default()
    }

    /// The window that is open at `now`, or else the next. `None` once it has ended.
    pub fn window(&self, now: Timestamp) -> Option<Window> {
        let (start, end) = match &self.repeat {
            Some(repeat) => {
                let span = repeat.window(now, self.bounds_as_span())?;
                (Some(span.from), Some(span.until))
            }
            None => self.bounds(),
        };
        if end.is_some_and(|end| end <= now) {
            return None;
        }
        let hold_from = start.map(|start| later(start, -self.lead()));
        Some(Window { hold_from, start, end })
    }

    pub(super) fn bounds_as_span(&self) -> Span {
        Span {
            from: self.start_time.unwrap_or(Timestamp::MIN),
            until: self.end_time.unwrap_or(Timestamp::MAX),
        }
    }

    /// The time for which `window` keeps other bookings from its nodes.
    ///
    /// A closure lies on top of them from its hold on. A booking's lead yields to an earlier window.
    pub fn claim(&self, window: Window) -> Span {
        let from = if self.mode == Mode::Closed { window.hold_from } else { window.start };
        Span { from: from.unwrap_or(Timestamp::MIN), until: window.end.unwrap_or(Timestamp::MAX) }
    }

    /// The claim at `time`, or else the next.
    pub fn claim_from(&self, time: Timestamp) -> Option<Span> {
        self.window(time).map(|window| self.claim(window))
    }

    /// Its first claim on any part of `span`.
    pub fn claim_during(&self, span: Span) -> Option<Span> {
        self.claim_from(span.from).filter(|claim| claim.meets(span))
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

    pub(super) fn extra_windows(&self) -> &[ExtraWindow] {
        self.repeat.as_ref().map_or(&[], |repeat| &repeat.also)
    }

    pub fn has_extra_windows(&self) -> bool {
        !self.extra_windows().is_empty()
    }

    /// The date with which `--skip` leaves `window` out. It cannot a one-off's, nor an extra one.
    pub fn date_to_skip(&self, window: Window) -> Option<Date> {
        let start = window.start?;
        if self.extra_windows().iter().any(|extra| extra.start == start) {
            return None;
        }
        Some(self.zone()?.to_datetime(start).date())
    }

    /// The zone of its series.
    pub fn zone(&self) -> Option<&TimeZone> {
        self.repeat.as_ref()?.zone()
    }

    /// `time` for a person: in the reader's zone if that is known, else in the series', else in UTC.
    pub fn moment(&self, time: Timestamp) -> String {
        text::moment_in(time, self.zone())
    }

    /// For how long before each hold new work is to avoid its nodes.
    pub fn avoid_time(&self) -> Option<SignedDuration> {
        self.avoid_time.map(|length| length.0)
    }

    /// From when new work avoids its nodes, ahead of the hold of `window`.
    fn avoided_from(&self, window: Window) -> Option<Timestamp> {
        Some(later(window.hold_from?, -self.avoid_time()?))
    }

    /// When its hold begins, if that is so near that new work is to avoid its nodes at `now`.
    pub fn avoided_until(&self, now: Timestamp) -> Option<Timestamp> {
        self.avoid_time?;
        let window = self.window(now)?;
        let is_near = self.avoided_from(window)? <= now;
        window.hold_from.filter(|hold| is_near && now < *hold)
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
        let others = [self.avoided_from(window), self.deadline(now), self.empty_by];
        times.into_iter().chain(others).flatten().filter(|time| *time > now).min()
    }

    pub(super) fn check_times(&self) -> Result<(), Invalid> {
        if let Some(repeat) = &self.repeat {
            repeat.check()?;
            if self.empty_by.is_some()
                || self.drain.as_ref().is_some_and(|drain| drain.at.is_some())
            {
                invalid!(
                    "in a series each start is the deadline: use --lead or `drain --at start`, and \
                     neither --empty-by nor a drain at a time"
                );
            }
        }
        if let (Some(start), Some(end)) = self.bounds()
            && end <= start
        {
            invalid!(
                "the end ({}) is not after the start ({}): move one of them",
                text::moment(end),
                text::moment(start)
            );
        }
        Ok(())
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
        let soonest = asked.filter(|time| *time > now).min();
        soonest.or(Some(self.first_moment(now)).filter(|start| *start > now))
    }

    /// The first time from `now` on at which both claim their nodes.
    pub fn first_clash(&self, other: &Self, now: Timestamp) -> Option<Timestamp> {
        let both_begin = self.claim_from(now)?.from.max(other.claim_from(now)?.from);
        let mut time = now.max(both_begin);
        let horizon = later(time, HORIZON);
        // Each round passes at least one window of either.
        for _ in 0..2 * MOST_WINDOWS {
            let own = self.claim_from(time)?;
            let theirs = other.claim_from(time)?;
            time = time.max(own.from).max(theirs.from);
            if time > horizon {
                break;
            }
            if time < own.until.min(theirs.until) {
                return Some(time);
            }
        }
        None
    }
}

impl Reservation {
    /// [`Spec::deadline`], where its creation stands for a start that it lacks.
    pub fn deadline(&self, now: Timestamp) -> Option<Timestamp> {
        let spec = self.readable().filter(|spec| spec.is_timed() && !spec.has_ended(now))?;
        let deadline = spec.deadline(now).or(self.meta.creation_timestamp);
        // Those who came while the window was given up get the whole lead again.
        let resumed_at = self.attendance(now).and_then(|attendance| attendance.resumed_at);
        deadline.max(resumed_at.map(|time| later(time, spec.lead())))
    }

    /// Whether it is a series, or was made before its start.
    pub fn is_booked_ahead(&self) -> bool {
        self.readable()
            .zip(self.first_created())
            .is_some_and(|(spec, created)| spec.repeat.is_some() || !spec.is_open(created))
    }

    /// The deadline or `emptyBy` that has passed, so that a blocking pod makes it overdue.
    pub fn missed(&self, now: Timestamp) -> Option<Timestamp> {
        let spec = self.readable().filter(|_| self.holds_at(now))?;
        [self.deadline(now), spec.empty_by].into_iter().flatten().filter(|by| *by <= now).min()
    }
}
