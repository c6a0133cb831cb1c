//! The status that the controller stores, and the news that go with a change of it.

use super::{Aspect, Availability, News, Reason, any};
use crate::{
    hold::{NodeStanding, NodeState},
    pods::{LendingHistory, Occupants},
    queue::{QUEUE_READY, Readiness},
    reservation::{Condition, Mode, NodeFault, Reservation, Status, Window},
    text,
};
use jiff::Timestamp;

/// How one reservation stands with its nodes.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Standing {
    /// How many nodes it names or selects, or has left a trace on.
    pub node_count: usize,
    /// Those of them that are not simply open, as all are between its holds.
    pub nodes: Vec<NodeStanding>,
    /// Those on which another writer keeps undoing our marks.
    pub contested: Vec<String>,
    /// A conflict that has not begun.
    pub clash: Option<String>,
    pub faults: Vec<NodeFault>,
    pub availability: Option<Availability>,
    /// Whether it has less than its amount.
    pub is_lacking: bool,
    /// Whether its members may have to change, depending on who is on them and what is free.
    pub is_unsettled: bool,
}

/// What is to become of an unsettled reservation's members.
#[derive(Debug, Clone, PartialEq)]
pub enum Prospect {
    /// That has not been worked out yet.
    Undecided,
    /// They are about to change.
    Changing,
    /// They stay as they are. With why, if they do not make up the amount.
    Staying(Option<String>),
}

/// What the controller sees of one reservation.
pub struct Observation<'a> {
    pub reservation: &'a Reservation,
    pub standing: &'a Standing,
    pub prospect: &'a Prospect,
    pub occupants: &'a Occupants,
    /// `None` until its queue has been looked at, and for a reservation that has none.
    pub queue: Option<&'a Readiness>,
    /// Whether the watch of pods is down. One that has only just begun is not.
    pub blind: bool,
    pub now: Timestamp,
}

/// A condition's reason and message.
struct Verdict(Reason, String);

impl From<Reason> for Verdict {
    fn from(reason: Reason) -> Self {
        Self(reason, String::new())
    }
}

impl Observation<'_> {
    /// The status with the controller's fields brought up to date, and what is new in it.
    pub fn status(&self) -> (Status, Vec<News>) {
        let old = &self.reservation.status;
        let verdicts = [
            (Aspect::Accepted, Some(self.accepted())),
            (Aspect::Active, Some(self.active().into())),
            (Aspect::Ready, Some(self.ready())),
            (Aspect::Vacated, self.vacated()),
            (Aspect::Available, self.available()),
        ];
        let mut conditions = Vec::new();
        let mut news = Vec::new();
        for (aspect, verdict) in verdicts {
            let Some(Verdict(reason, message)) = verdict else { continue };
            let before = self.stored(aspect).map(|Verdict(reason, _)| reason);
            news.extend(News::of_change(aspect, before, reason, &message));
            conditions.push(self.condition(aspect, reason, message));
        }
        if let Some(queue) = self.queue_readiness() {
            news.extend(News::of_queue(Readiness::stored(self.reservation).as_ref(), &queue));
            let Readiness { state, message } = queue;
            conditions.push(self.dated(QUEUE_READY, state.status(), state.to_string(), message));
        }
        conditions.extend(LendingHistory::condition(self.reservation, self.now));

        let spec = self.reservation.readable();
        let window = spec.and_then(|spec| spec.window(self.now));
        let ending = window.and_then(|window| self.end_if_near(window));
        if let Some(spec) = spec
            && let Some(end) = ending
            && old.announced_end != Some(end)
        {
            news.push(News::ending_soon(&spec.moment(end)));
        }

        let status = Status {
            observed_generation: Some(self.reservation.meta.generation),
            nodes: Some(self.standing.node_count as i32),
            held_nodes: Some(self.held().count() as i32),
            empty_nodes: self.empty_nodes(),
            conditions,
            faults: self.standing.faults.clone(),
            window: window.filter(|window| *window != Window::default()),
            announced_end: ending.or(old.announced_end),
            ..old.clone()
        };
        (status, news)
    }

    /// The end of `window`, once it is near enough to be announced.
    fn end_if_near(&self, window: Window) -> Option<Timestamp> {
        let is_near = window.ending_soon_at()? <= self.now;
        window.end.filter(|_| is_near && !self.reservation.is_given_up(self.now))
    }

    fn stored(&self, aspect: Aspect) -> Option<Verdict> {
        let condition = self.reservation.status.condition(aspect.into())?;
        Some(Verdict(condition.reason.parse().ok()?, condition.message.clone()))
    }

    fn condition(&self, aspect: Aspect, reason: Reason, message: String) -> Condition {
        self.dated(aspect.into(), reason.status(), reason.to_string(), message)
    }

    /// A condition that keeps the stored one's time, unless its status differs.
    fn dated(&self, kind: &str, status: &str, reason: String, message: String) -> Condition {
        let stored = self.reservation.status.condition(kind);
        let unchanged = stored.filter(|stored| stored.status == status);
        Condition {
            r#type: kind.into(),
            status: status.into(),
            reason,
            message,
            last_transition_time: unchanged.map_or(self.now, |stored| stored.last_transition_time),
        }
    }

    /// A new leader keeps the stored one until it has looked for itself.
    fn queue_readiness(&self) -> Option<Readiness> {
        self.reservation.readable()?.queue.as_ref()?;
        self.queue.cloned().or_else(|| Readiness::stored(self.reservation))
    }

    fn held(&self) -> impl Iterator<Item = &NodeStanding> {
        self.standing.nodes.iter().filter(|node| node.state == NodeState::Held)
    }

    /// For a Closed reservation, how many held nodes have no blocking pod. While any node's pods are
    /// unknown, as they are to a new leader, the stored count stays.
    fn empty_nodes(&self) -> Option<i32> {
        if self.reservation.readable()?.mode != Mode::Closed {
            return None;
        }
        let mut empty = 0;
        for node in self.held() {
            match self.occupants.blocking_on(&node.name) {
                None => return self.reservation.status.empty_nodes,
                Some(0) => empty += 1,
                Some(_) => {}
            }
        }
        Some(empty)
    }

    /// The nodes that `is_wanted` picks, each with its notes.
    fn describe(&self, is_wanted: fn(&NodeStanding) -> bool) -> Option<String> {
        let nodes = self.standing.nodes.iter().filter(|node| is_wanted(node));
        text::listed(nodes.map(NodeStanding::describe), 5)
    }

    fn accepted(&self) -> Verdict {
        if let Err(why) = &self.reservation.spec {
            return Verdict(Reason::Unreadable, why.clone());
        }
        match self.describe(|node| node.in_conflict).or(self.standing.clash.clone()) {
            Some(conflicts) => Verdict(Reason::Conflict, conflicts),
            None => Reason::Accepted.into(),
        }
    }

    fn active(&self) -> Reason {
        Reason::of_activity(self.reservation, self.now)
    }

    fn ready(&self) -> Verdict {
        if self.standing.is_lacking {
            return self.lack();
        }
        match self.active() {
            Reason::InForce => self.hold(),
            Reason::Ended if any(&self.standing.nodes, NodeState::Drifted) => {
                let still_held = self.describe(|node| node.state == NodeState::Drifted);
                Verdict(Reason::Overdue, still_held.unwrap_or_default())
            }
            reason => reason.into(),
        }
    }

    fn lack(&self) -> Verdict {
        let was_short =
            self.stored(Aspect::Ready).filter(|Verdict(reason, _)| *reason == Reason::Short);
        match (self.prospect, was_short) {
            (Prospect::Staying(Some(why)), _) => Verdict(Reason::Short, why.clone()),
            (Prospect::Undecided, Some(stored)) => stored,
            _ => {
                Verdict(Reason::Replacing, "it lacks nodes, and free ones are being chosen".into())
            }
        }
    }

    fn hold(&self) -> Verdict {
        // A contested node loses its marks and gets them back again and again. It is reported the
        // same way in both states, so that the condition does not flap.
        if let Some(nodes) = text::listed(&self.standing.contested, 5) {
            let message = format!("{nodes}: another writer keeps undoing its marks");
            return Verdict(Reason::NodesNotHeld, message);
        }
        let is_unheld =
            |node: &NodeStanding| matches!(node.state, NodeState::Drifted | NodeState::Missing);
        if let Some(unheld) = self.describe(is_unheld) {
            return Verdict(Reason::NodesNotHeld, unheld);
        }
        match self.describe(NodeStanding::is_queued) {
            Some(queued) => Verdict(Reason::Queued, queued),
            None => Reason::NodesHeld.into(),
        }
    }

    /// Only while it is in force. The message names no pod, since tenants may read it.
    fn vacated(&self) -> Option<Verdict> {
        let spec = self.reservation.readable().filter(|_| self.reservation.holds_at(self.now))?;
        if let Some(occupied) = self.occupied() {
            return Some(occupied);
        }
        let nodes = &self.occupants.nodes;
        let is_unknown = nodes.values().any(|on| !on.known)
            || self.held().any(|it| !nodes.contains_key(&it.name));
        if is_unknown && self.blind {
            return Some(Verdict(Reason::PodsUnknown, "its pods cannot be watched".into()));
        }
        if is_unknown {
            return self.stored(Aspect::Vacated);
        }
        if nodes.is_empty() && spec.nodes.is_by_name() {
            return Some(Verdict(Reason::PodsUnknown, "it has none of its nodes".into()));
        }
        Some(Reason::Vacated.into())
    }

    fn occupied(&self) -> Option<Verdict> {
        let nodes = self.occupants.nodes.iter();
        let occupied = nodes.filter(|(_, on)| on.known && !on.blocking.is_empty());
        let pods =
            text::count(occupied.clone().map(|(_, on)| on.blocking.len()).sum(), "blocking pod");
        let nodes = text::listed(occupied.map(|(name, _)| name), 5)?;
        let Some(missed) = self.reservation.missed(self.now) else {
            return Some(Verdict(Reason::Occupied, format!("{pods} on {nodes}")));
        };
        let by = self.reservation.readable()?.moment(missed);
        Some(Verdict(
            Reason::Overdue,
            format!("{pods} on {nodes}, which should have been free by {by}"),
        ))
    }

    fn available(&self) -> Option<Verdict> {
        let availability = self.standing.availability.as_ref()?;
        let may_change_members =
            self.standing.is_unsettled && !matches!(self.prospect, Prospect::Staying(_));
        let stored = self.stored(Aspect::Available);
        let was_short = stored.as_ref().is_some_and(|it| it.0.status() == "False");
        // A loss that is about to be made up is not worth an alarm. Nor is a booking restored by a
        // member that is about to be given back.
        if may_change_members && (availability.is_short() || was_short) {
            return stored;
        }
        Some(Verdict(availability.reason, availability.message.clone()))
    }
}
