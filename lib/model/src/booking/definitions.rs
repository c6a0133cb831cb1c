//! The CustomResourceDefinitions of the three objects: what is added to the schemas that they derive.

use super::{decision::BookingDecision, policy::BookingPolicy, request::BookingObject};
use crate::reservation::{
    crd::{NAME_IS_A_LABEL, column, condition_column, name_is_a_label},
    schema::{self, TIME, at, extend, namespace_pattern, rules},
};
use kube::CustomResourceExt;
use schemars::Schema;
use serde_json::{Value, json};

pub(super) fn policy(spec: &mut Schema) {
    at(spec, "/properties/nodeSelector", schema::selector);
    at(spec, "/properties/namespaceSelector", schema::selector);
    let names_tenants = (
        "has(self.namespaces) || has(self.namespaceSelector)",
        "say who may book, with namespaces or a namespaceSelector",
    );
    extend(spec, &json!({"properties": {"namespaces": {"items": namespace_pattern()}}}));
    extend(spec, &rules(&[names_tenants]));
}

pub(super) fn template(template: &mut Schema) {
    let is_for_each_start = (
        "!has(self.drain) || !has(self.drain.at)",
        "a template's drain is for each start: leave out at",
    );
    schema::ways_in(template);
    extend(template, &rules(&[is_for_each_start]));
    // A template changes no reservation, so it may have another topology at any time.
    extend(template, &json!({"properties": {"queue": {"x-kubernetes-validations": null}}}));
}

pub(super) fn booking(spec: &mut Schema) {
    let ends_after_its_start = (
        "!has(self.startTime) || self.endTime > self.startTime",
        "endTime must be after startTime",
    );
    let times = json!({"startTime": {"pattern": TIME}, "endTime": {"pattern": TIME}});
    extend(spec, &json!({"properties": times}));
    extend(spec, &rules(&[ends_after_its_start]));
}

/// `crd` with these columns and rules, and the rule for its name.
fn finished(crd: impl serde::Serialize, mut columns: Vec<Value>, own: &[(&str, &str)]) -> Value {
    let mut crd = json!(crd);
    let version = &mut crd["spec"]["versions"][0];
    columns.push(column("Age", "date", ".metadata.creationTimestamp"));
    version["additionalPrinterColumns"] = columns.into();
    let name = name_is_a_label();
    let all = [&[(name.as_str(), NAME_IS_A_LABEL)], own].concat();
    json_patch::merge(&mut version["schema"]["openAPIV3Schema"], &rules(&all));
    crd
}

/// Of BookingPolicy, Booking and BookingDecision, as JSON.
pub fn definitions() -> [Value; 3] {
    let policy_columns = vec![
        column("Namespaces", "string", ".spec.namespaces"),
        column("GPUs", "integer", ".spec.limits.gpus"),
        column("Duration", "string", ".spec.limits.duration"),
        column("Weekly", "integer", ".spec.limits.gpuHoursPerWeek"),
        column("Approval", "string", ".spec.approval"),
    ];
    let booking_columns = vec![
        column("Policy", "string", ".spec.policy"),
        column("GPUs", "integer", ".spec.gpus"),
        column("Answer", "string", ".status.conditions[?(@.type==\"Granted\")].reason"),
        condition_column("Active"),
        condition_column("Available"),
        column("From", "string", ".status.window.start"),
        column("Until", "string", ".status.window.end"),
        column("Given-up", "date", ".status.givenUpAt"),
    ];
    let decision_columns = vec![
        column("Namespace", "string", ".spec.bookingNamespace"),
        column("Booking", "string", ".spec.bookingName"),
        column("Ruling", "string", ".spec.ruling"),
        column("By", "string", ".spec.by"),
    ];
    let keeps_its_policy = (
        "self.spec.policy == oldSelf.spec.policy",
        "policy cannot be changed: cancel the booking, and book again",
    );
    [
        finished(BookingPolicy::crd(), policy_columns, &[]),
        finished(BookingObject::crd(), booking_columns, &[keeps_its_policy]),
        finished(BookingDecision::crd(), decision_columns, &[]),
    ]
}
