//! What a pod is to a reservation, and what evicting it would cost.

mod borrower;
mod context;
mod daemons;
mod examine;
mod finding;
mod gang;
mod helpers;
mod leave;
mod lending_history;
mod neighbours;
mod occupants;
mod people;
mod queued;
mod report;
mod residents;
mod room;
#[cfg(test)]
mod tests;
mod together;
mod waiting;
mod work;

pub use borrower::{Unfit, is_preemptible, unfit, unfit_to_create};
pub use context::Context;
pub use daemons::{Stranded, stranded};
pub use finding::{Consent, Finding, FindingKind, Scratch};
pub use gang::{Gang, GangCensus, GangSize};
pub use helpers::ShutOut;
pub use leave::{Leave, Spared};
pub use lending_history::LendingHistory;
pub use neighbours::neighbouring_namespaces;
pub use occupants::{Occupants, OnNode, Size};
pub use people::{notebook_of, stated_user};
pub use queued::{JobSighting, QueuedJob, RunningJob, can_be_suspended};
pub use report::{Addressee, NodeReport, PodReport, Report};
pub use residents::Residents;
pub use room::{Estimate, Load, Room};
pub use waiting::{Lender, Waiting};

use crate::{
    k8s::{KubeSchedulers, Namespaces, Pod},
    reservation::Spec,
};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Role {
    /// A DaemonSet's, a mirror or a finished pod, which stays on a node that is called empty.
    Agent,
    Admitted,
    Borrower,
    Stranger,
}

impl Role {
    /// Whether such a pod always keeps its node from being empty. A borrower does only to some [`Waiting`] pods.
    pub fn blocks(self) -> bool {
        self == Self::Stranger
    }
}

/// What `pod` is to a reservation. One that is absent or unreadable admits nobody.
pub fn role_with(
    pod: &Pod,
    spec: Option<&Spec>,
    namespaces: &Namespaces,
    schedulers: &KubeSchedulers,
) -> Role {
    if pod.is_bystander() {
        return Role::Agent;
    }
    let Some(spec) = spec else { return Role::Stranger };
    if spec.admits(pod, namespaces).is_some() {
        return Role::Admitted;
    }
    if unfit(pod, schedulers).is_none() && spec.lends_to(pod, namespaces) {
        return Role::Borrower;
    }
    Role::Stranger
}

/// [`role_with`] where the cluster's own names for kube-scheduler are not at hand. A borrower that
/// has such a name passes for a stranger, so no eviction may follow from this.
pub fn role(pod: &Pod, spec: Option<&Spec>, namespaces: &Namespaces) -> Role {
    role_with(pod, spec, namespaces, &KubeSchedulers::default())
}
