//! `handover`.

use crate::{
    args::{Connection, NodeNames, ReportOutput, TimedRoute},
    command::Exit,
    render::{self, handover::Handovers},
};
use anyhow::{Result, ensure};
use reserve_cluster::{
    observe::{Depth, Inquiry, Source},
    store,
};
use reserve_model::{
    allocate::Target,
    hold::NodeState,
    pods::Report,
    reservation::Mode,
    status::{
        After,
        handover::{self, Outcome, SignOff},
        next_command,
    },
};
use serde_json::json;

#[derive(clap::Args)]
pub struct Args {
    /// The reservation
    name: String,
    #[command(flatten)]
    nodes: NodeNames,
    #[command(flatten)]
    output: ReportOutput,
    #[command(flatten)]
    check: TimedRoute,
}

pub async fn run(args: Args, connection: &Connection) -> Result<Exit> {
    let (choice, api) = (args.nodes.choice()?, connection.connect().await?);
    // Evidence from before a Ctrl-Z is not recorded after it.
    let (source, api) = (Source::Live(api.clone()), api.fenced());
    let observe = async || -> Result<(Target, Report)> {
        let target = source.target(Some(&args.name), choice.as_ref()).await?;
        let (reservation, spec) = target.named()?;
        ensure!(
            spec.mode == Mode::Closed,
            "reservation {} is Dedicated, so pods still come to its nodes: close them with `kubectl reserve cordon`",
            reservation.name()
        );
        let report =
            Inquiry { exact: true, ..Inquiry::at(Depth::Count) }.run(&source, &target).await;
        Ok((target, report))
    };
    let (first, report) = observe().await?;
    let is_held = |name: &str| {
        first.members.iter().any(|member| member.name == name && member.state == NodeState::Held)
    };
    let worth_probing = first
        .nodes
        .iter()
        .zip(&report.nodes)
        .filter(|(node, pods)| pods.empty == Some(true) && is_held(node.name()));
    let probed: Vec<_> = worth_probing.map(|(node, _)| node.clone()).collect();
    let verdicts = args.check.route.verify(&api, &probed, &args.check.timeout, true).await?;

    let signer = api.user().await;
    // A probe takes time, and the node must be the same one, closed and empty, at its end too.
    let (target, report) = if probed.is_empty() { (first, report) } else { observe().await? };
    let ((reservation, spec), now) = (target.named()?, api.second());
    let sign_off = |member: &reserve_model::hold::Member| {
        let seen =
            target.nodes.iter().zip(&report.nodes).find(|(node, _)| node.name() == member.name);
        let same =
            seen.filter(|(node, _)| probed.iter().any(|before| before.meta.uid == node.meta.uid));
        let verdict =
            same.and_then(|_| verdicts.iter().find(|verdict| verdict.name == member.name));
        SignOff::judge(spec, member, seen, verdict, (&signer, now))
    };
    let nodes: Vec<_> = target.members.iter().map(sign_off).collect();
    if handover::recorded(reservation.status.handovers.clone(), &nodes)
        != reservation.status.handovers
    {
        store::update_status(
            &api,
            reservation,
            |status| json!({"handovers": handover::recorded(status.handovers, &nodes)}),
        )
        .await?;
    }

    let (name, any) = (reservation.name(), |result| nodes.iter().any(|node| node.result == result));
    let after = After::HandingOver {
        nodes: &nodes,
        blocked: report.blocking().next().is_some(),
        probed: !probed.is_empty(),
    };
    let next = next_command(name, Some(reservation), after)
        .map(|command| args.check.route.add_to(command));
    let exit = Exit::of(any(Outcome::Blocked), any(Outcome::Unknown));
    let next = next.map(|command| connection.aimed(command));
    render::emit(args.output.format, &Handovers { reservation: name.into(), nodes, next })?;
    Ok(exit)
}
