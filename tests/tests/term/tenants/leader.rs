//! The controller's real steps, carried out on the stand-in. Nothing here decides.

use super::{
    Term,
    store::{Store, key},
};
use crate::{ledger::settings, rules::Breach};
use jiff::Timestamp;
use reserve_model::{
    booking::{Case, Desk, Move, Office, Past, PolicySpec, Write},
    control::{Census, DeskTask, LedgerTask, NoShowTask, PodWatch, Sighting, UsageTask},
    hold,
    ledger::Present,
    reservation::{Tenancy, lease::Lease, origin::Origin},
    timeline::Inventory,
};
use serde_json::{from_value, json};
use std::{collections::HashMap, sync::Arc};

pub struct Leader {
    pub since: Timestamp,
    pub wake: Option<Timestamp>,
    desk: DeskTask,
    /// How much of the log its watches have brought.
    seen: usize,
    booking_uids: HashMap<String, String>,
    census: Census,
    usage: UsageTask,
    no_show: NoShowTask,
}

impl Leader {
    pub fn begin(store: &Store, lease: &Lease) -> Self {
        let mut ledger = LedgerTask::new(settings(), lease.ledger(), store.now);
        ledger.hear_of_open_records(store.ledger(|_| true).into_open_records());
        let mut leader = Self {
            since: store.now,
            wake: None,
            desk: DeskTask::default(),
            seen: store.log.len(),
            booking_uids: HashMap::new(),
            census: Census::default(),
            usage: UsageTask::new(lease.watched_until(), ledger, store.now),
            no_show: NoShowTask::default(),
        };
        store.objects.keys().for_each(|key| leader.hear(key, store));
        leader
    }

    fn hear(&mut self, (kind, name): &(String, String), store: &Store) {
        match kind.as_str() {
            "NodeReservation" => {
                self.desk.hear_of_reservation(name, store.reservations.get(name).cloned())
            }
            "BookingDecision" => {
                self.desk.hear_of_decision(name, store.decisions.get(name).cloned())
            }
            "Booking" => {
                self.booking_uids
                    .remove(name)
                    .iter()
                    .for_each(|uid| self.desk.hear_of_deleted_booking(uid));
                if let Some(booking) = store.bookings.get(name) {
                    self.booking_uids.insert(name.clone(), booking.meta.uid.clone());
                    self.desk.hear_of_booking(booking.clone());
                }
            }
            _ => self.desk.hear_of_change(),
        }
    }

    fn watch(&mut self, store: &Store) {
        store.log[self.seen..].iter().for_each(|key| self.hear(key, store));
        self.seen = store.log.len();
    }
}

/// How a turn's write went.
#[derive(PartialEq)]
enum Went {
    Made,
    Failed,
    Killed,
}

impl Term {
    /// Lets the leader work until it has nothing to do, or is killed.
    pub fn settle(&mut self) -> Result<(), Breach> {
        loop {
            let written = self.store.log.len();
            while let Some(origin) = self.next_turn() {
                self.take_turn(&origin)?;
            }
            self.keep_nodes_and_usage();
            if self.store.log.len() == written {
                return Ok(());
            }
        }
    }

    fn next_turn(&mut self) -> Option<Origin> {
        let leader = self.leader.as_mut()?;
        leader.watch(&self.store);
        let step = leader.desk.step(&Office {
            policies: &self.store.policies,
            namespaces: &Default::default(),
            zone: &settings().zone,
            watched_until: None,
            now: self.store.now,
        });
        for (origin, report) in step.actions {
            self.store.carry_out(&origin, &report.write);
        }
        leader.desk.next_turn()
    }

    fn take_turn(&mut self, origin: &Origin) -> Result<(), Breach> {
        for _ in 0..30 {
            let case = self.store.case(origin);
            let writes = self.next_writes(&case);
            if writes.is_empty() {
                return Ok(());
            }
            for write in writes {
                match self.write(origin, write)? {
                    Went::Made => {}
                    Went::Failed => break,
                    Went::Killed => return Ok(()),
                }
            }
        }
        panic!("the turn of {origin} does not end: {:#?}", self.store.case(origin))
    }

    fn next_writes(&self, case: &Case) -> Vec<Write> {
        let next = case.next_move(&Office {
            policies: &self.store.policies,
            namespaces: &Default::default(),
            zone: &settings().zone,
            watched_until: Some(self.store.now),
            now: self.store.now,
        });
        let next = if let Move::Weigh(policy) = next { self.weigh(case, policy) } else { next };
        match next {
            Move::Write(writes) => writes,
            Move::Report(report) => vec![report.write],
            Move::Rest | Move::Weigh(_) => Vec::new(),
        }
    }

    fn weigh(&self, case: &Case, policy: &PolicySpec) -> Move<'static> {
        let tenancy = &Tenancy { namespace: case.origin.namespace.clone(), policy: "pool".into() };
        let reading = self.store.ledger(|record| record.usage.booking.as_ref() == Some(tenancy));
        case.weigh(&Desk {
            nodes: &self.nodes,
            inventory: &Inventory::new(&self.nodes, &self.store.reservations, self.store.now),
            tenancy,
            policy,
            past: &Past::of(tenancy, reading, &self.present()),
            zone: &settings().zone,
            least_disruptive: &[],
        })
    }

    pub fn present(&self) -> Present<'_> {
        let Store { reservations, now, .. } = &self.store;
        Present { reservations, nodes: &self.nodes, lease: &self.lease, now: *now }
    }

    /// Anything may happen between deciding on a write and making it.
    fn write(&mut self, origin: &Origin, write: Write) -> Result<Went, Breach> {
        match self.rng.u8(..40) {
            _ if self.is_restoring => {}
            0 => {
                self.kill_the_leader(origin, write);
                return Ok(Went::Killed);
            }
            1..=3 => self.let_an_admin_race(origin),
            4 => self.edit_or_cancel(origin),
            _ => {}
        }
        let is_made = self.judged_write(origin, &write)?;
        Ok(if is_made { Went::Made } else { Went::Failed })
    }

    pub fn judged_write(&mut self, origin: &Origin, write: &Write) -> Result<bool, Breach> {
        let before = self.store.reservations.get(&origin.reservation_name()).cloned();
        let is_made = self.store.carry_out(origin, write);
        self.check_write(origin, before.as_ref())?;
        Ok(is_made)
    }

    fn keep_nodes_and_usage(&mut self) {
        let Some(leader) = &mut self.leader else { return };
        let now = self.store.now;
        let store = &mut self.store;
        for node in &mut self.nodes {
            *node = hold::plan(node, &store.reservations, now).node;
        }
        let mut pods: HashMap<_, _> = self.nodes.iter().map(|it| (it.name(), Vec::new())).collect();
        pods.insert("", Vec::new());
        for (_, pod) in self.pods.iter().filter(|(until, _)| *until > now) {
            pods.entry(&pod.spec.node_name).or_default().push(pod);
        }
        let sighting = Sighting {
            nodes: &self.nodes.iter().cloned().map(Arc::new).collect::<Vec<_>>(),
            reservations: &store.reservations,
            namespaces: &Default::default(),
            schedulers: &Default::default(),
            pods: &pods,
            claims: None,
            watch: PodWatch::Working,
        };
        leader.census = leader.census.next(&sighting, now);

        let no_shows = leader.no_show.step(&leader.census, &Some(Default::default()), now);
        for write in no_shows.actions {
            let status = json!({"status": {"attendance": write.attendance}});
            store.patch(&key("NodeReservation", write.reservation.name()), &status);
        }
        let usage = leader.usage.step(&leader.census, now);
        for write in usage.actions {
            let status = json!({"status": {"usage": write.usage, "ledger": write.ledger}});
            store.patch(&key("NodeReservation", &write.name), &status);
            leader.usage.hear_of_success(&write);
        }
        let records = leader.usage.record(now);
        for write in records.actions {
            write.records.iter().for_each(|record| store.write_record(record));
            leader.usage.hear_of_record(&write);
        }
        let wakes =
            [no_shows.wake, usage.wake, records.wake, store.reservations.next_boundary(now)];
        leader.wake = wakes.into_iter().flatten().min();
        let notes = json!({
            "nodereserve.dev/watched-until": json!(leader.usage.watched_until().or(self.lease.watched_until())).to_string(),
            "nodereserve.dev/ledger": json!(leader.usage.ledger.note(now)).to_string(),
        });
        self.lease = from_value(json!({"metadata": {"annotations": notes}})).unwrap();
    }
}
