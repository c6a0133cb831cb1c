//! Nodes and pods of a realistic size, in bulk.

use reserve_tests::{Api, Value, json, objects::*};
use std::ops::Range;

pub const DAEMON_SETS: usize = 27;
const OTHER_PODS: usize = 15;

/// An executor as `spark-submit` 4.3 made it, without its managed fields.
pub fn executor(namespace: &str) -> Value {
    let mut pod: Value = serde_json::from_str(include_str!("executor.json")).unwrap();
    pod["metadata"]["namespace"] = json!(namespace);
    pod
}

pub fn in_parallel(range: Range<usize>, work: impl Fn(usize) + Sync) {
    in_lanes(8, range, work);
}

pub fn in_lanes(lanes: usize, range: Range<usize>, work: impl Fn(usize) + Sync) {
    std::thread::scope(|scope| {
        for lane in 0..lanes {
            let (range, work) = (range.clone(), &work);
            scope.spawn(move || range.skip(lane).step_by(lanes).for_each(work));
        }
    });
}

/// The first is Spark's.
pub fn reservation_name(index: usize) -> String {
    if index == 0 { "spark".into() } else { format!("team-{index}") }
}

/// Stores a reservation, as `kubectl apply` would.
pub fn add_reservation(api: &Api, name: &str, spec: Value) {
    api.create(json!({"apiVersion": "nodereserve.dev/v1", "kind": "NodeReservation", "metadata": {"name": name}, "spec": spec}));
}

pub fn node_name(index: usize) -> String {
    format!("n{index:04}")
}

/// Nodes with 30 labels and 10 images each. `hundred` and `half` label the first 100 and 500.
pub fn add_nodes(api: &Api, range: Range<usize>) {
    let image = |i| json!({"names": [format!("registry.example.org/team/image-{i}@sha256:{i:064}")], "sizeBytes": 1 << 30});
    in_parallel(range, |index| {
        let mut node = node(&node_name(index))
            .gpus(4)
            .with(json!({"status": {"images": (0..10).map(image).collect::<Vec<_>>()}}));
        for feature in 0..26 {
            node = node
                .label(&format!("feature.node.kubernetes.io/cpu-cpuid.FEATURE{feature}"), "true");
        }
        api.create(
            node.label("hundred", &(index < 100).to_string())
                .label("half", &(index < 500).to_string()),
        );
    });
}

/// 42 pods on each node: 27 of DaemonSets, and 15 notebooks with emptyDirs.
pub fn add_pods(api: &Api, nodes: Range<usize>) {
    let daemon = |index| {
        pod("platform", &format!("agent-{index}"))
            .requests("20m", "64Mi")
            .tolerate(json!({"operator": "Exists"}))
    };
    let owners: Vec<_> =
        (0..DAEMON_SETS).map(|index| api.apply(daemon_set(daemon(index)))).collect();
    api.namespace("class");
    in_parallel(nodes, |node| {
        let env: Vec<_> = (0..8)
            .map(|i| json!({"name": format!("SETTING_{i}"), "value": "a value of ordinary length"}))
            .collect();
        let place = |pod: Pod, name: String, kind: &str, owner: &Value, uid: &Value| {
            let owner = json!({"apiVersion": "apps/v1", "kind": kind, "name": owner, "uid": uid, "controller": true});
            api.create(
                pod.on(&node_name(node))
                    .container(json!({"env": env}))
                    .with(json!({"metadata": {"name": name, "ownerReferences": [owner]}})),
            );
        };
        for (index, owner) in owners.iter().enumerate() {
            place(
                daemon(index),
                format!("agent-{index}-{node}"),
                "DaemonSet",
                &owner["metadata"]["name"],
                &owner["metadata"]["uid"],
            );
        }
        for index in 0..OTHER_PODS {
            let name = format!("jupyter-nb-student{node}x{index}");
            let notebook = pod("class", "").label("notebook-name", &name).annotation(
                "opendatahub.io/username",
                &format!("student{node}x{index}@example.edu"),
            );
            let notebook =
                notebook.requests("1", "4Gi").shared_memory().empty_dir("scratch", "/scratch");
            place(notebook, format!("{name}-0"), "StatefulSet", &json!(name), &json!(name));
        }
    });
}
