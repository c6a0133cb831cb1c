//! `verify`.

mod gpus;
pub mod probe_pod;

use crate::{
    args::{Connection, Nodes, ReportOutput, TimedRoute, file},
    command::Exit,
    render::{self, verify::Verification},
};
use anyhow::Result;
use reserve_cluster::observe::Source;
use reserve_model::{
    gpu::{self, NodeVerdict, Verdict},
    hold::NodeState,
};
use std::path::PathBuf;

#[derive(clap::Args)]
#[command(group(clap::ArgGroup::new("which").required(true).multiple(true).args(["name", "nodes", "nodes_from", "selector", "smi_xml"])))]
pub struct Args {
    /// A reservation, whose nodes are meant
    name: Option<String>,
    #[command(flatten)]
    nodes: Nodes,
    /// Judge a saved `nvidia-smi -q -x` alone, with no cluster
    #[arg(long, value_name = "FILE", conflicts_with_all = ["name", "nodes", "nodes_from", "selector", "probe"])]
    smi_xml: Option<PathBuf>,
    #[command(flatten)]
    output: ReportOutput,
    #[command(flatten)]
    check: TimedRoute,
}

pub async fn run(args: Args, connection: &Connection) -> Result<Exit> {
    let nodes = match &args.smi_xml {
        Some(path) => {
            let name = path
                .file_name()
                .map_or_else(|| file::title(path), |name| name.to_string_lossy().into());
            // A capture that is too large is bad evidence, where a missing one is a slip.
            let xml = match file::read_lossy(path, gpu::probe::MAX_BYTES as u64) {
                Err(error) if error.downcast_ref::<std::io::Error>().is_some() => {
                    return Err(error);
                }
                xml => xml,
            };
            let allowed = args.check.route.allowances()?;
            vec![xml.map_or_else(
                |why| NodeVerdict::unknown(&name, format!("{why:#}")),
                |xml| gpu::judge_capture(&name, &xml, &allowed),
            )]
        }
        None => {
            let (choice, api) = (args.nodes.choice()?, connection.connect().await?);
            let target =
                Source::Live(api.clone()).target(args.name.as_deref(), choice.as_ref()).await?;
            let mut verdicts =
                args.check.route.verify(&api, &target.nodes, &args.check.timeout, false).await?;
            let missing = target.members.iter().filter(|member| member.state == NodeState::Missing);
            verdicts.extend(missing.map(|member| {
                NodeVerdict::unknown(&member.name, "it is not in the cluster".into())
            }));
            verdicts
        }
    };
    let verification = Verification { nodes };
    render::emit(args.output.format, &verification)?;
    Ok(Exit::of(verification.count(Verdict::Busy) > 0, verification.count(Verdict::Unknown) > 0))
}
