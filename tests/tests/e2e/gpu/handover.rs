//! `wait --for clear` and `handover` go by the verdict of `verify`.

use reserve_tests::{Action, Cluster, Outcome, Proxy, Value, eventually, json, objects::node};

use super::{PROBE, busy, cluster_with, idle, probe_pods, reading, report};

fn records(cluster: &Cluster) -> Vec<Value> {
    cluster.get("nres", "leaving")["status"]["handovers"].as_array().cloned().unwrap_or_default()
}

fn state(cluster: &Cluster) -> Value {
    cluster.reserve("status leaving -o json").json()["reservations"][0]["nodes"][0]["state"].take()
}

#[test]
fn wait_returns_once_the_last_process_has_ended() {
    let cluster = cluster_with(&["n1"]);
    cluster.reserve("cordon leaving --nodes n1").expect(0);
    cluster.kubelet().set_logs("n1", &busy());
    let proxy = Proxy::start(&cluster, |_| Action::Pass);
    let line = format!("wait leaving --for clear {PROBE} --timeout 2m");
    let child = proxy.reserve_command(&line).spawn().unwrap();
    let probes = || proxy.requests().iter().filter(|seen| seen.method == "DELETE").count();
    eventually("the first probe to be over", || probes() > 0);
    cluster.kubelet().set_logs("n1", &idle());
    Outcome::wait(child).expect(0).says("node/n1 is clear");
    assert!(probes() > 1 && probe_pods(&cluster).is_empty());
}

#[test]
fn wait_probes_ever_less_often_though_its_own_pods_come_and_go() {
    let cluster = cluster_with(&["n1"]);
    cluster.reserve("cordon leaving --nodes n1").expect(0);
    cluster.kubelet().set_logs("n1", &busy());
    let proxy = Proxy::start(&cluster, |_| Action::Pass);
    proxy
        .reserve(&format!("wait leaving --for clear {PROBE} --timeout 13s"))
        .expect(3)
        .says("busy: 1 process");
    let probes = proxy.requests().iter().filter(|seen| seen.method == "POST").count();
    assert!(probes <= 4, "{probes} probes");
}

#[test]
fn wait_times_out_in_the_middle_of_a_probe_and_removes_its_pod() {
    let cluster = cluster_with(&["n1"]);
    cluster.reserve("cordon leaving --nodes n1").expect(0);
    cluster.kubelet().set_hang("n1");
    let waited = cluster.reserve(&format!("wait leaving --for clear {PROBE} --timeout 2s -o json"));
    assert_eq!(waited.expect(3).json()["nodes"][0]["reached"], false);
    assert!(probe_pods(&cluster).is_empty());
}

#[test]
fn handover_records_clear_nodes_only_and_withdraws_what_is_disproved() {
    let cluster = cluster_with(&["busy", "idle", "odd"]);
    cluster.reserve("cordon leaving --nodes busy,idle,odd").expect(0);
    cluster.kubelet().set_logs("busy", &busy());
    cluster.kubelet().set_logs("odd", &reading(&report(18000, "")));
    let handover = |flags: &str| cluster.reserve(&format!("handover leaving {PROBE} {flags}"));
    handover("--nodes busy").expect(3).says("GPUs busy: 1 process");
    handover("--nodes odd").expect(4).says("18000 MiB in use");
    assert!(records(&cluster).is_empty());

    assert_eq!(handover("-o name").expect(3).stdout, "node/idle\n");
    let [record] = &records(&cluster)[..] else { panic!("{:?}", records(&cluster)) };
    assert_eq!(record["uid"], cluster.get("node", "idle")["metadata"]["uid"]);
    assert!(record["evidence"].to_string().contains("1 GPU seen, no process"), "{record}");

    cluster.kubelet().set_logs("idle", &busy());
    assert_eq!(handover("--nodes idle -o name").expect(3).stdout, "");
    assert!(records(&cluster).is_empty());
}

#[test]
fn the_evidence_of_a_node_does_not_count_for_a_new_one_of_its_name() {
    let cluster = cluster_with(&["n1"]);
    cluster.reserve("cordon leaving --nodes n1").expect(0);
    let handover = || cluster.reserve(&format!("handover leaving {PROBE} -o json"));
    handover().expect(0);
    assert_eq!(state(&cluster), "handedOver");
    cluster.delete("node", "n1");
    assert_eq!(handover().expect(0).json()["nodes"][0]["result"], "earlier");

    // Not Ready is also how a node looks that was signed off and then switched off.
    cluster.add_node(node("n1").gpus(1).not_ready());
    cluster.reserve("sync").expect(0);
    assert_eq!(state(&cluster), "empty");
    assert_eq!(handover().expect(4).says("not Ready").json()["nodes"][0]["handedOver"], false);
}

#[test]
fn wait_does_not_hold_out_for_a_node_that_was_handed_over_and_switched_off() {
    let cluster = cluster_with(&["n1", "n2"]);
    cluster.reserve("cordon leaving --nodes n1,n2").expect(0);
    cluster.reserve(&format!("handover leaving --nodes n1 {PROBE}")).expect(0);
    let off = json!({"conditions": [{"type": "Ready", "status": "Unknown"}]});
    cluster.patch_status("node", "n1", off);
    cluster
        .reserve(&format!("wait leaving --for clear {PROBE} --timeout 2m"))
        .expect(0)
        .says("node/n2 is clear")
        .never_says("node/n1");
}

#[test]
fn the_next_command_is_for_the_same_cluster_and_the_same_route() {
    let cluster = cluster_with(&["n1"]);
    cluster.reserve("cordon leaving --nodes n1").expect(0);
    let aim = format!("--server {} --as ops --as-group system:masters", cluster.server());
    let route =
        "--probe --probe-image mirror.example.org/sh -n probes --idle-memory 1Gi --agent a,b";
    let next = |line: String| {
        let line = format!("{line} {aim} --token {} -o json", cluster.token());
        cluster.reserve(&line).expect(0).json()["next"].take()
    };
    assert_eq!(
        next(format!("wait leaving --for clear {route}")),
        format!("kubectl reserve handover leaving {route} {aim}")
    );
    assert_eq!(next(format!("handover leaving {route}")), format!("kubectl delete node n1 {aim}"));
}
