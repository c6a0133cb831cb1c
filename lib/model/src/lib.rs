//! The NodeReservation object and every decision that kubectl-reserve makes.
//!
//! Nothing here touches a network, a runtime or a clock. The programs observe, call a function of
//! this crate, and apply the value that it returns.
//!
//! ```text
//! input ─▶ request ─▶ reservation ─▶ hold ──────▶ standing   what each node needs, and has
//!                          │           └────────▶ admission  what each new pod gets
//!                          └─▶ blockers ─▶ rank, drain       what is still on a node
//!                              gpu                           whether its GPUs are in use
//! ```

pub mod admission;
pub mod blockers;
pub mod drain;
pub mod gpu;
pub mod handover;
pub mod health;
pub mod hold;
pub mod input;
pub mod install;
pub mod k8s;
pub mod rank;
pub mod request;
pub mod reservation;
pub mod rotation;
pub mod standing;
pub mod words;
pub mod workload;

#[cfg(test)]
mod samples;

/// Input that cannot be used. The message names the cause and the remedy.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Invalid(pub String);

/// Returns early with an [`Invalid`].
macro_rules! invalid {
    ($($text:tt)*) => { return Err($crate::Invalid(format!($($text)*))) };
}
pub(crate) use invalid;
