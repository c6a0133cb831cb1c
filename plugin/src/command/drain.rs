//! `drain`, the only verb that removes a pod.

use crate::{
    args::{self, Connection, DataOutput, DryRun, DryRunFlag, NodeNames},
    command::Exit,
    render::{
        self, Format, View,
        drain::Drain,
        terminal::{self, Board, Progress},
    },
};
use anyhow::{Result, bail, ensure};
use futures::{StreamExt, stream::FuturesUnordered};
use reserve_cluster::{
    evict::Evictor,
    observe::{Depth, Inquiry, Occupancy, Source},
};
use reserve_model::{
    allocate::Target,
    drain::{Detail, Drained, Fate, Terms, next_step},
    pods::{Consent, FindingKind, PodReport},
    reservation::Rule,
    status::{After, next_command},
    text,
};

use std::{collections::HashSet, time::Duration};
use tokio::{sync::Semaphore, time::Instant};

const EVICTIONS_AT_ONCE: usize = 8;
/// How long to look out for a replacement that is expected to come back.
const RETURN_WATCH: Duration = Duration::from_secs(5);

#[derive(clap::Args)]
pub struct Args {
    /// The reservation
    name: String,
    #[command(flatten)]
    nodes: NodeNames,
    /// Only pods of these namespaces
    #[arg(short, long = "namespace", value_name = "NS,..", value_delimiter = ',')]
    namespaces: Vec<String>,
    /// Also evict pods whose emptyDir files will be lost
    #[arg(long)]
    delete_emptydir_data: bool,
    /// Also evict pods with no controller, running work (notebooks, drivers, Jobs) or a local volume
    #[arg(long)]
    force: bool,
    /// Also evict protected pods
    #[arg(long)]
    include_protected: bool,
    /// Seconds that each pod has to stop, at least 1 [default: its own]
    #[arg(long, value_name = "SECONDS", allow_negative_numbers = true)]
    grace_period: Option<i64>,
    /// How long to wait for budgets and for pods to stop; 0 for ever
    #[arg(long, value_name = "DURATION", default_value = "10m")]
    timeout: String,
    /// Do not ask. It stands in for no other flag
    #[arg(short, long)]
    yes: bool,
    #[command(flatten)]
    dry_run: DryRunFlag,
    #[command(flatten)]
    output: DataOutput,
}

pub async fn run(args: Args, connection: &Connection) -> Result<Exit> {
    let (limit, choice) = (args::timeout(&args.timeout)?, args.nodes.choice()?);
    Rule { namespaces: args.namespaces.clone(), ..Rule::default() }.check()?;
    let api = connection.connect().await?;
    let source = Source::Live(api.clone());
    let mut target = source.target(Some(&args.name), choice.as_ref()).await?;
    let name = target.named()?.0.name().to_string();
    let open = text::some(target.open_members(), 5);
    ensure!(
        open.is_empty() || args.dry_run.is_set(),
        "reservation {name} does not hold {open} now, so evicted pods could come straight back: see `kubectl reserve status {name}`"
    );
    // A missing node has nothing to evict, and is no reason to spare the others.
    let missing = std::mem::take(&mut target.incomplete);
    let report =
        Inquiry { exact: true, ..Inquiry::at(Depth::Aftermath) }.run(&source, &target).await;

    let flags = [
        (args.include_protected, Consent::IncludeProtected),
        (args.force, Consent::Force),
        (args.delete_emptydir_data, Consent::DeleteEmptyDirData),
    ];
    let terms = Terms::new(flags, &args.namespaces, args.grace_period);
    let planned = |(node, pod)| Drained::planned(node, pod, next_step(pod, &terms));
    let pods = report.blocking().map(planned).collect();
    let unread = !report.incomplete.is_empty();
    let mut drain = Drain {
        reservation: name,
        observed_at: report.observed_at,
        dry_run: args.dry_run.is_set(),
        pods,
        incomplete: [report.incomplete, missing].concat(),
        next: None,
    };
    let (reservation, _) = target.named()?;
    let evictor = Evictor { api: &api, reservation, terms: &terms, dry_run: drain.dry_run };
    match args.dry_run.dry_run {
        _ if unread => {
            render::emit(args.output.format, &drain)?;
            terminal::error(
                "nothing was evicted, since what could not be read may protect a pod or hold its data.",
            );
            return Ok(Exit::Unknown);
        }
        DryRun::Client => {}
        DryRun::Server => {
            for each in drain.pods.iter_mut().filter(|each| each.fate == Fate::ToEvict) {
                each.hear(evictor.evict(&each.pod).await, true);
            }
        }
        DryRun::None => {
            confirm(&drain, args.yes, args.output.format).await?;
            carry_out(&evictor, &target, &mut drain, limit).await?;
        }
    }
    let settled = if drain.dry_run { Fate::ToEvict } else { Fate::Evicted };
    let left = drain.pods.iter().any(|each| each.fate != settled);
    let after = if left { After::Draining } else { After::Counting { blocked: false } };
    let next =
        next_command(&drain.reservation, Some(reservation), after).filter(|_| !drain.dry_run);
    drain.next = next.map(|command| connection.aimed(command));
    render::emit(args.output.format, &drain)?;
    Ok(if drain.pods.iter().any(|each| matches!(each.detail, Some(Detail::Forbidden(_)))) {
        Exit::Error
    } else {
        Exit::of(left, !drain.incomplete.is_empty())
    })
}

async fn confirm(drain: &Drain, yes: bool, format: Format) -> Result<()> {
    let pods = text::count(drain.count(Fate::ToEvict), "pod");
    if yes || drain.count(Fate::ToEvict) == 0 {
        return Ok(());
    }
    terminal::show(&drain.page(format == Format::Wide));
    match terminal::confirm(&format!("Evict {pods}?")).await {
        Some(true) => Ok(()),
        Some(false) => bail!("nothing was evicted"),
        None => bail!(
            "nothing was evicted: there is no terminal to ask on, so add --yes to evict {pods}"
        ),
    }
}

/// Evicts only the pods of the plan, and follows them until they are gone or time is up.
async fn carry_out(
    evictor: &Evictor<'_>,
    target: &Target,
    drain: &mut Drain,
    limit: Duration,
) -> Result<()> {
    let (deadline, mut board, slots) =
        (Instant::now() + limit, Board::default(), Semaphore::new(EVICTIONS_AT_ONCE));
    let mut occupancy = Occupancy::watch(evictor.api, target).await?;
    // A watch that is refused must show before the first eviction.
    while occupancy.nodes().is_none() {
        let Ok(changed) = tokio::time::timeout_at(deadline, occupancy.changed()).await else {
            terminal::error(
                "nothing was evicted: the pods could not be watched in time. Raise --timeout.",
            );
            return Ok(());
        };
        changed?;
    }
    let attempt = async |index: usize, pod: PodReport, after: Duration| {
        tokio::time::sleep(after).await;
        let _slot = slots.acquire().await;
        (index, evictor.evict(&pod).await)
    };
    let planned = drain.pods.iter().enumerate().filter(|(_, each)| each.fate == Fate::ToEvict);
    let mut attempts: FuturesUnordered<_> =
        planned.map(|(index, each)| attempt(index, each.pod.clone(), Duration::ZERO)).collect();
    let expects_return = drain
        .pods
        .iter()
        .any(|each| each.fate == Fate::ToEvict && each.pod.has(FindingKind::Returns));
    let unready: HashSet<_> = target
        .nodes
        .iter()
        .filter(|node| !node.status.conditions.ready)
        .map(|node| node.name())
        .collect();
    let known: HashSet<_> = drain.pods.iter().map(|each| each.pod.uid.clone()).collect();
    let arrivals = |occupancy: &Occupancy| -> Vec<Drained> {
        let pods = occupancy.pods().filter(|(_, pod)| !known.contains(&pod.uid));
        pods.map(|(node, pod)| Drained::returned(node, pod)).collect()
    };
    let (mut quiet_at, mut total, progress) = (None, None, Progress::new("pods gone"));
    loop {
        let mut open = 0usize;
        for each in &mut drain.pods {
            let is_ready = !unready.contains(each.node.as_str());
            open += usize::from(each.see(
                occupancy.is_gone(&each.pod.uid),
                is_ready,
                drain.observed_at,
            ));
            if each.fate == Fate::Evicted {
                board.remove(&each.pod.path());
            }
        }
        let wake = match (open, expects_return && arrivals(&occupancy).is_empty()) {
            (0, false) => break,
            (0, true) => deadline.min(*quiet_at.get_or_insert(Instant::now() + RETURN_WATCH)),
            _ => deadline,
        };
        let total = *total.get_or_insert(open);
        progress.set(total.saturating_sub(open), total);
        tokio::select! {
            () = tokio::time::sleep_until(wake) => break,
            changed = occupancy.changed() => changed?,
            Some((index, result)) = attempts.next() => {
                let each = &mut drain.pods[index];
                if let Some(after) = each.hear(result, false) {
                    board.set(&each.pod.path(), &format!("waiting: {}", text::join(&each.detail, "")));
                    attempts.push(attempt(index, each.pod.clone(), after));
                }
            }
        }
    }
    drain.pods.extend(arrivals(&occupancy));
    Ok(())
}
