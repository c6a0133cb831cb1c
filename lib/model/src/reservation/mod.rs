//! The NodeReservation object.

pub mod installation;
mod members;
pub(crate) mod preset;
mod rule;
mod schedule;
pub mod schema;
mod spec;
mod status;
mod stored;

pub use members::{MAX_NODES, NodeSet};
pub use preset::Workload;
pub use rule::{Miss, Placement, Rule, glob_matches};
pub use schedule::When;
pub use spec::{CloseWith, Mode, Risk, Spec, StrangerPolicy};
pub use status::{Condition, Handover, Status};
pub use stored::{Reservation, Reservations};

pub const GROUP: &str = "nodereserve.dev";
pub const API_VERSION: &str = "nodereserve.dev/v1";
pub const KIND: &str = "NodeReservation";
pub const CRD_NAME: &str = "nodereservations.nodereserve.dev";

/// Each reservation in force puts this prefix and its name on its nodes as a label.
pub const HELD_PREFIX: &str = "held.nodereserve.dev/";

pub fn held_label(reservation: &str) -> String {
    format!("{HELD_PREFIX}{reservation}")
}
