//! A reservation's *trace* on a node is its label, or its entry in the record. Either can outlive
//! the reservation's object, and a tool may have removed the other.

use super::{avoided_for, record::Record};
use crate::{
    k8s::Node,
    reservation::{Reservations, labelled_holders},
};

/// The reservations that have left a trace on `node`, whether or not they still exist.
pub fn traces(node: &Node) -> Vec<String> {
    let mut names: Vec<String> = Record::of(node).unwrap_or_default().holders.into_keys().collect();
    names.extend(labelled_holders(node).map(String::from));
    names.sort();
    names.dedup();
    names
}

/// Here the taint of `--avoid` counts too, so that a release finds it.
pub fn has_trace(node: &Node, reservation: &str) -> bool {
    labelled_holders(node).any(|holder| holder == reservation)
        || avoided_for(node) == Some(reservation)
        || Record::of(node).is_ok_and(|record| record.holders.contains_key(reservation))
}

/// The holders of `node` whose spec cannot be read, so that nothing is known of what they protect.
pub fn unreadable_holders(
    node: &Node,
    reservations: &Reservations,
) -> impl Iterator<Item = String> {
    // Reading a node's record is costly, and nearly always all reservations are readable.
    let holders = if reservations.has_unreadable() { traces(node) } else { Vec::new() };
    holders
        .into_iter()
        .filter(|name| reservations.get(name).is_some_and(|stored| stored.spec.is_err()))
}
