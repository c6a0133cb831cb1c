//! A calendar by GPU model: how many there are of each, what is free, and what each window has.

use super::{Booked, Calendar, Scope, free_of, is_usable, total_of};
use crate::{
    k8s::Node,
    reservation::Span,
    timeline::{Free, FreeOverTime, Inventory},
};
use std::collections::{BTreeMap, HashMap};

/// What the nodes of one pool have in common. Pools are listed in this order.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Hardware {
    GpuModel(String),
    NoGpus,
    /// Their ResourceSlices could not be read.
    UncountedGpus,
}

impl Hardware {
    fn of(node: &Node) -> Self {
        if node.has_uncounted_gpus() {
            return Self::UncountedGpus;
        }
        node.gpu_model().map_or(Self::NoGpus, |model| Self::GpuModel(model.into()))
    }
}

/// The calendar's nodes that have the same hardware.
#[derive(Debug)]
pub struct Pool {
    pub hardware: Hardware,
    pub total: Free,
    pub free: FreeOverTime,
    /// How many of its nodes are never free, because they cannot be used now.
    pub unusable_nodes: usize,
}

/// What one window has of one pool.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Part {
    /// A position in [`Calendar::pools`].
    pub pool: usize,
    pub nodes: usize,
    pub gpus: i64,
    pub usable_nodes: usize,
    pub usable_gpus: i64,
}

/// A node's pool, and how many GPUs it has.
#[derive(Clone, Copy)]
struct Place {
    pool: usize,
    gpus: i64,
}

/// By the node's name. A node that is missing, or of the control plane, has no place.
type Places<'a> = HashMap<&'a str, Place>;

impl Calendar {
    /// [`Calendar::of`], with the `pools` and each window's `parts`, which only a page draws.
    pub fn with_pools(inventory: &Inventory, nodes: &[&Node], scope: Scope, span: Span) -> Self {
        let mut calendar = Self::of(inventory, nodes, scope, span);
        let is_any_unreadable = inventory.reservations.iter().any(|it| it.readable().is_none());
        let mut places = Places::new();
        for (pool, (hardware, members)) in by_hardware(nodes).into_iter().enumerate() {
            for node in &members {
                places.insert(node.name(), Place { pool, gpus: node.gpus() });
            }
            let mut free = free_of(&members, inventory, span);
            if is_any_unreadable {
                free.mark_unknown();
            }
            let total = total_of(&members, span);
            let unusable_nodes = members.iter().filter(|node| !is_usable(node, inventory)).count();
            calendar.pools.push(Pool { hardware, total, free, unusable_nodes });
        }
        add_parts(&mut calendar.windows, &places);
        calendar
    }
}

fn by_hardware<'a>(nodes: &[&'a Node]) -> BTreeMap<Hardware, Vec<&'a Node>> {
    let mut pools: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for node in nodes.iter().filter(|node| !node.is_control_plane()) {
        pools.entry(Hardware::of(node)).or_default().push(*node);
    }
    pools
}

fn add_parts(windows: &mut [Booked], places: &Places) {
    // The windows of a series all have the same nodes, so those are counted once.
    let mut by_reservation: HashMap<String, Vec<Part>> = HashMap::new();
    for window in windows {
        let counted = by_reservation.entry(window.reservation.clone());
        window.parts = counted.or_insert_with(|| parts_of(&window.nodes, places)).clone();
        for lost in parts_of(&window.lost_nodes, places) {
            if let Some(part) = window.parts.iter_mut().find(|part| part.pool == lost.pool) {
                part.usable_nodes = part.nodes.saturating_sub(lost.nodes);
                part.usable_gpus = part.gpus.saturating_sub(lost.gpus);
            }
        }
    }
}

/// What `nodes` are of each pool, if all are usable.
fn parts_of(nodes: &[String], places: &Places) -> Vec<Part> {
    let mut parts = BTreeMap::new();
    for place in nodes.iter().filter_map(|name| places.get(name.as_str())) {
        let part = parts.entry(place.pool).or_insert(Part { pool: place.pool, ..Part::default() });
        part.nodes += 1;
        part.gpus = part.gpus.saturating_add(place.gpus);
        part.usable_nodes = part.nodes;
        part.usable_gpus = part.gpus;
    }
    parts.into_values().collect()
}
