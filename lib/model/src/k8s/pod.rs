//! The one pod type, for admission and for what is already running.

use super::{
    Affinity, Labels, Meta, Node, NodeSelector, Resources, Toleration, labels::Text, nullable,
};
use jiff::Timestamp;
use serde::{Deserialize, Deserializer};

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
    #[serde(deserialize_with = "fitted")]
    pub tolerations: Vec<Toleration>,
    pub service_account_name: String,
    #[serde(rename = "hostPID")]
    pub host_pid: bool,
    pub host_network: bool,
    #[serde(deserialize_with = "fitted")]
    pub containers: Vec<Container>,
    #[serde(deserialize_with = "fitted")]
    pub init_containers: Vec<Container>,
    #[serde(deserialize_with = "fitted")]
    pub volumes: Vec<Volume>,
    pub resources: Option<Box<Requirements>>,
    pub overhead: Option<Box<Resources>>,
    #[serde(deserialize_with = "fitted")]
    pub resource_claims: Vec<serde::de::IgnoredAny>,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Container {
    pub name: String,
    #[serde(rename = "resources", deserialize_with = "requests")]
    pub requests: Resources,
    pub restart_policy: Option<String>,
    #[serde(deserialize_with = "fitted")]
    pub volume_mounts: Vec<Mount>,
    pub security_context: Option<SecurityContext>,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct Requirements {
    requests: Resources,
    limits: Resources,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct SecurityContext {
    privileged: Option<bool>,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Mount {
    pub name: Box<str>,
    pub mount_path: Box<str>,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Volume {
    pub name: Box<str>,
    pub empty_dir: Option<Source>,
    pub host_path: Option<Source>,
    pub persistent_volume_claim: Option<Source>,
    pub ephemeral: Option<serde::de::IgnoredAny>,
}

/// The one field of a volume source that matters: the medium, the path or the claim.
#[derive(Debug, Clone, Default, Deserialize)]
pub struct Source {
    #[serde(default, rename = "medium", alias = "path", alias = "claimName")]
    pub detail: Box<str>,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PodStatus {
    pub phase: String,
    pub start_time: Option<Timestamp>,
    #[serde(rename = "conditions", deserialize_with = "ready")]
    pub ready: bool,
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
}

/// A list without spare room, since tens of thousands of pods are held at once.
fn fitted<'de, D: Deserializer<'de>, T: Deserialize<'de>>(from: D) -> Result<Vec<T>, D::Error> {
    let mut list: Vec<T> = nullable(from)?;
    list.shrink_to_fit();
    Ok(list)
}

/// A missing request defaults to the limit. The API server does that for pods, but not for templates.
fn requests<'de, D: Deserializer<'de>>(from: D) -> Result<Resources, D::Error> {
    let Requirements { mut requests, limits } = nullable(from)?;
    requests.fill(&limits);
    Ok(requests)
}

/// Whether a list of conditions says Ready.
pub(super) fn ready<'de, D: Deserializer<'de>>(from: D) -> Result<bool, D::Error> {
    #[derive(Deserialize)]
    struct Condition<'a> {
        #[serde(borrow)]
        r#type: Option<Text<'a>>,
        #[serde(borrow)]
        status: Option<Text<'a>>,
    }
    let is = |text: &Option<Text>, wanted: &str| text.as_ref().is_some_and(|text| text.0 == wanted);
    let conditions: Vec<Condition> = nullable(from)?;
    Ok(conditions.iter().any(|each| is(&each.r#type, "Ready") && is(&each.status, "True")))
}

impl Pod {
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
        let status = &self.status;
        [
            &status.container_statuses,
            &status.init_container_statuses,
            &status.ephemeral_container_statuses,
        ]
        .into_iter()
        .flatten()
        .any(|each| each.id.rsplit_once("://").is_some_and(|(_, own)| own == id))
    }

    /// What the scheduler counts for this pod.
    pub fn effective_requests(&self) -> Resources {
        let (mut running, mut peak) = (Resources::default(), Resources::default());
        for init in &self.spec.init_containers {
            if init.restart_policy.as_deref() == Some("Always") {
                running.add(&init.requests);
            } else {
                let mut with_sidecars = running.clone();
                with_sidecars.add(&init.requests);
                peak.raise(&with_sidecars);
            }
        }
        for container in &self.spec.containers {
            let status =
                self.status.container_statuses.iter().find(|each| *each.name == *container.name);
            let mut held = container.requests.clone();
            if let Some(allocated) = status.and_then(|status| status.resources.as_ref()) {
                held.raise(&allocated.requests);
            }
            running.add(&held);
        }
        running.raise(&peak);
        if let Some(whole_pod) = &self.spec.resources {
            running.cpu = whole_pod.requests.cpu.or(running.cpu);
            running.memory = whole_pod.requests.memory.or(running.memory);
        }
        if let Some(overhead) = &self.spec.overhead {
            running.add(overhead);
        }
        running.accelerators.retain(|(_, count)| *count > 0);
        running
    }
}

impl PodSpec {
    pub fn all_containers(&self) -> impl Iterator<Item = &Container> {
        self.containers.iter().chain(&self.init_containers)
    }

    pub fn asks_for_accelerator(&self) -> bool {
        self.all_containers().any(|container| container.requests.gpus() > 0)
    }

    pub fn host_paths(&self) -> impl Iterator<Item = &str> {
        self.volumes.iter().filter_map(|volume| Some(&*volume.host_path.as_ref()?.detail))
    }

    /// Whether it has a node agent's powers, which Pod Security's baseline level denies to tenants.
    /// A folder of data is not one: many sites let tenants mount those.
    pub fn has_host_access(&self) -> bool {
        let privileged =
            |c: &Container| c.security_context.as_ref().is_some_and(|s| s.privileged == Some(true));
        let system = |path: &str| {
            path == "/" || path.contains("/kubelet") || path.starts_with("/run/nvidia")
        };
        self.host_pid || self.host_paths().any(system) || self.all_containers().any(privileged)
    }

    pub fn required_affinity(&self) -> Option<&NodeSelector> {
        self.affinity.as_ref()?.node_affinity.as_ref()?.required.as_ref()
    }

    /// Whether its node selector and required affinity allow `node`.
    pub fn selects(&self, node: &Node) -> bool {
        self.node_selector.iter().all(|(key, value)| node.meta.labels.get(key) == Some(value))
            && self.required_affinity().is_none_or(|required| required.matches(node))
    }
}

#[cfg(test)]
mod tests {
    use crate::samples::pod;
    use serde_json::json;

    fn cpu(amount: &str) -> serde_json::Value {
        json!({"resources": {"requests": {"cpu": amount}}})
    }

    #[test]
    fn an_init_container_counts_with_the_sidecars_before_it() {
        let sidecar = json!({"restartPolicy": "Always", "resources": {"limits": {"cpu": "1"}}});
        let spec = json!({"initContainers": [sidecar, cpu("4"), sidecar], "containers": [cpu("500m")], "overhead": {"cpu": "100m"}});
        assert_eq!(pod(json!({"spec": spec})).effective_requests().millicores(), 5100);
    }

    #[test]
    fn a_pod_level_request_replaces_cpu_but_never_gpus() {
        let container = json!({"resources": {"limits": {"cpu": 1, "nvidia.com/gpu": 2}}});
        let spec = json!({"containers": [container], "resources": {"requests": {"cpu": "3"}}});
        let requests = pod(json!({"spec": spec})).effective_requests();
        assert_eq!((requests.millicores(), requests.gpus()), (3000, 2));
    }
}
