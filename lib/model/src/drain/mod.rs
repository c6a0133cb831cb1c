//! Whom a drain evicts and when, and what has come of it so far.

mod action;
mod options;
mod progress;
mod recheck;
mod requeue;
#[cfg(test)]
mod tests;
mod timetable;
mod told;

pub use action::{PodAction, next_step};
pub use options::DrainOptions;
pub use progress::{Attempt, Detail, Drained, Fate};
pub use recheck::{Reprieve, recheck};
pub use requeue::{REQUEUED_BY, finishing_patch, is_being_requeued, starting_patch};
pub use timetable::Timetable;
pub use told::{LEAVE_BY, Telling, leave_times};
