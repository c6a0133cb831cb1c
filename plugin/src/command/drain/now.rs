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
use tokio::{sync::Semaphore, time::Instant};

const EVICTIONS_AT_ONCE: usize = 8;
/// How long to look out for a replacement that is expected to come back.
const RETURN_WATCH: Duration = Duration::from_secs(5);

/// Evicts only the pods of the plan, and follows them until they are gone or time is up.
pub async fn carry_out(
    evictor: &Evictor<'_>,
    target: &Target,
    drain: &mut Drain,
    limit: Duration,
) -> Result<()> {
    let (deadline, mut board, slots) =
        (Instant::now() + limit, Board::default(), Semaphore::new(EVICTIONS_AT_ONCE));
    let mut occupancy = Occupancy::watch(evictor.api, target).await?;
    // A watch that is refused must show before the first eviction.
    while occupancy.nodes().is_none() {
        let Ok(changed) = tokio::time::timeout_at(deadline, occupancy.changed()).await else {
            terminal::error(
                "nothing was evicted: the pods could not be watched in time. Raise --timeout.",
            );
            return Ok(());
        };
        changed?;
    }
    let attempt = async |index: usize, pod: PodReport, after: Duration| {
        tokio::time::sleep(after).await;
        let _slot = slots.acquire().await;
        (index, evictor.evict(&pod).await)
    };
    let planned = drain.pods.iter().enumerate().filter(|(_, each)| each.fate == Fate::ToEvict);
    let mut attempts: FuturesUnordered<_> =
        planned.map(|(index, each)| attempt(index, each.pod.clone(), Duration::ZERO)).collect();
    let expects_return = drain
        .pods
        .iter()
        .any(|each| each.fate == Fate::ToEvict && each.pod.has(FindingKind::Returns));
    let unready: HashSet<_> = target
        .nodes
        .iter()
        .filter(|node| !node.status.conditions.ready)
        .map(|node| node.name())
        .collect();
    let known: HashSet<_> = drain.pods.iter().map(|each| each.pod.uid.clone()).collect();
    let arrivals = |occupancy: &Occupancy| -> Vec<Drained> {
        let pods = occupancy.pods().filter(|(_, pod)| !known.contains(&pod.uid));
        pods.map(|(node, pod)| Drained::returned(node, pod)).collect()
    };
    let (mut quiet_at, mut total, progress) = (None, None, Progress::new("pods gone"));
    loop {
        let mut open = 0usize;
        for each in &mut drain.pods {
            let is_ready = !unready.contains(each.node.as_str());
            open += usize::from(each.see(
                occupancy.is_gone(&each.pod.uid),
                is_ready,
                drain.observed_at,
            ));
            if each.fate == Fate::Evicted {
                board.remove(&each.pod.path());
            }
        }
        // A pod can be gone before its notebook is stopped.
        open += usize::from(open == 0 && evictor.terms.stop_notebooks && !attempts.is_empty());
        let wake = match (open, expects_return && arrivals(&occupancy).is_empty()) {
            (0, false) => break,
            (0, true) => deadline.min(*quiet_at.get_or_insert(Instant::now() + RETURN_WATCH)),
            _ => deadline,
        };
        let total = *total.get_or_insert(open);
        progress.set(total.saturating_sub(open), total);
        tokio::select! {
            () = tokio::time::sleep_until(wake) => break,
            changed = occupancy.changed() => changed?,
            Some((index, result)) = attempts.next() => {
                let each = &mut drain.pods[index];
                if let Some(after) = each.hear(result, false) {
                    board.set(&each.pod.path(), &format!("waiting: {}", text::join(&each.detail, "")));
                    attempts.push(attempt(index, each.pod.clone(), after));
                }
            }
        }
    }
    drain.pods.extend(arrivals(&occupancy));
    Ok(())
}
