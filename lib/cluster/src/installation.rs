//! Looks for the webhook and its controller.

use crate::{Api, Error, Kind};
use backon::{BackoffBuilder, ConstantBuilder};
use reserve_model::{
    admission::Index,
    k8s::Namespaces,
    reservation::{
        CRD_NAME, Reservation, Spec,
        installation::{CONFIGURATION, Configuration, Exemptions, LEASE, Lease, NAMESPACE},
        lease::{self, Abilities},
        schema,
    },
};
use std::{collections::BTreeSet, time::Duration};

/// The validating webhook configuration. `None` if the webhook is not installed.
pub async fn webhook(api: &Api) -> Result<Option<Configuration>, Error> {
    api.get(&Kind::VALIDATING.named(CONFIGURATION)).await
}

/// The controller's Lease. One that is not there has no holder.
///
/// `configuration` names its namespace. A caller that could not read that passes `None` too.
pub async fn lease(api: &Api, configuration: Option<&Configuration>) -> Result<Lease, Error> {
    if let Some(configuration) = configuration {
        return Ok(lease_in(api, configuration.namespace()).await?.unwrap_or_default());
    }
    if let Some(lease) = lease_in(api, NAMESPACE).await? {
        return Ok(lease);
    }
    // The default namespace was a guess. Only the configuration can tell that there is no other.
    match webhook(api).await? {
        Some(found) => Ok(lease_in(api, found.namespace()).await?.unwrap_or_default()),
        None => Ok(Lease::default()),
    }
}

async fn lease_in(api: &Api, namespace: &str) -> Result<Option<Lease>, Error> {
    api.get(&Kind::LEASE.object(namespace, LEASE)).await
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
    let crd = api.get(&Kind::CRD.named(CRD_NAME)).await.ok().flatten();
    let crd_revision = crd.map(|crd| schema::revision(&crd));
    let abilities = abilities(api).await?;
    Ok(lease::check_support(spec, old, crd_revision, abilities.as_ref())?)
}

/// As [`check_support`]. But a `wallClock` that the user did not ask for by name is left out where
/// the cluster is too old for it, with a warning.
pub async fn fit_to_cluster(
    api: &Api,
    wanted: &mut Reservation,
    old: Option<&Spec>,
) -> Result<Option<String>, Error> {
    let spec = wanted.require_spec()?;
    let refusal = match check_support(api, spec, old).await {
        Ok(()) => return Ok(None),
        Err(too_old @ Error::Input(_)) => too_old,
        Err(failed) => return Err(failed),
    };
    let is_newly_by_the_clock =
        spec.counts_by_the_clock() && !old.is_some_and(Spec::counts_by_the_clock);
    let elapsed = spec.in_elapsed_time();
    if !is_newly_by_the_clock || elapsed.check_series(api.second()).is_err() {
        return Err(refusal);
    }
    check_support(api, &elapsed, old).await?;
    wanted.spec = Ok(elapsed);
    Ok(Some(
        "The cluster is not upgraded, so a window in which the clocks change ends an hour early or \
         late. After an upgrade of the CRD and the webhook, set spec.repeat.wallClock."
            .into(),
    ))
}

/// What the controller can do, as its leader says, or else its chart. `None` if there is neither.
pub async fn abilities(api: &Api) -> Result<Option<Abilities>, Error> {
    let webhook = webhook(api).await?;
    // A new leader takes a moment to write its abilities on the Lease.
    let pauses = ConstantBuilder::new().with_delay(Duration::from_millis(200)).with_max_times(10);
    for pause in pauses.build() {
        let lease = lease(api, webhook.as_ref()).await?;
        if lease.leader(api.now()).is_none() {
            return Ok(webhook.map(|webhook| webhook.abilities()));
        }
        if let Some(abilities) = lease.abilities() {
            return Ok(Some(abilities));
        }
        tokio::time::sleep(pause).await;
    }
    // A leader that never writes them is of the first revision.
    Ok(Some(Configuration::default().abilities()))
}

/// What the webhook knows, so that its own decisions can be made here.
/// For a caller who may not list namespaces, it knows `only` those.
pub async fn index(
    api: &Api,
    exemptions: Exemptions,
    only: Option<BTreeSet<&str>>,
) -> Result<Index, Error> {
    let nodes = api.nodes().await?;
    let reservations = api.reservations().await?;
    let namespaces = match (api.namespaces_for(&reservations).await, only) {
        (Err(error), Some(names)) if error.is_forbidden() => namespaces_named(api, names).await?,
        (listed, _) => listed?,
    };
    Ok(Index::of(exemptions, &nodes, reservations, namespaces))
}

async fn namespaces_named(api: &Api, names: BTreeSet<&str>) -> Result<Namespaces, Error> {
    let paths: Vec<_> = names.into_iter().map(|name| Kind::NAMESPACE.named(name)).collect();
    let found = futures::future::try_join_all(paths.iter().map(|path| api.get(path))).await?;
    Ok(found.into_iter().flatten().collect())
}

/// The API server's version, such as `v1.34.3`.
pub async fn kubernetes(api: &Api) -> Result<String, Error> {
    let version: serde_json::Value = api.call(crate::Method::GET, "/version", None).await?;
    Ok(version["gitVersion"].as_str().unwrap_or("of an unknown version").into())
}
