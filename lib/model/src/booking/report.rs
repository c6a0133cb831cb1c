//! A Booking's status: the reply, and how its reservation stands.

use super::{Booking, BookingStatus, Change, GRANTED, Grounds, Reply, Target, Write};
use crate::{
    notice::{Message, MessageKind},
    reservation::{Condition, Reservation, Window},
    status::{Aspect, Reason},
};
use jiff::Timestamp;
use serde_json::json;

/// A status that differs from the stored one.
#[derive(Debug, Clone, PartialEq)]
pub struct Report {
    pub write: Write,
    /// The reply, if that is new, which people then hear of.
    pub news: Option<Reply>,
}

impl Report {
    /// `None` if `booking` has that status already. `reservation` is a confirmed one.
    pub(super) fn of(
        booking: &Booking,
        reply: &Reply,
        reservation: Option<&Reservation>,
        now: Timestamp,
    ) -> Option<Self> {
        let dated = |kind: &str, status: &str, reason: String, message: &str| {
            let stored = booking.status.condition(kind).filter(|stored| stored.status == status);
            let kept = stored.filter(|_| !booking.has_restored_status());
            Condition {
                r#type: kind.into(),
                status: status.into(),
                reason,
                message: message.into(),
                last_transition_time: kept.map_or(now, |stored| stored.last_transition_time),
            }
        };
        let mut conditions =
            vec![dated(GRANTED, reply.grounds.status(), reply.grounds.to_string(), &reply.message)];
        if let Some(reason) = activity(reply, reservation, now) {
            let message = reservation.and_then(|it| how_to_resume(it, now)).unwrap_or_default();
            conditions.push(dated(
                Aspect::Active.into(),
                reason.status(),
                reason.to_string(),
                &message,
            ));
        }
        let copied = [Aspect::Available.into(), crate::queue::QUEUE_READY];
        let copied = copied.into_iter().filter_map(|kind| reservation?.status.condition(kind));
        conditions.extend(copied.cloned());
        let window = reservation.and_then(|it| it.readable()?.window(now));
        let status = BookingStatus {
            observed_generation: Some(booking.meta.generation),
            conditions,
            reservation: reservation.map(|it| it.name().into()),
            window: window.filter(|window| *window != Window::default()),
            given_up_at: reservation.and_then(|it| it.given_up_at(now)),
        };
        if status == booking.status {
            return None;
        }
        let patch = json!([
            {"op": "add", "path": "/metadata/resourceVersion", "value": booking.meta.resource_version},
            {"op": "add", "path": "/status", "value": status},
        ]);
        let is_new = booking.reply().is_none_or(|stored| stored.grounds != reply.grounds);
        Some(Self {
            write: Write::Object(Target::BookingStatus, Change::Patch(patch)),
            news: is_new.then(|| reply.clone()),
        })
    }

    /// For the chat hook.
    pub fn message(&self, booking: &Booking) -> Option<Message> {
        let reply = self.news.as_ref()?;
        let spec = booking.spec.as_ref().ok()?;
        let (kind, outcome) = match reply.grounds {
            Grounds::AwaitingRestore => return None,
            Grounds::Granted => (MessageKind::Granted, "is granted"),
            Grounds::NeedsApproval => (MessageKind::NeedsApproval, "needs approval"),
            _ => (MessageKind::Refused, "is refused"),
        };
        let what = format!("{spec}, {outcome}. {}", reply.message);
        Some(Message::of_booking(&booking.meta, kind, &what, spec.contact.clone()))
    }
}

/// The reason of the condition Active. One that was never granted has none.
fn activity(reply: &Reply, reservation: Option<&Reservation>, now: Timestamp) -> Option<Reason> {
    let Some(reservation) = reservation else {
        return (reply.grounds == Grounds::Granted).then_some(Reason::Ended);
    };
    Some(Reason::of_activity(reservation, now))
}

fn how_to_resume(reservation: &Reservation, now: Timestamp) -> Option<String> {
    reservation.given_up_at(now)?;
    let command = reservation.command_to_resume();
    Some(format!("Nobody came, so this window was given up. To take it back: {command}"))
}
