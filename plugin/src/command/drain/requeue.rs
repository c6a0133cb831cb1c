//! What a drain does before and after it requeues Kueue's jobs.

use super::Args;
use crate::render::{drain::Drain, terminal};
use anyhow::{Result, bail};
use reserve_cluster::{Api, kueue};
use reserve_model::{k8s::kueue::Presence, text};
use std::time::Duration;
use tokio::time::Instant;

const POLL: Duration = Duration::from_millis(250);

/// Refuses `--requeue-jobs` where it could not work, and finishes what an earlier drain began.
pub async fn prepare(api: &Api, args: &Args) -> Result<()> {
    let presence = kueue::presence(api).await;
    if args.consents.requeue_jobs
        && let Some(lack) = presence.clone()?.lack()
    {
        bail!("no job can be requeued, since {lack}: leave out --requeue-jobs");
    }
    if args.dry_run.is_set() || !matches!(presence, Ok(Presence::Known)) {
        return Ok(());
    }
    match kueue::finish_requeues(api).await {
        Ok(requeues) => {
            if let Some(jobs) = text::listed(requeues.finished, 5) {
                terminal::note(&format!("Put back in line, after an earlier drain: {jobs}."));
            }
        }
        // A drain that has nothing to do with Kueue needs no right to it.
        Err(error) if error.is_forbidden() && !args.consents.requeue_jobs => {}
        Err(error) => terminal::warn(&format!("Could not finish earlier requeues: {error}.")),
    }
    Ok(())
}

/// Activates the requeued jobs as Kueue lets go of them. Those that are left go into `drain`.
pub async fn finish(api: &Api, drain: &mut Drain, deadline: Instant) {
    let requeued = drain.pods.iter().filter(|each| each.requeued);
    let mut inactive: Vec<_> =
        requeued.filter_map(|each| Some(each.pod.queued_job.as_ref()?.title.clone())).collect();
    inactive.sort();
    inactive.dedup();
    while !inactive.is_empty() {
        match kueue::finish_requeues(api).await {
            Ok(requeues) => inactive.retain(|job| requeues.unfinished.contains(job)),
            Err(error) => {
                terminal::warn(&format!("Could not activate the requeued jobs: {error}."));
                break;
            }
        }
        if inactive.is_empty() || Instant::now() + POLL > deadline {
            break;
        }
        tokio::time::sleep(POLL).await;
    }
    drain.inactive_jobs = inactive;
}
