//! The BookingDecision object. Its doc comments are what `kubectl explain` prints.
//!
//! It is cluster-scoped, so that no right within a namespace can write it, and it is no status, so
//! that a restore brings it back. It has the name of its Booking's reservation.

use super::{Booking, BookingSpec, Stored, read_spec};
use crate::{
    k8s::Meta,
    reservation::{API_VERSION, later, origin::Origin},
};
use jiff::{SignedDuration, Timestamp};
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// A decision is stored as soon as it is made. One that was stored later than this has been restored.
const LONGEST_WRITE: SignedDuration = SignedDuration::from_mins(2);

/// What a person decided about one Booking.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema, CustomResource)]
#[kube(group = "nodereserve.dev", version = "v1", kind = "BookingDecision")]
#[kube(
    doc = "A BookingDecision keeps the approval, denial or revocation of one Booking where its \
    tenant cannot write. Make one with `kubectl reserve approve` or `kubectl reserve deny`."
)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct DecisionSpec {
    /// The Booking's namespace.
    #[serde(rename = "bookingNamespace")]
    pub namespace: String,
    /// The Booking's name.
    #[serde(rename = "bookingName")]
    pub name: String,
    /// The Booking's UID. An export leaves it out.
    #[serde(rename = "bookingUid", default, skip_serializing_if = "Option::is_none")]
    pub uid: Option<String>,
    /// The spec that was decided on. An approval or a denial is for no other.
    pub booking_spec: BookingSpec,
    /// Approved waives limits, and never a clash. Revoked is written when an admin releases the reservation.
    pub ruling: Ruling,
    /// Who decided. The admission policy checks it. Empty for a revocation.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub by: String,
    /// When.
    pub at: Timestamp,
    /// Why. The tenant is told.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 1024))]
    pub reason: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum Ruling {
    Approved,
    Denied,
    Revoked,
}

impl DecisionSpec {
    /// About the spec that `booking` has now. `None` if that is unreadable.
    pub fn about(booking: &Booking, ruling: Ruling, at: Timestamp) -> Option<Self> {
        Some(Self {
            namespace: booking.meta.namespace.clone(),
            name: booking.meta.name.clone(),
            uid: Some(booking.meta.uid.clone()),
            booking_spec: booking.spec.clone().ok()?,
            ruling,
            by: String::new(),
            at,
            reason: None,
        })
    }

    pub fn origin(&self) -> Origin {
        Origin::new(&self.namespace, &self.name)
    }

    pub fn manifest(&self) -> Value {
        let metadata = json!({"name": self.origin().reservation_name()});
        json!({"apiVersion": API_VERSION, "kind": "BookingDecision", "metadata": metadata, "spec": self})
    }
}

/// A stored BookingDecision.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(from = "Stored")]
pub struct Decision {
    pub meta: Meta,
    /// One that is unreadable decides nothing, and is left alone.
    pub spec: Result<DecisionSpec, String>,
}

impl From<Stored> for Decision {
    fn from(stored: Stored) -> Self {
        Self { meta: stored.metadata, spec: read_spec(stored.spec) }
    }
}

impl Decision {
    /// The Booking that it is about, if it has that one's name.
    pub fn origin(&self) -> Option<Origin> {
        let origin = self.spec.as_ref().ok()?.origin();
        (origin.reservation_name() == self.meta.name).then_some(origin)
    }

    /// Then its Booking has a new UID, or is still to be restored.
    pub(super) fn was_restored(&self) -> bool {
        let Ok(spec) = &self.spec else { return false };
        spec.uid.is_none() || self.meta.creation_timestamp > Some(later(spec.at, LONGEST_WRITE))
    }

    /// A revocation is for its Booking, whatever is made of that. The others are for one spec.
    pub fn on(&self, booking: &Booking) -> Option<&DecisionSpec> {
        let spec = self.spec.as_ref().ok().filter(|it| it.origin() == booking.origin())?;
        let is_same_object = spec.uid.as_ref() == Some(&booking.meta.uid);
        let is_same_spec = booking.spec.as_ref() == Ok(&spec.booking_spec);
        let applies = if is_same_object {
            is_same_spec || spec.ruling == Ruling::Revoked
        } else {
            is_same_spec && self.was_restored()
        };
        applies.then_some(spec)
    }
}
