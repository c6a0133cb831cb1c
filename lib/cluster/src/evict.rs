//! The Eviction API. There is no fallback to DELETE.

use crate::{Api, Error, Kind, Method, Query, api::Write, kueue, notebook};
use futures::future::{join_all, try_join_all};
use reserve_model::{
    drain::{Attempt, Detail, DrainOptions, Reprieve, recheck},
    k8s::{Budget, Meta, Named, Node, Pod},
    pods::{Consent, Context, JobSighting, PodReport, is_preemptible},
    reservation::Reservation,
};
use serde::de::DeserializeOwned;
use serde_json::json;
use std::{collections::BTreeSet, time::Duration};

const BUDGET_RETRY: Duration = Duration::from_secs(2);
/// How often, and how many times, to look whether a stopped notebook's pod has been deleted.
const STOP_POLL: Duration = Duration::from_millis(250);
const STOP_POLLS: usize = 8;

/// What a drain was planned from, and what was agreed to.
pub struct Evictor<'a> {
    pub api: &'a Api,
    pub reservation: &'a Reservation,
    pub options: &'a DrainOptions,
    pub dry_run: bool,
}

/// What decides whether some pods may go, beside the pods themselves.
#[derive(Default)]
struct Surroundings {
    nodes: Vec<Node>,
    context: Context,
}

impl Evictor<'_> {
    /// Evicts `pod` if, on a fresh read, the plan still holds for it.
    pub async fn evict(&self, pod: &PodReport) -> Attempt {
        self.evict_together(std::slice::from_ref(pod)).await.remove(0)
    }

    /// The same for a few pods at once, which share the reads of all but themselves.
    pub async fn evict_together(&self, planned: &[PodReport]) -> Vec<Attempt> {
        let api = &self.api.fenced();
        let metas: Vec<_> = planned.iter().map(PodReport::meta).collect();
        let reads = join_all(metas.iter().map(|meta| read_again(api, meta))).await;
        let present: Vec<&Pod> = reads.iter().flatten().flatten().collect();
        let surroundings = &self.read_surroundings(api, &present).await;
        let both = planned.iter().zip(&reads);
        join_all(both.map(|(pod, read)| self.evict_as_read(api, pod, read, surroundings))).await
    }

    /// `read` is the pod as it is now, or `None` if it is gone.
    async fn evict_as_read(
        &self,
        api: &Api,
        planned: &PodReport,
        read: &Result<Option<Pod>, Error>,
        surroundings: &Result<Surroundings, Error>,
    ) -> Attempt {
        let pod = match read {
            Ok(Some(pod)) => pod,
            Ok(None) => return Attempt::Gone,
            Err(error) => return failure(error),
        };
        let surroundings = match surroundings {
            Ok(surroundings) => surroundings,
            // Only a 404 of the pod itself says that it is gone.
            Err(error) if error.is(404) => {
                return Attempt::Refused(Detail::Refused(error.to_string()));
            }
            Err(error) => return failure(error),
        };
        self.attempt(api, planned, pod, surroundings).await.unwrap_or_else(|error| failure(&error))
    }

    async fn read_surroundings(&self, api: &Api, pods: &[&Pod]) -> Result<Surroundings, Error> {
        if pods.is_empty() {
            return Ok(Surroundings::default());
        }
        let sighting = if self.options.requeue_jobs {
            kueue::sight_jobs(api, pods).await?
        } else {
            JobSighting::default()
        };
        let jobs = sighting.jobs_of(pods);
        let at_stake = pods.iter().chain(jobs.iter().flat_map(|job| &job.pods));
        let node_names = at_stake.map(|pod| &*pod.spec.node_name).collect();
        let namespace_names = pods.iter().map(|pod| &*pod.meta.namespace).collect();
        // With --force, a pod goes whatever the size of its gang.
        let to_count = if self.options.consents.contains(&Consent::Force) { &[] } else { pods };
        let gangs = api.gang_sizes(to_count).await?;
        let (reservations, nodes, namespaces) = tokio::try_join!(
            api.reservations(),
            each_named::<Node>(api, Kind::NODE, node_names),
            each_named::<Named>(api, Kind::NAMESPACE, namespace_names),
        )?;
        let reservation = reservations.get(self.reservation.name()).cloned();
        let any_may_borrow = pods.iter().any(|pod| is_preemptible(pod));
        let mut context = Context {
            waiting: api.waiting(reservation.as_ref().filter(|_| any_may_borrow)).await?,
            reservation,
            reservations,
            namespaces: namespaces.into_iter().collect(),
            gangs,
            selector: self.options.selector.clone(),
            ..Context::new(api.second())
        };
        context.requeue(&jobs, &nodes);
        Ok(Surroundings { nodes, context })
    }

    async fn attempt(
        &self,
        api: &Api,
        planned: &PodReport,
        pod: &Pod,
        Surroundings { nodes, context }: &Surroundings,
    ) -> Result<Attempt, Error> {
        let node = nodes.iter().find(|node| node.name() == pod.spec.node_name);
        if let Err(why) = recheck(self.reservation, pod, node, context, self.options) {
            // A dry run may be of nodes that are not held yet.
            if !self.dry_run || why == Reprieve::Changed {
                return Ok(Attempt::Refused(Detail::Spared(why)));
            }
        }
        let write = if self.dry_run { Write::DryRun } else { Write::Real };
        if let Some(job) = context.queued_jobs.get(&pod.meta.uid) {
            kueue::start_requeue(api, job, self.reservation.name(), write).await?;
            return Ok(Attempt::Requeued);
        }
        // The drain of another of its pods has had Kueue delete it.
        if planned.queued_job.is_some() && pod.is_terminating() {
            return Ok(Attempt::Requeued);
        }
        if planned.queued_job.is_some() && !pod.is_finished() {
            return Ok(Attempt::Refused(Detail::Spared(Reprieve::NotRequeued)));
        }
        if self.options.stop_notebooks
            && !pod.is_finished()
            && let Some(owner) = notebook::Owner::of(api, pod).await?
        {
            return self.stop_notebook(api, pod, &owner).await;
        }
        self.post(api, pod, write).await?;
        Ok(Attempt::Accepted)
    }

    async fn stop_notebook(
        &self,
        api: &Api,
        pod: &Pod,
        owner: &notebook::Owner,
    ) -> Result<Attempt, Error> {
        // Both are tried as dry runs first, so that neither is done where the other would be refused.
        tokio::try_join!(self.post(api, pod, Write::DryRun), owner.stop(api, Write::DryRun))?;
        if self.dry_run {
            return Ok(Attempt::Stopped);
        }
        // Dry runs use up nothing of a budget, so several could pass where only one may go. A pod
        // under a budget is therefore evicted first.
        let budgets = Query { namespace: pod.meta.namespace.clone(), ..Kind::BUDGET.all() };
        if api.list::<Budget>(&budgets).await?.iter().any(|budget| budget.covers(pod)) {
            self.post(api, pod, Write::Real).await?;
            return Ok(match owner.stop(self.api, Write::Real).await {
                Ok(()) => Attempt::Stopped,
                Err(error) => Attempt::Refused(Detail::NotStopped(error.to_string())),
            });
        }
        owner.stop(api, Write::Real).await?;
        self.see_off_notebook(api, pod).await?;
        Ok(Attempt::Stopped)
    }

    /// Gives the notebook's controller a moment to delete the pod. If it were evicted at once, its
    /// StatefulSet would start it again first.
    async fn see_off_notebook(&self, api: &Api, pod: &Pod) -> Result<(), Error> {
        for _ in 0..STOP_POLLS {
            tokio::time::sleep(STOP_POLL).await;
            let Some(current) = read_again(api, &pod.meta).await? else { return Ok(()) };
            if current.is_terminating() {
                return self.shorten_grace_period(api, &current).await;
            }
        }
        self.post(api, pod, Write::Real).await
    }

    /// For a pod that its controller has deleted, with the pod's own grace period.
    async fn shorten_grace_period(&self, api: &Api, pod: &Pod) -> Result<(), Error> {
        let granted = pod.meta.deletion_grace_period_seconds.unwrap_or(0);
        if self.options.grace_period.is_none_or(|given| given >= granted) {
            return Ok(());
        }
        match self.post(api, pod, Write::Real).await {
            Err(error) if error.is(404) => Ok(()),
            result => result,
        }
    }

    async fn post(&self, api: &Api, pod: &Pod, write: Write) -> Result<(), Error> {
        let Meta { name, namespace, uid, resource_version, .. } = &pod.meta;
        // Without the UID, a retry could hit a StatefulSet's replacement on another node.
        let preconditions = json!({"uid": uid, "resourceVersion": resource_version});
        let eviction = json!({
            "apiVersion": "policy/v1",
            "kind": "Eviction",
            "metadata": {"name": name, "namespace": namespace},
            "deleteOptions": {
                "preconditions": preconditions,
                "gracePeriodSeconds": self.options.grace_period,
                "dryRun": (write == Write::DryRun).then_some(["All"]),
            },
        });
        let path = Kind::POD.object(namespace, name) + "/eviction";
        api.once(Method::POST, &path, Some(&eviction)).await.map(drop)
    }
}

/// `None` if the pod is gone, or another has taken its name.
async fn read_again(api: &Api, pod: &Meta) -> Result<Option<Pod>, Error> {
    let current: Option<Pod> = api.get(&Kind::POD.object(&pod.namespace, &pod.name)).await?;
    Ok(current.filter(|current| current.meta.uid == pod.uid))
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

/// What an error means for the eviction.
fn failure(error: &Error) -> Attempt {
    let words = Detail::Refused(error.to_string());
    if matches!(error, Error::Stale) {
        return Attempt::Later(Duration::ZERO, words);
    }
    if means_that_the_pod_goes(error) {
        return Attempt::Gone;
    }
    if error.is(500) && server_says(error, "more than one PodDisruptionBudget") {
        return Attempt::Refused(Detail::TwoBudgets);
    }
    let pause = error.retry_after().unwrap_or(BUDGET_RETRY);
    if error.is(429)
        && let Some(budget) = error.cause("DisruptionBudget")
    {
        let budget = budget.replacen("The disruption", "disruption", 1);
        return Attempt::Later(pause, Detail::Refused(budget));
    }
    if error.is(409) || error.is_transient() {
        return Attempt::Later(pause, words);
    }
    if error.is_forbidden() {
        return Attempt::Refused(Detail::Forbidden(error.to_string()));
    }
    Attempt::Refused(words)
}

/// It is gone, another pod has taken its name, or its namespace is being deleted.
fn means_that_the_pod_goes(error: &Error) -> bool {
    error.is(404)
        || (error.is(409) && server_says(error, "UID"))
        || (error.is(403) && error.cause("NamespaceTerminating").is_some())
}

fn server_says(error: &Error, words: &str) -> bool {
    matches!(error, Error::Refused { message, .. } if message.contains(words))
}
