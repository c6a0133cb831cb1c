//! The Eviction API. There is no fallback to DELETE.

use crate::{Api, Error, Kind, Method, Query, notebook};
use futures::future::{join_all, try_join_all};
use reserve_model::{
    drain::{Attempt, Detail, Reprieve, Terms, recheck},
    k8s::{Budget, Meta, Named, Node, Pod},
    pods::{Context, PodReport, unfit},
    reservation::Reservation,
};
use serde::de::DeserializeOwned;
use serde_json::json;
use std::{collections::BTreeSet, time::Duration};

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
        self.evict_together(std::slice::from_ref(pod)).await.remove(0)
    }

    /// The same for a few pods at once, which share the reads of all but themselves.
    pub async fn evict_together(&self, planned: &[PodReport]) -> Vec<Attempt> {
        let api = &self.api.fenced();
        let read = async |planned: &PodReport| {
            let path = Kind::POD.object(&planned.namespace, &planned.name);
            match api.get::<Pod>(&path).await {
                Ok(pod) => pod.filter(|now| now.meta.uid == planned.uid).ok_or(Attempt::Accepted),
                Err(error) => Err(failure(&error)),
            }
        };
        let pods = join_all(planned.iter().map(read)).await;
        let around = &self.read_around(api, &pods.iter().flatten().collect::<Vec<_>>()).await;
        let attempt = |pod: Result<Pod, Attempt>| async move {
            match (pod, around) {
                (Err(settled), _) => settled,
                // Only a 404 of the pod itself says that it is gone.
                (_, Err(error)) if error.is(404) => {
                    Attempt::Refused(Detail::Refused(error.to_string()))
                }
                (_, Err(error)) => failure(error),
                (Ok(pod), Ok((nodes, context))) => {
                    let node = nodes.iter().find(|node| node.name() == pod.spec.node_name);
                    self.attempt(api, pod, node, context)
                        .await
                        .unwrap_or_else(|error| failure(&error))
                }
            }
        };
        join_all(pods.into_iter().map(attempt)).await
    }

    /// The nodes of `pods`, and the rest that decides whether they may go.
    async fn read_around(&self, api: &Api, pods: &[&Pod]) -> Result<(Vec<Node>, Context), Error> {
        if pods.is_empty() {
            return Ok(Default::default());
        }
        let (reservations, nodes, namespaces) = tokio::try_join!(
            api.reservations(),
            each_named::<Node>(
                api,
                Kind::NODE,
                pods.iter().map(|pod| &*pod.spec.node_name).collect()
            ),
            each_named::<Named>(
                api,
                Kind::NAMESPACE,
                pods.iter().map(|pod| &*pod.meta.namespace).collect()
            ),
        )?;
        let reservation = reservations.get(self.reservation.name()).cloned();
        let may_borrow = pods.iter().any(|pod| unfit(pod, false).is_none());
        let context = Context {
            waiting: api.waiting(reservation.as_ref().filter(|_| may_borrow)).await?,
            reservation,
            reservations,
            namespaces: namespaces.into_iter().collect(),
            selector: self.terms.selector.clone(),
            ..Context::new(api.second())
        };
        Ok((nodes, context))
    }

    async fn attempt(
        &self,
        api: &Api,
        pod: Pod,
        node: Option<&Node>,
        context: &Context,
    ) -> Result<Attempt, Error> {
        match recheck(self.reservation, &pod, node, context, self.terms) {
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
            let now =
                api.get::<Pod>(&Kind::POD.object(&pod.meta.namespace, &pod.meta.name)).await?;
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

async fn each_named<T: DeserializeOwned>(
    api: &Api,
    kind: Kind,
    names: BTreeSet<&str>,
) -> Result<Vec<T>, Error> {
    let queries: Vec<_> = names.into_iter().map(|name| kind.only(name)).collect();
    let lists = try_join_all(queries.iter().map(|query| api.list::<T>(query))).await?;
    Ok(lists.into_iter().flatten().collect())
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
