//! The webhook's pods on the real node.

use std::time::Duration;

use reserve_tests::{Outcome, Value, eventually, objects::condition, real_node::RealNode, within};

/// Prints the state of the installation if it is dropped by a failing test.
pub struct Installation<'a>(pub &'a RealNode);

impl Installation<'_> {
    pub fn kubectl(&self, line: &str) -> Outcome {
        self.0.kubectl(&format!("--namespace nodereserve {line}")).expect(0)
    }

    fn pods(&self) -> Vec<Value> {
        self.0.list("pods", "nodereserve")
    }

    pub fn names(&self) -> Vec<String> {
        self.pods().iter().map(|pod| pod["metadata"]["name"].as_str().unwrap().into()).collect()
    }

    pub fn addresses(&self) -> Vec<String> {
        let address = |pod: &Value| format!("{}:8443", pod["status"]["podIP"].as_str().unwrap());
        self.pods().iter().map(address).collect()
    }

    /// Waits until there are `count` pods, all ready, and none of them among `gone`.
    pub fn await_replicas(&self, count: usize, gone: &[String]) {
        let is_fit = |pod: &Value| {
            condition(pod, "Ready").is_some_and(|ready| ready["status"] == "True")
                && !gone.iter().any(|name| pod["metadata"]["name"] == **name)
        };
        within(Duration::from_secs(180), &format!("{count} ready replicas"), || {
            let pods = self.pods();
            pods.len() == count && pods.iter().all(is_fit)
        });
    }

    /// Waits until a pod that exists holds the Lease, and returns its name.
    pub fn leader(&self) -> String {
        eventually("a leader", || {
            let lease = self.0.try_get("lease", "nodereserve/reserve-controller")?;
            self.names().into_iter().find(|name| lease["spec"]["holderIdentity"] == **name)
        })
    }

    fn container(&self, pod: &str) -> Value {
        self.0.get("pod", &format!("nodereserve/{pod}"))["status"]["containerStatuses"][0].take()
    }

    pub fn restarts(&self, pod: &str) -> u64 {
        self.container(pod)["restartCount"].as_u64().unwrap()
    }

    /// Sends SIGKILL to the pod's process, unknown to Kubernetes.
    pub fn kill(&self, pod: &str) {
        let container = self.container(pod);
        let id = container["containerID"].as_str().unwrap().trim_start_matches("containerd://");
        let kill = ["--namespace=k8s.io", "tasks", "kill", "--signal=SIGKILL", id];
        Outcome::of(self.0.command("ctr").args(kill)).expect(0);
    }
}

impl Drop for Installation<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("{}", self.0.kubectl("get --namespace nodereserve pods,events"));
            let logs = self.0.kubectl(
                "logs --namespace nodereserve --prefix --tail=-1 --selector=app.kubernetes.io/name",
            );
            let notable = logs.stdout.lines().filter(|line| !line.contains("a stranger"));
            notable.for_each(|line| eprintln!("{line}"));
        }
    }
}
