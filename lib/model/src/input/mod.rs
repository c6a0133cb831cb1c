//! What admins type and paste.

mod allowance;
mod nodes;
mod sheet;
mod templates;
mod time;

pub use allowance::Allowance;
pub use nodes::node_names;
pub use sheet::node_names_in_file;
pub use templates::templates;
pub use time::{duration, time};
