//! Brings reservations by amount up to their amounts, from one fresh read.

use crate::{
    Api, CONCURRENCY, Error, Kind,
    observe::{Depth, Freshness, Inquiry, Source, residents},
    store::{self, Unwritten},
};
use futures::{StreamExt, stream};
use reserve_model::{
    allocate::{self, Order, Presence, Settlement, Target, conflicts, nodes_to_examine, rank},
    k8s::{Namespaces, Node, Pod},
    pods::{Role, role},
    reservation::{MEMBERS, Reservation, Reservations},
    timeline::Inventory,
};
use serde_json::json;
use std::collections::{HashMap, HashSet};

/// What has been decided, and not written yet.
pub struct Decision {
    pub settlements: Vec<Settlement>,
    /// What could not be read. A node whose pods are unknown is neither taken nor given up.
    pub unread: Vec<String>,
    nodes: Vec<Node>,
    /// Fenced before the read.
    api: Api,
}

/// The nodes that were examined.
struct Examined {
    best_first: Vec<String>,
    /// By node, the pods that are no DaemonSet's. A node is absent if they are unknown.
    pods: HashMap<String, Vec<Pod>>,
    namespaces: Namespaces,
    unread: Vec<String>,
}

pub async fn decide(api: &Api, orders: &[Order]) -> Result<Decision, Error> {
    let api = api.fenced();
    let nodes = api.nodes().await?;
    let reservations = api.reservations().await?;
    let inventory = Inventory::new(&nodes, &reservations, api.second());
    let target = Target {
        // With one order, the pods that it admits are no disruption.
        reservation: if let [only] = orders { reservations.get(&only.name).cloned() } else { None },
        reservations: reservations.clone(),
        ..Target::default()
    };
    let target = target.split(nodes.clone(), &nodes_to_examine(orders, &inventory));
    let examined = examine(&api, target, &reservations).await?;
    let best_first: Vec<_> = examined.best_first.iter().map(String::as_str).collect();
    let presence = |reservation: &Reservation, node: &str| examined.presence(reservation, node);
    let settlements = allocate::settle(orders, inventory, &best_first, presence);
    Ok(Decision { settlements, unread: examined.unread, nodes, api })
}

/// Those of `names` that can be chosen, the least disruptive first. It is only a preference, so
/// what cannot be read gives none.
pub async fn least_disruptive(
    api: &Api,
    nodes: &[Node],
    names: Vec<String>,
    reservations: &Reservations,
) -> Vec<String> {
    if names.is_empty() {
        return names;
    }
    let target = Target { reservations: reservations.clone(), ..Target::default() };
    let target = target.split(nodes.to_vec(), &names.into_iter().collect());
    examine(api, target, reservations).await.map(|it| it.best_first).unwrap_or_default()
}

async fn examine(
    api: &Api,
    target: Target,
    reservations: &Reservations,
) -> Result<Examined, Error> {
    let source = Source::Live(api.clone());
    let namespaces = api.namespaces_for(reservations).await?;
    let mut unread = Vec::new();
    let residents = residents(&source, &target, Freshness::Exact, &mut unread).await;
    let mut pods = HashMap::new();
    for node in &target.nodes {
        let Some(on_node) = residents.on(node.name()) else { continue };
        pods.insert(node.name().into(), on_node.iter().cloned().map(Pod::essentials).collect());
    }
    let report = Inquiry::at(Depth::Loss).examine(&source, &target, residents, Vec::new()).await;
    let ranked = rank(&target.nodes, &report, &[]).into_iter().filter(|node| node.can_be_chosen());
    Ok(Examined { best_first: ranked.map(|node| node.name).collect(), pods, namespaces, unread })
}

impl Examined {
    fn presence(&self, reservation: &Reservation, node: &str) -> Option<Presence> {
        let pods = self.pods.get(node)?;
        let has = |wanted| {
            pods.iter().any(|pod| role(pod, reservation.readable(), &self.namespaces) == wanted)
        };
        Some(Presence { strangers: has(Role::Stranger), admitted: has(Role::Admitted) })
    }
}

impl Decision {
    /// Writes the members. The results are in the order of the settlements.
    ///
    /// Of this and someone who books the same node at the same moment, at least one sees the other
    /// afterwards, and takes its own write back.
    pub async fn write(&self) -> Vec<Result<(), Unwritten>> {
        let writes: Vec<_> = self.settlements.iter().map(|it| self.write_status(it)).collect();
        let written: Vec<_> = stream::iter(writes).buffered(CONCURRENCY / 2).collect().await;
        let clashes = self.clashes().await;
        let outcomes = self.settlements.iter().zip(written);
        let confirmations: Vec<_> = outcomes
            .map(|(settlement, written)| self.confirm(settlement, written, &clashes))
            .collect();
        stream::iter(confirmations).buffered(CONCURRENCY / 2).collect().await
    }

    /// Completes the write of `settlement`, or takes it back if it is among the `clashes`.
    async fn confirm(
        &self,
        settlement: &Settlement,
        written: Result<(), Unwritten>,
        clashes: &Result<HashSet<&str>, Error>,
    ) -> Result<(), Unwritten> {
        written?;
        let clashes = clashes.as_ref().map_err(Error::clone)?;
        if !clashes.contains(settlement.stored.name()) {
            return self.write_annotation(settlement).await;
        }
        let old_members = |_| json!({"members": settlement.stored.members});
        store::update_status(&self.api, &settlement.settled(), old_members).await?;
        Err(Error::Contended.into())
    }

    async fn write_status(
        &self,
        Settlement { stored, members, .. }: &Settlement,
    ) -> Result<(), Unwritten> {
        if stored.status.members == *members {
            return Ok(());
        }
        store::update_status(&self.api, stored, |_| json!({"members": members})).await
    }

    /// The names of the settled reservations that share a new node with one that is stored now.
    async fn clashes(&self) -> Result<HashSet<&str>, Error> {
        if self.settlements.iter().all(|settlement| settlement.change.is_none()) {
            return Ok(HashSet::new());
        }
        let reservations = self.api.reservations().await?;
        let inventory = Inventory::new(&self.nodes, &reservations, self.api.second());
        let clashes =
            |it: &&Settlement| !conflicts(&it.settled(), Some(&it.stored), &inventory).is_empty();
        Ok(self.settlements.iter().filter(clashes).map(|it| it.stored.name()).collect())
    }

    async fn write_annotation(
        &self,
        Settlement { stored, members, .. }: &Settlement,
    ) -> Result<(), Unwritten> {
        let members = members.join(",");
        if stored.meta.annotations.get(MEMBERS).unwrap_or_default() == members {
            return Ok(());
        }
        let patch =
            json!({"metadata": {"uid": stored.meta.uid, "annotations": {MEMBERS: members}}});
        Ok(self.api.patch(&Kind::RESERVATION.named(stored.name()), &patch).await?)
    }
}
