//! Which nodes a reservation has. Nothing else reads the spec's nodes.

use super::{HELD_PREFIX, Risk, Spec, schema};
use crate::k8s::{Node, Selector};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// As many as a cluster can have.
pub const MAX_NODES: usize = 5000;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(transform = schema::node_set)]
pub struct NodeSet {
    /// Node names. These nodes also get the autoscalers' do-not-remove annotations.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(min = 1, max = 5000), extend("x-kubernetes-list-type" = "set"))]
    pub names: Vec<String>,
    /// Every node that matches, now or later. It may match none yet.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub selector: Option<Selector>,
}

impl NodeSet {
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
