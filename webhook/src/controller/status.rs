//! Says how each reservation stands: in its status, in Events and in metrics.

use super::{announce, emptiness::Emptiness, event, leads};
use crate::Replica;
use futures::StreamExt;
use jiff::Timestamp;
use reserve_cluster::{Api, CONCURRENCY, Kind, Method, event::Event};
use reserve_model::{
    hold::Member,
    hold::NodeState,
    reservation::{Mode, Reservation, Reservations, Status},
    status,
};
use serde_json::json;
use std::collections::BTreeMap;

/// Says whether every status is written. `api` was fenced before `members` were worked out.
pub async fn report(
    replica: &Replica,
    api: &Api,
    reservations: &Reservations,
    members: &BTreeMap<String, Vec<Member>>,
    emptiness: &Emptiness,
    now: Timestamp,
) -> bool {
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
    let changed = |each| {
        Some((each, changed_status(each, members.get(Reservation::name(each))?, emptiness, now)?))
    };
    let changed: Vec<_> = reservations.iter().map(|each| &**each).filter_map(changed).collect();
    if !changed.is_empty() && !leads(replica).await {
        return false;
    }
    let writes: Vec<_> =
        changed.into_iter().map(|(each, new)| write_status(replica, api, each, new)).collect();
    futures::stream::iter(writes)
        .buffer_unordered(CONCURRENCY / 4)
        .fold(true, async |all, written| all && written)
        .await
}

fn changed_status(
    reservation: &Reservation,
    members: &[Member],
    emptiness: &Emptiness,
    now: Timestamp,
) -> Option<Status> {
    let (old, closed) = (
        &reservation.status,
        reservation.spec.as_ref().is_ok_and(|spec| spec.mode == Mode::Closed),
    );
    let held = members
        .iter()
        .filter(|member| member.state == NodeState::Held)
        .map(|member| member.name.as_str());
    // A new leader keeps the old count until it has looked at every node itself.
    let empty =
        emptiness.count(held).or(old.empty_nodes.map(|count| count as usize)).filter(|_| closed);
    Some(status::observed(reservation, members, empty, now)).filter(|new| new != old)
}

async fn write_status(
    replica: &Replica,
    api: &Api,
    reservation: &Reservation,
    new: Status,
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
    for (reason, warning, message) in status::news(&reservation.status, &new) {
        announce(replica, Event { warning, ..event(reservation, reason, message) }).await;
    }
    true
}
