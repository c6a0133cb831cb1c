//! The status that the controller stores, and the Events that go with it.

use super::any;
use crate::{
    hold::{Member, NodeState},
    reservation::{Condition, Mode, Reservation, Status},
    text,
};
use jiff::Timestamp;

/// The type of a condition.
#[derive(Debug, Clone, Copy, strum::Display)]
enum Aspect {
    Accepted,
    Active,
    Ready,
}

#[derive(Debug, Clone, Copy, PartialEq, strum::Display, strum::IntoStaticStr)]
pub enum Reason {
    Accepted,
    Unreadable,
    Conflict,
    NotStarted,
    InForce,
    Ended,
    NodesHeld,
    NodesNotHeld,
    Overdue,
}

#[derive(Debug, PartialEq)]
pub struct News {
    pub reason: Reason,
    pub warning: bool,
    pub message: String,
}

/// `reservation`'s status with the controller's fields brought up to date, and the Events for what is
/// new in it. `is_empty` tells of a closed node, once it has been looked at.
pub fn observed(
    reservation: &Reservation,
    members: &[Member],
    is_empty: impl Fn(&str) -> Option<bool>,
    now: Timestamp,
) -> (Status, Vec<News>) {
    let problems = |test: fn(&Member) -> bool| {
        text::some(members.iter().filter(|m| test(m)).map(Member::describe), 5)
    };
    let held = || members.iter().filter(|member| member.state == NodeState::Held);
    // A new leader keeps the old count until it has looked at every node itself.
    let empty: Option<i32> = held().map(|member| is_empty(&member.name).map(i32::from)).sum();
    let is_closed = reservation.readable().is_some_and(|spec| spec.mode == Mode::Closed);
    let (conflicts, astray) = (
        problems(|m| m.in_conflict),
        problems(|m| matches!(m.state, NodeState::Drifted | NodeState::Missing)),
    );
    let accepted = match &reservation.spec {
        Err(why) => (Reason::Unreadable, why.clone()),
        Ok(_) if !conflicts.is_empty() => (Reason::Conflict, conflicts),
        Ok(_) => (Reason::Accepted, String::new()),
    };
    let active = match &reservation.spec {
        Err(_) => Reason::Unreadable,
        Ok(spec) if spec.has_ended(now) => Reason::Ended,
        Ok(spec) if !spec.has_started(now) => Reason::NotStarted,
        Ok(_) => Reason::InForce,
    };
    let ready = match active {
        Reason::Ended if any(members, NodeState::Drifted) => {
            (Reason::Overdue, problems(|m| m.state == NodeState::Drifted))
        }
        Reason::InForce if !astray.is_empty() => (Reason::NodesNotHeld, astray),
        Reason::InForce => (Reason::NodesHeld, String::new()),
        reason => (reason, String::new()),
    };
    let (old, mut events) = (&reservation.status.conditions, Vec::new());
    let mut condition = |kind: Aspect, (reason, message): (Reason, String)| {
        let holds = matches!(reason, Reason::Accepted | Reason::InForce | Reason::NodesHeld);
        let (r#type, status) = (kind.to_string(), if holds { "True" } else { "False" }.to_string());
        let was = old.iter().find(|was| was.r#type == r#type);
        if was.is_none_or(|was| was.reason != reason.to_string()) {
            events.extend(news(kind, reason, &message));
        }
        let last_transition_time =
            was.filter(|was| was.status == status).map_or(now, |was| was.last_transition_time);
        Condition { r#type, status, reason: reason.to_string(), message, last_transition_time }
    };
    let conditions = vec![
        condition(Aspect::Accepted, accepted),
        condition(Aspect::Active, (active, String::new())),
        condition(Aspect::Ready, ready),
    ];
    let status = Status {
        observed_generation: Some(reservation.meta.generation),
        nodes: Some(members.len() as i32),
        held_nodes: Some(held().count() as i32),
        empty_nodes: empty.or(reservation.status.empty_nodes).filter(|_| is_closed),
        conditions,
        ..reservation.status.clone()
    };
    (status, events)
}

fn news(aspect: Aspect, reason: Reason, message: &str) -> Option<News> {
    let (warning, message) = match (aspect, reason) {
        (Aspect::Active, Reason::InForce) => (false, "the reservation is in force".into()),
        (Aspect::Ready, Reason::Ended) => {
            (false, "the reservation has ended, and its nodes are free".into())
        }
        (_, Reason::Overdue) => {
            (true, format!("the reservation has ended, and is overdue: {message}"))
        }
        (Aspect::Accepted, Reason::Unreadable) | (_, Reason::Conflict | Reason::NodesNotHeld) => {
            (true, message.into())
        }
        _ => return None,
    };
    Some(News { reason, warning, message })
}
