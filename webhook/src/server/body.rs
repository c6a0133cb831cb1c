//! Reads a request's body within limits of size, time and shared memory.

use super::{PATIENCE, Rejection};
use axum::{
    body::{Body, HttpBody},
    http::StatusCode,
};
use http_body_util::BodyExt;
use tokio::sync::{Semaphore, SemaphorePermit};

/// An UPDATE review holds two objects of up to 3 MiB each.
const MAX_BYTES: usize = 8 << 20;
/// A body over the limit is read and thrown away up to this size, since a client that is cut off
/// while it writes never sees the answer. Escaping can make a review six times its objects' size.
const MAX_SKIPPED: usize = 6 * MAX_BYTES;
/// Each list item and map entry costs far more memory parsed than written.
const MAX_VALUES: usize = 100_000;
const MAX_DEPTH: usize = 128;
/// A body up to this size is too small to matter to any limit, and never waits for another.
const SMALL: usize = 64 << 10;

/// Bytes that all larger bodies may take together.
static BUDGET: Semaphore = Semaphore::const_new(3 * MAX_BYTES);

#[derive(Default)]
pub struct Read {
    pub bytes: Vec<u8>,
    share: Option<SemaphorePermit<'static>>,
}

fn too_large(what: String) -> Rejection {
    Rejection::new(
        StatusCode::PAYLOAD_TOO_LARGE,
        "too_large",
        format!("the review has more than {what}, which is the limit"),
    )
}

impl Read {
    /// After a failure, at least the start of the body is still there.
    pub async fn fill(&mut self, body: Body) -> Result<(), Rejection> {
        let late = || {
            Rejection::new(
                StatusCode::REQUEST_TIMEOUT,
                "timeout",
                format!("the body did not arrive in {PATIENCE:?}"),
            )
        };
        tokio::time::timeout(PATIENCE, self.collect(body)).await.map_err(|_| late())??;
        if self.bytes.len() > SMALL { check_shape(&self.bytes) } else { Ok(()) }
    }

    async fn collect(&mut self, mut body: Body) -> Result<(), Rejection> {
        let announced =
            body.size_hint().exact().map(|size| usize::try_from(size).unwrap_or(usize::MAX));
        let (mut received, mut size) = (0, announced.unwrap_or_default());
        self.bytes.reserve_exact(size.min(SMALL));
        while size <= MAX_SKIPPED
            && let Some(frame) = body.frame().await
        {
            let frame = frame.map_err(|_| {
                Rejection::new(StatusCode::BAD_REQUEST, "malformed", "the body was cut off")
            })?;
            let Ok(data) = frame.into_data() else { continue };
            received += data.len();
            size = size.max(received);
            if size > MAX_BYTES {
                self.bytes.extend(data.iter().take(SMALL.saturating_sub(self.bytes.len())));
                continue;
            }
            if received > SMALL && self.share.is_none() {
                // The whole share at once, or several half-read bodies could wait on each other.
                let most = announced.unwrap_or(MAX_BYTES);
                self.share = BUDGET.acquire_many(most as u32).await.ok();
                self.bytes.reserve_exact(most - self.bytes.len());
            }
            self.bytes.extend_from_slice(&data);
        }
        if size > MAX_BYTES { Err(too_large(format!("{} MiB", MAX_BYTES >> 20))) } else { Ok(()) }
    }
}

fn check_shape(json: &[u8]) -> Result<(), Rejection> {
    let (mut values, mut depth, mut in_string, mut escaped) = (0, 0usize, false, false);
    for byte in json {
        match byte {
            _ if escaped => escaped = false,
            b'\\' => escaped = in_string,
            b'"' => in_string = !in_string,
            _ if in_string => {}
            b',' => values += 1,
            b'{' | b'[' => depth += 1,
            b'}' | b']' => depth = depth.saturating_sub(1),
            _ => {}
        }
        if depth > MAX_DEPTH {
            return Err(Rejection::new(
                StatusCode::BAD_REQUEST,
                "malformed",
                format!("the body is nested more than {MAX_DEPTH} deep"),
            ));
        }
    }
    if values > MAX_VALUES { Err(too_large(format!("{MAX_VALUES} values"))) } else { Ok(()) }
}
