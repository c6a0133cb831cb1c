//! Keeps the nodes as the reservations ask, and tells the other tasks how each reservation stands.
//!
//! The cache only tells which nodes to look at. The write loop reads them afresh.

use super::{
    alarm, announce, finished,
    rounds::{Queue, is_in_a_small_reservation},
    work_until,
};
use crate::replica::Replica;
use futures::{
    StreamExt,
    channel::mpsc,
    stream::{BoxStream, SelectAll},
};
use reserve_cluster::{
    Api, Error,
    event::Event,
    nodes::{self, Outcome},
};
use reserve_model::{
    control::{Mended, Survey, Surveyor},
    hold::Change,
    k8s::{Meta, Node},
    text,
    text::stable_hash,
};
use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
    time::Duration,
};
use tokio::{sync::watch, time::Instant};

/// The longest sleep, in case a clock jumps.
const RESYNC: Duration = Duration::from_secs(60);
const SHORTEST_REST: Duration = Duration::from_millis(25);
/// A window that starts waits for two rests: one before its nodes are written, and one after.
const LONGEST_REST: Duration = Duration::from_millis(200);

/// A survey, with the client that was fenced before the cache was read for it.
pub struct Surveyed {
    pub survey: Survey,
    pub api: Api,
}

pub type Surveys = watch::Receiver<Option<Arc<Surveyed>>>;

/// Waits for the first survey, if there has been none. `None` once no more will come.
pub async fn latest_survey(surveys: &mut Surveys) -> Option<Arc<Surveyed>> {
    let latest = surveys.wait_for(Option::is_some).await.ok()?;
    latest.clone()
}

pub async fn run(replica: Arc<Replica>, surveys: watch::Sender<Option<Arc<Surveyed>>>) {
    let mut changed = replica.cache.changed.subscribe();
    let mut surveyor = Surveyor::default();
    let mut writes = SelectAll::new();
    let mut queue = Queue::default();
    loop {
        changed.mark_unchanged();
        let started = Instant::now();
        let api = replica.api.fenced();
        let (nodes, reservations) = {
            let index = replica.cache.read();
            (index.nodes().cloned().collect(), index.reservations().clone())
        };
        let step = surveyor.step(nodes, reservations, api.now());
        surveys.send_replace(Some(Surveyed { survey: surveyor.survey().clone(), api }.into()));
        for node in step.actions {
            let is_urgent = is_in_a_small_reservation(&node, surveyor.survey());
            queue.add(node, is_urgent);
        }
        while let Some(names) = queue.next_round(writes.len()) {
            writes.push(write(&replica, names));
        }

        // It rests twice as long as it has thought, so that a busy cluster cannot keep it busy.
        let rested = Instant::now() + (started.elapsed() * 2).clamp(SHORTEST_REST, LONGEST_REST);
        let mut outcomes = work_until(rested, &mut writes).await;
        if outcomes.is_empty() {
            let longest = if queue.is_empty() { RESYNC } else { SHORTEST_REST };
            tokio::select! {
                _ = changed.changed() => {}
                () = tokio::time::sleep_until(alarm(&replica.api, step.wake, longest)) => {}
                Some(outcome) = writes.next() => outcomes.push(outcome),
            }
        }
        outcomes.extend(finished(&mut writes));
        for (node, outcome) in outcomes.into_iter().flatten() {
            surveyor.hear(&node, outcome, replica.api.now());
        }
    }
}

/// What came of each node, by name.
type Outcomes = HashMap<String, Mended>;

/// One round: reads and writes `names` a batch at a time, and gives the outcomes as they come.
fn write(replica: &Replica, mut names: Vec<String>) -> BoxStream<'_, Outcomes> {
    let (sender, outcomes) = mpsc::unbounded();
    let work = async move {
        while !names.is_empty() {
            names = write_once(replica, &names, &sender).await;
        }
        Outcomes::new()
    };
    futures::stream::select(outcomes, futures::stream::once(work)).boxed()
}

/// Gives the nodes that are still to do, because the reservations changed before their turn came.
async fn write_once(
    replica: &Replica,
    names: &[String],
    outcomes: &mpsc::UnboundedSender<Outcomes>,
) -> Vec<String> {
    // A node that no batch brings has left the cluster, or could not be read.
    let mut left: Outcomes = names.iter().map(|name| (name.clone(), Mended::Done)).collect();
    let mut still_to_do = Vec::new();
    let mut batches = replica.api.node_batches(names).boxed();
    while let Some(batch) = batches.next().await {
        match batch {
            Ok(nodes) => {
                for node in &nodes {
                    left.remove(node.name());
                }
                _ = outcomes.unbounded_send(mend(replica, nodes, &mut still_to_do).await);
            }
            Err(error) => {
                warn(&error, left.keys());
                left.values_mut().for_each(|outcome| *outcome = Mended::Refused);
            }
        }
    }
    _ = outcomes.unbounded_send(left);
    still_to_do
}

fn warn<'a>(error: &Error, nodes: impl IntoIterator<Item = &'a String>) {
    tracing::warn!(%error, nodes = text::some(nodes, 5), "cannot change nodes");
}

/// A node that is added to `still_to_do` has no outcome yet.
async fn mend(replica: &Replica, nodes: Vec<Node>, still_to_do: &mut Vec<String>) -> Outcomes {
    let mut outcomes: Outcomes =
        nodes.iter().map(|node| (node.name().into(), Mended::Done)).collect();
    let Outcome { written, unfinished, went_out_of_date, error } =
        nodes::mend(&replica.api, nodes).await;
    if let Some(error) = &error {
        warn(error, &unfinished);
        // The error may have come before any node was judged, so only a write proves one done.
        outcomes.values_mut().for_each(|outcome| *outcome = Mended::Refused);
    } else if went_out_of_date {
        outcomes.retain(|node, _| !unfinished.contains(node));
        still_to_do.extend(unfinished);
    } else {
        outcomes.extend(unfinished.into_iter().map(|node| (node, Mended::Overtaken)));
    }
    for change in &written {
        tracing::info!(
            node = change.node,
            steps = text::join(&change.steps, "; "),
            "changed a node"
        );
        let outcome = if change.is_repair { Mended::Repaired } else { Mended::Done };
        outcomes.insert(change.node.clone(), outcome);
    }
    report_repairs(replica, written.iter().filter(|change| change.is_repair).collect()).await;
    outcomes
}

async fn report_repairs(replica: &Replica, repairs: Vec<&Change>) {
    replica.metrics.drift_repairs.inc_by(repairs.len() as u64);
    for (holder, repairs) in by_holder(replica, repairs).into_values() {
        let repairs =
            repairs.iter().map(|it| format!("{} ({})", it.node, text::join(&it.steps, ", ")));
        let message = format!("repaired {}", text::some(repairs, 3));
        // A fight with another writer repeats the same repair, and gets one Event a minute.
        let minute = replica.api.now().as_second() / 60;
        let key = format!("{:x}", stable_hash([&*message, &minute.to_string()]));
        announce(replica, Event::new(&holder, "DriftRepaired", message).warning().once(key)).await;
    }
}

/// By name, each reservation that is in force on a repaired node, with those repairs.
fn by_holder<'a>(
    replica: &Replica,
    repairs: Vec<&'a Change>,
) -> BTreeMap<String, (Meta, Vec<&'a Change>)> {
    let index = replica.cache.read();
    let now = replica.api.now();
    let mut by_holder = BTreeMap::new();
    for repair in repairs {
        let Some(node) = index.node(&repair.node) else { continue };
        let selecting = index.reservations().selecting(node);
        for (holder, _) in selecting.filter(|(_, spec)| spec.in_force(now)) {
            let entry = by_holder.entry(holder.name().to_string());
            entry.or_insert_with(|| (holder.meta.clone(), Vec::new())).1.push(repair);
        }
    }
    by_holder
}
