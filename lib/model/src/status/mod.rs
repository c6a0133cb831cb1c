//! Where each reservation stands, and what to run next.

pub mod answer;
mod availability;
pub mod calendar;
mod conditions;
pub mod handover;
mod news;
mod next;
mod outlook;
mod remedy;
#[cfg(test)]
mod tests;

pub use availability::{Availability, describe as describe_short_window};
pub use conditions::{Observation, Prospect, Standing};
pub use news::{Aspect, News, Reason};
pub use next::{After, next_command};
pub use outlook::{availability, outlook};
pub use remedy::Remedy;

use crate::{
    hold::{NodeStanding, NodeState},
    reservation::Reservation,
};
use jiff::Timestamp;
use serde::Serialize;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Phase {
    Scheduled,
    Active,
    /// Past its end, its deadline or its `emptyBy`, with nodes still held or occupied.
    Overdue,
    /// Its window is open, and nobody came for it.
    GivenUp,
    Ended,
    Unreadable,
    /// The object is gone, and nodes still carry its marks.
    Deleted,
}

fn any(standings: &[NodeStanding], state: NodeState) -> bool {
    standings.iter().any(|standing| standing.state == state)
}

pub fn phase(
    reservation: Option<&Reservation>,
    standings: &[NodeStanding],
    now: Timestamp,
) -> Phase {
    let Some(reservation) = reservation else { return Phase::Deleted };
    let Some(spec) = reservation.readable() else { return Phase::Unreadable };
    if spec.has_ended(now) {
        return if any(standings, NodeState::Drifted) { Phase::Overdue } else { Phase::Ended };
    }
    if !spec.has_started(now) {
        return Phase::Scheduled;
    }
    if reservation.is_given_up(now) {
        return Phase::GivenUp;
    }
    if reservation.missed(now).is_some() && any(standings, NodeState::Occupied) {
        return Phase::Overdue;
    }
    Phase::Active
}

/// Whole days until `deadline`, rounded away from it: 1 on its last day, -1 just after.
pub fn days_left(deadline: Timestamp, now: Timestamp) -> i64 {
    let seconds = deadline.duration_since(now).as_secs();
    seconds.signum() * seconds.unsigned_abs().div_ceil(86_400) as i64
}
