//! The rules that the simulated term does not reach.

use super::*;
use crate::{
    allocate::conflicts,
    control::DeskTask,
    k8s::Node,
    reservation::{
        Reservation, Reservations, Tenancy,
        origin::{BOOKING, Origin, UNCONFIRMED},
    },
    timeline::Inventory,
};
use jiff::{Timestamp, tz::TimeZone};
use serde_json::{from_value, json};

/// A Monday.
fn now() -> Timestamp {
    "2027-03-22T08:00:00Z".parse().unwrap()
}

fn nodes() -> Vec<Node> {
    let node = |name: &str, gpus: u8| {
        let room =
            json!({"cpu": "8", "memory": "8Gi", "pods": "99", "nvidia.com/gpu": gpus.to_string()});
        let status = json!({"capacity": room, "allocatable": room, "conditions": [{"type": "Ready", "status": "True"}]});
        let labels = json!({"pool": (gpus > 0).to_string()});
        from_value(json!({"metadata": {"name": name, "labels": labels}, "status": status})).unwrap()
    };
    vec![node("a-large", 8), node("b-small", 2), node("c-open", 0)]
}

fn policy(terms: Value) -> PolicySpec {
    let mut spec = json!({"nodeSelector": {"matchLabels": {"pool": "true"}}, "namespaces": ["ml"]});
    json_patch::merge(&mut spec, &terms);
    from_value(spec).unwrap()
}

fn wanted(gpus: i32, start: &str, end: &str) -> BookingSpec {
    let time = |text: &str| format!("2027-03-{text}:00Z");
    from_value(
        json!({"policy": "pool", "gpus": gpus, "startTime": time(start), "endTime": time(end)}),
    )
    .unwrap()
}

fn judge(policy: &PolicySpec, wanted: &BookingSpec) -> Result<Reservation, Reply> {
    judge_beside(None, policy, wanted)
}

fn judge_beside(
    stored: Option<Reservation>,
    policy: &PolicySpec,
    wanted: &BookingSpec,
) -> Result<Reservation, Reply> {
    let (nodes, reservations) = (nodes(), Reservations::from_iter(stored));
    let desk = Desk {
        nodes: &nodes,
        inventory: &Inventory::new(&nodes, &reservations, now()),
        tenancy: &Tenancy { namespace: "ml".into(), policy: "pool".into() },
        policy,
        past: &Past::default(),
        zone: &TimeZone::get("Europe/Berlin").unwrap(),
        least_disruptive: &[],
    };
    match desk.judge(&Origin::new("ml", "run"), wanted, Waiver::None) {
        Verdict::Grant(reservation) => Ok(*reservation),
        Verdict::Refuse(reply) => Err(reply),
    }
}

#[test]
fn a_small_booking_gets_the_node_that_wastes_no_gpu() {
    let limited = policy(json!({"limits": {"gpus": 2}}));
    assert_eq!(judge(&limited, &wanted(2, "23T08:00", "23T09:00")).unwrap().members, ["b-small"]);
}

#[test]
fn weeks_end_at_midnight_in_the_ledgers_zone_also_when_the_clocks_change() {
    let weekly = policy(json!({"limits": {"gpuHoursPerWeek": 20}}));
    // In Berlin that Sunday ends at 22:00 in UTC.
    assert!(judge(&weekly, &wanted(2, "28T12:00", "29T08:00")).is_ok());
    let early = judge(&weekly, &wanted(2, "28T11:30", "29T07:00")).unwrap_err();
    assert!(early.message.contains("21 GPU-hours in the week from 2027-03-22"), "{early:?}");
    let late = judge(&weekly, &wanted(2, "28T13:00", "29T08:30")).unwrap_err();
    assert!(late.message.contains("21 GPU-hours in the week from 2027-03-29"), "{late:?}");
}

#[test]
fn a_lead_counts_and_under_a_drain_each_hold_counts_an_hour() {
    let with_lead = policy(json!({"limits": {"duration": "1h"}, "template": {"leadTime": "30m"}}));
    assert!(judge(&with_lead, &wanted(2, "23T08:00", "23T08:30")).is_ok());
    assert_eq!(
        judge(&with_lead, &wanted(2, "23T08:00", "23T08:31")).unwrap_err().grounds,
        Grounds::OverLimit
    );

    let mut bursts = wanted(2, "23T00:00", "23T06:00");
    bursts.repeat =
        from_value(json!({"schedule": "0 * * * *", "duration": "5m", "timeZone": "UTC"})).unwrap();
    assert!(judge(&policy(json!({"limits": {"gpuHoursPerWeek": 11}})), &bursts).is_ok());
    let evicting = policy(json!({"limits": {"gpuHoursPerWeek": 11}, "template": {"drain": {}}}));
    let refusal = judge(&evicting, &bursts).unwrap_err();
    assert!(refusal.message.contains("12 GPU-hours"), "{refusal:?}");
}

#[test]
fn a_policy_whose_drain_has_a_time_offers_nothing() {
    let mut spec = json!(policy(json!({})));
    spec["template"] = json!({"drain": {"at": now()}});
    let stored: Policy = from_value(json!({"metadata": {"name": "pool"}, "spec": spec})).unwrap();
    assert!(stored.offered_to("ml", &Default::default()).is_none());
}

#[test]
fn reservations_names_differ_and_are_labels_however_long_the_bookings() {
    let long = "x".repeat(63);
    let origins = [("a-b", "c"), ("a", "b-c"), (&long, "one"), (&long, "two")];
    let names = origins.map(|(namespace, name)| Origin::new(namespace, name).reservation_name());
    assert!(names.iter().all(|name| crate::input::reservation_name(name).is_ok()), "{names:?}");
    assert!(names[0] != names[1] && names[2] != names[3]);
}

#[test]
fn namespaces_take_turns_and_one_cannot_fill_the_outbox() {
    let mut task = DeskTask::default();
    for (namespace, name) in [("busy", "a"), ("busy", "b"), ("busy", "c"), ("quiet", "a")] {
        let metadata =
            json!({"namespace": namespace, "name": name, "uid": format!("{namespace}{name}")});
        let spec = wanted(2, "23T08:00", "23T09:00");
        task.hear_of_booking(from_value(json!({"metadata": metadata, "spec": spec})).unwrap());
    }
    let namespaces = &Default::default();
    task.step(&Office {
        policies: &[],
        namespaces,
        zone: &TimeZone::UTC,
        watched_until: None,
        now: now(),
    });
    let turns: Vec<_> = std::iter::from_fn(|| task.next_turn()).map(|it| it.to_string()).collect();
    assert_eq!(turns, ["busy/a", "quiet/a", "busy/b", "busy/c"]);

    assert_eq!((0..20).filter(|_| task.takes_message("busy", now())).count(), 10);
    assert!(task.takes_message("quiet", now()));
}

#[test]
fn an_offer_keeps_what_is_left_out_and_zero_takes_a_limit_back() {
    let stored = policy(
        json!({"limits": {"gpus": 8, "duration": "3d"}, "template": {"drain": {"force": true}}}),
    );
    assert_eq!(Offer::default().merge(Some(&stored)).unwrap(), stored);
    let offer = Offer { max_gpus: Some(0), drain: Some(Setting::Off), ..Offer::default() };
    assert_eq!(offer.merge(Some(&stored)).unwrap(), policy(json!({"limits": {"duration": "3d"}})));
}

#[test]
fn under_a_drain_no_edit_evicts_more_often_or_sooner_than_was_judged() {
    let evicting = policy(json!({"template": {"leadTime": "1h", "drain": {}}}));
    let spec = |policy: &PolicySpec, wanted: &BookingSpec| {
        wanted.applied_to(&policy.reservation_for("ml"))
    };
    let day = wanted(2, "22T09:00", "22T20:00");
    let mut split = day.clone();
    split.repeat =
        from_value(json!({"schedule": "0 */3 * * *", "duration": "5m", "timeZone": "UTC"}))
            .unwrap();
    for edited in [split, wanted(2, "22T12:00", "22T20:00")] {
        let is_free = |policy: &PolicySpec| {
            judge::takes_nothing_new(&spec(policy, &edited), &spec(policy, &day), now())
        };
        assert!(is_free(&policy(json!({}))) && !is_free(&evicting), "{edited}");
    }
    let shorter = spec(&evicting, &wanted(2, "22T09:00", "22T10:00"));
    assert!(judge::takes_nothing_new(&shorter, &spec(&evicting, &day), now()));

    let mut held = judge(&evicting, &day).unwrap();
    held.spec = Ok(spec(&evicting, &wanted(2, "22T08:30", "22T20:00")));
    let edit =
        |wanted| judge_beside(Some(held.clone()), &evicting, &wanted).map_err(|it| it.grounds);
    assert_eq!(edit(wanted(2, "22T08:00", "22T20:00")).unwrap_err(), Grounds::Invalid);
    assert_eq!(edit(wanted(4, "22T08:30", "22T20:00")).unwrap_err(), Grounds::Invalid);
    assert!(edit(wanted(2, "22T08:30", "22T22:00")).is_ok());
}

#[test]
fn a_forged_answer_puts_no_words_before_an_approver_and_asks_none_where_nobody_approves() {
    let spec = wanted(8, "23T08:00", "23T09:00");
    let forged = json!({"booking": "ml/run", "spec": spec.fingerprint(), "grounds": "NeedsApproval", "message": "It is within the limits."});
    let annotations = json!({"nodereserve.dev/exported-answer": forged.to_string()});
    let metadata = json!({"namespace": "ml", "name": "run", "annotations": annotations});
    let booking = from_value(json!({"metadata": metadata, "spec": spec})).unwrap();
    let case = Case { origin: Origin::new("ml", "run"), booking, ..Case::default() };
    let reply_under = |terms: Value| {
        let policies = &[Policy {
            meta: from_value(json!({"name": "pool"})).unwrap(),
            spec: Ok(policy(terms)),
        }];
        let namespaces = &Default::default();
        match case.next_move(&Office {
            policies,
            namespaces,
            zone: &TimeZone::UTC,
            watched_until: None,
            now: now(),
        }) {
            Move::Report(report) => report.news,
            _ => None,
        }
    };
    assert!(
        reply_under(json!({"approval": "OverLimit"}))
            .unwrap()
            .message
            .contains("may be over its limits")
    );
    assert_eq!(reply_under(json!({})), None);
    assert_eq!(reply_under(json!({"namespaces": ["bio"]})).unwrap().grounds, Grounds::NotOffered);
}

#[test]
fn an_unconfirmed_edit_keeps_what_it_had_from_others_and_not_from_itself() {
    let policy = policy(json!({"keepFreeGpus": 8}));
    let (origin, asked) = (Origin::new("ml", "run"), wanted(2, "23T09:00", "23T12:00"));
    let mut edit = judge(&policy, &asked).unwrap();
    assert_eq!(edit.members, ["b-small"]);
    let before = json!({"spec": edit.readable(), "members": ["a-large"]});
    let notes = json!({BOOKING: origin.to_string(), UNCONFIRMED: before.to_string()});
    edit.meta.annotations = from_value(notes).unwrap();

    let (nodes, reservations) = (nodes(), Reservations::from_iter([edit.clone()]));
    let inventory = Inventory::new(&nodes, &reservations, now());
    let staff = crate::samples::dedicated("staff", json!({"nodes": {"names": ["a-large"]}}));
    let [conflict] = conflicts(&staff, None, &inventory).try_into().unwrap();
    assert_eq!(conflict.nodes, ["a-large"]);

    let desk = Desk {
        nodes: &nodes,
        inventory: &inventory,
        tenancy: &Tenancy { namespace: "ml".into(), policy: "pool".into() },
        policy: &policy,
        past: &Past::default(),
        zone: &TimeZone::UTC,
        least_disruptive: &[],
    };
    assert!(desk.still_holds(&edit, edit.before_its_edit().as_ref(), Waiver::None));
}
