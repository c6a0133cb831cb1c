//! What to add to a new pod.

use super::{
    Index, PodRequest, Route,
    gates::{Gate, Pass},
};
use crate::{
    k8s::{Requirement, Term, Toleration},
    pods::{Unfit, unfit},
    reservation::{Placement, StrangerPolicy},
    text,
};
use jiff::Timestamp;

/// What a pod lacks. A pod that has been given it lacks nothing.
#[derive(Debug, Default)]
pub struct Mutation<'a> {
    /// The reservations that admit it.
    pub admitted: Vec<&'a str>,
    /// Those that lend to it.
    pub borrowed: Vec<&'a str>,
    /// One that would, and why it does not, if the pod has chosen a negative priority.
    pub near_miss: Option<String>,
    /// The reservations that it is steered away from.
    pub steered: Vec<&'a str>,
    pub tolerations: Vec<Toleration>,
    /// Sets of nodes, one of which it must run on.
    pub required: Vec<&'a [Requirement]>,
    /// Sets of nodes that it should favour.
    pub preferred: Vec<&'a [Requirement]>,
    /// Conditions that keep it off the nodes of `steered`.
    pub avoided: Vec<&'a Requirement>,
    /// Of the first of `steered`: until when, and whom to ask.
    pub until: Option<String>,
}

impl<'a> Mutation<'a> {
    fn steer(&mut self, gate: &'a Gate, now: Timestamp) {
        if gate.policy() != StrangerPolicy::Warn {
            self.until.get_or_insert_with(|| gate.until_and_whom(now));
            self.steered.push(gate.name());
            self.avoided.push(&gate.elsewhere);
        }
    }

    pub fn warning(&self) -> Option<String> {
        let steered = text::listed(&self.steered, 3).zip(self.until.as_ref());
        let steered = steered.map(|(names, until)| format!("this pod is kept off the nodes of reservation {names}, which does not admit it. {until}"));
        self.near_miss
            .clone()
            .into_iter()
            .chain(steered)
            .reduce(|one, other| format!("{one}. Also, {other}"))
    }
}

impl Gate {
    /// Whether a stranger is refused outright, whatever its affinity.
    pub(super) fn refuses(&self, pass: &Pass, now: Timestamp) -> bool {
        matches!(pass, Pass::Exact(_))
            && self.policy() == StrangerPolicy::Deny
            && self.is_enforced(now)
    }
}

impl Index {
    /// What to add to a pod that is being created.
    pub fn mutate(&self, request: &PodRequest) -> Mutation<'_> {
        let PodRequest { pod, now, .. } = *request;
        let mut mutation = Mutation::default();
        let route = self.route(request);
        if matches!(route, Route::Exempt) || request.old.is_some() {
            return mutation;
        }
        let admitted = self.gates.admitting(pod, &self.namespaces, now);
        for each in &admitted {
            if each.borrows { &mut mutation.borrowed } else { &mut mutation.admitted }
                .push(each.gate.name());
        }
        if let Some(why) = unfit(pod, true).filter(|why| *why != Unfit::Priority) {
            let lender = self.gates.lending(pod, &self.namespaces, now).next();
            mutation.near_miss = lender.map(|gate| {
                format!(
                    "this pod cannot borrow the nodes of reservation {}, since {why}. {}",
                    gate.name(),
                    gate.until_and_whom(now)
                )
            });
        }
        for taint in admitted.iter().flat_map(|each| &each.gate.taints) {
            if !Toleration::any(&pod.spec.tolerations, taint)
                && !Toleration::any(&mutation.tolerations, taint)
            {
                mutation.tolerations.push(Toleration::of(taint));
            }
        }
        // Steered, so that it stays Pending. The DaemonSet controller gives up a round of creations
        // at the first refusal, which would keep its pods off the open nodes too.
        if let Route::Pinned(node) = route {
            self.passed_on(pod, node, now).for_each(|gate| mutation.steer(gate, now));
        }
        if !matches!(route, Route::Scheduled) {
            return mutation;
        }

        let affinity =
            pod.spec.affinity.as_ref().and_then(|affinity| affinity.node_affinity.as_ref());
        let preferences =
            || affinity.and_then(|affinity| affinity.preferred.as_ref()).into_iter().flatten();
        for each in admitted.iter().filter(|each| each.gate.is_enforced(now)) {
            let nodes = each.gate.nodes.as_slice();
            let sets = match each.placement {
                Placement::Require => &mut mutation.required,
                Placement::Prefer
                    if !preferences().any(|own| own.preference.match_expressions == nodes) =>
                {
                    &mut mutation.preferred
                }
                _ => continue,
            };
            if !sets.contains(&nodes) {
                sets.push(nodes);
            }
        }
        let placed = |term: &Term| {
            term.is_empty() || mutation.required.iter().any(|nodes| term.includes(nodes))
        };
        if pod.spec.required_affinity().is_some_and(|required| required.terms.iter().all(placed)) {
            mutation.required.clear();
        }

        let tolerations = [&pod.spec.tolerations[..], &mutation.tolerations].concat();
        for (gate, pass) in self.gates.passed(&tolerations, &admitted, now) {
            if !gate.refuses(&pass, now) && !gate.is_avoided_by(pod) {
                mutation.steer(gate, now);
            }
        }
        mutation
    }
}
