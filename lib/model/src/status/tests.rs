use super::{
    handover::{Outcome, SignOff, recorded},
    *,
};
use crate::{
    gpu::{self, NodeVerdict},
    hold,
    k8s::Node,
    pods::{Context, NodeReport, Residents},
    samples::*,
    text::Command,
};
use serde_json::json;

fn held(reservation: &Reservation) -> Node {
    hold::plan(&node("n1", json!({})), &cluster_with([reservation.clone()]), now()).node
}

fn members(reservation: &Reservation, nodes: &[Node]) -> Vec<NodeStanding> {
    hold::standings(nodes, &cluster_with([reservation.clone()]), now())
        .remove(reservation.name())
        .unwrap()
}

/// With this many blocking pods on `n1`, if that is known.
fn observed(
    reservation: &Reservation,
    members: &[NodeStanding],
    blocking: Option<usize>,
    now: Timestamp,
) -> (crate::reservation::Status, Vec<News>) {
    let on = crate::pods::OnNode {
        known: blocking.is_some(),
        blocking: vec![String::new(); blocking.unwrap_or(0)],
        ..Default::default()
    };
    let occupants = &crate::pods::Occupants {
        reservation: reservation.clone().into(),
        nodes: [("n1".into(), on)].into(),
    };
    let standing = &Standing { nodes: members.into(), ..Standing::default() };
    let prospect = &Prospect::Undecided;
    Observation { reservation, standing, prospect, occupants, queue: None, blind: false, now }
        .status()
}

fn reasons(status: &crate::reservation::Status) -> Vec<&str> {
    status.conditions.iter().take(3).map(|each| each.reason.as_str()).collect()
}

#[test]
fn a_status_is_news_once_and_then_stays_as_it_is() {
    let mut stored = closed("r", json!({}));
    let members = members(&stored, &[held(&stored)]);
    let (status, news) = observed(&stored, &members, Some(0), now());
    assert_eq!(reasons(&status), ["Accepted", "InForce", "NodesHeld"]);
    assert_eq!((status.held_nodes, status.empty_nodes), (Some(1), Some(1)));
    assert_eq!(news.iter().map(|each| each.reason).collect::<Vec<_>>(), [Reason::InForce]);
    stored.status = status.clone();
    // A new leader, an hour later, that has not looked at the node yet.
    assert_eq!(
        observed(&stored, &members, None, now() + jiff::SignedDuration::from_hours(1)),
        (status, vec![])
    );
}

#[test]
fn each_state_has_its_conditions_its_phase_and_its_next_command() {
    let open = node("n1", json!({}));
    let past = "2027-01-01T00:00:00Z";
    let future = "2027-02-01T00:00:00Z";
    let marked = held(&closed("r", json!({})));
    let name = || "r".to_string();
    for (spec, node, ready, expected, next) in [
        (json!({}), &open, "NodesNotHeld", Phase::Active, Command::Sync),
        (
            json!({"startTime": future}),
            &open,
            "NotStarted",
            Phase::Scheduled,
            Command::Notify(name()),
        ),
        (json!({"endTime": past}), &marked, "Overdue", Phase::Overdue, Command::Sync),
        (json!({"endTime": past}), &open, "Ended", Phase::Ended, Command::Release(name())),
        (json!({"fromTheFuture": 1}), &marked, "Unreadable", Phase::Unreadable, Command::Doctor),
    ] {
        let stored = closed("r", spec);
        let members = members(&stored, std::slice::from_ref(node));
        assert_eq!(reasons(&observed(&stored, &members, None, now()).0)[2], ready);
        assert_eq!(phase(Some(&stored), &members, now()), expected);
        assert_eq!(next_command("r", Some(&stored), After::Looking(&members, now())), Some(next));
    }
}

fn pods(node: &Node, strangers: Option<usize>) -> NodeReport {
    let mut residents = Residents::default();
    strangers.iter().for_each(|_| residents.expect("n1"));
    (0..strangers.unwrap_or_default())
        .for_each(|_| residents.add(pod(json!({"spec": {"nodeName": "n1"}})), now()));
    Context::new(now()).report(std::slice::from_ref(node), residents).nodes.remove(0)
}

fn gpus(used_mib: u32) -> NodeVerdict {
    let gpu = format!(
        "<gpu id=\"0000:01:00.0\"><fb_memory_usage><used>{used_mib} MiB</used></fb_memory_usage><processes/></gpu>"
    );
    gpu::judge_capture(
        "n1",
        &format!("<nvidia_smi_log><attached_gpus>1</attached_gpus>{gpu}</nvidia_smi_log>"),
        &Default::default(),
    )
}

#[test]
fn a_node_is_handed_over_only_when_it_is_closed_and_empty_and_clear() {
    let stored = closed("r", json!({}));
    let closed = held(&stored);
    let open = node("n1", json!({}));
    let unknown = NodeVerdict::unknown("n1", "no answer".into());
    let judge = |node: &Node, strangers, gpus: Option<&NodeVerdict>| {
        let member = &members(&stored, std::slice::from_ref(node))[0];
        SignOff::judge(
            stored.readable().unwrap(),
            member,
            Some((node, &pods(node, strangers))),
            gpus,
            "admin",
            now(),
        )
    };
    let passed = judge(&closed, Some(0), Some(&gpus(0)));
    assert_eq!(passed.result, Outcome::HandedOver);
    let proofs = recorded(vec![], &[passed]);
    assert_eq!(proofs[0].uid, "uid-n1");
    for (failed, result) in [
        (judge(&open, Some(0), Some(&gpus(0))), Outcome::Blocked),
        (judge(&closed, Some(1), Some(&gpus(0))), Outcome::Blocked),
        (judge(&closed, Some(0), Some(&unknown)), Outcome::Unknown),
        (judge(&closed, None, Some(&gpus(0))), Outcome::Unknown),
        (judge(&closed, Some(0), None), Outcome::Unknown),
    ] {
        assert_eq!((failed.result, failed.handed_over), (result, false), "{:?}", failed.reasons);
        assert_eq!(recorded(proofs.clone(), &[failed]), []);
    }
}

#[test]
fn proof_counts_for_a_node_that_has_left_and_not_for_another_of_its_name() {
    let mut stored = closed("r", json!({}));
    stored.status.handovers =
        vec![read(json!({"node": "n1", "uid": "earlier", "time": now(), "evidence": []}))];
    assert_eq!(members(&stored, &[])[0].state, NodeState::HandedOver);
    let recreated = &members(&stored, &[held(&stored)])[0];
    assert_eq!((&recreated.handover, &recreated.notes[..]), (&None, &[hold::Note::Recreated][..]));
}

#[test]
fn only_a_deadline_or_empty_by_makes_an_occupied_reservation_overdue() {
    let past = "2027-01-11T08:00:00Z";
    for (spec, expected) in [
        (json!({"startTime": past}), "Occupied"),
        (json!({"startTime": past, "leadTime": "1h"}), "Overdue"),
        (json!({"startTime": past, "drain": {}}), "Overdue"),
        (json!({"emptyBy": past}), "Overdue"),
        (json!({"startTime": past, "drain": {"at": "2027-01-11T10:00:00Z"}}), "Occupied"),
        (json!({"startTime": "2027-01-11T09:30:00Z", "leadTime": "1h"}), "Occupied"),
    ] {
        let mut stored = closed("r", spec.clone());
        let mut members = members(&stored, &[held(&stored)]);
        stored.status = observed(&stored, &members, Some(2), now()).0;
        assert_eq!(stored.status.condition("Vacated").unwrap().reason, expected, "{spec}");
        assert_eq!(
            observed(&stored, &members, None, now()).0,
            stored.status,
            "unknown is not vacated"
        );
        assert_eq!(observed(&stored, &members, Some(0), now()).1[0].reason, Reason::Vacated);
        members[0].count(crate::reservation::Mode::Closed, 2);
        assert_eq!(phase(Some(&stored), &members, now()) == Phase::Overdue, expected == "Overdue");
    }
}
