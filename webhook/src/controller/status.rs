//! Writes each reservation's status, and sends the Events, messages and metrics that go with it.

use super::{
    alarm, announce, finished,
    lease::leads,
    nodes::{Surveys, latest_survey},
    outbox::Postbox,
    pods::Censuses,
    work_until,
};
use crate::{metrics::Health, replica::Replica};
use futures::{FutureExt, StreamExt, stream::FuturesUnordered};
use reserve_cluster::{Api, CONCURRENCY, Error, Kind, Method, event::Event};
use reserve_model::{
    control::{EmptyNodes, Prospects, QueueStates, StatusTask, StatusWrite, Survey},
    reservation::Reservation,
    status::{News, Reason},
};
use serde_json::{Value, json};
use std::{sync::Arc, time::Duration};
use tokio::{sync::watch, time::Instant};

const RESYNC: Duration = Duration::from_secs(60);
const LONGEST_REST: Duration = Duration::from_millis(25);

pub async fn run(
    replica: Arc<Replica>,
    mut surveys: Surveys,
    mut censuses: Censuses,
    mut prospects: watch::Receiver<Prospects>,
    mut queues: watch::Receiver<QueueStates>,
    postbox: Arc<Postbox>,
) {
    let mut task = StatusTask::default();
    let mut writes = FuturesUnordered::new();
    loop {
        let Some(surveyed) = latest_survey(&mut surveys).await else { return };
        let census = censuses.borrow_and_update().clone();
        task.hear_of_queues(queues.borrow_and_update().clone());
        let started = Instant::now();
        let step =
            task.step(&surveyed.survey, &census, &prospects.borrow_and_update(), replica.api.now());
        // The writes of one step share one look at the Lease.
        let is_leader = leads(&replica).boxed().shared();
        for write in step.actions {
            writes.push(carry_out(
                &replica,
                surveyed.api.clone(),
                is_leader.clone(),
                &postbox,
                write,
            ));
        }
        drop((surveyed, census));

        // It rests longer than it has thought, so that a busy cluster cannot keep it busy.
        let rested = Instant::now() + (started.elapsed() * 10).min(LONGEST_REST);
        let mut outcomes = work_until(rested, &mut writes).await;
        if outcomes.is_empty() {
            tokio::select! {
                _ = surveys.changed() => {}
                _ = censuses.changed() => {}
                _ = prospects.changed() => {}
                _ = queues.changed() => {}
                () = tokio::time::sleep_until(alarm(&replica.api, step.wake, RESYNC)) => {}
                Some(done) = writes.next() => outcomes.push(done),
            }
        }
        for (name, outcome) in outcomes.into_iter().chain(finished(&mut writes)) {
            match outcome {
                Ok(()) => task.hear_of_success(&name),
                Err(error) => {
                    tracing::warn!(%error, reservation = name, "cannot write status");
                    task.hear_of_failure(&name, replica.api.now());
                    // After a pause, only a new survey can be written from.
                    replica.cache.changed.send_replace(());
                }
            }
        }
    }
}

/// Gives the reservation's name back, with the outcome.
async fn carry_out(
    replica: &Replica,
    api: Api,
    is_leader: impl Future<Output = bool>,
    postbox: &Postbox,
    mut write: StatusWrite,
) -> (String, Result<(), Error>) {
    let name = write.reservation.name().to_string();
    if !is_leader.await {
        return (name, Err(Error::Stale));
    }
    postbox.post(std::mem::take(&mut write.messages)).await;
    let path = format!("{}/status", Kind::RESERVATION.named(&name));
    let written: Option<Reservation> =
        match api.once(Method::PATCH, &path, Some(&patch(&write))).await {
            Ok(body) => serde_json::from_slice(&body).ok(),
            // The watch is about to bring the newer object.
            Err(error) if error.is(409) || error.is(404) => return (name, Ok(())),
            Err(error) => return (name, Err(error)),
        };
    // An older CRD drops the field by which an end is announced only once.
    if written.is_none_or(|written| written.status.announced_end != write.status.announced_end) {
        write.news.retain(|news| news.reason != Reason::EndingSoon);
    }
    for News { reason, warning, message } in write.news {
        let event = Event::new(&write.reservation.meta, reason.into(), message);
        announce(replica, Event { warning, ..event }).await;
    }
    (name, Ok(()))
}

/// Each of this task's fields is said outright, since a merge patch keeps what it leaves out.
fn patch(StatusWrite { reservation, status, .. }: &StatusWrite) -> Value {
    let window =
        status.window.map(|it| json!({"holdFrom": it.hold_from, "start": it.start, "end": it.end}));
    let faults = Some(&status.faults).filter(|faults| !faults.is_empty());
    json!({
        "metadata": {"resourceVersion": reservation.meta.resource_version},
        "status": {
            "observedGeneration": status.observed_generation,
            "nodes": status.nodes,
            "heldNodes": status.held_nodes,
            "emptyNodes": status.empty_nodes,
            "conditions": status.conditions,
            "faults": faults,
            "window": window,
            "announcedEnd": status.announced_end,
        },
    })
}

/// Keeps the metrics of each reservation's health.
pub async fn show_health(replica: Arc<Replica>, mut surveys: Surveys) {
    while surveys.changed().await.is_ok() {
        let surveyed = surveys.borrow_and_update().clone();
        surveyed.iter().for_each(|surveyed| replica.metrics.show_health(health(&surveyed.survey)));
        drop(surveyed);
        tokio::time::sleep(Duration::from_millis(250)).await;
    }
}

fn health(survey: &Survey) -> impl Iterator<Item = Health<'_>> {
    survey.reservations.iter().filter_map(|reservation| {
        let report = survey.reports.get(reservation.name())?;
        Some(Health {
            reservation,
            members: (!report.is_changing).then_some(&report.standing.nodes),
        })
    })
}

/// Announces each closed node that becomes empty.
pub async fn announce_empty_nodes(replica: Arc<Replica>, mut censuses: Censuses) {
    let mut empty_nodes = EmptyNodes::default();
    while censuses.changed().await.is_ok() {
        let census = censuses.borrow_and_update().clone();
        let mut events = Vec::new();
        for node in empty_nodes.step(&census) {
            let message = format!("node {} is now empty", node.name);
            // Keyed by the node, so that a new leader does not announce it again.
            let event =
                Event::new(&node.reservation.meta, "NodeEmpty", message).once(node.uid.into());
            events.push(announce(&replica, event));
        }
        futures::stream::iter(events).buffer_unordered(CONCURRENCY / 2).count().await;
    }
}
