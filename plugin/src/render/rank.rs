//! `rank`: each figure in a column.

use super::{Page, Table, Text, Tone, View, figure, node_names};
use reserve_model::{
    allocate::{Cost, Ranked, SortKey},
    text,
};
use serde::Serialize;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Ranking {
    pub nodes: Vec<Ranked>,
    #[serde(skip)]
    pub sort_by: Vec<SortKey>,
    pub incomplete: Vec<String>,
    pub left_out: Vec<&'static str>,
}

fn header(key: SortKey) -> &'static str {
    ["PROTECTED", "WORK GPUS", "ENDS WORK", "GPUS HELD", "LOSES DATA", "CPU", "MEMORY"]
        [key as usize]
}

fn cell(key: SortKey, node: &Ranked, cost: &Cost) -> Text {
    match (key, key.of(cost)) {
        (SortKey::Gpus, held) if node.gpu_capacity > 0 => {
            format!("{held} of {}", node.gpu_capacity).into()
        }
        (SortKey::Cpu, millicores) => text::decimal(millicores as f64 / 1000.0).into(),
        (SortKey::Memory, bytes) => text::bytes(bytes).into(),
        (_, count) => figure(count),
    }
}

/// The columns are in order of weight.
pub fn table(nodes: &[Ranked], sort_by: &[SortKey]) -> Table {
    let keys = SortKey::order(sort_by);
    let headers: Vec<_> =
        ["#", "NODE"].into_iter().chain(keys.iter().copied().map(header)).chain(["PODS"]).collect();
    let mut table = Table::new(&headers);
    for (node, place) in nodes.iter().zip(1..) {
        let name =
            Text::from(format!("{}{}", node.name, if node.cordoned { " (cordoned)" } else { "" }));
        let figures: Vec<_> = match &node.cost {
            Some(cost) => keys
                .iter()
                .map(|key| cell(*key, node, cost))
                .chain([figure(node.blocking_pods.unwrap_or_default())])
                .collect(),
            None => vec!["?".into(); keys.len() + 1],
        };
        let note = match (&node.leaving, &node.doubtful_taint) {
            _ if node.unknown => format!("unknown, and never chosen: {}", node.reasons.join("; ")),
            (Some(why), _) => format!("being taken away, and never chosen: {why}"),
            (_, Some(taint)) => format!(
                "after the others, since the taint {taint} may be another tool's passing mark"
            ),
            _ => String::new(),
        };
        let place = figure(if node.can_be_chosen() { place } else { 0 });
        table.row([place, name].into_iter().chain(figures)).notes([Tone::Warn.of(note)]);
    }
    table
}

impl View for Ranking {
    const KIND: &str = "RankReport";

    fn page(&self, _: bool) -> Page {
        let nodes = text::count(self.nodes.len(), "node");
        let mut page = Page::titled(format!("{nodes}, least disruptive to empty first"));
        page.table(table(&self.nodes, &self.sort_by));
        page.lines([Tone::Faint.of("Compared column by column, from the left; --sort-by changes the order. WORK GPUS are those that running work holds. CPU and memory are requests of pods that would move.")]);
        page.left_out(&self.left_out);
        page.incomplete(&self.incomplete);
        page
    }

    /// In order, without those that are never chosen.
    fn names(&self) -> Vec<String> {
        node_names(self.nodes.iter().filter(|node| node.can_be_chosen()).map(|node| &node.name))
    }
}
