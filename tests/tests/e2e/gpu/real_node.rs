//! Both routes on a real kubelet. The processes and their handles are real; nvidia-smi and the device are stand-ins.

use std::fs;

use reserve_tests::{
    Outcome, Value, eventually, json,
    objects::{Pod, daemon_set, pod},
    real_node::{self, BUSYBOX, NAME, RealNode},
};

use super::{PROBE, grant_probing, grant_reading, judged, listed, probe_pods, rule};

const SMI: &[u8] = include_bytes!("../../../stand-ins/nvidia-smi");
const HOLDER: &[u8] = include_bytes!("../../../stand-ins/hold-gpu");
const IMAGE: &str = "local/gpu:1";
/// Where the stand-in nvidia-smi takes its orders.
const ORDERS: &str = "/run/stand-in";

fn furnish(node: &RealNode) {
    fs::create_dir(ORDERS).unwrap();
    node.host_device("/dev/nvidia0");
    node.image(IMAGE, &[("/usr/bin/nvidia-smi", SMI), ("/usr/bin/hold-gpu", HOLDER)]);
    node.patch_status("node", NAME, json!({"capacity": {"nvidia.com/gpu": "8"}}));
    grant_reading(node, "ada");
}

fn order(name: &str, content: &str) {
    fs::write(format!("{ORDERS}/{name}"), content).unwrap();
}

fn cancel(name: &str) {
    fs::remove_file(format!("{ORDERS}/{name}")).unwrap();
}

/// A pod that runs `hold-gpu ARGUMENTS`.
fn holder(namespace: &str, name: &str, arguments: &[&str]) -> Pod {
    pod(namespace, name)
        .spec(json!({"terminationGracePeriodSeconds": 1}))
        .container(json!({"image": IMAGE, "command": ["hold-gpu"], "args": arguments}))
}

/// Starts a pod or a DaemonSet, and waits until it has the device open.
fn start(node: &RealNode, object: impl Into<Value>) {
    let object = node.create(object);
    let [kind, namespace, name] = ["/kind", "/metadata/namespace", "/metadata/name"]
        .map(|pointer| object.pointer(pointer).and_then(Value::as_str).unwrap());
    eventually(&format!("{name} to hold the device"), || {
        node.kubectl(&format!("logs -n {namespace} {kind}/{name}")).stdout.contains("holding")
    });
}

fn stop(node: &RealNode, pod: &str) {
    node.delete("pod", pod);
    eventually("the pod to go", || node.try_get("pod", pod).is_none());
}

#[track_caller]
fn only(list: &Value) -> &Value {
    assert_eq!(list.as_array().map(Vec::len), Some(1), "{list:#}");
    &list[0]
}

#[test]
fn the_driver_container_sees_every_process_on_its_node() {
    real_node::run("gpu::real_node::the_driver_container_sees_every_process_on_its_node", |node| {
        furnish(node);
        let verify =
            |flags: &str| node.reserve(&format!("verify --nodes {NAME} --as ada -o json {flags}"));
        judged(&verify("").expect(4), NAME, "unknown", "no NVIDIA driver pod");

        let driver = holder("gpu-operator", "nvidia-driver-daemonset", &["nvidia-persistenced"])
            .spec(json!({"hostPID": true}))
            .volume("orders", ORDERS, json!({"hostPath": {"path": ORDERS}}))
            .container(
                json!({"name": "nvidia-driver-ctr", "securityContext": {"privileged": true}}),
            );
        start(node, daemon_set(driver));
        eventually("the driver pod to be Running", || {
            node.list("pods", "gpu-operator?fieldSelector=status.phase=Running").len() == 1
        });
        node.grant_in("gpu-operator", "ada", json!([rule("apps", &["daemonsets"], &["get"])]));
        judged(&verify("").expect(4), NAME, "unknown", "get and create on pods/exec");
        node.grant_in("gpu-operator", "ada", json!([rule("", &["pods/exec"], &["get", "create"])]));
        let clear = judged(&verify("").expect(0), NAME, "clear", "8 GPUs seen, no process");
        let daemon = only(&clear["agents"]);
        assert!(
            daemon["pod"].as_str().unwrap().starts_with("gpu-operator/nvidia-driver-daemonset-")
        );

        // It takes the daemon's name, and opens a file whose name would credit its device to the daemon.
        let forgery = format!("/tmp/x\n/proc/{}/fd:", daemon["pid"]);
        let notebook = holder("class", "notebook", &["nvidia-persistenced", &forgery]);
        start(node, notebook.annotation("hub.jupyter.org/username", "grace"));
        let busy = judged(&verify("").expect(3), NAME, "busy", "1 process on its GPUs");
        let tenant = only(&busy["processes"]);
        assert_eq!([&tenant["pod"], &tenant["user"]], ["class/notebook", "grace"]);
        assert_eq!(tenant["devices"], json!(["/dev/nvidia0"]));

        order("processes", &listed(tenant["pid"].as_u64().unwrap()));
        let busy = judged(&verify("").expect(3).never_says("hunter2"), NAME, "busy", "1 process");
        let tenant = only(&busy["processes"]);
        assert_eq!([&tenant["pod"], &tenant["name"]], ["class/notebook", "python"]);
        assert_eq!(tenant["usedMiB"], 900);
        cancel("processes");
        stop(node, "class/notebook");

        order("hang", "");
        let hung = verify("--timeout 4s").expect(4);
        judged(&hung, NAME, "unknown", "look for a hung driver");
        eventually("the hung nvidia-smi to be ended", || {
            !node
                .kubectl("exec -n gpu-operator ds/nvidia-driver-daemonset -- ps")
                .expect(0)
                .stdout
                .lines()
                .any(|line| line.contains("reserve-probe"))
        });
        cancel("hang");
        judged(&verify("").expect(0), NAME, "clear", "no tenant has a device open");

        // The runtime has a container that Kubernetes knows nothing of.
        let run = format!(
            "-n k8s.io run -d --null-io docker.io/{IMAGE} {} hold-gpu train",
            "ab".repeat(32)
        );
        Outcome::of(node.command("ctr").args(run.split(' '))).expect(0);
        let leaked = eventually("the leak", || Some(verify("")).filter(|it| it.code == 3));
        let leaked = judged(&leaked, NAME, "busy", "1 leaked from a pod that no longer exists");
        let process = only(&leaked["processes"]);
        assert_eq!([&process["origin"], &process["name"]], ["leaked", "train"]);
    });
}

#[test]
fn a_probe_pod_runs_the_hosts_driver_and_is_always_removed() {
    real_node::run(
        "gpu::real_node::a_probe_pod_runs_the_hosts_driver_and_is_always_removed",
        |node| {
            furnish(node);
            node.namespace("probes");
            grant_probing(node, "ada");
            let with_image = |image: &str, flags: &str| {
                let line = format!(
                    "verify --nodes {NAME} --as ada -o json {PROBE} --probe-image {image} {flags}"
                );
                let outcome = node.reserve(&line);
                assert_eq!(probe_pods(node), [json!(null); 0], "{outcome}");
                outcome
            };
            let verify = |flags: &str| with_image(BUSYBOX, flags);

            // GKE's path comes first here, since the other would hide it. So would a driver of this machine's own.
            let usual = "/usr/bin/nvidia-smi";
            let gke = Some("/home/kubernetes/bin/nvidia/bin/nvidia-smi")
                .filter(|_| !fs::exists(usual).unwrap());
            for path in gke.into_iter().chain([usual]) {
                node.host_file(path, SMI);
                let clear = judged(&verify("").expect(0), NAME, "clear", "8 GPUs seen, no process");
                assert_eq!(clear["gpus"][0]["product"], format!("stand-in at {path}"));
            }

            start(
                node,
                holder("class", "notebook", &["train"])
                    .annotation("hub.jupyter.org/username", "grace"),
            );
            let busy = judged(&verify("").expect(3), NAME, "busy", "1 process on its GPUs");
            let tenant = only(&busy["processes"]);
            assert_eq!(
                [&tenant["name"], &tenant["pod"], &tenant["user"]],
                ["train", "class/notebook", "grace"]
            );
            stop(node, "class/notebook");

            judged(&with_image("Not:An:Image", "").expect(4), NAME, "unknown", "InvalidImageName");

            // Either nvidia-smi's limit or the node's comes first, and both say what to try.
            order("hang", "");
            judged(&verify("--timeout 5s").expect(4), NAME, "unknown", "raise --timeout");
            eventually("the probe's processes to end", || {
                !Outcome::of(node.command("busybox").arg("ps")).expect(0).mentions("reserve-probe")
            });
        },
    );
}
