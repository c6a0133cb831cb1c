//! A window that nobody came for, and what that takes away.
//!
//! A window that is given up holds no node, so it charges, evicts and places nobody. It still claims
//! its nodes in the timeline, so that it can be resumed.

use super::{Reservation, Spec, Window};
use crate::{Invalid, invalid};
use jiff::{SignedDuration, Timestamp};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Whether the holder has come for one window. It says nothing of any other.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Attendance {
    /// The start of that window.
    pub window: Timestamp,
    /// When an admitted pod, or a job in its queue, was first seen.
    #[serde(default)]
    pub shown_up_at: Option<Timestamp>,
    /// When the holder was warned.
    #[serde(default)]
    pub warned_at: Option<Timestamp>,
    /// When the window was given up.
    #[serde(default)]
    pub given_up_at: Option<Timestamp>,
    /// When it was last taken back.
    #[serde(default)]
    pub resumed_at: Option<Timestamp>,
}

impl Spec {
    /// For how long a window waits for its holder.
    pub fn no_show_time(&self) -> Option<SignedDuration> {
        self.no_show_time.map(|length| length.0)
    }
}

impl Reservation {
    /// A window with no start began when the reservation was made.
    fn start_of(&self, window: Window) -> Option<Timestamp> {
        window.start.or(self.meta.creation_timestamp)
    }

    /// For the window that is open at `now`, if that can be given up. It is blank until something
    /// has happened.
    pub fn attendance(&self, now: Timestamp) -> Option<Attendance> {
        let spec = self.readable().filter(|it| it.no_show_time.is_some() && it.is_open(now))?;
        let window = self.start_of(spec.window(now)?)?;
        let stored = self.status.attendance.filter(|stored| stored.window == window);
        Some(stored.unwrap_or(Attendance { window, ..Attendance::default() }))
    }

    /// When the window that is open at `now` was given up, if it was.
    pub fn given_up_at(&self, now: Timestamp) -> Option<Timestamp> {
        self.status.attendance?.given_up_at?;
        self.attendance(now)?.given_up_at
    }

    pub fn is_given_up(&self, now: Timestamp) -> bool {
        self.given_up_at(now).is_some()
    }

    /// Whether it is to have its nodes: [`Spec::in_force`], and not given up.
    pub fn holds_at(&self, now: Timestamp) -> bool {
        self.readable().is_some_and(|spec| spec.in_force(now)) && !self.is_given_up(now)
    }

    /// The status that takes a given-up window back, with a fresh clock.
    pub fn resumed(&self, now: Timestamp) -> Option<Attendance> {
        let window = self.attendance(now).filter(|it| it.given_up_at.is_some())?.window;
        Some(Attendance { window, resumed_at: Some(now), ..Attendance::default() })
    }

    /// As it is once `--resume` has been carried out.
    pub fn taken_back(&self, now: Timestamp) -> Result<Self, Invalid> {
        let Some(resumed) = self.resumed(now) else {
            invalid!(
                "reservation {} has no open window that was given up: leave out --resume",
                self.name()
            );
        };
        let mut reservation = self.clone();
        reservation.status.attendance = Some(resumed);
        Ok(reservation)
    }

    /// Whether neither has given up or resumed a window that the other has not.
    pub(super) fn has_attendance_of(&self, other: &Self) -> bool {
        let decisive = |it: &Self| {
            let attendance = it.status.attendance.unwrap_or_default();
            (attendance.given_up_at, attendance.resumed_at)
        };
        decisive(self) == decisive(other)
    }
}
