//! What people are told.

mod chat;
mod message;

pub use message::{Message, MessageKind};

use crate::{
    drain::Timetable,
    pods::{Finding, PodReport, Report},
    reservation::{Mode, Spec},
    text::{self, age},
};
use jiff::Timestamp;

/// For one contact.
pub struct Notice {
    /// Absent where neither the pods nor their namespace name anyone.
    pub contact: Option<String>,
    pub to: String,
    pub subject: String,
    pub opening: String,
    /// As `namespace/name`.
    pub pods: Vec<String>,
    /// One for each pod.
    pub lines: Vec<String>,
    pub closing: Vec<String>,
}

/// What is asked of people, why, and whom they can ask.
pub fn request(spec: &Spec, now: Timestamp) -> Vec<String> {
    let when = match spec.leave_by(now) {
        Some(time) => format!("by {}", spec.moment(time)),
        None => "as soon as you can".into(),
    };
    let mut ask = format!(
        "Please save your work and stop it {when}. Started again after that, it runs on another node."
    );
    ask.extend(spec.repeat().map(|repeat| format!(" The nodes are reserved {repeat}.")));
    [ask].into_iter().chain(why_and_whom(spec)).collect()
}

fn why_and_whom(spec: &Spec) -> impl Iterator<Item = String> {
    let reason = spec.reason.as_ref().map(|reason| format!("Reason: {reason}"));
    reason.into_iter().chain([format!("Questions: {}", spec.whom_to_ask())])
}

/// The Event that the controller puts on a pod. Only one that will be evicted is told so.
pub fn to_pod(timetable: &Timetable, node: &str, pod: &PodReport, now: Timestamp) -> String {
    let spec = timetable.spec;
    let fate = match evicted_at(pod) {
        Some(time) => {
            let eviction = format!("This pod will be evicted at {}", spec.moment(time));
            format!("{}. Please save your work before then.", with_losses(eviction, pod))
        }
        None if timetable.deadline > now => {
            "Please save your work and stop this pod by then.".into()
        }
        None => "Please save your work and stop this pod as soon as you can.".into(),
    };
    text::inert(&format!(
        "Reservation {} needs node {node} from {}. {fate} {}",
        timetable.reservation.name(),
        spec.moment(timetable.deadline),
        text::join(why_and_whom(spec), " ")
    ))
}

fn evicted_at(pod: &PodReport) -> Option<Timestamp> {
    pod.leave.as_ref()?.evict_at
}

fn pod_line(spec: &Spec, node: &str, pod: &PodReport, now: Timestamp) -> String {
    let place = if pod.is_companion { "whose job has a pod on" } else { "on" };
    let mut line = format!("{} {place} {node}, {} old", pod.path(), age(pod.created_at, now));
    if let Some(gpus) = text::counted(pod.gpus as usize, "GPU") {
        line += &format!(", {gpus}");
    }
    if let Some(time) = evicted_at(pod) {
        line += &format!("; it will be evicted at {}", spec.moment(time));
    }
    with_losses(line, pod)
}

fn with_losses(sentence: String, pod: &PodReport) -> String {
    text::join([sentence].into_iter().chain(losses(pod)), "; ")
}

/// What goes with the pod.
fn losses(pod: &PodReport) -> Vec<String> {
    pod.findings.iter().filter_map(loss).collect()
}

fn loss(finding: &Finding) -> Option<String> {
    match finding {
        Finding::FailsJob { job } => {
            Some(format!("eviction will fail Job {job} for good, since it has no retry left"))
        }
        Finding::Requeues { job, .. } => {
            Some(format!("{job} will go back in its queue, which ends all of its pods"))
        }
        Finding::RestartsGroup { group, .. } => {
            Some(format!("all of {group} will restart, on other nodes too"))
        }
        Finding::EmptyDir { volumes } => {
            let paths = volumes.iter().map(|it| it.mount_path.as_ref().unwrap_or(&it.name));
            Some(format!("files in {} will be lost", text::join(paths, ", ")))
        }
        Finding::LocalVolume { claims } => {
            Some(format!("volume {} stays on that node", claims.join(", ")))
        }
        _ => None,
    }
}

/// One for each contact of the pods that block.
pub fn notices(spec: &Spec, report: &Report) -> Vec<Notice> {
    let now = report.observed_at;
    let has_a_date = spec.is_timed() || spec.empty_by().is_some_and(|by| by > now);
    let date = spec.leave_by(now).filter(|_| has_a_date);
    let by = date.map(|time| format!(" by {}", spec.moment(time))).unwrap_or_default();
    let fate = match spec.mode {
        Mode::Closed => "being taken out of service",
        Mode::Dedicated => "reserved for other work",
    };
    let mut notices = Vec::new();
    for (addressee, pods) in report.by_addressee() {
        let plural = if pods.len() == 1 { "" } else { "s" };
        let count = text::count(pods.len(), "pod");
        notices.push(Notice {
            contact: addressee.contact().map(String::from),
            to: addressee.to_string(),
            subject: format!("Please move your pod{plural}{by}"),
            opening: format!("Some nodes are {fate}, and you have {count} there:"),
            pods: pods.iter().map(|(_, pod)| pod.path()).collect(),
            lines: pods.iter().map(|(node, pod)| pod_line(spec, node, pod, now)).collect(),
            closing: request(spec, now),
        });
    }
    notices
}
