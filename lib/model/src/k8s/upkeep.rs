//! Tells the marks of a pool, which last, from those of an autoscaler, an upgrade or a repair, which pass.

use super::{Node, Taint, is_accelerator};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Lifetime {
    Lasting,
    /// Nothing says which it is.
    Doubtful,
    Passing,
}

/// Parts of a taint's key or value that tell of a node's state, each with a tool that is known to use it.
/// Tools that are not known tend to choose the same words.
#[rustfmt::skip]
const PASSING: [&str; 36] = [
    "node.kubernetes.io/", "node.cloudprovider.kubernetes.io/", // Kubernetes
    "delet", "impaired",       // kubernetes/autoscaler
    "disrupt", "unregistered", // kubernetes-sigs/karpenter
    "drain",                   // medik8s and KubeVirt's node-maintenance-operator; CAST AI
    "remediat",                // medik8s; AKS
    "terminat", "maintenance", // aws/aws-node-termination-handler; GKE
    "upgrad", "amd-dcm",       // ROCm/gpu-operator
    "updat",                   // kubernetes/kops; openshift/machine-config-operator
    "reboot",                  // kubereboot/kured
    "outdated", "uninitialized", // kubernetes-sigs/cluster-api
    "machine.sapcloud.io/",    // gardener/machine-controller-manager
    "not-ready", "notready",   // Cilium, Istio, AWS's CSI drivers
    "startup", "ignore-taint", "readiness", // kubernetes/autoscaler; node-readiness-controller
    "unschedulable", "cordon", "evict", "unhealthy", "quarantin", "repair", "decommission", "retir",
    "shutdown", "interrupt", "scale-down", "scaledown", "out-of-service", "degraded",
];

/// Words of a key that say whom or what a pool is for.
#[rustfmt::skip]
const LASTING: [&str; 24] = [
    "dedicated", "reserved", "pool", "nodepool", "group", "nodegroup", "role", "purpose", "workload",
    "team", "tenant", "project", "class", "type", "sku", "arch", "runtime", "spot", "preemptible",
    "scalesetpriority", "gpu", "accelerator", "spark", "dask",
];

/// Annotations in which a node's installer lists the taints that its pool declares.
const DECLARED_IN: [&str; 6] = [
    "node.gke.io/last-applied-node-taints", // GKE
    "cluster.x-k8s.io/taints-from-machine", // kubernetes-sigs/cluster-api
    "talos.dev/owned-taints",               // siderolabs/talos
    "k3s.io/node-args",                     // k3s-io/k3s
    "node.machine.sapcloud.io/last-applied-anno-labels-taints", // gardener/machine-controller-manager
    "node-manager.deckhouse.io/last-applied-node-template",     // deckhouse/deckhouse
];

/// Labels and annotations of a node that is being taken away: how the key ends, and the values with
/// which it means nothing.
#[rustfmt::skip]
const DEPARTING: [(&str, &[&str]); 11] = [
    ("-driver-upgrade-state", &["", "upgrade-done"]),          // NVIDIA/k8s-operator-libs
    ("/nvsentinel-state", &["remediation-succeeded"]),         // NVIDIA/NVSentinel
    ("machineconfiguration.openshift.io/state", &["", "Done", "Degraded", "Unreconcilable"]), // openshift/machine-config-operator
    ("reboot-in-progress", &["false"]),                        // kubereboot/kured; Flatcar's update operator
    ("flatcar-linux.net/reboot-ok", &["false"]),               // flatcar/flatcar-linux-update-operator
    ("/draining", &["false"]), ("/drained", &["false"]),       // deckhouse/deckhouse; CAST AI
    ("deckhouse.io/disruption-approved", &[]), ("/termination-in-progress", &["false"]), // deckhouse/deckhouse
    ("cloud.google.com/active-node-maintenance", &[""]),       // GKE
    ("kubernetes.azure.com/upgrade-status", &[""]),            // AKS
];

impl Taint {
    /// Whether its words alone say that it will pass.
    pub fn tells_of_a_state(&self) -> bool {
        let text = format!("{}={}", self.key, self.value).to_lowercase();
        let is_a_time = self.value.len() >= 10
            && self.value.bytes().take(4).all(|b| b.is_ascii_digit())
            && !self.value.contains(|c: char| c.is_ascii_lowercase());
        !self.has_our_key() && (is_a_time || PASSING.iter().any(|part| text.contains(part)))
    }
}

impl Node {
    /// How long one of its taints will stay.
    pub fn lifetime(&self, taint: &Taint) -> Lifetime {
        let key = taint.key.to_lowercase();
        let is_for_someone = is_accelerator(&taint.key)
            || key.split(['/', '.', '-', '_']).any(|word| LASTING.contains(&word))
            || self.meta.labels.iter().any(|(label, value)| {
                label == taint.key || (value == taint.value && !matches!(value, "" | "true"))
            })
            || DECLARED_IN
                .iter()
                .filter_map(|list| self.meta.annotations.get(list))
                .any(|list| list.contains(&taint.key));
        // People type short keys. Programs put their domain first, stamp the time, and cordon.
        let is_typed =
            !key.contains(['/', '.']) && taint.time_added.is_none() && !self.spec.unschedulable;
        match () {
            _ if taint.tells_of_a_state() => Lifetime::Passing,
            _ if taint.has_our_key() || is_for_someone || is_typed => Lifetime::Lasting,
            _ => Lifetime::Doubtful,
        }
    }

    /// The mark by which an autoscaler, an upgrade or a repair says that it is taking the node away.
    pub fn departure(&self) -> Option<String> {
        // A cordon has its own column, and a node that is not Ready is unknown.
        let is_news = |taint: &&Taint| {
            !["unschedulable", "not-ready", "unreachable"]
                .iter()
                .any(|state| taint.key.strip_prefix("node.kubernetes.io/") == Some(state))
        };
        let taint = self.spec.taints.iter().filter(is_news).find(|taint| taint.tells_of_a_state());
        let mut tags = self.meta.labels.iter().chain(self.meta.annotations.iter());
        let tag = tags.find(|(key, value)| {
            DEPARTING.iter().any(|(end, at_rest)| key.ends_with(end) && !at_rest.contains(value))
        });
        let condition = self.status.conditions.departure();
        (self.meta.deletion_timestamp.map(|_| "it is being deleted".into()))
            .or(taint.map(|taint| format!("it has the taint {taint}")))
            .or(tag.map(|(key, value)| format!("it is marked {key}={value}")))
            .or(condition.map(|kind| format!("it has the condition {kind}")))
    }
}
