//! How each reservation stands on its nodes, for `status`, `handover` and the controller.

use crate::{
    admission::Trouble,
    hold::{self, Obstacle, record::Record},
    k8s::{Lifetime, Node, Taint, is_accelerator},
    reservation::{Catalog, Condition, Handover, Mode, Reservation, Status, held_label},
    words,
};
use jiff::Timestamp;
use serde::Serialize;
use std::collections::{BTreeMap, HashSet};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum State {
    Open,
    Held,
    Occupied,
    Empty,
    HandedOver,
    Missing,
    Drifted,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Phase {
    Scheduled,
    Active,
    /// Past its end, or its `emptyBy`, with nodes still held or occupied.
    Overdue,
    Ended,
    Unreadable,
    /// The object is gone, and nodes still carry its marks.
    Deleted,
}

/// One node of one reservation.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Member {
    pub name: String,
    pub state: State,
    /// Whether the cluster has a node of this name.
    pub present: bool,
    pub notes: Vec<String>,
    /// Proof that still counts.
    pub handover: Option<Handover>,
    /// Whether the drift is a conflict, which `sync` cannot mend.
    #[serde(skip)]
    pub in_conflict: bool,
    /// What else keeps admitted pods off a node that is held for them.
    #[serde(skip)]
    pub hindrances: Vec<Trouble>,
}

/// The members of every reservation, and of every deleted one that has left a trace, by name.
/// Pods are not looked at: a node that is as it should be is `Held`, until [`Member::count`].
pub fn members<'a>(
    nodes: impl IntoIterator<Item = &'a Node>,
    catalog: &Catalog,
    now: Timestamp,
) -> BTreeMap<String, Vec<Member>> {
    let mut all: BTreeMap<_, Vec<_>> =
        catalog.iter().map(|each| (each.name().to_string(), Vec::new())).collect();
    let mut present = HashSet::new();
    for node in nodes {
        present.insert(node.name());
        let mut names = hold::traces(node);
        names.extend(catalog.selecting(node).map(|(each, _)| each.name().to_string()));
        names.sort();
        names.dedup();
        if !names.is_empty() {
            let (record, plan) =
                (Record::of(node).unwrap_or_default(), hold::plan(node, catalog, now));
            for name in names {
                let member = Member::present(&name, node, &record, &plan, catalog.get(&name), now);
                all.entry(name).or_default().push(member);
            }
        }
    }
    for reservation in catalog.iter() {
        let Some(members) = all.get_mut(reservation.name()) else { continue };
        let named = reservation.spec.iter().flat_map(|spec| &spec.nodes.names);
        let mut gone: Vec<_> =
            named.chain(reservation.status.handovers.iter().map(|each| &each.node)).collect();
        gone.retain(|name| !present.contains(name.as_str()));
        gone.sort();
        gone.dedup();
        members.extend(gone.into_iter().map(|name| Member::absent(name, reservation)));
    }
    all.values_mut().for_each(|members| members.sort_by(|a, b| a.name.cmp(&b.name)));
    all
}

impl Member {
    fn new(name: &str, state: State, handover: Option<&Handover>) -> Self {
        Self {
            name: name.into(),
            state,
            present: true,
            notes: Vec::new(),
            handover: handover.cloned(),
            in_conflict: false,
            hindrances: Vec::new(),
        }
    }

    fn absent(name: &str, reservation: &Reservation) -> Self {
        let handover = reservation.status.handovers.iter().find(|each| each.node == name);
        let (state, note) = match handover {
            Some(_) => (State::HandedOver, "has left the cluster"),
            None => (State::Missing, "no such node in the cluster"),
        };
        Self { present: false, notes: vec![note.into()], ..Self::new(name, state, handover) }
    }

    fn present(
        name: &str,
        node: &Node,
        record: &Record,
        plan: &hold::Plan,
        stored: Option<&Reservation>,
        now: Timestamp,
    ) -> Self {
        let earlier = stored.and_then(|stored| {
            stored.status.handovers.iter().find(|each| each.node == node.name())
        });
        let mut member =
            Self::new(node.name(), State::Held, earlier.filter(|each| each.uid == node.meta.uid));
        let in_force = stored
            .is_some_and(|stored| stored.spec.as_ref().ok().is_none_or(|spec| spec.in_force(now)));
        for obstacle in plan.obstacles.iter().filter(|obstacle| obstacle.concerns(name)) {
            member.in_conflict |= in_force && !matches!(obstacle, Obstacle::ControlPlane { .. });
            member.notes.push(obstacle.to_string());
        }
        let (has, labelled) = (record.holders.get(name), node.meta.labels.has(&held_label(name)));
        let drift = match plan.record.holders.get(name) {
            _ if member.in_conflict => None,
            None if has.is_some() || labelled => Some("still held, and should be free".into()),
            None => {
                member.state = State::Open;
                None
            }
            Some(_) if has.is_none() => Some("not held yet".into()),
            Some(_)
                if plan.record.cordon_lifted_at != record.cordon_lifted_at
                    && plan.record.cordon_lifted_at.is_some() =>
            {
                Some("someone lifted the cordon".into())
            }
            Some(wanted) => match wanted.wants.iter().find(|mark| !mark.is_on(node)) {
                Some(lost) => Some(format!("lacks its {lost}")),
                None if !labelled => Some(format!("lacks its label {}", held_label(name))),
                None => (has != Some(wanted)).then(|| "held as an earlier spec asked".into()),
            },
        };
        if member.in_conflict || drift.is_some() {
            member.state = State::Drifted;
        }
        member.notes.extend(drift);
        if let Some(holder) =
            has.filter(|holder| holder.mode == Mode::Dedicated && member.state == State::Held)
        {
            let ours = |taint: &Taint| {
                record.holders.values().any(|any| any.wants.barrier().contains(taint))
            };
            // Pods that ask for a GPU are often given a toleration of its resource's name.
            let others = hold::untolerated(node, &holder.wants.taints)
                .into_iter()
                .filter(|taint| !ours(taint) && !is_accelerator(&taint.key));
            member.hindrances = others.map(|taint| hindrance(node, &taint)).collect();
            member.notes.extend(
                member.hindrances.iter().map(|each| format!("{}: {}", each.detail, each.remedy)),
            );
        }
        if let Some(lifted) = record
            .cordon_lifted_at
            .filter(|_| has.is_some_and(|holder| holder.mode == Mode::Closed))
        {
            member.notes.push(format!(
                "someone lifted the cordon ({}), so a taint closes it",
                words::moment(lifted)
            ));
        }
        if earlier.is_some() && member.handover.is_none() {
            member
                .notes
                .push("re-created since its hand-over, so that evidence no longer counts".into());
        }
        member
    }

    /// Refines a held node's state by how many pods block it.
    pub fn count(&mut self, mode: Mode, blocking: usize) {
        self.state = match self.state {
            State::Held if blocking > 0 => State::Occupied,
            State::Held if mode == Mode::Closed && self.handover.is_some() => State::HandedOver,
            State::Held if mode == Mode::Closed => State::Empty,
            state => state,
        };
    }
}

fn hindrance(node: &Node, taint: &Taint) -> Trouble {
    let (name, Taint { key, effect, .. }) = (node.name(), taint);
    let remedy = match node.lifetime(taint) {
        _ if taint.same(&Taint::cordon()) => {
            format!("once whoever cordoned it is done, run `kubectl uncordon {name}`")
        }
        Lifetime::Passing => "it goes when the tool that set it is done".into(),
        _ => format!(
            "if it is left over, remove it with `kubectl taint node {name} {key}:{effect}-`"
        ),
    };
    Trouble {
        detail: format!("the taint {taint} keeps admitted pods off, unless they tolerate it"),
        remedy,
    }
}

/// What to do about nodes that are missing or in conflict, and what each way gives up.
pub fn advice(name: &str, reservation: Option<&Reservation>, members: &[Member]) -> Option<String> {
    let by_name = reservation?.spec.as_ref().ok()?.nodes.selector.is_none();
    let lost: Vec<_> =
        members.iter().filter(|m| m.in_conflict || m.state == State::Missing).collect();
    let wait = match lost.iter().any(|member| member.in_conflict) {
        true => "A node in conflict is held once what is in its way is gone.",
        false => "A missing node is held as soon as it joins the cluster.",
    };
    let nodes = words::join(lost.iter().map(|member| &member.name), ",");
    match lost.len() {
        0 => None,
        _ if !by_name => Some(wait.into()),
        all if all == members.len() => Some(format!(
            "{wait} To give up all its nodes, and so the reservation, run `kubectl reserve release {name}`."
        )),
        _ => Some(format!(
            "{wait} To give up only these, run `kubectl reserve release {name} --nodes {nodes}`."
        )),
    }
}

fn any(members: &[Member], state: State) -> bool {
    members.iter().any(|member| member.state == state)
}

pub fn phase(reservation: Option<&Reservation>, members: &[Member], now: Timestamp) -> Phase {
    match reservation.map(|reservation| &reservation.spec) {
        None => Phase::Deleted,
        Some(Err(_)) => Phase::Unreadable,
        Some(Ok(spec)) if spec.has_ended(now) && any(members, State::Drifted) => Phase::Overdue,
        Some(Ok(spec)) if spec.has_ended(now) => Phase::Ended,
        Some(Ok(spec)) if !spec.has_started(now) => Phase::Scheduled,
        Some(Ok(spec))
            if spec.empty_by.is_some_and(|by| by <= now) && any(members, State::Occupied) =>
        {
            Phase::Overdue
        }
        Some(Ok(_)) => Phase::Active,
    }
}

/// Whole days until `deadline`, rounded away from it: 1 on its last day, -1 just after.
pub fn days_left(deadline: Timestamp, now: Timestamp) -> i64 {
    let seconds = deadline.duration_since(now).as_secs();
    seconds.signum() * seconds.unsigned_abs().div_ceil(86_400) as i64
}

/// The command that moves a reservation on, if one does.
pub fn next_command(
    name: &str,
    reservation: Option<&Reservation>,
    members: &[Member],
    now: Timestamp,
) -> Option<String> {
    let those = |test: &dyn Fn(&Member) -> bool| {
        words::join(members.iter().filter(|m| test(m)).map(|m| &m.name), ",")
    };
    let spec = reservation.and_then(|reservation| reservation.spec.as_ref().ok());

    let closed = spec.is_some_and(|spec| spec.mode == Mode::Closed);
    let notified = reservation.is_some_and(|reservation| reservation.status.notified_at.is_some());
    let command = match phase(reservation, members, now) {
        Phase::Unreadable => "doctor".into(),
        Phase::Deleted | Phase::Ended => format!("release {name}"),
        _ if members.iter().any(|member| member.state == State::Drifted && !member.in_conflict) => {
            "sync".into()
        }
        Phase::Scheduled if any(members, State::Open) && !notified => format!("notify {name}"),
        _ if any(members, State::Empty) => format!("handover {name}"),
        Phase::Overdue if any(members, State::Occupied) => format!("drain {name} --dry-run"),
        _ if any(members, State::Occupied) && !closed => format!("blockers {name}"),
        _ if any(members, State::Occupied) && !notified => format!("notify {name}"),
        _ if any(members, State::Occupied) => format!("wait {name} --any"),
        _ if !members.is_empty()
            && members.iter().all(|member| member.state == State::HandedOver) =>
        {
            // Releasing a node that is still in the cluster would reopen it.
            match those(&|member| member.present) {
                present if present.is_empty() => format!("release {name}"),
                present => {
                    return Some(format!("kubectl delete node {}", present.replace(',', " ")));
                }
            }
        }
        _ => return None,
    };
    Some(format!("kubectl reserve {command}"))
}

/// `reservation`'s status with the controller's fields brought up to date.
pub fn observed(
    reservation: &Reservation,
    members: &[Member],
    empty: Option<usize>,
    now: Timestamp,
) -> Status {
    let problems = |test: fn(&Member) -> bool| {
        words::some(
            members
                .iter()
                .filter(|m| test(m))
                .map(|m| format!("{}: {}", m.name, m.notes.join(", "))),
            5,
        )
    };
    let held = members.iter().filter(|member| member.state == State::Held).count();
    let (conflicts, astray) = (
        problems(|m| m.in_conflict),
        problems(|m| matches!(m.state, State::Drifted | State::Missing)),
    );
    let accepted = match &reservation.spec {
        Err(why) => (false, "Unreadable", why.clone()),
        Ok(_) if !conflicts.is_empty() => (false, "Conflict", conflicts),
        Ok(_) => (true, "Accepted", String::new()),
    };
    let active = match &reservation.spec {
        Err(_) => (false, "Unreadable", String::new()),
        Ok(spec) if spec.has_ended(now) => (false, "Ended", String::new()),
        Ok(spec) if !spec.has_started(now) => (false, "NotStarted", String::new()),
        Ok(_) => (true, "InForce", String::new()),
    };
    let ready = match &active {
        (_, "Ended", _) if any(members, State::Drifted) => {
            (false, "Overdue", problems(|m| m.state == State::Drifted))
        }
        (false, ..) => active.clone(),
        _ if !astray.is_empty() => (false, "NodesNotHeld", astray),
        _ => (true, "NodesHeld", String::new()),
    };
    let condition = |(kind, (holds, reason, message)): (&str, (bool, &str, String))| {
        let status = if holds { "True" } else { "False" };
        let same = reservation
            .status
            .conditions
            .iter()
            .find(|old| old.r#type == kind && old.status == status);
        let last_transition_time = same.map_or(now, |old| old.last_transition_time);
        Condition {
            r#type: kind.into(),
            status: status.into(),
            reason: reason.into(),
            message,
            last_transition_time,
        }
    };
    Status {
        observed_generation: Some(reservation.meta.generation),
        nodes: Some(members.len() as i32),
        held_nodes: Some(held as i32),
        empty_nodes: empty.map(|count| count as i32),
        conditions: [("Accepted", accepted), ("Active", active), ("Ready", ready)]
            .into_iter()
            .map(condition)
            .collect(),
        ..reservation.status.clone()
    }
}

/// The Events that a change of status calls for: each one's reason, whether it warns, and its message.
pub fn news<'a>(old: &Status, new: &'a Status) -> Vec<(&'a str, bool, String)> {
    let is_news = |now: &&Condition| {
        !old.conditions.iter().any(|was| (&was.r#type, &was.reason) == (&now.r#type, &now.reason))
    };
    let event = |condition: &'a Condition| {
        let (warning, message) = match (condition.r#type.as_str(), condition.reason.as_str()) {
            ("Active", "InForce") => (false, "the reservation is in force".into()),
            ("Ready", "Ended") => {
                (false, "the reservation has ended, and its nodes are free".into())
            }
            ("Ready", "Overdue") => {
                (true, format!("the reservation has ended, and is overdue: {}", condition.message))
            }
            ("Accepted", "Unreadable" | "Conflict") | ("Ready", "NodesNotHeld") => {
                (true, condition.message.clone())
            }
            _ => return None,
        };
        Some((condition.reason.as_str(), warning, message))
    };
    new.conditions.iter().filter(is_news).filter_map(event).collect()
}
