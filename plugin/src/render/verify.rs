//! `verify`: a verdict for each node, then who is on the GPUs.

use super::{Page, Table, Text, Tone, View, node_names};
use reserve_model::{
    gpu::{NodeVerdict, Origin, Process, Verdict},
    text,
};
use serde::Serialize;

const MOST_PROCESSES: usize = 40;

#[derive(Serialize)]
pub struct Verification {
    pub nodes: Vec<NodeVerdict>,
}

fn label(verdict: Verdict) -> (Tone, &'static str) {
    match verdict {
        Verdict::Clear => (Tone::Good, "clear"),
        Verdict::Busy => (Tone::Bad, "busy"),
        Verdict::Unknown => (Tone::Warn, "unknown"),
    }
}

fn place(process: &Process) -> String {
    match (&process.pod, process.origin) {
        (Some(pod), _) => {
            process.user.as_ref().map_or(pod.clone(), |user| format!("{pod} ({user})"))
        }
        (_, Origin::Leaked) => "leaked: its pod no longer exists".into(),
        (_, Origin::Host) => "a host process".into(),
        _ => "could not be traced".into(),
    }
}

impl Verification {
    pub fn count(&self, verdict: Verdict) -> usize {
        self.nodes.iter().filter(|node| node.verdict == verdict).count()
    }
}

impl View for Verification {
    const KIND: &str = "VerifyReport";

    fn page(&self, wide: bool) -> Page {
        let counts = [Verdict::Clear, Verdict::Busy, Verdict::Unknown]
            .map(|it| vec![label(it).1; self.count(it)]);
        let counts = super::tally(counts.concat(), "nothing to check");
        let mut page =
            Page::titled(format!("GPUs of {}: {counts}", text::count(self.nodes.len(), "node")));

        let mut verdicts = Table::new(&["NODE", "VERDICT", "WHY"]);
        let mut processes = Table::new(&["NODE", "PID", "PROGRAM", "MEMORY", "WHERE"]);
        for node in &self.nodes {
            let most = if wide || node.verdict != Verdict::Busy { usize::MAX } else { 5 };
            let more = node.reasons.len().saturating_sub(most);
            let more = (more > 0).then(|| format!("and {more} more; -o wide lists them"));
            let reasons = node.reasons.iter().take(most).cloned().chain(more);
            let agents = node.agents.iter().filter_map(|agent| agent.name.rsplit('/').next());
            let agents =
                text::listed(agents.collect::<std::collections::BTreeSet<_>>(), usize::MAX);
            let agents = agents.map(|agents| format!("known agents: {agents}"));
            let route =
                node.route.as_ref().filter(|_| wide).map(|route| format!("seen by {route}"));
            let (tone, verdict) = label(node.verdict);
            let mut lead = [(&node.name).into(), tone.of(verdict)];
            for line in reasons
                .map(Text::from)
                .chain(agents.into_iter().chain(route).map(|aside| Tone::Faint.of(aside)))
            {
                verdicts.row(std::mem::take(&mut lead).into_iter().chain([line]));
            }
        }
        let all: Vec<_> = self
            .nodes
            .iter()
            .flat_map(|node| node.processes.iter().map(move |process| (node, process)))
            .collect();
        let shown = if wide { all.len() } else { all.len().min(MOST_PROCESSES) };
        for (node, process) in &all[..shown] {
            let memory = process
                .used_mib
                .map_or(if process.r#type.is_some() { "?" } else { "handle" }.into(), |mib| {
                    format!("{mib} MiB")
                });
            let pid = process.pid.map_or("?".into(), |pid| pid.to_string());
            let devices = wide.then(|| Tone::Faint.of(process.devices.join(", ")));
            let cells = [node.name.clone(), pid, process.name.clone(), memory, place(process)];
            processes.row(cells.map(Text::from)).notes(devices);
        }
        page.table(verdicts);
        page.table(processes);
        page.lines(
            (shown < all.len())
                .then(|| format!("And {} more; -o wide lists them.", all.len() - shown)),
        );
        page
    }

    /// The nodes that are clear.
    fn names(&self) -> Vec<String> {
        node_names(
            self.nodes.iter().filter(|node| node.verdict == Verdict::Clear).map(|node| &node.name),
        )
    }
}
