//! An estimate of which pods would find no other node: first fit, by requests, selectors and taints.

use crate::k8s::{Node, Pod, Resources, Toleration};
use std::collections::{HashMap, HashSet};

/// What the unfinished pods of one node ask for.
#[derive(Debug, Clone, Default)]
pub struct Load {
    pub pods: i64,
    pub requests: Resources,
    /// The part of `requests` that would have to move if the node were emptied.
    pub movable: Resources,
}

impl Load {
    pub fn add(&mut self, pod: &Pod) {
        if !pod.is_finished() {
            let requests = pod.effective_requests();
            self.pods += 1;
            self.requests.add(&requests);
            if !pod.is_bystander() {
                self.movable.add(&requests);
            }
        }
    }

    fn has_room(&self, node: &Node, wanted: &Resources) -> bool {
        let (room, used) = (&node.status.allocatable, &self.requests);
        let fits =
            |wanted: i64, used: i64, room: i64| wanted == 0 || used.saturating_add(wanted) <= room;
        fits(1, self.pods, room.pods.unwrap_or_default().units())
            && fits(wanted.millicores(), used.millicores(), room.millicores())
            && fits(wanted.memory_bytes(), used.memory_bytes(), room.memory_bytes())
            && wanted
                .accelerators
                .iter()
                .all(|(name, n)| fits(*n, used.accelerator(name), room.accelerator(name)))
    }
}

/// The UIDs of the pods whose replacements fit on none of `others`, and the nodes whose load the
/// estimate had to assume. An unread node counts as idle, so a pod is never wrongly called homeless.
pub fn homeless<'a>(
    pods: &[&Pod],
    others: &[&'a Node],
    loads: &HashMap<String, Load>,
) -> (HashSet<String>, Vec<&'a str>) {
    let known = |node: &'a Node| {
        (node, node.barriers(), loads.get(node.name()).cloned().unwrap_or_default(), false)
    };
    let mut nodes: Vec<_> =
        others.iter().copied().filter(|node| node.status.ready).map(known).collect();
    let mut homeless = HashSet::new();
    for pod in pods
        .iter()
        .filter(|pod| pod.meta.controller().is_some() && pod.meta.deletion_timestamp.is_none())
    {
        let wanted = pod.effective_requests();
        let home = nodes.iter_mut().find(|(node, barriers, load, _)| {
            load.has_room(node, &wanted)
                && barriers.iter().all(|taint| Toleration::any(&pod.spec.tolerations, taint))
                && pod.spec.selects(node)
        });
        match home {
            Some((_, _, load, used)) => {
                load.add(pod);
                *used = true;
            }
            None => _ = homeless.insert(pod.meta.uid.clone()),
        }
    }
    let assumed = nodes.iter().filter(|(node, .., used)| *used && !loads.contains_key(node.name()));
    (homeless, assumed.map(|(node, ..)| node.name()).collect())
}
