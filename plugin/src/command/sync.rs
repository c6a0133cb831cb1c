//! `sync`.

use crate::{
    args::{Connection, DataOutput, DryRun, DryRunFlag},
    command::{Exit, apply},
    render::{self, change::Synced},
};
use anyhow::Result;
use reserve_cluster::{
    Kind,
    nodes::{self, Scope, converge},
};
use reserve_model::k8s::Node;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    dry_run: DryRunFlag,
    #[command(flatten)]
    output: DataOutput,
}

pub async fn run(args: Args, connection: &Connection) -> Result<Exit> {
    let api = connection.connect().await?;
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
        &Synced { dry_run: args.dry_run.is_set(), nodes: changes, problems },
    )?;
    Ok(exit)
}
