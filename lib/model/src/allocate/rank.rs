//! Orders nodes by how much it would disrupt to empty them.

use crate::{
    Invalid,
    k8s::{Lifetime, Node, Taint},
    pods::{Finding, FindingKind, NodeReport, PodReport, Report},
    text,
    timeline::doubts,
};
use serde::Serialize;
use std::{collections::BTreeMap, str::FromStr};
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
    /// With all GPUs of the gangs that would restart, on other nodes too.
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
    /// For a choice that does not depend on who is on the node now.
    pub fn unexamined(node: &Node) -> Self {
        Self {
            name: node.name().into(),
            unknown: false,
            cost: None,
            blocking_pods: None,
            gpu_capacity: node.gpu_capacity(),
            cordoned: node.spec.unschedulable,
            leaving: node.departure(),
            doubtful_taint: doubtful_taint(node).map(ToString::to_string),
            reasons: Vec::new(),
        }
    }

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
    let unknowns = why_unknown(node, report);
    let cost = unknowns.is_empty().then(|| Cost::of(report));
    let leaving = node.departure();
    let doubtful_taint = doubtful_taint(node);

    let mut reasons = Vec::new();
    if let Some(why) = &leaving {
        reasons.push(format!("being taken away: {why}"));
    }
    if let Some(taint) = doubtful_taint {
        reasons.push(format!("the taint {taint} may be another tool's passing mark"));
    }
    match &cost {
        Some(cost) => reasons.extend(cost.reasons(report)),
        None => reasons.extend(unknowns.into_iter().map(String::from)),
    }
    Ranked {
        name: report.name.clone(),
        unknown: cost.is_none(),
        blocking_pods: report.empty.map(|_| report.blocking().count()),
        gpu_capacity: node.gpu_capacity(),
        cordoned: node.spec.unschedulable,
        reasons,
        leaving,
        doubtful_taint: doubtful_taint.map(ToString::to_string),
        cost,
    }
}

/// Why the cost of emptying `node` cannot be told, if it cannot.
fn why_unknown(node: &Node, report: &NodeReport) -> Vec<&'static str> {
    let mut unknowns = doubts(node);
    if report.empty.is_none() {
        unknowns.push("its pods could not be listed");
    }
    unknowns
}

fn doubtful_taint(node: &Node) -> Option<&Taint> {
    let mut repelling = node.spec.taints.iter().filter(|taint| taint.repels());
    repelling.find(|taint| node.lifetime(taint) == Lifetime::Doubtful)
}

/// By namespace and name, the gangs that emptying a node would restart, and the GPUs of each.
fn gpus_by_gang(report: &NodeReport) -> BTreeMap<(&str, &str), i64> {
    let mut anywhere = BTreeMap::new();
    let mut here: BTreeMap<_, i64> = BTreeMap::new();
    for pod in report.blocking() {
        for finding in &pod.findings {
            let Finding::RestartsGroup { group, size } = finding else { continue };
            let gang = (pod.namespace.as_str(), group.as_str());
            anywhere.insert(gang, size.map_or(0, |size| size.gpus));
            let held = here.entry(gang).or_default();
            *held = held.saturating_add(pod.gpus);
        }
    }
    // A gang's own count lacks the GPUs that it has by claim, so those on this node may be more.
    anywhere.into_iter().map(|(gang, gpus)| (gang, gpus.max(here[&gang]))).collect()
}

fn total(amounts: impl Iterator<Item = i64>) -> i64 {
    amounts.fold(0, i64::saturating_add)
}

impl Cost {
    fn of(report: &NodeReport) -> Self {
        let count = |test: fn(&PodReport) -> bool| report.blocking().filter(|it| test(it)).count();
        let lone_work = report
            .blocking()
            .filter(|pod| pod.has(FindingKind::EndsWork) && !pod.has(FindingKind::RestartsGroup));
        let work_gpus = lone_work.map(|pod| pod.gpus).chain(gpus_by_gang(report).into_values());
        Self {
            protected_pods: count(|pod| pod.has(FindingKind::Protected)),
            gpus_held_by_work: total(work_gpus),
            running_work: count(PodReport::ends_work),
            gpus_held: report.gpus(),
            pods_losing_data: count(PodReport::loses_data),
            cpu_millicores: total(report.blocking().map(|pod| pod.cpu_millicores)),
            memory_bytes: total(report.blocking().map(|pod| pod.memory_bytes)),
        }
    }

    fn reasons(&self, report: &NodeReport) -> Vec<String> {
        let gangs = gpus_by_gang(report).len();
        let counted = [
            text::counted(self.protected_pods, "protected pod"),
            text::counted(self.running_work, "pod").map(|pods| pods + " with running work"),
            text::counted(gangs, "group").map(|groups| groups + " that would restart as a whole"),
            text::counted(self.gpus_held as usize, "GPU").map(|gpus| gpus + " held"),
            text::counted(self.pods_losing_data, "pod").map(|pods| pods + " with data to lose"),
        ];
        let mut reasons: Vec<_> = counted.into_iter().flatten().collect();
        reasons.push(self.pods_to_move(report.blocking().count()));
        reasons
    }

    fn pods_to_move(&self, count: usize) -> String {
        let Some(pods) = text::counted(count, "pod") else { return "no pod to move".into() };
        let cpu = text::decimal(self.cpu_millicores as f64 / 1000.0);
        let memory = text::bytes(self.memory_bytes);
        format!("{pods} to move, asking for {cpu} CPU and {memory} memory")
    }
}
