//! What was reserved and used, by day, kept beyond the life of the reservation.
//!
//! ```text
//! the controller counts --> status.ledger ---------------------+
//!           |               (when a rate changes)              +--> Statement --> rows
//!           +-------------> UsageRecord, one for each month ---+    (brought up to now)
//!                           (at most once a minute)
//! ```
//!
//! Both places hold totals and never increments, with the time of the count. Where they have the
//! same day, the later count replaces the earlier. So no retry, crash or second leader can count a
//! second twice.

mod count;
mod reading;
mod record;
mod rows;
mod statement;
#[cfg(test)]
mod tests;

pub use count::{HOLDS_KEPT, rates_by_model};
pub use reading::{Present, Reading};
pub use record::{MONTH_LABEL, NAMESPACE_LABEL, Record, RecordSpec, definition, month_number};
pub use rows::{Key, Row};
pub use statement::{Line, Period, Statement};
