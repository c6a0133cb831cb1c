//! Follows which pods block some nodes, by watching. It outlives an API server restart.

use super::{Target, pods::lists_whole_cluster};
use anyhow::{Result, bail, ensure};
use futures::{
    StreamExt,
    stream::{self, LocalBoxStream},
};
use reserve_cluster::{Api, Kind, Query, Seen};
use reserve_model::{
    k8s::{Named, Owner, Pod},
    pods::blocks,
    reservation::Reservation,
};
use std::{
    collections::{BTreeMap, HashMap},
    time::{Duration, Instant},
};

/// An API server that has just started refuses OIDC tokens for some seconds.
const LOGIN_GRACE: Duration = Duration::from_secs(20);

/// A blocking pod.
pub struct Occupant {
    /// `namespace/name`.
    pub path: String,
    pub controller: Option<Owner>,
}

/// By UID, so that a new pod of the same name is another pod.
pub type Occupants = BTreeMap<String, Occupant>;

#[derive(Default)]
struct Tenancy {
    /// `None` until the first list is whole.
    current: Option<Occupants>,
    relisted: Occupants,
}

type Events = LocalBoxStream<'static, (Option<String>, Seen<Pod>)>;

pub struct Occupancy {
    /// Each event with the node that its watch is for, or `None` for a watch of every pod.
    events: Events,
    /// Starts the watch of pods again, so that each is judged again.
    pods: Box<dyn Fn() -> Events>,
    relabelled: LocalBoxStream<'static, Seen<Named>>,
    nodes: BTreeMap<String, Tenancy>,
    reservation: Option<Reservation>,
    namespaces: HashMap<String, Named>,
    /// Why the watch is down, if it is.
    pub trouble: Option<String>,
    unauthorized_since: Option<Instant>,
}

impl Occupancy {
    pub async fn watch(api: &Api, target: &Target) -> Result<Self> {
        let names = || target.nodes.iter().map(|node| node.name().to_string());
        // Each watch takes a connection, so many nodes share one.
        let shared = lists_whole_cluster(target.nodes.len(), 0);
        let scopes = if shared { vec![None] } else { names().map(Some).collect() };
        let watcher = api.clone();
        let pods = move || {
            let watch = |node: Option<String>| {
                watcher
                    .watch(&node.as_deref().map_or(Kind::POD.all(), Query::pods_on))
                    .map(move |seen| (node.clone(), seen))
            };
            stream::select_all(scopes.iter().cloned().map(watch))
                .chain(stream::pending())
                .boxed_local()
        };
        let reads_labels = target.reservations.reads_namespace_labels();
        let namespaces: Vec<Named> =
            if reads_labels { api.list(&Kind::NAMESPACE.all()).await? } else { Vec::new() };
        let relabelled = if reads_labels {
            api.watch(&Kind::NAMESPACE.all()).boxed_local()
        } else {
            stream::pending().boxed_local()
        };
        Ok(Self {
            relabelled,
            events: pods(),
            pods: Box::new(pods),
            nodes: names().map(|name| (name, Tenancy::default())).collect(),
            reservation: target.reservation.clone(),
            namespaces: namespaces.into_iter().map(|each| (each.meta.name.clone(), each)).collect(),
            trouble: None,
            unauthorized_since: None,
        })
    }

    /// Each node, with its blocking pods if they are known.
    pub fn nodes(&self) -> impl Iterator<Item = (&str, Option<&Occupants>)> {
        self.nodes.iter().map(|(name, tenancy)| (name.as_str(), tenancy.current.as_ref()))
    }

    pub fn on(&self, node: &str) -> Option<&Occupants> {
        self.nodes.get(node)?.current.as_ref()
    }

    /// Waits until something is different. Safe to cancel.
    pub async fn changed(&mut self) -> Result<()> {
        loop {
            let (scope, seen) = tokio::select! {
                Some(event) = self.events.next() => event,
                Some(seen) = self.relabelled.next() => {
                    if let Seen::Listed(now) | Seen::Changed(now) = seen
                        && self.namespaces.get(&now.meta.name).is_none_or(|was| was.meta.labels != now.meta.labels)
                    {
                        self.namespaces.insert(now.meta.name.clone(), now);
                        self.events = (self.pods)();
                    }
                    continue;
                }
            };
            let scoped = self
                .nodes
                .iter_mut()
                .filter(|(name, _)| scope.as_ref().is_none_or(|node| node == *name))
                .map(|(_, tenancy)| tenancy);
            if !matches!(seen, Seen::Failed { code: Some(401), .. } | Seen::Relisting) {
                self.unauthorized_since = None;
            }
            match seen {
                Seen::Failed { why, code: Some(403) } => {
                    bail!("cannot watch pods: {why}. Ask a cluster admin for that RBAC permission")
                }
                Seen::Failed { code: Some(401), .. } => ensure!(
                    self.unauthorized_since.get_or_insert_with(Instant::now).elapsed()
                        < LOGIN_GRACE,
                    "the cluster no longer accepts your credentials. Log in again, and run the same command again"
                ),
                Seen::Failed { why, .. } if self.trouble.is_none() => {
                    self.trouble = Some(why);
                    break;
                }
                Seen::Failed { .. } => {}
                Seen::Relisting => scoped.for_each(|tenancy| tenancy.relisted.clear()),
                Seen::Synced => {
                    scoped.for_each(|tenancy| {
                        tenancy.current = Some(std::mem::take(&mut tenancy.relisted))
                    });
                    self.trouble = None;
                    break;
                }
                Seen::Listed(pod) => {
                    _ = self.note(&pod, true, |tenancy| Some(&mut tenancy.relisted))
                }
                Seen::Changed(ref pod) | Seen::Deleted(ref pod) => {
                    let exists = matches!(seen, Seen::Changed(_));
                    if self.note(pod, exists, |tenancy| tenancy.current.as_mut())
                        | self.trouble.take().is_some()
                    {
                        break;
                    }
                }
            }
        }
        Ok(())
    }

    /// Says whether the pod has begun or ceased to block.
    fn note(
        &mut self,
        pod: &Pod,
        exists: bool,
        list: fn(&mut Tenancy) -> Option<&mut Occupants>,
    ) -> bool {
        let Some(occupants) = self.nodes.get_mut(&pod.spec.node_name).and_then(list) else {
            return false;
        };
        if exists
            && blocks(pod, self.reservation.as_ref(), self.namespaces.get(&pod.meta.namespace))
        {
            let occupant =
                Occupant { path: pod.meta.path(), controller: pod.meta.controller().cloned() };
            occupants.insert(pod.meta.uid.clone(), occupant).is_none()
        } else {
            occupants.remove(&pod.meta.uid).is_some()
        }
    }
}
