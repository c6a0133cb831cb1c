//! The time that hooks add to the API server's answer, for a new pod and for an update.
//!
//! Each contender has a namespace, so that their requests can alternate and share the same noise.

use crate::{
    measure::{Target::*, median, report},
    peers::{self, register},
    population::executor,
};
use reserve_tests::{Cluster, Value, Webhook, eventually, json};
use std::{collections::HashMap, time::Instant};

const MUTATING: &str = "mutatingwebhookconfigurations";
const VALIDATING: &str = "validatingwebhookconfigurations";
const ROUNDS: usize = 1000;

const NO_HOOK: &str = "no-hook";
const EMPTY_HOOK: &str = "empty-hook";
/// Two validating hooks, as we have, whose one condition is `false`.
const FALSE_CONDITIONS: &str = "false-conditions";
const OPA: &str = "spark-opa";
const OPA_THAT_VALIDATES: &str = "spark-opa-both";
const PEERS: [&str; 5] = [NO_HOOK, EMPTY_HOOK, FALSE_CONDITIONS, OPA, OPA_THAT_VALIDATES];

const EXECUTOR: &str = "spark";
const ORDINARY: &str = "ordinary";
const UNVALIDATED_EXECUTOR: &str = "team-1";
const UNVALIDATED_ORDINARY: &str = "unvalidated";
const OURS: [&str; 4] = [EXECUTOR, ORDINARY, UNVALIDATED_EXECUTOR, UNVALIDATED_ORDINARY];

pub fn run(cluster: &Cluster, webhook: &Webhook, opa_url: &str) {
    let (_server, empty_url) = peers::empty_hook(webhook);
    PEERS.iter().chain(&OURS).for_each(|namespace| cluster.namespace(namespace));
    register_peers(cluster, opa_url, &empty_url);
    leave_out(cluster, MUTATING, &PEERS);
    leave_out(
        cluster,
        VALIDATING,
        &[&PEERS[..], &[UNVALIDATED_EXECUTOR, UNVALIDATED_ORDINARY]].concat(),
    );
    await_the_hooks(cluster);
    time_new_pods(cluster, webhook);
    time_updates(cluster);
}

fn register_peers(cluster: &Cluster, opa_url: &str, empty_url: &str) {
    let ca_bundle =
        cluster.get(MUTATING, "nodereserve")["webhooks"][0]["clientConfig"]["caBundle"].take();
    let hook = |namespace, url: &str| peers::hook(namespace, url, &ca_bundle);
    let for_updates_too = |mut hook: Value| {
        hook["rules"][0]["operations"] = json!(["CREATE", "UPDATE"]);
        hook
    };
    register(cluster, "Mutating", for_updates_too(hook(EMPTY_HOOK, empty_url)));
    let mut never_called = for_updates_too(hook(FALSE_CONDITIONS, empty_url));
    never_called["matchConditions"] = json!([{"name": "never", "expression": "false"}]);
    register(cluster, "Validating", never_called.clone());
    register(cluster, "Validating", never_called);
    register(cluster, "Mutating", hook(OPA, opa_url));
    register(cluster, "Mutating", hook(OPA_THAT_VALIDATES, opa_url));
    let verdict_url = format!("{opa_url}v0/data/system/verdict");
    register(cluster, "Validating", hook(OPA_THAT_VALIDATES, &verdict_url));
}

/// Has our hooks of one kind skip these namespaces.
fn leave_out(cluster: &Cluster, kind: &str, namespaces: &[&str]) {
    let mut hooks = cluster.get(kind, "nodereserve")["webhooks"].take();
    let others =
        json!({"key": "kubernetes.io/metadata.name", "operator": "NotIn", "values": namespaces});
    for hook in hooks.as_array_mut().unwrap() {
        hook["namespaceSelector"] = json!({"matchExpressions": [others]});
    }
    cluster.merge_patch(kind, "nodereserve", json!({"webhooks": hooks}));
}

fn await_the_hooks(cluster: &Cluster) {
    let gets_a_toleration = |namespace| {
        let pod = cluster.dry_run(executor(namespace)).ok();
        pod["spec"]["tolerations"].to_string().contains("nodereserve.dev")
    };
    eventually("all to inject", || {
        [OPA, OPA_THAT_VALIDATES, EXECUTOR].into_iter().all(gets_a_toleration)
    });

    let mut stranger = executor(OPA_THAT_VALIDATES);
    stranger["metadata"]["labels"] = json!({});
    stranger["spec"]["tolerations"] = json!([{"operator": "Exists"}]);
    eventually("OPA to refuse", || !cluster.dry_run(stranger.clone()).is_ok());
}

/// By namespace, the median milliseconds of a request.
struct Times(HashMap<&'static str, f64>);

impl Times {
    /// `prepare` gives what `send` needs, and is not timed.
    fn of<T>(namespaces: &[&'static str], prepare: impl Fn(&str) -> T, send: impl Fn(T)) -> Times {
        let mut times = HashMap::<_, Vec<_>>::new();
        let mut order = namespaces.to_vec();
        for _ in 0..ROUNDS {
            fastrand::shuffle(&mut order);
            for namespace in &order {
                let (request, started) = (prepare(namespace), Instant::now());
                send(request);
                times.entry(*namespace).or_default().push(started.elapsed().as_secs_f64() * 1e3);
            }
        }
        Times(times.into_iter().map(|(namespace, all)| (namespace, median(all))).collect())
    }

    fn added(&self, namespace: &str) -> f64 {
        self.0[namespace] - self.0[NO_HOOK]
    }

    fn shown(&self, namespace: &str) -> String {
        format!("{:.2} ms", self.added(namespace))
    }

    fn report(&self, what: &str, [ours, theirs]: [&str; 2], most: f64, remark: String) {
        let figures = format!(
            "{} and {}, on top of {:.2} ms. {remark}",
            self.shown(ours),
            self.shown(theirs),
            self.0[NO_HOOK]
        );
        report(what, figures, self.added(ours) / self.added(theirs), "x", AtMost(most));
    }
}

fn time_new_pods(cluster: &Cluster, webhook: &Webhook) {
    let spent = || {
        ["sum", "count"]
            .map(|part| webhook.metric(&format!("reserve_admission_duration_seconds_{part}"), &[]))
    };
    let before = spent();
    let create = |pod| assert!(cluster.dry_run(pod).is_ok());
    let times = Times::of(&[&PEERS[..], &OURS].concat(), executor, create);
    let after = spent();
    let own = (after[0] - before[0]) / (after[1] - before[1]) * 1e3;

    let remark = format!("Mutation alone: {}", times.shown(UNVALIDATED_EXECUTOR));
    times.report("time added to an executor, to OPA's", [EXECUTOR, OPA], 1.0, remark);
    let remark = format!("Each review in our process: {own:.2} ms");
    times.report(
        "the same, to an OPA that also validates",
        [EXECUTOR, OPA_THAT_VALIDATES],
        0.8,
        remark,
    );
    let remark = format!(
        "Mutation alone: {}. Two false conditions: {}",
        times.shown(UNVALIDATED_ORDINARY),
        times.shown(FALSE_CONDITIONS)
    );
    times.report(
        "time added to an ordinary pod, to an empty hook's",
        [ORDINARY, EMPTY_HOOK],
        1.8,
        remark,
    );
}

/// A label is put on a pod that has its node.
fn time_updates(cluster: &Cluster) {
    let namespaces = [NO_HOOK, EMPTY_HOOK, FALSE_CONDITIONS, ORDINARY];
    for namespace in namespaces {
        let mut pod = executor(namespace);
        pod["metadata"]["name"] = json!("scheduled");
        pod["spec"]["nodeName"] = json!("elsewhere");
        cluster.create(pod);
    }
    let path =
        |namespace: &str| cluster.path("pod", &format!("{namespace}/scheduled")) + "?dryRun=All";
    let patch = json!({"metadata": {"labels": {"updated": "true"}}});
    let update = |path: String| assert!(cluster.request("PATCH", &path, Some(&patch)).is_ok());
    let times = Times::of(&namespaces, path, update);
    let remark = format!("Two false conditions: {}", times.shown(FALSE_CONDITIONS));
    times.report(
        "time added to a pod's update, to an empty hook's",
        [ORDINARY, EMPTY_HOOK],
        1.8,
        remark,
    );
}
