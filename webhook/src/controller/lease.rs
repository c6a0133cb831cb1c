//! What the leader reads from its Lease, and writes there for the plugin.

use crate::replica::Replica;
use reserve_cluster::{Api, Kind, Method};
use reserve_model::reservation::{
    installation::{LEASE, Lease},
    lease::{ABILITIES, Abilities},
    schema,
};
use serde::Serialize;
use serde_json::{Value, json};
use std::{sync::Arc, time::Duration};

/// How long the Lease lasts unless it is renewed.
pub const LEASE_SECONDS: u64 = 10;

pub fn path(replica: &Replica) -> String {
    Kind::LEASE.object(&replica.namespace, LEASE)
}

/// Whether the API server says now that this replica leads. Its own belief may be from before a pause.
pub async fn leads(replica: &Replica) -> bool {
    own_lease(replica).await.is_some()
}

pub async fn own_lease(replica: &Replica) -> Option<Lease> {
    let lease = replica.api.get::<Lease>(&path(replica)).await;
    lease.ok()?.filter(|lease| lease.holder() == Some(&replica.identity))
}

/// Writes `value` under `key`, or takes it off. Says whether that was done.
pub async fn publish(replica: &Replica, key: &str, value: Option<impl Serialize>) -> bool {
    let patch = json!({"metadata": {"annotations": {key: value.map(|it| json!(it).to_string())}}});
    let written = replica.api.patch(&path(replica), &patch).await;
    written.map_err(|error| tracing::warn!(%error, key, "cannot write on the Lease")).is_ok()
}

/// Writes `notes` once, and only if this replica still holds the Lease. Says whether that was done.
pub async fn publish_as_holder(replica: &Replica, api: &Api, notes: &[(&str, Value)]) -> bool {
    let mut patch =
        vec![json!({"op": "test", "path": "/spec/holderIdentity", "value": replica.identity})];
    for (key, value) in notes {
        let pointer = format!("/metadata/annotations/{}", key.replace('/', "~1"));
        patch.push(json!({"op": "add", "path": pointer, "value": value.to_string()}));
    }
    api.once(Method::PATCH, &path(replica), Some(&patch.into())).await.is_ok()
}

/// Writes on the Lease what this replica can do. A former leader may overwrite that before it
/// learns that it has been replaced, so this keeps checking.
pub async fn introduce(replica: Arc<Replica>) {
    let own = Some(Abilities {
        holder: replica.identity.clone(),
        revision: schema::REVISION,
        scheduled_drain: replica.scheduled_drain,
        kueue: replica.kueue,
        bookings: replica.bookings,
    });
    loop {
        if own_lease(&replica).await.is_some_and(|lease| lease.abilities() != own) {
            publish(&replica, ABILITIES, own.as_ref()).await;
        }
        tokio::time::sleep(Duration::from_secs(LEASE_SECONDS)).await;
    }
}
