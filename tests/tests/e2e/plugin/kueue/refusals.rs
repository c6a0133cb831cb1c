//! Clusters that cannot have a queue, edits that Kueue cannot follow, and who may requeue.

use super::*;
use reserve_tests::kueue::install_loose_crds;

#[test]
fn a_cluster_without_our_kueue_is_told_why_and_loses_nothing() {
    let site = bare_site();
    site.ok("taint lab --nodes g1 -n lab").never_says("Kueue");
    site.refuses("taint lab --queue", &["this cluster has no Kueue", "leave out --queue"]);
    site.refuses("drain lab --requeue-jobs --yes", &["has no Kueue", "leave out --requeue-jobs"]);

    install_loose_crds(&site, "v1beta1");
    site.refuses("taint lab --queue", &["serves v1beta1", "only kueue.x-k8s.io/v1beta2"]);
    site.ok("taint lab --reason still").never_says("Kueue");
    site.ok("status").never_says("Kueue");
    site.ok("drain lab --yes");
}

#[test]
fn a_controller_without_the_flag_keeps_no_queue_and_says_so() {
    let site = bare_site();
    install_loose_crds(&site, "v1beta2");
    let site = Controlled::start(site, Webhook::options().scheduled_drain());
    site.ok("taint lab --nodes g1 -n lab");
    site.refuses("taint lab --queue", &["kueue.enabled=true"]);
    site.refuses("drain lab --at +1h --requeue-jobs --yes", &["kueue.enabled=true"]);

    site.merge_patch("nres", "lab", json!({"spec": {"queue": {}, "drain": {"requeueJobs": true}}}));
    site.reaches("lab", "QueueReady", "KueueDisabled");
    site.ok("status").says("runs without --kueue").says("may not requeue jobs");
    assert_eq!(site.list("clusterqueues", ""), Vec::<Value>::new());
}

#[test]
fn what_kueue_could_not_follow_is_refused_by_the_plugin_and_by_the_api_server() {
    let site = Queued::with_stand_in(Quotas::ByTopology);
    let nine: Vec<_> = (1..=9).map(|n| format!("example.org/t{n}=x:NoSchedule")).collect();
    site.refuses("taint lab -l pool=gpu -n lab --queue", &["by name or by amount"]);
    site.refuses("taint default --nodes g1 -n lab --queue", &["capture every job"]);
    site.refuses("taint lab --nodes g1 -n lab --queue-topology racks", &["no Topology racks"]);
    site.refuses(
        &format!("taint lab --nodes g1 -n lab --queue --taint {}", nine.join(",")),
        &["at most 8"],
    );

    site.ok("taint lab --nodes g1 -n lab --queue-topology hosts");
    site.reaches("lab", "QueueReady", "QueueReady");
    site.refuses("taint lab --queue-topology racks", &["topology", "--queue=false"]);
    site.refuses(&format!("taint lab --taint {}", nine[0]), &["tolerations", "--queue=false"]);
    let edit = |spec: Value| {
        site.request("PATCH", &site.path("nres", "lab"), Some(&json!({"spec": spec})))
    };
    edit(json!({"queue": {"topology": null}})).refused(422, "topology of a queue");
    edit(json!({"taints": [{"key": "a", "effect": "NoSchedule"}]})).refused(422, "tolerations");
    edit(json!({"nodes": {"names": null, "selector": {"matchLabels": {"pool": "gpu"}}}}))
        .refused(422, "by name or by amount");

    site.ok("taint lab --queue=false").says("queue: its own, with the topology hosts -> none");
    site.ok("taint lab --queue");
    eventually("a flat flavor", || {
        let flavor = site.try_get("resourceflavor", "nodereserve-lab");
        flavor.is_some_and(|it| it["spec"]["topologyName"].is_null())
    });
    site.reaches("lab", "QueueReady", "QueueReady");
}

#[test]
fn storing_a_requeue_needs_the_right_to_patch_workloads_and_a_tenant_can_explain() {
    let site = Queued::with_stand_in(Quotas::Flat);
    site.bind("operator", "nodereserve-operator", "patch nodes");
    site.ok("taint lab --nodes g1 -n lab --queue --as operator");
    let store = "drain lab --at +1h --requeue-jobs --yes --as operator";
    eventually("the policy to be in force", || {
        site.reserve(&format!("{store} --dry-run=server")).code == 1
    });
    site.refuses(store, &["right to patch workloads", "nodereserve-requeue-jobs"]);
    site.bind("operator", "nodereserve-requeue-jobs", "patch workloads");
    site.ok(store);

    site.bind("ada", "nodereserve-tenant", "list nodes");
    let own = json!([{"apiGroups": ["", "batch"], "resources": ["pods", "jobs"], "verbs": ["get", "list"]}]);
    site.grant_in("lab", "ada", own);
    site.send("lab/lost", "nowhere", 1);
    eventually("the way into the queue", || {
        site.verdict("job/lost -n lab --as ada").contains(&format!("{QUEUE_LABEL}=lab"))
    });
}
