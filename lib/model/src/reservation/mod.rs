//! The NodeReservation object.

mod catalog;
mod rule;
pub mod schema;
mod spec;
mod status;

pub use catalog::{Catalog, Reservation};
pub use rule::{Miss, Placement, Rule, glob_matches};
pub use spec::{CloseWith, Mode, NodeSet, Risk, Spec, StrangerPolicy};
pub use status::{Condition, Handover, Status};

pub const GROUP: &str = "nodereserve.dev";
pub const API_VERSION: &str = "nodereserve.dev/v1";
pub const KIND: &str = "NodeReservation";
pub const CRD_NAME: &str = "nodereservations.nodereserve.dev";

/// Each reservation in force puts this prefix and its name on its nodes as a label.
pub const HELD_PREFIX: &str = "held.nodereserve.dev/";

pub fn held_label(reservation: &str) -> String {
    format!("{HELD_PREFIX}{reservation}")
}
