mod requeue;
mod timetable;

use super::*;
use crate::{
    hold,
    k8s::Node,
    pods::{Consent, Context, Finding, Leave, PodReport, Spared},
    reservation::{Reservation, later},
    samples::*,
};
use jiff::{SignedDuration, Timestamp};
use serde_json::json;

#[test]
fn every_finding_needs_its_own_flag() {
    let findings = vec![
        Finding::Protected { by: "r".into() },
        Finding::Unmanaged,
        Finding::EmptyDir { volumes: vec![] },
    ];
    let pod = PodReport { namespace: "a".into(), findings, ..PodReport::default() };
    let all = DrainOptions {
        consents: vec![Consent::IncludeProtected, Consent::Force, Consent::DeleteEmptyDirData],
        ..DrainOptions::default()
    };
    for withheld in &all.consents {
        let mut terms = all.clone();
        terms.consents.retain(|consent| consent != withheld);
        assert_eq!(next_step(&pod, &terms), PodAction::NeedsConsent(vec![*withheld]));
    }
    assert_eq!(next_step(&pod, &all), PodAction::Evict);
    assert_eq!(
        next_step(&pod, &DrainOptions { namespaces: vec!["b".into()], ..all }),
        PodAction::NotSelected
    );
}

#[test]
fn a_fresh_read_spares_a_pod_for_whatever_has_changed() {
    let planned = dedicated("r", json!({}));
    let held = hold::plan(&node("n1", json!({})), &cluster_with([planned.clone()]), now()).node;
    let owned =
        json!({"metadata": {"ownerReferences": [{"kind": "ReplicaSet", "controller": true}]}});
    let judge = |stored: Option<_>, extra, node| {
        let context = Context {
            reservations: stored.iter().cloned().collect(),
            reservation: stored,
            ..Context::new(now())
        };
        recheck(
            &planned,
            &pod(merged(owned.clone(), extra)),
            Some(node),
            &context,
            &DrainOptions::default(),
        )
    };
    let (same, mut edited, open) =
        (|| Some(planned.clone()), planned.clone(), node("n1", json!({})));
    edited.meta.generation += 1;
    assert_eq!(judge(same(), json!({}), &held), Ok(()));
    assert_eq!(judge(None, json!({}), &held), Err(Reprieve::Changed));
    assert_eq!(judge(Some(edited), json!({}), &held), Err(Reprieve::Changed));
    assert_eq!(judge(same(), json!({}), &open), Err(Reprieve::NotHeld("r".into())));
    assert_eq!(
        judge(same(), json!({"metadata": {"namespace": "team-a"}}), &held),
        Err(Reprieve::Admitted("r".into()))
    );
    let key = "karpenter.sh/do-not-disrupt";
    assert_eq!(
        judge(same(), json!({"metadata": {"annotations": {key: "true"}}}), &held),
        Err(Reprieve::Protected(key.into()))
    );
}

fn at(seconds: i64) -> Timestamp {
    later(now(), SignedDuration::from_secs(seconds))
}

/// A booking that starts in an hour, with a notice of ten minutes, and its node, held since `now`.
fn booking(extra: serde_json::Value) -> (Reservation, Node) {
    let mut stored = dedicated(
        "r",
        merged(json!({"startTime": at(3600), "leadTime": "1h", "drain": {}}), extra),
    );
    stored.meta.creation_timestamp = Some(at(-86_400));
    let held = hold::plan(&node("n1", json!({})), &cluster_with([stored.clone()]), now()).node;
    (stored, held)
}

fn stranger(grace_period: i64, arrived: i64) -> PodReport {
    PodReport {
        uid: "p".into(),
        blocking: true,
        grace_period,
        arrived_at: Some(at(arrived)),
        ..PodReport::default()
    }
}

fn leave(stored: &Reservation, pod: &PodReport, node: &Node, time: i64) -> Leave {
    Timetable::of(stored, at(time)).unwrap().leave(pod, node).unwrap()
}

fn tell(stored: &mut Reservation, pod: &PodReport, node: &Node, time: i64) -> Option<Timestamp> {
    let evict_at = leave(stored, pod, node, time).evict_at;
    let leave_by = evict_at.or(stored.deadline(at(time))).unwrap();
    let said =
        Telling { uid: pod.uid.clone(), leave_by, evicts: evict_at.is_some(), done: at(time) };
    stored.status.told = Telling::recorded(&stored.status.told, |_| true, &[said]);
    evict_at
}

fn is_due(stored: &Reservation, pod: &PodReport, node: &Node, time: i64) -> bool {
    Timetable::of(stored, at(time)).unwrap().is_due(pod, node, &cluster_with([stored.clone()]))
}

#[test]
fn a_pod_goes_its_grace_period_before_the_deadline_and_five_minutes_at_most() {
    for (grace, expected) in [(30, 3570), (3000, 3300)] {
        let ((mut stored, node), pod) = (booking(json!({})), stranger(grace, -10));
        assert!(!is_due(&stored, &pod, &node, 7200), "it has not been told");
        assert_eq!(tell(&mut stored, &pod, &node, 0), Some(at(expected)));
        assert_eq!(
            [expected - 1, expected].map(|time| is_due(&stored, &pod, &node, time)),
            [false, true]
        );
    }
}

#[test]
fn the_notice_outranks_the_deadline_and_starts_again_when_what_was_said_changes() {
    let ((mut stored, node), pod) = (booking(json!({})), stranger(30, -10));
    assert_eq!(tell(&mut stored, &pod, &node, 4000), Some(at(4601)));
    assert!(!is_due(&stored, &pod, &node, 4600) && is_due(&stored, &pod, &node, 4601));

    // Asked long ago is not told of an eviction.
    let ((mut asking, _), (evicting, _)) = (booking(json!({"drain": null})), booking(json!({})));
    assert_eq!(tell(&mut asking, &pod, &node, 0), None);
    let evicting = Reservation { status: asking.status, ..evicting };
    assert_eq!(leave(&evicting, &pod, &node, 3600).evict_at, Some(at(4201)));

    // Told of a time that is then brought forward, or put off.
    tell(&mut stored, &pod, &node, 0);
    for (deadline, expected) in [(2000, 2601), (9000, 8970)] {
        let moved = Reservation {
            status: stored.status.clone(),
            ..booking(json!({"drain": {"at": at(deadline)}})).0
        };
        let leave = leave(&moved, &pod, &node, 2000);
        assert_eq!((leave.told_at, leave.evict_at), (None, Some(at(expected))));
    }
}

#[test]
fn a_pod_is_only_asked_if_it_lacks_a_consent_came_late_or_would_outlast_the_window() {
    let (stored, node) = booking(json!({"endTime": at(7200)}));
    let unmanaged = PodReport { findings: vec![Finding::Unmanaged], ..stranger(30, 0) };
    assert_eq!(
        leave(&stored, &unmanaged, &node, 0).spared,
        Some(Spared::Needs(vec![Consent::Force]))
    );
    assert_eq!(leave(&stored, &stranger(30, 3601), &node, 4000).spared, Some(Spared::Latecomer));
    assert_eq!(leave(&stored, &stranger(30, 3600), &node, 4000).spared, None);
    assert_eq!(leave(&stored, &stranger(30, 0), &node, 7000).spared, Some(Spared::NoTime));
    // After an outage the node was open until it was held, whatever the deadline.
    let held_late = hold::plan(
        &crate::samples::node("n1", json!({})),
        &cluster_with([stored.clone()]),
        at(5000),
    )
    .node;
    assert_eq!(leave(&stored, &stranger(30, 4000), &held_late, 5000).spared, None);
}

#[test]
fn a_pod_is_told_while_an_earlier_window_has_its_node_and_evicted_only_afterwards() {
    let ((mut next, _), earlier, pod) =
        (booking(json!({})), dedicated("earlier", json!({"endTime": at(3600)})), stranger(30, -10));
    let open = node("n1", json!({}));
    assert_eq!(tell(&mut next, &pod, &open, 0), Some(at(3570)));
    let both = cluster_with([next.clone(), earlier]);
    let plan = |time| hold::plan(&open, &both, at(time));
    assert!(matches!(plan(3599).obstacles[..], [hold::Obstacle::Queued { .. }]));
    assert_eq!(
        [3599, 3600].map(|time| Timetable::of(&next, at(time)).unwrap().is_due(
            &pod,
            &plan(time).node,
            &both
        )),
        [false, true]
    );
}

#[test]
fn a_job_fails_for_good_only_when_no_retry_is_left_and_no_policy_forgives_it() {
    let on_disruption = |action: &str| json!({"rules": [{"action": action, "onPodConditions": [{"type": "DisruptionTarget"}]}]});
    for (spec, failed, evicted, expected) in [
        (json!({"backoffLimit": 0}), 0, 1, true),
        (json!({}), 5, 1, false),
        (json!({}), 5, 2, true),
        (json!({"backoffLimit": 0, "podFailurePolicy": on_disruption("Ignore")}), 0, 1, false),
        (json!({"podFailurePolicy": on_disruption("FailJob")}), 0, 1, true),
        (
            json!({"podFailurePolicy": {"rules": [{"action": "FailJob", "onExitCodes": {"operator": "NotIn", "values": [42]}}]}}),
            0,
            1,
            true,
        ),
        (json!({"backoffLimit": 2147483647, "backoffLimitPerIndex": 0}), 0, 1, true),
    ] {
        let job: crate::k8s::Job = read(json!({"spec": spec, "status": {"failed": failed}}));
        assert_eq!(job.fails_without(&Default::default(), evicted), expected, "{spec}");
    }
}

fn terminating(deleted: i64, grace_period: i64, others: Vec<Finding>) -> PodReport {
    let (since, until) = (at(deleted), at(deleted + grace_period));
    let terminating = Finding::Terminating { since, until, finalizers: Vec::new() };
    PodReport { findings: [others, vec![terminating]].concat(), ..stranger(grace_period, -100) }
}

#[test]
fn a_terminating_pod_is_evicted_again_only_to_shorten_its_grace_period() {
    let work = || Finding::EndsWork { work: "job", workers: None };
    let lost_anyway = vec![Finding::Unmanaged, Finding::EmptyDir { volumes: Vec::new() }];
    for (grace_period, findings, consents, expected) in [
        (None, vec![], vec![], PodAction::AwaitDeletion),
        (Some(600), vec![], vec![], PodAction::AwaitDeletion),
        (Some(599), lost_anyway, vec![], PodAction::Evict),
        (Some(5), vec![work()], vec![], PodAction::AwaitDeletion),
        (Some(5), vec![work()], vec![Consent::Force], PodAction::Evict),
        (Some(5), vec![Finding::Protected { by: "r".into() }], vec![], PodAction::AwaitDeletion),
    ] {
        let options = DrainOptions { grace_period, consents, ..DrainOptions::default() };
        assert_eq!(next_step(&terminating(-20, 600, findings), &options), expected, "{options:?}");
    }
}

#[test]
fn a_stored_drain_tells_a_terminating_pod_only_if_it_would_outstay_its_eviction() {
    let (mut stored, node) = booking(json!({"drain": {"gracePeriodSeconds": 60}}));
    let gone_in_time = terminating(-20, 600, vec![]);
    assert_eq!(Timetable::of(&stored, now()).unwrap().leave(&gone_in_time, &node), None);
    let slow = terminating(-20, 604_800, vec![]);
    assert_eq!(tell(&mut stored, &slow, &node, 0), Some(at(3540)));
    assert!(!is_due(&stored, &slow, &node, 3539) && is_due(&stored, &slow, &node, 3540));
}
