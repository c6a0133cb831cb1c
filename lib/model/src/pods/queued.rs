//! Kueue's jobs, which a drain can put back in their queue in place of evicting a pod.
//!
//! That ends all of the job's pods, on any node, so each of them has a say.

use super::{Consent, Context, Finding, PodReport, together::JointFindings};
use crate::{
    k8s::{Budget, Meta, Node, Owner, Pod, kueue::Workload},
    reservation::labelled_holders,
};
use std::{
    collections::{BTreeMap, HashMap, HashSet},
    sync::Arc,
};

/// Kinds that Kueue suspends, and whose pods can all be found from the owners that we read. It
/// deletes a plain pod instead, and with it the pods of a Deployment or a StatefulSet.
#[rustfmt::skip]
const SUSPENDED_KINDS: [(&str, &[&str]); 5] = [
    ("batch", &["Job"]),
    ("jobset.x-k8s.io", &["JobSet"]),
    ("trainer.kubeflow.org", &["TrainJob"]),
    ("kubeflow.org", &["JAXJob", "MPIJob", "PaddleJob", "PyTorchJob", "TFJob", "XGBoostJob"]),
    ("ray.io", &["RayCluster", "RayJob"]),
];
/// A TrainJob has a JobSet, which has a Job, which has the pod.
const MOST_OWNERS: usize = 3;

/// What has been read of the namespaces in which there are pods to drain.
#[derive(Debug, Default)]
pub struct JobSighting {
    pub workloads: Vec<Workload>,
    /// By UID, the Jobs, JobSets and RayClusters, which may stand between a pod and its job.
    pub owners: HashMap<String, Meta>,
    pub pods: Vec<Pod>,
    pub budgets: Vec<Budget>,
}

/// A job that can be requeued, with its pods that have a node and have not been deleted.
pub struct RunningJob<'a> {
    pub workload: &'a Workload,
    pub pods: Vec<&'a Pod>,
}

/// Whether `workload` is of a job that runs, and that Kueue would suspend.
pub fn can_be_suspended(workload: &Workload) -> bool {
    let is_of = |group, kind| workload.meta.controller_of(group, kind).is_some();
    let is_suspended_kind =
        SUSPENDED_KINDS.iter().any(|(group, kinds)| kinds.iter().any(|kind| is_of(group, kind)));
    workload.holds_quota() && is_suspended_kind
}

impl JobSighting {
    /// The jobs that one of `pods` belongs to. Kueue would pass a budget by, so a job with a pod
    /// under one is left out.
    pub fn jobs_of(&self, pods: &[&Pod]) -> Vec<RunningJob<'_>> {
        let mut by_owner = HashMap::new();
        for workload in self.workloads.iter().filter(|it| can_be_suspended(it)) {
            let owner = workload.meta.controller().map(|owner| owner.uid.as_str());
            by_owner.extend(owner.map(|uid| ((workload.meta.namespace.as_str(), uid), workload)));
        }
        let mut jobs = BTreeMap::new();
        for pod in self.pods.iter().filter(|pod| is_running(pod)) {
            let namespace = pod.meta.namespace.as_str();
            let mut owners = self.owners_of(pod);
            let Some(&workload) = owners.find_map(|it| by_owner.get(&(namespace, &*it.uid))) else {
                continue;
            };
            let empty = RunningJob { workload, pods: Vec::new() };
            jobs.entry(&workload.meta.uid).or_insert(empty).pods.push(pod);
        }
        let asked: HashSet<_> = pods.iter().map(|pod| &pod.meta.uid).collect();
        let is_asked = |job: &RunningJob| job.pods.iter().any(|pod| asked.contains(&pod.meta.uid));
        jobs.into_values().filter(|job| is_asked(job) && !self.has_a_budget(job)).collect()
    }

    /// The pod's controller, then that one's, and so on. Each is found by its UID, since anyone can
    /// write a label or a reference to a name.
    fn owners_of<'a>(&'a self, pod: &'a Pod) -> impl Iterator<Item = &'a Owner> {
        let next = |owner: &&'a Owner| self.owners.get(&owner.uid)?.controller();
        std::iter::successors(pod.meta.controller(), next).take(MOST_OWNERS)
    }

    fn has_a_budget(&self, job: &RunningJob) -> bool {
        job.pods.iter().any(|pod| self.budgets.iter().any(|budget| budget.covers(pod)))
    }
}

fn is_running(pod: &Pod) -> bool {
    !pod.spec.node_name.is_empty() && !pod.is_finished() && !pod.is_terminating()
}

/// A job that a drain would requeue, and the report on each of its pods.
#[derive(Debug)]
pub struct QueuedJob {
    pub workload: Meta,
    /// Such as `Job lab/train`.
    pub title: String,
    /// Whether its Workload is still to be deactivated.
    pub is_active: bool,
    pub pods: Vec<PodReport>,
    /// The longest of its pods', which all are given so that they are told the same time.
    pub(super) grace_period: i64,
    /// What is said of it on each of its pods.
    summary: Finding,
    /// For each consent that one of its pods needs, the first such pod.
    needs: BTreeMap<Consent, Finding>,
}

impl QueuedJob {
    /// Adds to the findings of one of its pods what follows from requeueing the job.
    pub(super) fn add_findings(&self, findings: &mut Vec<Finding>) {
        findings.retain(|finding| !matches!(finding, Finding::FailsJob { .. }));
        let own: Vec<_> = findings.iter().filter_map(Finding::consent).collect();
        let others = self.needs.iter().filter(|(consent, _)| !own.contains(consent));
        findings.extend(others.map(|(_, finding)| finding.clone()));
        findings.push(self.summary.clone());
    }

    /// The report on one of its pods that is not on the drained nodes, and goes when `blocker` does.
    pub fn companion(self: &Arc<Self>, pod: &PodReport, blocker: &PodReport) -> PodReport {
        let mut findings = pod.findings.clone();
        self.add_findings(&mut findings);
        PodReport {
            findings,
            blocking: true,
            queued_job: Some(self.clone()),
            is_companion: true,
            // These decide whether and when a pod is evicted, which is the same for the whole job.
            arrived_at: blocker.arrived_at,
            grace_period: blocker.grace_period,
            tolerations: blocker.tolerations.clone(),
            ..pod.clone()
        }
    }
}

impl Context {
    /// From now on, the pods of `jobs` are examined as pods that are requeued. `nodes` has theirs.
    pub fn requeue<'a>(&mut self, jobs: &[RunningJob], nodes: impl IntoIterator<Item = &'a Node>) {
        if jobs.is_empty() {
            return;
        }
        let nodes: HashMap<_, _> = nodes.into_iter().map(|node| (node.name(), node)).collect();
        for job in jobs {
            let node_of = |pod: &Pod| nodes.get(pod.spec.node_name.as_str()).copied();
            if job.pods.iter().any(|pod| self.is_holders_own(pod, node_of(pod))) {
                continue;
            }
            let reports = job.pods.iter().map(|pod| self.examine_for_job(pod, node_of(pod)));
            let queued = Arc::new(queued_job(job, reports.collect()));
            self.queued_jobs
                .extend(job.pods.iter().map(|it| (it.meta.uid.clone(), queued.clone())));
        }
    }

    /// Whether `pod` is on a node of the reservation in question, and may stay there.
    fn is_holders_own(&self, pod: &Pod, node: Option<&Node>) -> bool {
        let Some((reservation, node)) = self.reservation.as_ref().zip(node) else { return false };
        reservation.selects(node) && !self.blocks(pod)
    }

    fn examine_for_job(&self, pod: &Pod, node: Option<&Node>) -> PodReport {
        let mut report = self.examine(pod, node, &JointFindings::default());
        report.contact = report.contact.or_else(|| self.namespace_owner(&report.namespace));
        let is_unreadable =
            |name: &&str| self.reservations.get(name).is_some_and(|it| it.spec.is_err());
        if let Some(name) = node.and_then(|node| labelled_holders(node).find(is_unreadable)) {
            let by = format!("reservation {name}, which cannot be read");
            report.findings.push(Finding::Protected { by });
        }
        report
    }
}

fn queued_job(job: &RunningJob, pods: Vec<PodReport>) -> QueuedJob {
    let mut needs = BTreeMap::new();
    for pod in &pods {
        for finding in &pod.findings {
            let Some(consent) = finding.consent() else { continue };
            let finding = finding.kind().into();
            needs.entry(consent).or_insert(Finding::JobPod { pod: pod.path(), finding, consent });
        }
    }
    let nodes: HashSet<_> = job.pods.iter().map(|pod| &pod.spec.node_name).collect();
    QueuedJob {
        workload: job.workload.meta.clone(),
        title: job.workload.title(),
        is_active: job.workload.is_active(),
        summary: Finding::Requeues {
            job: job.workload.title(),
            pods: pods.len(),
            nodes: nodes.len(),
        },
        grace_period: pods.iter().map(|pod| pod.grace_period).max().unwrap_or_default(),
        needs,
        pods,
    }
}
