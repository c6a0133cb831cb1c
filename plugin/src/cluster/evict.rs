//! The Eviction API. There is no fallback to DELETE.

use reserve_model::{
    blockers::{Context, PodReport},
    k8s::{Named, Node, Pod},
    reservation::Reservation,
};
use reserve_sync::{Api, Error, Kind, Method, Query};
use serde_json::json;
use std::time::Duration;

const BUDGET_RETRY: Duration = Duration::from_secs(2);

pub enum Attempt {
    /// The pod is on its way out, or gone, or has been replaced by another of its name.
    Accepted,
    /// Try again after this long; and why.
    Later(Duration, String),
    Refused {
        why: String,
        forbidden: bool,
    },
}

/// Evicts `pod`, unless `reservation` has changed since the plan was made from it.
pub async fn evict(
    api: &Api,
    reservation: &Reservation,
    pod: &PodReport,
    grace_period: Option<i64>,
    dry_run: bool,
) -> Attempt {
    match api.get::<Reservation>(&Kind::RESERVATION.named(reservation.name())).await {
        Ok(Some(now)) if now.has_spec_of(reservation) => {
            if !dry_run && now.spec.is_ok_and(|spec| spec.has_ended(api.now())) {
                return refused("the reservation has ended meanwhile, and its nodes are open");
            }
        }
        Ok(_) => {
            return refused("the reservation was changed or released meanwhile: run drain again");
        }
        Err(error) => return failure(&error),
    }
    // Without the UID, a retry could hit a StatefulSet's replacement on another node.
    let options = json!({"preconditions": {"uid": pod.uid}, "gracePeriodSeconds": grace_period, "dryRun": dry_run.then_some(["All"])});
    let metadata = json!({"name": pod.name, "namespace": pod.namespace});
    let eviction = json!({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": metadata, "deleteOptions": options});
    let Err(error) = api
        .once(
            Method::POST,
            &format!("{}/eviction", Kind::POD.object(&pod.namespace, &pod.name)),
            Some(&eviction),
        )
        .await
    else {
        return Attempt::Accepted;
    };
    failure(&error)
}

/// What stands in the way of trying `pod` again, if it has become protected while it waited.
pub async fn second_thoughts(api: &Api, node: &Node, pod: &PodReport) -> Option<Attempt> {
    let protector = async {
        let path = Kind::POD.object(&pod.namespace, &pod.name);
        let (now, catalog) = tokio::try_join!(api.get::<Pod>(&path), api.catalog())?;
        let Some(now) = now.filter(|now| now.meta.uid == pod.uid) else { return Ok(None) };
        // By a list, which is the permission that the plan needed.
        let fields = format!("metadata.name={}", pod.namespace);
        let own: Vec<Named> = api.list(&Query { fields, ..Kind::NAMESPACE.all() }).await?;
        let namespaces = own.into_iter().map(|each| (each.meta.name.clone(), each)).collect();
        Ok(Context { catalog, namespaces, ..Context::new(api.second()) }
            .protector(&now, Some(node)))
    };
    match protector.await {
        Ok(by) => by.map(|by| refused(&format!("{by} has protected it meanwhile"))),
        Err(error) => Some(failure(&error)),
    }
}

fn refused(why: &str) -> Attempt {
    Attempt::Refused { why: why.into(), forbidden: false }
}

fn failure(error: &Error) -> Attempt {
    let message = if let Error::Refused { message, .. } = error { message.as_str() } else { "" };
    let wait = error.retry_after().unwrap_or(BUDGET_RETRY).min(Duration::from_secs(60));
    match error.code() {
        Some(404) => Attempt::Accepted,
        Some(409) if message.contains("UID") => Attempt::Accepted,
        Some(403) if error.cause("NamespaceTerminating").is_some() => Attempt::Accepted,
        Some(500) if message.contains("more than one PodDisruptionBudget") => {
            refused("more than one disruption budget covers it, so no eviction works: remove one")
        }
        Some(429) if let Some(budget) = error.cause("DisruptionBudget") => {
            Attempt::Later(wait, budget.replacen("The disruption", "disruption", 1))
        }
        Some(409) => Attempt::Later(wait, error.to_string()),
        _ if error.is_transient() => Attempt::Later(wait, error.to_string()),
        _ => Attempt::Refused { why: error.to_string(), forbidden: error.is_forbidden() },
    }
}
