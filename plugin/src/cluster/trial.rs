//! Dry-run pods through the real API server, which prove that the webhook injects and denies.

use reserve_model::{
    admission::Index,
    health::{self, Check, Reply},
    install::Configuration,
    k8s::{Named, Pod},
};
use reserve_sync::{Api, Error, Kind, Method};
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
        health::reachability(&submit(api, &health::unplaceable_pod(namespace)).await, webhook);
    if reachable.result == health::Health::Failed {
        return vec![reachable];
    }
    let mut checks = vec![reachable];
    let namespaces = api.list::<Named>(&Kind::NAMESPACE.all()).await;
    match namespaces.map(|namespaces| health::admitted_pod(index, &namespaces, api.now())) {
        Err(error) => checks.push(Check::unknown("injection", error.to_string())),
        Ok(Some(trial)) => checks.push(trial.injection(&submit(api, &trial.pod).await, webhook)),
        Ok(None) => checks.push(Check::skipped(
            "injection",
            "no reservation admits pods of a namespace that exists",
        )),
    }
    match health::stranger_pod(index, namespace, api.now()) {
        Some(trial) => checks.push(trial.denial(&submit(api, &trial.pod).await, webhook)),
        None => checks.push(Check::skipped(
            "denial",
            "no reservation holds a node against pods of that namespace",
        )),
    }
    checks
}
