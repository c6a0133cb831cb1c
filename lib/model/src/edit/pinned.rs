//! Workloads that can run only on the nodes that a command takes.

use super::ClusterSnapshot;
use crate::{
    k8s::{Node, Pod, Toleration},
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
        let tolerates = |pod: &Pod, node: &Node| {
            node.barriers().iter().all(|taint| Toleration::any(&pod.spec.tolerations, taint))
        };
        let steers = self
            .webhook
            .as_ref()
            .ok()
            .and_then(Option::as_ref)
            .filter(|_| spec.policy() != StrangerPolicy::Warn)
            .map(|webhook| webhook.exemptions());
        let is_stranded = |pod: &Pod| {
            let claims = pod.claims().map(|claim| format!("{}/{claim}", pod.meta.namespace));
            let volumes: Vec<_> = claims.filter_map(|claim| self.volumes.get(&claim)).collect();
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
            !elsewhere.iter().any(|node| suits(node) && tolerates(pod, node))
                && own.peek().is_some()
                && is_choosy()
                && (steered || (named.is_none() && own.all(|(_, after)| !tolerates(pod, after))))
                && role(pod, Some(spec), &self.namespaces).blocks()
        };
        let templates = self.workloads.iter().filter_map(|(kind, workload)| {
            let mut pod = workload.template().clone();
            pod.meta.namespace.clone_from(&workload.meta.namespace);
            is_stranded(&pod).then(|| format!("{kind} {}", workload.meta.path()))
        });
        let owners = self
            .pods
            .iter()
            .filter(|pod| !pod.spec.runs_to_completion && is_stranded(pod))
            .filter_map(|pod| {
                let (owner, namespace) = (pod.meta.controller()?, &pod.meta.namespace);
                let deployment = pod
                    .meta
                    .labels
                    .get("pod-template-hash")
                    .and_then(|hash| owner.name.strip_suffix(hash)?.strip_suffix('-'));
                Some(
                    deployment
                        .map_or(format!("{} {namespace}/{}", owner.kind, owner.name), |name| {
                            format!("Deployment {namespace}/{name}")
                        }),
                )
            });
        let stranded: BTreeSet<_> = templates.chain(owners).collect();
        (!stranded.is_empty()).then(|| format!(
            "{} can run only on nodes of reservation {name}, which does not admit them. Running pods stay, and the next ones will be Pending. Move them first, or leave those nodes out.",
            text::some(stranded, 8)
        ))
    }
}
