//! `drain`.

use reserve_tests::{
    Action, Api, Proxy, eventually, json,
    objects::{deployment, pod},
    signal,
};

use super::*;

fn evictions(proxy: &Proxy) -> usize {
    proxy.requests().iter().filter(|seen| seen.path.ends_with("/eviction")).count()
}

#[test]
fn each_kind_of_loss_needs_its_own_flag() {
    let site = Site::with_nodes(&["n1"]);
    site.ok("cordon r --nodes n1 --protect team-b/class=ds1");
    let pods = [
        managed("team-b", "plain").shared_memory(),
        managed("team-b", "data").empty_dir("tmp", "/tmp"),
        pod("team-b", "bare"),
        notebook("team-b", "work", "ann"),
        managed("team-b", "protected").label("class", "ds1"),
        pod("team-b", "all").label("class", "ds1").empty_dir("tmp", "/tmp"),
        pod("team-b", "static").annotation("kubernetes.io/config.mirror", "1"),
    ];
    site.run(pods.map(|pod| pod.on("n1")));
    let needs = json!(["--include-protected", "--force", "--delete-emptydir-data"]);
    assert_eq!(named(&site.report("drain r --dry-run", 3)["pods"], "all")["needs"], needs);
    for (flags, code, left) in [
        ("", 3, "all bare data protected static work"),
        ("--delete-emptydir-data", 3, "all bare protected static work"),
        ("--force --delete-emptydir-data", 3, "all protected static"),
        ("--include-protected", 3, "all static"),
        ("--include-protected --force --delete-emptydir-data", 0, "static"),
    ] {
        site.reserve(&format!("drain r --yes {flags}")).expect(code);
        assert_eq!(site.pods("team-b").join(" "), left, "after {flags:?}");
    }
}

#[test]
fn nothing_is_evicted_without_yes_in_a_dry_run_or_from_a_node_that_is_not_held() {
    let site = Site::with_nodes(&["n1"]);
    site.run([managed("team-b", "web").on("n1")]);
    site.ok("cordon r --nodes n1");
    site.refuses("drain r", &["no terminal", "--yes"]);
    for flag in ["--dry-run", "--dry-run=server"] {
        assert_eq!(site.report(&format!("drain r --yes {flag}"), 0)["pods"][0]["fate"], "toEvict");
    }
    site.grant(
        "reader",
        json!([{"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "list", "watch"]}]),
    );
    site.reserve("drain r --yes --as reader").expect(1).says("pods/eviction").says("RBAC");
    site.kubectl("uncordon n1").expect(0);
    site.refuses("drain r --yes", &["does not hold n1", "status r"]);
    assert!(site.get("pod", "team-b/web")["metadata"]["deletionTimestamp"].is_null());
}

#[test]
fn only_the_namespaces_and_nodes_that_were_asked_for_are_drained() {
    let site = Site::with_nodes(&["n1", "n2"]);
    site.ok("cordon r --nodes n1,n2");
    site.run([
        managed("team-a", "a1").on("n1"),
        managed("team-a", "a2").on("n2"),
        managed("team-b", "b1").on("n1"),
    ]);
    let drain = site.report("drain r --nodes n1 -n team-a --yes", 3);
    assert_eq!(column(&drain["pods"], "fate"), ["evicted", "skipped"]);
    assert_eq!([site.pods("team-a"), site.pods("team-b")], [["a2"], ["b1"]]);
}

#[test]
fn a_pod_that_tolerates_its_way_back_is_evicted_once_and_its_owner_is_named() {
    let site = Site::with_nodes(&["n1"]);
    let only_n1 = json!({"nodeSelector": {"kubernetes.io/hostname": "n1"}});
    site.create(deployment(pod("team-b", "sticky").tolerate(anything()).spec(only_n1), 1));
    site.await_running("team-b", 1);
    site.ok("cordon r --nodes n1");
    let proxy = Proxy::start(&site, |_| Action::Pass);
    let drain = proxy.reserve("drain r --yes -o json").expect(3).json();
    assert_eq!(column(&drain["pods"], "fate"), ["evicted", "returned"]);
    assert!(column(&drain["pods"][0]["findings"], "kind").contains(&"Returns"));
    assert!(text(&drain["pods"][1]["detail"]).contains("sticky"));
    assert_eq!(evictions(&proxy), 1);
}

#[test]
fn a_retried_eviction_spares_a_new_pod_of_the_same_name() {
    let site = Site::with_nodes(&["n1", "n2"]);
    site.ok("cordon r --nodes n1");
    site.run([managed("team-b", "nb-0").on("n1")]);
    let (api, mut attempts) = (Api::clone(&site), 0);
    let proxy = Proxy::start(&site, move |seen| {
        attempts += usize::from(seen.is_write());
        match attempts {
            1 if seen.is_write() => return Action::Answer(429, Some(1)),
            // The retry is on its way, so only the precondition can save the new pod.
            2 if seen.is_write() => {
                let now = json!({"gracePeriodSeconds": 0});
                api.request("DELETE", &api.path("pod", "team-b/nb-0"), Some(&now)).ok();
                api.create(managed("team-b", "nb-0").on("n2"));
            }
            _ => {}
        }
        Action::Pass
    });
    proxy.reserve("drain r --yes").expect(0);
    assert_eq!(site.running("team-b", "nb-0"), "n2");
    assert!(site.get("pod", "team-b/nb-0")["metadata"]["deletionTimestamp"].is_null());
    assert_eq!(site.states("r", 0), ["n1 empty"]);
}

#[test]
fn a_budget_is_waited_for_by_name_and_a_rerun_carries_on_after_ctrl_c() {
    let site = Site::with_nodes(&["n1", "n2"]);
    site.ok("cordon r --nodes n1,n2");
    site.run(["n1", "n2"].map(|node| managed("team-b", node).label("app", "db").on(node)));
    site.budget("team-b", "db", 1, 1);
    let proxy = Proxy::start(&site, |_| Action::Pass);
    let child = proxy.reserve_command("drain r --yes").spawn().unwrap();
    eventually("one pod to go and the other to be tried again", || {
        site.pods("team-b").len() == 1 && evictions(&proxy) > 2
    });
    signal(child.id(), "INT");
    Outcome::wait(child).expect(130).says("budget db").says("same command again");

    let drain = eventually("a drain that hears from the budget before its time is up", || {
        let drain = site.report("drain r --yes --timeout 1s", 3);
        (drain["pods"][0]["fate"] == "waiting").then_some(drain)
    });
    assert!(text(&drain["pods"][0]["detail"]).contains("budget db"));

    let child = proxy.reserve_command("drain r --yes").spawn().unwrap();
    site.run([managed("team-b", "spare").label("app", "db").on("open")]);
    Outcome::wait(child).expect(0);
    assert_eq!(site.pods("team-b"), ["spare"]);
    assert!(proxy.requests().iter().all(|seen| seen.method != "DELETE"));
}

#[test]
fn a_pod_under_two_budgets_is_reported_and_not_retried_for_ever() {
    let site = Site::with_nodes(&["n1"]);
    site.ok("cordon r --nodes n1");
    site.run([managed("team-b", "db").label("app", "db").on("n1")]);
    for name in ["one", "two"] {
        site.create(reserve_tests::objects::budget("team-b", name, "app=db", 1));
    }
    let drain = site.report("drain r --yes --timeout 0", 3);
    assert!(text(&drain["pods"][0]["detail"]).contains("more than one"));
}

#[test]
fn a_pod_that_becomes_protected_while_it_waits_for_a_budget_is_spared() {
    let site = Site::with_nodes(&["n1"]);
    site.ok("cordon r --nodes n1");
    site.run([managed("team-a", "marked").on("n1"), managed("team-b", "covered").on("n1")]);
    let (api, mut tried) = (Api::clone(&site), Vec::new());
    let proxy = Proxy::start(&site, move |seen| {
        if !seen.is_write() || tried.contains(&seen.path) {
            return Action::Pass;
        }
        tried.push(seen.path.clone());
        if seen.path.contains("marked") {
            let annotations = json!({"cluster-autoscaler.kubernetes.io/safe-to-evict": "false"});
            api.merge_patch(
                "pod",
                "team-a/marked",
                json!({"metadata": {"annotations": annotations}}),
            );
        } else {
            let spec = json!({"mode": "Closed", "nodes": {"names": ["n1"]}, "protect": [{"namespaces": ["team-b"]}]});
            api.create(json!({"apiVersion": "nodereserve.dev/v1", "kind": "NodeReservation", "metadata": {"name": "other"}, "spec": spec}));
        }
        Action::Answer(429, Some(0))
    });
    proxy
        .reserve("drain r --yes")
        .expect(3)
        .says("safe-to-evict has protected it")
        .says("reservation other has protected it");
    assert_eq!(evictions(&proxy), 2);
}

#[test]
fn eight_evictions_are_made_at_once_and_none_with_no_grace() {
    let site = Site::with_nodes(&["n1"]);
    site.ok("cordon r --nodes n1");
    site.run((0..12).map(|index| managed("team-b", &format!("p{index}")).on("n1")));
    for (flag, sent) in
        [("", json!(null)), ("--grace-period 7", json!(7)), ("--grace-period 0", json!(1))]
    {
        let proxy =
            Proxy::start(&site, |seen| if seen.is_write() { Action::Stall } else { Action::Pass });
        let child = proxy.reserve_command(&format!("drain r --yes {flag}")).spawn().unwrap();
        eventually("eight evictions", || evictions(&proxy) >= 8);
        std::thread::sleep(std::time::Duration::from_millis(300));
        signal(child.id(), "INT");
        Outcome::wait(child).expect(130);
        let asked = proxy.requests().into_iter().filter(|seen| seen.is_write());
        let grace: Vec<_> =
            asked.map(|seen| seen.body["deleteOptions"]["gracePeriodSeconds"].clone()).collect();
        assert_eq!(grace, vec![sent; 8]);
    }
}

#[test]
fn a_training_job_is_running_work() {
    let site = Site::with_nodes(&["n1"]);
    site.ok("cordon r --nodes n1");
    let owner = json!({"apiVersion": "kubeflow.org/v1", "kind": "PyTorchJob", "name": "train", "uid": "1", "controller": true});
    site.run([pod("team-b", "train-0")
        .with(json!({"metadata": {"ownerReferences": [owner]}}))
        .on("n1")]);
    assert_eq!(site.report("drain r --yes", 3)["pods"][0]["needs"], json!(["--force"]));
}
