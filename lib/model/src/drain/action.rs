//! Which pods may be evicted. No consent stands in for another.

use super::DrainOptions;
use crate::pods::{Consent, Finding, FindingKind, PodReport};

/// What a drain does with one blocking pod.
#[derive(Debug, Clone, PartialEq)]
pub enum PodAction {
    Evict,
    /// It is already being deleted.
    AwaitDeletion,
    /// It stays until each of these is given.
    NeedsConsent(Vec<Consent>),
    /// It is not among the pods that were asked for.
    NotSelected,
}

pub fn next_step(pod: &PodReport, options: &DrainOptions) -> PodAction {
    if !options.selects(pod) {
        return PodAction::NotSelected;
    }
    let mut missing: Vec<_> = objections(pod, options).map(|(_, consent)| consent).collect();
    if pod.has(FindingKind::Terminating) {
        // Evicting it again is how its grace period is shortened.
        let may_shorten = options.shortens_termination_of(pod) && missing.is_empty();
        return if may_shorten { PodAction::Evict } else { PodAction::AwaitDeletion };
    }
    if missing.is_empty() {
        return PodAction::Evict;
    }
    missing.sort();
    missing.dedup();
    PodAction::NeedsConsent(missing)
}

/// The findings of `pod` that need a consent which was not given, each with that consent.
pub(super) fn objections<'a>(
    pod: &'a PodReport,
    options: &DrainOptions,
) -> impl Iterator<Item = (&'a Finding, Consent)> {
    // A terminating pod loses its files and its place anyway. All that is left to take from it is the
    // time to save its work.
    let is_terminating = pod.has(FindingKind::Terminating);
    let is_at_stake = move |finding: &&Finding| {
        !is_terminating || matches!(finding.kind(), FindingKind::Protected | FindingKind::EndsWork)
    };
    pod.findings
        .iter()
        .filter(is_at_stake)
        .filter(|finding| options.requeue_jobs || finding.kind() != FindingKind::JobPod)
        .filter_map(|finding| Some((finding, finding.consent()?)))
        .filter(|(_, consent)| !options.consents.contains(consent))
}
