//! Reservations arranged so that a review looks only at those that can concern its pod.

use crate::{
    k8s::{Namespaces, Pod, Requirement, Taint, Term, Toleration},
    pods::unfit,
    reservation::{Mode, Placement, Reservation, Reservations, Spec, StrangerPolicy, held_label},
};
use jiff::Timestamp;
use std::{
    collections::{BTreeMap, HashMap},
    iter::once,
    sync::Arc,
};

/// By reservation: each barrier that node records name, and on how many nodes.
pub type Recorded = BTreeMap<String, BTreeMap<Vec<Taint>, usize>>;

/// One reservation, as admission sees it.
#[derive(Debug)]
pub struct Gate {
    pub reservation: Arc<Reservation>,
    /// What an admitted pod gets tolerations for.
    pub taints: Vec<Taint>,
    /// The node affinity that selects its nodes.
    pub nodes: Vec<Requirement>,
    /// The node affinity that avoids them.
    pub elsewhere: Requirement,
    /// A pod that tolerates all of any one can reach some node. Nodes differ after an edit or a conflict.
    barriers: Vec<Vec<Taint>>,
    on_nodes: bool,
}

/// How a stranger's tolerations get it past a gate.
pub enum Pass<'a> {
    Broad,
    Exact(&'a Taint),
}

impl Gate {
    fn new(reservation: &Arc<Reservation>, recorded: &Recorded) -> Self {
        let (name, spec) = (reservation.name(), reservation.readable());
        let mut barriers: Vec<_> = spec.map(|spec| spec.barrier(name)).into_iter().collect();
        for barrier in recorded.get(name).into_iter().flat_map(BTreeMap::keys) {
            if !barrier.is_empty() && !barriers.contains(barrier) {
                barriers.push(barrier.clone());
            }
        }
        let mut taints = Vec::new();
        for taint in barriers.iter().flatten().flat_map(|it| once(it.clone()).chain(it.dask_twin()))
        {
            if spec.is_some_and(|spec| spec.mode == Mode::Dedicated) && !taints.contains(&taint) {
                taints.push(taint);
            }
        }
        let label = held_label(name);
        // An autoscaler's template for a pool at zero has the pool's labels, but not ours.
        let selector = spec.and_then(|spec| spec.nodes.followed());
        Self {
            nodes: selector.map_or_else(
                || vec![Requirement::new(&label, "Exists", &[])],
                |s| s.requirements(),
            ),
            elsewhere: Requirement::new(&label, "DoesNotExist", &[]),
            on_nodes: recorded.contains_key(name),
            reservation: reservation.clone(),
            taints,
            barriers,
        }
    }

    pub fn name(&self) -> &str {
        self.reservation.name()
    }

    pub fn spec(&self) -> Option<&Spec> {
        self.reservation.readable()
    }

    pub fn until_and_whom(&self, now: Timestamp) -> String {
        let unreadable = || {
            "It holds its nodes until it is mended. Contact: your cluster's administrators".into()
        };
        self.spec().map_or_else(unreadable, |spec| crate::text::inert(&spec.until_and_whom(now)))
    }

    /// Whether tolerations and steering apply: from its creation until it has left the last node.
    pub fn is_live(&self, now: Timestamp) -> bool {
        self.on_nodes || self.spec().is_some_and(|spec| !spec.has_ended(now))
    }

    /// Whether placement and denials apply.
    pub fn is_enforced(&self, now: Timestamp) -> bool {
        self.spec().map_or(self.on_nodes, |spec| spec.in_force(now))
    }

    /// An unreadable reservation steers: that keeps its nodes, and stops nobody's work.
    pub fn policy(&self) -> StrangerPolicy {
        self.spec().map_or(StrangerPolicy::Steer, Spec::policy)
    }

    /// How `tolerations` get past, if they do. An exact toleration of an `excused` taint counts as broad,
    /// and so does one of the cordon: it is of every cordon, and shows no wish for these nodes.
    pub fn pass(
        &self,
        tolerations: &[Toleration],
        excused: impl Fn(&Taint) -> bool,
    ) -> Option<Pass<'_>> {
        let tolerated = |barrier: &&Vec<Taint>| Toleration::all(tolerations, barrier);
        let mut passed = self.barriers.iter().filter(tolerated).flatten().peekable();
        passed.peek()?;
        let exact = |taint: &&Taint| {
            tolerations.iter().any(|t| t.is_exact() && t.tolerates(taint))
                && !excused(taint)
                && !taint.same_slot(&Taint::cordon())
        };
        Some(passed.find(exact).map_or(Pass::Broad, Pass::Exact))
    }

    /// Whether a pod gets past something with the tolerations `new` that it did not with `old`.
    pub fn is_opened(&self, old: &[Toleration], new: &[Toleration]) -> bool {
        self.barriers
            .iter()
            .any(|barrier| Toleration::all(new, barrier) && !Toleration::all(old, barrier))
    }

    /// Whether the pod's own required affinity keeps it off these nodes.
    pub fn is_avoided_by(&self, pod: &Pod) -> bool {
        let avoids =
            |term: &Term| term.is_empty() || term.match_expressions.contains(&self.elsewhere);
        pod.spec.required_affinity().is_some_and(|required| required.terms.iter().all(avoids))
    }
}

/// A gate that admits a pod, or lends to it.
pub struct Admission<'a> {
    pub gate: &'a Gate,
    pub placement: Placement,
    pub borrows: bool,
}

#[derive(Debug, Default)]
pub struct Gates {
    /// Sorted by name.
    all: Vec<Gate>,
    by_namespace: HashMap<String, Vec<usize>>,
    /// Gates with a rule whose namespaces cannot be listed.
    any_namespace: Vec<usize>,
    /// By a barrier's key, then its value.
    by_taint: HashMap<String, HashMap<String, Vec<usize>>>,
    /// Gates with a `lend` rule.
    lenders: Vec<usize>,
    pub reads_namespace_labels: bool,
}

impl Gates {
    pub fn new(reservations: &Reservations, recorded: &Recorded) -> Self {
        let mut gates = Self {
            reads_namespace_labels: reservations.reads_namespace_labels(),
            ..Self::default()
        };
        for (index, gate) in reservations.iter().map(|each| Gate::new(each, recorded)).enumerate() {
            for rule in gate.spec().into_iter().flat_map(|spec| &spec.admit) {
                if rule.namespaces.is_empty()
                    || rule.namespaces.iter().any(|glob| glob.ends_with('*'))
                {
                    gates.any_namespace.push(index);
                } else {
                    rule.namespaces.iter().for_each(|name| {
                        gates.by_namespace.entry(name.clone()).or_default().push(index)
                    });
                }
            }
            for Taint { key, value, .. } in gate.barriers.iter().flatten() {
                let values = gates.by_taint.entry(key.clone()).or_default();
                values.entry(value.clone()).or_default().push(index);
            }
            gates
                .lenders
                .extend(gate.spec().is_some_and(|it| !it.lend.is_empty()).then_some(index));
            gates.all.push(gate);
        }
        gates
    }

    pub fn iter(&self) -> impl Iterator<Item = &Gate> {
        self.all.iter()
    }

    pub fn get(&self, name: &str) -> Option<&Gate> {
        Some(&self.all[self.all.binary_search_by(|gate| gate.name().cmp(name)).ok()?])
    }

    fn live(&self, mut indices: Vec<usize>, now: Timestamp) -> impl Iterator<Item = &Gate> {
        indices.sort_unstable();
        indices.dedup();
        indices.into_iter().map(|index| &self.all[index]).filter(move |gate| gate.is_live(now))
    }

    /// The live gates that admit `pod`, or lend to it.
    pub fn admitting(
        &self,
        pod: &Pod,
        namespace: &Namespaces,
        now: Timestamp,
    ) -> Vec<Admission<'_>> {
        let named = self.by_namespace.get(&pod.meta.namespace).into_iter().flatten();
        let indices = named.chain(&self.any_namespace);
        let admission = |gate| {
            let (_, rule) = Gate::spec(gate)?.admits(pod, namespace)?;
            Some(Admission { gate, placement: rule.placement.unwrap_or_default(), borrows: false })
        };
        let mut all: Vec<_> =
            self.live(indices.copied().collect(), now).filter_map(admission).collect();
        if unfit(pod, true).is_none() {
            all.extend(self.lending(pod, namespace, now).map(|gate| Admission {
                gate,
                placement: Placement::Allow,
                borrows: true,
            }));
        }
        all
    }

    /// The live gates that do not admit `pod`, and would lend to it if it were fit.
    pub fn lending(
        &self,
        pod: &Pod,
        namespaces: &Namespaces,
        now: Timestamp,
    ) -> impl Iterator<Item = &Gate> {
        let lends =
            |spec: &Spec| spec.lends_to(pod, namespaces) && spec.admits(pod, namespaces).is_none();
        self.live(self.lenders.clone(), now).filter(move |gate| gate.spec().is_some_and(lends))
    }

    /// The live gates that do not admit a pod, and that its tolerations get it past.
    pub fn passed(
        &self,
        tolerations: &[Toleration],
        admitted: &[Admission],
        now: Timestamp,
    ) -> Vec<(&Gate, Pass<'_>)> {
        let mut indices = Vec::new();
        for toleration in
            tolerations.iter().filter(|each| matches!(each.effect.as_str(), "" | "NoSchedule"))
        {
            match self.by_taint.get(&toleration.key) {
                _ if toleration.key.is_empty() => {
                    indices = (0..self.all.len()).collect();
                    break;
                }
                Some(values) if toleration.is_exact() => {
                    indices.extend(values.get(&toleration.value).into_iter().flatten())
                }
                Some(values) => indices.extend(values.values().flatten()),
                None => {}
            }
        }
        let excused = |taint: &Taint| admitted.iter().any(|own| own.gate.taints.contains(taint));
        let strange = |gate: &&Gate| !admitted.iter().any(|own| own.gate.name() == gate.name());
        self.live(indices, now)
            .filter(strange)
            .filter_map(|gate| Some((gate, gate.pass(tolerations, excused)?)))
            .collect()
    }
}
