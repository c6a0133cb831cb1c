//! Whom the controller tells to leave, and when it may evict them.
//!
//! Say that a class starts at 09:00, its stored drain has a notice of 10 minutes, and a stranger on
//! its node has a grace period of 30 seconds.
//!
//! - The *deadline* is when the node is to be free: 09:00.
//! - The pod's *target time* is the deadline less its grace period: 08:59:30.
//! - The *notice* is the least time between telling the pod and evicting it, and outranks the deadline.
//!
//! Told at 08:00, the pod is evicted at its target time. Told only at 08:55, after an outage, it is
//! evicted at 09:05. If an edit moves that time, the pod is told again, and the notice starts again.
//! The one exception is a notice that ends up to a minute after the announced time, because it
//! arrived late or was lengthened. The eviction then waits for it, and nothing more is said.

use super::{DrainOptions, PodAction, next_step};
use crate::{
    hold::{self, record::Record},
    k8s::Node,
    pods::{FindingKind, Leave, LendingHistory, PodReport, Report, Spared},
    reservation::{Reservation, Reservations, Spec, StoredDrain, Told, Window, later},
    text,
};
use jiff::{SignedDuration, Timestamp};
use std::collections::HashMap;

/// A pod is evicted ahead of the deadline by its grace period, but by no more than this.
const LONGEST_HEAD_START: SignedDuration = SignedDuration::from_mins(5);
/// Stored times are whole seconds, so a notice counts from the next one.
const ROUNDING: SignedDuration = SignedDuration::from_secs(1);
/// Telling many pods takes time, so a pod's notice can end a little after the time that it was given.
/// Up to this much, it is evicted that much later and is not told again.
const TOLERATED_DELAY: SignedDuration = SignedDuration::from_mins(1);
/// Kubernetes' default, in seconds.
const DEFAULT_GRACE_PERIOD: i64 = 30;

/// One timed reservation's current or next window, at one moment.
pub struct Timetable<'a> {
    pub reservation: &'a Reservation,
    pub spec: &'a Spec,
    pub window: Window,
    /// When the nodes are to be free.
    pub deadline: Timestamp,
    /// The flags of the stored drain. Without one, pods are only asked to leave.
    pub options: Option<DrainOptions>,
    pub now: Timestamp,
    notice: SignedDuration,
    /// By UID, what each pod was last told.
    told: HashMap<&'a str, &'a Told>,
    lending: LendingHistory,
}

/// When a pod is to be evicted.
struct Eviction {
    at: Timestamp,
    /// `None` until it has been told of this time.
    told_at: Option<Timestamp>,
}

impl<'a> Timetable<'a> {
    /// With this many UIDs the status has 0.8 MB. The controller's `DrainTask` tells no more,
    /// until others have left.
    pub const MOST_TOLD: usize = 20_000;

    /// `None` unless the reservation has a lead time or a drain, and has not ended or been given up.
    pub fn of(reservation: &'a Reservation, now: Timestamp) -> Option<Self> {
        let spec = reservation.readable().filter(|_| !reservation.is_given_up(now))?;
        let deadline = reservation.deadline(now)?;
        let drain = spec.drain.as_ref();
        // With `timed`, the last look before an eviction asks the timetable again.
        let options = drain.map(|drain| DrainOptions { timed: true, ..DrainOptions::of(drain) });
        let mut told = HashMap::new();
        for entry in &reservation.status.told {
            told.extend(entry.pods.iter().map(|uid| (uid.as_str(), entry)));
        }
        Some(Self {
            reservation,
            spec,
            window: spec.window(now)?,
            deadline,
            options,
            now,
            notice: drain.map(StoredDrain::notice).unwrap_or_default(),
            told,
            lending: LendingHistory::of(spec, &reservation.status, now),
        })
    }

    /// What is to become of `pod`, and whether it has been told so. `None` if there is nothing to tell
    /// it: it does not block, or it is terminating and the drain would not hurry it.
    pub fn leave(&self, pod: &PodReport, node: &Node) -> Option<Leave> {
        if !pod.blocking {
            return None;
        }
        let leave = self.evict_or_ask(pod, node)?;
        if let Some(termination) = pod.termination() {
            let is_hurried = leave.evict_at.is_some_and(|time| time < termination.end);
            return is_hurried.then_some(leave);
        }
        Some(leave)
    }

    /// Whether `pod` may be evicted now: it has been told, its time has come, and this reservation
    /// holds its node.
    pub fn is_due(&self, pod: &PodReport, node: &Node, reservations: &Reservations) -> bool {
        self.has_had_its_notice(pod, node)
            && self.job_has_had_its_notice(pod)
            && self.holds(node, reservations)
    }

    fn has_had_its_notice(&self, pod: &PodReport, node: &Node) -> bool {
        let Some(leave) = self.leave(pod, node) else { return false };
        let has_been_told = leave.told_at.is_some();
        let time_has_come = leave.evict_at.is_some_and(|time| time <= self.now);
        has_been_told && time_has_come
    }

    /// A job that is requeued loses all of its pods, so it waits for the notice of the last.
    fn job_has_had_its_notice(&self, pod: &PodReport) -> bool {
        let Some(job) = &pod.queued_job else { return true };
        let has_run_out =
            |told: &Told| told.evicts && told.leave_by.max(self.end_of_notice(told)) <= self.now;
        job.pods.iter().all(|other| self.last_told(other).is_some_and(has_run_out))
    }

    fn evict_or_ask(&self, pod: &PodReport, node: &Node) -> Option<Leave> {
        let only_ask = |why| Some(self.only_asked(pod, why));
        let Some(options) = &self.options else { return only_ask(Spared::NoDrain) };
        match next_step(pod, options) {
            PodAction::AwaitDeletion => return None,
            PodAction::NeedsConsent(consents) => return only_ask(Spared::Needs(consents)),
            PodAction::NotSelected => return only_ask(Spared::OtherNamespace),
            PodAction::Evict => {}
        }
        // A borrower blocks only while an admitted pod waits for its room. It came on the terms that
        // it would give way then, however late it came.
        if !pod.has(FindingKind::Borrower) {
            if self.is_former_borrower(pod) {
                return only_ask(Spared::Borrowing);
            }
            if self.is_latecomer(pod, node) {
                return only_ask(Spared::Latecomer);
            }
        }
        let eviction = self.eviction(pod);
        if self.window.end.is_some_and(|end| end <= eviction.at) {
            return only_ask(Spared::NoTime);
        }
        Some(Leave { told_at: eviction.told_at, evict_at: Some(eviction.at), spared: None })
    }

    /// For a pod that is not evicted. It counts as told once it has been asked to go by this deadline.
    fn only_asked(&self, pod: &PodReport, why: Spared) -> Leave {
        let request = self.last_told(pod).filter(|it| !it.evicts && it.leave_by == self.deadline);
        Leave { told_at: request.map(|told| told.at), evict_at: None, spared: Some(why) }
    }

    fn last_told(&self, pod: &PodReport) -> Option<&'a Told> {
        self.told.get(pod.uid.as_str()).copied()
    }

    /// Whether `pod` was borrowing when an edit of `lend` made it a stranger. Such an edit removes
    /// nobody, since the pod can still be preempted.
    fn is_former_borrower(&self, pod: &PodReport) -> bool {
        self.lending.may_have_borrowed(pod)
            && self.spec.has_lent_to(self.reservation.name(), &pod.tolerations)
    }

    /// Whether `pod` reached the node after the deadline, and after this reservation took the node.
    /// Someone let it past the taint on purpose, as with a debug pod, so the drain was not meant for it.
    fn is_latecomer(&self, pod: &PodReport, node: &Node) -> bool {
        let record = Record::of(node).unwrap_or_default();
        let Some(holder) = record.holders.get(self.reservation.name()) else { return false };
        // If nothing says when it came, it is given the benefit of the doubt.
        let Some(arrived) = pod.arrived_at else { return true };
        // The record has no time if the node was taken before the reservation had a lead or a drain.
        // The reservation's creation is then the earliest that it can have been.
        let held_since = holder.since.or(self.reservation.meta.creation_timestamp);
        arrived > self.deadline && held_since.is_none_or(|held_since| arrived > held_since)
    }

    /// The time that was announced to `pod` if that still holds, and otherwise the time to announce.
    fn eviction(&self, pod: &PodReport) -> Eviction {
        let target = self.target_time(self.grace_period(pod.grace_period));
        // A pod that was only asked to leave has had no notice of an eviction.
        let announced = self.last_told(pod).filter(|told| told.evicts);
        match announced {
            Some(told) if !self.is_postponed(told, target) && !self.is_advanced(told, target) => {
                Eviction { at: told.leave_by.max(self.end_of_notice(told)), told_at: Some(told.at) }
            }
            _ => Eviction { at: self.time_if_told_now(target), told_at: None },
        }
    }

    /// Whether the pod now has longer than it was told, by a later deadline or a longer notice.
    fn is_postponed(&self, told: &Told, target: Timestamp) -> bool {
        target > told.leave_by || self.end_of_notice(told) > later(told.leave_by, TOLERATED_DELAY)
    }

    /// Whether the pod would go sooner than it was told, even with a whole new notice.
    fn is_advanced(&self, told: &Told, target: Timestamp) -> bool {
        self.time_if_told_now(target) < told.leave_by
    }

    fn end_of_notice(&self, told: &Told) -> Timestamp {
        later(told.at, self.notice)
    }

    /// When to evict a pod with this grace period, for it to be gone by the deadline.
    fn target_time(&self, grace_period: SignedDuration) -> Timestamp {
        later(self.deadline, -grace_period.min(LONGEST_HEAD_START))
    }

    fn time_if_told_now(&self, target: Timestamp) -> Timestamp {
        target.max(later(self.first_chance_to_tell(), self.notice + ROUNDING))
    }

    /// Nobody is told before the hold begins.
    fn first_chance_to_tell(&self) -> Timestamp {
        self.window.hold_from.map_or(self.now, |hold_from| hold_from.max(self.now))
    }

    /// The drain's grace period if it gives one, and otherwise the pod's own.
    fn grace_period(&self, pods_own: i64) -> SignedDuration {
        let given = self.options.as_ref().and_then(|options| options.grace_period);
        SignedDuration::from_secs(given.unwrap_or(pods_own))
    }

    /// Whether this reservation has been written on `node`, and should still be there. During its lead,
    /// an earlier window may have the node.
    fn holds(&self, node: &Node, reservations: &Reservations) -> bool {
        let Ok(record) = Record::of(node) else { return false };
        let name = self.reservation.name();
        let (rightful_holders, _) = hold::holders(node, &record, reservations, self.now);
        record.holders.contains_key(name) && rightful_holders.iter().any(|it| it.name() == name)
    }

    /// Gives each blocking pod its [`Leave`]. `report` is of `nodes`, in the same order.
    pub fn annotate(&self, report: &mut Report, nodes: &[Node]) {
        for (node, report) in nodes.iter().zip(&mut report.nodes) {
            for pod in &mut report.pods {
                pod.leave = self.leave(pod, node).map(Box::new);
            }
        }
    }

    /// A warning, if the notice and the grace periods of the pods in `report` do not fit before the
    /// deadline.
    pub fn lateness(&self, report: &Report) -> Option<String> {
        let grace = self.grace_period(longest_grace_period(report));
        let notice_ends = later(self.first_chance_to_tell(), self.notice);
        let evicted_at = notice_ends.max(self.target_time(grace));
        let late = later(evicted_at, grace).duration_since(self.deadline);
        if !late.is_positive() {
            return None;
        }
        if grace > LONGEST_HEAD_START {
            return Some(format!(
                "With a grace period of {}, the nodes may be free {} late. No pod is evicted over \
                 5m early, so shorten --grace-period.",
                text::length(grace),
                text::length(late),
            ));
        }
        Some(format!(
            "The lead is too short for a notice of {} and a grace period of {}, so the nodes may \
             be free {} late. {}.",
            text::length(self.notice),
            text::length(grace),
            text::length(late),
            self.remedy_for_a_short_lead(late),
        ))
    }

    fn remedy_for_a_short_lead(&self, late: SignedDuration) -> String {
        let hold_has_begun = self.first_chance_to_tell() == self.now;
        if hold_has_begun {
            return "Give a later time, or shorten --notice".into();
        }
        let lead = text::length(self.spec.lead() + late + ROUNDING);
        format!("Give the reservation `--lead {lead}`, or shorten --notice")
    }
}

/// In seconds, among the pods that are to be evicted.
fn longest_grace_period(report: &Report) -> i64 {
    let is_evicted = |pod: &&PodReport| pod.leave.as_ref().is_some_and(|it| it.evict_at.is_some());
    let evicted = report.blocking().map(|(_, pod)| pod).filter(is_evicted);
    evicted.map(|pod| pod.grace_period).max().unwrap_or(DEFAULT_GRACE_PERIOD)
}
