//! Which jobs are requeued, and what their pods on other nodes have to agree to.

use crate::{
    drain::{DrainOptions, PodAction, Timetable, finishing_patch, next_step},
    hold,
    k8s::{Meta, Pod, kueue::Workload},
    pods::{Consent, Context, JobSighting, PodReport},
    reservation::{Reservation, Told, later},
    samples::*,
};
use jiff::SignedDuration;
use serde_json::{Value, json};

fn owned_by(api_version: &str, kind: &str, uid: &str) -> Value {
    json!([{"apiVersion": api_version, "kind": kind, "name": "train", "uid": uid, "controller": true}])
}

fn workload(owners: Value) -> Value {
    let running = json!({"conditions": [{"type": "QuotaReserved", "status": "True"}]});
    json!({"metadata": {"namespace": "team-b", "uid": "w", "ownerReferences": owners}, "status": running})
}

/// A pod of the Job with the UID `job`. It is called as its node is.
fn job_pod(node: &str, job: &str, spec: Value) -> Pod {
    let metadata =
        json!({"name": node, "uid": node, "ownerReferences": owned_by("batch/v1", "Job", job)});
    pod(json!({"metadata": metadata, "spec": merged(json!({"nodeName": node}), spec)}))
}

/// A JobSet with a Job on `n1` and one on `n2`, whose pod has `spec`.
fn job_set(spec: Value) -> JobSighting {
    let set = || owned_by("jobset.x-k8s.io/v1alpha2", "JobSet", "set");
    let job = |uid: &str| (uid.into(), read::<Meta>(json!({"uid": uid, "ownerReferences": set()})));
    JobSighting {
        workloads: vec![read(workload(set()))],
        owners: [job("a"), job("b")].into(),
        pods: vec![job_pod("n1", "a", json!({})), job_pod("n2", "b", spec)],
        budgets: Vec::new(),
    }
}

/// The report on the pod of `n1`.
fn examined(sighting: &JobSighting, reservation: &Reservation) -> PodReport {
    let nodes = [node("n1", json!({})), node("n2", json!({}))];
    let mut context = Context { reservation: Some(reservation.clone()), ..Context::new(now()) };
    context.requeue(&sighting.jobs_of(&[&sighting.pods[0]]), &nodes);
    context.examine_alone(&sighting.pods[0], &nodes[0])
}

fn pods_requeued(sighting: &JobSighting) -> usize {
    examined(sighting, &closed("move", json!({}))).queued_job.map_or(0, |job| job.pods.len())
}

#[test]
fn a_job_is_found_by_uids_and_never_by_names() {
    assert_eq!(pods_requeued(&job_set(json!({}))), 2);
    let mut forged = job_set(json!({}));
    forged.pods[0] = job_pod("n1", "another", json!({}));
    assert_eq!(pods_requeued(&forged), 0);
}

#[test]
fn a_kind_that_kueue_does_not_suspend_is_not_requeued() {
    let mut sighting = job_set(json!({}));
    sighting.workloads = vec![read(workload(owned_by("apps/v1", "StatefulSet", "set")))];
    assert_eq!(pods_requeued(&sighting), 0);
}

#[test]
fn a_job_is_not_requeued_if_the_reservation_admits_one_of_its_pods() {
    let sighting = job_set(json!({"serviceAccountName": "own"}));
    let admit = json!([{"namespaces": ["team-b"], "serviceAccountNames": ["own"]}]);
    let lab = dedicated("lab", json!({"nodes": {"names": ["n1", "n2"]}, "admit": admit}));
    assert!(examined(&sighting, &lab).queued_job.is_none());
}

#[test]
fn files_on_another_node_need_their_consent() {
    let sighting = job_set(json!({"volumes": [{"name": "scratch", "emptyDir": {}}]}));
    let pod = examined(&sighting, &closed("move", json!({})));
    let step = |consents: &[Consent]| {
        let options =
            DrainOptions { consents: consents.into(), requeue_jobs: true, ..Default::default() };
        next_step(&pod, &options)
    };
    assert_eq!(step(&[Consent::Force]), PodAction::NeedsConsent(vec![Consent::DeleteEmptyDirData]));
    assert_eq!(step(&[Consent::Force, Consent::DeleteEmptyDirData]), PodAction::Evict);
}

#[test]
fn a_job_is_due_only_once_the_notice_of_its_last_pod_has_run_out() {
    let ago = |minutes: i64| later(now(), SignedDuration::from_mins(-minutes));
    let is_due = |told: &[(&str, i64)]| {
        let drain = json!({"at": ago(60), "force": true, "requeueJobs": true});
        let mut reservation = closed("move", json!({"drain": drain}));
        let entry = |&(pod, minutes): &(&str, i64)| Told {
            at: ago(minutes),
            leave_by: ago(minutes - 10),
            evicts: true,
            pods: vec![pod.into()],
        };
        reservation.status.told = told.iter().map(entry).collect();
        let reservations = cluster_with([reservation.clone()]);
        let held = hold::plan(&node("n1", json!({})), &reservations, ago(70)).node;
        let pod =
            PodReport { arrived_at: Some(ago(90)), ..examined(&job_set(json!({})), &reservation) };
        Timetable::of(&reservation, now()).unwrap().is_due(&pod, &held, &reservations)
    };
    assert!(is_due(&[("n1", 20), ("n2", 10)]));
    assert!(!is_due(&[("n1", 20), ("n2", 9)]));
    assert!(!is_due(&[("n1", 20)]));
}

#[test]
fn only_a_marked_workload_whose_quota_is_free_is_activated() {
    let is_activated = |extra: Value| {
        let inactive = merged(workload(json!([])), json!({"spec": {"active": false}}));
        finishing_patch(&read::<Workload>(merged(inactive, extra))).is_some()
    };
    let marked = json!({"labels": {"nodereserve.dev/requeued-by": "move"}});
    assert!(is_activated(json!({"metadata": marked, "status": null})));
    assert!(!is_activated(json!({"metadata": marked})));
    assert!(!is_activated(json!({"status": null})));
}
