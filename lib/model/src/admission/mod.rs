//! Admission: pure functions of a request and an in-memory [`Index`].
//!
//! [`Index::mutate`] gives admitted pods their tolerations and steers strangers away.
//! [`Index::validate`] judges the final pod, so it also catches steering that was skipped or overwritten.

mod explain;
mod gates;
mod index;
mod mutate;
mod patch;
mod pending;
pub mod rotation;
#[cfg(test)]
mod tests;
mod validate;

pub use explain::{Explanation, Fit, Obstruction};
pub use index::Index;
pub use mutate::Mutation;
pub use pending::{Lack, Refused, Stuck};
pub use validate::{Breach, Verdict, WayIn};

use crate::k8s::Pod;
use jiff::Timestamp;

/// A pod, as someone asks for it.
#[derive(Debug, Clone, Copy)]
pub struct PodRequest<'a> {
    /// Its `meta.namespace` must be the request's, which is the one that counts.
    pub pod: &'a Pod,
    /// For an UPDATE, the pod as it was.
    pub old: Option<&'a Pod>,
    pub user: &'a str,
    pub now: Timestamp,
}

impl<'a> PodRequest<'a> {
    /// The creation of `pod`, by nobody with powers of their own.
    pub fn anonymous(pod: &'a Pod, now: Timestamp) -> Self {
        Self { pod, old: None, user: "", now }
    }
}

/// How a pod gets to a node, which decides how it is judged.
enum Route<'a> {
    Exempt,
    /// `spec.nodeName`: past the scheduler, and so past every taint.
    Named(&'a str),
    /// A DaemonSet's pod that asks for an accelerator: through the scheduler, to one node.
    Pinned(&'a str),
    Scheduled,
}

impl Index {
    fn route<'a>(&self, request: &PodRequest<'a>) -> Route<'a> {
        let PodRequest { pod, user, .. } = *request;
        let node = pod.spec.node_name.as_str();
        let mirror = pod.mirror_uid().is_some() && user.strip_prefix("system:node:") == Some(node);
        // Anyone can write an ownerReference, and the controller's user may also run other controllers.
        let daemon = pod.has_daemon_set_owner()
            && self.exemptions.daemon_set_controllers.iter().any(|name| name == user);
        if self.exemptions.covers(&pod.meta.namespace)
            || mirror
            || (daemon && !pod.asks_for_accelerator())
        {
            return Route::Exempt;
        }
        match pod.spec.required_affinity().and_then(|required| required.only_node()) {
            _ if !node.is_empty() => Route::Named(node),
            Some(target) if daemon => Route::Pinned(target),
            _ => Route::Scheduled,
        }
    }
}
