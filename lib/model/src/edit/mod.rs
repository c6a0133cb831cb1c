//! A command's change to a reservation: merged with what is stored, then checked against the cluster.

mod checks;
mod effects;
mod merge;
mod pinned;
mod release;
#[cfg(test)]
mod tests;

pub use checks::{Assessment, Capacity, ClusterSnapshot, Concern};
pub use merge::{Edit, changed_fields};
pub use release::Release;
