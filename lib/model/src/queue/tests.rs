use super::*;
use crate::{
    admission::Index,
    control::{QueueTask, QueueWrite},
    hold,
    k8s::{Named, kueue::Workload},
    reservation::{Reservation, Shares, Usage, later},
    samples::*,
};
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

fn in_minutes(minutes: i64) -> Timestamp {
    later(now(), SignedDuration::from_mins(minutes))
}

/// Has `n1` and `n2`, with a queue, and 4 of its 8 GPUs in use.
fn lab(spec: Value) -> Reservation {
    let plain = json!({"nodes": {"names": ["n1", "n2"]}, "queue": {}});
    let mut lab = dedicated("lab", merged(plain, spec));
    let gpus = Shares { reserved: 8.0, used: 4.0, ..Shares::default() };
    lab.status.usage = Some(Usage { gpus, cpus: gpus, ..Usage::default() }.into());
    lab
}

fn index<const N: usize>(stored: [Reservation; N]) -> Index {
    let reservations = cluster_with(stored);
    let nodes = ["n1", "n2"].map(|name| hold::plan(&gpu_node(name, 4), &reservations, now()).node);
    let namespaces =
        ["team-a", "team-b"].map(|name| read::<Named>(json!({"metadata": {"name": name}})));
    Index::of(Default::default(), &nodes, reservations, namespaces.into_iter().collect())
}

fn holder(index: &Index) -> Holder<'_> {
    Holder::of(index.reservations().get("lab").unwrap(), index, now()).unwrap()
}

fn wanted(index: &Index) -> Vec<WantedObject> {
    let holder = holder(index);
    wanted_objects(holder.reservation, &holder.nodes, &index.namespaces, now())
}

/// A Job of `team-a` that has waited a minute, with pods of `gpus` each.
fn waiting(queue: &str, pods: i64, gpus: i64) -> Value {
    let container = json!({"resources": {"requests": {"nvidia.com/gpu": gpus}}});
    let job = json!({"apiVersion": "batch/v1", "kind": "Job", "name": "j", "controller": true});
    json!({
        "metadata": {"namespace": "team-a", "creationTimestamp": in_minutes(-1), "ownerReferences": [job]},
        "spec": {"queueName": queue, "podSets": [{"count": pods, "template": {"spec": {"containers": [container]}}}]},
    })
}

/// A task that has seen the objects of `index` as they should be, after `change`.
fn task_that_saw(index: &Index, change: impl Fn(ObjectKind) -> Value) -> QueueTask {
    let mut task = QueueTask::default();
    for WantedObject { id, manifest, .. } in wanted(index) {
        let stored = merged(json!({"metadata": {"namespace": id.namespace}}), manifest);
        task.hear_of_object(id.kind, read(merged(stored, change(id.kind))));
    }
    task
}

fn deletions(task: &mut QueueTask, index: &Index) -> Vec<ObjectKind> {
    let actions = task.step(index, now()).actions;
    assert!(actions.iter().all(|(_, write)| matches!(write, QueueWrite::Delete { .. })));
    actions.into_iter().map(|(id, _)| id.kind).collect()
}

#[test]
fn a_member_that_another_reservation_closes_leaves_the_quota() {
    let gpus = |index: &Index| {
        let queue = wanted(index).remove(1).manifest;
        queue["spec"]["resourceGroups"][0]["flavors"][0]["resources"][3].clone()
    };
    assert_eq!(
        gpus(&index([lab(json!({}))])),
        json!({"name": "nvidia.com/gpu", "nominalQuota": "8"})
    );
    assert_eq!(gpus(&index([lab(json!({})), closed("repair", json!({}))]))["nominalQuota"], "4");
}

#[test]
fn the_queue_is_held_during_the_lead() {
    let early = index([lab(json!({"startTime": in_minutes(5), "leadTime": "1h"}))]);
    assert_eq!(wanted(&early)[1].manifest["spec"]["stopPolicy"], "Hold");
}

#[test]
fn objects_that_are_right_are_not_written_however_the_server_spells_a_quantity() {
    let index = index([lab(json!({}))]);
    let mut task = task_that_saw(&index, |_| json!({}));
    let respelled = wanted(&index)[1]
        .manifest
        .to_string()
        .replace("16000m", "16")
        .replace("67108864Ki", "64Gi");
    task.hear_of_object(
        ObjectKind::ClusterQueue,
        read(merged(json!({}), respelled.parse().unwrap())),
    );
    assert_eq!(task.step(&index, now()).actions, []);
}

#[test]
fn no_job_is_sent_to_someone_elses_cluster_queue() {
    let index = index([lab(json!({}))]);
    let mut task = task_that_saw(&index, |kind| match kind {
        ObjectKind::ClusterQueue => json!({"metadata": {"labels": null}}),
        _ => json!({}),
    });
    assert_eq!(deletions(&mut task, &index), [ObjectKind::LocalQueue, ObjectKind::ResourceFlavor]);
    assert_eq!(task.states()["lab"].state, QueueState::NameTaken);
}

#[test]
fn a_flavor_that_cannot_be_changed_goes_together_with_the_queue_that_keeps_it() {
    let index = index([lab(json!({}))]);
    let mut task = task_that_saw(&index, |kind| match kind {
        ObjectKind::ResourceFlavor => json!({"spec": {"topologyName": "hosts"}}),
        _ => json!({}),
    });
    assert_eq!(
        deletions(&mut task, &index),
        [ObjectKind::ClusterQueue, ObjectKind::ResourceFlavor]
    );
}

#[test]
fn an_unreadable_reservation_keeps_its_queue_and_a_deleted_one_does_not() {
    let mut task = task_that_saw(&index([lab(json!({}))]), |_| json!({}));
    assert_eq!(deletions(&mut task, &index([lab(json!({"later": true}))])), []);
    assert_eq!(deletions(&mut task, &index([])).len(), 3);
}

#[test]
fn a_refused_write_is_reported_and_tried_again_later() {
    let index = index([lab(json!({}))]);
    let mut task = QueueTask::default();
    let (flavor, _) = task.step(&index, now()).actions.remove(0);
    task.hear_of_refusal(&flavor, "its hook is down".into());
    let step = task.step(&index, now());
    assert_eq!(step.actions, []);
    assert!(task.states()["lab"].message.ends_with("cannot be written: its hook is down"));
    assert_eq!(task.step(&index, step.wake.unwrap()).actions.len(), 3);
}

#[test]
fn only_a_holders_job_that_would_fit_now_counts_as_misdirected() {
    let open = index([lab(json!({}))]);
    let is_misdirected =
        |index: &Index, job: Value| holder(index).misdirected(&read(job)).is_some();
    let changed = |extra| merged(waiting("shared", 1, 4), extra);
    assert!(is_misdirected(&open, waiting("shared", 2, 2)));
    assert!(!is_misdirected(&open, waiting("shared", 3, 2)));
    assert!(!is_misdirected(&open, waiting("lab", 1, 4)));
    assert!(!is_misdirected(&open, changed(json!({"metadata": {"namespace": "team-b"}}))));
    assert!(!is_misdirected(&open, changed(json!({"spec": {"active": false}}))));
    let early = index([lab(json!({"startTime": in_minutes(5)}))]);
    assert!(!is_misdirected(&early, waiting("shared", 1, 4)));
}

#[test]
fn a_waiting_job_is_stranded_only_by_the_end_of_the_last_window() {
    let jobs: [Workload; 1] = [read(waiting("lab", 1, 4))];
    let stranded = |start, end| {
        let index =
            index([lab(json!({"startTime": in_minutes(start), "endTime": in_minutes(end)}))]);
        let troubles = holder(&index).troubles(&jobs);
        troubles.into_iter().map(|it| it.detail).find(|it| it.contains("Job team-a/j"))
    };
    assert_eq!(stranded(5, 60), None);
    assert_eq!(stranded(-5, 60), None);
    assert!(stranded(-60, 5).unwrap().contains("admits none after"));
    assert!(stranded(-60, -5).unwrap().contains("admits none any more"));
}
