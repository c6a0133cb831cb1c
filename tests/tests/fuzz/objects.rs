//! Bookings, policies, decisions and the ledger's records: the frozen samples, with a few values
//! replaced by others of the same type.

use crate::{
    generate::{ZONES, accepted, mutated, one_of},
    times::{lengths, schedules},
};
use jiff::{Timestamp, tz::TimeZone};
use proptest::{
    prelude::*,
    sample::{Index, select},
};
use reserve_model::{
    booking::{Booking, Case, Desk, Move, Office, Past, Policy, Verdict, Waiver},
    input,
    k8s::Node,
    ledger::{Key, Period, Present, Reading},
    reservation::{Reservations, Tenancy, origin::Origin},
    timeline::Inventory,
};
use reserve_tests::objects::node;
use serde_json::{Value, from_value, json};

const TIMES: &str = "0000-01-01T00:00:00Z|1969-12-31T23:59:59Z|2026-03-01T00:00:00Z|\
    2998-01-09T00:00:00Z|2998-01-16T13:00:00Z|2998-01-16T13:00:00.000000001Z|2999-02-13T00:00:00Z|\
    9999-12-30T22:00:00Z";
const DAYS: &str = "0000-01-01|2026-02-28|2998-01-16|2998-03-25|9999-12-31";

/// Says which value to replace, and has a replacement of each type.
#[derive(Debug, Clone)]
struct Damage {
    place: Index,
    number: i64,
    time: String,
    day: String,
    length: String,
    schedule: String,
    zone: String,
    words: String,
}

prop_compose! {
    fn damage()(
        place: Index,
        number in select(vec![i64::MIN, i32::MIN.into(), -1, 0, 1, 3, 13, i32::MAX.into(), i64::MAX]),
        (time, day, zone) in (one_of(TIMES), one_of(DAYS), one_of(ZONES)),
        (length, schedule) in (lengths(), schedules()),
        words in mutated("|a100|course-ml/lab|null|{}", "*|/|,|-|\n"),
    ) -> Damage {
        Damage { place, number, time, day, length, schedule, zone, words }
    }
}

/// The JSON pointer of each number and string.
fn places(value: &Value, path: &str) -> Vec<String> {
    let below = |key: String, child| places(child, &format!("{path}/{}", key.replace('/', "~1")));
    match value {
        Value::Object(fields) => {
            fields.iter().flat_map(|(key, it)| below(key.clone(), it)).collect()
        }
        Value::Array(all) => {
            all.iter().enumerate().flat_map(|(at, it)| below(at.to_string(), it)).collect()
        }
        Value::Number(_) | Value::String(_) => vec![path.into()],
        _ => Vec::new(),
    }
}

impl Damage {
    fn apply(&self, objects: &mut Value) {
        let path = self.place.get(&places(objects, "")).clone();
        let old = objects.pointer_mut(&path).unwrap();
        *old = match old.as_str() {
            None => json!(self.number),
            Some(text) if text.parse::<Timestamp>().is_ok() => json!(self.time),
            Some(text) if input::date(text).is_ok() => json!(self.day),
            Some(text) if input::duration(text).is_ok() => json!(self.length),
            Some(_) if path.ends_with("schedule") => json!(self.schedule),
            Some(_) if path.ends_with("timeZone") => json!(self.zone),
            Some(_) => json!(self.words),
        };
    }
}

fn damaged(samples: Value) -> impl Strategy<Value = Value> {
    proptest::collection::vec(damage(), 1..4).prop_map(move |damages| {
        let mut objects = samples.clone();
        damages.iter().for_each(|damage| damage.apply(&mut objects));
        objects
    })
}

/// A policy, a booking, a decision and a reservation. Undamaged, the booking is within the limits.
fn bookings() -> Value {
    let mut all: Value =
        serde_json::from_str(include_str!("../../stored/bookings-1.json")).unwrap();
    json_patch::merge(
        &mut all[0]["spec"],
        &json!({"namespaceSelector": null, "limits": {"gpus": 8}}),
    );
    all
}

fn records() -> Value {
    serde_json::from_str(include_str!("../../stored/usage-records-1.json")).unwrap()
}

fn pool() -> Vec<Node> {
    let member = |name| from_value(node(name).gpus(4).label("pool", "a100").into()).unwrap();
    ["n4", "n5", "n6"].map(member).into()
}

fn the_day_before_the_term() -> Timestamp {
    "2998-01-10T00:00:00Z".parse().unwrap()
}

/// The verdict on a new booking. `None` if it or its policy cannot be read.
fn verdict(policy: &Policy, booking: &Booking) -> Option<Verdict> {
    let (nodes, reservations) = (pool(), Reservations::default());
    let desk = Desk {
        nodes: &nodes,
        inventory: &Inventory::new(&nodes, &reservations, the_day_before_the_term()),
        tenancy: &Tenancy { namespace: "course-ml".into(), policy: "a100".into() },
        policy: policy.spec.as_ref().ok()?,
        past: &Past::default(),
        zone: &TimeZone::UTC,
        least_disruptive: &[],
    };
    Some(desk.judge(&Origin::new("course-ml", "lab"), booking.spec.as_ref().ok()?, Waiver::None))
}

#[test]
fn the_undamaged_booking_is_granted() {
    let objects = bookings();
    let (policy, booking) = (from_value(objects[0].clone()), from_value(objects[1].clone()));
    let verdict = verdict(&policy.unwrap(), &booking.unwrap());
    assert!(matches!(verdict, Some(Verdict::Grant(_))), "{verdict:?}");
}

proptest! {
    #[test]
    fn a_bookings_name_gives_a_reservations(
        typed in mutated("|lab|course-ml/lab|booking.nodereserve.dev/lab", "-|/|.| |A|İ"),
    ) {
        let Some((namespace, name)) = accepted(input::booking_name(&typed)) else { return Ok(()) };
        let reservation = Origin::new(namespace.unwrap_or("ml"), name).reservation_name();
        prop_assert!(input::reservation_name(&reservation).is_ok());
    }

    #[test]
    fn any_booking_is_refused_or_granted_within_its_limit(
        specs in damaged(json!([bookings()[0]["spec"], bookings()[1]["spec"]])),
    ) {
        let policy: Policy = from_value(json!({"spec": specs[0]})).unwrap();
        let booking: Booking = from_value(json!({"spec": specs[1]})).unwrap();
        let Some(Verdict::Grant(granted)) = verdict(&policy, &booking) else { return Ok(()) };
        let held = 4 * granted.members.len() as i32;
        prop_assert!(held >= booking.spec.unwrap().gpus.max(1));
        prop_assert!(policy.spec.unwrap().limits.gpus.is_none_or(|most| held <= most));
        prop_assert_eq!(granted.readable().unwrap().check(), Ok(()));
    }

    #[test]
    fn any_stored_case_has_a_next_move_and_is_weighed_only_under_a_readable_policy(
        objects in damaged(bookings()),
        has_reservation: bool,
    ) {
        let policies: [Policy; 1] = [from_value(objects[0].clone()).unwrap()];
        let case = Case {
            origin: Origin::new("course-ml", "lab"),
            booking: from_value(objects[1].clone()).unwrap(),
            decision: from_value(objects[2].clone()).unwrap(),
            reservation: has_reservation.then(|| from_value(objects[3].clone()).unwrap()),
        };
        let office = Office {
            policies: &policies,
            namespaces: &Default::default(),
            zone: &TimeZone::UTC,
            watched_until: None,
            now: the_day_before_the_term(),
        };
        if let Move::Weigh(policy) = case.next_move(&office) {
            prop_assert_eq!(policy.check(), Ok(()));
        }
    }

    #[test]
    fn any_records_give_rows_that_lose_no_line(records in damaged(records())) {
        let Ok(records) = from_value::<Vec<_>>(records) else { return Ok(()) };
        let mut reading = Reading::default();
        records.into_iter().for_each(|record| reading.add(record));
        let present = Present {
            reservations: &Reservations::default(),
            nodes: &[],
            lease: &Default::default(),
            now: the_day_before_the_term(),
        };
        let statement = reading.statement(Period::default(), &present);
        prop_assert_eq!(statement.lines.len(), 5);
        let rows = statement.rows(&[Key::Account, Key::Day]);
        prop_assert!(rows.iter().all(|row| row.gpu_hours.reserved.is_finite()));
    }
}
