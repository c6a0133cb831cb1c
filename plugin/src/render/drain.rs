//! `drain`: its plan, and what came of it.

use super::{Page, Table, Tone, View};
use jiff::Timestamp;
use reserve_model::{
    drain::{Drained, Fate},
    text,
};
use serde::Serialize;
use std::collections::BTreeMap;

/// More pods than this that share a fate and a namespace share a row.
const SINGLY: usize = 3;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Drain {
    pub reservation: String,
    pub observed_at: Timestamp,
    pub dry_run: bool,
    pub pods: Vec<Drained>,
    pub incomplete: Vec<String>,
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

    fn why(&self, each: &Drained, briefly: bool) -> String {
        let weighty = each.pod.findings.iter().filter(|finding| finding.meaning().is_some());
        match (&each.detail, each.fate) {
            (Some(detail), _) => detail.to_string(),
            (_, Fate::Skipped) => "in another namespace".into(),
            (_, Fate::Evicted) => String::new(),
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
        let mut page = Page::titled(format!("Drain of {}{suffix}: {counts}", self.reservation));
        let mut table = Table::new(&["NODE", "POD", "FATE", "WHY"]);
        for ((fate, namespace, why), pods) in groups {
            let (tone, label) = label(fate);
            if wide || pods.len() <= SINGLY {
                for each in pods {
                    let why = self.why(each, false).into();
                    table.row([(&each.node).into(), each.pod.path().into(), tone.of(label), why]);
                }
            } else {
                let nodes: std::collections::BTreeSet<_> =
                    pods.iter().map(|each| &each.node).collect();
                let nodes = if nodes.len() == 1 {
                    pods[0].node.clone()
                } else {
                    text::count(nodes.len(), "node")
                };
                let names = (fate != Fate::Skipped)
                    .then(|| Tone::Faint.of(text::some(pods.iter().map(|each| &each.pod.name), 4)));
                let pods = format!("{} in {namespace}", text::count(pods.len(), "pod"));
                table.row([nodes.into(), pods.into(), tone.of(label), why.into()]).notes(names);
            }
        }
        page.table(table);
        page.incomplete(&self.incomplete);
        page.next(&self.next);
        page
    }
}
