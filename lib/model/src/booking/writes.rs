//! The requests by which a Booking's reservation is made, changed and taken away.
//!
//! Each is on condition of what was read, so a second leader's or a late one's simply fails. A
//! reservation's conditions are its generation and its annotations, and not its resourceVersion,
//! which every write of its status changes.

use super::{Booking, BookingSpec, Decision, DecisionSpec};
use crate::{
    ledger::RecordSpec,
    reservation::{
        Attendance, INITIAL_MEMBERS, MEMBERS, Reservation, Spec,
        origin::{APPROVED_BY, BOOKING, BOUND, Before, GRANTED, Origin, POLICY, UNCONFIRMED},
    },
};
use serde_json::{Map, Value, json};

/// Which of one Booking's objects is written.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Target {
    Reservation,
    ReservationStatus,
    BookingStatus,
    Decision,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Change {
    Create(Value),
    /// A JSON patch if it is an array, and otherwise a merge patch.
    Patch(Value),
    Delete {
        resource_version: String,
    },
}

#[derive(Debug, Clone, PartialEq)]
pub enum Write {
    Object(Target, Change),
    /// It is merged with the stored one.
    Record(Box<RecordSpec>),
}

/// Gives `stored` this spec, if any, and merges `notes` into its annotations.
fn patch(stored: &Reservation, spec: Option<&Spec>, notes: &Value) -> Vec<Value> {
    let read: Map<_, _> =
        stored.meta.annotations.iter().map(|(key, value)| (key.into(), value.into())).collect();
    let mut annotations = Value::Object(read.clone());
    json_patch::merge(&mut annotations, notes);
    let test = |path: &str, value: Value| json!({"op": "test", "path": path, "value": value});
    let mut operations = vec![
        test("/metadata/uid", json!(stored.meta.uid)),
        test("/metadata/generation", json!(stored.meta.generation)),
        test("/metadata/annotations", read.into()),
        json!({"op": "add", "path": "/metadata/annotations", "value": annotations}),
    ];
    operations.extend(spec.map(|spec| json!({"op": "add", "path": "/spec", "value": spec})));
    operations
}

fn of_reservation(operations: Vec<Value>) -> Write {
    Write::Object(Target::Reservation, Change::Patch(operations.into()))
}

fn of_status(stored: &Reservation, status: Value) -> Write {
    let patch =
        json!({"metadata": {"resourceVersion": stored.meta.resource_version}, "status": status});
    Write::Object(Target::ReservationStatus, Change::Patch(patch))
}

/// Gives `stored` another spec and other members in one write, so that it never has its new times
/// on its old nodes. The status outranks the annotation, so its list is emptied first.
fn replace(stored: &Reservation, spec: &Spec, members: &[String], mut notes: Value) -> Vec<Write> {
    notes[MEMBERS] = members.join(",").into();
    notes[INITIAL_MEMBERS] = Value::Null;
    let mut operations = patch(stored, Some(spec), &notes);
    if stored.status.members.is_empty() || stored.status.members == members {
        return vec![of_reservation(operations)];
    }
    operations.insert(0, json!({"op": "test", "path": "/status/members", "value": []}));
    vec![of_status(stored, json!({"members": []})), of_reservation(operations)]
}

/// Stores `planned`, marked as unconfirmed.
pub(super) fn propose(
    origin: &Origin,
    wanted: &BookingSpec,
    planned: &Reservation,
    stored: Option<&Reservation>,
    approver: Option<&str>,
) -> Vec<Write> {
    let notes = json!({
        BOOKING: origin.to_string(),
        POLICY: wanted.policy,
        GRANTED: wanted.fingerprint(),
        APPROVED_BY: approver,
        UNCONFIRMED: json!(stored.and_then(Before::of)).to_string(),
    });
    if let Some((stored, spec)) = stored.zip(planned.readable()) {
        return replace(stored, spec, &planned.members, notes);
    }
    let mut object = planned.to_create();
    json_patch::merge(&mut object["metadata"]["annotations"], &notes);
    vec![Write::Object(Target::Reservation, Change::Create(object))]
}

pub(super) fn record_members(stored: &Reservation) -> Write {
    of_status(stored, json!({"members": stored.members}))
}

/// Confirms it, and ties it to this very Booking.
pub(super) fn bind(stored: &Reservation, booking: &Booking) -> Write {
    let bound = format!("{}/{}", stored.meta.uid, booking.meta.uid);
    of_reservation(patch(stored, None, &json!({BOUND: bound, UNCONFIRMED: null})))
}

pub(super) fn undo(unconfirmed: &Reservation) -> Vec<Write> {
    let Some(Before { spec, members, granted, approved_by }) = Before::kept_in(unconfirmed) else {
        return vec![delete(unconfirmed)];
    };
    let notes = json!({GRANTED: granted, APPROVED_BY: approved_by, UNCONFIRMED: null});
    replace(unconfirmed, &spec, &members, notes)
}

/// For an edit that takes nothing new, and so has nothing to clash with.
pub(super) fn shrink(stored: &Reservation, spec: &Spec, wanted: &BookingSpec) -> Write {
    of_reservation(patch(stored, Some(spec), &json!({GRANTED: wanted.fingerprint()})))
}

pub(super) fn drop_drain(stored: &Reservation, spec: &Spec) -> Write {
    let mut without = spec.clone();
    without.drain = None;
    of_reservation(patch(stored, Some(&without), &json!({})))
}

pub(super) fn resume(stored: &Reservation, attendance: Attendance) -> Write {
    of_status(stored, json!({"attendance": attendance}))
}

pub(super) fn delete(stored: &Reservation) -> Write {
    let resource_version = stored.meta.resource_version.clone();
    Write::Object(Target::Reservation, Change::Delete { resource_version })
}

pub(super) fn decide(decision: &DecisionSpec) -> Write {
    Write::Object(Target::Decision, Change::Create(decision.manifest()))
}

pub(super) fn forget(decision: &Decision) -> Write {
    let resource_version = decision.meta.resource_version.clone();
    Write::Object(Target::Decision, Change::Delete { resource_version })
}
