//! What there is to know about evicting one pod.

use super::GangSize;
use crate::text;
use jiff::Timestamp;
use serde::Serialize;

/// In the order in which they are reported: why it may stay, what needs consent, then the rest.
#[derive(Debug, Clone, PartialEq, Serialize, strum::EnumDiscriminants)]
#[strum_discriminants(name(FindingKind), derive(strum::Display, strum::IntoStaticStr))]
#[serde(tag = "kind", rename_all_fields = "camelCase")]
pub enum Finding {
    DaemonSet,
    Mirror,
    Finished,
    Borrower {
        keeps_waiting: Option<String>,
    },
    Protected {
        by: String,
    },
    EndsWork {
        work: &'static str,
        workers: Option<usize>,
    },
    /// The size is absent if the group's pods could not be counted.
    RestartsGroup {
        group: String,
        size: Option<GangSize>,
    },
    FailsJob {
        job: String,
    },
    Unmanaged,
    EmptyDir {
        volumes: Vec<Scratch>,
    },
    LocalVolume {
        claims: Vec<String>,
    },
    DisruptionBudget {
        budgets: Vec<String>,
        allowed: i64,
        pods: usize,
    },
    /// `since` is when it was deleted, and `until` when its grace period ends.
    Terminating {
        since: Timestamp,
        until: Timestamp,
        finalizers: Vec<String>,
    },
    SharedMemory {
        volumes: Vec<Scratch>,
    },
    HoldsGpu {
        count: i64,
        resources: Vec<String>,
    },
    HostPath {
        paths: Vec<String>,
    },
    Returns,
    NoRoomElsewhere,
    /// Another pod of the job that would be requeued has this finding.
    JobPod {
        pod: String,
        finding: &'static str,
        consent: Consent,
    },
    Requeues {
        job: String,
        pods: usize,
        nodes: usize,
    },
}

/// A volume that goes with its pod: an emptyDir, or an ephemeral one.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Scratch {
    pub name: String,
    /// `Disk`, `Memory`, `HugePages` or `Ephemeral`.
    pub medium: String,
    pub mount_path: Option<String>,
    /// Only when usage was asked for, and the kubelet has measured it.
    pub bytes: Option<i64>,
}

/// What an admin must agree to before `drain` evicts a pod.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
pub enum Consent {
    #[strum(to_string = "--include-protected")]
    IncludeProtected,
    #[strum(to_string = "--force")]
    Force,
    #[strum(to_string = "--delete-emptydir-data")]
    DeleteEmptyDirData,
}

text::serialize_as_text!(Consent);

impl Finding {
    pub fn kind(&self) -> FindingKind {
        self.into()
    }

    pub fn consent(&self) -> Option<Consent> {
        match self {
            Self::Protected { .. } => Some(Consent::IncludeProtected),
            Self::EndsWork { .. }
            | Self::RestartsGroup { .. }
            | Self::FailsJob { .. }
            | Self::Unmanaged
            | Self::LocalVolume { .. } => Some(Consent::Force),
            Self::EmptyDir { .. } => Some(Consent::DeleteEmptyDirData),
            Self::JobPod { consent, .. } => Some(*consent),
            _ => None,
        }
    }

    /// The particulars, where there are any.
    pub fn detail(&self, now: Timestamp) -> Option<String> {
        Some(match self {
            Self::Borrower { keeps_waiting } => {
                format!("keeps {} waiting", keeps_waiting.as_ref()?)
            }
            Self::Protected { by } => format!("by {by}"),
            Self::EndsWork { work, workers: Some(n @ 1..) } => {
                format!("{work}, with {}", text::count(*n, "worker"))
            }
            Self::EndsWork { work, .. } => work.to_string(),
            Self::RestartsGroup { group, size: Some(size) } => format!("{group}: {size}"),
            Self::RestartsGroup { group, size: None } => group.clone(),
            Self::FailsJob { job } => job.clone(),
            Self::EmptyDir { volumes } => text::join(volumes, "; "),
            Self::SharedMemory { volumes } => {
                text::bytes(volumes.iter().map(|v| v.bytes).sum::<Option<i64>>()?)
            }
            Self::LocalVolume { claims } => claims.join(", "),
            Self::DisruptionBudget { budgets, allowed, pods } => match &budgets[..] {
                [budget] => format!("{budget} allows {allowed} of the {pods} here"),
                _ => format!("{} overlap, so no eviction works", budgets.join(" and ")),
            },
            Self::Terminating { since, until, finalizers } => {
                let mut parts = vec![format!("for {}", text::span(now.duration_since(*since)))];
                if *until > now {
                    parts.push(format!("may stay until {}", text::moment(*until)));
                }
                if !finalizers.is_empty() {
                    parts.push(format!("finalizers {}", finalizers.join(", ")));
                }
                parts.join(", ")
            }
            Self::HostPath { paths } => text::some(paths, 2),
            Self::JobPod { pod, finding, .. } => format!("{pod}: {finding}"),
            Self::Requeues { job, pods, nodes } => {
                format!("{job}: {} on {}", text::count(*pods, "pod"), text::count(*nodes, "node"))
            }
            _ => return None,
        })
    }

    /// Its kind, with the particulars in brackets.
    pub fn describe(&self, now: Timestamp) -> String {
        match self.detail(now) {
            Some(detail) => format!("{} ({detail})", self.kind()),
            None => self.kind().to_string(),
        }
    }

    /// What it means for a blocking pod, and what to do about it.
    pub fn meaning(&self) -> Option<&'static str> {
        Some(match self {
            Self::Borrower { keeps_waiting: Some(_) } => {
                "an admitted pod is Pending, and cannot preempt it"
            }
            Self::Protected { .. } => "someone asked that it be left alone",
            Self::EndsWork { .. } => "eviction ends someone's running work",
            Self::RestartsGroup { .. } => "its whole group restarts, on other nodes too",
            Self::FailsJob { .. } => "its Job has no retry left for this, and fails for good",
            Self::Unmanaged => "no controller would start it again",
            Self::EmptyDir { .. } => "the files in these volumes are lost",
            Self::LocalVolume { .. } => "its data stays on this node, so it cannot start elsewhere",
            Self::DisruptionBudget { .. } => "drain waits for the budget, and never deletes",
            Self::Terminating { .. } => {
                "already deleted; --grace-period hurries it. If it overstays, check its node and \
                 finalizers"
            }
            Self::Returns => {
                "its replacement tolerates its way back: narrow its tolerations, or install the \
                 webhook"
            }
            Self::NoRoomElsewhere => "by an estimate, its replacement would stay Pending",
            Self::JobPod { .. } => "requeueing its job ends that pod too",
            Self::Requeues { .. } => "its job goes back in its queue, and all its pods end",
            _ => return None,
        })
    }
}

impl std::fmt::Display for Scratch {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}, {}", self.name, self.medium.to_lowercase())?;
        if let Some(path) = &self.mount_path {
            write!(f, ", {path}")?;
        }
        if let Some(bytes) = self.bytes {
            write!(f, ", {}", text::bytes(bytes))?;
        }
        Ok(())
    }
}
