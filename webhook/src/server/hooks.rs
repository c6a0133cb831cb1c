//! Hands each review to the decision functions, fetching first what they lack.

use super::{
    Rejection,
    review::{AdmissionRequest, Answer, User, malformed, uid_of_pod_review},
};
use crate::replica::Replica;
use axum::http::StatusCode;
use reserve_cluster::{Error, Kind, Method};
use reserve_model::{
    admission::{self, Verdict},
    hold::{self, Change},
    k8s::{Meta, Named, Node, Pod},
};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};
use std::time::Duration;

#[derive(Clone, Copy, PartialEq)]
pub enum Hook {
    Mutate,
    Validate,
}

impl Hook {
    pub fn name(self) -> &'static str {
        if self == Self::Mutate { "mutate" } else { "validate" }
    }
}

#[derive(Deserialize)]
struct Binding {
    metadata: Meta,
    target: Target,
}

#[derive(Deserialize)]
struct Target {
    name: String,
}

pub async fn judge(replica: &Replica, hook: Hook, body: &[u8]) -> Result<Vec<u8>, Rejection> {
    let body = std::str::from_utf8(body).map_err(malformed)?;
    // Nearly every review is of a pod, so read it as one, and again if it was not.
    let mut request = AdmissionRequest::<Pod>::parse(body)?;
    if !replica.cache.is_synced() {
        return Err(Rejection::new(
            StatusCode::SERVICE_UNAVAILABLE,
            "not_ready",
            "reserve-webhook has not read the cluster yet: try again",
        ));
    }
    let answer = match (&*request.kind.kind, &*request.operation, hook) {
        ("Pod", "CREATE", _) | ("Pod", "UPDATE", Hook::Validate) => {
            let mut pod = request.object.take().ok_or_else(|| malformed("it has no object"))?;
            (*request.namespace).clone_into(&mut pod.meta.namespace);
            learn_namespace(replica, &request.namespace).await;
            let old = request.old_object.as_ref().filter(|_| request.operation == "UPDATE");
            let asked = admission::PodRequest {
                pod: &pod,
                old,
                user: &request.user_info.username,
                now: replica.api.now(),
            };
            if hook == Hook::Mutate {
                mutate(replica, &asked)
            } else {
                validate(replica, &asked, &request.user_info, request.dry_run == Some(true)).await
            }
        }
        ("Binding", "CREATE", Hook::Validate) => {
            bind(replica, AdmissionRequest::parse(body)?).await?
        }
        ("Node", "CREATE", Hook::Mutate) => register(replica, AdmissionRequest::parse(body)?)?,
        ("Pod" | "Binding" | "Node", ..) => Answer::default(),
        // A misdirected hook must not stop whatever it was pointed at.
        (other, ..) => {
            replica.metrics.failed("wrong_kind");
            let kind = reserve_model::quoted(other);
            Answer {
                warning: Some(format!(
                    "reserve-webhook judges pods, bindings and nodes, not {kind}: check its rules"
                )),
                ..Answer::default()
            }
        }
    };
    Ok(answer.encode(&request.uid))
}

/// A pod's author decides whether it can be read, so an error, on which a hook may fail open, would
/// be a way in. Only pods with a toleration or a nodeName are sent to be validated.
pub fn deny_unjudged(hook: Hook, start: &[u8], rejection: Rejection) -> Result<Vec<u8>, Rejection> {
    let unreadable =
        matches!(rejection.status, StatusCode::BAD_REQUEST | StatusCode::PAYLOAD_TOO_LARGE);
    let Some(uid) = uid_of_pod_review(start).filter(|_| unreadable && hook == Hook::Validate)
    else {
        return Err(rejection);
    };
    let denial = format!(
        "cannot tell whether this pod may use reserved nodes: {}. Make it smaller, or remove its tolerations and spec.nodeName.",
        rejection.message
    );
    Ok(Answer { denial: Some(denial), ..Answer::default() }.encode(uid))
}

/// One quick attempt, since the API server is waiting for us.
async fn ask<T: DeserializeOwned>(
    replica: &Replica,
    method: Method,
    path: &str,
    body: Option<&Value>,
) -> Option<T> {
    let answer =
        tokio::time::timeout(Duration::from_secs(1), replica.api.once(method, path, body)).await;
    if !matches!(&answer, Ok(Ok(_)) | Ok(Err(Error::Refused { code: 404, .. }))) {
        replica.metrics.failed("lookup");
        tracing::warn!(path, "a look-up failed during admission");
    }
    serde_json::from_slice(&answer.ok()?.ok()?).ok()
}

async fn learn_namespace(replica: &Replica, name: &str) {
    let lacking = replica.cache.read().lacks_namespace(name);
    if lacking
        && let Some(namespace) =
            Box::pin(ask::<Named>(replica, Method::GET, &Kind::NAMESPACE.named(name), None)).await
    {
        replica.cache.add_namespace(name, namespace);
    }
}

fn mutate(replica: &Replica, request: &admission::PodRequest) -> Answer {
    let index = replica.cache.read();
    let mutation = index.mutate(request);
    mutation.admitted.iter().for_each(|name| replica.metrics.decided("mutate", "admitted", name));
    mutation.steered.iter().for_each(|name| replica.metrics.decided("mutate", "steered", name));
    mutation.borrowed.iter().for_each(|name| replica.metrics.decided("mutate", "borrowed", name));
    if mutation.admitted.is_empty() && mutation.steered.is_empty() && mutation.borrowed.is_empty() {
        replica.metrics.decided("mutate", "untouched", "");
    }
    Answer { patch: mutation.patch(request.pod), warning: mutation.warning(), denial: None }
}

async fn validate(
    replica: &Replica,
    request: &admission::PodRequest<'_>,
    user: &User,
    dry_run: bool,
) -> Answer {
    let mut verdict = replica.cache.read().validate(request);
    if let Some(node) = verdict
        .unless_may_patch
        .as_ref()
        .filter(|_| !verdict.denied.is_empty() || !verdict.warned.is_empty())
    {
        let attributes = json!({"verb": "patch", "resource": "nodes", "name": node});
        let review = json!({"spec": {"user": user.username, "uid": user.uid, "groups": user.groups, "extra": user.extra, "resourceAttributes": attributes}});
        let path = Kind::ACCESS_REVIEW.collection("");
        let answer = Box::pin(ask::<Value>(replica, Method::POST, &path, Some(&review))).await;
        if answer.is_some_and(|answer| answer["status"]["allowed"] == true) {
            tracing::info!(user = user.username, node, "let a debugging pod onto a held node");
            verdict = Verdict::default();
        }
    }
    if !dry_run {
        super::refusals::record(replica, &verdict, &request.pod.meta);
    }
    conclude(replica, &verdict, &request.pod.meta, &user.username)
}

async fn bind(
    replica: &Replica,
    request: AdmissionRequest<'_, Binding>,
) -> Result<Answer, Rejection> {
    let Binding { metadata, target } =
        request.object.ok_or_else(|| malformed("it has no object"))?;
    if !replica.cache.read().guards(&request.namespace, &target.name, replica.api.now()) {
        return Ok(conclude(replica, &Verdict::default(), &metadata, ""));
    }
    let path = Kind::POD.object(&request.namespace, &metadata.name);
    let (pod, ()) = Box::pin(async {
        tokio::join!(
            ask::<Pod>(replica, Method::GET, &path, None),
            learn_namespace(replica, &request.namespace)
        )
    })
    .await;
    // The API server refuses to bind a pod that does not exist, and this hook fails open anyway.
    let Some(pod) = pod else { return Ok(Answer::default()) };
    let verdict = replica.cache.read().validate_binding(&pod, &target.name, replica.api.now());
    Ok(conclude(replica, &verdict, &pod.meta, &request.user_info.username))
}

fn conclude(replica: &Replica, verdict: &Verdict, pod: &Meta, user: &str) -> Answer {
    for (outcome, breaches) in [("denied", &verdict.denied), ("warned", &verdict.warned)] {
        for breach in breaches {
            replica.metrics.decided("validate", outcome, &breach.reservation);
            tracing::info!(outcome, reservation = breach.reservation, namespace = pod.namespace, pod = pod.name, user, way = ?breach.way, "a stranger");
        }
    }
    if verdict.denied.is_empty() && verdict.warned.is_empty() {
        replica.metrics.decided("validate", "allowed", "");
    }
    Answer { patch: Vec::new(), denial: verdict.denial(), warning: verdict.warning() }
}

/// Holds a node from the moment that it exists.
fn register(replica: &Replica, request: AdmissionRequest<Value>) -> Result<Answer, Rejection> {
    let object = request.object.ok_or_else(|| malformed("it has no object"))?;
    let node = Node::deserialize(&object).map_err(malformed)?;
    let plan = hold::plan(&node, replica.cache.read().reservations(), replica.api.second());
    plan.record.holders.keys().for_each(|name| replica.metrics.decided("mutate", "held", name));
    let Some(change) = Change::between(&node, &plan.node) else { return Ok(Answer::default()) };
    let mut held = object.clone();
    json_patch::merge(&mut held, &change.patch());
    let patch = json_patch::diff(&object, &held).iter().map(|step| json!(step)).collect();
    Ok(Answer { patch, ..Answer::default() })
}
