//! Where each reservation stands, and what to run next.

mod conditions;
pub mod handover;
mod next;
#[cfg(test)]
mod tests;

pub use conditions::{News, Observation, Reason};
pub use next::{After, next_command};

use crate::{
    hold::{Member, NodeState},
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
    Ended,
    Unreadable,
    /// The object is gone, and nodes still carry its marks.
    Deleted,
}

fn any(members: &[Member], state: NodeState) -> bool {
    members.iter().any(|member| member.state == state)
}

pub fn phase(reservation: Option<&Reservation>, members: &[Member], now: Timestamp) -> Phase {
    match reservation.map(|reservation| &reservation.spec) {
        None => Phase::Deleted,
        Some(Err(_)) => Phase::Unreadable,
        Some(Ok(spec)) if spec.has_ended(now) && any(members, NodeState::Drifted) => Phase::Overdue,
        Some(Ok(spec)) if spec.has_ended(now) => Phase::Ended,
        Some(Ok(spec)) if !spec.has_started(now) => Phase::Scheduled,
        Some(Ok(_))
            if reservation.and_then(|it| it.missed(now)).is_some()
                && any(members, NodeState::Occupied) =>
        {
            Phase::Overdue
        }
        Some(Ok(_)) => Phase::Active,
    }
}

/// Whole days until `deadline`, rounded away from it: 1 on its last day, -1 just after.
pub fn days_left(deadline: Timestamp, now: Timestamp) -> i64 {
    let seconds = deadline.duration_since(now).as_secs();
    seconds.signum() * seconds.unsigned_abs().div_ceil(86_400) as i64
}
