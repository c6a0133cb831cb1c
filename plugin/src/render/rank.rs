//! `rank`: each figure in a column.

use super::{Page, Table, Text, Tone, View, figure, node_names};
use reserve_model::{rank::Ranked, words};
use serde::Serialize;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Ranking {
    pub nodes: Vec<Ranked>,
    pub incomplete: Vec<String>,
    pub left_out: Vec<&'static str>,
}

pub fn table(nodes: &[Ranked]) -> Table {
    let mut table = Table::new(&[
        "#",
        "NODE",
        "PROTECTED",
        "ENDS WORK",
        "GPUS HELD",
        "LOSES DATA",
        "CPU",
        "MEMORY",
        "PODS",
    ]);
    for (node, place) in nodes.iter().zip(1..) {
        let name = Text::from(if node.cordoned {
            format!("{} (cordoned)", node.name)
        } else {
            node.name.clone()
        });
        let Some(cost) = &node.cost else {
            let cells =
                [Tone::Faint.of("-"), name].into_iter().chain(std::iter::repeat_n("?".into(), 7));
            table
                .row(cells)
                .notes([Tone::Warn
                    .of(format!("unknown, and never chosen: {}", node.reasons.join("; ")))]);
            continue;
        };
        table.row([
            figure(place),
            name,
            figure(cost.protected_pods),
            figure(cost.running_work),
            if node.gpu_capacity > 0 {
                format!("{} of {}", cost.gpus_held, node.gpu_capacity).into()
            } else {
                figure(cost.gpus_held)
            },
            figure(cost.pods_losing_data),
            words::decimal(cost.cpu_millicores as f64 / 1000.0).into(),
            words::bytes(cost.memory_bytes).into(),
            figure(node.blocking_pods.unwrap_or_default()),
        ]);
    }
    table
}

impl View for Ranking {
    const KIND: &str = "RankReport";

    fn page(&self, _: bool) -> Page {
        let mut page = Page::default();
        page.heading(format!(
            "{}, least disruptive to empty first",
            words::count(self.nodes.len(), "node")
        ));
        page.table(table(&self.nodes));
        page.lines([Tone::Faint.of("Compared column by column, from the left. CPU and memory are requests of pods that would move.")]);
        page.left_out(&self.left_out);
        page.incomplete(&self.incomplete);
        page
    }

    /// In order, without the unknown ones.
    fn names(&self) -> Vec<String> {
        node_names(self.nodes.iter().filter(|node| !node.unknown).map(|node| &node.name))
    }
}
