//! Requests, with what kube's client leaves out: a timeout, warnings, polite retries and the server's clock.

use crate::{Error, pause};
use backon::{ExponentialBuilder, Retryable};
use bytes::Bytes;
pub use http::Method;
use http::header;
use http_body_util::BodyExt;
use jiff::{SignedDuration, Timestamp};
use serde::de::DeserializeOwned;
use serde_json::Value;
use std::{
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

const RETRIES: usize = 6;

/// Hears how much of some work is done, and of how much; 0 if that is not known.
pub type Progress = Box<dyn FnMut(usize, usize) + Send>;

/// Hears of what happens on the wire.
pub trait Listener: Send + Sync {
    fn warning(&self, text: &str);
    fn request(&self, method: &Method, path: &str, outcome: &str, took: Duration);
    fn progress(&self, _work: &'static str) -> Progress {
        Box::new(|_, _| {})
    }
}

#[derive(Debug, Clone, Copy)]
pub struct Limits {
    /// For each request.
    pub timeout: Duration,
    /// Objects in a page of a list: more is quicker, and takes more memory.
    pub page: u32,
}

#[derive(Clone)]
pub struct Api(Arc<Inner>, Option<Fence>);

/// The count of pauses when a decision began to read.
#[derive(Clone, Copy)]
struct Fence(u64);

struct Inner {
    client: kube::Client,
    agent: &'static str,
    server: String,
    limits: Limits,
    listener: Box<dyn Listener>,
    /// How far the server's clock is ahead of ours. `None` until it has answered once.
    skew: Mutex<Option<SignedDuration>>,
}

impl Api {
    pub fn new(
        mut config: kube::Config,
        agent: &'static str,
        limits: Limits,
        listener: impl Listener + 'static,
    ) -> Result<Self, kube::Error> {
        // kube would retry a 429 silently for minutes, also one that a disruption budget gave.
        config.default_retry = false;
        config.headers.push((header::USER_AGENT, header::HeaderValue::from_static(agent)));
        let server = config.cluster_url.to_string().trim_end_matches('/').into();
        let client = crate::client::connect(config)?;
        let (listener, skew) = (Box::new(listener), Mutex::new(None));
        Ok(Self(Arc::new(Inner { client, agent, server, limits, listener, skew }), None))
    }

    /// For one decision: take it before the first read, and write through it. If the process stands
    /// still in between, the write fails as [`Error::Stale`]. One that was under way may have been made.
    pub fn fenced(&self) -> Self {
        Self(self.0.clone(), Some(Fence(pause::count())))
    }

    pub(crate) fn page_size(&self) -> u32 {
        self.0.limits.page
    }

    pub fn progress(&self, work: &'static str) -> Progress {
        self.0.listener.progress(work)
    }

    pub(crate) fn program(&self) -> &str {
        self.0.agent.split('/').next().unwrap_or_default()
    }

    pub fn client(&self) -> kube::Client {
        self.0.client.clone()
    }

    fn skew(&self) -> std::sync::MutexGuard<'_, Option<SignedDuration>> {
        self.0.skew.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
    }

    /// The API server's time, as of its last answer.
    pub fn now(&self) -> Timestamp {
        let local = Timestamp::now();
        local.saturating_add(self.skew().unwrap_or_default()).unwrap_or(local)
    }

    /// [`Self::now`] in whole seconds, as Kubernetes stores times.
    pub fn second(&self) -> Timestamp {
        let now = self.now();
        Timestamp::from_second(now.as_second()).unwrap_or(now)
    }

    fn note(&self, headers: &http::HeaderMap) {
        let text = |name| {
            headers.get_all(name).into_iter().map(|value| String::from_utf8_lossy(value.as_bytes()))
        };
        let date = text(header::DATE).find_map(|date| {
            jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(&*date).ok()
        });
        let behind = date.map(|date| Timestamp::now().duration_since(date));
        let mut skew = self.skew();
        let kept = skew.unwrap_or_default();
        // The header is cut to the second, so a clock that agrees with it is the finer of the two. Once
        // chosen it gets more slack, or time could step back between a decision and its write.
        let slack = if skew.is_some() { -1000..3000 } else { 0..1200 };
        let wrong = behind.filter(|behind| !slack.contains(&(*behind + kept).as_millis()));
        *skew = Some(wrong.map_or(kept, |behind| -behind));
        drop(skew);
        for warning in text(header::WARNING) {
            let quoted = warning.find('"').map_or(&*warning, |start| &warning[start..]);
            self.0
                .listener
                .warning(&serde_json::from_str::<String>(quoted).unwrap_or_else(|_| quoted.into()));
        }
    }

    async fn exchange(
        &self,
        method: &Method,
        path: &str,
        body: Option<&Value>,
    ) -> Result<Bytes, Error> {
        let unreachable = |error: &(dyn std::error::Error + 'static)| {
            let cause =
                std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error);
            Error::Unreachable { server: self.0.server.clone(), why: cause.to_string() }
        };
        let content_type = match body {
            Some(Value::Array(_)) => "application/json-patch+json",
            _ if method == Method::PATCH => "application/merge-patch+json",
            _ => "application/json",
        };
        let request = http::Request::builder()
            .method(method)
            .uri(path)
            .header(header::CONTENT_TYPE, content_type);
        let request =
            request.body(body.map(|body| body.to_string().into_bytes()).unwrap_or_default().into());
        let request = request.map_err(|error| unreachable(&error))?;
        let response = self.0.client.send(request).await.map_err(|error| unreachable(&error))?;
        let (head, mut frames) = response.into_parts();
        self.note(&head.headers);
        // Collecting the frames first would hold a page twice.
        let mut body = Vec::new();
        while let Some(frame) = frames.frame().await {
            body.extend_from_slice(
                &frame.map_err(|error| unreachable(&error))?.into_data().unwrap_or_default(),
            );
        }
        if head.status.is_success() {
            return Ok(body.into());
        }
        let wait =
            head.headers.get(header::RETRY_AFTER).and_then(|it| it.to_str().ok()?.parse().ok());
        let wait = wait.map(|seconds: u64| Duration::from_secs(seconds.min(60)));
        Err(Error::refused(head.status, &body, wait))
    }

    /// One attempt.
    pub async fn once(
        &self,
        method: Method,
        path: &str,
        body: Option<&Value>,
    ) -> Result<Bytes, Error> {
        let started = Instant::now();
        let exchange = async {
            let exchange = self.exchange(&method, path, body);
            match self.1.filter(|_| method != Method::GET) {
                Some(Fence(known)) => {
                    pause::unless_paused(known, exchange).await.ok_or(Error::Stale)?
                }
                None => exchange.await,
            }
        };
        let result =
            tokio::time::timeout(self.0.limits.timeout, exchange).await.unwrap_or_else(|_| {
                Err(Error::Timeout { server: self.0.server.clone(), after: self.0.limits.timeout })
            });
        let outcome = result.as_ref().map_or_else(
            |error| error.code().map_or("failed".into(), |code| code.to_string()),
            |_| "OK".into(),
        );
        self.0.listener.request(&method, path, &outcome, started.elapsed());
        result
    }

    /// Tries again after a transient failure, so a write must be conditional or safe to repeat.
    pub async fn send(
        &self,
        method: Method,
        path: &str,
        body: Option<&Value>,
    ) -> Result<Bytes, Error> {
        self.retry(|| self.once(method.clone(), path, body)).await
    }

    pub(crate) async fn retry<T, F: Future<Output = Result<T, Error>>>(
        &self,
        request: impl FnMut() -> F,
    ) -> Result<T, Error> {
        // A server that has never answered is most likely the wrong one: say so at once.
        let retries = if self.skew().is_some() { RETRIES } else { 2 };
        let backoff =
            ExponentialBuilder::new().with_min_delay(Duration::from_millis(50)).with_jitter();
        request
            .retry(backoff.with_max_times(retries))
            .when(|error| error.is_transient() && !matches!(error, Error::Timeout { .. }))
            .adjust(|error, delay| delay.map(|delay| error.retry_after().unwrap_or(delay)))
            .await
    }

    pub async fn call<T: DeserializeOwned>(
        &self,
        method: Method,
        path: &str,
        body: Option<&Value>,
    ) -> Result<T, Error> {
        let answer = self.send(method, path, body).await?;
        serde_json::from_slice(&answer)
            .map_err(|error| Error::Malformed { path: path.into(), why: error.to_string() })
    }

    /// `None` if there is no such object.
    pub async fn get<T: DeserializeOwned>(&self, path: &str) -> Result<Option<T>, Error> {
        match self.call(Method::GET, path, None).await {
            Err(error) if error.is(404) => Ok(None),
            result => result.map(Some),
        }
    }

    pub async fn create<T: DeserializeOwned>(
        &self,
        path: &str,
        object: &Value,
    ) -> Result<T, Error> {
        self.call(Method::POST, path, Some(object)).await
    }

    /// A JSON patch if `patch` is an array, and otherwise a merge patch.
    pub async fn patch(&self, path: &str, patch: &Value) -> Result<(), Error> {
        self.send(Method::PATCH, path, Some(patch)).await.map(drop)
    }
}
