//! Nodes other than one NVIDIA card, on a real control plane.

use reserve_tests::objects::{Node, node};

use super::{PROBE, cluster_with, idle, judged, reading, report};

#[track_caller]
fn check(node: Node, output: &str, flags: &str, verdict: &str, reason: &str) {
    let cluster = cluster_with(&[]);
    cluster.add_node(node);
    cluster.kubelet().set_logs("n1", output);
    let outcome = cluster.reserve(&format!("verify --nodes n1 {PROBE} {flags} -o json"));
    judged(&outcome, "n1", verdict, reason);
}

fn idle_mi300() -> String {
    let spare: String = (129..136).map(|n| format!("device /dev/dri/renderD{n} - -\n")).collect();
    format!(
        "reserve-probe 1\ncanary\ndevice /dev/dri/renderD128 0x1002 296747008\n{spare}smi-absent\nreserve-probe end\n"
    )
}

fn held_by(program: &str) -> String {
    let lines = format!(
        "canary\nhandle 7 /dev/nvidia0\ncgroup 7 0::/system.slice/m.service\ncomm 7 {program}"
    );
    idle().replace("canary", &lines)
}

#[test]
fn one_mi300_of_eight_is_unknown() {
    let node = node("n1").resource("amd.com/gpu", "8");
    check(node, &idle_mi300(), "--idle-memory 512Mi", "unknown", "1 of 8");
}

#[test]
fn an_mi300_at_rest_is_clear() {
    check(node("n1").resource("amd.com/gpu", "1"), &idle_mi300(), "", "clear", "283 MiB");
}

#[test]
fn an_idle_gb10_is_clear() {
    let named = "<product_name>NVIDIA GB10</product_name><processes>";
    let report = report(1, "").replace("1 MiB", "N/A").replace("<processes>", named);
    check(node("n1").gpus(1), &reading(&report), "", "clear", "processes and handles");
}

#[test]
fn an_idle_gpu_that_is_offered_ten_times_is_clear() {
    let node = node("n1").gpus(10).label("nvidia.com/gpu.replicas", "1");
    let node = node.annotation("hami.io/node-nvidia-register", r#"[{"id":"GPU-a1","count":10}]"#);
    check(node, &idle(), "", "clear", "1 GPU seen");
}

#[test]
fn a_known_monitor_leaves_a_node_clear() {
    check(node("n1").gpus(1), &held_by("system-probe"), "", "clear", "no tenant");
}

#[test]
fn a_monitor_that_the_user_names_leaves_a_node_clear() {
    check(node("n1").gpus(1), &held_by("c"), "--agent a --agent b,c", "clear", "no tenant");
}
