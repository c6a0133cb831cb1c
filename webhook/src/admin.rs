//! Health and metrics, in plain HTTP.

use crate::{State, server};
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

pub async fn serve(listener: TcpListener, state: Arc<State>) -> std::io::Result<()> {
    let routes = Router::new()
        .route("/healthz", get("ok\n"))
        .route("/readyz", get(ready))
        .route("/metrics", get(metrics));
    server::impatient(axum_server::from_tcp(listener)?)
        .serve(routes.with_state(state).into_make_service())
        .await
}

/// Why it cannot be sent reviews, if it cannot.
fn unready(state: &State) -> Option<&'static str> {
    let waiting = [
        (state.draining.load(Ordering::Relaxed), "draining\n"),
        (!state.cache.is_synced(), "the watches have not synced\n"),
        (state.certificate.expiry().is_none(), "no certificate yet\n"),
    ];
    waiting.into_iter().find_map(|(holds, why)| holds.then_some(why))
}

async fn ready(extract::State(state): extract::State<Arc<State>>) -> (StatusCode, &'static str) {
    unready(&state).map_or((StatusCode::OK, "ok\n"), |why| (StatusCode::SERVICE_UNAVAILABLE, why))
}

async fn metrics(extract::State(state): extract::State<Arc<State>>) -> impl IntoResponse {
    let unreadable = state.cache.read().catalog().iter().filter(|each| each.spec.is_err()).count();
    state.metrics.ready.set(unready(&state).is_none().into());
    state.metrics.unreadable.set(unreadable as i64);
    state
        .metrics
        .certificate_expiry
        .set(state.certificate.expiry().map_or(0, |time| time.as_second()));
    (
        [(header::CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")],
        state.metrics.text(),
    )
}
