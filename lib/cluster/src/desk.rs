//! Reads what a Booking is judged from, and carries out the writes of [`reserve_model::booking`].

use crate::{Api, Error, Kind, Method, installation, ledger};
use jiff::{Timestamp, tz::TimeZone};
use reserve_model::{
    booking::{Case, Change, Desk, Past, Policy, PolicySpec, Target, Write},
    k8s::Node,
    ledger::Present,
    reservation::{Reservations, Tenancy, lease::Lease, origin::Origin},
    timeline::Inventory,
};
use serde_json::json;

pub fn booking_path(origin: &Origin) -> String {
    Kind::BOOKING.object(&origin.namespace, &origin.name)
}

pub async fn policies(api: &Api) -> Result<Vec<Policy>, Error> {
    api.list(&Kind::POLICY.all()).await
}

pub async fn read_case(api: &Api, origin: &Origin) -> Result<Case, Error> {
    let name = origin.reservation_name();
    let paths = (booking_path(origin), Kind::RESERVATION.named(&name), Kind::DECISION.named(&name));
    let (booking, reservation, decision) =
        tokio::try_join!(api.get(&paths.0), api.get(&paths.1), api.get(&paths.2))?;
    Ok(Case { origin: origin.clone(), booking, reservation, decision })
}

/// Makes one write, and leaves in `case` what the API server then has.
pub async fn carry_out(api: &Api, case: &mut Case, write: &Write) -> Result<(), Error> {
    let (target, change) = match write {
        Write::Record(record) => return ledger::write(api, record).await,
        Write::Object(target, change) => (*target, change),
    };
    let answer = send(api, &case.origin, target, change).await?;
    let written = answer.as_deref().unwrap_or(b"null");
    let read = match target {
        Target::Reservation | Target::ReservationStatus => {
            serde_json::from_slice(written).map(|it| case.reservation = it)
        }
        Target::BookingStatus => serde_json::from_slice(written).map(|it| case.booking = it),
        Target::Decision => serde_json::from_slice(written).map(|it| case.decision = it),
    };
    read.map_err(|_| Error::Stale)
}

/// Gives the object that was written, and nothing for one that was deleted.
async fn send(
    api: &Api,
    origin: &Origin,
    target: Target,
    change: &Change,
) -> Result<Option<Vec<u8>>, Error> {
    let name = origin.reservation_name();
    let (kind, path) = match target {
        Target::Reservation => (Kind::RESERVATION, Kind::RESERVATION.named(&name)),
        Target::ReservationStatus => {
            (Kind::RESERVATION, Kind::RESERVATION.named(&name) + "/status")
        }
        Target::BookingStatus => (Kind::BOOKING, booking_path(origin) + "/status"),
        Target::Decision => (Kind::DECISION, Kind::DECISION.named(&name)),
    };
    let answer = match change {
        Change::Create(object) => {
            api.once(Method::POST, &kind.collection(""), Some(object)).await?
        }
        Change::Patch(patch) => api.once(Method::PATCH, &path, Some(patch)).await?,
        Change::Delete { resource_version } => {
            let options = json!({"preconditions": {"resourceVersion": resource_version}});
            api.once(Method::DELETE, &path, Some(&options)).await?;
            return Ok(None);
        }
    };
    Ok(Some(answer.into()))
}

/// The cluster, as far as any Booking depends on it.
pub struct Scene {
    pub nodes: Vec<Node>,
    pub reservations: Reservations,
    pub lease: Lease,
    /// That of the ledger.
    pub zone: TimeZone,
    pub now: Timestamp,
}

/// One namespace's place under one policy.
pub struct Standing<'a> {
    pub tenancy: Tenancy,
    pub policy: &'a PolicySpec,
    pub past: Past,
}

impl Scene {
    /// With no more rights than a tenant's.
    pub async fn read(api: &Api) -> Result<Self, Error> {
        let lease =
            async { installation::lease(api, installation::webhook(api).await?.as_ref()).await };
        let (nodes, reservations, lease) =
            tokio::try_join!(api.nodes(), api.reservations(), lease)?;
        let zone = lease.ledger().and_then(|note| TimeZone::get(&note.time_zone).ok());
        Ok(Self {
            nodes,
            reservations,
            lease,
            zone: zone.unwrap_or(TimeZone::UTC),
            now: api.second(),
        })
    }

    /// A ledger that cannot be read is an error, since a limit would otherwise forget what was held.
    pub async fn standing<'a>(
        &self,
        api: &Api,
        tenancy: Tenancy,
        policy: &'a PolicySpec,
    ) -> Result<Standing<'a>, Error> {
        if !policy.limits.count_the_past() {
            return Ok(Standing { tenancy, policy, past: Past::default() });
        }
        let period = Past::period(policy, self.now);
        let reading = ledger::read_of_namespace(api, &tenancy.namespace, period).await?;
        let own = self.reservations.iter().filter(|it| it.tenancy().as_ref() == Some(&tenancy));
        let present = Present {
            reservations: &own.cloned().collect(),
            nodes: &self.nodes,
            lease: &self.lease,
            now: self.now,
        };
        Ok(Standing { past: Past::of(&tenancy, reading, &present), tenancy, policy })
    }

    pub fn inventory(&self) -> Inventory<'_> {
        Inventory::new(&self.nodes, &self.reservations, self.now)
    }

    pub fn desk<'a>(&'a self, inventory: &'a Inventory<'a>, standing: &'a Standing) -> Desk<'a> {
        Desk {
            nodes: &self.nodes,
            inventory,
            tenancy: &standing.tenancy,
            policy: standing.policy,
            past: &standing.past,
            zone: &self.zone,
            least_disruptive: &[],
        }
    }
}
