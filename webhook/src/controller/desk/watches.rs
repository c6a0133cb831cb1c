//! Follows the Bookings, their decisions, the policies and the reservations for [`DeskTask`].
//!
//! The reservations have a watch of their own here. Unlike the cache's, it is never listed again
//! without our knowing, so to wait for a write to show in it is to have read everything again.

use crate::replica::Replica;
use reserve_cluster::{Kind, Mirror, Mirrored, Update};
use reserve_model::{
    booking::{Booking, Case, Decision, Policy},
    control::DeskTask,
    k8s::Namespaces,
    reservation::{Reservation, Reservations},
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

/// What the watches have shown.
#[derive(Default)]
pub struct Seen {
    pub task: DeskTask,
    pub policies: Vec<Policy>,
    pub namespaces: Namespaces,
    /// Whether each has brought its list, and has not failed since.
    pub is_whole: bool,
}

impl Seen {
    fn hear_of_booking(&mut self, (uid, booking): (String, Option<Booking>)) {
        match booking {
            Some(booking) => self.task.hear_of_booking(booking),
            None => self.task.hear_of_deleted_booking(&uid),
        }
    }

    fn hear_of_policy(&mut self, (name, policy): (String, Option<Policy>)) {
        self.policies.retain(|it| it.meta.name != name);
        self.policies.extend(policy);
        self.policies.sort_by(|one, other| one.meta.name.cmp(&other.meta.name));
        self.task.hear_of_change();
    }
}

#[derive(Default)]
pub struct Watches(watch::Sender<Seen>);

impl Watches {
    /// Never ends. It has to run during the turns too: otherwise a namespace that edits in a loop
    /// fills the watch, and another's Booking is seen ever later.
    pub async fn follow(&self, replica: &Replica) {
        let mut policies = Followed::new(replica, Kind::POLICY);
        let mut bookings = Followed::new(replica, Kind::BOOKING);
        let mut decisions = Followed::<Decision>::new(replica, Kind::DECISION);
        let mut reservations = Followed::<Reservation>::new(replica, Kind::RESERVATION);
        let mut namespaces_changed = replica.cache.namespaces_changed.subscribe();
        self.copy_namespaces(replica);
        loop {
            tokio::select! {
                update = bookings.next() => self.take_in(update, Seen::hear_of_booking),
                update = policies.next() => self.take_in(update, Seen::hear_of_policy),
                update = reservations.next() => {
                    self.take_in(update, |seen, (name, it)| seen.task.hear_of_reservation(&name, it));
                }
                update = decisions.next() => {
                    self.take_in(update, |seen, (name, it)| seen.task.hear_of_decision(&name, it));
                }
                _ = namespaces_changed.changed() => self.copy_namespaces(replica),
            }
            let is_whole = policies.is_whole
                && bookings.is_whole
                && decisions.is_whole
                && reservations.is_whole;
            self.0.send_modify(|seen| seen.is_whole = is_whole);
        }
    }

    fn take_in<T>(&self, update: Option<T>, hear: impl FnOnce(&mut Seen, T)) {
        if let Some(update) = update {
            self.with(|seen| hear(seen, update));
        }
    }

    fn copy_namespaces(&self, replica: &Replica) {
        let namespaces = replica.cache.read().namespaces.clone();
        self.with(|seen| {
            seen.namespaces = namespaces;
            seen.task.hear_of_change();
        });
    }

    /// Wakes nobody.
    pub fn with<T: Default>(&self, work: impl FnOnce(&mut Seen) -> T) -> T {
        let mut result = T::default();
        self.0.send_if_modified(|seen| {
            result = work(seen);
            false
        });
        result
    }

    /// It is told of each update.
    pub fn subscribe(&self) -> watch::Receiver<Seen> {
        self.0.subscribe()
    }

    /// The reservations, once they are no older than that of `case`. `None` if that takes too long.
    pub async fn catch_up_with(&self, case: &Case) -> Option<Reservations> {
        let mut updates = self.subscribe();
        let caught_up =
            updates.wait_for(|seen| seen.is_whole && seen.task.has_caught_up_with(case));
        let seen = tokio::time::timeout(LONGEST_LAG, caught_up).await.ok()?.ok()?;
        Some(seen.task.reservations().clone())
    }
}
