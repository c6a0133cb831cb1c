//! Tells a pod that it has to leave, or that it no longer has to.

use jiff::Timestamp;
use reserve_cluster::{Api, Error, Kind, event::Event};
use reserve_model::{
    drain::{LEAVE_BY, Telling, Timetable},
    k8s::Meta,
    notice,
    pods::PodReport,
};
use serde_json::json;

async fn annotate(api: &Api, pod: &Meta, time: Option<Timestamp>) -> Result<(), Error> {
    // With its UID, so that another pod of the same name is left alone.
    let patch = json!({"metadata": {"uid": pod.uid, "annotations": {LEAVE_BY: time}}});
    api.patch(&Kind::POD.object(&pod.namespace, &pod.name), &patch).await
}

/// `None` if nothing could be said. `others` is an eviction that another reservation has announced.
///
/// One of the two ways is enough, or a policy that refuses the other would keep a pod for ever.
pub async fn tell(
    api: &Api,
    timetable: &Timetable<'_>,
    (node, pod): (&str, &PodReport),
    was_annotated: bool,
    others: Option<Timestamp>,
) -> Option<Telling> {
    let (meta, evict_at) = (pod.meta(), pod.leave.as_ref()?.evict_at);
    let leave_by = evict_at.unwrap_or(timetable.deadline);
    let annotated = match evict_at.is_some() || was_annotated {
        true => Some(annotate(api, &meta, evict_at.into_iter().chain(others).min()).await),
        false => None,
    };
    let event = Event::new(&meta, "MustLeave", notice::to_pod(timetable, node, pod, api.now()));
    let sent = event.warning().send(api).await;
    for error in annotated.iter().chain([&sent]).filter_map(|result| result.as_ref().err()) {
        tracing::warn!(%error, namespace = pod.namespace, pod = pod.name, "cannot tell a pod");
    }
    let told = sent.is_ok() || (evict_at.is_some() && annotated.is_some_and(|it| it.is_ok()));
    told.then(|| Telling { uid: meta.uid, leave_by, evicts: evict_at.is_some(), done: api.now() })
}

/// Takes the time of its eviction off a pod that is still there.
pub async fn withdraw(api: &Api, reservation: &str, pod: Meta, others: Option<Timestamp>) {
    if annotate(api, &pod, others).await.is_ok() {
        let message = format!("Reservation {reservation} will no longer evict this pod.");
        _ = Event::new(&pod, "EvictionCancelled", message).send(api).await;
    }
}
