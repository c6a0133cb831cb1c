//! Stored reservations, readable or not, and the look-up from a node to those that select it.

use super::{API_VERSION, KIND, MEMBERS, Spec, Status};
use crate::{
    Invalid, invalid,
    k8s::{Meta, Node},
    text,
};
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};
use std::{collections::HashMap, sync::Arc};

/// A stored NodeReservation. Reading one never fails, so that one bad object cannot end a list.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(from = "Stored")]
pub struct Reservation {
    pub meta: Meta,
    /// The spec, or why it is unreadable. An unreadable reservation admits nobody and keeps its nodes.
    pub spec: Result<Spec, String>,
    pub status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Stored {
    metadata: Meta,
    spec: Value,
    status: Value,
}

impl From<Stored> for Reservation {
    fn from(stored: Stored) -> Self {
        let spec = Spec::deserialize(stored.spec).map_err(|error| error.to_string());
        let mut spec = spec.and_then(|spec| spec.check().map(|()| spec).map_err(|why| why.0));
        let status = Status::deserialize(stored.status).unwrap_or_default();
        spec.iter_mut().for_each(|spec| spec.nodes.load_members(&stored.metadata, &status));
        Self { meta: stored.metadata, spec, status }
    }
}

impl Reservation {
    pub fn name(&self) -> &str {
        &self.meta.name
    }

    pub fn readable(&self) -> Option<&Spec> {
        self.spec.as_ref().ok()
    }

    /// Its spec, for a command that cannot do without.
    pub fn require_spec(&self) -> Result<&Spec, Invalid> {
        let name = self.name();
        self.spec.as_ref().map_err(|why| Invalid(format!("reservation {name} is unreadable ({why}): upgrade this plugin, or mend it with `kubectl edit nres {name}`")))
    }

    /// Whether it is the same object as `earlier`, and nobody has changed its spec or members since.
    pub fn has_spec_of(&self, earlier: &Self) -> bool {
        (&self.meta.uid, self.meta.generation) == (&earlier.meta.uid, earlier.meta.generation)
            && self.members() == earlier.members()
    }

    /// Its members, if it is by amount.
    pub fn members(&self) -> Option<&[String]> {
        self.readable().filter(|it| it.nodes.amount().is_some()).map(|it| it.nodes.names())
    }

    /// Whether it came before `other`, and so wins a conflict.
    pub fn is_older_than(&self, other: &Self) -> bool {
        (self.meta.creation_timestamp, self.name()) < (other.meta.creation_timestamp, other.name())
    }

    /// One that is not stored yet.
    pub fn unstored(name: &str, spec: &Spec) -> Self {
        let meta = Meta { name: name.into(), ..Meta::default() };
        Self { meta, spec: Ok(spec.clone()), status: Status::default() }
    }

    /// The object as it is sent to the API server, or kept in Git.
    pub fn manifest(name: &str, spec: &Spec) -> Value {
        let mut metadata = json!({"name": name});
        if spec.nodes.amount().is_some() {
            metadata["annotations"] = json!({MEMBERS: spec.nodes.names().join(",")});
        }
        json!({"apiVersion": API_VERSION, "kind": KIND, "metadata": metadata, "spec": spec})
    }

    /// A stored object without what the API server gave it, readable or not, so that it can be applied anywhere.
    pub fn exported(stored: &Value) -> Value {
        let own = &stored["metadata"];
        let members = Self::deserialize(stored).ok().and_then(|it| Some(it.members()?.join(",")));
        let mut metadata = json!({"name": own["name"], "labels": own["labels"], "annotations": own["annotations"]});
        json_patch::merge(
            &mut metadata,
            &json!({"annotations": {MEMBERS: members, "kubectl.kubernetes.io/last-applied-configuration": null}}),
        );
        metadata
            .as_object_mut()
            .into_iter()
            .for_each(|it| it.retain(|_, value| !value.is_null() && *value != json!({})));
        json!({"apiVersion": API_VERSION, "kind": KIND, "metadata": metadata, "spec": stored["spec"]})
    }

    /// The warning for an edit that a GitOps tool may undo.
    pub fn overwritten_by_gitops(&self) -> Option<String> {
        let tool = self.tracked_by()?;
        Some(format!(
            "{tool} tracks this reservation, and may undo the change. Make it at its source; `--dry-run -o yaml` prints the object."
        ))
    }

    /// The GitOps tool that would undo a change made by hand.
    pub fn tracked_by(&self) -> Option<&'static str> {
        let keys =
            || self.meta.labels.iter().chain(self.meta.annotations.iter()).map(|(key, _)| key);
        if keys().any(|key| key.starts_with("argocd.argoproj.io/")) {
            Some("Argo CD")
        } else if keys().any(|key| key.contains(".toolkit.fluxcd.io/")) {
            Some("Flux")
        } else {
            // Argo CD 2's default tracking label, which Helm charts also set.
            self.meta.labels.has("app.kubernetes.io/instance").then_some("Argo CD or Helm")
        }
    }
}

/// Every reservation in a cluster, sorted by name.
#[derive(Debug, Clone, Default)]
pub struct Reservations {
    all: Vec<Arc<Reservation>>,
    by_node: HashMap<String, Vec<usize>>,
    by_selector: Vec<usize>,
}

impl<R: Into<Arc<Reservation>>> FromIterator<R> for Reservations {
    fn from_iter<I: IntoIterator<Item = R>>(stored: I) -> Self {
        let mut reservations =
            Self { all: stored.into_iter().map(Into::into).collect(), ..Self::default() };
        reservations.all.sort_by(|a, b| a.name().cmp(b.name()));
        for (index, reservation) in reservations.all.iter().enumerate() {
            let Ok(spec) = &reservation.spec else { continue };
            if !spec.nodes.is_by_name() {
                reservations.by_selector.push(index);
            }
            for name in spec.nodes.names() {
                reservations.by_node.entry(name.clone()).or_default().push(index);
            }
        }
        reservations
    }
}

impl Reservations {
    pub fn iter(&self) -> impl Iterator<Item = &Arc<Reservation>> {
        self.all.iter()
    }

    /// The readable ones.
    pub fn specs(&self) -> impl Iterator<Item = (&Reservation, &Spec)> {
        self.iter().filter_map(|each| Some((&**each, each.readable()?)))
    }

    fn position(&self, name: &str) -> Option<usize> {
        self.all.binary_search_by(|each| each.name().cmp(name)).ok()
    }

    pub fn get(&self, name: &str) -> Option<&Reservation> {
        Some(&self.all[self.position(name)?])
    }

    /// Whether both hold the same objects, with no spec edited.
    pub fn has_specs_of(&self, other: &Self) -> bool {
        self.all.len() == other.all.len()
            && self.iter().zip(other.iter()).all(|(a, b)| a.has_spec_of(b))
    }

    /// The first start or end after `now`.
    pub fn next_boundary(&self, now: Timestamp) -> Option<Timestamp> {
        self.specs().filter_map(|(_, spec)| spec.next_boundary(now)).min()
    }

    /// Whether any admit or lend rule has a namespace selector.
    pub fn reads_namespace_labels(&self) -> bool {
        self.specs().flat_map(|(_, spec)| spec.ways_in()).any(|it| it.namespace_selector.is_some())
    }

    /// The reservations as it would be with `name` replaced, or deleted when there is no replacement.
    pub fn with(&self, name: &str, replacement: Option<Reservation>) -> Self {
        let others = self.iter().filter(|each| each.name() != name);
        others.cloned().chain(replacement.map(Arc::new)).collect()
    }

    /// [`Self::with`], in place. Says whether any spec may have changed.
    pub fn set(&mut self, name: &str, replacement: Option<Reservation>) -> bool {
        match (self.position(name), replacement) {
            // The look-ups by node depend on the specs alone.
            (Some(index), Some(newer)) if self.all[index].spec == newer.spec => {
                self.all[index] = Arc::new(newer);
                false
            }
            (_, replacement) => {
                *self = self.with(name, replacement);
                true
            }
        }
    }

    /// The reservation called `name`, or an error that suggests another.
    pub fn find(&self, name: &str, nodes: &[Node]) -> Result<&Reservation, Invalid> {
        let near = || text::nearest(name, self.iter().map(|each| each.name())).join(" or ");
        match self.get(name) {
            Some(reservation) => Ok(reservation),
            None if nodes.iter().any(|node| node.name() == name) => {
                invalid!("no reservation is named {name}, but a node is: use --nodes {name}")
            }
            None if near().is_empty() => {
                invalid!("no reservation is named {name}: `kubectl reserve status` lists them")
            }
            None => invalid!("no reservation is named {name}: did you mean {}?", near()),
        }
    }

    pub fn selects(&self, name: &str, node: &Node) -> bool {
        self.selecting(node).any(|(each, _)| each.name() == name)
    }

    /// The readable reservations that name or select `node`, whatever their times.
    pub fn selecting<'a>(
        &'a self,
        node: &Node,
    ) -> impl Iterator<Item = (&'a Reservation, &'a Spec)> {
        let readable =
            |index: &usize| Some((&*self.all[*index], self.all[*index].spec.as_ref().ok()?));
        let named = self.by_node.get(node.name()).into_iter().flatten().filter_map(readable);
        let following = self.by_selector.iter().filter_map(readable);
        named.chain(following.filter(|(_, spec)| spec.nodes.selects(node)))
    }
}
