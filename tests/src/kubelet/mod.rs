//! A stand-in for the kubelet of every node. It runs no containers: it only reports that it does.

mod lifecycle;
mod server;

use std::{
    collections::{HashMap, HashSet},
    os::unix::net::UnixStream,
    path::{Path, PathBuf},
    sync::{
        Arc, Mutex, MutexGuard,
        atomic::{AtomicBool, Ordering},
    },
};

use serde_json::Value;

use crate::Api;

pub struct Kubelet {
    shared: Arc<Shared>,
    tunnel: PathBuf,
}

struct Shared {
    api: Api,
    script: Mutex<Script>,
    stopped: AtomicBool,
}

/// What the test has told the stand-in to report.
#[derive(Default)]
struct Script {
    probe_logs: HashMap<String, String>,
    hanging: HashSet<String>,
    unreachable: HashSet<String>,
    /// By `NAMESPACE/POD` and volume.
    usage: HashMap<(String, String), u64>,
}

impl Kubelet {
    /// The bytes in an emptyDir for which [`Kubelet::set_usage`] was not called.
    pub const DEFAULT_USAGE: u64 = 1 << 20;

    pub(crate) fn start(api: Api, tunnel: &Path) -> Kubelet {
        let shared =
            Arc::new(Shared { api, script: Mutex::default(), stopped: AtomicBool::new(false) });
        lifecycle::start(&shared);
        server::start(&shared, tunnel);
        Kubelet { shared, tunnel: tunnel.to_owned() }
    }

    /// Sets the log of every probe pod on `node`. Such pods succeed at once.
    pub fn set_logs(&self, node: &str, text: &str) {
        self.shared.script().probe_logs.insert(node.to_owned(), text.to_owned());
    }

    /// From now on, probe pods on `node` stay Running, and a followed log never ends.
    pub fn set_hang(&self, node: &str) {
        self.shared.script().hanging.insert(node.to_owned());
    }

    /// From now on, requests for the logs and stats of `node` fail, though its pods still start and end.
    pub fn set_unreachable(&self, node: &str) {
        self.shared.script().unreachable.insert(crate::objects::node_address(node));
    }

    /// Sets the `usedBytes` of an emptyDir of the pod `NAMESPACE/NAME`.
    pub fn set_usage(&self, pod: &str, volume: &str, bytes: u64) {
        self.shared.script().usage.insert((pod.to_owned(), volume.to_owned()), bytes);
    }

    /// Forgets all of the above.
    pub fn reset(&self) {
        *self.shared.script() = Script::default();
    }
}

impl Drop for Kubelet {
    fn drop(&mut self) {
        self.shared.stopped.store(true, Ordering::SeqCst);
        // This wakes the accepting thread. The watches end with the API server.
        let _ = UnixStream::connect(&self.tunnel);
    }
}

impl Shared {
    fn script(&self) -> MutexGuard<'_, Script> {
        self.script.lock().unwrap()
    }

    fn is_stopped(&self) -> bool {
        self.stopped.load(Ordering::SeqCst)
    }

    fn read(&self, path: &str) -> Option<Value> {
        self.api
            .try_request("GET", path, None)
            .ok()
            .filter(|response| response.is_ok())
            .map(|response| response.body)
    }
}

fn is_probe(pod: &Value) -> bool {
    pod["metadata"]["labels"]["app.kubernetes.io/name"] == "reserve-probe"
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn each(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}
