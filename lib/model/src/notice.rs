//! What people are told.

use crate::{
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
    let when = spec
        .leave_by(now)
        .map_or("as soon as you can".into(), |time| format!("by {}", text::moment(time)));
    let ask = format!(
        "Please save your work and stop it {when}. Started again after that, it runs on another node."
    );
    let reason = spec.reason.as_ref().map(|reason| format!("Reason: {reason}"));
    let contact = format!(
        "Questions: {}",
        spec.contact.as_deref().unwrap_or("ask your cluster's administrators")
    );
    [ask].into_iter().chain(reason).chain([contact]).collect()
}

fn pod_line(node: &str, pod: &PodReport, now: Timestamp) -> String {
    let mut line = format!("{} on {node}, {} old", pod.path(), age(pod.created_at, now));
    line.extend((pod.gpus > 0).then(|| format!(", {}", text::count(pod.gpus as usize, "GPU"))));
    for finding in &pod.findings {
        match finding {
            Finding::EmptyDir { volumes } => {
                let paths = volumes.iter().map(|it| it.mount_path.as_ref().unwrap_or(&it.name));
                line += &format!("; files in {} will be lost", text::join(paths, ", "));
            }
            Finding::LocalVolume { claims } => {
                line += &format!("; volume {} stays on that node", claims.join(", "))
            }
            _ => {}
        }
    }
    line
}

pub fn notices(spec: &Spec, report: &Report) -> Vec<Notice> {
    let now = report.observed_at;
    let by = spec
        .deadline()
        .filter(|time| *time > now)
        .map(|time| format!(" by {}", text::moment(time)))
        .unwrap_or_default();
    let fate = if spec.mode == Mode::Closed {
        "being taken out of service"
    } else {
        "reserved for other work"
    };
    let nobody = |namespace| format!("whoever runs namespace {namespace} (no owner is on record)");
    let notice = |(contact, pods): (Result<&str, &str>, Vec<(&str, &PodReport)>)| Notice {
        contact: contact.ok().map(String::from),
        to: contact.map_or_else(|namespace| nobody(namespace.to_string()), String::from),
        subject: format!("Please move your pod{}{by}", if pods.len() == 1 { "" } else { "s" }),
        opening: format!(
            "Some nodes are {fate}, and you have {} there:",
            text::count(pods.len(), "pod")
        ),
        pods: pods.iter().map(|(_, pod)| pod.path()).collect(),
        lines: pods.iter().map(|(node, pod)| pod_line(node, pod, now)).collect(),
        closing: request(spec, now),
    };
    report.by_contact().into_iter().map(notice).collect()
}
