//! The reports of the tenants' verbs, and the ledger's.

use super::{HOSTILE, json, now, plain, read};
use crate::render::{View, booking::*, change::Action, ledger::LedgerReport, offers::*};
use reserve_model::{
    booking::{Allowance, Booking, Grounds, Reply},
    ledger::{Key, Period, Present, Reading, Record},
};
use serde_json::Value;

fn frozen(name: &str, view: &impl View) {
    insta::with_settings!({snapshot_path => "."}, {
        insta::assert_snapshot!(name, format!("{}\n{}", plain(view), json(view)));
    });
}

/// The frozen policy, booking, decision and reservation.
fn samples() -> Vec<Value> {
    serde_json::from_str(include_str!("../../../../tests/stored/bookings-1.json")).unwrap()
}

#[test]
fn an_offer_keeps_its_text_and_json() {
    let terms = |name: &str, used| Terms {
        name: name.into(),
        pool: Pool { nodes: 4, gpus: 16, most_gpus_in_a_node: 4 },
        spec: read(samples()[0]["spec"].take()),
        used,
    };
    frozen(
        "offered",
        &Offered { action: Action::Created, dry_run: false, terms: terms("a100", None) },
    );
    let used = Allowance {
        gpus_held_now: 4,
        gpu_hours_this_week: 20.0,
        gpu_hours_next_week: 420.0,
        bookings: 2,
    };
    let offers = vec![terms("a100", Some(used)), terms("h100", None)];
    frozen("offers", &Offers { namespace: "course-ml".into(), offers, incomplete: Vec::new() });
}

#[test]
fn a_booking_keeps_its_text_and_json() {
    let mut sample = samples().remove(1);
    sample["metadata"]["uid"] = "7e8f9a0b-1111".into();
    sample["metadata"]["generation"] = 1.into();
    let granted: Booking = read(sample.clone());
    let spec = granted.spec.clone().unwrap();
    frozen(
        "booked",
        &Booked::new(&granted.origin(), Action::Created, spec.clone(), granted.reply(), now()),
    );
    let refusal = Some(Reply::new(Grounds::NoRoom, "It needs 8 GPUs."));
    let refused = Booked::new(&granted.origin(), Action::Updated, spec, refusal, now());
    assert_eq!((refused.action, refused.reservation), (Action::Unchanged, None));

    let (namespace, booking) = ("course-ml".into(), "lab".into());
    let reservation = granted.status.reservation;
    frozen(
        "cancelled",
        &Cancelled { namespace, booking, dry_run: false, reservation, released: Some(true) },
    );

    sample["spec"]["reason"] = HOSTILE.into();
    sample["status"]["conditions"][0]["message"] =
        "It holds nothing until someone approves it.".into();
    frozen("waiting", &Waiting { bookings: Vec::from_iter(Request::of(&read(sample))) });
}

#[test]
fn the_ledgers_report_keeps_its_text_and_json() {
    let records: Vec<Record> =
        serde_json::from_str(include_str!("../../../../tests/stored/usage-records-1.json"))
            .unwrap();
    let mut reading = Reading::default();
    records.into_iter().for_each(|record| reading.add(record));
    let present = Present {
        reservations: &Default::default(),
        nodes: &[],
        lease: &Default::default(),
        now: now(),
    };
    let statement = reading.statement(Period::default(), &present);
    frozen("ledger", &LedgerReport::of(&statement, &[Key::Account, Key::Model, Key::Day]));
}
