//! What the controller and the plugin record.

use super::{Attendance, DailyUsage, Window};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What has been observed. `kubectl reserve status` reads the nodes themselves, and says more.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Status {
    /// The generation of the spec that the controller last acted on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
    /// How many nodes are named or selected.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub nodes: Option<i32>,
    /// How many of them are held now.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub held_nodes: Option<i32>,
    /// Closed only. How many held nodes have no blocking pod.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub empty_nodes: Option<i32>,
    /// Accepted: readable and free of conflicts. Active: in force. Ready: every node is held.
    /// Vacated: no pod blocks its nodes. Available: all that was booked can be used in the next 7 days.
    /// QueueReady: its queue in Kueue is as it should be.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 16), extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,
    /// The nodes of a reservation by amount.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 5000))]
    pub members: Vec<String>,
    /// The booked nodes that have something wrong with them, and since when. A fault counts once it has lasted.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 5000))]
    pub faults: Vec<NodeFault>,
    /// The current window, or the next.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub window: Option<Window>,
    /// With noShowTime: whether the holder has come for the latest window.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub attendance: Option<Attendance>,
    /// The end of the last window for which EndingSoon was announced.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub announced_end: Option<Timestamp>,
    /// What it has used. `kubectl reserve usage` brings it up to now.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub usage: Option<Box<Usage>>,
    /// Its latest days in the ledger, which its UsageRecords may not have yet.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ledger: Option<Box<DailyUsage>>,
    /// The blocking pods that the controller has told to leave. One that is missing here is told again.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub told: Vec<Told>,
    /// When `kubectl reserve notify` last printed a notice.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub notified_at: Option<Timestamp>,
    /// The nodes that `kubectl reserve handover` signed off.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 5000))]
    pub handovers: Vec<Handover>,
}

/// One aspect of a reservation's health.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Condition {
    /// Accepted, Active, Ready, Vacated, Available or QueueReady.
    pub r#type: String,
    /// True, False or Unknown.
    pub status: String,
    /// One word for a program.
    pub reason: String,
    /// A sentence for a person.
    #[serde(default)]
    pub message: String,
    /// When status last changed.
    pub last_transition_time: Timestamp,
}

/// A booked node that cannot be used in full. Most faults carry no time of their own.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct NodeFault {
    /// The node's name.
    pub node: String,
    /// When the fault was first seen.
    pub since: Timestamp,
    /// How many GPUs the node had before; 0 if that is not known.
    #[serde(default)]
    pub gpus: i64,
}

/// Proof that a node was closed, empty and clear at one moment.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Handover {
    /// The node's name.
    pub node: String,
    /// The node's UID. The proof does not count for another node of the same name.
    pub uid: String,
    /// When it was checked.
    pub time: Timestamp,
    /// What was seen.
    pub evidence: Vec<String>,
}

/// Pods that were told the same at the same time.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Told {
    /// When they were told.
    pub at: Timestamp,
    /// The time that they were given.
    pub leave_by: Timestamp,
    /// Whether they were told of an eviction, rather than asked.
    #[serde(default)]
    pub evicts: bool,
    /// Their UIDs.
    pub pods: Vec<String>,
}

impl Status {
    pub fn condition(&self, kind: &str) -> Option<&Condition> {
        self.conditions.iter().find(|condition| condition.r#type == kind)
    }
}

/// Totals over the time held, and the rates at which they have grown since.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Usage {
    /// The time of the totals, from which the rates hold.
    pub at: Timestamp,
    /// GPUs times seconds.
    pub gpu_seconds: Shares,
    /// The same for CPUs.
    pub cpu_seconds: Shares,
    /// The same parts, as GPUs at that time.
    pub gpus: Shares,
    /// The same for CPUs.
    pub cpus: Shares,
}

/// What was reserved, and three of its parts. The rest was idle.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Shares {
    /// What the nodes can allocate.
    pub reserved: f64,
    /// What running admitted pods requested.
    pub used: f64,
    /// What running borrowers requested.
    pub borrowed: f64,
    /// The part of reserved that no controller watched.
    pub unknown: f64,
}
