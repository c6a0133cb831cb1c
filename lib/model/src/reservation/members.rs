//! Which nodes a reservation has. Nothing else reads the spec's nodes.

use super::{HELD_PREFIX, Risk, Spec, Status, schema};
use crate::{
    Invalid, invalid,
    k8s::{Meta, Node, Selector, is_dns_name},
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::collections::HashSet;

/// As many as a cluster can have.
pub const MAX_NODES: usize = 5000;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(transform = schema::node_set)]
pub struct NodeSet {
    /// Node names. These nodes also get the autoscalers' do-not-remove annotations.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(min = 1, max = 5000), extend("x-kubernetes-list-type" = "set"))]
    names: Vec<String>,
    /// Every node that matches, now or later. It may match none yet.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    selector: Option<Selector>,
    /// Dedicated only. This many of the selector's nodes, which are in status.members. One that fails is replaced.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = 5000))]
    count: Option<i32>,
    /// The same, for whole nodes that have this many GPUs between them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1))]
    gpus: Option<i32>,
    /// With an amount, the nodes that make it up. They are stored beside the spec.
    #[serde(skip)]
    members: Vec<String>,
}

/// The members of a reservation by amount, for when its status is lost, as it is in a restore.
pub const MEMBERS: &str = "nodereserve.dev/members";

#[derive(Debug, Clone, Copy, PartialEq, derive_more::Display)]
pub enum Amount {
    #[display("--count {_0}")]
    Nodes(i32),
    #[display("--gpus {_0}")]
    Gpus(i32),
}

impl Amount {
    /// What `node` adds to it.
    pub fn of(self, node: &Node) -> i64 {
        if let Self::Gpus(_) = self { node.status.allocatable.gpus() } else { 1 }
    }

    /// How much is still wanted beside `nodes`. Negative if they have more.
    pub fn lacking<'a>(self, nodes: impl IntoIterator<Item = &'a Node>) -> i64 {
        let (Self::Nodes(wanted) | Self::Gpus(wanted)) = self;
        nodes.into_iter().fold(wanted.into(), |left: i64, node| left.saturating_sub(self.of(node)))
    }

    /// `3 nodes` or `3 GPUs`.
    pub fn count(self, n: i64) -> String {
        crate::text::count(n.max(0) as usize, if let Self::Gpus(_) = self { "GPU" } else { "node" })
    }
}

impl NodeSet {
    pub fn following(selector: &Selector) -> Self {
        Self { selector: Some(selector.clone()), ..Self::default() }
    }

    /// The nodes that it has by name or as members, whether or not they exist.
    pub fn names(&self) -> &[String] {
        if self.amount().is_some() { &self.members } else { &self.names }
    }

    pub fn amount(&self) -> Option<Amount> {
        self.count.map(Amount::Nodes).or(self.gpus.map(Amount::Gpus))
    }

    /// For a reservation by amount, where its members come from.
    pub fn pool(&self) -> Option<(&Selector, Amount)> {
        self.selector.as_ref().zip(self.amount())
    }

    /// `amount` of `selector`'s nodes, beginning with `members`.
    pub fn by_amount(selector: &Selector, amount: Amount, members: Vec<String>) -> Self {
        let (count, gpus) = match amount {
            Amount::Nodes(n) => (Some(n), None),
            Amount::Gpus(n) => (None, Some(n)),
        };
        Self { count, gpus, members, ..Self::following(selector) }
    }

    /// Reads the members that are stored with the object. The status is the newer, if it has any.
    pub(super) fn load_members(&mut self, meta: &Meta, status: &Status) {
        let annotated = meta.annotations.get(MEMBERS).filter(|_| status.members.is_empty());
        let listed = annotated
            .into_iter()
            .flat_map(|list| list.split(','))
            .chain(status.members.iter().map(String::as_str));
        let mut seen = HashSet::new();
        let members = listed.map(str::trim).filter(|name| is_dns_name(name) && seen.insert(*name));
        self.members =
            members.take(self.amount().map_or(0, |_| MAX_NODES)).map(String::from).collect();
    }

    /// The selector by which it gains and loses nodes without an edit.
    pub fn followed(&self) -> Option<&Selector> {
        self.selector.as_ref().filter(|_| self.amount().is_none())
    }

    pub fn is_by_name(&self) -> bool {
        self.followed().is_none()
    }

    pub fn add(&mut self, nodes: &[&Node]) -> Result<(), Invalid> {
        let known: HashSet<_> = self.names().iter().cloned().collect();
        let names = if self.amount().is_some() { &mut self.members } else { &mut self.names };
        names.extend(nodes.iter().map(|it| it.meta.name.clone()).filter(|it| !known.contains(it)));
        if names.len() > MAX_NODES {
            invalid!("a reservation may name at most {MAX_NODES} nodes: make two");
        }
        Ok(())
    }

    pub fn remove(&mut self, names: &[String]) {
        self.names.retain(|name| !names.contains(name));
    }

    pub(super) fn check(&self) -> Result<(), Invalid> {
        if self.names.is_empty() == self.selector.is_none() {
            invalid!("nodes needs exactly one of names and selector");
        }
        if self.amount().is_some()
            && (self.selector.is_none() || self.count.min(self.gpus).is_some())
        {
            invalid!("count and gpus need a selector, and do not go together");
        }
        let Some(selector) = &self.selector else { return Ok(()) };
        if selector.requirements().iter().any(|each| each.key.starts_with(HELD_PREFIX)) {
            invalid!(
                "a reservation cannot follow a {HELD_PREFIX} label: select by another label, or name the nodes"
            );
        }
        selector.check()
    }

    pub fn selects(&self, node: &Node) -> bool {
        if self.is_by_name() {
            self.names().iter().any(|it| it == node.name())
        } else {
            self.matches(node)
        }
    }

    /// Whether it has a selector, and that matches `node`.
    /// Our own labels are hidden from the selector, or holding a node could change who selects it.
    pub fn matches(&self, node: &Node) -> bool {
        let label = |key: &str| node.meta.labels.get(key).filter(|_| !key.starts_with(HELD_PREFIX));
        self.selector.as_ref().is_some_and(|selector| selector.matches_with(label))
    }
}

impl Spec {
    /// Whether it leaves a node alone even though it selects it.
    pub fn spares(&self, node: &Node) -> bool {
        node.is_control_plane() && !self.accepted_risks.contains(&Risk::ControlPlane)
    }
}
