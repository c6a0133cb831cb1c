//! Keeps each reservation's running totals. A status is written only when its rates change, and the
//! Lease says until when the rates that are written are known to have held.

use super::{leads, own_lease, pods::Seen};
use crate::replica::Replica;
use futures::StreamExt;
use jiff::SignedDuration;
use reserve_cluster::{CONCURRENCY, Kind, Method};
use reserve_model::{
    reservation::{installation::LEASE, lease::WATCHED_UNTIL},
    usage::{Account, Books},
};
use serde_json::json;
use std::{sync::Arc, time::Duration};
use tokio::{sync::watch, time::Instant};

/// How often statuses and the Lease are written, at most.
const BEAT: Duration = Duration::from_secs(1);
/// With no look for this long, the process has stood still, or the API server has.
const LAPSE: SignedDuration = SignedDuration::from_secs(5);

pub async fn run(replica: Arc<Replica>, mut seen: watch::Receiver<Arc<Seen>>) {
    let lease = loop {
        match own_lease(&replica).await {
            Some(lease) => break lease,
            None => tokio::time::sleep(BEAT).await,
        }
    };
    let mut counted = replica.api.now();
    let mut books = Books::open(lease.watched_until(), counted);
    let mut beat = Instant::now();
    loop {
        let latest = seen.borrow_and_update().clone();
        let now = replica.api.now();
        books.count(&latest.occupants, latest.failing, now.duration_since(counted) > LAPSE, now);
        counted = now;
        if beat <= Instant::now() {
            beat = Instant::now() + BEAT;
            write_all(&mut books, &replica).await;
            let held = latest.occupants.iter().flat_map(|(name, it)| {
                it.nodes.iter().filter(|(_, on)| on.held).map(move |(node, _)| (&**name, &**node))
            });
            replica.metrics.show_usage(books.accounts().map(|it| (&*it.name, &it.usage)), held);
        }
        drop(latest);
        _ = tokio::time::timeout_at(beat, seen.changed()).await;
    }
}

async fn write_all(books: &mut Books, replica: &Replica) {
    let api = &replica.api.fenced();
    if books.unwritten().next().is_some() && leads(replica).await {
        let writes: Vec<_> = books.unwritten().map(|(uid, it)| write(api, uid, it)).collect();
        futures::stream::iter(writes).buffer_unordered(CONCURRENCY).count().await;
    }
    let Some(watched) = books.watched_until() else { return };
    let patch = json!([
        {"op": "test", "path": "/spec/holderIdentity", "value": replica.identity},
        {"op": "add", "path": format!("/metadata/annotations/{}", WATCHED_UNTIL.replace('/', "~1")), "value": json!(watched).to_string()},
    ]);
    _ = api.once(Method::PATCH, &Kind::LEASE.object(&replica.namespace, LEASE), Some(&patch)).await;
}

async fn write(api: &reserve_cluster::Api, uid: &str, account: &mut Account) {
    let patch = json!({"metadata": {"uid": uid}, "status": {"usage": account.usage}});
    match api
        .once(Method::PATCH, &(Kind::RESERVATION.named(&account.name) + "/status"), Some(&patch))
        .await
    {
        Ok(_) => account.written(),
        Err(error) if error.is_overtaken() => {}
        Err(error) => tracing::warn!(%error, reservation = account.name, "cannot write its usage"),
    }
}
