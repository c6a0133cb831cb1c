//! The NodeReservation object.

mod collection;
pub mod crd;
pub(crate) mod cron;
mod daily;
mod drain;
pub mod installation;
mod label;
pub mod lease;
mod length;
pub(crate) mod manifest;
mod no_show;
mod node_set;
pub mod origin;
pub(crate) mod preset;
mod queue;
mod repeat;
mod reschedule;
mod rule;
mod schedule;
pub mod schema;
mod series_edit;
mod series_remarks;
mod span;
mod spec;
mod status;
mod stored;
mod times;

pub use collection::Reservations;
pub use daily::{DailyUsage, Entry, HeldSpan, ModelRates, Tenancy};
pub use drain::StoredDrain;
pub use label::{
    CLOSED, DEDICATED, HELD_PREFIX, closers, held_label, labelled_holders, required_holder,
};
pub use length::Length;
pub use no_show::Attendance;
pub use node_set::{Amount, MAX_NODES, NodeSet, check_same_labels};
pub use preset::Workload;
pub use queue::Queue;
pub use repeat::{MOST_SKIPPED, Repeat, zone_named};
pub use rule::{Miss, Placement, Rule, check_namespaces, glob_matches};
pub use schedule::{HORIZON, MOST_WINDOWS, Window};
pub use span::{Span, later};
pub use spec::{CloseWith, Mode, Risk, Spec, StrangerPolicy};
pub use status::{Condition, Handover, NodeFault, Shares, Status, Told, Usage};
pub use stored::{FIRST_CREATED, INITIAL_MEMBERS, MEMBERS, Reservation};
pub use times::{DrainTime, Every, ExtraHours, Start, Times, When};

pub const GROUP: &str = "nodereserve.dev";
pub const API_VERSION: &str = "nodereserve.dev/v1";
pub const KIND: &str = "NodeReservation";
pub const CRD_NAME: &str = "nodereservations.nodereserve.dev";
