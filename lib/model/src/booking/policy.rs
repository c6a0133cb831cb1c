//! The BookingPolicy object. Its doc comments are what `kubectl explain` prints.

use super::{BookingSpec, Stored, definitions, read_spec};
use crate::{
    Invalid, invalid,
    k8s::{Meta, Namespaces, Selector},
    reservation::{
        API_VERSION, Amount, HORIZON, Length, NodeSet, Placement, Queue, Risk, Rule, Spec,
        StoredDrain,
    },
};
use jiff::{SignedDuration, Timestamp};
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

const DEFAULT_BOOKINGS: i32 = 20;

/// A pool that some namespaces may book for themselves.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema, CustomResource)]
#[kube(
    group = "nodereserve.dev",
    version = "v1",
    kind = "BookingPolicy",
    plural = "bookingpolicies"
)]
#[kube(
    doc = "A BookingPolicy offers a pool of GPU nodes to some namespaces, within limits. Make one \
    with `kubectl reserve offer`. A change takes back nothing that has been granted."
)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[schemars(transform = definitions::policy)]
pub struct PolicySpec {
    /// The nodes of the pool.
    pub node_selector: Selector,
    /// Who may book. A trailing * matches any ending.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(min = 1, max = 256))]
    pub namespaces: Vec<String>,
    /// Who may book, by their labels. With namespaces, both must match.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub namespace_selector: Option<Selector>,
    /// For each namespace, under this policy. They count holds, with their leads, and whole nodes.
    #[serde(default, skip_serializing_if = "is_default")]
    pub limits: Limits,
    /// A booking leaves this many GPUs of the pool unbooked at every moment.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1))]
    pub keep_free_gpus: Option<i32>,
    /// Never (the default): over a limit is refused. OverLimit: that waits for a person. Always: every booking does.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub approval: Option<Approval>,
    /// What each new reservation gets.
    #[serde(default, skip_serializing_if = "is_default")]
    pub template: Template,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Limits {
    /// At one moment.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1))]
    pub gpus: Option<i32>,
    /// Of one hold. Holds that touch count as one, over all the namespace's bookings.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub duration: Option<Length>,
    /// From Monday to Sunday: what was held, and what is still to be.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1))]
    pub gpu_hours_per_week: Option<i32>,
    /// Nothing ends later than this from now. At most, and by default, 400d.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ahead: Option<Length>,
    /// Granted bookings that have not ended; 20 by default.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1))]
    pub bookings: Option<i32>,
}

impl Limits {
    pub fn ahead(&self) -> SignedDuration {
        self.ahead.map_or(HORIZON, |ahead| ahead.0.min(HORIZON))
    }

    pub fn bookings(&self) -> usize {
        self.bookings.unwrap_or(DEFAULT_BOOKINGS) as usize
    }

    /// Whether any of them counts holds that are over.
    pub fn count_the_past(&self) -> bool {
        self.duration.is_some() || self.gpu_hours_per_week.is_some()
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum Approval {
    #[default]
    Never,
    OverLimit,
    Always,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[schemars(transform = definitions::template)]
pub struct Template {
    /// As in a NodeReservation.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lead_time: Option<Length>,
    /// As in a NodeReservation.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub avoid_time: Option<Length>,
    /// As in a NodeReservation.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub no_show_time: Option<Length>,
    /// As in a NodeReservation, without at. It lets tenants cause evictions. Taking it away takes it from their reservations too.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub drain: Option<StoredDrain>,
    /// As in a NodeReservation.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(min = 1, max = 16))]
    pub lend: Vec<Rule>,
    /// As in a NodeReservation. The LocalQueue has the Booking's name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub queue: Option<Queue>,
    /// For the tenant's pods: Allow, Prefer (the default) or Require.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub placement: Option<Placement>,
    /// Further rules, for helpers that follow the tenant's pods to their node.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(min = 1, max = 15))]
    pub admit: Vec<Rule>,
    /// As in a NodeReservation. Without LastNode, no booking takes the last open node.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 16), extend("x-kubernetes-list-type" = "set"))]
    pub accepted_risks: Vec<Risk>,
}

impl PolicySpec {
    /// Who may book, as a rule for their pods.
    pub fn tenants(&self) -> Rule {
        Rule {
            namespaces: self.namespaces.clone(),
            namespace_selector: self.namespace_selector.clone(),
            ..Rule::default()
        }
    }

    /// The spec of a new reservation for `namespace`, with no times and one GPU.
    pub fn reservation_for(&self, namespace: &str) -> Spec {
        let Template { lead_time, avoid_time, no_show_time, placement, .. } = self.template;
        let own = Rule {
            namespaces: vec![namespace.into()],
            placement: Some(placement.unwrap_or_default()),
            ..Rule::default()
        };
        let mut spec = Spec::default().with_times_ahead(lead_time, avoid_time);
        spec.nodes = NodeSet::by_amount(&self.node_selector, Amount::Gpus(1), &[]);
        spec.admit = [own].into_iter().chain(self.template.admit.clone()).collect();
        spec.account = Some(namespace.into());
        spec.no_show_time = no_show_time;
        spec.drain.clone_from(&self.template.drain);
        spec.lend.clone_from(&self.template.lend);
        spec.queue.clone_from(&self.template.queue);
        spec.accepted_risks.clone_from(&self.template.accepted_risks);
        spec
    }

    /// Checks again those of the CRD's rules that safety rests on.
    pub fn check(&self) -> Result<(), Invalid> {
        if self.namespaces.is_empty() && self.namespace_selector.is_none() {
            invalid!("say who may book: -n NAMESPACE, where a trailing * matches any ending");
        }
        self.tenants().check()?;
        if self.limits.ahead.is_some_and(|ahead| ahead.0 > HORIZON) {
            invalid!("nothing can be booked more than 400d ahead: give a shorter time");
        }
        let sample = self.reservation_for("tenant");
        // Without a start, only a drain's own time gives a deadline.
        if sample.deadline(Timestamp::UNIX_EPOCH).is_some() {
            invalid!("a template's drain is for each start: leave out at");
        }
        sample.check_queue("booking", None)?;
        sample.check()
    }

    pub fn manifest(&self, name: &str) -> Value {
        json!({"apiVersion": API_VERSION, "kind": "BookingPolicy", "metadata": {"name": name}, "spec": self})
    }
}

impl BookingSpec {
    /// `base` with all that a tenant may choose: the times, the amount, the reason and the contact.
    pub fn applied_to(&self, base: &Spec) -> Spec {
        let mut spec = base.with_times(self.start_time, Some(self.end_time), self.repeat.clone());
        if let Some((pool, _)) = base.nodes.pool() {
            spec.nodes = NodeSet::by_amount(pool, Amount::Gpus(self.gpus), base.nodes.same());
        }
        spec.reason.clone_from(&self.reason);
        spec.contact.clone_from(&self.contact);
        spec
    }
}

/// A stored BookingPolicy.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(from = "Stored")]
pub struct Policy {
    pub meta: Meta,
    /// One that is unreadable offers nothing, and takes nothing away.
    pub spec: Result<PolicySpec, String>,
}

impl Policy {
    /// Its spec, if `namespace` may book under it.
    pub fn offered_to(&self, namespace: &str, namespaces: &Namespaces) -> Option<&PolicySpec> {
        self.spec.as_ref().ok().filter(|spec| spec.tenants().is_for(namespace, namespaces))
    }
}

impl From<Stored> for Policy {
    fn from(stored: Stored) -> Self {
        let checked = |spec: PolicySpec| spec.check().map(|()| spec).map_err(|why| why.0);
        Self { meta: stored.metadata, spec: read_spec(stored.spec).and_then(checked) }
    }
}
