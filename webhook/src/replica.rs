//! What the parts of one replica share.

use crate::{cache, metrics, tls};
use reserve_cluster::Api;
use std::sync::{Arc, atomic::AtomicBool};

pub struct Replica {
    pub api: Api,
    pub cache: cache::Cache,
    pub metrics: metrics::Metrics,
    pub certificate: Arc<tls::Current>,
    /// Where the Lease is, and this replica's name in it.
    pub namespace: String,
    pub identity: String,
    /// Whether it may evict.
    pub scheduled_drain: bool,
    pub receiver: Option<crate::receiver::Receiver>,
    /// Set by the first signal.
    pub draining: AtomicBool,
}
