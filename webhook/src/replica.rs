//! What the parts of one replica share.

use crate::{cache::Cache, metrics::Metrics, receiver::Receiver, tls};
use reserve_cluster::Api;
use reserve_model::control::LedgerSettings;
use std::sync::{Arc, atomic::AtomicBool};

/// One process of the webhook. The server, the controller and the admin port all have this.
pub struct Replica {
    pub api: Api,
    /// The reservations, nodes and namespaces, as the watches have brought them.
    pub cache: Cache,
    pub metrics: Metrics,
    /// The certificate that it serves.
    pub certificate: Arc<tls::Current>,
    /// The namespace of the Lease.
    pub namespace: String,
    /// This replica's name in the Lease.
    pub identity: String,
    /// Whether `--scheduled-drain` is on, without which it evicts nothing.
    pub scheduled_drain: bool,
    /// Whether `--kueue` is on, without which it touches nothing of Kueue's.
    pub kueue: bool,
    /// Whether `--bookings` is on, without which it makes and deletes no reservation.
    pub bookings: bool,
    pub ledger: LedgerSettings,
    /// The chat hook that messages are posted to, if there is one.
    pub receiver: Option<Receiver>,
    /// Whether it has been told to shut down. It goes on serving for a while.
    pub is_shutting_down: AtomicBool,
}
