//! The sentences with which `explain` begins: where a pod runs, when it has to go, or why it waits.

use crate::{
    admission::{Explanation, Fit, Index, Lack},
    k8s::{Node, Pod, kueue::Workload},
    pods::{Leave, role_with},
    queue::Holder,
    reservation::{Reservation, Spec},
    text,
};
use jiff::Timestamp;
use serde::Serialize;

const NONE_IS_OPEN: &str = "no node that it could use is open";

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Answer {
    pub verdict: String,
    /// When a stored drain will evict it.
    pub evict_at: Option<Timestamp>,
    #[serde(flatten)]
    pub explanation: Explanation,
}

/// What one reservation's stored drain will do with the pod.
pub struct Forecast {
    pub reservation: String,
    pub leave: Leave,
    /// False if something that could spare the pod could not be read.
    pub is_certain: bool,
}

impl Forecast {
    /// What `pod` has been told by drains of other nodes, on which its job has a pod too.
    pub fn of_requeues(pod: &Pod, index: &Index) -> Vec<Self> {
        let node = index.node(&pod.spec.node_name);
        let mut forecasts = Vec::new();
        for (reservation, _) in index.reservations().specs().filter(|(_, it)| it.requeues_jobs()) {
            if node.is_some_and(|node| reservation.selects(node)) {
                continue;
            }
            let told = reservation.status.told.iter();
            for told in told.filter(|told| told.evicts && told.pods.contains(&pod.meta.uid)) {
                let leave =
                    Leave { told_at: Some(told.at), evict_at: Some(told.leave_by), spared: None };
                let reservation = reservation.name().into();
                forecasts.push(Self { reservation, leave, is_certain: true });
            }
        }
        forecasts
    }
}

/// A stored drain that is still to come. The soonest sorts first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Drain<'a> {
    deadline: Timestamp,
    reservation: &'a str,
}

/// All that is known of the pod, beside its [`Explanation`].
pub struct Question<'a> {
    pub pod: &'a Pod,
    /// The message of its condition `PodScheduled`.
    pub schedulers_words: Option<&'a str>,
    /// Its job's, if Kueue holds that back.
    pub workload: Option<&'a Workload>,
    pub forecasts: &'a [Forecast],
    pub index: &'a Index,
    pub now: Timestamp,
}

/// The reservations that have `node`, or will, and to which `pod` is a stranger. The soonest first.
pub fn claimants<'a>(
    pod: &Pod,
    node: &Node,
    index: &'a Index,
    now: Timestamp,
) -> Vec<(&'a Reservation, &'a Spec)> {
    let is_stranger_to =
        |spec| role_with(pod, Some(spec), &index.namespaces, index.kube_schedulers()).blocks();
    let mut found: Vec<_> = index.reservations().selecting(node).collect();
    found.retain(|(_, spec)| !spec.has_ended(now) && !spec.spares(node) && is_stranger_to(*spec));
    // One that has given up its only window will not have the node at all.
    found.retain(|(each, spec)| !each.is_given_up(now) || spec.windows(now).nth(1).is_some());
    found.sort_by_key(|(each, spec)| each.deadline(now).unwrap_or(spec.first_moment(now)));
    found
}

fn names(explanation: &Explanation, is_meant: impl Fn(&Fit) -> bool) -> Option<String> {
    let meant = explanation.reservations.iter().filter(|fit| is_meant(fit));
    text::listed(meant.map(|fit| &fit.name), 3)
}

/// The reservations that keep the pod off nodes on which it could otherwise run.
fn in_the_way(explanation: &Explanation) -> Option<String> {
    names(explanation, |fit| fit.has_a_node_for_it && fit.kept_off_by.iter().any(|it| it.ours))
}

/// The scheduler's message, without its account of preemption, which says the same again.
fn gist(message: &str) -> String {
    let before_preemption = message.split(" preemption:").next().unwrap_or(message);
    let cause = before_preemption.trim().trim_end_matches(" no new claims to deallocate,");
    with_taints_summed(cause.trim_end_matches('.'))
}

/// Older schedulers have a clause for each taint, and so for each reservation. Newer ones sum them.
fn with_taints_summed(message: &str) -> String {
    const MOST_NAMED: usize = 2;
    let Some((lead, causes)) = message.split_once(": ") else { return message.into() };
    let tainted_nodes =
        |cause: &str| cause.split_once(" node(s) had untolerated taint {")?.0.parse::<u32>().ok();
    let (of_taints, others): (Vec<_>, Vec<_>) =
        causes.split(", ").partition(|cause| tainted_nodes(cause).is_some());
    if of_taints.len() <= MOST_NAMED {
        return message.into();
    }
    let nodes: u64 = of_taints.into_iter().filter_map(tainted_nodes).map(u64::from).sum();
    let summed = format!("{nodes} node(s) had untolerated taint(s)");
    format!("{lead}: {}", text::join([summed.as_str()].into_iter().chain(others), ", "))
}

impl Question<'_> {
    pub fn answer(&self, explanation: Explanation) -> Answer {
        let verdict = format!("{} {}", explanation.subject, self.predicate(&explanation));
        let evict_at = self.first_eviction().map(|(time, _)| time);
        Answer { verdict, evict_at, explanation }
    }

    /// The verdict, but for the name with which it begins.
    fn predicate(&self, explanation: &Explanation) -> String {
        let is_a_template = self.pod.meta.uid.is_empty();
        if is_a_template && explanation.denial.is_some() {
            return "would be refused, and so runs nowhere.".into();
        }
        if let Some(workload) = self.workload.filter(|it| it.is_waiting()) {
            return self.why_kueue_holds_it(workload);
        }
        if is_a_template {
            return self.where_it_can_run(explanation);
        }
        match (&explanation.node, self.pod.is_finished()) {
            (Some(node), true) => format!("has finished, on {node}."),
            (Some(node), false) => format!("runs on {node}. {}", self.fate(node)),
            (None, true) => "has finished, and never had a node.".into(),
            (None, false) => self.why_it_waits(explanation),
        }
    }

    fn why_kueue_holds_it(&self, workload: &Workload) -> String {
        let waits = format!("waits in Kueue's queue {}", workload.spec.queue_name);
        let reservations = self.index.reservations().iter();
        let holders: Vec<_> =
            reservations.filter_map(|it| Holder::of(it, self.index, self.now)).collect();
        if let Some(holder) = holders.iter().find(|it| it.misdirected(workload).is_some()) {
            return format!(
                "{waits}, while the nodes of reservation {} have room for it. {}",
                holder.reservation.name(),
                holder.way_into_the_queue()
            );
        }
        let own = holders.iter().find(|holder| holder.has_in_its_queue(workload));
        if own.is_some_and(|holder| holder.reservation.is_given_up(self.now)) {
            return format!("{waits}, whose window was given up since nobody came. Resume it.");
        }
        if let Some(Holder { spec, .. }) = own.filter(|it| !it.spec.is_open(self.now)) {
            if spec.has_ended(self.now) {
                return format!("{waits}, whose reservation has ended. Send it to another queue.");
            }
            let start = text::moment(spec.first_moment(self.now));
            return format!("{waits}, until that reservation's window starts at {start}.");
        }
        match workload.why_it_waits() {
            Some(words) => format!("{waits}, and Kueue says: {words}."),
            None => format!("{waits}."),
        }
    }

    fn first_eviction(&self) -> Option<(Timestamp, &Forecast)> {
        let evictions = self.forecasts.iter().filter_map(|it| Some((it.leave.evict_at?, it)));
        evictions.min_by_key(|(time, _)| *time)
    }

    fn fate(&self, node: &str) -> String {
        if let Some((time, Forecast { reservation, is_certain, .. })) = self.first_eviction() {
            let doubt = if *is_certain { "" } else { ", as far as could be read" };
            let time = text::moment(time);
            return format!("The stored drain of {reservation} will evict it at {time}{doubt}.");
        }
        let claimants =
            self.index.node(node).map(|it| claimants(self.pod, it, self.index, self.now));
        let Some(&(first, spec)) = claimants.unwrap_or_default().first() else {
            return "No stored drain would evict it.".into();
        };
        let name = first.name();
        let when = match spec.first_moment(self.now) {
            start if start > self.now => format!("from {}", text::moment(start)),
            _ => "now".into(),
        };
        let forecast = self.forecasts.iter().find(|forecast| forecast.reservation == name);
        let why = forecast.and_then(|forecast| forecast.leave.spared.as_ref());
        let why = why.map(|why| format!(", since {why}")).unwrap_or_default();
        format!("Reservation {name} has that node {when}, and will not evict it{why}.")
    }

    fn where_it_can_run(&self, explanation: &Explanation) -> String {
        let nodes = match &explanation.node {
            Some(named) => std::slice::from_ref(named),
            None => &explanation.reachable[..],
        };
        let Some(listed) = text::listed(nodes, 3) else {
            return match in_the_way(explanation) {
                Some(names) => format!("cannot run now, since {NONE_IS_OPEN}: see {names}."),
                None => "can run on no node that the cluster has now.".into(),
            };
        };
        let count = text::count(nodes.len(), "node");
        let threat =
            self.first_drain_on(nodes).unwrap_or("No stored drain would evict it there.".into());
        format!("can run on {count}, given room: {listed}. {threat}")
    }

    fn first_drain_on(&self, nodes: &[String]) -> Option<String> {
        let nodes = nodes.iter().filter_map(|name| self.index.node(name));
        let drains: Vec<_> =
            nodes.filter_map(|node| Some((self.next_drain_on(node)?, node.name()))).collect();
        let first = drains.iter().map(|(drain, _)| *drain).min()?;
        let drained = drains.iter().filter(|(drain, _)| *drain == first).map(|(_, node)| node);
        Some(format!(
            "On {}, the stored drain of {} may evict it by {}.",
            text::some(drained, 3),
            first.reservation,
            text::moment(first.deadline)
        ))
    }

    /// Which consents its pods would need is known only once they exist, so those are left aside.
    fn next_drain_on(&self, node: &Node) -> Option<Drain<'_>> {
        let namespace = &self.pod.meta.namespace;
        let mut drains = Vec::new();
        for (reservation, spec) in claimants(self.pod, node, self.index, self.now) {
            if !spec.drain.as_ref().is_some_and(|drain| drain.is_for(namespace)) {
                continue;
            }
            let deadline = reservation.deadline(self.now).filter(|time| *time > self.now);
            drains.extend(
                deadline.map(|deadline| Drain { deadline, reservation: reservation.name() }),
            );
        }
        drains.into_iter().min()
    }

    fn why_it_waits(&self, explanation: &Explanation) -> String {
        if let Some(cause) = self.our_cause(explanation) {
            return format!("waits, since {cause}.");
        }
        let waits = match self.schedulers_words {
            Some(words) => format!("waits, and the scheduler says: {}.", gist(words)),
            None => "waits, and no scheduler has said why yet.".into(),
        };
        match self.next_own_window(explanation) {
            Some((start, name)) => {
                format!("{waits} Its window of reservation {name} starts {}.", text::moment(start))
            }
            None => waits,
        }
    }

    fn our_cause(&self, explanation: &Explanation) -> Option<String> {
        Some(match self.index.diagnose(self.pod, self.now) {
            Some(Lack::Ended(name)) => {
                format!("it requires the nodes of reservation {name}, which has ended")
            }
            Some(Lack::Pinned(name)) => {
                format!("it can run only on nodes of reservation {name}, which does not admit it")
            }
            Some(Lack::Tolerations(_) | Lack::Deferred | Lack::Unsteered) => format!(
                "it lacks the toleration for the nodes of {}",
                names(explanation, |fit| fit.admitted || fit.borrower)?
            ),
            None if explanation.reachable.is_empty() => {
                format!("{NONE_IS_OPEN}: see {}", in_the_way(explanation)?)
            }
            None => return None,
        })
    }

    /// `None` while one of its windows is open, since it then does not wait for another.
    fn next_own_window<'e>(&self, explanation: &'e Explanation) -> Option<(Timestamp, &'e str)> {
        let own = explanation.reservations.iter().filter(|fit| fit.admitted);
        let (start, name) =
            own.filter_map(|fit| Some((fit.window?.start, fit.name.as_str()))).min()?;
        start.filter(|start| *start > self.now).map(|start| (start, name))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_older_schedulers_clauses_for_many_taints_become_one() {
        let taint = |name| format!("2 node(s) had untolerated taint {{reserved: {name}}}");
        let message =
            |causes: String| format!("0/7 nodes are available: {causes}, 1 Insufficient cpu");
        let many = message(text::join(["a", "b", "c"].map(taint), ", "));
        assert_eq!(gist(&many), message("6 node(s) had untolerated taint(s)".into()));
        assert_eq!(gist(&message(taint("a"))), message(taint("a")));
    }
}
