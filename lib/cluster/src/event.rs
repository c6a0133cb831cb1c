//! Kubernetes Events.

use crate::{Api, Error, Kind, Method};
use reserve_model::{
    k8s::Meta,
    reservation::{API_VERSION, KIND},
};
use serde_json::{Value, json};

/// On a pod, or on a reservation if `object` has no namespace.
#[derive(Default)]
pub struct Event {
    pub object: Meta,
    pub warning: bool,
    pub reason: &'static str,
    pub message: String,
    /// An Event with the same key on the same object is sent once, whoever sends it.
    pub key: Option<String>,
    /// For a program to read.
    pub annotations: Value,
}

impl Event {
    pub fn new(object: &Meta, reason: &'static str, message: String) -> Self {
        Self { object: object.clone(), reason, message, ..Self::default() }
    }

    pub fn warning(self) -> Self {
        Self { warning: true, ..self }
    }

    pub fn once(self, key: String) -> Self {
        Self { key: Some(key), ..self }
    }

    pub async fn send(self, api: &Api) -> Result<(), Error> {
        let Meta { name, namespace, uid, .. } = &self.object;
        // The Events of a cluster-scoped object live in `default`.
        let (version, kind, home) = match namespace.as_str() {
            "" => (API_VERSION, KIND, "default"),
            namespace => ("v1", "Pod", namespace),
        };
        let (key, now) =
            (self.key.unwrap_or_else(|| format!("{:x}", fastrand::u64(..))), api.second());
        let event = json!({
            "metadata": {"name": format!("{uid}.{key}"), "annotations": self.annotations},
            "involvedObject": {"apiVersion": version, "kind": kind, "name": name, "namespace": namespace, "uid": uid},
            "type": if self.warning { "Warning" } else { "Normal" },
            "reason": self.reason, "message": self.message, "source": {"component": api.program()},
            "firstTimestamp": now, "lastTimestamp": now, "count": 1,
        });
        match api.send(Method::POST, &Kind::EVENT.collection(home), Some(&event)).await {
            Err(error) if !error.is(409) => Err(error),
            _ => Ok(()),
        }
    }
}
