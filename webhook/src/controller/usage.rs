//! Counts each reservation's usage, and writes it and the ledger in the background.

use super::{
    finished,
    lease::{leads, own_lease, publish_as_holder},
    ledger,
    pods::Censuses,
};
use crate::replica::Replica;
use backon::{ConstantBuilder, Retryable};
use futures::{FutureExt, StreamExt, stream::FuturesUnordered};
use jiff::{SignedDuration, Timestamp};
use reserve_cluster::{Api, Kind, Method};
use reserve_model::{
    control::{Census, LedgerTask, UsageTask, UsageWrite},
    k8s::DraGpus,
    reservation::lease::{LEDGER, LedgerNote, SLICES_UNKNOWN, WATCHED_UNTIL, WATCHING_AT},
};
use serde_json::{Value, json};
use std::{sync::Arc, time::Duration};
use tokio::time::Instant;

/// How often the Lease and the metrics are written.
const BEAT: Duration = Duration::from_secs(1);
/// With no count for this long, the process has stood still.
const LAPSE: SignedDuration = SignedDuration::from_secs(5);

pub async fn run(replica: Arc<Replica>, mut censuses: Censuses) {
    let read_lease = || async { own_lease(&replica).await.ok_or(()) };
    let Ok(lease) = read_lease.retry(ConstantBuilder::new().without_max_times()).await else {
        return;
    };
    let mut counted = replica.api.now();
    let ledger = LedgerTask::new(replica.ledger.clone(), lease.ledger(), counted);
    let mut inheritance = ledger::read_inheritance(&replica, ledger.inherited_period()).boxed();
    let mut task = UsageTask::new(lease.watched_until(), ledger, counted);
    let mut writes = FuturesUnordered::new();
    let mut records = FuturesUnordered::new();
    let mut heartbeats = FuturesUnordered::new();
    let mut published = None;
    let mut beat = Instant::now();
    loop {
        let api = replica.api.fenced();
        let census = censuses.borrow_and_update().clone();
        let now = api.now();
        if now.duration_since(counted) > LAPSE {
            task.hear_of_lapse();
        }
        counted = now;
        let is_leader = leads(&replica).boxed().shared();
        for write in task.step(&census, now).actions {
            writes.push(carry_out(api.clone(), is_leader.clone(), write));
        }
        for write in task.record(now).actions {
            records.push(ledger::carry_out(api.clone(), is_leader.clone(), write));
        }
        if beat <= Instant::now() {
            beat = Instant::now() + BEAT;
            show(&replica, &task, &census);
            if heartbeats.is_empty() && census.taken_at.is_some() {
                let notes = notes(&replica, &task, published.as_ref(), now);
                heartbeats.push(heartbeat(&replica, api, notes, task.ledger.note(now)));
            }
        }
        drop(census);

        let mut first = None;
        tokio::select! {
            _ = censuses.changed() => {}
            () = tokio::time::sleep_until(beat) => {}
            Some(note) = heartbeats.next() => published = note.or(published),
            Some(outcome) = inheritance.next() => ledger::hear(&mut task, outcome, &replica),
            Some(outcome) = records.next() => ledger::hear(&mut task, outcome, &replica),
            Some(done) = writes.next() => first = Some(done),
        }
        for (write, is_written) in first.into_iter().chain(finished(&mut writes)) {
            if is_written {
                task.hear_of_success(&write);
            } else {
                task.hear_of_failure(&write, replica.api.now());
            }
        }
    }
}

/// What is to be written on the Lease. Nothing, while no total grows and the ledger has no news.
fn notes(
    replica: &Replica,
    task: &UsageTask,
    published: Option<&LedgerNote>,
    now: Timestamp,
) -> Vec<(&'static str, Value)> {
    let mut notes = Vec::new();
    if let Some(written_until) = task.watched_until() {
        notes.push((WATCHED_UNTIL, json!(written_until)));
        notes.push((WATCHING_AT, json!(now)));
        notes.push((SLICES_UNKNOWN, json!(are_slices_unknown(replica))));
    }
    let note = task.ledger.note(now);
    let is_news = published.is_none_or(|published| published.fault != note.fault);
    if is_news || !task.ledger.is_at_rest() {
        notes.push((LEDGER, json!(note)));
    }
    notes
}

fn show(replica: &Replica, task: &UsageTask, census: &Census) {
    let held = census.occupants.iter().flat_map(|(name, occupants)| {
        let nodes = occupants.nodes.iter().filter(|(_, on)| on.held);
        nodes.map(move |(node, _)| (name.as_str(), node.as_str()))
    });
    replica.metrics.show_usage(task.totals(), held);
}

/// They are known for all nodes or for none.
fn are_slices_unknown(replica: &Replica) -> bool {
    replica.cache.read().nodes().next().is_some_and(|node| node.dra == DraGpus::Unknown)
}

/// Gives `ledger` back if it was written.
async fn heartbeat(
    replica: &Replica,
    api: Api,
    notes: Vec<(&str, Value)>,
    ledger: LedgerNote,
) -> Option<LedgerNote> {
    let is_written = !notes.is_empty() && publish_as_holder(replica, &api, &notes).await;
    is_written.then_some(ledger)
}

/// Gives the write back, with whether it was made.
async fn carry_out(
    api: Api,
    is_leader: impl Future<Output = bool>,
    write: UsageWrite,
) -> (UsageWrite, bool) {
    if !is_leader.await {
        return (write, false);
    }
    let status = json!({"usage": write.usage, "ledger": write.ledger});
    let patch = json!({"metadata": {"uid": write.uid}, "status": status});
    let path = Kind::RESERVATION.named(&write.name) + "/status";
    let written = api.once(Method::PATCH, &path, Some(&patch)).await;
    if let Some(error) = written.as_ref().err().filter(|error| !error.is_overtaken()) {
        tracing::warn!(%error, reservation = write.name, "cannot write its usage");
    }
    (write, written.is_ok())
}
