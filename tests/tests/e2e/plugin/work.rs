//! What eviction would lose is never passed over.

use reserve_tests::Terminal;

use super::*;

fn owned(name: &str, kind: &str, policy: &str) -> Pod {
    let owner = json!({"apiVersion": "example.org/v1", "kind": kind, "name": "o", "uid": "1", "controller": true});
    pod("team-b", name)
        .with(json!({"metadata": {"ownerReferences": [owner]}}))
        .spec(json!({"restartPolicy": policy}))
}

#[test]
fn whatever_runs_to_completion_or_holds_a_session_needs_force_but_for_replaced_workers() {
    let site = Site::of([node("n1").gpus(4)]);
    site.ok("cordon r --nodes n1");
    let flink = |name: &str, policy| {
        owned(name, "ReplicaSet", policy)
            .label("type", "flink-native-kubernetes")
            .label("component", name)
    };
    let work = [
        owned("argo", "Workflow", "Never").gpus(1),
        owned("tekton", "TaskRun", "Never"),
        owned("unheard-of", "Pipeline", "OnFailure"),
        owned("airflow", "Dag", "Never").label("component", "worker"),
        owned("che", "ReplicaSet", "Always").label("controller.devfile.io/devworkspace_id", "w1"),
        owned("slurm", "NodeSet", "Always").label("app.kubernetes.io/name", "slurmd"),
        flink("jobmanager", "Always"),
    ];
    let replaced = [
        owned("executor", "Driver", "Never").label("spark-role", "executor"),
        owned("dask", "DaskCluster", "OnFailure")
            .label("app.kubernetes.io/component", "dask-worker"),
        owned("ray", "RayCluster", "Never").label("ray.io/node-type", "worker"),
        flink("taskmanager", "Never"),
        owned("web", "ReplicaSet", "Always"),
    ];
    site.run(work.into_iter().chain(replaced).map(|pod| pod.on("n1")));
    site.reserve("drain r --yes").expect(3).says("EndsWork: needs --force");
    assert_eq!(
        site.pods("team-b").join(" "),
        "airflow argo che jobmanager slurm tekton unheard-of"
    );
}

#[test]
fn a_spark_connect_server_is_a_driver_with_its_executors() {
    let site = Site::with_nodes(&["n1"]);
    let part = |name: &str, role: &str, of: &str| {
        managed("team-b", name)
            .label("spark-role", role)
            .label("sparkoperator.k8s.io/connect-name", of)
    };
    let executors = [("e1", "c"), ("e2", "c"), ("e3", "other")]
        .map(|(name, of)| part(name, "executor", of).on("open"));
    site.run(executors.into_iter().chain([part("server", "connect-server", "c").on("n1")]));
    let finding = &site.report("blockers --nodes n1", 3)["nodes"][0]["pods"][0]["findings"][0];
    assert_eq!(*finding, json!({"kind": "EndsWork", "work": "spark-driver", "workers": 2}));
}

#[test]
fn a_kubeflow_workspace_is_a_notebook_with_its_creator_as_contact() {
    let site = Site::with_nodes(&["n1"]);
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    let spec = json!({"group": "kubeflow.org", "scope": "Namespaced", "names": {"plural": "workspaces", "kind": "Workspace"}, "versions": [{"name": "v1beta1", "served": true, "storage": true, "schema": schema}]});
    site.apply(json!({"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": {"name": "workspaces.kubeflow.org"}, "spec": spec}));
    site.run([managed("team-b", "ws-lab-x7-0")
        .label("notebooks.kubeflow.org/workspace-name", "lab")
        .on("n1")]);
    let metadata = json!({"name": "lab", "annotations": {"notebooks.kubeflow.org/created-by": "ann@example.edu"}});
    let workspace =
        json!({"apiVersion": "kubeflow.org/v1beta1", "kind": "Workspace", "metadata": metadata});
    eventually("the kind to be served", || {
        site.request(
            "POST",
            "/apis/kubeflow.org/v1beta1/namespaces/team-b/workspaces",
            Some(&workspace),
        )
        .is_ok()
    });
    let pod = &site.report("blockers --nodes n1", 3)["nodes"][0]["pods"][0];
    assert_eq!(
        (text(&pod["contact"]), text(&pod["findings"][0]["work"])),
        ("ann@example.edu", "notebook")
    );
}

#[test]
fn an_ephemeral_volume_is_lost_like_an_empty_dir_and_pins_nothing() {
    let site = Site::with_nodes(&["n1"]);
    site.ok("cordon r --nodes n1");
    let claim =
        json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}});
    let generic = json!({"ephemeral": {"volumeClaimTemplate": {"spec": claim}}});
    bound_volume(&site, "team-b", "local-v", reaching("kubernetes.io/hostname", "n1"));
    bound_volume(&site, "team-b", "cloud-v", json!({}));
    let sources = [
        ("local", generic.clone()),
        ("cloud", generic),
        ("inline", json!({"csi": {"driver": "lvm.example.org"}})),
        ("bucket", json!({"csi": {"driver": "gcsfuse.csi.storage.gke.io"}})),
        ("keys", json!({"csi": {"driver": "keys.example.org", "readOnly": true}})),
    ];
    site.run(
        sources
            .map(|(name, source)| managed("team-b", name).volume("v", "/scratch", source).on("n1")),
    );
    for name in ["local", "cloud", "inline"] {
        assert_eq!(findings(&site, "n1", name), ["EmptyDir"], "{name}");
    }
    site.reserve("drain r --yes --force").expect(3).says("needs --delete-emptydir-data");
    assert_eq!(site.pods("team-b"), ["cloud", "inline", "local"]);
    site.ok("drain r --yes --delete-emptydir-data");
}

#[test]
fn a_volume_is_local_by_any_label_that_tells_its_node_from_the_others() {
    let site = Site::of([("n1", "a1"), ("n2", "b2")].map(|(name, id)| {
        node(name).label("disks.example.org/id", id).label("example.org/zone", id)
    }));
    bound_volume(&site, "team-b", "disk", reaching("disks.example.org/id", "a1"));
    bound_volume(&site, "team-b", "zonal", reaching("example.org/zone", "a1"));
    site.run(["disk", "zonal"].map(|name| managed("team-b", name).claim(name).on("n1")));
    assert_eq!(findings(&site, "n1", "disk"), ["LocalVolume", "NoRoomElsewhere"]);
    assert_eq!(findings(&site, "n1", "zonal"), ["NoRoomElsewhere"]);
}

#[test]
fn what_changes_while_drain_waits_at_its_prompt_is_honoured() {
    let site = Site::with_nodes(&["n1", "n2"]);
    site.namespace("team-c");
    let spec = json!({"mode": "Dedicated", "nodes": {"names": ["n1", "n2"]}, "admit": [{"namespaces": ["team-c"], "podSelector": {"matchLabels": {"in": "yes"}}}]});
    site.run(
        [
            managed("team-a", "covered"),
            managed("team-b", "orphan"),
            managed("team-b", "plain"),
            managed("team-c", "admitted"),
        ]
        .map(|pod| pod.on("n1")),
    );
    site.run([managed("team-b", "reopened").on("n2")]);
    site.ok("cordon other --nodes n1");
    site.create(json!({"apiVersion": "nodereserve.dev/v1", "kind": "NodeReservation", "metadata": {"name": "r"}, "spec": spec}));
    site.ok("sync");
    let mut terminal = Terminal::run(site.reserve_command("drain r"));
    terminal.await_text("Evict 5 pods?");
    site.ok("cordon other --protect team-a");
    site.merge_patch("pod", "team-b/orphan", json!({"metadata": {"ownerReferences": null}}));
    site.kubectl("label pod admitted -n team-c in=yes").expect(0);
    site.kubectl("label node n2 held.nodereserve.dev/r-").expect(0);
    terminal.type_in("y\n");
    assert_eq!(terminal.finish().0, 3);
    assert_eq!(
        ["team-a", "team-b", "team-c"].map(|namespace| site.pods(namespace).join(" ")),
        ["covered", "orphan reopened", "admitted"]
    );
}
