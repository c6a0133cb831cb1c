//! `kubectl reserve`, through the real kubectl. Unless a test starts the webhook, nothing else is installed.

mod bad_input;
mod blockers;
mod booking;
mod checks;
mod choosing;
mod conflicts;
mod connection;
mod doctor;
mod dra;
mod drain;
mod explain;
mod faults;
mod files;
mod gangs;
mod gaps;
mod gitops;
mod helpers;
mod isolation;
mod kueue;
mod ledger;
mod lending;
mod marks;
mod meanwhile;
mod nodes;
mod output;
mod passing_faults;
mod pauses;
mod promise;
mod races;
mod remedies;
mod reruns;
mod restores;
mod room;
mod story;
mod taking_back;
mod tenants;
mod terminal;
mod terminating;
mod timed;
mod unread_time;
mod waiting;
mod work;

use std::ops::Deref;

use jiff::{SignedDuration, Timestamp};
use reserve_tests::{
    Cluster, Outcome, Value, eventually, json,
    objects::{Pod, node, pod},
};

const CLOSED: &str = "nodereserve.dev/closed:NoSchedule";

/// A cluster with a node `open` that no test reserves.
struct Site(Box<dyn Deref<Target = Cluster>>);

impl Deref for Site {
    type Target = Cluster;

    fn deref(&self) -> &Cluster {
        &self.0
    }
}

impl Site {
    fn with_nodes(names: &[&str]) -> Site {
        Site::of(names.iter().map(|name| node(name)))
    }

    fn of(nodes: impl IntoIterator<Item = impl Into<Value>>) -> Site {
        Site::on(Cluster::shared(), nodes)
    }

    fn on(
        cluster: impl Deref<Target = Cluster> + 'static,
        nodes: impl IntoIterator<Item = impl Into<Value>>,
    ) -> Site {
        cluster.add_node(node("open"));
        nodes.into_iter().for_each(|node| _ = cluster.add_node(node));
        Site(Box::new(cluster))
    }

    #[track_caller]
    fn ok(&self, line: &str) -> Outcome {
        self.reserve(line).expect(0)
    }

    /// The JSON of a command that must exit with `code`.
    #[track_caller]
    fn report(&self, line: &str, code: i32) -> Value {
        self.reserve(&format!("{line} -o json")).expect(code).json()
    }

    /// Asserts that the command fails with one error that has all these words, and changes nothing.
    #[track_caller]
    fn refuses(&self, line: &str, words: &[&str]) {
        let before = self.versions();
        let outcome = self.reserve(line).expect(1);
        assert_eq!(outcome.stderr.matches("error:").count(), 1, "{outcome}");
        assert_eq!(outcome.stdout, "", "{outcome}");
        for word in words {
            outcome.clone().says(word);
        }
        assert_eq!(self.versions(), before, "{line} wrote something");
    }

    /// Changes with every write to a node or to a reservation's spec.
    fn versions(&self) -> Vec<Value> {
        let nodes = self.list("nodes", "").into_iter().map(|it| it["metadata"].clone());
        nodes.chain(self.list("nres", "").into_iter().map(|it| it["spec"].clone())).collect()
    }

    /// Every node's labels, annotations, taints and cordon.
    fn marks(&self) -> Vec<Value> {
        let marks = |node: Value| {
            let metadata = &node["metadata"];
            json!([metadata["name"], metadata["labels"], metadata["annotations"], node["spec"]])
        };
        self.list("nodes", "").into_iter().map(marks).collect()
    }

    /// The node's taints, as kubectl writes them.
    fn taints(&self, node: &str) -> Vec<String> {
        let write = |it: &Value| match text(&it["value"]) {
            "" => format!("{}:{}", text(&it["key"]), text(&it["effect"])),
            value => format!("{}={value}:{}", text(&it["key"]), text(&it["effect"])),
        };
        items(&self.get("node", node)["spec"]["taints"]).iter().map(write).collect()
    }

    fn is_cordoned(&self, node: &str) -> bool {
        self.get("node", node)["spec"]["unschedulable"] == true
    }

    /// The reservations whose label is on the node.
    fn holders(&self, node: &str) -> Vec<String> {
        let node = self.get("node", node);
        let keys = node["metadata"]["labels"].as_object().unwrap().keys();
        keys.filter_map(|key| Some(key.strip_prefix("held.nodereserve.dev/")?.to_owned())).collect()
    }

    fn spec(&self, name: &str) -> Value {
        self.get("nres", name)["spec"].take()
    }

    /// `NODE STATE` for each node of the reservation, from a `status` that must exit with `code`.
    #[track_caller]
    fn states(&self, name: &str, code: i32) -> Vec<String> {
        let status = self.report(&format!("status {name}"), code);
        let state = |node: &Value| format!("{} {}", text(&node["name"]), text(&node["state"]));
        items(&status["reservations"][0]["nodes"]).iter().map(state).collect()
    }

    /// Creates the pods, and waits until they all run.
    #[track_caller]
    fn run(&self, pods: impl IntoIterator<Item = Pod>) {
        for pod in pods.into_iter().map(|pod| self.create(pod)).collect::<Vec<_>>() {
            self.running(text(&pod["metadata"]["namespace"]), text(&pod["metadata"]["name"]));
        }
    }

    /// Waits until `scope`, as [`reserve_tests::Api::list`] takes it, has this many running pods.
    #[track_caller]
    fn await_running(&self, scope: &str, count: usize) -> Vec<Value> {
        eventually(&format!("{count} running pods in {scope}"), || {
            let mut pods = self.list("pods", scope);
            pods.retain(|pod| pod["status"]["phase"] == "Running");
            (pods.len() == count).then_some(pods)
        })
    }

    /// The names of the namespace's pods.
    fn pods(&self, namespace: &str) -> Vec<String> {
        self.list("pods", namespace)
            .iter()
            .map(|pod| text(&pod["metadata"]["name"]).into())
            .collect()
    }

    /// Keeps `kept` of the pods labelled `app=NAME` available, and waits until that allows `allowed` to go.
    #[track_caller]
    fn budget(&self, namespace: &str, name: &str, kept: u32, allowed: u32) {
        let mut budget = reserve_tests::objects::budget(namespace, name, &format!("app={name}"), 0);
        budget["spec"] = json!({"minAvailable": kept, "selector": budget["spec"]["selector"]});
        self.create(budget);
        eventually("the budget to be counted", || {
            let status = &self.get("pdb", &format!("{namespace}/{name}"))["status"];
            status["observedGeneration"] == 1 && status["disruptionsAllowed"] == allowed
        });
    }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

/// One field of each item.
fn column<'a>(list: &'a Value, field: &str) -> Vec<&'a str> {
    items(list).iter().map(|item| text(&item[field])).collect()
}

#[track_caller]
fn named<'a>(list: &'a Value, name: &str) -> &'a Value {
    match items(list).iter().find(|item| item["name"] == name) {
        Some(item) => item,
        None => panic!("nothing is named {name} in {list:#}"),
    }
}

/// A pod whose controller never replaces it, since no such kind exists.
fn managed(namespace: &str, name: &str) -> Pod {
    let owner = json!({"apiVersion": "example.org/v1", "kind": "Fleet", "name": "fleet", "uid": "1", "controller": true});
    pod(namespace, name).with(json!({"metadata": {"ownerReferences": [owner]}}))
}

fn notebook(namespace: &str, name: &str, user: &str) -> Pod {
    managed(namespace, name)
        .label("notebook-name", name)
        .annotation("opendatahub.io/username", user)
}

fn anything() -> Value {
    json!({"operator": "Exists"})
}

fn in_seconds(seconds: i64) -> Timestamp {
    Timestamp::from_second(Timestamp::now().as_second()).unwrap()
        + SignedDuration::from_secs(seconds)
}

/// The kinds of a pod's findings in `blockers` of its node.
#[track_caller]
fn findings(site: &Site, node: &str, pod: &str) -> Vec<String> {
    let report = site.reserve(&format!("blockers --nodes {node} -o json")).json();
    column(&named(&report["nodes"][0]["pods"], pod)["findings"], "kind")
        .into_iter()
        .map(String::from)
        .collect()
}

/// A volume with `extra` in its spec, and the claim of the same name that is bound to it.
fn bound_volume(site: &Site, namespace: &str, name: &str, extra: Value) {
    let (modes, size) = (json!(["ReadWriteOnce"]), json!({"storage": "1Gi"}));
    let spec = json!({"accessModes": modes, "capacity": size, "csi": {"driver": "disk.example.org", "volumeHandle": name}, "claimRef": {"namespace": namespace, "name": name}});
    let mut volume = json!({"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": name}, "spec": spec});
    reserve_tests::objects::merge(&mut volume, extra);
    site.create(volume);
    // A claim that comes before its volume is known waits 15 seconds for another look.
    eventually("the volume to be seen", || site.get("pv", name)["status"]["phase"] == "Available");
    let spec = json!({"accessModes": modes, "resources": {"requests": size}, "volumeName": name, "storageClassName": ""});
    site.create(json!({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"namespace": namespace, "name": name}, "spec": spec}));
    eventually("the claim to be bound", || {
        site.get("pvc", &format!("{namespace}/{name}"))["status"]["phase"] == "Bound"
    });
}

fn reaching(key: &str, value: &str) -> Value {
    let term = json!({"matchExpressions": [{"key": key, "operator": "In", "values": [value]}]});
    json!({"spec": {"nodeAffinity": {"required": {"nodeSelectorTerms": [term]}}}})
}

fn only_on(pod: Pod, node: &str) -> Pod {
    pod.spec(json!({"nodeSelector": {"kubernetes.io/hostname": node}}))
}

/// Runs the last command that `text` has between backticks and that starts with `start`.
#[track_caller]
fn follow(site: &Site, text: &str, start: &str) {
    let text = text.split_whitespace().collect::<Vec<_>>().join(" ");
    let command = text.split('`').rfind(|part| part.starts_with(start));
    let line = &command.unwrap_or_else(|| panic!("no `{start}` in {text}"))["kubectl ".len()..];
    line.strip_prefix("reserve ")
        .map_or_else(|| site.kubectl(line), |line| site.reserve(line))
        .expect(0);
}
