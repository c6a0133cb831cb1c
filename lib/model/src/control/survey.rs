//! Looks at the nodes and the reservations: which nodes need a write, and how each reservation stands.
//!
//! Only what has changed is looked at again. A node is planned when it changes, or when a
//! reservation on it is edited or reaches one of its times. A new status plans no node.

use super::{Mended, Step, repairs::Repairs, whole_second};
use crate::{
    allocate::{MemberSet, why_not_accepted},
    hold,
    k8s::Node,
    reservation::{Reservation, Reservations, later},
    status::{Availability, Standing},
    timeline::{FaultyNode, Inventory, PATIENCE, Promise, Timeline},
};
use jiff::{SignedDuration, Timestamp};
use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    mem::take,
    sync::Arc,
};

/// The timeline looks a fixed time ahead, so it is built again this often.
const TIMELINE_LASTS: SignedDuration = SignedDuration::from_hours(24);

type Names = BTreeSet<String>;

/// What the other tasks are told. It is cheap to copy.
#[derive(Debug, Clone, Default)]
pub struct Survey {
    /// Sorted by name.
    pub nodes: Vec<Arc<Node>>,
    pub reservations: Reservations,
    timeline: Arc<Timeline>,
    /// By reservation. One that has not changed is the same allocation as before.
    pub reports: BTreeMap<String, Arc<Report>>,
    /// Rises whenever anything was looked at again.
    pub version: u64,
}

/// How one reservation stands.
#[derive(Debug, PartialEq)]
pub struct Report {
    pub standing: Standing,
    /// Whether some of its nodes are about to be written. Its members are then left out.
    pub is_changing: bool,
    /// When the clock alone makes it out of date.
    pub expires: Option<Timestamp>,
}

impl Report {
    pub fn has_expired(&self, now: Timestamp) -> bool {
        self.expires.is_some_and(|time| time <= now)
    }
}

impl Survey {
    pub fn inventory(&self, now: Timestamp) -> Inventory<'_> {
        Inventory {
            nodes: self.nodes.iter().map(Arc::as_ref).collect(),
            reservations: &self.reservations,
            timeline: self.timeline.clone(),
            now: whole_second(now),
        }
    }

    /// A clock that has been set back is before the timeline's beginning, which counts too.
    fn is_too_old(&self, now: Timestamp) -> bool {
        let age = now.duration_since(self.timeline.built_at());
        age >= TIMELINE_LASTS || age.is_negative()
    }

    fn rebuild_timeline(&mut self, now: Timestamp) {
        let nodes: Vec<_> = self.nodes.iter().map(Arc::as_ref).collect();
        self.timeline = Timeline::new(&nodes, &self.reservations, whole_second(now)).into();
    }

    /// The reservations whose reports the clock alone has put out of date.
    fn expired_reports(&self, now: Timestamp) -> impl Iterator<Item = &String> {
        let are_all_expired = self.is_too_old(now);
        let expired =
            self.reports.iter().filter(move |(_, it)| are_all_expired || it.has_expired(now));
        expired.map(|(name, _)| name)
    }

    /// Clashes are costly to find, and change only with the timeline or at a reservation's times.
    fn has_clashes_of(&self, old: &Self, now: Timestamp) -> bool {
        Arc::ptr_eq(&self.timeline, &old.timeline) && old.expired_reports(now).next().is_none()
    }

    fn node(&self, name: &str) -> Option<&Arc<Node>> {
        let position = self.nodes.binary_search_by(|node| node.name().cmp(name)).ok()?;
        Some(&self.nodes[position])
    }

    /// The nodes that the reservation called `name` names or selects.
    fn nodes_of(&self, name: &str) -> impl Iterator<Item = &String> {
        self.timeline.nodes_of(name).iter().chain(self.timeline.nodes_spared_by(name))
    }

    /// The reservations that name or select the node called `name`, each with whether it spares it.
    fn reservations_on(&self, name: &str) -> Vec<(&str, bool)> {
        let Some(node) = self.node(name) else { return Vec::new() };
        let selecting = self.reservations.selecting(node);
        selecting.map(|(reservation, spec)| (reservation.name(), spec.spares(node))).collect()
    }
}

#[derive(Debug, Default)]
pub struct Surveyor {
    survey: Survey,
    repairs: Repairs,
    /// By reservation, the nodes that have its label or its entry in the record.
    traces: HashMap<String, Names>,
    /// The nodes of which a write has ended since the last step.
    written: Names,
}

impl Surveyor {
    pub fn survey(&self) -> &Survey {
        &self.survey
    }

    /// Takes in what came of writing `node`.
    pub fn hear(&mut self, node: &str, outcome: Mended, now: Timestamp) {
        self.repairs.hear(node, outcome, now);
        self.written.insert(node.into());
    }

    /// Gives the nodes to read afresh and write. `nodes` are sorted by name, and one that has not
    /// changed is the same allocation as at the last step.
    pub fn step(
        &mut self,
        nodes: Vec<Arc<Node>>,
        reservations: Reservations,
        now: Timestamp,
    ) -> Step<String> {
        let old = take(&mut self.survey);
        self.survey = Survey {
            nodes,
            reservations,
            timeline: old.timeline.clone(),
            reports: BTreeMap::new(),
            version: old.version,
        };
        let changed_nodes = changed_nodes(&old.nodes, &self.survey.nodes);
        changed_nodes.iter().for_each(|node| self.note_traces(node, &old));

        // The reservations whose reports are to be made anew.
        let mut due = edited_reservations(&old.reservations, &self.survey.reservations);
        let has_other_holders =
            |node: &String| old.reservations_on(node) != self.survey.reservations_on(node);
        if !due.is_empty() || old.is_too_old(now) || changed_nodes.iter().any(has_other_holders) {
            self.survey.rebuild_timeline(now);
        }
        due.extend(old.expired_reports(now).cloned());

        // The nodes that are to be planned.
        let mut affected = changed_nodes;
        for name in &due {
            self.add_nodes_of(name, &old, &mut affected);
        }
        self.plan(&affected, now);

        // Whatever befalls a node may change how every reservation on it stands.
        affected.append(&mut self.written);
        affected.extend(self.repairs.end_fights(now));
        for node in &affected {
            add_reservations_on(node, &old, &mut due);
            add_reservations_on(node, &self.survey, &mut due);
        }
        self.survey.version += u64::from(!affected.is_empty() || !due.is_empty());
        self.survey.reports = self.reports(&due, old, now);

        let mut step = self.repairs.step(now);
        step.wake_by(self.survey.reports.values().filter_map(|report| report.expires).min());
        step
    }

    /// Adds to `found` the nodes that the reservation called `name` has, had, or has marked.
    fn add_nodes_of(&self, name: &str, old: &Survey, found: &mut Names) {
        let selected = old.nodes_of(name).chain(self.survey.nodes_of(name));
        for node in selected.chain(self.traced_by(name)) {
            if !found.contains(node) {
                found.insert(node.clone());
            }
        }
    }

    fn traced_by(&self, reservation: &str) -> impl Iterator<Item = &String> {
        self.traces.get(reservation).into_iter().flatten()
    }

    fn note_traces(&mut self, node: &str, old: &Survey) {
        for holder in old.node(node).map(|node| hold::traces(node)).unwrap_or_default() {
            let nodes = self.traces.entry(holder.clone()).or_default();
            nodes.remove(node);
            if nodes.is_empty() {
                self.traces.remove(&holder);
            }
        }
        for holder in self.survey.node(node).map(|node| hold::traces(node)).unwrap_or_default() {
            self.traces.entry(holder).or_default().insert(node.into());
        }
    }

    /// Notes which of the nodes called `names` differ from what they should be.
    fn plan(&mut self, names: &Names, now: Timestamp) {
        if names.is_empty() {
            return;
        }
        let holders = hold::possible_holders(&self.survey.reservations, whole_second(now));
        for name in names {
            match self.survey.node(name) {
                Some(node) if hold::plan(node, &holders, whole_second(now)).node != **node => {
                    self.repairs.needs_a_write(name, now);
                }
                _ => self.repairs.needs_nothing(name),
            }
        }
    }

    /// The old reports, with those of the reservations that are `due` made anew.
    fn reports(
        &self,
        due: &Names,
        mut old: Survey,
        now: Timestamp,
    ) -> BTreeMap<String, Arc<Report>> {
        if due.is_empty() {
            return old.reports;
        }
        let clashes_stand = self.survey.has_clashes_of(&old, now);
        let mut reports = take(&mut old.reports);
        let inventory = self.survey.inventory(now);
        for name in due {
            let previous = reports.remove(name);
            let Some(reservation) = inventory.reservations.get(name) else { continue };
            let is_same_object =
                old.reservations.get(name).is_some_and(|it| it.meta.uid == reservation.meta.uid);
            let known = match previous.as_ref().filter(|_| is_same_object) {
                Some(report) => &report.standing.faults,
                None => &reservation.status.faults,
            };
            let gpus_last_seen = |node: &str| old.node(node).map_or(0, |node| node.gpus());
            let faults = inventory.faults_since(reservation, known, gpus_last_seen);
            let clash = match &previous {
                Some(previous) if clashes_stand => previous.standing.clash.clone(),
                _ => why_not_accepted(reservation, &inventory),
            };
            let report = self.report(reservation, faults, clash, &inventory);
            let unchanged = previous.filter(|previous| **previous == report);
            reports.insert(name.clone(), unchanged.unwrap_or(report.into()));
        }
        reports
    }

    fn report(
        &self,
        reservation: &Reservation,
        mut faults: Vec<FaultyNode>,
        clash: Option<String>,
        inventory: &Inventory,
    ) -> Report {
        let now = inventory.now;
        faults.iter_mut().for_each(|faulty| _ = faulty.since.get_or_insert(now));
        let member_set = MemberSet::of(reservation, &faults, inventory);
        let promise = Promise::of(reservation, &faults, inventory);

        let marked = self.nodes_with_its_marks(reservation, inventory);
        let is_changing = marked.iter().any(|node| self.repairs.is_under_way(node.name()));
        let contested =
            marked.iter().map(|node| node.name()).filter(|it| self.repairs.is_contested(it));
        let absent = hold::absent_standings(reservation, |name| inventory.node(name).is_some());
        let mut standing = Standing {
            node_count: self.count_present_nodes(reservation.name()) + absent.len(),
            nodes: absent,
            contested: contested.map(String::from).collect(),
            clash,
            faults: faults.iter().map(|faulty| faulty.record(now)).collect(),
            availability: promise.as_ref().map(|promise| Availability::of(reservation, promise)),
            is_lacking: member_set.as_ref().is_some_and(|member_set| member_set.lacking() > 0),
            is_unsettled: member_set.as_ref().is_some_and(|member_set| !member_set.is_settled()),
        };
        if !is_changing {
            let member = |node: &&Node| {
                hold::standing(reservation.name(), node, inventory.reservations, now)
            };
            standing.nodes.extend(marked.iter().map(member));
            standing.nodes.sort_by(|a, b| a.name.cmp(&b.name));
        }

        let next_boundary = reservation.readable().and_then(|spec| spec.next_boundary(now));
        let mut times = Vec::from_iter(next_boundary);
        times.extend(promise.and_then(|promise| promise.next_window_nears()));
        times
            .extend(faults.iter().flat_map(|faulty| ends_of_patience(faulty, member_set.as_ref())));
        let expires = times.into_iter().filter(|time| *time > now).min();
        Report { standing, is_changing, expires }
    }

    /// The nodes that have its marks, or are to have them now. Between its holds there are none.
    fn nodes_with_its_marks<'a>(
        &self,
        reservation: &Reservation,
        inventory: &Inventory<'a>,
    ) -> Vec<&'a Node> {
        let name = reservation.name();
        let mut nodes: BTreeSet<_> = self.traced_by(name).collect();
        if reservation.holds_at(inventory.now) {
            nodes.extend(self.survey.nodes_of(name));
        }
        nodes.into_iter().filter_map(|node| inventory.node(node)).collect()
    }

    fn count_present_nodes(&self, name: &str) -> usize {
        let timeline = &self.survey.timeline;
        let lists = [timeline.nodes_of(name), timeline.nodes_spared_by(name)];
        let is_selected = |node: &String| lists.iter().any(|list| list.binary_search(node).is_ok());
        let only_traced = self.traced_by(name).filter(|node| !is_selected(node)).count();
        lists.iter().map(|list| list.len()).sum::<usize>() + only_traced
    }
}

/// When a fault will have lasted long enough to be reported, and for its node to be replaced.
fn ends_of_patience(faulty: &FaultyNode, member_set: Option<&MemberSet>) -> Vec<Timestamp> {
    let Some(since) = faulty.since else { return Vec::new() };
    let until_replaced = member_set.map_or(PATIENCE, |set| set.patience(faulty.fault));
    vec![later(since, PATIENCE), later(since, until_replaced)]
}

/// The nodes that are new, changed or gone. Both lists are sorted by name.
fn changed_nodes(old: &[Arc<Node>], new: &[Arc<Node>]) -> Names {
    let mut changed = Names::new();
    let mut old = old.iter().peekable();
    for node in new {
        if old.next_if(|before| Arc::ptr_eq(before, node)).is_some() {
            continue;
        }
        while let Some(gone) = old.next_if(|before| before.name() < node.name()) {
            changed.insert(gone.name().into());
        }
        let before = old.next_if(|before| before.name() == node.name());
        if !before.is_some_and(|before| Arc::ptr_eq(before, node)) {
            changed.insert(node.name().into());
        }
    }
    changed.extend(old.map(|gone| gone.name().into()));
    changed
}

/// The reservations that are new or gone, or ask something else of their nodes.
fn edited_reservations(old: &Reservations, new: &Reservations) -> Names {
    let is_as_before = |now: &Arc<Reservation>, before: &Arc<Reservation>| {
        // A CRD that is upgraded can change how a spec reads, with no new generation.
        Arc::ptr_eq(now, before)
            || (now.has_spec_of(before)
                && now.spec == before.spec
                && now.status.handovers == before.status.handovers
                && now.before_its_edit().is_some() == before.before_its_edit().is_some())
    };
    let edited =
        new.iter().filter(|now| !old.shared(now.name()).is_some_and(|it| is_as_before(now, it)));
    let gone = old.iter().filter(|before| new.get(before.name()).is_none());
    edited.chain(gone).map(|each| each.name().into()).collect()
}

/// Adds the reservations that name, select or have marked the node called `name` to `found`.
fn add_reservations_on(name: &str, survey: &Survey, found: &mut Names) {
    let Some(node) = survey.node(name) else { return };
    for (reservation, _) in survey.reservations.selecting(node) {
        if !found.contains(reservation.name()) {
            found.insert(reservation.name().into());
        }
    }
    found.extend(hold::traces(node));
}
