//! Frees one timed reservation's nodes: tells the pods, and evicts those that a stored drain covers.
//!
//! A *round* begins with a fresh read of the reservation. [`DrainTask::step`] then gives one action
//! after another, until it says to wait. It always gives the first of these that is left to do:
//!
//! 1. Read the blocking pods.
//! 2. Bring `status.told`, called the *record* in this directory, up to date. Only a notice that is
//!    recorded counts.
//! 3. Tell the pods that have not heard what now holds.
//! 4. Take the time off pods that are no longer to be evicted.
//! 5. Evict those whose time has come, from a read that is fresh.
//! 6. Try again the notices that did not arrive, and renew the Events that are about to expire.
//!
//! So an old notice leaves the record before its pod hears anything else, and a new one enters it
//! only after its pod has heard it. Wherever a round is cut short, the record never has an eviction
//! that is not the last thing that the pod was told.
//!
//! [`Timetable`] decides what each pod is told, and when it is due.

mod action;
mod blockers;
mod view;

pub use action::{DrainAction, EvictionOutcome, Notice, Withdrawal};
pub use view::DrainView;

use crate::{
    drain::{Attempt, Telling, Timetable, leave_times},
    k8s::Meta,
    notice::{self, Message},
    pods::{Leave, Occupants, PodReport},
    reservation::{Reservation, Reservations, Told, later},
};
use blockers::{Blocker, Blockers, Delivery, LOOK_AGAIN, Progress};
use jiff::{RoundMode, SignedDuration, Timestamp, TimestampRound, Unit};
use std::collections::{BTreeMap, HashSet};

/// The pause after a notice or a withdrawal has failed.
const RETRY: SignedDuration = SignedDuration::from_secs(3);
/// The pause between tries at an eviction doubles from the first to the second.
const FIRST_PAUSE: SignedDuration = SignedDuration::from_secs(1);
const LONGEST_PAUSE: SignedDuration = SignedDuration::from_secs(15);
/// The API server deletes an Event after an hour, so a notice is sent again well within that.
const RENEW_AFTER: SignedDuration = SignedDuration::from_mins(30);

/// By UID, what is to become of each pod that has something to be told.
type Leaves = BTreeMap<String, Leave>;

#[derive(Debug, Default)]
pub struct DrainTask {
    blockers: Blockers,
    /// By UID, the pods whose annotation has a time of ours.
    annotated: BTreeMap<String, Meta>,
    /// The pods whose withdrawal has failed in this round.
    not_withdrawn: Vec<Meta>,
    /// What has been said, until the record shows it.
    unrecorded: Vec<Telling>,
    /// When the notices that did not arrive are tried again. They share one time, so that slow
    /// ones cannot take turns for ever.
    retry_notices_at: Timestamp,
}

impl DrainTask {
    /// Whether `reservation` has anyone to tell, or a record to clear away.
    pub fn is_needed_by(reservation: &Reservation, now: Timestamp) -> bool {
        let is_timed = reservation.readable().is_some_and(|spec| spec.is_timed());
        (is_timed && reservation.holds_at(now)) || !reservation.status.told.is_empty()
    }

    /// Whether a round that saw `before` has to be followed by another, now that the watch shows `now`.
    pub fn is_woken_by(now: &Occupants, before: &Occupants) -> bool {
        !now.is_blocked_as(before)
            || !now.reservation.has_spec_of(&before.reservation)
            || now.reservation.status.told != before.reservation.status.told
    }

    pub fn step(&mut self, view: &DrainView, now: Timestamp) -> DrainAction {
        if !view.is_complete() {
            return DrainAction::Wait(None);
        }
        self.blockers.forget_those_that_have_gone(view);
        if self.blockers.need_a_read(view, now) {
            return DrainAction::Read;
        }
        self.recall_annotations(&view.reservation.status.told);
        match view.timetable(now) {
            Some(timetable) => self.step_during_hold(view, &timetable, now),
            None => self.step_after_hold(view, now),
        }
    }

    fn step_during_hold(
        &mut self,
        view: &DrainView,
        timetable: &Timetable,
        now: Timestamp,
    ) -> DrainAction {
        let stored = &view.reservation.status.told;
        self.forget_what_is_recorded(stored);
        let leaves = self.leaves(view, timetable);
        let record = self.record(stored, &leaves);
        if record != *stored {
            return DrainAction::Record(record);
        }

        let (failed, untried): (Vec<_>, Vec<_>) =
            untold(&leaves, &record).partition(|uid| self.could_not_be_told(uid));
        if !untried.is_empty() {
            self.begin_deliveries(&untried);
            return DrainAction::Tell(self.notices(&untried, &leaves, view, timetable));
        }

        let withdrawals =
            self.withdraw_all_but(&record, view.reservation.name(), view.reservations);
        if !withdrawals.is_empty() {
            return DrainAction::Withdraw(withdrawals);
        }

        if let Some(action) = self.evict(view, timetable, now) {
            return action;
        }

        let retry_at = (!failed.is_empty()).then_some(self.retry_notices_at);
        if retry_at.is_some_and(|time| time <= now) {
            self.begin_deliveries(&failed);
            return DrainAction::Tell(self.notices(&failed, &leaves, view, timetable));
        }

        let expiring = self.renew_expiring_events(&leaves, now);
        if !expiring.is_empty() {
            return DrainAction::Renew(self.notices(&expiring, &leaves, view, timetable));
        }

        let wakes = [
            retry_at,
            self.put_off_failed_withdrawals(now),
            self.next_eviction_retry(now),
            next_change(&leaves, timetable),
        ];
        DrainAction::Wait(wakes.into_iter().flatten().min())
    }

    /// The hold is over, or the reservation is no longer timed. No notice holds.
    fn step_after_hold(&mut self, view: &DrainView, now: Timestamp) -> DrainAction {
        self.unrecorded.clear();
        if !view.reservation.status.told.is_empty() {
            return DrainAction::Record(Vec::new());
        }
        let withdrawals = self.withdraw_all_but(&[], view.reservation.name(), view.reservations);
        if !withdrawals.is_empty() {
            return DrainAction::Withdraw(withdrawals);
        }
        match self.put_off_failed_withdrawals(now) {
            Some(time) => DrainAction::Wait(Some(time)),
            None => DrainAction::Finish,
        }
    }

    /// Takes in the blocking pods, each with its node, from a read that lasted from `began` until `now`.
    pub fn hear_of_pods(
        &mut self,
        view: &DrainView,
        pods: Vec<(String, PodReport)>,
        began: Timestamp,
        now: Timestamp,
    ) {
        self.blockers.replace(view, pods, began, now);
    }

    /// An earlier leader annotated the pods of which the record says that they will be evicted.
    fn recall_annotations(&mut self, record: &[Told]) {
        for uid in announced_evictions(record) {
            let Some(pod) = self.blockers.by_uid.get(uid) else { continue };
            if !pod.progress.is_leaving {
                self.annotated.entry(uid.clone()).or_insert_with(|| pod.report.meta());
            }
        }
    }

    fn leaves(&self, view: &DrainView, timetable: &Timetable) -> Leaves {
        let mut leaves = Leaves::new();
        for (uid, pod) in &self.blockers.by_uid {
            let Some(node) = view.node(&pod.node) else { continue };
            let Some(leave) = timetable.leave(&pod.report, node) else { continue };
            // A pod on another node blocks nothing, so it is never merely asked to leave.
            if leave.evict_at.is_some() || !pod.report.is_companion {
                leaves.insert(uid.clone(), leave);
            }
        }
        leaves
    }

    /// What was said is kept until `stored` has it, so that a write that fails has nobody told again.
    fn forget_what_is_recorded(&mut self, stored: &[Told]) {
        let with_what_was_said = Telling::recorded(stored, |_| true, &self.unrecorded);
        if with_what_was_said == stored {
            self.unrecorded.clear();
        }
    }

    /// The `stored` record, without pods that have gone or whose notice no longer holds, and with
    /// what has been said since.
    fn record(&self, stored: &[Told], leaves: &Leaves) -> Vec<Told> {
        let remains = |uid: &str| {
            let Some(pod) = self.blockers.by_uid.get(uid) else { return false };
            match leaves.get(uid) {
                Some(leave) => leave.told_at.is_some(),
                None => !pod.report.is_companion,
            }
        };
        Telling::recorded(stored, remains, &self.unrecorded)
    }

    fn could_not_be_told(&self, uid: &str) -> bool {
        self.blockers.by_uid.get(uid).is_some_and(|pod| pod.progress.delivery == Delivery::Failed)
    }

    fn begin_deliveries(&mut self, uids: &[&str]) {
        for uid in uids {
            if let Some(progress) = self.blockers.progress(uid) {
                progress.delivery = Delivery::UnderWay;
            }
        }
    }

    /// What to say to the pods with these UIDs, sorted by namespace and name.
    fn notices(
        &self,
        uids: &[&str],
        leaves: &Leaves,
        view: &DrainView,
        timetable: &Timetable,
    ) -> Vec<Notice> {
        let by_others = leave_times(view.reservations, view.reservation.name());
        let mut notices = Vec::new();
        for &uid in uids {
            let Some(Blocker { node, report, .. }) = self.blockers.by_uid.get(uid) else {
                continue;
            };
            let leave = leaves.get(uid).cloned();
            let evict_at = leave.as_ref().and_then(|leave| leave.evict_at);
            let pod = PodReport { leave: leave.map(Box::new), ..report.clone() };
            notices.push(Notice {
                node: node.clone(),
                text: notice::to_pod(timetable, node, &pod, timetable.now),
                leave_by: evict_at.unwrap_or(timetable.deadline),
                evicts: evict_at.is_some(),
                // One that is now only asked must lose the time that it has.
                annotates: evict_at.is_some() || self.annotated.contains_key(uid),
                annotation: [evict_at, by_others.get(uid).copied()].into_iter().flatten().min(),
                pod,
            });
        }
        notices.sort_by_cached_key(|it| (it.pod.namespace.clone(), it.pod.name.clone()));
        notices
    }

    /// Takes in the notices that reached their pods, each with when. Gives the messages for their owners.
    pub fn hear_of_notices(
        &mut self,
        view: &DrainView,
        arrived: &[(Notice, Timestamp)],
        now: Timestamp,
    ) -> Vec<Message> {
        for (notice, done) in arrived {
            self.note_arrival(notice, *done);
        }
        for Blocker { progress, .. } in self.blockers.by_uid.values_mut() {
            if progress.delivery == Delivery::UnderWay {
                progress.delivery = Delivery::Failed;
                self.retry_notices_at = later(now, RETRY);
            }
        }
        let Some(timetable) = view.timetable(now) else { return Vec::new() };
        let told: Vec<_> = arrived.iter().map(|(it, _)| (it.node.as_str(), &it.pod)).collect();
        Message::must_leave(&timetable, &told, timetable.now)
    }

    fn note_arrival(&mut self, notice: &Notice, done: Timestamp) {
        let Notice { leave_by, evicts, .. } = *notice;
        let uid = &notice.pod.uid;
        self.unrecorded.push(Telling { uid: uid.clone(), leave_by, evicts, done });
        if let Some(progress) = self.blockers.progress(uid) {
            *progress = Progress::default();
        }
        if evicts {
            self.annotated.insert(uid.clone(), notice.pod.meta());
        } else {
            self.annotated.remove(uid);
        }
    }

    /// Forgets the annotated pods for which `record` has no eviction, and gives their withdrawals.
    /// `own` is the name of this task's reservation.
    pub fn withdraw_all_but(
        &mut self,
        record: &[Told],
        own: &str,
        reservations: &Reservations,
    ) -> Vec<Withdrawal> {
        let announced: HashSet<_> = announced_evictions(record).collect();
        let by_others = leave_times(reservations, own);
        let mut withdrawals = Vec::new();
        for (uid, pod) in self.annotated.extract_if(.., |uid, _| !announced.contains(uid)) {
            withdrawals.push(Withdrawal { pod, annotation: by_others.get(&*uid).copied() });
        }
        withdrawals
    }

    pub fn hear_of_failed_withdrawal(&mut self, withdrawal: Withdrawal) {
        self.not_withdrawn.push(withdrawal.pod);
    }

    /// Leaves them to the next round, and says when that is to begin, if there are any.
    fn put_off_failed_withdrawals(&mut self, now: Timestamp) -> Option<Timestamp> {
        if self.not_withdrawn.is_empty() {
            return None;
        }
        self.annotated.extend(self.not_withdrawn.drain(..).map(|pod| (pod.uid.clone(), pod)));
        Some(later(now, RETRY))
    }

    /// The eviction of the pods that are due, or the read that must come first. `None` if none is due.
    fn evict(
        &self,
        view: &DrainView,
        timetable: &Timetable,
        now: Timestamp,
    ) -> Option<DrainAction> {
        let options = timetable.options.clone()?;
        let mut due = Vec::new();
        for pod in self.blockers.by_uid.values() {
            let Some(node) = view.node(&pod.node) else { continue };
            let may_be_tried = pod.progress.next_eviction <= now && !pod.report.is_companion;
            if may_be_tried && timetable.is_due(&pod.report, node, view.reservations) {
                due.push(pod);
            }
        }
        if due.is_empty() {
            return None;
        }
        if !self.blockers.are_fresh_enough_to_evict(now) {
            return Some(DrainAction::Read);
        }
        // Pods that are evicted together share the reads of their nodes and namespaces.
        due.sort_by_key(|pod| (&pod.node, &pod.report.namespace));
        Some(DrainAction::Evict(due.into_iter().map(|pod| pod.report.clone()).collect(), options))
    }

    /// Takes in what came of trying to evict the pod with this UID.
    pub fn hear_of_eviction(
        &mut self,
        uid: &str,
        attempt: Attempt,
        now: Timestamp,
    ) -> EvictionOutcome {
        let asked_for = match attempt {
            Attempt::Later(pause, _) => pause.try_into().unwrap_or(LONGEST_PAUSE),
            _ => SignedDuration::ZERO,
        };
        let outcome = EvictionOutcome::from(attempt);
        if outcome == EvictionOutcome::Spared {
            self.blockers.mark_outdated();
        }
        match outcome {
            EvictionOutcome::Evicted | EvictionOutcome::Gone => self.note_leaving(uid, now),
            EvictionOutcome::Requeued => {
                self.blockers.ending_with(uid).iter().for_each(|uid| self.note_leaving(uid, now));
            }
            _ => self.put_off_eviction(uid, asked_for, now),
        }
        outcome
    }

    fn note_leaving(&mut self, uid: &str, now: Timestamp) {
        let Some(progress) = self.blockers.progress(uid) else { return };
        // By then it shows as terminating, if it is still there.
        progress.pause = LOOK_AGAIN;
        progress.next_eviction = later(now, LOOK_AGAIN);
        progress.is_leaving = true;
        self.annotated.remove(uid);
    }

    fn put_off_eviction(&mut self, uid: &str, at_least: SignedDuration, now: Timestamp) {
        let Some(progress) = self.blockers.progress(uid) else { return };
        progress.pause = (progress.pause * 2).clamp(FIRST_PAUSE, LONGEST_PAUSE);
        progress.next_eviction = later(now, progress.pause.max(at_least));
    }

    fn next_eviction_retry(&self, now: Timestamp) -> Option<Timestamp> {
        let retries = self.blockers.by_uid.values().map(|pod| pod.progress.next_eviction);
        retries.filter(|time| *time > now).min()
    }

    /// Gives the UIDs of the pods whose Event is to be sent again, and counts it as sent.
    fn renew_expiring_events<'a>(&mut self, leaves: &'a Leaves, now: Timestamp) -> Vec<&'a str> {
        let mut expiring = Vec::new();
        for (uid, leave) in leaves {
            let Some(told_at) = leave.told_at else { continue };
            let Some(progress) = self.blockers.progress(uid) else { continue };
            let last_sent = progress.renewed_at.max(told_at);
            if !progress.is_leaving && later(last_sent, RENEW_AFTER) <= now {
                progress.renewed_at = now;
                expiring.push(uid.as_str());
            }
        }
        expiring
    }
}

/// The UIDs of the pods that have been told of an eviction.
fn announced_evictions(record: &[Told]) -> impl Iterator<Item = &String> {
    record.iter().filter(|told| told.evicts).flat_map(|told| &told.pods)
}

/// The UIDs of the pods that have not heard what now holds, as many as `record` has room for.
fn untold<'a>(leaves: &'a Leaves, record: &[Told]) -> impl Iterator<Item = &'a str> + use<'a> {
    let recorded: usize = record.iter().map(|told| told.pods.len()).sum();
    let room = Timetable::MOST_TOLD.saturating_sub(recorded);
    let untold = leaves.iter().filter(|(_, leave)| leave.told_at.is_none());
    untold.map(|(uid, _)| uid.as_str()).take(room)
}

/// When the next pod that has been told is due, or else the window ends.
fn next_change(leaves: &Leaves, timetable: &Timetable) -> Option<Timestamp> {
    let told = leaves.values().filter(|leave| leave.told_at.is_some());
    let times = told.filter_map(|leave| leave.evict_at).chain(timetable.window.end);
    let next = times.filter(|time| *time > timetable.now).min()?;
    // A timetable goes by whole seconds, and a time in a manifest may have a fraction.
    next.round(TimestampRound::new().smallest(Unit::Second).mode(RoundMode::Ceil)).ok()
}
