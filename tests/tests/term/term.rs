//! The clock, which jumps from one event to the next, and what befalls the two replicas.

use crate::{
    booking::{Booking, NODES, Span, minutes, node_name},
    office::Office,
    promise::WEEK,
    replica::Replica,
    rules::{Breach, Rule, Tally},
    world::{Changed, World},
};
use fastrand::Rng;
use jiff::{SignedDuration, Timestamp};
use reserve_model::hold;
use serde_json::json;
use std::{
    collections::{BTreeMap, BTreeSet},
    mem::take,
};

const DAYS: i64 = 16 * 7;
const DAY: i64 = 24 * 60;
const SECOND: SignedDuration = SignedDuration::from_secs(1);

pub enum Event {
    Book(String),
    Edit(String),
    /// A hold or a window begins or ends, of which nobody tells the controller.
    Boundary(String),
    /// Pods try for a booking's nodes: its own, or anyone's.
    Visit(String, bool),
    Traffic,
    /// Borrowers try for a booking's nodes.
    Borrow(String),
    /// One of a booking's members is to be closed during its next window.
    Maintenance(String),
    Release(String),
    NodeBreaks,
    NodeReturns(usize),
    /// An admitted pod of this booking is Pending, until the pod with that UID gives up.
    Queue(String),
    GivesUp(String),
    ChatFails,
    /// The time alone has changed what must hold.
    Look,
    Trouble,
    Recovery,
    /// Everything is looked at again, which must write nothing.
    Audit,
}

pub struct Term {
    pub rng: Rng,
    pub world: World,
    pub replicas: [Replica; 2],
    /// Which replica has the Lease.
    leader: usize,
    is_troubled: bool,
    /// Since when a leader that sees everything has had writes to make.
    behind_since: Option<Timestamp>,
    agenda: BTreeMap<Timestamp, Vec<Event>>,
    /// The nodes to check once the controller is up to date.
    unchecked: BTreeSet<String>,
    /// Each booking that protects pods, with each of its nodes.
    protections: BTreeSet<(String, String)>,
    /// The nodes on which that has changed since the last audit.
    otherwise_protected: BTreeSet<String>,
}

impl Term {
    pub fn run(seed: u64) -> Result<Tally, Breach> {
        // In a spring term the clocks go forward, and in an autumn term back.
        let first =
            if seed.is_multiple_of(2) { "2027-01-11T00:00:00Z" } else { "2027-09-06T00:00:00Z" };
        let first: Timestamp = first.parse().unwrap();
        let mut term = Self {
            rng: Rng::with_seed(seed),
            world: World::new(first),
            replicas: Default::default(),
            leader: 0,
            is_troubled: false,
            behind_since: None,
            agenda: BTreeMap::new(),
            unchecked: BTreeSet::new(),
            protections: BTreeSet::new(),
            otherwise_protected: BTreeSet::new(),
        };
        term.replicas[0].take_office(&term.world);
        let sometime = |term: &mut Self, days: i64, event| {
            let time = first + SECOND * term.rng.i32(..).rem_euclid((days * DAY * 60) as i32);
            term.at(time, event);
        };
        for number in 0..60 {
            sometime(
                &mut term,
                if number < 20 { 3 } else { DAYS - 14 },
                Event::Book(format!("b{number}")),
            );
            (0..3).for_each(|_| sometime(&mut term, DAYS, Event::Edit(format!("b{number}"))));
        }
        for day in 0..DAYS {
            for event in [Event::Traffic, Event::NodeBreaks, Event::NodeBreaks] {
                sometime(&mut term, DAYS, event);
            }
            if day % 2 == 0 {
                sometime(&mut term, DAYS, Event::Audit);
                sometime(&mut term, DAYS, Event::ChatFails);
            }
        }
        loop {
            let alarms = term.replicas.iter().filter_map(|it| it.next_alarm(term.world.now));
            let next = alarms.chain(term.agenda.keys().next().copied()).min();
            let Some(next) = next.filter(|it| *it < first + minutes(DAYS * DAY)) else {
                term.world.check_ledger()?;
                return Ok(term.world.judge.tally);
            };
            term.step(next)?;
        }
    }

    pub fn at(&mut self, time: Timestamp, event: Event) {
        if time > self.world.now {
            self.agenda.entry(time).or_default().push(event);
        }
    }

    /// Plans what happens around one window. Trouble and edits come when they can do most harm.
    pub fn expect(&mut self, name: &str, span: Span) {
        for time in [span.hold, span.start, span.end] {
            self.at(time, Event::Boundary(name.into()));
        }
        self.at(span.start - minutes(WEEK), Event::Look);
        if let Some(avoid) = self.world.bookings[name].avoid {
            self.at(span.hold - minutes(avoid), Event::Boundary(name.into()));
        }
        if self.world.bookings[name].lends && self.rng.bool() {
            self.at(span.start + minutes(10), Event::Borrow(name.into()));
            self.at(span.start + minutes(20), Event::Queue(name.into()));
        }
        if self.rng.u8(..10) == 0 {
            self.at(span.start - minutes(DAY), Event::Maintenance(name.into()));
        }
        self.at(span.hold - minutes(20), Event::Visit(name.into(), false));
        self.at(span.start, Event::Visit(name.into(), true));
        if self.rng.u8(..5) == 0 {
            let times = [span.hold, span.start, span.end.min(span.start + minutes(DAY))];
            let time = times[self.rng.usize(..3)] - SECOND * self.rng.i32(1..300);
            self.at(time, Event::Trouble);
            for event in
                [Event::Edit(name.into()), Event::Visit(name.into(), false), Event::NodeBreaks]
            {
                let time = time + SECOND * self.rng.i32(0..300);
                self.at(time, event);
            }
        }
    }

    fn step(&mut self, now: Timestamp) -> Result<(), Breach> {
        self.world.judge.pass(now.duration_since(self.world.now).as_secs_f64());
        self.world.judge.days.pass(self.world.now, now);
        self.world.now = now;
        self.world.judge.count("steps");
        let from = self.world.log.len();
        let events = self.agenda.remove(&now).unwrap_or_default();
        let is_eventful = !events.is_empty();
        self.settle()?;
        for event in events {
            self.happen(event)?;
            self.note_protections();
            self.settle()?;
        }
        for changed in &self.world.log[from..] {
            if let Changed::Node(name) = changed {
                self.unchecked.insert(name.clone());
            }
        }
        for name in self.unchecked.clone() {
            let probe = self.random_pod(None, &name);
            self.try_for(probe, &name)?;
        }
        let is_seen = self.is_up_to_date();
        self.world.measure(is_seen);
        match self.replicas.iter().filter(|it| it.office.is_some()).count() {
            0 => self.world.judge.count("steps with no leader"),
            2 => self.world.judge.count("steps with two leaders"),
            _ => {}
        }
        if is_seen {
            let nodes = take(&mut self.unchecked);
            nodes
                .iter()
                .filter_map(|it| self.world.nodes.get(it))
                .try_for_each(|it| self.world.check_holders(it))?;
            self.world.check_usage()?;
            self.world.check_nothing_waits(self.world.judge.led_since)?;
        }
        if is_seen && is_eventful {
            self.world.check_promises()?;
        }
        Ok(())
    }

    fn is_watching(&self) -> bool {
        let leader = &self.replicas[self.leader];
        leader.office.is_some() && !leader.is_stale
    }

    fn is_up_to_date(&self) -> bool {
        let office = self.replicas[self.leader].office.as_ref();
        self.is_watching() && !office.is_some_and(Office::is_pacing_itself)
    }

    /// Lets the controllers work until they have nothing left to do at this moment.
    fn settle(&mut self) -> Result<(), Breach> {
        let now = self.world.now;
        for round in 0.. {
            let before = self.world.log.len();
            let mut has_acted = false;
            for (number, replica) in self.replicas.iter_mut().enumerate() {
                has_acted |= replica.control(&mut self.world, number == self.leader)?;
            }
            let is_due =
                self.replicas.iter().any(|it| it.next_alarm(now).is_some_and(|it| it <= now));
            if !has_acted && !is_due && self.world.log.len() == before {
                break;
            }
            self.world.require(round < 60, Rule::NoWriteAtRest, || {
                format!("it never rests: {:?}", &self.world.log[before..])
            })?;
        }
        if self.is_watching() {
            self.world.show_outages();
        }
        if self.is_up_to_date() {
            self.world.judge.settled = (now, self.world.log.len());
            self.behind_since = None;
        } else if self.is_watching() {
            let since = *self.behind_since.get_or_insert(now);
            self.world
                .require(now < since + minutes(2), Rule::NoStranger, || "it stays behind".into())?;
        } else {
            self.behind_since = None;
        }
        Ok(())
    }

    fn resync(&mut self) {
        self.replicas.iter_mut().flat_map(|it| &mut it.office).for_each(Office::resync);
    }

    fn note_protections(&mut self) {
        let mut protections = BTreeSet::new();
        let is_protecting = |it: &&Booking| it.protects && it.span(self.world.now).is_some();
        for Booking { name, .. } in self.world.bookings.values().filter(is_protecting) {
            protections.extend(self.nodes_of(name).into_iter().map(|node| (name.clone(), node)));
        }
        let changed = protections.symmetric_difference(&self.protections);
        self.otherwise_protected.extend(changed.map(|(_, node)| node.clone()));
        self.protections = protections;
    }

    /// A drain is not woken when another booking's protection changes. The real loop finds that
    /// within 30 seconds, by looking again.
    fn catch_up_with_protections(&mut self) -> Result<(), Breach> {
        let nodes = take(&mut self.otherwise_protected);
        let offices = self.replicas.iter_mut().flat_map(|it| &mut it.office);
        offices.for_each(|office| office.resync_drains_on(&nodes));
        self.settle()
    }

    fn audit(&mut self) -> Result<(), Breach> {
        self.catch_up_with_protections()?;
        let (before, old) = (self.world.log.len(), self.world.reservations.clone());
        self.resync();
        self.settle()?;
        let written = &self.world.log[before..];
        let changed = old
            .iter()
            .zip(self.world.reservations.iter())
            .flat_map(|(old, new)| json_patch::diff(&json!(old.status), &json!(new.status)).0);
        self.world.require(written.is_empty(), Rule::NoWriteAtRest, || {
            format!("{written:?}: {:?}", changed.collect::<Vec<_>>())
        })?;
        self.world.nodes.values().try_for_each(|it| self.world.check_holders(it))
    }

    fn nodes_of(&self, name: &str) -> Vec<String> {
        let wanted =
            |booking| self.world.nodes.values().filter(move |it| Booking::wants(booking, it));
        self.world
            .bookings
            .get(name)
            .into_iter()
            .flat_map(wanted)
            .map(|it| it.name().into())
            .collect()
    }

    fn happen(&mut self, event: Event) -> Result<(), Breach> {
        match event {
            Event::Book(name) => self.book(&name)?,
            Event::Edit(name) => {
                self.unchecked.extend(self.nodes_of(&name));
                self.edit(&name)?;
                self.unchecked.extend(self.nodes_of(&name));
            }
            Event::Boundary(name) => self.unchecked.extend(self.nodes_of(&name)),
            Event::Visit(name, own) => self.traffic(&self.nodes_of(&name), own.then_some(&name))?,
            Event::Traffic => {
                let nodes = self.rng.choose_multiple((0..NODES).map(node_name), 10);
                self.traffic(&nodes, None)?;
            }
            Event::Borrow(name) => self.borrow(&self.nodes_of(&name))?,
            Event::Maintenance(name) => self.plan_maintenance(&name)?,
            Event::Release(name) => self.release(&name)?,
            Event::NodeBreaks => self.break_node(),
            Event::NodeReturns(number) => self.bring_back(number),
            Event::Queue(name) => self.queue_pod(&name),
            Event::GivesUp(uid) => self.world.pods_on_mut("").retain(|pod| pod.meta.uid != uid),
            Event::ChatFails => {
                self.world.chat.down_until = self.world.now + minutes(self.rng.i64(1..600));
            }
            Event::Look => self.resync(),
            Event::Trouble if !self.is_troubled => self.trouble(),
            Event::Recovery => self.recover()?,
            Event::Audit if !self.is_troubled && self.is_up_to_date() => self.audit()?,
            Event::Trouble | Event::Audit => {}
        }
        Ok(())
    }

    fn trouble(&mut self) {
        let (old, mut length) = (self.leader, self.rng.i64(1..15));
        match self.rng.u8(..4) {
            0 => {
                self.release_a_holder_soon();
                for replica in &mut self.replicas {
                    (replica.is_down, replica.office) = (true, None);
                }
                length *= if self.rng.bool() { 1 } else { 30 };
            }
            1 => self.replicas[old].is_stale = true,
            2 => {
                // It is cut off, and goes on as if it led.
                (self.replicas[old].is_stale, self.leader) = (true, 1 - old);
                self.replicas[1 - old].take_office(&self.world);
            }
            _ => {
                // It is paused between deciding on the next boundary and writing.
                let (paused, nodes) = (&self.replicas[old], &self.world.nodes);
                let next = paused.cache.index.reservations().next_boundary(self.world.now);
                let next = next.filter(|it| *it < self.world.now + minutes(length));
                let planned = |time| {
                    nodes.values().filter_map(move |it| {
                        Some(hold::plan(it, paused.cache.index.reservations(), time).node)
                            .filter(|new| new != it)
                    })
                };
                let in_flight = next.into_iter().flat_map(planned).collect();
                let paused = &mut self.replicas[old];
                (paused.in_flight, paused.is_down, paused.office, self.leader) =
                    (in_flight, true, None, 1 - old);
                self.replicas[1 - old].take_office(&self.world);
            }
        }
        self.world.chat.hear_of_new_leader();
        self.is_troubled = true;
        self.at(self.world.now + minutes(length), Event::Recovery);
    }

    /// Now and then, one that holds nodes is deleted while no controller runs.
    fn release_a_holder_soon(&mut self) {
        let now = self.world.now;
        let holder =
            self.world.bookings.values().find(|it| it.holds(now)).map(|it| it.name.clone());
        if let Some(name) = holder.filter(|_| self.rng.u8(..8) == 0) {
            self.at(now + SECOND * 30, Event::Release(name));
        }
    }

    fn recover(&mut self) -> Result<(), Breach> {
        for replica in &mut self.replicas {
            (replica.is_down, replica.is_stale) = (false, false);
            take(&mut replica.in_flight)
                .into_iter()
                .try_for_each(|node| self.world.patch_node(node))?;
        }
        self.replicas[1 - self.leader].office = None;
        self.world.judge.led_since = self.world.now;
        if self.replicas[self.leader].office.is_none() {
            self.replicas[self.leader].take_office(&self.world);
        }
        self.is_troubled = false;
        Ok(())
    }
}
