//! `drain`, the only verb that removes a pod: now, or at a time that it stores.

mod later;
mod now;
mod requeue;

use crate::{
    args::{self, Connection, ConsentFlags, DryRun, DryRunFlag, NodeNames, TicketOutput},
    command::Exit,
    render::{self, Format, View, drain::Drain, terminal},
};
use anyhow::{Result, bail, ensure};
use reserve_cluster::{
    evict::Evictor,
    observe::{Depth, Freshness, Inquiry, Source},
};
use reserve_model::{
    allocate::Target,
    drain::{Detail, DrainOptions, Drained, Fate, next_step},
    input,
    pods::Report,
    reservation::{Length, Reservation, StoredDrain, check_namespaces},
    status::{After, next_command},
    text,
};
use tokio::time::Instant;

#[derive(clap::Args)]
pub struct Args {
    /// The reservation
    name: String,
    #[command(flatten)]
    nodes: NodeNames,
    /// Only pods of these namespaces
    #[arg(short, long = "namespace", value_name = "NS,..", value_delimiter = ',')]
    namespaces: Vec<String>,
    /// Only this pod; may be repeated
    #[arg(long = "pod", value_name = "NS/NAME", value_delimiter = ',')]
    pods: Vec<String>,
    /// Only pods with these labels
    #[arg(long, value_name = "SELECTOR")]
    pod_selector: Option<String>,
    #[command(flatten)]
    consents: ConsentFlags,
    /// How long to wait for budgets and for pods to stop; 0 for ever
    #[arg(long, value_name = "DURATION", default_value = "10m")]
    timeout: String,
    /// Do not ask. It stands in for no other flag
    #[arg(short, long)]
    yes: bool,
    #[command(flatten)]
    dry_run: DryRunFlag,
    #[command(flatten)]
    output: TicketOutput,
    /// Have the controller free the nodes by this time, or by each start. `never` takes that back
    #[arg(long, value_name = "TIME|start|never", help_heading = LATER)]
    #[arg(conflicts_with_all = ["nodes", "nodes_from", "pods", "pod_selector", "timeout"])]
    at: Option<String>,
    /// The least time between telling a pod and evicting it [default: 10m, or what is stored]
    #[arg(long, value_name = "DURATION", help_heading = LATER, requires = "at")]
    notice: Option<String>,
}

const LATER: &str = "At a stored time";

impl Args {
    /// The flags that can be stored.
    fn flags(&self) -> Result<StoredDrain> {
        check_namespaces(&self.namespaces)?;
        let mut drain = self.consents.stored();
        drain.notice = args::length("--notice", &self.notice)?.map(Length::of);
        drain.namespaces.clone_from(&self.namespaces);
        Ok(drain)
    }

    /// All flags of a drain that is carried out at once.
    fn options(&self) -> Result<DrainOptions> {
        Ok(DrainOptions {
            pods: self.pods.iter().map(|pod| input::pod_path(pod)).collect::<Result<_, _>>()?,
            selector: self.pod_selector.as_deref().map(str::parse).transpose()?,
            ..DrainOptions::of(&self.flags()?)
        })
    }
}

pub async fn run(args: Args, connection: &Connection) -> Result<Exit> {
    if let Some(time) = &args.at {
        return later::run(&args, time, connection).await;
    }
    let limit = args::timeout(&args.timeout)?;
    let choice = args.nodes.choice()?;
    let options = args.options()?;
    let api = connection.connect().await?;
    requeue::prepare(&api, &args).await?;
    let source = Source::Live(api.clone());
    let mut target = source.target(Some(&args.name), choice.as_ref()).await?;
    let name = target.named()?.0.name().to_string();
    let open = text::some(target.open_members(), 5);
    ensure!(
        open.is_empty() || args.dry_run.is_set(),
        "reservation {name} does not hold {open} now, so evicted pods could come straight back: \
         see `kubectl reserve status {name}`"
    );
    let (mut drain, report) = plan(&args, &source, &mut target, &options).await?;
    let (reservation, _) = target.named()?;
    if !report.incomplete.is_empty() {
        return refuse_incomplete(args.output.format, &drain, "evicted");
    }
    options.check_named(&name, &report)?;
    let evictor = Evictor { api: &api, reservation, options: &options, dry_run: drain.dry_run };
    match args.dry_run.dry_run {
        DryRun::Client => {}
        DryRun::Server => {
            for each in drain.pods.iter_mut().filter(|each| each.fate == Fate::ToEvict) {
                each.record_dry_run(evictor.evict(&each.pod).await);
            }
        }
        DryRun::None => {
            if let Some(pods) = text::counted(drain.count(Fate::ToEvict), "pod") {
                confirm(&args, &drain, &format!("evict {pods}"), "evicted").await?;
            }
            let deadline = Instant::now() + limit;
            now::carry_out(&evictor, &target, &mut drain, deadline).await?;
            requeue::finish(&api, &mut drain, deadline).await;
        }
    }
    conclude(&args, connection, reservation, drain)
}

/// Prints what came of the drain, and the command to run next.
fn conclude(
    args: &Args,
    connection: &Connection,
    reservation: &Reservation,
    mut drain: Drain,
) -> Result<Exit> {
    let settled = if drain.dry_run { Fate::ToEvict } else { Fate::Evicted };
    let any_left = drain.pods.iter().any(|each| each.fate != settled);
    let after = if any_left { After::Draining } else { After::Counting { blocked: false } };
    if !drain.dry_run {
        let next = next_command(reservation.name(), Some(reservation), after);
        drain.next = next.map(|command| connection.aimed(command));
    }
    render::emit(args.output.format, &drain)?;
    if drain.pods.iter().any(|each| matches!(each.detail, Some(Detail::Forbidden(_)))) {
        return Ok(Exit::Error);
    }
    let is_unfinished = any_left || !drain.inactive_jobs.is_empty();
    Ok(Exit::blocked_if(is_unfinished).max(Exit::unknown_if(!drain.incomplete.is_empty())))
}

/// What `options` would do now, and the report that this follows from.
async fn plan(
    args: &Args,
    source: &Source,
    target: &mut Target,
    options: &DrainOptions,
) -> Result<(Drain, Report)> {
    // A missing node has nothing to evict, and is no reason to spare the others.
    let missing = std::mem::take(&mut target.incomplete);
    let inquiry = Inquiry {
        freshness: Freshness::Exact,
        selector: options.selector.clone(),
        requeues_jobs: options.requeue_jobs,
        ..Inquiry::at(Depth::Aftermath)
    };
    let report = inquiry.run(source, target).await;
    let planned = |(node, pod)| Drained::planned(node, pod, next_step(pod, options));
    let drain = Drain {
        reservation: target.named()?.0.name().into(),
        observed_at: report.observed_at,
        dry_run: args.dry_run.is_set(),
        pods: report.blocking().map(planned).collect(),
        incomplete: [report.incomplete.clone(), missing].concat(),
        ..Drain::default()
    };
    Ok((drain, report))
}

/// Gives up on a plan that is incomplete. `done` is what did not happen: "evicted" or "stored".
fn refuse_incomplete(format: Format, drain: &Drain, done: &str) -> Result<Exit> {
    render::emit(format, drain)?;
    terminal::error(&format!(
        "nothing was {done}, since what could not be read may protect a pod or hold its data."
    ));
    Ok(Exit::Unknown)
}

/// Asks whether to do `deed`, unless `--yes` was given.
async fn confirm(args: &Args, drain: &Drain, deed: &str, done: &str) -> Result<()> {
    if args.yes {
        return Ok(());
    }
    terminal::show(&drain.page(args.output.format == Format::Wide));
    match terminal::confirm(&format!("{}{}?", deed[..1].to_uppercase(), &deed[1..])).await {
        Some(true) => Ok(()),
        Some(false) => bail!("nothing was {done}"),
        None => bail!("nothing was {done}: there is no terminal to ask on, so add --yes to {deed}"),
    }
}
