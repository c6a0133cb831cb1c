//! Nodes.

use super::{Conditions, Meta, Resources, Taint, nullable};
use serde::Deserialize;

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Node {
    #[serde(rename = "metadata")]
    pub meta: Meta,
    pub spec: NodeSpec,
    pub status: NodeStatus,
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct NodeSpec {
    #[serde(deserialize_with = "nullable")]
    pub taints: Vec<Taint>,
    pub unschedulable: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct NodeStatus {
    pub capacity: Resources,
    pub allocatable: Resources,
    pub conditions: Conditions,
}

const CONTROL_PLANE: [&str; 3] = [
    "node-role.kubernetes.io/control-plane",
    "node-role.kubernetes.io/master",
    "node-role.kubernetes.io/controlplane",
];

/// Labels that cloud node pools and Karpenter put on their nodes.
const POOLS: [&str; 9] = [
    "cloud.google.com/gke-nodepool",
    "kubernetes.azure.com/agentpool",
    "agentpool",
    "eks.amazonaws.com/nodegroup",
    "alpha.eksctl.io/nodegroup-name",
    "karpenter.sh/nodepool",
    "kops.k8s.io/instancegroup",
    "worker.gardener.cloud/pool",
    "doks.digitalocean.com/node-pool",
];

impl Node {
    /// A node of which only the name is known.
    pub fn named(name: &str) -> Self {
        Self { meta: Meta { name: name.into(), ..Meta::default() }, ..Self::default() }
    }

    pub fn name(&self) -> &str {
        &self.meta.name
    }

    pub fn is_control_plane(&self) -> bool {
        CONTROL_PLANE
            .iter()
            .any(|key| self.meta.labels.has(key) || self.spec.taints.iter().any(|t| t.key == *key))
    }

    /// The node pool that an autoscaler may grow or shrink.
    pub fn pool(&self) -> Option<&str> {
        POOLS.iter().find_map(|key| self.meta.labels.get(key))
    }

    /// Whether OpenShift's machine config operator updates it.
    pub fn has_machine_config(&self) -> bool {
        self.meta
            .annotations
            .iter()
            .any(|(key, _)| key.starts_with("machineconfiguration.openshift.io/"))
    }

    pub fn has_taint(&self, taint: &Taint) -> bool {
        self.spec.taints.iter().any(|other| other.same(taint))
    }

    /// Every taint that a new pod must tolerate, the cordon's among them.
    pub fn barriers(&self) -> Vec<Taint> {
        let cordon = Taint::cordon();
        // The cordon's taint trails `spec.unschedulable`, which is the truth.
        let taints = self.spec.taints.iter().filter(|it| it.repels() && !it.same_slot(&cordon));
        taints.cloned().chain(self.spec.unschedulable.then(Taint::cordon)).collect()
    }

    /// Whether an ordinary pod can be scheduled on it.
    pub fn is_open(&self) -> bool {
        self.status.conditions.ready && self.barriers().is_empty()
    }
}
