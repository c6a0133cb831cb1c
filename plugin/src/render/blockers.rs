//! `blockers`: a summary, then the pods that need a decision.

use super::{Page, Table, Text, Tone, View, figure, node_names};
use jiff::Timestamp;
use reserve_model::{
    pods::{Finding, FindingKind, NodeReport, PodReport, Report},
    text,
    text::age,
};
use serde::Serialize;
use std::collections::{BTreeMap, BTreeSet};

/// Up to this many pods get a row each. More are grouped, to stay within one screen.
const SINGLY: usize = 16;
const MOST_ROWS: usize = 24;

type Placed<'a> = (&'a str, &'a PodReport);

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Blockers {
    #[serde(flatten)]
    pub report: Report,
    pub left_out: Vec<&'static str>,
    pub next: Option<String>,
}

/// The findings that call for a decision.
fn weighty(pod: &PodReport) -> impl Iterator<Item = &Finding> {
    pod.findings.iter().filter(|finding| finding.meaning().is_some())
}

fn kinds<'a>(findings: impl Iterator<Item = &'a Finding>) -> Text {
    let findings: Vec<_> = findings.collect();
    let tone = match () {
        _ if findings.iter().any(|finding| finding.kind() == FindingKind::Protected) => Tone::Bad,
        _ if findings.iter().any(|finding| finding.meaning().is_some()) => Tone::Warn,
        _ => Tone::Faint,
    };
    tone.of(if findings.is_empty() {
        "none".into()
    } else {
        text::join(findings.iter().map(|finding| finding.kind()), ", ")
    })
}

fn details<'a>(findings: impl Iterator<Item = &'a Finding>, now: Timestamp) -> Vec<String> {
    findings
        .filter(|finding| finding.detail(now).is_some())
        .map(|finding| finding.describe(now))
        .collect()
}

/// What the controller will do with `pods`, if their reservation is timed.
fn leaves<'a>(pods: impl IntoIterator<Item = &'a PodReport>) -> Option<String> {
    let leaves: Vec<_> = pods.into_iter().filter_map(|pod| pod.leave.as_deref()).collect();
    let fates: Vec<_> = leaves.iter().map(|leave| leave.fate()).collect();
    match leaves[..] {
        [] => None,
        [only] => Some(only.to_string()),
        _ => {
            let told = leaves.iter().filter(|leave| leave.told_at.is_some()).count();
            Some(format!("{told} told; {}", super::tally(fates.iter().map(String::as_str), "")))
        }
    }
}

impl Blockers {
    fn headline(&self) -> String {
        let (nodes, blocking) = (&self.report.nodes, self.report.blocking().count());
        let count = |empty| nodes.iter().filter(|node| node.empty == empty).count();
        let occupied = text::count(count(Some(false)), "node");
        let parts = [
            text::counted(blocking, "blocking pod").map(|pods| format!("{pods} on {occupied}")),
            text::counted(count(Some(true)), "node").map(|nodes| nodes + " empty"),
            text::counted(count(None), "node").map(|nodes| nodes + " unknown"),
        ];
        let parts = if nodes.is_empty() {
            "no nodes".into()
        } else {
            text::join(parts.iter().flatten(), "; ")
        };
        let name = self.report.reservation.iter().map(|name| format!("Reservation {name}: "));
        name.collect::<String>() + &parts
    }

    fn summary(&self, page: &mut Page, wide: bool) {
        let mut nodes: Vec<&NodeReport> = self.report.nodes.iter().collect();
        if !wide && nodes.len() > SINGLY {
            nodes.sort_by_key(|node| {
                (node.empty.is_some(), std::cmp::Reverse(node.blocking().count()))
            });
            nodes.truncate(SINGLY);
        }
        let mut table = Table::new(&[
            "NODE",
            "STATE",
            "BLOCKING",
            "PROTECTED",
            "ENDS WORK",
            "LOSES DATA",
            "GPUS HELD",
        ]);
        for node in &nodes {
            let with = |kind| figure(node.blocking().filter(|pod| pod.has(kind)).count());
            let (tone, state) = match node.empty {
                Some(true) => (Tone::Good, "empty"),
                Some(false) => (Tone::Warn, "occupied"),
                None => (Tone::Bad, "unknown"),
            };
            let figures = [
                figure(node.blocking().count()),
                with(FindingKind::Protected),
                with(FindingKind::EndsWork),
                figure(node.blocking().filter(|pod| pod.loses_data()).count()),
                figure(node.gpus()),
            ];
            let figures = figures.map(|cell| if node.empty.is_some() { cell } else { "?".into() });
            let state = tone.of(if node.ready == Some(false) {
                format!("{state}, not Ready")
            } else {
                state.into()
            });
            table.row([node.name.as_str().into(), state].into_iter().chain(figures));
        }
        page.table(table);
        page.folded_nodes(self.report.nodes.len() - nodes.len());
    }

    fn single(&self, table: &mut Table, (node, pod): Placed) {
        let now = self.report.observed_at;
        let mut notes = details(pod.findings.iter(), now);
        if let Some(contact) = pod.contact.as_ref().filter(|_| pod.blocking) {
            notes.insert(0, format!("ask {contact}"));
        }
        let cells = [
            node.into(),
            pod.path().into(),
            age(pod.created_at, now).into(),
            figure(pod.gpus),
            kinds(pod.findings.iter()),
        ];
        table.row(cells).notes([Tone::Faint.of(notes.join("; "))]).notes(leaves([pod]));
    }

    fn group(&self, table: &mut Table, pods: &[Placed]) {
        let (now, first) = (self.report.observed_at, pods[0].1);
        let distinct = |of: for<'a> fn(&Placed<'a>) -> Option<&'a str>| {
            pods.iter().filter_map(of).collect::<BTreeSet<_>>()
        };
        let one_or_count = |set: BTreeSet<&str>, noun| {
            set.first()
                .filter(|_| set.len() == 1)
                .map_or(text::count(set.len(), noun), |only| only.to_string())
        };
        let oldest = pods.iter().filter_map(|(_, pod)| pod.created_at).min();
        let mut notes: Vec<String> = Vec::new();
        for note in pods.iter().flat_map(|(_, pod)| details(weighty(pod), now)) {
            if !notes.contains(&note) {
                notes.push(note);
            }
        }
        let more = notes.drain(notes.len().min(4)..).count();
        notes.extend((more > 0).then(|| format!("and {more} more")));
        let contacts = distinct(|(_, pod)| pod.contact.as_deref());
        let who = match contacts.is_empty() {
            true => text::some(pods.iter().map(|(_, pod)| &pod.name), 4),
            false => format!("ask {}", text::some(contacts, 7)),
        };
        let namespaces = one_or_count(distinct(|(_, pod)| Some(&pod.namespace)), "namespace");
        let cells = [
            one_or_count(distinct(|(node, _)| Some(node)), "node").into(),
            format!("{} in {namespaces}", text::count(pods.len(), "pod")).into(),
            oldest.map_or("-".into(), |oldest| format!("to {}", age(Some(oldest), now))).into(),
            figure(pods.iter().fold(0i64, |sum, (_, pod)| sum.saturating_add(pod.gpus))),
            kinds(weighty(first)),
        ];
        let row = table.row(cells).notes([who, notes.join("; ")].map(|note| Tone::Faint.of(note)));
        row.notes(leaves(pods.iter().map(|(_, pod)| *pod)));
    }

    /// Returns the lines that account for the pods that got no row.
    fn pods(&self, table: &mut Table, wide: bool) -> Vec<String> {
        let all =
            || self.report.nodes.iter().flat_map(|it| it.pods.iter().map(|pod| (&*it.name, pod)));
        let blocking: Vec<_> = self.report.blocking().collect();
        if wide {
            blocking
                .into_iter()
                .chain(all().filter(|(_, pod)| !pod.blocking))
                .for_each(|pod| self.single(table, pod));
            return Vec::new();
        }
        let mut folded = Vec::new();
        if blocking.len() <= SINGLY {
            blocking.into_iter().for_each(|pod| self.single(table, pod));
        } else {
            let (decided, plain): (Vec<_>, Vec<_>) =
                blocking.into_iter().partition(|(_, pod)| weighty(pod).next().is_some());
            let rows = group(&decided, true);
            let rows = if rows.len() > MOST_ROWS { group(&decided, false) } else { rows };
            for pods in rows.iter().take(MOST_ROWS) {
                if let [pod] = pods[..] { self.single(table, pod) } else { self.group(table, pods) }
            }
            let hidden: usize = rows.iter().skip(MOST_ROWS).map(Vec::len).sum();
            folded.extend(text::counted(hidden, "pod").map(|pods| pods + " more to decide on."));
            let when = leaves(plain.iter().map(|(_, pod)| *pod))
                .map(|it| format!(" ({it})"))
                .unwrap_or_default();
            folded.extend(
                text::counted(plain.len(), "pod")
                    .map(|it| format!("{it} can be evicted with no flag{when}.")),
            );
        }
        let mut staying: BTreeMap<&str, usize> = BTreeMap::new();
        for (_, pod) in all().filter(|(_, pod)| !pod.blocking) {
            let nouns = [
                (FindingKind::DaemonSet, "DaemonSet pod"),
                (FindingKind::Mirror, "mirror pod"),
                (FindingKind::Finished, "finished pod"),
                (FindingKind::Borrower, "borrower"),
            ];
            let noun = nouns.into_iter().find(|(kind, _)| pod.has(*kind));
            *staying.entry(noun.map_or("admitted pod", |(_, noun)| noun)).or_default() += 1;
        }
        let staying = text::join(staying.into_iter().map(|(noun, n)| text::count(n, noun)), ", ");
        folded.extend((!staying.is_empty()).then(|| format!("Not blocking: {staying}.")));
        folded
    }

    fn legend(&self) -> Table {
        let mut found: Vec<(&Finding, usize)> = Vec::new();
        for finding in self.report.blocking().flat_map(|(_, pod)| weighty(pod)) {
            match found.iter_mut().find(|(seen, _)| seen.kind() == finding.kind()) {
                Some((_, count)) => *count += 1,
                None => found.push((finding, 1)),
            }
        }
        found.sort_by_key(|(finding, _)| {
            (finding.consent().is_none(), finding.consent(), finding.kind().to_string())
        });
        let mut table = Table::new(&["FINDING", "PODS", "DRAIN NEEDS", "MEANING"]);
        for (finding, count) in found {
            let flag = finding.consent().map_or("-".into(), |consent| consent.to_string());
            table.row([
                finding.kind().to_string().into(),
                figure(count),
                flag.into(),
                finding.meaning().unwrap_or_default().into(),
            ]);
        }
        table
    }
}

/// Rows of pods with the same weighty findings, the gravest first. Fewer than three keep a row each.
fn group<'a>(pods: &[Placed<'a>], by_namespace: bool) -> Vec<Vec<Placed<'a>>> {
    let mut groups: BTreeMap<_, Vec<Placed>> = BTreeMap::new();
    for (node, pod) in pods {
        let gravest = weighty(pod).filter_map(Finding::consent).min();
        let kinds: Vec<_> = weighty(pod).map(|finding| <&str>::from(finding.kind())).collect();
        groups
            .entry((gravest.is_none(), gravest, kinds, by_namespace.then_some(&pod.namespace)))
            .or_default()
            .push((node, pod));
    }
    groups
        .into_values()
        .flat_map(|pods| {
            if pods.len() < 3 {
                pods.into_iter().map(|pod| vec![pod]).collect()
            } else {
                vec![pods]
            }
        })
        .collect()
}

impl View for Blockers {
    const KIND: &str = "BlockersReport";

    fn page(&self, wide: bool) -> Page {
        let mut page = Page::titled(self.headline());
        self.summary(&mut page, wide);
        let mut table = Table::new(&["NODE", "POD", "AGE", "GPUS", "FINDINGS"]);
        let folded = self.pods(&mut table, wide).join(" ");
        page.table(table);
        page.lines((!folded.is_empty()).then(|| format!("{folded} -o wide lists every pod.")));
        page.table(self.legend());
        page.left_out(&self.left_out);
        page.incomplete(&self.report.incomplete);
        page.next(&self.next);
        page
    }

    /// The nodes that are blocked.
    fn names(&self) -> Vec<String> {
        let blocked = self.report.nodes.iter().filter(|node| node.empty == Some(false));
        node_names(blocked.map(|node| &node.name))
    }
}
