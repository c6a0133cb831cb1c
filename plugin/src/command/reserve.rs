//! What `taint` and `cordon` share: choose the nodes, check, store the object, change the nodes.

use crate::{
    args::{Connection, DataOutput, DryRun, DryRunFlag, Nodes, WhenFlags, each, reservation_name},
    command::{Exit, apply},
    render::{
        self, Format,
        change::{Action, Reserved},
        terminal,
    },
};
use anyhow::{Result, bail, ensure};
use reserve_cluster::{
    Api, Kind, installation,
    nodes::{self, Scope, converge},
    observe::{Depth, Inquiry, Source, room},
    store,
};
use reserve_model::{
    allocate::{Eligibility, Ranked, Target, Wish, conflicts, pick, rank},
    edit::{self, ClusterSnapshot, Concern, Edit},
    k8s::Node,
    reservation::{Amount, CRD_NAME, Mode, Reservation, Risk, StrangerPolicy},
    status::{After, next_command},
    text,
};
use std::{collections::HashSet, time::Duration};
use strum::VariantArray;

const ATTEMPTS: u64 = 8;

#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    /// The reservation's name
    name: String,
    #[command(flatten)]
    nodes: Nodes,
    /// Only this many of those nodes, the least disruptive first. Members stay
    #[arg(long, value_name = "N", group = "amount", value_parser = clap::value_parser!(i32).range(1..))]
    count: Option<i32>,
    /// Only as many of those nodes as have this many GPUs between them
    #[arg(long, value_name = "N", group = "amount", value_parser = clap::value_parser!(i32).range(1..))]
    gpus: Option<i32>,
    /// What counts most, of: protected, work-gpus, work, gpus, data, cpu, memory. The rest follow in that order
    #[arg(long, value_name = "KEY,..", value_delimiter = ',', requires = "amount")]
    sort_by: Vec<String>,
    /// Why; shown in denials and notices
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
    /// Whom to ask; shown in denials and notices
    #[arg(long, value_name = "TEXT")]
    contact: Option<String>,
    /// Pods that drain leaves alone; may be repeated
    #[arg(long, value_name = "NS[/SELECTOR]")]
    protect: Vec<String>,
    /// What happens to other pods that tolerate the taint [default: deny; steer if the taint was in use]
    #[arg(long, value_name = "POLICY", ignore_case = true)]
    strangers: Option<Strangers>,
    /// Go ahead in spite of: ControlPlane, LastNode, StrandsDaemonSet, NoController, Reopens
    #[arg(long, value_name = "RISK,..", value_delimiter = ',')]
    accept_risk: Vec<String>,
    #[command(flatten)]
    dry_run: DryRunFlag,
    #[command(flatten)]
    output: DataOutput,
    #[command(flatten)]
    when: WhenFlags,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Strangers {
    Deny,
    Steer,
    Warn,
}

impl Args {
    pub fn edit(&self) -> Result<Edit> {
        Ok(Edit {
            name: reservation_name(&self.name)?.into(),
            nodes: self.nodes.choice()?,
            amount: self.count.map(Amount::Nodes).or(self.gpus.map(Amount::Gpus)),
            sort_by: each(&self.sort_by)?,
            reason: self.reason.clone(),
            contact: self.contact.clone(),
            protect: each(&self.protect)?,
            strangers: self.strangers.map(|policy| match policy {
                Strangers::Deny => StrangerPolicy::Deny,
                Strangers::Steer => StrangerPolicy::Steer,
                Strangers::Warn => StrangerPolicy::Warn,
            }),
            accepted_risks: each(&self.accept_risk)?,
            times: self.when.read()?,
            earliest: self.when.is_earliest(),
            ..Edit::default()
        })
    }
}

pub async fn run(args: &Args, edit: &Edit, connection: &Connection) -> Result<Exit> {
    let (api, name) = (connection.connect().await?, edit.name.as_str());
    let mut created_crd = false;
    for attempt in 1..=ATTEMPTS {
        let (mut plan, stored, nodes) = plan(&api, edit, args.dry_run.is_set()).await?;
        plan.next = plan.next.map(|command| connection.aimed(command));
        if args.dry_run.dry_run == DryRun::Client {
            plan.created_crd = !api.serves(Kind::RESERVATION).await?;
            return show(args.output.format, &plan);
        }
        let first = plan.nodes.first().filter(|_| plan.in_force);
        apply::ensure_may_patch(&api, first.map(|change| change.node.as_str())).await?;
        created_crd |= stored.is_none() && store::ensure_crd(&api, plan.dry_run).await?;
        plan.created_crd = created_crd;
        if plan.dry_run {
            if !created_crd {
                store::write(&api, name, stored.as_ref(), &plan.spec, true).await?;
            }
            nodes::dry_run(&api, &plan.nodes).await?;
            return show(args.output.format, &plan);
        }
        if plan.action == Action::Unchanged || store(&api, &plan, stored.as_ref(), &nodes).await? {
            // A new booking of a later time has nothing to change, on any node.
            let is_ahead = stored.is_none()
                && !plan.spec.in_force(api.now())
                && !nodes.iter().any(|node| reserve_model::hold::has_trace(node, name));
            drop(nodes);
            if !is_ahead {
                let again = if edit.times.extend.is_some() {
                    "`kubectl reserve sync`"
                } else {
                    "the same command again, or `kubectl reserve sync`,"
                };
                apply::finished(&converge(&api, Scope::Reservation(name)).await, again)?;
            }
            return show(args.output.format, &plan);
        }
        tokio::time::sleep(Duration::from_millis(fastrand::u64(50..200 * attempt))).await;
    }
    bail!(
        "someone else keeps changing reservation {name} or its nodes: see `kubectl reserve status`, and run this again"
    )
}

/// Observes and decides. Also gives the stored object and the nodes that it decided from.
async fn plan(
    api: &Api,
    edit: &Edit,
    dry_run: bool,
) -> Result<(Reserved, Option<Reservation>, Vec<Node>)> {
    let (name, every_node, every_daemon_set) =
        (edit.name.as_str(), Kind::NODE.all(), Kind::DAEMON_SET.all());
    let installation = async {
        let webhook = installation::webhook(api).await;
        let leader =
            installation::leader(api, webhook.as_ref().ok().and_then(Option::as_ref)).await;
        (
            webhook.map_err(|error| error.to_string()),
            leader.map(|leader| leader.is_some()).map_err(|error| error.to_string()),
        )
    };
    let (nodes, reservations, daemon_sets, (webhook, controller)) = tokio::join!(
        api.list(&every_node),
        api.reservations(),
        api.list(&every_daemon_set),
        installation
    );
    let (nodes, reservations, now): (Vec<Node>, _, _) = (nodes?, reservations?, api.second());
    let stored = reservations.get(name);
    ensure!(
        stored.is_none_or(|stored| stored.meta.deletion_timestamp.is_none()),
        "reservation {name} is being deleted: wait until it is gone"
    );
    let old = stored.map(Reservation::require_spec).transpose()?;

    let edit = &edit.scheduled(old, &nodes, &reservations, now)?;
    let asked = edit.merge(old.zip(stored.map(|stored| stored.meta.creation_timestamp)), now)?;
    let offered = edit.offered(&asked, &nodes)?;
    let wish = Wish {
        name,
        spec: &asked,
        offered: &offered,
        amount: edit.wanted(&asked),
        nodes: &nodes,
        reservations: &reservations,
        now,
    };
    // One that has begun cannot be given another start.
    let advice = || old.is_none_or(|old| !old.is_open(now)).then(|| wish.advice())?;
    let (mut chosen, mut ranked) = (offered.clone(), Vec::new());
    if let Some(amount) = wish.amount {
        ranked = least_disruptive(api, amount, edit, &wish).await?.map_err(|why| {
            anyhow::anyhow!(text::join([why.0].into_iter().chain(advice()), ". "))
        })?;
        let picked: HashSet<_> = ranked.iter().map(|picked| &*picked.name).collect();
        chosen.retain(|node| picked.contains(node.name()));
    }
    let spec = edit.complete(asked.clone(), &chosen, &nodes)?;
    installation::check_support(api, &spec, old).await?;
    let daemon_sets = daemon_sets.map_err(|error| error.to_string());
    let mut snapshot = ClusterSnapshot {
        daemon_sets,
        webhook,
        controller,
        ..ClusterSnapshot::new(&nodes, &reservations, now)
    };
    room::complete_snapshot(api, &mut snapshot, old, &spec).await;
    let mut assessment = snapshot.assess(name, &spec);
    if !assessment.refusals.is_empty() {
        let mut refusal = refusal(&assessment.refusals);
        refusal
            .causes
            .extend(assessment.refusals.iter().any(|it| it.risk.is_none()).then(advice).flatten());
        bail!(refusal);
    }
    assessment.warnings.extend(spec.needless_skips(edit.times.skip.as_deref().unwrap_or_default()));
    let sample: Vec<_> =
        room::pods_of(api, &assessment.room_sample()).await.into_values().collect();
    assessment.weigh_room(&sample, &spec, &snapshot.namespaces);

    let next = next_command(name, stored, After::Reserving(spec.mode)).filter(|_| !dry_run);
    let plan = Reserved {
        name: name.into(),
        action: old.map_or(Action::Created, |old| {
            if *old == spec { Action::Unchanged } else { Action::Updated }
        }),
        dry_run,
        created_crd: false,
        changed: old.map(|old| edit::changed_fields(old, &spec)).unwrap_or_default(),
        windows: spec.windows(now).take(3).collect(),
        in_force: spec.in_force(now),
        now,
        spec,
        members: assessment.members,
        nodes: assessment.changes,
        chosen: ranked,
        sort_by: edit.sort_by.clone(),
        open_before: assessment.open_before,
        open_after: assessment.open_after,
        warnings: assessment.warnings,
        next: next.map(|command| command.to_string()),
    };
    Ok((plan, stored.cloned(), nodes))
}

/// The inner error is for want of nodes.
async fn least_disruptive(
    api: &Api,
    amount: Amount,
    edit: &Edit,
    wish: &Wish<'_>,
) -> Result<Result<Vec<Ranked>, reserve_model::Invalid>> {
    let Wish { name, spec, nodes, reservations, now, .. } = *wish;
    let lacking = edit.lacking(amount, spec, nodes)?;
    let (eligibility, members) = (
        Eligibility::new(name, spec, reservations, now),
        spec.nodes.names().iter().collect::<HashSet<_>>(),
    );
    let (mut candidates, mut skipped) = (HashSet::new(), Vec::new());
    for node in wish.offered.iter().filter(|node| lacking > 0 && !members.contains(&node.meta.name))
    {
        match eligibility.check(node, amount) {
            Ok(()) => _ = candidates.insert(node.name().to_string()),
            Err(why) => skipped.push((node.name().to_string(), why)),
        }
    }
    // As the reservation will be, so that pods that it admits or protects count as such.
    let reservation = Some(Reservation::unstored(name, spec));
    let target = Target { reservations: reservations.clone(), reservation, ..Target::default() }
        .split(nodes.to_vec(), &candidates);
    let report = Inquiry::at(Depth::Loss).run(&Source::Live(api.clone()), &target).await;
    ensure!(
        report.incomplete.is_empty(),
        "{amount} cannot choose, since it could not read {}. Or name the nodes with --nodes",
        report.incomplete.join("; ")
    );
    Ok(pick(amount, lacking, &target.nodes, rank(&target.nodes, &report, &edit.sort_by), &skipped))
}

fn refusal(concerns: &[Concern]) -> terminal::Refusal {
    let risks =
        Risk::VARIANTS.iter().filter(|risk| concerns.iter().any(|it| it.risk == Some(**risk)));
    let risks: Vec<_> = risks.collect();
    let lead = match concerns.iter().all(|concern| concern.risk.is_some()) {
        true => "To go ahead anyway",
        false => "Nothing overrides a conflict. For the rest",
    };
    terminal::Refusal {
        causes: concerns.iter().map(|concern| concern.message.clone()).collect(),
        way_out: (!risks.is_empty())
            .then(|| format!("{lead}, add --accept-risk {}", text::join(risks, ","))),
    }
}

/// Stores the spec, and says whether it stands. Of two admins who dedicate the same node at once, at
/// least one sees the other's object afterwards, and takes its own back.
async fn store(
    api: &Api,
    plan: &Reserved,
    stored: Option<&Reservation>,
    nodes: &[Node],
) -> Result<bool> {
    let written = store::write(api, &plan.name, stored, &plan.spec, false).await;
    let Some(written) = written.map_err(apply::first_write_failed)? else { return Ok(false) };
    let old = stored.and_then(|stored| stored.readable());
    let stands = plan.spec.mode == Mode::Closed || {
        let reservations = api.reservations().await.map_err(apply::stopped_early)?;
        conflicts(&plan.name, &plan.spec, old, nodes, &reservations, api.now()).is_empty()
    };
    if stands {
        let made = || {
            format!(
                "{} {}",
                text::count(plan.members.len(), "node"),
                render::change::purpose(&plan.spec)
            )
        };
        let (reason, what) =
            if old.is_some() { ("Changed", plan.changed.join("; ")) } else { ("Created", made()) };
        apply::record(api, &written, reason, &what).await;
        return Ok(true);
    }
    match old {
        Some(old) => _ = store::write(api, &plan.name, Some(&written), old, false).await?,
        None => store::delete(api, &written, false).await?,
    }
    apply::finished(
        &converge(api, Scope::Reservation(&plan.name)).await,
        "`kubectl reserve sync`",
    )?;
    Ok(false)
}

fn show(format: Format, plan: &Reserved) -> Result<Exit> {
    if plan.created_crd {
        terminal::note(&format!(
            "{} the CustomResourceDefinition {CRD_NAME}, which was missing.",
            if plan.dry_run { "Would create" } else { "Created" }
        ));
    }
    plan.warnings.iter().for_each(|warning| terminal::warn(warning));
    match format {
        Format::Yaml if plan.dry_run => {
            render::document(&Reservation::manifest(&plan.name, &plan.spec))?
        }
        _ => render::emit(format, plan)?,
    }
    Ok(Exit::Done)
}
