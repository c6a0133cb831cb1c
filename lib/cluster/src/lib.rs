//! What both programs need of the API server: requests, lists, watches, and the loop that writes nodes.

mod api;
mod error;
pub mod event;
mod kind;
pub mod nodes;
mod pause;
mod read;
mod watch;

pub use api::{Api, Limits, Listener, Method};
pub use error::Error;
pub use kind::{Kind, Query};
pub use watch::{Seen, Watchable};

/// How many requests either program has in flight at once.
pub const CONCURRENCY: usize = 16;

/// When the first certificate in `pem` expires.
pub fn expiry(pem: &[u8]) -> Option<jiff::Timestamp> {
    let (_, block) = x509_parser::pem::parse_x509_pem(pem).ok()?;
    jiff::Timestamp::from_second(block.parse_x509().ok()?.validity().not_after.timestamp()).ok()
}
