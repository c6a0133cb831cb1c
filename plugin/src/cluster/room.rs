//! Reads just enough of the other nodes to estimate the room on them.

use super::{Source, Target};
use futures::{StreamExt, stream};
use reserve_model::{
    blockers::{Load, blocks, homeless},
    k8s::Pod,
};
use reserve_sync::{Api, CONCURRENCY, Query};
use std::collections::{HashMap, HashSet};

/// How many other nodes are read for the estimate of room, before it gives pods the benefit of the doubt.
const ROOM_NODES: usize = 64;

/// The load of each of `nodes` that could be read, for an estimate.
pub async fn loads(api: &Api, nodes: &[&str]) -> HashMap<String, Load> {
    let read = async |node: &&str| {
        let query = Query { cached: true, ..Query::pods_on(node) };
        Some((
            node.to_string(),
            api.fold(&query, Load::default, |load, pod| load.add(&pod)).await.ok()?,
        ))
    };
    stream::iter(nodes)
        .map(read)
        .buffer_unordered(CONCURRENCY)
        .filter_map(std::future::ready)
        .collect()
        .await
}

/// The pods with no room elsewhere. Only the nodes that the estimate would use are read.
pub async fn room(
    source: &Source,
    target: &Target,
    pods: &[&Pod],
    loads: &mut HashMap<String, Load>,
) -> HashSet<String> {
    // A file may hold only some of the cluster's nodes.
    if source.api().is_none() && target.others.is_empty() {
        return Default::default();
    }
    let spec = target.reservation.as_ref();
    let pods: Vec<_> = pods.iter().copied().filter(|pod| blocks(pod, spec, None)).collect();
    let (others, mut budget): (Vec<_>, _) = (target.others.iter().collect(), ROOM_NODES);
    loop {
        let (homeless, mut assumed) = homeless(&pods, &others, loads);
        let Some(api) = source.api().filter(|_| !assumed.is_empty() && budget > 0) else {
            return homeless;
        };
        assumed.truncate(budget);
        budget -= assumed.len();
        loads.extend(self::loads(api, &assumed).await);
    }
}
