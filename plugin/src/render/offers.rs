//! `offer`: what a policy allows, and what a namespace has left of that.

use super::{
    Page, Table, Text, Tone, View,
    change::Action,
    page::shell_word,
    phrases::{self, suffix},
};
use reserve_model::{
    booking::{Allowance, Approval, PolicySpec},
    k8s::Node,
    text,
};
use serde::Serialize;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Pool {
    pub nodes: usize,
    pub gpus: i64,
    pub most_gpus_in_a_node: i64,
}

impl Pool {
    pub fn of(nodes: &[&Node]) -> Self {
        let gpus = || nodes.iter().map(|node| node.gpus());
        Self {
            nodes: nodes.len(),
            gpus: gpus().fold(0, i64::saturating_add),
            most_gpus_in_a_node: gpus().max().unwrap_or_default(),
        }
    }
}

#[derive(Serialize)]
pub struct Terms {
    pub name: String,
    pub pool: Pool,
    pub spec: PolicySpec,
    /// Null if it is not offered to the namespace in question.
    pub used: Option<Allowance>,
}

impl Terms {
    fn size(&self) -> String {
        format!(
            "{} on {}",
            text::count(self.pool.gpus as usize, "GPU"),
            text::count(self.pool.nodes, "node")
        )
    }

    fn limits(&self) -> Table {
        let limits = &self.spec.limits;
        let headers = ["LIMIT", "AT MOST", "LEFT"];
        let shown = if self.used.is_some() { 3 } else { 2 };
        let mut table = Table::new(&headers[..shown]);
        let mut row = |what: &str, most: String, left: Option<String>| {
            let left = left.map_or(Tone::Faint.of("-"), Text::from);
            table.row([what.into(), most.into(), left].into_iter().take(shown));
        };
        if let Some(most) = limits.gpus {
            let left =
                |used: Allowance| format!("{} now", (i64::from(most) - used.gpus_held_now).max(0));
            row("GPUs at one moment", most.to_string(), self.used.map(left));
        }
        if let Some(most) = limits.gpu_hours_per_week {
            let rest = |hours: f64| text::decimal((f64::from(most) - hours).max(0.0));
            let left = |used: Allowance| {
                format!(
                    "{} this week, {} next week",
                    rest(used.gpu_hours_this_week),
                    rest(used.gpu_hours_next_week)
                )
            };
            row("GPU-hours a week", most.to_string(), self.used.map(left));
        }
        if let Some(most) = limits.duration {
            row("Time at a stretch", text::length(most.0), None);
        }
        let left = |used: Allowance| limits.bookings().saturating_sub(used.bookings).to_string();
        row("Bookings", limits.bookings().to_string(), self.used.map(left));
        row("Time ahead", text::length(limits.ahead()), None);
        table
    }

    fn sentences(&self) -> Vec<String> {
        let template = &self.spec.template;
        let mut lines = vec![format!(
            "Nodes are booked whole, and have up to {}. {}",
            text::count(self.pool.most_gpus_in_a_node as usize, "GPU"),
            match self.spec.approval.unwrap_or_default() {
                Approval::Never => "A booking over a limit is refused.",
                Approval::OverLimit => "A booking over a limit waits for approval.",
                Approval::Always => "Every booking waits for approval.",
            }
        )];
        let kept = |gpus| {
            format!("No booking leaves fewer than {} unbooked.", text::count(gpus as usize, "GPU"))
        };
        lines.extend(self.spec.keep_free_gpus.map(kept));
        if let Some(lead) = template.lead_time {
            lines.push(format!(
                "Nodes are held {} before each start, which counts too.",
                text::length(lead.0)
            ));
        }
        lines.extend(template.no_show_time.map(|length| phrases::no_show(length.0)));
        lines.extend(
            text::listed(&template.lend, 5).map(|whom| format!("Idle nodes are lent to {whom}.")),
        );
        lines.extend(
            template
                .queue
                .as_ref()
                .map(|_| "Each booking has a Kueue queue of its own name.".into()),
        );
        lines.extend(template.drain.as_ref().map(phrases::stored_drain));
        lines
    }

    fn describe(&self, page: &mut Page) {
        page.lines(self.sentences());
        page.table(self.limits());
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Offered {
    pub action: Action,
    pub dry_run: bool,
    #[serde(flatten)]
    pub terms: Terms,
}

impl View for Offered {
    const KIND: &str = "Offered";

    fn page(&self, _: bool) -> Page {
        let Terms { name, spec, .. } = &self.terms;
        let action = format!("{:?}", self.action).to_lowercase();
        let mut page = Page::titled(format!(
            "Offer {name} {action}: {}, for {}{}",
            self.terms.size(),
            spec.tenants(),
            suffix(self.dry_run)
        ));
        self.terms.describe(&mut page);
        page
    }
}

#[derive(Serialize)]
pub struct Offers {
    pub namespace: String,
    pub offers: Vec<Terms>,
    pub incomplete: Vec<String>,
}

impl View for Offers {
    const KIND: &str = "Offers";

    fn page(&self, _: bool) -> Page {
        let namespace = &self.namespace;
        let mut page = Page::default();
        let (own, others): (Vec<_>, Vec<_>) =
            self.offers.iter().partition(|terms| terms.used.is_some());
        for terms in &own {
            page.heading(format!(
                "Namespace {namespace} may book {}: {}",
                terms.name,
                terms.size()
            ));
            terms.describe(&mut page);
        }
        if own.is_empty() {
            page.lines([format!(
                "Nothing is offered to namespace {namespace}. -n asks for another."
            )]);
        }
        let mut table = Table::new(&["OFFERED TO OTHERS", "POOL", "TO"]);
        for terms in others {
            table.row([
                (&terms.name).into(),
                terms.size().into(),
                terms.spec.tenants().to_string().into(),
            ]);
        }
        page.table(table);
        page.incomplete(&self.incomplete);
        if let Some(Terms { name, pool, spec, .. }) = own.first() {
            let selector = shell_word(&spec.node_selector.to_string());
            page.command("To see what is free", &format!("kubectl reserve calendar -l {selector}"));
            let gpus = pool.most_gpus_in_a_node.max(1);
            let flags =
                format!("--policy {name} --gpus {gpus} --start earliest --duration 1h --dry-run");
            page.command(
                "To try it",
                &format!("kubectl reserve book trial -n {namespace} {flags}"),
            );
        }
        page
    }
}
