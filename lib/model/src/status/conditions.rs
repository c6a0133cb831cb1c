//! The status that the controller stores, and the Events that go with it.

use super::any;
use crate::{
    hold::{Member, NodeState},
    reservation::{Condition, Reservation, Status},
    text,
};
use jiff::Timestamp;

/// `reservation`'s status with the controller's fields brought up to date.
pub fn observed(
    reservation: &Reservation,
    members: &[Member],
    empty: Option<usize>,
    now: Timestamp,
) -> Status {
    let problems = |test: fn(&Member) -> bool| {
        text::some(
            members
                .iter()
                .filter(|m| test(m))
                .map(|m| format!("{}: {}", m.name, m.notes.join(", "))),
            5,
        )
    };
    let held = members.iter().filter(|member| member.state == NodeState::Held).count();
    let (conflicts, astray) = (
        problems(|m| m.in_conflict),
        problems(|m| matches!(m.state, NodeState::Drifted | NodeState::Missing)),
    );
    let accepted = match &reservation.spec {
        Err(why) => (false, "Unreadable", why.clone()),
        Ok(_) if !conflicts.is_empty() => (false, "Conflict", conflicts),
        Ok(_) => (true, "Accepted", String::new()),
    };
    let active = match &reservation.spec {
        Err(_) => (false, "Unreadable", String::new()),
        Ok(spec) if spec.has_ended(now) => (false, "Ended", String::new()),
        Ok(spec) if !spec.has_started(now) => (false, "NotStarted", String::new()),
        Ok(_) => (true, "InForce", String::new()),
    };
    let ready = match &active {
        (_, "Ended", _) if any(members, NodeState::Drifted) => {
            (false, "Overdue", problems(|m| m.state == NodeState::Drifted))
        }
        (false, ..) => active.clone(),
        _ if !astray.is_empty() => (false, "NodesNotHeld", astray),
        _ => (true, "NodesHeld", String::new()),
    };
    let condition = |(kind, (holds, reason, message)): (&str, (bool, &str, String))| {
        let status = if holds { "True" } else { "False" };
        let same = reservation
            .status
            .conditions
            .iter()
            .find(|old| old.r#type == kind && old.status == status);
        let last_transition_time = same.map_or(now, |old| old.last_transition_time);
        Condition {
            r#type: kind.into(),
            status: status.into(),
            reason: reason.into(),
            message,
            last_transition_time,
        }
    };
    Status {
        observed_generation: Some(reservation.meta.generation),
        nodes: Some(members.len() as i32),
        held_nodes: Some(held as i32),
        empty_nodes: empty.map(|count| count as i32),
        conditions: [("Accepted", accepted), ("Active", active), ("Ready", ready)]
            .into_iter()
            .map(condition)
            .collect(),
        ..reservation.status.clone()
    }
}

/// The Events that a change of status calls for: each one's reason, whether it warns, and its message.
pub fn news<'a>(old: &Status, new: &'a Status) -> Vec<(&'a str, bool, String)> {
    let is_news = |now: &&Condition| {
        !old.conditions.iter().any(|was| (&was.r#type, &was.reason) == (&now.r#type, &now.reason))
    };
    let event = |condition: &'a Condition| {
        let (warning, message) = match (condition.r#type.as_str(), condition.reason.as_str()) {
            ("Active", "InForce") => (false, "the reservation is in force".into()),
            ("Ready", "Ended") => {
                (false, "the reservation has ended, and its nodes are free".into())
            }
            ("Ready", "Overdue") => {
                (true, format!("the reservation has ended, and is overdue: {}", condition.message))
            }
            ("Accepted", "Unreadable" | "Conflict") | ("Ready", "NodesNotHeld") => {
                (true, condition.message.clone())
            }
            _ => return None,
        };
        Some((condition.reason.as_str(), warning, message))
    };
    new.conditions.iter().filter(is_news).filter_map(event).collect()
}
