//! Which nodes a reservation has. Nothing else reads the spec's nodes.

use super::{HELD_PREFIX, Risk, Spec, schema};
use crate::{
    Invalid, invalid,
    k8s::{Node, Selector},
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
}

impl NodeSet {
    pub fn following(selector: &Selector) -> Self {
        Self { names: Vec::new(), selector: Some(selector.clone()) }
    }

    /// The nodes that it has by name, whether or not they exist.
    pub fn names(&self) -> &[String] {
        &self.names
    }

    /// The selector by which it gains and loses nodes without an edit.
    pub fn followed(&self) -> Option<&Selector> {
        self.selector.as_ref()
    }

    pub fn is_by_name(&self) -> bool {
        self.selector.is_none()
    }

    pub fn add(&mut self, nodes: &[&Node]) -> Result<(), Invalid> {
        let known: HashSet<_> = self.names.iter().cloned().collect();
        self.names.extend(
            nodes.iter().map(|node| node.meta.name.clone()).filter(|name| !known.contains(name)),
        );
        if self.names.len() > MAX_NODES {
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
        let Some(selector) = &self.selector else { return Ok(()) };
        if selector.requirements().iter().any(|each| each.key.starts_with(HELD_PREFIX)) {
            invalid!(
                "a reservation cannot follow a {HELD_PREFIX} label: select by another label, or name the nodes"
            );
        }
        selector.check()
    }

    /// Our own labels are hidden from the selector, or holding a node could change who selects it.
    pub fn selects(&self, node: &Node) -> bool {
        match &self.selector {
            Some(selector) => selector.matches_with(|key| {
                node.meta.labels.get(key).filter(|_| !key.starts_with(HELD_PREFIX))
            }),
            None => self.names.iter().any(|name| name == node.name()),
        }
    }
}

impl Spec {
    /// Whether it leaves a node alone even though it selects it.
    pub fn spares(&self, node: &Node) -> bool {
        node.is_control_plane() && !self.accepted_risks.contains(&Risk::ControlPlane)
    }
}
