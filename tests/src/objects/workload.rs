//! A workload takes the name and namespace of its pod, and labels its pods `workload=NAME`.

use serde_json::{Value, json};

use super::{Pod, merge};

pub fn deployment(pod: Pod, replicas: u32) -> Value {
    workload("apps/v1", "Deployment", pod, json!({"replicas": replicas}))
}

/// With one replica.
pub fn stateful_set(pod: Pod) -> Value {
    workload("apps/v1", "StatefulSet", pod, json!({"replicas": 1, "serviceName": "none"}))
}

pub fn daemon_set(pod: Pod) -> Value {
    workload("apps/v1", "DaemonSet", pod, json!({}))
}

pub fn job(pod: Pod) -> Value {
    workload(
        "batch/v1",
        "Job",
        pod.spec(json!({"restartPolicy": "Never"})),
        json!({"selector": null}),
    )
}

/// A PodDisruptionBudget over the pods with `label`, given as `KEY=VALUE`.
pub fn budget(namespace: &str, name: &str, label: &str, max_unavailable: u32) -> Value {
    let (key, value) = label.split_once('=').expect("a label is KEY=VALUE");
    json!({
        "apiVersion": "policy/v1",
        "kind": "PodDisruptionBudget",
        "metadata": {"namespace": namespace, "name": name},
        "spec": {"maxUnavailable": max_unavailable, "selector": {"matchLabels": {key: value}}},
    })
}

fn workload(api_version: &str, kind: &str, pod: Pod, extra: Value) -> Value {
    let mut pod = Value::from(pod);
    let metadata =
        json!({"namespace": pod["metadata"]["namespace"], "name": pod["metadata"]["name"]});
    let own = json!({"workload": metadata["name"]});
    merge(&mut pod["metadata"], json!({"name": null, "namespace": null, "labels": own}));
    let mut spec = json!({"selector": {"matchLabels": own}, "template": {"metadata": pod["metadata"], "spec": pod["spec"]}});
    merge(&mut spec, extra);
    json!({"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": spec})
}
