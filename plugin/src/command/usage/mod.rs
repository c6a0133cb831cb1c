//! `usage`: the totals of the reservations that exist, or else the ledger.

mod ledger;

use crate::{
    args::{Connection, reservation_name},
    command::{Exit, calendar::require_account},
    render::{self, Format, terminal, usage::Usage},
};
use clap::ValueEnum;
use reserve_cluster::{Api, Error, installation};
use reserve_model::{
    k8s::Node,
    reservation::{Reservation, held_label, lease::Lease},
    text,
    usage::{Totals, may_miss_gpus},
};
use std::collections::BTreeSet;

#[derive(clap::Args)]
pub struct Args {
    /// One reservation [default: all]
    name: Option<String>,
    /// Only what is charged to this account
    #[arg(long, value_name = "NAME")]
    account: Option<String>,
    #[command(flatten)]
    ledger: ledger::Flags,
    /// How to print the result
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    #[arg(value_parser = ["text", "wide", "json", "yaml", "markdown", "csv", "html"])]
    output: String,
}

pub async fn run(args: Args, connection: &Connection) -> anyhow::Result<Exit> {
    let name = args.name.as_deref().map(reservation_name).transpose()?;
    let account = args.account.as_deref().map(str::trim);
    if args.ledger.are_given() || args.output == "html" {
        let request = ledger::Request { flags: &args.ledger, account, name, output: &args.output };
        return ledger::run(request, connection).await;
    }
    let api = connection.connect().await?;
    let reservations = api.reservations().await?;
    let mut chosen = match name {
        Some(name) => vec![reservations.find(name, &[])?],
        None => reservations.iter().map(|each| &**each).collect(),
    };
    if let Some(account) = account {
        require_account(account, &reservations)?;
        chosen.retain(|each| each.readable().is_none_or(|it| it.account(each.name()) == account));
    }
    let usage = totals(&api, &chosen).await?;
    match Format::from_str(&args.output, false) {
        Ok(format) => render::emit(format, &usage)?,
        Err(_) => print_csv(&usage)?,
    }
    Ok(if usage.incomplete.is_empty() { Exit::Done } else { Exit::Unknown })
}

/// CSV has no place for what could not be read, so that goes to stderr.
fn print_csv(usage: &Usage) -> anyhow::Result<()> {
    for what in &usage.incomplete {
        terminal::warn(&format!("Could not read {what}."));
    }
    terminal::write(|out| usage.write_csv(out))
}

/// What brings stored totals up to now.
struct Surroundings {
    lease: Lease,
    /// Empty unless they are needed.
    nodes: Vec<Node>,
    incomplete: Vec<String>,
}

impl Surroundings {
    /// Without the Lease, whatever came after a reservation's last change is unknown.
    async fn read(api: &Api, reservations: &[&Reservation]) -> Result<Self, Error> {
        let mut incomplete = Vec::new();
        let webhook = installation::webhook(api).await.ok().flatten();
        let lease = installation::lease(api, webhook.as_ref()).await.unwrap_or_else(|error| {
            incomplete.push(format!("the controller's Lease: {error}"));
            Lease::default()
        });
        // One that no controller has counted yet is sized by the nodes that it holds.
        let is_any_new = reservations.iter().any(|each| each.status.usage.is_none());
        let needs_nodes = is_any_new || lease.are_slices_unknown();
        let nodes = if needs_nodes { api.nodes().await? } else { Vec::new() };
        let mut surroundings = Self { lease, nodes, incomplete };
        surroundings.incomplete.extend(surroundings.uncounted_gpus(reservations));
        Ok(surroundings)
    }

    fn held_by(&self, reservation: &Reservation) -> impl Iterator<Item = &Node> + use<'_> {
        let label = held_label(reservation.name());
        self.nodes.iter().filter(move |node| node.meta.labels.has(&label))
    }

    fn uncounted_gpus(&self, reservations: &[&Reservation]) -> Option<String> {
        let mut uncounted = BTreeSet::new();
        for reservation in reservations {
            let held = self.held_by(reservation);
            let missed = held.filter(|node| may_miss_gpus(reservation, node, &self.lease));
            uncounted.extend(missed.map(Node::name));
        }
        let nodes = text::listed(uncounted, 3)?;
        let who =
            if self.lease.are_slices_unknown() { ": the controller cannot list them" } else { "" };
        Some(format!("ResourceSlices, which may offer GPUs on {nodes}{who}"))
    }
}

pub async fn totals(api: &Api, reservations: &[&Reservation]) -> Result<Usage, Error> {
    let around = Surroundings::read(api, reservations).await?;
    let now = api.now();
    let of = |each: &&Reservation| Totals::of(each, around.held_by(each), &around.lease, now);
    let totals = reservations.iter().map(of).collect();
    Ok(Usage { observed_at: api.second(), reservations: totals, incomplete: around.incomplete })
}
