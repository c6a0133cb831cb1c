//! `export`.

use crate::{
    args::{Connection, reservation_name},
    command::Exit,
    render,
};
use anyhow::Result;
use reserve_cluster::{Api, Kind, desk::Scene, ledger};
use reserve_model::{
    booking,
    ledger::{Period, Present},
    reservation::{Reservation, Reservations},
};
use serde::Deserialize;
use serde_json::Value;

#[derive(clap::Args)]
pub struct Args {
    /// One reservation [default: all but those of tenants' bookings]
    name: Option<String>,
    /// For a backup: also policies, bookings with their reservations and approvals, and the ledger
    #[arg(long, conflicts_with = "name")]
    all: bool,
}

pub async fn run(args: Args, connection: &Connection) -> Result<Exit> {
    let name = args.name.as_deref().map(reservation_name).transpose()?;
    let api = connection.connect().await?;
    // As plain JSON, so that fields which this version does not know are exported too.
    let mut stored: Vec<Value> = api.list_any(&Kind::RESERVATION.all()).await?;
    if let Some(name) = name {
        let all: Reservations = stored.iter().flat_map(Reservation::deserialize).collect();
        all.find(name, &[])?;
        stored.retain(|object| object["metadata"]["name"] == name);
    } else if !args.all {
        stored.retain(|object| {
            !Reservation::deserialize(object).is_ok_and(|it| it.origin().is_some())
        });
    }
    // The oldest first: a restore then never gives a newer one a node before the older has come.
    stored.sort_by_cached_key(|object| Reservation::deserialize(object).ok()?.first_created());
    let mut objects: Vec<_> = stored.iter().map(Reservation::exported).collect();
    // Nothing is printed until all has been read, so that no part passes for a whole backup.
    if args.all {
        objects = [objects_of(&api, Kind::POLICY).await?, records(&api).await?, objects].concat();
        objects.extend(objects_of(&api, Kind::DECISION).await?);
        objects.extend(objects_of(&api, Kind::BOOKING).await?);
    }
    objects.iter().try_for_each(render::document)?;
    Ok(Exit::Done)
}

async fn objects_of(api: &Api, kind: Kind) -> Result<Vec<Value>> {
    let stored: Vec<Value> = api.list_any(&kind.all()).await?;
    Ok(stored.iter().map(booking::exported).collect())
}

async fn records(api: &Api) -> Result<Vec<Value>> {
    if !api.serves(Kind::USAGE_RECORD).await? {
        return Ok(Vec::new());
    }
    let reading = ledger::read(api, Period::default()).await?;
    let Scene { nodes, reservations, lease, now, .. } = &Scene::read(api).await?;
    let records = reading.exported(&Present { reservations, nodes, lease, now: *now });
    Ok(records.iter().map(|record| record.manifest()).collect())
}
