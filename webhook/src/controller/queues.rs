//! Carries out what [`QueueTask`] decides: writes each reservation's objects in Kueue.

use super::{alarm, lease::leads};
use crate::replica::Replica;
use futures::{FutureExt, Stream, StreamExt, stream};
use reserve_cluster::{Api, CONCURRENCY, Error, Kind, Method, Mirror, Update, kueue};
use reserve_model::{
    control::{QueueStates, QueueTask, QueueWrite, every_queue},
    k8s::kueue::Object,
    queue::{ObjectId, ObjectKind, QueueState, Readiness},
};
use serde_json::json;
use std::{collections::BTreeSet, pin::pin, sync::Arc, time::Duration};
use tokio::sync::watch;

const KINDS: [ObjectKind; 4] = [
    ObjectKind::Topology,
    ObjectKind::ResourceFlavor,
    ObjectKind::ClusterQueue,
    ObjectKind::LocalQueue,
];
/// How often a cluster whose Kueue cannot be used is asked again.
pub const ASK_AGAIN: Duration = Duration::from_secs(5);
const RESYNC: Duration = Duration::from_secs(60);
/// Between two steps, so that a burst of changes makes one.
const REST: Duration = Duration::from_millis(100);

pub async fn run(replica: Arc<Replica>, states: watch::Sender<QueueStates>) {
    loop {
        let obstacle = match obstacle(&replica).await {
            Some(obstacle) => Some(obstacle),
            None => keep_up(&replica, &states).await,
        };
        match obstacle {
            Some(obstacle) => {
                _ = tokio::time::timeout(ASK_AGAIN, say(&replica, &obstacle, &states)).await
            }
            None => tokio::time::sleep(REST).await,
        }
    }
}

/// Why no queue can be kept, if none can.
async fn obstacle(replica: &Replica) -> Option<Readiness> {
    if !replica.kueue {
        return Some(Readiness::new(
            QueueState::KueueDisabled,
            "the controller runs without --kueue",
        ));
    }
    match kueue::presence(&replica.api).await {
        Ok(presence) => presence.lack().map(|lack| Readiness::new(QueueState::KueueMissing, lack)),
        Err(error) => Some(Readiness::new(QueueState::QueueUnknown, error.to_string())),
    }
}

/// Says `readiness` of every queue, those that are asked for meanwhile too. It never returns.
async fn say(replica: &Replica, readiness: &Readiness, states: &watch::Sender<QueueStates>) {
    let mut rules_changed = replica.cache.rules_changed.subscribe();
    loop {
        let all = every_queue(replica.cache.read().reservations(), readiness);
        publish(states, &all);
        _ = rules_changed.changed().await;
        tokio::time::sleep(REST).await;
    }
}

fn publish(states: &watch::Sender<QueueStates>, new: &QueueStates) {
    if *states.borrow() != *new {
        states.send_replace(new.clone());
    }
}

fn api_kind(kind: ObjectKind) -> Kind {
    match kind {
        ObjectKind::Topology => Kind::TOPOLOGY,
        ObjectKind::ResourceFlavor => Kind::RESOURCE_FLAVOR,
        ObjectKind::ClusterQueue => Kind::CLUSTER_QUEUE,
        ObjectKind::LocalQueue => Kind::LOCAL_QUEUE,
    }
}

fn updates(api: &Api) -> impl Stream<Item = (ObjectKind, Update<Object>)> + use<> {
    let follow = |kind: ObjectKind| {
        let next = move |mut mirror: Mirror<Object>| async move {
            Some(((kind, mirror.next(|_| true).await), mirror))
        };
        stream::unfold(Mirror::new(api, api_kind(kind).all()), next).boxed()
    };
    stream::select_all(KINDS.map(follow))
}

/// Returns when a watch fails, with why if that is to be told. One that has only expired is not.
async fn keep_up(replica: &Replica, states: &watch::Sender<QueueStates>) -> Option<Readiness> {
    let mut task = QueueTask::default();
    let mut updates = pin!(updates(&replica.api));
    let mut synced = BTreeSet::new();
    let mut changed = replica.cache.changed.subscribe();
    let mut namespaces_changed = replica.cache.namespaces_changed.subscribe();
    loop {
        let mut wake = None;
        if synced.len() == KINDS.len() {
            wake = step(replica, &mut task, states).await;
            tokio::time::sleep(REST).await;
        }
        let mut next = tokio::select! {
            update = updates.next() => update,
            _ = changed.changed() => None,
            _ = namespaces_changed.changed() => None,
            () = tokio::time::sleep_until(alarm(&replica.api, wake, RESYNC)) => None,
        };
        while let Some((kind, update)) = next.or_else(|| updates.next().now_or_never().flatten()) {
            match update {
                Update::Put(object) => task.hear_of_object(kind, object),
                Update::Gone(key) => task.hear_of_deletion(kind, &key),
                Update::Synced => _ = synced.insert(kind),
                Update::Failed { code: Some(410), .. } => return None,
                Update::Failed { why, .. } => {
                    tracing::warn!(why, %kind, "cannot watch Kueue's objects");
                    return Some(Readiness::new(QueueState::QueueUnknown, why));
                }
            }
            next = None;
        }
    }
}

/// Takes one step, makes its writes, and gives the time of the next.
async fn step(
    replica: &Replica,
    task: &mut QueueTask,
    states: &watch::Sender<QueueStates>,
) -> Option<jiff::Timestamp> {
    let api = &replica.api.fenced();
    let step = task.step(&replica.cache.read(), api.now());
    publish(states, task.states());
    if step.actions.is_empty() || !leads(replica).await {
        return step.wake;
    }
    let write = |(id, write): (ObjectId, QueueWrite)| async move {
        let result = carry_out(api, &id, write).await;
        (id, result)
    };
    let results: Vec<_> =
        stream::iter(step.actions).map(write).buffered(CONCURRENCY).collect().await;
    for (id, result) in results {
        // After a write that came too late, the watch is about to bring the newer object.
        if let Some(error) = result.err().filter(|error| !error.is_overtaken()) {
            tracing::warn!(%error, object = %id, "cannot write to Kueue");
            task.hear_of_refusal(&id, error.to_string());
        }
    }
    step.wake
}

async fn carry_out(api: &Api, id: &ObjectId, write: QueueWrite) -> Result<(), Error> {
    let kind = api_kind(id.kind);
    let object = kind.object(&id.namespace, &id.name);
    let (method, path, body) = match write {
        QueueWrite::Create { manifest } => (Method::POST, kind.collection(&id.namespace), manifest),
        QueueWrite::Mend { patch } => (Method::PATCH, object, patch),
        QueueWrite::Delete { uid } => {
            (Method::DELETE, object, json!({"preconditions": {"uid": uid}}))
        }
    };
    api.once(method, &path, Some(&body)).await.map(drop)
}
