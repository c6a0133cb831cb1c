//! A research cloud's eight GPU nodes, what runs on them, and simulated readings of their GPUs.

use reserve_tests::{Cluster, Value, json, objects::*, within};
use std::time::Duration;

const DAEMON_SETS: usize = 27;
const LABEL: &str = "nvidia.com/gpu.present";
/// By node: notebooks of researchers, and of a class.
const NOTEBOOKS: [(usize, usize); 8] =
    [(1, 0), (2, 0), (1, 4), (1, 5), (3, 9), (3, 10), (3, 12), (3, 12)];

fn notebook(namespace: &str, user: &str, node: &str) -> Pod {
    let name = format!("jupyter-nb-{user}");
    let notebook = pod(namespace, &name)
        .label("notebook-name", &name)
        .annotation("opendatahub.io/username", &format!("{user}@example.edu"));
    notebook.requests("1", "8Gi").shared_memory().spec(near(node))
}

/// Starts on `node`, and may move.
fn near(node: &str) -> Value {
    let term =
        json!({"matchFields": [{"key": "metadata.name", "operator": "In", "values": [node]}]});
    json!({"affinity": {"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 100, "preference": term}]}}})
}

pub fn populate(cluster: &Cluster) {
    let (mut students, mut researchers, mut workloads) = (1.., 1.., Vec::new());
    for (index, (research, class)) in NOTEBOOKS.into_iter().enumerate() {
        let name = format!("gpu-{}", index + 1);
        cluster
            .add_node(node(&name).gpus(4).label(LABEL, "true").label("nvidia.com/gpu.count", "4"));
        read_gpus(cluster, &name, None);
        workloads.extend(
            researchers.by_ref().take(research).map(|n| {
                stateful_set(notebook("research", &format!("researcher{n}"), &name).gpus(1))
            }),
        );
        workloads.extend(
            students
                .by_ref()
                .take(class)
                .map(|n| stateful_set(notebook("class-ds1", &format!("student{n}"), &name))),
        );
    }
    let service = |namespace, name, path, node| {
        pod(namespace, name).requests("1", "2Gi").empty_dir("data", path).spec(near(node))
    };
    workloads.push(stateful_set(service("auth", "keycloak", "/opt/keycloak/data", "gpu-1")));
    workloads.push(stateful_set(service("monitoring", "prometheus", "/prometheus", "gpu-2")));
    workloads.push(stateful_set(service("records", "mongodb", "/data/db", "gpu-5")));
    workloads.push(deployment(pod("web", "portal").requests("1", "1Gi").spec(near("gpu-1")), 1));
    let pods = workloads.len() + 8 * DAEMON_SETS;
    let agent = |index| {
        pod("platform", &format!("agent-{index}"))
            .requests("20m", "64Mi")
            .spec(json!({"nodeSelector": {LABEL: "true"}}))
    };
    workloads.extend((1..=DAEMON_SETS).map(|index| daemon_set(agent(index))));
    workloads.into_iter().for_each(|workload| _ = cluster.create(workload));
    for (namespace, owner) in
        [("auth", "identity-team@example.org"), ("monitoring", "sre@example.org")]
    {
        cluster.merge_patch(
            "namespace",
            namespace,
            json!({"metadata": {"annotations": {"openshift.io/requester": owner}}}),
        );
    }
    let is_settled = |pod: &&Value| {
        pod["status"]["phase"] == "Running"
            && pod["spec"]["nodeName"].as_str().is_some_and(|node| node.starts_with("gpu-"))
    };
    within(Duration::from_secs(300), "the GPU nodes to fill", || {
        std::thread::sleep(Duration::from_millis(500));
        cluster.list("pods", "").iter().filter(is_settled).count() >= pods
    });
}

/// Sets what the stand-in kubelet gives as the probe's output: four idle GPUs, or one in use by a
/// process of the pod with this UID.
pub fn read_gpus(cluster: &Cluster, node: &str, user: Option<&Value>) {
    let client = "<process_info><pid>48211</pid><type>C</type><process_name>python3</process_name><used_memory>18000 MiB</used_memory></process_info>";
    let gpu = |index: usize| {
        let (used, clients) = if index == 0 && user.is_some() { (18004, client) } else { (4, "") };
        format!(
            "<gpu id=\"0000:0{index}:00.0\"><fb_memory_usage><used>{used} MiB</used></fb_memory_usage><processes>{clients}</processes></gpu>"
        )
    };
    let mut lines = vec!["reserve-probe 1".to_string(), "self 0::/probe".into(), "canary".into()];
    lines.extend(
        [
            "handle 901 /dev/nvidia0",
            "comm 901 nvidia-persiste",
            "exe 901 /usr/bin/nvidia-persistenced",
            "cgroup 901 0::/system.slice/nvidia-persistenced.service",
        ]
        .map(String::from),
    );
    lines.extend(
        user.and_then(Value::as_str)
            .map(|uid| format!("cgroup 48211 0::/kubepods/burstable/pod{uid}/{}", "c".repeat(64))),
    );
    lines.push(format!(
        "smi <nvidia_smi_log><attached_gpus>4</attached_gpus>{}</nvidia_smi_log>",
        (0..4).map(gpu).collect::<String>()
    ));
    cluster
        .kubelet()
        .set_logs(node, &format!("{}\nsmi-exit 0\nreserve-probe end\n", lines.join("\n")));
}
