//! Stops a Kubeflow or OpenShift AI notebook through the object that owns it.

use crate::{Api, Error, Kind, api::Write};
use reserve_model::k8s::{self, Named, Pod};
use serde_json::{Value, json};

/// A Notebook or a Workspace, and the patch that stops it.
pub struct Owner {
    path: String,
    patch: Value,
}

impl Owner {
    /// Each reference is checked by UID, since anyone can write a label or a reference to a name.
    pub async fn of(api: &Api, pod: &Pod) -> Result<Option<Self>, Error> {
        let Some(set) = stateful_set_of(api, pod).await? else { return Ok(None) };
        if let Some(notebook) = set.meta.controller_of(Kind::NOTEBOOK.group, "Notebook") {
            let annotations = json!({"kubeflow-resource-stopped": api.second()});
            let patch = json!({"metadata": {"uid": notebook.uid, "annotations": annotations}});
            return Self::if_it_exists(api, pod, Kind::NOTEBOOK, notebook, patch).await;
        }
        if let Some(workspace) = set.meta.controller_of(Kind::WORKSPACE.group, "Workspace") {
            let patch = json!({"metadata": {"uid": workspace.uid}, "spec": {"paused": true}});
            return Self::if_it_exists(api, pod, Kind::WORKSPACE, workspace, patch).await;
        }
        Ok(None)
    }

    async fn if_it_exists(
        api: &Api,
        pod: &Pod,
        kind: Kind,
        reference: &k8s::Owner,
        patch: Value,
    ) -> Result<Option<Self>, Error> {
        let path = in_version_of(reference, kind).object(&pod.meta.namespace, &reference.name);
        let exists = referent(api, &path, reference).await?.is_some();
        Ok(exists.then_some(Self { path, patch }))
    }

    pub(crate) async fn stop(&self, api: &Api, write: Write) -> Result<(), Error> {
        match api.patch(&format!("{}{}", self.path, write.query()), &self.patch).await {
            // The caller takes a 404 to mean that the pod is gone. Here only its owner is.
            Err(error) if error.is_overtaken() => Err(Error::Stale),
            result => result,
        }
    }
}

/// The StatefulSet that controls `pod`, if the pod is named as one of its replicas would be.
async fn stateful_set_of(api: &Api, pod: &Pod) -> Result<Option<Named>, Error> {
    let Some(reference) = pod.meta.controller_of("apps", "StatefulSet") else { return Ok(None) };
    let is_replica = pod.meta.name.rsplit_once('-').is_some_and(|(set, _)| set == reference.name);
    if !is_replica {
        return Ok(None);
    }
    let path = Kind::STATEFUL_SET.object(&pod.meta.namespace, &reference.name);
    referent(api, &path, reference).await
}

/// The object at `path`, if it is the one that `reference` means.
async fn referent(api: &Api, path: &str, reference: &k8s::Owner) -> Result<Option<Named>, Error> {
    Ok(api.get::<Named>(path).await?.filter(|found| found.meta.uid == reference.uid))
}

/// `kind` in the version that `reference` gives, if that is one of Kubeflow's.
fn in_version_of(reference: &k8s::Owner, kind: Kind) -> Kind {
    let given = reference.api_version.rsplit('/').next();
    let known = ["v1", "v1beta1", "v1alpha1"].into_iter().find(|version| Some(*version) == given);
    Kind { version: known.unwrap_or(kind.version), ..kind }
}
