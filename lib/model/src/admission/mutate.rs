//! What to add to a new pod.

use super::{Index, PodRequest, Route, gate::Gate, gates::Admission};
use crate::{
    k8s::{NodeSelectorTerm, Pod, Requirement, Toleration, kueue},
    pods::{Unfit, unfit_to_create},
    reservation::{Placement, StrangerPolicy},
    text,
};
use jiff::Timestamp;
use std::borrow::Cow;

/// What a pod lacks. A pod that has been given it lacks nothing.
#[derive(Debug, Default)]
pub struct Mutation<'a> {
    /// The reservations that admit it.
    pub admitted: Vec<&'a str>,
    /// Those that lend to it.
    pub borrowed: Vec<&'a str>,
    /// For a pod with a negative priority: which reservation would lend to it, and why it does not.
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

    /// Notes who admits `pod`, and adds the tolerations that it lacks.
    fn admit(&mut self, pod: &Pod, admission: &Admission<'a>) {
        let gate = admission.gate;
        if admission.borrows {
            self.borrowed.push(gate.name());
        } else {
            self.admitted.push(gate.name());
        }
        let booked = gate.booked.iter().filter(|_| !admission.borrows);
        for taint in gate.taints.iter().chain(booked) {
            let is_tolerated = Toleration::any(&pod.spec.tolerations, taint)
                || Toleration::any(&self.tolerations, taint);
            if !is_tolerated {
                self.tolerations.push(Toleration::of(taint));
            }
        }
    }

    /// The tolerations that `pod` will have. One that it is given can open another's nodes too.
    fn final_tolerations<'p>(&self, pod: &'p Pod) -> Cow<'p, [Toleration]> {
        let own = &pod.spec.tolerations[..];
        if self.tolerations.is_empty() {
            return Cow::Borrowed(own);
        }
        Cow::Owned([own, &self.tolerations].concat())
    }

    /// Draws `pod` to the nodes that are held for it now, unless its affinity already does.
    fn place(&mut self, pod: &Pod, admissions: &[Admission<'a>], now: Timestamp) {
        for admission in admissions.iter().filter(|each| each.gate.holds_now(now)) {
            let nodes = admission.gate.nodes.as_slice();
            let sets = match admission.placement {
                Placement::Require => &mut self.required,
                Placement::Prefer if !already_prefers(pod, nodes) => &mut self.preferred,
                Placement::Prefer | Placement::Allow => continue,
            };
            if !sets.contains(&nodes) {
                sets.push(nodes);
            }
        }
        if already_requires_one_of(pod, &self.required) {
            self.required.clear();
        }
    }

    pub fn warning(&self) -> Option<String> {
        match (&self.near_miss, self.steering_warning()) {
            (Some(near_miss), Some(steering)) => Some(format!("{near_miss}. Also, {steering}")),
            (Some(near_miss), None) => Some(near_miss.clone()),
            (None, steering) => steering,
        }
    }

    fn steering_warning(&self) -> Option<String> {
        let until = self.until.as_ref()?;
        let names = text::listed(&self.steered, 3)?;
        Some(format!(
            "this pod is kept off the nodes of reservation {names}, which does not admit it. \
             {until}"
        ))
    }
}

fn already_prefers(pod: &Pod, nodes: &[Requirement]) -> bool {
    pod.spec.preferred_affinity().any(|term| term.match_expressions == nodes)
}

fn already_requires_one_of(pod: &Pod, sets: &[&[Requirement]]) -> bool {
    let is_placed =
        |term: &NodeSelectorTerm| term.is_empty() || sets.iter().any(|nodes| term.includes(nodes));
    pod.spec.required_affinity().is_some_and(|required| required.terms.iter().all(is_placed))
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
        let admissions = self.gates.admitting(pod, &self.namespaces, self.kube_schedulers(), now);
        for admission in &admissions {
            mutation.admit(pod, admission);
        }
        mutation.near_miss = self.why_it_cannot_borrow(pod, now);

        match route {
            Route::Exempt | Route::Named(_) => {}
            // Steered and not refused, so that it stays Pending. The DaemonSet controller gives up
            // a round of creations at the first refusal, which would keep its pods off the open
            // nodes too.
            Route::Pinned(node) => {
                let tolerations = mutation.final_tolerations(pod);
                for gate in self.passed_on(pod, &tolerations, node, now) {
                    mutation.steer(gate, now);
                }
            }
            Route::Scheduled => {
                // An affinity of ours could rule out the very node that Kueue pins it to.
                if !kueue::will_pin(pod) {
                    mutation.place(pod, &admissions, now);
                }
                let tolerations = mutation.final_tolerations(pod);
                for (gate, pass) in self.gates.passed(&tolerations, &admissions, now) {
                    if !gate.refuses(&pass, now) && !gate.is_avoided_by(pod) {
                        mutation.steer(gate, now);
                    }
                }
            }
        }
        mutation
    }

    /// Said only to a pod with a negative priority, since no other is trying to borrow.
    fn why_it_cannot_borrow(&self, pod: &Pod, now: Timestamp) -> Option<String> {
        let why = unfit_to_create(pod, self.kube_schedulers())?;
        if why == Unfit::Priority {
            return None;
        }
        let lender = self.gates.lending(pod, &self.namespaces, now).next()?;
        Some(format!(
            "this pod cannot borrow the nodes of reservation {}, since {why}. {}",
            lender.name(),
            lender.until_and_whom(now)
        ))
    }
}
