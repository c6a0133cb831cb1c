//! One reservation, as admission sees it.
//!
//! A *barrier* is the set of taints that keeps strangers off one of its nodes. A pod that tolerates
//! a whole barrier *passes* the gate.

use crate::{
    k8s::{NodeSelectorTerm, Pod, Requirement, Taint, Toleration},
    reservation::{Mode, Reservation, Spec, StrangerPolicy, held_label},
    text,
};
use jiff::Timestamp;
use std::{collections::BTreeMap, iter::once, sync::Arc};

/// Each barrier that node records name for one reservation, and on how many nodes.
pub type RecordedBarriers = BTreeMap<Vec<Taint>, usize>;

#[derive(Debug)]
pub struct Gate {
    pub reservation: Arc<Reservation>,
    /// What an admitted pod gets tolerations for.
    pub taints: Vec<Taint>,
    /// The taint of `--avoid`, which an admitted pod tolerates too, and a borrower does not.
    pub booked: Option<Taint>,
    /// The node affinity that selects its nodes.
    pub nodes: Vec<Requirement>,
    /// The node affinity that avoids them.
    pub elsewhere: Requirement,
    /// The spec's, and those on its nodes, which differ from it after an edit or a conflict.
    barriers: Vec<Vec<Taint>>,
    /// What a node gets where someone else's taint has the key of one of the spec's. No record
    /// names it until a hold begins, which is too late to steer the pods that tolerate it.
    fallback: Option<Taint>,
    /// Whether the record of any node names it as a holder.
    is_on_nodes: bool,
}

/// How a stranger's tolerations get it past a gate.
pub enum Pass<'a> {
    /// Nothing shows that it wants these nodes, as with `operator: Exists`.
    Broad,
    /// It tolerates this taint by key and value.
    Exact(&'a Taint),
}

impl Gate {
    pub fn new(reservation: &Arc<Reservation>, recorded: Option<&RecordedBarriers>) -> Self {
        let name = reservation.name();
        let spec = reservation.readable();
        let dedicated = spec.filter(|spec| spec.mode == Mode::Dedicated);

        let mut barriers: Vec<_> = spec.map(|spec| spec.barrier(name)).into_iter().collect();
        for barrier in recorded.into_iter().flat_map(BTreeMap::keys) {
            if !barrier.is_empty() && !barriers.contains(barrier) {
                barriers.push(barrier.clone());
            }
        }
        let label = held_label(name);
        // An autoscaler's template for a pool at zero has the pool's labels, but not ours.
        let nodes = match spec.and_then(|spec| spec.nodes.followed()) {
            Some(selector) => selector.requirements(),
            None => vec![Requirement::new(&label, "Exists", &[])],
        };
        let has_own_taints = dedicated.is_some_and(|spec| !spec.taints.is_empty());
        Self {
            reservation: reservation.clone(),
            taints: if dedicated.is_some() { taints_to_tolerate(&barriers) } else { Vec::new() },
            booked: dedicated.and_then(Spec::avoid_time).map(|_| Taint::booked(name)),
            nodes,
            elsewhere: Requirement::new(&label, "DoesNotExist", &[]),
            barriers,
            fallback: has_own_taints.then(|| Taint::reserved(name)),
            is_on_nodes: recorded.is_some(),
        }
    }

    pub fn name(&self) -> &str {
        self.reservation.name()
    }

    pub fn spec(&self) -> Option<&Spec> {
        self.reservation.readable()
    }

    pub fn until_and_whom(&self, now: Timestamp) -> String {
        const UNREADABLE: &str =
            "It holds its nodes until it is mended. Contact: your cluster's administrators";
        match self.spec() {
            Some(spec) => text::inert(&spec.until_and_whom(now)),
            None => UNREADABLE.into(),
        }
    }

    /// Whether tolerations and steering apply: from its creation until it has left the last node.
    pub fn is_live(&self, now: Timestamp) -> bool {
        self.is_on_nodes || self.holds_now_or_later(now)
    }

    /// Whether it has a hold to protect. A Pending pod can wait for any window, so one that could
    /// reach the nodes is refused before a first start and between windows too.
    pub fn holds_now_or_later(&self, now: Timestamp) -> bool {
        self.spec().map_or(self.is_on_nodes, |spec| !spec.has_ended(now))
    }

    /// Whether a hold has begun, so that admitted pods are placed on its nodes.
    pub fn holds_now(&self, now: Timestamp) -> bool {
        self.spec().map_or(self.is_on_nodes, |_| self.reservation.holds_at(now))
    }

    /// An unreadable reservation steers: that keeps its nodes, and stops nobody's work.
    pub fn policy(&self) -> StrangerPolicy {
        self.spec().map_or(StrangerPolicy::Steer, Spec::policy)
    }

    /// Whether a new stranger is refused outright, whatever its affinity.
    pub fn refuses(&self, pass: &Pass, now: Timestamp) -> bool {
        matches!(pass, Pass::Exact(_))
            && self.policy() == StrangerPolicy::Deny
            && self.holds_now(now)
    }

    /// Every barrier that one of its nodes has, or may get.
    pub fn possible_barriers(&self) -> impl Iterator<Item = &[Taint]> {
        let fallback = self.fallback.iter().map(std::slice::from_ref);
        self.barriers.iter().map(Vec::as_slice).chain(fallback)
    }

    pub fn is_passed_by(&self, tolerations: &[Toleration]) -> bool {
        self.possible_barriers().any(|barrier| Toleration::all(tolerations, barrier))
    }

    /// How `tolerations` get past, if they do. An exact toleration counts as broad if its taint
    /// `is_excused`, or is the cordon's, which is the same on every cordoned node.
    pub fn pass(
        &self,
        tolerations: &[Toleration],
        is_excused: impl Fn(&Taint) -> bool,
    ) -> Option<Pass<'_>> {
        if !self.is_passed_by(tolerations) {
            return None;
        }
        let passed = self.barriers.iter().filter(|barrier| Toleration::all(tolerations, barrier));
        for taint in passed.flatten() {
            let is_exact = tolerations.iter().any(|each| each.is_exact() && each.tolerates(taint));
            if is_exact && !is_excused(taint) && !taint.same_slot(&Taint::cordon()) {
                return Some(Pass::Exact(taint));
            }
        }
        Some(Pass::Broad)
    }

    /// Whether a pod gets past a barrier with the tolerations `new` that it did not with `old`.
    pub fn is_opened(&self, old: &[Toleration], new: &[Toleration]) -> bool {
        self.possible_barriers()
            .any(|barrier| Toleration::all(new, barrier) && !Toleration::all(old, barrier))
    }

    /// Whether the pod's own required affinity keeps it off these nodes.
    pub fn is_avoided_by(&self, pod: &Pod) -> bool {
        // An empty term matches no node.
        let avoids = |term: &NodeSelectorTerm| {
            term.is_empty() || term.match_expressions.contains(&self.elsewhere)
        };
        pod.spec.required_affinity().is_some_and(|required| required.terms.iter().all(avoids))
    }
}

/// Each taint of `barriers` once, and Dask's in both of its spellings.
fn taints_to_tolerate(barriers: &[Vec<Taint>]) -> Vec<Taint> {
    let mut taints = Vec::new();
    for taint in barriers.iter().flatten() {
        for spelling in once(taint.clone()).chain(taint.dask_twin()) {
            if !taints.contains(&spelling) {
                taints.push(spelling);
            }
        }
    }
    taints
}
