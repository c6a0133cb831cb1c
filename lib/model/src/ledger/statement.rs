//! What the ledger has for a period, in full detail.

use crate::reservation::Shares;
use jiff::{Timestamp, civil::Date};

/// Days of the ledger's zone. An end that is left out is open.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Period {
    pub first: Option<Date>,
    /// The day after the last.
    pub end: Option<Date>,
}

/// What one reservation held of one GPU model on one day, for one account.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Line {
    pub account: String,
    pub reservation: String,
    /// Empty for nodes without GPUs, and where the model is not known.
    pub model: String,
    /// `None` for totals from before there was a ledger.
    pub day: Option<Date>,
    pub gpu_hours: Shares,
    pub cpu_hours: Shares,
}

#[derive(Debug, Clone, Default)]
pub struct Statement {
    pub observed_at: Timestamp,
    pub period: Period,
    /// The name of the zone whose days these are.
    pub time_zone: String,
    /// The one account that was asked for, if one was.
    pub account: Option<String>,
    pub lines: Vec<Line>,
    /// Sentences that qualify the figures.
    pub remarks: Vec<String>,
    /// What could not be read, and so is missing from the figures.
    pub incomplete: Vec<String>,
}
