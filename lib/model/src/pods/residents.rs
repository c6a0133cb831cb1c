//! The pods on a set of nodes, and the report on them.

use super::{Context, Load, NodeReport, PodReport, Report, people, together::JointFindings};
use crate::k8s::{Node, Pod};
use jiff::Timestamp;
use std::collections::HashMap;

/// The pods of some nodes, taken in as pages of a list arrive.
///
/// Most pods on a node are DaemonSets', and need no context: they are reduced to their report at once.
#[derive(Debug, Default)]
pub struct Residents {
    nodes: HashMap<String, NodePods>,
    /// For every node of which a pod was seen, also outside the set.
    pub loads: HashMap<String, Load>,
}

#[derive(Debug, Default)]
struct NodePods {
    /// Those that needed no context.
    examined: Vec<PodReport>,
    kept: Vec<Pod>,
}

impl Residents {
    /// Declares that the pods of `node` are being listed. Any other node is unknown.
    pub fn expect(&mut self, node: &str) {
        self.nodes.entry(node.into()).or_default();
        self.loads.entry(node.into()).or_default();
    }

    /// Takes back [`Self::expect`], when the list failed part of the way.
    pub fn forget(&mut self, node: &str) {
        self.nodes.remove(node);
        self.loads.remove(node);
    }

    pub fn add(&mut self, mut pod: Pod, now: Timestamp) {
        self.loads.entry(pod.spec.node_name.clone()).or_default().add(&pod);
        let Some(on_node) = self.nodes.get_mut(&pod.spec.node_name) else { return };
        if pod.is_bystander() && pod.spec.resource_claims.is_empty() {
            on_node.examined.push(Context::new(now).examine(&pod, None, &Default::default()));
        } else {
            // A list is sorted by name, so pods of one template come close together.
            let recent = on_node.kept.iter().rev().take(4);
            pod.spec.share_with(recent.map(|other| &other.spec));
            on_node.kept.push(pod);
        }
    }

    fn kept(&self) -> impl Iterator<Item = &Pod> {
        self.nodes.values().flat_map(|pods| &pods.kept)
    }

    /// The pods that may block, in a stable order.
    pub fn movable(&self) -> Vec<&Pod> {
        let mut pods: Vec<_> = self.kept().filter(|pod| !pod.is_bystander()).collect();
        pods.sort_unstable_by_key(|pod| (&pod.meta.namespace, &pod.meta.name));
        pods
    }

    /// The pods that have a ResourceClaim, which may be for a GPU.
    pub fn claiming(&self) -> Vec<&Pod> {
        self.kept().filter(|pod| !pod.spec.resource_claims.is_empty()).collect()
    }

    /// The pods of `node` that may block; `None` if they are unknown.
    pub fn on(&self, node: &str) -> Option<&[Pod]> {
        self.nodes.get(node).map(|pods| pods.kept.as_slice())
    }
}

impl Context {
    pub fn report(self, nodes: &[Node], mut residents: Residents) -> Report {
        let mut blocking = residents.movable();
        blocking.retain(|pod| self.blocks(pod));
        let joint = JointFindings::of(&blocking, &self.budgets, &self.jobs);

        let mut reports = Vec::with_capacity(nodes.len());
        for node in nodes {
            let pods = residents.nodes.remove(node.name());
            let examined = pods.map(|pods| self.examine_all(pods, node, &joint));
            reports.push(NodeReport::new(node, examined));
        }
        Report {
            nodes: reports,
            reservation: self.reservation.as_ref().map(|reservation| reservation.name().into()),
            observed_at: self.now,
            incomplete: self.incomplete,
        }
    }

    fn examine_all(&self, pods: NodePods, node: &Node, joint: &JointFindings) -> Vec<PodReport> {
        let mut reports = pods.examined;
        reports.reserve_exact(pods.kept.len());
        reports.extend(pods.kept.iter().map(|pod| self.examine(pod, Some(node), joint)));
        for report in reports.iter_mut().filter(|report| report.contact.is_none()) {
            report.contact = self.namespace_owner(&report.namespace);
        }
        reports
    }

    pub(super) fn namespace_owner(&self, namespace: &str) -> Option<String> {
        people::namespace_owner(&self.namespaces.get(namespace)?.meta, &self.owner_keys)
    }
}
