//! Workloads that can run only on the nodes that a command takes.

use super::ClusterSnapshot;
use crate::{
    k8s::{Node, Pod},
    pods::role,
    reservation::{Spec, StrangerPolicy},
    text,
};
use std::collections::{BTreeSet, HashSet};

impl ClusterSnapshot<'_> {
    /// `taken` pairs each node that is newly held with what it will be.
    pub(super) fn pinned(
        &self,
        name: &str,
        spec: &Spec,
        taken: &[(&Node, &Node)],
    ) -> Option<String> {
        let names: HashSet<_> = taken.iter().map(|(node, _)| node.name()).collect();
        let elsewhere: Vec<_> =
            self.nodes.iter().filter(|node| !names.contains(node.name())).collect();
        let steers = self.exemptions().filter(|_| spec.policy() != StrangerPolicy::Warn);
        let is_stranded = |pod: &Pod| {
            let volumes: Vec<_> =
                pod.claims().filter_map(|claim| self.volumes.get(&claim)).collect();
            // A pod's node is not its choice, and a template's is.
            let named = Some(&pod.spec.node_name)
                .filter(|name| !name.is_empty() && pod.meta.uid.is_empty());
            let suits = |node: &Node| {
                pod.spec.selects(node)
                    && named.is_none_or(|name| name == node.name())
                    && volumes.iter().all(|volume| volume.reaches(node))
            };
            let steered = steers.as_ref().is_some_and(|exempt| !exempt.covers(&pod.meta.namespace));
            let mut own = taken.iter().filter(|(before, _)| suits(before)).peekable();
            let is_choosy = || !self.nodes.iter().all(suits);
            !elsewhere.iter().any(|node| suits(node) && pod.tolerates(node))
                && own.peek().is_some()
                && is_choosy()
                && (steered || (named.is_none() && own.all(|(_, after)| !pod.tolerates(after))))
                && role(pod, Some(spec), &self.namespaces).blocks()
        };
        let templates = self.workloads.iter().filter_map(|(kind, workload)| {
            let mut pod = workload.template().clone();
            pod.meta.namespace.clone_from(&workload.meta.namespace);
            is_stranded(&pod).then(|| format!("{kind} {}", workload.meta.path()))
        });
        let lasting = self.pods.iter().filter(|pod| !pod.spec.runs_to_completion);
        let owners = lasting.filter(|pod| is_stranded(pod)).filter_map(|pod| {
            let (owner, hash) = (pod.meta.controller()?, pod.meta.labels.get("pod-template-hash"));
            let deployment = hash.and_then(|hash| owner.name.strip_suffix(hash)?.strip_suffix('-'));
            let (kind, name) =
                deployment.map_or((&*owner.kind, &*owner.name), |it| ("Deployment", it));
            Some(format!("{kind} {}/{name}", pod.meta.namespace))
        });
        text::listed(templates.chain(owners).collect::<BTreeSet<_>>(), 8).map(|stranded| format!(
            "{stranded} can run only on nodes of reservation {name}, which does not admit them. Running pods stay, and the next ones will be Pending. Move them first, or leave those nodes out."
        ))
    }
}
