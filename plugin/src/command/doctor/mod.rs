//! `doctor`.

mod dry_run;

use crate::{
    args::{Connection, DataOutput},
    command::Exit,
    render::{self, doctor::Checkup},
};
use anyhow::Result;
use base64::{Engine, engine::general_purpose::STANDARD};
use reserve_cluster::{
    Api, Error, Kind, installation,
    observe::{self},
};
use reserve_model::{
    doctor::{self, Check, Health},
    k8s::{Controller, Named},
    reservation::{
        CRD_NAME,
        installation::{CONFIGURATION, Configuration, SECRET},
    },
};
use serde_json::Value;

#[derive(clap::Args)]
pub struct Args {
    /// The namespace for the dry run of a stranger's pod
    #[arg(short, long, default_value = "default")]
    namespace: String,
    #[command(flatten)]
    output: DataOutput,
}

/// The check, or that it could not be made.
fn made<T>(name: &str, observed: Result<T, Error>, judge: impl FnOnce(T) -> Check) -> Check {
    observed.map_or_else(|error| Check::unknown(name, error.to_string()), judge)
}

pub async fn run(args: Args, connection: &Connection) -> Result<Exit> {
    let api = connection.connect().await?;
    let mut checks = vec![doctor::kubernetes(&installation::kubernetes(&api).await?)];
    checks.push(made("CRD", api.get::<Named>(&Kind::CRD.named(CRD_NAME)).await, |crd| {
        doctor::crd(crd.as_ref())
    }));

    let (mutating, validating) = (
        api.get::<Configuration>(&Kind::MUTATING.named(CONFIGURATION)).await,
        installation::webhook(&api).await,
    );
    let webhook = validating.clone().ok().flatten();
    let both = mutating.and_then(|mutating| Ok((mutating, validating?)));
    checks.push(made("webhooks", both, |(mutating, validating)| {
        doctor::configurations(mutating.as_ref(), validating.as_ref(), env!("CARGO_PKG_VERSION"))
    }));
    let lease = installation::lease(&api, webhook.as_ref()).await;
    checks.push(made("controller", lease.clone(), |lease| {
        doctor::controller(lease.leader(api.now()).map(String::from), webhook.as_ref())
    }));
    if let Some(webhook) = &webhook {
        checks.push(certificate(&api, webhook).await);
    }

    let exemptions = webhook.as_ref().map(Configuration::exemptions).unwrap_or_default();
    match installation::index(&api, exemptions, None).await {
        Err(error) => checks.push(Check::unknown("reservations", error.to_string())),
        Ok(index) => {
            if let Some(webhook) = &webhook {
                checks.extend(dry_run::run(&api, &index, webhook, &args.namespace).await);
            }
            checks.extend(doctor::reservations(&index, webhook.as_ref(), api.now()));
            checks.extend(
                lease
                    .iter()
                    .flat_map(|it| doctor::duties(it.troubles(index.reservations(), api.now()))),
            );
            let nodes: Vec<_> = index.nodes().map(|node| &**node).collect();
            checks.extend(
                reserve_model::status::outlook(&nodes, index.reservations(), api.now())
                    .into_iter()
                    .map(doctor::outlook),
            );
            let daemon_sets = api.list::<Controller>(&Kind::DAEMON_SET.all()).await;
            checks.push(made("DaemonSets", daemon_sets, |daemon_sets| {
                doctor::daemon_sets(&index, &daemon_sets, api.now())
            }));
            let namespaces = api.namespaces().await.unwrap_or_default();
            match observe::stuck(&api, &index).await {
                Ok((stuck, unread)) => {
                    let (webhook, now) = (webhook.as_ref(), api.now());
                    checks.extend(doctor::pending(&stuck, &index, &namespaces, webhook, now));
                    checks.extend(unread.map(|it| Check::skipped("refused pods", &it.to_string())));
                }
                Err(error) => checks.push(Check::unknown("Pending pods", error.to_string())),
            }
        }
    }
    checks.push(made("your permissions", lacking(&api).await, |lacking| {
        doctor::permissions(&lacking)
    }));
    let checkup = Checkup { checks };
    render::emit(args.output.format, &checkup)?;
    Ok(Exit::of(checkup.count(Health::Failed) > 0, checkup.count(Health::Unknown) > 0))
}

async fn certificate(api: &Api, webhook: &Configuration) -> Check {
    let expiry = |base64: &str| reserve_cluster::expiry(&STANDARD.decode(base64).ok()?);
    let ca = webhook.webhooks.first().and_then(|hook| expiry(&hook.client_config.ca_bundle));
    let mut leaf = None;
    // Few may read Secrets, and then the dry run is the proof that the certificate is good today.
    for name in ["reserve-webhook-cert", SECRET] {
        let secret: Option<Value> =
            api.get(&Kind::SECRET.object(webhook.namespace(), name)).await.ok().flatten();
        leaf = leaf.or(secret.and_then(|secret| expiry(secret["data"]["tls.crt"].as_str()?)));
    }
    doctor::certificate(ca, leaf, webhook, api.now())
}

/// Each permission that the caller lacks, and the verbs that need it.
async fn lacking(api: &Api) -> Result<Vec<String>, Error> {
    let needs = [
        ("list", Kind::POD, "", "every report"),
        ("list", Kind::BUDGET, "", "blockers, drain"),
        ("list", Kind::VOLUME, "", "blockers, drain"),
        ("list", Kind::CLAIM, "", "verify"),
        ("create", Kind::RESERVATION, "", "taint, cordon"),
        ("delete", Kind::RESERVATION, "", "release"),
        ("patch", Kind::RESERVATION, "status", "notify, handover"),
        ("patch", Kind::NODE, "", "taint, cordon, release, sync"),
        ("create", Kind::POD, "eviction", "drain"),
        ("create", Kind::POD, "exec", "verify, which needs it only in the driver's namespace"),
    ];
    let ask = async |(verb, kind, subresource, used_by): (&str, Kind, &str, &str)| {
        let resource = format!("{}/{subresource}", kind.plural);
        Ok::<_, Error>(
            (!api.may(verb, kind, subresource, "").await?)
                .then(|| format!("{verb} {} ({used_by})", resource.trim_end_matches('/'))),
        )
    };
    Ok(futures::future::try_join_all(needs.map(ask)).await?.into_iter().flatten().collect())
}
