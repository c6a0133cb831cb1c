//! Who is on the reserved nodes, by the watch of pods.

use super::whole_second;
use crate::{
    k8s::{ClaimsByPod, KubeSchedulers, Namespaces, Node, Pod},
    pods::{Occupants, Role, role_with},
    reservation::{Reservation, Reservations, Spec, labelled_holders},
};
use jiff::Timestamp;
use std::{
    collections::{BTreeMap, HashMap, HashSet},
    sync::Arc,
};

/// How the watch of pods is doing.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum PodWatch {
    #[default]
    Working,
    Failing,
    /// It has been failing for so long that this is no hiccup.
    Down,
}

/// What a census is taken from.
pub struct Sighting<'a> {
    pub nodes: &'a [Arc<Node>],
    pub reservations: &'a Reservations,
    pub namespaces: &'a Namespaces,
    pub schedulers: &'a KubeSchedulers,
    /// By node, for those whose pods are known. Under the empty name are the pods that have none.
    pub pods: &'a HashMap<&'a str, Vec<&'a Pod>>,
    /// `None` while the ResourceClaims are not known.
    pub claims: Option<&'a ClaimsByPod<'a>>,
    pub watch: PodWatch,
}

/// The pods of every reservation's nodes, at one moment.
#[derive(Debug, Default)]
pub struct Census {
    /// By reservation. One that has not changed is the same allocation as in the census before.
    pub occupants: BTreeMap<String, Arc<Occupants>>,
    /// By UID, the `namespace/name` of each pod that blocks a reservation which has a deadline.
    pub paths: HashMap<String, String>,
    /// The reservations with a noShowTime for which an admitted pod waits. `None` while the pods
    /// that have no node are not known.
    pub awaited: Option<HashSet<String>>,
    pub watch: PodWatch,
    /// `None` for the empty one that a new leader begins with.
    pub taken_at: Option<Timestamp>,
}

impl Census {
    /// The nodes whose pods matter, now or to a later window. The empty name stands for no node.
    pub fn nodes_to_watch(
        nodes: &[Arc<Node>],
        reservations: &Reservations,
        now: Timestamp,
    ) -> HashSet<String> {
        let matters =
            |node: &&Arc<Node>| Occupants::concerned(reservations, node, now).next().is_some();
        let mut wanted: HashSet<_> =
            nodes.iter().filter(matters).map(|it| it.name().to_string()).collect();
        let needs_pending = |spec: &Spec| !spec.lend.is_empty() || spec.no_show_time().is_some();
        if reservations.specs().any(|(_, spec)| needs_pending(spec) && !spec.has_ended(now)) {
            wanted.insert(String::new());
        }
        wanted
    }

    /// The census that follows this one.
    pub fn next(&self, seen: &Sighting, now: Timestamp) -> Self {
        let now = whole_second(now);
        let pods_on = |node: &str| seen.pods.get(node).map(Vec::as_slice);
        let nodes = seen.nodes.iter().map(Arc::as_ref);
        let counted = worth_counting(seen, now);
        let mut counted =
            Occupants::of_all(&counted, nodes, pods_on, seen.namespaces, seen.schedulers, now);
        let mut next = Self { watch: seen.watch, taken_at: Some(now), ..Self::default() };
        next.awaited = pods_on("").map(|pending| awaited(pending, seen, now));
        for reservation in seen.reservations.iter() {
            let empty = || Occupants { reservation: reservation.clone(), nodes: BTreeMap::new() };
            let mut occupants = counted.remove(reservation.name()).unwrap_or_else(empty);
            add_claimed_gpus(&mut occupants, seen);
            if has_deadline(reservation) {
                next.add_paths(&occupants, seen);
            }
            let unchanged = self.occupants.get(reservation.name()).filter(|before| {
                Arc::ptr_eq(&before.reservation, reservation) && before.nodes == occupants.nodes
            });
            next.occupants
                .insert(reservation.name().into(), unchanged.cloned().unwrap_or(occupants.into()));
        }
        next
    }

    /// Whether the pods of every node that matters are known.
    pub fn is_complete(&self) -> bool {
        let mut nodes = self.occupants.values().flat_map(|occupants| occupants.nodes.values());
        self.taken_at.is_some() && nodes.all(|on| on.known)
    }

    fn add_paths(&mut self, occupants: &Occupants, seen: &Sighting) {
        for (node, on) in &occupants.nodes {
            let pods = seen.pods.get(node.as_str()).into_iter().flatten();
            let blocking = pods.filter(|pod| on.blocking.binary_search(&pod.meta.uid).is_ok());
            self.paths.extend(blocking.map(|pod| (pod.meta.uid.clone(), pod.meta.path())));
        }
    }

    /// The `namespace/name` of each pod that blocks `reservation`, if it has a deadline.
    pub fn blocking_paths(&self, reservation: &str) -> Vec<String> {
        let nodes = self.occupants.get(reservation).into_iter().flat_map(|it| it.nodes.values());
        nodes.flat_map(|on| &on.blocking).filter_map(|uid| self.paths.get(uid).cloned()).collect()
    }
}

fn awaited(pending: &[&Pod], seen: &Sighting, now: Timestamp) -> HashSet<String> {
    let is_awaited = |spec: &Spec| {
        spec.no_show_time().is_some()
            && spec.is_open(now)
            && pending.iter().any(|pod| spec.admits(pod, seen.namespaces).is_some())
    };
    let awaited = seen.reservations.specs().filter(|(_, spec)| is_awaited(spec));
    awaited.map(|(reservation, _)| reservation.name().into()).collect()
}

fn has_deadline(reservation: &Reservation) -> bool {
    reservation.readable().is_some_and(|spec| spec.is_timed() || spec.empty_by().is_some())
}

/// Hundreds of series may take turns on one pool. Who is there matters only to those whose turn it
/// is, and to a reservation by amount, which chooses its members by it.
fn worth_counting(seen: &Sighting, now: Timestamp) -> Reservations {
    let holders: HashSet<_> = seen.nodes.iter().flat_map(|node| labelled_holders(node)).collect();
    let matters = |each: &&Arc<Reservation>| {
        each.is_by_amount()
            || holders.contains(each.name())
            || !each.status.told.is_empty()
            || each.readable().is_some_and(|spec| spec.in_force(now))
    };
    seen.reservations.iter().filter(matters).cloned().collect()
}

/// On a node whose GPUs are offered through DRA, what pods use is in their claims.
fn add_claimed_gpus(occupants: &mut Occupants, seen: &Sighting) {
    let spec = occupants.reservation.readable();
    for (name, on) in &mut occupants.nodes {
        let Ok(position) = seen.nodes.binary_search_by(|node| node.name().cmp(name)) else {
            continue;
        };
        let node = &*seen.nodes[position];
        if node.dra.offer().is_none() {
            continue;
        }
        let Some(claims) = seen.claims else {
            on.has_unknown_claims = true;
            continue;
        };
        let pods = seen.pods.get(name.as_str()).into_iter().flatten().copied();
        let running = pods.filter(|pod| pod.status.phase == "Running");
        let admitted = running
            .filter(|pod| role_with(pod, spec, seen.namespaces, seen.schedulers) == Role::Admitted);
        // A borrower cannot have a claim. A pod that requests GPUs too has been counted by that:
        // its claim is then how the request is met.
        let uncounted = admitted.filter(|pod| pod.effective_requests().gpus() == 0);
        on.used.gpus = on.used.gpus.saturating_add(claims.gpus_of(uncounted, node));
    }
}
