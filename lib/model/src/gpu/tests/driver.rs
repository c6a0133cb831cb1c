//! Which pod may answer for a node.

use super::*;
use crate::gpu::driver_containers;

fn chosen(labels: Value, containers: &[&str], extra: Value) -> Option<String> {
    let containers: Vec<_> = containers.iter().map(|name| json!({"name": name})).collect();
    let pod = daemon(merged(
        json!({"metadata": {"labels": labels}, "spec": {"containers": containers}}),
        extra,
    ));
    driver_containers(&[pod]).first().map(|(_, container)| container.to_string())
}

#[test]
fn every_way_of_installing_the_driver_is_found() {
    const MAIN: &str = "nvidia-driver-ctr";
    let component = json!({"app.kubernetes.io/component": "nvidia-driver"});
    for (labels, containers, expected) in [
        (json!({"app": "nvidia-driver-daemonset"}), &[MAIN, "nvidia-peermem-ctr"][..], MAIN),
        (
            json!({"app": "nvidia-driver-daemonset-416.94"}),
            &["openshift-driver-toolkit-ctr", MAIN],
            MAIN,
        ),
        (
            merged(component.clone(), json!({"app": "nvidia-gpu-driver-ubuntu22.04-7d9"})),
            &[MAIN],
            MAIN,
        ),
        (component, &["renamed"], "renamed"),
        (json!({}), &[MAIN], MAIN),
    ] {
        assert_eq!(chosen(labels, containers, json!({})).as_deref(), Some(expected));
    }
    assert_eq!(chosen(json!({"app": "nvidia-dcgm-exporter"}), &["exporter"], json!({})), None);
}

#[test]
fn only_a_running_daemon_set_pod_with_host_pid_may_answer() {
    let owned = |api_version, kind, controller| {
        let owner = json!({"apiVersion": api_version, "kind": kind, "controller": controller});
        json!({"metadata": {"ownerReferences": [owner]}})
    };
    for flaw in [
        json!({"spec": {"hostPID": false}}),
        json!({"status": {"phase": "Pending"}}),
        json!({"metadata": {"deletionTimestamp": "2027-01-11T08:00:00Z"}}),
        json!({"metadata": {"ownerReferences": []}}),
        owned("apps/v1", "ReplicaSet", true),
        owned("example.org/v1", "DaemonSet", true),
        owned("apps/v1", "DaemonSet", false),
    ] {
        assert_eq!(chosen(json!({}), &["nvidia-driver-ctr"], flaw.clone()), None, "{flaw}");
    }
}
