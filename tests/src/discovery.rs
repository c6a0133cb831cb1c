//! Which URL path holds which kind of object.

use serde_json::Value;

pub(crate) const ACCEPT: &str =
    "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList";

#[derive(Clone)]
pub(crate) struct Resource {
    pub api_version: String,
    pub kind: String,
    pub plural: String,
    short_names: Vec<String>,
    namespaced: bool,
}

impl Resource {
    /// Known without asking, so that a test can look for reservations before their CRD exists.
    pub fn node_reservation() -> Resource {
        Resource {
            api_version: "nodereserve.dev/v1".into(),
            kind: "NodeReservation".into(),
            plural: "nodereservations".into(),
            short_names: vec!["nres".into()],
            namespaced: false,
        }
    }

    /// Reads a discovery document. Each group's preferred version comes first.
    pub fn all_in(document: &Value) -> Vec<Resource> {
        let each = |value: &Value| value.as_array().cloned().unwrap_or_default();
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let mut resources = Vec::new();
        for group in each(&document["items"]) {
            for version in each(&group["versions"]) {
                let api_version =
                    format!("{}/{}", text(&group["metadata"]["name"]), text(&version["version"]));
                resources.extend(each(&version["resources"]).iter().map(|resource| Resource {
                    api_version: api_version.trim_start_matches('/').to_owned(),
                    kind: text(&resource["responseKind"]["kind"]),
                    plural: text(&resource["resource"]),
                    short_names: each(&resource["shortNames"]).iter().map(text).collect(),
                    namespaced: resource["scope"] == "Namespaced",
                }));
            }
        }
        resources
    }

    pub fn is_called(&self, name: &str) -> bool {
        self.kind.eq_ignore_ascii_case(name)
            || self.plural == name
            || self.short_names.iter().any(|short| short == name)
    }

    pub fn is_custom(&self) -> bool {
        self.api_version
            .split_once('/')
            .is_some_and(|(group, _)| group.contains('.') && !group.ends_with(".k8s.io"))
    }

    /// An empty `namespace` means all of them.
    pub fn collection(&self, namespace: &str) -> String {
        let root = if self.api_version.contains('/') { "apis" } else { "api" };
        let scope = if self.namespaced && !namespace.is_empty() {
            format!("/namespaces/{namespace}")
        } else {
            "".into()
        };
        format!("/{root}/{}{scope}/{}", self.api_version, self.plural)
    }

    /// `name` is `NAMESPACE/NAME`, or a bare name for what is cluster-wide or in `default`.
    pub fn path(&self, name: &str) -> String {
        let (namespace, name) = name.split_once('/').unwrap_or(("default", name));
        format!("{}/{name}", self.collection(namespace))
    }
}
