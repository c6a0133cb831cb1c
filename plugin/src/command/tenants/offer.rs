//! `offer`: makes or changes a policy, or lists the offers.

use super::{check_turned_on, labels_of, own_namespace, policies, without_crd};
use crate::{
    args::{
        self, Connection, ConsentFlags, DataOutput, DryRun, DryRunFlag, Pull, each, given, trimmed,
    },
    command::Exit,
    render::{
        self, Format,
        change::Action,
        offers::{Offered, Offers, Pool, Terms},
        terminal,
    },
};
use anyhow::{Result, ensure};
use reserve_cluster::{Api, Kind, Method, desk::Scene, installation};
use reserve_model::{
    booking::{Approval, Offer, Policy, PolicySpec, Setting},
    k8s::Node,
    reservation::{Length, Queue, Tenancy},
};
use serde_json::json;

const LIMITS: &str = "Limits, for each namespace (0 takes one back)";
const TEMPLATE: &str = "What each booking gets, as with taint";
const DRAIN: &str = "Evictions, as with drain --at start";

#[derive(clap::Args)]
pub struct Args {
    /// The offer's name [default: list the offers]
    #[arg(value_name = "NAME")]
    policy: Option<String>,
    /// Who may book. A trailing * matches any ending. Without NAME: whose limits to show [default: the context's]
    #[arg(short, long = "namespace", value_name = "NS,..", value_delimiter = ',')]
    namespaces: Vec<String>,
    #[command(flatten)]
    dry_run: DryRunFlag,
    #[command(flatten)]
    output: DataOutput,
    #[command(flatten)]
    terms: TermFlags,
    /// Have the controller free the nodes for each start, as the flags below allow. --drain=false ends that at once
    #[arg(long, value_name = "BOOL", help_heading = DRAIN, requires = "policy")]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true", hide_possible_values = true)]
    drain: Option<bool>,
    /// The least time between telling a pod and evicting it [default: 10m]
    #[arg(long, value_name = "DURATION", help_heading = DRAIN, requires = "drain")]
    notice: Option<String>,
    #[command(flatten, next_help_heading = DRAIN)]
    consents: ConsentFlags,
}

#[derive(clap::Args)]
#[group(requires = "policy", multiple = true)]
struct TermFlags {
    /// The nodes of the pool
    #[arg(short = 'l', long, value_name = "SELECTOR")]
    selector: Option<String>,
    /// Which bookings wait for a person. With never, one that is over a limit is refused [default: never]
    #[arg(long, value_name = "WHEN", ignore_case = true)]
    approval: Option<When>,
    /// No booking leaves fewer GPUs of the pool unbooked
    #[arg(long, value_name = "N", value_parser = not_negative())]
    keep_free: Option<i32>,
    /// GPUs at one moment
    #[arg(long, value_name = "N", help_heading = LIMITS, value_parser = not_negative())]
    max_gpus: Option<i32>,
    /// The length of a hold, with its lead and the holds that it touches
    #[arg(long, value_name = "DURATION", help_heading = LIMITS)]
    max_duration: Option<String>,
    /// GPU-hours from Monday to Sunday
    #[arg(long, value_name = "N", help_heading = LIMITS, value_parser = not_negative())]
    max_gpu_hours: Option<i32>,
    /// How far ahead a booking may end [default: 400d]
    #[arg(long, value_name = "DURATION", help_heading = LIMITS)]
    max_ahead: Option<String>,
    /// Bookings that have not ended [default: 20]
    #[arg(long, value_name = "N", help_heading = LIMITS, value_parser = not_negative())]
    max_bookings: Option<i32>,
    /// Hold the nodes this long before each start
    #[arg(long, value_name = "DURATION", help_heading = TEMPLATE)]
    lead: Option<String>,
    /// For this long before each hold, have the scheduler put new work on the nodes last
    #[arg(long, value_name = "DURATION", help_heading = TEMPLATE)]
    avoid: Option<String>,
    /// Give a window up if no pod of its holder has come for this long
    #[arg(long, value_name = "DURATION", help_heading = TEMPLATE)]
    no_show: Option<String>,
    /// Whether the tenant's pods may, should or must run on the nodes [default: prefer]
    #[arg(long, value_name = "HOW", ignore_case = true, help_heading = TEMPLATE)]
    placement: Option<Pull>,
    /// Lend idle nodes to these namespaces' pods of the class nodereserve-borrower. '' ends it
    #[arg(long, value_name = "NS,..", value_delimiter = ',', help_heading = TEMPLATE)]
    lend: Vec<String>,
    /// Also let in these namespaces' storage and GPU helpers. '' takes all back
    #[arg(long, value_name = "NS,..", value_delimiter = ',', help_heading = TEMPLATE)]
    helpers: Vec<String>,
    /// A queue of its own in Kueue, with the booking's name. --queue=false takes that away
    #[arg(long, value_name = "BOOL", help_heading = TEMPLATE)]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true", hide_possible_values = true)]
    queue: Option<bool>,
    /// The same, with this Topology of Kueue's
    #[arg(long, value_name = "NAME", help_heading = TEMPLATE, conflicts_with = "queue")]
    queue_topology: Option<String>,
    /// Go ahead in spite of: ControlPlane, LastNode, StrandsDaemonSet
    #[arg(long, value_name = "RISK,..", value_delimiter = ',', help_heading = TEMPLATE)]
    accept_risk: Vec<String>,
}

fn not_negative() -> clap::builder::RangedI64ValueParser<i32> {
    clap::value_parser!(i32).range(0..)
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum When {
    Never,
    OverLimit,
    Always,
}

impl Args {
    fn offer(&self) -> Result<Offer> {
        let terms = &self.terms;
        let mut drain = self.consents.stored();
        drain.notice = args::length("--notice", &self.notice)?.map(Length::of);
        ensure!(
            self.drain == Some(true) || drain == Default::default(),
            "the flags for evictions go with --drain: add that, or leave them out"
        );
        let queue = Queue { topology: terms.queue_topology.clone() };
        let has_queue = terms.queue.or(queue.topology.as_ref().map(|_| true));
        Ok(Offer {
            selector: terms.selector.as_deref().map(str::parse).transpose()?,
            namespaces: trimmed(&self.namespaces),
            max_gpus: terms.max_gpus,
            max_duration: args::length("--max-duration", &terms.max_duration)?,
            max_gpu_hours: terms.max_gpu_hours,
            max_ahead: args::length("--max-ahead", &terms.max_ahead)?,
            max_bookings: terms.max_bookings,
            keep_free: terms.keep_free,
            approval: terms.approval.map(|when| match when {
                When::Never => Approval::Never,
                When::OverLimit => Approval::OverLimit,
                When::Always => Approval::Always,
            }),
            lead: args::length("--lead", &terms.lead)?,
            avoid: args::length("--avoid", &terms.avoid)?,
            no_show: args::length("--no-show", &terms.no_show)?,
            placement: terms.placement.map(Into::into),
            lend: given(&terms.lend),
            helpers: given(&terms.helpers),
            queue: has_queue.map(|is_on| if is_on { Setting::On(queue) } else { Setting::Off }),
            drain: self.drain.map(|is_on| if is_on { Setting::On(drain) } else { Setting::Off }),
            accepted_risks: each(&terms.accept_risk)?,
        })
    }
}

pub async fn run(args: Args, connection: &Connection) -> Result<Exit> {
    let offer = args.offer()?;
    let Some(name) = &args.policy else { return list(&args, connection).await };
    reserve_model::input::policy_name(name)?;
    let api = connection.connect().await?;
    let (policies, nodes) = tokio::try_join!(policies(&api), async { Ok(api.nodes().await?) })?;
    let stored = policies.iter().find(|policy| policy.meta.name == *name);
    let old = stored.map(|it| it.spec.as_ref()).transpose().map_err(|why| {
        anyhow::anyhow!(
            "policy {name} cannot be read ({why}): mend it with `kubectl edit bookingpolicy {name}`"
        )
    })?;
    let spec = offer.merge(old)?;
    let pool: Vec<_> = nodes.iter().filter(|node| spec.has_in_its_pool(node)).collect();
    let action = match old {
        None => Action::Created,
        Some(old) if *old == spec => Action::Unchanged,
        Some(_) => Action::Updated,
    };
    if action != Action::Unchanged {
        check(&api, &spec, old, &pool).await?;
        store(&api, name, stored, &spec, args.dry_run.dry_run).await?;
    }
    let dry_run = args.dry_run.is_set();
    if dry_run && args.output.format == Format::Yaml {
        return render::document(&spec.manifest(name)).map(|()| Exit::Done);
    }
    spec.warnings(old).iter().for_each(|warning| terminal::warn(warning));
    let terms = Terms { name: name.clone(), pool: Pool::of(&pool), spec, used: None };
    render::emit(args.output.format, &Offered { action, dry_run, terms })?;
    Ok(Exit::Done)
}

/// Refuses what no tenant could book, or the controller could not carry out.
async fn check(
    api: &Api,
    spec: &PolicySpec,
    old: Option<&PolicySpec>,
    pool: &[&Node],
) -> Result<()> {
    check_turned_on(api).await?;
    let old_sample = old.map(|old| old.reservation_for("tenant"));
    installation::check_support(api, &spec.reservation_for("tenant"), old_sample.as_ref()).await?;
    if old.is_some_and(|old| old.node_selector == spec.node_selector) {
        return Ok(());
    }
    ensure!(
        pool.iter().any(|node| node.gpus() > 0),
        "no node with a GPU is labelled {}: `kubectl get nodes --show-labels` shows their labels",
        spec.node_selector
    );
    Ok(spec.check_daemon_sets(pool, &api.list(&Kind::DAEMON_SET.all()).await?)?)
}

async fn store(
    api: &Api,
    name: &str,
    stored: Option<&Policy>,
    spec: &PolicySpec,
    how: DryRun,
) -> Result<()> {
    let options = match how {
        DryRun::Client => return Ok(()),
        DryRun::Server => "?dryRun=All",
        DryRun::None => "",
    };
    let written = match stored {
        None => {
            api.send(
                Method::POST,
                &(Kind::POLICY.collection("") + options),
                Some(&spec.manifest(name)),
            )
            .await
        }
        Some(stored) => {
            let patch = json!([
                {"op": "add", "path": "/metadata/resourceVersion", "value": stored.meta.resource_version},
                {"op": "add", "path": "/spec", "value": spec},
            ]);
            api.send(Method::PATCH, &(Kind::POLICY.named(name) + options), Some(&patch)).await
        }
    };
    ensure!(
        !written.as_ref().is_err_and(|error| error.is(409)),
        "someone has changed policy {name} meanwhile: run this again"
    );
    written.map(drop).map_err(without_crd)
}

async fn list(args: &Args, connection: &Connection) -> Result<Exit> {
    ensure!(
        args.namespaces.len() <= 1,
        "without a NAME, -n says whose limits to show: give one namespace"
    );
    let api = connection.connect().await?;
    let namespace = own_namespace(args.namespaces.first().map(String::as_str), &api)?;
    let scene = async { Ok(Scene::read(&api).await?) };
    let (policies, labels, scene) =
        tokio::try_join!(policies(&api), labels_of(&api, &namespace), scene)?;
    let inventory = scene.inventory();
    let mut listed = Offers { namespace, offers: Vec::new(), incomplete: Vec::new() };
    for policy in &policies {
        let name = policy.meta.name.clone();
        let spec = match &policy.spec {
            Ok(spec) => spec,
            Err(why) => {
                listed.incomplete.push(format!("policy {name}: {why}"));
                continue;
            }
        };
        let mut used = None;
        if policy.offered_to(&listed.namespace, &labels).is_some() {
            let tenancy = Tenancy { namespace: listed.namespace.clone(), policy: name.clone() };
            let standing = scene.standing(&api, tenancy, spec).await?;
            used = Some(scene.desk(&inventory, &standing).allowance());
        }
        let pool: Vec<_> = scene.nodes.iter().filter(|node| spec.has_in_its_pool(node)).collect();
        listed.offers.push(Terms { name, pool: Pool::of(&pool), spec: spec.clone(), used });
    }
    if let Err(off) = check_turned_on(&api).await {
        terminal::warn(&format!("Nothing can be booked, since {off}."));
    }
    render::emit(args.output.format, &listed)?;
    Ok(Exit::unknown_if(!listed.incomplete.is_empty()))
}
