//! Feeds watch events into the admission index, and tells the controller when something changed.

use futures::StreamExt;
use reserve_cluster::{Api, Kind, Seen, Watchable};
use reserve_model::{
    admission::Index,
    k8s::{Named, Node},
    reservation::{Reservation, installation::Exemptions},
};
use std::{
    collections::HashSet,
    sync::{PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard},
};
use tokio::{
    sync::watch,
    time::{Duration, Instant, sleep_until},
};

const WATCHES: usize = 3;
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
}

/// A kind that the index holds.
trait Indexed: Watchable {
    const KIND: Kind;
    fn names(index: &Index) -> Vec<String>;
    fn store(cache: &Cache, name: &str, object: Option<Self>);

    /// Whether a list has to confirm what a watch says of it.
    fn is_in_doubt(&self, _: &Index) -> bool {
        false
    }
}

impl Indexed for Reservation {
    const KIND: Kind = Kind::RESERVATION;

    fn names(index: &Index) -> Vec<String> {
        index.reservations().iter().map(|each| each.name().into()).collect()
    }

    fn store(cache: &Cache, name: &str, object: Option<Self>) {
        let mut index = cache.write();
        let old = index.reservations().get(name);
        if old == object.as_ref() {
            return;
        }
        if old.map(|old| &old.spec) != object.as_ref().map(|new| &new.spec) {
            if let Some(Err(why)) = object.as_ref().map(|new| &new.spec) {
                tracing::warn!(
                    reservation = name,
                    why,
                    "unreadable: it admits nobody, and its nodes stay as they are"
                );
            }
            cache.rules_changed.send_replace(());
        }
        index.set_reservation(name, object);
        cache.changed.send_replace(());
    }

    /// A watch that began before the CRD was upgraded drops the new fields, and nothing resends them.
    fn is_in_doubt(&self, index: &Index) -> bool {
        index
            .reservations()
            .get(self.name())
            .is_none_or(|old| old.meta.generation != self.meta.generation)
    }
}

impl Indexed for Node {
    const KIND: Kind = Kind::NODE;

    fn names(index: &Index) -> Vec<String> {
        index.nodes().map(|node| node.name().into()).collect()
    }

    fn store(cache: &Cache, name: &str, object: Option<Self>) {
        if cache.write().set_node(name, object) {
            cache.changed.send_replace(());
        }
    }
}

impl Indexed for Named {
    const KIND: Kind = Kind::NAMESPACE;

    fn names(index: &Index) -> Vec<String> {
        index.namespace_names().map(String::from).collect()
    }

    fn store(cache: &Cache, name: &str, object: Option<Self>) {
        let mut index = cache.write();
        if index.set_namespace(name, object) && index.reads_namespace_labels() {
            cache.rules_changed.send_replace(());
        }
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

    pub async fn until_synced(&self) {
        _ = self.synced.subscribe().wait_for(|count| *count == WATCHES).await;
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
            self.watch::<Named>(api)
        );
    }

    async fn watch<T: Indexed>(&self, api: &Api) {
        let (mut events, mut listed, mut first) =
            (api.watch::<T>(&T::KIND.all()), HashSet::new(), true);
        let mut relist_at = None;
        loop {
            let event = tokio::select! {
                Some(event) = events.next() => event,
                () = sleep_until(relist_at.unwrap_or_else(Instant::now)), if relist_at.is_some() => {
                    (events, relist_at) = (api.watch(&T::KIND.all()), None);
                    continue;
                }
                else => return,
            };
            match event {
                // The old entries go on serving until the new list is whole.
                Seen::Relisting => listed.clear(),
                Seen::Listed(object) => {
                    let name = object.meta().name.clone();
                    T::store(self, &name, Some(object));
                    listed.insert(name);
                }
                Seen::Synced => {
                    let (known, listed) = (T::names(&self.read()), std::mem::take(&mut listed));
                    known
                        .iter()
                        .filter(|name| !listed.contains(*name))
                        .for_each(|name| T::store(self, name, None));
                    if std::mem::take(&mut first) {
                        self.synced.send_modify(|count| *count += 1);
                    }
                }
                Seen::Changed(object) => {
                    if object.is_in_doubt(&self.read()) {
                        relist_at.get_or_insert(Instant::now() + RELIST_DELAY);
                    }
                    T::store(self, &object.meta().name.clone(), Some(object));
                }
                Seen::Deleted(object) => T::store(self, &object.meta().name, None),
                // Without the CRD there is no reservation, and staying unready would refuse pods for none.
                Seen::Failed { .. } if first && matches!(api.serves(T::KIND).await, Ok(false)) => {
                    first = false;
                    self.synced.send_modify(|count| *count += 1);
                }
                Seen::Failed { why, .. } => tracing::warn!(
                    kind = T::KIND.plural,
                    why,
                    "a watch failed, and will be retried"
                ),
            }
        }
    }
}
