//! `taint`, `cordon`, `release` and `sync`: what changes on each node.

use super::{Page, Table, Tone, View, handover, phrases::suffix, rank};
use jiff::Timestamp;
use reserve_model::{
    allocate::{Ranked, SortKey},
    edit::{Capacity, LeastOpen},
    hold::{
        Change, NodeEdit,
        record::Marked::{Annotation, Cordon},
    },
    reservation::{Handover, Mode, Spec, Window},
    text,
};
use serde::Serialize;

/// Up to this many nodes get a row each. More share one where their steps are the same.
const SINGLY: usize = 12;

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Action {
    Created,
    Updated,
    Unchanged,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Reserved {
    #[serde(rename = "reservation")]
    pub name: String,
    pub action: Action,
    pub dry_run: bool,
    pub created_crd: bool,
    pub spec: Spec,
    #[serde(skip)]
    pub now: Timestamp,
    /// What differs from the stored spec.
    pub changed: Vec<String>,
    /// Whether the nodes change now, rather than at the start time.
    pub in_force: bool,
    /// The first three.
    pub windows: Vec<Window>,
    pub members: Vec<String>,
    pub nodes: Vec<Change>,
    /// The nodes that `--count` chose.
    pub chosen: Vec<Ranked>,
    #[serde(skip)]
    pub sort_by: Vec<SortKey>,
    pub open_before: Capacity,
    pub open_after: Capacity,
    pub least_open: Option<LeastOpen>,
    pub warnings: Vec<String>,
    pub next: Option<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Released {
    pub dry_run: bool,
    /// The reservations that are deleted.
    pub deleted: Vec<String>,
    pub nodes: Vec<Change>,
    pub handovers: Vec<Handover>,
    /// The totals of those that are deleted.
    pub usage: Vec<reserve_model::usage::Totals>,
    /// The file that `--record` wrote.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub record: Option<String>,
    /// What release leaves in place.
    pub stays: Vec<String>,
    pub warnings: Vec<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Synced {
    pub dry_run: bool,
    pub nodes: Vec<Change>,
    /// Changes to the members of reservations by amount.
    pub members: Vec<String>,
    /// What `sync` cannot mend.
    pub problems: Vec<String>,
}

/// A node's steps in short. The hold of the reservation `own` goes without saying.
fn steps_in_short(change: &Change, own: Option<&str>) -> String {
    let mut shown: Vec<String> = Vec::new();
    for step in &change.steps {
        let text = match step {
            NodeEdit::Hold(name) if own == Some(name) => continue,
            NodeEdit::Add(Annotation(_)) => "keep from autoscalers".into(),
            NodeEdit::Remove(Annotation(_))
            | NodeEdit::Adopt(Annotation(_))
            | NodeEdit::Keep(Annotation(_)) => continue,
            NodeEdit::Add(Cordon) => "cordon".into(),
            NodeEdit::Remove(Cordon) => "uncordon".into(),
            step => step.to_string(),
        };
        if !shown.contains(&text) {
            shown.push(text);
        }
    }
    if shown.is_empty() { "update its label and record".into() } else { shown.join("; ") }
}

fn table_of(changes: &[Change], own: Option<&str>, header: &'static str, wide: bool) -> Table {
    let shares_rows = !wide && changes.len() > SINGLY;
    let mut rows: Vec<(String, Vec<&str>)> = Vec::new();
    for change in changes {
        let steps =
            if wide { text::join(&change.steps, "; ") } else { steps_in_short(change, own) };
        match rows.iter_mut().find(|(other, _)| shares_rows && *other == steps) {
            Some((_, nodes)) => nodes.push(&change.node),
            None => rows.push((steps, vec![&change.node])),
        }
    }
    let mut table = Table::new(&["NODE", header]);
    for (steps, nodes) in rows {
        if let [node] = nodes[..] {
            table.row([node.into(), steps.into()]);
        } else {
            let row = table.row([text::count(nodes.len(), "node").into(), steps.into()]);
            row.notes([Tone::Faint.of(text::some(nodes, 20))]);
        }
    }
    table
}

/// What a reservation does, in a few words.
pub fn purpose(spec: &Spec) -> String {
    let placed =
        spec.admit.iter().map(|rule| format!("{rule} ({:?})", rule.placement.unwrap_or_default()));
    match spec.mode {
        Mode::Dedicated => format!("dedicated to {}", text::join(placed, "; ")),
        Mode::Closed => format!("closed by {}", if spec.cordons() { "cordon" } else { "taint" }),
    }
}

/// Its other settings, a sentence each.
pub fn terms(name: &str, spec: &Spec, now: Timestamp) -> Vec<String> {
    let mut terms = Vec::from_iter(which_nodes(spec));
    if let Some(repeat) = spec.repeat() {
        terms.push(format!("Repeats {repeat}."));
    }
    if spec.mode == Mode::Dedicated {
        let taints = text::join(spec.barrier(name), ", ");
        terms.push(format!("Taint: {taints}. Strangers: {:?}.", spec.policy()));
    }
    if !spec.lend.is_empty() {
        terms.push(format!("Lends to {}.", text::join(&spec.lend, "; ")));
    }
    terms.extend(spec.account.as_ref().map(|account| format!("Charged to {account}.")));
    terms.extend(spec.queue.as_ref().map(|_| "Has a queue of its own in Kueue.".into()));
    terms.extend(spec.no_show_time().map(super::phrases::no_show));
    if !spec.protect.is_empty() {
        terms.push(format!("Protects {}.", text::join(&spec.protect, "; ")));
    }
    terms.extend(times(spec, now));
    if let Some(length) = spec.avoid_time() {
        let length = text::length(length);
        let already = if spec.avoided_until(now).is_some() { ", as it does now" } else { "" };
        terms.push(format!("New work avoids its nodes for {length} before a hold{already}."));
    }
    if let Some(deadline) = spec.deadline(now) {
        terms.push(format!("Deadline: {}.", spec.moment(deadline)));
    }
    if let Some(drain) = &spec.drain {
        terms.push(super::phrases::stored_drain(drain));
    } else if spec.is_timed() {
        terms.push("The controller asks people to leave, and evicts nothing.".into());
    }
    terms
}

/// How it comes by its nodes, unless it names them.
fn which_nodes(spec: &Spec) -> Option<String> {
    let Some((selector, amount)) = spec.nodes.pool() else {
        return Some(format!("Follows nodes labelled {}.", spec.nodes.followed()?));
    };
    let same = text::listed(spec.nodes.same(), 8).map(|keys| format!(", all with the same {keys}"));
    Some(format!(
        "Keeps {} of those labelled {selector}{}, and replaces what fails.",
        amount.count(amount.wanted()),
        same.unwrap_or_default()
    ))
}

fn times(spec: &Spec, now: Timestamp) -> Option<String> {
    let has_one_lead = spec.lead().is_positive() && spec.repeat().is_none();
    let hold = spec.window(now).and_then(|window| window.hold_from).filter(|_| has_one_lead);
    let (start, end) = spec.bounds();
    let mut sentences = Vec::new();
    for (what, time) in [("Held from", hold), ("Starts", start), ("Ends", end)] {
        sentences.extend(time.map(|time| format!("{what} {}.", spec.moment(time))));
    }
    (!sentences.is_empty()).then(|| sentences.join(" "))
}

/// One window of a series.
pub fn window(spec: &Spec, window: &Window) -> String {
    let moment = |time: Option<Timestamp>| time.map(|it| spec.moment(it)).unwrap_or_default();
    let mut words = format!("{} to {}", moment(window.start), moment(window.end));
    if window.hold_from != window.start {
        words += &format!(", held {} ahead", text::length(spec.lead()));
    }
    words
}

impl Reserved {
    fn change_header(&self) -> &'static str {
        if self.in_force {
            "CHANGE"
        } else if self.spec.lead().is_zero() {
            "CHANGE AT THE START"
        } else {
            "CHANGE AT THE HOLD"
        }
    }

    /// What ordinary pods have when it begins, and the least that they have afterwards.
    fn left_open(&self) -> Vec<String> {
        let and_gpus = |gpus: i64| match self.open_before.gpus {
            0 => String::new(),
            _ => format!(", {}", text::count(gpus as usize, "GPU")),
        };
        let open = &self.open_after;
        let when = match (self.spec.is_open(self.now), &self.least_open) {
            (false, _) => " at its start",
            (true, Some(_)) => " now",
            (true, None) => "",
        };
        let mut lines = vec![format!(
            "Left open{when}: {} with {} CPU, {} memory{}.",
            text::count(open.nodes, "node"),
            text::decimal(open.cpu_millicores as f64 / 1000.0),
            text::bytes(open.memory_bytes),
            and_gpus(open.gpus),
        )];
        if let Some(least) = &self.least_open {
            lines.push(format!(
                "The least left open until {}: {}{}, from {}.",
                self.spec.moment(least.until),
                text::count(least.nodes, "node"),
                and_gpus(least.gpus),
                self.spec.moment(least.at),
            ));
        }
        lines
    }
}

impl View for Reserved {
    const KIND: &str = "ReserveReport";

    fn page(&self, wide: bool) -> Page {
        let Self { name, spec, .. } = self;
        let action = format!("{:?}", self.action).to_lowercase() + suffix(self.dry_run);
        let nodes = text::count(self.members.len(), "node");
        let mut page =
            Page::titled(format!("Reservation {name} {action}: {nodes} {}", purpose(spec)));
        let empty_by = spec.empty_by().map(|by| format!("To be empty by {}.", text::moment(by)));
        page.lines(terms(name, spec, self.now).into_iter().chain(empty_by));
        if spec.repeat().is_some() {
            page.list("First windows:", self.windows.iter().map(|each| window(spec, each)));
        }
        page.list("Changed:", &self.changed);
        if !self.chosen.is_empty() {
            page.table(rank::table(&self.chosen, &self.sort_by));
        }
        page.table(table_of(&self.nodes, Some(name), self.change_header(), wide));
        page.lines(self.left_open());
        page.next(&self.next);
        page
    }
}

impl View for Released {
    const KIND: &str = "ReleaseReport";

    fn page(&self, wide: bool) -> Page {
        let mut heading = format!("Released {}", text::count(self.nodes.len(), "node"));
        heading.extend(
            text::listed(&self.deleted, 5).map(|it| format!(", and deleted reservation {it}")),
        );
        let mut page = Page::titled(heading + suffix(self.dry_run));
        page.table(table_of(&self.nodes, None, "CHANGE", wide));
        let kept = self
            .record
            .as_ref()
            .map_or("not kept anywhere else".into(), |file| format!("also in {file}"));
        page.list(
            format!("Hand-over evidence, which is {kept}:"),
            self.handovers.iter().map(handover::evidence),
        );
        super::usage::tables(&mut page, &self.usage);
        page.list(Tone::Warn.of("What stays:"), &self.stays);
        page
    }
}

impl View for Synced {
    const KIND: &str = "SyncReport";

    fn page(&self, wide: bool) -> Page {
        let mut page = Page::titled(match self.nodes.len() {
            0 => format!("No node needs a change{}", suffix(self.dry_run)),
            n => format!("Changed {}{}", text::count(n, "node"), suffix(self.dry_run)),
        });
        page.table(table_of(&self.nodes, None, "CHANGE", wide));
        page.list("Members:", &self.members);
        page.list(Tone::Warn.of("Not as asked, and beyond what sync can mend:"), &self.problems);
        page
    }
}
