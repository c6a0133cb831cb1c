//! Who is on the nodes that `status` shows.

use crate::render::status::{Blocker, Lent, NodeStatus, ReservationStatus};
use reserve_cluster::{
    Api,
    observe::{self, Depth, Freshness, Inquiry, Source},
};
use reserve_model::{
    admission::Index,
    allocate::Target,
    drain::Timetable,
    hold::{NodeStanding, NodeState},
    k8s::{Node, Pod},
    pods::{Finding, Report, Residents, Role, Size, Waiting, role_with},
    reservation::Spec,
};
use std::collections::{BTreeMap, HashSet};

pub struct Pods {
    api: Api,
    target: Target,
    residents: Residents,
    incomplete: Vec<String>,
}

impl Pods {
    /// Reads the pods of every member, and gives `index` the namespaces that its rules need.
    pub async fn read(
        api: &Api,
        nodes: &[Node],
        members: &BTreeMap<String, Vec<NodeStanding>>,
        index: &mut Index,
    ) -> Self {
        let names: HashSet<_> = members.values().flatten().map(|member| &member.name).collect();
        let target = Target { reservations: index.reservations().clone(), ..Target::default() };
        let target = target.split(nodes.to_vec(), &names.into_iter().cloned().collect());
        let mut incomplete = Vec::new();
        let source = Source::Live(api.clone());
        let residents =
            observe::residents(&source, &target, Freshness::Recent, &mut incomplete).await;
        match api.namespaces_for(&target.reservations).await {
            Ok(namespaces) => index.namespaces = namespaces,
            Err(error) => incomplete.push(format!("namespaces: {error}")),
        }
        Self { api: api.clone(), target, residents, incomplete }
    }

    /// Gives each node its blocking pods, and the reservation its borrowers.
    pub async fn count(&mut self, status: &mut ReservationStatus, index: &Index) {
        let Some(spec) = &status.spec else { return };
        let reservation = self.target.reservations.get(&status.name);
        let waiting = self.api.waiting(reservation).await.unwrap_or_else(|error| {
            self.incomplete.push(format!("Pending pods: {error}"));
            Waiting::default()
        });
        let role =
            |pod: &Pod| role_with(pod, Some(spec), &index.namespaces, index.kube_schedulers());
        let has_ended = status.window.is_none();
        let mut lent = Lent::default();
        for NodeStatus { member, strangers, .. } in &mut status.nodes {
            let Some(pods) = self.residents.on(&member.name).filter(|_| !has_ended) else {
                continue;
            };
            if member.state == NodeState::Held {
                let borrowers = pods.iter().filter(|pod| role(pod) == Role::Borrower);
                borrowers.for_each(|pod| add_borrower(&mut lent, pod, &waiting));
            }
            let blocking = pods.iter().filter(|pod| waiting.is_blocked_by(pod, role(pod)));
            let paths: Vec<_> = blocking.map(|pod| pod.meta.path()).collect();
            member.count(spec.mode, paths.len());
            *strangers = Some(paths);
        }
        status.lent = (!spec.lend.is_empty() && self.incomplete.is_empty()).then_some(lent);
    }

    /// Says whose each blocking pod is, and what it has been told. Gives what could not be read.
    pub async fn describe(mut self, statuses: &mut [ReservationStatus]) -> Vec<String> {
        let nodes = statuses.iter().flat_map(|each| &each.nodes);
        if nodes.flat_map(|node| &node.strangers).all(Vec::is_empty) {
            return self.incomplete;
        }
        let evicts = statuses.iter().flat_map(|each| &each.spec).any(|spec| spec.drain.is_some());
        let requeues_jobs = statuses.iter().flat_map(|each| &each.spec).any(Spec::requeues_jobs);
        let depth = if evicts { Depth::Loss } else { Depth::People };
        let inquiry = Inquiry { requeues_jobs, ..Inquiry::at(depth) };
        let source = Source::Live(self.api);
        let report = inquiry.examine(&source, &self.target, self.residents, Vec::new()).await;
        for status in statuses {
            describe_blockers(status, &self.target, &report);
        }
        // Without a drain, what is missing could only have named a contact.
        if evicts {
            self.incomplete.extend(report.incomplete);
        }
        self.incomplete
    }
}

fn add_borrower(lent: &mut Lent, pod: &Pod, waiting: &Waiting) {
    lent.pods.push(pod.meta.path());
    lent.size = lent.size.plus(Size::in_use_by(pod));
    if let Some(admitted) = waiting.behind(pod) {
        lent.keeps_waiting = Some(admitted.into());
    }
}

/// `report` is of the target's nodes, in the same order.
fn describe_blockers(status: &mut ReservationStatus, target: &Target, report: &Report) {
    let reservation = target.reservations.get(&status.name);
    let timetable = reservation.and_then(|each| Timetable::of(each, report.observed_at));
    for NodeStatus { member, strangers, pods } in &mut status.nodes {
        let position = target.nodes.binary_search_by(|node| node.name().cmp(&member.name));
        let (Ok(position), Some(strangers)) = (position, strangers) else { continue };
        for pod in report.nodes[position].blocking().filter(|it| strangers.contains(&it.path())) {
            // The report is for no one reservation, so it does not know who borrows from this one.
            let mut pod = pod.clone();
            if status.lent.as_ref().is_some_and(|lent| lent.pods.contains(&pod.path())) {
                pod.findings.push(Finding::Borrower { keeps_waiting: None });
            }
            let leave = timetable.as_ref().and_then(|it| it.leave(&pod, &target.nodes[position]));
            pods.push(Blocker { pod: pod.path(), contact: pod.contact, leave });
        }
    }
}
