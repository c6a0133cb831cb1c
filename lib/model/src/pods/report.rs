//! The report on some nodes and their pods, as commands print it and drains decide from it.

use super::{Finding, FindingKind, Leave, QueuedJob};
use crate::k8s::{Meta, Node, Toleration};
use jiff::Timestamp;
use serde::Serialize;
use std::{collections::BTreeMap, ops::Range, sync::Arc};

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
    /// Empty unless the pod is as easy to preempt as a borrower has to be.
    #[serde(skip)]
    pub tolerations: Arc<[Toleration]>,
    /// Whether a drain's `--pod-selector` leaves it out.
    #[serde(skip)]
    pub unselected: bool,
    /// Only for a drain that requeues jobs.
    #[serde(skip)]
    pub queued_job: Option<Arc<QueuedJob>>,
    /// Whether it is on another node, and goes only because its job is requeued.
    #[serde(skip)]
    pub is_companion: bool,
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
        Meta {
            name: self.name.clone(),
            namespace: self.namespace.clone(),
            uid: self.uid.clone(),
            ..Meta::default()
        }
    }

    /// The UID of the Workload that is requeued in place of its eviction.
    pub fn workload(&self) -> Option<&str> {
        Some(&self.queued_job.as_ref()?.workload.uid)
    }

    /// Whom its notice goes to.
    pub fn addressee(&self) -> Addressee<'_> {
        self.contact.as_deref().map_or(Addressee::Namespace(&self.namespace), Addressee::Person)
    }

    /// Whether it has a finding of this kind.
    pub fn has(&self, kind: FindingKind) -> bool {
        self.findings.iter().any(|finding| finding.kind() == kind)
    }

    /// If it is terminating: from its deletion to the end of its grace period.
    pub fn termination(&self) -> Option<Range<Timestamp>> {
        self.findings.iter().find_map(|finding| match finding {
            Finding::Terminating { since, until, .. } => Some(*since..*until),
            _ => None,
        })
    }

    /// Whether evicting it ends running work, its own or its gang's.
    pub fn ends_work(&self) -> bool {
        self.has(FindingKind::EndsWork) || self.has(FindingKind::RestartsGroup)
    }

    /// Whether it has files that cannot follow it to another node.
    pub fn loses_data(&self) -> bool {
        self.has(FindingKind::EmptyDir) || self.has(FindingKind::LocalVolume)
    }
}

impl NodeReport {
    pub(super) fn new(node: &Node, pods: Option<Vec<PodReport>>) -> Self {
        let empty = pods.as_ref().map(|pods| !pods.iter().any(|pod| pod.blocking));
        let mut pods = pods.unwrap_or_default();
        pods.sort_unstable_by(|a, b| (&a.namespace, &a.name).cmp(&(&b.namespace, &b.name)));
        let is_known = *node != Node::named(node.name());
        Self {
            name: node.name().into(),
            ready: is_known.then_some(node.status.conditions.ready),
            empty,
            pods,
        }
    }

    pub fn has_pods_listed(&self) -> bool {
        self.empty.is_some()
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

    /// The blocking pods, each with its node, by whom to tell.
    pub fn by_addressee(&self) -> BTreeMap<Addressee<'_>, Vec<(&str, &PodReport)>> {
        let mut groups: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for (node, pod) in self.blocking() {
            groups.entry(pod.addressee()).or_default().push((node, pod));
        }
        groups
    }
}

/// Whom a pod's notice goes to.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, derive_more::Display)]
pub enum Addressee<'a> {
    Person(&'a str),
    #[display("whoever runs namespace {_0} (no owner is on record)")]
    Namespace(&'a str),
}

impl<'a> Addressee<'a> {
    pub fn contact(self) -> Option<&'a str> {
        match self {
            Self::Person(contact) => Some(contact),
            Self::Namespace(_) => None,
        }
    }
}
