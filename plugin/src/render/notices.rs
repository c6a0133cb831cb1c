//! `notify`: one notice for each contact, ready to send.

use super::{Page, Tone, View, blockers::age, columns::wrap};
use jiff::Timestamp;
use reserve_model::{
    pods::{Finding, PodReport, Report},
    reservation::{Mode, Spec},
    text,
};
use serde::Serialize;

#[derive(Serialize)]
pub struct Notices {
    pub reservation: String,
    pub notices: Vec<Notice>,
    pub incomplete: Vec<String>,
}

#[derive(Serialize)]
pub struct Notice {
    /// Absent where neither the pods nor their namespace name anyone.
    pub contact: Option<String>,
    pub subject: String,
    /// Plain text, for a mail.
    pub body: String,
    /// As `namespace/name`.
    pub pods: Vec<String>,
    #[serde(skip)]
    parts: Parts,
}

struct Parts {
    to: String,
    opening: String,
    pods: Vec<String>,
    closing: Vec<String>,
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
                line += &format!(
                    "; files in {} will be lost",
                    text::join(
                        volumes.iter().map(|v| v.mount_path.as_ref().unwrap_or(&v.name)),
                        ", "
                    )
                );
            }
            Finding::LocalVolume { claims } => {
                line += &format!("; volume {} stays on that node", claims.join(", "))
            }
            _ => {}
        }
    }
    line
}

impl Notices {
    pub fn new(name: &str, spec: &Spec, report: &Report) -> Self {
        let notice = |(contact, pods): (Result<&str, &str>, Vec<(&str, &PodReport)>)| {
            let by = spec
                .empty_by
                .filter(|time| *time > report.observed_at)
                .map(|time| format!(" by {}", text::moment(time)))
                .unwrap_or_default();
            let fate = if spec.mode == Mode::Closed {
                "being taken out of service"
            } else {
                "reserved for other work"
            };
            let parts = Parts {
                to: contact.map_or_else(
                    |namespace| {
                        format!("whoever runs namespace {namespace} (no owner is on record)")
                    },
                    String::from,
                ),
                opening: format!(
                    "Some nodes are {fate}, and you have {} there:",
                    text::count(pods.len(), "pod")
                ),
                pods: pods
                    .iter()
                    .map(|(node, pod)| pod_line(node, pod, report.observed_at))
                    .collect(),
                closing: request(spec, report.observed_at),
            };
            let fill = |text: &String| wrap(&text::inert(text), 76).join("\n");
            let list = text::join(
                parts.pods.iter().map(|line| format!("  - {}", text::inert(line))),
                "\n",
            );
            Notice {
                contact: contact.ok().map(String::from),
                subject: format!(
                    "Please move {}{by}",
                    if pods.len() == 1 { "your pod" } else { "your pods" }
                ),
                body: format!(
                    "{}\n{list}\n\n{}\n",
                    fill(&parts.opening),
                    text::join(parts.closing.iter().map(fill), "\n")
                ),
                pods: pods.iter().map(|(_, pod)| pod.path()).collect(),
                parts,
            }
        };
        Self {
            reservation: name.into(),
            notices: report.by_contact().into_iter().map(notice).collect(),
            incomplete: report.incomplete.clone(),
        }
    }
}

impl View for Notices {
    const KIND: &str = "NotifyReport";

    fn page(&self, _: bool) -> Page {
        let mut page = Page::default();
        page.lines((self.notices.is_empty() && self.incomplete.is_empty()).then(|| {
            format!("No pod blocks reservation {}, so there is nobody to tell.", self.reservation)
        }));
        for (index, Notice { subject, parts, .. }) in self.notices.iter().enumerate() {
            page.lines((index > 0).then(|| Tone::Faint.of("-".repeat(40))));
            page.heading(format!("To: {}", parts.to));
            page.lines([format!("Subject: {subject}")]);
            page.list(&parts.opening, &parts.pods);
            page.lines(&parts.closing);
        }
        page.incomplete(&self.incomplete);
        page
    }
}
