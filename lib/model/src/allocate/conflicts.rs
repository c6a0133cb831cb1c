//! Two Dedicated reservations with overlapping times may not share a node.

use crate::{
    k8s::Node,
    reservation::{Mode, Reservation, Reservations, Spec},
    text,
    text::Command,
};
use jiff::Timestamp;
use std::collections::BTreeMap;

/// A refusal for each reservation that `spec` would newly contest a node with. A contest that `old`,
/// the stored spec, already had is the node-state function's to settle.
pub fn conflicts(
    name: &str,
    spec: &Spec,
    old: Option<&Spec>,
    nodes: &[Node],
    reservations: &Reservations,
    now: Timestamp,
) -> Vec<String> {
    let clashes = |own: &Spec, theirs: &Spec| {
        own.mode == Mode::Dedicated && theirs.mode == Mode::Dedicated && own.overlaps(theirs, now)
    };
    let [new, old] = [Some(spec), old].map(|spec| {
        spec.map(|spec| Reservation::unstored(name, spec)).into_iter().collect::<Reservations>()
    });
    let mut contested: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
    for node in nodes {
        for (other, theirs) in reservations
            .selecting(node)
            .filter(|(other, theirs)| other.name() != name && !theirs.spares(node))
        {
            let contests = |own: &Reservations| {
                own.selecting(node).any(|(_, own)| !own.spares(node) && clashes(own, theirs))
            };
            if contests(&new) && !contests(&old) {
                contested.entry(other.name()).or_default().push(node.name());
            }
        }
    }
    // Two reservations of one pool clash even while it has no node.
    for (other, theirs) in reservations.specs().filter(|(other, _)| other.name() != name) {
        let same_pool = |own: &Spec| {
            !own.nodes.is_by_name() && own.nodes == theirs.nodes && clashes(own, theirs)
        };
        if same_pool(spec) && !old.iter().flat_map(|old| &old.spec).any(same_pool) {
            contested.entry(other.name()).or_default();
        }
    }
    let refusal = |(holder, shared): (&str, Vec<&str>)| {
        let theirs =
            reservations.get(holder).and_then(|other| other.readable()).map(|spec| &spec.nodes);
        let way = match theirs.map_or(0, |nodes| nodes.names().len().saturating_sub(shared.len())) {
            _ if theirs.is_some_and(|nodes| !nodes.is_by_name()) && !shared.is_empty() => {
                format!("change their labels so that {holder} no longer selects them")
            }
            0 => format!("run `{}`, which deletes {holder}", Command::Release(holder.into())),
            rest => format!(
                "take them from {holder}, which keeps its other {}, with `{}`",
                text::count(rest, "node"),
                Command::ReleaseNodes(
                    holder.into(),
                    shared.iter().map(|node| node.to_string()).collect()
                )
            ),
        };
        let shared = if shared.is_empty() { "this pool".into() } else { text::some(shared, 5) };
        format!(
            "Reservation {holder} has already dedicated {shared}. Choose other nodes or times, or {way}."
        )
    };
    contested.into_iter().map(refusal).collect()
}
