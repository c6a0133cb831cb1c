//! Why a pod is without a node, where a reservation is the cause.

use super::{Index, PodRequest, gates::Gate};
use crate::{
    k8s::{Labels, Meta, Pod, Toleration},
    reservation::{HELD_PREFIX, Mode, StrangerPolicy},
    text::{self, Trouble},
};
use jiff::Timestamp;
use serde_json::{Value, json};
use std::collections::BTreeSet;

/// What stands between an unscheduled pod and a node.
#[derive(Debug, Clone, PartialEq)]
pub enum Lack {
    /// It is admitted, and older than the reservation or made while the webhook was down.
    Tolerations(Vec<Toleration>),
    /// The same, but they would also open the nodes of a reservation that ends before its own starts.
    Deferred,
    /// The same, but they would also open another reservation's nodes, and it is too late to steer it.
    Unsteered,
    /// It requires the label of this reservation, which has ended or is gone.
    Ended(String),
    /// It is a stranger, and can run only on nodes that this reservation holds.
    Pinned(String),
}

impl Index {
    pub fn lack(&self, pod: &Pod, now: Timestamp) -> Option<Lack> {
        if !pod.spec.node_name.is_empty()
            || pod.meta.deletion_timestamp.is_some()
            || pod.is_bystander()
        {
            return None;
        }
        if let Some(name) = self.ended_requirement(pod, now) {
            return Some(Lack::Ended(name.into()));
        }
        let missed = self.mutate(&PodRequest::anonymous(pod, now)).tolerations;
        if missed.is_empty() {
            return None;
        }
        let (old, admitted) =
            (&pod.spec.tolerations, self.gates.admitting(pod, &self.namespaces, now));
        let new = [&old[..], &missed].concat();
        let mut opened = self.gates.passed(&new, &admitted, now);
        opened.retain(|(gate, _)| {
            gate.policy() != StrangerPolicy::Warn
                && gate.is_opened(old, &new)
                && !gate.is_avoided_by(pod)
        });
        let starts = admitted.iter().filter_map(|own| Some(own.gate.spec()?.first_moment(now)));
        let start = starts.min().unwrap_or(now);
        let ends_first = |gate: &Gate| gate.spec().is_some_and(|spec| spec.has_ended(start));
        Some(match () {
            _ if opened.is_empty() => Lack::Tolerations(missed),
            _ if opened.iter().all(|(gate, _)| ends_first(gate)) => Lack::Deferred,
            _ => Lack::Unsteered,
        })
    }

    /// [`Self::lack`], and also what takes a look at every node to tell.
    pub fn diagnose(&self, pod: &Pod, now: Timestamp) -> Option<Lack> {
        let waits = pod.spec.node_name.is_empty()
            && pod.meta.deletion_timestamp.is_none()
            && !pod.is_finished();
        self.lack(pod, now).or_else(|| {
            waits.then(|| self.sole_holder(pod, now))?.map(|gate| Lack::Pinned(gate.name().into()))
        })
    }

    pub(super) fn ended_requirement<'a>(&self, pod: &'a Pod, now: Timestamp) -> Option<&'a str> {
        let has_ended = |gate: &Gate| gate.spec().is_some_and(|spec| spec.has_ended(now));
        crate::reservation::required_holder(pod, |name| self.gates.get(name).is_none_or(has_ended))
    }

    /// The reservation that keeps `pod` off the nodes that it has chosen, if it has chosen no other.
    fn sole_holder(&self, pod: &Pod, now: Timestamp) -> Option<&Gate> {
        let mut own = pod.spec.clone();
        let required =
            own.affinity.as_mut().and_then(|all| all.node_affinity.as_mut()?.required.as_mut());
        for term in required.into_iter().flat_map(|required| &mut required.terms) {
            // Steering is undone by making it true, since a term that is emptied matches nothing.
            term.match_expressions
                .iter_mut()
                .filter(|each| each.key.starts_with(HELD_PREFIX) && each.operator == "DoesNotExist")
                .for_each(|each| each.key.clear());
        }
        let (mut holder, mut chosen) = (None, 0);
        for node in self.nodes().filter(|node| own.selects(node)) {
            let keeps_off = |gate: &&Gate| {
                gate.is_avoided_by(pod) || gate.pass(&own.tolerations, |_| true).is_none()
            };
            holder = holder.or(Some(self.barring(pod, node.name(), now).find(keeps_off)?));
            chosen += 1;
        }
        holder.filter(|_| chosen < self.nodes().count())
    }

    /// Changes whenever a pod that had to wait for its tolerations might be given them.
    pub fn gates_version(&self, now: Timestamp) -> (usize, usize) {
        let live = self.gates.iter().filter(|gate| gate.is_live(now));
        live.fold((0, 0), |(gates, taints), gate| (gates + 1, taints + gate.taints.len()))
    }

    /// Whether what was refused would be refused again, for all that its namespace tells.
    pub fn still_refuses(&self, reservation: &str, refused: &Refused, now: Timestamp) -> bool {
        let pod = Pod::of_namespace(&refused.namespace);
        !self.exemptions.covers(&refused.namespace)
            && self.barring(&pod, &refused.node, now).any(|gate| gate.name() == reservation)
    }

    /// How to let in the `namespaces` of pods that can run only on the nodes of `reservation`.
    pub fn way_in(&self, reservation: &str, namespaces: Vec<String>) -> String {
        match self.gates.get(reservation).and_then(Gate::spec).map(|spec| spec.mode) {
            Some(Mode::Dedicated) => format!(
                "If they are helpers that admitted pods need, run `{}`, and delete the Pending ones so that they are made again.",
                text::Command::LetIn(reservation.into(), namespaces)
            ),
            _ => "If they must run there, add their namespace to the chart's exemptNamespaces."
                .into(),
        }
    }
}

/// A pod that was refused, and could run nowhere else. It is kept in an Event on the reservation.
#[derive(Debug, Clone, PartialEq, derive_more::Display)]
#[display("{namespace}/{pod} was refused, and can run only on {node}")]
pub struct Refused {
    pub namespace: String,
    pub pod: String,
    pub node: String,
}

const KEYS: [&str; 3] =
    ["nodereserve.dev/namespace", "nodereserve.dev/pod", "nodereserve.dev/node"];

impl Refused {
    pub const REASON: &str = "PinnedPodRefused";

    pub fn annotations(&self) -> Value {
        json!({KEYS[0]: self.namespace, KEYS[1]: self.pod, KEYS[2]: self.node})
    }

    /// Whoever may write Events can write these, and the namespace goes into a command.
    pub fn from_annotations(annotations: &Labels) -> Option<Self> {
        let [namespace, pod, node] = KEYS.map(|key| annotations.get(key).map(String::from));
        Some(Self {
            namespace: namespace.filter(|name| crate::k8s::is_dns_label(name))?,
            pod: pod?,
            node: node?,
        })
    }
}

/// The pods that reservations keep from running, as `status` and `doctor` report them.
#[derive(Debug, Default)]
pub struct Stuck {
    pub pending: Vec<(Meta, Lack)>,
    /// By reservation.
    pub refused: Vec<(String, Refused)>,
}

impl Stuck {
    pub fn those(&self, test: impl Fn(&Lack) -> bool) -> impl Iterator<Item = &Meta> {
        self.pending.iter().filter(move |(_, lack)| test(lack)).map(|(pod, _)| pod)
    }

    /// Strangers that can run only on the nodes of `reservation`.
    pub fn pinned(&self, reservation: &str, index: &Index) -> Option<Trouble> {
        let pending: Vec<_> =
            self.those(|lack| matches!(lack, Lack::Pinned(name) if name == reservation)).collect();
        let refused =
            self.refused.iter().filter(|(name, _)| name == reservation).map(|(_, refused)| refused);
        let namespaces = pending.iter().map(|pod| &pod.namespace);
        let namespaces: BTreeSet<_> =
            namespaces.chain(refused.clone().map(|it| &it.namespace)).cloned().collect();
        let refused =
            refused.map(|it| format!("{}/{} (refused on {})", it.namespace, it.pod, it.node));
        let pods = pending.iter().map(|pod| format!("{} (Pending)", pod.path())).chain(refused);
        text::listed(pods, 5).map(|pods| Trouble {
            detail: format!("These pods can run only on its nodes, and are not admitted: {pods}."),
            remedy: index.way_in(reservation, namespaces.into_iter().collect()),
        })
    }

    /// Pods that require the nodes of a reservation that is over, and whose name `is_meant`.
    pub fn outlived(&self, is_meant: impl Fn(&str) -> bool) -> Option<Trouble> {
        let pods = self.those(|lack| matches!(lack, Lack::Ended(name) if is_meant(name)));
        text::listed(pods.map(Meta::path), 5).map(|pods| Trouble {
            detail: format!("These pods Require the nodes of a reservation that has ended, and can never be scheduled: {pods}."),
            remedy: "Delete them, so that they are made again.".into(),
        })
    }
}
