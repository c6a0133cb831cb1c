//! The blocking pods as they were last read, and when they have to be read again.
//!
//! The watch of pods keeps too little of a pod to judge it by. It only says when to read.

use super::DrainView;
use crate::{
    pods::PodReport,
    reservation::{Reservations, later},
};
use jiff::{SignedDuration, Timestamp};
use std::collections::{BTreeMap, HashSet};

/// A pod can come to need a consent, or lose the need, with no change in who blocks.
pub(super) const LOOK_AGAIN: SignedDuration = SignedDuration::from_secs(30);
/// A read is repeated for no reason only after this many times its length, so that large ones are rare.
const REST_PER_READ: i32 = 100;
/// How old the findings that need other objects may be at an eviction.
const FRESH: SignedDuration = SignedDuration::from_secs(2);

#[derive(Debug, Default)]
pub(super) struct Blockers {
    pub by_uid: BTreeMap<String, Blocker>,
    last_read: Option<LastRead>,
}

#[derive(Debug)]
pub(super) struct Blocker {
    pub node: String,
    pub report: PodReport,
    pub progress: Progress,
}

/// What is remembered of a pod from one read to the next. It begins anew with each notice.
#[derive(Debug, Default, Clone, Copy)]
pub(super) struct Progress {
    pub delivery: Delivery,
    /// When its Event was last sent again.
    pub renewed_at: Timestamp,
    /// Its eviction is not tried again before this time.
    pub next_eviction: Timestamp,
    /// The last pause between tries at evicting it.
    pub pause: SignedDuration,
    /// Whether it has been evicted, or was found to have gone.
    pub is_leaving: bool,
}

/// How far the pod's next notice has got.
#[derive(Debug, Default, Clone, Copy, PartialEq)]
pub(super) enum Delivery {
    #[default]
    Untried,
    UnderWay,
    Failed,
}

#[derive(Debug)]
struct LastRead {
    ended: Timestamp,
    took: SignedDuration,
    /// The rules that its findings were made by.
    reservations: Reservations,
    /// The UIDs that the watch showed then, and has shown ever since.
    watched: HashSet<String>,
}

impl Blockers {
    /// Takes in the pods, each with its node, from a read that lasted from `began` until `now`.
    pub fn replace(
        &mut self,
        view: &DrainView,
        pods: Vec<(String, PodReport)>,
        began: Timestamp,
        now: Timestamp,
    ) {
        let old = std::mem::take(&mut self.by_uid);
        let companions = companions_of(&pods);
        for (node, report) in pods.into_iter().chain(companions) {
            let progress = old.get(&report.uid).map(|it| it.progress).unwrap_or_default();
            self.by_uid.insert(report.uid.clone(), Blocker { node, report, progress });
        }
        self.last_read = Some(LastRead {
            ended: now,
            took: now.duration_since(began),
            reservations: view.reservations.clone(),
            watched: view.watched_uids(),
        });
    }

    /// Only a pod that the watch once showed can be known to have gone. The read may be ahead of it.
    pub fn forget_those_that_have_gone(&mut self, view: &DrainView) {
        let Some(last_read) = &mut self.last_read else { return };
        let watched = view.watched_uids();
        for gone in last_read.watched.extract_if(|uid| !watched.contains(uid)) {
            self.by_uid.remove(&gone);
        }
    }

    pub fn need_a_read(&self, view: &DrainView, now: Timestamp) -> bool {
        let Some(last) = &self.last_read else { return true };
        let is_old = later(last.ended, LOOK_AGAIN.max(last.took * REST_PER_READ)) <= now;
        let has_newcomers = !view.watched_uids().is_subset(&last.watched);
        let has_other_rules = !last.reservations.has_specs_of(view.reservations);
        is_old || has_newcomers || has_other_rules
    }

    pub fn are_fresh_enough_to_evict(&self, now: Timestamp) -> bool {
        self.last_read.as_ref().is_some_and(|last| now < later(last.ended, FRESH))
    }

    /// Notes that a pod has turned out not to be as it was read.
    pub fn mark_outdated(&mut self) {
        self.last_read = None;
    }

    /// The pod with this UID, and all others that end with it because their job is requeued.
    pub fn ending_with(&self, uid: &str) -> Vec<String> {
        match self.by_uid.get(uid).and_then(|it| it.report.queued_job.as_ref()) {
            Some(job) => job.pods.iter().map(|pod| pod.uid.clone()).collect(),
            None => vec![uid.into()],
        }
    }

    pub fn progress(&mut self, uid: &str) -> Option<&mut Progress> {
        self.by_uid.get_mut(uid).map(|blocker| &mut blocker.progress)
    }
}

/// The pods on other nodes that end when the job of one of `blockers` is requeued. They are told
/// as the blockers are, so each comes with the node of the blocker that it goes with.
fn companions_of(blockers: &[(String, PodReport)]) -> Vec<(String, PodReport)> {
    let mut known: HashSet<_> = blockers.iter().map(|(_, pod)| &pod.uid).collect();
    let mut companions = Vec::new();
    for (node, blocker) in blockers {
        let Some(job) = &blocker.queued_job else { continue };
        let others = job.pods.iter().filter(|pod| known.insert(&pod.uid));
        companions.extend(others.map(|pod| (node.clone(), job.companion(pod, blocker))));
    }
    companions
}
