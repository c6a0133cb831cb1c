//! The Eviction API. There is no fallback to DELETE.

use reserve_cluster::{Api, Error, Kind, Method, Query};
use reserve_model::{
    drain::reprieve,
    k8s::{Named, Node, Pod},
    pods::{Consent, Context, PodReport},
    reservation::Reservation,
};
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

/// What a drain was planned from, and what was agreed to.
pub struct Evictor<'a> {
    pub api: &'a Api,
    pub reservation: &'a Reservation,
    pub given: &'a [Consent],
    pub grace_period: Option<i64>,
    pub dry_run: bool,
}

impl Evictor<'_> {
    /// Evicts `pod` if, on a fresh read, the plan still holds for it.
    pub async fn evict(&self, pod: &PodReport) -> Attempt {
        self.attempt(&self.api.fenced(), pod).await.unwrap_or_else(|error| failure(&error))
    }

    async fn attempt(&self, api: &Api, planned: &PodReport) -> Result<Attempt, Error> {
        let path = Kind::POD.object(&planned.namespace, &planned.name);
        let Some(pod) = api.get::<Pod>(&path).await?.filter(|now| now.meta.uid == planned.uid)
        else {
            return Ok(Attempt::Accepted);
        };
        // By a list, which is the permission that the plan needed.
        let named = |kind: Kind, name: &str| Query {
            fields: format!("metadata.name={name}"),
            ..kind.all()
        };
        let (node, namespace) =
            (named(Kind::NODE, &pod.spec.node_name), named(Kind::NAMESPACE, &pod.meta.namespace));
        let own = Kind::RESERVATION.named(self.reservation.name());
        let (reservation, reservations, node, namespace) = tokio::try_join!(
            api.get::<Reservation>(&own),
            api.reservations(),
            api.list::<Node>(&node),
            api.list::<Named>(&namespace)
        )?;
        let Some(reservation) = reservation.filter(|now| now.has_spec_of(self.reservation)) else {
            return Ok(refused(
                "the reservation was changed or released meanwhile: run drain again",
            ));
        };
        if !self.dry_run {
            if reservation.spec.as_ref().is_ok_and(|spec| spec.has_ended(api.now())) {
                return Ok(refused("the reservation has ended meanwhile, and its nodes are open"));
            }
            let namespaces =
                namespace.into_iter().map(|each| (each.meta.name.clone(), each)).collect();
            let context = Context {
                reservation: Some(reservation),
                reservations,
                namespaces,
                ..Context::new(api.second())
            };
            if let Some(why) = reprieve(&pod, node.first(), &context, self.given) {
                return Ok(refused(&why));
            }
        }
        // Without the UID, a retry could hit a StatefulSet's replacement on another node.
        let preconditions =
            json!({"uid": pod.meta.uid, "resourceVersion": pod.meta.resource_version});
        let options = json!({"preconditions": preconditions, "gracePeriodSeconds": self.grace_period, "dryRun": self.dry_run.then_some(["All"])});
        let metadata = json!({"name": pod.meta.name, "namespace": pod.meta.namespace});
        let eviction = json!({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": metadata, "deleteOptions": options});
        api.once(Method::POST, &format!("{path}/eviction"), Some(&eviction)).await?;
        Ok(Attempt::Accepted)
    }
}

fn refused(why: &str) -> Attempt {
    Attempt::Refused { why: why.into(), forbidden: false }
}

fn failure(error: &Error) -> Attempt {
    let message = if let Error::Refused { message, .. } = error { message.as_str() } else { "" };
    let wait = error.retry_after().unwrap_or(BUDGET_RETRY).min(Duration::from_secs(60));
    match error.code() {
        _ if matches!(error, Error::Stale) => Attempt::Later(Duration::ZERO, error.to_string()),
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
