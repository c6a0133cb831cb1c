//! The CustomResourceDefinition of NodeReservation.

use super::{
    schema::{DNS_LABEL, REVISION, REVISION_ANNOTATION, rules},
    spec::NodeReservation,
};
use kube::CustomResourceExt;
use serde_json::{Value, json};

pub(crate) fn column(name: &str, kind: &str, path: &str) -> Value {
    json!({"name": name, "type": kind, "jsonPath": path})
}

/// Only `-o wide` shows it. Others state no priority: the API server would drop a 0, and every
/// later apply would see a difference.
fn wide_column(name: &str, path: &str) -> Value {
    json!({"name": name, "type": "string", "jsonPath": path, "priority": 1})
}

pub(crate) fn condition_column(name: &str) -> Value {
    column(name, "string", &format!(".status.conditions[?(@.type==\"{name}\")].status"))
}

pub(crate) const NAME_IS_A_LABEL: &str =
    "the name must be a DNS label: at most 63 lower-case letters, digits and '-'";

/// The CEL rule for that.
pub(crate) fn name_is_a_label() -> String {
    format!("size(self.metadata.name) <= 63 && self.metadata.name.matches('^{DNS_LABEL}$')")
}

/// The CustomResourceDefinition, as JSON.
pub fn definition() -> Value {
    let mut crd = json!(NodeReservation::crd());
    crd["metadata"]["annotations"] = json!({REVISION_ANNOTATION: REVISION.to_string()});
    let version = &mut crd["spec"]["versions"][0];
    version["additionalPrinterColumns"] = json!([
        column("Mode", "string", ".spec.mode"),
        column("Nodes", "integer", ".status.nodes"),
        column("Held", "integer", ".status.heldNodes"),
        column("Empty", "integer", ".status.emptyNodes"),
        condition_column("Active"),
        condition_column("Ready"),
        condition_column("Vacated"),
        condition_column("Available"),
        column("From", "string", ".status.window.start"),
        column("Until", "string", ".status.window.end"),
        column("Age", "date", ".metadata.creationTimestamp"),
        wide_column("Schedule", ".spec.repeat.schedule"),
        wide_column("End", ".spec.endTime"),
        wide_column("Reason", ".spec.reason"),
    ]);
    let name = name_is_a_label();
    let queue_is_not_default = (
        "!has(self.spec.queue) || self.metadata.name != 'default'",
        "a queue called default would capture every job: give the reservation another name",
    );
    let name_rules = rules(&[(&name, NAME_IS_A_LABEL), queue_is_not_default]);
    json_patch::merge(&mut version["schema"]["openAPIV3Schema"], &name_rules);
    crd
}
