//! Where admitted pods are scheduled.

use super::*;

const DASK_SLASH: &str = "k8s.dask.org/dedicated";
const DASK_UNDERSCORE: &str = "k8s.dask.org_dedicated";

/// Each launcher's labels, and the node that its pod belongs on.
#[rustfmt::skip]
const LAUNCHERS: [(&str, &str); 27] = [
    ("spark-executor", "spark-role=executor,spark-app-selector=app,spark-exec-id=1"),
    ("spark-driver",   "spark-role=driver,spark-app-selector=app"),
    ("spark-executor", "spark-role=executor,sparkoperator.k8s.io/launched-by-spark-operator=true"),
    ("spark-driver",   "spark-role=driver,sparkoperator.k8s.io/launched-by-spark-operator=true"),
    ("spark-executor", "spark-role=executor,spark.operator/spark-app-name=app"),
    ("spark-driver",   "spark-role=driver,spark.operator/spark-app-name=app"),
    ("spark-executor", "spark-role=worker,spark.operator/spark-cluster-name=c"),
    ("spark-driver",   "spark-role=master,spark.operator/spark-cluster-name=c"),
    ("dask-worker",    "dask.org/component=worker,dask.org/workergroup-name=default"),
    ("dask-scheduler", "dask.org/component=scheduler,dask.org/cluster-name=c"),
    ("open",           "dask.org/component=job-runner"),
    ("dask-worker",    "dask.org/component=worker,app=dask,user=ada"),
    ("dask-scheduler", "dask.org/component=scheduler,app=dask,user=ada"),
    ("dask-worker",    "app.kubernetes.io/component=dask-worker,app.kubernetes.io/name=dask-gateway"),
    ("dask-scheduler", "app.kubernetes.io/component=dask-scheduler,app.kubernetes.io/name=dask-gateway"),
    ("dask-worker",    "component=worker,app=dask,release=r"),
    ("dask-scheduler", "component=scheduler,app=dask,release=r"),
    ("notebook",       "component=jupyter,app=dask,release=r"),
    ("open",           "component=worker,app=celery"),
    ("ray-worker",     "ray.io/node-type=worker,ray.io/cluster=c"),
    ("ray-head",       "ray.io/node-type=head,ray.io/group=headgroup"),
    ("open",           "ray.io/node-type=redis-cleanup"),
    ("open",           "training.kubeflow.org/replica-type=worker"),
    ("open",           "jobset.sigs.k8s.io/replicatedjob-name=node"),
    ("notebook",       "component=singleuser-server,app=jupyterhub"),
    ("notebook",       "app.kubernetes.io/component=singleuser-server"),
    ("notebook",       "notebook-name=nb,statefulset=nb"),
];

fn admitting(namespace: &str, placement: &str) -> Value {
    json!([{"namespaces": [namespace], "placement": placement}])
}

#[test]
fn every_launchers_pod_lands_on_the_node_of_its_preset() {
    let presets = reserve_model::reservation::Workload::ALL.map(|preset| preset.name());
    let site = Site::with_nodes(&presets);
    site.patch_status("node", "gpu", json!({"allocatable": {"nvidia.com/gpu": "4"}}));
    site.hold(presets.map(|preset| {
        let admit = json!([{"namespaces": ["team-a"], "workloads": [preset]}]);
        dedicated(preset, json!({"nodes": named(&[preset]), "admit": admit}))
    }));
    for (index, (node, labels)) in LAUNCHERS.into_iter().enumerate() {
        let labels = labels.split(',').filter_map(|label| label.split_once('='));
        let plain = pod("team-a", &format!("p{index}"));
        site.lands(labels.fold(plain, |pod, (key, value)| pod.label(key, value)), node);
    }
    let trainer = pod("team-a", "trainer").label("training.kubeflow.org/replica-type", "worker");
    site.lands(trainer.gpus(1), "gpu");
    site.lands(pod("team-a", "no-gpu").gpus(0), "open");
}

#[test]
fn allow_tolerates_prefer_spills_over_and_require_runs_nowhere_else() {
    let site = Site::with_nodes(&["allow", "prefer", "require"]);
    site.hold(["Allow", "Prefer", "Require"].map(|placement| {
        let name = placement.to_lowercase();
        dedicated(&name, json!({"nodes": named(&[&name]), "admit": admitting(&name, placement)}))
    }));
    site.lands(aimed(pod("allow", "in"), "allow"), "allow");
    site.lands(aimed(pod("allow", "out"), "open"), "open");
    assert_eq!(site.get("pod", "allow/in")["spec"]["affinity"], json!(null));

    let large = |namespace, name| pod(namespace, name).requests("40", "1Gi");
    site.lands(large("require", "first"), "require");
    site.stays_pending(large("require", "second"));
    site.lands(large("prefer", "first"), "prefer");
    site.lands(large("prefer", "second"), "open");
}

#[test]
fn tolerations_are_added_once_beside_those_that_a_pod_has() {
    let site = Site::with_nodes(&["n1"]);
    site.hold([dedicated("lab", json!({"taints": [taint("a", "1"), taint("b", "2")]}))]);
    let other = json!({"key": "other", "operator": "Exists"});
    for (name, own, expected) in [
        ("absent", None, vec!["a", "b"]),
        ("null", Some(json!(null)), vec!["a", "b"]),
        ("empty", Some(json!([])), vec!["a", "b"]),
        ("filled", Some(json!([other])), vec!["other", "a", "b"]),
        ("no-operator", Some(json!([taint("b", "2")])), vec!["b", "a"]),
    ] {
        let mut object = Value::from(pod("team-a", name));
        if let Some(own) = own {
            object["spec"]["tolerations"] = own;
        }
        assert_eq!(site.place(object).as_deref(), Some("n1"), "{name}");
        assert_eq!(tolerated(&site.get("pod", &format!("team-a/{name}"))), expected, "{name}");
    }

    // Only the URL says where this pod belongs.
    for (namespace, node) in [("team-a", "n1"), ("team-b", "open")] {
        site.namespace(namespace);
        let bare = pod("", "")
            .with(json!({"metadata": {"name": null, "namespace": null, "generateName": "p-"}}));
        let path = format!("/api/v1/namespaces/{namespace}/pods");
        let created = site.request("POST", &path, Some(&bare.into())).ok();
        assert_eq!(site.running(namespace, text(&created["metadata"]["name"])), node);
    }
}

#[test]
fn dask_workers_reach_a_pool_that_grows_from_zero_under_either_spelling_of_its_taint() {
    let site = Site::with_nodes(&[]);
    let admit =
        json!([{"namespaces": ["hub"], "workloads": ["dask-worker"], "placement": "Require"}]);
    let taints = [taint(DASK_UNDERSCORE, "worker")];
    site.hold([dedicated(
        "dask",
        json!({"nodes": pool("dask"), "taints": taints, "admit": admit}),
    )]);
    let worker = |namespace| {
        pod(namespace, "worker")
            .label("dask.org/component", "worker")
            .tolerate(taint(DASK_SLASH, "worker"))
    };
    site.stays_pending(worker("hub"));
    let waiting = site.get("pod", "hub/worker");
    assert_eq!(tolerated(&waiting), [DASK_SLASH, DASK_UNDERSCORE]);
    let affinity = waiting["spec"]["affinity"].to_string();
    assert!(
        affinity.contains("pool") && !affinity.contains("held."),
        "an autoscaler's template lacks our label: {affinity}"
    );

    site.add_node(
        node("n1").label("pool", "dask").taint(&format!("{DASK_UNDERSCORE}=worker:NoSchedule")),
    );
    assert_eq!(site.running("hub", "worker"), "n1");
    site.stays_pending(aimed(worker("team-b"), "n1"));
}

#[test]
fn several_reservations_combine_and_a_closed_one_overrides_a_dedicated_one() {
    let site = Site::with_nodes(&["n1", "n2", "n3"]);
    let shared = [taint("shared", "yes")];
    site.hold([("one", "n1", "team-a"), ("two", "n2", "team-*"), ("three", "n3", "guests")].map(
        |(name, node, namespace)| {
            let admit = admitting(namespace, "Require");
            dedicated(name, json!({"nodes": named(&[node]), "taints": shared, "admit": admit}))
        },
    ));
    for node in ["n1", "n2"] {
        site.lands(aimed(pod("team-a", node), node), node);
    }
    for node in ["n3", "open"] {
        site.stays_pending(aimed(pod("team-a", node), node));
    }
    // The toleration that `two` gives would also open n1, so it is steered, and not denied.
    let response = site.try_create(pod("team-b", "steered"));
    assert!(
        response.warnings.concat().contains("reservation one, three"),
        "{:?}",
        response.warnings
    );
    assert_eq!(site.running("team-b", "steered"), "n2");

    let host = |node| json!({"matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "In", "values": [node]}]});
    let field =
        json!({"matchFields": [{"key": "metadata.name", "operator": "In", "values": ["n2"]}]});
    site.lands(requiring(pod("team-a", "terms"), json!([{}, host("open"), field])), "n2");
    site.stays_pending(requiring(pod("team-a", "empty-term"), json!([{}, host("n3")])));

    site.hold([
        closed("repair", json!({})),
        closed("audit", json!({"nodes": named(&["n2"]), "closeWith": "Taint"})),
    ]);
    site.stays_pending(pod("team-a", "late"));
    site.stays_pending(pod("team-a", "broad").tolerate(anything()));
    site.dry_run(pod("team-a", "named").on("n1")).refused(403, "closed to new pods");
    site.delete("nres", "repair");
    assert_eq!(site.running("team-a", "late"), "n1");
}

#[test]
fn a_namespace_selector_admits_the_first_pod_of_a_new_namespace() {
    let site = Site::with_nodes(&["n1"]);
    let rule = json!({"namespaceSelector": {"matchLabels": {"tier": "gold"}}, "serviceAccountNames": ["default"]});
    site.hold([dedicated("gold", json!({"admit": [rule]}))]);
    for tier in ["gold", "tin", "gold"] {
        let name = format!("new-{:x}", fastrand::u64(..));
        let metadata = json!({"name": name, "labels": {"tier": tier}});
        site.create(json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}));
        site.lands(pod(&name, "first"), if tier == "gold" { "n1" } else { "open" });
        site.lands(pod(&name, "other").spec(json!({"serviceAccountName": "other"})), "open");
    }
    site.webhook.post("/mutate", review("unheard-of", pod("", "p")).to_string()).ok();
    assert!(site.api_calls().contains(&"GET /api/v1/namespaces/unheard-of".to_owned()));
}

#[test]
fn a_window_gives_tolerations_early_and_holds_its_nodes_only_from_start_to_end() {
    let site = Site::with_nodes(&["n1"]);
    site.hold([dedicated(
        "class",
        json!({"startTime": in_seconds(3600), "admit": admitting("team-a", "Require")}),
    )]);
    site.reaches("class", "Active", "NotStarted");
    assert!(site.taints("n1").is_empty());
    site.lands(aimed(pod("team-a", "early"), "open"), "open");
    assert_eq!(tolerated(&site.get("pod", "team-a/early")), [RESERVED]);
    site.lands(pod("team-b", "early").on("n1"), "n1");
    let intruder = |name| aimed(pod("team-b", name), "n1").tolerate(taint(RESERVED, "class"));
    let steered = site.dry_run(intruder("steered"));
    assert!(steered.is_ok() && steered.warnings.concat().contains("kept off"), "{steered}");

    // The limit is well below the controller's periodic pass, so only its timer can meet it.
    let cross = |field: &str, holders: usize| {
        let time = in_seconds(3);
        site.merge_patch("nres", "class", json!({"spec": {field: time}}));
        reserve_tests::within(std::time::Duration::from_secs(40), field, || {
            site.holders("n1").len() == holders
        });
        assert!(in_seconds(1) >= time, "it acted before its {field}");
    };
    cross("startTime", 1);
    site.announces("class", "InForce", "in force");
    site.settle();
    site.lands(pod("team-a", "during"), "n1");
    site.dry_run(intruder("during")).refused(403, "reservation class");

    cross("endTime", 0);
    site.announces("class", "Ended", "its nodes are free");
    site.settle();
    site.lands(intruder("after"), "n1");
    assert!(tolerated(&site.create(pod("team-a", "after"))).is_empty());
}
