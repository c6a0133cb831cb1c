//! Which pods `drain` may evict.

use crate::{
    hold,
    k8s::{Node, Pod},
    pods::{Consent, Context, Finding, PodReport},
    text,
};
use serde::Serialize;

#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(tag = "action", rename_all = "camelCase")]
pub enum Action {
    Evict,
    /// It is already being deleted.
    Await,
    /// It stays until each of these flags is given.
    Keep {
        needs: Vec<Consent>,
    },
    /// It is outside the namespaces that were asked for.
    Skip,
}

/// What to do with a blocking pod. No consent stands in for another.
pub fn action(pod: &PodReport, given: &[Consent], namespaces: &[String]) -> Action {
    let mut needs: Vec<_> = pod.findings.iter().filter_map(|finding| finding.consent()).collect();
    needs.retain(|consent| !given.contains(consent));
    needs.sort();
    needs.dedup();
    if !namespaces.is_empty()
        && !namespaces.iter().any(|glob| crate::reservation::glob_matches(glob, &pod.namespace))
    {
        Action::Skip
    } else if pod.has("Terminating") {
        Action::Await
    } else if needs.is_empty() {
        Action::Evict
    } else {
        Action::Keep { needs }
    }
}

/// Why a pod that was planned for eviction is spared, on a fresh read of it, its node and all reservations.
pub fn reprieve(
    pod: &Pod,
    node: Option<&Node>,
    context: &Context,
    given: &[Consent],
) -> Option<String> {
    let name = context.reservation.as_ref()?.name();
    let Some(node) = node.filter(|node| hold::labelled_holders(node).any(|holder| holder == name))
    else {
        return Some(format!("reservation {name} no longer holds its node"));
    };
    if let Some(other) = hold::unreadable_holders(node, &context.reservations).next() {
        return Some(format!("reservation {other} has become unreadable, and may protect it"));
    }
    let report = context.examine_alone(pod, node);
    let unmet = report
        .findings
        .iter()
        .find(|finding| finding.consent().is_some_and(|consent| !given.contains(&consent)));
    match unmet {
        _ if pod.is_finished() => None,
        _ if !report.blocking => Some(format!("reservation {name} has admitted it meanwhile")),
        Some(Finding::Protected { by }) => Some(format!("{by} has protected it meanwhile")),
        unmet => unmet.map(|finding| {
            format!(
                "it has become {} meanwhile, which needs {}",
                finding.kind(),
                text::join(finding.consent().map(Consent::flag), "")
            )
        }),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::pods::Finding;

    #[test]
    fn every_finding_needs_its_own_flag() {
        let findings = vec![
            Finding::Protected { by: "r".into() },
            Finding::Unmanaged,
            Finding::EmptyDir { volumes: vec![] },
        ];
        let pod = PodReport { namespace: "a".into(), findings, ..PodReport::default() };
        let all = [Consent::IncludeProtected, Consent::Force, Consent::DeleteEmptyDirData];
        for withheld in all {
            let given: Vec<_> = all.into_iter().filter(|consent| *consent != withheld).collect();
            assert_eq!(action(&pod, &given, &[]), Action::Keep { needs: vec![withheld] });
        }
        assert_eq!(action(&pod, &all, &[]), Action::Evict);
        assert_eq!(action(&pod, &all, &["b".into()]), Action::Skip);
    }
}
