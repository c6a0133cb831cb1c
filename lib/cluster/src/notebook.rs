//! Stops a Kubeflow or OpenShift AI notebook through the object that owns it.

use crate::{Api, Error, Kind};
use reserve_model::k8s::{Named, Pod};
use serde_json::{Value, json};

/// A Notebook or a Workspace, and the patch that stops it.
pub struct Owner {
    path: String,
    patch: Value,
}

impl Owner {
    /// By references that are checked by UID. Anyone can write a label, or a reference to a name.
    pub async fn of(api: &Api, pod: &Pod) -> Result<Option<Self>, Error> {
        let namespace = &pod.meta.namespace;
        let is_replica =
            |set: &str| pod.meta.name.rsplit_once('-').is_some_and(|(of, _)| of == set);
        let reference =
            pod.meta.controller_of("apps", "StatefulSet").filter(|it| is_replica(&it.name));
        let Some(reference) = reference else { return Ok(None) };
        let set = api.get::<Named>(&Kind::STATEFUL_SET.object(namespace, &reference.name)).await?;
        let Some(set) = set.filter(|set| set.meta.uid == reference.uid) else { return Ok(None) };
        let stopped =
            json!({"metadata": {"annotations": {"kubeflow-resource-stopped": api.second()}}});
        let ways = [
            ("Notebook", Kind::NOTEBOOK, stopped),
            ("Workspace", Kind::WORKSPACE, json!({"spec": {"paused": true}})),
        ];
        for (name, kind, mut patch) in ways {
            let Some(reference) = set.meta.controller_of(kind.group, name) else { continue };
            let version = reference.api_version.rsplit('/').next();
            let version = ["v1", "v1beta1", "v1alpha1"].into_iter().find(|it| Some(*it) == version);
            let path = Kind { version: version.unwrap_or(kind.version), ..kind }
                .object(namespace, &reference.name);
            patch["metadata"]["uid"] = json!(reference.uid);
            let owner = api.get::<Named>(&path).await?.filter(|it| it.meta.uid == reference.uid);
            return Ok(owner.map(|_| Self { path, patch }));
        }
        Ok(None)
    }

    pub async fn stop(&self, api: &Api, dry_run: bool) -> Result<(), Error> {
        let query = if dry_run { "?dryRun=All" } else { "" };
        match api.patch(&format!("{}{query}", self.path), &self.patch).await {
            // That its owner is gone must not read as if the pod were.
            Err(error) if error.is_overtaken() => Err(Error::Stale),
            result => result,
        }
    }
}
