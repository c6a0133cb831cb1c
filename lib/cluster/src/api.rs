//! Requests, with what kube's client leaves out: a timeout, warnings, polite retries and
//! the server's clock.

use crate::{Error, pause};
use backon::{BackoffBuilder, ExponentialBuilder, Retryable};
use bytes::Bytes;
pub use http::Method;
use http::header;
use http_body_util::BodyExt;
use jiff::{SignedDuration, Timestamp};
use reserve_model::k8s::KubeSchedulers;
use serde::de::DeserializeOwned;
use serde_json::Value;
use std::{
    sync::{Arc, Mutex, OnceLock},
    time::{Duration, Instant},
};

const RETRIES: usize = 6;
/// A server that has never answered is most likely the wrong one, which is best said at once.
const RETRIES_BEFORE_FIRST_ANSWER: usize = 2;
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(60);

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

/// Whether the API server carries a request out, or only checks it.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Write {
    Real,
    DryRun,
}

impl Write {
    /// What follows the path of such a write.
    pub fn query(self) -> &'static str {
        match self {
            Self::Real => "",
            Self::DryRun => "?dryRun=All",
        }
    }
}

#[derive(Clone)]
pub struct Api {
    inner: Arc<Inner>,
    fence: Option<Fence>,
}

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
    kube_schedulers: OnceLock<KubeSchedulers>,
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
        let listener = Box::new(listener);
        let inner = Inner {
            client,
            agent,
            server,
            limits,
            listener,
            skew: Mutex::new(None),
            kube_schedulers: OnceLock::new(),
        };
        Ok(Self { inner: Arc::new(inner), fence: None })
    }

    /// For one decision: take it before the first read, and write through it. If the process
    /// stands still in between, the write fails as [`Error::Stale`]. One that was under way may
    /// have been made.
    pub fn fenced(&self) -> Self {
        Self { inner: self.inner.clone(), fence: Some(Fence(pause::count())) }
    }

    /// Set by the webhook, from its flag. The plugin leaves it empty, and reads them from the cluster.
    pub fn given_kube_schedulers(&self) -> &OnceLock<KubeSchedulers> {
        &self.inner.kube_schedulers
    }

    pub(crate) fn page_size(&self) -> u32 {
        self.inner.limits.page
    }

    pub fn progress(&self, work: &'static str) -> Progress {
        self.inner.listener.progress(work)
    }

    pub(crate) fn program(&self) -> &str {
        self.inner.agent.split('/').next().unwrap_or_default()
    }

    pub fn client(&self) -> kube::Client {
        self.inner.client.clone()
    }

    fn skew(&self) -> std::sync::MutexGuard<'_, Option<SignedDuration>> {
        self.inner.skew.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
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

    /// Sets [`Self::now`] by an answer's `Date` header.
    fn follow_clock(&self, headers: &http::HeaderMap) {
        let parser = jiff::fmt::rfc2822::DateTimeParser::new();
        let mut dates = headers.get_all(header::DATE).into_iter();
        let date = dates.find_map(|date| parser.parse_timestamp(date.as_bytes()).ok());
        let measured = date.map(|date| date.duration_since(Timestamp::now()));
        let mut skew = self.skew();
        *skew = Some(next_skew(*skew, measured));
    }

    fn report_warnings(&self, headers: &http::HeaderMap) {
        for value in headers.get_all(header::WARNING) {
            // Such as `299 - "the text"`.
            let value = String::from_utf8_lossy(value.as_bytes());
            let quoted = &value[value.find('"').unwrap_or(0)..];
            let text = serde_json::from_str::<String>(quoted).unwrap_or_else(|_| quoted.into());
            self.inner.listener.warning(&text);
        }
    }

    /// Gives the root cause alone, since the layers above it say nothing more.
    fn unreachable(&self, mut error: &(dyn std::error::Error + 'static)) -> Error {
        while let Some(source) = error.source() {
            error = source;
        }
        Error::Unreachable { server: self.inner.server.clone(), why: error.to_string() }
    }

    async fn exchange(
        &self,
        method: &Method,
        path: &str,
        body: Option<&Value>,
    ) -> Result<Bytes, Error> {
        let bytes = body.map(|body| body.to_string().into_bytes()).unwrap_or_default();
        let request = http::Request::builder()
            .method(method)
            .uri(path)
            .header(header::CONTENT_TYPE, content_type(method, body))
            .body(bytes.into())
            .map_err(|error| self.unreachable(&error))?;
        let response = self.inner.client.send(request).await;
        let (head, mut frames) = response.map_err(|error| self.unreachable(&error))?.into_parts();
        self.follow_clock(&head.headers);
        self.report_warnings(&head.headers);

        // Collecting the frames first would hold a page twice.
        let mut answer = Vec::new();
        while let Some(frame) = frames.frame().await {
            let frame = frame.map_err(|error| self.unreachable(&error))?;
            answer.extend_from_slice(&frame.into_data().unwrap_or_default());
        }
        if !head.status.is_success() {
            return Err(Error::refused(head.status, &answer, retry_after(&head.headers)));
        }
        Ok(answer.into())
    }

    /// One attempt.
    pub async fn once(
        &self,
        method: Method,
        path: &str,
        body: Option<&Value>,
    ) -> Result<Bytes, Error> {
        let started = Instant::now();
        let fenced_exchange = async {
            let exchange = self.exchange(&method, path, body);
            match self.fence {
                Some(Fence(pauses)) if method != Method::GET => {
                    pause::unless_paused(pauses, exchange).await.ok_or(Error::Stale)?
                }
                _ => exchange.await,
            }
        };
        let timeout = self.inner.limits.timeout;
        let result = match tokio::time::timeout(timeout, fenced_exchange).await {
            Ok(result) => result,
            Err(_) => Err(Error::Timeout { server: self.inner.server.clone(), after: timeout }),
        };
        let outcome = match result.as_ref().map_err(Error::code) {
            Ok(_) => "OK".into(),
            Err(Some(code)) => code.to_string(),
            Err(None) => "failed".into(),
        };
        self.inner.listener.request(&method, path, &outcome, started.elapsed());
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
        let backoff =
            ExponentialBuilder::new().with_min_delay(Duration::from_millis(50)).with_jitter();
        // Asked before each retry, since a refusal or another request may bring the first answer.
        let may_retry = |made: usize| made < RETRIES_BEFORE_FIRST_ANSWER || self.skew().is_some();
        let pauses = backoff.with_max_times(RETRIES).build().enumerate();
        request
            .retry(pauses.map_while(|(made, pause)| may_retry(made).then_some(pause)))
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

/// The skew to use from now on, given what a `Date` header has `measured`.
///
/// The header is cut to the second. So a clock that is up to a second ahead of it may be exactly
/// right, and is not corrected. After the first answer the bounds are wider, since a correction
/// could otherwise move time backwards between a decision and its write.
fn next_skew(known: Option<SignedDuration>, measured: Option<SignedDuration>) -> SignedDuration {
    let current = known.unwrap_or_default();
    let Some(measured) = measured else { return current };
    let millis_ahead = (current - measured).as_millis();
    let tolerated = if known.is_some() { -1000..3000 } else { 0..1200 };
    if tolerated.contains(&millis_ahead) { current } else { measured }
}

fn content_type(method: &Method, body: Option<&Value>) -> &'static str {
    if body.is_some_and(Value::is_array) {
        "application/json-patch+json"
    } else if method == Method::PATCH {
        "application/merge-patch+json"
    } else {
        "application/json"
    }
}

fn retry_after(headers: &http::HeaderMap) -> Option<Duration> {
    let seconds = headers.get(header::RETRY_AFTER)?.to_str().ok()?.parse().ok()?;
    Some(Duration::from_secs(seconds).min(LONGEST_RETRY_AFTER))
}
