//! Health and metrics, in plain HTTP.

use crate::{replica::Replica, server};
use axum::{
    Router, extract,
    http::{StatusCode, header},
    response::IntoResponse,
    routing::get,
};
use std::{
    net::TcpListener,
    sync::{Arc, atomic::Ordering},
};

pub async fn serve(listener: TcpListener, replica: Arc<Replica>) -> std::io::Result<()> {
    let routes = Router::new()
        .route("/healthz", get("ok\n"))
        .route("/readyz", get(ready))
        .route("/metrics", get(metrics));
    server::impatient(axum_server::from_tcp(listener)?)
        .serve(routes.with_state(replica).into_make_service())
        .await
}

/// Why it cannot be sent reviews, if it cannot.
fn unready(replica: &Replica) -> Option<&'static str> {
    let waiting = [
        (replica.draining.load(Ordering::Relaxed), "draining\n"),
        (!replica.cache.is_synced(), "the watches have not synced\n"),
        (replica.certificate.expiry().is_none(), "no certificate yet\n"),
    ];
    waiting.into_iter().find_map(|(holds, why)| holds.then_some(why))
}

async fn ready(
    extract::State(replica): extract::State<Arc<Replica>>,
) -> (StatusCode, &'static str) {
    unready(&replica).map_or((StatusCode::OK, "ok\n"), |why| (StatusCode::SERVICE_UNAVAILABLE, why))
}

async fn metrics(extract::State(replica): extract::State<Arc<Replica>>) -> impl IntoResponse {
    let unreadable =
        replica.cache.read().reservations().iter().filter(|each| each.spec.is_err()).count();
    replica.metrics.ready.set(unready(&replica).is_none().into());
    replica.metrics.unreadable.set(unreadable as i64);
    replica
        .metrics
        .certificate_expiry
        .set(replica.certificate.expiry().map_or(0, |time| time.as_second()));
    (
        [(header::CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")],
        replica.metrics.text(),
    )
}
