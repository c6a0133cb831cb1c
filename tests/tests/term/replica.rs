//! A stand-in for one replica's loops, around the product's decisions. As in the real ones, the cache
//! says where to look, and writes are conditional or follow a fresh read. Unlike them, it never asks
//! the Lease whether it still leads, but to write usage.

use crate::{
    booking::{Nodes, minutes},
    rules::Breach,
    world::{Changed, World},
};
use jiff::Timestamp;
use reserve_model::{
    admission::{Index, PodRequest},
    allocate::{Pool, Presence},
    drain::{Telling, Timetable, recheck},
    hold,
    k8s::{Node, Pod},
    pods::{Consent, Context, Occupants, PodReport, Role, role},
    reservation::{Reservation, Status, held_label, labelled_holders},
    status::Observation,
    usage::Books,
};
use serde_json::{Value, from_value, json};
use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    mem::take,
    sync::Arc,
};

/// A mistake that a controller could make.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Flaw {
    KeepsOldHolders,
    DoesNotSteer,
    AssumesConsent,
    BackdatesNotices,
    AlwaysExchanges,
    ForgetsTotals,
    RewritesStatus,
}

type Names = BTreeSet<String>;

#[derive(Default)]
pub struct Replica {
    pub flaw: Option<Flaw>,
    pub is_down: bool,
    /// Its watches bring nothing.
    pub is_stale: bool,
    pub index: Index,
    pods: BTreeMap<String, Vec<Arc<Pod>>>,
    /// How much of the log it has seen.
    pub seen: usize,
    /// Only while it believes that it leads.
    pub office: Option<Office>,
    /// Node writes that it had decided on when it was paused.
    pub in_flight: Vec<Node>,
}

pub struct Office {
    nodes: Names,
    reservations: Names,
    occupants: BTreeMap<String, Occupants>,
    /// By reservation, its next boundary and its next eviction.
    alarms: BTreeMap<(String, bool), Timestamp>,
    lacking: Names,
    exchanged: HashMap<String, (Timestamp, bool)>,
    books: Books,
}

impl Replica {
    pub fn take_office(&mut self, world: &mut World) {
        self.watch(world);
        if self.flaw == Some(Flaw::ForgetsTotals) {
            for each in world.reservations.clone().iter() {
                world.put_status(each.name(), Status { usage: None, ..each.status.clone() });
            }
        }
        self.office = Some(Office {
            nodes: Names::new(),
            reservations: Names::new(),
            occupants: BTreeMap::new(),
            alarms: BTreeMap::new(),
            lacking: Names::new(),
            exchanged: HashMap::new(),
            books: Books::open(world.watched_until, world.now),
        });
        self.look_at_everything(world);
    }

    pub fn look_at_everything(&mut self, world: &World) {
        let Some(office) = &mut self.office else { return };
        office.nodes.extend(world.nodes.keys().cloned());
        office.reservations.extend(world.bookings.keys().cloned());
    }

    /// What the real loops do by looking twice a second.
    pub fn look_at(&mut self, reservation: &str) {
        self.office.iter_mut().for_each(|it| _ = it.reservations.insert(reservation.into()));
    }

    pub fn next_alarm(&self) -> Option<Timestamp> {
        self.office.as_ref()?.alarms.values().copied().min()
    }

    pub fn watch(&mut self, world: &World) {
        if self.is_stale {
            return;
        }
        let (mut nodes, mut reservations) = (Names::new(), Names::new());
        for changed in &world.log[self.seen..] {
            match changed {
                Changed::Node(name) => {
                    let absent = Node::named(name);
                    for node in [self.index.node(name), world.nodes.get(name)] {
                        let selecting =
                            self.index.reservations().selecting(node.unwrap_or(&absent));
                        reservations.extend(selecting.map(|(it, _)| it.name().into()));
                    }
                    self.index.set_node(name, world.nodes.get(name).cloned());
                    nodes.insert(name.clone());
                }
                Changed::PodsOn(name) => {
                    self.pods.insert(name.clone(), world.pods_on(name).into());
                    nodes.insert(name.clone());
                }
                Changed::Reservation(name) => {
                    let (old, new) =
                        (self.index.reservations().get(name), world.reservations.get(name));
                    if old.zip(new).is_none_or(|(old, new)| !old.has_spec_of(new)) {
                        nodes.extend(self.nodes_of(name).map(|it| it.name().into()));
                        self.index.set_reservation(name, new.cloned());
                        nodes.extend(self.nodes_of(name).map(|it| it.name().into()));
                        reservations.insert(name.clone());
                    }
                    self.index.set_reservation(name, new.cloned());
                }
            }
        }
        self.seen = world.log.len();
        if let Some(office) = &mut self.office {
            office.nodes.append(&mut nodes);
            office.reservations.append(&mut reservations);
        }
    }

    fn nodes_of(&self, name: &str) -> impl Iterator<Item = &Node> {
        let spec = self.index.reservations().get(name).and_then(Reservation::readable);
        let named =
            spec.into_iter().flat_map(|it| it.nodes.names()).filter_map(|it| self.index.node(it));
        let followed = spec.filter(|it| !it.nodes.is_by_name()).into_iter();
        named.chain(followed.flat_map(|spec| {
            self.index.nodes().map(|it| &**it).filter(|it| spec.nodes.selects(it))
        }))
    }

    /// Both hooks. `None` for a refusal.
    pub fn admit(&self, mut raw: Value, now: Timestamp) -> Option<Pod> {
        let asked: Pod = from_value(raw.clone()).unwrap();
        let mutation = self.index.mutate(&PodRequest::anonymous(&asked, now));
        if self.flaw == Some(Flaw::DoesNotSteer) && !mutation.steered.is_empty() {
            return Some(asked);
        }
        let patch: json_patch::Patch = from_value(json!(mutation.patch(&asked))).unwrap();
        json_patch::patch(&mut raw, &patch).unwrap();
        let pod = from_value(raw).unwrap();
        self.index.validate(&PodRequest::anonymous(&pod, now)).denied.is_empty().then_some(pod)
    }

    /// One pass of each of the controller's tasks.
    pub fn control(
        &mut self,
        world: &mut World,
        has_lease: bool,
        is_first: bool,
    ) -> Result<(), Breach> {
        self.watch(world);
        let Some(mut office) = self.office.take() else { return Ok(()) };
        let (mut nodes, mut due) = (take(&mut office.nodes), take(&mut office.reservations));
        for ((name, _), _) in office.alarms.extract_if(.., |_, time| *time <= world.now) {
            nodes.extend(self.nodes_of(&name).map(|it| it.name().into()));
            due.insert(name);
        }
        due.extend(office.lacking.iter().filter(|_| is_first || !nodes.is_empty()).cloned());
        self.count(&mut office, &nodes, &mut due, world.now);
        for node in &nodes {
            self.mend(world, node)?;
        }
        for name in &due {
            office.lacking.remove(name);
            let Some(cached) = self.index.reservations().get(name) else { continue };
            let boundary = cached.readable().and_then(|it| it.next_boundary(world.now));
            office.alarms.extend(boundary.map(|time| ((name.clone(), true), time)));
            let lack = self.keep_members(&mut office, world, cached)?;
            self.report(&mut office, world, cached, lack);
            self.drain(&mut office, world, name)?;
        }
        if has_lease {
            office.books.count(&office.occupants, false, false, world.now);
            for (_, account) in office.books.unwritten() {
                account.written();
                let Some(stored) = world.reservations.get(&account.name) else { continue };
                let usage = Some(account.usage.clone().into());
                world.put_status(&account.name, Status { usage, ..stored.status.clone() });
            }
            world.watched_until = office.books.watched_until().or(world.watched_until);
        }
        self.office = Some(office);
        Ok(())
    }

    /// Counts the pods of `nodes` again, and adds the reservations that it concerns to `due`.
    fn count(&self, office: &mut Office, nodes: &Names, due: &mut Names, now: Timestamp) {
        let reservations = self.index.reservations();
        let pods: HashMap<_, Vec<&Pod>> = (nodes.iter())
            .map(|node| {
                (&**node, self.pods.get(node).into_iter().flatten().map(|it| &**it).collect())
            })
            .collect();
        let present = nodes.iter().filter_map(|name| self.index.node(name));
        let pods_on = |node: &str| pods.get(node).map(Vec::as_slice);
        let mut all = Occupants::of_all(reservations, present, pods_on, &Default::default(), now);
        for (name, new) in &mut all {
            let mut kept = office.occupants.remove(name).map(|it| it.nodes).unwrap_or_default();
            if kept.extract_if(.., |node, _| nodes.contains(node)).count() + new.nodes.len() > 0 {
                due.insert(name.clone());
            }
            new.nodes.append(&mut kept);
        }
        office.occupants = all;
    }

    fn mend(&self, world: &mut World, name: &str) -> Result<(), Breach> {
        let is_astray =
            |it: &Node| hold::plan(it, self.index.reservations(), world.now).node != *it;
        let fresh = world.nodes.get(name).filter(|_| self.index.node(name).is_some_and(is_astray));
        let Some(fresh) = fresh else { return Ok(()) };
        let mut planned = hold::plan(fresh, &world.reservations, world.now).node;
        for old in labelled_holders(fresh).filter(|_| self.flaw == Some(Flaw::KeepsOldHolders)) {
            if labelled_holders(&planned).next().is_some() {
                planned.meta.labels.set(&held_label(old), Some("dedicated"));
            }
        }
        if planned == *fresh { Ok(()) } else { world.patch_node(planned) }
    }

    /// Gives what the status needs: if it lacks some of its amount, why that cannot be made up.
    fn keep_members(
        &self,
        office: &mut Office,
        world: &mut World,
        cached: &Reservation,
    ) -> Result<Option<Option<String>>, Breach> {
        let (name, now) = (cached.name(), world.now);
        if cached.members().is_none() {
            return Ok(None);
        }
        let by_name = self.index.nodes().map(|it| (it.name(), &**it)).collect();
        let Some(pool) = Pool::of(cached, &by_name, self.index.reservations(), false, now) else {
            return Ok(None);
        };
        let lack = (pool.lacking() > 0).then(|| pool.shortage());
        office.lacking.extend((lack.is_some() || !pool.failed.is_empty()).then(|| name.into()));
        let occasion = Pool::exchange_occasion(cached, now);
        let exchanging = occasion
            .is_some_and(|it| office.exchanged.insert(name.into(), it) != Some(it))
            || self.flaw == Some(Flaw::AlwaysExchanges);
        let seen = |node: &str| {
            let on = office.occupants.get(name)?.nodes.get(node)?;
            Some(Presence { strangers: !on.blocking.is_empty(), admitted: on.admitted > 0 })
        };
        if !exchanging && pool.members(&pool.free, seen, false) == cached.status.members {
            return Ok(lack);
        }
        let Some(stored) = world.reservations.get(name) else { return Ok(lack) };
        let exchanging = exchanging
            && (Pool::exchange_occasion(stored, now).is_some()
                || self.flaw == Some(Flaw::AlwaysExchanges));
        let by_name = world.nodes.values().map(|it| (it.name(), it)).collect();
        let Some(pool) = Pool::of(stored, &by_name, &world.reservations, exchanging, now) else {
            return Ok(lack);
        };
        let on = |node: &str| {
            let has = |wanted| {
                world
                    .pods_on(node)
                    .iter()
                    .any(|it| role(it, stored.readable(), &Default::default()) == wanted)
            };
            Some(Presence { strangers: has(Role::Stranger), admitted: has(Role::Admitted) })
        };
        let new = pool.members(&pool.free, on, exchanging);
        if new != stored.status.members {
            let mut booking = world.bookings[name].clone();
            world.check_move(&booking, &new)?;
            if let Nodes::Amount { members, .. } = &mut booking.nodes {
                *members = new;
            }
            world.store(booking, false);
        }
        Ok(lack)
    }

    /// Pods are planned for from the cache, which is older than anything that the real task uses.
    fn drain(&self, office: &mut Office, world: &mut World, name: &str) -> Result<(), Breach> {
        let now = world.now;
        let Some(stored) = world.reservations.get(name) else { return Ok(()) };
        let is_timed = stored.readable().is_some_and(|it| it.is_timed() && it.in_force(now));
        if !is_timed {
            if !stored.status.told.is_empty() {
                world.put_status(name, Status { told: Vec::new(), ..stored.status.clone() });
            }
            return Ok(());
        }
        let mut stored = stored.clone();
        let blocked = office.occupants.get(name).into_iter().flat_map(|it| &it.nodes);
        let blocked: Vec<_> = blocked
            .filter(|(_, on)| !on.blocking.is_empty())
            .filter_map(|(node, _)| self.index.node(node))
            .collect();
        let mut context = Context { reservation: Some(stored.clone()), ..Context::new(now) };
        if !blocked.is_empty() {
            context.reservations = self.index.reservations().clone();
        }
        let mut pods: Vec<(&Node, PodReport)> = Vec::new();
        for node in blocked {
            pods.extend(
                self.pods[node.name()].iter().map(|it| (node, context.examine_alone(it, node))),
            );
        }
        pods.retain(|(_, pod)| pod.blocking);

        let mut said = Vec::new();
        let timetable = self.timetable(&stored, now);
        for (node, pod) in &pods {
            let Some(leave) = timetable.leave(pod, node).filter(|it| it.told_at.is_none()) else {
                continue;
            };
            let mut telling = Telling {
                uid: pod.uid.clone(),
                leave_by: leave.evict_at.unwrap_or(timetable.deadline),
                evicts: leave.evict_at.is_some(),
                done: now,
            };
            if self.flaw == Some(Flaw::BackdatesNotices) && telling.evicts {
                (telling.done, telling.leave_by) =
                    (now - minutes(60), telling.leave_by.min(timetable.deadline));
            }
            world.judge.hear(name, &telling, now);
            said.push(telling);
        }
        let told = Telling::recorded(
            &stored.status.told,
            |uid| pods.iter().any(|(_, it)| it.uid == uid),
            &said,
        );
        if told != stored.status.told {
            stored.status.told = told;
            world.put_status(name, stored.status.clone());
        }

        let timetable = self.timetable(&stored, now);
        let times = pods.iter().filter_map(|(node, pod)| timetable.leave(pod, node)?.evict_at);
        office
            .alarms
            .extend(times.filter(|it| *it > now).min().map(|time| ((name.into(), false), time)));
        for (node, planned) in &pods {
            let terms = timetable
                .terms
                .as_ref()
                .filter(|_| timetable.is_due(planned, node, &context.reservations));
            let fresh =
                world.pods_on(node.name()).iter().find(|it| it.meta.uid == planned.uid).cloned();
            let Some((terms, pod)) = terms.zip(fresh) else { continue };
            let context = Context {
                reservation: Some(stored.clone()),
                reservations: world.reservations.clone(),
                ..Context::new(now)
            };
            let spared =
                recheck(&stored, &pod, world.nodes.get(node.name()), &context, terms).is_err();
            if spared && self.flaw != Some(Flaw::AssumesConsent) {
                world.judge.count("pods spared by the fresh read");
                continue;
            }
            world.check_eviction(name, &pod)?;
            world.pods_on_mut(node.name()).retain(|it| it.meta.uid != pod.meta.uid);
        }
        Ok(())
    }

    fn timetable<'a>(&self, stored: &'a Reservation, now: Timestamp) -> Timetable<'a> {
        let mut timetable = Timetable::of(stored, now).unwrap();
        for terms in timetable.terms.iter_mut().filter(|_| self.flaw == Some(Flaw::AssumesConsent))
        {
            terms.consents =
                vec![Consent::Force, Consent::DeleteEmptyDirData, Consent::IncludeProtected];
        }
        timetable
    }

    fn report(
        &self,
        office: &mut Office,
        world: &mut World,
        cached: &Reservation,
        lack: Option<Option<String>>,
    ) {
        let (name, now) = (cached.name(), world.now);
        if !world.is_current(cached) {
            office.reservations.insert(name.into());
            return;
        }
        let nodes: Vec<_> = self.nodes_of(name).collect();
        let sharing = nodes
            .iter()
            .flat_map(|it| self.index.reservations().selecting(it))
            .map(|(it, _)| it.name());
        let sharing: BTreeSet<_> = sharing.chain([name]).collect();
        let sharing = self
            .index
            .reservations()
            .iter()
            .filter(|it| sharing.contains(it.name()))
            .cloned()
            .collect();
        let members = &hold::members(nodes, &sharing, now)[name];
        let (status, _) = Observation {
            reservation: cached,
            members,
            occupants: &office.occupants[name],
            blind: false,
            clash: None,
            lack: lack.as_ref(),
            now,
        }
        .status();
        if status != cached.status || self.flaw == Some(Flaw::RewritesStatus) {
            world.put_status(name, status);
        }
    }
}
