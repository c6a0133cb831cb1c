//! The controller's Lease, and what its holder writes on it for the plugin to read.

use super::{Reservations, Spec};
use crate::{
    Invalid, invalid,
    k8s::Meta,
    text::{self, Trouble},
};
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

pub const ABILITIES: &str = "nodereserve.dev/abilities";
pub const LEDGER: &str = "nodereserve.dev/ledger";
pub const SLICES_UNKNOWN: &str = "nodereserve.dev/slices-unknown";
pub const UNDELIVERED: &str = "nodereserve.dev/undelivered";
pub const WATCHED_UNTIL: &str = "nodereserve.dev/watched-until";
pub const WATCHING_AT: &str = "nodereserve.dev/watching-at";

const ENABLE: &str = "upgrade the chart with `--set scheduledDrain.enabled=true`";
pub const ENABLE_KUEUE: &str = "upgrade the chart with `--set kueue.enabled=true`";

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Abilities {
    /// Who wrote this. An older version that takes the Lease over leaves it there.
    pub holder: String,
    /// The newest schema revision that it reads.
    pub revision: u32,
    pub scheduled_drain: bool,
    #[serde(default)]
    pub kueue: bool,
    #[serde(default)]
    pub bookings: bool,
}

impl Abilities {
    /// Refuses where no controller would answer a Booking.
    pub fn check_bookings(controller: Option<&Self>) -> Result<(), Invalid> {
        if !controller.is_some_and(|it| it.bookings) {
            invalid!(
                "bookings are not turned on in this cluster: an administrator does that with the \
                 chart value bookings.enabled=true"
            );
        }
        Ok(())
    }
}

/// Messages that their receiver has not taken.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Undelivered {
    pub messages: usize,
    pub why: String,
    /// How many more were given up for lack of room.
    #[serde(default)]
    pub dropped: usize,
}

/// What the leader says of the ledger.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct LedgerNote {
    pub time_zone: String,
    /// Since when it has been kept, or else from when its records are not yet removed.
    pub since: Timestamp,
    /// When usage was last counted.
    pub watched_at: Timestamp,
    /// Until when the rates in every UsageRecord are known to have held.
    pub recorded_until: Timestamp,
    /// Why its records cannot be read or written, if they cannot.
    #[serde(default)]
    pub fault: Option<String>,
}

/// The controller's Lease.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct Lease {
    metadata: Meta,
    spec: LeaseSpec,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct LeaseSpec {
    holder_identity: Option<String>,
    renew_time: Option<Timestamp>,
    lease_duration_seconds: Option<i64>,
}

impl Lease {
    fn note<T: DeserializeOwned>(&self, key: &str) -> Option<T> {
        serde_json::from_str(self.metadata.annotations.get(key)?).ok()
    }

    /// What its holder says that it can do. `None` if an earlier holder wrote that, or nobody did: a
    /// controller of the first schema revision writes nothing on the Lease.
    pub fn abilities(&self) -> Option<Abilities> {
        self.note(ABILITIES).filter(|it: &Abilities| Some(&*it.holder) == self.holder())
    }

    /// Until when the rates in every reservation's usage are known to have held.
    pub fn watched_until(&self) -> Option<Timestamp> {
        self.note(WATCHED_UNTIL)
    }

    /// When the leader last counted usage, whether or not it has written all of that.
    pub fn watching_at(&self) -> Option<Timestamp> {
        self.note(WATCHING_AT)
    }

    /// `None` if no controller has kept a ledger.
    pub fn ledger(&self) -> Option<LedgerNote> {
        self.note(LEDGER)
    }

    /// Whether the leader counted usage without the ResourceSlices, and so may have missed GPUs.
    pub fn are_slices_unknown(&self) -> bool {
        self.note(SLICES_UNKNOWN).unwrap_or_default()
    }

    /// What the controller is asked to do, and does not.
    pub fn troubles(&self, reservations: &Reservations, now: Timestamp) -> Vec<Trouble> {
        let troubles = [
            self.idle_drains(reservations, now),
            self.idle_requeues(reservations, now),
            self.undelivered(),
            self.unkept_ledger(),
        ];
        troubles.into_iter().flatten().collect()
    }

    fn idle_requeues(&self, reservations: &Reservations, now: Timestamp) -> Option<Trouble> {
        if self.abilities()?.kueue {
            return None;
        }
        let requeuing =
            reservations.specs().filter(|(_, it)| it.requeues_jobs() && !it.has_ended(now));
        let names = text::listed(requeuing.map(|(each, _)| each.name()), 5)?;
        Some(Trouble {
            detail: format!(
                "The controller may not requeue jobs, so the stored drain of {names} evicts nothing."
            ),
            remedy: format!("To give it that right, {ENABLE_KUEUE}."),
        })
    }

    fn idle_drains(&self, reservations: &Reservations, now: Timestamp) -> Option<Trouble> {
        let has_leader = self.leader(now).is_some();
        if has_leader && self.abilities().is_some_and(|it| it.scheduled_drain) {
            return None;
        }
        let draining =
            reservations.specs().filter(|(_, it)| it.drain.is_some() && !it.has_ended(now));
        let names = text::listed(draining.map(|(each, _)| each.name()), 5)?;
        Some(Trouble {
            detail: format!(
                "No controller with the right to evict is running, so the stored drain of {names} \
                 evicts nothing."
            ),
            remedy: if has_leader {
                format!("To give it that right, {ENABLE}.")
            } else {
                "Run `kubectl reserve doctor`.".into()
            },
        })
    }

    fn unkept_ledger(&self) -> Option<Trouble> {
        Some(Trouble {
            detail: format!(
                "The ledger cannot be kept, so usage would go with its reservation: {}.",
                self.ledger()?.fault?
            ),
            remedy:
                "Run `kubectl apply --server-side --force-conflicts -f manifests/chart/crds/`, \
                     and upgrade the chart."
                    .into(),
        })
    }

    fn undelivered(&self) -> Option<Trouble> {
        let Undelivered { messages, why, dropped } = self.note(UNDELIVERED)?;
        let mut detail =
            format!("{} could not be delivered: {why}.", text::count(messages, "message"));
        if let Some(older) = text::counted(dropped, "older one") {
            detail += &format!(" There was no room for {older}.");
        }
        let remedy =
            "The controller keeps trying. Check the receiver, and the URL in notices.urlSecret.";
        Some(Trouble { detail, remedy: remedy.into() })
    }

    /// Who took it last, however long ago.
    pub fn holder(&self) -> Option<&str> {
        self.spec.holder_identity.as_deref().filter(|holder| !holder.is_empty())
    }

    /// Who leads at `now`, if anyone.
    pub fn leader(&self, now: Timestamp) -> Option<&str> {
        let lasts = SignedDuration::from_secs(self.spec.lease_duration_seconds?);
        let has_expired = now.duration_since(self.spec.renew_time?) > lasts;
        if has_expired { None } else { self.holder() }
    }
}

fn newly_needs_kueue(spec: &Spec, old: Option<&Spec>) -> bool {
    let has_new_queue = spec.queue.is_some() && old.is_none_or(|old| old.queue.is_none());
    has_new_queue || (spec.requeues_jobs() && !old.is_some_and(Spec::requeues_jobs))
}

/// Refuses a spec that the CRD or the webhook, where they are known to be there, could not act on.
pub fn check_support(
    spec: &Spec,
    old: Option<&Spec>,
    crd: Option<u32>,
    webhook: Option<&Abilities>,
) -> Result<(), Invalid> {
    let needed = spec.revision();
    if let Some(crd) = crd.filter(|crd| *crd < needed && needed > 1) {
        invalid!(
            "the cluster's CRD has schema revision {crd}, and this needs {needed}: run `kubectl \
             apply --server-side --force-conflicts -f manifests/chart/crds/`, and upgrade the webhook"
        );
    }
    if webhook.is_some_and(|webhook| webhook.revision < needed) {
        invalid!(
            "the webhook is older than this plugin, and could not read the reservation: run `helm \
             upgrade nodereserve manifests/chart --namespace nodereserve --reset-then-reuse-values \
             --wait`"
        );
    }
    if newly_needs_kueue(spec, old) && !webhook.is_some_and(|webhook| webhook.kueue) {
        invalid!(
            "a queue, or a stored drain that requeues jobs, needs the webhook's controller with \
             --kueue: install or {ENABLE_KUEUE}"
        );
    }
    let has_new_drain = spec.drain.is_some() && old.is_none_or(|old| old.drain != spec.drain);
    if !has_new_drain {
        return Ok(());
    }
    let Some(webhook) = webhook else {
        invalid!(
            "a stored drain needs the webhook's controller: install it with the chart value \
             scheduledDrain.enabled=true, or drain without --at"
        )
    };
    if !webhook.scheduled_drain {
        invalid!(
            "the controller has no right to evict (--scheduled-drain is off): {ENABLE}, or drain \
             without --at"
        )
    }
    Ok(())
}
