//! What must hold for tenants. The judge keeps its own record of what was held and approved.

use super::*;
use crate::{ledger::settings, rules::Rule};
use jiff::ToSpan;
use reserve_model::{
    booking::{BookingSpec, Grounds},
    reservation::{Reservation, labelled_holders},
};
use std::collections::BTreeSet;

/// The controller sees a hold begin or end this much later at most, after a kill.
const SLACK: SignedDuration = SignedDuration::from_secs(30);

#[derive(Debug, Clone, Copy, PartialEq)]
struct Hold {
    from: Timestamp,
    until: Timestamp,
    gpus: i64,
}

impl Hold {
    fn meets(&self, other: &Hold) -> bool {
        self.from < other.until && other.from < self.until
    }
}

#[derive(Default)]
pub struct Judge {
    pub tally: Tally,
    pub approved: BTreeMap<Origin, BookingSpec>,
    /// The same, by UID, of Bookings that were cancelled. Their grant may have been under way.
    pub approved_and_cancelled: BTreeMap<String, BookingSpec>,
    /// Those whose reservation an admin has released.
    pub released: BTreeSet<Origin>,
    /// The windows whose holder has made up their mind.
    pub expected: BTreeSet<(String, Timestamp)>,
    /// By namespace.
    held: BTreeMap<String, Vec<Hold>>,
    /// By Booking, the generation and the grounds of the last answer that was counted.
    answers: BTreeMap<String, (i64, Grounds)>,
    /// What has been counted of windows that were given up or resumed.
    turns: BTreeSet<(String, Timestamp)>,
}

impl Judge {
    pub fn count(&mut self, what: &'static str) {
        *self.tally.entry(what).or_default() += 1;
    }
}

fn holds_to_come(reservation: &Reservation, now: Timestamp) -> Vec<Hold> {
    spans_to_come(reservation, minutes(LEAD), now)
}

fn spans_to_come(reservation: &Reservation, lead: SignedDuration, now: Timestamp) -> Vec<Hold> {
    let gpus = GPUS_IN_A_NODE * reservation.node_names().len() as i64;
    let windows = reservation.readable().unwrap().windows(now);
    windows
        .map(|it| Hold { from: (it.start.unwrap() - lead).max(now), until: it.end.unwrap(), gpus })
        .collect()
}

impl Term {
    pub fn require(
        &self,
        holds: bool,
        rule: Rule,
        what: impl FnOnce() -> String,
    ) -> Result<(), Breach> {
        if holds { Ok(()) } else { Err(Breach { _rule: rule, _at: self.store.now, _what: what() }) }
    }

    /// From the last step until `until`.
    pub fn note_what_is_held(&mut self, until: Timestamp) {
        let now = self.store.now;
        for reservation in
            self.store.reservations.iter().filter(|it| !it.is_unconfirmed() && !it.is_given_up(now))
        {
            let Some(origin) = reservation.origin() else { continue };
            let begun =
                holds_to_come(reservation, now).into_iter().filter(|hold| hold.from < until);
            let held = self.judge.held.entry(origin.namespace).or_default();
            held.retain(|hold| hold.until > now - minutes(14 * 24 * 60));
            let is_held = |node: &&Node| labelled_holders(node).any(|it| it == reservation.name());
            let gpus = GPUS_IN_A_NODE * self.nodes.iter().filter(is_held).count() as i64;
            let so_far = |hold: Hold| Hold { until: hold.until.min(until), gpus, ..hold };
            held.extend(begun.filter(|_| gpus > 0).map(so_far));
        }
    }

    /// After each write of the controller's for `origin`, whose reservation was `before`.
    pub fn check_write(
        &mut self,
        origin: &Origin,
        before: Option<&Reservation>,
    ) -> Result<(), Breach> {
        let now = self.store.now;
        let after = self.store.reservations.get(&origin.reservation_name()).cloned();
        let is_changed = |after: &Reservation| before.is_none_or(|it| it.spec != after.spec);
        match (before.is_some_and(Reservation::is_unconfirmed), after) {
            (_, Some(after)) if after.is_unconfirmed() => {}
            (true, Some(after)) if !is_changed(&after) => self.check_grant(origin, &after)?,
            (true, _) => self.judge.count("writes undone"),
            (false, Some(after)) if is_changed(&after) => {
                let had = before.map(|it| holds_to_come(it, now)).unwrap_or_default();
                let was_had = |new: &Hold| {
                    had.iter().any(|old| {
                        old.from <= new.from && new.until <= old.until && new.gpus <= old.gpus
                    })
                };
                let takes_nothing = holds_to_come(&after, now).iter().all(was_had);
                self.require(takes_nothing, Rule::WithinLimits, || {
                    format!("{origin} grew with no second look")
                })?;
                self.judge.count("edits that take nothing new");
            }
            (false, _) => {}
        }
        Ok(())
    }

    fn check_grant(&mut self, origin: &Origin, granted: &Reservation) -> Result<(), Breach> {
        let cancelled =
            granted.bound_to().and_then(|uid| self.judge.approved_and_cancelled.get(uid));
        let approved = cancelled
            .or(self.judge.approved.get(origin))
            .map(|spec| json!(spec.applied_to(granted.readable().unwrap())));
        if approved == Some(json!(granted.readable())) {
            self.judge.count("grants by approval");
            return Ok(());
        }
        let excess = self.excess(&origin.namespace, granted);
        self.judge.count("grants within the limits");
        self.require(excess.is_none(), Rule::WithinLimits, || {
            format!("{origin} has {excess:?}: {granted:?}")
        })
    }

    fn excess(&self, namespace: &str, granted: &Reservation) -> Option<String> {
        let now = self.store.now;
        let is_own = |it: &&std::sync::Arc<Reservation>| {
            it.origin().is_some_and(|it| it.namespace == namespace)
        };
        let to_come: Vec<_> = self
            .store
            .reservations
            .iter()
            .filter(is_own)
            .map(|it| holds_to_come(it, now))
            .collect();
        let bookings = to_come.iter().filter(|holds| !holds.is_empty()).count();
        if bookings > MOST_BOOKINGS {
            return Some(format!("{bookings} bookings"));
        }
        let mut all =
            [to_come.concat(), self.judge.held.get(namespace).cloned().unwrap_or_default()]
                .concat();
        all.sort_by_key(|hold| hold.from);
        let own = holds_to_come(granted, now);
        own.iter().find_map(|hold| {
            too_many_gpus(hold, &all).or(too_long(hold, &all)).or(too_many_hours(hold, &all))
        })
    }

    /// Once a leader has nothing left to do.
    pub fn check_at_rest(&mut self) -> Result<(), Breach> {
        self.check_reservations()?;
        self.check_answers()?;
        self.check_no_shows()
    }

    fn check_reservations(&self) -> Result<(), Breach> {
        let mut by_node: BTreeMap<&String, Vec<Hold>> = BTreeMap::new();
        for reservation in self.store.reservations.iter() {
            let name = reservation.name();
            let booking =
                reservation.origin().map(|origin| self.store.bookings.get(&origin.to_string()));
            let is_bound = booking
                .is_none_or(|it| it.is_some_and(|it| reservation.bound_to() == Some(&it.meta.uid)));
            self.require(is_bound && !reservation.is_unconfirmed(), Rule::OneReservation, || {
                format!("{name} has no granted Booking")
            })?;
            // A lead yields to the window before it.
            let holds = spans_to_come(reservation, SignedDuration::ZERO, self.store.now);
            for node in reservation.node_names() {
                let others = by_node.entry(node).or_default();
                let is_alone =
                    !holds.iter().any(|hold| others.iter().any(|other| hold.meets(other)));
                self.require(is_alone, Rule::OneHolder, || format!("{name} shares {node}"))?;
                others.extend(&holds);
            }
        }
        Ok(())
    }

    fn check_answers(&mut self) -> Result<(), Breach> {
        for (path, booking) in &self.store.bookings {
            self.require(booking.reply().is_some(), Rule::OneReservation, || {
                format!("{path} has no answer")
            })?;
            let (grounds, wanted) =
                (booking.reply().unwrap().grounds, booking.spec.as_ref().unwrap());
            let reservation = self.store.reservations.get(&booking.origin().reservation_name());
            let has_what_it_asked = reservation.is_some_and(|it| {
                let spec = it.readable().unwrap();
                wanted.applied_to(spec) == *spec
                    && it.members.len() as i64 * GPUS_IN_A_NODE >= wanted.gpus.into()
            });
            let is_right = match grounds {
                Grounds::Granted => has_what_it_asked || wanted.times().has_ended(self.store.now),
                Grounds::Revoked => {
                    reservation.is_none() && self.judge.released.contains(&booking.origin())
                }
                _ => !has_what_it_asked,
            };
            self.require(is_right, Rule::OneReservation, || {
                format!("{booking:?} has {reservation:?}")
            })?;
            let answer = (booking.meta.generation, grounds);
            if self.judge.answers.insert(path.clone(), answer) != Some(answer) {
                self.judge.count(grounds.into());
            }
        }
        Ok(())
    }

    fn check_no_shows(&mut self) -> Result<(), Breach> {
        let now = self.store.now;
        let led_since = self.leader.as_ref().unwrap().since;
        for reservation in self.store.reservations.clone().iter() {
            let Some(attendance) = reservation.attendance(now) else { continue };
            let name = reservation.name();
            let due = attendance.resumed_at.unwrap_or(attendance.window) + minutes(NO_SHOW);
            let is_held = self.nodes.iter().any(|node| labelled_holders(node).any(|it| it == name));
            let is_there = self.pods.iter().any(|(_, pod)| {
                pod.meta.name == name && reservation.members.contains(&pod.spec.node_name)
            });
            let is_right = match attendance.given_up_at {
                Some(time) => time >= due && !is_held && !is_there,
                None => {
                    is_held
                        && (attendance.shown_up_at.is_some()
                            || now
                                <= self.latest_no_show(
                                    reservation,
                                    due.max(led_since + minutes(NO_SHOW)),
                                ))
                }
            };
            self.require(is_right, Rule::NoShow, || {
                format!("{name} has {attendance:?}, and held is {is_held}")
            })?;
            for (what, time) in [
                ("windows given up", attendance.given_up_at),
                ("windows resumed", attendance.resumed_at),
            ] {
                if time.is_some_and(|time| self.judge.turns.insert((name.into(), time))) {
                    self.judge.count(what);
                }
            }
        }
        Ok(())
    }

    /// A window that was booked or edited after its start has waited only since then.
    fn latest_no_show(&self, reservation: &Reservation, due: Timestamp) -> Timestamp {
        let edited = self.store.edited_at[reservation.name()];
        due.max(edited + minutes(NO_SHOW)) + SLACK
    }
}

fn too_many_gpus(own: &Hold, all: &[Hold]) -> Option<String> {
    let at = |time| {
        all.iter().filter(|it| it.from <= time && time < it.until).map(|it| it.gpus).sum::<i64>()
    };
    let most = all.iter().filter(|it| it.meets(own)).map(|it| at(it.from.max(own.from))).max()?;
    (most > MOST_GPUS).then(|| format!("{most} GPUs"))
}

/// `all` is sorted by beginning.
fn too_long(own: &Hold, all: &[Hold]) -> Option<String> {
    let mut run = all[0];
    for hold in all {
        if hold.from > run.until {
            if run.meets(own) {
                break;
            }
            run = *hold;
        }
        run.until = run.until.max(hold.until);
    }
    let length = run.until.duration_since(run.from);
    (length > minutes(LONGEST_HOURS * 60) + SLACK).then(|| format!("a run of {length:#}"))
}

fn too_many_hours(own: &Hold, all: &[Hold]) -> Option<String> {
    [own.from, own.until - SignedDuration::from_secs(1)].into_iter().find_map(|time| {
        let day = time.to_zoned(settings().zone).start_of_day().unwrap();
        let monday = &day - i64::from(day.weekday().to_monday_zero_offset()).days();
        let (from, until) = (monday.timestamp(), (&monday + 1.week()).timestamp());
        let within = |it: &Hold| {
            it.until.min(until).duration_since(it.from.max(from)).as_secs().max(0) * it.gpus
        };
        let gpu_seconds: i64 = all.iter().map(within).sum();
        let most = MOST_GPU_HOURS * 3600 + 4 * MOST_GPUS * SLACK.as_secs();
        (gpu_seconds > most).then(|| format!("{} GPU-hours from {monday}", gpu_seconds / 3600))
    })
}
