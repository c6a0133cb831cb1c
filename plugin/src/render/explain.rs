//! `explain`: how each pod stands with each reservation.

use super::{Page, Table, Text, Tone, View};
use reserve_model::{
    admission::{Explanation, Fit},
    text,
};
use serde::Serialize;

#[derive(Serialize)]
pub struct Explanations {
    pub pods: Vec<Explanation>,
    pub warnings: Vec<String>,
}

fn obstacles(fit: &Fit) -> Vec<Text> {
    let among = |nodes: usize| {
        if nodes == fit.nodes {
            "these nodes".into()
        } else {
            format!("{nodes} of these {} nodes", fit.nodes)
        }
    };
    let mut lines: Vec<Text> = Vec::new();
    for each in &fit.kept_off_by {
        let whose = if each.ours { "the taint" } else { "someone else's taint" };
        let tone = if fit.admitted { Tone::Warn } else { Tone::Plain };
        lines.push(tone.of(format!("kept off {} by {whose} {}", among(each.nodes), each.taint)));
        lines.extend(
            each.near_miss.as_ref().map(|miss| Tone::Warn.of(format!("near miss: {miss}"))),
        );
    }
    lines.extend((fit.unselected_nodes > 0 && !fit.steered).then(|| {
        format!("the pod's own node selector or affinity rules out {}", among(fit.unselected_nodes))
            .into()
    }));
    lines.extend((fit.nodes == 0).then(|| Tone::Faint.of("the reservation has no node now")));
    lines
}

impl View for Explanations {
    const KIND: &str = "ExplainReport";

    fn page(&self, _: bool) -> Page {
        let mut page = Page::default();
        for pod in &self.pods {
            let admitting = text::some(
                pod.reservations.iter().filter(|fit| fit.admitted).map(|fit| &fit.name),
                5,
            );
            page.heading(match () {
                _ if pod.exempt => format!(
                    "{} is exempt: the webhook adds nothing to it, and never refuses it",
                    pod.subject
                ),
                _ if pod.denial.is_some() => format!("{} would be refused", pod.subject),
                _ if admitting.is_empty()
                    && let Some(lenders) = text::listed(
                        pod.reservations.iter().filter(|it| it.borrower).map(|it| &it.name),
                        5,
                    ) =>
                {
                    format!("{} is a borrower from {lenders}", pod.subject)
                }
                _ if admitting.is_empty() => {
                    format!("{} is admitted by no reservation", pod.subject)
                }
                _ => format!("{} is admitted by {admitting}", pod.subject),
            });
            page.lines(
                pod.node
                    .iter()
                    .map(|node| Text::from(format!("Its node is {node}.")))
                    .chain(pod.denial.iter().chain(&pod.stuck).map(|denial| Tone::Bad.of(denial))),
            );
            let mut table = Table::new(&["RESERVATION", "RESULT", "WHY"]);
            for fit in &pod.reservations {
                let result = match fit.placement {
                    Some(placement) => Tone::Good.of(format!("admitted ({placement:?})")),
                    None if fit.borrower => Tone::Good.of("borrower"),
                    None => {
                        Tone::Warn.of(if fit.steered { "steered away" } else { "not admitted" })
                    }
                };
                table
                    .row([(&fit.name).into(), result, fit.reasons.join("; ").into()])
                    .notes(obstacles(fit))
                    .notes([Tone::Faint.of(format!("{}.", fit.until))]);
            }
            page.table(table);
            page.list("If it were created now, the webhook would add:", &pod.adds);
        }
        page
    }
}
