//! `status`.

use crate::{
    Exit,
    args::{Connection, ReportOutput, reservation_name},
    cluster::{self, Source, Target, install, pods, stuck::stuck},
    render::{
        self,
        status::{NodeStatus, ReservationStatus, Status},
    },
};
use anyhow::Result;
use reserve_cluster::Kind;
use reserve_model::{
    admission::{Index, Stuck},
    hold::NodeState,
    k8s::{Named, Node},
    pods::blocks,
    status::{self, Phase},
};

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
    let (reservations, now) = (api.reservations().await?, api.second());
    let mut members = reserve_model::hold::members(&nodes, &reservations, now);
    if let Some(name) = name {
        members.retain(|other, _| other == name);
        if members.is_empty() {
            cluster::find(&reservations, name, &nodes)?;
        }
    }

    let (mut incomplete, mut unread) = (Vec::new(), Vec::new());
    let webhook = install::webhook(&api).await.ok().flatten();
    let mut index = Index::new(webhook.map(|webhook| webhook.exemptions()).unwrap_or_default());
    nodes.iter().for_each(|node| _ = index.set_node(node.name(), Some(node.clone())));
    index.set_reservations(reservations.clone());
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

    if reservations.reads_namespace_labels() {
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

    let mut statuses = Vec::new();
    for (name, mut members) in members {
        let reservation = reservations.get(&name);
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
        statuses.push(ReservationStatus {
            phase: status::phase(reservation, &members, now),
            next: status::next_command(&name, reservation, &members, now)
                .map(|command| connection.aimed(command)),
            advice: status::advice(&name, reservation, &members),
            stuck_pods: stuck
                .pinned(&name, &index)
                .into_iter()
                .chain(stuck.outlived(|ended| ended == name))
                .collect(),
            spec: spec.cloned(),
            problem: reservation.and_then(|each| each.spec.clone().err()),
            days_left: spec.and_then(|spec| spec.empty_by).map(|by| status::days_left(by, now)),
            notified_at: reservation.and_then(|each| each.status.notified_at),
            nodes: members
                .into_iter()
                .zip(strangers)
                .map(|(member, strangers)| NodeStatus { member, strangers })
                .collect(),
            name,
        });
    }
    let any = |phase, state| {
        statuses.iter().any(|each| {
            each.phase == phase || each.nodes.iter().any(|node| node.member.state == state)
        })
    };
    let exit = Exit::of(
        any(Phase::Overdue, NodeState::Drifted),
        any(Phase::Unreadable, NodeState::Missing) || !incomplete.is_empty(),
    );
    unread.iter().filter(|_| !statuses.is_empty()).for_each(|note| render::terminal::warn(note));
    render::emit(
        args.output.format,
        &Status { observed_at: now, reservations: statuses, incomplete },
    )?;
    Ok(exit)
}
