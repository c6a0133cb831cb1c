//! What ties a reservation to the Booking that it was made for. Tenants can write none of it.

use super::{Reservation, Spec, Tenancy};
use crate::{
    k8s::Meta,
    text::{Trouble, stable_hash},
};
use serde::{Deserialize, Serialize};

/// `NAMESPACE/NAME` of the Booking.
pub const BOOKING: &str = "nodereserve.dev/booking";
pub const POLICY: &str = "nodereserve.dev/policy";
/// The fingerprint of the Booking's spec that the reservation has.
pub const GRANTED: &str = "nodereserve.dev/granted";
pub const APPROVED_BY: &str = "nodereserve.dev/approved-by";
/// The reservation's UID and the Booking's, with a slash between them. A restored reservation has
/// another UID, and so is not taken for one whose Booking has been deleted.
pub const BOUND: &str = "nodereserve.dev/bound";
/// From the controller's write until it has looked again: what it needs to undo that write.
pub const UNCONFIRMED: &str = "nodereserve.dev/unconfirmed";

/// What a reservation was before a write that has not been confirmed.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Before {
    pub spec: Spec,
    pub members: Vec<String>,
    pub granted: Option<String>,
    pub approved_by: Option<String>,
}

impl Before {
    pub fn of(reservation: &Reservation) -> Option<Self> {
        let noted = |key| reservation.meta.annotations.get(key).map(String::from);
        Some(Self {
            spec: reservation.readable()?.clone(),
            members: reservation.members.clone(),
            granted: noted(GRANTED),
            approved_by: noted(APPROVED_BY),
        })
    }

    /// `None` if the write made the reservation.
    pub fn kept_in(unconfirmed: &Reservation) -> Option<Self> {
        serde_json::from_str(unconfirmed.meta.annotations.get(UNCONFIRMED)?).ok()?
    }
}

/// Names a Booking.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash, derive_more::Display)]
#[display("{namespace}/{name}")]
pub struct Origin {
    pub namespace: String,
    pub name: String,
}

impl Origin {
    pub fn new(namespace: &str, name: &str) -> Self {
        Self { namespace: namespace.into(), name: name.into() }
    }

    pub fn of(booking: &Meta) -> Self {
        Self::new(&booking.namespace, &booking.name)
    }

    /// The hash tells `a-b/c` from `a/b-c`, and keeps names apart that were cut short.
    pub fn reservation_name(&self) -> String {
        let readable: String =
            format!("{}-{}", self.namespace, self.name).chars().take(54).collect();
        let hash = stable_hash([&*self.namespace, &self.name]);
        format!("{}-{:08x}", readable.trim_end_matches('-'), (hash ^ (hash >> 32)) as u32)
    }
}

impl Reservation {
    fn booking_path(&self) -> Option<(&str, &str)> {
        self.meta.annotations.get(BOOKING)?.split_once('/')
    }

    /// The Booking that it was made for. A copy under another name has none.
    pub fn origin(&self) -> Option<Origin> {
        let (namespace, name) = self.booking_path()?;
        Some(Origin::new(namespace, name)).filter(|origin| origin.reservation_name() == self.name())
    }

    /// Whose limits it counts against.
    pub fn tenancy(&self) -> Option<Tenancy> {
        let policy = self.meta.annotations.get(POLICY)?.into();
        Some(Tenancy { namespace: self.origin()?.namespace, policy })
    }

    /// The name of its LocalQueues.
    pub fn queue_name(&self) -> &str {
        let own = self.booking_path().filter(|_| self.origin().is_some());
        own.map_or(self.name(), |(_, booking)| booking)
    }

    pub fn is_unconfirmed(&self) -> bool {
        self.meta.annotations.has(UNCONFIRMED) && self.origin().is_some()
    }

    /// What it was before an edit that is not confirmed yet, if it has one.
    pub(crate) fn before_its_edit(&self) -> Option<Self> {
        let Before { spec, members, .. } = Before::kept_in(self)?;
        Some(Self { spec: Ok(spec), members, ..self.clone() })
    }

    /// The UID of the Booking with which the controller has seen this very object.
    pub fn bound_to(&self) -> Option<&str> {
        self.meta.annotations.get(BOUND)?.strip_prefix(&self.meta.uid)?.strip_prefix('/')
    }

    /// The warning for one that was restored, and whose Booking has not been.
    pub fn missing_booking(&self) -> Option<Trouble> {
        let origin =
            self.origin().filter(|_| self.bound_to().is_none() && !self.is_unconfirmed())?;
        let name = self.name();
        Some(Trouble {
            detail: format!(
                "Reservation {name} keeps its nodes, and waits for its Booking {origin}."
            ),
            remedy: format!("Restore that too, or run `kubectl reserve release {name}`."),
        })
    }

    pub fn command_to_resume(&self) -> String {
        match self.origin() {
            Some(Origin { namespace, name }) => {
                format!("kubectl reserve book {name} -n {namespace} --resume")
            }
            None => format!("kubectl reserve taint {} --resume", self.name()),
        }
    }
}
