//! A stand-in for the API server that keeps JSON, so that the product's own patches are applied.

use jiff::Timestamp;
use reserve_model::{
    booking::{Booking, Case, Change, Decision, Policy, Target, Write},
    ledger::{Reading, Record, RecordSpec},
    reservation::{Reservations, origin::Origin},
};
use serde_json::{Value, from_value, json};
use std::collections::BTreeMap;

/// An object's kind, and its name. A Booking's has its namespace in front.
pub type Key = (String, String);

pub fn key(kind: &str, name: impl ToString) -> Key {
    (kind.into(), name.to_string())
}

fn set<T>(all: &mut BTreeMap<String, T>, name: &str, object: Option<T>) {
    all.remove(name);
    all.extend(object.map(|object| (name.into(), object)));
}

#[derive(Default)]
pub struct Store {
    pub now: Timestamp,
    pub objects: BTreeMap<Key, Value>,
    /// Which object each write was to.
    pub log: Vec<Key>,
    pub reservations: Reservations,
    pub bookings: BTreeMap<String, Booking>,
    pub decisions: BTreeMap<String, Decision>,
    pub policies: Vec<Policy>,
    /// By name, when a spec was last written.
    pub edited_at: BTreeMap<String, Timestamp>,
    pub records: BTreeMap<String, RecordSpec>,
}

impl Store {
    fn put(&mut self, key: &Key, mut object: Option<Value>) {
        self.log.push(key.clone());
        if object.as_ref().map(|new| &new["spec"]) != self.objects.get(key).map(|old| &old["spec"])
        {
            self.edited_at.insert(key.1.clone(), self.now);
        }
        object
            .iter_mut()
            .for_each(|it| it["metadata"]["resourceVersion"] = self.log.len().to_string().into());
        let (copy, name) = (object.clone(), &key.1);
        match key.0.as_str() {
            "NodeReservation" => {
                _ = self.reservations.set(name, copy.map(|it| from_value(it).unwrap()))
            }
            "Booking" => set(&mut self.bookings, name, copy.map(|it| from_value(it).unwrap())),
            "BookingDecision" => {
                set(&mut self.decisions, name, copy.map(|it| from_value(it).unwrap()))
            }
            _ => self.policies = Vec::from_iter(copy.map(|it| from_value(it).unwrap())),
        }
        match object {
            Some(object) => self.objects.insert(key.clone(), object),
            None => self.objects.remove(key),
        };
    }

    /// Says whether its name was free.
    pub fn create(&mut self, mut object: Value) -> bool {
        let metadata = &object["metadata"];
        let path = [&metadata["namespace"], &metadata["name"]].map(Value::as_str);
        let key = key(
            object["kind"].as_str().unwrap(),
            path.into_iter().flatten().collect::<Vec<_>>().join("/"),
        );
        if self.objects.contains_key(&key) {
            return false;
        }
        let given = json!({"uid": format!("uid-{}", self.log.len()), "generation": 1, "creationTimestamp": self.now});
        json_patch::merge(&mut object["metadata"], &given);
        self.put(&key, Some(object));
        true
    }

    /// A JSON patch or a merge patch. Says whether its conditions held.
    pub fn patch(&mut self, key: &Key, patch: &Value) -> bool {
        let Some(old) = self.objects.get(key) else { return false };
        let mut new = old.clone();
        if patch.is_object() {
            json_patch::merge(&mut new, patch);
        } else if json_patch::patch(
            &mut new,
            &from_value::<json_patch::Patch>(patch.clone()).unwrap(),
        )
        .is_err()
        {
            return false;
        }
        if ["resourceVersion", "uid"]
            .iter()
            .any(|field| new["metadata"][field] != old["metadata"][field])
        {
            return false;
        }
        if new["spec"] != old["spec"] {
            new["metadata"]["generation"] =
                (old["metadata"]["generation"].as_i64().unwrap() + 1).into();
        }
        self.put(key, Some(new));
        true
    }

    pub fn delete(&mut self, key: &Key) {
        self.put(key, None);
    }

    pub fn write_record(&mut self, record: &RecordSpec) {
        if let Some(merged) = record.replacing(self.records.get(&record.name())) {
            self.records.insert(merged.name(), merged);
        }
    }

    pub fn ledger(&self, is_wanted: impl Fn(&RecordSpec) -> bool) -> Reading {
        let mut reading = Reading::default();
        for spec in self.records.values().filter(|it| is_wanted(it)).cloned() {
            reading.add(Record { spec, ..Record::default() });
        }
        reading
    }

    pub fn case(&self, origin: &Origin) -> Case {
        let name = origin.reservation_name();
        Case {
            origin: origin.clone(),
            booking: self.bookings.get(&origin.to_string()).cloned(),
            reservation: self.reservations.get(&name).cloned(),
            decision: self.decisions.get(&name).cloned(),
        }
    }

    /// Says whether it was made.
    pub fn carry_out(&mut self, origin: &Origin, write: &Write) -> bool {
        let (target, change) = match write {
            Write::Object(target, change) => (target, change),
            Write::Record(record) => {
                self.write_record(record);
                return true;
            }
        };
        let key = match target {
            Target::Reservation | Target::ReservationStatus => {
                key("NodeReservation", origin.reservation_name())
            }
            Target::BookingStatus => key("Booking", origin),
            Target::Decision => key("BookingDecision", origin.reservation_name()),
        };
        match change {
            Change::Create(object) => self.create(object.clone()),
            Change::Patch(patch) => self.patch(&key, patch),
            Change::Delete { resource_version } => {
                let is_current = self
                    .objects
                    .get(&key)
                    .is_some_and(|it| it["metadata"]["resourceVersion"] == *resource_version);
                if is_current {
                    self.delete(&key);
                }
                is_current
            }
        }
    }
}
