//! Whether a message that has had to wait is still true.

use crate::{
    control::Census,
    notice::{Message, MessageKind},
    pods::Occupants,
    reservation::Reservation,
    status::{Aspect, Reason},
};
use jiff::Timestamp;

/// What cannot be told, because the pods have not been counted yet, is taken to hold.
pub(super) fn still_holds(message: &Message, census: &Census, now: Timestamp) -> bool {
    // A booking that is refused or waits has no reservation.
    let is_an_answer = matches!(message.kind, MessageKind::NeedsApproval | MessageKind::Refused);
    if census.taken_at.is_none() || is_an_answer {
        return true;
    }
    // Nothing holds of a reservation that has been released.
    let Some(occupants) = census.occupants.get(&message.reservation) else { return false };
    let reservation = &*occupants.reservation;
    match message.kind {
        MessageKind::MustLeave => {
            reservation.deadline(now) == message.deadline
                && may_still_block(&message.pods, occupants, census)
        }
        MessageKind::Overdue => has_reason(reservation, Reason::Overdue),
        MessageKind::Short => has_reason(reservation, Reason::Short),
        MessageKind::Vacated => has_condition(reservation, Aspect::Vacated, "True"),
        MessageKind::AtRisk => has_condition(reservation, Aspect::Available, "False"),
        MessageKind::Restored => has_condition(reservation, Aspect::Available, "True"),
        MessageKind::EndingSoon => ends_as_announced(reservation, now),
        // It tells of something that happened, and so stays true.
        MessageKind::MemberReplaced
        | MessageKind::Granted
        | MessageKind::NeedsApproval
        | MessageKind::Refused => true,
        MessageKind::NoShow => reservation
            .attendance(now)
            .is_some_and(|it| it.warned_at.is_some() && it.shown_up_at.is_none()),
    }
}

/// Whether any of `pods`, each a `namespace/name`, may still be in the way.
fn may_still_block(pods: &[String], occupants: &Occupants, census: &Census) -> bool {
    if occupants.nodes.values().any(|on| !on.known) {
        return true;
    }
    let blocking = census.blocking_paths(occupants.reservation.name());
    pods.iter().any(|pod| blocking.contains(pod))
}

fn has_reason(reservation: &Reservation, reason: Reason) -> bool {
    reservation.status.conditions.iter().any(|condition| condition.reason.parse() == Ok(reason))
}

fn has_condition(reservation: &Reservation, aspect: Aspect, status: &str) -> bool {
    reservation.status.condition(aspect.into()).is_some_and(|condition| condition.status == status)
}

fn ends_as_announced(reservation: &Reservation, now: Timestamp) -> bool {
    let end = reservation.readable().and_then(|spec| spec.window(now)?.end);
    end.is_some() && end == reservation.status.announced_end
}
