//! A command's change to a reservation: merged with what is stored, then checked against the cluster.

mod capacity;
mod checks;
mod effects;
mod merge;
mod pinned;
mod release;
mod review;
#[cfg(test)]
mod tests;

pub use capacity::Capacity;
pub use checks::{Assessment, ClusterSnapshot, Concern};
pub use merge::{Edit, changed_fields};
pub use release::Release;
