//! The two patches that put a Kueue job back in its queue.
//!
//! The first deactivates its Workload, so Kueue suspends the job and frees its quota. It also marks
//! the Workload, so that anyone can make the second, which activates it again.

use crate::k8s::{Meta, kueue::Workload};
use serde_json::{Value, json};

/// A label, with the name of the reservation whose drain it was.
pub const REQUEUED_BY: &str = "nodereserve.dev/requeued-by";

/// Both are conditional, so that a deactivation by someone else is never taken for ours.
pub fn starting_patch(workload: &Meta, reservation: &str) -> Value {
    json!({
        "metadata": {
            "resourceVersion": workload.resource_version,
            "labels": {REQUEUED_BY: reservation},
        },
        "spec": {"active": false},
    })
}

pub fn is_being_requeued(workload: &Workload) -> bool {
    workload.meta.labels.has(REQUEUED_BY)
}

/// `None` for a Workload without our mark, and for one that Kueue has not let go of yet: if that
/// were activated, its job might never be suspended.
pub fn finishing_patch(workload: &Workload) -> Option<Value> {
    let is_still_stopping = !workload.is_active() && workload.holds_quota();
    if !is_being_requeued(workload) || is_still_stopping {
        return None;
    }
    Some(json!({
        "metadata": {
            "resourceVersion": workload.meta.resource_version,
            "labels": {REQUEUED_BY: null},
        },
        "spec": {"active": true},
    }))
}
