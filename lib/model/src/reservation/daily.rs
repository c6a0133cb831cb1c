//! Usage by day, as both a reservation's status and the ledger's records keep it.

use super::Shares;
use jiff::{Timestamp, civil::Date};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// One reservation's usage on some days, and the rates at which it has grown since.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct DailyUsage {
    /// The reservation's UID. One that is made again under the same name is counted apart.
    pub uid: String,
    /// The time of the entries, from which the rates hold.
    pub at: Timestamp,
    /// The zone whose days these are.
    pub time_zone: String,
    /// Who is charged from that time on.
    pub account: String,
    /// What it held at that time. Empty while it holds nothing, and once it is gone.
    #[serde(default)]
    pub rates: Vec<ModelRates>,
    /// One for each day, account and GPU model.
    #[serde(default)]
    pub entries: Vec<Entry>,
    /// For a Booking's reservation: whose limits it counts against.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub booking: Option<Tenancy>,
    /// For a Booking's reservation: when it held nodes in the last eight days, which those limits count.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub held: Vec<HeldSpan>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Tenancy {
    /// The Booking's namespace.
    pub namespace: String,
    /// The BookingPolicy.
    pub policy: String,
}

/// A time in which a reservation has the same number of GPUs.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct HeldSpan {
    /// When it begins.
    pub from: Timestamp,
    /// When it ends.
    pub until: Timestamp,
    /// Those of its whole nodes.
    pub gpus: i64,
}

/// What a reservation holds and uses of its nodes that have one GPU model.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ModelRates {
    /// Empty for nodes that name no model.
    pub model: String,
    /// In GPUs.
    pub gpus: Shares,
    /// In CPUs.
    pub cpus: Shares,
}

/// The totals of one day, account and GPU model.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Entry {
    /// Absent for totals from before there was a ledger.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub day: Option<Date>,
    /// Who is charged.
    pub account: String,
    /// Empty for nodes that name no model.
    pub model: String,
    /// GPUs times seconds.
    pub gpu_seconds: Shares,
    /// The same for CPUs.
    pub cpu_seconds: Shares,
}
