//! Says how each reservation stands: in its status, in Events and in metrics.

use super::{announce, emptiness::Emptiness, leads, nodes::Membership};
use crate::replica::Replica;
use futures::StreamExt;
use reserve_cluster::{Api, CONCURRENCY, Kind, Method, event::Event};
use reserve_model::{
    hold::NodeState,
    reservation::{Reservation, Status},
    status,
    status::News,
};
use serde_json::json;
use std::{sync::Arc, time::Duration};
use tokio::sync::watch;

const RETRY: Duration = Duration::from_secs(2);

pub async fn run(
    replica: Arc<Replica>,
    mut settled: watch::Receiver<Option<Arc<Membership>>>,
    emptiness: Arc<Emptiness>,
) {
    while settled.changed().await.is_ok() {
        let Some(seen) = settled.borrow_and_update().clone() else { continue };
        if !report(&replica, &seen, &emptiness).await {
            tokio::time::sleep(RETRY).await;
            replica.cache.changed.send_replace(());
        }
    }
}

/// Says whether every status is written.
async fn report(replica: &Replica, seen: &Membership, emptiness: &Emptiness) -> bool {
    let Membership { api, now, reservations, members } = seen;
    let states = [
        ("held", NodeState::Held),
        ("drifted", NodeState::Drifted),
        ("missing", NodeState::Missing),
    ];
    replica.metrics.count_nodes(members.iter().flat_map(|(name, members)| {
        states.map(|(label, counted)| {
            (name.as_str(), label, members.iter().filter(|member| member.state == counted).count())
        })
    }));
    let mut writes = Vec::new();
    for each in reservations.iter() {
        let own = members.get(each.name()).map_or(&[][..], Vec::as_slice);
        let (new, news) = status::observed(each, own, |node| emptiness.of(node), *now);
        writes.extend((new != each.status).then(|| write_status(replica, api, each, new, news)));
    }
    if !writes.is_empty() && !leads(replica).await {
        return false;
    }

    futures::stream::iter(writes)
        .buffer_unordered(CONCURRENCY / 4)
        .fold(true, async |all, written| all && written)
        .await
}

async fn write_status(
    replica: &Replica,
    api: &Api,
    reservation: &Reservation,
    new: Status,
    news: Vec<News>,
) -> bool {
    let mut patch =
        json!({"metadata": {"resourceVersion": reservation.meta.resource_version}, "status": new});
    // Said outright, since a merge patch keeps what it leaves out.
    patch["status"]["emptyNodes"] = json!(new.empty_nodes);
    // The plugin's fields are its own to write.
    patch["status"]
        .as_object_mut()
        .into_iter()
        .for_each(|status| status.retain(|key, _| key != "handovers" && key != "notifiedAt"));
    let path = format!("{}/status", Kind::RESERVATION.named(reservation.name()));
    match api.once(Method::PATCH, &path, Some(&patch)).await {
        Ok(_) => {}
        // The watch is about to bring the newer object.
        Err(error) if error.is(409) || error.is(404) => return true,
        Err(error) => {
            tracing::warn!(%error, reservation = reservation.name(), "cannot write status");
            return false;
        }
    }
    for News { reason, warning, message } in news {
        let event = Event::new(&reservation.meta, reason.into(), message);
        announce(replica, Event { warning, ..event }).await;
    }
    true
}
