//! Which nodes a reservation or a command gets: choosing, ranking, and conflicts with others.

mod choose;
mod conflicts;
mod earliest;
mod rank;
mod replace;
mod target;
#[cfg(test)]
mod tests;

pub use choose::{Choice, Eligibility, Ineligible, pick};
pub use conflicts::{Clashes, conflicts};
pub use earliest::Wish;
pub use rank::{Cost, Ranked, SortKey, rank};
pub use replace::{Pool, Presence};
pub use target::Target;
