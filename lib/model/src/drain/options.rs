//! The flags of a drain: which pods it is for, and what was agreed to.

use crate::{
    Invalid, invalid,
    k8s::Selector,
    pods::{Consent, PodReport, Report},
    reservation::{StoredDrain, glob_matches},
    text,
};
use jiff::SignedDuration;

#[derive(Debug, Clone, Default)]
pub struct DrainOptions {
    pub consents: Vec<Consent>,
    /// Empty for all.
    pub namespaces: Vec<String>,
    /// In seconds. `None` leaves each pod its own.
    pub grace_period: Option<i64>,
    /// As `namespace/name`. Empty for all.
    pub pods: Vec<String>,
    pub selector: Option<Selector>,
    pub stop_notebooks: bool,
    pub requeue_jobs: bool,
    /// Whether the controller carries it out, and so only when its timetable says.
    pub timed: bool,
}

impl DrainOptions {
    pub fn of(drain: &StoredDrain) -> Self {
        let flags = [
            (drain.include_protected, Consent::IncludeProtected),
            (drain.force, Consent::Force),
            (drain.delete_empty_dir_data, Consent::DeleteEmptyDirData),
        ];
        Self {
            consents: flags.into_iter().filter(|(given, _)| *given).map(|(_, it)| it).collect(),
            namespaces: drain.namespaces.clone(),
            // With 0, a pod's object would go before any kubelet had stopped it, and its node would
            // look empty.
            grace_period: drain.grace_period_seconds.map(|seconds| seconds.max(1)),
            stop_notebooks: drain.stop_notebooks,
            requeue_jobs: drain.requeue_jobs,
            ..Self::default()
        }
    }

    /// Whether `pod` is among those that were asked for. A job is requeued whole, so to ask for one
    /// of its pods is to ask for all.
    pub(super) fn selects(&self, pod: &PodReport) -> bool {
        let job = pod.queued_job.as_ref().filter(|_| self.requeue_jobs);
        self.names(pod) || job.is_some_and(|job| job.pods.iter().any(|pod| self.names(pod)))
    }

    fn names(&self, pod: &PodReport) -> bool {
        let in_namespace = self.namespaces.is_empty()
            || self.namespaces.iter().any(|glob| glob_matches(glob, &pod.namespace));
        let is_named = self.pods.is_empty() || self.pods.contains(&pod.path());
        in_namespace && is_named && !pod.unselected
    }

    /// Whether `pod` is terminating, with a longer grace period than this drain gives.
    pub(super) fn shortens_termination_of(&self, pod: &PodReport) -> bool {
        let Some(termination) = pod.termination() else { return false };
        let granted = termination.end.duration_since(termination.start);
        self.grace_period.is_some_and(|seconds| SignedDuration::from_secs(seconds) < granted)
    }

    /// Refuses a `--pod` that names no blocking pod, since it may be a slip for another.
    pub fn check_named(&self, reservation: &str, report: &Report) -> Result<(), Invalid> {
        let blocking: Vec<_> = report.blocking().map(|(_, pod)| pod.path()).collect();
        let Some(absent) = self.pods.iter().find(|pod| !blocking.contains(pod)) else {
            return Ok(());
        };
        let nearest = text::nearest(absent, blocking.iter().map(String::as_str));
        let remedy = match text::listed(nearest, 1) {
            Some(nearest) => format!("did you mean {nearest}?"),
            None => {
                format!("`{}` lists those that do", text::Command::Blockers(reservation.into()))
            }
        };
        invalid!("no pod {absent} blocks these nodes, so nothing was evicted: {remedy}")
    }
}
