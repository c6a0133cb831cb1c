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
/// Each list item and map entry costs far more memory parsed than written.
const MAX_VALUES: usize = 100_000;
const MAX_DEPTH: usize = 128;
/// A body up to this size is too small to matter to any limit, and never waits for another.
const SMALL: usize = 64 << 10;

/// Bytes that all larger bodies may take together.
static BUDGET: Semaphore = Semaphore::const_new(3 * MAX_BYTES);

pub struct Read {
    pub bytes: Vec<u8>,
    share: Option<SemaphorePermit<'static>>,
}

fn too_large(what: String) -> Rejection {
    Rejection::new(
        StatusCode::PAYLOAD_TOO_LARGE,
        "too_large",
        format!("the body has more than {what}: send one AdmissionReview of an ordinary object"),
    )
}

pub async fn read(body: Body) -> Result<Read, Rejection> {
    let late = || {
        Rejection::new(
            StatusCode::REQUEST_TIMEOUT,
            "timeout",
            format!("the body did not arrive in {PATIENCE:?}"),
        )
    };
    let read = tokio::time::timeout(PATIENCE, collect(body)).await.map_err(|_| late())??;
    if read.bytes.len() > SMALL {
        check_shape(&read.bytes)?;
    }
    Ok(read)
}

async fn collect(mut body: Body) -> Result<Read, Rejection> {
    let announced =
        body.size_hint().exact().map(|size| usize::try_from(size).unwrap_or(usize::MAX));
    let over_limit = || too_large(format!("{} MiB", MAX_BYTES >> 20));
    if announced.is_some_and(|size| size > MAX_BYTES) {
        return Err(over_limit());
    }
    let mut read =
        Read { bytes: Vec::with_capacity(announced.unwrap_or_default().min(SMALL)), share: None };
    while let Some(frame) = body.frame().await {
        let frame = frame.map_err(|_| {
            Rejection::new(StatusCode::BAD_REQUEST, "malformed", "the body was cut off")
        })?;
        let Ok(data) = frame.into_data() else { continue };
        let size = read.bytes.len() + data.len();
        if size > MAX_BYTES {
            return Err(over_limit());
        }
        if size > SMALL && read.share.is_none() {
            // The whole share at once, or several half-read bodies could wait on each other.
            let most = announced.unwrap_or(MAX_BYTES);
            read.share = BUDGET.acquire_many(most as u32).await.ok();
            read.bytes.reserve_exact(most - read.bytes.len());
        }
        read.bytes.extend_from_slice(&data);
    }
    Ok(read)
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
