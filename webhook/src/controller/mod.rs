//! The controller, which one replica runs at a time.
//!
//! What to do is decided by the pure steps in [`reserve_model::control`]. Each file here feeds one
//! of them with what the watches show, and carries out the actions that it gives.
//!
//! A replica that is cut off may still believe that it leads, so every write is conditional. One that
//! was decided from the cache is made only if the API server still names this replica as the leader.

mod desk;
mod drain;
mod jobs;
mod leader;
mod lease;
mod ledger;
mod members;
mod no_show;
mod nodes;
mod outbox;
mod pending;
mod pods;
mod queues;
mod rounds;
mod status;
mod tell;
mod usage;

pub use leader::campaign;

use crate::replica::Replica;
use futures::{FutureExt, Stream, StreamExt};
use jiff::Timestamp;
use reserve_cluster::{Api, event::Event};
use std::time::Duration;
use tokio::time::Instant;

/// An Event is a courtesy: failing to send one stops nothing.
async fn announce(replica: &Replica, event: Event) {
    tracing::info!(object = event.object.name, reason = event.reason, "{}", event.message);
    if let Err(error) = event.send(&replica.api).await {
        tracing::warn!(%error, "cannot send an Event");
    }
}

/// When to take the next step: at `wake` by the API server's clock, and after `longest` at the latest.
fn alarm(api: &Api, wake: Option<Timestamp>, longest: Duration) -> Instant {
    let left = wake.map(|time| time.duration_since(api.now()).try_into().unwrap_or_default());
    Instant::now() + left.unwrap_or(longest).min(longest)
}

/// The results of the `jobs` that have ended, without waiting for any.
fn finished<S: Stream + Unpin>(jobs: &mut S) -> impl Iterator<Item = S::Item> {
    std::iter::from_fn(|| jobs.next().now_or_never().flatten())
}

/// Keeps `jobs` going until `time`, and gives the results of those that end meanwhile.
async fn work_until<S: Stream + Unpin>(time: Instant, jobs: &mut S) -> Vec<S::Item> {
    let mut results = Vec::new();
    while let Ok(Some(result)) = tokio::time::timeout_at(time, jobs.next()).await {
        results.push(result);
    }
    tokio::time::sleep_until(time).await;
    results
}
