//! Verdicts and exit codes on a real control plane.

use reserve_tests::{
    Action, Proxy, eventually, json,
    objects::{Pod, daemon_set, node, pod},
};

use super::{
    PROBE, busy, cluster_with, grant_probing, idle, judged, probe_pods, reading, report, rule,
};

#[test]
fn each_verdict_has_its_exit_code_and_busy_outranks_unknown() {
    let cluster = cluster_with(&["idle", "busy", "odd"]);
    cluster.kubelet().set_logs("busy", &busy());
    cluster.kubelet().set_logs("odd", &reading(&report(18000, "")));
    let verify = |nodes: &str, flags: &str| {
        cluster.reserve(&format!("verify --nodes {nodes} {PROBE} {flags}"))
    };
    verify("idle,open", "").expect(0).says("2 clear");
    verify("idle,odd", "").expect(4).says("1 clear, 1 unknown");
    verify("busy", "-o wide").expect(3).says("python").never_says("hunter2");
    assert_eq!(verify("idle,busy,odd", "-o name").expect(3).stdout, "node/idle\n");

    let all = verify("idle,busy,odd,open", "-o json").expect(3);
    judged(&all, "idle", "clear", "1 GPU seen, no process");
    judged(&all, "open", "clear", "no sign of a GPU");
    judged(&all, "odd", "unknown", "18000 MiB in use");
    assert_eq!(judged(&all, "busy", "busy", "1 process")["processes"][0]["pid"], 7);
    assert!(probe_pods(&cluster).is_empty());
}

#[test]
fn a_node_that_hangs_or_is_down_does_not_hold_up_the_others() {
    let cluster = cluster_with(&["hung", "idle"]);
    cluster.add_node(node("down").gpus(1).not_ready());
    cluster.kubelet().set_hang("hung");
    let outcome = cluster
        .reserve(&format!("verify --nodes down,hung,idle {PROBE} --timeout 8s -o json"))
        .expect(4);
    judged(&outcome, "hung", "unknown", "no answer in 8s (its pod was Running)");
    judged(&outcome, "down", "unknown", "not Ready");
    judged(&outcome, "idle", "clear", "1 GPU seen");
    assert!(probe_pods(&cluster).is_empty());
}

#[test]
fn a_log_that_is_cut_off_huge_or_out_of_reach_is_unknown() {
    let cluster = cluster_with(&["cut", "huge", "far"]);
    cluster.kubelet().set_logs("cut", &idle().replace("reserve-probe end\n", ""));
    cluster.kubelet().set_logs("huge", &(idle() + &"\n".repeat(8 << 20)));
    cluster.kubelet().set_unreachable("far");
    let outcome =
        cluster.reserve(&format!("verify --nodes cut,huge,far {PROBE} -o json")).expect(4);
    judged(&outcome, "cut", "unknown", "cut off");
    judged(&outcome, "huge", "unknown", "more than 8 MiB");
    judged(&outcome, "far", "unknown", "cannot read the probe pod");
    assert!(probe_pods(&cluster).is_empty());
}

/// Says so where the test is skipped.
fn has_dra(cluster: &reserve_tests::Cluster) -> bool {
    let served = cluster.request("GET", "/apis/resource.k8s.io/v1", None).is_ok();
    if !served {
        reserve_tests::skip::skip("dra", "it needs Kubernetes 1.34");
    }
    served
}

#[test]
fn a_list_that_is_refused_is_never_taken_for_an_empty_one() {
    let cluster = cluster_with(&["n1"]);
    if !has_dra(&cluster) {
        return;
    }
    grant_probing(&cluster, "ada");
    cluster.grant("ada", json!([rule("", &["nodes"], &["list"])]));
    for (reason, next) in [
        ("its pods could not be listed", rule("", &["pods"], &["list"])),
        ("resourceclaims", rule("resource.k8s.io", &["resourceclaims"], &["list"])),
        ("resourceslices", rule("resource.k8s.io", &["resourceslices"], &["list"])),
    ] {
        let outcome =
            cluster.reserve(&format!("verify --nodes n1,open {PROBE} --as ada -o json")).expect(4);
        for name in ["n1", "open"] {
            judged(&outcome, name, "unknown", reason);
        }
        cluster.grant("ada", json!([next]));
    }
    cluster.reserve(&format!("verify --nodes n1,open {PROBE} --as ada")).expect(0);
}

#[test]
fn a_claim_that_the_scheduler_allocated_keeps_its_node_busy() {
    let cluster = cluster_with(&[]);
    if !has_dra(&cluster) {
        return;
    }
    cluster.add_node(node("dra"));
    cluster.kubelet().set_logs("dra", &idle());
    let create = |kind: &str, metadata, spec| {
        cluster.create(json!({"apiVersion": "resource.k8s.io/v1", "kind": kind, "metadata": metadata, "spec": spec}))
    };
    let pool = json!({"name": "dra", "generation": 1, "resourceSliceCount": 1});
    let slice = json!({"driver": "gpu.nvidia.com", "nodeName": "dra", "pool": pool, "devices": [{"name": "gpu-0"}]});
    create("ResourceSlice", json!({"name": "dra"}), slice);
    create("DeviceClass", json!({"name": "gpu.nvidia.com"}), json!({}));
    let verify = || cluster.reserve(&format!("verify --nodes dra,open {PROBE} -o json"));
    judged(&verify().expect(0), "dra", "clear", "1 GPU seen");

    let request = json!({"name": "gpu", "exactly": {"deviceClassName": "gpu.nvidia.com"}});
    create(
        "ResourceClaim",
        json!({"namespace": "lab", "name": "one"}),
        json!({"devices": {"requests": [request]}}),
    );
    cluster.create(
        pod("lab", "train")
            .spec(json!({"resourceClaims": [{"name": "gpu", "resourceClaimName": "one"}]})),
    );
    assert_eq!(cluster.running("lab", "train"), "dra");
    let outcome = verify().expect(3);
    judged(&outcome, "dra", "busy", "ResourceClaim lab/one holds 1 device");
    judged(&outcome, "open", "clear", "no sign of a GPU");
}

#[test]
fn a_look_alike_of_the_driver_pod_is_never_asked() {
    let cluster = cluster_with(&["n1"]);
    let driver = |namespace, name| -> Pod {
        pod(namespace, name)
            .spec(json!({"hostPID": true}))
            .container(json!({"name": "nvidia-driver-ctr"}))
    };
    let running = |count| {
        eventually("the pods", || {
            cluster.list("pods", "?fieldSelector=status.phase=Running,spec.nodeName=n1").len()
                == count
        })
    };
    let proxy = Proxy::start(&cluster, |seen| match seen.path.contains("/exec") {
        true => Action::Answer(403, None),
        false => Action::Pass,
    });
    let verify = |reason| {
        judged(&proxy.reserve("verify --nodes n1 -o json").expect(4), "n1", "unknown", reason)
    };

    // An owner that is alive keeps the garbage collector from removing the forgery.
    let anchor = cluster.create(driver("a-tenant", "bare").on("n1"));
    let owners = json!([
        {"apiVersion": "apps/v1", "kind": "DaemonSet", "name": "none", "uid": "0", "controller": true},
        {"apiVersion": "v1", "kind": "Pod", "name": "bare", "uid": anchor["metadata"]["uid"]},
    ]);
    cluster.create(
        driver("a-tenant", "forged")
            .on("n1")
            .with(json!({"metadata": {"ownerReferences": owners}})),
    );
    cluster.create(daemon_set(driver("a-tenant", "blind").spec(json!({"hostPID": false}))));
    running(3);
    verify("no NVIDIA driver pod");

    cluster.create(daemon_set(driver("gpu-operator", "driver")));
    running(4);
    verify("cannot exec in gpu-operator/driver-");

    cluster.create(daemon_set(driver("a-tenant", "driver")));
    running(5);
    verify("several pods claim to be the NVIDIA driver");
    assert!(!proxy.requests().iter().any(|seen| seen.path.contains("a-tenant/pods")));
}
