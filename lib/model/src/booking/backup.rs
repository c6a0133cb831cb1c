//! The three objects as `export --all` prints them.

use super::Booking;
use crate::reservation::manifest::LAST_APPLIED;
use serde::Deserialize;
use serde_json::{Value, json};

/// A stored policy, booking or decision without what the API server gave it. A booking keeps its
/// answer, and a decision loses the UID that its booking will not have again.
pub fn exported(stored: &Value) -> Value {
    let own = &stored["metadata"];
    let mut object = json!({"apiVersion": stored["apiVersion"], "kind": stored["kind"]});
    // A merge leaves out what is null.
    let kept = json!({
        "metadata": {
            "namespace": own["namespace"],
            "name": own["name"],
            "labels": own["labels"],
            "annotations": own["annotations"],
        },
        "spec": stored["spec"],
    });
    json_patch::merge(&mut object, &kept);
    let booking = Booking::deserialize(stored).ok().filter(|_| stored["kind"] == "Booking");
    let mut notes = booking.map_or(json!({}), |booking| booking.notes_for_restore());
    notes[LAST_APPLIED] = Value::Null;
    let changes = json!({"metadata": {"annotations": notes}, "spec": {"bookingUid": null}});
    json_patch::merge(&mut object, &changes);
    if object["metadata"]["annotations"] == json!({}) {
        json_patch::merge(&mut object, &json!({"metadata": {"annotations": null}}));
    }
    object
}
