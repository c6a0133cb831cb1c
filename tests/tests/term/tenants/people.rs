//! What tenants, approvers and admins do.

use super::{store::key, *};
use crate::rules::Rule;
use reserve_model::{
    allocate::conflicts,
    booking::{self, DecisionSpec, Grounds, RESUME, Ruling},
    reservation::Reservation,
    timeline::Inventory,
};
use serde_json::Value;

const NAMESPACES: [&str; 4] = ["art", "bio", "chem", "ml"];
const VERSION: &str = "nodereserve.dev/v1";

impl Term {
    pub fn offer_the_pool(&mut self) {
        let limits = json!({
            "gpus": MOST_GPUS,
            "duration": format!("{LONGEST_HOURS}h"),
            "gpuHoursPerWeek": MOST_GPU_HOURS,
            "bookings": MOST_BOOKINGS,
        });
        let spec = json!({
            "nodeSelector": {"matchLabels": {"pool": "gpu"}},
            "namespaces": NAMESPACES,
            "limits": limits,
            "approval": "OverLimit",
            "template": {"leadTime": format!("{LEAD}m"), "noShowTime": format!("{NO_SHOW}m")},
        });
        self.store.create(json!({"apiVersion": VERSION, "kind": "BookingPolicy", "metadata": {"name": "pool"}, "spec": spec}));
    }

    /// One that has not ended.
    pub fn some_booking(&mut self) -> Option<Origin> {
        let living = self
            .store
            .bookings
            .values()
            .filter(|it| it.spec.as_ref().unwrap().end_time > self.store.now);
        self.rng.choice(living.map(|booking| booking.origin()).collect::<Vec<_>>())
    }

    /// There are few names, so that a new Booking often has that of a cancelled one.
    pub fn book(&mut self) {
        let origin =
            Origin::new(NAMESPACES[self.rng.usize(..4)], &format!("b{}", self.rng.u8(..10)));
        self.cancel(&origin);
        let own = self.store.bookings.values().filter(|it| it.meta.namespace == origin.namespace);
        let ends =
            own.map(|it| it.spec.as_ref().unwrap().end_time).filter(|end| *end > self.store.now);
        let start = match (self.rng.u8(..4), ends.min()) {
            (0, _) => self.store.now,
            (1, Some(end)) => end + minutes(LEAD),
            _ => self.store.now + minutes(self.rng.i64(..).rem_euclid(3 * 24 * 60)),
        };
        let end = start + minutes(self.rng.i64(60..36 * 60));
        let mut spec = json!({"policy": "pool", "gpus": self.rng.i64(1..=16), "startTime": start, "endTime": end});
        if self.rng.u8(..5) == 0 {
            let schedule = format!("0 {} * * 1,3,5", self.rng.u8(..24));
            spec["repeat"] =
                json!({"schedule": schedule, "duration": "3h", "timeZone": "Europe/Berlin"});
            spec["endTime"] = json!(start + minutes(21 * 24 * 60));
        }
        let metadata = json!({"namespace": origin.namespace, "name": origin.name});
        self.store.create(
            json!({"apiVersion": VERSION, "kind": "Booking", "metadata": metadata, "spec": spec}),
        );
    }

    fn cancel(&mut self, origin: &Origin) {
        let uid = self.store.bookings.get(&origin.to_string()).map(|it| it.meta.uid.clone());
        self.store.delete(&key("Booking", origin));
        self.judge.approved_and_cancelled.extend(uid.zip(self.judge.approved.remove(origin)));
        self.judge.released.remove(origin);
    }

    pub fn edit_or_cancel(&mut self, origin: &Origin) {
        let Some(booking) = self.store.bookings.get(&origin.to_string()) else { return };
        let old = booking.spec.clone().unwrap();
        let (start, end) = (old.start_time.unwrap(), old.end_time);
        let shift = minutes(self.rng.i64(10..12 * 60));
        let spec = match self.rng.u8(..6) {
            0 => return self.cancel(origin),
            1 => json!({"gpus": self.rng.i64(1..=16)}),
            2 => json!({"startTime": start + shift, "endTime": end + shift}),
            3 => json!({"endTime": (end - shift).max(start + minutes(1))}),
            4 => json!({"reason": self.rng.u16(..).to_string()}),
            _ => json!({"endTime": end + shift}),
        };
        self.store.patch(&key("Booking", origin), &json!({"spec": spec}));
    }

    pub fn decide(&mut self) {
        let waits = |it: &&booking::Booking| {
            it.reply().is_some_and(|reply| reply.grounds == Grounds::NeedsApproval)
        };
        let waiting: Vec<_> = self.store.bookings.values().filter(waits).collect();
        let Some(booking) = self.rng.choice(waiting) else { return };
        let ruling = if self.rng.u8(..4) == 0 { Ruling::Denied } else { Ruling::Approved };
        let decision = DecisionSpec {
            by: "dean".into(),
            ..DecisionSpec::about(booking, ruling, self.store.now).unwrap()
        };
        if self.store.create(decision.manifest()) && ruling == Ruling::Approved {
            self.judge.approved.insert(decision.origin(), decision.booking_spec);
        }
    }

    pub fn revoke(&mut self) {
        let Some(origin) = self.some_booking().filter(|_| self.leader.is_some()) else { return };
        self.store.delete(&key("NodeReservation", origin.reservation_name()));
        self.judge.released.insert(origin);
    }

    /// The admin takes the first node that is free in the Booking's window, as the controller would.
    pub fn let_an_admin_race(&mut self, origin: &Origin) {
        let now = self.store.now;
        let Some(booking) = self.store.bookings.get(&origin.to_string()) else { return };
        let Some(window) = booking.spec.as_ref().unwrap().times().window(now) else { return };
        let on = |node: &Node| {
            let admit = json!([{"namespaces": ["staff"]}]);
            let spec = json!({"mode": "Dedicated", "nodes": {"names": [node.name()]}, "admit": admit, "startTime": window.start, "endTime": window.end});
            let metadata = json!({"name": format!("staff-{}", self.store.log.len()), "creationTimestamp": now});
            json!({"apiVersion": VERSION, "kind": "NodeReservation", "metadata": metadata, "spec": spec})
        };
        let inventory = Inventory::new(&self.nodes, &self.store.reservations, now);
        let is_free = |object: &Value| {
            conflicts(&from_value(object.clone()).unwrap(), None, &inventory).is_empty()
        };
        let free = self.nodes[1..].iter().map(on).find(is_free);
        drop(inventory);
        if let Some(object) = free {
            self.store.create(object);
            self.judge.count("an admin's races");
        }
    }

    /// Plans the holder's coming for each window that has just opened, and tidies the admin's up.
    pub fn expect_the_holders(&mut self) {
        let now = self.store.now;
        for reservation in self.store.reservations.clone().iter() {
            if reservation.origin().is_none() && reservation.readable().unwrap().has_ended(now) {
                self.store.delete(&key("NodeReservation", reservation.name()));
            }
            let Some(attendance) = reservation.attendance(now) else { continue };
            if self.judge.expected.insert((reservation.name().into(), attendance.window))
                && self.rng.u8(..4) > 0
            {
                let seconds = self.rng.i64(1..NO_SHOW * 90);
                self.after(seconds, Event::Arrive(reservation.name().into()));
            }
        }
    }

    pub fn arrive(&mut self, name: &str) {
        let now = self.store.now;
        let Some(reservation) =
            self.store.reservations.get(name).filter(|it| it.attendance(now).is_some())
        else {
            return;
        };
        let origin = reservation.origin().unwrap();
        if let Some(time) = reservation.given_up_at(now) {
            self.store.patch(
                &key("Booking", &origin),
                &json!({"metadata": {"annotations": {RESUME: time}}}),
            );
            return self.after(60, Event::Arrive(name.into()));
        }
        let pod = json!({
            "metadata": {"namespace": origin.namespace, "name": name, "uid": self.store.log.len().to_string()},
            "spec": {"nodeName": reservation.members[0], "containers": [{"name": "c"}]},
            "status": {"phase": "Running"},
        });
        let end = reservation.readable().unwrap().window(now).unwrap().end.unwrap();
        self.pods.push((end.min(now + minutes(10)), from_value(pod).unwrap()));
    }

    /// By Booking, the answer, and the spec and nodes of its reservation.
    fn outcomes(&self) -> BTreeMap<String, Value> {
        let outcome = |(path, booking): (&String, &booking::Booking)| {
            let reservation = self.store.reservations.get(&booking.origin().reservation_name());
            let held = reservation.map(|it| json!([it.readable(), it.members]));
            (path.clone(), json!([booking.reply().map(|reply| reply.grounds), held]))
        };
        self.store.bookings.iter().map(outcome).collect()
    }

    /// Loses every object, and brings them back from an export one at a time, in any order.
    pub fn restore(&mut self) -> Result<(), Breach> {
        let is_calm = self.leader.is_some()
            && !self.agenda.values().flatten().any(|it| matches!(it, Event::LateWrite(..)));
        if !is_calm {
            self.after(60, Event::Restore);
            return Ok(());
        }
        let before = self.outcomes();
        let export = |((kind, _), object): (&(String, String), &Value)| match kind.as_str() {
            "NodeReservation" => Reservation::exported(object),
            _ => booking::exported(object),
        };
        let mut objects: Vec<_> = self.store.objects.iter().map(export).collect();
        let records = self.store.ledger(|_| true).exported(&self.present());
        self.rng.shuffle(&mut objects);
        self.store = Store {
            now: self.store.now,
            log: std::mem::take(&mut self.store.log),
            ..Store::default()
        };
        self.lease = Lease::default();
        self.leader = Some(Leader::begin(&self.store, &self.lease));
        self.is_restoring = true;
        for object in objects {
            let is_new = self.store.create(object.clone());
            self.require(is_new, Rule::Restored, || {
                format!("it was made again before its restore: {object}")
            })?;
            self.settle()?;
        }
        records.iter().for_each(|record| self.store.write_record(record));
        self.is_restoring = false;
        self.judge.count("restores");
        let after = self.outcomes();
        let changed = before.iter().find(|(path, outcome)| after.get(*path) != Some(outcome));
        self.require(changed.is_none(), Rule::Restored, || {
            format!("{changed:?} became {:?}", after.get(changed.unwrap().0))
        })
    }
}
