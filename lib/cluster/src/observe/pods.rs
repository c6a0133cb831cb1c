//! Lists the pods of some nodes, by whichever way is cheaper.

use super::Source;
use crate::{Api, CONCURRENCY, Error, Kind, Query};
use futures::{StreamExt, stream};
use reserve_model::{
    allocate::Target,
    k8s::{Namespaces, Node, Pod},
    pods::{Residents, role},
    reservation::Reservation,
    text,
};
use std::collections::BTreeMap;

/// Whether one list of every pod is cheaper than a list for each of `chosen` nodes among `all`.
pub fn lists_whole_cluster(chosen: usize, all: usize) -> bool {
    chosen > CONCURRENCY && chosen * 4 > all
}

/// The pods of the target's nodes. Unless `exact`, an occupied node's may be a moment old.
pub async fn residents(
    source: &Source,
    target: &Target,
    exact: bool,
    incomplete: &mut Vec<String>,
) -> Residents {
    let now = source.now();
    let expecting = || {
        let mut residents = Residents::default();
        target.nodes.iter().for_each(|node| residents.expect(node.name()));
        residents
    };
    let whole = match source {
        Source::Saved(saved) if !saved.has("Pod") => Err(format!("{} has none", saved.title)),
        Source::Saved(saved) => {
            saved.of_kind("Pod").map_err(|error| format!("{error:#}")).map(|pods| {
                let mut residents = expecting();
                pods.into_iter().for_each(|pod| residents.add(pod, now));
                residents
            })
        }
        Source::Live(api)
            if lists_whole_cluster(
                target.nodes.len(),
                target.nodes.len() + target.others.len(),
            ) =>
        {
            let (mut progress, mut count) = (api.progress("reading pods"), 0);
            let add = |residents: &mut Residents, pod| {
                residents.add(pod, now);
                count += 1;
                progress(count, 0);
            };
            api.fold(&Kind::POD.all(), expecting, add).await.map_err(|error| error.to_string())
        }
        Source::Live(api) => {
            let (mut residents, mut failures) = (expecting(), BTreeMap::<String, Vec<&str>>::new());
            // Without its namespace's labels, an admitted pod could pass for a blocker.
            let cached = !exact && !target.reservations.reads_namespace_labels();
            let spec = target.reservation.as_ref().and_then(Reservation::readable);
            let blocking = |pod: &Pod| role(pod, spec, &Namespaces::default()).blocks();
            let mut lists = pods_by_node(api, &target.nodes, cached.then_some(&blocking));
            while let Some((node, pods)) = lists.next().await {
                match pods {
                    Ok(pods) => pods.into_iter().for_each(|pod| residents.add(pod, now)),
                    Err(error) => {
                        residents.forget(node.name());
                        failures.entry(error.to_string()).or_default().push(node.name());
                    }
                }
            }
            incomplete.extend(
                failures
                    .into_iter()
                    .map(|(why, nodes)| format!("pods on {}: {why}", text::some(nodes, 5))),
            );
            return residents;
        }
    };
    match whole {
        Ok(mut residents) => {
            target
                .others
                .iter()
                .for_each(|node| _ = residents.loads.entry(node.name().into()).or_default());
            residents
        }
        Err(why) => {
            incomplete.push(format!("pods: {why}"));
            Residents::default()
        }
    }
}

/// Each node's pods, in the order of `nodes`. With `settles`, as [`Api::pods_on`] reads them.
pub fn pods_by_node<'a>(
    api: &'a Api,
    nodes: &'a [Node],
    settles: Option<&'a (dyn Fn(&Pod) -> bool + Sync)>,
) -> stream::BoxStream<'a, (&'a Node, Result<Vec<Pod>, Error>)> {
    let mut progress = api.progress("reading pods");
    let lists = stream::iter(nodes).map(move |node| async move {
        let pods = match settles {
            Some(settles) => api.pods_on(node.name(), settles).await,
            None => api.list(&Query::pods_on(node.name())).await,
        };
        (node, pods)
    });
    Box::pin(lists.buffered(CONCURRENCY).enumerate().map(move |(done, list)| {
        progress(done + 1, nodes.len());
        list
    }))
}
