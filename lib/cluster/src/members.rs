//! Brings a reservation by amount up to its amount, from a fresh read.

use crate::{
    Api, Error, Kind,
    observe::{Depth, Inquiry, Source},
    store::{self, Unwritten},
};
use reserve_model::{
    allocate::{Pool, Presence, Target, conflicts, rank},
    k8s::Node,
    reservation::{MEMBERS, NodeSet, Reservation},
};
use serde_json::json;
use std::collections::HashMap;

/// How many free nodes are ranked, beside as many as are lacking.
const CANDIDATES: usize = 128;

/// Says what changed, if anything did or would.
pub async fn settle(
    api: &Api,
    name: &str,
    exchanging: bool,
    dry_run: bool,
) -> Result<Option<String>, Unwritten> {
    let api = &api.fenced();
    let (nodes, reservations): (Vec<Node>, _) =
        (api.list(&Kind::NODE.all()).await?, api.reservations().await?);
    let by_name: HashMap<_, _> = nodes.iter().map(|node| (node.name(), node)).collect();
    let Some((stored, old)) = reservations.get(name).and_then(|it| Some((it, it.readable()?)))
    else {
        return Ok(None);
    };
    // The caller's reason may be a window that has since been skipped.
    let exchanging = exchanging && Pool::exchange_occasion(stored, api.now()).is_some();
    let Some(pool) = Pool::of(stored, &by_name, &reservations, exchanging, api.second()) else {
        return Ok(None);
    };

    let candidates = pool.free.iter().take(CANDIDATES + pool.lacking().max(0) as usize);
    let looked_at =
        candidates.map(|node| &node.meta.name).chain(old.nodes.names()).cloned().collect();
    let target = Target {
        reservations: reservations.clone(),
        reservation: Some(stored.clone()),
        ..Target::default()
    };
    let target = target.split(nodes.clone(), &looked_at);
    let inquiry = Inquiry { exact: true, ..Inquiry::at(Depth::Loss) };
    let report = inquiry.run(&Source::Live(api.clone()), &target).await;
    let ranked = rank(&target.nodes, &report, &[]).into_iter().filter(|node| node.can_be_chosen());
    let best_first =
        ranked.filter_map(|it| by_name.get(&*it.name).copied()).filter(|it| !old.nodes.selects(it));
    let on = |name: &str| {
        let node = report.nodes.iter().find(|node| node.name == name)?;
        Some(Presence {
            strangers: !node.empty?,
            admitted: node.pods.iter().any(|pod| pod.is_admitted),
        })
    };
    let members = pool.members(&best_first.collect::<Vec<_>>(), on, exchanging);
    let change = (members != old.nodes.names()).then(|| pool.describe(&members));
    if dry_run || members == stored.status.members {
        return Ok(change);
    }

    write(api, stored, &members).await?;
    // Of this and someone who books the same node at once, at least one sees the other.
    let (mut new, now) = (old.clone(), api.reservations().await?);
    new.nodes = old
        .nodes
        .pool()
        .map(|(from, amount)| NodeSet::by_amount(from, amount, members.clone()))
        .unwrap_or_default();
    if !conflicts(name, &new, Some(old), &nodes, &now, api.now()).is_empty() {
        write(api, &Reservation { spec: Ok(new), ..stored.clone() }, old.nodes.names()).await?;
        return Err(Error::Contended.into());
    }
    if change.is_some() {
        let patch = json!({"metadata": {"uid": stored.meta.uid, "annotations": {MEMBERS: members.join(",")}}});
        api.patch(&Kind::RESERVATION.named(name), &patch).await?;
    }
    Ok(change)
}

async fn write(api: &Api, stored: &Reservation, members: &[String]) -> Result<(), Unwritten> {
    store::update_status(api, stored, |_| json!({"members": members})).await
}
