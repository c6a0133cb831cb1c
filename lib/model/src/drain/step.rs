//! Which pods may be evicted. No consent stands in for another.

use super::Timetable;
use crate::{
    Invalid, hold, invalid,
    k8s::{Node, Pod, Selector},
    pods::{Consent, Context, Finding, FindingKind, PodReport, Report},
    reservation::{Reservation, StoredDrain, glob_matches, labelled_holders},
    text,
};

/// What was agreed to.
#[derive(Debug, Clone, Default)]
pub struct Terms {
    pub consents: Vec<Consent>,
    /// Empty for all.
    pub namespaces: Vec<String>,
    pub grace_period: Option<i64>,
    /// As `namespace/name`. Empty for all.
    pub pods: Vec<String>,
    pub selector: Option<Selector>,
    pub stop_notebooks: bool,
    /// Whether the controller carries it out, and so only when its timetable says.
    pub timed: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Step {
    Evict,
    /// It is already being deleted.
    Await,
    /// It stays until each of these is given.
    Keep(Vec<Consent>),
    /// It is not among the pods that were asked for.
    Skip,
}

/// What to do with a blocking pod.
pub fn next_step(pod: &PodReport, terms: &Terms) -> Step {
    let mut needs: Vec<_> = pod.findings.iter().filter_map(Finding::consent).collect();
    needs.retain(|consent| !terms.consents.contains(consent));
    needs.sort();
    needs.dedup();
    let globs = &terms.namespaces;
    match () {
        _ if !globs.is_empty() && !globs.iter().any(|glob| glob_matches(glob, &pod.namespace)) => {
            Step::Skip
        }
        _ if pod.unselected || !(terms.pods.is_empty() || terms.pods.contains(&pod.path())) => {
            Step::Skip
        }
        _ if pod.has(FindingKind::Terminating) => Step::Await,
        _ if needs.is_empty() => Step::Evict,
        _ => Step::Keep(needs),
    }
}

/// Why a pod that was planned for eviction is spared.
#[derive(Debug, Clone, PartialEq, derive_more::Display)]
pub enum Reprieve {
    #[display("the reservation was changed or released meanwhile: run drain again")]
    Changed,
    #[display("the reservation has ended meanwhile, and its nodes are open")]
    Ended,
    #[display("reservation {_0} no longer holds its node")]
    NotHeld(String),
    #[display("reservation {_0} has become unreadable, and may protect it")]
    Unreadable(String),
    #[display("reservation {_0} has admitted it meanwhile")]
    Admitted(String),
    #[display("its time has not come")]
    NotDue,
    #[display("it is no longer among the pods that were asked for")]
    Unselected,
    #[display("{_0} has protected it meanwhile")]
    Protected(String),
    #[display("it has become {_0} meanwhile, which needs {_1}")]
    Needs(FindingKind, Consent),
}

/// [`next_step`] again, on a fresh read of the pod, its node and all reservations.
/// `planned` is the reservation that the plan was made from.
pub fn recheck(
    planned: &Reservation,
    pod: &Pod,
    node: Option<&Node>,
    context: &Context,
    terms: &Terms,
) -> Result<(), Reprieve> {
    let name = planned.name();
    let current = context.reservation.as_ref().filter(|now| now.has_spec_of(planned));
    if current.and_then(Reservation::readable).ok_or(Reprieve::Changed)?.has_ended(context.now) {
        return Err(Reprieve::Ended);
    }
    let node = node.filter(|node| labelled_holders(node).any(|holder| holder == name));
    let node = node.ok_or_else(|| Reprieve::NotHeld(name.into()))?;
    if let Some(other) = hold::unreadable_holders(node, &context.reservations).next() {
        return Err(Reprieve::Unreadable(other));
    }
    let report = context.examine_alone(pod, node);
    let timetable = || Timetable::of(current?, context.now);
    let is_due = || timetable().is_some_and(|it| it.is_due(&report, node, &context.reservations));
    let needs = match next_step(&report, terms) {
        _ if pod.is_finished() => return Ok(()),
        _ if !report.blocking => return Err(Reprieve::Admitted(name.into())),
        Step::Evict if terms.timed && !is_due() => return Err(Reprieve::NotDue),
        Step::Evict | Step::Await => return Ok(()),
        Step::Skip => return Err(Reprieve::Unselected),
        Step::Keep(needs) => needs[0],
    };
    Err(match report.findings.iter().find(|finding| finding.consent() == Some(needs)) {
        Some(Finding::Protected { by }) => Reprieve::Protected(by.clone()),
        finding => {
            finding.map_or(Reprieve::Changed, |finding| Reprieve::Needs(finding.kind(), needs))
        }
    })
}

impl Terms {
    /// With a grace period of 0, a pod's object would go before any kubelet had stopped it, and its
    /// node look empty.
    pub fn of(drain: &StoredDrain) -> Self {
        let flags = [
            (drain.include_protected, Consent::IncludeProtected),
            (drain.force, Consent::Force),
            (drain.delete_empty_dir_data, Consent::DeleteEmptyDirData),
        ];
        Self {
            consents: flags.into_iter().filter_map(|(given, it)| given.then_some(it)).collect(),
            namespaces: drain.namespaces.clone(),
            grace_period: drain.grace_period_seconds.map(|seconds| seconds.max(1)),
            stop_notebooks: drain.stop_notebooks,
            ..Self::default()
        }
    }

    /// A pod that was named and is not there may be a slip for another.
    pub fn check_named(&self, reservation: &str, report: &Report) -> Result<(), Invalid> {
        let blocking: Vec<_> = report.blocking().map(|(_, pod)| pod.path()).collect();
        let Some(absent) = self.pods.iter().find(|pod| !blocking.contains(pod)) else {
            return Ok(());
        };
        let near = text::listed(text::nearest(absent, blocking.iter().map(String::as_str)), 1);
        let remedy = near.map_or(
            format!("`{}` lists those that do", text::Command::Blockers(reservation.into())),
            |near| format!("did you mean {near}?"),
        );
        invalid!("no pod {absent} blocks these nodes, so nothing was evicted: {remedy}")
    }
}
