//! Which nodes a command is about.

use crate::{
    Invalid,
    allocate::Ranked,
    hold::{self, record::Record},
    invalid,
    k8s::{Node, Selector},
    reservation::{Mode, Reservations, Spec},
    text,
};
use jiff::Timestamp;
use std::collections::HashMap;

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
    #[display("its taint is in conflict")]
    Taint,
}

/// Why `--count` passes over `node` for the reservation `name`, if it does.
pub fn eligible(
    name: &str,
    spec: &Spec,
    node: &Node,
    reservations: &Reservations,
    now: Timestamp,
) -> Result<(), Ineligible> {
    let others = || {
        reservations
            .selecting(node)
            .filter(|(other, theirs)| other.name() != name && spec.overlaps(theirs, now))
    };
    let in_the_way =
        |taint| node.spec.taints.iter().any(|other| other.same_slot(taint) && !other.same(taint));
    if spec.spares(node) {
        Err(Ineligible::ControlPlane)
    } else if node.spec.unschedulable || others().any(|(_, theirs)| theirs.mode == Mode::Closed) {
        Err(Ineligible::Closed)
    } else if let Some((other, _)) = others().find(|_| spec.mode == Mode::Dedicated) {
        Err(Ineligible::Dedicated(other.name().into()))
    } else if Record::of(node).is_err()
        || hold::unreadable_holders(node, reservations).next().is_some()
    {
        Err(Ineligible::Unreadable)
    } else if let Some(why) = node.departure() {
        Err(Ineligible::Leaving(why))
    } else if spec.taints.iter().any(in_the_way) {
        Err(Ineligible::Taint)
    } else {
        Ok(())
    }
}

/// The nodes that bring `members` up to `count`, least disruptive first.
/// `skipped` are the candidates that were not ranked, each with its reason.
pub fn pick(
    name: &str,
    count: usize,
    members: &[String],
    ranked: Vec<Ranked>,
    skipped: &[(String, Ineligible)],
) -> Result<Vec<Ranked>, Invalid> {
    let Some(wanted) = count.checked_sub(members.len()) else {
        invalid!(
            "it already has {}, and --count never drops one: use `kubectl reserve release {name} --nodes ...`",
            text::count(members.len(), "node")
        );
    };

    let (unknown, known): (Vec<_>, Vec<_>) = ranked.into_iter().partition(|node| node.unknown);
    if known.len() < wanted {
        let unknown = unknown
            .iter()
            .map(|node| format!("{} (unknown: {})", node.name, node.reasons.join(", ")));
        let skipped = skipped.iter().map(|(node, why)| format!("{node} ({why})")).chain(unknown);
        let passed_over =
            text::listed(skipped, 8).map(|all| format!(" Skipped: {all}.")).unwrap_or_default();
        invalid!(
            "--count {count} needs {wanted} more, and only {} can be chosen.{passed_over} Lower the count, or offer more nodes",
            known.len()
        );
    }
    Ok(known.into_iter().take(wanted).collect())
}
