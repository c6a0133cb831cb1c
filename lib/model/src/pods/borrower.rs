//! Pods that may use idle reserved nodes, because the scheduler can always displace them.

use super::{Role, role};
use crate::{
    k8s::{Namespaces, Pod, Toleration},
    reservation::{Rule, Spec},
};

const LONGEST_GRACE: i64 = 120;

/// Why a pod could be hard to displace, or could displace another.
#[derive(Debug, Clone, Copy, PartialEq, derive_more::Display)]
pub enum Unfit {
    #[display("its priority is not negative: give it the priorityClassName nodereserve-borrower")]
    Priority,
    #[display("it may preempt other pods: give it the priorityClassName nodereserve-borrower")]
    Preempts,
    #[display("it has another scheduler than the default")]
    Scheduler,
    #[display("its terminationGracePeriodSeconds is {_0}, and may be at most {LONGEST_GRACE}")]
    Grace(i64),
    #[display("it names its node in spec.nodeName")]
    NodeName,
    #[display("it has a ResourceClaim, for which the scheduler preempts nothing")]
    Claim,
    #[display(
        "it has a required pod anti-affinity, which could keep admitted pods off other nodes"
    )]
    AntiAffinity,
    #[display("it is a DaemonSet's, and would come straight back")]
    DaemonSet,
}

/// `is_new` for a pod that is being made. Any other has a node's name once it is scheduled.
pub fn unfit(pod: &Pod, is_new: bool) -> Option<Unfit> {
    let spec = &pod.spec;
    Some(match () {
        _ if spec.priority.unwrap_or(0) >= 0 => Unfit::Priority,
        _ if !spec.never_preempts => Unfit::Preempts,
        _ if spec.has_own_scheduler => Unfit::Scheduler,
        _ if pod.grace_period() > LONGEST_GRACE => Unfit::Grace(pod.grace_period()),
        _ if is_new && !spec.node_name.is_empty() => Unfit::NodeName,
        _ if !spec.resource_claims.is_empty() => Unfit::Claim,
        _ if spec.affinity.iter().any(|all| !all.pod_anti_affinity.is_empty()) => {
            Unfit::AntiAffinity
        }
        _ if pod.has_daemon_set_owner() => Unfit::DaemonSet,
        _ => return None,
    })
}

impl Spec {
    /// Whether a `lend` rule matches `pod`, fit or not.
    pub fn lends_to(&self, pod: &Pod, namespaces: &Namespaces) -> bool {
        Rule::any_matches(&self.lend, pod, namespaces)
    }

    /// Whether a pod that can be displaced has the tolerations that a borrower is given.
    pub fn has_lent_to(&self, name: &str, tolerations: &[Toleration]) -> bool {
        !self.admit.is_empty()
            && self
                .barrier(name)
                .iter()
                .all(|taint| tolerations.iter().any(|it| it.is_exact() && it.tolerates(taint)))
    }
}

/// The Pending admitted pod that can preempt the least.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Waiting(Option<(i32, String)>);

impl Waiting {
    pub fn among<'a>(
        pods: impl IntoIterator<Item = &'a Pod>,
        spec: &Spec,
        namespaces: &Namespaces,
    ) -> Self {
        let waits = |pod: &&Pod| {
            pod.spec.node_name.is_empty()
                && pod.spec.scheduling_gates.is_empty()
                && pod.meta.deletion_timestamp.is_none()
                && role(pod, Some(spec), namespaces) == Role::Admitted
        };
        Self(
            pods.into_iter()
                .filter(waits)
                .filter_map(|pod| Some((Self::power(pod)?, pod.meta.path())))
                .min(),
        )
    }

    /// The priority from which on `pod` cannot preempt a borrower. `None` if it can preempt them all.
    pub fn power(pod: &Pod) -> Option<i32> {
        // There is no telling what another scheduler does.
        if pod.spec.never_preempts || pod.spec.has_own_scheduler {
            Some(i32::MIN)
        } else {
            pod.spec.priority.filter(|priority| *priority < 0)
        }
    }

    /// The `namespace/name` of an admitted pod that `borrower` keeps waiting.
    pub fn behind(&self, borrower: &Pod) -> Option<&str> {
        self.0
            .as_ref()
            .filter(|(power, _)| borrower.spec.priority >= Some(*power))
            .map(|(_, path)| path.as_str())
    }

    /// Whether `pod`, which has this role, keeps its node from being free.
    pub fn is_blocked_by(&self, pod: &Pod, role: Role) -> bool {
        role.blocks() || (role == Role::Borrower && self.behind(pod).is_some())
    }
}
