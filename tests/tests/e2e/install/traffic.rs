//! Pods that are offered to the API server without pause, and a count of what became of them.

use std::{
    fmt::Write,
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering},
    },
    thread::{self, JoinHandle},
    time::Duration,
};

use reserve_tests::{
    Api, Value, eventually, json,
    objects::{node, pod},
};

use super::trust::CONFIGURATIONS;

pub const RESERVED: &str = "wrk-1";
const KEY: &str = "nodereserve.dev/reserved";
const SENDERS: usize = 3;

/// Reserves a node for the namespace `spark`.
pub fn reserve_a_node(api: &Api) {
    api.namespace("spark");
    api.namespace("lab");
    add_node(api, RESERVED);
    api.create(json!({
        "apiVersion": "nodereserve.dev/v1",
        "kind": "NodeReservation",
        "metadata": {"name": "spark"},
        "spec": {"mode": "Dedicated", "nodes": {"names": [RESERVED]}, "admit": [{"namespaces": ["spark"]}]},
    }));
    eventually("the node to be tainted", || is_tainted(api));
}

/// Lengthens the hooks' timeouts, so that a busy machine fails no admission.
pub fn be_patient(api: &Api) {
    for kind in CONFIGURATIONS {
        let hooks = api.get(kind, "nodereserve")["webhooks"].as_array().unwrap().len();
        let paths = (0..hooks).map(|index| format!("/webhooks/{index}/timeoutSeconds"));
        let patch = paths.map(|path| json!({"op": "replace", "path": path, "value": 30})).collect();
        api.request("PATCH", &api.path(kind, "nodereserve"), Some(&patch)).ok();
    }
}

/// A node with no kubelet. It names no operating system, which keeps the webhook's own pods off it.
pub fn add_node(api: &Api, name: &str) {
    api.create(node(name).with(json!({"metadata": {"labels": {"kubernetes.io/os": null}}})));
}

pub fn is_tainted(api: &Api) -> bool {
    api.get("node", RESERVED)["spec"]["taints"].to_string().contains(KEY)
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    Ordinary,
    Admitted,
    /// A stranger that names the node.
    Pinned,
    /// A stranger that copies the toleration.
    Copying,
    /// A stranger that tolerates everything.
    Broad,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fate {
    Right,
    /// The API server itself gave no verdict.
    Unanswered,
    /// Refused only because a hook could not be called.
    Failed,
    OrdinaryFailed,
    MissedInjection,
    StrangerAdmitted,
}

fn offer(api: &Api, kind: Kind) -> (Fate, String) {
    let stranger = pod("lab", "offered");
    let offered = Value::from(match kind {
        Kind::Ordinary => stranger,
        Kind::Admitted => pod("spark", "offered"),
        Kind::Pinned => stranger.on(RESERVED),
        Kind::Copying => stranger.tolerate(json!({"key": KEY, "value": "spark"})),
        Kind::Broad => stranger.tolerate(json!({"operator": "Exists"})),
    });
    let namespace = offered["metadata"]["namespace"].as_str().unwrap();
    let path = format!("/api/v1/namespaces/{namespace}/pods?dryRun=All");
    let response = match api.try_request("POST", &path, Some(&offered)) {
        Ok(response) => response,
        Err(error) => return (Fate::Unanswered, error.to_string()),
    };
    let has = |field: &str, text: &str| response.body["spec"][field].to_string().contains(text);
    let says = |text: &str| response.message().contains(text);
    let fate = match (kind, response.is_ok()) {
        (Kind::Ordinary, true) => Fate::Right,
        (Kind::Admitted, true) if has("tolerations", KEY) => Fate::Right,
        (Kind::Admitted, true) => Fate::MissedInjection,
        (Kind::Broad, true) if has("affinity", "DoesNotExist") => Fate::Right,
        (_, true) => Fate::StrangerAdmitted,
        (_, false) if !says("webhook") => Fate::Unanswered,
        (Kind::Ordinary, false) => Fate::OrdinaryFailed,
        (Kind::Pinned | Kind::Copying, false) if says("denied the request") => Fate::Right,
        (_, false) => Fate::Failed,
    };
    (fate, format!("{kind:?}: {} {}", response.status, response.message()))
}

type Log = Vec<(Fate, String)>;

pub struct Phase {
    pub name: &'static str,
    log: Log,
}

impl Phase {
    pub fn count(&self, fate: Fate) -> usize {
        self.log.iter().filter(|(each, _)| *each == fate).count()
    }

    #[track_caller]
    pub fn assert_none(&self, fates: &[Fate]) {
        let found = self.log.iter().find(|(fate, _)| fates.contains(fate));
        assert!(found.is_none(), "in the phase {:?}: {found:?}", self.name);
    }

    #[track_caller]
    pub fn assert_flawless(&self) {
        use Fate::*;
        self.assert_none(&[Unanswered, Failed, OrdinaryFailed, MissedInjection, StrangerAdmitted]);
    }
}

pub struct Traffic {
    log: Arc<Mutex<Log>>,
    stopped: Arc<AtomicBool>,
    senders: Vec<JoinHandle<()>>,
}

impl Traffic {
    /// Needs [`reserve_a_node`]. Returns once every pod gets the right verdict.
    pub fn start(api: &Api) -> Traffic {
        let (log, stopped) = (Arc::<Mutex<Log>>::default(), Arc::<AtomicBool>::default());
        let sender = |_| {
            let (api, log, stopped) = (api.clone(), log.clone(), stopped.clone());
            thread::spawn(move || {
                let kinds =
                    [Kind::Ordinary, Kind::Admitted, Kind::Pinned, Kind::Copying, Kind::Broad];
                let kinds = kinds.into_iter().cycle();
                for kind in kinds.take_while(|_| !stopped.load(Ordering::Relaxed)) {
                    let result = offer(&api, kind);
                    log.lock().unwrap().push(result);
                    // Leaves the cluster some of the machine.
                    thread::sleep(Duration::from_millis(20));
                }
            })
        };
        let traffic = Traffic { senders: (0..SENDERS).map(sender).collect(), log, stopped };
        traffic.phase("starting", || ());
        traffic
    }

    /// What happens from the start of `action` until, after it, a run of pods gets the right verdicts.
    pub fn phase(&self, name: &'static str, action: impl FnOnce()) -> Phase {
        action();
        self.await_run(&format!("right verdicts after {name:?}"), |fate| fate == Fate::Right);
        Phase { name, log: std::mem::take(&mut self.log.lock().unwrap()) }
    }

    /// Waits for a hundred new results in a row that all pass `check`.
    pub fn await_run(&self, what: &str, check: impl Fn(Fate) -> bool) {
        let start = self.log.lock().unwrap().len();
        eventually(what, || {
            let log = self.log.lock().unwrap();
            log[start..].iter().rev().take_while(|(fate, _)| check(*fate)).count() >= 100
        });
    }
}

impl Drop for Traffic {
    fn drop(&mut self) {
        self.stopped.store(true, Ordering::Relaxed);
        self.senders.drain(..).for_each(|sender| _ = sender.join());
        if thread::panicking() {
            let log = self.log.lock().unwrap();
            eprintln!("last wrong verdict: {:?}", log.iter().rfind(|it| it.0 != Fate::Right));
        }
    }
}

/// The counts, in Markdown.
pub fn table(phases: &[&Phase]) -> String {
    use Fate::*;
    let mut table = "| Phase | Pods | API server away | Failed admissions | Ordinary pods failed \
                     | Missed injections | Strangers admitted |\n|---|--:|--:|--:|--:|--:|--:|\n"
        .to_owned();
    for phase in phases {
        let counts = [Unanswered, Failed, OrdinaryFailed, MissedInjection, StrangerAdmitted]
            .map(|fate| phase.count(fate).to_string());
        writeln!(table, "| {} | {} | {} |", phase.name, phase.log.len(), counts.join(" | "))
            .unwrap();
    }
    table
}
