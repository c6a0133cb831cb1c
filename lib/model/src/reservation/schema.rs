//! What is added to the schema that the types derive: patterns and CEL rules.
//!
//! A type names its function here in a `#[schemars(transform = ..)]` attribute.
//! Every list and string that a rule reads is bounded, or the API server's cost estimate refuses it.

use super::HELD_PREFIX;
use schemars::{Schema, SchemaGenerator, json_schema};
use serde_json::{Value, json};

/// Raised whenever the schema changes. A plugin never replaces a CRD that is already installed.
pub const REVISION: u32 = 3;
pub const REVISION_ANNOTATION: &str = "nodereserve.dev/schema-revision";

pub(super) const DNS_LABEL: &str = "[a-z0-9]([-a-z0-9]*[a-z0-9])?";
const LABEL_NAME: &str = "[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?";

/// The API server's own check lets through times that no other parser reads, and the year 9999.
pub(crate) const TIME: &str = "^([0-8][0-9]|9[0-8])[-0-9]{8}[Tt][0-9:]{8}([.,][0-9]{1,9})?([Zz]|[-+]([01][0-9]|2[0-5]):[0-5][0-9])$";

/// The revision of an installed CRD.
pub fn revision(crd: &crate::k8s::Named) -> u32 {
    crd.meta.annotations.get(REVISION_ANNOTATION).and_then(|it| it.parse().ok()).unwrap_or(0)
}

fn dns_name() -> Value {
    json!({"type": "string", "maxLength": 253, "pattern": format!("^{DNS_LABEL}([.]{DNS_LABEL})*$")})
}

fn key_pattern() -> String {
    format!("^({DNS_LABEL}([.]{DNS_LABEL})*/)?{LABEL_NAME}$")
}

fn label_key() -> Value {
    json!({"type": "string", "maxLength": 317, "pattern": key_pattern()})
}

fn label_value() -> Value {
    json!({"type": "string", "maxLength": 63, "pattern": format!("^({LABEL_NAME})?$")})
}

/// CEL rules as part of a schema. Each is an expression, and the message for when it is false.
pub(crate) fn rules(rules: &[(&str, &str)]) -> Value {
    let rules: Vec<_> =
        rules.iter().map(|(rule, message)| json!({"rule": rule, "message": message})).collect();
    json!({"x-kubernetes-validations": rules})
}

/// Merges `addition` into the whole of `schema`. Rules in it replace any that are there.
pub(crate) fn extend(schema: &mut Schema, addition: &Value) {
    at(schema, "", |root| json_patch::merge(root, addition));
}

/// Gives `change` the part of `schema` that `pointer` names.
pub(crate) fn at(schema: &mut Schema, pointer: &str, change: impl FnOnce(&mut Value)) {
    if let Some(part) = schema.pointer_mut(pointer) {
        change(part);
    }
}

/// A pattern cannot bound the prefix apart from the name.
const SHORT_PREFIX: (&str, &str) =
    ("self.key.indexOf('/') <= 253", "a key's prefix may have at most 253 characters");

/// One of a label selector's `matchExpressions`.
fn requirement(schema: &mut Value) {
    let fields = json!({"properties": {
        "key": label_key(),
        "operator": {"enum": ["In", "NotIn", "Exists", "DoesNotExist"]},
        "values": {"items": label_value()},
    }});
    let values_suit_operator = (
        "(self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)",
        "In and NotIn need values; Exists and DoesNotExist take none",
    );
    json_patch::merge(schema, &fields);
    json_patch::merge(schema, &rules(&[values_suit_operator, SHORT_PREFIX]));
}

pub(crate) fn selector(schema: &mut Value) {
    if let Some(item) = schema.pointer_mut("/properties/matchExpressions/items") {
        requirement(item);
    }

    let keys_are_valid =
        format!("self.all(key, key.matches('{}') && key.indexOf('/') <= 253)", key_pattern());
    let mut labels = json!({"maxProperties": 16, "additionalProperties": label_value()});
    let key_rules = rules(&[(&keys_are_valid, "every key must be a valid label key")]);
    json_patch::merge(&mut labels, &key_rules);
    json_patch::merge(schema, &json!({"properties": {"matchLabels": labels}}));

    let is_not_empty = (
        "(has(self.matchLabels) && size(self.matchLabels) > 0) \
         || (has(self.matchExpressions) && size(self.matchExpressions) > 0)",
        "an empty selector would match everything: name a label",
    );
    json_patch::merge(schema, &rules(&[is_not_empty]));
}

/// A namespace's name, or a prefix that ends in `*`.
pub(crate) fn namespace_pattern() -> Value {
    json!({"maxLength": 63, "pattern": format!("^({DNS_LABEL}|([a-z0-9][-a-z0-9]*)?[*])$")})
}

pub(super) fn repeat(schema: &mut Schema) {
    let five_fields = "^ *[^ ]+( +[^ ]+){4} *$";
    let zone_name = "^(UTC|GMT|[A-Za-z_]+(/[-+A-Za-z0-9_]+)+)$";
    let fields = json!({"properties": {
        "schedule": {"pattern": five_fields},
        "timeZone": {"pattern": zone_name},
    }});
    extend(schema, &fields);
}

pub(super) fn extra_window(schema: &mut Schema) {
    let times = json!({"properties": {"start": {"pattern": TIME}, "end": {"pattern": TIME}}});
    extend(schema, &times);
    extend(schema, &rules(&[("self.end > self.start", "end must be after start")]));
}

pub(super) fn drain(schema: &mut Schema) {
    let fields = json!({"properties": {
        "at": {"pattern": TIME},
        "namespaces": {"items": namespace_pattern()},
    }});
    extend(schema, &fields);
}

pub(super) fn queue(schema: &mut Schema) {
    let keeps_topology = (
        "has(self.topology) == has(oldSelf.topology) \
         && (!has(self.topology) || self.topology == oldSelf.topology)",
        "Kueue cannot change the topology of a queue: remove queue, and then add it again",
    );
    extend(schema, &json!({"properties": {"topology": dns_name()}}));
    extend(schema, &rules(&[keeps_topology]));
}

pub(super) fn rule(schema: &mut Schema) {
    at(schema, "/properties/namespaceSelector", selector);
    at(schema, "/properties/podSelector", selector);

    let set = |items: Value| json!({"x-kubernetes-list-type": "set", "items": items});
    let lists = json!({
        "namespaces": set(namespace_pattern()),
        "workloads": set(json!({})),
        "serviceAccountNames": set(dns_name()),
    });
    extend(schema, &json!({"minProperties": 1, "properties": lists}));
}

/// Adds a rule to those that the field at `pointer` has.
fn add_rule(schema: &mut Schema, pointer: &str, rule: &str, message: &str) {
    at(schema, pointer, |field| {
        let existing = field["x-kubernetes-validations"].as_array();
        let mut all = existing.cloned().unwrap_or_default();
        all.push(json!({"rule": rule, "message": message}));
        field["x-kubernetes-validations"] = all.into();
    });
}

const NODE_SET_RULES: [(&str, &str); 4] = [
    ("has(self.names) != has(self.selector)", "give exactly one of names and selector"),
    ("!(has(self.count) && has(self.gpus))", "give count or gpus, not both"),
    (
        "has(self.selector) || !(has(self.count) || has(self.gpus))",
        "count and gpus need a selector",
    ),
    ("!has(self.same) || has(self.count) || has(self.gpus)", "same needs count or gpus"),
];

pub(super) fn node_set(schema: &mut Schema) {
    at(schema, "/properties/selector", selector);
    let lists = json!({"names": {"items": dns_name()}, "same": {"items": label_key()}});
    extend(schema, &json!({"properties": lists}));
    extend(schema, &rules(&NODE_SET_RULES));
    forbid_our_own_labels(schema);
}

/// Each rule is on the very field that it reads. The API server then checks it only when that field
/// changes, so an older object that breaks it can still be edited elsewhere.
fn forbid_our_own_labels(node_set: &mut Schema) {
    let message = "a reservation cannot follow a label that reservations set: select by another";
    let is_not_ours = format!("!self.startsWith('{HELD_PREFIX}')");
    let no_key_is_ours = format!("self.all(key, !key.startsWith('{HELD_PREFIX}'))");
    let labels = "/properties/selector/properties/matchLabels";
    let key = "/properties/selector/properties/matchExpressions/items/properties/key";
    add_rule(node_set, labels, &no_key_is_ours, message);
    add_rule(node_set, key, &is_not_ours, message);
    add_rule(node_set, "/properties/same/items", &is_not_ours, message);
}

pub(super) fn taints(_: &mut SchemaGenerator) -> Schema {
    let mut taint = json_schema!({
        "type": "object",
        "required": ["key", "effect"],
        "properties": {
            "key": label_key(),
            "value": label_value(),
            "effect": {"type": "string", "enum": ["NoSchedule"]},
        },
    });
    let descriptions = json!({"properties": {
        "key": {"description": "The taint's key. \
            With either spelling of Dask's key, admitted pods tolerate both."},
        "value": {"description": "The taint's value."},
        "effect": {"description": "Always NoSchedule, since a taint is to remove no pod."},
    }});
    let key_is_free = (
        "!self.key.startsWith('node.kubernetes.io/') && self.key != 'nodereserve.dev/closed'",
        "this key has a meaning of its own: choose another",
    );
    extend(&mut taint, &descriptions);
    extend(&mut taint, &rules(&[key_is_free, SHORT_PREFIX]));
    json_schema!({
        "type": "array", "minItems": 1, "maxItems": 16, "items": taint,
        "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["key"],
    })
}

const SPEC_RULES: [(&str, &str); 15] = [
    (
        "self.mode == oldSelf.mode",
        "mode cannot be changed: release the reservation and make a new one",
    ),
    ("self.mode != 'Dedicated' || has(self.admit)", "a Dedicated reservation needs admit"),
    (
        "self.mode == 'Dedicated' || !(has(self.admit) || has(self.taints))",
        "admit and taints are for mode Dedicated",
    ),
    ("self.mode == 'Dedicated' || !has(self.lend)", "lend is for mode Dedicated"),
    ("self.mode == 'Dedicated' || !has(self.noShowTime)", "noShowTime is for mode Dedicated"),
    ("self.mode == 'Dedicated' || !has(self.queue)", "queue is for mode Dedicated"),
    (
        "!has(self.queue) || has(self.nodes.names) || has(self.nodes.count) || has(self.nodes.gpus)",
        "queue needs nodes by name or by amount, since its quota is their size",
    ),
    (
        "!has(self.queue) || !has(self.taints) || size(self.taints) <= 8",
        "with queue there are at most 8 taints, since Kueue gives no more tolerations",
    ),
    (
        "!has(self.queue) || !has(oldSelf.queue) || !has(oldSelf.queue.topology) \
         || (has(self.taints) == has(oldSelf.taints) \
         && (!has(self.taints) || self.taints == oldSelf.taints))",
        "Kueue cannot change the tolerations of a queue with a topology: remove queue first",
    ),
    ("self.mode == 'Closed' || !has(self.closeWith)", "closeWith is for mode Closed"),
    (
        "!has(self.startTime) || !has(self.endTime) || self.endTime > self.startTime",
        "endTime must be after startTime",
    ),
    (
        "self.mode == 'Dedicated' || !(has(self.nodes.count) || has(self.nodes.gpus))",
        "count and gpus are for mode Dedicated: a closed node that leaves must not be replaced",
    ),
    (
        "!has(self.repeat) || !(has(self.emptyBy) || (has(self.drain) && has(self.drain.at)))",
        "with repeat, each start is the deadline: leave out emptyBy and drain.at",
    ),
    (
        "!has(self.startTime) || !has(self.repeat) || !has(self.repeat.also) \
         || self.repeat.also.all(extra, extra.start >= self.startTime)",
        "no window in repeat.also may start before startTime",
    ),
    (
        "!has(self.endTime) || !has(self.repeat) || !has(self.repeat.also) \
         || self.repeat.also.all(extra, extra.end <= self.endTime)",
        "no window in repeat.also may end after endTime",
    ),
];

const HAS_NO_PLACEMENT: (&str, &str) = ("!has(self.placement)", "placement is for admit");

/// For an object that has `admit` and `lend`.
pub(crate) fn ways_in(schema: &mut Schema) {
    let is_scoped = "has(self.namespaces) || has(self.namespaceSelector)";
    let admit_is_scoped =
        (is_scoped, "needs namespaces or a namespaceSelector, since anyone can set a pod label");
    let lend_is_scoped = (is_scoped, "needs namespaces or a namespaceSelector");
    let fields = json!({"properties": {
        "admit": {"items": rules(&[admit_is_scoped])},
        "lend": {"items": rules(&[lend_is_scoped, HAS_NO_PLACEMENT])},
    }});
    extend(schema, &fields);
}

pub(super) fn spec(schema: &mut Schema) {
    let fields = json!({"properties": {
        "startTime": {"pattern": TIME},
        "endTime": {"pattern": TIME},
        "emptyBy": {"pattern": TIME},
        "protect": {"items": rules(&[HAS_NO_PLACEMENT])},
    }});
    ways_in(schema);
    extend(schema, &rules(&SPEC_RULES));
    extend(schema, &fields);
}
