//! The UsageRecord object: one reservation's month. Its doc comments are what `kubectl explain` prints.

use crate::{
    k8s::Meta,
    reservation::{API_VERSION, DailyUsage, Entry, crd::column, later, lease::LedgerNote},
};
use jiff::{SignedDuration, Timestamp, civil::Date};
use kube::{CustomResource, CustomResourceExt};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use std::{collections::BTreeMap, ops::Not};

/// Its value is a number such as 202703, which a label selector can compare.
pub const MONTH_LABEL: &str = "nodereserve.dev/month";
/// On the records of a Booking's reservation.
pub const NAMESPACE_LABEL: &str = "nodereserve.dev/namespace";
/// A record is made as soon as it is counted. One that was made later than this has been restored.
const LONGEST_WRITE: SignedDuration = SignedDuration::from_mins(2);
/// While its reservation is watched, a record is written every day.
const LONGEST_REST: SignedDuration = SignedDuration::from_hours(26);

/// What one reservation held and used in one month.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema, CustomResource)]
#[kube(group = "nodereserve.dev", version = "v1", kind = "UsageRecord")]
#[kube(doc = "A UsageRecord keeps what one reservation held and used in one month, also after it \
    is gone. The controller writes it, and `kubectl reserve usage --month` reads it.")]
#[serde(rename_all = "camelCase")]
pub struct RecordSpec {
    /// The reservation's name.
    pub reservation: String,
    /// Its days, and how it stood when they were last counted.
    pub usage: DailyUsage,
    /// Whether the reservation went while no controller ran, so that it is charged only until it was last watched.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub cut_short: bool,
}

/// A stored UsageRecord.
#[derive(Debug, Clone, Default, Deserialize)]
pub struct Record {
    #[serde(rename = "metadata")]
    pub meta: Meta,
    pub spec: RecordSpec,
}

/// The CustomResourceDefinition, as JSON.
pub fn definition() -> Value {
    let mut crd = json!(UsageRecord::crd());
    crd["spec"]["versions"][0]["additionalPrinterColumns"] = json!([
        column("Reservation", "string", ".spec.reservation"),
        column("Account", "string", ".spec.usage.account"),
        column("Counted", "string", ".spec.usage.at"),
    ]);
    crd
}

/// The value of [`MONTH_LABEL`] for the month of `day`.
pub fn month_number(day: Date) -> i32 {
    i32::from(day.year()) * 100 + i32::from(day.month())
}

impl RecordSpec {
    /// The records that hold `usage`, in the order in which to write them: the oldest first.
    pub fn split(reservation: &str, usage: &DailyUsage) -> Vec<Self> {
        let mut by_month: BTreeMap<Option<i32>, Vec<Entry>> = BTreeMap::new();
        for entry in &usage.entries {
            by_month.entry(entry.day.map(month_number)).or_default().push(entry.clone());
        }
        let record = |entries| Self {
            reservation: reservation.into(),
            usage: DailyUsage { entries, ..usage.clone() },
            cut_short: false,
        };
        let mut records: Vec<_> = by_month.into_values().map(record).collect();
        // The rates go with the month in which they count, even if that has no entry yet.
        let present = record(Vec::new());
        let is_present = |it: &Self| it.is_dated() && it.month() >= present.month();
        let is_still_counting = !usage.rates.is_empty() && !records.last().is_some_and(is_present);
        if is_still_counting || (records.is_empty() && !usage.held.is_empty()) {
            records.push(present);
        }
        if let Some((_, earlier)) = records.split_last_mut() {
            earlier.iter_mut().for_each(|record| record.usage.rates.clear());
        }
        records
    }

    fn is_dated(&self) -> bool {
        self.usage.entries.iter().all(|entry| entry.day.is_some())
    }

    fn month(&self) -> i32 {
        let counted_on = || self.usage.zone().to_datetime(self.usage.at).date();
        month_number(self.usage.last_day().unwrap_or_else(counted_on))
    }

    pub fn name(&self) -> String {
        let period = if self.is_dated() { self.month().to_string() } else { "undated".into() };
        let uid: String = self.usage.uid.chars().filter(|c| *c != '-').take(12).collect();
        format!("{}-{period}-{uid}", self.reservation)
    }

    /// What is to be stored in place of `stored`. `None` if that is as good.
    pub fn replacing(&self, stored: Option<&Self>) -> Option<Self> {
        let Some(stored) = stored else { return Some(self.clone()) };
        // Totals from before the ledger are final.
        if !self.is_dated() || self.usage.at < stored.usage.at {
            return None;
        }
        let mut usage = stored.usage.clone();
        usage.merge(self.usage.clone());
        Some(Self { usage, ..self.clone() }).filter(|merged| merged != stored)
    }

    pub fn manifest(&self) -> Value {
        let mut labels = json!({MONTH_LABEL: self.month().to_string()});
        if let Some(booking) = &self.usage.booking {
            labels[NAMESPACE_LABEL] = booking.namespace.as_str().into();
        }
        json!({
            "apiVersion": API_VERSION,
            "kind": "UsageRecord",
            "metadata": {"name": self.name(), "labels": labels},
            "spec": self,
        })
    }
}

impl Record {
    /// Whether its reservation held nodes when it was last written.
    pub fn is_open(&self) -> bool {
        !self.spec.usage.rates.is_empty()
    }

    /// An open record whose reservation is gone, charged until the controller last watched it.
    /// `note` is what that controller left.
    pub fn cut_short(&self, note: Option<&LedgerNote>) -> RecordSpec {
        let mut usage = self.spec.usage.clone();
        if let Some(note) = note.filter(|_| !self.was_restored()) {
            let end = note.watched_at.min(later(usage.at, LONGEST_REST));
            usage.count_until(Some(note.recorded_until), end);
        }
        usage.rates.clear();
        RecordSpec { reservation: self.spec.reservation.clone(), usage, cut_short: true }
    }

    /// What the controller has watched since a restore says nothing of a record from before.
    fn was_restored(&self) -> bool {
        self.meta.creation_timestamp > Some(later(self.spec.usage.at, LONGEST_WRITE))
    }

    /// Whether all of its days are before `limit`.
    pub fn is_older_than(&self, limit: Timestamp) -> bool {
        let usage = &self.spec.usage;
        match usage.last_day() {
            Some(last) => last < usage.zone().to_datetime(limit).date(),
            None => usage.at < limit,
        }
    }
}
