//! Lists the pods of some nodes, by whichever way is cheaper.

use super::Source;
use crate::{Api, CONCURRENCY, Error, Kind, Query};
use futures::{StreamExt, stream};
use jiff::Timestamp;
use reserve_model::{
    allocate::Target,
    input::Documents,
    k8s::{Namespaces, Node, Pod},
    pods::{Residents, is_preemptible, role},
    reservation::Reservation,
    text,
};
use std::collections::BTreeMap;

/// Whether one list of every pod is cheaper than a list for each of `chosen` nodes among `all`.
pub fn lists_whole_cluster(chosen: usize, all: usize) -> bool {
    chosen > CONCURRENCY && chosen * 4 > all
}

/// How new a list of pods has to be.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Freshness {
    /// Any list may be a moment old. For a hold that begins later, when the pods may be others anyway.
    Hint,
    /// An occupied node's pods may be a moment old. A node is never called empty from such a list.
    #[default]
    Recent,
    /// For a plan that will be acted on.
    Exact,
}

/// The pods of the target's nodes.
pub async fn residents(
    source: &Source,
    target: &Target,
    freshness: Freshness,
    incomplete: &mut Vec<String>,
) -> Residents {
    let now = source.now();
    let all_nodes = target.nodes.len() + target.others.len();
    let of_whole_cluster = match source {
        Source::Live(api) if !lists_whole_cluster(target.nodes.len(), all_nodes) => {
            return list_node_by_node(api, target, freshness, incomplete).await;
        }
        Source::Live(api) => list_all(api, target, now).await,
        Source::Saved(saved) => read_saved(saved, target, now),
    };
    match of_whole_cluster {
        Ok(mut residents) => {
            // Every pod has been seen, so a node with none is known to be idle.
            for node in &target.others {
                residents.loads.entry(node.name().into()).or_default();
            }
            residents
        }
        Err(why) => {
            incomplete.push(format!("pods: {why}"));
            Residents::default()
        }
    }
}

fn expecting(target: &Target) -> Residents {
    let mut residents = Residents::default();
    for node in &target.nodes {
        residents.expect(node.name());
    }
    residents
}

fn read_saved(saved: &Documents, target: &Target, now: Timestamp) -> Result<Residents, String> {
    if !saved.has("Pod") {
        return Err(format!("{} has none", saved.title));
    }
    let mut residents = expecting(target);
    for pod in saved.of_kind("Pod").map_err(|error| format!("{error:#}"))? {
        residents.add(pod, now);
    }
    Ok(residents)
}

async fn list_all(api: &Api, target: &Target, now: Timestamp) -> Result<Residents, String> {
    let mut progress = api.progress("reading pods");
    let mut count = 0;
    let add = |residents: &mut Residents, pod| {
        residents.add(pod, now);
        count += 1;
        progress(count, 0);
    };
    api.fold(&Kind::POD.all(), || expecting(target), add).await.map_err(|error| error.to_string())
}

async fn list_node_by_node(
    api: &Api,
    target: &Target,
    freshness: Freshness,
    incomplete: &mut Vec<String>,
) -> Residents {
    let now = api.second();
    // A recent list will do if it shows a pod that certainly blocks. That is not certain where a rule
    // reads namespaces' labels, which are not at hand, nor for a pod that might be a borrower.
    let may_be_stale = match freshness {
        Freshness::Hint => true,
        Freshness::Recent => !target.reservations.reads_namespace_labels(),
        Freshness::Exact => false,
    };
    let spec = target.reservation.as_ref().and_then(Reservation::readable);
    let surely_blocks =
        |pod: &Pod| !is_preemptible(pod) && role(pod, spec, &Namespaces::default()).blocks();
    let will_do = |pods: &[Pod]| freshness == Freshness::Hint || pods.iter().any(surely_blocks);

    let mut residents = expecting(target);
    let mut nodes_by_failure: BTreeMap<String, Vec<&str>> = BTreeMap::new();
    let mut lists = pods_by_node(api, &target.nodes, may_be_stale.then_some(&will_do));
    while let Some((node, pods)) = lists.next().await {
        match pods {
            Ok(pods) => pods.into_iter().for_each(|pod| residents.add(pod, now)),
            Err(error) => {
                residents.forget(node.name());
                nodes_by_failure.entry(error.to_string()).or_default().push(node.name());
            }
        }
    }
    for (why, nodes) in nodes_by_failure {
        incomplete.push(format!("pods on {}: {why}", text::some(nodes, 5)));
    }
    residents
}

/// Whether a list from the cache is good enough.
type WillDo<'a> = dyn Fn(&[Pod]) -> bool + Sync + 'a;

/// Each node's pods, in the order of `nodes`. With `will_do`, as [`Api::pods_on`] reads them.
pub fn pods_by_node<'a>(
    api: &'a Api,
    nodes: &'a [Node],
    will_do: Option<&'a WillDo<'a>>,
) -> stream::BoxStream<'a, (&'a Node, Result<Vec<Pod>, Error>)> {
    let mut progress = api.progress("reading pods");
    let lists = stream::iter(nodes).map(move |node| async move {
        let pods = match will_do {
            Some(will_do) => api.pods_on(node.name(), will_do).await,
            None => api.list(&Query::pods_on(node.name())).await,
        };
        (node, pods)
    });
    Box::pin(lists.buffered(CONCURRENCY).enumerate().map(move |(done, list)| {
        progress(done + 1, nodes.len());
        list
    }))
}
