//! The controller, which one replica runs at a time.
//!
//! A replica that is cut off may still believe that it leads, so every write is conditional. One that
//! was decided from the cache is made only if the API server still names this replica as the leader.

mod drain;
mod members;
mod nodes;
mod notices;
mod pending;
mod pods;
mod status;
mod tell;
mod usage;

use crate::replica::Replica;
use anyhow::{Result, anyhow};
use kube_lease_manager::LeaseManagerBuilder;
use reserve_cluster::{Kind, event::Event};
use reserve_model::reservation::{
    installation::{LEASE, Lease},
    lease::{ABILITIES, Abilities},
    schema,
};
use serde::de::IgnoredAny;
use serde_json::json;
use std::{sync::Arc, time::Duration};
use tokio::{
    runtime::Handle,
    sync::{oneshot, watch},
    task::JoinSet,
};

const LEASE_SECONDS: u64 = 10;
const RENEW_WITH_SECONDS_LEFT: u64 = 5;

/// Runs the controller on `thread` whenever this replica holds the Lease, until told to resign or
/// until one of its tasks dies. Either way it gives the Lease up.
pub async fn campaign(
    replica: Arc<Replica>,
    thread: Handle,
    mut resign: oneshot::Receiver<()>,
) -> Result<()> {
    loop {
        let candidate = LeaseManagerBuilder::new(replica.api.client(), LEASE)
            .with_namespace(&replica.namespace)
            .with_identity(&replica.identity)
            .with_duration(LEASE_SECONDS)
            .with_grace(RENEW_WITH_SECONDS_LEFT);
        replica.cache.until_synced().await;
        let (mut leads, renewing) = match candidate.build().await {
            Ok(lease) => lease.watch().await,
            Err(error) => {
                tracing::warn!(%error, namespace = replica.namespace, "cannot use the Lease: check the namespace and RBAC");
                tokio::time::sleep(Duration::from_secs(2)).await;
                continue;
            }
        };
        loop {
            let mut term = leads.borrow_and_update().then(|| Term::begin(&replica, &thread));
            let result = tokio::select! {
                changed = leads.changed() => if changed.is_err() { break } else { continue },
                () = until_deleted(&replica) => break,
                _ = &mut resign => Ok(()),
                death = first_death(term.as_mut().map(|term| &mut term.tasks)) => Err(death),
            };
            // Closing the channel gives the Lease up, so that another replica need not wait it out.
            drop((term, leads));
            _ = tokio::time::timeout(Duration::from_secs(2), renewing).await;
            return result;
        }
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
}

/// Waits until one of `tasks` ends, which none should.
async fn first_death(tasks: Option<&mut JoinSet<()>>) -> anyhow::Error {
    let Some(tasks) = tasks else { return std::future::pending().await };
    let how = tasks
        .join_next()
        .await
        .and_then(Result::err)
        .map_or("it returned".into(), |error| error.to_string());
    anyhow!("a task of the controller ended ({how}), so this replica exits to be started again")
}

/// Whether the API server says now that this replica leads. Its own belief may be from before a pause.
async fn leads(replica: &Replica) -> bool {
    own_lease(replica).await.is_some()
}

async fn own_lease(replica: &Replica) -> Option<Lease> {
    let lease = replica.api.get::<Lease>(&Kind::LEASE.object(&replica.namespace, LEASE)).await;
    lease.ok()?.filter(|lease| lease.holder() == Some(&replica.identity))
}

/// The Lease's manager creates it only at its start.
async fn until_deleted(replica: &Replica) {
    let path = Kind::LEASE.object(&replica.namespace, LEASE);
    loop {
        tokio::time::sleep(Duration::from_secs(LEASE_SECONDS)).await;
        if matches!(replica.api.get::<IgnoredAny>(&path).await, Ok(None)) {
            return tracing::warn!("the Lease was deleted, and will be made again");
        }
    }
}

/// The controller's tasks, which end when this is dropped.
struct Term {
    replica: Arc<Replica>,
    tasks: JoinSet<()>,
}

impl Term {
    fn begin(replica: &Arc<Replica>, thread: &Handle) -> Self {
        tracing::info!("leading");
        replica.metrics.leader.set(1);
        let (mut tasks, outbox) = (JoinSet::new(), Arc::new(notices::Outbox::new(replica)));
        let (settled, to_report) = watch::channel(None);
        let (counted, seen) = watch::channel(Arc::default());
        tasks.spawn_on(introduce(replica.clone()), thread);
        tasks.spawn_on(nodes::run(replica.clone(), settled), thread);
        tasks.spawn_on(pods::run(replica.clone(), counted), thread);
        tasks.spawn_on(
            status::run(replica.clone(), to_report, seen.clone(), outbox.clone()),
            thread,
        );
        tasks.spawn_on(status::announce_empty_nodes(replica.clone(), seen.clone()), thread);
        tasks.spawn_on(members::run(replica.clone(), seen.clone(), outbox.clone()), thread);
        tasks.spawn_on(usage::run(replica.clone(), seen.clone()), thread);
        tasks.spawn_on(drain::run(replica.clone(), seen, outbox.clone()), thread);
        tasks.spawn_on(outbox.deliver(), thread);
        tasks.spawn_on(pending::run(replica.clone()), thread);
        Self { replica: replica.clone(), tasks }
    }
}

impl Drop for Term {
    fn drop(&mut self) {
        tracing::info!("no longer leading");
        self.replica.metrics.resign();
    }
}

/// An Event is a courtesy: failing to send one stops nothing.
async fn announce(replica: &Replica, event: Event) {
    tracing::info!(object = event.object.name, reason = event.reason, "{}", event.message);
    if let Err(error) = event.send(&replica.api).await {
        tracing::warn!(%error, "cannot send an Event");
    }
}

/// Writes `value` on the Lease for the plugin to read, or takes it off. Says whether that was done.
async fn publish(replica: &Replica, key: &str, value: Option<impl serde::Serialize>) -> bool {
    let patch = json!({"metadata": {"annotations": {key: value.map(|it| json!(it).to_string())}}});
    let written = replica.api.patch(&Kind::LEASE.object(&replica.namespace, LEASE), &patch).await;
    written.map_err(|error| tracing::warn!(%error, key, "cannot write on the Lease")).is_ok()
}

/// Says what this replica can do. Two may believe for a moment that they lead, so it looks again.
async fn introduce(replica: Arc<Replica>) {
    let (holder, scheduled_drain) = (replica.identity.clone(), replica.scheduled_drain);
    let own = Some(Abilities { holder, revision: schema::REVISION, scheduled_drain });
    loop {
        if let Some(lease) = own_lease(&replica).await
            && lease.abilities() != own
        {
            publish(&replica, ABILITIES, own.as_ref()).await;
        }
        tokio::time::sleep(Duration::from_secs(LEASE_SECONDS)).await;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_task_that_panics_or_returns_ends_the_term_though_the_others_run() {
        let mut tasks = JoinSet::new();
        tasks.spawn(std::future::pending());
        tasks.spawn(async { panic!("out of range") });
        assert!(first_death(Some(&mut tasks)).await.to_string().contains("out of range"));
        tasks.spawn(async {});
        assert!(first_death(Some(&mut tasks)).await.to_string().contains("it returned"));
    }
}
