//! `notify`: one notice for each contact, ready to send.

use super::{Page, Tone, View, columns::wrap};
use reserve_model::{notice, pods::Report, reservation::Spec, text};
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
    parts: notice::Notice,
}

impl Notices {
    pub fn new(name: &str, spec: &Spec, report: &Report) -> Self {
        let filled = |parts: notice::Notice| {
            let fill = |text: &String| wrap(&text::inert(text), 76).join("\n");
            let list = text::join(
                parts.lines.iter().map(|line| format!("  - {}", text::inert(line))),
                "\n",
            );
            let body = format!(
                "{}\n{list}\n\n{}\n",
                fill(&parts.opening),
                text::join(parts.closing.iter().map(fill), "\n")
            );
            Notice {
                contact: parts.contact.clone(),
                subject: parts.subject.clone(),
                body,
                pods: parts.pods.clone(),
                parts,
            }
        };
        let notices = notice::notices(spec, report).into_iter().map(filled).collect();
        Self { reservation: name.into(), notices, incomplete: report.incomplete.clone() }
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
            page.list(&parts.opening, &parts.lines);
            page.lines(&parts.closing);
        }
        page.incomplete(&self.incomplete);
        page
    }
}
