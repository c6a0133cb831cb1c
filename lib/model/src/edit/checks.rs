//! The checks before any write: what is refused, what needs `--accept-risk`, and what is only warned of.

use crate::{
    allocate::conflicts,
    hold::{self, Change, Obstacle},
    k8s::{Controller, Lifetime, Named, Node, PersistentVolume, Pod, Resources, Toleration},
    pods::{ShutOut, stranded},
    reservation::{Mode, Reservation, Reservations, Risk, Spec, installation::Configuration},
    text,
};
use jiff::Timestamp;
use serde::Serialize;
use std::collections::{BTreeMap, HashMap, HashSet};

/// The cluster autoscaler leaves taints with this prefix out of its model of a pool.
const STATUS_TAINT: &str = "status-taint.cluster-autoscaler.kubernetes.io/";

/// The cluster as it is. An `Err` says what could not be read.
#[derive(Debug)]
pub struct ClusterSnapshot<'a> {
    pub nodes: &'a [Node],
    pub reservations: &'a Reservations,
    pub daemon_sets: Result<Vec<Controller>, String>,
    pub webhook: Result<Option<Configuration>, String>,
    /// Whether a controller holds its Lease.
    pub controller: Result<bool, String>,
    pub now: Timestamp,
    /// The rest serves only warnings, and is left out where it cannot be read.
    pub namespaces: Option<HashMap<String, Named>>,
    /// Deployments and the like, each with its kind.
    pub workloads: Vec<(&'static str, Controller)>,
    /// On the reservation's nodes.
    pub pods: Vec<Pod>,
    /// By the `namespace/name` of their claims.
    pub volumes: HashMap<String, PersistentVolume>,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Concern {
    /// What `--accept-risk` takes in order to go ahead. Without one, nothing overrides a refusal.
    pub risk: Option<Risk>,
    pub message: String,
}

/// Nodes that an ordinary pod can be scheduled on, and what they offer.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Capacity {
    pub nodes: usize,
    pub cpu_millicores: i64,
    pub memory_bytes: i64,
    pub gpus: i64,
}

#[derive(Debug, Default)]
pub struct Assessment {
    /// What happens to each node, now or at the start time.
    pub changes: Vec<Change>,
    /// The reservation's nodes that exist.
    pub members: Vec<String>,
    pub refusals: Vec<Concern>,
    pub warnings: Vec<String>,
    pub open_before: Capacity,
    pub open_after: Capacity,
    /// The nodes that are open without this change.
    open: Vec<String>,
}

impl Capacity {
    fn of<'a>(nodes: impl Iterator<Item = &'a Node>) -> Self {
        let (mut sum, mut gpus) = (Resources::default(), 0i64);
        let add = |node: &&Node| {
            sum.add(&node.status.allocatable);
            gpus = gpus.saturating_add(node.status.allocatable.gpus());
        };
        let nodes = nodes.inspect(add).count();
        Self { nodes, cpu_millicores: sum.millicores(), memory_bytes: sum.memory_bytes(), gpus }
    }
}

impl<'a> ClusterSnapshot<'a> {
    /// A cluster with nothing else in it.
    pub fn new(nodes: &'a [Node], reservations: &'a Reservations, now: Timestamp) -> Self {
        let (daemon_sets, webhook, controller) = (Ok(Vec::new()), Ok(None), Ok(false));
        let (namespaces, workloads, pods, volumes) = Default::default();
        Self {
            nodes,
            reservations,
            daemon_sets,
            webhook,
            controller,
            now,
            namespaces,
            workloads,
            pods,
            volumes,
        }
    }

    pub fn namespace(&self, name: &str) -> Option<&Named> {
        self.namespaces.as_ref()?.get(name)
    }

    /// What storing `spec` under `name` would do.
    pub fn assess(&self, name: &str, spec: &Spec) -> Assessment {
        let stored = self.reservations.get(name);
        let old = stored.and_then(|stored| stored.spec.as_ref().ok());
        let mut edited = stored.cloned().unwrap_or_else(|| Reservation::unstored(name, spec));
        edited.meta.creation_timestamp.get_or_insert(self.now);
        edited.spec = Ok(spec.clone());
        let (reservations, at) =
            (self.reservations.with(name, Some(edited)), spec.first_moment(self.now));
        let is_member = |reservations: &Reservations, node: &Node| {
            reservations.selecting(node).any(|(each, _)| each.name() == name)
        };
        let members: Vec<_> =
            self.nodes.iter().filter(|node| is_member(&reservations, node)).collect();
        let plans: Vec<_> =
            members.iter().map(|node| hold::plan(node, &reservations, at)).collect();
        let pairs: Vec<_> =
            members.iter().copied().zip(plans.iter().map(|plan| &plan.node)).collect();

        let mut review = Review { name, spec, result: Assessment::default() };
        review.result.members = members.iter().map(|node| node.name().into()).collect();
        review.result.changes =
            pairs.iter().filter_map(|(before, after)| Change::between(before, after)).collect();
        let conflicts = conflicts(name, spec, old, self.nodes, self.reservations, self.now);
        // Only what this command adds is weighed, so that editing a reason is never refused.
        let is_new = |node: &&Node| !is_member(self.reservations, node);
        review.obstacles(&members, &plans, conflicts, &is_new);

        let taken = |reservations: &Reservations, node: &Node| {
            reservations
                .selecting(node)
                .any(|(_, each)| each.overlaps(spec, self.now) && !each.spares(node))
        };
        let others = self.reservations.with(name, None);
        let open = |node: &&Node| {
            let freed =
                (!hold::traces(node).is_empty()).then(|| hold::plan(node, &others, at).node);
            freed.as_ref().unwrap_or(node).is_open() && !taken(self.reservations, node)
        };
        let open: Vec<_> = self.nodes.iter().filter(open).collect();
        review.result.open = open.iter().map(|node| node.name().into()).collect();
        review.result.open_before = Capacity::of(open.iter().copied());
        review.result.open_after =
            Capacity::of(open.iter().copied().filter(|node| !taken(&reservations, node)));
        if review.result.open_after.nodes == 0 && !open.is_empty() {
            review.risk(
                Risk::LastNode,
                "No open node would remain, so ordinary pods could run nowhere. Leave a node out."
                    .into(),
            );
        }

        review.daemon_sets(&self.daemon_sets, &pairs);
        review.times(old, &self.controller, self.now);
        review.webhook(&self.webhook, &self.controller);
        review.platform(&pairs, stored);
        review.taints(&pairs, old, self.nodes);

        let taken: Vec<_> = pairs.iter().copied().filter(|(node, _)| is_new(node)).collect();
        // Without the webhook, a helper that goes through the scheduler is still kept off by the taint.
        let exemptions = self
            .webhook
            .as_ref()
            .ok()
            .and_then(Option::as_ref)
            .map(Configuration::exemptions)
            .unwrap_or_default();
        let namespaces = self.namespaces.iter().flat_map(HashMap::values);
        let helpers = ShutOut::of(name, spec, namespaces, &exemptions);
        let warnings = &mut review.result.warnings;
        warnings.extend(self.pinned(name, spec, &taken));
        warnings.extend(helpers.map(|helpers| format!("{helpers} {}", helpers.remedy())));
        warnings.extend(self.missing_namespaces(old, spec));
        warnings.extend(old.into_iter().flat_map(|old| self.losses(old, spec)));
        review.result
    }
}

struct Review<'a> {
    name: &'a str,
    spec: &'a Spec,
    result: Assessment,
}

impl Review<'_> {
    fn refuse(&mut self, message: String) {
        self.result.refusals.push(Concern { risk: None, message });
    }

    fn risk(&mut self, risk: Risk, message: String) {
        if self.spec.accepted_risks.contains(&risk) {
            self.warn(format!("{message} (Accepted as {risk}.)"));
        } else {
            self.result.refusals.push(Concern { risk: Some(risk), message });
        }
    }

    fn warn(&mut self, message: String) {
        self.result.warnings.push(message);
    }

    fn obstacles(
        &mut self,
        members: &[&Node],
        plans: &[hold::Plan],
        conflicts: Vec<String>,
        is_new: &dyn Fn(&&Node) -> bool,
    ) {
        let contested = !conflicts.is_empty();
        conflicts.into_iter().for_each(|message| self.refuse(message));
        let mut blocked: BTreeMap<String, Vec<&str>> = BTreeMap::new();
        for (node, plan) in members.iter().zip(plans) {
            for obstacle in plan.obstacles.iter().filter(|obstacle| obstacle.concerns(self.name)) {
                let message = match obstacle {
                    Obstacle::ControlPlane { .. } => continue,
                    Obstacle::Dedicated { .. } if contested => continue,
                    Obstacle::Dedicated { .. } => {
                        format!(
                            "{obstacle}. Take it out of one of the two with `kubectl reserve release`"
                        )
                    }
                    Obstacle::Taint { .. } => {
                        format!("{obstacle}. Remove it, or choose another key with --taint")
                    }
                    _ => obstacle.to_string(),
                };
                blocked.entry(message).or_default().push(node.name());
            }
        }
        blocked.into_iter().for_each(|(message, nodes)| {
            self.refuse(format!("On {}: {message}.", text::some(nodes, 5)))
        });
        let control_plane =
            members.iter().copied().filter(is_new).filter(|node| node.is_control_plane());
        match text::some(control_plane.map(Node::name), 5) {
            nodes if nodes.is_empty() => {}
            nodes => self.risk(Risk::ControlPlane, format!("The control plane runs on {nodes}. Leave it out; in a selector, add !node-role.kubernetes.io/control-plane.")),
        }
    }

    fn daemon_sets(
        &mut self,
        daemon_sets: &Result<Vec<Controller>, String>,
        pairs: &[(&Node, &Node)],
    ) {
        match daemon_sets {
            Err(why)
                if pairs.iter().any(|(before, after)| before.spec.taints != after.spec.taints) =>
            {
                self.risk(Risk::StrandsDaemonSet, format!("The taint may strand a driver or a network plugin, and that could not be checked: {why}."));
            }
            Err(_) => {}
            Ok(daemon_sets) => {
                let (vital, others): (Vec<_>, Vec<_>) =
                    stranded(daemon_sets, pairs).into_iter().partition(|each| each.role.is_some());
                vital
                    .into_iter()
                    .for_each(|each| self.risk(Risk::StrandsDaemonSet, each.to_string()));
                match &others[..] {
                    [] => {}
                    [only] => self.warn(only.to_string()),
                    [first, ..] => self.warn(format!(
                        "{} DaemonSets could not restart on these nodes: {}. Add the toleration {} to those that should.",
                        others.len(),
                        text::some(others.iter().map(|each| &each.daemon_set), 5),
                        text::join(&first.tolerations, " and "),
                    )),
                }
            }
        }
    }

    fn times(&mut self, stored: Option<&Spec>, controller: &Result<bool, String>, now: Timestamp) {
        let spec = self.spec;
        let new_start =
            !spec.has_started(now) && stored.is_none_or(|old| old.start_time != spec.start_time);
        let new_end =
            spec.end_time.is_some() && stored.is_none_or(|old| old.end_time != spec.end_time);
        if (new_start || new_end) && *controller != Ok(true) {
            let state = controller.as_ref().map_or_else(
                |why| format!("No controller could be seen ({why})"),
                |_| "No controller is running".into(),
            );
            let what = if new_start { "start" } else { "end" };
            self.risk(Risk::NoController, format!("{state}, so nothing would act on the {what} time. Install the webhook, or run `kubectl reserve sync` at that time."));
        }
        if spec.has_ended(now) {
            self.warn("The reservation has ended, so it holds no node. Give it a later --end, or release it.".into());
        }
        if new_end && spec.mode == Mode::Closed {
            self.risk(Risk::Reopens, "At its end the nodes reopen, whatever is being done to them. For a deadline that changes nothing, use --empty-by.".into());
        }
    }

    fn webhook(
        &mut self,
        webhook: &Result<Option<Configuration>, String>,
        controller: &Result<bool, String>,
    ) {
        let taints = self.spec.barrier(self.name);
        match webhook {
            _ if self.spec.mode == Mode::Closed => {}
            Err(why) => self.warn(format!("Could not tell whether the webhook is installed: {why}.")),
            Ok(None) => self.warn(format!(
                "The webhook is not installed, so no pod gets its toleration and no stranger is kept off. Install it, or add {} to the pods by hand.",
                text::join(taints.iter().map(Toleration::of), " and ")
            )),
            Ok(Some(configuration)) => {
                self.result.warnings.extend(configuration.unguarded(&taints));
                let exemptions = configuration.exemptions();
                let exempt = self.spec.admit.iter().flat_map(|rule| &rule.namespaces).filter(|name| exemptions.covers(name));
                match text::join(exempt, ", ") {
                    names if names.is_empty() => {}
                    names => self.warn(format!("The webhook leaves pods in {names} alone, so they get no toleration. Add it by hand.")),
                }
                if *controller == Ok(false) {
                    self.warn("The webhook is installed and does not seem to be running. Run `kubectl reserve doctor`.".into());
                }
            }
        }
    }

    fn taints(&mut self, pairs: &[(&Node, &Node)], old: Option<&Spec>, nodes: &[Node]) {
        let (name, spec) = (self.name, self.spec);
        let own = spec.barrier(name);
        for taint in
            spec.taints.iter().filter(|taint| old.is_none_or(|old| !old.taints.contains(taint)))
        {
            let mut found =
                nodes.iter().filter(|node| node.has_taint(taint) && hold::traces(node).is_empty());
            if let Some(node) = found.next().filter(|_| taint.tells_of_a_state()) {
                self.refuse(format!("The taint {taint} on {} is another tool's passing mark. Admitted pods would land on nodes under maintenance, and it would be put back afterwards. Leave out --taint, or choose another key.", node.name()));
            }
        }
        let mut others: BTreeMap<_, Vec<&str>> = BTreeMap::new();
        for (_, node) in pairs.iter().filter(|_| spec.mode == Mode::Dedicated) {
            for taint in hold::untolerated(node, &own) {
                others
                    .entry((taint.to_string(), node.lifetime(&taint)))
                    .or_default()
                    .push(node.name());
            }
        }
        for ((taint, lifetime), nodes) in others {
            let advice = match lifetime {
                Lifetime::Lasting => {
                    "To have that toleration added too, name both taints with --taint."
                }
                Lifetime::Doubtful => {
                    "It may be another tool's passing mark, so it is not adopted. If it is the pool's own, name it with --taint."
                }
                Lifetime::Passing => {
                    "It tells of maintenance or the like, so it is not adopted, and goes when that is over."
                }
            };
            self.warn(format!("The taint {taint} also keeps admitted pods off {}, unless they tolerate it themselves. {advice}", text::some(nodes, 3)));
        }
        // The cluster autoscaler models a pool on one of its nodes. Karpenter does not.
        let added = |(before, after): &(&Node, &Node)| {
            after
                .spec
                .taints
                .iter()
                .find(|taint| !before.has_taint(taint) && !taint.key.starts_with(STATUS_TAINT))
                .cloned()
        };
        let members: HashSet<_> = pairs.iter().map(|(node, _)| node.name()).collect();
        let is_part = |pool: &str| {
            spec.nodes.selector.is_none()
                || nodes
                    .iter()
                    .any(|node| node.pool() == Some(pool) && !members.contains(node.name()))
        };
        let mut pools = pairs
            .iter()
            .filter(|(node, _)| !node.meta.labels.has("karpenter.sh/nodepool"))
            .filter_map(|pair| Some((pair.0.pool()?, added(pair)?)));
        let mut seen = HashSet::new();
        if let Some((pool, taint)) = pools.find(|(pool, _)| seen.insert(*pool) && is_part(pool)) {
            let otherwise = match spec.mode {
                Mode::Dedicated => format!("use --taint {STATUS_TAINT}reserved={name}:NoSchedule"),
                Mode::Closed => "use `kubectl reserve cordon`".into(),
            };
            self.warn(format!("The cluster autoscaler may copy this taint into its model of the pool {pool}, and then stop growing it for other pods. Run it with --status-taint={}; where you cannot, {otherwise}.", taint.key));
        }
    }

    fn platform(&mut self, pairs: &[(&Node, &Node)], stored: Option<&Reservation>) {
        let spec = self.spec;
        let those = |test: &dyn Fn(&Node, &Node) -> bool| {
            let nodes = text::some(
                pairs
                    .iter()
                    .filter(|(before, after)| test(before, after))
                    .map(|(node, _)| node.name()),
                3,
            );
            (!nodes.is_empty()).then_some(nodes)
        };
        if let Some(nodes) = those(&|before, after| {
            before.has_machine_config() && after.spec.unschedulable && !before.spec.unschedulable
        }) {
            self.warn(format!("OpenShift counts a cordoned node as unavailable, so cordoning {nodes} stalls updates of the whole machine config pool. `kubectl reserve taint {} --close` does not.", self.name));
        }
        if let Some(nodes) = those(&|before, after| {
            spec.nodes.selector.is_none() && before.pool().is_some() && before != after
        }) {
            self.warn(format!("An autoscaler may manage {nodes}. They get its do-not-remove annotations, but a pool upgrade or expiry still replaces them under new names. To follow a pool, use `taint -l`."));
        }
        if let Some(tool) = stored
            .filter(|stored| stored.spec.as_ref() != Ok(spec))
            .and_then(Reservation::tracked_by)
        {
            self.warn(format!("{tool} tracks this reservation, and may undo the change. Make it at its source; `--dry-run -o yaml` prints the object."));
        }
    }
}

impl Assessment {
    /// The open nodes whose pods must be read in order to tell whether enough room is left: none for
    /// a small change, and an even sample of a large cluster.
    pub fn room_sample(&self) -> Vec<&str> {
        const SAMPLE: usize = 24;
        let (before, after) = (&self.open_before, &self.open_after);
        let shrinks = |before: i64, after: i64| (after as f64) < before as f64 * 0.95;
        let matters = after.nodes > 0
            && (shrinks(before.cpu_millicores, after.cpu_millicores)
                || shrinks(before.memory_bytes, after.memory_bytes));
        let step = self.open.len().div_ceil(SAMPLE).max(1);
        self.open.iter().step_by(step).map(String::as_str).filter(|_| matters).collect()
    }

    /// Warns if the pods now on open nodes would nearly fill the nodes that stay open. `sample` has the
    /// pods of some of the former, by node, and `admits` tells which may stay where they are.
    pub fn weigh_room(&mut self, sample: &[Vec<Pod>], admits: impl Fn(&Pod) -> bool) {
        let (mut movable, mut fixed) = (Resources::default(), Resources::default());
        let stays = |pod: &Pod| self.members.contains(&pod.spec.node_name) && admits(pod);
        for pod in sample.iter().flatten().filter(|pod| !pod.is_finished()) {
            match () {
                _ if pod.is_bystander() => fixed.add(&pod.effective_requests()),
                _ if stays(pod) => {}
                _ => movable.add(&pod.effective_requests()),
            }
        }
        let share = |of: fn(&Resources) -> i64, room: i64| {
            let asked = of(&movable) as f64 * self.open_before.nodes as f64
                + of(&fixed) as f64 * self.open_after.nodes as f64;
            asked / sample.len().max(1) as f64 / room.max(1) as f64
        };
        let cpu = share(Resources::millicores, self.open_after.cpu_millicores);
        let memory = share(Resources::memory_bytes, self.open_after.memory_bytes);
        let (share, what) = if cpu >= memory { (cpu, "CPU") } else { (memory, "memory") };
        if share > 0.85 {
            self.warnings.push(format!(
                "Too little room is left: today's pods ask for about {:.0}% of the {what} on the {} that would stay open. Reserve fewer nodes, or add some.",
                share * 100.0,
                text::count(self.open_after.nodes, "node"),
            ));
        }
    }
}
