//! The ledger, and the pages that are drawn from it and from the calendar.

mod board;
mod keeping;
mod reports;

use super::{timed::*, *};
use reserve_tests::Webhook;

fn gpu_node(name: &str, model: &str) -> reserve_tests::objects::Node {
    node(name).gpus(8).label("nvidia.com/gpu.product", model)
}

/// The frozen records: the reservation `nights`, which is long gone.
fn stored_records() -> Vec<Value> {
    serde_json::from_str(include_str!("../../../../stored/usage-records-1.json")).unwrap()
}

impl Site {
    /// One part of the GPU-seconds of the rows of `usage FLAGS`, in all.
    #[track_caller]
    fn gpu_seconds(&self, flags: &str, part: &str) -> f64 {
        let report = self.report(&format!("usage {flags}"), 0);
        items(&report["rows"])
            .iter()
            .map(|row| row["gpuHours"][part].as_f64().unwrap() * 3600.0)
            .sum()
    }
}
