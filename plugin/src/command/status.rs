//! `status`.

use crate::{
    Exit,
    args::{Connection, ReportOutput, reservation_name},
    cluster::{self, Source, Target, install, pods, stuck::stuck},
    render::{
        self,
        status::{NodeStanding, Standing, Status},
    },
};
use anyhow::Result;
use reserve_model::{
    admission::{Index, Stuck},
    blockers::blocks,
    k8s::{Named, Node},
    standing::{self, Phase, State},
};
use reserve_sync::Kind;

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

    let (mut incomplete, mut unread) = (Vec::new(), Vec::new());
    let webhook = install::webhook(&api).await.ok().flatten();
    let mut index = Index::new(webhook.map(|webhook| webhook.exemptions()).unwrap_or_default());
    nodes.iter().for_each(|node| _ = index.set_node(node.name(), Some(node.clone())));
    index.set_catalog(catalog.clone());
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

    if catalog.reads_namespace_labels() {
        let listed: Vec<Named> = api
            .list(&Kind::NAMESPACE.all())
            .await
            .map_err(|error| incomplete.push(format!("namespaces: {error}")))
            .unwrap_or_default();
        listed
            .into_iter()
            .for_each(|each| _ = index.set_namespace(&each.meta.name.clone(), Some(each)));
    }
    let (stuck, error) =
        stuck(&api, &index).await.unwrap_or_else(|error| (Stuck::default(), Some(error)));
    unread.extend(
        error.map(|error| format!("Pods that were turned away are not all shown: {error}")),
    );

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
                    .filter(|pod| blocks(pod, reservation, index.namespace(&pod.meta.namespace)))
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
            advice: standing::advice(&name, reservation, &members),
            stuck_pods: stuck
                .pinned(&name, &index)
                .into_iter()
                .chain(stuck.outlived(|ended| ended == name))
                .collect(),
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
    unread
        .iter()
        .filter(|_| !reservations.is_empty())
        .for_each(|note| render::terminal::warn(note));
    render::emit(args.output.format, &Status { observed_at: now, reservations, incomplete })?;
    Ok(exit)
}
