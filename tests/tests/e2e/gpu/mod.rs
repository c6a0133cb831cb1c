//! `verify`, and the commands that act on its verdict. Every GPU reading here is synthetic.

mod capture;
mod handover;
mod hardware;
mod probe_pod;
mod real_node;
#[cfg(target_os = "linux")]
mod script;
mod verdicts;

use reserve_tests::{Cluster, Lease, Outcome, Value, json, objects::node};

const PROBE: &str = "--probe -n probes";

/// A report of one GPU, with `used` MiB taken and these `process_info` elements.
fn report(used: u32, processes: &str) -> String {
    format!(
        "<nvidia_smi_log><attached_gpus>1</attached_gpus><gpu id=\"gpu0\">\
         <fb_memory_usage><used>{used} MiB</used></fb_memory_usage>\
         <processes>{processes}</processes></gpu></nvidia_smi_log>"
    )
}

/// A compute process whose arguments must never be shown.
fn listed(pid: u64) -> String {
    format!(
        "<process_info><pid>{pid}</pid><type>C</type><process_name>python --token=hunter2</process_name>\
         <used_memory>900 MiB</used_memory></process_info>\n"
    )
}

/// What the probe prints around `report`.
fn reading(report: &str) -> String {
    let report = report.replace('\n', "");
    format!("reserve-probe 1\ncanary\nsmi {report}\nsmi-exit 0\nreserve-probe end\n")
}

fn idle() -> String {
    reading(&report(1, ""))
}

fn busy() -> String {
    reading(&report(900, &listed(7)))
}

/// A cluster with a node `open` that has no GPU, and a node with one idle GPU for each of `names`.
fn cluster_with(names: &[&str]) -> Lease {
    let cluster = Cluster::shared();
    cluster.namespace("probes");
    cluster.add_node(node("open"));
    for name in names {
        cluster.add_node(node(name).gpus(1));
        cluster.kubelet().set_logs(name, &idle());
    }
    cluster
}

/// The entry of node `name`, which must have this verdict for this reason.
#[track_caller]
fn judged(outcome: &Outcome, name: &str, verdict: &str, reason: &str) -> Value {
    let report = outcome.json();
    let mut nodes = report["nodes"].as_array().into_iter().flatten();
    let node = nodes.find(|node| node["name"] == name).cloned().unwrap_or_default();
    assert!(
        node["verdict"] == verdict && node["reasons"].to_string().contains(reason),
        "expected {name} to be {verdict} because {reason:?}\n{outcome}"
    );
    node
}

fn probe_pods(cluster: &Cluster) -> Vec<Value> {
    cluster.list("pods", "?labelSelector=app.kubernetes.io/name=reserve-probe")
}

fn rule(group: &str, resources: &[&str], verbs: &[&str]) -> Value {
    json!({"apiGroups": [group], "resources": resources, "verbs": verbs})
}

/// The RBAC that docs/verify.md gives for both routes.
fn grant_reading(cluster: &Cluster, user: &str) {
    let rules = [
        rule("", &["nodes", "pods"], &["list"]),
        rule("resource.k8s.io", &["resourceclaims", "resourceslices"], &["list"]),
    ];
    cluster.grant(user, json!(rules));
}

/// The RBAC that docs/verify.md gives for `--probe`.
fn grant_probing(cluster: &Cluster, user: &str) {
    let rules =
        [rule("", &["pods"], &["create", "get", "delete"]), rule("", &["pods/log"], &["get"])];
    cluster.grant_in("probes", user, json!(rules));
}
