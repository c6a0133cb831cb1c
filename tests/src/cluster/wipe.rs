//! Emptying a cluster for the next test. Namespaces stay, because deleting one takes five seconds.

use std::{collections::BTreeSet, time::Duration};

use serde_json::{Value, json};

use super::Cluster;
use crate::{discovery::Resource, wait::poll};

const METADATA_ONLY: &str = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1";

/// First, since these could refuse the other deletions.
const ADMISSION: &str = "mutatingwebhookconfigurations validatingwebhookconfigurations \
                         validatingadmissionpolicybindings validatingadmissionpolicies";
/// Owners come before what they would make again.
const WORKLOADS: &str = "cronjobs jobs deployments replicasets statefulsets daemonsets replicationcontrollers \
                         controllerrevisions pods persistentvolumeclaims resourceclaims";
const WHOLE: &str = "nodes poddisruptionbudgets persistentvolumes storageclasses csidrivers csinodes resourceslices \
                     resourceclaimtemplates deviceclasses resourcequotas limitranges secrets events";
const RBAC: &str = "clusterrolebindings clusterroles rolebindings roles";
/// Kinds of which Kubernetes has objects of its own, and the fields that pick out the others.
const MIXED: [(&str, &str); 5] = [
    ("leases", "metadata.namespace!=kube-system"),
    ("serviceaccounts", "metadata.namespace!=kube-system,metadata.name!=default"),
    ("configmaps", "metadata.namespace!=kube-system,metadata.name!=kube-root-ca.crt"),
    ("services", "metadata.name!=kubernetes"),
    (
        "priorityclasses",
        "metadata.name!=system-node-critical,metadata.name!=system-cluster-critical",
    ),
];

impl Cluster {
    /// Whether the cluster came clean.
    pub(super) fn wipe(&self) -> bool {
        let resources = self.discover();
        let purge = |kinds: &str, query: &str| {
            let present = kinds
                .split_whitespace()
                .filter_map(|kind| resources.iter().find(|it| it.plural == kind));
            present.map(|resource| self.purge(resource, query)).sum::<usize>()
        };
        self.kubelet().reset();
        purge(ADMISSION, "");
        // A controller may still be creating pods for an owner that has just gone.
        let quiet = poll(Duration::from_secs(10), || {
            let custom = resources.iter().filter(|resource| resource.is_custom());
            custom.map(|resource| self.purge(resource, "")).sum::<usize>() + purge(WORKLOADS, "")
                == 0
        });
        purge(RBAC, "labelSelector=!kubernetes.io/bootstrapping");
        for (kind, fields) in MIXED {
            purge(kind, &format!("fieldSelector={fields}"));
        }
        purge(WHOLE, "");
        self.strip_namespaces();
        quiet.is_some() && self.list("pods", "").is_empty()
    }

    /// Deletes at once all that `query` selects, and returns how many objects there were.
    fn purge(&self, resource: &Resource, query: &str) -> usize {
        let list = || {
            let mut response =
                self.get_accepting(&format!("{}?{query}", resource.collection("")), METADATA_ONLY);
            let items = response.body.get_mut("items").map(Value::take).unwrap_or_default();
            serde_json::from_value::<Vec<Value>>(items).unwrap_or_default()
        };
        let field = |object: &Value, name: &str| {
            object["metadata"][name].as_str().unwrap_or_default().to_owned()
        };
        let found = list();
        if found.is_empty() {
            return 0;
        }
        let now = json!({"kind": "DeleteOptions", "apiVersion": "v1", "gracePeriodSeconds": 0, "propagationPolicy": "Background"});
        for namespace in
            found.iter().map(|object| field(object, "namespace")).collect::<BTreeSet<_>>()
        {
            self.request(
                "DELETE",
                &format!("{}?{query}", resource.collection(&namespace)),
                Some(&now),
            );
        }
        for held in list().iter().filter(|object| object["metadata"]["finalizers"].is_array()) {
            let path =
                resource.path(&format!("{}/{}", field(held, "namespace"), field(held, "name")));
            self.request("PATCH", &path, Some(&json!({"metadata": {"finalizers": null}})));
        }
        found.len()
    }

    fn strip_namespaces(&self) {
        for namespace in self.list("namespaces", "") {
            let metadata = &namespace["metadata"];
            // The API server puts back the one label that every namespace has.
            if metadata["labels"].as_object().is_some_and(|all| all.len() > 1)
                || metadata["annotations"].is_object()
            {
                let bare = json!({"metadata": {"labels": null, "annotations": null}});
                self.merge_patch("namespace", metadata["name"].as_str().unwrap(), bare);
            }
        }
    }
}
