//! `release`.

use crate::{
    args::{Connection, DataOutput, DryRun, DryRunFlag, NodeNames, reservation_name},
    command::{Exit, apply},
    render::{self, change::Released, terminal},
};
use anyhow::{Context, Result, ensure};
use reserve_cluster::{
    Api, Kind,
    nodes::{self, Scope, converge, rewrite},
    store,
};
use reserve_model::{
    edit::Release,
    hold,
    k8s::{Node, Pod},
    reservation::Handover,
    text,
    usage::Totals,
};
use serde_json::{Value, json};
use std::{
    fs::File,
    io::Write,
    path::{Path, PathBuf},
};

#[derive(clap::Args)]
pub struct Args {
    /// The reservation. Its object may already be deleted
    #[arg(required_unless_present = "all")]
    name: Option<String>,
    /// Every reservation, and whatever deleted ones have left on nodes
    #[arg(long, conflicts_with_all = ["name", "nodes", "nodes_from"])]
    all: bool,
    #[command(flatten)]
    nodes: NodeNames,
    /// Also remove what was there before, and was adopted: taints, cordons and autoscalers' annotations
    #[arg(long)]
    remove_adopted: bool,
    /// First write each reservation whole, with its hand-over evidence, to this new file
    #[arg(long, value_name = "FILE")]
    record: Option<PathBuf>,
    #[command(flatten)]
    dry_run: DryRunFlag,
    #[command(flatten)]
    output: DataOutput,
}

const AGAIN: &str = "the same command again";

/// Evidence and totals that go with the object. After an error or Ctrl-C, it is printed on the way out.
struct Unprinted<'a>(&'a [Handover], &'a [Totals]);

impl Drop for Unprinted<'_> {
    fn drop(&mut self) {
        for proof in self.0 {
            terminal::note(&format!("Handed over: {}", render::handover::evidence(proof)));
        }
        self.1
            .iter()
            .for_each(|it| terminal::note(&format!("Usage of {}", render::usage::summary(it))));
    }
}

pub async fn run(args: Args, connection: &Connection) -> Result<Exit> {
    let (name, only) =
        (args.name.as_deref().map(reservation_name).transpose()?, args.nodes.read()?);
    let api = connection.connect().await?;
    let nodes: Vec<Node> = api.list(&Kind::NODE.all()).await?;
    let reservations = api.reservations().await?;
    if let Some(name) = name.filter(|name| !nodes.iter().any(|node| hold::has_trace(node, name))) {
        reservations.find(name, &nodes)?;
    }
    let (only, now) = (only.as_deref(), api.second());
    let plan = Release::plan(name, only, args.remove_adopted, &nodes, &reservations, now)?;
    let mut stays = plan.stays.clone();
    stays.extend(stranded_pods(&api, &plan).await);

    let counted: Vec<_> = plan.deleted.iter().filter(|each| each.status.usage.is_some()).collect();
    let usage = if counted.is_empty() {
        Vec::new()
    } else {
        super::usage::totals(&api, &counted, &[]).await.reservations
    };
    let scope = name.map_or(Scope::All, Scope::Reservation);
    if args.record.is_none()
        && let Some(nodes) = text::listed(plan.handovers.iter().map(|proof| &proof.node), 5)
    {
        terminal::warn(&format!(
            "The hand-over evidence of {nodes} goes with this release, and is printed one last time. --record FILE keeps it."
        ));
    }
    if args.dry_run.dry_run != DryRun::Client {
        let rehearsal = args.dry_run.is_set();
        apply::ensure_may_patch(&api, plan.changes.first().map(|change| change.node.as_str()))
            .await?;
        if let Some(path) = args.record.as_ref().filter(|_| !rehearsal) {
            record(&api, &plan, path).await?;
        }
        let mut evidence =
            if rehearsal { Unprinted(&[], &[]) } else { Unprinted(&plan.handovers, &usage) };
        write(&api, &plan, rehearsal).await?;
        if rehearsal {
            nodes::dry_run(&api, &plan.changes).await?;
        } else {
            if args.remove_adopted {
                // By name, since the controller may have freed them already and left no trace.
                let names: Vec<_> = plan.changes.iter().map(|change| change.node.clone()).collect();
                let freed =
                    |node: &Node, reservations: &_, now| plan.freed(node, reservations, now).node;
                apply::finished(&rewrite(&api, Scope::Nodes(&names), freed).await, AGAIN)?;
            }
            apply::finished(&converge(&api, scope).await, AGAIN)?;
        }
        (evidence.0, evidence.1) = (&[], &[]);
    }
    plan.warnings.iter().for_each(|warning| terminal::warn(warning));
    let deleted = plan.deleted.iter().map(|each| each.name().into()).collect();
    let released = Released {
        dry_run: args.dry_run.is_set(),
        deleted,
        nodes: plan.changes,
        handovers: plan.handovers,
        usage,
        record: args
            .record
            .filter(|_| !args.dry_run.is_set())
            .map(|path| path.display().to_string()),
        stays,
        warnings: plan.warnings,
    };
    render::emit(args.output.format, &released)?;
    ensure!(plan.stuck.is_empty(), "not released: {}", text::some(&plan.stuck, 3));
    Ok(Exit::Done)
}

/// Never over another file, which may be all that is left of an earlier release.
async fn record(api: &Api, plan: &Release, path: &Path) -> Result<()> {
    let mut items = Vec::new();
    for each in plan.deleted.iter().chain(plan.shrunk.iter().map(|(stored, _)| stored)) {
        items.extend(api.get::<Value>(&Kind::RESERVATION.named(each.name())).await?);
    }
    let released = json!({"releasedAt": api.second(), "releasedBy": api.user().await});
    let list = json!({"apiVersion": "v1", "kind": "List", "metadata": released, "items": items});
    let written = File::create_new(path)
        .and_then(|mut file| writeln!(file, "{list:#}").and_then(|()| file.sync_all()));
    written.with_context(|| format!("nothing was released, since {} cannot be written (name a new file in a folder that exists)", path.display()))
}

async fn write(api: &Api, plan: &Release, dry_run: bool) -> Result<()> {
    let failed = |earlier_writes: usize, error| match earlier_writes {
        _ if dry_run => anyhow::Error::from(error),
        0 => apply::first_write_failed(error),
        _ => apply::stopped_early(error),
    };
    for (done, reservation) in plan.deleted.iter().enumerate() {
        store::delete(api, reservation, dry_run).await.map_err(|why| match why {
            store::Unwritten::Request(error) => failed(done, error),
            why => why.into(),
        })?;
        if !dry_run {
            apply::record(api, reservation, "Released", "all its nodes, and it was deleted").await;
        }
    }
    let Some((stored, spec)) = &plan.shrunk else { return Ok(()) };
    if !dry_run && !plan.handovers.is_empty() {
        // A node that is open again must be checked again.
        let stands = |proof: &_| !plan.handovers.contains(proof);
        store::update_status(api, stored, |status| json!({"handovers": status.handovers.into_iter().filter(stands).collect::<Vec<_>>()})).await?;
    }
    let written = store::write(api, stored.name(), Some(stored), spec, dry_run).await;
    ensure!(
        written.map_err(|error| failed(0, error))?.is_some(),
        "someone changed reservation {} meanwhile, so no node was released: run this again",
        stored.name()
    );
    if !dry_run {
        let gone = stored
            .readable()
            .into_iter()
            .flat_map(|old| old.nodes.names())
            .filter(|it| !spec.nodes.names().contains(it));
        apply::record(api, stored, "Released", &text::some(gone, 20)).await;
    }
    Ok(())
}

/// Pods that must run on a label that is about to go.
async fn stranded_pods(api: &Api, plan: &Release) -> Vec<String> {
    if !plan.may_strand_pods() {
        return Vec::new();
    }
    let add =
        |(pending, placed): &mut (Vec<String>, Vec<String>), pod: Pod| match plan.strands(&pod) {
            true if pod.spec.node_name.is_empty() => pending.push(pod.meta.path()),
            strands => placed.extend(strands.then(|| pod.meta.path())),
        };
    let (pending, placed) = match api.fold(&Kind::POD.all(), Default::default, add).await {
        Ok(found) => found,
        Err(error) => {
            return vec![format!(
                "Pods placed with Require can no longer be scheduled, and could not be listed: {error}"
            )];
        }
    };
    let lines = [
        (!pending.is_empty()).then(|| format!("Pending pods that Require the reservation's nodes can never be scheduled. Delete them, so that they are made again: {}", text::some(&pending, 10))),
        (!placed.is_empty()).then(|| format!("Pods that Require its nodes and already have one need nothing, and carry on until their kubelet restarts: {}", text::some(&placed, 10))),
    ];
    lines.into_iter().flatten().collect()
}
