//! `taint`.

use super::reserve;
use crate::{
    args::{Connection, Pull, ReserveFlags, each, given, length, trimmed},
    command::Exit,
};
use anyhow::{Result, ensure};
use reserve_model::{edit::Edit, reservation::CloseWith};

#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    /// With -l, and --count or --gpus: have the controller replace a node that fails
    #[arg(long, conflicts_with = "close", display_order = 6)]
    replace_failed: bool,
    #[command(flatten)]
    common: ReserveFlags,
    /// Admit nobody: close the nodes with the taint nodereserve.dev/closed
    #[arg(long, help_heading = WHO, conflicts_with_all = ["namespaces", "all_namespaces", "workloads", "pod_selector", "service_accounts", "taints", "placement", "helpers"])]
    close: bool,
    /// Admit pods of these namespaces. A trailing * matches any ending
    #[arg(short, long = "namespace", value_name = "NS,..", value_delimiter = ',', help_heading = WHO)]
    namespaces: Vec<String>,
    /// Admit pods of every namespace
    #[arg(short = 'A', long, conflicts_with = "namespaces", help_heading = WHO)]
    all_namespaces: bool,
    /// Admit these namespaces too
    #[arg(long, value_name = "NS,..", value_delimiter = ',', help_heading = WHO, conflicts_with_all = ["close", "namespaces", "all_namespaces"])]
    add_namespace: Vec<String>,
    /// No longer admit these. Their running pods stay, as strangers
    #[arg(long, value_name = "NS,..", value_delimiter = ',', help_heading = WHO, conflicts_with_all = ["close", "namespaces", "all_namespaces"])]
    remove_namespace: Vec<String>,
    /// Also let in these namespaces' pods, which follow admitted ones to their node: storage and GPU helpers. It adds; '' takes all back
    #[arg(long, value_name = "NS,..", value_delimiter = ',', help_heading = WHO)]
    helpers: Vec<String>,
    /// Lend the nodes, while they are idle, to these namespaces' pods of the class nodereserve-borrower. '' ends it
    #[arg(long, value_name = "NS,..", value_delimiter = ',', help_heading = WHO, conflicts_with = "close")]
    lend: Vec<String>,
    /// Only these kinds of pod: spark-executor, spark-driver, dask-worker, dask-scheduler, ray-worker, ray-head, notebook, gpu
    #[arg(long = "for", value_name = "PRESET,..", value_delimiter = ',', help_heading = WHO)]
    workloads: Vec<String>,
    /// Only pods with these labels
    #[arg(long, value_name = "SELECTOR", help_heading = WHO)]
    pod_selector: Option<String>,
    /// Only pods that run as these service accounts
    #[arg(long = "service-account", value_name = "NAME,..", value_delimiter = ',', help_heading = WHO)]
    service_accounts: Vec<String>,
    /// Whether admitted pods may, should or must run on the nodes [default: prefer]
    #[arg(long, value_name = "HOW", ignore_case = true, help_heading = WHO)]
    placement: Option<Pull>,
    /// The taint; may be repeated [default: one that only these nodes have, else nodereserve.dev/reserved=NAME]
    #[arg(long = "taint", value_name = "KEY=VALUE:NoSchedule", value_delimiter = ',', help_heading = WHO)]
    taints: Vec<String>,
    /// Who is charged in the ledger, from now on. '' takes it back [default: the one namespace of -n, else the name]
    #[arg(long, value_name = "NAME", display_order = 9)]
    account: Option<String>,
    /// Give a window up if no admitted pod has come for this long. 0 takes it back
    #[arg(long, value_name = "DURATION", help_heading = "When", conflicts_with = "close")]
    no_show: Option<String>,
    /// Take back the window that was given up
    #[arg(long, help_heading = "When")]
    resume: bool,
    /// Give it a queue of its own, in which jobs wait for its window. --queue=false takes that away
    #[arg(long, value_name = "BOOL", help_heading = KUEUE, conflicts_with = "close")]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true", hide_possible_values = true)]
    queue: Option<bool>,
    /// The same, with this Topology of Kueue's, for topology-aware scheduling
    #[arg(long, value_name = "NAME", help_heading = KUEUE, conflicts_with = "close")]
    queue_topology: Option<String>,
}

const KUEUE: &str = "Kueue";
const WHO: &str = "Who is admitted";

pub async fn run(args: Args, connection: &Connection) -> Result<Exit> {
    let edit = Edit {
        close_with: args.close.then_some(CloseWith::Taint),
        namespaces: if args.all_namespaces { vec!["*".into()] } else { trimmed(&args.namespaces) },
        helpers: given(&args.helpers),
        lend: given(&args.lend),
        added_namespaces: trimmed(&args.add_namespace),
        removed_namespaces: trimmed(&args.remove_namespace),
        replace_failed: args.replace_failed,
        account: args.account.map(|name| name.trim().into()),
        queue: args.queue,
        queue_topology: args.queue_topology,
        workloads: each(&args.workloads)?,
        pod_selector: args.pod_selector.as_deref().map(str::parse).transpose()?,
        service_accounts: trimmed(&args.service_accounts),
        taints: each(&args.taints)?,
        placement: args.placement.map(Into::into),
        no_show: length("--no-show", &args.no_show)?,
        resume: args.resume,
        ..args.common.edit()?
    };
    ensure!(
        edit.queue != Some(false) || edit.queue_topology.is_none(),
        "--queue=false takes the queue away, and --queue-topology asks for one: give one of them"
    );
    ensure!(edit.taints.len() <= 16, "a reservation has at most 16 taints: drop some");
    reserve::run(&args.common, &edit, connection).await
}
