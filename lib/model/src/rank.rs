//! Orders nodes by how much it would disrupt to empty them.

use crate::{
    blockers::{NodeReport, PodReport, Report},
    gpu,
    k8s::Node,
    words,
};
use serde::Serialize;

/// What emptying a node would cost. The fields are in order of weight.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Cost {
    pub protected_pods: usize,
    pub running_work: usize,
    pub gpus_held: i64,
    pub pods_losing_data: usize,
    pub cpu_millicores: i64,
    pub memory_bytes: i64,
}

#[derive(Debug, Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Ranked {
    pub name: String,
    /// An unknown node has no cost, comes last, and is never chosen.
    pub unknown: bool,
    #[serde(flatten)]
    pub cost: Option<Cost>,
    pub blocking_pods: Option<usize>,
    pub gpu_capacity: i64,
    /// Cordoned already.
    pub cordoned: bool,
    pub reasons: Vec<String>,
}

/// Least disruptive first, ties by name. `report` is of `nodes`, in the same order.
pub fn rank(nodes: &[Node], report: &Report) -> Vec<Ranked> {
    let mut ranked: Vec<_> =
        nodes.iter().zip(&report.nodes).map(|(node, report)| judge(node, report)).collect();
    ranked.sort_by(|a, b| (a.unknown, &a.cost, &a.name).cmp(&(b.unknown, &b.cost, &b.name)));
    ranked
}

fn judge(node: &Node, report: &NodeReport) -> Ranked {
    let (capacity, room) = (&node.status.capacity, &node.status.allocatable);
    let doubts = [
        (!node.status.ready, "it is not Ready"),
        (room.millicores() <= 0, "it reports no CPU"),
        (room.memory_bytes() <= 0, "it reports no memory"),
        (
            capacity.gpus().max(room.gpus()) == 0 && gpu::sign_on(node).is_some(),
            "it shows signs of GPUs, and reports none",
        ),
        (report.empty.is_none(), "its pods could not be listed"),
    ];
    let doubts: Vec<String> =
        doubts.into_iter().filter(|(holds, _)| *holds).map(|(_, why)| why.into()).collect();
    let count = |kind: &str| report.blocking().filter(|pod| pod.has(kind)).count();
    let sum = |of: fn(&PodReport) -> i64| report.blocking().map(of).fold(0, i64::saturating_add);
    let cost = doubts.is_empty().then(|| Cost {
        protected_pods: count("Protected"),
        running_work: count("EndsWork"),
        gpus_held: report.gpus(),
        pods_losing_data: report.blocking().filter(|pod| pod.loses_data()).count(),
        cpu_millicores: sum(|pod| pod.cpu_millicores),
        memory_bytes: sum(|pod| pod.memory_bytes),
    });
    let blocking = report.blocking().count();
    Ranked {
        name: report.name.clone(),
        unknown: cost.is_none(),
        blocking_pods: report.empty.map(|_| blocking),
        gpu_capacity: capacity.gpus(),
        cordoned: node.spec.unschedulable,
        reasons: cost.as_ref().map_or(doubts, |cost| cost.reasons(blocking)),
        cost,
    }
}

impl Cost {
    fn reasons(&self, blocking: usize) -> Vec<String> {
        let counted = [
            (self.protected_pods, "protected pod", ""),
            (self.running_work, "pod", " with running work"),
            (self.gpus_held as usize, "GPU", " held"),
            (self.pods_losing_data, "pod", " with data to lose"),
        ];
        let reasons = counted
            .into_iter()
            .filter(|(n, ..)| *n > 0)
            .map(|(n, noun, rest)| words::count(n, noun) + rest);
        let rest = match blocking {
            0 => "no pod to move".into(),
            n => {
                let (cpu, memory) = (
                    words::decimal(self.cpu_millicores as f64 / 1000.0),
                    words::bytes(self.memory_bytes),
                );
                format!(
                    "{} to move, asking for {cpu} CPU and {memory} memory",
                    words::count(n, "pod")
                )
            }
        };
        reasons.chain([rest]).collect()
    }
}
