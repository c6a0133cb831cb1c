//! Whether a reservation's queue is as it should be, which the condition `QueueReady` says.

use crate::{
    reservation::{Reservation, lease::ENABLE_KUEUE},
    text::Trouble,
};

pub const QUEUE_READY: &str = "QueueReady";

/// The condition's reason.
#[derive(Debug, Clone, Copy, PartialEq, strum::Display, strum::EnumString)]
pub enum QueueState {
    QueueReady,
    /// The objects are about to be written, or Kueue has not answered yet.
    QueuePending,
    /// The controller runs without `--kueue`.
    KueueDisabled,
    KueueMissing,
    TopologyMissing,
    /// Someone else's object has the name of one of ours.
    NameTaken,
    /// Kueue keeps an earlier object of that name, while a job runs on it.
    QueueTerminating,
    /// The API server refused a write.
    QueueRefused,
    /// Kueue has a reason of its own to admit nothing.
    QueueInactive,
    /// Kueue's objects cannot be watched.
    QueueUnknown,
}

impl QueueState {
    /// The status of a condition that has this reason.
    pub fn status(self) -> &'static str {
        match self {
            Self::QueueReady => "True",
            Self::QueueUnknown => "Unknown",
            _ => "False",
        }
    }

    /// Whether someone has to do something about it.
    pub fn is_a_fault(self) -> bool {
        !matches!(self, Self::QueueReady | Self::QueuePending)
    }

    fn remedy(self) -> String {
        match self {
            Self::QueueReady | Self::QueuePending => {
                "If that lasts, check that Kueue runs, and run `kubectl reserve doctor`.".into()
            }
            Self::KueueDisabled => format!("To turn that on, {ENABLE_KUEUE}."),
            Self::KueueMissing => {
                "Install Kueue, or take the queue away with --queue=false.".into()
            }
            Self::TopologyMissing => "Create that Topology.".into(),
            Self::NameTaken => "Remove that object, or give the reservation another name.".into(),
            Self::QueueTerminating => "Wait for the jobs that run on it, or end them.".into(),
            Self::QueueInactive => {
                "Mend what Kueue names. `kubectl get clusterqueues -o yaml` has the rest.".into()
            }
            Self::QueueRefused | Self::QueueUnknown => {
                "Check that Kueue runs, and that the chart has kueue.enabled.".into()
            }
        }
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Readiness {
    pub state: QueueState,
    pub message: String,
}

impl Readiness {
    pub fn new(state: QueueState, message: impl Into<String>) -> Self {
        Self { state, message: message.into() }
    }

    /// What the controller last wrote.
    pub fn stored(reservation: &Reservation) -> Option<Self> {
        let condition = reservation.status.condition(QUEUE_READY)?;
        Some(Self::new(condition.reason.parse().ok()?, &condition.message))
    }

    /// The warning for a reservation whose queue is not known to be ready.
    pub fn trouble(reservation: &Reservation) -> Option<Trouble> {
        reservation.readable()?.queue.as_ref()?;
        let unseen = || Self::new(QueueState::QueuePending, "no controller has made it yet");
        let Self { state, message } = Self::stored(reservation).unwrap_or_else(unseen);
        (state != QueueState::QueueReady).then(|| Trouble {
            detail: format!("The queue of {} is not ready: {message}.", reservation.name()),
            remedy: state.remedy(),
        })
    }
}
