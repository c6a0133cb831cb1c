//! The reasons that conditions give, and which changes of them people hear of.

use crate::{
    queue::Readiness,
    reservation::{Condition, Reservation},
    text,
};
use jiff::Timestamp;

/// The type of a condition.
#[derive(Debug, Clone, Copy, PartialEq, strum::Display, strum::IntoStaticStr)]
pub enum Aspect {
    Accepted,
    Active,
    Ready,
    Vacated,
    Available,
}

/// The reason of a condition, or of an Event.
#[derive(
    Debug, Clone, Copy, PartialEq, strum::Display, strum::IntoStaticStr, strum::EnumString,
)]
pub enum Reason {
    Accepted,
    Unreadable,
    Conflict,
    NotStarted,
    InForce,
    /// Its window was given up, since nobody came.
    NoShow,
    Ended,
    EndingSoon,
    NodesHeld,
    NodesNotHeld,
    /// An earlier window still has some of its nodes.
    Queued,
    /// A member has failed, and a free node can take its place.
    Replacing,
    Short,
    Vacated,
    Occupied,
    Overdue,
    PodsUnknown,
    Available,
    NodeNotReady,
    GpusMissing,
    NodeMissing,
    NodeClosed,
    Taken,
    GpusUnknown,
    AtRisk,
    Restored,
    QueueNotReady,
}
text::serialize_as_text!(Reason);

impl Reason {
    /// That of the condition Active.
    pub fn of_activity(reservation: &Reservation, now: Timestamp) -> Self {
        match &reservation.spec {
            Err(_) => Self::Unreadable,
            Ok(spec) if spec.has_ended(now) => Self::Ended,
            Ok(spec) if !spec.has_started(now) => Self::NotStarted,
            Ok(_) if reservation.is_given_up(now) => Self::NoShow,
            Ok(_) => Self::InForce,
        }
    }

    /// The status of a condition that has this reason.
    pub fn status(self) -> &'static str {
        match self {
            Self::Accepted | Self::InForce | Self::NodesHeld | Self::Vacated | Self::Available => {
                "True"
            }
            Self::PodsUnknown | Self::GpusUnknown => "Unknown",
            _ => "False",
        }
    }
}

/// A change that gets an Event.
#[derive(Debug, Clone, PartialEq)]
pub struct News {
    pub reason: Reason,
    pub warning: bool,
    pub message: String,
}

impl News {
    fn normal(reason: Reason, message: &str) -> Self {
        Self { reason, warning: false, message: message.into() }
    }

    fn warning(reason: Reason, message: &str) -> Self {
        Self { reason, warning: true, message: message.into() }
    }

    fn restored() -> Self {
        Self::normal(Reason::Restored, "all that it booked for the next 7 days can be used")
    }

    /// What puts right the `last_word` on a promise, if the condition `available` says otherwise.
    pub fn correcting(last_word: Reason, available: &Condition) -> Option<Self> {
        match (last_word, available.status.as_str()) {
            (Reason::AtRisk, "True") => Some(Self::restored()),
            (Reason::Restored, "False") => Some(Self::warning(Reason::AtRisk, &available.message)),
            _ => None,
        }
    }

    pub fn is_about_the_promise(&self) -> bool {
        matches!(self.reason, Reason::AtRisk | Reason::Restored)
    }

    pub(super) fn ending_soon(end: &str) -> Self {
        Self::normal(Reason::EndingSoon, &format!("its window ends at {end}"))
    }

    /// What is said when its queue comes to have a fault, or another one.
    pub(super) fn of_queue(before: Option<&Readiness>, now: &Readiness) -> Option<Self> {
        let is_new = before.is_none_or(|before| before.state != now.state);
        (is_new && now.state.is_a_fault())
            .then(|| Self::warning(Reason::QueueNotReady, &now.message))
    }

    /// What is said when the reason of `aspect` goes from `before` to `reason`, if anything is.
    pub(super) fn of_change(
        aspect: Aspect,
        before: Option<Reason>,
        reason: Reason,
        message: &str,
    ) -> Option<Self> {
        if before == Some(reason) {
            return None;
        }
        let was_false = before.is_some_and(|before| before.status() == "False");
        Some(match (aspect, reason) {
            (Aspect::Active, Reason::InForce) => {
                Self::normal(reason, "the reservation is in force")
            }
            (Aspect::Active, Reason::NotStarted) if before == Some(Reason::InForce) => {
                Self::normal(reason, "its hold is over, until the next window")
            }
            (Aspect::Ready, Reason::Ended) => {
                Self::normal(reason, "the reservation has ended, and its nodes are free")
            }
            (Aspect::Ready, Reason::Overdue) => Self::warning(
                reason,
                &format!("the reservation has ended, and is overdue: {message}"),
            ),
            (Aspect::Vacated, Reason::Vacated) if before.is_some() => {
                Self::normal(reason, "no pod blocks its nodes any more")
            }
            (Aspect::Available, Reason::Available) if was_false => Self::restored(),
            (Aspect::Available, _) if reason.status() == "False" => {
                Self::warning(Reason::AtRisk, message)
            }
            (Aspect::Accepted, Reason::Unreadable)
            | (_, Reason::Conflict | Reason::Short | Reason::NodesNotHeld | Reason::Overdue) => {
                Self::warning(reason, message)
            }
            _ => return None,
        })
    }
}
