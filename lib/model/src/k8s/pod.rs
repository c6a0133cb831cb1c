//! The one pod type, for admission and for what is already running.

mod compact;
mod requests;

use super::{
    Affinity, ClaimTemplate, Conditions, InlineCsi, Labels, Meta, Node, NodeSelector,
    NodeSelectorTerm, Resources, Spread, Toleration, accelerator::annotated_share, fitted,
    labels::Text, nullable,
};
use jiff::Timestamp;
use serde::{Deserialize, Deserializer};
use std::sync::Arc;

const HOSTNAME: &str = "kubernetes.io/hostname";

/// Names that are kube-scheduler on every cluster. GKE gives its own to each pod under the
/// optimize-utilization profile.
const BUILT_IN_SCHEDULERS: [&str; 3] =
    ["", "default-scheduler", "gke.io/optimize-utilization-scheduler"];

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct Pod {
    #[serde(rename = "metadata", deserialize_with = "nullable")]
    pub meta: Meta,
    #[serde(deserialize_with = "nullable")]
    pub spec: PodSpec,
    #[serde(deserialize_with = "nullable")]
    pub status: PodStatus,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PodSpec {
    #[serde(deserialize_with = "nullable")]
    pub node_name: String,
    pub node_selector: Labels,
    pub affinity: Option<Box<Affinity>>,

    #[serde(deserialize_with = "shared")]
    pub tolerations: Arc<[Toleration]>,
    #[serde(deserialize_with = "fitted")]
    pub topology_spread_constraints: Vec<Spread>,
    pub service_account_name: String,
    pub termination_grace_period_seconds: Option<i64>,
    pub priority: Option<i32>,
    pub priority_class_name: Option<Box<str>>,
    #[serde(rename = "preemptionPolicy", deserialize_with = "is_never")]
    pub never_preempts: bool,
    /// `None` for a name that means kube-scheduler on every cluster.
    #[serde(rename = "schedulerName", deserialize_with = "unless_built_in")]
    pub custom_scheduler: Option<Box<str>>,
    scheduling_group: Option<Box<SchedulingGroup>>,
    workload_ref: Option<Box<WorkloadRef>>,
    #[serde(deserialize_with = "fitted")]
    pub scheduling_gates: Vec<SchedulingGate>,
    #[serde(rename = "restartPolicy", deserialize_with = "completes")]
    pub runs_to_completion: bool,
    #[serde(rename = "hostPID")]
    pub host_pid: bool,
    pub host_network: bool,
    #[serde(deserialize_with = "shared")]
    pub containers: Arc<[Container]>,
    #[serde(deserialize_with = "fitted")]
    pub init_containers: Vec<Container>,
    #[serde(deserialize_with = "shared")]
    pub volumes: Arc<[Volume]>,
    pub resources: Option<Box<Requirements>>,
    pub overhead: Option<Box<Resources>>,
    #[serde(deserialize_with = "fitted")]
    pub resource_claims: Vec<serde::de::IgnoredAny>,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct SchedulingGate {
    pub name: Box<str>,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct SchedulingGroup {
    pod_group_name: Option<String>,
}

/// How Kubernetes 1.35 names a pod's group.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct WorkloadRef {
    name: String,
    pod_group: String,
    pod_group_replica_key: Option<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Container {
    pub name: String,
    #[serde(rename = "resources", deserialize_with = "requests")]
    pub requests: Resources,
    pub restart_policy: Option<String>,
    #[serde(deserialize_with = "fitted")]
    pub volume_mounts: Vec<Mount>,
    pub security_context: Option<SecurityContext>,
    #[serde(deserialize_with = "host_ports")]
    ports: Vec<Port>,
}

/// A port that a container takes on its node.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Port {
    host_port: u16,
    #[serde(rename = "hostIP")]
    host_ip: Box<str>,
    protocol: Box<str>,
}

impl Port {
    pub fn clashes(&self, other: &Self) -> bool {
        let everywhere = |port: &Self| matches!(&*port.host_ip, "" | "0.0.0.0");
        self.host_port == other.host_port
            && self.protocol == other.protocol
            && (everywhere(self) || everywhere(other) || self.host_ip == other.host_ip)
    }
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct Requirements {
    requests: Resources,
    limits: Resources,
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct SecurityContext {
    privileged: Option<bool>,
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Mount {
    pub name: Box<str>,
    pub mount_path: Box<str>,
    pub read_only: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Volume {
    pub name: Box<str>,
    pub empty_dir: Option<Source>,
    pub host_path: Option<Source>,
    pub persistent_volume_claim: Option<Source>,
    pub ephemeral: Option<Box<ClaimTemplate>>,
    pub csi: Option<Box<InlineCsi>>,
}

/// The one field of a volume source that matters: the medium, the path or the claim.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
pub struct Source {
    #[serde(default, rename = "medium", alias = "path", alias = "claimName")]
    pub detail: Box<str>,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PodStatus {
    pub phase: String,
    pub start_time: Option<Timestamp>,
    pub conditions: Conditions,
    #[serde(deserialize_with = "fitted")]
    container_statuses: Vec<ContainerStatus>,
    #[serde(deserialize_with = "fitted")]
    init_container_statuses: Vec<ContainerStatus>,
    #[serde(deserialize_with = "fitted")]
    ephemeral_container_statuses: Vec<ContainerStatus>,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
struct ContainerStatus {
    name: Box<str>,
    #[serde(rename = "containerID")]
    id: Box<str>,
    /// What is really allocated, which differs from the spec during an in-place resize.
    resources: Option<Box<Requirements>>,
    #[serde(rename = "allocatedResources")]
    allocated: Option<Box<Resources>>,
}

/// For [`PodSpec::share_with`].
fn shared<'de, D: Deserializer<'de>, T: Deserialize<'de>>(from: D) -> Result<Arc<[T]>, D::Error> {
    nullable::<D, Vec<_>>(from).map(Arc::from)
}

/// A missing request defaults to the limit. The API server does that for pods, but not for templates.
fn requests<'de, D: Deserializer<'de>>(from: D) -> Result<Resources, D::Error> {
    let Requirements { mut requests, limits } = nullable(from)?;
    requests.fill(&limits);
    Ok(requests)
}

fn completes<'de, D: Deserializer<'de>>(from: D) -> Result<bool, D::Error> {
    Ok(Option::<Text>::deserialize(from)?.is_some_and(|Text(policy)| policy != "Always"))
}

fn is_never<'de, D: Deserializer<'de>>(from: D) -> Result<bool, D::Error> {
    Ok(Option::<Text>::deserialize(from)?.is_some_and(|Text(policy)| policy == "Never"))
}

fn unless_built_in<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Box<str>>, D::Error> {
    let name = Option::<Text>::deserialize(from)?.map(|Text(name)| name);
    Ok(name.filter(|name| !BUILT_IN_SCHEDULERS.contains(&&**name)).map(Box::from))
}

fn host_ports<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<Port>, D::Error> {
    let mut ports: Vec<Port> = nullable(from)?;
    ports.retain(|port| port.host_port > 0);
    ports.shrink_to_fit();
    Ok(ports)
}

impl Pod {
    /// A pod of which only the namespace is known.
    pub fn of_namespace(namespace: &str) -> Self {
        Self { meta: Meta { namespace: namespace.into(), ..Meta::default() }, ..Self::default() }
    }

    /// Whether no taint or cordon keeps it off `node`.
    pub fn tolerates(&self, node: &Node) -> bool {
        Toleration::all(&self.spec.tolerations, &node.barriers())
    }

    /// When it was given its node, or else when it was made.
    pub fn arrived_at(&self) -> Option<Timestamp> {
        let conditions = &self.status.conditions;
        conditions.since.filter(|_| conditions.is_scheduled).or(self.meta.creation_timestamp)
    }

    /// How many seconds it has to stop.
    pub fn grace_period(&self) -> i64 {
        self.spec.termination_grace_period_seconds.unwrap_or(30).max(0)
    }

    pub fn priority(&self) -> i32 {
        self.spec.priority.unwrap_or(0)
    }

    pub fn is_terminating(&self) -> bool {
        self.meta.deletion_timestamp.is_some()
    }

    pub fn is_finished(&self) -> bool {
        matches!(self.status.phase.as_str(), "Succeeded" | "Failed")
    }

    /// For a mirror pod, the UID under which the kubelet runs it.
    pub fn mirror_uid(&self) -> Option<&str> {
        self.meta.annotations.get("kubernetes.io/config.mirror")
    }

    pub fn has_daemon_set_owner(&self) -> bool {
        self.meta
            .controller()
            .is_some_and(|owner| owner.kind == "DaemonSet" && owner.api_version == "apps/v1")
    }

    /// Whether it stays on a node that is called empty.
    pub fn is_bystander(&self) -> bool {
        self.has_daemon_set_owner() || self.mirror_uid().is_some() || self.is_finished()
    }

    /// Whether the runtime's container `id` is one of this pod's.
    pub fn has_container_id(&self, id: &str) -> bool {
        let mut all = self.status.of_containers().chain(&self.status.ephemeral_container_statuses);
        all.any(|each| each.id.rsplit_once("://").is_some_and(|(_, own)| own == id))
    }

    /// Whether it asks for an accelerator or for a share of one. A DRA claim may be for anything.
    pub fn asks_for_accelerator(&self) -> bool {
        self.spec.all_containers().any(|container| container.requests.gpus() > 0)
            || annotated_share(&self.meta).is_some()
    }

    /// Its PersistentVolumeClaims as `namespace/name`, but for ephemeral ones.
    pub fn claims(&self) -> impl Iterator<Item = String> {
        let claims = self.spec.volumes.iter().flat_map(|volume| &volume.persistent_volume_claim);
        claims.map(|claim| format!("{}/{}", self.meta.namespace, claim.detail))
    }
}

impl PodStatus {
    fn of_containers(&self) -> impl Iterator<Item = &ContainerStatus> {
        self.container_statuses.iter().chain(&self.init_container_statuses)
    }
}

impl Container {
    fn is_privileged(&self) -> bool {
        self.security_context.as_ref().is_some_and(|context| context.privileged == Some(true))
    }

    fn is_sidecar(&self) -> bool {
        self.restart_policy.as_deref() == Some("Always")
    }
}

impl PodSpec {
    pub fn tolerate(&mut self, more: impl IntoIterator<Item = Toleration>) {
        self.tolerations = self.tolerations.iter().cloned().chain(more).collect();
    }

    /// The name of its group in Kubernetes' own API for gangs.
    pub fn pod_group(&self) -> Option<String> {
        if let Some(group) = &self.scheduling_group {
            return group.pod_group_name.clone();
        }
        let WorkloadRef { name, pod_group, pod_group_replica_key } =
            self.workload_ref.as_deref()?;
        Some(match pod_group_replica_key {
            Some(replica) => format!("{name}/{pod_group}/{replica}"),
            None => format!("{name}/{pod_group}"),
        })
    }

    pub fn mounts_of(&self, volume: &Volume) -> impl Iterator<Item = &Mount> {
        let mounts = self.all_containers().flat_map(|container| &container.volume_mounts);
        mounts.filter(|mount| mount.name == volume.name)
    }

    pub fn all_containers(&self) -> impl Iterator<Item = &Container> {
        self.containers.iter().chain(&self.init_containers)
    }

    /// The node's ports that it holds for as long as it runs.
    pub fn host_ports(&self) -> impl Iterator<Item = &Port> {
        let sidecars = self.init_containers.iter().filter(|init| init.is_sidecar());
        self.containers.iter().chain(sidecars).flat_map(|container| &container.ports)
    }

    pub fn host_paths(&self) -> impl Iterator<Item = &str> {
        self.volumes.iter().filter_map(|volume| Some(&*volume.host_path.as_ref()?.detail))
    }

    /// Whether it has a node agent's powers, which Pod Security's baseline level denies to tenants.
    /// A folder of data is not one: many sites let tenants mount those.
    pub fn has_host_access(&self) -> bool {
        self.host_pid
            || self.host_paths().any(is_system_path)
            || self.all_containers().any(Container::is_privileged)
    }

    pub fn required_affinity(&self) -> Option<&NodeSelector> {
        self.affinity.as_ref()?.node_affinity.as_ref()?.required.as_ref()
    }

    /// The terms of its preferred node affinity.
    pub fn preferred_affinity(&self) -> impl Iterator<Item = &NodeSelectorTerm> {
        let affinity = self.affinity.as_ref().and_then(|all| all.node_affinity.as_ref());
        let preferences = affinity.and_then(|affinity| affinity.preferred.as_ref());
        preferences.into_iter().flatten().map(|each| &each.preference)
    }

    /// The one node that its node selector or affinity names.
    pub fn only_node(&self) -> Option<&str> {
        if let Some(name) = self.node_selector.get(HOSTNAME) {
            return Some(name);
        }
        let required = self.required_affinity()?;
        required.only_node().or_else(|| only_hostname(required))
    }

    /// Whether its node selector and required affinity allow `node`.
    pub fn selects(&self, node: &Node) -> bool {
        self.node_selector.iter().all(|(key, value)| node.meta.labels.get(key) == Some(value))
            && self.required_affinity().is_none_or(|required| required.matches(node))
    }
}

fn is_system_path(path: &str) -> bool {
    path == "/" || path.contains("/kubelet") || path.starts_with("/run/nvidia")
}

/// The one value of the hostname label that `required` allows.
fn only_hostname(required: &NodeSelector) -> Option<&str> {
    let [term] = &required.terms[..] else { return None };
    term.match_expressions.iter().find_map(|condition| match &condition.values[..] {
        [name] if condition.key == HOSTNAME && condition.operator == "In" => Some(name.as_str()),
        _ => None,
    })
}
