//! Feeds watch events into the admission index, and tells the controller when something changed.

use backon::{ConstantBuilder, Retryable};
use reserve_cluster::{Api, Kind, Mirror, Mirrored, Update};
use reserve_model::{
    admission::Index,
    k8s::{Named, Node, ResourceSlice},
    reservation::{Reservation, installation::Exemptions},
};
use std::sync::{PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};
use tokio::{
    sync::watch,
    time::{Duration, Instant, sleep_until},
};

const WATCHES: usize = 3;
/// How often a cluster without DRA is asked whether it has it now.
const DRA_POLL: Duration = Duration::from_secs(300);
const DRA_RETRY: Duration = Duration::from_secs(5);
/// Lets one list confirm a whole burst of changes.
const RELIST_DELAY: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct Cache {
    index: RwLock<Index>,
    /// How many watches have brought their first list.
    synced: watch::Sender<usize>,
    /// Signals any change that the controller may have to act on.
    pub changed: watch::Sender<()>,
    /// Signals a change in who is admitted.
    pub rules_changed: watch::Sender<()>,
    /// Signals that a namespace has come or gone, or has other labels.
    pub namespaces_changed: watch::Sender<()>,
}

/// A kind that the index holds.
trait Indexed: Mirrored {
    const KIND: Kind;

    fn store(cache: &Cache, name: &str, object: Option<Self>);

    /// Whether a list has to confirm what a watch says of it.
    fn is_in_doubt(&self, _: &Index) -> bool {
        false
    }
}

impl Indexed for Reservation {
    const KIND: Kind = Kind::RESERVATION;

    fn store(cache: &Cache, name: &str, object: Option<Self>) {
        let mut index = cache.write();
        let old = index.reservations().get(name);
        if old == object.as_ref() {
            return;
        }
        let spec = object.as_ref().map(|new| &new.spec);
        if old.map(|old| &old.spec) != spec {
            if let Some(Err(why)) = spec {
                let consequence = "unreadable: it admits nobody, and its nodes stay as they are";
                tracing::warn!(reservation = name, why, "{consequence}");
            }
            cache.rules_changed.send_replace(());
        }
        index.set_reservation(name, object);
        cache.changed.send_replace(());
    }

    /// A watch that began before the CRD was upgraded leaves the new fields out of its events. So
    /// every new or edited spec is read again by a list, which has them.
    fn is_in_doubt(&self, index: &Index) -> bool {
        index
            .reservations()
            .get(self.name())
            .is_none_or(|old| old.meta.generation != self.meta.generation)
    }
}

impl Indexed for Node {
    const KIND: Kind = Kind::NODE;

    fn store(cache: &Cache, name: &str, object: Option<Self>) {
        if cache.write().set_node(name, object) {
            cache.changed.send_replace(());
        }
    }
}

impl Indexed for Named {
    const KIND: Kind = Kind::NAMESPACE;

    fn store(cache: &Cache, name: &str, object: Option<Self>) {
        let mut index = cache.write();
        if index.set_namespace(name, object) && index.reads_namespace_labels() {
            cache.rules_changed.send_replace(());
        }
        cache.namespaces_changed.send_replace(());
    }
}

impl Cache {
    pub fn read(&self) -> RwLockReadGuard<'_, Index> {
        self.index.read().unwrap_or_else(PoisonError::into_inner)
    }

    fn write(&self) -> RwLockWriteGuard<'_, Index> {
        self.index.write().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn is_synced(&self) -> bool {
        *self.synced.borrow() == WATCHES
    }

    /// The controller also waits for an answer about the slices, or GPUs would seem to be missing.
    pub async fn until_synced(&self) {
        _ = self.synced.subscribe().wait_for(|count| *count == WATCHES).await;
        _ = self.changed.subscribe().wait_for(|()| self.read().has_asked_for_slices()).await;
    }

    /// Stores a namespace that was fetched, unless the watch has brought it meanwhile.
    pub fn add_namespace(&self, name: &str, namespace: Named) {
        let mut index = self.write();
        if index.lacks_namespace(name) {
            index.set_namespace(name, Some(namespace));
        }
    }

    pub async fn follow(&self, api: &Api, exemptions: Exemptions) {
        *self.write() = Index::new(exemptions);
        tokio::join!(
            self.watch::<Reservation>(api),
            self.watch::<Node>(api),
            self.watch::<Named>(api),
            self.watch_slices(api),
        );
    }

    async fn watch<T: Indexed>(&self, api: &Api) {
        let mut mirror = Mirror::<T>::new(api, T::KIND.all());
        let mut has_synced = false;
        let mut relist_at = None;
        loop {
            let update = tokio::select! {
                update = mirror.next(|_| true) => update,
                () = sleep_until(relist_at.unwrap_or_else(Instant::now)), if relist_at.is_some() => {
                    mirror.relist();
                    relist_at = None;
                    continue;
                }
            };
            match update {
                Update::Put(object) => {
                    if has_synced && object.is_in_doubt(&self.read()) {
                        relist_at.get_or_insert(Instant::now() + RELIST_DELAY);
                    }
                    T::store(self, &object.meta().name.clone(), Some(object));
                }
                Update::Gone(name) => T::store(self, &name, None),
                Update::Synced => self.count_as_synced(&mut has_synced),
                Update::Failed { why, .. } => {
                    // Without the CRD there is no reservation. A replica that stayed unready then
                    // would have pods refused for nothing.
                    if !has_synced && matches!(api.serves(T::KIND).await, Ok(false)) {
                        self.count_as_synced(&mut has_synced);
                    } else {
                        let kind = T::KIND.plural;
                        tracing::warn!(kind, why, "a watch failed, and will be retried");
                    }
                }
            }
        }
    }

    /// Counts each watch once, however often it lists again. `has_synced` is that watch's.
    fn count_as_synced(&self, has_synced: &mut bool) {
        if !*has_synced {
            *has_synced = true;
            self.synced.send_modify(|count| *count += 1);
        }
    }

    /// Admission does not need the slices, so a replica is ready without them.
    async fn watch_slices(&self, api: &Api) {
        loop {
            if let Some(kind) = self.served_version_of_slices(api).await {
                return self.follow_slices(Mirror::new(api, kind.all())).await;
            }
            self.note_slices(Index::know_all_slices);
            tokio::time::sleep(DRA_POLL).await;
        }
    }

    /// `None` if the cluster has no DRA. It asks until it gets an answer.
    async fn served_version_of_slices(&self, api: &Api) -> Option<Kind> {
        let ask = || api.served_version(Kind::SLICE);
        let for_ever = ConstantBuilder::new().with_delay(DRA_RETRY).without_max_times();
        let answer = ask.retry(for_ever).notify(|error, _| {
            tracing::warn!(%error, "cannot tell whether the cluster has DRA");
            self.note_slices(Index::lack_slices);
        });
        answer.await.ok().flatten()
    }

    async fn follow_slices(&self, mut mirror: Mirror<ResourceSlice>) {
        loop {
            match mirror.next(ResourceSlice::offers_accelerators).await {
                Update::Put(slice) => {
                    self.note_slices(|it| it.set_slice(&slice.meta.name.clone(), Some(slice)))
                }
                Update::Gone(name) => self.note_slices(|index| index.set_slice(&name, None)),
                Update::Synced => self.note_slices(Index::know_all_slices),
                Update::Failed { why, .. } => {
                    tracing::warn!(why, "the watch of ResourceSlices failed, and will be retried");
                    self.note_slices(Index::lack_slices);
                }
            }
        }
    }

    /// `change` says whether it changed any node.
    fn note_slices(&self, change: impl FnOnce(&mut Index) -> bool) {
        if change(&mut self.write()) {
            self.changed.send_replace(());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::{Value, json};

    fn stored(generation: i64, namespace: &str, status: Value) -> Reservation {
        let spec = json!({"mode": "Dedicated", "nodes": {"names": ["n1"]}, "admit": [{"namespaces": [namespace]}]});
        serde_json::from_value(json!({"metadata": {"name": "r", "generation": generation}, "spec": spec, "status": status})).unwrap()
    }

    /// Whether storing it signals a change, and a change of rules.
    fn signals<T: Indexed>(cache: &Cache, name: &str, object: Option<T>) -> (bool, bool) {
        let changed = cache.changed.subscribe();
        let rules = cache.rules_changed.subscribe();
        T::store(cache, name, object);
        (changed.has_changed().unwrap(), rules.has_changed().unwrap())
    }

    #[test]
    fn only_a_new_spec_changes_the_rules_and_is_listed_again() {
        let cache = Cache::default();
        let first = stored(1, "a", json!({}));
        assert_eq!(signals(&cache, "r", Some(first.clone())), (true, true));
        assert_eq!(signals(&cache, "r", Some(first)), (false, false));
        let counted = stored(1, "a", json!({"nodes": 1}));
        let edited = stored(2, "b", json!({}));
        assert!(!counted.is_in_doubt(&cache.read()) && edited.is_in_doubt(&cache.read()));
        assert_eq!(signals(&cache, "r", Some(counted)), (true, false));
        assert_eq!(signals(&cache, "r", Some(edited)), (true, true));
        assert_eq!(signals::<Reservation>(&cache, "r", None), (true, true));
        assert!(cache.read().reservations().get("r").is_none());
    }

    #[test]
    fn a_heartbeat_wakes_nobody_and_a_cordon_does() {
        let cache = Cache::default();
        let mut node = Node::named("n1");
        assert_eq!(signals(&cache, "n1", Some(node.clone())), (true, false));
        node.meta.resource_version = "2".into();
        assert_eq!(signals(&cache, "n1", Some(node.clone())), (false, false));
        node.spec.unschedulable = true;
        assert_eq!(signals(&cache, "n1", Some(node)), (true, false));
    }
}
