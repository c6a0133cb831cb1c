//! `status`.

use crate::{
    Exit,
    args::{Connection, ReportOutput, reservation_name},
    cluster::{self, Source, Target, pods},
    render::{
        self,
        status::{NodeStanding, Standing, Status},
    },
};
use anyhow::Result;
use reserve_model::{
    blockers::blocks,
    k8s::{Named, Node},
    standing::{self, Phase, State},
};
use reserve_sync::Kind;
use std::collections::HashMap;

#[derive(clap::Args)]
pub struct Args {
    /// One reservation [default: all]
    name: Option<String>,
    #[command(flatten)]
    output: ReportOutput,
}

pub async fn run(args: Args, connection: &Connection) -> Result<Exit> {
    let name = args.name.as_deref().map(reservation_name).transpose()?;
    let api = connection.connect().await?;
    let nodes: Vec<Node> = api.list(&Kind::NODE.all()).await?;
    let (catalog, now) = (api.catalog().await?, api.second());
    let mut members = standing::members(&nodes, &catalog, now);
    if let Some(name) = name {
        members.retain(|other, _| other == name);
        if members.is_empty() {
            cluster::find(&catalog, name, &nodes)?;
        }
    }

    let mut incomplete = Vec::new();
    let present = members
        .values()
        .flatten()
        .filter(|member| member.present)
        .map(|member| member.name.clone())
        .collect();
    let residents = pods::residents(
        &Source::Live(api.clone()),
        &Target::default().split(nodes, &present),
        false,
        &mut incomplete,
    )
    .await;
    let mut namespaces = HashMap::new();
    if catalog.reads_namespace_labels() {
        let listed: Vec<Named> = api
            .list(&Kind::NAMESPACE.all())
            .await
            .map_err(|error| incomplete.push(format!("namespaces: {error}")))
            .unwrap_or_default();
        namespaces.extend(listed.into_iter().map(|each| (each.meta.name.clone(), each)));
    }

    let mut reservations = Vec::new();
    for (name, mut members) in members {
        let reservation = catalog.get(&name);
        let spec = reservation.and_then(|each| each.spec.as_ref().ok());
        let mut strangers = Vec::new();
        for member in &mut members {
            let pods = residents
                .on(&member.name)
                .filter(|_| spec.is_some_and(|spec| !spec.has_ended(now)));
            let blocking = pods.map(|pods| {
                pods.iter()
                    .filter(|pod| blocks(pod, reservation, namespaces.get(&pod.meta.namespace)))
            });
            let paths: Option<Vec<_>> =
                blocking.map(|pods| pods.map(|pod| pod.meta.path()).collect());
            spec.zip(paths.as_ref())
                .into_iter()
                .for_each(|(spec, paths)| member.count(spec.mode, paths.len()));
            strangers.push(paths);
        }
        reservations.push(Standing {
            phase: standing::phase(reservation, &members, now),
            next: standing::next_command(&name, reservation, &members, now)
                .map(|command| connection.aimed(command)),
            spec: spec.cloned(),
            problem: reservation.and_then(|each| each.spec.clone().err()),
            days_left: spec.and_then(|spec| spec.empty_by).map(|by| standing::days_left(by, now)),
            notified_at: reservation.and_then(|each| each.status.notified_at),
            nodes: members
                .into_iter()
                .zip(strangers)
                .map(|(member, strangers)| NodeStanding { member, strangers })
                .collect(),
            name,
        });
    }
    let any = |phase, state| {
        reservations.iter().any(|each| {
            each.phase == phase || each.nodes.iter().any(|node| node.member.state == state)
        })
    };
    let exit = Exit::of(
        any(Phase::Overdue, State::Drifted),
        any(Phase::Unreadable, State::Missing) || !incomplete.is_empty(),
    );
    render::emit(args.output.format, &Status { observed_at: now, reservations, incomplete })?;
    Ok(exit)
}
