//! A [`Mutation`] as a JSON patch. It only adds, and every path's parent exists in the pod: a patch
//! that does not apply fails the request even where the webhook is set to fail open.

use super::Mutation;
use crate::k8s::{Pod, Requirement, Term};
use serde_json::{Value, json};

const AFFINITY: &str = "/spec/affinity/nodeAffinity";
const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";
const PREFERRED: &str = "preferredDuringSchedulingIgnoredDuringExecution";

#[derive(Default)]
struct Operations(Vec<Value>);

impl Operations {
    fn add(&mut self, path: &str, value: Value) {
        let mut operation = json!({"op": "add", "path": path});
        operation["value"] = value;
        self.0.push(operation);
    }

    /// Appends to a list that may be absent, null or empty.
    fn append(&mut self, path: &str, is_empty: bool, items: Vec<Value>) {
        if is_empty && !items.is_empty() {
            self.add(path, items.into());
        } else {
            items.into_iter().for_each(|item| self.add(&format!("{path}/-"), item));
        }
    }
}

impl Mutation<'_> {
    /// The operations that give `pod` what it lacks.
    pub fn patch(&self, pod: &Pod) -> Vec<Value> {
        let mut operations = Operations::default();
        let tolerations = self.tolerations.iter().map(|toleration| json!(toleration)).collect();
        operations.append("/spec/tolerations", pod.spec.tolerations.is_empty(), tolerations);
        let constrains = !self.required.is_empty() || !self.avoided.is_empty();
        if !constrains && self.preferred.is_empty() {
            return operations.0;
        }

        let affinity = pod.spec.affinity.as_ref().map(|affinity| affinity.node_affinity.as_ref());
        match affinity {
            None => operations.add("/spec/affinity", json!({"nodeAffinity": {}})),
            Some(None) => operations.add(AFFINITY, json!({})),
            Some(Some(_)) => {}
        }
        let preference = |nodes| json!({"weight": 100, "preference": {"matchExpressions": nodes}});
        let preferred = self.preferred.iter().map(preference);
        let has_none = affinity.flatten().and_then(|it| it.preferred.as_ref()?.first()).is_none();
        operations.append(&format!("{AFFINITY}/{PREFERRED}"), has_none, preferred.collect());

        match pod.spec.required_affinity() {
            _ if !constrains => {}
            None => operations.add(
                &format!("{AFFINITY}/{REQUIRED}"),
                json!({"nodeSelectorTerms": self.narrow(&Term::default())}),
            ),
            Some(required) => {
                let terms = format!("{AFFINITY}/{REQUIRED}/nodeSelectorTerms");
                for (index, term) in
                    required.terms.iter().enumerate().filter(|(_, term)| !term.is_empty())
                {
                    // The first alternative grows the term in place, and the others are new terms.
                    let mut alternatives = self.narrow(term).into_iter();
                    let first =
                        alternatives.next().into_iter().flat_map(|first| first.match_expressions);
                    let added =
                        first.skip(term.match_expressions.len()).map(|each| json!(each)).collect();
                    let conditions = format!("{terms}/{index}/matchExpressions");
                    operations.append(&conditions, term.match_expressions.is_empty(), added);
                    operations.append(&terms, false, alternatives.map(|it| json!(it)).collect());
                }
            }
        }
        operations.0
    }

    /// `term` AND (any required set) AND (all steering), as terms to be ORed.
    fn narrow(&self, term: &Term) -> Vec<Term> {
        let placed =
            self.required.is_empty() || self.required.iter().any(|nodes| term.includes(nodes));
        let alternatives: &[&[Requirement]] = if placed { &[&[]] } else { &self.required };
        let with = |nodes: &&[Requirement]| {
            let mut narrowed = term.clone();
            for requirement in nodes.iter().chain(self.avoided.iter().copied()) {
                if !narrowed.match_expressions.contains(requirement) {
                    narrowed.match_expressions.push(requirement.clone());
                }
            }
            narrowed
        };
        alternatives.iter().map(with).collect()
    }
}
