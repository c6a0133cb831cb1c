//! Every window in a span of time, and what is free beside them.

mod pools;

pub use pools::{Hardware, Part, Pool};

use crate::{
    hold,
    k8s::Node,
    reservation::{MOST_WINDOWS, Mode, Reservation, Span, Spec, Window},
    text,
    timeline::{Cause, Fault, Free, FreeOverTime, Inventory, Promise},
};
use jiff::Timestamp;
use serde::Serialize;
use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

const UNREAD_SLICES: &str = "ResourceSlices, which may offer GPUs on";

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Calendar {
    pub start: Timestamp,
    pub end: Timestamp,
    /// In order of start.
    pub windows: Vec<Booked>,
    /// The nodes that it is about, control-plane nodes aside, and their GPUs.
    pub total: Free,
    /// From `start` to `end`. A node that cannot be used now is never free.
    pub free: FreeOverTime,
    /// By reservation, from when its windows were not read.
    #[serde(skip)]
    pub unread_from: BTreeMap<String, Timestamp>,
    pub incomplete: Vec<String>,
    /// The same nodes, by GPU model. Only [`Calendar::with_pools`] fills it.
    #[serde(skip)]
    pub pools: Vec<Pool>,
    /// How many of the nodes may have GPUs that could not be counted.
    #[serde(skip)]
    uncounted_nodes: usize,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Booked {
    pub reservation: String,
    pub account: String,
    pub mode: Mode,
    pub hold_from: Timestamp,
    pub start: Timestamp,
    pub end: Option<Timestamp>,
    pub nodes: Arc<[String]>,
    pub gpus: i64,
    /// Those of them that no fault or other reservation takes away.
    pub usable_gpus: i64,
    /// Whether the holder gets less than it booked.
    pub short: bool,
    pub reason: Option<String>,
    pub contact: Option<String>,
    /// The same for this window in every calendar, also after it has been moved or extended.
    pub uid: String,
    /// The reservation's `metadata.generation`, which rises with each edit of its spec.
    #[serde(skip)]
    pub generation: i64,
    /// How many `nodes` it has, also once their names are hidden.
    #[serde(skip)]
    pub node_count: usize,
    /// How many of those the holder can use.
    #[serde(skip)]
    pub usable_node_count: usize,
    /// What it has of each pool. Only [`Calendar::with_pools`] fills it.
    #[serde(skip)]
    pub parts: Vec<Part>,
    /// Those of `nodes` that the holder cannot use at all.
    #[serde(skip)]
    lost_nodes: Vec<String>,
}

/// Which windows are shown. What is free always takes all of them into account.
#[derive(Clone, Copy)]
pub enum Scope<'a> {
    Everything,
    Reservation(&'a str),
    /// Those on the calendar's nodes, and of each only those nodes.
    Nodes,
}

impl Calendar {
    /// The calendar of `nodes`. Faults are those of the `inventory`'s own time.
    pub fn of(inventory: &Inventory, nodes: &[&Node], scope: Scope, span: Span) -> Self {
        let mut workers = nodes.to_vec();
        workers.retain(|node| !node.is_control_plane());
        let uncounted = workers.iter().filter(|node| node.has_uncounted_gpus());
        let uncounted: Vec<_> = uncounted.map(|node| node.name()).collect();
        let mut calendar = Self {
            start: span.from,
            end: span.until,
            windows: Vec::new(),
            total: total_of(&workers, span),
            free: free_of(&workers, inventory, span),
            unread_from: BTreeMap::new(),
            incomplete: Vec::new(),
            pools: Vec::new(),
            uncounted_nodes: uncounted.len(),
        };
        if let Some(nodes) = text::listed(uncounted, 3) {
            calendar.incomplete.push(format!("{UNREAD_SLICES} {nodes}"));
        }
        let in_scope: BTreeSet<_> = nodes.iter().map(|node| node.name()).collect();
        for reservation in inventory.reservations.iter() {
            calendar.add(reservation, inventory, &in_scope, scope);
        }
        calendar.windows.sort_by_key(|window| window.start);
        calendar
    }

    /// Hides the windows of other accounts. What is free still counts them.
    pub fn keep_account(&mut self, account: &str) {
        self.windows.retain(|window| window.account == account);
    }

    /// Removes reasons, contacts and the names of nodes, for readers who have not logged in.
    pub fn hide_details(&mut self) {
        for window in &mut self.windows {
            window.reason = None;
            window.contact = None;
            window.nodes = Arc::default();
            window.lost_nodes.clear();
        }
        if let Some(slices) = self.incomplete.iter_mut().find(|it| it.starts_with(UNREAD_SLICES)) {
            *slices = format!("{UNREAD_SLICES} {}", text::count(self.uncounted_nodes, "node"));
        }
    }

    fn add(
        &mut self,
        reservation: &Reservation,
        inventory: &Inventory,
        nodes: &BTreeSet<&str>,
        scope: Scope,
    ) {
        let name = reservation.name();
        let Some(spec) = reservation.readable() else {
            // It may have any of the nodes, at any time.
            self.free.mark_unknown();
            self.unread_from.insert(name.into(), self.start);
            self.incomplete.push(format!("reservation {name}, which this version cannot read"));
            return;
        };
        let claimed = inventory.timeline.nodes_of(name).iter();
        let mut own: BTreeSet<_> = claimed.filter(|node| nodes.contains(node.as_str())).collect();
        let is_shown = match scope {
            Scope::Everything => true,
            Scope::Reservation(only) => only == name,
            Scope::Nodes => !own.is_empty(),
        };
        let end = self.end;
        let windows =
            || spec.windows(self.start).take_while(move |window| window.start < Some(end));
        // Windows that are not shown still take from what is free.
        let matters = is_shown || !own.is_empty();
        if matters && let Some(unread) = windows().nth(MOST_WINDOWS) {
            self.unread_from.insert(name.into(), unread.start.unwrap_or(self.start));
            let what =
                format!("reservation {name} beyond {MOST_WINDOWS} windows: ask for a shorter time");
            self.incomplete.push(what);
        }
        if !is_shown {
            return;
        }
        // A node that it names is booked even while it is not in the cluster.
        if !matches!(scope, Scope::Nodes) {
            own.extend(reservation.node_names());
        }
        let faults = inventory.faults(reservation);
        let booking = Booking {
            reservation,
            spec,
            nodes: own.into_iter().cloned().collect(),
            promise: Promise::of(reservation, &faults, inventory),
            inventory,
        };
        self.windows.extend(windows().take(MOST_WINDOWS).map(|window| booking.booked(window)));
    }
}

fn total_of(nodes: &[&Node], span: Span) -> Free {
    let gpus = nodes.iter().map(|node| node.gpus()).fold(0, i64::saturating_add);
    Free { start: span.from, end: span.until, nodes: nodes.len(), gpus, unknown: false }
}

fn free_of(nodes: &[&Node], inventory: &Inventory, span: Span) -> FreeOverTime {
    let mut usable = nodes.to_vec();
    usable.retain(|node| is_usable(node, inventory));
    inventory.timeline.free(&usable, span)
}

/// Whether `node` can ever be shown as free. One that an unreadable reservation holds cannot, since
/// there is no telling when that ends.
fn is_usable(node: &Node, inventory: &Inventory) -> bool {
    matches!(Fault::of(node), None | Some(Fault::FewerGpus { .. }))
        && hold::unreadable_holders(node, inventory.reservations).next().is_none()
}

/// What all the windows of one reservation have in common.
struct Booking<'a> {
    reservation: &'a Reservation,
    spec: &'a Spec,
    nodes: Arc<[String]>,
    promise: Option<Promise<'a>>,
    inventory: &'a Inventory<'a>,
}

impl Booking<'_> {
    fn gpus_of<'n>(&self, nodes: impl Iterator<Item = &'n String>) -> i64 {
        let present = nodes.filter_map(|name| self.inventory.node(name));
        present.map(Node::gpus).fold(0, i64::saturating_add)
    }

    fn booked(&self, window: Window) -> Booked {
        let meta = &self.reservation.meta;
        let created = meta.creation_timestamp.unwrap_or_default();
        // A window with no start is shown from the reservation's creation, but never after its end.
        let start = window.start.unwrap_or(created.min(window.end.unwrap_or(created)));
        let occurrence = self.spec.repeat().map(|_| start.strftime("-%Y%m%dT%H%MZ").to_string());
        let is_over = window.end.is_some_and(|end| end <= self.inventory.now);
        let short = match &self.promise {
            Some(promise) if !is_over => promise.shortfall(window),
            _ => None,
        };
        // A node with fewer GPUs than it had is not lost as a whole, and `gpus` already leaves the
        // missing ones out.
        let lost_nodes: Vec<_> = short
            .iter()
            .flat_map(|short| &short.losses)
            .filter(|loss| !matches!(loss.cause, Cause::Fault(Fault::FewerGpus { .. })))
            .map(|loss| loss.node.clone())
            .filter(|node| self.nodes.contains(node))
            .collect();
        let gpus = self.gpus_of(self.nodes.iter());
        Booked {
            reservation: meta.name.clone(),
            account: self.spec.account(&meta.name).into(),
            mode: self.spec.mode,
            hold_from: window.hold_from.unwrap_or(start),
            start,
            end: window.end,
            nodes: self.nodes.clone(),
            gpus,
            usable_gpus: gpus - self.gpus_of(lost_nodes.iter()),
            short: short.is_some(),
            reason: self.spec.reason.clone(),
            contact: self.spec.contact.clone(),
            generation: meta.generation,
            node_count: self.nodes.len(),
            usable_node_count: self.nodes.len().saturating_sub(lost_nodes.len()),
            parts: Vec::new(),
            lost_nodes,
            uid: format!("{}{}@nodereserve.dev", meta.uid, occurrence.unwrap_or_default()),
        }
    }
}
