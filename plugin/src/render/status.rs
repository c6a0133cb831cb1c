//! `status`: each reservation as a checklist of its nodes.

use super::{Page, Table, Text, Tone, View, change, node_names};
use jiff::Timestamp;
use reserve_model::{
    hold::{NodeStanding, NodeState},
    pods::{Leave, Size},
    reservation::{Mode, Spec, Window},
    status::{Availability, Phase, describe_short_window},
    text,
    text::Trouble,
};
use serde::Serialize;

/// With more nodes than this, those that need nothing are folded into a count.
const SINGLY: usize = 20;
/// How many pods of a node, and how many short windows, are listed unless all are asked for.
const FEW: usize = 3;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Status {
    pub observed_at: Timestamp,
    pub reservations: Vec<ReservationStatus>,
    /// Conflicts to come, amounts that are not met, and what the controller is asked to do and does not.
    pub warnings: Vec<Trouble>,
    pub incomplete: Vec<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ReservationStatus {
    pub name: String,
    pub phase: Phase,
    /// Absent if it is unreadable or deleted.
    pub spec: Option<Spec>,
    /// Why it is unreadable.
    pub problem: Option<String>,
    /// Whether its holder can use what it booked. Absent if it promised no size, or has ended.
    pub available: Option<Availability>,
    /// Whole days until `emptyBy`, rounded up; negative once it has passed.
    pub days_left: Option<i64>,
    pub notified_at: Option<Timestamp>,
    /// The current window, or the next.
    pub window: Option<Window>,
    /// When a lead time or a stored drain wants the nodes free.
    pub deadline: Option<Timestamp>,
    /// Only if it lends.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lent: Option<Lent>,
    pub nodes: Vec<NodeStatus>,
    /// What to do about nodes that are missing or in conflict.
    pub advice: Option<String>,
    /// Pods that it keeps from running anywhere.
    pub stuck_pods: Vec<Trouble>,
    pub next: Option<String>,
}

/// What borrowers have now.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Lent {
    pub pods: Vec<String>,
    #[serde(flatten)]
    pub size: Size,
    /// A Pending admitted pod that cannot preempt them, so that they block.
    pub keeps_waiting: Option<String>,
}

impl Lent {
    fn line(&self) -> Text {
        let Some(pods) = text::listed(&self.pods, 3) else { return "Nothing is lent now.".into() };
        let gpus = text::count(self.size.gpus as usize, "GPU");
        let cpu = text::decimal(self.size.millicores as f64 / 1000.0);
        let lent = format!("Lent now: {gpus} and {cpu} CPU, to {pods}.");
        match &self.keeps_waiting {
            None => lent.into(),
            Some(pod) => Tone::Warn.of(format!(
                "{lent} {pod} is admitted and Pending, and cannot preempt borrowers, so they block."
            )),
        }
    }
}

#[derive(Serialize)]
pub struct NodeStatus {
    #[serde(flatten)]
    pub member: NodeStanding,
    /// The blocking pods, as `namespace/name`. Absent if they were not read.
    pub strangers: Option<Vec<String>>,
    /// The same pods, with whose they are.
    pub pods: Vec<Blocker>,
}

#[derive(Serialize)]
pub struct Blocker {
    pub pod: String,
    pub contact: Option<String>,
    #[serde(flatten)]
    pub leave: Option<Leave>,
}

impl std::fmt::Display for Blocker {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} ({})", self.pod, self.contact.as_deref().unwrap_or("no contact on record"))?;
        self.leave.iter().try_for_each(|leave| write!(f, ": {leave}"))
    }
}

/// How much of each node is shown.
#[derive(Clone, Copy, PartialEq)]
enum Extent {
    Folded,
    Wide,
    Ticket,
}

impl Extent {
    fn most_listed(self) -> usize {
        if self == Self::Folded { FEW } else { usize::MAX }
    }
}

fn label(state: NodeState) -> (Tone, &'static str) {
    match state {
        NodeState::Open => (Tone::Faint, "open"),
        NodeState::Held => (Tone::Good, "held"),
        NodeState::Occupied => (Tone::Warn, "occupied"),
        NodeState::Empty => (Tone::Good, "empty"),
        NodeState::HandedOver => (Tone::Good, "handed over"),
        NodeState::Missing => (Tone::Bad, "missing"),
        NodeState::Drifted => (Tone::Bad, "drifted"),
    }
}

impl ReservationStatus {
    fn heading(&self) -> String {
        let counts = super::tally(self.nodes.iter().map(|it| label(it.member.state).1), "no nodes");
        let phase = match self.phase {
            Phase::GivenUp => "given up, since nobody came".into(),
            phase => format!("{phase:?}").to_lowercase(),
        };
        format!("Reservation {} is {phase}: {counts}", self.name)
    }

    /// The node, the cause and the remedy, if it cannot be used in full or that is unknown.
    fn alarm(&self, page: &mut Page) {
        let Some(available) = &self.available else { return };
        let Availability { message, remedy, .. } = available;
        let name = &self.name;
        if available.is_unknown() {
            let doubt = format!("It is unknown whether {name} can be used in full: {message}.");
            page.lines([Tone::Warn.of(doubt)]);
        }
        if !available.is_short() {
            return;
        }
        let mut lines = vec![Tone::Bad.of(format!("Reservation {name} is short: {message}."))];
        let Some(remedy) = remedy.as_ref().filter(|it| !it.commands.is_empty()) else {
            lines.extend(remedy.as_ref().map(|remedy| remedy.to_string().into()));
            return page.lines(lines);
        };
        lines.push(format!("{}:", remedy.advice).into());
        page.lines(lines);
        page.command("Run", &remedy.commands.join(" && "));
    }

    /// Those that [`Self::alarm`] has not named.
    fn later_short_windows(&self, extent: Extent) -> Vec<String> {
        let Some((available, spec)) = self.available.as_ref().zip(self.spec.as_ref()) else {
            return Vec::new();
        };
        let later = available.short_windows.iter().skip(available.is_short().into());
        let hidden = later.len().saturating_sub(extent.most_listed());
        let shown = later.take(extent.most_listed());
        let mut lines: Vec<_> = shown.map(|it| describe_short_window(it, spec) + ".").collect();
        lines.extend(text::counted(hidden, "more window").map(|more| format!("and {more}")));
        lines
    }

    fn about(&self, now: Timestamp) -> Vec<Text> {
        let Some(spec) = &self.spec else { return vec![Tone::Bad.of(self.why_it_has_no_spec())] };
        let mut purpose = change::purpose(spec) + ".";
        purpose[..1].make_ascii_uppercase();
        let mut lines = vec![Text::from(purpose)];
        lines.extend(change::terms(&self.name, spec, now).into_iter().map(Text::from));
        if let Some(window) = self.window.filter(|_| spec.repeat().is_some()) {
            let which = if spec.is_open(now) { "This window" } else { "Next window" };
            lines.push(format!("{which}: {}.", change::window(spec, &window)).into());
        }
        lines.extend(self.lent.as_ref().map(Lent::line));
        lines.extend(spec.reason.as_ref().map(|reason| format!("Reason: {reason}").into()));
        lines.extend(spec.contact.as_ref().map(|contact| format!("Contact: {contact}").into()));
        lines.extend(self.countdown(spec, now));
        lines
    }

    fn why_it_has_no_spec(&self) -> String {
        match &self.problem {
            Some(why) => format!("It admits nobody, and its nodes stay as they are: {why}"),
            None => "Its object is gone, and these nodes still carry its marks.".into(),
        }
    }

    /// How long is left until `emptyBy`, and when notices were printed.
    fn countdown(&self, spec: &Spec, now: Timestamp) -> Option<Text> {
        let notified = self.notified_at.map(|it| format!("Notices printed {}.", text::moment(it)));
        let Some((by, days)) = spec.empty_by().zip(self.days_left) else {
            return notified.map(Text::from);
        };
        let notified = notified.unwrap_or_default();
        let date = text::moment(by);
        if by > now {
            let left = text::count(days as usize, "day");
            return Some(format!("Empty by {date}: {left} left. {notified}").into());
        }
        let ago = text::span(now.duration_since(by));
        Some(Tone::Warn.of(format!("Was to be empty by {date}, {ago} ago. {notified}")))
    }

    fn mode(&self) -> Mode {
        self.spec.as_ref().map(|spec| spec.mode).unwrap_or_default()
    }

    /// Why the holder cannot use `node` in the first window that is short, if that is soon.
    fn loss_of(&self, node: &NodeStatus) -> Option<String> {
        let available =
            self.available.as_ref().filter(|it| it.is_short() && node.member.present)?;
        let losses = &available.short_windows.first()?.losses;
        Some(losses.iter().find(|loss| loss.node == node.member.name)?.cause.to_string())
    }

    fn checklist(&self, page: &mut Page, extent: Extent) {
        let mode = self.mode();
        let goal = if mode == Mode::Closed { NodeState::HandedOver } else { NodeState::Held };
        let is_done = |node: &NodeStatus| node.member.state == goal;
        let is_amiss = |node: &NodeStatus| {
            label(node.member.state).0 == Tone::Bad || self.loss_of(node).is_some()
        };
        let mut nodes: Vec<_> = self.nodes.iter().collect();
        if extent == Extent::Folded && nodes.len() > SINGLY {
            nodes.sort_by_key(|node| (!is_amiss(node), is_done(node)));
            nodes.truncate(SINGLY);
        }
        let mut table = Table::new(&["NODE", "STATE", "DETAIL"]);
        for node in &nodes {
            let (tone, state) = label(node.member.state);
            let mut details = Vec::from_iter(self.loss_of(node));
            details.extend(node.details(mode));
            let row =
                table.row([(&node.member.name).into(), tone.of(state), details.join("; ").into()]);
            row.notes(node.notes(mode, extent).iter().map(|note| Tone::Faint.of(note)));
            row.done(is_done(node));
        }
        page.table(table);
        page.folded_nodes(self.nodes.len() - nodes.len());
    }
}

impl NodeStatus {
    /// Whether the controller tells its pods to leave.
    fn is_timed(&self) -> bool {
        self.pods.iter().any(|pod| pod.leave.is_some())
    }

    /// What stands beside its state.
    fn details(&self, mode: Mode) -> Vec<String> {
        let NodeStanding { state, notes, handover, .. } = &self.member;
        let mut details: Vec<_> = notes.iter().map(ToString::to_string).collect();
        if let Some(proof) = handover.as_ref().filter(|_| *state == NodeState::HandedOver) {
            details.push(format!("signed off {}", text::moment(proof.time)));
        }
        let noun = if mode == Mode::Closed { "blocking pod" } else { "stranger" };
        match &self.strangers {
            Some(strangers) => details.extend(text::counted(strangers.len(), noun)),
            None if *state == NodeState::Held => details.push("its pods are unknown".into()),
            None => {}
        }
        if self.is_timed() {
            let leaves = self.pods.iter().flat_map(|pod| &pod.leave);
            details.push(format!("{} told", leaves.filter(|it| it.told_at.is_some()).count()));
        }
        details
    }

    /// What stands under its row.
    fn notes(&self, mode: Mode, extent: Extent) -> Vec<String> {
        let most = extent.most_listed();
        let strangers = self.strangers.as_deref().unwrap_or_default();
        let mut notes = Vec::new();
        if self.is_timed() || extent == Extent::Ticket {
            notes.extend(self.pods.iter().take(most).map(ToString::to_string));
            let hidden = self.pods.len().saturating_sub(most);
            notes.extend(text::counted(hidden, "more pod").map(|more| format!("and {more}")));
        } else if mode == Mode::Dedicated || strangers.len() <= most {
            notes.push(text::some(strangers, most));
        }
        if let Some(proof) = self.member.handover.as_ref().filter(|_| extent != Extent::Folded) {
            notes.push(format!("node UID {}", proof.uid));
            notes.extend(proof.evidence.clone());
        }
        notes
    }
}

impl Status {
    fn lay_out(&self, extent: Extent) -> Page {
        let mut page = Page::default();
        page.lines(self.reservations.is_empty().then_some(
            "No reservations. `kubectl reserve taint` and `kubectl reserve cordon` make one.",
        ));
        for reservation in &self.reservations {
            reservation.alarm(&mut page);
        }
        for reservation in &self.reservations {
            page.heading(reservation.heading());
            page.lines(reservation.about(self.observed_at));
            reservation.checklist(&mut page, extent);
            let short_windows = reservation.later_short_windows(extent);
            page.list(Tone::Warn.of("Later windows that are short:"), short_windows);
            page.lines(&reservation.advice);
            let stuck = reservation.stuck_pods.iter();
            page.lines(stuck.map(|it| Tone::Warn.of(it.to_string())));
            page.next(&reservation.next);
        }
        page.lines(self.warnings.iter().map(|warning| Tone::Warn.of(warning.to_string())));
        page.incomplete(&self.incomplete);
        page
    }
}

impl View for Status {
    const KIND: &str = "StatusReport";

    fn page(&self, wide: bool) -> Page {
        self.lay_out(if wide { Extent::Wide } else { Extent::Folded })
    }

    fn ticket(&self) -> Page {
        self.lay_out(Extent::Ticket)
    }

    /// The reservations' nodes that are in the cluster.
    fn names(&self) -> Vec<String> {
        let members =
            self.reservations.iter().flat_map(|each| &each.nodes).map(|node| &node.member);
        let names: std::collections::BTreeSet<_> =
            members.filter(|member| member.present).map(|member| &member.name).collect();
        node_names(names.into_iter())
    }
}
