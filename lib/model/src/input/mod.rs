//! What admins type and paste.

mod nodes;
mod templates;
mod time;

pub use nodes::{MAX_NODES, node_names};
pub use templates::templates;
pub use time::{When, duration};
