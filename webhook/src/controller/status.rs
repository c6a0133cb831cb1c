//! Says how each reservation stands: in its status, in Events and in metrics.

use super::{announce, emptiness::Emptiness, event};
use crate::State;
use futures::StreamExt;
use jiff::Timestamp;
use reserve_model::{
    reservation::{Catalog, Mode, Reservation},
    standing::{self, Member},
};
use reserve_sync::{CONCURRENCY, Kind, event::Event};
use serde_json::json;
use std::collections::BTreeMap;

/// Says whether every status is written.
pub async fn report(
    state: &State,
    catalog: &Catalog,
    members: &BTreeMap<String, Vec<Member>>,
    emptiness: &Emptiness,
    now: Timestamp,
) -> bool {
    let states = [
        ("held", standing::State::Held),
        ("drifted", standing::State::Drifted),
        ("missing", standing::State::Missing),
    ];
    state.metrics.count_nodes(members.iter().flat_map(|(name, members)| {
        states.map(|(label, counted)| {
            (name.as_str(), label, members.iter().filter(|member| member.state == counted).count())
        })
    }));
    let writes: Vec<_> = catalog
        .iter()
        .filter_map(|each| {
            Some(write_status(state, each, members.get(each.name())?, emptiness, now))
        })
        .collect();
    futures::stream::iter(writes)
        .buffer_unordered(CONCURRENCY / 4)
        .fold(true, async |all, written| all && written)
        .await
}

async fn write_status(
    state: &State,
    reservation: &Reservation,
    members: &[Member],
    emptiness: &Emptiness,
    now: Timestamp,
) -> bool {
    let (old, closed) = (
        &reservation.status,
        reservation.spec.as_ref().is_ok_and(|spec| spec.mode == Mode::Closed),
    );
    let held = members
        .iter()
        .filter(|member| member.state == standing::State::Held)
        .map(|member| member.name.as_str());
    // A new leader keeps the old count until it has looked at every node itself.
    let empty =
        emptiness.count(held).or(old.empty_nodes.map(|count| count as usize)).filter(|_| closed);
    let new = standing::observed(reservation, members, empty, now);
    if new == *old {
        return true;
    }
    let mut patch =
        json!({"metadata": {"resourceVersion": reservation.meta.resource_version}, "status": new});
    // Said outright, since a merge patch keeps what it leaves out.
    patch["status"]["emptyNodes"] = json!(new.empty_nodes);
    // The plugin's fields are its own to write.
    patch["status"]
        .as_object_mut()
        .into_iter()
        .for_each(|status| status.retain(|key, _| key != "handovers" && key != "notifiedAt"));
    match state
        .api
        .patch(&format!("{}/status", Kind::RESERVATION.named(reservation.name())), &patch)
        .await
    {
        Ok(()) => {}
        // The watch is about to bring the newer object.
        Err(error) if error.is(409) || error.is(404) => return true,
        Err(error) => {
            tracing::warn!(%error, reservation = reservation.name(), "cannot write status");
            return false;
        }
    }
    let is_news = |reason: &str| !old.conditions.iter().any(|condition| condition.reason == reason);
    for condition in new.conditions.iter().filter(|condition| is_news(&condition.reason)) {
        let (warning, message) = match (condition.r#type.as_str(), condition.reason.as_str()) {
            ("Active", "InForce") => (false, "the reservation is in force".into()),
            ("Active", "Ended") => {
                (false, "the reservation has ended, and its nodes are free".into())
            }
            ("Accepted", "Unreadable" | "Conflict") | ("Ready", "NodesNotHeld") => {
                (true, condition.message.clone())
            }
            _ => continue,
        };
        announce(state, Event { warning, ..event(reservation, &condition.reason, message) }).await;
    }
    true
}
