//! Gives one pod all of its findings.

use super::{
    Context, Finding, Gang, PodReport, Role, Scratch, is_preemptible, people,
    together::JointFindings, work::work,
};
use crate::{
    k8s::{Node, Pod, Resources, Taint, Toleration, Volume},
    reservation::{Rule, Spec, StrangerPolicy, labelled_holders},
};
use jiff::SignedDuration;

/// Parts of the names of CSI drivers whose inline volumes only mount what is kept elsewhere.
const REMOTE_DRIVERS: [&str; 6] = [
    "gcsfuse",  // GoogleCloudPlatform/gcs-fuse-csi-driver
    "file.csi", // kubernetes-sigs/azurefile-csi-driver
    "blob.csi", // kubernetes-sigs/blob-csi-driver
    "nfs.csi",  // kubernetes-csi/csi-driver-nfs
    "smb.csi",  // kubernetes-csi/csi-driver-smb
    "secrets",  // kubernetes-sigs/secrets-store-csi-driver
];

/// Where KAI and Run:ai keep the pods that hold a GPU for those that share it.
const GPU_HOLDER_NAMESPACES: [&str; 2] = ["kai-resource-reservation", "runai-reservation"];
const SAFE_TO_EVICT: &str = "cluster-autoscaler.kubernetes.io/safe-to-evict";
const DO_NOT_DISRUPT: &str = "karpenter.sh/do-not-disrupt";

/// The GPUs that a pod holds, by request or by claim.
struct HeldGpus {
    count: i64,
    resources: Vec<String>,
}

/// The volumes whose files go with a pod.
#[derive(Default)]
struct ScratchVolumes {
    /// Only the shared memory of its processes, so nothing is lost.
    shared_memory: Vec<Scratch>,
    files: Vec<Scratch>,
}

impl Context {
    /// The report on one pod of `node`, without what depends on which other pods are evicted.
    pub fn examine_alone(&self, pod: &Pod, node: &Node) -> PodReport {
        self.examine(pod, Some(node), &JointFindings::default())
    }

    pub(super) fn examine(
        &self,
        pod: &Pod,
        node: Option<&Node>,
        joint: &JointFindings,
    ) -> PodReport {
        let meta = &pod.meta;
        let role = self.role(pod);
        let blocking = self.waiting.is_blocked_by(pod, role);
        let requests =
            if pod.is_finished() { Resources::default() } else { pod.effective_requests() };
        let HeldGpus { count: gpus, resources } = self.held_gpus(pod, &requests);
        let scratch = self.scratch_volumes(pod);
        let host_paths = pod.spec.host_paths().map(String::from).collect();
        let returns = blocking && node.is_some_and(|node| self.returns(pod, node));

        let findings = [
            pod.has_daemon_set_owner().then_some(Finding::DaemonSet),
            pod.mirror_uid().map(|_| Finding::Mirror),
            pod.is_finished().then_some(Finding::Finished),
            self.borrower(pod, role),
            self.protector(pod, node).map(|by| Finding::Protected { by }),
            self.ends_work(pod),
            self.restarts_group(pod),
            joint.jobs.get(&meta.uid).cloned(),
            (meta.controller().is_none() && !pod.is_bystander()).then_some(Finding::Unmanaged),
            non_empty(scratch.files).map(|volumes| Finding::EmptyDir { volumes }),
            non_empty(self.local_claims_of(pod)).map(|claims| Finding::LocalVolume { claims }),
            joint.budgets.get(&meta.uid).cloned(),
            terminating(pod),
            non_empty(scratch.shared_memory).map(|volumes| Finding::SharedMemory { volumes }),
            (gpus > 0).then_some(Finding::HoldsGpu { count: gpus, resources }),
            non_empty(host_paths).map(|paths| Finding::HostPath { paths }),
            returns.then_some(Finding::Returns),
            self.unschedulable.contains(&meta.uid).then_some(Finding::NoRoomElsewhere),
        ];
        let mut findings: Vec<_> = findings.into_iter().flatten().collect();
        let queued_job = self.queued_jobs.get(&meta.uid).cloned();
        if let Some(job) = &queued_job {
            job.add_findings(&mut findings);
        }
        findings.shrink_to_fit();

        let user = self.user(pod);
        PodReport {
            contact: user.clone(),
            user,
            created_at: meta.creation_timestamp,
            arrived_at: pod.arrived_at(),
            grace_period: queued_job.as_ref().map_or(pod.grace_period(), |job| job.grace_period),
            is_admitted: role == Role::Admitted,
            tolerations: if is_preemptible(pod) { pod.spec.tolerations.clone() } else { [].into() },
            unselected: self.selector.as_ref().is_some_and(|it| !it.matches(&meta.labels)),
            blocking,
            gpus,
            cpu_millicores: requests.millicores(),
            memory_bytes: requests.memory_bytes(),
            findings,
            queued_job,
            ..PodReport::of(meta)
        }
    }

    fn user(&self, pod: &Pod) -> Option<String> {
        let notebook = people::notebook_of(pod).and_then(|key| self.notebooks.get(&key));
        people::user(pod, notebook.map(|notebook| &notebook.meta), &self.owner_keys)
    }

    fn borrower(&self, pod: &Pod, role: Role) -> Option<Finding> {
        let keeps_waiting = self.waiting.behind(pod).map(String::from);
        (role == Role::Borrower).then_some(Finding::Borrower { keeps_waiting })
    }

    fn ends_work(&self, pod: &Pod) -> Option<Finding> {
        if pod.is_bystander() {
            return None;
        }
        let workers = self.workers.get(&pod.meta.uid).copied();
        Some(Finding::EndsWork { work: work(pod)?, workers })
    }

    fn restarts_group(&self, pod: &Pod) -> Option<Finding> {
        // A pod that is terminating has already restarted its gang, so evicting it costs no more.
        if pod.is_terminating() {
            return None;
        }
        let gang = Gang::of(pod)?;
        let size = self.gangs.get(&gang).copied();
        // Some schedulers put every pod in a group, if only in one of its own.
        let is_alone = size.is_some_and(|size| size.pods <= 1);
        (!is_alone).then_some(Finding::RestartsGroup { group: gang.name, size })
    }

    fn held_gpus(&self, pod: &Pod, requests: &Resources) -> HeldGpus {
        let mut held = HeldGpus {
            count: requests.gpus(),
            resources: requests.accelerators.iter().map(|(name, _)| name.clone()).collect(),
        };
        for claim in &self.resource_claims {
            if claim.gpus() > 0 && claim.is_reserved_for(pod) {
                held.count = held.count.saturating_add(claim.gpus());
                held.resources.push(format!("ResourceClaim {}", claim.meta.name));
            }
        }
        held
    }

    fn scratch_volumes(&self, pod: &Pod) -> ScratchVolumes {
        let mut found = ScratchVolumes::default();
        for volume in pod.spec.volumes.iter() {
            let Some(medium) = scratch_medium(pod, volume) else { continue };
            let paths: Vec<&str> = pod.spec.mounts_of(volume).map(|it| &*it.mount_path).collect();
            let outside_shm = paths.iter().find(|path| path.trim_end_matches('/') != "/dev/shm");
            let scratch = Scratch {
                name: volume.name.to_string(),
                medium: medium.into(),
                mount_path: outside_shm.or(paths.first()).map(|path| path.to_string()),
                bytes: self.usage.get(&(pod.meta.uid.clone(), volume.name.to_string())).copied(),
            };
            if medium == "Memory" && !paths.is_empty() && outside_shm.is_none() {
                found.shared_memory.push(scratch);
            } else {
                found.files.push(scratch);
            }
        }
        found
    }

    /// Their names, without the namespace.
    fn local_claims_of(&self, pod: &Pod) -> Vec<String> {
        let local = pod.claims().filter(|claim| self.local_claims.contains(claim));
        local.map(|claim| claim[pod.meta.namespace.len() + 1..].into()).collect()
    }

    /// What protects `pod` from `drain`, if anything does.
    pub fn protector(&self, pod: &Pod, node: Option<&Node>) -> Option<String> {
        if let Some(name) = self.protecting_reservation(pod, node) {
            return Some(format!("reservation {name}"));
        }
        if Rule::any_matches(&self.protect, pod, &self.namespaces) {
            return Some("--protect".into());
        }
        // If this pod goes, its scheduler deletes those that share its GPU, past any protection.
        // It removes this one itself once they have gone.
        if GPU_HOLDER_NAMESPACES.contains(&pod.meta.namespace.as_str()) {
            return Some("the pods that share its GPU".into());
        }
        if pod.meta.annotations.get(SAFE_TO_EVICT) == Some("false") {
            return Some(SAFE_TO_EVICT.into());
        }
        self.is_protected_from_karpenter(pod).then(|| DO_NOT_DISRUPT.into())
    }

    /// The reservation in question, or one on the pod's node that has not ended.
    fn protecting_reservation(&self, pod: &Pod, node: Option<&Node>) -> Option<&str> {
        let protects = |spec: &Spec| Rule::any_matches(&spec.protect, pod, &self.namespaces);
        if let Some(in_question) = &self.reservation
            && in_question.readable().is_some_and(protects)
        {
            return Some(in_question.name());
        }
        for (reservation, spec) in self.reservations.selecting(node?) {
            if !spec.has_ended(self.now) && protects(spec) {
                return Some(reservation.name());
            }
        }
        None
    }

    /// The annotation's value is `true`, or for how long after its start the pod is to be left alone.
    fn is_protected_from_karpenter(&self, pod: &Pod) -> bool {
        let Some(value) = pod.meta.annotations.get(DO_NOT_DISRUPT) else { return false };
        let running_for = self.now.duration_since(pod.status.start_time.unwrap_or(self.now));
        value == "true" || value.parse().is_ok_and(|period: SignedDuration| running_for < period)
    }

    /// Whether the pod's replacement could be scheduled on the same node.
    fn returns(&self, pod: &Pod, node: &Node) -> bool {
        if pod.meta.controller().is_none() || self.webhook_steers(pod) {
            return false;
        }
        let barriers = self.barriers_once_held(node);
        !barriers.is_empty() && Toleration::all(&pod.spec.tolerations, &barriers)
    }

    fn webhook_steers(&self, pod: &Pod) -> bool {
        let spec = self.reservation.as_ref().and_then(|it| it.readable());
        let only_warns = spec.is_some_and(|spec| spec.policy() == StrangerPolicy::Warn);
        let is_judged = self.webhook.as_ref().is_some_and(|it| !it.covers(&pod.meta.namespace));
        is_judged && !only_warns
    }

    /// What keeps pods off `node` when it is drained. If nobody holds it and no reservation is in
    /// question, it is taken to be cordoned by then.
    fn barriers_once_held(&self, node: &Node) -> Vec<Taint> {
        let mut barriers = node.barriers();
        let holders: Vec<_> = labelled_holders(node).collect();
        let in_question =
            self.reservation.as_ref().and_then(|it| Some((it.name(), it.readable()?)));
        match in_question {
            Some((name, spec)) if !holders.contains(&name) => barriers.extend(spec.barrier(name)),
            None if holders.is_empty() => barriers.push(Taint::cordon()),
            _ => {}
        }
        barriers
    }
}

fn terminating(pod: &Pod) -> Option<Finding> {
    Some(Finding::Terminating {
        since: pod.meta.deleted_at()?,
        until: pod.meta.deletion_timestamp?,
        finalizers: pod.meta.finalizers.clone(),
    })
}

/// Where the files of `volume` are kept, if they go with the pod.
fn scratch_medium<'a>(pod: &Pod, volume: &'a Volume) -> Option<&'a str> {
    if let Some(source) = &volume.empty_dir {
        return Some(if source.detail.is_empty() { "Disk" } else { &source.detail });
    }
    (volume.ephemeral.is_some() || is_writable_local_csi(pod, volume)).then_some("Ephemeral")
}

fn is_writable_local_csi(pod: &Pod, volume: &Volume) -> bool {
    let Some(csi) = &volume.csi else { return false };
    csi.read_only != Some(true)
        && pod.spec.mounts_of(volume).any(|mount| !mount.read_only)
        && !REMOTE_DRIVERS.iter().any(|part| csi.driver.contains(part))
}

/// `None` for an empty list. Any other is shrunk, since tens of thousands are held at once.
fn non_empty<T>(mut list: Vec<T>) -> Option<Vec<T>> {
    list.shrink_to_fit();
    (!list.is_empty()).then_some(list)
}
