//! The next step for each pod of a drain, and what has come of it so far.

mod progress;
mod step;
mod timetable;
pub use timetable::{LEAVE_BY, Telling, Timetable, leave_times};

#[cfg(test)]
mod tests;

pub use progress::{Attempt, Detail, Drained, Fate};
pub use step::{Reprieve, Step, Terms, next_step, recheck};
