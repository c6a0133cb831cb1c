//! Reads the pods of some nodes, and whatever their findings depend on. Each extra list is made only
//! if some pod needs it, and one that fails makes the report incomplete, never empty.

use super::{Source, pods::residents, room, scratch::usage};
use crate::{Kind, Query, installation};
use reserve_model::{
    allocate::Target,
    drain::Timetable,
    hold,
    k8s::{Named, PersistentVolume, Pod, Selector},
    pods::{Context, Report, Residents, notebook_of, stated_user},
    reservation::{Rule, Workload},
};
use serde::de::DeserializeOwned;
use std::collections::{BTreeMap, BTreeSet, HashMap};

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
pub struct Inquiry {
    pub depth: Depth,
    pub protect: Vec<Rule>,
    pub owner_keys: Vec<String>,
    pub usage: bool,
    /// What a drain is narrowed to.
    pub selector: Option<Selector>,
    /// For a plan that will be acted on.
    pub exact: bool,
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

impl Inquiry {
    pub fn at(depth: Depth) -> Self {
        Self { depth, ..Self::default() }
    }

    pub async fn run(self, source: &Source, target: &Target) -> Report {
        let mut incomplete = target.incomplete.clone();
        let weighed = target.nodes.iter().filter(|_| self.depth >= Depth::Loss);
        let unreadable: BTreeSet<_> =
            weighed.flat_map(|node| hold::unreadable_holders(node, &target.reservations)).collect();
        incomplete.extend(unreadable.iter().map(|name| {
            format!(
                "reservation {name}, which may protect pods: see `kubectl reserve status {name}`"
            )
        }));
        let residents = residents(source, target, self.exact, &mut incomplete).await;
        let mut report = self.examine(source, target, residents, incomplete).await;
        let timetable =
            target.reservation.as_ref().and_then(|it| Timetable::of(it, report.observed_at));
        timetable.iter().for_each(|timetable| timetable.annotate(&mut report, &target.nodes));
        report
    }

    /// The report on pods that have been read.
    pub async fn examine(
        self,
        source: &Source,
        target: &Target,
        mut residents: Residents,
        mut incomplete: Vec<String>,
    ) -> Report {
        let loads = std::mem::take(&mut residents.loads);
        let pods = residents.movable();
        let those = |depth: Depth, test: fn(&Pod) -> bool| -> Vec<&Pod> {
            pods.iter().copied().filter(|pod| self.depth >= depth && test(pod)).collect()
        };
        let reads_labels = target.reservations.reads_namespace_labels();
        let owned = those(if reads_labels { Depth::Count } else { Depth::People }, |_| true);
        let notebooks =
            those(Depth::People, |pod| notebook_of(pod).is_some() && stated_user(pod).is_none());
        let stored = those(Depth::Loss, |pod| {
            pod.spec.volumes.iter().any(|volume| {
                volume.persistent_volume_claim.is_some() || volume.ephemeral.is_some()
            })
        });
        let claiming = if self.depth >= Depth::Loss { residents.claiming() } else { Vec::new() };
        let batch = those(Depth::Loss, |pod| pod.meta.controller_of("batch", "Job").is_some());
        let evicted = those(Depth::Aftermath, |_| true);
        let (namespaces, notebooks, volumes, claims, budgets, jobs, workers, webhook, usage) = tokio::join!(
            beside::<Named>(source, Kind::NAMESPACE.all(), &owned),
            self::notebooks(source, &notebooks),
            beside::<PersistentVolume>(source, Kind::VOLUME.all(), &stored),
            beside(source, Kind::CLAIM.all(), &claiming),
            beside(source, Kind::BUDGET.all(), &evicted),
            beside(source, Kind::JOB.all(), &batch),
            workers(source, &evicted),
            async {
                installation::webhook(source.api().filter(|_| !evicted.is_empty())?).await.ok()?
            },
            usage(source.api().filter(|_| self.usage), &pods),
        );
        fn noted<T: Default>(result: Result<T, String>, incomplete: &mut Vec<String>) -> T {
            result.map_err(|why| incomplete.push(why)).unwrap_or_default()
        }
        incomplete.extend(usage.1);
        let volumes = room::by_claim(noted(volumes, &mut incomplete));
        let all: Vec<_> = target.nodes.iter().chain(&target.others).collect();
        let local_claims = |pod: &&Pod| {
            let node = target.nodes.iter().find(|node| node.name() == pod.spec.node_name);
            let is_local = |claim: &String| Some(volumes.get(claim)?.is_local(node?, &all));
            pod.claims().filter(|claim| is_local(claim) == Some(true)).collect::<Vec<_>>()
        };
        let waiting = match source.api() {
            Some(api) => api.waiting(target.reservation.as_ref()).await,
            None => Ok(Default::default()),
        };
        let mut context = Context {
            now: source.now(),
            reservation: target.reservation.clone(),
            reservations: target.reservations.clone(),
            protect: self.protect,
            owner_keys: self.owner_keys,
            namespaces: noted(namespaces, &mut incomplete).into_iter().collect(),
            notebooks: noted(notebooks, &mut incomplete),
            local_claims: stored.iter().flat_map(local_claims).collect(),
            resource_claims: noted(claims, &mut incomplete),
            budgets: noted(budgets, &mut incomplete),
            // They only add to a finding that needs the same consent.
            jobs: jobs.unwrap_or_default(),
            selector: self.selector,
            waiting: noted(
                waiting.map_err(|error| format!("Pending pods: {error}")),
                &mut incomplete,
            ),
            workers: noted(workers, &mut incomplete),
            webhook: webhook.map(|configuration| configuration.exemptions()),
            usage: usage.0,
            unschedulable: Default::default(),
            incomplete,
        };
        context.unschedulable =
            room::unschedulable(source, target, &context, &volumes, &evicted, loads).await;
        context.report(&target.nodes, residents)
    }
}

/// The Notebooks and Workspaces of `pods`, by kind and `namespace/name`.
async fn notebooks(
    source: &Source,
    pods: &[&Pod],
) -> Result<HashMap<(&'static str, String), Named>, String> {
    let mut found = HashMap::new();
    for (kind, name) in [(Kind::NOTEBOOK, "Notebook"), (Kind::WORKSPACE, "Workspace")] {
        let is_own = |pod: &&Pod| notebook_of(pod).is_some_and(|(own, _)| own == name);
        let own: Vec<_> = pods.iter().copied().filter(is_own).collect();
        let listed = beside::<Named>(source, kind.all(), &own).await?;
        found.extend(listed.into_iter().map(|each| ((name, each.meta.path()), each)));
    }
    Ok(found)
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
        let working = || workers.iter().filter(|worker| !worker.is_finished());
        let count = |leader| working().filter(|it| signature.works_for(it, leader)).count();
        counts.extend(leaders.into_iter().map(|leader| (leader.meta.uid.clone(), count(leader))));
    }
    Ok(counts)
}
