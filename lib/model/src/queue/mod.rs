//! A reservation's own queue in Kueue, and the jobs that wait for it or beside it.
//!
//! Kueue decides before a pod exists, so it sees neither our taints nor the tolerations that the
//! webhook adds. A holder's job could wait for ever beside its own idle nodes, while strangers that
//! cannot run there hold the quota. So the reservation gets a quota that is just its nodes.

mod jobs;
mod objects;
mod readiness;
#[cfg(test)]
mod tests;

pub use jobs::{Holder, Misdirected, missing_queue, stranded_by_release};
pub use objects::{
    ObjectId, ObjectKind, RESERVATION_LABEL, WantedObject, owner_of, wanted_objects,
};
pub use readiness::{QUEUE_READY, QueueState, Readiness};
