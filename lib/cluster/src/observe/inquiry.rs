//! Reads the pods of some nodes, and whatever their findings depend on. Each extra list is made only
//! if some pod needs it, and one that fails makes the report incomplete, never empty.

use super::{Freshness, Source, pods::residents, room, scratch};
use crate::{Kind, Query, installation, kueue};
use reserve_model::{
    allocate::Target,
    drain::Timetable,
    hold,
    k8s::{Named, PersistentVolume, Pod, Selector, Volume},
    pods::{
        Context, Gang, GangCensus, GangSize, JobSighting, Report, Residents, Waiting, notebook_of,
        stated_user,
    },
    reservation::{Rule, Workload, installation::Exemptions},
};
use serde::de::DeserializeOwned;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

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
    pub freshness: Freshness,
    /// Whether Kueue's jobs would be requeued in place of evicting their pods.
    pub requeues_jobs: bool,
}

/// Lists what `pods` need: nothing if there are none, and in one namespace if they share it.
async fn list_for<T: DeserializeOwned>(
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
        if self.depth >= Depth::Loss {
            incomplete.extend(unreadable_reservations(target));
        }
        let residents = residents(source, target, self.freshness, &mut incomplete).await;
        let mut report = self.examine(source, target, residents, incomplete).await;
        if let Some(reservation) = &target.reservation
            && let Some(timetable) = Timetable::of(reservation, report.observed_at)
        {
            timetable.annotate(&mut report, &target.nodes);
        }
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
        let need = self.needs(target, &residents, &pods);
        let objects = async {
            tokio::join!(
                list_for::<Named>(source, Kind::NAMESPACE.all(), &need.namespaces),
                list_for::<PersistentVolume>(source, Kind::VOLUME.all(), &need.volumes),
                list_for(source, Kind::CLAIM.all(), &need.resource_claims),
                list_for(source, Kind::BUDGET.all(), &need.aftermath),
                list_for(source, Kind::JOB.all(), &need.jobs),
            )
        };
        let (objects, notebooks, gangs, workers, webhook, usage) = tokio::join!(
            objects,
            notebooks(source, &need.notebooks),
            gang_sizes(source, &need.gangs),
            workers(source, &need.aftermath),
            webhook_exemptions(source, &need.aftermath),
            scratch::usage(source.api().filter(|_| self.usage), &pods),
        );
        let (namespaces, volumes, claims, budgets, jobs) = objects;
        let waiting = waiting(source, target).await;
        let sighting = or_noted(self.sight_jobs(source, &pods).await, &mut incomplete);
        incomplete.extend(usage.failures);
        let volumes = room::by_claim(or_noted(volumes, &mut incomplete));
        let mut context = Context {
            now: source.now(),
            reservation: target.reservation.clone(),
            reservations: target.reservations.clone(),
            protect: self.protect,
            owner_keys: self.owner_keys,
            namespaces: or_noted(namespaces, &mut incomplete).into_iter().collect(),
            notebooks: or_noted(notebooks, &mut incomplete),
            local_claims: local_claims(target, &need.volumes, &volumes),
            resource_claims: or_noted(claims, &mut incomplete),
            budgets: or_noted(budgets, &mut incomplete),
            // They only add to a finding that needs the same consent.
            jobs: jobs.unwrap_or_default(),
            gangs: or_noted(gangs, &mut incomplete),
            queued_jobs: HashMap::new(),
            selector: self.selector,
            waiting: or_noted(waiting, &mut incomplete),
            workers: or_noted(workers, &mut incomplete),
            webhook,
            usage: usage.bytes,
            unschedulable: HashSet::new(),
            incomplete,
        };
        context.requeue(&sighting.jobs_of(&pods), target.nodes.iter().chain(&target.others));
        context.unschedulable =
            room::unschedulable(source, target, &context, &volumes, &need.aftermath, loads).await;
        context.report(&target.nodes, residents)
    }

    async fn sight_jobs(&self, source: &Source, pods: &[&Pod]) -> Result<JobSighting, String> {
        let Some(api) = source.api().filter(|_| self.requeues_jobs) else {
            return Ok(JobSighting::default());
        };
        kueue::sight_jobs(api, pods).await.map_err(|error| format!("Kueue's jobs: {error}"))
    }

    fn needs<'a>(&self, target: &Target, residents: &'a Residents, pods: &[&'a Pod]) -> Needs<'a> {
        let from_depth = |depth: Depth, test: fn(&Pod) -> bool| -> Vec<&Pod> {
            pods.iter().copied().filter(|pod| self.depth >= depth && test(pod)).collect()
        };
        // A rule that reads a namespace's labels decides which pods block.
        let reads_labels = target.reservations.reads_namespace_labels();
        let namespace_depth = if reads_labels { Depth::Count } else { Depth::People };
        Needs {
            namespaces: from_depth(namespace_depth, |_| true),
            notebooks: from_depth(Depth::People, is_notebook_without_user),
            volumes: from_depth(Depth::Loss, |pod| pod.spec.volumes.iter().any(is_claimed)),
            resource_claims: if self.depth >= Depth::Loss { residents.claiming() } else { vec![] },
            jobs: from_depth(Depth::Loss, |pod| pod.meta.controller_of("batch", "Job").is_some()),
            gangs: from_depth(Depth::Loss, |pod| Gang::of(pod).is_some()),
            aftermath: from_depth(Depth::Aftermath, |_| true),
        }
    }
}

/// For each extra list, the pods that need it.
struct Needs<'a> {
    namespaces: Vec<&'a Pod>,
    notebooks: Vec<&'a Pod>,
    volumes: Vec<&'a Pod>,
    resource_claims: Vec<&'a Pod>,
    jobs: Vec<&'a Pod>,
    gangs: Vec<&'a Pod>,
    /// Budgets, workers, the webhook, and room elsewhere.
    aftermath: Vec<&'a Pod>,
}

fn is_notebook_without_user(pod: &Pod) -> bool {
    notebook_of(pod).is_some() && stated_user(pod).is_none()
}

fn is_claimed(volume: &Volume) -> bool {
    volume.persistent_volume_claim.is_some() || volume.ephemeral.is_some()
}

/// What was read, or else nothing, with the failure added to `incomplete`.
fn or_noted<T: Default>(result: Result<T, String>, incomplete: &mut Vec<String>) -> T {
    result.map_err(|why| incomplete.push(why)).unwrap_or_default()
}

fn unreadable_reservations(target: &Target) -> Vec<String> {
    let holders = |node| hold::unreadable_holders(node, &target.reservations);
    let names: BTreeSet<_> = target.nodes.iter().flat_map(holders).collect();
    let describe = |name| {
        format!("reservation {name}, which may protect pods: see `kubectl reserve status {name}`")
    };
    names.into_iter().map(describe).collect()
}

/// The `namespace/name` of each claim of `pods` whose volume cannot leave the pod's node.
fn local_claims(
    target: &Target,
    pods: &[&Pod],
    volumes: &HashMap<String, PersistentVolume>,
) -> HashSet<String> {
    let all_nodes: Vec<_> = target.nodes.iter().chain(&target.others).collect();
    let mut local = HashSet::new();
    for pod in pods {
        let node = target.nodes.iter().find(|node| node.name() == pod.spec.node_name);
        let Some(node) = node else { continue };
        let is_local =
            |claim: &String| volumes.get(claim).is_some_and(|it| it.is_local(node, &all_nodes));
        local.extend(pod.claims().filter(is_local));
    }
    local
}

async fn waiting(source: &Source, target: &Target) -> Result<Waiting, String> {
    let Some(api) = source.api() else { return Ok(Waiting::default()) };
    let waiting = api.waiting(target.reservation.as_ref()).await;
    waiting.map_err(|error| format!("Pending pods: {error}"))
}

/// `None` if no pod needs them, or if the webhook is not known to be installed.
async fn webhook_exemptions(source: &Source, pods: &[&Pod]) -> Option<Exemptions> {
    if pods.is_empty() {
        return None;
    }
    let configuration = installation::webhook(source.api()?).await.ok()??;
    Some(configuration.exemptions())
}

async fn gang_sizes(source: &Source, pods: &[&Pod]) -> Result<HashMap<Gang, GangSize>, String> {
    if let Some(api) = source.api() {
        return api.gang_sizes(pods).await.map_err(|error| format!("pod groups: {error}"));
    }
    let mut censuses = GangCensus::by_namespace(pods.iter().copied());
    for pod in list_for::<Pod>(source, Kind::POD.all(), pods).await? {
        if let Some(census) = censuses.get_mut(&pod.meta.namespace) {
            census.add(&pod);
        }
    }
    Ok(censuses.into_values().flat_map(GangCensus::sizes).collect())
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
        let listed = list_for::<Named>(source, kind.all(), &own).await?;
        found.extend(listed.into_iter().map(|each| ((name, each.meta.path()), each)));
    }
    Ok(found)
}

/// By each driver's or scheduler's UID, how many workers it has anywhere in the cluster.
async fn workers(source: &Source, pods: &[&Pod]) -> Result<HashMap<String, usize>, String> {
    // Leaders whose workers have the same labels share one list.
    let mut by_selector = BTreeMap::new();
    for &pod in pods {
        let Some((_, signature)) = Workload::leader(pod) else { continue };
        let (_, leaders) = by_selector.entry(signature.selector()).or_insert((signature, vec![]));
        leaders.push(pod);
    }
    let mut counts = HashMap::new();
    for (labels, (signature, leaders)) in by_selector {
        let workers: Vec<Pod> =
            list_for(source, Query { labels, ..Kind::POD.all() }, &leaders).await?;
        let working = || workers.iter().filter(|worker| !worker.is_finished());
        let count = |leader| working().filter(|it| signature.works_for(it, leader)).count();
        counts.extend(leaders.into_iter().map(|leader| (leader.meta.uid.clone(), count(leader))));
    }
    Ok(counts)
}
