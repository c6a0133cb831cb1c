//! The controller's tasks, as pure steps.
//!
//! Each task is a value that remembers what it must. Its `step` takes what has been seen and the
//! time, and gives what to do and when to come back. Whoever carries an action out tells the task
//! how it went. The webhook does that against a cluster, and the simulated term against a stand-in.
//!
//! ```text
//! nodes, reservations --> Surveyor --> Survey --+--> MembersTask --> Prospects --+
//!                            |                  |         |                      v
//!                         patch nodes           |     new members            StatusTask --> Outbox
//! pods ---------------> Census -----------------+--------------------------------^            ^
//!                          +--> UsageTask --> LedgerTask                                      |
//!                          +--> DrainTask (one for each reservation) -------------------------+
//! Kueue's queues --> QueueTask --> StatusTask          Kueue's Workloads --> JobsTask --> NoShowTask <-- Census
//! Bookings, policies --> DeskTask --> one `booking::Case` at a time
//! ```
//!
//! A step's `wake` is the next time at which the clock alone changes something. The loops also
//! look again every so often, in case a clock jumps or a watch has missed something.

mod census;
mod desk;
mod drain;
mod empty;
mod jobs;
mod ledger;
mod members;
mod no_show;
mod outbox;
mod queues;
mod repairs;
mod status;
mod survey;
#[cfg(test)]
mod tests;
mod usage;

pub use census::{Census, PodWatch, Sighting};
pub use desk::DeskTask;
pub use drain::{DrainAction, DrainTask, DrainView, EvictionOutcome, Notice, Withdrawal};
pub use empty::{EmptyNode, EmptyNodes};
pub use jobs::{JobAction, JobsTask};
pub use ledger::{LedgerSettings, LedgerTask, RecordWrite};
pub use members::{MembersTask, Prospects};
pub use no_show::{AttendanceWrite, NoShowTask, QueuedFor};
pub use outbox::{Failure, Outbox, OutboxPatch};
pub use queues::{QueueStates, QueueTask, QueueWrite, every_queue};
pub use repairs::Mended;
pub use status::{StatusTask, StatusWrite};
pub use survey::{Report, Survey, Surveyor};
pub use usage::{UsageTask, UsageWrite};

use jiff::Timestamp;

/// What a task wants done now, and when the clock alone may give it more to do.
#[derive(Debug)]
pub struct Step<A> {
    pub actions: Vec<A>,
    pub wake: Option<Timestamp>,
}

impl<A> Default for Step<A> {
    fn default() -> Self {
        Self { actions: Vec::new(), wake: None }
    }
}

impl<A> Step<A> {
    fn wake_by(&mut self, time: impl Into<Option<Timestamp>>) {
        self.wake = self.wake.into_iter().chain(time.into()).min();
    }
}

/// `time` without its fraction, as Kubernetes stores times.
fn whole_second(time: Timestamp) -> Timestamp {
    Timestamp::from_second(time.as_second()).unwrap_or(time)
}
