//! The command that moves a reservation on.

use super::{
    Phase, any,
    handover::{Outcome, SignOff},
    phase,
};
use crate::{
    hold::{Member, NodeState::*},
    reservation::{Mode, Reservation},
    text::Command,
};
use jiff::Timestamp;

/// What has just been done or seen.
pub enum After<'a> {
    Reserving(Mode),
    /// `status`.
    Looking(&'a [Member], Timestamp),
    /// `blockers`, or with `blocked` false a `drain` or `wait` that got there.
    Counting {
        blocked: bool,
    },
    /// A drain that left pods.
    Draining,
    HandingOver {
        nodes: &'a [SignOff],
        blocked: bool,
        probed: bool,
    },
}

pub fn next_command(
    name: &str,
    reservation: Option<&Reservation>,
    after: After,
) -> Option<Command> {
    let closed =
        reservation.and_then(Reservation::readable).is_some_and(|spec| spec.mode == Mode::Closed);
    // The controller tells people of a timed one.
    let notified = reservation.is_some_and(|it| {
        it.status.notified_at.is_some() || it.readable().is_some_and(|it| it.is_timed())
    });
    let verb = match after {
        After::Reserving(Mode::Closed) | After::Draining => Command::Blockers,
        After::Reserving(Mode::Dedicated) => Command::Status,
        After::Counting { blocked: true } if closed && !notified => Command::Notify,
        After::Counting { blocked: true } => Command::PlanDrain,
        After::Counting { blocked: false } => closed.then_some(Command::Handover)?,
        After::HandingOver { nodes, blocked, probed } => {
            let passed = nodes.iter().filter(|node| node.result == Outcome::HandedOver);
            match passed.map(|node| node.name.clone()).collect::<Vec<_>>() {
                passed if !passed.is_empty() => return Some(Command::DeleteNodes(passed)),
                _ if blocked => Command::Blockers,
                _ if probed => Command::Verify,
                _ => Command::Status,
            }
        }
        After::Looking(members, now) => match phase(reservation, members, now) {
            Phase::Unreadable => return Some(Command::Doctor),
            Phase::Deleted | Phase::Ended => Command::Release,
            _ if members.iter().any(Member::is_mendable) => return Some(Command::Sync),
            Phase::Scheduled if any(members, Open) && !notified => Command::Notify,
            _ if any(members, Empty) => Command::Handover,
            Phase::Overdue if any(members, Occupied) => Command::PlanDrain,
            _ if any(members, Occupied) && !closed => Command::Blockers,
            _ if any(members, Occupied) && !notified => Command::Notify,
            _ if any(members, Occupied) => Command::Wait,
            _ if members.is_empty() || members.iter().any(|member| member.state != HandedOver) => {
                return None;
            }
            // Releasing a node that is still in the cluster would reopen it.
            _ if members.iter().any(|member| member.present) => {
                let present = members.iter().filter(|member| member.present);
                return Some(Command::DeleteNodes(
                    present.map(|member| member.name.clone()).collect(),
                ));
            }
            _ => Command::Release,
        },
    };
    Some(verb(name.into()))
}
