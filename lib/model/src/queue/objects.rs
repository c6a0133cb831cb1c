//! The objects that make up a reservation's queue.

use crate::{
    k8s::{Namespaces, Node, Resources, kueue},
    reservation::{
        API_VERSION, DEDICATED, KIND, Queue, Reservation, Spec, closers, held_label,
        labelled_holders,
    },
    timeline::Fault,
};
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};

/// On each object of ours, with the name of its reservation.
pub const RESERVATION_LABEL: &str = "nodereserve.dev/reservation";
/// One group of a ClusterQueue covers no more.
const MOST_RESOURCES: usize = 64;

/// In the order in which they are made.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
pub enum ObjectKind {
    /// Only read: it is the admin's.
    Topology,
    ResourceFlavor,
    ClusterQueue,
    LocalQueue,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct ObjectId {
    pub kind: ObjectKind,
    /// Empty but for a LocalQueue.
    pub namespace: String,
    pub name: String,
}

impl ObjectId {
    pub fn of(kind: ObjectKind, namespace: &str, name: &str) -> Self {
        Self { kind, namespace: namespace.into(), name: name.into() }
    }

    /// The ResourceFlavor or ClusterQueue of the reservation called `reservation`.
    pub fn shared(kind: ObjectKind, reservation: &str) -> Self {
        Self::of(kind, "", &format!("nodereserve-{reservation}"))
    }
}

impl std::fmt::Display for ObjectId {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let slash = if self.namespace.is_empty() { "" } else { "/" };
        write!(f, "{} {}{slash}{}", self.kind, self.namespace, self.name)
    }
}

/// The reservation for which we made `object`. `None` if it is someone else's.
pub fn owner_of(object: &kueue::Object) -> Option<&str> {
    object.meta.labels.get(RESERVATION_LABEL)
}

#[derive(Debug, Clone)]
pub struct WantedObject {
    pub id: ObjectId,
    pub reservation: String,
    /// The merge patch that mends it: a null takes a field away.
    pub manifest: Value,
}

impl WantedObject {
    fn new(id: ObjectId, reservation: &Reservation, spec: Value) -> Self {
        // By this reference the object goes with its reservation, even while no controller runs.
        let owner = json!({
            "apiVersion": API_VERSION,
            "kind": KIND,
            "name": reservation.name(),
            "uid": reservation.meta.uid,
        });
        let manifest = json!({
            "apiVersion": format!("{}/{}", kueue::GROUP, kueue::VERSION),
            "kind": id.kind.to_string(),
            "metadata": {
                "name": id.name,
                "labels": {RESERVATION_LABEL: reservation.name()},
                "ownerReferences": [owner],
            },
            "spec": spec,
        });
        Self { id, reservation: reservation.name().into(), manifest }
    }

    pub fn to_create(&self) -> Value {
        let mut without_nulls = json!({});
        json_patch::merge(&mut without_nulls, &self.manifest);
        without_nulls
    }

    fn stored(&self) -> kueue::Object {
        kueue::Object::deserialize(self.to_create()).unwrap_or_default()
    }

    pub fn is_met_by(&self, object: &kueue::Object) -> bool {
        let wanted = self.stored();
        object.spec == wanted.spec && object.meta.owner_references == wanted.meta.owner_references
    }

    /// Whether `object` differs in a field that Kueue does not let anyone change.
    pub fn must_replace(&self, object: &kueue::Object) -> bool {
        let wanted = self.stored().spec;
        let is_frozen = object.spec.topology_name.is_some();
        (is_frozen && object.spec != wanted) || object.spec.cluster_queue != wanted.cluster_queue
    }
}

/// The ResourceFlavor, the ClusterQueue and then the LocalQueues. `members` are those that exist.
pub fn wanted_objects(
    reservation: &Reservation,
    members: &[&Node],
    namespaces: &Namespaces,
    now: Timestamp,
) -> Vec<WantedObject> {
    let name = reservation.name();
    let Some(spec) = reservation.readable() else { return Vec::new() };
    let Some(queue) = &spec.queue else { return Vec::new() };
    let flavor = ObjectId::shared(ObjectKind::ResourceFlavor, name);
    let cluster_queue = ObjectId::shared(ObjectKind::ClusterQueue, name);
    let admitted = admitted_namespaces(spec, namespaces);
    let is_open = spec.is_open(now) && !reservation.is_given_up(now);

    let mut usable = members.to_vec();
    usable.retain(|node| is_sound(node) && !spec.spares(node));
    // Between its windows, others have the nodes by right, and the quota shows what it will get.
    usable.retain(|node| !is_open || !is_taken_from(name, node));
    let cluster_queue_spec = json!({
        "cohortName": null,
        "namespaceSelector": selector_of(&admitted),
        "resourceGroups": [resource_group(&flavor.name, members, &usable)],
        "stopPolicy": if is_open { "None" } else { "Hold" },
    });
    let local_queue_spec = json!({"clusterQueue": cluster_queue.name, "stopPolicy": "None"});

    let mut objects = vec![
        WantedObject::new(flavor, reservation, flavor_spec(name, spec, queue)),
        WantedObject::new(cluster_queue, reservation, cluster_queue_spec),
    ];
    for namespace in admitted {
        let id = ObjectId::of(ObjectKind::LocalQueue, namespace, reservation.queue_name());
        objects.push(WantedObject::new(id, reservation, local_queue_spec.clone()));
    }
    objects
}

fn flavor_spec(name: &str, spec: &Spec, queue: &Queue) -> Value {
    json!({
        "nodeLabels": {held_label(name): DEDICATED},
        "tolerations": spec.queue_tolerations(name),
        "topologyName": queue.topology,
    })
}

/// Whether the holder's jobs may come from `namespace`. Helpers only follow those jobs' pods. The
/// first rule is the holder's own, even if it looks like one for helpers.
pub(super) fn has_queue_in(spec: &Spec, namespace: &str, namespaces: &Namespaces) -> bool {
    let rules = spec.admit.iter().enumerate();
    let mut holders = rules.filter(|(index, rule)| *index == 0 || !rule.is_for_helpers());
    holders.any(|(_, rule)| rule.is_for(namespace, namespaces))
}

/// Sorted. One that is being deleted takes no new object.
fn admitted_namespaces<'a>(spec: &Spec, namespaces: &'a Namespaces) -> Vec<&'a str> {
    let living = namespaces.iter().filter(|(_, it)| it.meta.deletion_timestamp.is_none());
    let mut names: Vec<_> = living.map(|(name, _)| name.as_str()).collect();
    names.retain(|name| has_queue_in(spec, name, namespaces));
    names.sort_unstable();
    names
}

/// A selector cannot list no name. To Kueue, a missing one selects nothing.
fn selector_of(namespaces: &[&str]) -> Value {
    if namespaces.is_empty() {
        return Value::Null;
    }
    let is_named =
        json!({"key": "kubernetes.io/metadata.name", "operator": "In", "values": namespaces});
    json!({"matchLabels": null, "matchExpressions": [is_named]})
}

/// A node that has lost GPUs can still be used, and no longer offers those.
fn is_sound(node: &Node) -> bool {
    matches!(Fault::of(node), None | Some(Fault::FewerGpus { .. } | Fault::NoGpus))
}

/// Whether another reservation has closed `node`, or holds it in place of the one called `name`.
fn is_taken_from(name: &str, node: &Node) -> bool {
    closers(node).next().is_some() || labelled_holders(node).any(|holder| holder != name)
}

fn allocatable(nodes: &[&Node]) -> Resources {
    let mut sum = Resources::default();
    nodes.iter().for_each(|node| sum.add(&node.status.allocatable));
    sum
}

/// It covers each resource of any member, so that a job is told of a quota of 0 rather than of an
/// unknown resource while that member is away.
fn resource_group(flavor: &str, members: &[&Node], usable: &[&Node]) -> Value {
    let offered = allocatable(members);
    let room = allocatable(usable);
    let mut quotas = vec![
        ("cpu", format!("{}m", room.millicores())),
        ("memory", format!("{}Ki", room.memory_bytes() / 1024)),
        ("pods", room.pods.unwrap_or_default().units().to_string()),
    ];
    quotas.extend(offered.extended().map(|(name, _)| (name, room.amount(name).to_string())));
    quotas.truncate(MOST_RESOURCES);
    let covered: Vec<_> = quotas.iter().map(|(name, _)| name).collect();
    let resources: Vec<_> =
        quotas.iter().map(|(name, quota)| json!({"name": name, "nominalQuota": quota})).collect();
    json!({"coveredResources": covered, "flavors": [{"name": flavor, "resources": resources}]})
}
