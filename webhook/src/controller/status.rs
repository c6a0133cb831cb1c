//! Says how each reservation stands: in its status, in Events, in messages and in metrics.

use super::{announce, leads, nodes::Membership, notices::Outbox, pods::Seen};
use crate::replica::Replica;
use futures::StreamExt;
use reserve_cluster::{Api, CONCURRENCY, Kind, Method, event::Event};
use reserve_model::{
    hold::NodeState,
    notice::{Message, MessageKind},
    reservation::{Mode, Reservation, Status},
    status::{News, Observation, Reason},
};
use serde_json::json;
use std::{collections::HashSet, sync::Arc, time::Duration};
use tokio::sync::watch;

const RETRY: Duration = Duration::from_secs(2);

pub async fn run(
    replica: Arc<Replica>,
    mut settled: watch::Receiver<Option<Arc<Membership>>>,
    mut seen: watch::Receiver<Arc<Seen>>,
    outbox: Arc<Outbox>,
) {
    while tokio::select! { it = settled.changed() => it, it = seen.changed() => it }.is_ok() {
        let pods = seen.borrow_and_update().clone();
        let Some(nodes) = settled.borrow_and_update().clone() else { continue };
        if !report(&replica, &nodes, &pods, &outbox).await {
            tokio::time::sleep(RETRY).await;
            replica.cache.changed.send_replace(());
        }
    }
}

/// Says whether every status is written.
async fn report(replica: &Replica, nodes: &Membership, pods: &Seen, outbox: &Outbox) -> bool {
    let (Membership { api, reservations, members, .. }, now) = (nodes, &nodes.api.second());
    if reservations.next_boundary(nodes.now).is_some_and(|boundary| boundary <= *now) {
        // The nodes are about to be looked at again.
        return true;
    }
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
    let is_overdue = |it: &Reservation| {
        it.status.conditions.iter().any(|it| it.reason.parse() == Ok(Reason::Overdue))
    };
    replica.metrics.mark_overdue(reservations.iter().map(|each| (each.name(), is_overdue(each))));
    let mut writes = Vec::new();
    for reservation in reservations.iter() {
        // Pods that were judged by another spec are about to be judged again.
        let occupants = pods.occupants.get(reservation.name());
        let Some(occupants) = occupants.filter(|it| it.reservation.has_spec_of(reservation)) else {
            continue;
        };
        let members = members.get(reservation.name()).map_or(&[][..], Vec::as_slice);
        let (new, news) = Observation {
            reservation,
            members,
            occupants,
            blind: pods.blind,
            clash: nodes.clashes.get(reservation.name()),
            lack: nodes.lacks.get(reservation.name()),
            now: *now,
        }
        .status();
        let message = |news: &News| {
            let (kind, blocking) = match news.reason {
                Reason::Overdue => (MessageKind::Overdue, Some(occupants.nodes.values())),
                Reason::Vacated => (MessageKind::Vacated, None),
                Reason::EndingSoon => (MessageKind::EndingSoon, None),
                Reason::Short => (MessageKind::Short, None),
                _ => return None,
            };
            let uids = blocking.into_iter().flatten().flat_map(|on| &on.blocking);
            let paths = uids.filter_map(|uid| pods.paths.get(uid).cloned()).collect();
            let since = reservation
                .status
                .condition(if kind == MessageKind::Short { "Ready" } else { "Vacated" })
                .map(|it| it.last_transition_time);
            let since = since.filter(|_| kind != MessageKind::EndingSoon);
            let occasion = (since, new.window.map(|it| it.end), reservation.deadline(*now));
            Some(Message::new(reservation, kind, occasion, &news.message, paths, *now))
        };
        let messages = news.iter().filter_map(message).collect();
        writes.extend((new != reservation.status).then_some(async move {
            // First, so that no crash can leave a change recorded and its message unsent.
            outbox.post(messages).await;
            write_status(replica, api, reservation, new, news).await
        }));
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
    // Each field is said outright, since a merge patch keeps what it leaves out. The others have other writers.
    let window =
        new.window.map(|it| json!({"holdFrom": it.hold_from, "start": it.start, "end": it.end}));
    let status = json!({
        "observedGeneration": new.observed_generation, "nodes": new.nodes, "heldNodes": new.held_nodes, "emptyNodes": new.empty_nodes,
        "conditions": new.conditions, "window": window, "announcedEnd": new.announced_end,
    });
    let patch = json!({"metadata": {"resourceVersion": reservation.meta.resource_version}, "status": status});
    let path = format!("{}/status", Kind::RESERVATION.named(reservation.name()));
    let written = match api.once(Method::PATCH, &path, Some(&patch)).await {
        Ok(body) => serde_json::from_slice::<Reservation>(&body).ok(),
        // The watch is about to bring the newer object.
        Err(error) if error.is(409) || error.is(404) => return true,
        Err(error) => {
            tracing::warn!(%error, reservation = reservation.name(), "cannot write status");
            return false;
        }
    };
    // An older CRD drops the field by which an end is announced only once.
    let is_kept = written.is_some_and(|now| now.status.announced_end == new.announced_end);
    for News { reason, warning, message } in
        news.into_iter().filter(|it| is_kept || it.reason != Reason::EndingSoon)
    {
        let event = Event::new(&reservation.meta, reason.into(), message);
        announce(replica, Event { warning, ..event }).await;
    }
    true
}

/// Announces each closed node that becomes empty.
pub async fn announce_empty_nodes(replica: Arc<Replica>, mut seen: watch::Receiver<Arc<Seen>>) {
    let mut announced = HashSet::new();
    while seen.changed().await.is_ok() {
        let (seen, mut empty, mut events) =
            (seen.borrow_and_update().clone(), HashSet::new(), Vec::new());
        for occupants in seen.occupants.values() {
            let (meta, spec) = (&occupants.reservation.meta, occupants.reservation.readable());
            let closed = occupants
                .nodes
                .iter()
                .filter(|(_, on)| on.held && spec.is_some_and(|it| it.mode == Mode::Closed));
            for (name, on) in closed.filter(|(_, on)| on.blocking.is_empty()) {
                let key = (meta.uid.clone(), on.uid.clone());
                if on.known && !announced.contains(&key) {
                    // Keyed by the node, so that a new leader does not announce it again.
                    let event = Event::new(meta, "NodeEmpty", format!("node {name} is now empty"));
                    events.push(announce(&replica, event.once(on.uid.clone())));
                }
                empty.extend((on.known || announced.contains(&key)).then_some(key));
            }
        }
        announced = empty;
        futures::stream::iter(events).buffer_unordered(CONCURRENCY / 2).count().await;
    }
}
