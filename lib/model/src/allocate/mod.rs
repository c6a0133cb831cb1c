//! Which nodes a reservation or a command gets: choosing, ranking, and conflicts with others.

mod choose;
mod conflicts;
mod rank;
mod target;

pub use choose::{Choice, Ineligible, eligible, pick};
pub use conflicts::conflicts;
pub use rank::{Cost, Ranked, SortKey, rank};
pub use target::Target;
