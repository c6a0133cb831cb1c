//! Which nodes a command is about.

use crate::{
    Invalid,
    allocate::Ranked,
    hold::{
        self,
        record::{Mark, Record},
    },
    invalid,
    k8s::{Node, Selector},
    reservation::{Amount, Mode, Reservations, Spec},
    text,
};
use jiff::Timestamp;
use std::collections::{HashMap, HashSet};

/// `--nodes`, `--nodes-from` or `-l`.
#[derive(Debug, Clone)]
pub enum Choice {
    Names(Vec<String>),
    Selector(Selector),
}

impl Choice {
    /// The chosen nodes, sorted by name. An unknown name is an error unless it is among `excused`.
    pub fn resolve<'a>(
        &self,
        nodes: &'a [Node],
        excused: &[String],
    ) -> Result<Vec<&'a Node>, Invalid> {
        let mut chosen: Vec<_> = match self {
            Self::Selector(selector) => {
                nodes.iter().filter(|node| selector.matches(&node.meta.labels)).collect()
            }
            Self::Names(names) => {
                let by_name: HashMap<_, _> = nodes.iter().map(|node| (node.name(), node)).collect();
                let unknown: Vec<_> = names
                    .iter()
                    .filter(|name| !by_name.contains_key(name.as_str()) && !excused.contains(name))
                    .collect();
                if let Some(first) = unknown.first() {
                    let names = text::some(&unknown, 5);
                    match text::listed(text::nearest(first, by_name.keys().copied()), 3) {
                        None => {
                            invalid!("no node is named {names}: `kubectl get nodes` lists them")
                        }
                        Some(near) => {
                            invalid!("no node is named {names}: the nearest names are {near}")
                        }
                    }
                }
                names.iter().filter_map(|name| by_name.get(name.as_str()).copied()).collect()
            }
        };
        chosen.sort_by_key(|node| node.name());
        Ok(chosen)
    }

    /// As [`Self::resolve`], where no match is an error too.
    pub fn require<'a>(
        &self,
        nodes: &'a [Node],
        excused: &[String],
    ) -> Result<Vec<&'a Node>, Invalid> {
        match (self.resolve(nodes, excused)?, self) {
            (chosen, Self::Selector(selector)) if chosen.is_empty() => {
                invalid!(
                    "no node matches {selector}: `kubectl get nodes --show-labels` shows their labels"
                )
            }
            (chosen, _) => Ok(chosen),
        }
    }
}

#[derive(Debug, PartialEq, derive_more::Display)]
pub enum Ineligible {
    #[display("control plane")]
    ControlPlane,
    #[display("already closed")]
    Closed,
    #[display("dedicated to {_0}")]
    Dedicated(String),
    #[display("its record or its holder is unreadable")]
    Unreadable,
    #[display("being taken away: {_0}")]
    Leaving(String),
    #[display("no GPU")]
    NoGpu,
    #[display("its taint is in conflict")]
    Taint,
}

/// Which nodes `--count`, `--gpus` and the controller may choose for one reservation.
pub struct Eligibility<'a> {
    spec: &'a Spec,
    reservations: &'a Reservations,
    /// The others whose nodes it cannot have.
    in_the_way: HashSet<&'a str>,
}

impl<'a> Eligibility<'a> {
    pub fn new(name: &str, spec: &'a Spec, reservations: &'a Reservations, now: Timestamp) -> Self {
        let matters = |theirs: &Spec| match theirs.mode {
            // A day of maintenance costs a series one window, and is no reason to refuse the rest.
            Mode::Closed => {
                spec.repeat().is_none()
                    || (theirs.repeat().is_none() && theirs.bounds().1.is_none())
            }
            Mode::Dedicated => spec.mode == Mode::Dedicated,
        };
        let others = reservations.specs().filter(|(it, theirs)| {
            it.name() != name && matters(theirs) && spec.overlaps(theirs, now)
        });
        Self {
            in_the_way: others.map(|(other, _)| other.name()).collect(),
            ..Self::at_any_time(spec, reservations)
        }
    }

    /// Leaving aside the other reservations' times.
    pub(super) fn at_any_time(spec: &'a Spec, reservations: &'a Reservations) -> Self {
        Self { spec, reservations, in_the_way: HashSet::new() }
    }

    /// Why `node` is passed over, if it is.
    pub fn check(&self, node: &Node, amount: Amount) -> Result<(), Ineligible> {
        let (record, others) = (Record::of(node), self.reservations.selecting(node));
        let other = others
            .filter(|(it, _)| self.in_the_way.contains(it.name()))
            .max_by_key(|(_, it)| it.mode == Mode::Closed);
        // What another reservation has added goes when that does.
        let is_ours = |mark| record.as_ref().is_ok_and(|record| record.added.has(mark));
        let is_taken = |taint| {
            node.spec
                .taints
                .iter()
                .any(|it| it.same_slot(taint) && !it.same(taint) && !is_ours(Mark::Taint(it)))
        };
        Err(match other {
            _ if self.spec.spares(node) => Ineligible::ControlPlane,
            _ if node.spec.unschedulable && !is_ours(Mark::Cordon) => Ineligible::Closed,
            Some((_, theirs)) if theirs.mode == Mode::Closed => Ineligible::Closed,
            Some((other, _)) => Ineligible::Dedicated(other.name().into()),
            _ if record.is_err()
                || hold::unreadable_holders(node, self.reservations).next().is_some() =>
            {
                Ineligible::Unreadable
            }
            _ if let Some(why) = node.departure() => Ineligible::Leaving(why),
            _ if self.spec.taints.iter().any(is_taken) => Ineligible::Taint,
            _ if amount.of(node) == 0 => Ineligible::NoGpu,
            _ => return Ok(()),
        })
    }
}

/// The first of `best_first` that make up `lacking`, with none to spare. All of them, if they do not.
pub(super) fn enough<'a>(
    amount: Amount,
    mut lacking: i64,
    best_first: impl IntoIterator<Item = &'a Node>,
) -> Vec<&'a Node> {
    let mut chosen = Vec::new();
    for node in best_first {
        if lacking > 0 {
            lacking -= amount.of(node);
            chosen.push(node);
        }
    }
    for index in (0..chosen.len()).rev() {
        if lacking + amount.of(chosen[index]) <= 0 {
            lacking += amount.of(chosen.remove(index));
        }
    }
    chosen
}

/// The nodes that make up the `lacking` part of `amount`, least disruptive first. `ranked` is of
/// `candidates`, and `skipped` are those that were not ranked, each with its reason.
pub fn pick(
    amount: Amount,
    lacking: i64,
    candidates: &[Node],
    ranked: Vec<Ranked>,
    skipped: &[(String, Ineligible)],
) -> Result<Vec<Ranked>, Invalid> {
    let by_name: HashMap<_, _> = candidates.iter().map(|node| (node.name(), node)).collect();
    let (unknown, mut known): (Vec<_>, Vec<_>) = ranked.into_iter().partition(|node| node.unknown);
    let chosen =
        enough(amount, lacking, known.iter().filter_map(|it| by_name.get(&*it.name).copied()));
    let found: i64 = chosen.iter().map(|node| amount.of(node)).sum();
    if found < lacking {
        let unknown = unknown
            .iter()
            .map(|node| format!("{} (unknown: {})", node.name, node.reasons.join(", ")));
        let skipped = skipped.iter().map(|(node, why)| format!("{node} ({why})")).chain(unknown);
        let passed_over =
            text::listed(skipped, 8).map(|all| format!(" Skipped: {all}.")).unwrap_or_default();
        invalid!(
            "{amount} needs {lacking} more, and only {found} can be chosen.{passed_over} Lower the count, or offer more nodes"
        );
    }
    let chosen: HashSet<_> = chosen.into_iter().map(Node::name).collect();
    known.retain(|node| chosen.contains(&*node.name));
    Ok(known)
}
