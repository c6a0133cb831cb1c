//! Carries a drain out at once.

use crate::render::{
    drain::Drain,
    terminal::{self, Board, Progress},
};
use anyhow::Result;
use futures::{StreamExt, stream::FuturesUnordered};
use reserve_cluster::{evict::Evictor, observe::Occupancy};
use reserve_model::{
    allocate::Target,
    drain::{Drained, Fate},
    pods::{FindingKind, PodReport},
    text,
};
use std::{collections::HashSet, time::Duration};
use tokio::{
    sync::Semaphore,
    time::{Instant, timeout_at},
};

const EVICTIONS_AT_ONCE: usize = 8;
/// How long to look out for a replacement that is expected to come back.
const RETURN_WATCH: Duration = Duration::from_secs(5);

/// Evicts only the pods of the plan, and follows them until they are gone or time is up.
pub async fn carry_out(
    evictor: &Evictor<'_>,
    target: &Target,
    drain: &mut Drain,
    deadline: Instant,
) -> Result<()> {
    let mut occupancy = Occupancy::watch(evictor.api, target).await?;
    // No pod is evicted until the watch works, since its fate could not be followed otherwise.
    let Ok(watched) = timeout_at(deadline, until_listed(&mut occupancy)).await else {
        let why = "the pods could not be watched in time";
        terminal::error(&format!("nothing was evicted: {why}. Raise --timeout."));
        return Ok(());
    };
    watched?;
    let planned = Planned::of(drain, target);
    let slots = Semaphore::new(EVICTIONS_AT_ONCE);
    let attempt = async |index: usize, pod: PodReport, after: Duration| {
        tokio::time::sleep(after).await;
        let _slot = slots.acquire().await;
        (index, evictor.evict(&pod).await)
    };
    let to_evict = drain.pods.iter().enumerate().filter(|(_, each)| each.fate == Fate::ToEvict);
    let mut attempts: FuturesUnordered<_> =
        to_evict.map(|(index, each)| attempt(index, each.pod.clone(), Duration::ZERO)).collect();

    let mut board = Board::default();
    let progress = Progress::new("pods gone");
    let mut first_count = None;
    let mut return_watch_ends = None;
    loop {
        let mut awaited = planned.update(drain, &occupancy, &mut board);
        // A pod can be gone before its notebook is stopped, and that attempt must still finish.
        if awaited == 0 && evictor.options.stop_notebooks && !attempts.is_empty() {
            awaited = 1;
        }
        let mut stop_at = deadline;
        if awaited == 0 {
            let awaits_return = planned.expects_return && planned.arrivals(&occupancy).is_empty();
            if !awaits_return {
                break;
            }
            let watch_ends = *return_watch_ends.get_or_insert(Instant::now() + RETURN_WATCH);
            stop_at = deadline.min(watch_ends);
        }
        let total: usize = *first_count.get_or_insert(awaited);
        progress.set(total.saturating_sub(awaited), total);
        tokio::select! {
            () = tokio::time::sleep_until(stop_at) => break,
            changed = occupancy.changed() => changed?,
            Some((index, result)) = attempts.next() => {
                let each = &mut drain.pods[index];
                if let Some(pause) = each.record_attempt(result) {
                    let why = text::join(&each.detail, "");
                    board.set(&each.pod.path(), &format!("waiting: {why}"));
                    attempts.push(attempt(index, each.pod.clone(), pause));
                }
            }
        }
    }
    drain.pods.extend(planned.arrivals(&occupancy));
    Ok(())
}

async fn until_listed(occupancy: &mut Occupancy) -> Result<()> {
    while occupancy.nodes().is_none() {
        occupancy.changed().await?;
    }
    Ok(())
}

/// What was known when the plan was made.
struct Planned<'a> {
    uids: HashSet<String>,
    unready_nodes: HashSet<&'a str>,
    /// Whether an evicted pod's replacement may come back to its node.
    expects_return: bool,
}

impl<'a> Planned<'a> {
    fn of(drain: &Drain, target: &'a Target) -> Self {
        let unready = target.nodes.iter().filter(|node| !node.status.conditions.ready);
        let mut to_evict = drain.pods.iter().filter(|each| each.fate == Fate::ToEvict);
        Self {
            uids: drain.pods.iter().map(|each| each.pod.uid.clone()).collect(),
            unready_nodes: unready.map(|node| node.name()).collect(),
            expects_return: to_evict.any(|each| each.pod.has(FindingKind::Returns)),
        }
    }

    /// Takes in what the watch shows, and returns how many pods are still worth waiting for.
    fn update(&self, drain: &mut Drain, occupancy: &Occupancy, board: &mut Board) -> usize {
        let mut awaited = 0;
        for each in drain.pods.iter_mut().filter(|each| each.is_leaving()) {
            if occupancy.is_gone(&each.pod.uid) {
                each.record_gone();
                board.remove(&each.pod.path());
            } else if each.fate == Fate::Terminating && self.unready_nodes.contains(&*each.node) {
                each.record_stuck(drain.observed_at);
            } else {
                awaited += 1;
            }
        }
        awaited
    }

    /// The blocking pods that have come since.
    fn arrivals(&self, occupancy: &Occupancy) -> Vec<Drained> {
        let pods = occupancy.pods().filter(|(_, pod)| !self.uids.contains(&pod.uid));
        pods.map(|(node, pod)| Drained::returned(node, pod)).collect()
    }
}
