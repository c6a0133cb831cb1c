//! Kueue's objects, in the one version that we know.

use super::{Labels, Meta, Pod, Quantity, Toleration, nullable};
use serde::Deserialize;
use serde_json::Value;

pub const GROUP: &str = "kueue.x-k8s.io";
pub const VERSION: &str = "v1beta2";
/// The label by which a job names its LocalQueue.
pub const QUEUE_LABEL: &str = "kueue.x-k8s.io/queue-name";
const TOPOLOGY_GATE: &str = "kueue.x-k8s.io/topology";

/// Whether Kueue chooses the pod's node, and will write that into its node selector.
pub fn will_pin(pod: &Pod) -> bool {
    pod.spec.scheduling_gates.iter().any(|gate| &*gate.name == TOPOLOGY_GATE)
}

/// Whether a cluster has Kueue.
#[derive(Debug, Clone, PartialEq)]
pub enum Presence {
    Absent,
    /// With the versions that it serves, of which ours is not one.
    OtherVersions(Vec<String>),
    Known,
}

impl Presence {
    pub fn of(served_versions: Vec<String>) -> Self {
        if served_versions.is_empty() {
            return Self::Absent;
        }
        if served_versions.iter().any(|version| version == VERSION) {
            return Self::Known;
        }
        Self::OtherVersions(served_versions)
    }

    /// Why we cannot work with it, if we cannot.
    pub fn lack(&self) -> Option<String> {
        match self {
            Self::Known => None,
            Self::Absent => Some("this cluster has no Kueue".into()),
            Self::OtherVersions(served) => Some(format!(
                "this cluster's Kueue serves {}, and we know only {GROUP}/{VERSION}",
                served.join(" and ")
            )),
        }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Condition {
    pub r#type: String,
    pub status: String,
    pub reason: String,
    pub message: String,
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Status {
    #[serde(deserialize_with = "nullable")]
    conditions: Vec<Condition>,
}

impl Status {
    pub fn condition(&self, kind: &str) -> Option<&Condition> {
        self.conditions.iter().find(|condition| condition.r#type == kind)
    }

    fn is(&self, kind: &str) -> bool {
        self.condition(kind).is_some_and(|condition| condition.status == "True")
    }
}

/// What Kueue makes of one job, and admits or holds back.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct Workload {
    #[serde(rename = "metadata")]
    pub meta: Meta,
    pub spec: WorkloadSpec,
    status: Status,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct WorkloadSpec {
    active: Option<bool>,
    /// Its LocalQueue.
    pub queue_name: String,
    #[serde(deserialize_with = "nullable")]
    pub pod_sets: Vec<PodSet>,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct PodSet {
    pub count: i64,
    pub template: Pod,
}

impl Workload {
    /// What Kueue would make of a suspended Job, for someone who may not read Workloads.
    pub fn of_job(job: &Value) -> Option<Self> {
        let queue_name = job["metadata"]["labels"][QUEUE_LABEL].as_str()?.into();
        let mut meta = Meta::deserialize(&job["metadata"]).ok()?;
        meta.owner_references = vec![super::Owner {
            api_version: "batch/v1".into(),
            kind: "Job".into(),
            name: meta.name.clone(),
            uid: meta.uid.clone(),
            controller: Some(true),
        }];
        let pods = PodSet {
            count: job["spec"]["parallelism"].as_i64().unwrap_or(1),
            template: Pod::deserialize(&job["spec"]["template"]).ok()?,
        };
        let spec = WorkloadSpec { active: None, queue_name, pod_sets: vec![pods] };
        Some(Self { meta, spec, status: Status::default() })
    }

    pub fn is_active(&self) -> bool {
        self.spec.active != Some(false)
    }

    pub fn is_finished(&self) -> bool {
        self.status.is("Finished")
    }

    /// Whether it takes up quota. Kueue frees that only once the job's pods have stopped.
    pub fn holds_quota(&self) -> bool {
        self.status.is("QuotaReserved") && !self.is_finished()
    }

    /// Whether it stands in line.
    pub fn is_waiting(&self) -> bool {
        self.is_active() && !self.holds_quota() && !self.is_finished()
    }

    /// Why it has no quota, in Kueue's words.
    pub fn why_it_waits(&self) -> Option<&str> {
        let message = self.status.condition("QuotaReserved")?.message.trim_end_matches('.');
        (!message.is_empty()).then_some(message)
    }

    /// Whether it stands for the object with this UID.
    pub fn is_for(&self, uid: &str) -> bool {
        self.meta.owner_references.iter().any(|owner| owner.uid == uid)
    }

    /// The job as its owner knows it, such as `Job lab/train`.
    pub fn title(&self) -> String {
        match self.meta.controller() {
            Some(job) => format!("{} {}/{}", job.kind, self.meta.namespace, job.name),
            None => format!("Workload {}", self.meta.path()),
        }
    }
}

/// A ResourceFlavor, ClusterQueue, LocalQueue or Topology.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Object {
    #[serde(rename = "metadata")]
    pub meta: Meta,
    pub spec: ObjectSpec,
    pub status: Status,
}

/// The fields that we write, of all those kinds. Kueue gives defaults to others.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ObjectSpec {
    node_labels: Labels,
    tolerations: Vec<Toleration>,
    pub topology_name: Option<String>,
    cohort_name: String,
    namespace_selector: Value,
    resource_groups: Vec<ResourceGroup>,
    stop_policy: String,
    pub cluster_queue: String,
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default)]
struct ResourceGroup {
    flavors: Vec<FlavorQuotas>,
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default)]
struct FlavorQuotas {
    name: String,
    resources: Vec<Quota>,
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Quota {
    name: String,
    nominal_quota: Quantity,
}
