//! What an edit changes, for a person.

use crate::{
    reservation::{Queue, Reservation, Spec},
    text,
};
use serde_json::{Value, json};
use std::collections::BTreeSet;

/// One line for each field that differs.
pub fn changed_fields(old: &Reservation, new: &Reservation) -> Vec<String> {
    let Some((old_spec, new_spec)) = old.readable().zip(new.readable()) else { return Vec::new() };
    let mut lines = Vec::new();
    if let Some(nodes) = nodes_only_in(new, old) {
        lines.push(format!("nodes: adds {nodes}"));
    }
    if let Some(nodes) = nodes_only_in(old, new) {
        lines.push(format!("nodes: drops {nodes}"));
    }

    let mut before = in_words(old_spec);
    let mut after = in_words(new_spec);
    // Two lists of names have been compared above.
    if !old_spec.nodes.names().is_empty() && !new_spec.nodes.names().is_empty() {
        before["nodes"].take();
        after["nodes"].take();
    }
    let fields =
        [&before, &after].into_iter().filter_map(Value::as_object).flat_map(|it| it.keys());
    for field in fields.collect::<BTreeSet<_>>() {
        if before[field] != after[field] {
            lines.push(format!(
                "{field}: {} -> {}",
                or_none(&before[field]),
                or_none(&after[field])
            ));
        }
    }
    lines
}

fn nodes_only_in(one: &Reservation, other: &Reservation) -> Option<String> {
    text::listed(one.node_names().iter().filter(|name| !other.node_names().contains(name)), 10)
}

fn or_none(value: &Value) -> &str {
    value.as_str().filter(|text| !text.is_empty()).unwrap_or("none")
}

/// The spec's fields, each as one text.
fn in_words(spec: &Spec) -> Value {
    let placed =
        spec.admit.iter().map(|it| format!("{it} ({:?})", it.placement.unwrap_or_default()));
    let moment = |time: Option<_>| json!(time.map(|time| spec.moment(time)));
    let (start, end) = spec.bounds();
    let mut fields = json!(spec);
    fields["nodes"] = nodes_in_words(spec).into();
    fields["startTime"] = moment(start);
    fields["endTime"] = moment(end);
    fields["emptyBy"] = moment(spec.empty_by());
    fields["repeat"] = json!(spec.repeat().map(ToString::to_string));
    fields["drain"] = json!(spec.drain.as_ref().map(|drain| json!(drain).to_string()));
    fields["queue"] = json!(spec.queue.as_ref().map(queue_in_words));
    fields["taints"] = text::join(&spec.taints, ", ").into();
    fields["admit"] = text::join(placed, "; ").into();
    fields["lend"] = text::join(&spec.lend, "; ").into();
    fields["protect"] = text::join(&spec.protect, "; ").into();
    fields["acceptedRisks"] = text::join(&spec.accepted_risks, ", ").into();
    fields
}

fn nodes_in_words(spec: &Spec) -> String {
    if let Some((selector, amount)) = spec.nodes.pool() {
        let same = text::listed(spec.nodes.same(), 8).map(|keys| format!(", with the same {keys}"));
        return format!("{amount} of {selector}{}", same.unwrap_or_default());
    }
    spec.nodes.followed().map_or_else(|| text::some(spec.nodes.names(), 10), ToString::to_string)
}

fn queue_in_words(queue: &Queue) -> String {
    match &queue.topology {
        Some(topology) => format!("its own, with the topology {topology}"),
        None => "its own".into(),
    }
}
