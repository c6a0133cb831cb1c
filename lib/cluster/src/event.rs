//! Kubernetes Events.

use crate::{Api, Error, Kind, Method};
use kube::core::TypeMeta;
use reserve_model::{
    k8s::Meta,
    reservation::{API_VERSION, KIND},
};
use serde_json::{Value, json};

/// On a pod, or on a reservation if `object` has no namespace, unless it is given a [`Self::kind`].
#[derive(Default)]
pub struct Event {
    pub object: Meta,
    pub kind: Option<TypeMeta>,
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

    /// On the controller of `owned`, such as the Job of a Workload.
    pub fn on_controller_of(owned: &Meta, reason: &'static str, message: String) -> Option<Self> {
        let owner = owned.controller()?.clone();
        let namespace = owned.namespace.clone();
        let object = Meta { name: owner.name, namespace, uid: owner.uid, ..Meta::default() };
        let kind = Some(TypeMeta { api_version: owner.api_version, kind: owner.kind });
        Some(Self { kind, ..Self::new(&object, reason, message) })
    }

    pub fn on_booking(booking: &Meta, reason: &'static str, message: String) -> Self {
        let kind = Some(TypeMeta { api_version: API_VERSION.into(), kind: "Booking".into() });
        Self { kind, ..Self::new(booking, reason, message) }
    }

    pub fn warning(self) -> Self {
        Self { warning: true, ..self }
    }

    /// Sets [`Self::key`], so that sending it a second time does nothing.
    pub fn once(self, key: String) -> Self {
        Self { key: Some(key), ..self }
    }

    pub async fn send(self, api: &Api) -> Result<(), Error> {
        // The Events of a cluster-scoped object live in `default`.
        let namespace = if self.is_on_reservation() { "default" } else { &self.object.namespace };
        let path = Kind::EVENT.collection(namespace);
        match api.send(Method::POST, &path, Some(&self.manifest(api))).await {
            Ok(_) => Ok(()),
            // An Event with this key has been sent already.
            Err(error) if error.is(409) => Ok(()),
            Err(error) => Err(error),
        }
    }

    fn is_on_reservation(&self) -> bool {
        self.object.namespace.is_empty()
    }

    fn manifest(&self, api: &Api) -> Value {
        let Meta { name, namespace, uid, .. } = &self.object;
        let key = self.key.clone().unwrap_or_else(|| format!("{:x}", fastrand::u64(..)));
        let now = api.second();
        let (api_version, kind) = match &self.kind {
            Some(given) => (given.api_version.as_str(), given.kind.as_str()),
            None if self.is_on_reservation() => (API_VERSION, KIND),
            None => ("v1", "Pod"),
        };
        json!({
            "metadata": {"name": format!("{uid}.{key}"), "annotations": self.annotations},
            "involvedObject": {
                "apiVersion": api_version,
                "kind": kind,
                "name": name,
                "namespace": namespace,
                "uid": uid,
            },
            "type": if self.warning { "Warning" } else { "Normal" },
            "reason": self.reason,
            "message": self.message,
            "source": {"component": api.program()},
            "firstTimestamp": now,
            "lastTimestamp": now,
            "count": 1,
        })
    }
}
