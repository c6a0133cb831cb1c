//! The controller's real steps, with their actions carried out on the stand-in cluster.
//!
//! Nothing here decides. Each function does what its namesake in `webhook/src/controller` does with
//! requests.

use crate::{booking::Nodes, ledger::settings, replica::Cache, rules::Breach, world::World};
use jiff::Timestamp;
use reserve_model::{
    allocate::{self, Order, Presence},
    control::{
        Census, DrainAction, DrainTask, DrainView, LedgerTask, MembersTask, Mended, Outbox,
        PodWatch, Sighting, StatusTask, Step, Surveyor, UsageTask,
    },
    drain::{Attempt, Detail, DrainOptions, recheck},
    hold::{self, Change},
    k8s::{Node, Pod},
    notice::Message,
    pods::{Context, Lender, Occupants, PodReport, Role, role},
    reservation::{Reservation, Status},
    timeline::Inventory,
};
use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::Arc,
};

/// The tasks of a replica that believes that it leads.
pub struct Office {
    surveyor: Surveyor,
    census: Census,
    members: MembersTask,
    status: StatusTask,
    usage: UsageTask,
    drains: BTreeMap<String, Drain>,
    outbox: Outbox,
    /// By task, when its last step asked for the next.
    wakes: BTreeMap<&'static str, Option<Timestamp>>,
    /// How much the cache had seen at the last look. `None` if another look is due in any case.
    looked_at: Option<usize>,
    has_acted: bool,
}

#[derive(Default)]
struct Drain {
    task: DrainTask,
    /// What its last round saw.
    occupants: Option<Arc<Occupants>>,
    wake: Option<Timestamp>,
}

impl Office {
    pub fn begin(world: &World) -> Self {
        let mut outbox = Outbox::default();
        outbox.restore(world.outbox.clone());
        let mut ledger = LedgerTask::new(settings(), world.ledger_note.clone(), world.now);
        ledger.hear_of_open_records(world.read_ledger().into_open_records());
        Self {
            surveyor: Surveyor::default(),
            census: Census::default(),
            members: MembersTask::default(),
            status: StatusTask::default(),
            usage: UsageTask::new(world.watched_until, ledger, world.now),
            drains: BTreeMap::new(),
            outbox,
            wakes: BTreeMap::new(),
            looked_at: None,
            has_acted: false,
        }
    }

    /// What the real loops do every so often, whether or not anything has changed.
    pub fn resync(&mut self) {
        self.looked_at = None;
        self.drains.values_mut().for_each(|drain| drain.occupants = None);
    }

    pub fn resync_drains_on(&mut self, nodes: &BTreeSet<String>) {
        for drain in self.drains.values_mut() {
            drain.occupants.take_if(|it| it.nodes.keys().any(|node| nodes.contains(node)));
        }
    }

    pub fn next_wake(&self) -> Option<Timestamp> {
        let drains = self.drains.values().map(|drain| &drain.wake);
        self.wakes.values().chain(drains).flatten().copied().min()
    }

    /// Whether a write that it has decided on is still to come, a moment from now.
    pub fn is_pacing_itself(&self) -> bool {
        let reports = self.surveyor.survey().reports.values();
        self.wakes.get("usage").is_some_and(Option::is_some)
            || reports.into_iter().any(|report| report.is_changing)
    }

    /// Says whether any task acted.
    pub fn work(
        &mut self,
        cache: &Cache,
        world: &mut World,
        has_lease: bool,
    ) -> Result<bool, Breach> {
        let now = world.now;
        let is_due = |task| self.wakes.get(task).copied().flatten().is_some_and(|it| it <= now);
        let must_look = self.looked_at != Some(cache.seen)
            || ["nodes", "members", "status"].into_iter().any(is_due);
        self.has_acted = false;
        if must_look {
            self.nodes(cache, world)?;
            self.pods(cache, now);
            self.members(world, has_lease)?;
            self.status(world, has_lease);
            self.looked_at = (!self.has_acted).then_some(cache.seen);
        }
        if has_lease {
            self.drains(cache, world)?;
            self.usage(world);
            self.deliver(world)?;
        } else {
            self.drains.clear();
            self.wakes.retain(|task, _| !["usage", "ledger", "outbox"].contains(task));
        }
        Ok(self.has_acted)
    }

    fn actions<A>(&mut self, task: &'static str, step: Step<A>) -> Vec<A> {
        self.wakes.insert(task, step.wake);
        self.has_acted |= !step.actions.is_empty();
        step.actions
    }

    fn nodes(&mut self, cache: &Cache, world: &mut World) -> Result<(), Breach> {
        let nodes = cache.index.nodes().cloned().collect();
        let step = self.surveyor.step(nodes, cache.index.reservations().clone(), world.now);
        for name in self.actions("nodes", step) {
            let mut outcome = Mended::Done;
            if let Some(fresh) = world.nodes.get(&name) {
                let planned = hold::plan(fresh, &world.reservations, world.now).node;
                if let Some(change) = Change::between(fresh, &planned) {
                    outcome = if change.is_repair { Mended::Repaired } else { Mended::Done };
                    world.patch_node(planned)?;
                }
            }
            self.surveyor.hear(&name, outcome, world.now);
        }
        Ok(())
    }

    fn pods(&mut self, cache: &Cache, now: Timestamp) {
        let survey = self.surveyor.survey();
        let watched = Census::nodes_to_watch(&survey.nodes, &survey.reservations, now);
        let pods_on =
            |node: &str| cache.pods.get(node).into_iter().flatten().map(Arc::as_ref).collect();
        let pods: HashMap<_, _> =
            watched.iter().map(|node| (node.as_str(), pods_on(node))).collect();
        let sighting = Sighting {
            nodes: &survey.nodes,
            reservations: &survey.reservations,
            namespaces: &cache.index.namespaces,
            schedulers: cache.index.kube_schedulers(),
            pods: &pods,
            claims: None,
            watch: PodWatch::Working,
        };
        self.census = self.census.next(&sighting, now);
    }

    fn members(&mut self, world: &mut World, has_lease: bool) -> Result<(), Breach> {
        let step = self.members.step(self.surveyor.survey(), &self.census, world.now);
        let orders = self.actions("members", step);
        if orders.is_empty() || !has_lease {
            return Ok(());
        }
        for settlement in settle(&orders, world) {
            let name = settlement.stored.name();
            let mut booking = world.bookings[name].clone();
            if settlement.change.is_none() {
                self.members.hear_of_failure(name, "no node could be chosen".into());
                continue;
            }
            world.check_move(&booking, &settlement.members)?;
            if let Nodes::Amount { members, .. } = &mut booking.nodes {
                members.clone_from(&settlement.members);
            }
            world.store_members(booking);
            self.post(Vec::from_iter(Message::of_settlement(&settlement, world.now)), world);
        }
        Ok(())
    }

    fn status(&mut self, world: &mut World, has_lease: bool) {
        let prospects = self.members.prospects();
        let step = self.status.step(self.surveyor.survey(), &self.census, prospects, world.now);
        for write in self.actions("status", step) {
            let name = write.reservation.name();
            if !has_lease {
                self.status.hear_of_failure(name, world.now);
                continue;
            }
            self.post(write.messages, world);
            if world.is_current(&write.reservation) {
                world.put_status(name, write.status);
            }
            self.status.hear_of_success(name);
        }
    }

    fn usage(&mut self, world: &mut World) {
        let step = self.usage.step(&self.census, world.now);
        for write in self.actions("usage", step) {
            if let Some(stored) = world.reservations.get(&write.name) {
                let usage = Some(write.usage.clone().into());
                let ledger = Some(write.ledger.clone().into());
                world.put_status(&write.name, Status { usage, ledger, ..stored.status.clone() });
            }
            self.usage.hear_of_success(&write);
        }
        let step = self.usage.record(world.now);
        for write in self.actions("ledger", step) {
            if world.write_records(&write.records) {
                self.usage.hear_of_record(&write);
            } else {
                self.usage.ledger.hear_of_failure(&write, world.now);
            }
        }
        world.watched_until = self.usage.watched_until().or(world.watched_until);
        world.ledger_note = Some(self.usage.ledger.note(world.now));
    }

    fn post(&mut self, messages: Vec<Message>, world: &mut World) {
        self.outbox.post(messages, world.now);
        self.keep_outbox(world);
    }

    fn keep_outbox(&mut self, world: &mut World) {
        let patch = self.outbox.unstored();
        world.patch_outbox(&patch);
        self.outbox.hear_that_it_is_stored(patch);
    }

    fn deliver(&mut self, world: &mut World) -> Result<(), Breach> {
        let step = self.outbox.step(&self.census, world.now);
        for message in self.actions("outbox", step) {
            let outcome = world.receive(&message)?;
            self.outbox.hear(&message, outcome, world.now);
            self.keep_outbox(world);
        }
        Ok(())
    }

    fn drains(&mut self, cache: &Cache, world: &mut World) -> Result<(), Breach> {
        let now = world.now;
        self.drains.retain(|name, _| self.census.occupants.contains_key(name));
        for (name, occupants) in self.census.occupants.clone() {
            if !self.drains.contains_key(&name)
                && !DrainTask::is_needed_by(&occupants.reservation, now)
            {
                continue;
            }
            let mut drain = self.drains.remove(&name).unwrap_or_default();
            let is_woken = drain.wake.is_some_and(|wake| wake <= now)
                || drain.occupants.as_ref().is_none_or(|it| DrainTask::is_woken_by(&occupants, it));
            if !is_woken || self.round(&mut drain, occupants, cache, world)? == Round::GoesOn {
                self.drains.insert(name, drain);
            }
        }
        Ok(())
    }

    fn round(
        &mut self,
        drain: &mut Drain,
        occupants: Arc<Occupants>,
        cache: &Cache,
        world: &mut World,
    ) -> Result<Round, Breach> {
        let now = world.now;
        let name = occupants.reservation.name();
        let Some(mut stored) = world.reservations.get(name).cloned() else {
            return Ok(Round::Last);
        };
        let mut reservations = cache.index.reservations().clone();
        reservations.set(name, Some(stored.clone()));
        let nodes = DrainView::occupied_nodes(&occupants, &cache.index);
        drain.occupants = Some(occupants.clone());
        loop {
            let view = DrainView {
                reservation: &stored,
                reservations: &reservations,
                occupants: &occupants,
                nodes: &nodes,
                may_evict: true,
            };
            match drain.task.step(&view, now) {
                DrainAction::Read => {
                    drain.task.hear_of_pods(&view, read_pods(&view, world), now, now)
                }
                DrainAction::Tell(notices) => {
                    notices.iter().for_each(|notice| world.judge.hear(name, notice, now));
                    let heard: Vec<_> = notices.into_iter().map(|notice| (notice, now)).collect();
                    self.post(drain.task.hear_of_notices(&view, &heard, now), world);
                }
                DrainAction::Record(told) => {
                    stored.status.told = told;
                    world.put_status(name, stored.status.clone());
                }
                DrainAction::Evict(pods, options) => {
                    for pod in pods {
                        let attempt = evict(&stored, &pod, &options, world)?;
                        drain.task.hear_of_eviction(&pod.uid, attempt, now);
                    }
                }
                DrainAction::Withdraw(_) => world.judge.count("evictions called off"),
                DrainAction::Renew(_) => world.judge.count("notices renewed"),
                DrainAction::Wait(wake) => {
                    drain.wake = wake;
                    return Ok(Round::GoesOn);
                }
                DrainAction::Finish => return Ok(Round::Last),
            }
        }
    }
}

#[derive(PartialEq)]
enum Round {
    GoesOn,
    Last,
}

/// From a fresh read, as `lib/cluster` makes one. Nodes are offered in order of name.
fn settle(orders: &[Order], world: &World) -> Vec<allocate::Settlement> {
    let inventory = Inventory::new(world.nodes.values(), &world.reservations, world.now);
    let examined = allocate::nodes_to_examine(orders, &inventory);
    let names = world.nodes.keys().filter(|name| examined.contains(*name));
    let best_first: Vec<_> = names.map(String::as_str).collect();
    let presence = |reservation: &Reservation, node: &str| {
        let role_of = |pod: &Arc<Pod>| role(pod, reservation.readable(), &Default::default());
        let has = |wanted| world.pods_on(node).iter().any(|pod| role_of(pod) == wanted);
        let presence = Presence { strangers: has(Role::Stranger), admitted: has(Role::Admitted) };
        examined.contains(node).then_some(presence)
    };
    allocate::settle(orders, inventory, &best_first, presence)
}

/// What a fresh read says of who waits for the nodes of `reservation`.
fn context(reservation: &Reservation, world: &World) -> Context {
    let mut context = Context::new(world.now);
    context.reservation = Some(reservation.clone());
    context.reservations = world.reservations.clone();
    if let Some(spec) = reservation.readable().filter(|_| !world.pods_on("").is_empty()) {
        let nodes: Vec<&Node> = world.nodes.values().filter(|it| reservation.selects(it)).collect();
        let names = nodes.iter().map(|node| node.name()).chain([""]);
        let pods = names.flat_map(|name| world.pods_on(name)).map(Arc::as_ref);
        let (namespaces, schedulers) = &Default::default();
        let lender = Lender { spec, namespaces, schedulers, now: world.now };
        context.waiting = lender.waiting(pods, nodes.iter().copied());
    }
    context
}

fn read_pods(view: &DrainView, world: &World) -> Vec<(String, PodReport)> {
    let context = context(view.reservation, world);
    let mut pods = Vec::new();
    for node in view.nodes {
        let reports = world.pods_on(node.name()).iter().map(|pod| context.examine_alone(pod, node));
        pods.extend(reports.filter(|it| it.blocking).map(|it| (node.name().to_string(), it)));
    }
    pods
}

fn evict(
    planned: &Reservation,
    report: &PodReport,
    options: &DrainOptions,
    world: &mut World,
) -> Result<Attempt, Breach> {
    let fresh = world.pods.values().flatten().find(|pod| pod.meta.uid == report.uid);
    let Some(pod) = fresh.cloned() else { return Ok(Attempt::Gone) };
    let node = &pod.spec.node_name;
    if let Err(why) =
        recheck(planned, &pod, world.nodes.get(node), &context(planned, world), options)
    {
        world.judge.count("pods spared by the fresh read");
        return Ok(Attempt::Refused(Detail::Spared(why)));
    }
    world.check_eviction(planned.name(), &pod)?;
    world.pods_on_mut(node).retain(|other| other.meta.uid != pod.meta.uid);
    Ok(Attempt::Accepted)
}
