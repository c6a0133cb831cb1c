//! The controller, which one replica runs at a time.
//!
//! A replica that is cut off may still believe that it leads, so every write is conditional and two
//! leaders do no harm.

mod emptiness;
mod nodes;
mod pending;
mod status;

use crate::{State, options::Options};
use kube_lease_manager::LeaseManagerBuilder;
use reserve_model::{
    install::{LEASE, SERVICE},
    reservation::{API_VERSION, KIND, Reservation},
};
use reserve_sync::{Kind, event::Event};
use serde::de::IgnoredAny;
use std::{sync::Arc, time::Duration};
use tokio::{runtime::Handle, sync::oneshot, task::JoinSet};

const LEASE_SECONDS: u64 = 10;
const RENEW_WITH_SECONDS_LEFT: u64 = 5;

/// Runs the controller on `thread` whenever this replica holds the Lease, until told to resign.
pub async fn campaign(
    state: Arc<State>,
    options: Options,
    thread: Handle,
    mut resign: oneshot::Receiver<()>,
) {
    let identity =
        options.identity.unwrap_or_else(|| format!("{SERVICE}-{:08x}", fastrand::u32(..)));
    loop {
        let candidate = LeaseManagerBuilder::new(state.api.client(), LEASE)
            .with_namespace(&options.namespace)
            .with_identity(&identity)
            .with_duration(LEASE_SECONDS)
            .with_grace(RENEW_WITH_SECONDS_LEFT);
        state.cache.until_synced().await;
        let (mut leads, renewing) = match candidate.build().await {
            Ok(lease) => lease.watch().await,
            Err(error) => {
                tracing::warn!(%error, namespace = options.namespace, "cannot use the Lease: check the namespace and RBAC");
                tokio::time::sleep(Duration::from_secs(2)).await;
                continue;
            }
        };
        loop {
            let term = leads.borrow_and_update().then(|| Term::begin(&state, &thread));
            tokio::select! {
                changed = leads.changed() => if changed.is_err() { break },
                () = until_deleted(&state, &options.namespace) => break,
                _ = &mut resign => {
                    // Closing the channel gives the Lease up, so that another replica need not wait it out.
                    drop((term, leads));
                    _ = renewing.await;
                    return;
                }
            }
        }
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
}

/// The Lease's manager creates it only at its start.
async fn until_deleted(state: &State, namespace: &str) {
    let path = Kind::LEASE.object(namespace, LEASE);
    loop {
        tokio::time::sleep(Duration::from_secs(LEASE_SECONDS)).await;
        if matches!(state.api.get::<IgnoredAny>(&path).await, Ok(None)) {
            return tracing::warn!("the Lease was deleted, and will be made again");
        }
    }
}

/// The controller's tasks, which end when this is dropped.
struct Term {
    state: Arc<State>,
    _tasks: JoinSet<()>,
}

impl Term {
    fn begin(state: &Arc<State>, thread: &Handle) -> Self {
        tracing::info!("leading");
        state.metrics.leader.set(1);
        let (mut tasks, emptiness) = (JoinSet::new(), Arc::new(emptiness::Emptiness::default()));
        tasks.spawn_on(nodes::run(state.clone(), emptiness.clone()), thread);
        tasks.spawn_on(emptiness.run(state.clone()), thread);
        tasks.spawn_on(pending::run(state.clone()), thread);
        Self { state: state.clone(), _tasks: tasks }
    }
}

impl Drop for Term {
    fn drop(&mut self) {
        tracing::info!("no longer leading");
        self.state.metrics.leader.set(0);
        self.state.metrics.count_nodes([]);
    }
}

fn event<'a>(reservation: &'a Reservation, reason: &'a str, message: String) -> Event<'a> {
    Event {
        api_version: API_VERSION,
        kind: KIND,
        object: &reservation.meta,
        warning: false,
        reason,
        message,
        source: SERVICE,
        key: None,
    }
}

/// An Event is a courtesy: failing to send one stops nothing.
async fn announce(state: &State, event: Event<'_>) {
    tracing::info!(object = event.object.name, reason = event.reason, "{}", event.message);
    if let Err(error) = event.send(&state.api).await {
        tracing::warn!(%error, "cannot send an Event");
    }
}
