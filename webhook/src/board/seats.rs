//! Bounds the board's connections, whose memory and file handles it shares with admission.

use axum::{Extension, middleware::AddExtension};
use axum_server::accept::Accept;
use std::{
    future::{Ready, ready},
    io,
    sync::Arc,
    time::Duration,
};
use tokio::{
    net::TcpStream,
    sync::{OwnedSemaphorePermit, Semaphore},
};
use tower::Layer;

const SEATS: usize = 400;
/// A reader that takes no more of its answer loses its seat after this long.
#[cfg(target_os = "linux")]
const STALLED: Duration = Duration::from_secs(30);

/// Closes a connection for which there is no seat.
#[derive(Clone)]
pub struct Seats(Arc<Semaphore>);

impl Default for Seats {
    fn default() -> Self {
        Self(Semaphore::new(SEATS).into())
    }
}

impl<S> Accept<TcpStream, S> for Seats {
    type Stream = TcpStream;
    /// The seat is kept by the connection's service, and so is freed with it.
    type Service = AddExtension<S, Arc<OwnedSemaphorePermit>>;
    type Future = Ready<io::Result<(Self::Stream, Self::Service)>>;

    fn accept(&self, stream: TcpStream, service: S) -> Self::Future {
        #[cfg(target_os = "linux")]
        let _ = rustix::net::sockopt::set_tcp_user_timeout(&stream, STALLED.as_millis() as u32);
        let seat = self.0.clone().try_acquire_owned().map_err(io::Error::other);
        ready(seat.map(|seat| (stream, Extension(Arc::new(seat)).layer(service))))
    }
}
