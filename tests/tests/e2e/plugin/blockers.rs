//! `blockers`: the findings, the people, and what could not be read.

use reserve_tests::{
    Action, Proxy, json,
    objects::{daemon_set, deployment, job, node, pod},
};

use super::*;

/// The pod called `name`, on whichever node.
#[track_caller]
fn entry<'a>(report: &'a Value, name: &str) -> &'a Value {
    let mut pods = items(&report["nodes"]).iter().flat_map(|node| items(&node["pods"]));
    pods.find(|pod| pod["name"] == name).unwrap_or_else(|| panic!("no pod {name} in {report:#}"))
}

#[track_caller]
fn kinds<'a>(report: &'a Value, name: &str) -> Vec<&'a str> {
    column(&entry(report, name)["findings"], "kind")
}

#[test]
fn every_pod_gets_all_its_findings() {
    let site = Site::of([node("n1").gpus(4)]);
    site.ok("cordon r --nodes n1 --protect class");
    site.create(json!({"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": "disk"}, "spec": {
        "capacity": {"storage": "1Gi"},
        "accessModes": ["ReadWriteOnce"],
        "hostPath": {"path": "/disk"},
        "claimRef": {"namespace": "team-b", "name": "disk"},
    }}));
    let plain = |name| managed("team-b", name);
    let host = json!({"hostPath": {"path": "/var/log"}});
    let cases = [
        (plain("plain"), ""),
        (plain("shm").shared_memory(), "SharedMemory"),
        (plain("gpu").gpus(1), "HoldsGpu NoRoomElsewhere"),
        (plain("no-gpu").gpus(0), ""),
        (plain("host").volume("log", "/log", host), "HostPath"),
        (plain("returns").tolerate(anything()), "Returns"),
        (plain("disk").empty_dir("tmp", "/tmp"), "EmptyDir"),
        (plain("disk-shm").empty_dir("shm", "/dev/shm"), "EmptyDir"),
        (plain("local").claim("disk"), "LocalVolume"),
        (plain("remote").claim("home"), ""),
        (
            plain("pinned").annotation("cluster-autoscaler.kubernetes.io/safe-to-evict", "false"),
            "Protected",
        ),
        (plain("kept").annotation("karpenter.sh/do-not-disrupt", "true"), "Protected"),
        (pod("team-b", "bare"), "Unmanaged"),
        (notebook("team-b", "nb", "ann"), "EndsWork"),
        (
            pod("class", "all").label("spark-role", "driver").empty_dir("a", "/a").shared_memory(),
            "Protected EndsWork Unmanaged EmptyDir SharedMemory",
        ),
    ];
    let mirror = pod("kube-system", "static").annotation("kubernetes.io/config.mirror", "1");
    let pods = cases.iter().map(|(pod, _)| pod.clone()).chain([mirror, pod("team-b", "done")]);
    site.run(pods.map(|pod| pod.on("n1")));
    site.patch_status("pod", "team-b/done", json!({"phase": "Succeeded"}));
    site.create(job(pod("batch", "once").on("n1")));
    let job = &site.await_running("batch", 1)[0]["metadata"]["name"];

    let report = site.report("blockers r", 3);
    for (pod, expected) in cases {
        let pod = Value::from(pod);
        let name = text(&pod["metadata"]["name"]);
        assert_eq!(kinds(&report, name).join(" "), expected, "{name}");
        assert_eq!(entry(&report, name)["blocking"], true, "{name}");
    }
    assert_eq!(kinds(&report, text(job))[0], "EndsWork");
    for (name, kind) in [("static", "Mirror"), ("done", "Finished")] {
        assert_eq!(kinds(&report, name), [kind]);
        assert_eq!(entry(&report, name)["blocking"], false, "{name}");
    }
}

#[test]
fn daemon_sets_are_folded_and_what_needs_a_decision_is_shown() {
    let site = Site::with_nodes(&["n1"]);
    let only_n1 = json!({"nodeSelector": {"kubernetes.io/hostname": "n1"}});
    for number in 0..27 {
        site.create(daemon_set(pod("agents", &format!("agent-{number}")).spec(only_n1.clone())));
    }
    site.await_running("agents", 27);
    assert_eq!(site.report("blockers --nodes n1", 0)["nodes"][0]["empty"], true);

    site.run([
        notebook("team-b", "lesson", "ann").shared_memory().claim("home").on("n1"),
        managed("team-b", "mongo").empty_dir("data", "/data/db").on("n1"),
        managed("team-b", "web").on("n1"),
    ]);
    let report = site.report("blockers --nodes n1", 3);
    assert_eq!(kinds(&report, "lesson"), ["EndsWork", "SharedMemory"]);
    assert_eq!(kinds(&report, "mongo"), ["EmptyDir"]);
    assert!(kinds(&report, "web").is_empty());
    site.reserve("blockers --nodes n1").expect(3).says("27").says("/data/db").never_says("agent-1");
    site.reserve("blockers --nodes n1 -o wide").expect(3).says("agent-26");
}

#[test]
fn a_driver_or_scheduler_is_reported_with_the_workers_that_would_go_with_it() {
    let site = Site::with_nodes(&["n1"]);
    let spark = |name: &str, role, app| {
        pod("spark", name).label("spark-role", role).label("spark-app-selector", app)
    };
    let dask = |name: &str, role| {
        pod("dask", name).label("dask.org/component", role).label("dask.org/cluster-name", "c")
    };
    site.run([
        spark("driver", "driver", "ours").on("n1"),
        spark("exec-1", "executor", "ours").on("open"),
        spark("exec-2", "executor", "ours").on("open"),
        spark("exec-3", "executor", "theirs").on("open"),
        dask("worker", "worker").on("open"),
    ]);
    site.create(deployment(dask("scheduler", "scheduler").on("n1"), 1));
    let scheduler = &site.await_running("dask?labelSelector=workload", 1)[0]["metadata"]["name"];
    let report = site.report("blockers --nodes n1", 3);
    for (name, workers) in [("driver", 2), (text(scheduler), 1)] {
        let finding = &entry(&report, name)["findings"][0];
        assert_eq!((text(&finding["kind"]), &finding["workers"]), ("EndsWork", &json!(workers)));
    }
}

#[test]
fn pods_that_the_reservation_admits_do_not_block() {
    let site = Site::with_nodes(&["n1"]);
    site.run([pod("team-a", "ours").on("n1")]);
    site.ok("taint r --nodes n1 -n team-a");
    site.ok("blockers r");
    site.ok("drain r --force --yes");
    assert_eq!(site.pods("team-a"), ["ours"]);
    assert_eq!(site.states("r", 0), ["n1 held"]);
    site.run([pod("team-b", "theirs").on("n1")]);
    let status = site.report("status r", 0);
    assert_eq!(status["reservations"][0]["nodes"][0]["strangers"], json!(["team-b/theirs"]));
}

#[test]
fn a_budget_is_named_and_counted_across_the_chosen_nodes() {
    let site = Site::with_nodes(&["n1", "n2"]);
    site.run(["n1", "n2"].map(|node| managed("team-b", node).label("app", "db").on(node)));
    site.budget("team-b", "db", 1, 1);
    assert!(kinds(&site.report("blockers --nodes n1", 3), "n1").is_empty());
    let report = site.report("blockers --nodes n1,n2", 3);
    let expected =
        json!([{"kind": "DisruptionBudget", "budgets": ["team-b/db"], "allowed": 1, "pods": 2}]);
    assert_eq!(entry(&report, "n1")["findings"], expected);
    assert_eq!(entry(&report, "n2")["findings"], expected);
}

#[test]
fn a_pod_stuck_on_a_node_that_is_down_is_reported_and_hangs_nothing() {
    let site = Site::of([node("n1").gpus(1).not_ready()]);
    site.ok("cordon r --nodes n1");
    let finalizer = json!({"metadata": {"finalizers": ["example.org/keep"]}});
    site.create(managed("team-b", "stuck").with(finalizer).on("n1"));
    site.create(managed("team-b", "next").on("n1"));
    site.delete("pod", "team-b/stuck");
    let report = site.report("blockers r", 3);
    let finding = &entry(&report, "stuck")["findings"][0];
    assert_eq!(finding["kind"], "Terminating");
    assert_eq!(finding["finalizers"], json!(["example.org/keep"]));
    assert_eq!(site.report("verify r", 4)["nodes"][0]["verdict"], "unknown");
    let drain = site.report("drain r --yes --timeout 0", 3);
    assert_eq!(column(&drain["pods"], "fate"), ["terminating"; 2]);
    assert!(column(&drain["pods"], "detail").iter().all(|detail| detail.contains("not Ready")));
}

#[test]
fn people_come_from_annotations_pod_names_namespaces_and_a_sites_own_key() {
    let site = Site::with_nodes(&["n1"]);
    site.run([
        notebook("class", "workbench", "ann@example.edu").on("n1"),
        pod("class", "hub").annotation("hub.jupyter.org/username", "bob").on("n1"),
        managed("class", "jupyter-nb-c-2ed-40example-2eedu-0").on("n1"),
        managed("class", "service").label("site/owner", "dee").on("n1"),
        managed("team-b", "orphan").on("n1"),
    ]);
    let requester = json!({"metadata": {"annotations": {"openshift.io/requester": "prof"}}});
    site.merge_patch("namespace", "class", requester);
    let report = site.report("blockers --nodes n1", 3);
    for (name, user, contact) in [
        ("workbench", Some("ann@example.edu"), Some("ann@example.edu")),
        ("hub", Some("bob"), Some("bob")),
        ("jupyter-nb-c-2ed-40example-2eedu-0", Some("c.d@example.edu"), Some("c.d@example.edu")),
        ("service", None, Some("prof")),
        ("orphan", None, None),
    ] {
        let pod = entry(&report, name);
        assert_eq!((pod["user"].as_str(), pod["contact"].as_str()), (user, contact), "{name}");
    }
    let report = site.report("blockers --nodes n1 --owner-key site/owner", 3);
    assert_eq!(entry(&report, "service")["contact"], "dee");
}

#[test]
fn a_notebooks_creator_is_found_on_its_object_where_the_pod_does_not_say() {
    let site = Site::on(Box::new(Cluster::start()), [node("n1")]);
    let schema = json!({"openAPIV3Schema": {"type": "object"}});
    let version = json!({"name": "v1", "served": true, "storage": true, "schema": schema});
    let names = json!({"kind": "Notebook", "plural": "notebooks"});
    let spec = json!({"group": "kubeflow.org", "scope": "Namespaced", "names": names, "versions": [version]});
    site.create(json!({"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": {"name": "notebooks.kubeflow.org"}, "spec": spec}));
    site.run([managed("class", "lab-0").label("notebook-name", "lab").on("n1")]);
    let metadata = json!({"name": "lab", "annotations": {"notebooks.kubeflow.org/creator": "eve@example.edu"}});
    let object = json!({"apiVersion": "kubeflow.org/v1", "kind": "Notebook", "metadata": metadata});
    eventually("Notebooks to be served", || {
        site.request("POST", "/apis/kubeflow.org/v1/namespaces/class/notebooks", Some(&object))
            .is_ok()
    });
    assert_eq!(entry(&site.report("blockers --nodes n1", 3), "lab-0")["user"], "eve@example.edu");
}

#[test]
fn usage_gives_the_bytes_that_would_be_lost_or_says_that_it_could_not() {
    let site = Site::with_nodes(&["n1", "n2"]);
    site.run(["n1", "n2"].map(|node| managed("team-b", node).empty_dir("data", "/data").on(node)));
    site.kubelet().set_usage("team-b/n1", "data", 3 << 30);
    site.kubelet().set_unreachable("n2");
    let report = site.report("blockers --nodes n1,n2 --usage", 3);
    let volume = |name| &entry(&report, name)["findings"][0]["volumes"][0];
    let expected =
        json!({"name": "data", "medium": "Disk", "mountPath": "/data", "bytes": 3u64 << 30});
    assert_eq!(volume("n1"), &expected);
    assert_eq!(volume("n2")["bytes"], Value::Null);
    assert!(text(&report["incomplete"][0]).contains("usage on n2"));
}

#[test]
fn a_refused_list_is_unknown_and_never_empty() {
    let site = Site::with_nodes(&["n1"]);
    site.ok("cordon r --nodes n1");
    site.run([managed("team-b", "web").on("n1")]);
    let reading =
        |resources: &[&str]| json!([{"apiGroups": ["*"], "resources": resources, "verbs": ["*"]}]);
    site.grant("no-pods", reading(&["nodes", "nodereservations"]));
    site.grant(
        "no-budgets",
        reading(&["nodes", "nodereservations", "namespaces", "pods", "pods/eviction"]),
    );

    let report = site.report("blockers r --as no-pods", 4);
    assert_eq!(report["nodes"][0]["empty"], Value::Null);
    assert!(text(&report["incomplete"][0]).contains("cannot list"));
    assert_eq!(site.report("rank --nodes n1 --as no-pods", 4)["nodes"][0]["unknown"], true);
    assert_eq!(site.states("r --as no-pods", 4), ["n1 held"]);
    for verb in ["notify r", "handover r", "drain r --yes"] {
        site.reserve(&format!("{verb} --as no-pods")).expect(4);
    }
    site.reserve("wait r --as no-pods").expect(1).says("RBAC").never_says("is empty");
    site.refuses("cordon s --nodes open --count 1 --as no-pods", &["--count 1 cannot choose"]);

    let report = site.report("blockers r --as no-budgets", 3);
    assert!(text(&report["incomplete"][0]).contains("poddisruptionbudgets"));
    site.reserve("drain r --yes --as no-budgets").expect(4).says("nothing was evicted");
    assert_eq!(site.pods("team-b"), ["web"]);
}

#[test]
fn a_file_saved_by_kubectl_gives_the_same_report_with_no_cluster() {
    let site = Site::of([node("n1").gpus(2), node("n2")]);
    site.run([
        notebook("class", "nb", "no").shared_memory().gpus(1).requests("1500m", "1e3").on("n1"),
        pod("class", "bare")
            .empty_dir("tmp", "/tmp")
            .label("app", "db")
            .label("on", "010")
            .on("n2"),
    ]);
    site.budget("class", "db", 1, 0);
    let absent = Proxy::start(&site, |_| Action::DropBefore);
    for format in ["json", "yaml"] {
        let saved =
            site.kubectl(&format!("get nodes,namespaces,pods,pdb,pv -A -o {format}")).expect(0);
        let file = site.sandbox().write(&format!("saved.{format}"), saved.stdout);
        for (verb, code) in [("blockers", 3), ("rank", 0)] {
            let line = format!("{verb} --nodes n1,n2");
            let offline = absent.reserve(&format!("{line} --from {} -o json", file.display()));
            assert_eq!(offline.expect(code).json()["nodes"], site.report(&line, code)["nodes"]);
        }
    }
    let nodes = site.sandbox().write("nodes.json", site.kubectl("get nodes -o json").stdout);
    absent.reserve(&format!("blockers --from {}", nodes.display())).expect(4).says("pods");
    assert!(absent.requests().is_empty());
}

#[test]
fn each_pod_that_kubectl_drain_refuses_has_the_matching_finding() {
    let site = Site::with_nodes(&["n1"]);
    let mut random = fastrand::Rng::with_seed(1);
    let only_n1 = json!({"nodeSelector": {"kubernetes.io/hostname": "n1"}});
    site.create(daemon_set(pod("mixed", "agent").empty_dir("tmp", "/tmp").spec(only_n1)));
    site.await_running("mixed", 1);
    site.run((0..24).map(|number| {
        let name = format!("pod-{number:02}");
        let pod = if random.bool() { pod("mixed", &name) } else { managed("mixed", &name) };
        let pod = match random.u8(..4) {
            0 => pod.empty_dir("tmp", "/tmp"),
            1 => pod.shared_memory(),
            2 => pod.claim("home"),
            _ => pod,
        };
        let mirrored = random.u8(..8) == 0;
        if mirrored { pod.annotation("kubernetes.io/config.mirror", "1") } else { pod }.on("n1")
    }));
    for name in site.pods("mixed").iter().skip(1).filter(|_| random.u8(..6) == 0) {
        site.patch_status("pod", &format!("mixed/{name}"), json!({"phase": "Failed"}));
    }
    let report = site.report("blockers --nodes n1", 3);

    // kubectl gives a pod only its first objection, so each is waived in turn.
    for (waivers, objection, expected) in [
        ("", "DaemonSet-managed", &["DaemonSet"][..]),
        ("--ignore-daemonsets", "local storage", &["EmptyDir", "SharedMemory"]),
        ("--ignore-daemonsets --delete-emptydir-data", "no controller", &["Unmanaged"]),
    ] {
        let drain = site.kubectl(&format!("drain n1 --dry-run=server {waivers}")).expect(1);
        let mut lines = drain.stderr.lines().rev();
        let line = lines.find(|line| line.starts_with("cannot delete") && line.contains(objection));
        let list = line.unwrap_or_else(|| panic!("{drain}")).rsplit_once("): ").unwrap().1;
        let mut refused: Vec<_> = list.split(", ").map(|path| &path["mixed/".len()..]).collect();
        refused.sort();
        let has = |pod: &&Value| {
            let found = column(&pod["findings"], "kind");
            expected.iter().any(|kind| found.contains(kind))
                && (pod["blocking"] == true || expected == ["DaemonSet"])
        };
        let pods = items(&report["nodes"][0]["pods"]).iter().filter(has);
        assert_eq!(pods.map(|pod| text(&pod["name"])).collect::<Vec<_>>(), refused, "{objection}");
    }
}

#[test]
fn a_few_nodes_of_a_large_cluster_cost_no_list_of_every_pod() {
    let site = Site::of((0..120).map(|number| node(&format!("n{number}"))));
    site.run([managed("team-b", "web").on("n1"), notebook("class", "nb", "ann").on("n2")]);
    let proxy = Proxy::start(&site, |_| Action::Pass);
    for (line, code) in [
        ("rank --nodes n[1-4]", 0),
        ("cordon r --nodes n[1-4]", 0),
        ("blockers r", 3),
        ("status", 0),
        ("notify r", 0),
        ("drain r --force --yes", 0),
        ("wait r", 0),
        ("handover r", 0),
        ("release r", 0),
    ] {
        let earlier = proxy.requests().len();
        proxy.reserve(line).expect(code);
        let mut lists = proxy.requests().split_off(earlier);
        lists.retain(|seen| seen.path.contains("/pods?"));
        assert!(lists.len() <= 16, "{line}: {lists:#?}");
        assert!(lists.iter().all(|seen| seen.path.contains("spec.nodeName")), "{line}: {lists:#?}");
    }
}
