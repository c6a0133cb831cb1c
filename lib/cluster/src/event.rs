//! Kubernetes Events.

use crate::{Api, Error, Kind, Method};
use reserve_model::k8s::Meta;
use serde_json::{Value, json};

pub struct Event<'a> {
    pub api_version: &'a str,
    pub kind: &'a str,
    pub object: &'a Meta,
    pub warning: bool,
    pub reason: &'a str,
    pub message: String,
    pub source: &'a str,
    /// An Event with the same key on the same object is sent once, whoever sends it.
    pub key: Option<String>,
}

impl Event<'_> {
    pub async fn send(self, api: &Api) -> Result<(), Error> {
        self.send_with(api, Value::Null).await
    }

    /// With `annotations`, for a program to read.
    pub async fn send_with(self, api: &Api, annotations: Value) -> Result<(), Error> {
        let Meta { name, namespace, uid, .. } = self.object;
        let key = self.key.unwrap_or_else(|| format!("{:x}", fastrand::u64(..)));
        let now = api.second();
        let event = json!({
            "metadata": {"name": format!("{uid}.{key}"), "annotations": annotations},
            "involvedObject": {"apiVersion": self.api_version, "kind": self.kind, "name": name, "namespace": namespace, "uid": uid},
            "type": if self.warning { "Warning" } else { "Normal" },
            "reason": self.reason,
            "message": self.message,
            "source": {"component": self.source},
            "firstTimestamp": now,
            "lastTimestamp": now,
            "count": 1,
        });
        // The Events of a cluster-scoped object live in `default`.
        let path = Kind::EVENT.collection(if namespace.is_empty() { "default" } else { namespace });
        match api.send(Method::POST, &path, Some(&event)).await {
            Err(error) if !error.is(409) => Err(error),
            _ => Ok(()),
        }
    }
}
