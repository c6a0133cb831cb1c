//! Finds Kueue and its jobs, and puts a job back in its queue.

use crate::{Api, Error, Kind, Method, Query, api::Write};
use reserve_model::{
    drain::{REQUEUED_BY, finishing_patch, starting_patch},
    k8s::{
        Meta, Named, Pod,
        kueue::{GROUP, Presence, Workload},
    },
    pods::{JobSighting, QueuedJob, can_be_suspended},
};
use serde::Deserialize;
use std::collections::BTreeSet;

#[derive(Default, Deserialize)]
struct Group {
    versions: Vec<Version>,
}

#[derive(Deserialize)]
struct Version {
    version: String,
}

/// Anyone may ask.
pub async fn presence(api: &Api) -> Result<Presence, Error> {
    let group: Group = api.get(&format!("/apis/{GROUP}")).await?.unwrap_or_default();
    Ok(Presence::of(group.versions.into_iter().map(|it| it.version).collect()))
}

/// Those of `namespace`, or of all if that is empty. None on a cluster without Kueue.
pub async fn workloads(api: &Api, namespace: &str) -> Result<Vec<Workload>, Error> {
    let mut workloads: Vec<Workload> = api.list_any(&within(namespace, Kind::WORKLOAD)).await?;
    workloads.retain(|workload| !workload.is_finished());
    Ok(workloads)
}

fn within(namespace: &str, kind: Kind) -> Query {
    Query { namespace: namespace.into(), ..kind.all() }
}

/// Reads what tells whether `pods` belong to jobs that can be requeued, and who else does.
pub(crate) async fn sight_jobs(api: &Api, pods: &[&Pod]) -> Result<JobSighting, Error> {
    let owned = pods.iter().filter(|pod| pod.meta.controller().is_some());
    let namespaces: BTreeSet<_> = owned.map(|pod| pod.meta.namespace.as_str()).collect();
    let mut sighting = JobSighting::default();
    for namespace in namespaces {
        let mut running = workloads(api, namespace).await?;
        running.retain(can_be_suspended);
        if running.is_empty() {
            continue;
        }
        for kind in owner_kinds(&running) {
            let owners: Vec<Named> = api.list_any(&within(namespace, kind)).await?;
            sighting.owners.extend(owners.into_iter().map(|it| (it.meta.uid.clone(), it.meta)));
        }
        sighting.budgets.extend(api.list(&within(namespace, Kind::BUDGET)).await?);
        sighting.pods.extend(api.list(&within(namespace, Kind::POD)).await?);
        sighting.workloads.extend(running);
    }
    Ok(sighting)
}

/// The kinds that stand between the jobs of `workloads` and their pods.
fn owner_kinds(workloads: &[Workload]) -> Vec<Kind> {
    let has = |kind: &str| {
        workloads.iter().filter_map(|it| it.meta.controller()).any(|job| job.kind == kind)
    };
    let mut kinds = vec![Kind::JOB];
    kinds.extend(has("TrainJob").then_some(Kind::JOB_SET));
    kinds.extend(has("RayJob").then_some(Kind::RAY_CLUSTER));
    kinds
}

pub fn path(workload: &Meta) -> String {
    Kind::WORKLOAD.object(&workload.namespace, &workload.name)
}

/// Makes the first of the two patches, unless the Workload is inactive already.
pub(crate) async fn start_requeue(
    api: &Api,
    job: &QueuedJob,
    reservation: &str,
    write: Write,
) -> Result<(), Error> {
    if !job.is_active {
        return Ok(());
    }
    let path = path(&job.workload);
    let patch = starting_patch(&job.workload, reservation);
    match api.once(Method::PATCH, &format!("{path}{}", write.query()), Some(&patch)).await {
        // The drain of another of its pods may have come first. If not, the job has to be read again.
        Err(error) if error.is(404) || error.is(409) => match api.get::<Workload>(&path).await? {
            Some(current) if !current.is_active() => Ok(()),
            _ => Err(Error::Stale),
        },
        result => result.map(drop),
    }
}

/// The jobs that any drain has begun to requeue, by their titles.
#[derive(Default)]
pub struct Requeues {
    pub finished: Vec<String>,
    /// Kueue has not let go of them yet.
    pub unfinished: Vec<String>,
}

/// Makes the second patch for every marked Workload that is ready for it.
pub async fn finish_requeues(api: &Api) -> Result<Requeues, Error> {
    let marked = Query { labels: REQUEUED_BY.into(), ..Kind::WORKLOAD.all() };
    let mut requeues = Requeues::default();
    for workload in api.list_any::<Workload>(&marked).await? {
        let Some(patch) = finishing_patch(&workload) else {
            requeues.unfinished.push(workload.title());
            continue;
        };
        match api.patch(&path(&workload.meta), &patch).await {
            Ok(()) => requeues.finished.push(workload.title()),
            Err(error) if error.is_overtaken() => requeues.unfinished.push(workload.title()),
            Err(error) => return Err(error),
        }
    }
    Ok(requeues)
}
