//! The NodeReservation object and every decision that kubectl-reserve makes.
//!
//! Nothing here touches a network, a runtime or a clock. The programs observe, call a function of
//! this crate, and apply the value that it returns.
//!
//! A module imports only from the rows above it, which a test checks.
//!
//! ```text
//! k8s  text                              slim Kubernetes objects; words for people
//! reservation                            the object, when it holds, and which nodes
//! hold  gpu  pods                        what a node needs; whether its GPUs are in use; what a pod is
//! timeline                               whether a node can be had between two times
//! admission  allocate  drain  usage      what a new pod gets; which nodes; a pod's next step; totals
//! ledger  queue                          what was used, by day; a reservation's queue in Kueue
//! edit  status  notice  doctor  input    a command's change; states; what people are told; self-test; files
//! booking                                what tenants ask for, and what they are answered
//! control                                the controller's tasks, as pure steps
//! ```

pub mod admission;
pub mod allocate;
pub mod booking;
pub mod control;
pub mod doctor;
pub mod drain;
pub mod edit;
pub mod gpu;
pub mod hold;
pub mod input;
pub mod k8s;
pub mod ledger;
pub mod notice;
pub mod pods;
pub mod queue;
pub mod reservation;
pub mod status;
pub mod text;
pub mod timeline;
pub mod usage;

#[cfg(test)]
mod samples;

/// Input that cannot be used. The message names the cause and the remedy.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Invalid(pub String);

/// The start of something a user typed, short enough for an [`Invalid`].
pub fn quoted(text: &str) -> String {
    match text.char_indices().nth(80) {
        Some((end, _)) => format!("{:?}...", &text[..end]),
        None => format!("{text:?}"),
    }
}

/// Returns early with an [`Invalid`].
macro_rules! invalid {
    ($($text:tt)*) => { return Err($crate::Invalid(format!($($text)*))) };
}
pub(crate) use invalid;
