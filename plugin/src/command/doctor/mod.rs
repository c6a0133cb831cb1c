//! `doctor`.

mod dry_run;
mod permissions;

use crate::{
    args::{Connection, DataOutput},
    command::{Exit, queues::Jobs},
    render::{self, doctor::Checkup},
};
use anyhow::Result;
use base64::{Engine, engine::general_purpose::STANDARD};
use jiff::Timestamp;
use reserve_cluster::{Api, Error, Kind, installation, observe};
use reserve_model::{
    admission::Index,
    doctor::{self, Check, Health},
    k8s::{Controller, Named},
    queue::missing_queue,
    reservation::{
        CRD_NAME,
        installation::{CONFIGURATION, Configuration, Lease, SECRET},
    },
    status,
    timeline::Inventory,
};
use serde_json::Value;

/// The Secret that cert-manager fills. [`SECRET`] is the one that the webhook keeps itself.
const CERT_MANAGER_SECRET: &str = "reserve-webhook-cert";

#[derive(clap::Args)]
pub struct Args {
    /// The namespace for the dry run of a stranger's pod
    #[arg(short, long, default_value = "default")]
    namespace: String,
    #[command(flatten)]
    output: DataOutput,
}

pub async fn run(args: Args, connection: &Connection) -> Result<Exit> {
    let api = &connection.connect().await?;
    render::zone::settle(None);
    let mut checks = vec![doctor::kubernetes(&installation::kubernetes(api).await?)];
    checks.push(or_unknown("CRD", crd(api).await));

    let validating = installation::webhook(api).await;
    let webhook = validating.as_ref().ok().and_then(Option::as_ref);
    checks.push(or_unknown("webhooks", configurations(api, validating.clone()).await));
    let lease = installation::lease(api, webhook).await;
    checks.push(or_unknown("controller", controller(&lease, &validating, api.now())));
    if let Some(webhook) = webhook {
        checks.push(certificate(api, webhook).await);
    }

    let exemptions = webhook.map(Configuration::exemptions).unwrap_or_default();
    match installation::index(api, exemptions, None).await {
        Ok(index) => {
            if let Some(webhook) = webhook {
                checks.extend(dry_run::run(api, &index, webhook, &args.namespace).await);
            }
            checks.extend(reservations(&index, webhook, lease.as_ref().ok(), api.now()));
            checks.extend(queues(api, &index).await);
            checks.push(or_unknown("DaemonSets", daemon_sets(api, &index).await));
            checks.extend(pending_pods(api, &index, webhook).await);
        }
        Err(error) => checks.push(Check::unknown("reservations", error.to_string())),
    }
    checks.push(or_unknown("your permissions", permissions::check(api).await));

    let checkup = Checkup { checks };
    render::emit(args.output.format, &checkup)?;
    Ok(Exit::blocked_if(checkup.count(Health::Failed) > 0)
        .max(Exit::unknown_if(checkup.count(Health::Unknown) > 0)))
}

/// The check called `name`, or why it could not be made.
fn or_unknown(name: &str, check: Result<Check, Error>) -> Check {
    check.unwrap_or_else(|error| Check::unknown(name, error.to_string()))
}

async fn crd(api: &Api) -> Result<Check, Error> {
    let crd: Option<Named> = api.get(&Kind::CRD.named(CRD_NAME)).await?;
    Ok(doctor::crd(crd.as_ref()))
}

async fn configurations(
    api: &Api,
    validating: Result<Option<Configuration>, Error>,
) -> Result<Check, Error> {
    let mutating: Option<Configuration> = api.get(&Kind::MUTATING.named(CONFIGURATION)).await?;
    Ok(doctor::configurations(mutating.as_ref(), validating?.as_ref(), env!("CARGO_PKG_VERSION")))
}

fn controller(
    lease: &Result<Lease, Error>,
    webhook: &Result<Option<Configuration>, Error>,
    now: Timestamp,
) -> Result<Check, Error> {
    if let Some(leader) = lease.clone()?.leader(now) {
        return Ok(doctor::controller(Some(leader.into()), None));
    }
    // Without the configuration, this may be the Lease of an earlier installation.
    Ok(doctor::controller(None, webhook.clone()?.as_ref()))
}

async fn certificate(api: &Api, webhook: &Configuration) -> Check {
    let ca = webhook.webhooks.first().and_then(|hook| expiry(&hook.client_config.ca_bundle));
    let leaf = leaf_expiry(api, webhook.namespace()).await;
    doctor::certificate(ca, leaf, webhook, api.now())
}

/// Few may read Secrets. For the others, the dry run proves that the certificate is good today.
async fn leaf_expiry(api: &Api, namespace: &str) -> Option<Timestamp> {
    for name in [CERT_MANAGER_SECRET, SECRET] {
        if let Ok(Some(secret)) = api.get::<Value>(&Kind::SECRET.object(namespace, name)).await
            && let Some(expiry) = secret["data"]["tls.crt"].as_str().and_then(expiry)
        {
            return Some(expiry);
        }
    }
    None
}

fn expiry(base64_pem: &str) -> Option<Timestamp> {
    reserve_cluster::expiry(&STANDARD.decode(base64_pem).ok()?)
}

fn reservations(
    index: &Index,
    webhook: Option<&Configuration>,
    lease: Option<&Lease>,
    now: Timestamp,
) -> Vec<Check> {
    let mut checks = doctor::reservations(index, webhook, now);
    if let Some(lease) = lease {
        checks.extend(doctor::duties(lease.troubles(index.reservations(), now)));
    }
    let inventory = Inventory::new(index.nodes().map(|node| &**node), index.reservations(), now);
    for reservation in index.reservations().iter() {
        let mut troubles = status::outlook(reservation, &inventory);
        troubles.extend(status::availability(reservation, &inventory).and_then(|it| it.trouble()));
        checks.extend(troubles.into_iter().map(|it| doctor::outlook(reservation.name(), it)));
    }
    checks
}

async fn queues(api: &Api, index: &Index) -> Vec<Check> {
    let jobs = Jobs::read(api).await;
    let mut checks = Vec::new();
    for (reservation, spec) in index.reservations().specs() {
        let name = reservation.name();
        let mut troubles = jobs.troubles(reservation, index, api);
        troubles.extend(missing_queue(name, spec, api.now()).filter(|_| jobs.has_kueue));
        checks.extend(troubles.into_iter().map(|it| doctor::outlook(name, it)));
    }
    checks.extend(jobs.unread.map(|error| Check::skipped("Kueue's jobs", &error.to_string())));
    checks
}

async fn daemon_sets(api: &Api, index: &Index) -> Result<Check, Error> {
    let daemon_sets: Vec<Controller> = api.list(&Kind::DAEMON_SET.all()).await?;
    Ok(doctor::daemon_sets(index, &daemon_sets, api.now()))
}

async fn pending_pods(api: &Api, index: &Index, webhook: Option<&Configuration>) -> Vec<Check> {
    let (stuck, unread) = match observe::stuck(api, index).await {
        Ok(found) => found,
        Err(error) => return vec![Check::unknown("Pending pods", error.to_string())],
    };
    let mut skipped = Vec::new();
    if let Some(error) = unread {
        skipped.push(Check::skipped("refused pods", &error.to_string()));
    }
    // Helpers that a reservation shuts out are found by their namespaces.
    let namespaces = api.namespaces().await.unwrap_or_else(|error| {
        skipped.push(Check::skipped("helpers", &error.to_string()));
        Default::default()
    });
    let mut checks = doctor::pending(&stuck, index, &namespaces, webhook, api.now());
    checks.append(&mut skipped);
    checks
}
