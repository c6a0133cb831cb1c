//! What has come of each pod of a drain.

use super::{Reprieve, Step};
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
    /// The pod is on its way out, or gone, or has been replaced by another of its name.
    Accepted,
    /// The same, or soon, since the notebook that it belongs to is stopped.
    Stopped,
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
}

impl Drained {
    pub fn planned(node: &str, pod: &PodReport, step: Step) -> Self {
        let (fate, needs) = match step {
            Step::Evict => (Fate::ToEvict, Vec::new()),
            Step::Await => (Fate::Terminating, Vec::new()),
            Step::Keep(needs) => (Fate::Kept, needs),
            Step::Skip => (Fate::Skipped, Vec::new()),
        };
        Self { node: node.into(), pod: pod.clone(), fate, needs, detail: None, stopped: false }
    }

    /// A pod that came to the node after the plan was made.
    pub fn returned(node: &str, pod: &PodReport) -> Self {
        let detail = Some(Detail::Returned(pod.controller.clone().unwrap_or("someone".into())));
        Self { fate: Fate::Returned, detail, ..Self::planned(node, pod, Step::Skip) }
    }

    /// Takes in an attempt, and says when to make the next.
    pub fn hear(&mut self, attempt: Attempt, dry_run: bool) -> Option<Duration> {
        let (fate, detail, again) = match attempt {
            Attempt::Stopped => {
                self.stopped = true;
                return self.hear(Attempt::Accepted, dry_run);
            }
            // Its pod has gone, which must not hide that its notebook runs on.
            Attempt::Refused(why @ Detail::NotStopped(_)) => (Fate::Failed, Some(why), None),
            _ if self.fate == Fate::Evicted => return None,
            Attempt::Accepted if dry_run => return None,
            Attempt::Accepted => (Fate::Terminating, None, None),
            Attempt::Refused(why) => (Fate::Failed, Some(why), None),
            Attempt::Later(_, why) if dry_run => {
                (self.fate, Some(Detail::WouldWait(why.into())), None)
            }
            Attempt::Later(after, why) => (Fate::Waiting, Some(why), Some(after)),
        };
        (self.fate, self.detail) = (fate, detail);
        again
    }

    /// Takes in what a watch shows, and says whether the pod is still worth waiting for.
    pub fn see(&mut self, is_gone: bool, node_is_ready: bool, planned_at: Timestamp) -> bool {
        match self.fate {
            Fate::ToEvict | Fate::Waiting | Fate::Terminating if is_gone => {
                (self.fate, self.detail) = (Fate::Evicted, None)
            }
            Fate::Terminating if !node_is_ready => {
                let since =
                    self.pod.findings.iter().find(|each| each.kind() == FindingKind::Terminating);
                self.detail = Some(Detail::NoKubelet(
                    since.map(|each| each.describe(planned_at) + "; ").unwrap_or_default(),
                ));
            }
            fate => return matches!(fate, Fate::ToEvict | Fate::Waiting | Fate::Terminating),
        }
        false
    }
}
