//! Builders of the objects that tests create. Each turns into a [`Value`].

mod node;
mod pod;
mod workload;

use serde_json::Value;

pub(crate) use node::node_address;
pub use node::{Node, node};
pub use pod::{Pod, pod};
pub use workload::{budget, daemon_set, deployment, job, stateful_set};

const GPU: &str = "nvidia.com/gpu";

/// The entry of `status.conditions` with this type.
pub fn condition<'a>(object: &'a Value, kind: &str) -> Option<&'a Value> {
    object["status"]["conditions"].as_array()?.iter().find(|condition| condition["type"] == kind)
}

/// Applies a JSON merge patch: objects merge, null removes, and anything else replaces.
pub fn merge(target: &mut Value, patch: Value) {
    match (target.as_object_mut(), patch) {
        (Some(fields), Value::Object(changes)) => {
            for (key, change) in changes {
                if change.is_null() {
                    fields.remove(&key);
                } else {
                    merge(fields.entry(key).or_insert(Value::Null), change);
                }
            }
        }
        (_, patch) => *target = patch,
    }
}

fn push(list: &mut Value, item: Value) {
    match list.as_array_mut() {
        Some(items) => items.push(item),
        None => *list = Value::Array(vec![item]),
    }
}
