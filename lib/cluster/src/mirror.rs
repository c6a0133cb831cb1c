//! The one way to follow objects: list, watch, and list again after any failure.

use crate::{Api, Query};
use futures::{StreamExt, stream::BoxStream};
use kube::{
    Resource,
    api::{ApiResource, ObjectMeta},
    core::DynamicResourceScope,
    runtime::{WatchStreamExt, watcher, watcher::Event},
};
use reserve_model::{
    booking::{Booking, Decision, Policy},
    k8s::{Meta, Named, Node, Pod, ResourceClaim, ResourceSlice, kueue},
    reservation::Reservation,
};
use serde::{Deserialize, Deserializer, de::DeserializeOwned};
use std::{
    borrow::Cow,
    collections::{HashSet, VecDeque},
    fmt::Debug,
    time::Duration,
};

/// A watch whose server has vanished without closing it goes unnoticed for this long. It also
/// bounds each page of a list, so it is no less than the API server's own limit for one.
const RENEW_SECONDS: u32 = 60;

pub trait Mirrored: DeserializeOwned + Clone + Debug + Send + 'static {
    fn meta(&self) -> &Meta;

    /// A pod goes by its UID, so that a new pod of the same name is another pod.
    fn key(&self) -> &str {
        let meta = self.meta();
        if meta.namespace.is_empty() { &meta.name } else { &meta.uid }
    }
}

macro_rules! mirrored {
    ($($kind:ty),*) => {$(
        impl Mirrored for $kind {
            fn meta(&self) -> &Meta {
                &self.meta
            }
        }
    )*};
}
mirrored!(Node, Pod, Named, Reservation, ResourceClaim, ResourceSlice);
mirrored!(Booking, Decision, Policy);
mirrored!(kueue::Object, kueue::Workload);

#[derive(Debug, PartialEq)]
pub enum Update<T> {
    Put(T),
    /// The key of an object that was put, and is deleted or no longer wanted.
    Gone(String),
    /// All that a list brought has been put, and all that it lacked is gone.
    Synced,
    /// It will be tried again. `code` is the HTTP status, if the server answered.
    Failed {
        why: String,
        code: Option<u16>,
    },
}

/// What has been put, so that a new list can tell what is gone.
#[derive(Default)]
struct Keys {
    known: HashSet<String>,
    /// During a list, those that it has not brought yet.
    unlisted: Option<HashSet<String>>,
}

impl Keys {
    fn hear<T: Mirrored>(
        &mut self,
        event: Event<Versioned<T>>,
        wanted: impl Fn(&T) -> bool,
    ) -> Vec<Update<T>> {
        match event {
            Event::Init => {
                self.unlisted = Some(self.known.clone());
                Vec::new()
            }
            Event::InitApply(it) | Event::Apply(it) if wanted(&it.object) => self.put(it.object),
            // Nothing goes until the list is whole, or a node would look empty half-way through it.
            Event::InitApply(_) => Vec::new(),
            Event::InitDone => self.finish_list(),
            Event::Apply(it) | Event::Delete(it) => {
                self.known.take(it.object.key()).map(Update::Gone).into_iter().collect()
            }
        }
    }

    fn put<T: Mirrored>(&mut self, object: T) -> Vec<Update<T>> {
        if let Some(unlisted) = &mut self.unlisted {
            unlisted.remove(object.key());
        }
        self.known.insert(object.key().into());
        vec![Update::Put(object)]
    }

    fn finish_list<T>(&mut self) -> Vec<Update<T>> {
        let mut updates = Vec::new();
        for key in self.unlisted.take().unwrap_or_default() {
            if self.known.remove(&key) {
                updates.push(Update::Gone(key));
            }
        }
        updates.push(Update::Synced);
        updates
    }
}

/// The watcher needs kube's own metadata, though it reads only the resourceVersion.
#[derive(Debug, Clone)]
struct Versioned<T> {
    meta: Box<ObjectMeta>,
    object: T,
}

impl<'de, T: Mirrored> Deserialize<'de> for Versioned<T> {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let object = T::deserialize(from)?;
        let resource_version = Some(object.meta().resource_version.clone());
        let meta = Box::new(ObjectMeta { resource_version, ..ObjectMeta::default() });
        Ok(Self { meta, object })
    }
}

impl<T> Resource for Versioned<T> {
    type DynamicType = ApiResource;
    type Scope = DynamicResourceScope;

    fn kind(resource: &ApiResource) -> Cow<'_, str> {
        (&resource.kind).into()
    }

    fn group(resource: &ApiResource) -> Cow<'_, str> {
        (&resource.group).into()
    }

    fn version(resource: &ApiResource) -> Cow<'_, str> {
        (&resource.version).into()
    }

    fn plural(resource: &ApiResource) -> Cow<'_, str> {
        (&resource.plural).into()
    }

    fn meta(&self) -> &ObjectMeta {
        &self.meta
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        &mut self.meta
    }
}

/// Waits less than 2 s. kube's default grows to 30 s, which would leave admission that stale after
/// an API server restart.
#[derive(Default)]
struct ShortBackoff {
    doublings: u32,
}

impl Iterator for ShortBackoff {
    type Item = Duration;

    fn next(&mut self) -> Option<Duration> {
        self.doublings = (self.doublings + 1).min(4);
        Some(Duration::from_millis(fastrand::u64(60..120) << self.doublings))
    }
}

impl kube::runtime::utils::Backoff for ShortBackoff {
    fn reset(&mut self) {
        // kube calls this on every event, and each attempt to list begins with one. Starting over
        // from zero would therefore never back off at all.
        self.doublings = self.doublings.saturating_sub(1).max(2);
    }
}

pub struct Mirror<T> {
    api: Api,
    query: Query,
    events: Events<T>,
    keys: Keys,
    due: VecDeque<Update<T>>,
}

type Events<T> = BoxStream<'static, watcher::Result<Event<Versioned<T>>>>;

fn watch<T: Mirrored>(api: &Api, query: &Query) -> Events<T> {
    let resource = ApiResource {
        group: query.kind.group.into(),
        version: query.kind.version.into(),
        plural: query.kind.plural.into(),
        // Only the three above go into a URL.
        api_version: String::new(),
        kind: String::new(),
    };
    let mut config = watcher::Config::default().page_size(api.page_size()).timeout(RENEW_SECONDS);
    config.field_selector = Some(query.fields.clone()).filter(|fields| !fields.is_empty());
    watcher(kube::Api::all_with(api.client(), &resource), config)
        .backoff(ShortBackoff::default())
        .boxed()
}

impl<T: Mirrored> Mirror<T> {
    /// Follows `query` in every namespace, for as long as it is asked for the next update.
    pub fn new(api: &Api, query: Query) -> Self {
        Self {
            events: watch(api, &query),
            api: api.clone(),
            query,
            keys: Keys::default(),
            due: VecDeque::new(),
        }
    }

    /// Counts `object` as put, since the caller has read it by other means.
    pub fn adopt(&mut self, object: &T) {
        self.keys.known.insert(object.key().into());
    }

    /// Puts every object again.
    pub fn relist(&mut self) {
        self.events = watch(&self.api, &self.query);
        // The end of an earlier list must not pass for the end of this one.
        self.due.retain(|update| !matches!(update, Update::Synced));
    }

    /// Objects that are not `wanted` count as absent. Safe to cancel.
    pub async fn next(&mut self, wanted: impl Fn(&T) -> bool) -> Update<T> {
        loop {
            if let Some(update) = self.due.pop_front() {
                return update;
            }
            match self.events.next().await {
                None => self.relist(),
                Some(Ok(event)) => self.due.extend(self.keys.hear(event, &wanted)),
                Some(Err(error)) => return failure(error),
            }
        }
    }
}

fn failure<T>(error: watcher::Error) -> Update<T> {
    use watcher::Error::*;
    match error {
        InitialListFailed(kube::Error::Api(status))
        | WatchStartFailed(kube::Error::Api(status))
        | WatchFailed(kube::Error::Api(status))
        | WatchError(status) => Update::Failed { code: Some(status.code), why: status.message },
        error => Update::Failed { code: None, why: error.to_string() },
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_a_new_list_lacks_or_no_longer_wants_goes_only_once_it_is_whole() {
        let mut keys = Keys::default();
        let node = |name| Versioned { meta: Box::default(), object: Node::named(name) };
        let put = |name| vec![Update::Put(Node::named(name))];
        assert_eq!(keys.hear(Event::Apply(node("a")), |_| true), put("a"));
        assert_eq!(keys.hear(Event::Apply(node("b")), |_| true), put("b"));
        assert_eq!(keys.hear(Event::Delete(node("never-put")), |_| true), []);
        assert_eq!(keys.hear::<Node>(Event::Init, |_| true), []);
        assert_eq!(keys.hear(Event::InitApply(node("a")), |_| false), []);
        assert_eq!(keys.hear(Event::InitApply(node("b")), |_| true), put("b"));
        assert_eq!(
            keys.hear::<Node>(Event::InitDone, |_| true),
            [Update::Gone("a".into()), Update::Synced]
        );
        assert_eq!(keys.hear(Event::Apply(node("b")), |_| false), [Update::Gone("b".into())]);
    }
}
