//! Whether the reservations are as they should be, and keep nothing from running that should run.

use super::{Check, Health};
use crate::{
    hold::{Member, Note},
    k8s::Namespaces,
    text::Command,
};

use crate::{
    admission::{Index, Lack, Stuck},
    hold::{self, NodeState},
    k8s::{Controller, Meta},
    pods::{ShutOut, stranded},
    reservation::{Mode, Reservations, installation::Configuration},
    text::{self, Trouble},
};
use jiff::Timestamp;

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
        let detail = text::some(astray.map(Member::describe), 3);
        let drifted = members.iter().any(|member| member.state == NodeState::Drifted);
        if let Some(Err(why)) = stored.map(|stored| &stored.spec) {
            checks.push(Check::failed(
                &title,
                format!("unreadable: {why}"),
                format!(
                    "upgrade the plugin and the webhook, or mend it with `kubectl edit nres {name}`"
                ),
            ));
        } else if !detail.is_empty() {
            let mend = members.iter().any(Member::is_mendable).then(|| {
                if stored.is_some() { Command::Sync } else { Command::Release(name.clone()) }
            });
            let remedy = mend
                .map(|command| format!("run `{command}`"))
                .or_else(|| hold::advice(stored, &members));
            let remedy = remedy.unwrap_or(format!("run `{}`", Command::Status(name.clone())));
            checks
                .push(if drifted { Check::failed } else { Check::warning }(&title, detail, remedy));
        }
        let notes =
            members.iter().flat_map(|member| member.notes.iter().map(|note| (&member.name, note)));
        let hindered: Vec<_> =
            notes
                .filter_map(|(node, note)| {
                    if let Note::Hindrance(each) = note { Some((node, each)) } else { None }
                })
                .collect();
        if let Some((_, first)) = hindered.first() {
            let detail = text::some(
                hindered.iter().map(|(node, each)| format!("{node}: {}", each.detail)),
                3,
            );
            checks.push(Check::warning(&title, detail, &first.remedy));
        }
        let spec =
            stored.and_then(|stored| stored.readable()).filter(|spec| spec.mode == Mode::Dedicated);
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
            checks.push(Check::warning(&title, detail, remedy));
        }
        let live = spec.filter(|spec| !spec.has_ended(now) || drifted);
        let unguarded =
            webhook.zip(live).and_then(|(webhook, spec)| webhook.unguarded(&spec.taints));
        checks.extend(unguarded.map(|each| Check::warning(&title, each.detail, each.remedy)));
    }
    if !checks.iter().any(|check| check.result == Health::Failed) {
        let all = text::count(index.reservations().iter().count(), "reservation");
        checks.insert(0, Check::ok("drift", format!("none in {all}")));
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
            let names = text::some(found.iter().map(|each| &each.daemon_set), 5);
            let check = if worst.role.is_some() { Check::failed } else { Check::warning };
            check("DaemonSets", format!("stranded on held nodes: {names}"), worst.to_string())
        }
    }
}

/// Whether admitted pods can run: their tolerations, and the helpers that must follow them.
pub fn pending(
    stuck: &Stuck,
    index: &Index,
    namespaces: &Namespaces,
    webhook: Option<&Configuration>,
    now: Timestamp,
) -> Vec<Check> {
    const NAME: &str = "Pending pods";
    let check = |name: &str, result, Trouble { detail, remedy }| {
        Check::failed(name, detail, remedy).at(result)
    };
    let missed = |result, test: fn(&Lack) -> bool, remedy: &str| {
        let pods = text::listed(stuck.those(test).map(Meta::path), 5)?;
        let detail = format!("admitted, and without their toleration: {pods}");
        Some(Check::failed(NAME, detail, remedy).at(result))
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
        let (name, spec) =
            (reservation.name(), reservation.readable().filter(|spec| !spec.has_ended(now)));
        let helpers = spec.and_then(|spec| ShutOut::of(name, spec, namespaces, &exemptions));
        let helpers = helpers
            .map(|helpers| Trouble { detail: helpers.to_string(), remedy: helpers.remedy() });
        for trouble in stuck.pinned(name, index).into_iter().chain(helpers) {
            checks.push(check(&format!("reservation {name}"), Health::Warning, trouble));
        }
    }
    checks
}
