//! `release`.

use crate::{
    args::{Connection, DataOutput, DryRun, DryRunFlag, NodeNames, reservation_name},
    command::{Exit, apply, queues},
    render::{self, change::Released, terminal},
};
use anyhow::{Context, Result, ensure};
use reserve_cluster::{
    Api, Error, Kind,
    nodes::{self, Scope, converge, rewrite},
    store,
};
use reserve_model::{
    edit::Release,
    hold,
    k8s::{Node, Pod},
    reservation::{Handover, Reservation, Spec},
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
    /// Also remove what was there before, and was adopted: taints, cordons and autoscalers'
    /// annotations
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

pub async fn run(args: Args, connection: &Connection) -> Result<Exit> {
    let name = args.name.as_deref().map(reservation_name).transpose()?;
    let only = args.nodes.read()?;
    let api = connection.connect().await?;
    let nodes = api.nodes().await?;
    let reservations = api.reservations().await?;
    // A reservation that is deleted can still be released, as long as a node has a trace of it.
    if let Some(name) = name
        && !nodes.iter().any(|node| hold::has_trace(node, name))
    {
        reservations.find(name, &nodes)?;
    }
    let now = api.second();
    let mut plan =
        Release::plan(name, only.as_deref(), args.remove_adopted, &nodes, &reservations, now)?;
    let stranded = stranded_pods(&api, &plan).await;
    plan.stays.extend(stranded);
    let stranded = queues::stranded_by_release(&api, &plan.deleted).await;
    plan.stays.extend(stranded);
    let usage = final_usage(&api, &plan).await;

    if args.record.is_none() {
        warn_of_lost_evidence(&plan.handovers);
    }
    match args.dry_run.dry_run {
        DryRun::Client => {}
        DryRun::Server => rehearse(&api, &plan).await?,
        DryRun::None => {
            let scope = name.map_or(Scope::All, Scope::Reservation);
            carry_out(&api, &args, &plan, scope, &usage).await?;
        }
    }

    for warning in &plan.warnings {
        terminal::warn(warning);
    }
    let dry_run = args.dry_run.is_set();
    let released = Released {
        dry_run,
        deleted: plan.deleted.iter().map(|each| each.name().into()).collect(),
        nodes: plan.changes,
        handovers: plan.handovers,
        usage,
        record: args.record.filter(|_| !dry_run).map(|path| path.display().to_string()),
        stays: plan.stays,
        warnings: plan.warnings,
    };
    render::emit(args.output.format, &released)?;
    ensure!(plan.stuck.is_empty(), "not released: {}", text::some(&plan.stuck, 3));
    Ok(Exit::Done)
}

/// The totals of the reservations that are about to be deleted.
async fn final_usage(api: &Api, plan: &Release) -> Vec<Totals> {
    let counted: Vec<_> = plan.deleted.iter().filter(|each| each.status.usage.is_some()).collect();
    if counted.is_empty() {
        return Vec::new();
    }
    let usage = match super::usage::totals(api, &counted).await {
        Ok(usage) => usage,
        Err(error) => {
            terminal::warn(&format!("Its usage cannot be shown: {error}."));
            return Vec::new();
        }
    };
    for what in &usage.incomplete {
        terminal::warn(&format!("Some usage is shown as unknown. Could not read {what}."));
    }
    usage.reservations
}

fn warn_of_lost_evidence(handovers: &[Handover]) {
    if let Some(nodes) = text::listed(handovers.iter().map(|proof| &proof.node), 5) {
        terminal::warn(&format!(
            "The hand-over evidence of {nodes} goes with this release, and is printed one last \
             time. --record FILE keeps it."
        ));
    }
}

async fn ensure_may_free_nodes(api: &Api, plan: &Release) -> Result<()> {
    apply::ensure_may_patch(api, plan.changes.first().map(|change| change.node.as_str())).await
}

/// Has the API server check each write, and store none.
async fn rehearse(api: &Api, plan: &Release) -> Result<()> {
    let dry_run = true;
    ensure_may_free_nodes(api, plan).await?;
    for reservation in &plan.deleted {
        store::delete(api, reservation, dry_run).await?;
    }
    if let Some((stored, spec)) = &plan.shrunk {
        let written = store::write_spec(api, stored, spec, dry_run).await?;
        ensure!(written.is_some(), changed_meanwhile(stored));
    }
    Ok(nodes::dry_run(api, &plan.changes).await?)
}

/// The objects first, and then the nodes, which a controller would otherwise take again.
async fn carry_out(
    api: &Api,
    args: &Args,
    plan: &Release,
    scope: Scope<'_>,
    usage: &[Totals],
) -> Result<()> {
    ensure_may_free_nodes(api, plan).await?;
    if let Some(path) = &args.record {
        write_record(api, plan, path).await?;
    }
    let last_copy = PrintOnFailure { handovers: &plan.handovers, usage };
    delete(api, &plan.deleted).await?;
    if let Some((stored, spec)) = &plan.shrunk {
        withdraw_handovers(api, stored, &plan.handovers).await?;
        shrink(api, stored, spec).await?;
    }
    if args.remove_adopted {
        // By name, since the controller may have freed them already and left no trace.
        let names: Vec<_> = plan.changes.iter().map(|change| change.node.clone()).collect();
        let freed = |node: &Node, reservations: &_, now| plan.freed(node, reservations, now).node;
        apply::finished(&rewrite(api, Scope::Nodes(&names), freed).await, AGAIN)?;
    }
    apply::finished(&converge(api, scope).await, AGAIN)?;
    last_copy.cancel();
    Ok(())
}

/// Evidence and totals are lost with their object. A release that succeeds prints them in its
/// result. After an error or Ctrl-C, this prints them as it is dropped.
struct PrintOnFailure<'a> {
    handovers: &'a [Handover],
    usage: &'a [Totals],
}

impl PrintOnFailure<'_> {
    fn cancel(self) {
        std::mem::forget(self);
    }
}

impl Drop for PrintOnFailure<'_> {
    fn drop(&mut self) {
        for proof in self.handovers {
            terminal::note(&format!("Handed over: {}", render::handover::evidence(proof)));
        }
        for totals in self.usage {
            terminal::note(&format!("Usage of {}", render::usage::summary(totals)));
        }
    }
}

/// Never over another file, which may be all that is left of an earlier release.
async fn write_record(api: &Api, plan: &Release, path: &Path) -> Result<()> {
    let mut items = Vec::new();
    for each in plan.deleted.iter().chain(plan.shrunk.iter().map(|(stored, _)| stored)) {
        items.extend(api.get::<Value>(&Kind::RESERVATION.named(each.name())).await?);
    }
    let released = json!({"releasedAt": api.second(), "releasedBy": api.user().await});
    let list = json!({"apiVersion": "v1", "kind": "List", "metadata": released, "items": items});
    let written = File::create_new(path).and_then(|mut file| {
        writeln!(file, "{list:#}")?;
        file.sync_all()
    });
    written.with_context(|| {
        format!(
            "nothing was released, since {} cannot be written \
             (name a new file in a folder that exists)",
            path.display()
        )
    })
}

async fn delete(api: &Api, reservations: &[Reservation]) -> Result<()> {
    let dry_run = false;
    for (deleted, reservation) in reservations.iter().enumerate() {
        store::delete(api, reservation, dry_run).await.map_err(|why| match why {
            store::Unwritten::Request(error) if deleted == 0 => apply::first_write_failed(error),
            store::Unwritten::Request(error) => apply::stopped_early(error),
            why => why.into(),
        })?;
        apply::record(api, reservation, "Released", "all its nodes, and it was deleted").await;
    }
    Ok(())
}

/// A node that is open again must be checked again before it is handed over.
async fn withdraw_handovers(api: &Api, stored: &Reservation, proofs: &[Handover]) -> Result<()> {
    if proofs.is_empty() {
        return Ok(());
    }
    store::update_status(api, stored, |mut status| {
        status.handovers.retain(|proof| !proofs.contains(proof));
        json!({"handovers": status.handovers})
    })
    .await?;
    Ok(())
}

async fn shrink(api: &Api, stored: &Reservation, spec: &Spec) -> Result<()> {
    let dry_run = false;
    let written = store::write_spec(api, stored, spec, dry_run).await;
    ensure!(written.map_err(apply::first_write_failed)?.is_some(), changed_meanwhile(stored));
    let old_names = stored.readable().into_iter().flat_map(|old| old.nodes.names());
    let gone = old_names.filter(|name| !spec.nodes.names().contains(name));
    apply::record(api, stored, "Released", &text::some(gone, 20)).await;
    Ok(())
}

fn changed_meanwhile(stored: &Reservation) -> String {
    let name = stored.name();
    format!("someone changed reservation {name} meanwhile, so no node was released: run this again")
}

/// The paths of pods that must run on a label that is about to go.
#[derive(Default)]
struct Stranded {
    pending: Vec<String>,
    placed: Vec<String>,
}

impl Stranded {
    async fn by(plan: &Release, api: &Api) -> Result<Self, Error> {
        let add = |found: &mut Self, pod: Pod| {
            if !plan.strands(&pod) {
                return;
            }
            if pod.spec.node_name.is_empty() {
                found.pending.push(pod.meta.path());
            } else {
                found.placed.push(pod.meta.path());
            }
        };
        api.fold(&Kind::POD.all(), Self::default, add).await
    }
}

/// What to tell of the [`Stranded`] pods.
async fn stranded_pods(api: &Api, plan: &Release) -> Vec<String> {
    if !plan.may_strand_pods() {
        return Vec::new();
    }
    let stranded = match Stranded::by(plan, api).await {
        Ok(stranded) => stranded,
        Err(error) => {
            return vec![format!(
                "Pods placed with Require can no longer be scheduled, and could not be listed: \
                 {error}"
            )];
        }
    };
    let mut lines = Vec::new();
    if let Some(pods) = text::listed(&stranded.pending, 10) {
        lines.push(format!(
            "Pending pods that Require the reservation's nodes can never be scheduled. \
             Delete them, so that they are made again: {pods}"
        ));
    }
    if let Some(pods) = text::listed(&stranded.placed, 10) {
        lines.push(format!(
            "Pods that Require its nodes and already have one need nothing, \
             and carry on until their kubelet restarts: {pods}"
        ));
    }
    lines
}
