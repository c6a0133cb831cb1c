//! Says whose Booking is looked at next.
//!
//! It keeps what the watches show, which only tells that a case needs attention. Whoever takes the
//! case up reads it afresh. The namespaces take turns, so one that edits in a loop delays each of
//! the others by one case.

use super::Step;
use crate::{
    booking::{Booking, Case, Decision, Move, Office, Report},
    reservation::{Reservation, Reservations, later, origin::Origin},
};
use jiff::{SignedDuration, Timestamp};
use std::{
    collections::{BTreeMap, BTreeSet, HashMap, VecDeque},
    mem::take,
};

/// Time alone ends a restore's wait and a reservation's keeping, so every case is looked at this often.
const LOOK_AGAIN: SignedDuration = SignedDuration::from_secs(15);
const RETRY: SignedDuration = SignedDuration::from_secs(2);
/// One namespace gets no more messages in that long, so that it cannot crowd out those about evictions.
const MOST_MESSAGES: usize = 10;
const MESSAGES_COUNTED_FOR: SignedDuration = SignedDuration::from_mins(10);

#[derive(Debug, Default)]
pub struct DeskTask {
    bookings: BTreeMap<Origin, Booking>,
    /// By the UID of each of those.
    origins: HashMap<String, Origin>,
    /// By name.
    decisions: HashMap<String, Decision>,
    reservations: Reservations,
    /// The cases that have changed since they were last looked at.
    changed: BTreeSet<Origin>,
    retry_at: BTreeMap<Origin, Timestamp>,
    look_again_at: Timestamp,
    /// By namespace, the names that wait for their turn, the longest waiting first.
    waiting: BTreeMap<String, VecDeque<String>>,
    last_served: String,
    /// By namespace, when its latest messages were sent.
    messages: HashMap<String, VecDeque<Timestamp>>,
}

impl DeskTask {
    pub fn reservations(&self) -> &Reservations {
        &self.reservations
    }

    pub fn hear_of_booking(&mut self, booking: Booking) {
        let origin = booking.origin();
        self.origins.insert(booking.meta.uid.clone(), origin.clone());
        self.bookings.insert(origin.clone(), booking);
        self.changed.insert(origin);
    }

    pub fn hear_of_deleted_booking(&mut self, uid: &str) {
        let Some(origin) = self.origins.remove(uid) else { return };
        if self.bookings.get(&origin).is_some_and(|booking| booking.meta.uid == uid) {
            self.bookings.remove(&origin);
        }
        self.changed.insert(origin);
    }

    pub fn hear_of_decision(&mut self, name: &str, decision: Option<Decision>) {
        let old = self.decisions.remove(name);
        self.changed.extend(old.iter().chain(&decision).filter_map(Decision::origin));
        self.decisions.extend(decision.map(|decision| (name.into(), decision)));
    }

    pub fn hear_of_reservation(&mut self, name: &str, reservation: Option<Reservation>) {
        let old = self.reservations.get(name);
        self.changed.extend(old.into_iter().chain(&reservation).filter_map(Reservation::origin));
        self.reservations.set(name, reservation);
    }

    /// A policy or a namespace has changed, which may bear on any case.
    pub fn hear_of_change(&mut self) {
        self.look_again_at = Timestamp::MIN;
    }

    pub fn hear_of_failure(&mut self, origin: Origin, now: Timestamp) {
        self.retry_at.insert(origin, later(now, RETRY));
    }

    /// As the watches show it.
    fn case(&self, origin: Origin) -> Case {
        let name = origin.reservation_name();
        Case {
            booking: self.bookings.get(&origin).cloned(),
            reservation: self.reservations.get(&name).cloned(),
            decision: self.decisions.get(&name).cloned(),
            origin,
        }
    }

    /// Lines up the cases that need a turn. Gives the statuses that only have to follow their
    /// reservations, which need none.
    pub fn step(&mut self, office: &Office) -> Step<(Origin, Report)> {
        let now = office.now;
        if self.look_again_at <= now {
            self.look_again_at = later(now, LOOK_AGAIN);
            self.changed.extend(self.bookings.keys().cloned());
            self.changed.extend(self.reservations.iter().filter_map(|it| it.origin()));
            self.changed.extend(self.decisions.values().filter_map(Decision::origin));
        }
        self.changed
            .extend(self.retry_at.extract_if(.., |_, time| *time <= now).map(|(origin, _)| origin));
        let mut step = Step::default();
        for origin in take(&mut self.changed) {
            if self.retry_at.contains_key(&origin) {
                continue;
            }
            match self.case(origin.clone()).next_move(office) {
                Move::Rest => {}
                Move::Report(report) if report.news.is_none() => {
                    step.actions.push((origin, report))
                }
                // What is given back goes first, since the next booking may need it.
                Move::Write(_) => self.line_up(origin, VecDeque::push_front),
                Move::Report(_) | Move::Weigh(_) => self.line_up(origin, VecDeque::push_back),
            }
        }
        step.wake_by(self.retry_at.values().copied().chain([self.look_again_at]).min());
        step
    }

    fn line_up(&mut self, origin: Origin, join: fn(&mut VecDeque<String>, String)) {
        let line = self.waiting.entry(origin.namespace).or_default();
        if !line.contains(&origin.name) {
            join(line, origin.name);
        }
    }

    /// Whether the watch has brought the last write to the reservation of `case`. A watch keeps the
    /// order of writes, so it has then brought every earlier one to any reservation.
    pub fn has_caught_up_with(&self, case: &Case) -> bool {
        match (self.reservations.get(&case.origin.reservation_name()), &case.reservation) {
            (Some(seen), Some(written)) => {
                seen.meta.uid == written.meta.uid
                    && seen.meta.generation == written.meta.generation
                    && seen.meta.annotations == written.meta.annotations
                    && seen.status.members == written.status.members
            }
            (None, None) => true,
            _ => false,
        }
    }

    /// The first in line of the next namespace.
    pub fn next_turn(&mut self) -> Option<Origin> {
        let after_the_last = self.waiting.keys().find(|namespace| **namespace > self.last_served);
        let namespace = after_the_last.or(self.waiting.keys().next())?.clone();
        let line = self.waiting.get_mut(&namespace)?;
        let name = line.pop_front()?;
        if line.is_empty() {
            self.waiting.remove(&namespace);
        }
        self.last_served.clone_from(&namespace);
        Some(Origin { namespace, name })
    }

    /// Whether `namespace` may have another message sent, which is then counted.
    pub fn takes_message(&mut self, namespace: &str, now: Timestamp) -> bool {
        self.messages.retain(|_, times| {
            times.retain(|time| later(*time, MESSAGES_COUNTED_FOR) > now);
            !times.is_empty()
        });
        let times = self.messages.entry(namespace.into()).or_default();
        let has_room = times.len() < MOST_MESSAGES;
        times.extend(has_room.then_some(now));
        has_room
    }
}
