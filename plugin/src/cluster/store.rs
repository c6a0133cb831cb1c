//! Writes NodeReservation objects, each write on condition that nobody else has changed the spec.

use anyhow::{Context, Result, bail};
use reserve_model::reservation::{CRD_NAME, Reservation, Spec, Status, schema};
use reserve_sync::{Api, Error, Kind, Method};
use serde::de::IgnoredAny;
use serde_json::{Value, json};
use std::time::Duration;

const ATTEMPTS: usize = 20;

fn options(dry_run: bool) -> &'static str {
    if dry_run { "?fieldValidation=Strict&dryRun=All" } else { "?fieldValidation=Strict" }
}

/// Creates the CRD if it is missing, and says whether it was. One that is there is never replaced.
pub async fn ensure_crd(api: &Api, dry_run: bool) -> Result<bool> {
    if api.serves(Kind::RESERVATION).await? {
        return Ok(false);
    }
    match api
        .create::<IgnoredAny>(&(Kind::CRD.collection("") + options(dry_run)), &schema::crd())
        .await
    {
        Err(error) if !error.is(409) => {
            return Err(error)
                .context(format!("cannot create the CustomResourceDefinition {CRD_NAME}"));
        }
        _ if dry_run => return Ok(true),
        _ => {}
    }
    for _ in 0..300 {
        if api.serves(Kind::RESERVATION).await?
            && api.get::<IgnoredAny>(&Kind::RESERVATION.collection("")).await?.is_some()
        {
            return Ok(true);
        }
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
    bail!(
        "the API server does not serve {CRD_NAME} yet: see `kubectl describe crd {CRD_NAME}`, and run this again"
    )
}

/// Stores `spec`, in place of `stored` if there is one. `None` if someone else got there first.
pub async fn write(
    api: &Api,
    name: &str,
    stored: Option<&Reservation>,
    spec: &Spec,
    dry_run: bool,
) -> Result<Option<Reservation>, Error> {
    let path = Kind::RESERVATION.named(name);
    // A write whose answer was lost is sent again, and then conflicts with itself.
    let is_ours = |now: &Reservation| now.spec.as_ref() == Ok(spec);
    let Some(stored) = stored else {
        return match api
            .create(
                &(Kind::RESERVATION.collection("") + options(dry_run)),
                &Reservation::manifest(name, spec),
            )
            .await
        {
            Err(error) if error.is(409) => Ok(api.get(&path).await?.filter(is_ours)),
            result => result.map(Some),
        };
    };
    let mut version = stored.meta.resource_version.clone();
    for _ in 0..ATTEMPTS {
        let patch = json!([{"op": "add", "path": "/metadata/resourceVersion", "value": version}, {"op": "add", "path": "/spec", "value": spec}]);
        match api.call(Method::PATCH, &(path.clone() + options(dry_run)), Some(&patch)).await {
            Err(error) if error.is(409) || error.is(404) => {}
            result => return result.map(Some),
        }
        // The controller's status writes are no reason to start again.
        match api.get::<Reservation>(&path).await? {
            Some(now)
                if (&now.meta.uid, now.meta.generation)
                    == (&stored.meta.uid, stored.meta.generation) =>
            {
                version = now.meta.resource_version
            }
            now => return Ok(now.filter(is_ours)),
        }
    }
    Ok(None)
}

/// Deletes that very object. One that is gone, or has been replaced, counts as deleted.
pub async fn delete(api: &Api, reservation: &Reservation, dry_run: bool) -> Result<(), Error> {
    let options = json!({"preconditions": {"uid": reservation.meta.uid}, "dryRun": dry_run.then_some(["All"])});
    match api
        .send(Method::DELETE, &Kind::RESERVATION.named(reservation.name()), Some(&options))
        .await
    {
        Err(error) if !error.is(404) && !error.is(409) => Err(error),
        _ => Ok(()),
    }
}

/// Merges into the status what `change` makes of its newest value.
pub async fn update_status(
    api: &Api,
    reservation: &Reservation,
    change: impl Fn(Status) -> Value,
) -> Result<()> {
    let (name, path) = (reservation.name(), Kind::RESERVATION.named(reservation.name()));
    for _ in 0..ATTEMPTS {
        let Some(now) =
            api.get::<Reservation>(&path).await?.filter(|now| now.meta.uid == reservation.meta.uid)
        else {
            bail!("reservation {name} was deleted meanwhile: see `kubectl reserve status`");
        };
        let patch = json!({"metadata": {"resourceVersion": now.meta.resource_version}, "status": change(now.status)});
        match api.patch(&format!("{path}/status{}", options(false)), &patch).await {
            Err(error) if error.is(409) => {}
            result => return Ok(result?),
        }
    }
    bail!("reservation {name} keeps changing: run this again")
}

/// Has the API server check node patches without storing them.
pub async fn rehearse(api: &Api, changes: &[reserve_model::hold::Change]) -> Result<(), Error> {
    use futures::{StreamExt, TryStreamExt};
    let check = async |change: &reserve_model::hold::Change| match api
        .patch(&(Kind::NODE.named(&change.node) + options(true)), &change.patch)
        .await
    {
        Err(error) if error.is(409) => Ok(()),
        result => result,
    };
    futures::stream::iter(changes)
        .map(check)
        .buffer_unordered(reserve_sync::CONCURRENCY)
        .try_collect()
        .await
}
