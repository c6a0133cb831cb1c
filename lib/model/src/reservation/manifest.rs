//! A reservation as a file: what we send to the API server, and what is kept in Git.

use super::{
    API_VERSION, FIRST_CREATED, INITIAL_MEMBERS, KIND, MEMBERS, Reservation, origin::BOUND,
};
use serde::Deserialize;
use serde_json::{Value, json};

pub(crate) const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

fn object(metadata: Value, spec: &Value) -> Value {
    json!({"apiVersion": API_VERSION, "kind": KIND, "metadata": metadata, "spec": spec})
}

impl Reservation {
    /// The object that creates it.
    pub fn to_create(&self) -> Value {
        self.with_members_under(MEMBERS)
    }

    /// The same for a file. That leaves out our own annotation, or Git and we would fight over it.
    pub fn manifest(&self) -> Value {
        self.with_members_under(INITIAL_MEMBERS)
    }

    fn with_members_under(&self, annotation: &str) -> Value {
        let mut metadata = json!({"name": self.name()});
        if self.is_by_amount() {
            metadata["annotations"] = json!({annotation: self.members.join(",")});
        }
        object(metadata, &json!(self.readable()))
    }

    /// A stored object without what the API server gave it, readable or not, so that it can be
    /// applied anywhere. It keeps its members and its age.
    pub fn exported(stored: &Value) -> Value {
        let own = &stored["metadata"];
        let mut metadata = json!({"name": own["name"], "annotations": own["annotations"]});
        if own["labels"].as_object().is_some_and(|labels| !labels.is_empty()) {
            metadata["labels"] = own["labels"].clone();
        }
        let mut changes = Self::deserialize(stored).map_or(json!({}), |it| it.notes_for_restore());
        changes[LAST_APPLIED] = Value::Null;
        changes[BOUND] = Value::Null;
        json_patch::merge(&mut metadata, &json!({"annotations": changes}));
        object(metadata, &stored["spec"])
    }

    /// A merge patch of the annotations, by which a restore knows its age and its members.
    fn notes_for_restore(&self) -> Value {
        let created = self.first_created().map(|time| format!("{}@{time}", self.name()));
        if self.spec.is_err() {
            // The annotations that it has are all that is known of its members.
            return json!({FIRST_CREATED: created});
        }
        let members = self.is_by_amount().then(|| self.members.join(","));
        json!({FIRST_CREATED: created, INITIAL_MEMBERS: members, MEMBERS: null})
    }

    /// The warning for an edit that a GitOps tool may undo.
    pub fn overwritten_by_gitops(&self) -> Option<String> {
        let tool = self.tracked_by()?;
        Some(format!(
            "{tool} tracks this reservation, and may undo the change. Make it at its source; \
             `--dry-run -o yaml` prints the object."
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
