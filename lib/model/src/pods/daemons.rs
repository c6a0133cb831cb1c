//! DaemonSets that a taint would strand: their pods keep running, and are not replaced.

use crate::{
    k8s::{Controller, Node, Owner, Taint, Toleration},
    text,
};
use std::fmt;

#[derive(Debug, Clone)]
pub struct Stranded {
    /// `namespace/name`.
    pub daemon_set: String,
    /// What the node needs it for, if it cannot work without it.
    pub role: Option<&'static str>,
    pub nodes: Vec<String>,
    /// What its template lacks.
    pub tolerations: Vec<Toleration>,
    /// Where its tolerations are set.
    place: String,
}

/// A role, words in a name or label that give it away, and host paths that do.
const ROLES: [(&str, &[&str], &[&str]); 4] = [
    (
        "GPU driver",
        &["nvidia-driver", "gpu-driver", "amdgpu", "container-toolkit", "driver-installer"],
        &["/run/nvidia/driver"],
    ),
    ("device plugin", &["device-plugin", "gpu-plugin", "dra-driver"], &["/device-plugins"]),
    (
        "CNI plugin",
        &[
            "cni",
            "calico-node",
            "cilium",
            "flannel",
            "kube-proxy",
            "ovnkube",
            "multus",
            "aws-node",
            "weave-net",
            "antrea-agent",
            "kube-router",
        ],
        &["/cni"],
    ),
    ("CSI driver", &["csi"], &["/plugins_registry", "/kubelet/plugins"]),
];

fn role(daemon_set: &Controller) -> Option<&'static str> {
    let pod = daemon_set.template();
    let labels = ["app", "k8s-app", "app.kubernetes.io/component", "app.kubernetes.io/name"]
        .map(|key| pod.meta.labels.get(key));
    let containers = pod.spec.containers.iter().map(|container| container.name.as_str());
    let names =
        labels.into_iter().flatten().chain(containers).chain([daemon_set.meta.name.as_str()]);
    let names = format!("-{}-", text::join(names, "-"));
    let plays = |(_, words, paths): &&(&str, &[&str], &[&str])| {
        words.iter().any(|word| names.contains(&format!("-{word}-")))
            || pod.spec.host_paths().any(|own| paths.iter().any(|path| own.contains(path)))
    };
    ROLES.iter().find(plays).map(|(role, ..)| *role)
}

/// Operators' objects, and the field that sets the tolerations of their DaemonSets.
const FIELDS: [(&str, &str); 5] = [
    ("NVIDIADriver", "spec.tolerations"),     // NVIDIA/gpu-operator
    ("NicClusterPolicy", "spec.tolerations"), // Mellanox/network-operator
    ("GpuDevicePlugin", "spec.tolerations"),  // intel/intel-device-plugins-for-kubernetes
    ("Module", "spec.tolerations"),           // kubernetes-sigs/kernel-module-management
    ("DeviceConfig", "that component's tolerations"), // ROCm/gpu-operator
];

/// An operator would undo an edit of the DaemonSet itself.
fn place(daemon_set: &Controller) -> String {
    let meta = &daemon_set.meta;
    let operand =
        meta.namespace.ends_with("gpu-operator") && !meta.name.contains("node-feature-discovery");
    match meta.controller().or(meta.owner_references.first()) {
        Some(Owner { kind, name, .. }) if kind != "ClusterPolicy" => {
            let field = FIELDS.iter().find(|(known, _)| known == kind).map_or("the tolerations", |(_, field)| field);
            format!("{field} in the {kind} {name}, which owns it")
        }
        None if !operand && !meta.name.starts_with("nvidia-driver-daemonset") => "its pod template".into(),
        _ => "spec.daemonsets.tolerations in the GPU operator's ClusterPolicy, keeping nvidia.com/gpu there".into(),
    }
}

/// The DaemonSets that can start on a node as it is `before`, and not as it is `after`.
pub fn stranded(daemon_sets: &[Controller], nodes: &[(&Node, &Node)]) -> Vec<Stranded> {
    let tainted: Vec<_> =
        nodes.iter().filter(|(before, after)| before.spec.taints != after.spec.taints).collect();
    let check = |daemon_set: &Controller| {
        let lost: Vec<_> = tainted
            .iter()
            .filter(|(before, after)| {
                daemon_set.can_start_on(before) && !daemon_set.can_start_on(after)
            })
            .collect();
        let (before, after) = lost.first()?;
        let lacked = |taint: &&Taint| {
            !before.has_taint(taint)
                && !Toleration::any(&daemon_set.template().spec.tolerations, taint)
        };
        // One toleration of our key covers every reservation, present and future.
        let toleration = |taint: &Taint| match taint.has_our_key() {
            true => Toleration {
                operator: "Exists".into(),
                value: String::new(),
                ..Toleration::of(taint)
            },
            false => Toleration::of(taint),
        };

        Some(Stranded {
            daemon_set: daemon_set.meta.path(),
            role: role(daemon_set),
            nodes: lost.iter().map(|(node, _)| node.name().into()).collect(),
            tolerations: after.spec.taints.iter().filter(lacked).map(toleration).collect(),
            place: place(daemon_set),
        })
    };
    daemon_sets.iter().filter_map(check).collect()
}

impl fmt::Display for Stranded {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let role = self.role.map(|role| format!(" ({role})")).unwrap_or_default();
        let place = &self.place;
        let (nodes, tolerations) =
            (text::some(&self.nodes, 3), text::join(&self.tolerations, " and "));
        write!(
            f,
            "DaemonSet {}{role} could not restart on {nodes}. Add the toleration {tolerations} to {place}.",
            self.daemon_set
        )
    }
}
