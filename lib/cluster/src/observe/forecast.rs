//! What the stored drains will do with one pod. It lists nobody else's, so a tenant can ask.

use super::{Depth, Inquiry, Source};
use crate::Api;
use reserve_model::{
    admission::Index,
    allocate::Target,
    drain::Timetable,
    k8s::{Node, Pod},
    pods::Residents,
    reservation::{Reservation, Spec},
    status::answer::{Forecast, claimants},
};

/// Up to the first that evicts it.
pub async fn forecasts(api: &Api, index: &Index, pod: &Pod) -> Vec<Forecast> {
    let mut forecasts = Forecast::of_requeues(pod, index);
    let Some(node) = index.node(&pod.spec.node_name) else { return forecasts };
    let now = api.second();
    for (reservation, spec) in claimants(pod, node, index, now) {
        let first_eviction = forecasts.iter().filter_map(|it| it.leave.evict_at).min();
        let hold = spec.window(now).and_then(|window| window.hold_from);
        let comes_too_late = first_eviction.is_some() && first_eviction <= hold;
        if spec.drain.is_some() && !comes_too_late {
            forecasts.extend(forecast(api, index, reservation, pod, node).await);
        }
    }
    forecasts
}

async fn forecast(
    api: &Api,
    index: &Index,
    reservation: &Reservation,
    pod: &Pod,
    node: &Node,
) -> Option<Forecast> {
    let now = api.second();
    let target = Target {
        reservations: index.reservations().clone(),
        reservation: Some(reservation.clone()),
        ..Target::default()
    };
    let all_nodes = index.nodes().map(|node| Node::clone(node)).collect();
    let target = target.split(all_nodes, &[node.name().to_string()].into());
    let mut residents = Residents::default();
    residents.expect(node.name());
    residents.add(pod.clone(), now);
    let source = Source::Live(api.clone());
    let requeues_jobs = reservation.readable().is_some_and(Spec::requeues_jobs);
    let inquiry = Inquiry { requeues_jobs, ..Inquiry::at(Depth::Loss) };
    let report = inquiry.examine(&source, &target, residents, Vec::new()).await;
    let (_, examined) = report.blocking().next()?;

    // A window that was given up evicts nobody, and the next may.
    let end = reservation.readable()?.window(now)?.end;
    let from = if reservation.is_given_up(now) { end? } else { now };
    let this_window = Timetable::of(reservation, from)?;
    let mut leave = this_window.leave(examined, node)?;
    // One that came too late for this window of a series is there in time for the next.
    if leave.evict_at.is_none() {
        let next_window = this_window.window.end.and_then(|end| Timetable::of(reservation, end));
        let later = next_window.and_then(|timetable| timetable.leave(examined, node));
        leave = later.filter(|later| later.evict_at.is_some()).unwrap_or(leave);
    }
    // The list of namespaces only names owners, and a tenant may not read it.
    let is_certain = report.incomplete.iter().all(|what| what.starts_with("namespaces"));
    Some(Forecast { reservation: reservation.name().into(), leave, is_certain })
}
