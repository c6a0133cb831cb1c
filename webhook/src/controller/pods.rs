//! Follows the pods on reserved nodes, and tells the other tasks who is where.

use super::nodes::{Surveys, latest_survey};
use crate::replica::Replica;
use reserve_cluster::observe::{FollowedClaims, FollowedPods};
use reserve_model::{
    control::{Census, PodWatch, Sighting, Survey},
    k8s::ClaimsByPod,
};
use std::{sync::Arc, time::Duration};
use tokio::{sync::watch, time::Instant};

/// A watch that has been failing for this long is no hiccup.
const DOWN_AFTER: Duration = Duration::from_secs(20);
/// Time alone can make a borrower block, once an admitted pod has waited for long enough.
const RESYNC: Duration = Duration::from_secs(3);
const SHORTEST_REST: Duration = Duration::from_millis(25);
const LONGEST_REST: Duration = Duration::from_secs(1);

pub type Censuses = watch::Receiver<Arc<Census>>;

pub async fn run(
    replica: Arc<Replica>,
    mut surveys: Surveys,
    censuses: watch::Sender<Arc<Census>>,
) {
    let mut rules_changed = replica.cache.rules_changed.subscribe();
    let mut pods = FollowedPods::new(&replica.api);
    let mut claims = FollowedClaims::new(&replica.api);
    loop {
        let Some(surveyed) = latest_survey(&mut surveys).await else { return };
        let survey = &surveyed.survey;
        let started = Instant::now();
        let wanted =
            Census::nodes_to_watch(&survey.nodes, &survey.reservations, replica.api.second());
        let needs_claims =
            survey.nodes.iter().any(|it| it.dra.offer().is_some() && wanted.contains(it.name()));
        claims.follow(needs_claims);
        let choosing = started.elapsed();
        pods.follow(wanted).await;

        let started = Instant::now();
        let previous = censuses.borrow().clone();
        censuses.send_replace(take_census(&replica, &previous, survey, &pods, &claims).into());
        drop((previous, surveyed));

        // It rests ten times as long as it has counted, so that a busy cluster cannot keep it busy.
        let counting = choosing + started.elapsed();
        let rested = Instant::now() + (counting * 10).clamp(SHORTEST_REST, LONGEST_REST);
        tokio::select! {
            () = pods.changed() => {}
            () = claims.changed() => {}
            _ = surveys.changed() => {}
            _ = rules_changed.changed() => {}
            () = tokio::time::sleep(RESYNC) => {}
        }
        // Updates are still taken in while it rests. During a long list one is always ready, and the
        // timer might never be picked, so the loop checks the clock itself.
        while Instant::now() < rested {
            tokio::select! {
                () = pods.changed() => {}
                () = claims.changed() => {}
                () = tokio::time::sleep_until(rested) => {}
            }
        }
    }
}

fn take_census(
    replica: &Replica,
    previous: &Census,
    survey: &Survey,
    pods: &FollowedPods,
    claims: &FollowedClaims,
) -> Census {
    let watch = match pods.failure() {
        None => PodWatch::Working,
        Some((lasted, why)) => {
            tracing::warn!(why, "the watch of pods failed, and will be retried");
            if lasted > DOWN_AFTER { PodWatch::Down } else { PodWatch::Failing }
        }
    };
    if let Some(why) = claims.failure() {
        tracing::warn!(why, "the watch of ResourceClaims failed, and will be retried");
    }
    let reads_labels = survey.reservations.reads_namespace_labels();
    let namespaces =
        if reads_labels { replica.cache.read().namespaces.clone() } else { Default::default() };
    let schedulers = replica.cache.read().kube_schedulers().clone();
    let claims = claims.all().map(ClaimsByPod::of);
    let sighting = Sighting {
        nodes: &survey.nodes,
        reservations: &survey.reservations,
        namespaces: &namespaces,
        schedulers: &schedulers,
        pods: &pods.by_node(),
        claims: claims.as_ref(),
        watch,
    };
    previous.next(&sighting, replica.api.now())
}
