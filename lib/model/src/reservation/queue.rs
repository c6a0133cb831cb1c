//! A reservation's own queue in Kueue, and the edits that Kueue cannot follow.

use super::{Mode, Spec, schema};
use crate::{
    Invalid, invalid,
    k8s::{Taint, Toleration, is_dns_name},
    quoted,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A ResourceFlavor has room for no more.
const MOST_TOLERATIONS: usize = 8;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[schemars(transform = schema::queue)]
pub struct Queue {
    /// One of Kueue's Topology objects, for topology-aware scheduling. It cannot be changed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub topology: Option<String>,
}

impl Spec {
    /// What the queue's ResourceFlavor gives to each job of the reservation called `name`.
    pub fn queue_tolerations(&self, name: &str) -> Vec<Toleration> {
        let mut taints = self.barrier(name);
        // A node gets this one where someone else's taint has the key of one of the spec's.
        let fallback = Taint::reserved(name);
        if !taints.contains(&fallback) && taints.len() < MOST_TOLERATIONS {
            taints.push(fallback);
        }
        taints.iter().map(Toleration::of).collect()
    }

    /// Refuses a queue that Kueue could not have, or could not change from the `old` one.
    pub fn check_queue(&self, name: &str, old: Option<&Self>) -> Result<(), Invalid> {
        let Some(queue) = &self.queue else { return Ok(()) };
        if self.mode == Mode::Closed {
            invalid!("a queue is for a Dedicated reservation, since a Closed one admits nobody");
        }
        if name == "default" {
            invalid!(
                "a queue called default would capture every job of its namespaces: give the \
                 reservation another name"
            );
        }
        if !self.nodes.is_by_name() {
            invalid!(
                "a queue needs nodes by name or by amount, since its quota is their size: give \
                 --nodes, or add --gpus or --count to the selector"
            );
        }
        if self.taints.len() > MOST_TOLERATIONS {
            invalid!(
                "Kueue gives a job at most {MOST_TOLERATIONS} tolerations, and this has {} \
                 taints: drop some, or do without the queue",
                self.taints.len()
            );
        }
        if let Some(topology) = queue.topology.as_ref().filter(|it| !is_dns_name(it)) {
            invalid!("{} is not a Topology's name: see `kubectl get topologies`", quoted(topology));
        }
        old.map_or(Ok(()), |old| self.check_queue_edit(name, queue, old))
    }

    fn check_queue_edit(&self, name: &str, queue: &Queue, old: &Self) -> Result<(), Invalid> {
        let Some(old_queue) = &old.queue else { return Ok(()) };
        let remedy = format!(
            "take the queue away with `kubectl reserve taint {name} --queue=false`, and then ask \
             for a new one"
        );
        if old_queue.topology != queue.topology {
            invalid!("Kueue cannot change the topology of a queue: {remedy}");
        }
        if queue.topology.is_some() && old.taints != self.taints {
            invalid!("Kueue cannot change the tolerations of a queue with a topology: {remedy}");
        }
        Ok(())
    }
}
