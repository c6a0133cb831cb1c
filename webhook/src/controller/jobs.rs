//! Carries out what [`JobsTask`] decides: activates requeued Workloads, and tells misdirected jobs.

use super::{alarm, announce, queues::ASK_AGAIN};
use crate::replica::Replica;
use futures::FutureExt;
use reserve_cluster::{Kind, Method, Mirror, Update, event::Event, kueue};
use reserve_model::{
    control::{JobAction, JobsTask, QueuedFor},
    k8s::kueue::Presence,
};
use std::{sync::Arc, time::Duration};
use tokio::sync::watch;

const RESYNC: Duration = Duration::from_secs(60);
/// Between two steps, since each looks at every job that waits.
const REST: Duration = Duration::from_millis(250);

pub async fn run(replica: Arc<Replica>, queued_for: watch::Sender<QueuedFor>) {
    loop {
        let presence = if replica.kueue { Some(kueue::presence(&replica.api).await) } else { None };
        match presence {
            Some(Ok(Presence::Known)) => follow(&replica, &queued_for).await,
            Some(Err(_)) => _ = queued_for.send_replace(None),
            // There is no queue in which a job could wait.
            Some(Ok(_)) | None => _ = queued_for.send_replace(Some(Default::default())),
        }
        tokio::time::sleep(ASK_AGAIN).await;
    }
}

/// Returns once Kueue has gone, or may not be read.
async fn follow(replica: &Replica, queued_for: &watch::Sender<QueuedFor>) {
    let mut task = JobsTask::default();
    let mut workloads = Mirror::new(&replica.api, Kind::WORKLOAD.all());
    let mut changed = replica.cache.changed.subscribe();
    let mut is_synced = false;
    loop {
        let now = replica.api.now();
        queued_for.send_replace(is_synced.then(|| task.queued_for(&replica.cache.read(), now)));
        let step = task.step(&replica.cache.read(), now);
        for action in step.actions {
            carry_out(replica, action).await;
        }
        tokio::time::sleep(REST).await;
        let mut next = tokio::select! {
            update = workloads.next(JobsTask::matters) => Some(update),
            _ = changed.changed() => None,
            () = tokio::time::sleep_until(alarm(&replica.api, step.wake, RESYNC)) => None,
        };
        while let Some(update) = next.or_else(|| workloads.next(JobsTask::matters).now_or_never()) {
            match update {
                Update::Put(workload) => task.hear_of_workload(workload),
                Update::Gone(uid) => task.forget(&uid),
                Update::Synced => is_synced = true,
                Update::Failed { why, code: Some(403 | 404) } => {
                    queued_for.send_replace(None);
                    return tracing::warn!(why, "cannot watch Kueue's Workloads");
                }
                Update::Failed { .. } if std::mem::take(&mut is_synced) => workloads.relist(),
                Update::Failed { .. } => {}
            }
            next = None;
        }
    }
}

/// Both are safe for a replica that no longer leads: the patch is conditional, and the Event is keyed.
async fn carry_out(replica: &Replica, action: JobAction) {
    match action {
        JobAction::Patch { workload, patch } => {
            let written =
                replica.api.once(Method::PATCH, &kueue::path(&workload), Some(&patch)).await;
            if let Some(error) = written.err().filter(|error| !error.is_overtaken()) {
                tracing::warn!(%error, workload = workload.path(), "cannot activate a requeued job");
            }
        }
        JobAction::Tell { workload, message } => {
            if let Some(event) = Event::on_controller_of(&workload, "OtherQueue", message) {
                announce(replica, event.warning().once("other-queue".into())).await;
            }
        }
    }
}
