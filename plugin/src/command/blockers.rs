//! `blockers`.

use crate::{
    Exit,
    args::{Connection, Nodes, ReportOutput, each},
    cluster::{
        Source, Target,
        survey::{Depth, Survey},
    },
    render::{self, blockers::Blockers},
};
use reserve_model::reservation::Mode;
use std::path::PathBuf;

#[derive(clap::Args)]
#[command(group(clap::ArgGroup::new("which").required(true).multiple(true).args(["name", "nodes", "nodes_from", "selector", "from"])))]
pub struct Args {
    /// A reservation, whose nodes are meant
    name: Option<String>,
    #[command(flatten)]
    nodes: Nodes,
    /// An annotation or label of pods or namespaces that names their owner; may be repeated
    #[arg(long, value_name = "KEY", value_delimiter = ',')]
    owner_key: Vec<String>,
    /// More pods to report as Protected; may be repeated
    #[arg(long, value_name = "NS[/SELECTOR]")]
    protect: Vec<String>,
    /// Ask the kubelets how many bytes each emptyDir holds
    #[arg(long, conflicts_with = "from")]
    usage: bool,
    /// Read a saved `kubectl get nodes,namespaces,pods,pdb,pv -A -o json` (or yaml), not a cluster
    #[arg(long, value_name = "FILE")]
    from: Option<PathBuf>,
    #[command(flatten)]
    output: ReportOutput,
}

pub async fn run(args: Args, connection: &Connection) -> anyhow::Result<Exit> {
    let choice = args.nodes.choice()?;
    let survey = Survey {
        depth: Depth::Aftermath,
        protect: each(&args.protect)?,
        owner_keys: args.owner_key,
        usage: args.usage,
        exact: false,
    };
    let source = Source::open(args.from.as_deref(), connection).await?;
    let target = Target::resolve(&source, args.name.as_deref(), choice.as_ref()).await?;
    let report = survey.run(&source, &target).await;
    let exit = Exit::of(report.blocking().next().is_some(), !report.incomplete.is_empty());
    let next =
        target.named().ok().filter(|_| args.from.is_none()).and_then(|(reservation, spec)| {
            let name = reservation.name();
            match exit {
                Exit::Blocked
                    if spec.mode == Mode::Closed && reservation.status.notified_at.is_none() =>
                {
                    Some(format!("kubectl reserve notify {name}"))
                }
                Exit::Blocked => Some(format!("kubectl reserve drain {name} --dry-run")),
                Exit::Done if spec.mode == Mode::Closed => {
                    Some(format!("kubectl reserve handover {name}"))
                }
                _ => None,
            }
        });
    let next = next.map(|command| connection.aimed(command));
    render::emit(args.output.format, &Blockers { report, left_out: source.left_out(), next })?;
    Ok(exit)
}
