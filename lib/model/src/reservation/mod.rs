//! The NodeReservation object.

pub mod installation;
mod label;
mod members;
pub(crate) mod preset;
mod rule;
mod schedule;
pub mod schema;
mod spec;
mod status;
mod stored;

pub use label::{CLOSED, HELD_PREFIX, closers, held_label, labelled_holders, required_holder};
pub use members::{MAX_NODES, NodeSet};
pub use preset::Workload;
pub use rule::{Miss, Placement, Rule, glob_matches};
pub use schedule::{Times, When, Window};
pub use spec::{CloseWith, Mode, Risk, Spec, StrangerPolicy};
pub use status::{Condition, Handover, Status};
pub use stored::{Reservation, Reservations};

pub const GROUP: &str = "nodereserve.dev";
pub const API_VERSION: &str = "nodereserve.dev/v1";
pub const KIND: &str = "NodeReservation";
pub const CRD_NAME: &str = "nodereservations.nodereserve.dev";
