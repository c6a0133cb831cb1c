//! Writes NodeReservation objects, each write on condition that nobody else has changed the spec.

use anyhow::{Context, Result, anyhow, bail};
use reserve_cluster::{Api, Error, Kind, Method};
use reserve_model::k8s::Named;
use reserve_model::reservation::{CRD_NAME, Reservation, Spec, Status, schema};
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
            Some(now) if now.has_spec_of(stored) => version = now.meta.resource_version,
            now => return Ok(now.filter(is_ours)),
        }
    }
    Ok(None)
}

/// Deletes the object as it was read. The inner error says why the reservation still stands.
pub async fn delete(api: &Api, read: &Reservation, dry_run: bool) -> Result<Result<()>, Error> {
    let (name, mut version) = (read.name(), read.meta.resource_version.clone());
    let path = Kind::RESERVATION.named(name);
    for _ in 0..ATTEMPTS {
        let options = json!({"preconditions": {"resourceVersion": version}, "dryRun": dry_run.then_some(["All"])});
        match api.call::<Named>(Method::DELETE, &path, Some(&options)).await {
            Ok(left) if !left.meta.finalizers.is_empty() => {
                let finalizers = left.meta.finalizers.join(", ");
                return Ok(Err(anyhow!(
                    "the finalizer {finalizers} keeps reservation {name}, and so its nodes: run this again once that is removed"
                )));
            }
            Err(error) if error.is(409) => {}
            Err(error) if !error.is(404) => return Err(error),
            _ => return Ok(Ok(())),
        }
        match api.get::<Reservation>(&path).await? {
            None => return Ok(Ok(())),
            Some(now) if now.has_spec_of(read) && now.status.handovers == read.status.handovers => {
                version = now.meta.resource_version
            }
            Some(_) => break,
        }
    }
    Ok(Err(anyhow!(
        "someone changed reservation {name} meanwhile, so it was not deleted: run this again"
    )))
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
            api.get::<Reservation>(&path).await?.filter(|now| now.has_spec_of(reservation))
        else {
            bail!(
                "reservation {name} was changed or deleted meanwhile: see `kubectl reserve status`, and run this again"
            );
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
        .patch(&(Kind::NODE.named(&change.node) + options(true)), &change.patch())
        .await
    {
        Err(error) if error.is(409) => Ok(()),
        result => result,
    };
    futures::stream::iter(changes)
        .map(check)
        .buffer_unordered(reserve_cluster::CONCURRENCY)
        .try_collect()
        .await
}
