//! Follows the Bookings, their decisions, the policies and the reservations for [`DeskTask`].
//!
//! The reservations have a watch of their own here. Unlike the cache's, it is never listed again
//! without our knowing, so to wait for a write to show in it is to have read everything again.

use crate::replica::Replica;
use futures::FutureExt;
use reserve_cluster::{Kind, Mirror, Mirrored, Update};
use reserve_model::{
    booking::{Booking, Case, Decision, Policy},
    control::DeskTask,
    k8s::Namespaces,
    reservation::Reservation,
};
use std::time::Duration;
use tokio::sync::watch;

/// After this long, it is likelier that someone else has written than that the watch is behind.
const LONGEST_LAG: Duration = Duration::from_secs(2);

/// A mirror that knows whether it is whole.
struct Followed<T> {
    kind: Kind,
    mirror: Mirror<T>,
    is_whole: bool,
}

impl<T: Mirrored> Followed<T> {
    fn new(replica: &Replica, kind: Kind) -> Self {
        Self { kind, mirror: Mirror::new(&replica.api, kind.all()), is_whole: false }
    }

    /// The key of an object that has changed, and the object unless it has gone. Safe to cancel.
    async fn next(&mut self) -> Option<(String, Option<T>)> {
        match self.mirror.next(|_| true).await {
            Update::Put(object) => return Some((object.key().into(), Some(object))),
            Update::Gone(key) => return Some((key, None)),
            Update::Synced => self.is_whole = true,
            Update::Failed { why, .. } => {
                tracing::warn!(kind = self.kind.plural, why, "a watch failed, and will be retried");
                if std::mem::take(&mut self.is_whole) {
                    self.mirror.relist();
                }
            }
        }
        None
    }
}

pub struct Watches<'a> {
    pub task: DeskTask,
    pub policies: Vec<Policy>,
    pub namespaces: Namespaces,
    replica: &'a Replica,
    namespaces_changed: watch::Receiver<()>,
    of_policies: Followed<Policy>,
    of_bookings: Followed<Booking>,
    of_decisions: Followed<Decision>,
    of_reservations: Followed<Reservation>,
}

impl<'a> Watches<'a> {
    pub fn new(replica: &'a Replica) -> Self {
        Self {
            task: DeskTask::default(),
            policies: Vec::new(),
            namespaces_changed: replica.cache.namespaces_changed.subscribe(),
            namespaces: replica.cache.read().namespaces.clone(),
            replica,
            of_policies: Followed::new(replica, Kind::POLICY),
            of_bookings: Followed::new(replica, Kind::BOOKING),
            of_decisions: Followed::new(replica, Kind::DECISION),
            of_reservations: Followed::new(replica, Kind::RESERVATION),
        }
    }

    fn are_whole(&self) -> bool {
        self.of_policies.is_whole
            && self.of_bookings.is_whole
            && self.of_decisions.is_whole
            && self.of_reservations.is_whole
    }

    /// Waits for one update, and takes it in. Safe to cancel.
    pub async fn next(&mut self) {
        tokio::select! {
            update = self.of_bookings.next() => match update {
                Some((_, Some(booking))) => self.task.hear_of_booking(booking),
                Some((uid, None)) => self.task.hear_of_deleted_booking(&uid),
                None => {}
            },
            update = self.of_reservations.next() => {
                update.into_iter().for_each(|(name, it)| self.task.hear_of_reservation(&name, it));
            }
            update = self.of_decisions.next() => {
                update.into_iter().for_each(|(name, it)| self.task.hear_of_decision(&name, it));
            }
            update = self.of_policies.next() => {
                update.into_iter().for_each(|(name, it)| self.hear_of_policy(&name, it));
            }
            _ = self.namespaces_changed.changed() => {
                self.namespaces = self.replica.cache.read().namespaces.clone();
                self.task.hear_of_change();
            }
        }
    }

    fn hear_of_policy(&mut self, name: &str, policy: Option<Policy>) {
        self.policies.retain(|it| it.meta.name != name);
        self.policies.extend(policy);
        self.policies.sort_by(|one, other| one.meta.name.cmp(&other.meta.name));
        self.task.hear_of_change();
    }

    /// Takes in all that has come, and waits until every list is whole.
    pub async fn take_in(&mut self) {
        while self.next().now_or_never().is_some() {}
        while !self.are_whole() {
            self.next().await;
        }
    }

    /// Waits until the reservations are no older than that of `case`. Says whether they are.
    pub async fn catch_up_with(&mut self, case: &Case) -> bool {
        let caught_up = async {
            while !(self.of_reservations.is_whole && self.task.has_caught_up_with(case)) {
                self.next().await;
            }
        };
        tokio::time::timeout(LONGEST_LAG, caught_up).await.is_ok()
    }
}
