//! `sync`.

use crate::{
    args::{Connection, DataOutput, DryRun, DryRunFlag},
    command::{Exit, apply},
    render::{self, change::Synced},
};
use anyhow::Result;
use reserve_cluster::{
    Kind,
    members::settle,
    nodes::{self, Scope, converge},
};
use reserve_model::{allocate::Pool, k8s::Node};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    dry_run: DryRunFlag,
    #[command(flatten)]
    output: DataOutput,
}

pub async fn run(args: Args, connection: &Connection) -> Result<Exit> {
    let api = connection.connect().await?;
    let mut by_amount: Vec<_> =
        api.reservations().await?.iter().filter(|it| it.members().is_some()).cloned().collect();
    by_amount.sort_by_key(|each| each.meta.creation_timestamp);
    let mut members = Vec::new();
    for each in by_amount {
        let exchanging = Pool::exchange_occasion(&each, api.now()).is_some();
        let change = settle(&api, each.name(), exchanging, args.dry_run.is_set()).await?;
        members.extend(change.map(|change| format!("{} {change}", each.name())));
    }
    let nodes: Vec<Node> = api.list(&Kind::NODE.all()).await?;
    let (reservations, now) = (api.reservations().await?, api.second());
    let changes = Scope::All.changes(&nodes, &reservations, now);
    let mut problems = Vec::new();
    for (name, members) in reserve_model::hold::members(&nodes, &reservations, now) {
        let conflicts = members.iter().filter(|member| member.in_conflict);
        problems.extend(conflicts.map(|member| {
            format!("{name} on {}: {}", member.name, reserve_model::text::join(&member.notes, "; "))
        }));
    }
    let outlook =
        reserve_model::status::outlook(&nodes.iter().collect::<Vec<_>>(), &reservations, now);
    problems.extend(outlook.iter().map(|(_, trouble)| trouble.to_string()));
    let blocked = !problems.is_empty();
    problems.extend(
        reservations
            .iter()
            .filter_map(|each| each.require_spec().err())
            .map(|error| error.to_string()),
    );
    match args.dry_run.dry_run {
        DryRun::None if !changes.is_empty() => {
            apply::finished(&converge(&api, Scope::All).await, "`kubectl reserve sync` again")?
        }
        DryRun::Server => nodes::dry_run(&api, &changes).await?,
        _ => {}
    }
    let exit = Exit::of(blocked, !problems.is_empty());
    render::emit(
        args.output.format,
        &Synced { dry_run: args.dry_run.is_set(), nodes: changes, members, problems },
    )?;
    Ok(exit)
}
