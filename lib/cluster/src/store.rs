//! Writes NodeReservation objects, each write on condition that nobody else has changed the spec.

use crate::{Api, Error, Kind, Method, Mirror, Update};
use reserve_model::{
    k8s::Named,
    reservation::{CRD_NAME, MEMBERS, Reservation, Spec, Status, schema},
};
use serde::de::IgnoredAny;
use serde_json::{Value, json};
use std::time::Duration;

const ATTEMPTS: usize = 20;

/// Why a write was not made.
#[derive(Debug, thiserror::Error)]
pub enum Unwritten {
    #[error(transparent)]
    Request(#[from] Error),
    #[error("cannot create the CustomResourceDefinition {CRD_NAME}: {0}")]
    Crd(Error),
    #[error(
        "the API server does not serve {CRD_NAME} yet: see `kubectl describe crd {CRD_NAME}`, and run this again"
    )]
    NotServed,
    #[error("the finalizer {} keeps reservation {name}, and so its nodes: run this again once that is removed", finalizers.join(", "))]
    Finalizer { name: String, finalizers: Vec<String> },
    #[error("someone changed reservation {0} meanwhile, so it was not deleted: run this again")]
    NotDeleted(String),
    #[error(
        "reservation {0} was changed or deleted meanwhile: see `kubectl reserve status`, and run this again"
    )]
    Changed(String),
}

fn options(dry_run: bool) -> &'static str {
    if dry_run { "?fieldValidation=Strict&dryRun=All" } else { "?fieldValidation=Strict" }
}

/// Creates the CRD if it is missing, and says whether it was. One that is there is never replaced.
pub async fn ensure_crd(api: &Api, dry_run: bool) -> Result<bool, Unwritten> {
    if api.serves(Kind::RESERVATION).await? {
        return Ok(false);
    }
    match api
        .create::<IgnoredAny>(&(Kind::CRD.collection("") + options(dry_run)), &schema::crd())
        .await
    {
        Err(error) if !error.is(409) => return Err(Unwritten::Crd(error)),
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
    Err(Unwritten::NotServed)
}

/// Stores `spec`, in place of `stored` if there is one. `None` if someone else got there first.
pub async fn write(
    api: &Api,
    name: &str,
    stored: Option<&Reservation>,
    spec: &Spec,
    dry_run: bool,
) -> Result<Option<Reservation>, Error> {
    let Some(written) = write_object(api, name, stored, spec, dry_run).await? else {
        return Ok(None);
    };
    let members = spec.nodes.amount().map(|_| spec.nodes.names()).unwrap_or_default();
    if dry_run || written.status.members == members {
        return Ok(Some(written));
    }
    match update_status(api, &written, |_| json!({"members": members})).await {
        Ok(()) => Ok(Some(Reservation { spec: Ok(spec.clone()), ..written })),
        Err(Unwritten::Request(error)) => Err(error),
        Err(_) => Ok(None),
    }
}

async fn write_object(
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
        let path_of_all = Kind::RESERVATION.collection("") + options(dry_run);
        return match api.create(&path_of_all, &Reservation::manifest(name, spec)).await {
            Err(error) if error.is(409) => Ok(api.get(&path).await?.filter(is_ours)),
            result => result.map(Some),
        };
    };
    let mut version = stored.meta.resource_version.clone();
    for _ in 0..ATTEMPTS {
        let set = |path: &str, value: Value| json!({"op": "add", "path": path, "value": value});
        let mut patch =
            vec![set("/metadata/resourceVersion", json!(version)), set("/spec", json!(spec))];
        if spec.nodes.amount().is_some() {
            let mut whole =
                api.get::<Value>(&path).await?.unwrap_or_default()["metadata"]["annotations"]
                    .take();
            whole[MEMBERS] = spec.nodes.names().join(",").into();
            patch.push(set("/metadata/annotations", whole));
        }
        let patch = Value::from(patch);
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

/// Deletes the object as it was read.
pub async fn delete(api: &Api, read: &Reservation, dry_run: bool) -> Result<(), Unwritten> {
    let (name, mut version) = (read.name(), read.meta.resource_version.clone());
    let path = Kind::RESERVATION.named(name);
    for _ in 0..ATTEMPTS {
        let options = json!({"preconditions": {"resourceVersion": version}, "dryRun": dry_run.then_some(["All"])});
        match api.call::<Named>(Method::DELETE, &path, Some(&options)).await {
            Ok(left) if !left.meta.finalizers.is_empty() => {
                return Err(Unwritten::Finalizer {
                    name: name.into(),
                    finalizers: left.meta.finalizers,
                });
            }
            Err(error) if error.is(409) => {}
            Err(error) if !error.is(404) => return Err(error.into()),
            _ => return Ok(()),
        }
        match api.get::<Reservation>(&path).await? {
            None => return Ok(()),
            Some(now) if is_as_read(&now, read) => version = now.meta.resource_version,
            Some(_) => break,
        }
    }
    Err(Unwritten::NotDeleted(name.into()))
}

/// Merges into the status what `change` makes of its newest value.
pub async fn update_status(
    api: &Api,
    reservation: &Reservation,
    change: impl Fn(Status) -> Value,
) -> Result<(), Unwritten> {
    let (name, path) = (reservation.name(), Kind::RESERVATION.named(reservation.name()));
    for _ in 0..ATTEMPTS {
        let Some(now) =
            api.get::<Reservation>(&path).await?.filter(|now| now.has_spec_of(reservation))
        else {
            break;
        };
        let patch = json!({"metadata": {"resourceVersion": now.meta.resource_version}, "status": change(now.status)});
        match api.patch(&format!("{path}/status{}", options(false)), &patch).await {
            Err(error) if error.is(409) => {}
            result => return Ok(result?),
        }
    }
    Err(Unwritten::Changed(name.into()))
}

/// Returns once `read` has another spec or other hand-overs, or is gone. Never, if it cannot be watched.
pub async fn edited(api: &Api, read: &Reservation) {
    let (mut mirror, mut exists) = (Mirror::new(api, Kind::RESERVATION.only(read.name())), false);
    loop {
        match mirror.next(|now| is_as_read(now, read)).await {
            Update::Put(_) => exists = true,
            Update::Gone(_) => return,
            Update::Synced if !exists => return,
            _ => {}
        }
    }
}

fn is_as_read(now: &Reservation, read: &Reservation) -> bool {
    now.has_spec_of(read) && now.status.handovers == read.status.handovers
}
