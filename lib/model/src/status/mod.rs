//! Where each reservation stands, and what to run next.

mod conditions;
pub mod handover;

pub use conditions::{news, observed};

use crate::{
    hold::{Member, NodeState},
    reservation::{Mode, Reservation},
    text,
};
use jiff::Timestamp;
use serde::Serialize;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Phase {
    Scheduled,
    Active,
    /// Past its end, or its `emptyBy`, with nodes still held or occupied.
    Overdue,
    Ended,
    Unreadable,
    /// The object is gone, and nodes still carry its marks.
    Deleted,
}

/// What to do about nodes that are missing or in conflict, and what each way gives up.
pub fn advice(name: &str, reservation: Option<&Reservation>, members: &[Member]) -> Option<String> {
    let by_name = reservation?.spec.as_ref().ok()?.nodes.selector.is_none();
    let lost: Vec<_> =
        members.iter().filter(|m| m.in_conflict || m.state == NodeState::Missing).collect();
    let wait = match lost.iter().any(|member| member.in_conflict) {
        true => "A node in conflict is held once what is in its way is gone.",
        false => "A missing node is held as soon as it joins the cluster.",
    };
    let nodes = text::join(lost.iter().map(|member| &member.name), ",");
    match lost.len() {
        0 => None,
        _ if !by_name => Some(wait.into()),
        all if all == members.len() => Some(format!(
            "{wait} To give up all its nodes, and so the reservation, run `kubectl reserve release {name}`."
        )),
        _ => Some(format!(
            "{wait} To give up only these, run `kubectl reserve release {name} --nodes {nodes}`."
        )),
    }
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
        Some(Ok(spec))
            if spec.empty_by.is_some_and(|by| by <= now) && any(members, NodeState::Occupied) =>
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

/// The command that moves a reservation on, if one does.
pub fn next_command(
    name: &str,
    reservation: Option<&Reservation>,
    members: &[Member],
    now: Timestamp,
) -> Option<String> {
    let those = |test: &dyn Fn(&Member) -> bool| {
        text::join(members.iter().filter(|m| test(m)).map(|m| &m.name), ",")
    };
    let spec = reservation.and_then(|reservation| reservation.spec.as_ref().ok());

    let closed = spec.is_some_and(|spec| spec.mode == Mode::Closed);
    let notified = reservation.is_some_and(|reservation| reservation.status.notified_at.is_some());
    let command = match phase(reservation, members, now) {
        Phase::Unreadable => "doctor".into(),
        Phase::Deleted | Phase::Ended => format!("release {name}"),
        _ if members
            .iter()
            .any(|member| member.state == NodeState::Drifted && !member.in_conflict) =>
        {
            "sync".into()
        }
        Phase::Scheduled if any(members, NodeState::Open) && !notified => format!("notify {name}"),
        _ if any(members, NodeState::Empty) => format!("handover {name}"),
        Phase::Overdue if any(members, NodeState::Occupied) => format!("drain {name} --dry-run"),
        _ if any(members, NodeState::Occupied) && !closed => format!("blockers {name}"),
        _ if any(members, NodeState::Occupied) && !notified => format!("notify {name}"),
        _ if any(members, NodeState::Occupied) => format!("wait {name} --any"),
        _ if !members.is_empty()
            && members.iter().all(|member| member.state == NodeState::HandedOver) =>
        {
            // Releasing a node that is still in the cluster would reopen it.
            match those(&|member| member.present) {
                present if present.is_empty() => format!("release {name}"),
                present => {
                    return Some(format!("kubectl delete node {}", present.replace(',', " ")));
                }
            }
        }
        _ => return None,
    };
    Some(format!("kubectl reserve {command}"))
}
