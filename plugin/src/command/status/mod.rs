//! `status`.

mod pods;

use crate::{
    args::{Connection, ReportOutput, reservation_name},
    command::{Exit, queues::Jobs},
    render::{
        self,
        status::{NodeStatus, ReservationStatus, Status},
        terminal,
    },
};
use anyhow::Result;
use pods::Pods;
use reserve_cluster::{Api, Error, Kind, installation, observe};
use reserve_model::{
    admission::{Index, Stuck},
    hold::{self, NodeStanding, NodeState},
    reservation::{Reservation, Reservations, lease::Lease},
    status::{self, After, Availability, Phase, Remedy, next_command},
    text::Trouble,
    timeline::Inventory,
};

#[derive(clap::Args)]
pub struct Args {
    /// One reservation [default: all]
    name: Option<String>,
    /// Also exit with 3 if a booking cannot be used in full in the next 7 days, and with 4 if that is unknown
    #[arg(long)]
    check: bool,
    #[command(flatten)]
    output: ReportOutput,
}

pub async fn run(args: Args, connection: &Connection) -> Result<Exit> {
    let name = args.name.as_deref().map(reservation_name).transpose()?;
    let api = connection.connect().await?;
    let nodes = api.nodes().await?;
    let reservations = api.reservations().await?;
    let inventory = Inventory::new(&nodes, &reservations, api.second());
    render::zone::settle(reservations.shared_zone(name));

    let mut members = hold::standings(&nodes, &reservations, inventory.now);
    if let Some(name) = name {
        members.retain(|other, _| other == name);
        if members.is_empty() {
            reservations.find(name, &nodes)?;
        }
    }
    let shown: Reservations =
        members.keys().filter_map(|name| reservations.shared(name)).cloned().collect();

    let webhook = installation::webhook(&api).await.ok().flatten();
    let lease = installation::lease(&api, webhook.as_ref()).await;
    let exemptions = webhook.map(|webhook| webhook.exemptions()).unwrap_or_default();
    let mut index = Index::of(exemptions, &nodes, reservations.clone(), Default::default());
    let mut pods = Pods::read(&api, &nodes, &members, &mut index).await;
    let (stuck, unread) =
        observe::stuck(&api, &index).await.unwrap_or_else(|error| (Stuck::default(), Some(error)));

    let mut statuses = Vec::new();
    for (name, members) in members {
        let mut status = describe(name, members, &inventory);
        pods.count(&mut status, &index).await;
        conclude(&mut status, &inventory, connection);
        status.stuck_pods.extend(stuck.pinned(&status.name, &index));
        status.stuck_pods.extend(stuck.outlived(|ended| ended == status.name));
        statuses.push(status);
    }
    let incomplete = pods.describe(&mut statuses).await;
    let mut warnings = warnings(&shown, &inventory, lease);
    let jobs = Jobs::read(&api).await;
    warnings.extend(shown.iter().flat_map(|each| jobs.troubles(each, &index, &api)));
    let mut status =
        Status { observed_at: inventory.now, reservations: statuses, warnings, incomplete };

    if is_tenant(&api, unread.as_ref()).await {
        fit_to_a_tenant(&mut status);
    } else if !status.reservations.is_empty() {
        if let Some(error) = unread {
            terminal::warn(&format!("Pods that were turned away are not all shown: {error}"));
        }
        if let Some(error) = jobs.unread {
            terminal::warn(&format!("Jobs that wait in Kueue are not shown: {error}"));
        }
    }
    render::emit(args.output.format, &status)?;
    let exit = exit_for(&status);
    Ok(if args.check { exit.max(exit_for_promises(&status)) } else { exit })
}

/// All that can be said without a look at the pods.
fn describe(name: String, members: Vec<NodeStanding>, inventory: &Inventory) -> ReservationStatus {
    let now = inventory.now;
    let reservation = inventory.reservations.get(&name);
    let spec = reservation.and_then(Reservation::readable);
    let without_pods = |member| NodeStatus { member, strangers: None, pods: Vec::new() };
    ReservationStatus {
        name,
        phase: status::phase(reservation, &members, now),
        spec: spec.cloned(),
        problem: reservation.and_then(|each| each.spec.clone().err()),
        available: reservation.and_then(|each| status::availability(each, inventory)),
        days_left: spec.and_then(|spec| spec.empty_by()).map(|by| status::days_left(by, now)),
        notified_at: reservation.and_then(|each| each.status.notified_at),
        window: spec.and_then(|spec| spec.window(now)),
        deadline: reservation.and_then(|each| each.deadline(now)),
        nodes: members.into_iter().map(without_pods).collect(),
        lent: None,
        advice: None,
        stuck_pods: Vec::new(),
        next: None,
    }
}

/// What follows from the states of the nodes, once their pods have been counted.
fn conclude(status: &mut ReservationStatus, inventory: &Inventory, connection: &Connection) {
    let reservation = inventory.reservations.get(&status.name);
    let members: Vec<_> = status.nodes.iter().map(|node| node.member.clone()).collect();
    status.phase = status::phase(reservation, &members, inventory.now);
    status.advice = hold::advice(reservation, &members);
    let next = next_command(&status.name, reservation, After::Looking(&members, inventory.now));
    status.next = match reservation.filter(|_| status.phase == Phase::GivenUp) {
        Some(given_up) => Some(connection.aimed(given_up.command_to_resume())),
        None => next.map(|command| connection.aimed(command)),
    };
    if let Some(remedy) = status.available.as_mut().and_then(|it| it.remedy.as_mut()) {
        remedy.commands = remedy.commands.iter().map(|it| connection.aimed(it)).collect();
    }
}

fn warnings(
    shown: &Reservations,
    inventory: &Inventory,
    lease: Result<Lease, Error>,
) -> Vec<Trouble> {
    let mut warnings: Vec<_> = shown.iter().flat_map(|it| status::outlook(it, inventory)).collect();
    match lease {
        Ok(lease) => warnings.extend(lease.troubles(shown, inventory.now)),
        Err(error) if shown.specs().any(|(_, spec)| spec.is_timed()) => {
            terminal::warn(&format!("Could not tell whether a controller is running: {error}"));
        }
        Err(_) => {}
    }
    warnings
}

/// Whether what could not be read is simply not the caller's to see.
async fn is_tenant(api: &Api, unread: Option<&Error>) -> bool {
    unread.is_some_and(Error::is_forbidden)
        && !api.may("list", Kind::POD, "", "").await.unwrap_or(true)
}

/// A tenant is told what is left out, and of nothing that only an operator can do.
fn fit_to_a_tenant(status: &mut Status) {
    const ASK: &str = "Tell its contact";
    let left_out =
        "pods: listing other people's is forbidden to you, so who is on the nodes is left out";
    status.incomplete = vec![left_out.into()];
    for reservation in &mut status.reservations {
        reservation.next = None;
        reservation.advice = None;
        if let Some(remedy) = reservation.available.as_mut().and_then(|it| it.remedy.as_mut()) {
            *remedy = Remedy::without_command(ASK);
        }
    }
    for warning in &mut status.warnings {
        warning.remedy = format!("{ASK}.");
    }
}

fn exit_for(status: &Status) -> Exit {
    let all = &status.reservations;
    let has_phase = |phase| all.iter().any(|each| each.phase == phase);
    let has_node =
        |state| all.iter().flat_map(|each| &each.nodes).any(|it| it.member.state == state);
    let is_unknown = has_phase(Phase::Unreadable)
        || has_node(NodeState::Missing)
        || !status.incomplete.is_empty();
    Exit::blocked_if(has_phase(Phase::Overdue) || has_node(NodeState::Drifted))
        .max(Exit::unknown_if(is_unknown))
}

fn exit_for_promises(status: &Status) -> Exit {
    let promises = || status.reservations.iter().flat_map(|each| &each.available);
    Exit::blocked_if(promises().any(Availability::is_short))
        .max(Exit::unknown_if(promises().any(Availability::is_unknown)))
}
