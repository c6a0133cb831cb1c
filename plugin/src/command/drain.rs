//! `drain`, the only verb that removes a pod.

use crate::{
    Exit,
    args::{self, Connection, DataOutput, DryRun, DryRunFlag, NodeNames},
    cluster::{
        Source, Target,
        evict::{Attempt, Evictor},
        occupancy::Occupancy,
        survey::{Depth, Survey},
    },
    render::{
        self, Format, View,
        drain::{Drain, Drained, Fate},
        terminal::{self, Board, Progress},
    },
};
use anyhow::{Result, bail, ensure};
use futures::{StreamExt, stream::FuturesUnordered};
use reserve_model::{
    allocate::Choice,
    drain::{Action, action},
    hold::NodeState,
    pods::{Consent, PodReport},
    reservation::{Mode, Rule},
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
    let (limit, choice) = (args::timeout(&args.timeout)?, args.nodes.read()?.map(Choice::Names));
    Rule { namespaces: args.namespaces.clone(), ..Rule::default() }.check()?;
    let api = connection.connect().await?;
    let source = Source::Live(api.clone());
    let mut target = Target::resolve(&source, Some(&args.name), choice.as_ref()).await?;
    let (name, mode) =
        target.named().map(|(reservation, spec)| (reservation.name().to_string(), spec.mode))?;
    let open = text::some(
        target
            .members
            .iter()
            .filter(|member| matches!(member.state, NodeState::Open | NodeState::Drifted))
            .map(|member| &member.name),
        5,
    );
    ensure!(
        open.is_empty() || args.dry_run.is_set(),
        "reservation {name} does not hold {open} now, so evicted pods could come straight back: see `kubectl reserve status {name}`"
    );
    // A missing node has nothing to evict, and is no reason to spare the others.
    let missing = std::mem::take(&mut target.incomplete);
    let report = Survey { exact: true, ..Survey::at(Depth::Aftermath) }.run(&source, &target).await;

    let flags = [
        (args.include_protected, Consent::IncludeProtected),
        (args.force, Consent::Force),
        (args.delete_emptydir_data, Consent::DeleteEmptyDirData),
    ];
    let given: Vec<_> =
        flags.into_iter().filter_map(|(given, consent)| given.then_some(consent)).collect();
    let planned = |(node, pod): (&str, &PodReport)| {
        let (fate, needs) = match action(pod, &given, &args.namespaces) {
            Action::Evict => (Fate::ToEvict, Vec::new()),
            Action::Await => (Fate::Terminating, Vec::new()),
            Action::Keep { needs } => (Fate::Kept, needs),
            Action::Skip => (Fate::Skipped, Vec::new()),
        };
        Drained { node: node.into(), pod: pod.clone(), fate, needs, detail: None, forbidden: false }
    };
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
    // With 0, the pod's object would go before any kubelet had stopped it, and its node look empty.
    let grace_period =
        args.grace_period.filter(|seconds| *seconds >= 0).map(|seconds| seconds.max(1));
    let evictor = Evictor {
        api: &api,
        reservation: target.named()?.0,
        given: &given,
        grace_period,
        dry_run: drain.dry_run,
    };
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
                match evictor.evict(&each.pod).await {
                    Attempt::Accepted => {}
                    Attempt::Later(_, why) => each.detail = Some(format!("would wait: {why}")),
                    Attempt::Refused { why, forbidden } => each.fail(why, forbidden),
                }
            }
        }
        DryRun::None => {
            confirm(&drain, args.yes, args.output.format).await?;
            carry_out(&evictor, &target, &mut drain, limit).await?;
        }
    }
    let settled = if drain.dry_run { Fate::ToEvict } else { Fate::Evicted };
    let left = drain.pods.iter().any(|each| each.fate != settled);
    let verb = if left { Some("blockers") } else { (mode == Mode::Closed).then_some("handover") };
    drain.next = verb
        .filter(|_| !drain.dry_run)
        .map(|verb| connection.aimed(format!("kubectl reserve {verb} {}", drain.reservation)));
    render::emit(args.output.format, &drain)?;
    Ok(if drain.pods.iter().any(|each| each.forbidden) {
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
    while occupancy.nodes().any(|(_, pods)| pods.is_none()) {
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
    let expects_return =
        drain.pods.iter().any(|each| each.fate == Fate::ToEvict && each.pod.has("Returns"));
    let unready: HashSet<_> = target
        .nodes
        .iter()
        .filter(|node| !node.status.conditions.ready)
        .map(|node| node.name())
        .collect();
    let known: HashSet<_> = drain.pods.iter().map(|each| each.pod.uid.clone()).collect();
    let arrivals = |occupancy: &Occupancy| -> Vec<Drained> {
        let pods = occupancy.nodes().flat_map(|(node, pods)| {
            pods.into_iter().flatten().map(move |(uid, pod)| (node, uid, pod))
        });
        let arrival = |(node, uid, pod): (&str, &String, &crate::cluster::occupancy::Occupant)| {
            let (namespace, name) = pod.path.split_once('/').unwrap_or_default();
            let controller =
                pod.controller.as_ref().map(|owner| format!("{}/{}", owner.kind, owner.name));
            let detail = format!(
                "{} put it on the held node: narrow its tolerations or scale it down, then drain again",
                controller.as_deref().unwrap_or("someone")
            );
            let pod = PodReport {
                namespace: namespace.into(),
                name: name.into(),
                uid: uid.clone(),
                controller,
                blocking: true,
                ..PodReport::default()
            };
            Drained {
                node: node.into(),
                pod,
                fate: Fate::Returned,
                needs: Vec::new(),
                detail: Some(detail),
                forbidden: false,
            }
        };
        pods.filter(|(_, uid, _)| !known.contains(*uid)).map(arrival).collect()
    };

    let (mut quiet_at, mut total, progress) = (None, None, Progress::new("pods gone"));
    loop {
        let mut open = 0usize;
        for each in drain
            .pods
            .iter_mut()
            .filter(|each| matches!(each.fate, Fate::ToEvict | Fate::Waiting | Fate::Terminating))
        {
            if occupancy.on(&each.node).is_some_and(|pods| !pods.contains_key(&each.pod.uid)) {
                (each.fate, each.detail) = (Fate::Evicted, None);
                board.remove(&each.pod.path());
            } else if each.fate == Fate::Terminating && unready.contains(each.node.as_str()) {
                let terminating =
                    each.pod.findings.iter().filter(|finding| finding.kind() == "Terminating");
                let since = text::join(
                    terminating.map(|finding| finding.describe(drain.observed_at) + "; "),
                    "",
                );
                each.detail =
                    Some(format!("{since}its node is not Ready, so no kubelet can stop it"));
            } else {
                open += 1;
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
                match result {
                    _ if each.fate == Fate::Evicted => {}
                    Attempt::Accepted => (each.fate, each.detail) = (Fate::Terminating, None),
                    Attempt::Refused { why, forbidden } => each.fail(why, forbidden),
                    Attempt::Later(after, why) => {
                        board.set(&each.pod.path(), &format!("waiting: {why}"));
                        (each.fate, each.detail) = (Fate::Waiting, Some(why));
                        attempts.push(attempt(index, each.pod.clone(), after));
                    }
                }
            }
        }
    }
    drain.pods.extend(arrivals(&occupancy));
    Ok(())
}
