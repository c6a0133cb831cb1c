//! `usage`.

use crate::{
    args::{Connection, reservation_name},
    command::Exit,
    render::{self, Format, usage::Usage},
};
use clap::ValueEnum;
use reserve_cluster::{Api, Kind, installation};
use reserve_model::{
    k8s::Node,
    reservation::{Reservation, held_label},
    usage::Totals,
};

#[derive(clap::Args)]
pub struct Args {
    /// One reservation [default: all]
    name: Option<String>,
    /// How to print the result
    #[arg(short, long, value_name = "FORMAT", default_value = "text", value_parser = ["text", "wide", "json", "yaml", "markdown", "csv"])]
    output: String,
}

pub async fn run(args: Args, connection: &Connection) -> anyhow::Result<Exit> {
    let name = args.name.as_deref().map(reservation_name).transpose()?;
    let api = connection.connect().await?;
    let reservations = api.reservations().await?;
    let chosen = match name {
        Some(name) => vec![reservations.find(name, &[])?],
        None => reservations.iter().map(|each| &**each).collect(),
    };
    let is_unseen = chosen.iter().any(|each| each.status.usage.is_none());
    let nodes = if is_unseen { api.list(&Kind::NODE.all()).await? } else { Vec::new() };
    let usage = totals(&api, &chosen, &nodes).await;
    match Format::from_str(&args.output, false) {
        Ok(format) => render::emit(format, &usage)?,
        Err(_) => {
            usage
                .incomplete
                .iter()
                .for_each(|what| render::terminal::warn(&format!("Could not read {what}.")));
            render::terminal::write(|out| usage.write_csv(out))?
        }
    }
    Ok(Exit::of(false, !usage.incomplete.is_empty()))
}

/// Without the Lease, whatever came after a reservation's last change is unknown.
pub async fn totals(api: &Api, reservations: &[&Reservation], nodes: &[Node]) -> Usage {
    let lease =
        installation::lease(api, installation::webhook(api).await.ok().flatten().as_ref()).await;
    let incomplete = Vec::from_iter(
        lease.as_ref().err().map(|error| format!("the controller's Lease: {error}")),
    );
    let (lease, now) = (lease.unwrap_or_default(), api.now());
    let of = |each: &&Reservation| {
        let label = held_label(each.name());
        Totals::of(each, nodes.iter().filter(|node| node.meta.labels.has(&label)), &lease, now)
    };
    Usage {
        observed_at: api.second(),
        reservations: reservations.iter().map(of).collect(),
        incomplete,
    }
}
