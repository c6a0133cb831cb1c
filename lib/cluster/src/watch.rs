//! kube's watcher, over our slim types.

use crate::{Api, Query};
use futures::{Stream, StreamExt};
use kube::{
    Resource,
    api::{ApiResource, ObjectMeta},
    core::DynamicResourceScope,
    runtime::{WatchStreamExt, watcher},
};
use reserve_model::{
    k8s::{Meta, Named, Node, Pod},
    reservation::Reservation,
};
use serde::{Deserialize, Deserializer, de::DeserializeOwned};
use std::{borrow::Cow, fmt::Debug, time::Duration};

/// A watch whose server has vanished without closing it goes unnoticed for this long. It also
/// bounds each page of a list, so it is no less than the API server's own limit for one.
const RENEW_SECONDS: u32 = 60;

pub trait Watchable: DeserializeOwned + Clone + Debug + Send + 'static {
    fn meta(&self) -> &Meta;
}

macro_rules! watchable {
    ($($kind:ty),*) => {$(
        impl Watchable for $kind {
            fn meta(&self) -> &Meta {
                &self.meta
            }
        }
    )*};
}
watchable!(Node, Pod, Named, Reservation);

/// One step of a watch. It relists by itself after any failure.
#[derive(Debug)]
pub enum Seen<T> {
    /// A list begins. What it does not bring before `Synced` is gone.
    Relisting,
    Listed(T),
    Synced,
    Changed(T),
    Deleted(T),
    /// `code` is the HTTP status, if the server answered.
    Failed {
        why: String,
        code: Option<u16>,
    },
}

/// The watcher needs kube's own metadata, though it reads only the resourceVersion.
#[derive(Debug, Clone)]
struct Versioned<T>(Box<ObjectMeta>, T);

impl<'de, T: Watchable> Deserialize<'de> for Versioned<T> {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let object = T::deserialize(from)?;
        let resource_version = Some(object.meta().resource_version.clone());
        Ok(Self(Box::new(ObjectMeta { resource_version, ..ObjectMeta::default() }), object))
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
        &self.0
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        &mut self.0
    }
}

/// kube's default grows to 30 s, which would leave admission that stale after an API server restart.
struct Brisk(u32);

impl Iterator for Brisk {
    type Item = Duration;

    fn next(&mut self) -> Option<Duration> {
        self.0 = (self.0 + 1).min(4);
        Some(Duration::from_millis(fastrand::u64(60..120) << self.0))
    }
}

impl kube::runtime::utils::Backoff for Brisk {
    fn reset(&mut self) {
        // Every relist begins with an event, so starting over would never back off at all.
        self.0 = self.0.saturating_sub(1).max(2);
    }
}

impl Api {
    /// Watches `query` in every namespace, for as long as the stream is polled.
    pub fn watch<T: Watchable>(
        &self,
        query: &Query,
    ) -> impl Stream<Item = Seen<T>> + Send + Unpin + use<T> {
        let [group, version, plural] =
            [query.kind.group, query.kind.version, query.kind.plural].map(String::from);
        let resource =
            ApiResource { group, version, plural, api_version: String::new(), kind: String::new() };
        let mut config =
            watcher::Config::default().page_size(self.page_size()).timeout(RENEW_SECONDS);
        config.field_selector = Some(query.fields.clone()).filter(|fields| !fields.is_empty());
        let events = watcher(kube::Api::<Versioned<T>>::all_with(self.client(), &resource), config)
            .backoff(Brisk(0));
        let seen = |event| match event {
            Ok(watcher::Event::Init) => Seen::Relisting,
            Ok(watcher::Event::InitApply(Versioned(_, object))) => Seen::Listed(object),
            Ok(watcher::Event::InitDone) => Seen::Synced,
            Ok(watcher::Event::Apply(Versioned(_, object))) => Seen::Changed(object),
            Ok(watcher::Event::Delete(Versioned(_, object))) => Seen::Deleted(object),
            Err(
                watcher::Error::InitialListFailed(kube::Error::Api(status))
                | watcher::Error::WatchStartFailed(kube::Error::Api(status))
                | watcher::Error::WatchFailed(kube::Error::Api(status))
                | watcher::Error::WatchError(status),
            ) => Seen::Failed { code: Some(status.code), why: status.message },
            Err(error) => Seen::Failed { why: error.to_string(), code: None },
        };
        events.map(seen).boxed()
    }
}
