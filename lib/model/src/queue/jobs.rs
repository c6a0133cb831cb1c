//! A holder's jobs that will not run: those in another queue, and those that an end strands.

use super::{Readiness, objects::has_queue_in};
use crate::{
    admission::Index,
    k8s::{
        Namespaces, Node, Pod,
        kueue::{PodSet, QUEUE_LABEL, Workload},
    },
    pods::Size,
    reservation::{Mode, Reservation, Spec, later},
    text::{self, Trouble},
};
use jiff::{SignedDuration, Timestamp};

/// A job waits in any queue for a moment, until Kueue has come to it.
const NORMAL_WAIT: SignedDuration = SignedDuration::from_secs(5);
const MOST_NAMED: usize = 5;

/// The warning for a reservation without a queue, on a cluster that has Kueue.
pub fn missing_queue(name: &str, spec: &Spec, now: Timestamp) -> Option<Trouble> {
    if spec.mode == Mode::Closed || spec.queue.is_some() || spec.has_ended(now) {
        return None;
    }
    Some(Trouble {
        detail: format!(
            "This cluster has Kueue, and {name} has no queue, so its holder's queued jobs may wait \
             beside its idle nodes."
        ),
        remedy: how_to_get_a_queue(name, spec),
    })
}

fn how_to_get_a_queue(name: &str, spec: &Spec) -> String {
    let command = format!("`kubectl reserve taint {name} --queue`");
    if spec.nodes.is_by_name() {
        return format!("Give it one with {command}.");
    }
    format!("Choose its nodes by name or by amount, and then give it one with {command}.")
}

/// A reservation, as its holder's jobs see it.
pub struct Holder<'a> {
    pub reservation: &'a Reservation,
    pub spec: &'a Spec,
    /// Those of its nodes that exist.
    pub nodes: Vec<&'a Node>,
    pub namespaces: &'a Namespaces,
    pub now: Timestamp,
}

/// A holder's job that waits in another queue, while the reserved nodes have room for it.
#[derive(Debug, Clone, PartialEq)]
pub struct Misdirected {
    /// Such as `Job lab/train`.
    pub job: String,
    pub queue: String,
    /// From when its wait is longer than any job's may be.
    pub from: Timestamp,
}

impl<'a> Holder<'a> {
    /// `None` for a reservation that is unreadable, or admits nobody.
    pub fn of(reservation: &'a Reservation, index: &'a Index, now: Timestamp) -> Option<Self> {
        let spec = reservation.readable().filter(|spec| spec.mode == Mode::Dedicated)?;
        let nodes = match spec.nodes.followed() {
            Some(_) => index.nodes().map(|it| &**it).filter(|it| spec.nodes.matches(it)).collect(),
            None => reservation.node_names().iter().filter_map(|name| index.node(name)).collect(),
        };
        Some(Self { reservation, spec, nodes, namespaces: &index.namespaces, now })
    }

    /// Whether its queue admits jobs.
    pub fn is_open(&self) -> bool {
        self.spec.is_open(self.now) && !self.reservation.is_given_up(self.now)
    }

    /// All that is wrong with its queue and its jobs. `workloads` may be of any namespace.
    pub fn troubles(&self, workloads: &[Workload]) -> Vec<Trouble> {
        if self.spec.has_ended(self.now) {
            return self.stranded(workloads);
        }
        let mut troubles = Vec::from_iter(Readiness::trouble(self.reservation));
        troubles.extend(self.in_other_queues(workloads));
        troubles.extend(self.stranded(workloads));
        troubles
    }

    fn in_other_queues(&self, workloads: &[Workload]) -> Option<Trouble> {
        let misdirected = workloads.iter().filter_map(|it| self.misdirected(it));
        let lasting = misdirected.filter(|it| it.from <= self.now);
        let jobs = lasting.map(|it| format!("{} (in {})", it.job, it.queue));
        Some(Trouble {
            detail: format!(
                "The nodes of {} have room for jobs that wait in another of Kueue's queues: {}.",
                self.reservation.name(),
                text::listed(jobs, MOST_NAMED)?
            ),
            remedy: self.way_into_the_queue(),
        })
    }

    /// What gets a misdirected job onto the nodes.
    pub fn way_into_the_queue(&self) -> String {
        let name = self.reservation.name();
        let label = format!("the label {QUEUE_LABEL}={}", self.reservation.queue_name());
        match self.spec.queue {
            Some(_) => format!("To run there, a job needs {label}."),
            None => format!(
                "The reservation has no queue. {} A job then needs {label}.",
                how_to_get_a_queue(name, self.spec)
            ),
        }
    }

    pub fn misdirected(&self, workload: &Workload) -> Option<Misdirected> {
        let waits_elsewhere = workload.is_waiting() && !self.has_in_its_queue(workload);
        if !waits_elsewhere || !self.is_open() || !self.could_run(workload) {
            return None;
        }
        Some(Misdirected {
            job: workload.title(),
            queue: workload.spec.queue_name.clone(),
            from: later(workload.meta.creation_timestamp?, NORMAL_WAIT),
        })
    }

    pub fn has_in_its_queue(&self, workload: &Workload) -> bool {
        self.spec.queue.is_some()
            && workload.spec.queue_name == self.reservation.queue_name()
            && has_queue_in(self.spec, &workload.meta.namespace, self.namespaces)
    }

    fn could_run(&self, workload: &Workload) -> bool {
        let namespace = &workload.meta.namespace;
        let pod_sets = &workload.spec.pod_sets;
        has_queue_in(self.spec, namespace, self.namespaces)
            && pod_sets.iter().all(|set| self.would_take(&set.template, namespace))
            && self.room().is_some_and(|room| room.fits(total_size(pod_sets)))
    }

    /// Whether such a pod would be admitted, and is not too large or too choosy for every node.
    fn would_take(&self, template: &Pod, namespace: &str) -> bool {
        let mut pod = template.clone();
        pod.meta.namespace = namespace.into();
        let size = Size::of(&pod.effective_requests());
        let suits = |node: &&Node| pod.spec.selects(node) && Size::of_node(node).fits(size);
        self.spec.admits(&pod, self.namespaces).is_some() && self.nodes.iter().any(suits)
    }

    /// What its holder's running pods leave, by the controller's count, which a tenant may read too.
    fn room(&self) -> Option<Size> {
        let usage = self.reservation.status.usage.as_ref()?;
        let cpus = usage.cpus.reserved - usage.cpus.used - usage.cpus.unknown;
        let gpus = usage.gpus.reserved - usage.gpus.used - usage.gpus.unknown;
        Some(Size { gpus: gpus as i64, millicores: (cpus * 1000.0).round() as i64 })
    }

    /// The jobs that the end of a window has stranded, or soon will.
    fn stranded(&self, workloads: &[Workload]) -> Vec<Trouble> {
        let name = self.reservation.name();
        let Some(end) = self.end_in_question() else { return Vec::new() };
        let jobs = QueuedJobs::of(self, workloads);
        let mut troubles = Vec::new();
        if let Some(waiting) = jobs.waiting.filter(|_| self.spec.has_ended(end)) {
            troubles.push(Trouble {
                detail: format!(
                    "These jobs wait in the queue of {name}, which admits none {}: {waiting}.",
                    self.after(end)
                ),
                remedy: format!("Give them another {QUEUE_LABEL}, or extend the reservation."),
            });
        }
        if let Some(running) = jobs.running {
            troubles.push(Trouble {
                detail: format!(
                    "These jobs started in the queue of {name}, so a new pod of theirs can run \
                     nowhere {}: {running}.",
                    self.after(end)
                ),
                remedy: "Their running pods carry on. If one needs another pod, send it again."
                    .into(),
            });
        }
        troubles
    }

    /// Now, if the nodes are not held. The window's end, if that is near.
    fn end_in_question(&self) -> Option<Timestamp> {
        if !self.spec.in_force(self.now) {
            return Some(self.now);
        }
        let window = self.spec.window(self.now)?;
        if window.ending_soon_at()? <= self.now { window.end } else { None }
    }

    fn after(&self, end: Timestamp) -> String {
        if end > self.now {
            return format!("after {}", self.spec.moment(end));
        }
        if self.spec.has_ended(self.now) {
            return "any more".into();
        }
        "until its next window".into()
    }
}

fn total_size(pod_sets: &[PodSet]) -> Size {
    let size = |set: &PodSet| Size::of(&set.template.effective_requests()).times(set.count);
    pod_sets.iter().map(size).fold(Size::default(), Size::plus)
}

/// The jobs in a reservation's own queue, as lists for a person.
struct QueuedJobs {
    waiting: Option<String>,
    running: Option<String>,
}

impl QueuedJobs {
    fn of(holder: &Holder, workloads: &[Workload]) -> Self {
        let listed = |test: fn(&Workload) -> bool| {
            let own = workloads.iter().filter(|it| test(it) && holder.has_in_its_queue(it));
            text::listed(own.map(Workload::title), MOST_NAMED)
        };
        Self { waiting: listed(Workload::is_waiting), running: listed(Workload::holds_quota) }
    }
}

/// What `release` says of the jobs in the queue that goes with the reservation.
pub fn stranded_by_release(holder: &Holder, workloads: &[Workload]) -> Vec<String> {
    let name = holder.reservation.name();
    let jobs = QueuedJobs::of(holder, workloads);
    let mut lines = Vec::new();
    if let Some(waiting) = jobs.waiting {
        lines.push(format!(
            "Jobs that wait in the queue of {name} will never start. Give them another \
             {QUEUE_LABEL}: {waiting}"
        ));
    }
    if let Some(running) = jobs.running {
        lines.push(format!(
            "Jobs that started in the queue of {name} carry on, but a new pod of theirs can run \
             nowhere. Kueue keeps the queue until they end: {running}"
        ));
    }
    lines
}
