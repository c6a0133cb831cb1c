//! What admins type and paste.

mod allowance;
mod nodes;
mod sheet;
mod templates;
mod time;

pub use allowance::Allowance;
pub use nodes::{MAX_NODES, node_names};
pub use sheet::node_names_in_file;
pub use templates::templates;
pub use time::{When, duration};
