//! The Eviction API. There is no fallback to DELETE.

use crate::{Api, Error, Kind, Method, Query, notebook};
use reserve_model::{
    drain::{Attempt, Detail, Reprieve, Terms, recheck},
    k8s::{Budget, Meta, Named, Node, Pod},
    pods::{Context, PodReport, unfit},
    reservation::Reservation,
};
use serde_json::json;
use std::time::Duration;

const BUDGET_RETRY: Duration = Duration::from_secs(2);
const STOP_POLL: Duration = Duration::from_millis(250);
const STOP_POLLS: usize = 8;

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
        let waiting =
            api.waiting(reservation.as_ref().filter(|_| unfit(&pod, false).is_none())).await?;
        let context = Context {
            waiting,
            reservation,
            reservations,
            namespaces: namespace.into_iter().collect(),
            selector: self.terms.selector.clone(),
            ..Context::new(api.second())
        };
        match recheck(self.reservation, &pod, node.first(), &context, self.terms) {
            // A dry run may be of nodes that are not held yet.
            Err(why) if !self.dry_run || why == Reprieve::Changed => {
                return Ok(Attempt::Refused(Detail::Spared(why)));
            }
            _ => {}
        }
        let owner =
            if self.terms.stop_notebooks { notebook::Owner::of(api, &pod).await? } else { None };
        let Some(owner) = owner.filter(|_| !pod.is_finished()) else {
            return self.post(api, &pod, self.dry_run).await.map(|()| Attempt::Accepted);
        };
        tokio::try_join!(self.post(api, &pod, true), owner.stop(api, true))?;
        if self.dry_run {
            return Ok(Attempt::Stopped);
        }
        // Dry runs use up nothing of a budget, so several could pass where only one may go.
        let budgets = Query { namespace: pod.meta.namespace.clone(), ..Kind::BUDGET.all() };
        if api.list::<Budget>(&budgets).await?.iter().any(|budget| budget.covers(&pod)) {
            self.post(api, &pod, false).await?;
            let stopped = owner.stop(self.api, false).await;
            return Ok(stopped.map_or_else(
                |error| Attempt::Refused(Detail::NotStopped(error.to_string())),
                |()| Attempt::Stopped,
            ));
        }
        owner.stop(api, false).await?;
        // Its own controller gets a moment, or the StatefulSet would start the pod again first.
        for _ in 0..STOP_POLLS {
            tokio::time::sleep(STOP_POLL).await;
            let now = api.get::<Pod>(&path).await?;
            if now.is_none_or(|now| {
                now.meta.uid != pod.meta.uid || now.meta.deletion_timestamp.is_some()
            }) {
                return Ok(Attempt::Stopped);
            }
        }
        self.post(api, &pod, false).await.map(|()| Attempt::Stopped)
    }

    async fn post(&self, api: &Api, pod: &Pod, dry_run: bool) -> Result<(), Error> {
        let Meta { name, namespace, uid, resource_version, .. } = &pod.meta;
        // Without the UID, a retry could hit a StatefulSet's replacement on another node.
        let preconditions = json!({"uid": uid, "resourceVersion": resource_version});
        let options = json!({"preconditions": preconditions, "gracePeriodSeconds": self.terms.grace_period, "dryRun": dry_run.then_some(["All"])});
        let metadata = json!({"name": name, "namespace": namespace});
        let eviction = json!({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": metadata, "deleteOptions": options});
        let path = Kind::POD.object(namespace, name) + "/eviction";
        api.once(Method::POST, &path, Some(&eviction)).await.map(drop)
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
