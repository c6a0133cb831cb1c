//! The Eviction API. There is no fallback to DELETE.

use crate::{Api, Error, Kind, Method};
use reserve_model::{
    drain::{Attempt, Detail, Reprieve, Terms, recheck},
    k8s::{Named, Node, Pod},
    pods::{Context, PodReport},
    reservation::Reservation,
};
use serde_json::json;
use std::time::Duration;

const BUDGET_RETRY: Duration = Duration::from_secs(2);

/// What a drain was planned from, and what was agreed to.
pub struct Evictor<'a> {
    pub api: &'a Api,
    pub reservation: &'a Reservation,
    pub terms: &'a Terms,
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
        let (node, namespace) =
            (Kind::NODE.only(&pod.spec.node_name), Kind::NAMESPACE.only(&pod.meta.namespace));
        let own = Kind::RESERVATION.named(self.reservation.name());
        let (reservation, reservations, node, namespace) = tokio::try_join!(
            api.get::<Reservation>(&own),
            api.reservations(),
            api.list::<Node>(&node),
            api.list::<Named>(&namespace)
        )?;
        let context = Context {
            reservation,
            reservations,
            namespaces: namespace.into_iter().collect(),
            ..Context::new(api.second())
        };
        match recheck(self.reservation, &pod, node.first(), &context, self.terms) {
            // A dry run may be of nodes that are not held yet.
            Err(why) if !self.dry_run || why == Reprieve::Changed => {
                return Ok(Attempt::Refused(Detail::Spared(why)));
            }
            _ => {}
        }
        // Without the UID, a retry could hit a StatefulSet's replacement on another node.
        let preconditions =
            json!({"uid": pod.meta.uid, "resourceVersion": pod.meta.resource_version});
        let options = json!({"preconditions": preconditions, "gracePeriodSeconds": self.terms.grace_period, "dryRun": self.dry_run.then_some(["All"])});
        let metadata = json!({"name": pod.meta.name, "namespace": pod.meta.namespace});
        let eviction = json!({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": metadata, "deleteOptions": options});
        api.once(Method::POST, &format!("{path}/eviction"), Some(&eviction)).await?;
        Ok(Attempt::Accepted)
    }
}

fn failure(error: &Error) -> Attempt {
    let message = if let Error::Refused { message, .. } = error { message.as_str() } else { "" };
    let wait = error.retry_after().unwrap_or(BUDGET_RETRY);
    let words = Detail::Refused(error.to_string());
    match error.code() {
        _ if matches!(error, Error::Stale) => Attempt::Later(Duration::ZERO, words),
        Some(404) => Attempt::Accepted,
        Some(409) if message.contains("UID") => Attempt::Accepted,
        Some(403) if error.cause("NamespaceTerminating").is_some() => Attempt::Accepted,
        Some(500) if message.contains("more than one PodDisruptionBudget") => {
            Attempt::Refused(Detail::TwoBudgets)
        }
        Some(429) if let Some(budget) = error.cause("DisruptionBudget") => Attempt::Later(
            wait,
            Detail::Refused(budget.replacen("The disruption", "disruption", 1)),
        ),
        Some(409) => Attempt::Later(wait, words),
        _ if error.is_transient() => Attempt::Later(wait, words),
        _ if error.is_forbidden() => Attempt::Refused(Detail::Forbidden(error.to_string())),
        _ => Attempt::Refused(words),
    }
}
