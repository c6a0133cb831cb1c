//! Lists, a page at a time.

use crate::{Api, CONCURRENCY, Error, Kind, Method, Query};
use backon::{BackoffBuilder, ConstantBuilder};
use futures::{FutureExt, Stream, StreamExt, TryStreamExt, stream};
use hyper::body::Bytes;
use reserve_model::{
    k8s::{Namespaces, Node, Pod, ResourceSlice},
    reservation::{Reservation, Reservations},
};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};
use std::{collections::HashSet, time::Duration};

/// Up to this many nodes are read one by one.
const SINGLY: usize = 4 * CONCURRENCY;
const BATCH: usize = 200;
/// How often a list that has expired is begun again.
const MOST_RESTARTS: usize = 5;

#[derive(Deserialize)]
struct Page<T> {
    metadata: PageMeta,
    /// Required, so that an answer that is no list is never an empty one.
    #[serde(deserialize_with = "Option::deserialize", bound = "T: Deserialize<'de>")]
    items: Option<Vec<T>>,
}

#[derive(Deserialize)]
struct PageMeta {
    #[serde(default)]
    r#continue: String,
}

/// How far a search for some nodes has got in the list of all.
struct NodeSearch<'a> {
    /// The names that have not been found yet.
    wanted: HashSet<&'a str>,
    /// Of the next page.
    token: String,
}

/// The token of the next page, if it comes before the items, as it does for Kubernetes' own kinds.
fn early_token(page: &[u8]) -> Option<String> {
    const KEY: &[u8] = br#""metadata":"#;
    let head = page.split(|byte| *byte == b'[').next()?;
    let start = head.windows(KEY.len()).position(|it| it == KEY)? + KEY.len();
    let metadata = PageMeta::deserialize(&mut serde_json::Deserializer::from_slice(&head[start..]));
    Some(metadata.ok()?.r#continue).filter(|token| !token.is_empty())
}

/// Newest first. Only DRA's kinds are read in older versions too.
fn versions_of(kind: Kind) -> impl Iterator<Item = Kind> {
    let older: &[_] = if kind.group == Kind::CLAIM.group { &["v1beta2", "v1beta1"] } else { &[] };
    [kind].into_iter().chain(older.iter().map(move |&version| Kind { version, ..kind }))
}

impl Api {
    /// Gives each object to `add`. A list that expires half-way begins again, from a new `start`.
    pub async fn fold<T: DeserializeOwned, A>(
        &self,
        query: &Query,
        start: impl Fn() -> A,
        mut add: impl FnMut(&mut A, T),
    ) -> Result<A, Error> {
        let mut restarts = ConstantBuilder::new().with_max_times(MOST_RESTARTS).build();
        loop {
            let mut sum = start();
            match self.for_each_object(query, |object| add(&mut sum, object)).await {
                Ok(()) => return Ok(sum),
                // There is nothing to wait for, so the pause is not taken.
                Err(error) if error.is(410) && restarts.next().is_some() => {}
                Err(error) => return Err(error),
            }
        }
    }

    /// Where it can, it has the API server prepare the next page while one is parsed.
    async fn for_each_object<T: DeserializeOwned>(
        &self,
        query: &Query,
        mut take: impl FnMut(T),
    ) -> Result<(), Error> {
        let mut body = self.fetch_page(query, "").await?;
        loop {
            if let Some(token) = early_token(&body) {
                // Parsing blocks this thread, so the request is given a moment to leave.
                let sent = tokio::time::sleep(Duration::from_millis(1));
                let parse = sent.map(|()| self.parse_page(query, body, &mut take));
                let (next, parsed) = tokio::join!(self.fetch_page(query, &token), parse);
                parsed?;
                body = next?;
            } else {
                let token = self.parse_page(query, body, &mut take)?;
                if token.is_empty() {
                    return Ok(());
                }
                body = self.fetch_page(query, &token).await?;
            }
        }
    }

    async fn fetch_page(&self, query: &Query, token: &str) -> Result<Bytes, Error> {
        self.send(Method::GET, &query.page(self.page_size(), token), None).await
    }

    /// Gives each object of a page to `take`, and returns the token of the next page.
    fn parse_page<T: DeserializeOwned>(
        &self,
        query: &Query,
        body: Bytes,
        take: impl FnMut(T),
    ) -> Result<String, Error> {
        let page: Page<T> = serde_json::from_slice(&body).map_err(|error| Error::Malformed {
            path: query.page(self.page_size(), ""),
            why: error.to_string(),
        })?;
        drop(body);
        page.items.into_iter().flatten().for_each(take);
        Ok(page.metadata.r#continue)
    }

    pub async fn list<T: DeserializeOwned>(&self, query: &Query) -> Result<Vec<T>, Error> {
        self.fold(query, Vec::new, Vec::push).await
    }

    /// Whether the cluster has `kind`. Anyone may ask.
    pub async fn serves(&self, kind: Kind) -> Result<bool, Error> {
        let group: Value = self.get(&kind.root()).await?.unwrap_or_default();
        let mut served = group["resources"].as_array().into_iter().flatten();
        Ok(served.any(|resource| resource["name"] == kind.plural))
    }

    /// `None` if the cluster does not have the kind. After a 403 or a 404 it asks discovery whether
    /// that is so: RBAC also refuses kinds that do not exist, and a stray 404 proves nothing.
    async fn list_if_served<T: DeserializeOwned>(
        &self,
        query: &Query,
    ) -> Result<Option<Vec<T>>, Error> {
        match self.list(query).await {
            Err(error) if (error.is(404) || error.is(403)) && !self.serves(query.kind).await? => {
                Ok(None)
            }
            result => result.map(Some),
        }
    }

    /// None for a kind that the cluster does not have. DRA's come from whichever version it serves.
    pub async fn list_any<T: DeserializeOwned>(&self, query: &Query) -> Result<Vec<T>, Error> {
        for kind in versions_of(query.kind) {
            if let Some(objects) = self.list_if_served(&Query { kind, ..query.clone() }).await? {
                return Ok(objects);
            }
        }
        Ok(Vec::new())
    }

    /// `kind` in the newest version that the cluster serves, if it serves any.
    pub async fn served_version(&self, kind: Kind) -> Result<Option<Kind>, Error> {
        for kind in versions_of(kind) {
            if self.serves(kind).await? {
                return Ok(Some(kind));
            }
        }
        Ok(None)
    }

    /// Every node, with the GPUs that DRA offers on it. Those are unknown if the slices cannot be read.
    pub async fn nodes(&self) -> Result<Vec<Node>, Error> {
        self.nodes_with_dra_gpus(Kind::NODE.all()).await
    }

    /// The same from the API server's cache, for a look at the calendar. They may be a moment old.
    pub async fn recent_nodes(&self) -> Result<Vec<Node>, Error> {
        self.nodes_with_dra_gpus(Query { cached: true, ..Kind::NODE.all() }).await
    }

    async fn nodes_with_dra_gpus(&self, every_node: Query) -> Result<Vec<Node>, Error> {
        let (nodes, slices) = tokio::join!(self.list(&every_node), self.accelerator_slices());
        let mut nodes = nodes?;
        Node::add_dra_gpus(&mut nodes, slices.ok().as_deref());
        Ok(nodes)
    }

    async fn accelerator_slices(&self) -> Result<Vec<ResourceSlice>, Error> {
        let mut slices: Vec<ResourceSlice> = self.list_any(&Kind::SLICE.all()).await?;
        slices.retain(ResourceSlice::offers_accelerators);
        Ok(slices)
    }

    pub async fn namespaces(&self) -> Result<Namespaces, Error> {
        Ok(self.list(&Kind::NAMESPACE.all()).await?.into_iter().collect())
    }

    /// The namespaces, if any rule reads their labels.
    pub async fn namespaces_for(&self, reservations: &Reservations) -> Result<Namespaces, Error> {
        if reservations.reads_namespace_labels() {
            self.namespaces().await
        } else {
            Ok(Namespaces::default())
        }
    }

    /// The caller, as the API server names them.
    pub async fn user(&self) -> String {
        let path = Kind::OWN_REVIEW.collection("");
        let review: Value = self.create(&path, &json!({})).await.unwrap_or_default();
        let name = review["status"]["userInfo"]["username"].as_str();
        name.unwrap_or("a user whom the API server did not name").into()
    }

    /// Whether the caller may do `verb`.
    pub async fn may(
        &self,
        verb: &str,
        kind: Kind,
        subresource: &str,
        name: &str,
    ) -> Result<bool, Error> {
        let attributes = json!({
            "verb": verb,
            "group": kind.group,
            "resource": kind.plural,
            "subresource": subresource,
            "name": name,
        });
        let review = json!({"spec": {"resourceAttributes": attributes}});
        let answer: Value = self.create(&Kind::OWN_ACCESS_REVIEW.collection(""), &review).await?;
        Ok(answer["status"]["allowed"] == true)
    }

    /// The pods of `node`, from the API server's cache if that list `will_do`, and
    /// otherwise read consistently: a stale list may say "occupied", and never "empty". Where the
    /// cache cannot serve consistent lists (before 1.31, or on an older etcd), each reads every pod.
    pub async fn pods_on(
        &self,
        node: &str,
        will_do: impl Fn(&[Pod]) -> bool,
    ) -> Result<Vec<Pod>, Error> {
        let cached: Vec<Pod> = self.list(&Query { cached: true, ..Query::pods_on(node) }).await?;
        if will_do(&cached) { Ok(cached) } else { self.list(&Query::pods_on(node)).await }
    }

    /// Every reservation, read afresh.
    pub async fn reservations(&self) -> Result<Reservations, Error> {
        Ok(self.list_any::<Reservation>(&Kind::RESERVATION.all()).await?.into_iter().collect())
    }

    /// Those of `names` that exist, a few hundred at a time, from at most one list.
    pub fn node_batches<'a>(
        &'a self,
        names: &'a [String],
    ) -> impl Stream<Item = Result<Vec<Node>, Error>> + 'a {
        let wanted = names.iter().map(String::as_str).collect();
        let search = NodeSearch { wanted, token: String::new() };
        stream::try_unfold(search, move |mut search| async move {
            if search.wanted.is_empty() {
                return Ok(None);
            }
            let batch = if names.len() <= SINGLY {
                search.wanted.clear();
                self.nodes_named(names).await?
            } else {
                self.next_batch(&mut search).await?
            };
            Ok(Some((batch, search)))
        })
    }

    async fn next_batch(&self, search: &mut NodeSearch<'_>) -> Result<Vec<Node>, Error> {
        let mut batch = Vec::new();
        while batch.len() < BATCH && !search.wanted.is_empty() {
            let path = Kind::NODE.all().page(self.page_size(), &search.token);
            let page: Page<Node> = self.call(Method::GET, &path, None).await?;
            for node in page.items.into_iter().flatten() {
                if search.wanted.remove(node.name()) {
                    batch.push(node);
                }
            }
            search.token = page.metadata.r#continue;
            // After the last page, those that are still wanted do not exist.
            if search.token.is_empty() {
                search.wanted.clear();
            }
        }
        Ok(batch)
    }

    /// Those of `names` that exist, by whichever way is cheaper.
    pub async fn nodes_named(&self, names: &[String]) -> Result<Vec<Node>, Error> {
        if names.len() > SINGLY {
            let wanted: HashSet<_> = names.iter().map(String::as_str).collect();
            let keep = |nodes: &mut Vec<Node>, node: Node| {
                nodes.extend(wanted.contains(node.name()).then_some(node))
            };
            return self.fold(&Kind::NODE.all(), Vec::new, keep).await;
        }
        let paths: Vec<_> = names.iter().map(|name| Kind::NODE.named(name)).collect();
        let reads = stream::iter(paths)
            .map(|path| async move { self.get(&path).await })
            .buffered(CONCURRENCY);
        Ok(reads.try_collect::<Vec<Option<Node>>>().await?.into_iter().flatten().collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_lists_own_token_is_taken_early() {
        let token = |page: &str| early_token(page.as_bytes());
        assert_eq!(
            token(r#"{"kind":"PodList","metadata":{"continue":"a"},"items":["#).as_deref(),
            Some("a")
        );
        assert_eq!(
            token(r#"{"metadata":{"continue":""},"items":[{"metadata":{"continue":"b"}}]}"#),
            None
        );
        assert_eq!(
            token(r#"{"items":[{"metadata":{"continue":"b"}}],"metadata":{"continue":"a"}}"#),
            None
        );
    }
}
