//! Keeps each reservation's objects in Kueue, and says whether they are as they should be.

use super::Step;
use crate::{
    admission::Index,
    k8s::kueue::Object,
    queue::{
        Holder, ObjectId, ObjectKind, QueueState, Readiness, WantedObject, owner_of, wanted_objects,
    },
    reservation::{Reservations, later},
    text,
};
use jiff::{SignedDuration, Timestamp};
use serde_json::Value;
use std::collections::{BTreeMap, BTreeSet};

/// How long an object is left alone after a write that the watch does not show.
const RETRY: SignedDuration = SignedDuration::from_secs(3);

/// By reservation, for those that have a queue.
pub type QueueStates = BTreeMap<String, Readiness>;

/// A change or a deletion is on condition that the object is still as it was seen.
#[derive(Debug, PartialEq)]
pub enum QueueWrite {
    Create { manifest: Value },
    Mend { patch: Value },
    Delete { uid: String },
}

#[derive(Debug)]
struct LastWrite {
    at: Timestamp,
    refusal: Option<String>,
}

#[derive(Debug, Default)]
pub struct QueueTask {
    /// All of Kueue's, and not only ours, since theirs may have our names.
    objects: BTreeMap<ObjectId, Object>,
    /// The writes that the watch has not shown yet.
    writes: BTreeMap<ObjectId, LastWrite>,
    states: QueueStates,
}

/// The same state for every reservation that has a queue, for when Kueue cannot be looked at.
pub fn every_queue(reservations: &Reservations, readiness: &Readiness) -> QueueStates {
    let queued = reservations.specs().filter(|(_, spec)| spec.queue.is_some());
    queued.map(|(each, _)| (each.name().into(), readiness.clone())).collect()
}

impl QueueTask {
    pub fn hear_of_object(&mut self, kind: ObjectKind, object: Object) {
        let id = ObjectId::of(kind, &object.meta.namespace, &object.meta.name);
        self.writes.remove(&id);
        self.objects.insert(id, object);
    }

    /// `key` is the UID of a LocalQueue, and the name of any other.
    pub fn hear_of_deletion(&mut self, kind: ObjectKind, key: &str) {
        let is_meant = |id: &ObjectId, object: &mut Object| {
            let own_key = if id.namespace.is_empty() { &id.name } else { &object.meta.uid };
            id.kind == kind && own_key == key
        };
        for (id, _) in self.objects.extract_if(.., is_meant) {
            self.writes.remove(&id);
        }
    }

    pub fn hear_of_refusal(&mut self, id: &ObjectId, why: String) {
        if let Some(write) = self.writes.get_mut(id) {
            write.refusal = Some(why);
        }
    }

    pub fn states(&self) -> &QueueStates {
        &self.states
    }

    /// The writes are in the order in which to make them. Call it only once all objects are known.
    pub fn step(&mut self, index: &Index, now: Timestamp) -> Step<(ObjectId, QueueWrite)> {
        let mut step = Step::default();
        let mut needed = Vec::new();
        let mut kept = BTreeSet::new();
        self.states.clear();
        for (reservation, spec) in index.reservations().specs() {
            let Some(holder) =
                spec.queue.as_ref().and_then(|_| Holder::of(reservation, index, now))
            else {
                continue;
            };
            let wanted = wanted_objects(reservation, &holder.nodes, &index.namespaces, now);
            self.states.insert(reservation.name().into(), self.readiness(&holder, &wanted));
            for object in self.possible_now(&wanted) {
                needed.extend(self.write_for(object).map(|write| (object.id.clone(), write)));
                kept.insert(object.id.clone());
            }
            step.wake_by(spec.next_boundary(now));
        }
        needed.extend(self.leftovers(&kept, index.reservations()));

        self.writes.retain(|id, _| needed.iter().any(|(other, _)| other == id));
        for (id, write) in needed {
            let last = self.writes.get(&id);
            if let Some(again) = last.map(|it| later(it.at, RETRY)).filter(|it| *it > now) {
                step.wake_by(again);
                continue;
            }
            let refusal = last.and_then(|it| it.refusal.clone());
            self.writes.insert(id.clone(), LastWrite { at: now, refusal });
            step.actions.push((id, write));
            step.wake_by(later(now, RETRY));
        }
        step
    }

    fn is_taken(&self, wanted: &WantedObject) -> bool {
        self.objects
            .get(&wanted.id)
            .is_some_and(|object| owner_of(object) != Some(&wanted.reservation))
    }

    fn is_terminating(&self, wanted: &WantedObject) -> bool {
        self.objects.get(&wanted.id).is_some_and(|it| it.meta.deletion_timestamp.is_some())
    }

    fn is_on_its_way_out(&self, wanted: &WantedObject) -> bool {
        let object = self.objects.get(&wanted.id);
        self.is_terminating(wanted) || object.is_some_and(|it| wanted.must_replace(it))
    }

    /// Those of one reservation's objects that can exist now. Any other of ours is deleted.
    fn possible_now<'a>(&self, wanted: &'a [WantedObject]) -> Vec<&'a WantedObject> {
        // Jobs must not be sent to someone else's quota, or to someone else's nodes.
        if wanted.iter().any(|it| it.id.kind != ObjectKind::LocalQueue && self.is_taken(it)) {
            return Vec::new();
        }
        // Kueue keeps a flavor for as long as a ClusterQueue names it.
        let is_flavor = |it: &&WantedObject| it.id.kind == ObjectKind::ResourceFlavor;
        let flavor_must_go = wanted.iter().filter(is_flavor).any(|it| self.is_on_its_way_out(it));
        let is_possible = |it: &&WantedObject| {
            let keeps_the_flavor = flavor_must_go && it.id.kind == ObjectKind::ClusterQueue;
            !self.is_taken(it) && !self.is_on_its_way_out(it) && !keeps_the_flavor
        };
        wanted.iter().filter(is_possible).collect()
    }

    fn write_for(&self, wanted: &WantedObject) -> Option<QueueWrite> {
        let Some(object) = self.objects.get(&wanted.id) else {
            return Some(QueueWrite::Create { manifest: wanted.to_create() });
        };
        if wanted.is_met_by(object) {
            return None;
        }
        let mut patch = wanted.manifest.clone();
        patch["metadata"]["resourceVersion"] = object.meta.resource_version.as_str().into();
        Some(QueueWrite::Mend { patch })
    }

    /// Ours that are not `kept`, LocalQueues first. An unreadable reservation keeps what it has.
    fn leftovers(
        &self,
        kept: &BTreeSet<ObjectId>,
        reservations: &Reservations,
    ) -> Vec<(ObjectId, QueueWrite)> {
        let mut deletions = Vec::new();
        for (id, object) in self.objects.iter().rev() {
            let Some(owner) = owner_of(object).filter(|_| id.kind != ObjectKind::Topology) else {
                continue;
            };
            let is_unreadable = reservations.get(owner).is_some_and(|it| it.spec.is_err());
            if !kept.contains(id) && !is_unreadable && object.meta.deletion_timestamp.is_none() {
                deletions.push((id.clone(), QueueWrite::Delete { uid: object.meta.uid.clone() }));
            }
        }
        deletions
    }

    fn readiness(&self, holder: &Holder, wanted: &[WantedObject]) -> Readiness {
        let those = |test: fn(&Self, &WantedObject) -> bool| {
            text::listed(wanted.iter().filter(|it| test(self, it)).map(|it| &it.id), 3)
        };
        if let Some(taken) = those(Self::is_taken) {
            let message = format!("someone else has made {taken}, which is left alone");
            return Readiness::new(QueueState::NameTaken, message);
        }
        if let Some(old) = those(Self::is_terminating) {
            let message = format!("Kueue keeps the earlier {old} while a job runs on it");
            return Readiness::new(QueueState::QueueTerminating, message);
        }
        if let Some(topology) = self.missing_topology(holder) {
            return Readiness::new(QueueState::TopologyMissing, format!("there is no {topology}"));
        }
        if let Some(refusal) = wanted.iter().find_map(|it| self.refusal_of(&it.id)) {
            return Readiness::new(QueueState::QueueRefused, refusal);
        }
        if let Some(missing) = those(|task, it| !task.objects.contains_key(&it.id)) {
            return Readiness::new(QueueState::QueuePending, format!("{missing} is being made"));
        }
        self.kueues_verdict(holder)
    }

    fn missing_topology(&self, holder: &Holder) -> Option<ObjectId> {
        let name = holder.spec.queue.as_ref()?.topology.as_ref()?;
        let id = ObjectId::of(ObjectKind::Topology, "", name);
        (!self.objects.contains_key(&id)).then_some(id)
    }

    fn refusal_of(&self, id: &ObjectId) -> Option<String> {
        Some(format!("{id} cannot be written: {}", self.writes.get(id)?.refusal.as_ref()?))
    }

    fn kueues_verdict(&self, holder: &Holder) -> Readiness {
        let id = ObjectId::shared(ObjectKind::ClusterQueue, holder.reservation.name());
        let active = self.objects.get(&id).and_then(|it| it.status.condition("Active"));
        let Some(active) = active else {
            return Readiness::new(QueueState::QueuePending, format!("Kueue has not seen {id}"));
        };
        let is_open = holder.is_open();
        match (active.status.as_str(), active.reason.as_str()) {
            ("False", "Stopped") if is_open => {
                Readiness::new(QueueState::QueuePending, format!("Kueue has not opened {id}"))
            }
            ("True", _) | ("False", "Stopped") => Readiness::new(QueueState::QueueReady, ""),
            // All of ours exist by now, so Kueue is only a moment behind.
            (_, "FlavorNotFound" | "TopologyNotFound") => {
                Readiness::new(QueueState::QueuePending, format!("Kueue says: {}", active.message))
            }
            _ => {
                Readiness::new(QueueState::QueueInactive, format!("Kueue says: {}", active.message))
            }
        }
    }
}
