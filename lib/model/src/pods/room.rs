//! An estimate of which pods would find no other node: first fit, through the scheduler's filters.

use super::neighbours::Neighbours;
use crate::k8s::{
    CsiNode, Namespaces, Node, PersistentVolume, Pod, Port, ResourceClaim, Resources, StorageClass,
    Toleration,
};
use std::collections::{HashMap, HashSet};

/// What the unfinished pods of one node take of it.
#[derive(Debug, Clone, Default)]
pub struct Load {
    pub pods: i64,
    pub requests: Resources,
    ports: Vec<Port>,
    /// As `namespace/name`.
    claims: HashSet<String>,
}

impl Load {
    pub fn add(&mut self, pod: &Pod) {
        if !pod.is_finished() {
            self.take(pod, &pod.effective_requests());
        }
    }

    fn take(&mut self, pod: &Pod, requests: &Resources) {
        self.pods += 1;
        self.requests.add(requests);
        self.ports.extend(pod.spec.host_ports().cloned());
        let ephemeral = pod.spec.volumes.iter().filter(|volume| volume.ephemeral.is_some());
        let made = ephemeral.map(|volume| format!("{}-{}", pod.meta.path(), volume.name));
        self.claims.extend(pod.claims().chain(made));
    }

    fn has_room(&self, node: &Node, wanted: &Resources) -> bool {
        let (room, used) = (&node.status.allocatable, &self.requests);
        let fits =
            |wanted: i64, used: i64, room: i64| wanted == 0 || used.saturating_add(wanted) <= room;
        fits(1, self.pods, room.pods.unwrap_or_default().units())
            && fits(wanted.millicores(), used.millicores(), room.millicores())
            && fits(wanted.memory_bytes(), used.memory_bytes(), room.memory_bytes())
            && wanted.extended().all(|(name, n)| fits(n, used.amount(name), room.amount(name)))
    }
}

/// What the filters read. Whatever is left out gives a pod the benefit of the doubt.
#[derive(Clone, Copy)]
pub struct Room<'a> {
    /// The nodes that are being emptied.
    pub leaving: &'a [Node],
    pub others: &'a [Node],
    /// By the `namespace/name` of their claims.
    pub volumes: &'a HashMap<String, PersistentVolume>,
    pub classes: &'a [StorageClass],
    pub csi_nodes: &'a [CsiNode],
    pub resource_claims: &'a [ResourceClaim],
    pub namespaces: &'a Namespaces,
    /// Every pod that the pod affinity or spread of a moving pod can concern.
    pub neighbours: Option<&'a [Pod]>,
}

impl<'a> Room<'a> {
    /// The UIDs of the pods whose replacements fit on no other node, and the nodes whose load the
    /// estimate had to assume. An unread node counts as idle, so a pod is never wrongly named.
    pub fn unschedulable(
        &self,
        pods: &[&'a Pod],
        loads: &HashMap<String, Load>,
    ) -> (HashSet<String>, Vec<&'a str>) {
        let known = |node: &'a Node| {
            (node, node.barriers(), loads.get(node.name()).cloned().unwrap_or_default(), false)
        };
        let mut nodes: Vec<_> =
            self.others.iter().filter(|node| node.status.conditions.ready).map(known).collect();
        let (mut unschedulable, mut neighbours) = (HashSet::new(), Neighbours::new(self, pods));
        let homes: HashMap<_, _> = self.leaving.iter().map(|node| (node.name(), node)).collect();
        for pod in pods
            .iter()
            .filter(|pod| pod.meta.controller().is_some() && pod.meta.deletion_timestamp.is_none())
        {
            let mut wanted = pod.requests();
            let own = homes
                .get(pod.spec.node_name.as_str())
                .map(|node| &node.status.allocatable)
                .filter(|own| own.cpu.is_some());
            let needs_gpu = wanted.gpus() > 0 && own.is_some_and(|own| own.gpus() > 0);
            // What it runs with though its node does not offer it is counted by a scheduler of its own.
            for list in [&mut wanted.accelerators, &mut wanted.others] {
                list.retain(|(name, _)| {
                    own.is_none_or(|own| own.extended().any(|(offered, _)| offered == name))
                });
            }
            let claims: Vec<_> =
                self.resource_claims.iter().filter(|claim| claim.is_reserved_for(pod)).collect();
            let company = neighbours.of(pod);
            let home = nodes.iter_mut().find(|(node, barriers, load, _)| {
                load.has_room(node, &wanted)
                    && (!needs_gpu || node.status.allocatable.gpus() > 0)
                    && Toleration::all(&pod.spec.tolerations, barriers)
                    && pod.spec.selects(node)
                    && !pod
                        .spec
                        .host_ports()
                        .any(|it| load.ports.iter().any(|port| port.clashes(it)))
                    && self.storage_allows(pod, node, load)
                    && claims.iter().all(|claim| claim.reaches(node))
                    && company.allows(node)
            });
            match home {
                Some((node, _, load, used)) => {
                    load.take(pod, &wanted);
                    neighbours.place(pod, node);
                    *used = true;
                }
                None => _ = unschedulable.insert(pod.meta.uid.clone()),
            }
        }
        let assumed =
            nodes.iter().filter(|(node, .., used)| *used && !loads.contains_key(node.name()));
        (unschedulable, assumed.map(|(node, ..)| node.name()).collect())
    }

    fn storage_allows(&self, pod: &Pod, node: &Node, load: &Load) -> bool {
        let bound: HashMap<_, _> =
            pod.claims().filter_map(|claim| self.volumes.get_key_value(&claim)).collect();
        let ephemeral = pod.spec.volumes.iter().flat_map(|volume| &volume.ephemeral);
        let made: Vec<_> = ephemeral.filter_map(|claim| claim.class(self.classes)).collect();
        let unattached = bound.iter().filter(|(claim, _)| !load.claims.contains(**claim));
        let drivers: Vec<_> = unattached
            .filter_map(|(_, volume)| volume.driver())
            .chain(made.iter().map(|class| class.provisioner.as_str()))
            .collect();
        let attachable = |driver: &&str| {
            let attached = load.claims.iter().filter_map(|claim| self.volumes.get(claim)?.driver());
            let csi_node = self.csi_nodes.iter().find(|each| each.meta.name == node.name());
            csi_node.and_then(|each| each.limit(driver)).is_none_or(|limit| {
                attached.chain(drivers.iter().copied()).filter(|other| other == driver).count()
                    <= limit
            })
        };
        bound.values().all(|volume| volume.reaches(node))
            && made.iter().all(|class| class.reaches(node))
            && drivers.iter().all(attachable)
    }
}
