//! Notices when a closed node becomes empty. It asks in turn rather than watch, so that the
//! controller holds no scheduled pod, and its load is the same however many nodes are closed.

use super::announce;
use crate::replica::Replica;
use reserve_cluster::event::Event;
use reserve_model::{k8s::Pod, pods::role};
use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

const PERIOD: Duration = Duration::from_secs(3);
const NODES_A_ROUND: usize = 16;
/// An empty, closed node rarely fills again.
const EMPTY_RECHECK: Duration = Duration::from_secs(60);

/// By closed node: whether it was empty, and when that was seen.
#[derive(Default)]
pub struct Emptiness(Mutex<BTreeMap<String, (bool, Instant)>>);

impl Emptiness {
    fn seen(&self) -> MutexGuard<'_, BTreeMap<String, (bool, Instant)>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// `None` until it has been looked at.
    pub fn of(&self, node: &str) -> Option<bool> {
        self.seen().get(node).map(|(empty, _)| *empty)
    }

    pub async fn run(self: Arc<Self>, replica: Arc<Replica>) {
        loop {
            for node in self.due(&replica) {
                let blocking = |pod: &Pod| role(pod, None, &Default::default()).blocks();
                match replica.api.pods_on(&node, blocking).await {
                    Ok(pods) => self.note(&replica, node, !pods.iter().any(blocking)).await,
                    Err(error) => tracing::warn!(%error, node, "cannot list a closed node's pods"),
                }
            }
            tokio::time::sleep(PERIOD).await;
        }
    }

    /// The closed nodes that have waited longest.
    fn due(&self, replica: &Replica) -> Vec<String> {
        let index = replica.cache.read();
        let closed =
            index.nodes().filter(|node| reserve_model::reservation::closers(node).next().is_some());
        let mut closed: Vec<String> = closed.map(|node| node.name().into()).collect();
        drop(index);
        closed.sort();
        let mut seen = self.seen();
        seen.retain(|node, _| closed.binary_search(node).is_ok());
        closed.retain(|node| {
            seen.get(node).is_none_or(|(empty, at)| !empty || at.elapsed() > EMPTY_RECHECK)
        });
        closed.sort_by_key(|node| seen.get(node).map(|(_, at)| *at));
        closed.truncate(NODES_A_ROUND);
        closed
    }

    async fn note(&self, replica: &Replica, name: String, empty: bool) {
        let before =
            self.seen().insert(name.clone(), (empty, Instant::now())).map(|(empty, _)| empty);
        if before == Some(empty) {
            return;
        }
        replica.cache.changed.send_replace(());
        let (uid, closers) = {
            let index = replica.cache.read();
            let Some(node) = index.node(&name).filter(|_| empty) else { return };
            let closers = reserve_model::reservation::closers(node)
                .filter_map(|closer| index.reservations().get(closer).cloned());
            (node.meta.uid.clone(), closers.collect::<Vec<_>>())
        };
        for reservation in &closers {
            // Keyed by the node, so that a new leader does not announce it again.
            let event =
                Event::new(&reservation.meta, "NodeEmpty", format!("node {name} is now empty"));
            announce(replica, event.once(uid.clone())).await;
        }
    }
}
