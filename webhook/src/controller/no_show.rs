//! Carries out what [`NoShowTask`] decides: warns a holder who has not come, and gives the window up.

use super::{alarm, announce, lease::leads, outbox::Postbox, pods::Censuses};
use crate::replica::Replica;
use jiff::SignedDuration;
use reserve_cluster::{Api, Kind, Method, event::Event};
use reserve_model::control::{AttendanceWrite, NoShowTask, QueuedFor};
use serde_json::json;
use std::{sync::Arc, time::Duration};
use tokio::sync::watch;

const BEAT: Duration = Duration::from_secs(1);
/// With no step for this long, nobody has been watching.
const LAPSE: SignedDuration = SignedDuration::from_secs(5);

pub async fn run(
    replica: Arc<Replica>,
    mut censuses: Censuses,
    queued_for: watch::Receiver<QueuedFor>,
    postbox: Arc<Postbox>,
) {
    let mut task = NoShowTask::default();
    let mut last_step = replica.api.now();
    loop {
        let api = replica.api.fenced();
        let now = api.now();
        if now.duration_since(last_step) > LAPSE {
            task.hear_of_lapse();
        }
        last_step = now;
        let step = task.step(&censuses.borrow_and_update(), &queued_for.borrow(), now);
        if !step.actions.is_empty() && leads(&replica).await {
            for write in step.actions {
                carry_out(&replica, &api, &postbox, write).await;
            }
        }
        tokio::select! {
            _ = censuses.changed() => {}
            () = tokio::time::sleep_until(alarm(&replica.api, step.wake, BEAT)) => {}
        }
    }
}

async fn carry_out(replica: &Replica, api: &Api, postbox: &Postbox, write: AttendanceWrite) {
    let meta = &write.reservation.meta;
    let status = json!({"attendance": write.attendance});
    let patch = json!({"metadata": {"resourceVersion": meta.resource_version}, "status": status});
    let path = Kind::RESERVATION.named(&meta.name) + "/status";
    match api.once(Method::PATCH, &path, Some(&patch)).await {
        Ok(_) => {}
        Err(error) if error.is_overtaken() => return,
        Err(error) => {
            return tracing::warn!(%error, reservation = meta.name, "cannot write its attendance");
        }
    }
    postbox.post(Vec::from_iter(write.message(api.now()))).await;
    if let Some(news) = &write.news {
        announce(replica, Event::new(meta, "NoShow", news.clone()).warning()).await;
    }
}
