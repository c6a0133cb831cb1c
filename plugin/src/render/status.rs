//! `status`: each reservation as a checklist of its nodes.

use super::{Page, Table, Text, Tone, View, change, node_names};
use jiff::Timestamp;
use reserve_model::{
    hold::{Member, NodeState},
    pods::{Leave, Size},
    reservation::{Mode, Spec, Window},
    status::Phase,
    text,
    text::Trouble,
};
use serde::Serialize;

/// With more nodes than this, those that need nothing are folded into a count.
const SINGLY: usize = 20;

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
        let (gpus, cpu) = (
            text::count(self.size.gpus as usize, "GPU"),
            text::decimal(self.size.millicores as f64 / 1000.0),
        );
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
    pub member: Member,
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
        let phase = format!("{:?}", self.phase).to_lowercase();
        format!("Reservation {} is {phase}: {counts}", self.name)
    }

    fn about(&self, now: Timestamp) -> Vec<Text> {
        let Some(spec) = &self.spec else {
            let why = self
                .problem
                .as_ref()
                .map(|why| format!("It admits nobody, and its nodes stay as they are: {why}"));
            return vec![Tone::Bad.of(why.unwrap_or_else(|| {
                "Its object is gone, and these nodes still carry its marks.".into()
            }))];
        };
        let mut purpose = change::purpose(spec) + ".";
        purpose[..1].make_ascii_uppercase();
        let mut lines: Vec<Text> = [purpose]
            .into_iter()
            .chain(change::terms(&self.name, spec, now))
            .map(Text::from)
            .collect();
        let which = if spec.is_open(now) { "This window" } else { "Next window" };
        let window = self.window.filter(|_| spec.repeat().is_some());
        lines.extend(window.map(|it| format!("{which}: {}.", change::window(spec, &it)).into()));
        lines.extend(self.lent.as_ref().map(Lent::line));
        lines.extend(spec.reason.as_ref().map(|reason| format!("Reason: {reason}").into()));
        lines.extend(spec.contact.as_ref().map(|contact| format!("Contact: {contact}").into()));
        let notified = self
            .notified_at
            .map(|time| format!("Notices printed {}.", text::moment(time)))
            .unwrap_or_default();
        match spec.empty_by().zip(self.days_left) {
            Some((by, days)) if by > now => {
                let left = text::count(days as usize, "day");
                lines.push(format!("Empty by {}: {left} left. {notified}", text::moment(by)).into())
            }
            Some((by, _)) => lines.push(Tone::Warn.of(format!(
                "Was to be empty by {}, {} ago. {notified}",
                text::moment(by),
                text::span(now.duration_since(by))
            ))),
            None => lines.extend((!notified.is_empty()).then(|| notified.into())),
        }
        lines
    }

    fn checklist(&self, page: &mut Page, extent: Extent) {
        let wide = extent != Extent::Folded;
        let closed = self.spec.as_ref().is_some_and(|spec| spec.mode == Mode::Closed);
        let is_done = |node: &NodeStatus| {
            node.member.state == if closed { NodeState::HandedOver } else { NodeState::Held }
        };
        let mut nodes: Vec<_> = self.nodes.iter().collect();
        if !wide && nodes.len() > SINGLY {
            nodes.sort_by_key(|node| (label(node.member.state).0 != Tone::Bad, is_done(node)));
            nodes.truncate(SINGLY);
        }
        let mut table = Table::new(&["NODE", "STATE", "DETAIL"]);
        for node in &nodes {
            let Member { name, state, notes, handover, .. } = &node.member;
            let strangers = node.strangers.as_deref().unwrap_or_default();
            let mut detail: Vec<_> = notes.iter().map(ToString::to_string).collect();
            let proof = handover.as_ref().filter(|_| *state == NodeState::HandedOver);
            detail.extend(proof.map(|proof| format!("signed off {}", text::moment(proof.time))));
            detail.extend(text::counted(
                strangers.len(),
                if closed { "blocking pod" } else { "stranger" },
            ));
            detail.extend(
                (node.strangers.is_none() && *state == NodeState::Held)
                    .then(|| "its pods are unknown".into()),
            );
            let (tone, label) = label(*state);
            let told = node
                .pods
                .iter()
                .filter(|it| it.leave.as_ref().is_some_and(|it| it.told_at.is_some()))
                .count();
            let is_timed = node.pods.iter().any(|pod| pod.leave.is_some());
            detail.extend(is_timed.then(|| format!("{told} told")));
            let most = if wide { usize::MAX } else { 3 };
            let mut notes = Vec::from_iter(
                (wide || !closed || strangers.len() <= 3).then(|| text::some(strangers, most)),
            );
            if is_timed || extent == Extent::Ticket {
                notes = node.pods.iter().take(most).map(ToString::to_string).collect();
                notes.extend(
                    text::counted(node.pods.len().saturating_sub(most), "more pod")
                        .map(|it| format!("and {it}")),
                );
            }
            for proof in handover.iter().filter(|_| wide) {
                notes.extend(
                    [format!("node UID {}", proof.uid)].into_iter().chain(proof.evidence.clone()),
                );
            }
            let row = table.row([name.into(), tone.of(label), detail.join("; ").into()]);
            row.notes(notes.iter().map(|note| Tone::Faint.of(note))).done(is_done(node));
        }
        page.table(table);
        page.folded_nodes(self.nodes.len() - nodes.len());
    }
}

impl Status {
    fn lay_out(&self, extent: Extent) -> Page {
        let mut page = Page::default();
        page.lines(self.reservations.is_empty().then_some(
            "No reservations. `kubectl reserve taint` and `kubectl reserve cordon` make one.",
        ));
        for reservation in &self.reservations {
            page.heading(reservation.heading());
            page.lines(reservation.about(self.observed_at));
            reservation.checklist(&mut page, extent);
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
