//! A term in which four namespaces book a pool of 8 nodes for themselves.
//!
//! Before any write of the controller's, it may be killed, an admin may book the same node, or the
//! tenant may change its mind. A write that was under way at a kill may still arrive later.

mod judge;
mod leader;
mod people;
mod store;

use crate::{
    booking::minutes,
    rules::{Breach, Tally},
};
use fastrand::Rng;
use jiff::{SignedDuration, Timestamp};
use judge::Judge;
use leader::Leader;
use reserve_model::{
    booking::Write,
    k8s::{Node, Pod},
    reservation::{lease::Lease, origin::Origin},
};
use serde_json::{from_value, json};
use std::collections::BTreeMap;
use store::Store;

const DAYS: i64 = 16 * 7;
const GPUS_IN_A_NODE: i64 = 4;
const MOST_GPUS: i64 = 12;
const LONGEST_HOURS: i64 = 30;
const MOST_GPU_HOURS: i64 = 500;
const MOST_BOOKINGS: usize = 5;
const LEAD: i64 = 15;
const NO_SHOW: i64 = 30;

/// A run in which one of these never happened has proved too little.
pub const TALLIED: [&str; 14] = [
    "grants within the limits",
    "grants by approval",
    "edits that take nothing new",
    "writes undone",
    "kills",
    "late writes",
    "an admin's races",
    "windows given up",
    "windows resumed",
    "restores",
    "NeedsApproval",
    "NoRoom",
    "Denied",
    "Revoked",
];

enum Event {
    Book,
    Edit,
    Decide,
    Revoke,
    /// The holder may come for this reservation's window, or take it back.
    Arrive(String),
    Restore,
    NewLeader,
    LateWrite(Origin, Write),
}

struct Term {
    rng: Rng,
    store: Store,
    nodes: Vec<Node>,
    /// With the time at which each ends.
    pods: Vec<(Timestamp, Pod)>,
    lease: Lease,
    leader: Option<Leader>,
    is_restoring: bool,
    agenda: BTreeMap<Timestamp, Vec<Event>>,
    judge: Judge,
}

fn node(number: usize) -> Node {
    let room = json!({"cpu": "32", "memory": "64Gi", "pods": "110", "nvidia.com/gpu": GPUS_IN_A_NODE.to_string()});
    // The first is in no pool, so that one always stays open.
    let labels = if number == 0 { json!({}) } else { json!({"pool": "gpu"}) };
    from_value(json!({
        "metadata": {"name": format!("n{number}"), "uid": number.to_string(), "labels": labels},
        "status": {"capacity": room, "allocatable": room, "conditions": [{"type": "Ready", "status": "True"}]},
    }))
    .unwrap()
}

pub fn run(seed: u64) -> Result<Tally, Breach> {
    let first =
        if seed.is_multiple_of(2) { "2027-01-11T00:00:00Z" } else { "2027-09-06T00:00:00Z" };
    let first: Timestamp = first.parse().unwrap();
    let mut term = Term {
        rng: Rng::with_seed(seed),
        store: Store { now: first, ..Store::default() },
        nodes: (0..=8).map(node).collect(),
        pods: Vec::new(),
        lease: Lease::default(),
        leader: None,
        is_restoring: false,
        agenda: BTreeMap::new(),
        judge: Judge::default(),
    };
    term.offer_the_pool();
    term.after(0, Event::NewLeader);
    let kinds: [(usize, fn() -> Event); 5] = [
        (300, || Event::Book),
        (200, || Event::Edit),
        (150, || Event::Decide),
        (10, || Event::Revoke),
        (2, || Event::Restore),
    ];
    for (count, event) in kinds {
        for _ in 0..count {
            let seconds = term.rng.i64(..).rem_euclid(DAYS * 86_400);
            term.after(seconds, event());
        }
    }
    loop {
        let alarm = term.leader.as_ref().and_then(|leader| leader.wake);
        let next = alarm.into_iter().chain(term.agenda.keys().next().copied()).min();
        match next.filter(|time| *time < first + minutes(DAYS * 24 * 60)) {
            Some(next) => term.step(next)?,
            None => return Ok(term.judge.tally),
        }
    }
}

impl Term {
    fn after(&mut self, seconds: i64, event: Event) {
        let time = self.store.now + SignedDuration::from_secs(seconds.max(1));
        self.agenda.entry(time).or_default().push(event);
    }

    fn step(&mut self, now: Timestamp) -> Result<(), Breach> {
        self.note_what_is_held(now);
        self.store.now = now;
        self.pods.retain(|(until, _)| *until > now);
        self.judge.count("steps");
        self.settle()?;
        for event in self.agenda.remove(&now).unwrap_or_default() {
            self.happen(event)?;
            self.settle()?;
        }
        self.expect_the_holders();
        if self.leader.is_some() { self.check_at_rest() } else { Ok(()) }
    }

    fn happen(&mut self, event: Event) -> Result<(), Breach> {
        match event {
            Event::Book => self.book(),
            Event::Edit => {
                self.some_booking().iter().for_each(|origin| self.edit_or_cancel(origin))
            }
            Event::Decide => self.decide(),
            Event::Revoke => self.revoke(),
            Event::Arrive(name) => self.arrive(&name),
            Event::Restore => self.restore()?,
            Event::NewLeader => self.leader = Some(Leader::begin(&self.store, &self.lease)),
            Event::LateWrite(origin, write) => {
                self.judge.count("late writes");
                self.judged_write(&origin, &write)?;
            }
        }
        Ok(())
    }

    /// `write` is lost, or arrives before or after the next leader has begun.
    fn kill_the_leader(&mut self, origin: &Origin, write: Write) {
        self.judge.count("kills");
        self.leader = None;
        let (downtime, delay) = (self.rng.i64(1..15), self.rng.i64(1..30));
        self.after(downtime, Event::NewLeader);
        if self.rng.bool() {
            self.after(delay, Event::LateWrite(origin.clone(), write));
        }
    }
}
