//! Puts requeued jobs back in line, and tells a holder's job that it waits in the wrong queue.

use super::Step;
use crate::{
    admission::Index,
    drain::{finishing_patch, is_being_requeued},
    k8s::{Meta, kueue::Workload},
    queue::Holder,
    reservation::later,
};
use jiff::{SignedDuration, Timestamp};
use serde_json::Value;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

/// How long a Workload is left alone after a patch that the watch does not show.
const RETRY: SignedDuration = SignedDuration::from_secs(3);

#[derive(Debug, PartialEq)]
pub enum JobAction {
    Patch {
        workload: Meta,
        patch: Value,
    },
    /// Send this Event about the Workload's job.
    Tell {
        workload: Meta,
        message: String,
    },
}

#[derive(Debug, Default)]
pub struct JobsTask {
    /// By UID, those that [`Self::matters`].
    workloads: BTreeMap<String, Workload>,
    patched_at: HashMap<String, Timestamp>,
    told: HashSet<String>,
}

impl JobsTask {
    pub fn matters(workload: &Workload) -> bool {
        workload.is_waiting() || is_being_requeued(workload)
    }

    pub fn hear_of_workload(&mut self, workload: Workload) {
        self.patched_at.remove(&workload.meta.uid);
        self.workloads.insert(workload.meta.uid.clone(), workload);
    }

    /// It is gone, or no longer matters.
    pub fn forget(&mut self, uid: &str) {
        self.workloads.remove(uid);
        self.patched_at.remove(uid);
        self.told.remove(uid);
    }

    pub fn step(&mut self, index: &Index, now: Timestamp) -> Step<JobAction> {
        let mut step = Step::default();
        self.finish_requeues(&mut step, now);
        let open = index.reservations().specs().filter(|(_, spec)| spec.is_open(now));
        for holder in open.filter_map(|(each, _)| Holder::of(each, index, now)) {
            self.tell_misdirected(&holder, &mut step);
        }
        step
    }

    /// The reservations with a noShowTime in whose own queue a job waits.
    pub fn queued_for(&self, index: &Index, now: Timestamp) -> BTreeSet<String> {
        let waiting = index.reservations().specs().filter(|(_, it)| it.no_show_time().is_some());
        let holders = waiting.filter_map(|(each, _)| Holder::of(each, index, now));
        let has_a_job = |it: &Holder| self.workloads.values().any(|job| it.has_in_its_queue(job));
        holders.filter(has_a_job).map(|holder| holder.reservation.name().into()).collect()
    }

    fn finish_requeues(&mut self, step: &mut Step<JobAction>, now: Timestamp) {
        for (uid, workload) in &self.workloads {
            let Some(patch) = finishing_patch(workload) else { continue };
            let again = self.patched_at.get(uid).map(|at| later(*at, RETRY));
            if again.is_some_and(|again| again > now) {
                step.wake_by(again);
                continue;
            }
            self.patched_at.insert(uid.clone(), now);
            step.actions.push(JobAction::Patch { workload: workload.meta.clone(), patch });
            step.wake_by(later(now, RETRY));
        }
    }

    fn tell_misdirected(&mut self, holder: &Holder, step: &mut Step<JobAction>) {
        for (uid, workload) in &self.workloads {
            if self.told.contains(uid) {
                continue;
            }
            let Some(misdirected) = holder.misdirected(workload) else { continue };
            if misdirected.from > holder.now {
                step.wake_by(misdirected.from);
                continue;
            }
            let message = format!(
                "This job waits in the queue {}, while the nodes of reservation {} have room for \
                 it. {}",
                misdirected.queue,
                holder.reservation.name(),
                holder.way_into_the_queue()
            );
            self.told.insert(uid.clone());
            step.actions.push(JobAction::Tell { workload: workload.meta.clone(), message });
        }
    }
}
