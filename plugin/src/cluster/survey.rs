//! Reads the pods of some nodes, and whatever their findings depend on. Each extra list is made only
//! if some pod needs it, and one that fails makes the report incomplete, never empty.

use super::{Source, Target, install};
use crate::render::terminal::Progress;
use futures::{StreamExt, stream};
use reserve_model::{
    blockers::{Context, Load, Report, Residents, homeless},
    k8s::{Named, Node, PersistentVolume, Pod},
    reservation::Rule,
    words,
    workload::Workload,
};
use reserve_sync::{Api, CONCURRENCY, Kind, Query};
use serde::{Deserialize, de::DeserializeOwned};
use std::collections::{BTreeMap, BTreeSet, HashMap};

/// How many other nodes are read for the estimate of room, before it gives pods the benefit of the doubt.
const ROOM_NODES: usize = 64;

/// How much to find out. Each includes those before it.
#[derive(Clone, Copy, Default, PartialEq, PartialOrd)]
pub enum Depth {
    /// Which pods block.
    #[default]
    Count,
    /// Whose they are.
    People,
    /// What evicting them would lose.
    Loss,
    /// What would happen next: budgets, workers, replacements.
    Aftermath,
}

#[derive(Default)]
pub struct Survey {
    pub depth: Depth,
    pub protect: Vec<Rule>,
    pub owner_keys: Vec<String>,
    pub usage: bool,
}

/// Whether one list of every pod is cheaper than a list for each of `chosen` nodes among `all`.
pub fn lists_whole_cluster(chosen: usize, all: usize) -> bool {
    chosen > CONCURRENCY && chosen * 4 > all
}

/// The pods of the target's nodes.
pub async fn residents(
    source: &Source,
    target: &Target,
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
            let (progress, mut count) = (Progress::new("reading pods"), 0);
            let add = |residents: &mut Residents, pod| {
                residents.add(pod, now);
                count += 1;
                progress.set(count, 0);
            };
            api.fold(&Kind::POD.all(), expecting, add).await.map_err(|error| error.to_string())
        }
        Source::Live(api) => {
            let (mut residents, mut failures) = (expecting(), BTreeMap::<String, Vec<&str>>::new());
            let mut lists = pods_by_node(api, &target.nodes);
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
                    .map(|(why, nodes)| format!("pods on {}: {why}", words::some(nodes, 5))),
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

/// Each node's pods, in the order of `nodes`.
pub fn pods_by_node<'a>(
    api: &'a Api,
    nodes: &'a [Node],
) -> impl futures::Stream<Item = (&'a Node, Result<Vec<Pod>, reserve_sync::Error>)> + Unpin {
    let progress = Progress::new("reading pods");
    let lists = stream::iter(nodes)
        .map(move |node| async move { (node, api.list(&Query::pods_on(node.name())).await) });
    Box::pin(lists.buffered(CONCURRENCY).enumerate().map(move |(done, list)| {
        progress.set(done + 1, nodes.len());
        list
    }))
}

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

/// `kind`'s objects in the namespaces of `pods`: in that one alone, if they share it.
async fn beside<T: DeserializeOwned>(
    source: &Source,
    mut query: Query,
    pods: &[&Pod],
) -> Result<Vec<T>, String> {
    let Some(first) = pods.first() else { return Ok(Vec::new()) };
    let namespaced = ![Kind::VOLUME, Kind::NAMESPACE].contains(&query.kind);
    if namespaced && pods.iter().all(|pod| pod.meta.namespace == first.meta.namespace) {
        query.namespace.clone_from(&first.meta.namespace);
    }
    source.list(&query).await.map_err(|error| format!("{}: {error:#}", query.kind.plural))
}

impl Survey {
    pub fn at(depth: Depth) -> Self {
        Self { depth, ..Self::default() }
    }

    pub async fn run(self, source: &Source, target: &Target) -> Report {
        let mut incomplete = target.incomplete.clone();
        let mut residents = residents(source, target, &mut incomplete).await;
        let mut loads = std::mem::take(&mut residents.loads);
        let pods = residents.movable();
        let those = |depth: Depth, test: fn(&Pod) -> bool| -> Vec<&Pod> {
            pods.iter().copied().filter(|pod| self.depth >= depth && test(pod)).collect()
        };
        let reads_labels = target.catalog.reads_namespace_labels();
        let owned = those(if reads_labels { Depth::Count } else { Depth::People }, |_| true);
        let notebooks = those(Depth::People, |pod| {
            pod.meta.labels.has("notebook-name")
                && reserve_model::blockers::user(pod, None, &[]).is_none()
        });
        let stored = those(Depth::Loss, |pod| {
            pod.spec.volumes.iter().any(|volume| {
                volume.persistent_volume_claim.is_some() || volume.ephemeral.is_some()
            })
        });
        let claiming = if self.depth >= Depth::Loss { residents.claiming() } else { Vec::new() };
        let evicted = those(Depth::Aftermath, |_| true);
        let (namespaces, notebooks, volumes, claims, budgets, workers, webhook, usage, homeless) = tokio::join!(
            beside::<Named>(source, Kind::NAMESPACE.all(), &owned),
            beside::<Named>(source, Kind::NOTEBOOK.all(), &notebooks),
            beside::<PersistentVolume>(source, Kind::VOLUME.all(), &stored),
            beside(source, Kind::CLAIM.all(), &claiming),
            beside(source, Kind::BUDGET.all(), &evicted),
            workers(source, &evicted),
            async { install::webhook(source.api().filter(|_| !evicted.is_empty())?).await.ok()? },
            usage(source.api().filter(|_| self.usage), &pods),
            room(source, target, &evicted, &mut loads),
        );
        fn noted<T: Default>(result: Result<T, String>, incomplete: &mut Vec<String>) -> T {
            result.map_err(|why| incomplete.push(why)).unwrap_or_default()
        }
        incomplete.extend(usage.1);
        let context = Context {
            now: source.now(),
            reservation: target.reservation.clone(),
            catalog: target.catalog.clone(),
            protect: self.protect,
            owner_keys: self.owner_keys,
            namespaces: noted(namespaces, &mut incomplete)
                .into_iter()
                .map(|each| (each.meta.name.clone(), each))
                .collect(),
            notebooks: noted(notebooks, &mut incomplete)
                .into_iter()
                .map(|each| (each.meta.path(), each))
                .collect(),
            local_claims: noted(volumes, &mut incomplete)
                .iter()
                .filter_map(PersistentVolume::local_claim)
                .collect(),
            resource_claims: noted(claims, &mut incomplete),
            budgets: noted(budgets, &mut incomplete),
            workers: noted(workers, &mut incomplete),
            webhook: webhook.map(|configuration| configuration.exemptions()),
            usage: usage.0,
            homeless,
            incomplete,
        };
        context.report(&target.nodes, residents)
    }
}

/// By each driver's or scheduler's UID, how many workers it has anywhere in the cluster.
async fn workers(source: &Source, pods: &[&Pod]) -> Result<HashMap<String, usize>, String> {
    let mut crews = BTreeMap::new();
    for (pod, (_, signature)) in pods.iter().filter_map(|pod| Some((*pod, Workload::leader(pod)?)))
    {
        crews.entry(signature.selector()).or_insert((signature, Vec::new())).1.push(pod);
    }
    let mut counts = HashMap::new();
    for (labels, (signature, leaders)) in crews {
        let workers: Vec<Pod> =
            beside(source, Query { labels, ..Kind::POD.all() }, &leaders).await?;
        let count = |leader| {
            workers
                .iter()
                .filter(|worker| !worker.is_finished() && signature.works_for(worker, leader))
                .count()
        };
        counts.extend(leaders.into_iter().map(|leader| (leader.meta.uid.clone(), count(leader))));
    }
    Ok(counts)
}

/// The pods with no room elsewhere. Only the nodes that the estimate would use are read.
async fn room(
    source: &Source,
    target: &Target,
    pods: &[&Pod],
    loads: &mut HashMap<String, Load>,
) -> std::collections::HashSet<String> {
    // A file may hold only some of the cluster's nodes.
    if source.api().is_none() && target.others.is_empty() {
        return Default::default();
    }
    let spec = target.reservation.as_ref();
    let pods: Vec<_> = pods
        .iter()
        .copied()
        .filter(|pod| reserve_model::blockers::blocks(pod, spec, None))
        .collect();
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

/// Bytes by pod UID and volume name, from each kubelet, and what could not be read.
async fn usage(api: Option<&Api>, pods: &[&Pod]) -> (HashMap<(String, String), i64>, Vec<String>) {
    #[derive(Default, Deserialize)]
    #[serde(default, rename_all = "camelCase")]
    struct Stats {
        pods: Vec<Stats>,
        pod_ref: HashMap<String, String>,
        volume: Vec<Stats>,
        name: String,
        used_bytes: Option<i64>,
    }
    let (mut bytes, mut failures) = (HashMap::new(), Vec::new());
    let Some(api) = api else { return (bytes, failures) };
    let scratching =
        pods.iter().filter(|pod| pod.spec.volumes.iter().any(|volume| volume.empty_dir.is_some()));
    let nodes: BTreeSet<_> = scratching.map(|pod| &pod.spec.node_name).collect();
    let read = async |node: &String| {
        let answer = api
            .once(
                reserve_sync::Method::GET,
                &format!("{}/proxy/stats/summary", Kind::NODE.named(node)),
                None,
            )
            .await;
        let stats = answer.map_err(|error| error.to_string()).and_then(|body| {
            serde_json::from_slice::<Stats>(&body).map_err(|error| error.to_string())
        });
        stats.map_err(|why| format!("volume usage on {node}: {why}"))
    };
    for summary in stream::iter(nodes).map(read).buffered(CONCURRENCY).collect::<Vec<_>>().await {
        for pod in summary.map_err(|why| failures.push(why)).unwrap_or_default().pods {
            let uid = pod.pod_ref.get("uid").cloned().unwrap_or_default();
            bytes.extend(
                pod.volume
                    .into_iter()
                    .filter_map(|volume| Some(((uid.clone(), volume.name), volume.used_bytes?))),
            );
        }
    }
    (bytes, failures)
}
