//! Keeps each reservation's running totals. A status is written only when its rates change, and the
//! Lease says until when the rates that are written are known to have held.

use super::{leads, own_lease, pods::Seen};
use crate::replica::Replica;
use futures::StreamExt;
use jiff::{SignedDuration, Timestamp};
use reserve_cluster::{CONCURRENCY, Kind, Method};
use reserve_model::{
    reservation::{Usage, installation::LEASE, lease::WATCHED_UNTIL},
    usage::{Rates, rates},
};
use serde_json::json;
use std::{collections::HashMap, sync::Arc, time::Duration};
use tokio::{sync::watch, time::Instant};

/// How often statuses and the Lease are written, at most.
const BEAT: Duration = Duration::from_secs(1);
/// With no look for this long, the process has stood still, or the API server has.
const LAPSE: SignedDuration = SignedDuration::from_secs(5);

struct Account {
    name: String,
    usage: Usage,
    /// Since when the status has had other rates, if it has.
    unwritten_since: Option<Timestamp>,
}

/// By UID.
struct Books {
    accounts: HashMap<String, Account>,
    opened: Timestamp,
    /// What the leader before left on the Lease.
    watched_before: Option<Timestamp>,
}

pub async fn run(replica: Arc<Replica>, mut seen: watch::Receiver<Arc<Seen>>) {
    let lease = loop {
        match own_lease(&replica).await {
            Some(lease) => break lease,
            None => tokio::time::sleep(BEAT).await,
        }
    };
    let mut books = Books {
        accounts: HashMap::new(),
        opened: replica.api.now(),
        watched_before: lease.watched_until(),
    };
    let mut beat = Instant::now();
    loop {
        let latest = seen.borrow_and_update().clone();
        books.count(&latest, replica.api.now());
        if beat <= Instant::now() {
            beat = Instant::now() + BEAT;
            books.write(&replica).await;
            let held = latest.occupants.iter().flat_map(|(name, it)| {
                it.nodes.iter().filter(|(_, on)| on.held).map(move |(node, _)| (&**name, &**node))
            });
            replica
                .metrics
                .show_usage(books.accounts.values().map(|it| (&*it.name, &it.usage)), held);
        }
        drop(latest);
        _ = tokio::time::timeout_at(beat, seen.changed()).await;
    }
}

impl Books {
    fn count(&mut self, seen: &Seen, now: Timestamp) {
        self.accounts.retain(|uid, it| {
            seen.occupants.get(&it.name).is_some_and(|it| it.reservation.meta.uid == *uid)
        });
        for (name, occupants) in &seen.occupants {
            let (reservation, rates) = (&occupants.reservation, rates(occupants));
            let is_listing =
                !seen.failing && occupants.nodes.values().any(|on| on.held && !on.known);
            let (usage, unwritten_since) =
                match (self.accounts.get(&reservation.meta.uid), &reservation.status.usage) {
                    (Some(Account { usage, unwritten_since, .. }), _) => {
                        let lapsed = now.duration_since(usage.at) > LAPSE
                            && usage.rates() != Rates::default();
                        let changed = if lapsed {
                            Some(usage.at)
                        } else {
                            (usage.rates() != rates).then_some(now)
                        };
                        (usage.until((!lapsed).then_some(now), now), unwritten_since.or(changed))
                    }
                    (None, Some(stored)) => {
                        let is_at_rest = stored.rates() == rates && rates == Rates::default();
                        (
                            stored.until(self.watched_before, now),
                            (!is_at_rest).then(|| self.watched_before.unwrap_or(stored.at)),
                        )
                    }
                    (None, None) if is_listing || rates == Rates::default() => continue,
                    (None, None) => (Usage::begin(reservation, rates, self.opened, now), Some(now)),
                };
            let usage = Usage { gpus: rates.0, cpus: rates.1, ..usage };
            self.accounts.insert(
                reservation.meta.uid.clone(),
                Account { name: name.clone(), usage, unwritten_since },
            );
        }
    }

    async fn write(&mut self, replica: &Replica) {
        let api = &replica.api.fenced();
        let unwritten: Vec<_> =
            self.accounts.iter_mut().filter(|(_, it)| it.unwritten_since.is_some()).collect();
        if !unwritten.is_empty() && leads(replica).await {
            let writes: Vec<_> =
                unwritten.into_iter().map(|(uid, it)| write(api, uid, it)).collect();
            futures::stream::iter(writes).buffer_unordered(CONCURRENCY).count().await;
        }
        let growing = self
            .accounts
            .values()
            .filter(|it| it.usage.rates() != Rates::default() || it.unwritten_since.is_some());
        let Some(watched) = growing.map(|it| it.unwritten_since.unwrap_or(it.usage.at)).min()
        else {
            return;
        };
        let patch = json!([
            {"op": "test", "path": "/spec/holderIdentity", "value": replica.identity},
            {"op": "add", "path": format!("/metadata/annotations/{}", WATCHED_UNTIL.replace('/', "~1")), "value": json!(watched).to_string()},
        ]);
        _ = api
            .once(Method::PATCH, &Kind::LEASE.object(&replica.namespace, LEASE), Some(&patch))
            .await;
    }
}

async fn write(api: &reserve_cluster::Api, uid: &str, account: &mut Account) {
    let patch = json!({"metadata": {"uid": uid}, "status": {"usage": account.usage}});
    match api
        .once(Method::PATCH, &(Kind::RESERVATION.named(&account.name) + "/status"), Some(&patch))
        .await
    {
        Ok(_) => account.unwritten_since = None,
        Err(error) if error.is_overtaken() => {}
        Err(error) => tracing::warn!(%error, reservation = account.name, "cannot write its usage"),
    }
}
