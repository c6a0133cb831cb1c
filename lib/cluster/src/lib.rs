//! All that the programs read from a cluster or write to one. It is `Send`, and knows no terminal.
//!
//! ```text
//! error  kind  pause                  failures; paths; noticing that the process stood still
//! client                              connections
//! api                                 one request
//! read  mirror  event  notebook       lists; list, watch and relist; Events; stopping a notebook
//! borrowers  gangs  kueue             who is in an admitted pod's way; pod groups; Kueue's jobs
//! nodes  store  evict  installation   writing nodes and reservations; evicting; finding the webhook
//! ledger                              reading and writing UsageRecords
//! observe                             the pods of some nodes, and what their findings depend on
//! members  booking                    keeping an amount up; planning and storing a reservation
//! desk                                what tenants' Bookings are judged from, and the writes for them
//! ```

mod api;
pub mod booking;
mod borrowers;
mod client;
pub mod desk;
mod error;
pub mod event;
pub mod evict;
mod gangs;
pub mod installation;
mod kind;
pub mod kueue;
pub mod ledger;
pub mod members;
mod mirror;
pub mod nodes;
mod notebook;
pub mod observe;
mod pause;
mod read;
pub mod store;

pub use api::{Api, Limits, Listener, Method, Progress};
pub use error::Error;
pub use kind::{Kind, Query};
pub use mirror::{Mirror, Mirrored, Update};

/// How many requests either program has in flight at once.
pub const CONCURRENCY: usize = 16;

/// When the first certificate in `pem` expires.
pub fn expiry(pem: &[u8]) -> Option<jiff::Timestamp> {
    let (_, block) = x509_parser::pem::parse_x509_pem(pem).ok()?;
    jiff::Timestamp::from_second(block.parse_x509().ok()?.validity().not_after.timestamp()).ok()
}
