//! What has come of each pod of a drain.

use super::{PodAction, Reprieve};
use crate::{
    pods::{Consent, FindingKind, PodReport},
    text,
};
use jiff::Timestamp;
use serde::Serialize;
use std::time::Duration;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Fate {
    /// In a plan.
    ToEvict,
    Evicted,
    /// Deleted, and not gone yet.
    Terminating,
    /// A budget has not let it go.
    Waiting,
    /// It lacks a consent.
    Kept,
    /// It is not among the pods asked for.
    Skipped,
    Failed,
    /// It arrived during the drain.
    Returned,
}

/// Why a pod is not gone.
#[derive(Debug, Clone, PartialEq, derive_more::Display)]
pub enum Detail {
    Spared(Reprieve),
    /// The API server's words, for a budget or for any other refusal.
    Refused(String),
    /// RBAC refused, which is an error where any other failure only blocks.
    Forbidden(String),
    #[display("more than one disruption budget covers it, so no eviction works: remove one")]
    TwoBudgets,
    #[display("evicted, and its notebook could not be stopped: {_0}")]
    NotStopped(String),
    #[display("waiting for Kueue to suspend its job")]
    Suspending,
    #[display("would wait: {_0}")]
    WouldWait(Box<Detail>),
    /// With how long it has been terminating.
    #[display("{_0}its node is not Ready, so no kubelet can stop it")]
    NoKubelet(String),
    #[display(
        "{_0} put it on the held node: narrow its tolerations or scale it down, then drain again"
    )]
    Returned(String),
}
text::serialize_as_text!(Detail);

/// What came of one try at an eviction.
#[derive(Debug, PartialEq)]
pub enum Attempt {
    /// The pod is on its way out.
    Accepted,
    /// The same, or soon, since the notebook that it belongs to is stopped.
    Stopped,
    /// Its job is going back in its queue, and Kueue will end it.
    Requeued,
    /// It needed no eviction: it had gone, or is going with its namespace.
    Gone,
    /// Try again after this long.
    Later(Duration, Detail),
    Refused(Detail),
}

#[derive(Debug, Serialize)]
pub struct Drained {
    pub node: String,
    #[serde(flatten)]
    pub pod: PodReport,
    pub fate: Fate,
    pub needs: Vec<Consent>,
    pub detail: Option<Detail>,
    /// Whether its notebook was stopped.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub stopped: bool,
    /// Whether its job is put back in its queue, in place of an eviction.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub requeued: bool,
}

impl Drained {
    pub fn planned(node: &str, pod: &PodReport, action: PodAction) -> Self {
        let (fate, needs) = match action {
            PodAction::Evict => (Fate::ToEvict, Vec::new()),
            PodAction::AwaitDeletion => (Fate::Terminating, Vec::new()),
            PodAction::NeedsConsent(needs) => (Fate::Kept, needs),
            PodAction::NotSelected => (Fate::Skipped, Vec::new()),
        };
        Self {
            node: node.into(),
            pod: pod.clone(),
            requeued: fate == Fate::ToEvict && pod.queued_job.is_some(),
            fate,
            needs,
            detail: None,
            stopped: false,
        }
    }

    /// A pod that came to the node after the plan was made.
    pub fn returned(node: &str, pod: &PodReport) -> Self {
        let controller = pod.controller.clone().unwrap_or("someone".into());
        let mut returned = Self::planned(node, pod, PodAction::NotSelected);
        returned.set(Fate::Returned, Some(Detail::Returned(controller)));
        returned
    }

    fn set(&mut self, fate: Fate, detail: Option<Detail>) {
        self.fate = fate;
        self.detail = detail;
    }

    /// Takes in an attempt at evicting the pod, and says how soon to make the next, if at all.
    pub fn record_attempt(&mut self, attempt: Attempt) -> Option<Duration> {
        self.stopped |= attempt == Attempt::Stopped;
        match attempt {
            Attempt::Requeued => self.requeued = true,
            Attempt::Refused(_) => self.requeued = false,
            _ => {}
        }
        // The watch can show that the pod is gone before the eviction is answered. That stands,
        // unless it would hide that the pod's notebook runs on.
        let notebook_runs_on = matches!(attempt, Attempt::Refused(Detail::NotStopped(_)));
        if self.fate == Fate::Evicted && !notebook_runs_on {
            return None;
        }
        match attempt {
            Attempt::Accepted | Attempt::Stopped | Attempt::Gone => {
                self.set(Fate::Terminating, None)
            }
            Attempt::Requeued => self.set(Fate::Terminating, Some(Detail::Suspending)),
            Attempt::Refused(why) => self.set(Fate::Failed, Some(why)),
            Attempt::Later(pause, why) => {
                self.set(Fate::Waiting, Some(why));
                return Some(pause);
            }
        }
        None
    }

    /// Takes in what the API server said to a dry run of the eviction.
    pub fn record_dry_run(&mut self, attempt: Attempt) {
        match attempt {
            Attempt::Accepted | Attempt::Requeued | Attempt::Gone => {}
            Attempt::Stopped => self.stopped = true,
            Attempt::Refused(why) => self.set(Fate::Failed, Some(why)),
            Attempt::Later(_, why) => self.detail = Some(Detail::WouldWait(why.into())),
        }
    }

    /// Whether it is expected to go, and has not gone yet.
    pub fn is_leaving(&self) -> bool {
        matches!(self.fate, Fate::ToEvict | Fate::Waiting | Fate::Terminating)
    }

    /// Takes in that the watch no longer shows a pod that was leaving.
    pub fn record_gone(&mut self) {
        self.set(Fate::Evicted, None);
    }

    /// Takes in that the pod is terminating on a node that is not Ready, where it will stay.
    pub fn record_stuck(&mut self, planned_at: Timestamp) {
        let terminating = self.pod.findings.iter().find(|it| it.kind() == FindingKind::Terminating);
        let how_long = terminating.map(|finding| finding.describe(planned_at) + "; ");
        self.detail = Some(Detail::NoKubelet(how_long.unwrap_or_default()));
    }
}
