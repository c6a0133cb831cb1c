//! The one loop that writes nodes.
//!
//! Each pass reads the nodes, then the reservations, then patches each node on condition of its
//! resourceVersion. That stops a patch once another writer has changed the node, but a node that
//! already suits a newer reservation is not changed. So a pass also ends when the process has stood
//! still, or when the reservations, which it reads again every second, are no longer the same. A node
//! that was written is read again until it needs nothing, unless the caller watches it.

use crate::{Api, CONCURRENCY, Error, Kind, Method};
use futures::{StreamExt, TryStreamExt, stream};
use jiff::Timestamp;
use reserve_model::{
    hold::{self, Change},
    k8s::Node,
    reservation::Reservations,
};
use std::{
    sync::atomic::{AtomicUsize, Ordering},
    time::{Duration, Instant},
};

const PASSES: u64 = 40;
/// After this many refusals the rest would be refused too.
const REFUSALS: usize = 32;

const RECHECK: Duration = Duration::from_secs(1);

/// What a pass was decided on.
struct Premises<'a> {
    api: &'a Api,
    reservations: Reservations,
    now: Timestamp,
    /// When they were last seen to hold; `None` once they do not.
    checked: tokio::sync::Mutex<Option<Instant>>,
}

impl Premises<'_> {
    async fn check(&self) -> Result<(), Error> {
        let mut checked = self.checked.lock().await;
        if checked.is_some_and(|last| last.elapsed() > RECHECK) {
            *checked =
                self.reservations.has_specs_of(&self.api.reservations().await?).then(Instant::now);
        }
        let in_time =
            self.reservations.next_boundary(self.now).is_none_or(|next| self.api.now() < next);
        checked.filter(|_| in_time).map(drop).ok_or(Error::Stale)
    }

    async fn write(&self, change: &Change) -> Result<(), Error> {
        let (path, patch) = (Kind::NODE.named(&change.node), change.patch());
        let attempt = || async {
            self.check().await?;
            self.api.once(Method::PATCH, &path, Some(&patch)).await.map(drop)
        };
        self.api.retry(attempt).await
    }
}

#[derive(Debug, Clone, Copy)]
pub enum Scope<'a> {
    All,
    /// The nodes that one reservation selects, or has left a trace on.
    Reservation(&'a str),
    Nodes(&'a [String]),
}

impl Scope<'_> {
    pub fn covers(self, node: &Node, reservations: &Reservations) -> bool {
        match self {
            Self::All => true,
            Self::Nodes(names) => names.iter().any(|name| name == node.name()),
            Self::Reservation(name) => {
                reservations.selects(name, node) || hold::has_trace(node, name)
            }
        }
    }

    /// What the nodes in scope need. A dry run shows this.
    pub fn changes(
        self,
        nodes: &[Node],
        reservations: &Reservations,
        now: Timestamp,
    ) -> Vec<Change> {
        self.changes_by(nodes, reservations, |node| hold::plan(node, reservations, now).node)
    }

    fn changes_by(
        self,
        nodes: &[Node],
        reservations: &Reservations,
        decide: impl Fn(&Node) -> Node,
    ) -> Vec<Change> {
        nodes
            .iter()
            .filter(|node| self.covers(node, reservations))
            .filter_map(|node| Change::between(node, &decide(node)))
            .collect()
    }
}

#[derive(Debug, Default)]
pub struct Outcome {
    pub written: Vec<Change>,
    /// The nodes that are not known to be as they should be.
    pub unfinished: Vec<String>,
    /// Why it stopped short, if it did.
    pub error: Option<Error>,
}

/// Brings the nodes in `scope` to what the node-state function says.
pub async fn converge(api: &Api, scope: Scope<'_>) -> Outcome {
    rewrite(api, scope, |node, reservations, now| hold::plan(node, reservations, now).node).await
}

/// The same for `nodes` that have just been read, by a caller that watches them and so sees for itself if one needs more.
pub async fn mend(api: &Api, nodes: Vec<Node>) -> Outcome {
    passes(api, Scope::All, Some(nodes), |node, reservations, now| {
        hold::plan(node, reservations, now).node
    })
    .await
}

/// The loop, for any idempotent `decide`.
pub async fn rewrite(
    api: &Api,
    scope: Scope<'_>,
    decide: impl Fn(&Node, &Reservations, Timestamp) -> Node,
) -> Outcome {
    passes(api, scope, None, decide).await
}

async fn passes(
    api: &Api,
    scope: Scope<'_>,
    mut watched: Option<Vec<Node>>,
    decide: impl Fn(&Node, &Reservations, Timestamp) -> Node,
) -> Outcome {
    let (mut outcome, mut touched, mut refused) = (Outcome::default(), Vec::new(), Vec::new());
    let confirm = watched.is_none();
    let mut progress = api.progress("changing nodes");
    for pass in 0..=PASSES {
        let scope = if pass == 0 { scope } else { Scope::Nodes(&touched) };
        let api = &api.fenced();
        let (changes, premises) = match read(api, scope, watched.take()).await {
            Ok((nodes, reservations)) => {
                // Named nodes are already just those in scope.
                let scope = if matches!(scope, Scope::Nodes(_)) { Scope::All } else { scope };
                let (now, checked) = (api.second(), Some(Instant::now()).into());
                let changes = scope
                    .changes_by(&nodes, &reservations, |node| decide(node, &reservations, now));
                (changes, &Premises { api, reservations, now, checked })
            }
            Err(error) => {
                outcome.error = Some(error);
                break;
            }
        };
        touched.clear();
        outcome.unfinished.clear();
        if pass == PASSES && !changes.is_empty() {
            outcome.unfinished = changes.into_iter().map(|change| change.node).collect();
            outcome.error = Some(Error::Contended);
            break;
        }
        let (total, refusals) = (changes.len(), &AtomicUsize::new(0));
        let write = |change: Change| async move {
            let hopeless = refusals.load(Ordering::Relaxed) >= REFUSALS;
            (if hopeless { None } else { Some(premises.write(&change).await) }, change)
        };
        let mut writes = stream::iter(changes).map(write).buffer_unordered(CONCURRENCY).enumerate();
        while let Some((done, (result, change))) = writes.next().await {
            progress(done + 1, total);
            match result {
                Some(Ok(())) => {
                    touched.extend(confirm.then(|| change.node.clone()));
                    outcome.written.push(change);
                }
                Some(Err(error)) if error.is_overtaken() => {
                    touched.push(change.node.clone());
                    outcome.unfinished.push(change.node);
                }
                failed => {
                    refusals.fetch_add(1, Ordering::Relaxed);
                    refused.push(change.node);
                    outcome.error = outcome.error.or(failed.and_then(Result::err));
                }
            }
        }
        if touched.is_empty() {
            break;
        }
        if !outcome.unfinished.is_empty() {
            tokio::time::sleep(Duration::from_millis(fastrand::u64(..=10 * pass))).await;
        }
    }
    outcome.unfinished.append(&mut refused);
    outcome.unfinished.sort();
    outcome.written.sort_by(|a, b| a.node.cmp(&b.node));
    outcome
}

async fn read(
    api: &Api,
    scope: Scope<'_>,
    given: Option<Vec<Node>>,
) -> Result<(Vec<Node>, Reservations), Error> {
    let nodes = match (given, scope) {
        (Some(nodes), _) => nodes,
        (_, Scope::Nodes(names)) => api.nodes_named(names).await?,
        _ => api.list(&Kind::NODE.all()).await?,
    };
    Ok((nodes, api.reservations().await?))
}

/// Has the API server check node patches without storing them.
pub async fn dry_run(api: &Api, changes: &[Change]) -> Result<(), Error> {
    let path =
        |change: &Change| Kind::NODE.named(&change.node) + "?fieldValidation=Strict&dryRun=All";
    let check = async |change| match api.patch(&path(change), &Change::patch(change)).await {
        Err(error) if error.is(409) => Ok(()),
        result => result,
    };
    stream::iter(changes).map(check).buffer_unordered(CONCURRENCY).try_collect().await
}
