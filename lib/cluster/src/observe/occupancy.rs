//! Follows which pods block some nodes, by watching. It outlives an API server restart.

use super::pods::lists_whole_cluster;
use crate::{Api, Error, Kind, Mirror, Query, Update};
use futures::future::select_all;
use reserve_model::{
    allocate::Target,
    k8s::{Named, Namespaces, Pod},
    pods::{PodReport, Waiting, role},
    reservation::Spec,
};
use std::{
    collections::{BTreeMap, HashMap},
    time::{Duration, Instant},
};

/// An API server that has just started refuses OIDC tokens for some seconds.
const LOGIN_GRACE: Duration = Duration::from_secs(20);

/// Blocking pods by UID.
type Blocking = BTreeMap<String, PodReport>;

pub struct Occupancy {
    /// Each with whether it has brought its first list.
    pods: Vec<(Mirror<Pod>, bool)>,
    relabelled: Option<Mirror<Named>>,
    /// Only where it lends: the admitted pods that have no node, by UID.
    pending: Option<(Mirror<Pod>, HashMap<String, Pod>)>,
    waiting: Waiting,
    nodes: BTreeMap<String, Blocking>,
    /// Each occupant's node.
    homes: HashMap<String, String>,
    spec: Option<Spec>,
    namespaces: Namespaces,
    /// Why the watch is down, if it is.
    pub trouble: Option<String>,
    unauthorized_since: Option<Instant>,
}

impl Occupancy {
    pub async fn watch(api: &Api, target: &Target) -> Result<Self, Error> {
        // Each watch takes a connection, so many nodes share one.
        let queries = match lists_whole_cluster(target.nodes.len(), 0) {
            true => vec![Kind::POD.all()],
            false => target.nodes.iter().map(|node| Query::pods_on(node.name())).collect(),
        };
        let reads_labels = target.reservations.reads_namespace_labels();
        let lends =
            target.reservation.iter().flat_map(|it| &it.spec).any(|spec| !spec.lend.is_empty());
        Ok(Self {
            pods: queries.into_iter().map(|query| (Mirror::new(api, query), false)).collect(),
            relabelled: reads_labels.then(|| Mirror::new(api, Kind::NAMESPACE.all())),
            nodes: target.nodes.iter().map(|node| (node.name().into(), Blocking::new())).collect(),
            homes: HashMap::new(),
            pending: lends.then(|| (Mirror::new(api, Query::pods_on("")), HashMap::new())),
            waiting: api.waiting(target.reservation.as_ref()).await?,
            spec: target.reservation.as_ref().and_then(|each| each.readable().cloned()),
            namespaces: api.namespaces_for(&target.reservations).await?,
            trouble: None,
            unauthorized_since: None,
        })
    }

    /// Each node's blocking pods. `None` until every list has come.
    pub fn nodes(&self) -> Option<&BTreeMap<String, Blocking>> {
        self.pods.iter().all(|(_, synced)| *synced).then_some(&self.nodes)
    }

    /// Each known blocking pod, with its node.
    pub fn pods(&self) -> impl Iterator<Item = (&str, &PodReport)> {
        self.nodes
            .iter()
            .flat_map(|(node, pods)| pods.values().map(move |pod| (node.as_str(), pod)))
    }

    pub fn is_gone(&self, uid: &str) -> bool {
        self.nodes().is_some() && !self.homes.contains_key(uid)
    }

    async fn next(&mut self) -> (Update<Pod>, usize) {
        loop {
            let Self { nodes, spec, namespaces, waiting, .. } = self;
            let blocks = |pod: &Pod| {
                nodes.contains_key(&pod.spec.node_name)
                    && waiting.is_blocked_by(pod, role(pod, spec.as_ref(), namespaces))
            };
            let pods: Vec<_> =
                self.pods.iter_mut().map(|(mirror, _)| Box::pin(mirror.next(blocks))).collect();
            let namespace = async { Some(self.relabelled.as_mut()?.next(|_| true).await) };
            let pending = async {
                let (mirror, pods) = self.pending.as_mut()?;
                match mirror.next(|pod| Waiting::power(pod).is_some()).await {
                    Update::Put(pod) => _ = pods.insert(pod.meta.uid.clone(), pod),
                    Update::Gone(uid) => _ = pods.remove(&uid),
                    _ => {}
                }
                Some(Waiting::among(pods.values(), spec.as_ref()?, namespaces))
            };
            let pod = async move {
                let (update, mirror, _) =
                    select_all(Some(pods).filter(|pods| !pods.is_empty())?).await;
                Some((update, mirror))
            };
            let (waiting, namespace) = tokio::select! {
                Some(now) = pending => (Some(now), None),
                Some(found) = pod => return found,
                Some(namespace) = namespace => (None, Some(namespace)),
                else => std::future::pending().await,
            };
            if let Some(now) = waiting.filter(|now| *now != self.waiting) {
                self.waiting = now;
                self.pods.iter_mut().for_each(|(mirror, _)| mirror.relist());
            }
            if let Some(Update::Put(now)) = namespace
                && self
                    .namespaces
                    .get(&now.meta.name)
                    .is_none_or(|was| was.meta.labels != now.meta.labels)
            {
                self.namespaces.insert(now.meta.name.clone(), now);
                self.pods.iter_mut().for_each(|(mirror, _)| mirror.relist());
            }
        }
    }

    /// Waits until something is different. Safe to cancel.
    pub async fn changed(&mut self) -> Result<(), Error> {
        loop {
            let (update, mirror) = self.next().await;
            let refused_since = self.unauthorized_since.take();
            let changed = match update {
                Update::Failed { why, code: Some(403) } => return Err(Error::WatchForbidden(why)),
                Update::Failed { code: Some(401), .. } => match self
                    .unauthorized_since
                    .insert(refused_since.unwrap_or_else(Instant::now))
                    .elapsed()
                    < LOGIN_GRACE
                {
                    true => continue,
                    false => return Err(Error::LoggedOut),
                },
                Update::Failed { why, .. } if self.trouble.is_none() => {
                    self.trouble = Some(why);
                    return Ok(());
                }
                Update::Failed { .. } => continue,
                Update::Synced => {
                    self.pods[mirror].1 = true;
                    true
                }
                Update::Put(Pod { meta, spec, .. }) => {
                    self.nodes
                        .entry(spec.node_name.clone())
                        .or_default()
                        .insert(meta.uid.clone(), PodReport::of(&meta));
                    self.homes.insert(meta.uid, spec.node_name).is_none() && self.pods[mirror].1
                }
                Update::Gone(uid) => self
                    .homes
                    .remove(&uid)
                    .and_then(|node| self.nodes.get_mut(&node)?.remove(&uid))
                    .is_some(),
            };
            if changed | self.trouble.take().is_some() {
                return Ok(());
            }
        }
    }
}
