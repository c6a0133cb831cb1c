//! A drain that is stored, for the controller to carry out.

use super::{Length, glob_matches, schema};
use jiff::{SignedDuration, Timestamp};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::ops::Not;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[schemars(transform = schema::drain)]
pub struct StoredDrain {
    /// When the nodes are to be free; at each start if left out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) at: Option<Timestamp>,
    /// The least time between telling a pod and evicting it; 10m if left out. It outranks the deadline.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub notice: Option<Length>,
    /// Also evict pods whose emptyDir files will be lost.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub delete_empty_dir_data: bool,
    /// Also evict pods with no controller, running work or a local volume.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub force: bool,
    /// Also evict protected pods.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub include_protected: bool,
    /// Stop a Kubeflow or OpenShift AI notebook that is evicted, so that it does not start again elsewhere.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub stop_notebooks: bool,
    /// Put a Kueue job back in its queue in place of evicting its pod. That ends its pods on other nodes too.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub requeue_jobs: bool,
    /// Only pods of these namespaces. A trailing * matches any ending.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(min = 1, max = 256))]
    pub namespaces: Vec<String>,
    /// Seconds that each pod has to stop; its own if left out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1))]
    pub grace_period_seconds: Option<i64>,
}

const DEFAULT_NOTICE: SignedDuration = SignedDuration::from_mins(10);

impl StoredDrain {
    /// Whether it is for the pods of `namespace`.
    pub fn is_for(&self, namespace: &str) -> bool {
        self.namespaces.is_empty()
            || self.namespaces.iter().any(|glob| glob_matches(glob, namespace))
    }

    /// The least time between telling a pod and evicting it.
    pub fn notice(&self) -> SignedDuration {
        match self.notice {
            Some(Length(notice)) => notice,
            None => DEFAULT_NOTICE,
        }
    }
}
