//! Prometheus metrics. No label holds a pod's name.

use prometheus_client::{
    encoding::text::encode,
    metrics::{
        counter::Counter,
        family::Family,
        gauge::Gauge,
        histogram::{Histogram, exponential_buckets},
    },
    registry::Registry,
};
use std::{borrow::Cow, sync::Mutex, time::Duration};

type Label = [(&'static str, &'static str); 1];

pub struct Metrics {
    registry: Registry,
    decisions: Family<[(&'static str, Cow<'static, str>); 3], Counter>,
    durations: Family<Label, Histogram, fn() -> Histogram>,
    errors: Family<Label, Counter>,
    nodes: Family<[(&'static str, Cow<'static, str>); 2], Gauge>,
    /// Held while a family is filled again, so that no scrape sees it half full.
    recounting: Mutex<()>,
    evictions: Family<[(&'static str, Cow<'static, str>); 2], Counter>,
    overdue: Family<[(&'static str, String); 1], Gauge>,
    pub undelivered: Gauge,
    pub dropped_messages: Counter,
    pub drift_repairs: Counter,
    pub unreadable: Gauge,
    pub leader: Gauge,
    pub ready: Gauge,
    pub certificate_expiry: Gauge,
}

impl Default for Metrics {
    fn default() -> Self {
        let mut metrics = Self {
            registry: Registry::default(),
            decisions: Family::default(),
            durations: Family::new_with_constructor(|| {
                Histogram::new(exponential_buckets(0.0001, 2.5, 12))
            }),
            errors: Family::default(),
            nodes: Family::default(),
            recounting: Mutex::default(),
            evictions: Family::default(),
            overdue: Family::default(),
            undelivered: Gauge::default(),
            dropped_messages: Counter::default(),
            drift_repairs: Counter::default(),
            unreadable: Gauge::default(),
            leader: Gauge::default(),
            ready: Gauge::default(),
            certificate_expiry: Gauge::default(),
        };
        let registry = metrics.registry.sub_registry_with_prefix("reserve");
        macro_rules! register {
            ($($name:literal $field:ident $help:literal)*) => {$(registry.register($name, $help, metrics.$field.clone());)*};
        }
        register! {
            "admission_decisions" decisions "Decisions, by hook, outcome and reservation"
            "admission_duration_seconds" durations "Time to answer a review"
            "admission_errors" errors "Requests that could not be judged"
            "nodes" nodes "Each reservation's nodes by state, on the leader"
            "evictions" evictions "Tries of stored drains, by reservation and outcome"
            "overdue" overdue "1 for each reservation that is overdue, on the leader"
            "undelivered_messages" undelivered "Messages that wait for their receiver, on the leader"
            "dropped_messages" dropped_messages "Messages given up because too many waited"
            "drift_repairs" drift_repairs "Nodes mended after another party changed them"
            "unreadable_reservations" unreadable "Reservations that this version cannot read"
            "leader" leader "1 on the replica that runs the controller"
            "ready" ready "1 while /readyz says that it is ready"
            "certificate_expiry_timestamp_seconds" certificate_expiry "When the served certificate expires"
        }
        metrics
    }
}

impl Metrics {
    pub fn decided(&self, hook: &'static str, outcome: &'static str, reservation: &str) {
        let labels = [
            ("hook", hook.into()),
            ("outcome", outcome.into()),
            ("reservation", reservation.to_string().into()),
        ];
        self.decisions.get_or_create(&labels).inc();
    }

    pub fn answered(&self, hook: &'static str, took: Duration) {
        self.durations.get_or_create(&[("hook", hook)]).observe(took.as_secs_f64());
    }

    pub fn failed(&self, reason: &'static str) {
        self.errors.get_or_create(&[("reason", reason)]).inc();
    }

    pub fn evicted(&self, reservation: &str, outcome: &'static str) {
        let labels = [("reservation", reservation.to_string().into()), ("outcome", outcome.into())];
        self.evictions.get_or_create(&labels).inc();
    }

    /// Replaces whether each reservation is overdue.
    pub fn mark_overdue<'a>(&self, reservations: impl IntoIterator<Item = (&'a str, bool)>) {
        let _whole = self.recounting.lock();
        self.overdue.clear();
        for (name, overdue) in reservations {
            self.overdue.get_or_create(&[("reservation", name.into())]).set(overdue.into());
        }
    }

    /// Forgets what only a leader knows.
    pub fn resign(&self) {
        self.leader.set(0);
        self.undelivered.set(0);
        self.count_nodes([]);
        self.mark_overdue([]);
    }

    /// Replaces every count of nodes. Each comes as a reservation, a state and a number.
    pub fn count_nodes<'a>(
        &self,
        counts: impl IntoIterator<Item = (&'a str, &'static str, usize)>,
    ) {
        let _whole = self.recounting.lock();
        self.nodes.clear();
        for (reservation, state, count) in counts {
            let labels = [("reservation", reservation.to_string().into()), ("state", state.into())];
            self.nodes.get_or_create(&labels).set(count as i64);
        }
    }

    pub fn text(&self) -> String {
        let _whole = self.recounting.lock();
        let mut text = String::new();
        _ = encode(&mut text, &self.registry);
        text
    }
}
