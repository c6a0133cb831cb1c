//! The checks before any write: what is refused, what needs `--accept-risk`, and what is only warned of.

use super::{Capacity, review::Review};
use crate::{
    allocate::conflicts,
    hold::{self, Change},
    k8s::{Controller, Namespaces, Node, PersistentVolume, Pod},
    pods::ShutOut,
    reservation::{
        Reservation, Reservations, Risk, Spec,
        installation::{Configuration, Exemptions},
        labelled_holders,
    },
};
use jiff::Timestamp;
use serde::Serialize;
use std::collections::{HashMap, HashSet};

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
    pub namespaces: Namespaces,
    /// Deployments and the like, each with its kind.
    pub workloads: Vec<(&'static str, Controller)>,
    /// On the reservation's nodes; and those that have none, if it lends less than it did.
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
    pub(super) open: Vec<String>,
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

    /// Whom the webhook leaves alone, if it is known to be installed.
    pub(super) fn exemptions(&self) -> Option<Exemptions> {
        Some(self.webhook.as_ref().ok()?.as_ref()?.exemptions())
    }

    /// What storing `spec` under `name` would do.
    pub fn assess(&self, name: &str, spec: &Spec) -> Assessment {
        let stored = self.reservations.get(name);
        let old = stored.and_then(|stored| stored.readable());
        let mut edited = stored.cloned().unwrap_or_else(|| Reservation::unstored(name, spec));
        edited.meta.creation_timestamp.get_or_insert(self.now);
        edited.spec = Ok(spec.clone());
        let (reservations, at) =
            (self.reservations.with(name, Some(edited)), spec.first_moment(self.now));
        let is_member = |reservations: &Reservations, node: &Node| reservations.selects(name, node);
        let members: Vec<_> =
            self.nodes.iter().filter(|node| is_member(&reservations, node)).collect();
        let plans: Vec<_> =
            members.iter().map(|node| hold::plan(node, &reservations, at)).collect();
        let pairs: Vec<_> =
            members.iter().copied().zip(plans.iter().map(|plan| &plan.node)).collect();

        let mut review = Review { name, spec, result: Assessment::default() };
        review.result.members = members.iter().map(|node| node.name().into()).collect();
        let others = self.reservations.with(name, None);
        // What other bookings will have done to a node by the start is not this one's doing.
        let change = |(node, after): &(&Node, &Node)| {
            let is_ahead = !spec.in_force(self.now) && !labelled_holders(node).any(|it| it == name);
            let then = is_ahead.then(|| hold::plan(node, &others, at).node);
            Change::between(then.as_ref().unwrap_or(node), after)
        };
        review.result.changes = pairs.iter().filter_map(change).collect();
        let conflicts = conflicts(name, spec, old, self.nodes, self.reservations, self.now);
        // Only what this command adds is weighed, so that editing a reason is never refused.
        let is_new = |node: &&Node| !is_member(self.reservations, node);
        review.obstacles(&members, &plans, conflicts, &is_new);

        let overlapping = self
            .reservations
            .specs()
            .filter(|(it, theirs)| it.name() == name || theirs.overlaps(spec, self.now));
        let overlapping: HashSet<_> =
            overlapping.map(|(each, _)| each.name()).chain([name]).collect();
        let taken = |reservations: &Reservations, node: &Node| {
            reservations.selecting(node).any(|(it, each)| {
                overlapping.contains(it.name()) && !each.has_ended(self.now) && !each.spares(node)
            })
        };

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
        let exemptions = self.exemptions().unwrap_or_default();

        let helpers = ShutOut::of(name, spec, &self.namespaces, &exemptions);
        let warnings = &mut review.result.warnings;
        warnings.extend(self.pinned(name, spec, &taken));
        warnings.extend(helpers.map(|helpers| format!("{helpers} {}", helpers.remedy())));
        warnings.extend(self.missing_namespaces(old, spec));
        warnings.extend(self.closures(name, old, spec, &members));
        warnings.extend(old.into_iter().flat_map(|old| self.losses(name, old, spec)));
        review.result
    }
}
