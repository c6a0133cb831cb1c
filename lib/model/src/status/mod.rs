//! Where each reservation stands, and what to run next.

pub mod calendar;
mod conditions;
pub mod handover;
mod next;
/// By reservation, what will go wrong or has: a conflict that has not begun, or an amount that is not met.
pub fn outlook(
    nodes: &[&Node],
    reservations: &Reservations,
    now: Timestamp,
) -> Vec<(String, Trouble)> {
    let by_name = nodes.iter().map(|node| (node.name(), *node)).collect();
    let clashes = Clashes::default()
        .losers(nodes.iter().copied(), reservations, now)
        .into_iter()
        .map(|(name, why)| {
            let detail = format!("Reservation {name} is not accepted: {why}.");
            (
                name,
                Trouble { detail, remedy: "Give it other nodes or times, or release it.".into() },
            )
        });
    let short = reservations.iter().filter_map(|each| {
        let why = Pool::of(each, &by_name, reservations, false, now)?.shortage()?;
        let detail = format!("Reservation {} lacks nodes: {why}.", each.name());
        Some((
            each.name().into(),
            Trouble {
                detail,
                remedy: "Mend or free a node of its pool, or lower its amount.".into(),
            },
        ))
    });
    clashes.chain(short).collect()
}

#[cfg(test)]
mod tests;

pub use conditions::{News, Observation, Reason};
pub use next::{After, next_command};

use crate::{
    allocate::{Clashes, Pool},
    hold::{Member, NodeState},
    k8s::Node,
    reservation::{Reservation, Reservations},
    text::Trouble,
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
