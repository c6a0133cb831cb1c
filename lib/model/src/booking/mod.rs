//! Booking for oneself: an admin offers a pool, a tenant asks, and the controller makes the reservation.
//!
//! | File | Has |
//! |---|---|
//! | `policy`, `request`, `decision` | the three objects: BookingPolicy, Booking and BookingDecision |
//! | `limits` | what a namespace holds, against what its policy allows |
//! | `judge` | the answer to one Booking: a reservation with its nodes, or why not |
//! | `case` | what to do next about one Booking, whatever state a crash or a restore left it in |
//! | `writes` | the requests that do it, each on condition of what was read |
//! | `report` | the status that tells the tenant |
//! | `offer`, `ask`, `backup` | the flags of `offer` and of `book`, and what `export --all` prints |
//!
//! A Booking is the one object that people whom we do not trust can write. Only its times, amount,
//! reason and contact reach the reservation. All else comes from the policy.

mod ask;
mod backup;
mod case;
mod decision;
mod definitions;
mod judge;
mod limits;
mod offer;
mod policy;
mod report;
mod request;
#[cfg(test)]
mod tests;
mod writes;

pub use ask::Ask;
pub use backup::exported;
pub use case::{Case, Move, Office};
pub use decision::{Decision, DecisionSpec, Ruling};
pub use definitions::definitions;
pub use judge::{Desk, MOST_WINDOWS, Verdict, Waiver};
pub use limits::{Allowance, Past};
pub use offer::{Offer, Setting};
pub use policy::{Approval, Limits, Policy, PolicySpec, Template};
pub use report::Report;
pub use request::{Booking, BookingSpec, BookingStatus, GRANTED, Grounds, RESUME, Reply};
pub use writes::{Change, Target, Write};

use crate::k8s::Meta;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;

/// Any of the three objects as it is stored. Reading one never fails, so that one bad object cannot
/// end a list.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Stored {
    metadata: Meta,
    spec: Value,
    status: Value,
}

fn read_spec<T: DeserializeOwned>(stored: Value) -> Result<T, String> {
    T::deserialize(stored).map_err(|error| error.to_string())
}
