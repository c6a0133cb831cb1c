//! Node affinity. Absent and empty are kept apart, since a JSON patch needs to know which it is.

use super::{Node, Requirement};
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Affinity {
    pub node_affinity: Option<NodeAffinity>,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct NodeAffinity {
    #[serde(rename = "requiredDuringSchedulingIgnoredDuringExecution")]
    pub required: Option<NodeSelector>,
    #[serde(rename = "preferredDuringSchedulingIgnoredDuringExecution")]
    pub preferred: Option<Vec<Preference>>,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct Preference {
    pub preference: Term,
}

/// Matches a node that any one term matches.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct NodeSelector {
    #[serde(rename = "nodeSelectorTerms", deserialize_with = "super::nullable")]
    pub terms: Vec<Term>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Term {
    #[serde(deserialize_with = "super::nullable", skip_serializing_if = "Vec::is_empty")]
    pub match_expressions: Vec<Requirement>,
    #[serde(deserialize_with = "super::nullable", skip_serializing_if = "Vec::is_empty")]
    pub match_fields: Vec<Requirement>,
}

impl Term {
    /// An empty term matches no node, so adding to it would widen it.
    pub fn is_empty(&self) -> bool {
        self.match_expressions.is_empty() && self.match_fields.is_empty()
    }

    pub fn includes(&self, requirements: &[Requirement]) -> bool {
        requirements.iter().all(|each| self.match_expressions.contains(each))
    }

    fn matches(&self, node: &Node) -> bool {
        !self.is_empty()
            && self
                .match_expressions
                .iter()
                .all(|each| each.accepts(node.meta.labels.get(&each.key)))
            && self.match_fields.iter().all(|each| each.accepts(Some(node.name())))
    }
}

impl NodeSelector {
    pub fn matches(&self, node: &Node) -> bool {
        self.terms.iter().any(|term| term.matches(node))
    }

    /// The one node that it names, as the DaemonSet controller and DRA drivers write it.
    pub fn only_node(&self) -> Option<&str> {
        let [term] = &self.terms[..] else { return None };
        term.match_fields.iter().find_map(|field| match &field.values[..] {
            [name] if field.operator == "In" => Some(name.as_str()),
            _ => None,
        })
    }
}
