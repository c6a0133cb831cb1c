//! Decides the members of several reservations by amount from one look at the cluster.

use super::{MemberSet, Moment, Presence, exchange_chance, replace::BRIEF_PATIENCE};
use crate::{
    k8s::Node,
    reservation::{NodeFault, Reservation, Reservations, later},
    timeline::{FaultyNode, Inventory},
};
use std::{collections::HashSet, sync::Arc};

/// How many free nodes are ranked, beside as many as are needed.
const CANDIDATES: usize = 128;

/// A reservation whose members are to be decided.
#[derive(Debug, Clone, PartialEq)]
pub struct Order {
    pub name: String,
    pub moment: Moment,
    /// Since when its members' faults have lasted.
    pub faults: Vec<NodeFault>,
}

/// What has been decided for one reservation.
#[derive(Debug, Clone)]
pub struct Settlement {
    /// As it was read.
    pub stored: Arc<Reservation>,
    pub members: Vec<String>,
    /// For a person. `None` if the members stay as they are.
    pub change: Option<String>,
}

impl Settlement {
    /// The reservation with its new members.
    pub fn settled(&self) -> Reservation {
        Reservation { members: self.members.clone(), ..Reservation::clone(&self.stored) }
    }
}

impl Order {
    /// Whether it is for a Booking's reservation that has been written anew since it was `seen`.
    /// That gave it its members, so it is not worth reading the cluster for.
    pub fn is_overtaken_by_the_desk(&self, seen: &Reservations, stored: &Reservations) -> bool {
        let Some((old, new)) = seen.get(&self.name).zip(stored.get(&self.name)) else {
            return false;
        };
        let is_rewritten = new.origin().is_some() && old.meta.generation != new.meta.generation;
        is_rewritten && self.moment == Moment::Ordinary
    }

    /// For `sync`: one for each reservation by amount, the oldest first.
    ///
    /// Whoever runs it will not wait to see whether a cordon or a deletion passes, so those count
    /// at once, unless a drain is stored.
    pub fn all_by_hand(inventory: &Inventory) -> Vec<Self> {
        let now = inventory.now;
        let mut by_amount: Vec<_> = inventory.reservations.iter().collect();
        by_amount.retain(|each| each.is_by_amount());
        by_amount.sort_by_key(|each| each.seniority());
        let record = |faulty: &FaultyNode| {
            let first_seen =
                if faulty.fault.is_deliberate() { later(now, -BRIEF_PATIENCE) } else { now };
            let record = faulty.record(now);
            NodeFault { since: record.since.min(first_seen), ..record }
        };
        let order = |each: &Arc<Reservation>| Self {
            name: each.name().into(),
            moment: exchange_chance(each, now).map_or(Moment::Ordinary, |_| Moment::HoldBegins),
            faults: inventory.faults(each).iter().map(record).collect(),
        };
        by_amount.into_iter().map(order).collect()
    }

    fn member_set<'a>(
        &self,
        inventory: &'a Inventory<'a>,
    ) -> Option<(&'a Arc<Reservation>, MemberSet<'a>)> {
        let stored = inventory.reservations.shared(&self.name)?;
        let faults = inventory.faults_since(stored, &self.faults, |_| 0);
        Some((stored, MemberSet::of(stored, &faults, inventory)?))
    }

    /// The order may be for a window that has since been skipped.
    fn moment_for(&self, stored: &Reservation, inventory: &Inventory) -> Moment {
        exchange_chance(stored, inventory.now).map_or(Moment::Ordinary, |_| self.moment)
    }
}

/// The nodes whose pods must be read in order to settle `orders`: their members, and enough others.
pub fn nodes_to_examine(orders: &[Order], inventory: &Inventory) -> HashSet<String> {
    let mut nodes = HashSet::new();
    // The earlier orders may take the very nodes that a later one would look at.
    let mut taken_before = 0;
    for order in orders {
        let Some((stored, member_set)) = order.member_set(inventory) else { continue };
        nodes.extend(stored.members.iter().cloned());
        if member_set.wants_nodes() || order.moment == Moment::HoldBegins {
            let free = member_set.replacements().nodes;
            taken_before += member_set.next_members(&free, |_| None, Moment::Ordinary).len();
            nodes.extend(
                free.iter().take(CANDIDATES + taken_before).map(|it| it.name().to_string()),
            );
        }
    }
    nodes
}

/// Settles each order in turn, so that no two get one node at one time.
///
/// `best_first` are the examined nodes that may be chosen, and `presence` tells who is on one.
pub fn settle(
    orders: &[Order],
    mut inventory: Inventory,
    best_first: &[&str],
    presence: impl Fn(&Reservation, &str) -> Option<Presence>,
) -> Vec<Settlement> {
    let mut settlements = Vec::new();
    for order in orders {
        let Some((stored, member_set)) = order.member_set(&inventory) else { continue };
        let moment = order.moment_for(stored, &inventory);
        let mut offered = Vec::new();
        if member_set.wants_nodes() || moment == Moment::HoldBegins {
            let free: HashSet<_> =
                member_set.replacements().nodes.into_iter().map(Node::name).collect();
            let names = best_first.iter().filter(|name| free.contains(*name));
            offered.extend(names.filter_map(|name| inventory.node(name)));
        }
        let members = member_set.next_members(&offered, |node| presence(stored, node), moment);
        let change = (members != stored.members).then(|| member_set.describe(&members));
        let settlement = Settlement { stored: stored.clone(), members, change };

        let mut gained = settlement.members.clone();
        gained.retain(|name| !settlement.stored.members.contains(name));
        Arc::make_mut(&mut inventory.timeline).add_claim(settlement.stored.clone(), &gained);
        settlements.push(settlement);
    }
    settlements
}
