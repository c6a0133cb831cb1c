//! The judgements of `doctor`. Each failure names its remedy.

mod dry_run;
mod reservations;
#[cfg(test)]
mod tests;

pub use dry_run::{DryRun, Reply, admitted_pod, reachability, stranger_pod, unplaceable_pod};
pub use reservations::{daemon_sets, pending, reservations};

use crate::{
    k8s::Named,
    reservation::{
        installation::{Configuration, NAMESPACE, SERVICE},
        schema,
    },
    text::{self},
};
use jiff::{SignedDuration, Timestamp};
use serde::Serialize;
use std::cmp::Ordering;

const OLDEST_MINOR: u32 = 30;
const INSTALL: &str = "build the webhook's image and install it, as docs/install.md says";
const HOOKS: [&str; 5] = ["mutate", "nodes", "closed", "open", "bindings"];

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Health {
    Ok,
    Skipped,
    Warning,
    Unknown,
    Failed,
}

#[derive(Debug, Clone, Serialize)]
pub struct Check {
    pub name: String,
    pub result: Health,
    pub detail: String,
    pub remedy: Option<String>,
}

impl Check {
    fn ok(name: &str, detail: impl Into<String>) -> Self {
        Self { name: name.into(), result: Health::Ok, detail: detail.into(), remedy: None }
    }

    fn failed(name: &str, detail: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self { result: Health::Failed, remedy: Some(remedy.into()), ..Self::ok(name, detail) }
    }

    fn warning(name: &str, detail: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self::failed(name, detail, remedy).at(Health::Warning)
    }

    fn at(self, result: Health) -> Self {
        Self { result, ..self }
    }

    pub fn skipped(name: &str, why: &str) -> Self {
        Self::ok(name, why).at(Health::Skipped)
    }

    pub fn unknown(name: &str, why: String) -> Self {
        Self::failed(name, why, "run doctor as a cluster admin").at(Health::Unknown)
    }
}

fn look_at_pods(webhook: Option<&Configuration>) -> String {
    format!(
        "see `kubectl -n {0} get pods` and `kubectl -n {0} logs deployment/{SERVICE}`",
        webhook.map_or(NAMESPACE, Configuration::namespace)
    )
}

pub fn kubernetes(version: &str) -> Check {
    match version.split('.').nth(1).and_then(|minor| minor.parse::<u32>().ok()) {
        Some(minor) if minor < OLDEST_MINOR => {
            Check::failed("Kubernetes", version, format!("upgrade to 1.{OLDEST_MINOR} or newer"))
        }
        _ => Check::ok("Kubernetes", version),
    }
}

pub fn crd(crd: Option<&Named>) -> Check {
    let Some(revision) = crd.map(schema::revision) else {
        let remedy = "`taint` and `cordon` create it, and so does installing the webhook";
        return Check::failed("CRD", "not installed", remedy);
    };
    let detail = format!("schema revision {revision}, and this plugin's is {}", schema::REVISION);
    match revision.cmp(&schema::REVISION) {
        Ordering::Equal => Check::ok("CRD", format!("schema revision {revision}")),
        Ordering::Less => {
            Check::warning("CRD", detail, "run `kubectl apply -f manifests/chart/crds`")
        }
        Ordering::Greater => Check::warning("CRD", detail, "upgrade this plugin"),
    }
}

pub fn configurations(
    mutating: Option<&Configuration>,
    validating: Option<&Configuration>,
    own_version: &str,
) -> Check {
    let failed = |detail: String, remedy: &str| Check::failed("webhooks", detail, remedy);
    let hooks: Vec<_> =
        mutating.into_iter().chain(validating).flat_map(|it| &it.webhooks).collect();
    let has = |name| hooks.iter().any(|hook| hook.name == format!("{name}.nodereserve.dev"));
    let lacking = text::join(HOOKS.into_iter().filter(|name| !has(*name)), ", ");
    let bundles: std::collections::BTreeSet<_> =
        hooks.iter().map(|hook| hook.client_config.ca_bundle.as_str()).collect();
    match validating.and_then(Configuration::version) {
        _ if hooks.is_empty() => failed(
            "not installed, so no pod gets a toleration and no stranger is refused".into(),
            INSTALL,
        ),
        _ if !lacking.is_empty() => failed(
            format!("these hooks are missing: {lacking}"),
            "apply the manifests or upgrade the chart again",
        ),
        _ if bundles.contains("") => failed(
            "a hook has no caBundle".into(),
            &format!("the webhook or cert-manager sets it: {}", look_at_pods(validating)),
        ),
        _ if bundles.len() > 1 => failed(
            "the hooks' caBundles differ".into(),
            "give every hook the CA that signed the webhook's certificate",
        ),
        Some(version) if version != own_version => Check::warning(
            "webhooks",
            format!("version {version}, and this plugin is {own_version}"),
            "upgrade the older one",
        ),
        version => {
            let (hooks, version) = (text::count(hooks.len(), "hook"), version.unwrap_or("unknown"));
            Check::ok("webhooks", format!("{hooks}, version {version}"))
        }
    }
}

pub fn controller(leader: Option<String>, webhook: Option<&Configuration>) -> Check {
    let remedy = match webhook {
        Some(_) => look_at_pods(webhook),
        None => format!("{INSTALL}; until then, run `kubectl reserve sync`"),
    };
    match leader {
        Some(leader) => Check::ok("controller", format!("{leader} holds the Lease")),
        None => Check::failed(
            "controller",
            "nobody holds the Lease, so no drift is repaired and no window starts or ends",
            remedy,
        ),
    }
}

pub fn outlook((name, trouble): (String, text::Trouble)) -> Check {
    Check::warning(&format!("reservation {name}"), trouble.detail, trouble.remedy)
}

/// What the controller is asked to do, and does not.
pub fn duties(troubles: Vec<text::Trouble>) -> impl Iterator<Item = Check> {
    troubles.into_iter().map(|it| Check::failed("controller's duties", it.detail, it.remedy))
}

pub fn certificate(
    ca: Option<Timestamp>,
    leaf: Option<Timestamp>,
    webhook: &Configuration,
    now: Timestamp,
) -> Check {
    let known = [("the certificate", leaf), ("the CA", ca)]
        .into_iter()
        .filter_map(|(what, expiry)| Some((what, expiry?)));
    let detail = text::join(
        known.map(|(what, expiry)| format!("{what} is valid until {}", text::moment(expiry))),
        "; ",
    );
    let remedy =
        format!("renew it; for one that the webhook keeps itself, {}", look_at_pods(Some(webhook)));
    match [ca, leaf].into_iter().flatten().min().map(|first| first.duration_since(now)) {
        _ if ca.is_none() => Check::failed(
            "certificate",
            "the caBundle holds no certificate",
            look_at_pods(Some(webhook)),
        ),
        Some(left) if left.is_negative() => {
            Check::failed("certificate", format!("expired: {detail}"), remedy)
        }
        Some(left) if left < SignedDuration::from_hours(14 * 24) => {
            Check::warning("certificate", detail, remedy)
        }
        _ => Check::ok("certificate", detail),
    }
}

pub fn permissions(lacking: &[String]) -> Check {
    if lacking.is_empty() {
        return Check::ok("your permissions", "enough for every verb");
    }
    let remedy = "ask for the ClusterRole nodereserve-operator, and nodereserve-verify-exec in the driver's namespace";
    Check::warning("your permissions", format!("you cannot {}", lacking.join("; ")), remedy)
}
