//! Looks for the webhook and its controller.

use crate::{Api, Error, Kind};
use reserve_model::{
    admission::Index,
    reservation::installation::{
        CONFIGURATION, Configuration, Exemptions, LEASE, Lease, NAMESPACE,
    },
};

pub async fn webhook(api: &Api) -> Result<Option<Configuration>, Error> {
    api.get(&Kind::VALIDATING.named(CONFIGURATION)).await
}

/// The replica that runs the controller now, if one does.
pub async fn leader(api: &Api, webhook: Option<&Configuration>) -> Result<Option<String>, Error> {
    let lease: Option<Lease> = api
        .get(&Kind::LEASE.object(webhook.map_or(NAMESPACE, Configuration::namespace), LEASE))
        .await?;
    Ok(lease.and_then(|lease| lease.leader(api.now()).map(String::from)))
}

/// What the webhook knows, so that its own decisions can be made here.
pub async fn index(api: &Api, exemptions: Exemptions) -> Result<Index, Error> {
    let (nodes, reservations) = (api.list(&Kind::NODE.all()).await?, api.reservations().await?);
    let namespaces = api.namespaces_for(&reservations).await?;
    Ok(Index::of(exemptions, &nodes, reservations, namespaces))
}

/// The API server's version, such as `v1.34.3`.
pub async fn kubernetes(api: &Api) -> Result<String, Error> {
    let version: serde_json::Value = api.call(crate::Method::GET, "/version", None).await?;
    Ok(version["gitVersion"].as_str().unwrap_or("of an unknown version").into())
}
