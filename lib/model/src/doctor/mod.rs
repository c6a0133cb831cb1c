//! The judgements of `doctor`. Each failure names its remedy.

mod dry_run;

pub use dry_run::{DryRun, Reply, admitted_pod, reachability, stranger_pod, unplaceable_pod};

use crate::{
    admission::{Index, Lack, Stuck},
    hold::{self, NodeState},
    k8s::{Controller, Meta, Named},
    pods::{ShutOut, stranded},
    reservation::{
        Mode, Reservations,
        installation::{Configuration, NAMESPACE, SERVICE},
        schema,
    },
    status::{self, Phase},
    text::{self, Trouble},
};
use jiff::{SignedDuration, Timestamp};
use serde::Serialize;

const OLDEST_MINOR: u32 = 30;
const INSTALL: &str = "build the webhook's image and install it, as docs/install.md says";
const HOOKS: [&str; 5] = ["mutate", "nodes", "closed", "open", "bindings"];

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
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

    fn ailing(
        name: &str,
        result: Health,
        detail: impl Into<String>,
        remedy: impl Into<String>,
    ) -> Self {
        Self { result, remedy: Some(remedy.into()), ..Self::ok(name, detail) }
    }

    pub fn skipped(name: &str, why: &str) -> Self {
        Self { result: Health::Skipped, ..Self::ok(name, why) }
    }

    pub fn unknown(name: &str, why: String) -> Self {
        Self::ailing(name, Health::Unknown, why, "run doctor as a cluster admin")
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
        Some(minor) if minor < OLDEST_MINOR => Check::ailing(
            "Kubernetes",
            Health::Failed,
            version,
            format!("upgrade to 1.{OLDEST_MINOR} or newer"),
        ),
        _ => Check::ok("Kubernetes", version),
    }
}

pub fn crd(crd: Option<&Named>) -> Check {
    let Some(crd) = crd else {
        return Check::ailing(
            "CRD",
            Health::Failed,
            "not installed",
            "`taint` and `cordon` create it, and so does installing the webhook",
        );
    };
    let revision = crd
        .meta
        .annotations
        .get(schema::REVISION_ANNOTATION)
        .and_then(|text| text.parse::<u32>().ok())
        .unwrap_or_default();
    let detail = format!("schema revision {revision}, and this plugin's is {}", schema::REVISION);
    match revision.cmp(&schema::REVISION) {
        std::cmp::Ordering::Equal => Check::ok("CRD", format!("schema revision {revision}")),
        std::cmp::Ordering::Less => Check::ailing(
            "CRD",
            Health::Warning,
            detail,
            "run `kubectl apply -f manifests/chart/crds`",
        ),
        std::cmp::Ordering::Greater => {
            Check::ailing("CRD", Health::Warning, detail, "upgrade this plugin")
        }
    }
}

pub fn configurations(
    mutating: Option<&Configuration>,
    validating: Option<&Configuration>,
    own_version: &str,
) -> Check {
    let failed =
        |detail: String, remedy: &str| Check::ailing("webhooks", Health::Failed, detail, remedy);
    let hooks: Vec<_> = [mutating, validating]
        .into_iter()
        .flatten()
        .flat_map(|configuration| &configuration.webhooks)
        .collect();
    let lacking = text::join(
        HOOKS.iter().filter(|name| {
            !hooks.iter().any(|hook| hook.name == format!("{name}.nodereserve.dev"))
        }),
        ", ",
    );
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
        Some(version) if version != own_version => Check::ailing(
            "webhooks",
            Health::Warning,
            format!("version {version}, and this plugin is {own_version}"),
            "upgrade the older one",
        ),
        version => Check::ok(
            "webhooks",
            format!(
                "{}, version {}",
                text::count(hooks.len(), "hook"),
                version.unwrap_or("unknown")
            ),
        ),
    }
}

pub fn controller(leader: Option<String>, webhook: Option<&Configuration>) -> Check {
    let remedy = if webhook.is_some() {
        look_at_pods(webhook)
    } else {
        format!("{INSTALL}; until then, run `kubectl reserve sync`")
    };
    match leader {
        Some(leader) => Check::ok("controller", format!("{leader} holds the Lease")),
        None => Check::ailing(
            "controller",
            Health::Failed,
            "nobody holds the Lease, so no drift is repaired and no window starts or ends",
            remedy,
        ),
    }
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
        _ if ca.is_none() => Check::ailing(
            "certificate",
            Health::Failed,
            "the caBundle holds no certificate",
            look_at_pods(Some(webhook)),
        ),
        Some(left) if left.is_negative() => {
            Check::ailing("certificate", Health::Failed, format!("expired: {detail}"), remedy)
        }
        Some(left) if left < SignedDuration::from_hours(14 * 24) => {
            Check::ailing("certificate", Health::Warning, detail, remedy)
        }
        _ => Check::ok("certificate", detail),
    }
}

/// A check for each reservation that is not as it should be, or one for all if none.
pub fn reservations(index: &Index, webhook: Option<&Configuration>, now: Timestamp) -> Vec<Check> {
    let mut checks = Vec::new();
    for (name, members) in
        hold::members(index.nodes().map(|node| &**node), index.reservations(), now)
    {
        let (title, stored) = (format!("reservation {name}"), index.reservations().get(&name));
        let astray = members
            .iter()
            .filter(|member| matches!(member.state, NodeState::Drifted | NodeState::Missing));
        let detail = text::some(
            astray.map(|member| format!("{}: {}", member.name, member.notes.join(", "))),
            3,
        );
        let result = if members.iter().any(|member| member.state == NodeState::Drifted) {
            Health::Failed
        } else {
            Health::Warning
        };
        if let Some(Err(why)) = stored.map(|stored| &stored.spec) {
            checks.push(Check::ailing(
                &title,
                Health::Failed,
                format!("unreadable: {why}"),
                format!(
                    "upgrade the plugin and the webhook, or mend it with `kubectl edit nres {name}`"
                ),
            ));
        } else if !detail.is_empty() {
            let remedy = match status::next_command(&name, stored, &members, now) {
                Some(next)
                    if members.iter().any(|m| m.state == NodeState::Drifted && !m.in_conflict) =>
                {
                    Some(format!("run `{next}`"))
                }
                _ => status::advice(&name, stored, &members),
            };
            checks.push(Check::ailing(
                &title,
                result,
                detail,
                remedy.unwrap_or(format!("run `kubectl reserve status {name}`")),
            ));
        }
        let hindered: Vec<_> = members
            .iter()
            .flat_map(|member| member.hindrances.iter().map(|each| (&member.name, each)))
            .collect();
        if let Some((_, first)) = hindered.first() {
            let detail = text::some(
                hindered.iter().map(|(node, each)| format!("{node}: {}", each.detail)),
                3,
            );
            checks.push(Check::ailing(&title, Health::Warning, detail, &first.remedy));
        }
        let spec = stored
            .and_then(|stored| stored.spec.as_ref().ok())
            .filter(|spec| spec.mode == Mode::Dedicated);
        if let Some(taint) =
            spec.into_iter().flat_map(|spec| &spec.taints).find(|taint| taint.tells_of_a_state())
        {
            let detail = format!(
                "its taint {taint} looks like another tool's passing mark: admitted pods tolerate it on every node, and it is put back when removed"
            );
            let remedy = format!(
                "run `kubectl reserve taint {name} --taint {}`, then remove the old taint where its maintenance is over",
                crate::k8s::Taint::reserved(&name)
            );
            checks.push(Check::ailing(&title, Health::Warning, detail, remedy));
        }
        if let Some(warning) =
            webhook.zip(spec).and_then(|(webhook, spec)| webhook.unguarded(&spec.taints))
            && status::phase(stored, &members, now) != Phase::Ended
        {
            let (detail, remedy) = warning.rsplit_once(". ").unwrap_or((&warning, ""));
            checks.push(Check::ailing(&title, Health::Warning, detail, remedy));
        }
    }
    if !checks.iter().any(|check| check.result == Health::Failed) {
        checks.insert(
            0,
            Check::ok(
                "drift",
                format!(
                    "none in {}",
                    text::count(index.reservations().iter().count(), "reservation")
                ),
            ),
        );
    }
    checks
}

pub fn daemon_sets(index: &Index, daemon_sets: &[Controller], now: Timestamp) -> Check {
    let mut held: Vec<_> = index.nodes().filter(|node| !hold::traces(node).is_empty()).collect();
    held.sort_by_key(|node| node.name());
    let freed: Vec<_> =
        held.iter().map(|node| hold::plan(node, &Reservations::default(), now).node).collect();
    let pairs: Vec<_> = freed.iter().zip(held.into_iter().map(|node| &**node)).collect();
    let found = stranded(daemon_sets, &pairs);
    match found.iter().max_by_key(|each| each.role.is_some()) {
        None => Check::ok("DaemonSets", "none is stranded by a reservation's taint"),
        Some(worst) => {
            let detail = format!(
                "stranded on held nodes: {}",
                text::some(found.iter().map(|each| &each.daemon_set), 5)
            );
            Check::ailing(
                "DaemonSets",
                if worst.role.is_some() { Health::Failed } else { Health::Warning },
                detail,
                worst.to_string(),
            )
        }
    }
}

/// Whether admitted pods can run: their tolerations, and the helpers that must follow them.
pub fn pending(
    stuck: &Stuck,
    index: &Index,
    namespaces: &[Named],
    webhook: Option<&Configuration>,
    now: Timestamp,
) -> Vec<Check> {
    const NAME: &str = "Pending pods";
    let check = |name: &str, result, Trouble { detail, remedy }| {
        Check::ailing(name, result, detail, remedy)
    };
    let missed = |result, test: fn(&Lack) -> bool, remedy: &str| {
        let pods = text::some(stuck.those(test).map(Meta::path), 5);
        (!pods.is_empty()).then(|| {
            Check::ailing(
                NAME,
                result,
                format!("admitted, and without their toleration: {pods}"),
                remedy,
            )
        })
    };
    let found = [
        missed(
            Health::Failed,
            |lack| *lack == Lack::Unsteered,
            "create them again while the webhook is up: added now, it would also open another reservation's nodes",
        ),
        missed(
            Health::Failed,
            |lack| matches!(lack, Lack::Tolerations(_)),
            "a running controller adds it within seconds; or create the pods again once the webhook is up",
        ),
        missed(
            Health::Warning,
            |lack| *lack == Lack::Deferred,
            "a running controller adds it once the earlier reservation with the same taint has ended",
        ),
        stuck.outlived(|_| true).map(|trouble| check(NAME, Health::Failed, trouble)),
    ];
    let mut checks: Vec<_> = found.into_iter().flatten().collect();
    if checks.is_empty() {
        checks.push(Check::ok(NAME, "none has missed a toleration"));
    }
    let exemptions = webhook.map(Configuration::exemptions).unwrap_or_default();
    for reservation in index.reservations().iter() {
        let (name, spec) = (
            reservation.name(),
            reservation.spec.as_ref().ok().filter(|spec| !spec.has_ended(now)),
        );
        let helpers = spec.and_then(|spec| ShutOut::of(name, spec, namespaces, &exemptions));
        let helpers = helpers
            .map(|helpers| Trouble { detail: helpers.to_string(), remedy: helpers.remedy() });
        checks.extend(
            stuck
                .pinned(name, index)
                .into_iter()
                .chain(helpers)
                .map(|trouble| check(&format!("reservation {name}"), Health::Warning, trouble)),
        );
    }
    checks
}

pub fn permissions(lacking: &[String]) -> Check {
    if lacking.is_empty() {
        return Check::ok("your permissions", "enough for every verb");
    }
    let remedy = "ask for the ClusterRole nodereserve-operator, and nodereserve-verify-exec in the driver's namespace";
    Check::ailing(
        "your permissions",
        Health::Warning,
        format!("you cannot {}", lacking.join("; ")),
        remedy,
    )
}
