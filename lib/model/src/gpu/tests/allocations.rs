//! What the API alone says.

use super::{Verdict::*, *};
use crate::samples::read;

fn asking(resource: &str, count: &str) -> Value {
    json!({"spec": {"containers": [{"resources": {"limits": {resource: count}}}]}})
}

fn claim(device: Value) -> ResourceClaim {
    let device = merged(json!({"driver": "gpu.nvidia.com", "pool": "n1"}), device);
    let status =
        json!({"allocation": {"devices": {"results": [device]}}, "reservedFor": [{"uid": TENANT}]});
    read(json!({"metadata": {"namespace": "lab", "name": "c"}, "status": status}))
}

#[test]
fn an_idle_pod_that_holds_any_accelerator_is_busy() {
    for resource in [
        "nvidia.com/gpu",
        "nvidia.com/gpu.shared",
        "nvidia.com/mig-1g.5gb",
        "amd.com/gpu",
        "amd.com/cpx_nps4",
        "gpu.intel.com/i915",
        "gpu.intel.com/xe",
        "habana.ai/gaudi",
    ] {
        let scene = Scene::gpus(1).with(tenant(asking(resource, "1")));
        scene.judge(idle()).is(Busy, &format!("pod team-b/p holds 1 {resource}"));
    }
}

#[test]
fn a_zero_request_a_finished_pod_and_a_monitor_hold_nothing() {
    for pod in [
        asking("nvidia.com/gpu", "0"),
        asking("gpu.intel.com/monitoring", "1"),
        merged(asking("nvidia.com/gpu", "1"), json!({"status": {"phase": "Succeeded"}})),
    ] {
        Scene::gpus(1).with(tenant(pod)).judge(idle()).is(Clear, "no pod or claim holds one");
    }
}

#[test]
fn a_claim_counts_by_its_pool_or_its_pod_unless_it_is_for_monitoring_or_no_gpu() {
    let judge =
        |device, pods| Scene { claims: vec![claim(device)], pods, ..Scene::gpus(1) }.judge(idle());
    judge(json!({}), vec![]).is(Busy, "ResourceClaim lab/c holds 1 device");
    judge(json!({"pool": "rack"}), vec![tenant(json!({}))]).is(Busy, "ResourceClaim lab/c");
    for device in
        [json!({"pool": "n2"}), json!({"adminAccess": true}), json!({"driver": "dra.net"})]
    {
        judge(device, vec![]).is(Clear, "no pod or claim");
    }
}

#[test]
fn a_node_whose_gpus_only_dra_offers_is_probed() {
    let slice = read(json!({"spec": {"driver": "gpu.nvidia.com", "nodeName": "n1"}}));
    let scene = Scene {
        slices: vec![slice],
        ..Scene::of(json!({}), json!({"nvidia.com/gpu.present": "true"}))
    };
    assert!(scene.evidence().needs_probe());
    scene.judge(idle()).is(Clear, "1 GPU seen");
    scene.judge(without_smi("")).is(Unknown, "nvidia-smi was not found");
}

#[test]
fn a_node_with_no_sign_of_a_gpu_is_clear_and_says_so() {
    let scene = Scene::of(json!({}), json!({"nvidia.com/gpu.present": "false"}));
    assert!(!scene.evidence().needs_probe());
    scene.evidence().judge_unprobed(None).is(Clear, "no sign of a GPU");
}

#[test]
fn a_node_with_any_sign_of_a_gpu_is_never_clear_without_a_probe() {
    let driver = daemon(json!({"spec": {"containers": [{"name": "nvidia-driver-ctr"}]}}));
    for scene in [Scene::gpus(1), Scene::gpus(0), Scene::of(json!({}), json!({})).with(driver)] {
        assert!(scene.evidence().needs_probe());
        assert_eq!(scene.evidence().judge_unprobed(None).verdict, Unknown);
    }
}

#[test]
fn gpu_labels_with_zero_capacity_are_unknown() {
    let label = |key: &str| Scene::of(json!({}), json!({key: "true"}));
    for scene in
        [Scene::gpus(0), label("nvidia.com/gpu.present"), label("cloud.google.com/gke-accelerator")]
    {
        scene.judge(idle()).is(Unknown, "no GPU capacity");
    }
}

#[test]
fn a_node_that_is_not_ready_is_not_probed_and_not_clear() {
    let terminating = json!({"metadata": {"deletionTimestamp": "2027-01-11T08:00:00Z"}});
    let stuck = tenant(merged(asking("nvidia.com/gpu", "1"), terminating));
    for (mut scene, verdict) in [
        (Scene::gpus(1), Unknown),
        (Scene::of(json!({}), json!({})), Unknown),
        (Scene::gpus(1).with(stuck), Busy),
    ] {
        scene.node.status.conditions.ready = false;
        assert!(!scene.evidence().needs_probe());
        scene.evidence().judge_unprobed(None).is(verdict, "not Ready");
    }
}

#[test]
fn a_list_that_could_not_be_read_is_unknown() {
    let scene = Scene { unread: vec!["claims are forbidden".into()], ..Scene::gpus(1) };
    scene.judge(idle()).is(Unknown, "claims are forbidden");
}
