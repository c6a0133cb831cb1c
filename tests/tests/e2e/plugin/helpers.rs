//! An admitted pod can really run: what must follow it to its node is let in, or is named.

use reserve_tests::{
    Webhook,
    objects::{deployment, stateful_set},
};

use super::*;

/// Waits until the webhook has seen the reservations as they are.
fn settle(site: &Site) {
    eventually("the controller to act", || {
        site.list("nres", "")
            .iter()
            .all(|it| it["status"]["observedGeneration"] == it["metadata"]["generation"])
    });
}

#[test]
fn a_known_helpers_namespace_is_named_with_the_one_command_that_lets_it_in() {
    let site = Site::on(Box::new(Cluster::start()), [node("n1")]);
    let _webhook = Webhook::start(&site);
    let namespaces = ["kai-resource-reservation", "kube-amd-gpu", "local-path-storage", "mount-s3"];
    namespaces.iter().for_each(|name| site.namespace(name));
    let made = site
        .ok("taint r --nodes n1 -n team-a --for gpu --placement require")
        .says(&namespaces.join(", "));
    settle(&site);
    site.reserve("doctor").says(&format!("taint r --helpers {}", namespaces.join(",")));
    site.dry_run(pod("local-path-storage", "helper").on("n1")).refused(403, "does not admit");
    follow(&site, &made.stderr, "kubectl reserve taint r --helpers");
    settle(&site);
    site.run(namespaces.map(|namespace| pod(namespace, "helper").on("n1")));
    assert!(site.create(pod("mount-s3", "free"))["spec"]["affinity"].is_null());
    site.reserve("doctor").never_says("--helpers");
    site.ok("taint r -n team-a,team-b").never_says("--helpers");
    site.ok("taint r --helpers ''");
    assert_eq!(items(&site.spec("r")["admit"]).len(), 1);
}

#[test]
fn a_pinned_pod_of_any_namespace_that_is_refused_or_steered_shows_in_status_and_doctor() {
    let site = Site::with_nodes(&["n1"]);
    let _webhook = Webhook::start(&site);
    site.ok("taint r --nodes n1 -n team-a");
    settle(&site);
    site.dry_run(pod("rehearsed", "helper").on("n1")).refused(403, "does not admit");
    site.try_create(pod("disks", "mkfs").on("n1")).refused(403, "does not admit");
    let copied = json!({"key": "nodereserve.dev/reserved", "value": "r", "effect": "NoSchedule"});
    site.try_create(only_on(pod("volumes", "init"), "n1").tolerate(copied))
        .refused(403, "does not admit");
    let term =
        json!({"matchFields": [{"key": "metadata.name", "operator": "In", "values": ["n1"]}]});
    let pinned = json!({"affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}}});
    site.create(pod("mounts", "fuse").tolerate(anything()).spec(pinned));
    site.create(pod("team-b", "too-big").requests("999", "1Gi"));
    for verb in ["status r", "doctor"] {
        let shown = eventually("every pod to be named", || {
            Some(site.reserve(verb)).filter(|it| it.mentions("--helpers disks,mounts,volumes"))
        });
        shown
            .says("mounts/fuse (Pending)")
            .says("disks/mkfs (refused on n1)")
            .never_says("rehearsed")
            .never_says("too-big");
    }
    follow(&site, &site.ok("status r").stdout, "kubectl reserve taint");
    site.ok("status r").never_says("refused on");
}

#[test]
fn a_share_of_a_gpu_makes_a_gpu_pod_everywhere() {
    let site = Site::of([node("n1").gpus(2)]);
    let _webhook = Webhook::start(&site);
    site.ok("taint r --nodes n1 -n team-a --for gpu");
    settle(&site);
    for (index, (key, value)) in [
        ("gpu-fraction", "0.25"),
        ("gpu-memory", "2000"),
        ("nvidia.com/container.main.gpu-memory.request", "1Gi"),
    ]
    .into_iter()
    .enumerate()
    {
        site.run([only_on(pod("team-a", &format!("p{index}")), "n1").annotation(key, value)]);
    }
    site.dry_run(pod("team-a", "none").annotation("gpu-fraction", "0").on("n1"))
        .refused(403, "does not admit");
    assert!(findings(&site, "n1", "p0").contains(&"HoldsGpu".into()));
    site.reserve("verify --nodes n1").expect(3).says("pod team-a/p0 holds 1 shared GPU");
}

#[test]
fn a_gangs_placeholders_are_placed_as_their_task_groups_pods_are() {
    let site = Site::with_nodes(&["n1"]);
    let _webhook = Webhook::start(&site);
    site.ok("taint r --nodes n1 -n team-a --for spark-executor --placement require");
    settle(&site);
    for (name, marker, group, node) in [
        ("a", "yunikorn.apache.org/placeholder", "spark-executor", "n1"),
        ("b", "internal.yunikorn.apache.org/placeholder", "executor", "n1"),
        ("c", "yunikorn.apache.org/placeholder", "spark-driver", "open"),
        ("d", "example.org/real", "spark-executor", "open"),
    ] {
        site.create(
            pod("team-a", name)
                .annotation(marker, "true")
                .annotation("yunikorn.apache.org/task-group-name", group),
        );
        assert_eq!(site.running("team-a", name), node, "{marker} {group}");
    }
}

#[test]
fn a_workload_that_can_run_only_on_the_chosen_nodes_is_warned_of() {
    let site = Site::with_nodes(&["n1"]);
    bound_volume(&site, "team-b", "disk", reaching("kubernetes.io/hostname", "n1"));
    site.create(deployment(only_on(pod("team-b", "osd"), "n1"), 1));
    site.create(deployment(only_on(pod("team-b", "asleep"), "n1"), 0));
    site.create(deployment(only_on(pod("team-a", "admitted"), "n1"), 1));
    site.create(deployment(pod("team-b", "anywhere"), 1));
    site.create(stateful_set(pod("team-b", "db").claim("disk")));
    site.await_running("team-b", 3);
    let named =
        "Deployment team-b/asleep, Deployment team-b/osd, StatefulSet team-b/db can run only on";
    site.ok("taint r --nodes n1 -n team-a --dry-run").says(named).never_says("team-a/admitted");
    site.ok("cordon r --nodes n1").says(named).says("team-a/admitted");
    site.ok("cordon r --reason later").never_says("can run only on");
}

#[test]
fn a_pod_that_waited_before_its_booking_was_made_runs_once_the_earlier_one_has_ended() {
    let site = Site::with_nodes(&["n1"]);
    let _webhook = Webhook::start(&site);
    let (turn, common) =
        (in_seconds(12), "--nodes n1 --taint pool=x:NoSchedule --accept-risk NoController");
    site.ok(&format!("taint a {common} -n team-a --end {turn}"));
    site.create(only_on(pod("team-b", "next"), "n1"));
    site.ok(&format!("taint b {common} -n team-b --start {turn}"));
    let doctor = site.reserve("doctor");
    assert!(
        Timestamp::now() >= turn || doctor.mentions("once the earlier reservation"),
        "{doctor}"
    );
    site.running("team-b", "next");
    assert!(Timestamp::now() >= turn);
}
