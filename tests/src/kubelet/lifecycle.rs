//! Starting and ending pods.

use std::{
    collections::HashMap,
    io::{BufRead, BufReader},
    sync::{
        Arc,
        mpsc::{self, Receiver, Sender},
    },
    thread,
    time::Duration,
};

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::{Shared, each, is_probe, text};
use crate::objects::condition;

pub(super) fn start(shared: &Arc<Shared>) {
    let (sender, events) = mpsc::channel();
    for path in
        ["/api/v1/nodes?watch=true", "/api/v1/pods?watch=true&fieldSelector=spec.nodeName!="]
    {
        let (shared, sender) = (shared.clone(), sender.clone());
        thread::spawn(move || watch(&shared, path, &sender));
    }
    let shared = shared.clone();
    thread::spawn(move || work(&shared, &events));
}

/// A watch without a resourceVersion begins with all that exists, so reconnecting also retries what failed.
fn watch(shared: &Shared, path: &str, sender: &Sender<Value>) {
    while !shared.is_stopped() {
        if let Ok(response) = shared.api.send("GET", path, &[], b"") {
            for line in
                BufReader::new(response.into_body().into_reader()).lines().map_while(Result::ok)
            {
                let _ = sender.send(serde_json::from_str(&line).unwrap_or_default());
            }
        }
        thread::sleep(Duration::from_millis(100));
    }
}

fn work(shared: &Shared, events: &Receiver<Value>) {
    // Pods, by UID, whose node is absent or not ready.
    let mut parked = HashMap::<String, Value>::new();
    for event in events {
        let object = &event["object"];
        let mut due = Vec::new();
        if object["kind"] == "Node" {
            let waiting =
                parked.extract_if(|_, pod| pod["spec"]["nodeName"] == object["metadata"]["name"]);
            due.extend(waiting.map(|(_, pod)| pod));
        } else if object["kind"] == "Pod" {
            parked.remove(text(&object["metadata"]["uid"]));
            due.extend((event["type"] != "DELETED").then(|| object.clone()));
        }
        for pod in due {
            if !advance(shared, &pod) {
                parked.insert(text(&pod["metadata"]["uid"]).to_owned(), pod);
            }
        }
    }
}

/// Takes the pod's next step, or returns false if that must wait for its node.
fn advance(shared: &Shared, pod: &Value) -> bool {
    let metadata = &pod["metadata"];
    let ending = metadata["deletionGracePeriodSeconds"].as_i64().is_some_and(|seconds| seconds > 0);
    let starting = pod["status"]["phase"] == "Pending" && metadata["deletionTimestamp"].is_null();
    if !ending && !starting {
        return true;
    }
    // Read afresh: the two watches are not ordered, and a test may just have made the node not ready.
    let node_name = text(&pod["spec"]["nodeName"]);
    let node = shared.read(&format!("/api/v1/nodes/{node_name}")).unwrap_or_default();
    if condition(&node, "Ready").is_none_or(|ready| ready["status"] != "True") {
        return false;
    }
    let path = format!(
        "/api/v1/namespaces/{}/pods/{}",
        text(&metadata["namespace"]),
        text(&metadata["name"])
    );
    // Both writes are conditional. Whatever makes one fail also brings a newer event.
    let _ = if ending {
        let options = json!({"gracePeriodSeconds": 0, "preconditions": {"uid": metadata["uid"]}});
        shared.api.try_request("DELETE", &path, Some(&options))
    } else {
        let finished = is_probe(pod) && !shared.script().hanging.contains(node_name);
        let patch = json!({"metadata": {"resourceVersion": metadata["resourceVersion"]}, "status": status(pod, finished)});
        shared.api.try_request("PATCH", &(path + "/status"), Some(&patch))
    };
    true
}

fn status(pod: &Value, finished: bool) -> Value {
    let now = format!("{:.0}", jiff::Timestamp::now());
    let (phase, ready, state) = if finished {
        let ended =
            json!({"exitCode": 0, "reason": "Completed", "startedAt": now, "finishedAt": now});
        ("Succeeded", "False", json!({"terminated": ended}))
    } else {
        ("Running", "True", json!({"running": {"startedAt": now}}))
    };
    let conditions = [
        ("PodScheduled", "True"),
        ("Initialized", "True"),
        ("ContainersReady", ready),
        ("Ready", ready),
    ]
    .map(|(kind, status)| json!({"type": kind, "status": status, "lastTransitionTime": now}));
    let containers = each(&pod["spec"]["containers"]).map(|container| {
        let id = Sha256::digest(format!("{}{}", pod["metadata"]["uid"], container["name"]));
        json!({
            "name": container["name"],
            "image": container["image"],
            "imageID": "",
            "containerID": format!("containerd://{id:x}"),
            "ready": !finished,
            "started": !finished,
            "restartCount": 0,
            "state": state,
        })
    });
    let containers: Vec<_> = containers.collect();
    json!({"phase": phase, "startTime": now, "conditions": conditions, "containerStatuses": containers})
}
