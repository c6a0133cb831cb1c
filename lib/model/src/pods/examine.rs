//! Gives every pod all of its findings.

use super::{
    Finding, NodeReport, PodReport, Report, Residents, Role, Scratch, Waiting, people, role, unfit,
    work::work,
};
use crate::{
    k8s::{
        Budget, InlineCsi, Job, Named, Namespaces, Node, Pod, ResourceClaim, Selector, Taint,
        Toleration, Volume,
    },
    reservation::{
        Reservation, Reservations, Rule, StrangerPolicy, installation::Exemptions, labelled_holders,
    },
};
use jiff::{SignedDuration, Timestamp};
use std::collections::{HashMap, HashSet};

/// Parts of the names of CSI drivers whose inline volumes only mount what is kept elsewhere.
const REMOTE: [&str; 6] = [
    "gcsfuse",  // GoogleCloudPlatform/gcs-fuse-csi-driver
    "file.csi", // kubernetes-sigs/azurefile-csi-driver
    "blob.csi", // kubernetes-sigs/blob-csi-driver
    "nfs.csi",  // kubernetes-csi/csi-driver-nfs
    "smb.csi",  // kubernetes-csi/csi-driver-smb
    "secrets",  // kubernetes-sigs/secrets-store-csi-driver
];

/// Everything beside the pods themselves that findings depend on.
#[derive(Debug, Default)]
pub struct Context {
    pub now: Timestamp,
    /// The reservation in question: pods that it admits do not block.
    pub reservation: Option<Reservation>,
    /// Every reservation on a node protects its pods, not only the one in question.
    pub reservations: Reservations,
    pub protect: Vec<Rule>,
    pub owner_keys: Vec<String>,
    pub namespaces: Namespaces,
    pub budgets: Vec<Budget>,
    pub jobs: Vec<Job>,
    pub waiting: Waiting,
    /// What a drain is narrowed to.
    pub selector: Option<Selector>,

    pub resource_claims: Vec<ResourceClaim>,
    /// Notebooks and Workspaces, by kind and `namespace/name`.
    pub notebooks: HashMap<(&'static str, String), Named>,
    /// `namespace/name` of each claim that is bound to a local volume.
    pub local_claims: HashSet<String>,
    /// By a driver's or scheduler's UID, how many workers it has.
    pub workers: HashMap<String, usize>,
    /// Bytes by pod UID and volume name.
    pub usage: HashMap<(String, String), i64>,
    /// UIDs of pods for which there is no room elsewhere.
    pub unschedulable: HashSet<String>,
    /// Whom the webhook exempts, if it is installed to steer everyone else.
    pub webhook: Option<Exemptions>,
    pub incomplete: Vec<String>,
}

/// The findings that depend on which other pods go too, by pod UID.
#[derive(Default)]
pub(super) struct Shared {
    budgets: HashMap<String, Finding>,
    jobs: HashMap<String, Finding>,
}

impl Context {
    pub fn new(now: Timestamp) -> Self {
        Self { now, ..Self::default() }
    }

    fn role(&self, pod: &Pod) -> Role {
        role(pod, self.reservation.as_ref().and_then(Reservation::readable), &self.namespaces)
    }

    pub fn blocks(&self, pod: &Pod) -> bool {
        self.waiting.is_blocked_by(pod, self.role(pod))
    }

    pub fn report(self, nodes: &[Node], mut residents: Residents) -> Report {
        let shared = {
            let pods = residents.movable();
            Shared { budgets: self.budget_findings(&pods), jobs: self.job_findings(&pods) }
        };
        let report = |node: &Node| {
            let pods = residents.nodes.remove(node.name()).map(|(mut reports, pods)| {
                reports.reserve_exact(pods.len());
                reports.extend(pods.iter().map(|pod| self.examine(pod, Some(node), &shared)));
                for report in reports.iter_mut().filter(|report| report.contact.is_none()) {
                    let namespace = self.namespaces.get(&report.namespace);
                    report.contact = namespace.and_then(|namespace| {
                        people::namespace_owner(&namespace.meta, &self.owner_keys)
                    });
                }
                reports
            });
            NodeReport::new(node, pods)
        };
        Report {
            nodes: nodes.iter().map(report).collect(),
            reservation: self.reservation.as_ref().map(|reservation| reservation.name().into()),
            observed_at: self.now,
            incomplete: self.incomplete,
        }
    }

    fn job_findings(&self, pods: &[&Pod]) -> HashMap<String, Finding> {
        let mut by_job: HashMap<&str, Vec<&Pod>> = HashMap::new();
        for pod in pods.iter().filter(|pod| pod.meta.deletion_timestamp.is_none()) {
            if let Some(job) = pod.meta.controller_of("batch", "Job").filter(|_| self.blocks(pod)) {
                by_job.entry(&job.uid).or_default().push(pod);
            }
        }
        let mut findings = HashMap::new();
        for (job, pods) in
            self.jobs.iter().filter_map(|job| Some((job, by_job.get(&*job.meta.uid)?)))
        {
            let fatal = pods.iter().filter(|pod| job.fails_without(&pod.meta, pods.len()));
            findings.extend(fatal.map(|pod| {
                (pod.meta.uid.clone(), Finding::FailsJob { job: job.meta.name.clone() })
            }));
        }
        findings
    }

    /// By pod UID. A budget is counted across the whole set, since each eviction alone may pass it.
    fn budget_findings(&self, pods: &[&Pod]) -> HashMap<String, Finding> {
        let mut by_namespace: HashMap<&str, Vec<&Pod>> = HashMap::new();
        pods.iter()
            .filter(|pod| self.blocks(pod))
            .for_each(|pod| by_namespace.entry(&pod.meta.namespace).or_default().push(pod));
        let mut covering: HashMap<&str, (Vec<String>, i64, usize, bool)> = HashMap::new();
        for budget in &self.budgets {
            let neighbours = by_namespace.get(budget.meta.namespace.as_str()).into_iter().flatten();
            let covered: Vec<_> = neighbours.filter(|pod| budget.covers(pod)).collect();
            let charged = covered.iter().filter(|pod| budget.charges(pod)).count();
            let allowed = budget.status.disruptions_allowed;
            for pod in covered {
                let waits = budget.charges(pod) && charged as i64 > allowed;
                let first = (Vec::new(), allowed, charged, waits);
                covering.entry(&pod.meta.uid).or_insert(first).0.push(budget.meta.path());
            }
        }
        covering.retain(|_, (budgets, .., waits)| *waits || budgets.len() > 1);
        let finding = |(uid, (budgets, allowed, pods, _)): (&str, _)| {
            (uid.into(), Finding::DisruptionBudget { budgets, allowed, pods })
        };
        covering.into_iter().map(finding).collect()
    }

    pub(super) fn examine(&self, pod: &Pod, node: Option<&Node>, shared: &Shared) -> PodReport {
        let (meta, role) = (&pod.meta, self.role(pod));
        let blocking = self.waiting.is_blocked_by(pod, role);
        let requests =
            if pod.is_finished() { Default::default() } else { pod.effective_requests() };
        let claims: Vec<_> = (self.resource_claims.iter())
            .filter(|claim| claim.gpus() > 0 && claim.is_reserved_for(pod))
            .collect();
        let gpus =
            claims.iter().fold(requests.gpus(), |sum, claim| sum.saturating_add(claim.gpus()));
        let resources = requests.accelerators.iter().map(|(name, _)| name.clone());
        let resources = resources
            .chain(claims.iter().map(|claim| format!("ResourceClaim {}", claim.meta.name)))
            .collect();
        let scratch = pod.spec.volumes.iter().filter_map(|volume| self.scratch(pod, volume));
        let (memory, other): (Vec<_>, Vec<_>) =
            scratch.partition(|(_, is_shared_memory)| *is_shared_memory);
        let [memory, other] = [memory, other]
            .map(|list| filled(list.into_iter().map(|(volume, _)| volume).collect()));

        let findings = [
            pod.has_daemon_set_owner().then_some(Finding::DaemonSet),
            pod.mirror_uid().map(|_| Finding::Mirror),
            pod.is_finished().then_some(Finding::Finished),
            (role == Role::Borrower).then(|| Finding::Borrower {
                keeps_waiting: self.waiting.behind(pod).map(String::from),
            }),
            self.protector(pod, node).map(|by| Finding::Protected { by }),
            work(pod).filter(|_| !pod.is_bystander()).map(|work| Finding::EndsWork {
                work,
                workers: self.workers.get(&meta.uid).copied(),
            }),
            shared.jobs.get(&meta.uid).cloned(),
            (meta.controller().is_none() && !pod.is_bystander()).then_some(Finding::Unmanaged),
            other.map(|volumes| Finding::EmptyDir { volumes }),
            filled(self.local_claims_of(pod)).map(|claims| Finding::LocalVolume { claims }),
            shared.budgets.get(&meta.uid).cloned(),
            meta.deletion_timestamp
                .map(|since| Finding::Terminating { since, finalizers: meta.finalizers.clone() }),
            memory.map(|volumes| Finding::SharedMemory { volumes }),
            (gpus > 0).then_some(Finding::HoldsGpu { count: gpus, resources }),
            filled(pod.spec.host_paths().map(String::from).collect())
                .map(|paths| Finding::HostPath { paths }),
            node.is_some_and(|node| blocking && self.returns(pod, node))
                .then_some(Finding::Returns),
            self.unschedulable.contains(&meta.uid).then_some(Finding::NoRoomElsewhere),
        ];
        let notebook = people::notebook_of(pod).and_then(|key| self.notebooks.get(&key));
        let user = people::user(pod, notebook.map(|notebook| &notebook.meta), &self.owner_keys);
        PodReport {
            contact: user.clone(),
            user,
            created_at: meta.creation_timestamp,
            arrived_at: pod.arrived_at(),
            grace_period: pod.grace_period(),
            is_admitted: role == Role::Admitted,
            tolerations: unfit(pod, false)
                .map_or_else(|| pod.spec.tolerations.clone(), |_| Default::default()),
            unselected: self.selector.iter().any(|selector| !selector.matches(&meta.labels)),
            blocking,
            gpus,
            cpu_millicores: requests.millicores(),
            memory_bytes: requests.memory_bytes(),
            findings: filled(findings.into_iter().flatten().collect()).unwrap_or_default(),
            ..PodReport::of(meta)
        }
    }

    /// A volume whose files go with the pod, and whether it is only the shared memory of the pod's processes.
    fn scratch(&self, pod: &Pod, volume: &Volume) -> Option<(Scratch, bool)> {
        let mounts = pod.spec.all_containers().flat_map(|container| &container.volume_mounts);
        let mounts: Vec<_> = mounts.filter(|mount| mount.name == volume.name).collect();
        let written = |csi: &InlineCsi| {
            csi.read_only != Some(true)
                && mounts.iter().any(|mount| !mount.read_only)
                && !REMOTE.iter().any(|part| csi.driver.contains(part))
        };
        let medium = match &volume.empty_dir {
            Some(source) => &*source.detail,
            None if volume.ephemeral.is_some() || volume.csi.as_deref().is_some_and(written) => {
                "Ephemeral"
            }
            None => return None,
        };
        let paths: Vec<&str> = mounts.iter().map(|mount| &*mount.mount_path).collect();
        let elsewhere = paths.iter().find(|path| path.trim_end_matches('/') != "/dev/shm");
        let scratch = Scratch {
            name: volume.name.to_string(),
            medium: if medium.is_empty() { "Disk" } else { medium }.into(),
            mount_path: elsewhere.or(paths.first()).map(|path| path.to_string()),
            bytes: self.usage.get(&(pod.meta.uid.clone(), volume.name.to_string())).copied(),
        };
        Some((scratch, medium == "Memory" && !paths.is_empty() && elsewhere.is_none()))
    }

    fn local_claims_of(&self, pod: &Pod) -> Vec<String> {
        let local = pod.claims().filter(|claim| self.local_claims.contains(claim));
        local.map(|claim| claim[pod.meta.namespace.len() + 1..].into()).collect()
    }

    /// The report on one pod of `node`, without what depends on other pods.
    pub fn examine_alone(&self, pod: &Pod, node: &Node) -> PodReport {
        self.examine(pod, Some(node), &Shared::default())
    }

    /// What protects `pod` from `drain`, if anything does.
    pub fn protector(&self, pod: &Pod, node: Option<&Node>) -> Option<String> {
        let matches = |rules: &[Rule]| Rule::any_matches(rules, pod, &self.namespaces);
        let asked = self.reservation.iter().filter_map(|each| Some((each, each.readable()?)));
        let others = node.into_iter().flat_map(|node| self.reservations.selecting(node));
        let others = others.filter(|(_, spec)| !spec.has_ended(self.now));
        if let Some((reservation, _)) = asked.chain(others).find(|(_, spec)| matches(&spec.protect))
        {
            return Some(format!("reservation {}", reservation.name()));
        }
        let (autoscaler, karpenter) =
            ("cluster-autoscaler.kubernetes.io/safe-to-evict", "karpenter.sh/do-not-disrupt");
        // Karpenter's value is `true`, or for how long after its start the pod is to be left alone.
        let running_for = self.now.duration_since(pod.status.start_time.unwrap_or(self.now));
        let holds = |value: &str| {
            value == "true"
                || value.parse().is_ok_and(|period: SignedDuration| running_for < period)
        };
        if matches(&self.protect) {
            Some("--protect".into())
        } else if ["kai-resource-reservation", "runai-reservation"].contains(&&*pod.meta.namespace)
        {
            // Its scheduler would delete them, past any protection, and removes it once they have gone.
            Some("the pods that share its GPU".into())
        } else if pod.meta.annotations.get(autoscaler) == Some("false") {
            Some(autoscaler.into())
        } else {
            pod.meta.annotations.get(karpenter).is_some_and(holds).then(|| karpenter.into())
        }
    }

    /// Whether the pod's replacement could be scheduled on the same node.
    fn returns(&self, pod: &Pod, node: &Node) -> bool {
        let in_question =
            self.reservation.as_ref().and_then(|each| Some((each.name(), each.readable()?)));
        let mut barriers = node.barriers();
        let holders: Vec<_> = labelled_holders(node).collect();
        match in_question {
            Some((name, _)) if holders.contains(&name) => {}
            Some((name, spec)) => barriers.extend(spec.barrier(name)),
            None if holders.is_empty() => barriers.push(Taint::cordon()),
            None => {}
        }
        let steered =
            self.webhook.as_ref().is_some_and(|exempt| !exempt.covers(&pod.meta.namespace))
                && in_question.is_none_or(|(_, spec)| spec.policy() != StrangerPolicy::Warn);
        !steered
            && pod.meta.controller().is_some()
            && !barriers.is_empty()
            && Toleration::all(&pod.spec.tolerations, &barriers)
    }
}

/// `None` for an empty list, and no spare room otherwise.
fn filled<T>(mut list: Vec<T>) -> Option<Vec<T>> {
    list.shrink_to_fit();
    (!list.is_empty()).then_some(list)
}
