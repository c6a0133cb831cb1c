//! The difference between a node and its plan: as a patch for the API server, and as steps for a person.

use super::{
    labelled_holders,
    record::{Mark, Record},
};
use crate::k8s::{Labels, Node};
use serde::Serialize;
use serde_json::{Map, Value, json};
use std::fmt;

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Change {
    #[serde(rename = "name")]
    pub node: String,
    pub steps: Vec<Step>,
    /// A JSON merge patch. It carries the node's resourceVersion, so it fails if anyone wrote since.
    #[serde(skip)]
    pub patch: Value,
    /// Whether it mends what another party did to a node, while its holders want what they wanted.
    #[serde(skip)]
    pub is_repair: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(tag = "action", content = "what", rename_all = "camelCase")]
pub enum Step {
    Hold(String),
    Release(String),
    Add(String),
    Remove(String),
    Adopt(String),
    /// An adopted mark that stays although no reservation wants it any more.
    Keep(String),
    CordonLifted,
}

fn differences(before: &Labels, after: &Labels) -> Map<String, Value> {
    let keys = before.iter().chain(after.iter()).map(|(key, _)| key);
    keys.filter(|key| before.get(key) != after.get(key))
        .map(|key| (key.into(), json!(after.get(key))))
        .collect()
}

impl Change {
    /// `None` if the node is as planned.
    pub fn between(before: &Node, after: &Node) -> Option<Self> {
        if before == after {
            return None;
        }
        let mut patch = json!({"metadata": {}});
        if !before.meta.resource_version.is_empty() {
            patch["metadata"]["resourceVersion"] = json!(before.meta.resource_version);
        }
        for (field, before, after) in [
            ("labels", &before.meta.labels, &after.meta.labels),
            ("annotations", &before.meta.annotations, &after.meta.annotations),
        ] {
            if before != after {
                patch["metadata"][field] = differences(before, after).into();
            }
        }
        if before.spec.taints != after.spec.taints {
            patch["spec"]["taints"] =
                json!(Some(&after.spec.taints).filter(|taints| !taints.is_empty()));
        }
        if before.spec.unschedulable != after.spec.unschedulable {
            patch["spec"]["unschedulable"] = json!(after.spec.unschedulable.then_some(true));
        }
        let [old, new] = [before, after].map(|node| Record::of(node).unwrap_or_default());
        let steps = steps(before, after, &old, &new);
        let is_repair = old.holders == new.holders || steps.contains(&Step::CordonLifted);
        Some(Self { node: before.name().into(), steps, patch, is_repair })
    }
}

fn steps(before: &Node, after: &Node, old: &Record, new: &Record) -> Vec<Step> {
    let only_in = |a: &Node, b: &Node| -> Vec<String> {
        labelled_holders(a)
            .filter(|name| labelled_holders(b).all(|other| other != *name))
            .map(String::from)
            .collect()
    };
    let mut steps: Vec<Step> = only_in(before, after).into_iter().map(Step::Release).collect();
    steps.extend(only_in(after, before).into_iter().map(Step::Hold));
    if old.cordon_lifted_at.is_none() && new.cordon_lifted_at.is_some() {
        steps.push(Step::CordonLifted);
    }
    let present = before.spec.taints.iter().map(Mark::Taint).chain([Mark::Cordon]);
    let annotations = old
        .added
        .annotations
        .iter()
        .chain(&old.adopted.annotations)
        .map(|key| Mark::Annotation(key));
    for mark in present.chain(annotations).filter(|mark| mark.is_on(before) && !mark.is_on(after)) {
        steps.push(Step::Remove(mark.to_string()));
    }
    for mark in new.added.iter().chain(new.adopted.iter()) {
        if !mark.is_on(before) && mark.is_on(after) {
            steps.push(Step::Add(mark.to_string()));
        } else if new.adopted.has(mark) && !old.adopted.has(mark) {
            steps.push(Step::Adopt(mark.to_string()));
        }
    }
    for mark in old
        .adopted
        .iter()
        .filter(|mark| mark.is_on(after) && !new.adopted.has(*mark) && !new.added.has(*mark))
    {
        steps.push(Step::Keep(mark.to_string()));
    }
    steps
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Hold(name) => write!(f, "hold for {name}"),
            Self::Release(name) => write!(f, "release from {name}"),
            Self::Add(mark) => write!(f, "add {mark}"),
            Self::Remove(mark) => write!(f, "remove {mark}"),
            Self::Adopt(mark) => write!(f, "adopt {mark}"),
            Self::Keep(mark) => write!(f, "keep adopted {mark}"),
            Self::CordonLifted => f.write_str("someone lifted the cordon"),
        }
    }
}
