//! The label by which a node says who holds it.

use crate::k8s::{Node, Pod, Term};

/// Each reservation in force puts this prefix and its name on its nodes as a label.
pub const HELD_PREFIX: &str = "held.nodereserve.dev/";

pub fn held_label(reservation: &str) -> String {
    format!("{HELD_PREFIX}{reservation}")
}

/// The value of a Closed reservation's label.
pub const CLOSED: &str = "closed";

/// The reservations whose label is on `node`.
pub fn labelled_holders(node: &Node) -> impl Iterator<Item = &str> {
    node.meta.labels.iter().filter_map(|(key, _)| key.strip_prefix(HELD_PREFIX))
}

/// A reservation whose label `pod` requires, if it can run nowhere without one that is `gone`.
pub fn required_holder(pod: &Pod, gone: impl Fn(&str) -> bool) -> Option<&str> {
    fn required(term: &Term) -> impl Iterator<Item = &str> {
        let conditions = term
            .match_expressions
            .iter()
            .filter(|each| matches!(each.operator.as_str(), "Exists" | "In"));
        conditions.filter_map(|each| each.key.strip_prefix(HELD_PREFIX))
    }
    let terms = pod.spec.required_affinity()?.terms.iter().filter(|term| !term.is_empty());
    terms
        .map(|term| required(term).find(|name| gone(name)))
        .reduce(|first, next| next.and(first))?
}

/// The Closed reservations whose label is on `node`.
pub fn closers(node: &Node) -> impl Iterator<Item = &str> {
    labelled_holders(node).filter(|name| node.meta.labels.get(&held_label(name)) == Some(CLOSED))
}
