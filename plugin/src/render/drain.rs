//! `drain`: its plan, and what came of it.

use super::{Page, Table, Text, Tone, View, phrases};
use jiff::Timestamp;
use reserve_model::{
    drain::{Drained, Fate},
    pods::Finding,
    reservation::StoredDrain,
    text,
};
use serde::Serialize;
use std::collections::{BTreeMap, BTreeSet};

/// More pods than this that share a fate and a namespace share a row.
const SINGLY: usize = 3;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Stored {
    /// Absent once it is taken back.
    pub drain: Option<StoredDrain>,
    pub hold_from: Option<Timestamp>,
    pub deadline: Option<Timestamp>,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Drain {
    pub reservation: String,
    pub observed_at: Timestamp,
    pub dry_run: bool,
    pub pods: Vec<Drained>,
    pub incomplete: Vec<String>,
    /// The requeued jobs that Kueue had not let go of in time, and so are not back in line yet.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub inactive_jobs: Vec<String>,
    /// Only with `--at`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stored: Option<Stored>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
    pub next: Option<String>,
}

fn label(fate: Fate) -> (Tone, &'static str) {
    match fate {
        Fate::ToEvict => (Tone::Plain, "to evict"),
        Fate::Evicted => (Tone::Good, "evicted"),
        Fate::Terminating => (Tone::Warn, "terminating"),
        Fate::Waiting => (Tone::Warn, "waiting"),
        Fate::Kept => (Tone::Warn, "kept"),
        Fate::Skipped => (Tone::Faint, "skipped"),
        Fate::Failed => (Tone::Bad, "failed"),
        Fate::Returned => (Tone::Bad, "came back"),
    }
}

impl Drain {
    pub fn count(&self, fate: Fate) -> usize {
        self.pods.iter().filter(|pod| pod.fate == fate).count()
    }

    fn title(&self, rows: &Rows) -> String {
        let name = &self.reservation;
        let suffix = phrases::suffix(self.dry_run);
        let fates = rows.values().flatten().map(|each| label(each.fate).1);
        let counts = super::tally(fates, "no pod blocks");
        match &self.stored {
            None => format!("Drain of {name}{suffix}: {counts}"),
            Some(Stored { drain: None, .. }) => {
                format!("Reservation {name} has no stored drain{suffix}")
            }
            Some(Stored { deadline, .. }) => {
                let deadline = deadline.map(text::moment).unwrap_or_default();
                format!("Drain of {name} by {deadline}{suffix}: {counts}")
            }
        }
    }

    fn describe_stored(&self, stored: &Stored) -> Vec<String> {
        let mut lines = Vec::new();
        if let Some(from) = stored.hold_from.filter(|from| *from > self.observed_at) {
            lines.push(format!("The nodes are held from {}.", text::moment(from)));
        }
        if let Some(drain) = &stored.drain {
            lines.push(phrases::stored_drain(drain));
        }
        lines
    }

    fn rows(&self) -> Rows<'_> {
        let mut rows = Rows::new();
        for each in &self.pods {
            let why = why(each, |finding| finding.kind().to_string());
            let row = Row { fate: each.fate, namespace: &each.pod.namespace, why };
            rows.entry(row).or_default().push(each);
        }
        rows
    }

    fn add_pod(&self, table: &mut Table, each: &Drained) {
        let (tone, label) = label(each.fate);
        let why = why(each, |finding| finding.describe(self.observed_at));
        table
            .row([(&each.node).into(), each.pod.path().into(), tone.of(label), why.into()])
            .notes([self.aside(&[each])]);
    }

    fn add_group(&self, table: &mut Table, row: Row, pods: &[&Drained]) {
        let (tone, label) = label(row.fate);
        let nodes: BTreeSet<_> = pods.iter().map(|each| &each.node).collect();
        let nodes = match nodes.len() {
            1 => pods[0].node.clone(),
            count => text::count(count, "node"),
        };
        let counted = format!("{} in {}", text::count(pods.len(), "pod"), row.namespace);
        let added = table.row([nodes.into(), counted.into(), tone.of(label), row.why.into()]);
        if row.fate != Fate::Skipped {
            let names = text::some(pods.iter().map(|each| &each.pod.name), 4);
            added.notes([Tone::Faint.of(names), self.aside(pods)]);
        }
    }

    /// Whose the pods are, and what a stored drain will do with the first.
    fn aside(&self, pods: &[&Drained]) -> Text {
        let mut parts = Vec::new();
        let contacts: BTreeSet<_> = pods.iter().flat_map(|each| &each.pod.contact).collect();
        if let Some(contacts) = text::listed(contacts, 7) {
            parts.push(format!("contact: {contacts}"));
        }
        let first = pods[0];
        if self.stored.is_some()
            && first.fate == Fate::ToEvict
            && let Some(leave) = &first.pod.leave
        {
            parts.push(leave.fate());
        }
        Tone::Faint.of(parts.join("; "))
    }
}

/// What pods must have in common to share a row.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Row<'a> {
    fate: Fate,
    namespace: &'a str,
    why: String,
}

type Rows<'a> = BTreeMap<Row<'a>, Vec<&'a Drained>>;

/// The WHY column. `describe` says how much to tell of a finding.
fn why(each: &Drained, describe: impl Fn(&Finding) -> String) -> String {
    if let Some(detail) = &each.detail {
        return detail.to_string();
    }
    let weighty = each.pod.findings.iter().filter(|finding| finding.meaning().is_some());
    match each.fate {
        Fate::Skipped => "not among those asked for".into(),
        Fate::Evicted if each.stopped => "its notebook is stopped".into(),
        Fate::Evicted if each.requeued => "its job is requeued".into(),
        Fate::Evicted => String::new(),
        Fate::Kept => {
            let is_unmet = |it: &&Finding| it.consent().is_some_and(|it| each.needs.contains(&it));
            let name = |finding: &Finding| match finding {
                Finding::JobPod { .. } => describe(finding),
                _ => finding.kind().to_string(),
            };
            let kinds = text::join(weighty.filter(is_unmet).map(name), ", ");
            format!("{kinds}: needs {}", text::join(&each.needs, " "))
        }
        _ => text::join(weighty.map(describe), ", "),
    }
}

impl View for Drain {
    const KIND: &str = "DrainReport";

    fn ticket(&self) -> Page {
        self.page(true)
    }

    fn page(&self, wide: bool) -> Page {
        let rows = self.rows();
        let mut page = Page::titled(self.title(&rows));
        if let Some(stored) = &self.stored {
            page.lines(self.describe_stored(stored));
        }
        let mut table = Table::new(&["NODE", "POD", "FATE", "WHY"]);
        for (row, pods) in rows {
            if wide || pods.len() <= SINGLY {
                pods.iter().for_each(|each| self.add_pod(&mut table, each));
            } else {
                self.add_group(&mut table, row, &pods);
            }
        }
        page.table(table);
        if let Some(jobs) = text::listed(&self.inactive_jobs, 5) {
            page.lines([Tone::Warn.of(format!(
                "Not back in line yet: {jobs}. Once Kueue has stopped them, the controller or the \
                 next drain activates them."
            ))]);
        }
        page.incomplete(&self.incomplete);
        page.next(&self.next);
        page
    }
}
