//! What admins type and paste.

mod nodes;
mod time;

pub use nodes::{MAX_NODES, node_names};
pub use time::{When, duration};
