//! Waiting for the scheduler and the kubelet.

use std::time::{Duration, Instant};

use serde_json::Value;

use super::Cluster;
use crate::{
    objects::condition,
    wait::{PATIENCE, poll},
};

impl Cluster {
    /// The scheduler's verdict on a pod: its node, or `None` if it is unschedulable.
    ///
    /// The mark of an earlier refusal stays on a pod, so use [`Cluster::running`] after making room for one.
    #[track_caller]
    pub fn scheduled(&self, namespace: &str, name: &str) -> Option<String> {
        let start = Instant::now();
        self.await_pod(namespace, name, "judged by the scheduler", |pod| {
            if let Some(node) = pod["spec"]["nodeName"].as_str() {
                return Some(Some(node.to_owned()));
            }
            let refusal =
                condition(pod, "PodScheduled").filter(|it| it["reason"] == "Unschedulable")?;
            // A scheduler that had not yet heard of every node tries again after its back-off.
            let all_nodes = format!("0/{} nodes", self.list("nodes", "").len());
            let saw_all =
                refusal["message"].as_str().is_some_and(|message| message.starts_with(&all_nodes));
            (saw_all || start.elapsed() > Duration::from_secs(3)).then_some(None)
        })
    }

    /// Waits until the pod is Running, and returns its node.
    #[track_caller]
    pub fn running(&self, namespace: &str, name: &str) -> String {
        self.await_pod(namespace, name, "Running", |pod| {
            pod["spec"]["nodeName"]
                .as_str()
                .filter(|_| pod["status"]["phase"] == "Running")
                .map(str::to_owned)
        })
    }

    #[track_caller]
    fn await_pod<T>(
        &self,
        namespace: &str,
        name: &str,
        state: &str,
        check: impl Fn(&Value) -> Option<T>,
    ) -> T {
        let name = format!("{namespace}/{name}");
        match poll(PATIENCE, || check(&self.try_get("pod", &name)?)) {
            Some(found) => found,
            None => {
                let last = self
                    .try_get("pod", &name)
                    .map_or("no such pod".into(), |pod| pod["status"].to_string());
                panic!("pod {name} was never {state}: {last}")
            }
        }
    }
}
