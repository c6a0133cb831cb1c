//! What a pod's findings depend on.

use super::{Gang, GangSize, QueuedJob, Role, Waiting, role_with};
use crate::{
    k8s::{Budget, Job, Named, Namespaces, Pod, ResourceClaim, Selector},
    reservation::{Reservation, Reservations, Rule, installation::Exemptions},
};
use jiff::Timestamp;
use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

/// Everything beside the pods themselves that findings depend on.
#[derive(Debug, Default)]
pub struct Context {
    pub now: Timestamp,
    /// The reservation in question: pods that it admits do not block.
    pub reservation: Option<Reservation>,
    /// Every reservation on a node protects its pods, not only the one in question.
    pub reservations: Reservations,
    pub protect: Vec<Rule>,
    pub owner_keys: Vec<String>,
    pub namespaces: Namespaces,
    pub budgets: Vec<Budget>,
    pub jobs: Vec<Job>,
    /// A gang that is missing here has not been counted, and is taken to have other pods.
    pub gangs: HashMap<Gang, GangSize>,
    /// By pod UID, the job that would be requeued in place of its eviction.
    pub queued_jobs: HashMap<String, Arc<QueuedJob>>,
    pub waiting: Waiting,
    /// What a drain is narrowed to.
    pub selector: Option<Selector>,

    pub resource_claims: Vec<ResourceClaim>,
    /// Notebooks and Workspaces, by kind and `namespace/name`.
    pub notebooks: HashMap<(&'static str, String), Named>,
    /// `namespace/name` of each claim that is bound to a local volume.
    pub local_claims: HashSet<String>,
    /// By a driver's or scheduler's UID, how many workers it has.
    pub workers: HashMap<String, usize>,
    /// Bytes by pod UID and volume name.
    pub usage: HashMap<(String, String), i64>,
    /// UIDs of pods for which there is no room elsewhere.
    pub unschedulable: HashSet<String>,
    /// Whom the webhook exempts, if it is installed to steer everyone else.
    pub webhook: Option<Exemptions>,
    pub incomplete: Vec<String>,
}

impl Context {
    pub fn new(now: Timestamp) -> Self {
        Self { now, ..Self::default() }
    }

    pub(super) fn role(&self, pod: &Pod) -> Role {
        let spec = self.reservation.as_ref().and_then(Reservation::readable);
        role_with(pod, spec, &self.namespaces, &self.waiting.schedulers)
    }

    pub fn blocks(&self, pod: &Pod) -> bool {
        self.waiting.is_blocked_by(pod, self.role(pod))
    }
}
