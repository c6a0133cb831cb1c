//! Looks for the webhook and its controller.

use crate::{Api, Error, Kind};
use reserve_model::{
    admission::Index,
    reservation::{
        CRD_NAME, Spec,
        installation::{CONFIGURATION, Configuration, Exemptions, LEASE, Lease, NAMESPACE},
        lease::{self, Abilities},
        schema,
    },
};
use std::collections::BTreeSet;

pub async fn webhook(api: &Api) -> Result<Option<Configuration>, Error> {
    api.get(&Kind::VALIDATING.named(CONFIGURATION)).await
}

/// The controller's Lease. One that is not there has no holder.
pub async fn lease(api: &Api, webhook: Option<&Configuration>) -> Result<Lease, Error> {
    let namespace = webhook.map_or(NAMESPACE, Configuration::namespace);
    Ok(api.get(&Kind::LEASE.object(namespace, LEASE)).await?.unwrap_or_default())
}

/// The replica that runs the controller now, if one does.
pub async fn leader(api: &Api, webhook: Option<&Configuration>) -> Result<Option<String>, Error> {
    Ok(lease(api, webhook).await?.leader(api.now()).map(String::from))
}

/// Refuses a spec that the installed CRD or webhook is too old for, or has no right to carry out.
pub async fn check_support(api: &Api, spec: &Spec, old: Option<&Spec>) -> Result<(), Error> {
    if spec.revision() == 1 {
        return Ok(());
    }
    // Where the CRD cannot be read, the API server refuses a field that it does not know.
    let crd =
        api.get(&Kind::CRD.named(CRD_NAME)).await.ok().flatten().map(|it| schema::revision(&it));
    Ok(lease::check_support(spec, old, crd, abilities(api).await?.as_ref())?)
}

/// As the leader says, or else the chart. `None` if there is neither.
async fn abilities(api: &Api) -> Result<Option<Abilities>, Error> {
    let webhook = webhook(api).await?;
    // A new leader takes a moment to say.
    for _ in 0..10 {
        let lease = lease(api, webhook.as_ref()).await?;
        match lease.abilities() {
            _ if lease.leader(api.now()).is_none() => return Ok(webhook.map(|it| it.abilities())),
            None => tokio::time::sleep(std::time::Duration::from_millis(200)).await,
            said => return Ok(said),
        }
    }
    Ok(Some(Configuration::default().abilities()))
}

/// What the webhook knows, so that its own decisions can be made here.
/// For a caller who may not list namespaces, it knows `only` those.
pub async fn index(
    api: &Api,
    exemptions: Exemptions,
    only: Option<BTreeSet<&str>>,
) -> Result<Index, Error> {
    let (nodes, reservations) = (api.list(&Kind::NODE.all()).await?, api.reservations().await?);
    let namespaces = match (api.namespaces_for(&reservations).await, only) {
        (Err(error), Some(names)) if error.is_forbidden() => {
            let paths: Vec<_> = names.into_iter().map(|name| Kind::NAMESPACE.named(name)).collect();
            futures::future::try_join_all(paths.iter().map(|path| api.get(path)))
                .await?
                .into_iter()
                .flatten()
                .collect()
        }
        (all, _) => all?,
    };
    Ok(Index::of(exemptions, &nodes, reservations, namespaces))
}

/// The API server's version, such as `v1.34.3`.
pub async fn kubernetes(api: &Api) -> Result<String, Error> {
    let version: serde_json::Value = api.call(crate::Method::GET, "/version", None).await?;
    Ok(version["gitVersion"].as_str().unwrap_or("of an unknown version").into())
}
