//! The label by which a node says who holds it.

use crate::k8s::{Node, NodeSelectorTerm, Pod};

/// Each reservation in force puts this prefix and its name on its nodes as a label.
pub const HELD_PREFIX: &str = "held.nodereserve.dev/";

pub fn held_label(reservation: &str) -> String {
    format!("{HELD_PREFIX}{reservation}")
}

/// The value of a Dedicated reservation's label.
pub const DEDICATED: &str = "dedicated";
/// The value of a Closed reservation's label.
pub const CLOSED: &str = "closed";

/// The reservations whose label is on `node`.
pub fn labelled_holders(node: &Node) -> impl Iterator<Item = &str> {
    node.meta.labels.iter().filter_map(|(key, _)| key.strip_prefix(HELD_PREFIX))
}

/// If every term of the pod's required affinity needs the label of a reservation that `is_gone`,
/// so that it can run nowhere: the first such reservation.
pub fn required_holder(pod: &Pod, is_gone: impl Fn(&str) -> bool) -> Option<&str> {
    let mut first = None;
    for term in pod.spec.required_affinity()?.terms.iter().filter(|term| !term.is_empty()) {
        let gone = holders_required_by(term).find(|name| is_gone(name))?;
        first.get_or_insert(gone);
    }
    first
}

fn holders_required_by(term: &NodeSelectorTerm) -> impl Iterator<Item = &str> {
    term.match_expressions
        .iter()
        .filter(|each| matches!(each.operator.as_str(), "Exists" | "In"))
        .filter_map(|each| each.key.strip_prefix(HELD_PREFIX))
}

/// The Closed reservations whose label is on `node`.
pub fn closers(node: &Node) -> impl Iterator<Item = &str> {
    labelled_holders(node).filter(|name| node.meta.labels.get(&held_label(name)) == Some(CLOSED))
}
