//! `drain`: its plan, and what came of it.

use super::{Page, Table, Text, Tone, View};
use jiff::Timestamp;
use reserve_model::{
    drain::{Drained, Fate},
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
    /// Only with `--at`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stored: Option<Stored>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
    pub next: Option<String>,
}

/// What a stored drain may do, in a sentence.
pub fn consent(drain: &StoredDrain) -> String {
    let terms = reserve_model::drain::Terms::of(drain);
    let mut flags: Vec<_> = terms.consents.iter().map(ToString::to_string).collect();
    flags.extend(drain.stop_notebooks.then(|| "--stop-notebooks".into()));
    flags.extend(text::listed(&drain.namespaces, 5).map(|namespaces| format!("-n {namespaces}")));
    flags.extend(terms.grace_period.map(|seconds| format!("--grace-period {seconds}")));
    let flags = if flags.is_empty() { "no flag".into() } else { flags.join(" ") };
    format!(
        "The controller evicts as `drain` with {flags} would, after a notice of {}.",
        text::length(drain.notice())
    )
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

    /// Whose the pods are, and what a stored drain will do with the first.
    fn aside(&self, pods: &[&Drained]) -> Text {
        let contacts: BTreeSet<_> = pods.iter().flat_map(|each| &each.pod.contact).collect();
        let contacts = text::listed(contacts, 7).map(|contacts| format!("contact: {contacts}"));
        let leave = pods[0]
            .pod
            .leave
            .as_ref()
            .filter(|_| self.stored.is_some() && pods[0].fate == Fate::ToEvict);
        Tone::Faint.of(text::join(contacts.into_iter().chain(leave.map(|it| it.fate())), "; "))
    }

    fn why(&self, each: &Drained, briefly: bool) -> String {
        let weighty = each.pod.findings.iter().filter(|finding| finding.meaning().is_some());
        match (&each.detail, each.fate) {
            (Some(detail), _) => detail.to_string(),
            (_, Fate::Skipped) => "not among those asked for".into(),
            (_, Fate::Evicted) => if each.stopped { "its notebook is stopped" } else { "" }.into(),
            (_, Fate::Kept) => {
                let unmet = weighty.filter(|finding| {
                    finding.consent().is_some_and(|consent| each.needs.contains(&consent))
                });
                let kinds = text::join(unmet.map(|finding| finding.kind()), ", ");
                format!("{kinds}: needs {}", text::join(&each.needs, " "))
            }
            _ if briefly => text::join(weighty.map(|finding| finding.kind()), ", "),
            _ => text::join(weighty.map(|finding| finding.describe(self.observed_at)), ", "),
        }
    }
}

impl View for Drain {
    const KIND: &str = "DrainReport";

    fn ticket(&self) -> Page {
        self.page(true)
    }

    fn page(&self, wide: bool) -> Page {
        let mut groups: BTreeMap<_, Vec<&Drained>> = BTreeMap::new();
        self.pods.iter().for_each(|each| {
            groups
                .entry((each.fate, &each.pod.namespace, self.why(each, true)))
                .or_default()
                .push(each)
        });
        let fates = groups.values().flatten().map(|each| label(each.fate).1);
        let (counts, suffix) =
            (super::tally(fates, "no pod blocks"), super::change::suffix(self.dry_run));
        let name = &self.reservation;
        let mut page = Page::titled(match &self.stored {
            None => format!("Drain of {name}{suffix}: {counts}"),
            Some(Stored { drain: None, .. }) => {
                format!("Reservation {name} has no stored drain{suffix}")
            }
            Some(stored) => format!(
                "Drain of {name} by {}{suffix}: {counts}",
                text::join(stored.deadline.map(text::moment), "")
            ),
        });
        if let Some(stored) = &self.stored {
            let hold = stored.hold_from.filter(|from| *from > self.observed_at);
            let hold = hold.map(|from| format!("The nodes are held from {}.", text::moment(from)));
            page.lines(hold.into_iter().chain(stored.drain.as_ref().map(consent)));
        }
        let mut table = Table::new(&["NODE", "POD", "FATE", "WHY"]);
        for ((fate, namespace, why), pods) in groups {
            let (tone, label) = label(fate);
            if wide || pods.len() <= SINGLY {
                for each in pods {
                    let why = self.why(each, false).into();
                    table
                        .row([(&each.node).into(), each.pod.path().into(), tone.of(label), why])
                        .notes([self.aside(&[each])]);
                }
            } else {
                let nodes: BTreeSet<_> = pods.iter().map(|each| &each.node).collect();
                let nodes = if nodes.len() == 1 {
                    pods[0].node.clone()
                } else {
                    text::count(nodes.len(), "node")
                };
                let names = text::some(pods.iter().map(|each| &each.pod.name), 4);
                let notes =
                    (fate != Fate::Skipped).then(|| [Tone::Faint.of(names), self.aside(&pods)]);
                let pods = format!("{} in {namespace}", text::count(pods.len(), "pod"));
                table
                    .row([nodes.into(), pods.into(), tone.of(label), why.into()])
                    .notes(notes.into_iter().flatten());
            }
        }
        page.table(table);
        page.incomplete(&self.incomplete);
        page.next(&self.next);
        page
    }
}
