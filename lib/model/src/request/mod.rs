//! From what an admin asks for to a spec: merged with what is stored, then checked against the cluster.

mod checks;
mod choose;
mod daemons;
mod draft;
mod effects;
mod helpers;
mod pinned;
mod release;
mod rivals;
#[cfg(test)]
mod tests;

pub use checks::{Assessment, Capacity, Concern, Surroundings};
pub use choose::{Choice, eligible, pick};
pub use daemons::{Stranded, stranded};
pub use draft::{Request, changed_fields};
pub use helpers::{ShutOut, let_in};
pub use release::Release;
pub use rivals::rivals;
