//! Dry-run pods through the real API server, which prove that the webhook injects and denies.

use reserve_cluster::{Api, Error, Kind, Method};
use reserve_model::{
    admission::Index,
    doctor::{self, Check, Reply},
    k8s::{Named, Pod},
    reservation::installation::Configuration,
};
use serde_json::Value;

async fn submit(api: &Api, pod: &Value) -> Reply {
    let path = Kind::POD.collection(pod["metadata"]["namespace"].as_str().unwrap_or_default())
        + "?dryRun=All";
    match api.once(Method::POST, &path, Some(pod)).await {
        Ok(body) => serde_json::from_slice::<Pod>(&body).map_or_else(
            |error| Reply::Refused(error.to_string()),
            |pod| Reply::Created(pod.into()),
        ),
        Err(Error::Refused { message, .. }) => Reply::Refused(message),
        Err(error) => Reply::Refused(error.to_string()),
    }
}

pub async fn run(api: &Api, index: &Index, webhook: &Configuration, namespace: &str) -> Vec<Check> {
    let reachable =
        doctor::reachability(&submit(api, &doctor::unplaceable_pod(namespace)).await, webhook);
    if reachable.result == doctor::Health::Failed {
        return vec![reachable];
    }
    let mut checks = vec![reachable];
    let namespaces = api.list::<Named>(&Kind::NAMESPACE.all()).await;
    match namespaces.map(|namespaces| doctor::admitted_pod(index, &namespaces, api.now())) {
        Err(error) => checks.push(Check::unknown("injection", error.to_string())),
        Ok(Some(dry_run)) => {
            checks.push(dry_run.injection(&submit(api, &dry_run.pod).await, webhook))
        }
        Ok(None) => checks.push(Check::skipped(
            "injection",
            "no reservation admits pods of a namespace that exists",
        )),
    }
    match doctor::stranger_pod(index, namespace, api.now()) {
        Some(dry_run) => checks.push(dry_run.denial(&submit(api, &dry_run.pod).await, webhook)),
        None => checks.push(Check::skipped(
            "denial",
            "no reservation holds a node against pods of that namespace",
        )),
    }
    checks
}
