//! Keeps each reservation by amount at its amount.

use super::{
    alarm, announce,
    lease::leads,
    nodes::{Surveys, latest_survey},
    outbox::Postbox,
    pods::Censuses,
};
use crate::replica::Replica;
use futures::{StreamExt, stream};
use reserve_cluster::{CONCURRENCY, event::Event, members};
use reserve_model::{
    allocate::{Order, Settlement},
    control::{MembersTask, Prospects},
    notice::Message,
    text,
};
use std::{sync::Arc, time::Duration};
use tokio::{
    sync::{Mutex, watch},
    time::Instant,
};

const RESYNC: Duration = Duration::from_secs(10);
/// Time for the watches to show what has just been written.
const SHORTEST_REST: Duration = Duration::from_millis(100);
const LONGEST_REST: Duration = Duration::from_secs(1);

/// Held by whoever gives out nodes: this task, or the one that answers Bookings.
pub type Choosing = Arc<Mutex<()>>;

pub async fn run(
    replica: Arc<Replica>,
    mut surveys: Surveys,
    mut censuses: Censuses,
    prospects: watch::Sender<Prospects>,
    choosing: Choosing,
    postbox: Arc<Postbox>,
) {
    let mut task = MembersTask::default();
    loop {
        let Some(surveyed) = latest_survey(&mut surveys).await else { return };
        let census = censuses.borrow_and_update().clone();
        let started = Instant::now();
        let mut step = task.step(&surveyed.survey, &census, replica.api.now());
        prospects.send_replace(task.prospects().clone());
        let seen = surveyed.survey.reservations.clone();
        drop((surveyed, census));
        let rest = (started.elapsed() * 4).clamp(SHORTEST_REST, LONGEST_REST);

        if !step.actions.is_empty() && leads(&replica).await {
            let _alone = choosing.lock().await;
            let stored = replica.cache.read().reservations().clone();
            step.actions.retain(|order| !order.is_overtaken_by_the_desk(&seen, &stored));
            for (name, why) in settle(&replica, &step.actions, &postbox).await {
                task.hear_of_failure(&name, why);
            }
        }
        tokio::time::sleep(rest).await;
        tokio::select! {
            _ = surveys.changed() => {}
            _ = censuses.changed() => {}
            () = tokio::time::sleep_until(alarm(&replica.api, step.wake, RESYNC)) => {}
        }
    }
}

/// Gives the name of each reservation whose members stay as they were, and why.
async fn settle(replica: &Replica, orders: &[Order], postbox: &Postbox) -> Vec<(String, String)> {
    if orders.is_empty() {
        return Vec::new();
    }
    let decision = match members::decide(&replica.api, orders).await {
        Ok(decision) => decision,
        Err(error) => {
            tracing::warn!(%error, "cannot choose members");
            let why = format!("the cluster could not be read: {error}");
            return orders.iter().map(|order| (order.name.clone(), why.clone())).collect();
        }
    };
    let unchanged = match text::listed(&decision.unread, 2) {
        Some(what) => format!("it could not read {what}"),
        None => "none of the free nodes could be chosen".into(),
    };
    let mut failures = Vec::new();
    let mut reports = Vec::new();
    for (settlement, written) in decision.settlements.iter().zip(decision.write().await) {
        let name = settlement.stored.name().to_string();
        match (written, &settlement.change) {
            (Ok(()), Some(change)) => reports.push(report(replica, postbox, settlement, change)),
            (Ok(()), None) => failures.push((name, unchanged.clone())),
            (Err(error), _) => {
                tracing::warn!(%error, reservation = name, "cannot change its members");
                failures.push((name, format!("its members could not be written: {error}")));
            }
        }
    }
    stream::iter(reports).buffer_unordered(CONCURRENCY / 2).count().await;
    failures
}

async fn report(replica: &Replica, postbox: &Postbox, settlement: &Settlement, change: &str) {
    let message = Message::of_settlement(settlement, replica.api.now());
    let reason = if message.is_some() { "MemberReplaced" } else { "MembersChosen" };
    postbox.post(Vec::from_iter(message)).await;
    announce(replica, Event::new(&settlement.stored.meta, reason, change.into())).await;
}
