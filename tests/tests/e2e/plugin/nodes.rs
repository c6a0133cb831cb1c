//! What `taint`, `cordon`, `release` and `sync` do to nodes.

use reserve_tests::{
    Action, Api, Cluster, Proxy, Webhook, eventually, json,
    objects::{node, pod},
};

use super::*;

#[test]
fn reserving_and_releasing_leaves_a_node_exactly_as_it_was() {
    let site = Site::of([
        node("n1"),
        node("n2")
            .taint("theirs=1:PreferNoSchedule")
            .annotation("cluster-autoscaler.kubernetes.io/scale-down-disabled", "true"),
        node("n3").cordoned().label("rack", "7").annotation("karpenter.sh/do-not-disrupt", "false"),
    ]);
    let before = site.marks();
    for (command, taints, cordoned) in [
        ("taint r -n team-a", &["nodereserve.dev/reserved=r:NoSchedule"][..], false),
        (
            "taint r -A --taint a=1:NoSchedule --taint b:NoSchedule",
            &["a=1:NoSchedule", "b:NoSchedule"],
            false,
        ),
        ("taint r --close", &[CLOSED], false),
        ("cordon r", &[], true),
    ] {
        site.ok(&format!("{command} --nodes n[1-3]"));
        assert_eq!(site.taints("n1"), taints, "{command}");
        assert_eq!(site.is_cordoned("n1"), cordoned, "{command}");
        assert_eq!(site.holders("n3"), ["r"], "{command}");
        site.ok("release r");
        assert_eq!(site.marks(), before, "{command}");
        assert!(site.try_get("nres", "r").is_none());
    }
}

#[test]
fn the_scheduler_keeps_a_pod_off_a_reserved_node_until_it_is_released() {
    let site = Site::with_nodes(&["n1"]);
    site.ok("taint r --nodes n1 -n team-a");
    // A watch is ordered: a scheduler that has seen this label has seen the taint.
    site.merge_patch("node", "n1", json!({"metadata": {"labels": {"seen": "yes"}}}));
    site.create(pod("team-b", "web").spec(json!({"nodeSelector": {"seen": "yes"}})));
    assert_eq!(site.scheduled("team-b", "web"), None);
    site.ok("release r");
    assert_eq!(site.running("team-b", "web"), "n1");
}

#[test]
fn a_cordon_that_someone_lifts_is_reported_and_replaced_by_a_taint() {
    let site = Site::with_nodes(&["n1"]);
    let before = site.marks();
    site.ok("cordon r --nodes n1");
    site.kubectl("uncordon n1").expect(0);
    assert_eq!(site.states("r", 3), ["n1 drifted"]);
    site.reserve("status").expect(3).says("lifted").says("kubectl reserve sync");
    site.ok("sync");
    assert_eq!((site.taints("n1"), site.is_cordoned("n1")), (vec![CLOSED.into()], false));
    assert_eq!(site.states("r", 0), ["n1 empty"]);
    site.ok("release r");
    assert_eq!(site.marks(), before);
}

#[test]
fn someone_elses_cordon_outlasts_two_reservations() {
    let site = Site::with_nodes(&["n1"]);
    site.kubectl("cordon n1").expect(0);
    let before = site.marks();
    for line in ["cordon a --nodes n1", "cordon a --nodes n1", "cordon b --nodes n1"] {
        site.ok(line);
    }
    site.ok("release a").says("b also holds");
    site.ok("release b").says("adopted");
    assert_eq!(site.marks(), before);
}

#[test]
fn our_cordon_stays_until_its_last_holder_is_released() {
    let site = Site::with_nodes(&["n1"]);
    site.ok("taint team --nodes n1 -n team-a");
    site.ok("cordon a --nodes n1");
    site.ok("cordon b --nodes n1");
    site.ok("release a");
    assert!(site.is_cordoned("n1"));
    site.ok("release b");
    assert!(!site.is_cordoned("n1"));
    assert_eq!(site.holders("n1"), ["team"]);
}

#[test]
fn a_taint_added_between_our_read_and_our_write_survives() {
    let site = Site::with_nodes(&["n1"]);
    let mut theirs = Vec::new();
    for (line, key) in [("taint r --nodes n1 -A", "first"), ("release r", "second")] {
        let taint = json!({"key": key, "effect": "NoExecute", "timeAdded": "2020-01-02T03:04:05Z"});
        theirs.push(taint.clone());
        let (api, mut taint) = (Api::clone(&site), Some(taint));
        let proxy = Proxy::start(&site, move |seen| {
            if let Some(taint) = taint.take_if(|_| seen.method == "PATCH") {
                let mut taints = items(&api.get("node", "n1")["spec"]["taints"]).to_vec();
                taints.push(taint);
                api.merge_patch("node", "n1", json!({"spec": {"taints": taints}}));
            }
            Action::Pass
        });
        proxy.reserve(line).expect(0);
        assert_eq!(site.holders("n1").is_empty(), key == "second");
    }
    assert_eq!(site.get("node", "n1")["spec"]["taints"], json!(theirs));
}

#[test]
fn an_end_that_passes_without_a_controller_is_overdue_until_one_is_back() {
    let site = Site::with_nodes(&["n1"]);
    let before = site.marks();
    site.ok("taint r --nodes n1 -A --duration 1h --accept-risk NoController");
    let past = json!({"startTime": in_seconds(-7200), "endTime": in_seconds(-60)});
    site.merge_patch("nres", "r", json!({"spec": past}));
    assert_eq!(site.report("status r", 3)["reservations"][0]["phase"], "overdue");
    let _controller = Webhook::options().unregistered().start(&site);
    eventually("the node to be freed", || site.marks() == before);
    assert_eq!(site.report("status r", 0)["reservations"][0]["phase"], "ended");
}

#[test]
fn a_taint_that_only_the_chosen_nodes_carry_is_adopted_and_outlasts_the_release() {
    let pool = |name| node(name).taint("pool=dask:NoSchedule");
    let site = Site::of([pool("n1"), pool("n2")]);
    let before = site.marks();
    site.ok("taint r --nodes n1,n2 -n dask");
    assert_eq!(site.taints("n1"), ["pool=dask:NoSchedule"]);
    assert_eq!(site.spec("r")["strangerPolicy"], "Steer");
    assert!(text(&site.report("release r", 0)["stays"][0]).contains("pool=dask"));
    assert_eq!(site.marks(), before);

    site.ok("taint r --nodes n1 -n dask").says("pool=dask:NoSchedule also keeps");
    assert_eq!(site.taints("n1").len(), 2, "n2 carries it too, so it is not the reservation's");
    site.ok("release r");

    site.ok("taint r --nodes n1,n2 -n dask");
    site.ok("release r --nodes n1 --remove-adopted");
    assert_eq!((site.taints("n1").len(), site.taints("n2").len()), (0, 1));
    site.ok("release r --remove-adopted");
    assert!(site.taints("n2").is_empty());
}

#[test]
fn a_pool_at_zero_needs_its_taint_and_sync_holds_the_nodes_that_join() {
    let site = Site::with_nodes(&[]);
    site.refuses("taint r -l pool=dask -n dask", &["no node matches", "--taint"]);
    site.refuses("cordon r -l pool=dask", &["no node matches"]);
    site.ok("taint r -l pool=dask -n dask --taint pool=dask:NoSchedule");
    assert_eq!(site.spec("r")["strangerPolicy"], "Steer");
    site.add_node(node("n1").label("pool", "dask"));
    assert_eq!(site.states("r", 3), ["n1 drifted"]);
    assert_eq!(column(&site.report("sync", 0)["nodes"], "name"), ["n1"]);
    assert_eq!(site.taints("n1"), ["pool=dask:NoSchedule"]);
    let annotations = site.get("node", "n1")["metadata"]["annotations"].to_string();
    assert!(!annotations.contains("scale-down-disabled"), "a pool must be free to shrink");
    assert_eq!(site.report("sync", 0)["nodes"], json!([]));
    site.refuses("release r --nodes n1", &["selector", "labels"]);
}

#[test]
fn dry_runs_write_nothing_and_show_what_the_real_run_does() {
    let site = Site::with_nodes(&["n1", "n2"]);
    site.ok("cordon held --nodes n2");
    site.kubectl("uncordon n2").expect(0);
    for line in ["sync", "taint r --nodes n1 -A", "cordon c --nodes n1", "release held"] {
        let before = site.versions();
        let proxy = Proxy::start(&site, |_| Action::Pass);
        let client = proxy.reserve(&format!("{line} --dry-run -o json")).expect(0).json();
        assert!(!proxy.requests().iter().any(|seen| seen.is_write()), "{line}");
        let server = site.report(&format!("{line} --dry-run=server"), 0);
        assert_eq!(site.versions(), before, "{line}");
        let real = site.report(line, 0);
        assert_eq!(items(&real["nodes"]).len(), 1, "{line}");
        assert_eq!((&client["nodes"], &server["nodes"]), (&real["nodes"], &real["nodes"]));
    }
}

#[test]
fn the_yaml_of_a_dry_run_can_be_applied() {
    let site = Site::with_nodes(&["n1"]);
    site.ok("cordon installs-the-crd --nodes n1");
    site.ok("release installs-the-crd");
    let line = "taint r --nodes n1 -n spark,on --for spark-executor --taint k=007:NoSchedule \
                --pod-selector 'tier in (1e3,no),!x' --protect class/a=1_000 --reason 'a: #1' --contact 12:30";
    let file = site.sandbox().write("r.yaml", site.ok(&format!("{line} --dry-run -o yaml")).stdout);
    site.kubectl(&format!("apply --validate=strict -f {}", file.display())).expect(0);
    site.ok("sync");
    assert_eq!(site.taints("n1"), ["k=007:NoSchedule"]);
    assert_eq!(site.report(line, 0)["action"], "unchanged");
}

#[test]
fn the_crd_is_created_when_missing_and_never_replaced() {
    let cluster = Cluster::bare();
    for name in ["n1", "open"] {
        cluster.add_node(node(name));
    }
    let crd = "nodereservations.nodereserve.dev";
    for line in [
        "status",
        "sync",
        "release --all",
        "rank --nodes n1",
        "blockers --nodes n1",
        "cordon r --nodes n1 --dry-run",
        "cordon r --nodes n1 --dry-run=server",
    ] {
        cluster.reserve(line).expect(0);
    }
    assert!(cluster.try_get("crd", crd).is_none());
    cluster.reserve("cordon r --nodes n1").expect(0).says("Created").says(crd);
    let newer = json!([{"op": "add", "path": "/spec/names/shortNames/-", "value": "newer"}]);
    let stored = cluster.merge_patch("crd", crd, newer);
    cluster.reserve("cordon s --nodes n1").expect(0).never_says(crd);
    assert_eq!(cluster.get("crd", crd)["spec"], stored["spec"]);
}

#[test]
fn release_frees_some_nodes_a_deleted_reservation_or_everything() {
    let site = Site::with_nodes(&["n1", "n2", "n3", "n4"]);
    let before = site.marks();
    site.ok("cordon a --nodes n1,n2");
    site.ok("taint b --nodes n3 -A");
    site.ok("taint c --nodes n4 --close");

    site.refuses("release a --nodes n3", &["does not have n3", "n1, n2"]);
    site.ok("release a --nodes node/n1");
    assert_eq!(site.spec("a")["nodes"]["names"], json!(["n2"]));
    assert_eq!((site.is_cordoned("n1"), site.is_cordoned("n2")), (false, true));

    site.delete("nres", "b");
    site.delete("nres", "c");
    site.reserve("status b").expect(3).says("kubectl reserve release b");
    site.ok("release b");
    assert_eq!((site.taints("n3").len(), site.taints("n4").len()), (0, 1));

    assert_eq!(site.report("release --all", 0)["deleted"], json!(["a"]));
    assert_eq!(site.marks(), before);
}

#[test]
fn release_lists_the_pods_that_still_require_its_nodes() {
    let site = Site::with_nodes(&["n1"]);
    let _webhook = Webhook::start(&site);
    site.ok("taint r --nodes n1 -n team-a --placement require");
    let worker = pod("team-a", "worker");
    eventually("the webhook to place pods", || {
        site.dry_run(worker.clone()).ok()["spec"]["affinity"].is_object()
    });
    site.create(worker);
    assert_eq!(site.running("team-a", "worker"), "n1");
    assert!(text(&site.report("release r", 0)["stays"][0]).contains("team-a/worker"));
}
