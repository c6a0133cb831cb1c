//! What is refused before any write, and what is only warned of.

use reserve_tests::{
    Webhook, eventually, json,
    objects::{daemon_set, node, pod},
};

use super::*;

#[test]
fn a_taint_that_would_strand_a_gpu_driver_is_refused_with_the_toleration_to_add() {
    let site = Site::with_nodes(&["n1"]);
    let driver = pod("gpu-operator", "nvidia-driver-daemonset")
        .tolerate(json!({"key": "nvidia.com/gpu", "operator": "Exists"}));
    site.create(daemon_set(driver));
    let words =
        ["gpu-operator/nvidia-driver-daemonset", "ClusterPolicy", "--accept-risk StrandsDaemonSet"];
    site.refuses("taint r --nodes n1 -A", &[&words[..], &["nodereserve.dev/reserved"]].concat());
    site.refuses("taint r --nodes n1 --close", &[&words[..], &["nodereserve.dev/closed"]].concat());
    site.ok("cordon c --nodes n1").never_says("nvidia-driver");
    site.ok("taint r --nodes n1 -A --accept-risk StrandsDaemonSet").says("nvidia-driver");
}

#[test]
fn a_node_that_is_dedicated_already_is_refused_and_so_are_the_others() {
    let site = Site::with_nodes(&["n1", "n2"]);
    site.ok("taint first --nodes n1 -n team-a");
    site.refuses(
        "taint second --nodes n1,n2 -n team-b",
        &["Reservation first", "n1", "release first"],
    );
}

#[test]
fn a_key_that_has_someone_elses_value_is_refused() {
    let site = Site::of([node("n1"), node("n2").taint("team=theirs:NoSchedule")]);
    site.refuses(
        "taint r --nodes n1,n2 -A --taint team=ours:NoSchedule",
        &["n2", "team=theirs", "--taint"],
    );
}

#[test]
fn each_risk_is_refused_until_that_very_risk_is_accepted() {
    let site = Site::of([node("n1"), node("master").control_plane()]);
    for (line, risk, cause) in [
        ("cordon r --nodes master", "ControlPlane", "control plane"),
        ("cordon r --nodes n1,open", "LastNode", "No open node"),
        ("taint r --nodes n1 -A --duration 1h", "NoController", "end time"),
        ("cordon r --nodes n1 --start +1h", "NoController", "start time"),
        ("cordon r --nodes n1 --end +1h --accept-risk NoController", "Reopens", "--empty-by"),
    ] {
        let remedy = format!("--accept-risk {risk}");
        site.refuses(&format!("{line} --accept-risk StrandsDaemonSet"), &[cause, &remedy]);
        site.ok(&format!("{line} {remedy}")).says(cause);
        site.ok("release r");
    }
}

#[test]
fn a_control_plane_node_that_joins_a_pool_later_is_skipped() {
    let site = Site::of([node("n1").label("pool", "a")]);
    site.ok("taint r -l pool=a -A");
    site.add_node(node("master").control_plane().label("pool", "a"));
    site.ok("sync");
    site.ok("taint r --reason edited");
    assert!(site.holders("master").is_empty());
}

#[test]
fn lesser_dangers_are_warned_of_with_their_remedy() {
    let site = Site::of([
        node("plain"),
        node("openshift").annotation("machineconfiguration.openshift.io/state", "Done"),
        node("scaled").label("karpenter.sh/nodepool", "default"),
        node("large").cpu("1000"),
    ]);
    site.create(daemon_set(pod("logging", "collector")));
    site.run([managed("team-b", "heavy").requests("900", "1Gi").on("large")]);
    for (line, words) in [
        ("taint r --nodes plain -A", ["logging/collector", "toleration"]),
        ("taint r --nodes plain -A", ["webhook is not installed", "nodereserve.dev/reserved"]),
        ("cordon r --nodes openshift", ["stalls updates", "--close"]),
        ("cordon r --nodes scaled", ["autoscaler", "taint -l"]),
        ("cordon r --nodes large", ["Too little room", "CPU"]),
    ] {
        let plan = site.report(&format!("{line} --dry-run"), 0);
        let warns = |warning: &Value| words.iter().all(|word| text(warning).contains(word));
        assert!(items(&plan["warnings"]).iter().any(warns), "{line}: {:#}", plan["warnings"]);
    }
    site.delete("pod", "team-b/heavy");
    eventually("a harmless change to draw no warning", || {
        site.report("cordon r --nodes plain --dry-run", 0)["warnings"] == json!([])
    });
}

#[test]
fn with_the_webhook_an_end_is_no_risk_and_a_key_that_the_chart_lacks_is_named() {
    let site = Site::with_nodes(&["n1", "n2"]);
    let _webhook = Webhook::start(&site);
    eventually("the controller to lead", || {
        site.reserve("taint a --nodes n1 -n team-a --duration 1h").code == 0
    });
    assert_eq!(site.report("taint a", 0)["warnings"], json!([]));
    site.ok("taint b --nodes n2 -n team-a --taint site/own=1:NoSchedule")
        .says("site/own is not in the chart's taintKeys");
}
