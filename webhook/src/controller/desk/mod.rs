//! Answers tenants' Bookings, one at a time, in the order that [`DeskTask`] gives.

mod turn;
mod watches;

use super::{alarm, announce, members::Choosing, outbox::Postbox};
use crate::replica::Replica;
use reserve_cluster::{desk, event::Event};
use reserve_model::{
    booking::{Booking, Case, Grounds, Office, Report},
    reservation::origin::Origin,
};
use std::{sync::Arc, time::Duration};
use tokio::{sync::Semaphore, task::JoinSet};
use watches::Watches;

const RESYNC: Duration = Duration::from_secs(60);
/// How many statuses, Events and messages are written at once, beside the case that has its turn.
const ERRANDS_AT_ONCE: usize = 4;

pub async fn run(replica: Arc<Replica>, choosing: Choosing, postbox: Arc<Postbox>) {
    let watches = Watches::default();
    tokio::select! {
        () = watches.follow(&replica) => {}
        () = give_turns(&replica, &watches, choosing, postbox) => {}
    }
}

async fn give_turns(
    replica: &Arc<Replica>,
    watches: &Watches,
    choosing: Choosing,
    postbox: Arc<Postbox>,
) {
    let mut updates = watches.subscribe();
    let mut errands =
        Errands { running: JoinSet::new(), room: Semaphore::new(ERRANDS_AT_ONCE).into() };
    while updates.wait_for(|seen| seen.is_whole).await.is_ok() {
        let step = watches.with(|seen| {
            seen.task.step(&Office {
                policies: &seen.policies,
                namespaces: &seen.namespaces,
                zone: &replica.ledger.zone,
                watched_until: None,
                now: replica.api.second(),
            })
        });
        for (origin, report) in step.actions {
            errands.run(write_status(replica.clone(), origin, report));
        }
        let Some(origin) = watches.with(|seen| seen.task.next_turn()) else {
            let wake = alarm(&replica.api, step.wake, RESYNC);
            _ = tokio::time::timeout_at(wake, updates.changed()).await;
            continue;
        };
        let _alone = choosing.lock().await;
        let outcome = turn::take(replica, watches, &origin).await;
        let now = replica.api.now();
        match outcome {
            Ok(None) => {}
            Ok(Some((booking, report))) => {
                let has_message =
                    watches.with(|seen| seen.task.takes_message(&origin.namespace, now));
                let postbox = has_message.then(|| postbox.clone());
                errands.run(tell(replica.clone(), postbox, booking, report));
            }
            Err(error) => {
                tracing::warn!(%error, booking = %origin, "cannot answer a Booking, and will try again");
                watches.with(|seen| seen.task.hear_of_failure(origin, now));
            }
        }
    }
}

/// Work that no turn waits for. It ends when this is dropped.
struct Errands {
    running: JoinSet<()>,
    room: Arc<Semaphore>,
}

impl Errands {
    fn run(&mut self, errand: impl Future<Output = ()> + Send + 'static) {
        while self.running.try_join_next().is_some() {}
        let room = self.room.clone();
        self.running.spawn(async move {
            let _place = room.acquire().await;
            errand.await;
        });
    }
}

/// Safe for a replica that no longer leads: it is conditional, and changes no answer.
async fn write_status(replica: Arc<Replica>, origin: Origin, report: Report) {
    let mut case = Case { origin, ..Case::default() };
    let written = desk::carry_out(&replica.api, &mut case, &report.write).await;
    if let Some(error) = written.err().filter(|error| !error.is_overtaken()) {
        tracing::warn!(%error, booking = %case.origin, "cannot write its status");
    }
}

async fn tell(
    replica: Arc<Replica>,
    postbox: Option<Arc<Postbox>>,
    booking: Booking,
    report: Report,
) {
    if let Some(postbox) = postbox {
        postbox.post(Vec::from_iter(report.message(&booking))).await;
    }
    let Some(reply) = report.news else { return };
    let event = Event::on_booking(&booking.meta, reply.grounds.into(), reply.message);
    announce(&replica, Event { warning: reply.grounds != Grounds::Granted, ..event }).await;
}
