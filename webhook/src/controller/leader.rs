//! Competes for the Lease, and runs the controller's tasks while this replica has it.

use super::{
    desk, drain, jobs,
    lease::{self, LEASE_SECONDS},
    ledger, members, no_show, nodes,
    outbox::Postbox,
    pending, pods, queues, status, usage,
};
use crate::replica::Replica;
use anyhow::{Result, anyhow};
use backon::{ConstantBuilder, Retryable};
use kube_lease_manager::{LeaseManager, LeaseManagerBuilder};
use reserve_model::reservation::installation::LEASE;
use serde::de::IgnoredAny;
use std::{sync::Arc, time::Duration};
use tokio::{
    runtime::Handle,
    sync::{Mutex, oneshot, watch},
    task::JoinSet,
};

const RENEW_WITH_SECONDS_LEFT: u64 = 5;

/// Runs the controller on `thread` whenever this replica holds the Lease, until told to resign or
/// until one of its tasks dies. Either way it gives the Lease up.
pub async fn campaign(
    replica: Arc<Replica>,
    thread: Handle,
    mut resign: oneshot::Receiver<()>,
) -> Result<()> {
    loop {
        replica.cache.until_synced().await;
        let (mut leads, renewing) = lease_manager(&replica).await?.watch().await;
        match serve_terms(&replica, &thread, &mut leads, &mut resign).await {
            Ending::LeaseLost => tokio::time::sleep(Duration::from_secs(1)).await,
            Ending::Exit(result) => {
                // Closing the channel gives the Lease up, so that another replica need not wait it out.
                drop(leads);
                _ = tokio::time::timeout(Duration::from_secs(2), renewing).await;
                return result;
            }
        }
    }
}

/// Tries for as long as it takes.
async fn lease_manager(replica: &Replica) -> Result<LeaseManager> {
    let build = || {
        LeaseManagerBuilder::new(replica.api.client(), LEASE)
            .with_namespace(&replica.namespace)
            .with_identity(&replica.identity)
            .with_duration(LEASE_SECONDS)
            .with_grace(RENEW_WITH_SECONDS_LEFT)
            .build()
    };
    let for_ever = ConstantBuilder::new().with_delay(Duration::from_secs(2)).without_max_times();
    let built = build.retry(for_ever).notify(|error, _| {
        let namespace = &replica.namespace;
        tracing::warn!(%error, namespace, "cannot use the Lease: check the namespace and RBAC");
    });
    Ok(built.await?)
}

enum Ending {
    /// The Lease was deleted, or its manager has stopped, so a new manager is needed.
    LeaseLost,
    /// This replica has resigned, or one of the controller's tasks has died.
    Exit(Result<()>),
}

/// Runs the controller's tasks whenever `leads` is true. They are stopped when this returns.
async fn serve_terms(
    replica: &Arc<Replica>,
    thread: &Handle,
    leads: &mut watch::Receiver<bool>,
    resign: &mut oneshot::Receiver<()>,
) -> Ending {
    loop {
        let is_leader = *leads.borrow_and_update();
        let mut leadership = is_leader.then(|| Leadership::begin(replica, thread));
        let tasks = leadership.as_mut().map(|leadership| &mut leadership.tasks);
        tokio::select! {
            changed = leads.changed() => {
                if changed.is_err() {
                    return Ending::LeaseLost;
                }
            }
            () = until_deleted(replica) => return Ending::LeaseLost,
            _ = &mut *resign => return Ending::Exit(Ok(())),
            death = first_death(tasks) => return Ending::Exit(Err(death)),
        }
    }
}

/// Waits until one of `tasks` ends, which none should.
async fn first_death(tasks: Option<&mut JoinSet<()>>) -> anyhow::Error {
    let Some(tasks) = tasks else { return std::future::pending().await };
    let how = match tasks.join_next().await {
        Some(Err(error)) => error.to_string(),
        Some(Ok(())) | None => "it returned".into(),
    };
    anyhow!("a task of the controller ended ({how}), so this replica exits to be started again")
}

/// Waits until someone deletes the Lease. Its manager creates it only once, and would not notice.
async fn until_deleted(replica: &Replica) {
    let path = lease::path(replica);
    loop {
        tokio::time::sleep(Duration::from_secs(LEASE_SECONDS)).await;
        if matches!(replica.api.get::<IgnoredAny>(&path).await, Ok(None)) {
            return tracing::warn!("the Lease was deleted, and will be made again");
        }
    }
}

/// The controller's tasks, which end when this is dropped.
struct Leadership {
    replica: Arc<Replica>,
    tasks: JoinSet<()>,
}

impl Leadership {
    fn begin(replica: &Arc<Replica>, thread: &Handle) -> Self {
        tracing::info!("leading");
        replica.metrics.leader.set(1);
        let postbox = Arc::new(Postbox::new(replica));
        let (surveyed, surveys) = watch::channel(None);
        let (counted, censuses) = watch::channel(Arc::default());
        let (foreseen, prospects) = watch::channel(Default::default());
        let (queued, queue_states) = watch::channel(Default::default());
        let (sent, queued_for) = watch::channel(None);
        let choosing = Arc::new(Mutex::new(()));
        let _on_the_controllers_thread = thread.enter();
        let mut tasks = JoinSet::new();
        tasks.spawn(lease::introduce(replica.clone()));
        tasks.spawn(nodes::run(replica.clone(), surveyed));
        tasks.spawn(pods::run(replica.clone(), surveys.clone(), counted));
        tasks.spawn(members::run(
            replica.clone(),
            surveys.clone(),
            censuses.clone(),
            foreseen,
            choosing.clone(),
            postbox.clone(),
        ));
        tasks.spawn(status::run(
            replica.clone(),
            surveys.clone(),
            censuses.clone(),
            prospects,
            queue_states,
            postbox.clone(),
        ));
        tasks.spawn(status::show_health(replica.clone(), surveys));
        tasks.spawn(status::announce_empty_nodes(replica.clone(), censuses.clone()));
        tasks.spawn(usage::run(replica.clone(), censuses.clone()));
        tasks.spawn(ledger::remove_old_records(replica.clone()));
        tasks.spawn(drain::run(replica.clone(), censuses.clone(), postbox.clone()));
        tasks.spawn(no_show::run(replica.clone(), censuses.clone(), queued_for, postbox.clone()));
        if replica.bookings {
            tasks.spawn(desk::run(replica.clone(), choosing, postbox.clone()));
        }
        tasks.spawn(postbox.deliver(censuses));
        tasks.spawn(pending::run(replica.clone()));
        tasks.spawn(queues::run(replica.clone(), queued));
        tasks.spawn(jobs::run(replica.clone(), sent));
        Self { replica: replica.clone(), tasks }
    }
}

impl Drop for Leadership {
    fn drop(&mut self) {
        tracing::info!("no longer leading");
        self.replica.metrics.resign();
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
