//! What a pod is to a reservation, and what evicting it would cost.

mod borrower;
mod daemons;
mod examine;
mod finding;
mod helpers;
mod leave;
mod neighbours;
mod occupants;
mod people;
mod residents;
mod room;

#[cfg(test)]
mod tests;
mod work;

pub use borrower::{Unfit, Waiting, unfit};
pub use daemons::{Stranded, stranded};
pub use examine::Context;
pub use finding::{Consent, Finding, FindingKind, Scratch};
pub use helpers::ShutOut;
pub use leave::{Leave, Spared};
pub use neighbours::neighbouring_namespaces;
pub use occupants::{Occupants, OnNode, Size};
pub use people::{notebook_of, stated_user};
pub use residents::Residents;
pub use room::{Load, Room};

use crate::{
    k8s::{Meta, Namespaces, Node, Pod},
    reservation::Spec,
};
use jiff::Timestamp;
use serde::Serialize;
use std::collections::BTreeMap;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Role {
    /// A DaemonSet's, a mirror or a finished pod, which stays on a node that is called empty.
    Agent,
    Admitted,
    Borrower,
    Stranger,
}

impl Role {
    /// Whether such a pod always keeps its node from being empty. A borrower does only to some [`Waiting`] pods.
    pub fn blocks(self) -> bool {
        self == Self::Stranger
    }
}

/// What `pod` is to a reservation. One that is absent or unreadable admits nobody.
pub fn role(pod: &Pod, spec: Option<&Spec>, namespaces: &Namespaces) -> Role {
    match spec.and_then(|spec| spec.admits(pod, namespaces)) {
        _ if pod.is_bystander() => Role::Agent,
        Some(_) => Role::Admitted,
        None if unfit(pod, false).is_none()
            && spec.is_some_and(|it| it.lends_to(pod, namespaces)) =>
        {
            Role::Borrower
        }
        None => Role::Stranger,
    }
}

#[derive(Debug, Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    pub reservation: Option<String>,
    pub observed_at: Timestamp,
    pub nodes: Vec<NodeReport>,
    /// What could not be read.
    pub incomplete: Vec<String>,
}

#[derive(Debug, Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct NodeReport {
    pub name: String,
    /// `None` for a node that is known only by name.
    pub ready: Option<bool>,
    /// `None` when its pods could not be listed: that is unknown, never empty.
    pub empty: Option<bool>,
    pub pods: Vec<PodReport>,
}

#[derive(Debug, Clone, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct PodReport {
    pub namespace: String,
    pub name: String,
    pub uid: String,
    /// `Kind/name`.
    pub controller: Option<String>,
    /// The person whose pod it is.
    pub user: Option<String>,
    /// Whom to ask: that person, or else the namespace's owner.
    pub contact: Option<String>,
    pub created_at: Option<Timestamp>,
    pub blocking: bool,
    pub gpus: i64,
    pub cpu_millicores: i64,
    pub memory_bytes: i64,
    pub findings: Vec<Finding>,
    /// Only where its reservation has a lead time or a stored drain.
    #[serde(flatten)]
    pub leave: Option<Box<Leave>>,
    #[serde(skip)]
    pub arrived_at: Option<Timestamp>,
    #[serde(skip)]
    pub grace_period: i64,
    #[serde(skip)]
    pub is_admitted: bool,
    /// Only for a pod that could be a borrower.
    #[serde(skip)]
    pub tolerations: std::sync::Arc<[crate::k8s::Toleration]>,
    /// Whether a drain's `--pod-selector` leaves it out.
    #[serde(skip)]
    pub unselected: bool,
}

impl PodReport {
    /// A blocking pod, of which nothing else is known.
    pub fn of(meta: &Meta) -> Self {
        Self {
            namespace: meta.namespace.clone(),
            name: meta.name.clone(),
            uid: meta.uid.clone(),
            controller: meta.controller().map(|owner| format!("{}/{}", owner.kind, owner.name)),
            blocking: true,
            ..Self::default()
        }
    }

    pub fn path(&self) -> String {
        format!("{}/{}", self.namespace, self.name)
    }

    pub fn meta(&self) -> Meta {
        let (name, namespace, uid) = (self.name.clone(), self.namespace.clone(), self.uid.clone());
        Meta { name, namespace, uid, ..Meta::default() }
    }

    /// Whether it has a finding of this kind.
    pub fn has(&self, kind: FindingKind) -> bool {
        self.findings.iter().any(|finding| finding.kind() == kind)
    }

    /// Whether it has files that cannot follow it to another node.
    pub fn loses_data(&self) -> bool {
        self.has(FindingKind::EmptyDir) || self.has(FindingKind::LocalVolume)
    }
}

impl NodeReport {
    fn new(node: &Node, pods: Option<Vec<PodReport>>) -> Self {
        let empty = pods.as_ref().map(|pods| !pods.iter().any(|pod| pod.blocking));
        let mut pods = pods.unwrap_or_default();
        pods.sort_unstable_by(|a, b| (&a.namespace, &a.name).cmp(&(&b.namespace, &b.name)));
        Self {
            name: node.name().into(),
            ready: (*node != Node::named(node.name())).then_some(node.status.conditions.ready),
            empty,
            pods,
        }
    }

    /// GPUs held by any of its pods.
    pub fn gpus(&self) -> i64 {
        self.pods.iter().map(|pod| pod.gpus).fold(0, i64::saturating_add)
    }

    pub fn blocking(&self) -> impl Iterator<Item = &PodReport> {
        self.pods.iter().filter(|pod| pod.blocking)
    }
}

impl Report {
    /// Every blocking pod, with its node's name.
    pub fn blocking(&self) -> impl Iterator<Item = (&str, &PodReport)> {
        self.nodes.iter().flat_map(|node| node.blocking().map(|pod| (node.name.as_str(), pod)))
    }

    /// The blocking pods by whom to tell. Pods of no known person are grouped by namespace, as `Err`.
    pub fn by_contact(&self) -> BTreeMap<Result<&str, &str>, Vec<(&str, &PodReport)>> {
        let mut groups: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for (node, pod) in self.blocking() {
            groups
                .entry(pod.contact.as_deref().ok_or(pod.namespace.as_str()))
                .or_default()
                .push((node, pod));
        }
        groups
    }
}
