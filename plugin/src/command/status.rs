//! `status`.

use crate::{
    args::{Connection, ReportOutput, reservation_name},
    command::Exit,
    render::{
        self,
        status::{NodeStatus, ReservationStatus, Status},
    },
};
use anyhow::Result;
use reserve_cluster::{
    Kind, installation,
    observe::{self, Source},
};
use reserve_model::{
    admission::{Index, Stuck},
    allocate::Target,
    hold::NodeState,
    k8s::Node,
    pods::role,
    status::{self, After, Phase, next_command},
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
            reservations.find(name, &nodes)?;
        }
    }

    let mut incomplete = Vec::new();
    let webhook = installation::webhook(&api).await.ok().flatten();
    let exemptions = webhook.map(|webhook| webhook.exemptions()).unwrap_or_default();
    let mut index = Index::of(exemptions, &nodes, reservations.clone(), Default::default());
    let present = members
        .values()
        .flatten()
        .filter(|member| member.present)
        .map(|member| member.name.clone())
        .collect();
    let target = Target::default().split(nodes, &present);
    let residents =
        observe::residents(&Source::Live(api.clone()), &target, false, &mut incomplete).await;
    match api.namespaces_for(&reservations).await {
        Ok(namespaces) => index.namespaces = namespaces,
        Err(error) => incomplete.push(format!("namespaces: {error}")),
    }
    let (stuck, unread) =
        observe::stuck(&api, &index).await.unwrap_or_else(|error| (Stuck::default(), Some(error)));

    let mut statuses = Vec::new();
    for (name, mut members) in members {
        let reservation = reservations.get(&name);
        let spec = reservation.and_then(|each| each.readable());
        let mut strangers = Vec::new();
        for member in &mut members {
            let pods = residents
                .on(&member.name)
                .filter(|_| spec.is_some_and(|spec| !spec.has_ended(now)));
            let blocking = pods
                .map(|pods| pods.iter().filter(|pod| role(pod, spec, &index.namespaces).blocks()));
            let paths: Option<Vec<_>> =
                blocking.map(|pods| pods.map(|pod| pod.meta.path()).collect());
            spec.zip(paths.as_ref())
                .into_iter()
                .for_each(|(spec, paths)| member.count(spec.mode, paths.len()));
            strangers.push(paths);
        }
        statuses.push(ReservationStatus {
            phase: status::phase(reservation, &members, now),
            next: next_command(&name, reservation, After::Looking(&members, now))
                .map(|command| connection.aimed(command)),
            advice: reserve_model::hold::advice(reservation, &members),
            stuck_pods: stuck
                .pinned(&name, &index)
                .into_iter()
                .chain(stuck.outlived(|ended| ended == name))
                .collect(),
            spec: spec.cloned(),
            problem: reservation.and_then(|each| each.spec.clone().err()),
            days_left: spec.and_then(|spec| spec.deadline()).map(|by| status::days_left(by, now)),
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
    if let Some(error) = unread.filter(|_| !statuses.is_empty()) {
        render::terminal::warn(&format!("Pods that were turned away are not all shown: {error}"));
    }
    render::emit(
        args.output.format,
        &Status { observed_at: now, reservations: statuses, incomplete },
    )?;
    Ok(exit)
}
