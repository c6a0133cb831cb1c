//! The verbs by which tenants book for themselves, and what those share.

pub mod approve;
pub mod book;
pub mod cancel;
pub mod offer;

use anyhow::{Result, anyhow, bail, ensure};
use reserve_cluster::{Api, Error, Kind, desk, installation};
use reserve_model::{
    booking::{Booking, Policy},
    input,
    k8s::{Named, Namespaces},
    reservation::{check_namespaces, lease::Abilities, origin::Origin},
};
use std::time::Duration;
use tokio::time::Instant;

#[derive(clap::Args)]
#[group(skip)]
pub struct Which {
    /// The booking: NAME, or NAMESPACE/NAME
    #[arg(value_name = "NAME")]
    booking: String,
    /// Its namespace [default: the context's]
    #[arg(short, long, value_name = "NS")]
    namespace: Option<String>,
}

impl Which {
    fn origin(&self, api: &Api) -> Result<Origin> {
        origin_of(&self.booking, self.namespace.as_deref(), api)
    }
}

fn origin_of(typed: &str, flag: Option<&str>, api: &Api) -> Result<Origin> {
    let (written, name) = input::booking_name(typed)?;
    ensure!(
        written.zip(flag).is_none_or(|(written, flag)| written == flag),
        "the name and -n give different namespaces: leave out -n"
    );
    Ok(Origin::new(&own_namespace(written.or(flag), api)?, name))
}

fn own_namespace(given: Option<&str>, api: &Api) -> Result<String> {
    let namespace = given.map_or_else(|| api.client().default_namespace().into(), String::from);
    check_namespaces(std::slice::from_ref(&namespace))?;
    ensure!(!namespace.contains('*'), "-n takes your own namespace here: leave out the *");
    Ok(namespace)
}

/// Its labels, which a policy may select it by.
async fn labels_of(api: &Api, namespace: &str) -> Result<Namespaces> {
    let found: Option<Named> = api.get(&Kind::NAMESPACE.named(namespace)).await?;
    ensure!(found.is_some(), "there is no namespace {namespace}: give yours with -n");
    Ok(found.into_iter().collect())
}

/// Someone who may only write Bookings cannot tell, and finds out by waiting.
async fn check_turned_on(api: &Api) -> Result<()> {
    match installation::abilities(api).await {
        Err(error) if error.is_forbidden() => Ok(()),
        abilities => Ok(Abilities::check_bookings(abilities?.as_ref())?),
    }
}

async fn policies(api: &Api) -> Result<Vec<Policy>> {
    desk::policies(api).await.map_err(without_crd)
}

fn without_crd(error: Error) -> anyhow::Error {
    if !error.is(404) {
        return error.into();
    }
    anyhow!(
        "the cluster has no CRDs for bookings: an administrator runs `kubectl apply --server-side \
         --force-conflicts -f manifests/chart/crds/`, and upgrades the chart with bookings.enabled=true"
    )
}

/// Whoever may not read it has most likely named another namespace than their own, or none.
async fn stored(api: &Api, origin: &Origin) -> Result<Option<Booking>> {
    match api.get(&desk::booking_path(origin)).await {
        Err(error) if error.is_forbidden() => bail!(
            "you may not get bookings in namespace {}: give yours with -n. If that is yours, ask \
             an administrator for the role nodereserve-booker there",
            origin.namespace
        ),
        booking => Ok(booking?),
    }
}

async fn existing(api: &Api, origin: &Origin) -> Result<Booking> {
    stored(api, origin).await?.ok_or_else(|| {
        let Origin { namespace, name } = origin;
        anyhow!("namespace {namespace} has no booking {name}: `kubectl get bookings -n {namespace}` lists them")
    })
}

/// Asks until `is_done`, at first often, since the controller mostly takes a moment. Gives the last answer.
async fn poll<T: serde::de::DeserializeOwned>(
    api: &Api,
    path: &str,
    limit: Duration,
    is_done: impl Fn(Option<&T>) -> bool,
) -> Result<Option<T>, Error> {
    let started = Instant::now();
    loop {
        let pause =
            (started.elapsed() / 8).clamp(Duration::from_millis(25), Duration::from_secs(1));
        tokio::time::sleep(pause).await;
        let object = api.get(path).await?;
        if is_done(object.as_ref()) || started.elapsed() >= limit {
            return Ok(object);
        }
    }
}

/// The Booking, once it is `settled` or the time is up.
async fn await_booking(
    api: &Api,
    written: &Booking,
    limit: Duration,
    is_settled: impl Fn(&Booking) -> bool,
) -> Result<Booking> {
    let origin = written.origin();
    let is_as_written = |it: &Booking| it.edition() == written.edition();
    let is_done = |it: Option<&Booking>| it.is_none_or(|it| !is_as_written(it) || is_settled(it));
    let last = poll(api, &desk::booking_path(&origin), limit, is_done).await?;
    last.filter(is_as_written).ok_or_else(|| {
        let namespace = &origin.namespace;
        anyhow!("someone has changed or cancelled booking {origin} meanwhile: see `kubectl get bookings -n {namespace}`")
    })
}
