//! What a drain asks to have done, and what can come of it.

use crate::{
    drain::{Attempt, Detail, DrainOptions},
    k8s::Meta,
    pods::PodReport,
    reservation::Told,
};
use jiff::Timestamp;

#[derive(Debug)]
pub enum DrainAction {
    /// Read the pods of the view's nodes, and give them to `hear_of_pods`.
    Read,
    /// Send these, and give those that arrived to `hear_of_notices`.
    Tell(Vec<Notice>),
    /// Take our time off these pods, and tell them so. Give those that are worth another try to
    /// `hear_of_failed_withdrawal`.
    Withdraw(Vec<Withdrawal>),
    /// Write this as `status.told`, and put it in the view.
    Record(Vec<Told>),
    /// Try each, and give what came of it to `hear_of_eviction`.
    Evict(Vec<PodReport>, DrainOptions),
    /// Send these Events again. The notices themselves stand as they are.
    Renew(Vec<Notice>),
    /// The round is over. The next begins when something changes, or at this time.
    Wait(Option<Timestamp>),
    /// Nothing is left to do until the next hold.
    Finish,
}

/// What one pod is told.
#[derive(Debug, Clone)]
pub struct Notice {
    pub node: String,
    /// With its [`crate::pods::Leave`].
    pub pod: PodReport,
    /// The message of its Event.
    pub text: String,
    /// The time of its eviction, or else the deadline.
    pub leave_by: Timestamp,
    pub evicts: bool,
    /// Whether its annotation is to be set to `annotation`, or left alone.
    pub annotates: bool,
    /// The first eviction that any reservation has announced.
    pub annotation: Option<Timestamp>,
}

/// A pod that this reservation will no longer evict.
#[derive(Debug)]
pub struct Withdrawal {
    pub pod: Meta,
    /// An eviction that another reservation has announced, and that its annotation is to show.
    pub annotation: Option<Timestamp>,
}

#[derive(Debug, PartialEq, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum EvictionOutcome {
    Evicted,
    /// Its job is going back in its queue.
    Requeued,
    /// It had left by itself.
    Gone,
    /// The fresh read showed a reason to leave it.
    Spared,
    Waiting(String),
    Failed(String),
}

impl From<Attempt> for EvictionOutcome {
    fn from(attempt: Attempt) -> Self {
        match attempt {
            Attempt::Accepted | Attempt::Stopped => Self::Evicted,
            Attempt::Requeued => Self::Requeued,
            Attempt::Gone => Self::Gone,
            Attempt::Refused(Detail::Spared(_)) => Self::Spared,
            Attempt::Later(_, why) => Self::Waiting(why.to_string()),
            Attempt::Refused(why) => Self::Failed(why.to_string()),
        }
    }
}
