use std::net::Ipv6Addr;

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::{GPU, merge, push};

#[derive(Clone, Debug)]
pub struct Node(Value);

/// A Ready node with 64 CPUs, 512 GiB and room for 250 pods.
pub fn node(name: &str) -> Node {
    let room = json!({"cpu": "64", "memory": "512Gi", "pods": "250"});
    Node(json!({
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": name, "labels": {"kubernetes.io/hostname": name, "kubernetes.io/os": "linux"}},
        "status": {
            "capacity": room,
            "allocatable": room,
            "conditions": [{"type": "Ready", "status": "True", "reason": "KubeletReady"}],
            "addresses": [{"type": "InternalIP", "address": node_address(name)}],
            "daemonEndpoints": {"kubeletEndpoint": {"Port": 10250}},
        },
    }))
}

/// How the stand-in kubelet tells nodes apart: an address in the range kept for documentation, never dialled.
pub(crate) fn node_address(name: &str) -> String {
    let mut octets = [0; 16];
    octets[..4].copy_from_slice(&[0x20, 0x01, 0x0d, 0xb8]);
    octets[4..].copy_from_slice(&Sha256::digest(name)[..12]);
    Ipv6Addr::from(octets).to_string()
}

impl Node {
    /// Merges `patch` into the whole object.
    pub fn with(mut self, patch: Value) -> Node {
        merge(&mut self.0, patch);
        self
    }

    pub fn label(self, key: &str, value: &str) -> Node {
        self.with(json!({"metadata": {"labels": {key: value}}}))
    }

    pub fn annotation(self, key: &str, value: &str) -> Node {
        self.with(json!({"metadata": {"annotations": {key: value}}}))
    }

    /// `KEY=VALUE:EFFECT` or `KEY:EFFECT`.
    pub fn taint(mut self, taint: &str) -> Node {
        let (pair, effect) = taint.rsplit_once(':').expect("a taint ends in :EFFECT");
        let taint = match pair.split_once('=') {
            Some((key, value)) => json!({"key": key, "value": value, "effect": effect}),
            None => json!({"key": pair, "effect": effect}),
        };
        push(&mut self.0["spec"]["taints"], taint);
        self
    }

    /// Sets both the capacity and the allocatable amount.
    pub fn resource(self, name: &str, amount: &str) -> Node {
        self.with(json!({"status": {"capacity": {name: amount}, "allocatable": {name: amount}}}))
    }

    pub fn gpus(self, count: u32) -> Node {
        self.resource(GPU, &count.to_string())
    }

    pub fn cpu(self, amount: &str) -> Node {
        self.resource("cpu", amount)
    }

    pub fn cordoned(self) -> Node {
        self.with(json!({"spec": {"unschedulable": true}}))
    }

    /// Also tainted, as the lifecycle controller would do: the scheduler looks only at the taint.
    pub fn not_ready(self) -> Node {
        self.with(json!({"status": {"conditions": [{"type": "Ready", "status": "False", "reason": "KubeletNotReady"}]}}))
            .taint("node.kubernetes.io/not-ready:NoSchedule")
    }

    /// Labelled and tainted as kubeadm does.
    pub fn control_plane(self) -> Node {
        self.label("node-role.kubernetes.io/control-plane", "")
            .taint("node-role.kubernetes.io/control-plane:NoSchedule")
    }
}

impl From<Node> for Value {
    fn from(node: Node) -> Value {
        node.0
    }
}
