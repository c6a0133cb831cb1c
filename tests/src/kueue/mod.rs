//! Kueue on the local cluster: a real one that the environment names, or a small stand-in.

mod real;
mod stand_in;

use serde_json::{Value, json};

use crate::Api;

pub use real::RealKueue;
pub use stand_in::StandInKueue;

pub const API_VERSION: &str = "kueue.x-k8s.io/v1beta2";
pub const QUEUE_LABEL: &str = "kueue.x-k8s.io/queue-name";

/// One of Kueue's objects. `name` is `NAMESPACE/NAME` for a namespaced kind.
pub fn object(kind: &str, name: &str, spec: Value) -> Value {
    let metadata = match name.split_once('/') {
        Some((namespace, name)) => json!({"namespace": namespace, "name": name}),
        None => json!({"name": name}),
    };
    json!({"apiVersion": API_VERSION, "kind": kind, "metadata": metadata, "spec": spec})
}

/// CRDs of our own making, which take any fields, in the given version of Kueue's group.
pub fn install_loose_crds(api: &Api, version: &str) {
    let kinds = [
        ("Workload", "workloads", "Namespaced"),
        ("LocalQueue", "localqueues", "Namespaced"),
        ("ClusterQueue", "clusterqueues", "Cluster"),
        ("ResourceFlavor", "resourceflavors", "Cluster"),
        ("Topology", "topologies", "Cluster"),
    ];
    let schema = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    let version = json!({
        "name": version, "served": true, "storage": true,
        "schema": {"openAPIV3Schema": schema}, "subresources": {"status": {}},
    });
    for (kind, plural, scope) in kinds {
        api.create(json!({
            "apiVersion": "apiextensions.k8s.io/v1",
            "kind": "CustomResourceDefinition",
            "metadata": {"name": format!("{plural}.kueue.x-k8s.io")},
            "spec": {
                "group": "kueue.x-k8s.io", "scope": scope,
                "names": {"kind": kind, "plural": plural}, "versions": [version],
            },
        }));
    }
}
