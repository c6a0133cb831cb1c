//! Jobs, and whether one outlives the eviction of its pods.

use super::{Meta, nullable};
use serde::Deserialize;

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct Job {
    #[serde(rename = "metadata")]
    pub meta: Meta,
    spec: JobSpec,
    status: JobStatus,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct JobSpec {
    backoff_limit: Option<i64>,
    backoff_limit_per_index: Option<i64>,
    #[serde(deserialize_with = "nullable")]
    pod_failure_policy: Policy,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
struct JobStatus {
    failed: i64,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
struct Policy {
    rules: Vec<Rule>,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Rule {
    action: String,
    #[serde(deserialize_with = "nullable")]
    on_pod_conditions: Vec<Pattern>,
    on_exit_codes: Option<ExitCodes>,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
struct Pattern {
    r#type: String,
    status: Option<String>,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
struct ExitCodes {
    operator: String,
    values: Vec<i32>,
}

impl Rule {
    /// An evicted container ends by SIGTERM or by SIGKILL, and there is no telling which.
    fn matches_eviction(&self) -> bool {
        let is_disruption = |it: &Pattern| {
            it.r#type == "DisruptionTarget" && it.status.as_deref().is_none_or(|is| is == "True")
        };
        let covers = |codes: &ExitCodes| {
            [137, 143].iter().all(|code| codes.values.contains(code) == (codes.operator == "In"))
        };
        self.on_pod_conditions.iter().any(is_disruption) || self.on_exit_codes.iter().any(covers)
    }
}

impl Job {
    /// Whether evicting `pod`, one of `evicted` pods of this Job, fails it with no retry left.
    pub fn fails_without(&self, pod: &Meta, evicted: usize) -> bool {
        let rule = self.spec.pod_failure_policy.rules.iter().find(|rule| rule.matches_eviction());
        let of_index = pod.annotations.get("batch.kubernetes.io/job-index-failure-count");
        let of_index = of_index.and_then(|count| count.parse().ok()).unwrap_or(0);
        match rule.map(|rule| rule.action.as_str()) {
            Some("Ignore") => false,
            Some("FailJob" | "FailIndex") => true,
            _ if self.spec.backoff_limit_per_index.is_some_and(|limit| of_index >= limit) => true,
            _ => {
                self.status.failed.saturating_add(evicted as i64)
                    > self.spec.backoff_limit.unwrap_or(6)
            }
        }
    }
}
