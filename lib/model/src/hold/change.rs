//! The difference between a node and its plan: as a patch for the API server, and as steps for a person.

use super::record::{Mark, Marked, Record};
use crate::{
    k8s::{Labels, Node, Taint},
    reservation::labelled_holders,
};
use derive_more::Display;
use serde::Serialize;
use serde_json::{Value, json};

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Change {
    #[serde(rename = "name")]
    pub node: String,
    pub steps: Vec<Step>,
    #[serde(skip)]
    edits: Edits,
    /// Whether it mends what another party did to a node, while its holders want what they wanted.
    #[serde(skip)]
    pub is_repair: bool,
}

/// The fields that differ. Thousands are held at once, and each would take 5 KiB as JSON values.
#[derive(Debug, Clone, PartialEq)]
struct Edits {
    resource_version: String,
    labels: Entries,
    annotations: Entries,
    taints: Option<Vec<Taint>>,
    unschedulable: Option<bool>,
}

/// Keys, each with its new value or none.
type Entries = Box<[(String, Option<String>)]>;

#[derive(Debug, Clone, PartialEq, Serialize, Display)]
#[serde(tag = "action", content = "what", rename_all = "camelCase")]
pub enum Step {
    #[display("hold for {_0}")]
    Hold(String),
    #[display("release from {_0}")]
    Release(String),
    #[display("add {_0}")]
    Add(Marked),
    #[display("remove {_0}")]
    Remove(Marked),
    #[display("adopt {_0}")]
    Adopt(Marked),
    /// An adopted mark that stays although no reservation wants it any more.
    #[display("keep adopted {_0}")]
    Keep(Marked),
    #[display("someone lifted the cordon")]
    CordonLifted,
}

fn differences(before: &Labels, after: &Labels) -> Entries {
    let removed =
        before.iter().filter(|(key, _)| !after.has(key)).map(|(key, _)| (key.into(), None));
    let set = after.iter().filter(|(key, value)| before.get(key) != Some(value));
    removed.chain(set.map(|(key, value)| (key.into(), Some(value.into())))).collect()
}

impl Change {
    /// `None` if the node is as planned.
    pub fn between(before: &Node, after: &Node) -> Option<Self> {
        if before == after {
            return None;
        }
        let edits = Edits {
            resource_version: before.meta.resource_version.clone(),
            labels: differences(&before.meta.labels, &after.meta.labels),
            annotations: differences(&before.meta.annotations, &after.meta.annotations),
            taints: (before.spec.taints != after.spec.taints).then(|| after.spec.taints.clone()),
            unschedulable: Some(after.spec.unschedulable)
                .filter(|now| *now != before.spec.unschedulable),
        };
        let [old, new] = [before, after].map(|node| Record::of(node).unwrap_or_default());
        let steps = steps(before, after, &old, &new);
        let is_repair = old.holders == new.holders || steps.contains(&Step::CordonLifted);
        Some(Self { node: before.name().into(), steps, edits, is_repair })
    }

    /// A JSON merge patch. It carries the node's resourceVersion, so it fails if anyone wrote since.
    pub fn patch(&self) -> Value {
        let Edits { resource_version, labels, annotations, taints, unschedulable } = &self.edits;
        let mut patch = json!({"metadata": {}});
        if !resource_version.is_empty() {
            patch["metadata"]["resourceVersion"] = json!(resource_version);
        }
        for (field, entries) in [("labels", labels), ("annotations", annotations)] {
            for (key, value) in entries {
                patch["metadata"][field][key] = json!(value);
            }
        }
        if let Some(taints) = taints {
            patch["spec"]["taints"] = json!(Some(taints).filter(|taints| !taints.is_empty()));
        }
        if let Some(unschedulable) = unschedulable {
            patch["spec"]["unschedulable"] = json!(unschedulable.then_some(true));
        }
        patch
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
    let keys = old.added.annotations.iter().chain(&old.adopted.annotations);
    let annotations = keys.map(|key| Mark::Annotation(key));
    for mark in present.chain(annotations).filter(|mark| mark.is_on(before) && !mark.is_on(after)) {
        steps.push(Step::Remove(mark.into()));
    }
    for mark in new.added.iter().chain(new.adopted.iter()) {
        if !mark.is_on(before) && mark.is_on(after) {
            steps.push(Step::Add(mark.into()));
        } else if new.adopted.has(mark) && !old.adopted.has(mark) {
            steps.push(Step::Adopt(mark.into()));
        }
    }
    let unwanted = old.adopted.iter().filter(|it| !new.adopted.has(*it) && !new.added.has(*it));
    steps.extend(unwanted.filter(|mark| mark.is_on(after)).map(|mark| Step::Keep(mark.into())));
    steps
}
