//! The controller keeps nodes as their reservations ask, and says how they stand.

use std::time::Duration;

use reserve_tests::objects::daemon_set;

use super::*;

const LAB: &str = "nodereserve.dev/reserved=lab:NoSchedule";

/// All of a node that a reservation may change.
fn marks(site: &Site, name: &str) -> Value {
    let node = site.get("node", name);
    json!([node["spec"], node["metadata"]["labels"], node["metadata"]["annotations"]])
}

#[test]
fn an_applied_object_holds_its_nodes_reports_them_and_leaves_no_trace() {
    let site = Site::with_nodes(&["n1"]);
    site.add_node(node("n2").taint("other=x:NoSchedule").cordoned().annotation("note", "kept"));
    site.add_node(node("master").control_plane());
    let before = ["n1", "n2", "master"].map(|name| marks(&site, name));
    let object = dedicated("lab", json!({"nodes": named(&["n1", "n2", "master", "absent"])}));
    let file = site.sandbox().write("lab.json", object.to_string());
    site.kubectl(&format!("apply -f '{}'", file.display())).expect(0);
    site.settle();

    assert_eq!(site.taints("n1"), [LAB]);
    assert_eq!(site.taints("n2"), ["other=x:NoSchedule", LAB]);
    assert_eq!(marks(&site, "master"), before[2]);
    assert_eq!(
        site.get("node", "n1")["metadata"]["annotations"]["karpenter.sh/do-not-disrupt"],
        "true"
    );
    assert!(
        text(&site.reaches("lab", "Ready", "NodesNotHeld")["message"])
            .contains("absent: no such node")
    );
    site.announces("lab", "NodesNotHeld", "absent");
    site.amend("lab", json!({"nodes": named(&["n1", "n2"])}));
    site.kubectl("wait nres/lab --for=condition=Ready").expect(0);
    site.kubectl("get nres").says("lab Dedicated 2 2 True True");

    site.hold([dedicated("rival", json!({}))]);
    assert!(
        text(&site.reaches("rival", "Accepted", "Conflict")["message"]).contains("reservation lab")
    );
    site.announces("rival", "Conflict", "n1");
    assert_eq!(site.holders("n1"), ["lab"]);
    site.delete("nres", "lab");
    eventually("the rival to take over", || site.holders("n1") == ["rival"]);
    site.delete("nres", "rival");
    eventually("the nodes to be as they were", || {
        ["n1", "n2", "master"].map(|name| marks(&site, name)) == before
    });
}

#[test]
fn nodes_are_held_as_they_register_or_join_a_pool_and_freed_as_they_leave_it() {
    let site = Site::with_nodes(&["n1", "n3"]);
    site.hold([dedicated("lab", json!({"nodes": pool("a")})), closed("repair", json!({}))]);
    assert_eq!(site.get("nres", "lab")["status"]["nodes"], 0);
    site.stays_pending(aimed(pod("team-b", "waiting"), "n2"));

    // The answer to the CREATE is the node as the scheduler first sees it.
    let born = site.add_node(node("n2").label("pool", "a"));
    assert_eq!(taints_of(&born), [LAB]);
    assert!(born["metadata"]["annotations"]["karpenter.sh/do-not-disrupt"].is_null());
    site.delete("node", "n1");
    let reborn = site.add_node(node("n1"));
    assert_eq!(reborn["spec"]["unschedulable"], true);
    assert_eq!(reborn["metadata"]["labels"]["held.nodereserve.dev/repair"], "closed");

    site.kubectl("label node n3 pool=a").expect(0);
    eventually("both nodes to be counted", || site.get("nres", "lab")["status"]["heldNodes"] == 2);
    assert_eq!(site.taints("n3"), [LAB]);
    site.kubectl("label node n3 pool-").expect(0);
    eventually("n3 to be free", || site.taints("n3").is_empty() && site.holders("n3").is_empty());
    assert!(site.get("pod", "team-b/waiting")["spec"]["nodeName"].is_null());
}

#[test]
fn drift_is_repaired_and_a_lifted_cordon_gives_way_to_a_taint() {
    let site = Site::with_nodes(&["n1", "n2"]);
    let untouched = marks(&site, "n2");
    site.hold([dedicated("lab", json!({})), closed("repair", json!({"nodes": named(&["n2"])}))]);
    let held = marks(&site, "n1");
    for damage in
        ["taint node n1 nodereserve.dev/reserved-", "label node n1 held.nodereserve.dev/lab-"]
    {
        site.kubectl(damage).expect(0);
        eventually(&format!("the repair after {damage}"), || marks(&site, "n1") == held);
    }
    site.announces("lab", "DriftRepaired", "n1 (add taint");

    site.kubectl("uncordon n2").expect(0);
    site.announces("repair", "DriftRepaired", "someone lifted the cordon");
    assert_eq!(site.taints("n2"), ["nodereserve.dev/closed:NoSchedule"]);
    assert!(site.get("node", "n2")["spec"]["unschedulable"].is_null(), "it fought for the cordon");
    assert_eq!(site.webhook.metric("reserve_drift_repairs_total", &[]), 3.0);
    site.settle();
    site.stays_pending(aimed(pod("team-b", "plain"), "n2"));
    site.stays_pending(
        aimed(pod("team-b", "key"), "n2")
            .tolerate(json!({"key": "nodereserve.dev/closed", "operator": "Exists"})),
    );
    site.delete("nres", "repair");
    eventually("n2 to be as it was", || marks(&site, "n2") == untouched);
}

#[test]
fn it_catches_up_on_what_happened_while_it_was_down() {
    let mut site = Site::with_nodes(&["n1", "n2", "n3"]);
    let free = ["n2", "n3"].map(|name| marks(&site, name));
    site.hold([
        dedicated("lab", json!({})),
        dedicated("ending", json!({"nodes": named(&["n2"])})),
        closed("deleted", json!({"nodes": named(&["n3"])})),
    ]);
    assert!(site.webhook.terminate().success());
    let end = in_seconds(1);
    site.merge_patch("nres", "ending", json!({"spec": {"endTime": end}}));
    site.delete("nres", "deleted");
    site.stays_pending(aimed(pod("team-a", "missed"), "n1"));
    site.stays_pending(aimed(pod("team-b", "stranger"), "n1"));
    eventually("the end to pass", || Timestamp::now() > end);
    assert_eq!([site.holders("n2"), site.holders("n3")], [["ending"], ["deleted"]]);

    site.webhook.restart();
    eventually("the nodes to be free", || ["n2", "n3"].map(|name| marks(&site, name)) == free);
    site.reaches("ending", "Active", "Ended");
    assert_eq!(site.running("team-a", "missed"), "n1");
    site.announces("missed", "TolerationsAdded", RESERVED);
    assert!(tolerated(&site.get("pod", "team-b/stranger")).is_empty());

    site.amend("lab", json!({"admit": [{"namespaces": ["team-*"]}]}));
    assert_eq!(site.running("team-b", "stranger"), "n1");
}

#[test]
fn it_announces_a_node_that_becomes_empty_and_then_writes_nothing() {
    let site = Site::with_nodes(&["n1", "n2", "n3"]);
    site.lands(pod("team-b", "notebook").on("n1"), "n1");
    site.create(daemon_set(pod("team-b", "agent")));
    site.hold([
        closed("handover", json!({"nodes": named(&["n1", "n2"])})),
        dedicated("lab", json!({"nodes": named(&["n3", "absent"])})),
    ]);
    site.patch_status("nres", "handover", json!({"notifiedAt": "2027-01-11T09:00:00Z"}));
    site.stays_pending(aimed(pod("team-a", "waiting"), "absent"));
    let status = || site.get("nres", "handover")["status"].clone();
    eventually("one empty node", || status()["emptyNodes"] == 1);
    site.announces("handover", "NodeEmpty", "node n2 is now empty");
    assert_eq!(site.list("events", "?fieldSelector=reason=NodeEmpty").len(), 1);
    site.delete("pod", "team-b/notebook");
    site.announces("handover", "NodeEmpty", "node n1 is now empty");
    eventually("two empty nodes", || status()["emptyNodes"] == 2);
    assert_eq!(
        status()["notifiedAt"],
        "2027-01-11T09:00:00Z",
        "the plugin's field was overwritten"
    );

    let writes =
        || site.api_calls().into_iter().filter(|call| !call.starts_with("GET")).collect::<Vec<_>>();
    site.await_rest();
    let before = (writes(), site.list("nres", ""));
    assert!(before.0.iter().any(|call| call.starts_with("PATCH /api/v1/nodes/n1")), "{before:?}");
    for beat in 0..5 {
        let ready =
            json!({"type": "Ready", "status": "True", "lastHeartbeatTime": in_seconds(beat)});
        site.patch_status("node", "n1", json!({"conditions": [ready]}));
        std::thread::sleep(Duration::from_secs(1));
    }
    assert_eq!((writes(), site.list("nres", "")), before);
}

#[test]
fn one_of_two_replicas_leads_and_the_other_takes_over_when_it_dies() {
    let mut site = Site::with_nodes(&["n1", "n2"]);
    site.hold([dedicated("lab", json!({}))]);
    let second = Webhook::options().unregistered().args("--identity second").start(&site);
    site.amend("lab", json!({"nodes": named(&["n1", "n2"])}));
    assert_eq!([&site.webhook, &second].map(|it| it.metric("reserve_leader", &[])), [1.0, 0.0]);
    assert!(!second.logs().contains("changed a node"));
    let stranger = review("team-b", pod("team-b", "p").on("n1")).to_string();
    assert_eq!(second.post("/validate", stranger).ok()["response"]["allowed"], false);

    site.webhook.kill();
    site.delete("nres", "lab");
    eventually("the second replica to free the nodes", || site.holders("n1").is_empty());
    assert_eq!(
        site.get("lease", "nodereserve/reserve-controller")["spec"]["holderIdentity"],
        "second"
    );
    assert_eq!(second.metric("reserve_leader", &[]), 1.0);
}

#[test]
fn a_deleted_lease_is_made_again() {
    let site = Site::with_nodes(&["n1"]);
    site.hold([dedicated("lab", json!({}))]);
    site.delete("lease", "nodereserve/reserve-controller");
    eventually("a new Lease with a holder", || {
        let lease = site.try_get("lease", "nodereserve/reserve-controller");
        lease.is_some_and(|lease| lease["spec"]["holderIdentity"] == "first")
    });
    site.delete("nres", "lab");
    eventually("n1 to be free", || site.holders("n1").is_empty());
}

#[test]
fn a_fight_over_a_taint_is_won_every_time_with_few_events() {
    let site = Site::with_nodes(&["n1"]);
    site.hold([dedicated("lab", json!({}))]);
    for _ in 0..8 {
        site.merge_patch("node", "n1", json!({"spec": {"taints": null}}));
        eventually("the taint to be back", || site.taints("n1") == [LAB]);
    }
    site.announces("lab", "DriftRepaired", "n1");
    assert!(site.list("events", "?fieldSelector=reason=DriftRepaired").len() < 4);
    let held = [r#"reservation="lab""#, r#"state="held""#];
    eventually("the node to be counted", || site.webhook.metric("reserve_nodes", &held) == 1.0);
    assert_eq!(site.webhook.metric("reserve_ready", &[]), 1.0);
    site.delete("nres", "lab");
    eventually("the count to go", || !site.webhook.metrics().contains(&held.join(",")));
}
