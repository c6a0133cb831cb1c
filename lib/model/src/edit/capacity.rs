//! How much room a reservation leaves for everyone else.

use crate::{
    k8s::{Namespaces, Node, Pod, Resources},
    pods::{Role, role},
    reservation::Spec,
    text,
};
use serde::Serialize;

use super::Assessment;

/// Nodes that an ordinary pod can be scheduled on, and what they offer.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Capacity {
    pub nodes: usize,
    pub cpu_millicores: i64,
    pub memory_bytes: i64,
    pub gpus: i64,
}

impl Capacity {
    pub(super) fn of<'a>(nodes: impl Iterator<Item = &'a Node>) -> Self {
        let (mut sum, mut gpus) = (Resources::default(), 0i64);
        let add = |node: &&Node| {
            sum.add(&node.status.allocatable);
            gpus = gpus.saturating_add(node.status.allocatable.gpus());
        };
        let nodes = nodes.inspect(add).count();
        Self { nodes, cpu_millicores: sum.millicores(), memory_bytes: sum.memory_bytes(), gpus }
    }
}

impl Assessment {
    /// The open nodes whose pods must be read in order to tell whether enough room is left: none for
    /// a small change, and an even sample of a large cluster.
    pub fn room_sample(&self) -> Vec<&str> {
        const SAMPLE: usize = 24;
        let (before, after) = (&self.open_before, &self.open_after);
        let shrinks = |before: i64, after: i64| (after as f64) < before as f64 * 0.95;
        let matters = after.nodes > 0
            && (shrinks(before.cpu_millicores, after.cpu_millicores)
                || shrinks(before.memory_bytes, after.memory_bytes));
        let step = self.open.len().div_ceil(SAMPLE).max(1);
        self.open.iter().step_by(step).map(String::as_str).filter(|_| matters).collect()
    }

    /// Warns if the pods now on open nodes would nearly fill the nodes that stay open. `sample` has the
    /// pods of some of the former, by node.
    pub fn weigh_room(&mut self, sample: &[Vec<Pod>], spec: &Spec, namespaces: &Namespaces) {
        let (mut movable, mut fixed) = (Resources::default(), Resources::default());
        for pod in sample.iter().flatten().filter(|pod| !pod.is_finished()) {
            match role(pod, Some(spec), namespaces) {
                Role::Agent => fixed.add(&pod.effective_requests()),
                Role::Admitted if self.members.contains(&pod.spec.node_name) => {}
                _ => movable.add(&pod.effective_requests()),
            }
        }
        let share = |of: fn(&Resources) -> i64, room: i64| {
            let asked = of(&movable) as f64 * self.open_before.nodes as f64
                + of(&fixed) as f64 * self.open_after.nodes as f64;
            asked / sample.len().max(1) as f64 / room.max(1) as f64
        };
        let cpu = share(Resources::millicores, self.open_after.cpu_millicores);
        let memory = share(Resources::memory_bytes, self.open_after.memory_bytes);
        let (share, what) = if cpu >= memory { (cpu, "CPU") } else { (memory, "memory") };
        if share > 0.85 {
            self.warnings.push(format!(
                "Too little room is left: today's pods ask for about {:.0}% of the {what} on the {} that would stay open. Reserve fewer nodes, or add some.",
                share * 100.0,
                text::count(self.open_after.nodes, "node"),
            ));
        }
    }
}
