//! What admins type and paste.

mod allowance;
mod documents;
mod every;
mod nodes;
mod sheet;
mod templates;
mod time;
mod time_of_day;
mod transcode;

pub use allowance::Allowance;
pub use documents::Documents;
pub use every::{every, extra_window};
pub use nodes::{booking_name, node_names, pod_path, policy_name, reservation_name};
pub use sheet::node_names_in_file;
pub use templates::templates;
pub use time::{date, dates, duration, month, time};
