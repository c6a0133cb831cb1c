use serde_json::{Value, json};

use super::{GPU, merge, push};

#[derive(Clone, Debug)]
pub struct Pod(Value);

/// A pod with one container, `main`, which on a real node sleeps until it is told to stop.
pub fn pod(namespace: &str, name: &str) -> Pod {
    Pod(json!({
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"namespace": namespace, "name": name},
        "spec": {"containers": [{"name": "main", "image": crate::real_node::BUSYBOX}]},
    }))
}

impl Pod {
    /// Merges `patch` into the whole object.
    pub fn with(mut self, patch: Value) -> Pod {
        merge(&mut self.0, patch);
        self
    }

    pub fn spec(self, patch: Value) -> Pod {
        self.with(json!({"spec": patch}))
    }

    /// Merges `patch` into the first container.
    pub fn container(mut self, patch: Value) -> Pod {
        merge(&mut self.0["spec"]["containers"][0], patch);
        self
    }

    pub fn label(self, key: &str, value: &str) -> Pod {
        self.with(json!({"metadata": {"labels": {key: value}}}))
    }

    pub fn annotation(self, key: &str, value: &str) -> Pod {
        self.with(json!({"metadata": {"annotations": {key: value}}}))
    }

    /// Sets `nodeName`, which goes round the scheduler.
    pub fn on(self, node: &str) -> Pod {
        self.spec(json!({"nodeName": node}))
    }

    pub fn tolerate(mut self, toleration: Value) -> Pod {
        push(&mut self.0["spec"]["tolerations"], toleration);
        self
    }

    pub fn gpus(self, count: u32) -> Pod {
        self.container(json!({"resources": {"limits": {GPU: count.to_string()}}}))
    }

    pub fn requests(self, cpu: &str, memory: &str) -> Pod {
        self.container(json!({"resources": {"requests": {"cpu": cpu, "memory": memory}}}))
    }

    /// Mounts at `path` a volume whose `source` is such as `{"hostPath": {"path": "/"}}`.
    pub fn volume(mut self, name: &str, path: &str, mut source: Value) -> Pod {
        source["name"] = name.into();
        push(&mut self.0["spec"]["volumes"], source);
        push(
            &mut self.0["spec"]["containers"][0]["volumeMounts"],
            json!({"name": name, "mountPath": path}),
        );
        self
    }

    pub fn empty_dir(self, name: &str, path: &str) -> Pod {
        self.volume(name, path, json!({"emptyDir": {}}))
    }

    pub fn shared_memory(self) -> Pod {
        self.volume("shm", "/dev/shm", json!({"emptyDir": {"medium": "Memory"}}))
    }

    /// Mounts the PersistentVolumeClaim of this name.
    pub fn claim(self, name: &str) -> Pod {
        self.volume(
            name,
            &format!("/mnt/{name}"),
            json!({"persistentVolumeClaim": {"claimName": name}}),
        )
    }
}

impl From<Pod> for Value {
    fn from(pod: Pod) -> Value {
        pod.0
    }
}
