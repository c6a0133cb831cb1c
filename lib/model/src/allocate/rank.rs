//! Orders nodes by how much it would disrupt to empty them.

use crate::{
    Invalid, gpu,
    k8s::{Lifetime, Node},
    pods::{FindingKind, NodeReport, PodReport, Report},
    text,
};
use serde::Serialize;
use std::str::FromStr;
use strum::VariantArray;

/// What nodes are compared by, in the default order of weight.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display, VariantArray)]
#[strum(serialize_all = "kebab-case")]
pub enum SortKey {
    Protected,
    WorkGpus,
    Work,
    Gpus,
    Data,
    Cpu,
    Memory,
}

impl SortKey {
    /// `first`, then the others as they are by default.
    pub fn order(first: &[Self]) -> Vec<Self> {
        let mut keys = Self::VARIANTS.to_vec();
        keys.sort_by_key(|key| first.iter().position(|given| given == key).unwrap_or(usize::MAX));
        keys
    }

    pub fn of(self, cost: &Cost) -> i64 {
        match self {
            Self::Protected => cost.protected_pods as i64,
            Self::WorkGpus => cost.gpus_held_by_work,
            Self::Work => cost.running_work as i64,
            Self::Gpus => cost.gpus_held,
            Self::Data => cost.pods_losing_data as i64,
            Self::Cpu => cost.cpu_millicores,
            Self::Memory => cost.memory_bytes,
        }
    }
}

impl FromStr for SortKey {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        text::one_of("cannot sort by", text)
    }
}

/// What emptying a node would cost.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Cost {
    pub protected_pods: usize,
    pub gpus_held_by_work: i64,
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
    /// Why it is never chosen, if another tool is taking it away.
    pub leaving: Option<String>,
    /// A taint that may be another tool's passing mark. Such a node comes after the sound ones.
    pub doubtful_taint: Option<String>,
    pub reasons: Vec<String>,
}

impl Ranked {
    pub fn can_be_chosen(&self) -> bool {
        !self.unknown && self.leaving.is_none()
    }
}

/// Least disruptive first, ties by name. `report` is of `nodes`, in the same order.
pub fn rank(nodes: &[Node], report: &Report, sort_by: &[SortKey]) -> Vec<Ranked> {
    let mut ranked: Vec<_> =
        nodes.iter().zip(&report.nodes).map(|(node, report)| judge(node, report)).collect();
    let keys = SortKey::order(sort_by);
    ranked.sort_by_cached_key(|node| {
        let figures: Vec<_> =
            node.cost.iter().flat_map(|cost| keys.iter().map(|key| key.of(cost))).collect();
        let doubts = (node.unknown, node.leaving.is_some(), node.doubtful_taint.is_some());
        (doubts, figures, node.name.clone())
    });
    ranked
}

fn judge(node: &Node, report: &NodeReport) -> Ranked {
    let (capacity, room) = (&node.status.capacity, &node.status.allocatable);
    let doubts = [
        (!node.status.conditions.ready, "it is not Ready"),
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
    let count = |kind| report.blocking().filter(|pod| pod.has(kind)).count();
    let sum = |of: fn(&PodReport) -> i64| report.blocking().map(of).fold(0, i64::saturating_add);
    let cost = doubts.is_empty().then(|| Cost {
        protected_pods: count(FindingKind::Protected),
        gpus_held_by_work: sum(|pod| if pod.has(FindingKind::EndsWork) { pod.gpus } else { 0 }),
        running_work: count(FindingKind::EndsWork),
        gpus_held: report.gpus(),
        pods_losing_data: report.blocking().filter(|pod| pod.loses_data()).count(),
        cpu_millicores: sum(|pod| pod.cpu_millicores),
        memory_bytes: sum(|pod| pod.memory_bytes),
    });
    let (blocking, leaving) = (report.blocking().count(), node.departure());
    let mut repelling = node.spec.taints.iter().filter(|taint| taint.repels());
    let doubtful = repelling.find(|taint| node.lifetime(taint) == Lifetime::Doubtful);
    let marks = leaving.iter().map(|why| format!("being taken away: {why}")).chain(
        doubtful.map(|taint| format!("the taint {taint} may be another tool's passing mark")),
    );
    Ranked {
        name: report.name.clone(),
        unknown: cost.is_none(),
        blocking_pods: report.empty.map(|_| blocking),
        gpu_capacity: capacity.gpus(),
        cordoned: node.spec.unschedulable,
        reasons: marks.chain(cost.as_ref().map_or(doubts, |cost| cost.reasons(blocking))).collect(),
        leaving,
        doubtful_taint: doubtful.map(ToString::to_string),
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
        let reasons =
            counted.into_iter().filter_map(|(n, noun, rest)| Some(text::counted(n, noun)? + rest));
        let rest = match blocking {
            0 => "no pod to move".into(),
            n => {
                let cpu = text::decimal(self.cpu_millicores as f64 / 1000.0);
                let (pods, memory) = (text::count(n, "pod"), text::bytes(self.memory_bytes));
                format!("{pods} to move, asking for {cpu} CPU and {memory} memory")
            }
        };
        reasons.chain([rest]).collect()
    }
}
