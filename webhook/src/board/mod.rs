//! The board: the next four weeks, for people who have no kubeconfig.
//!
//! Anyone can read it as hard as they like, and admission must not suffer. So it has one thread of
//! the lowest priority, a bounded number of connections, and a bounded store of finished pages.

mod pages;
mod seats;

pub use pages::Detail;

use crate::{replica::Replica, server};
use axum::{
    Router,
    extract::{Request, State},
    http::{HeaderMap, Method, StatusCode, header},
    response::{IntoResponse, Response},
};
use futures::FutureExt;
use pages::{Format, Page, Pages};
use std::{io, net::TcpListener, sync::Arc};
use tokio::sync::oneshot;

/// Serves on a thread of its own. The future ends if that does.
pub fn start(
    listener: TcpListener,
    replica: Arc<Replica>,
    detail: Detail,
) -> io::Result<impl Future<Output = io::Result<()>>> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let (end, ended) = oneshot::channel();
    std::thread::Builder::new().name("board".into()).spawn(move || {
        give_way();
        _ = end.send(runtime.block_on(serve(listener, Pages::new(replica, detail))));
    })?;
    Ok(ended.map(|result| result.unwrap_or_else(|_| Err(io::Error::other("its thread died")))))
}

/// Only on Linux does each thread have a priority of its own.
fn give_way() {
    if cfg!(target_os = "linux") {
        _ = rustix::process::nice(19);
    }
}

async fn serve(listener: TcpListener, pages: Pages) -> io::Result<()> {
    let routes = Router::new().fallback(answer).with_state(Arc::new(pages));
    let server = axum_server::from_tcp(listener)?.acceptor(seats::Seats::default());
    server::with_deadlines(server).serve(routes.into_make_service()).await
}

async fn answer(State(pages): State<Arc<Pages>>, request: Request) -> Response {
    let for_every_answer = [
        (header::CONTENT_SECURITY_POLICY, reserve_pages::content_security_policy()),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "no-referrer"),
        (header::CACHE_CONTROL, "no-cache"),
        (header::VARY, "accept-encoding"),
    ];
    (for_every_answer, route(&pages, request).await).into_response()
}

async fn route(pages: &Pages, request: Request) -> Response {
    let (request, _) = request.into_parts();
    if ![Method::GET, Method::HEAD].contains(&request.method) {
        let allowed = [(header::ALLOW, "GET, HEAD")];
        return (StatusCode::METHOD_NOT_ALLOWED, allowed, "The board is read-only.\n")
            .into_response();
    }
    let format = match request.uri.path() {
        "/" => Format::Html,
        "/calendar.ics" => Format::Ics,
        _ => {
            return (StatusCode::NOT_FOUND, "The board has / and /calendar.ics.\n").into_response();
        }
    };
    let mut query = form_urlencoded::parse(request.uri.query().unwrap_or_default().as_bytes());
    let account = query.find(|(key, value)| key == "account" && !value.is_empty());
    match pages.get(format, account.map(|(_, name)| name.into())).await {
        Some(page) => send(&page, format, &request.headers),
        // An empty calendar would say that everything is free.
        None => (StatusCode::SERVICE_UNAVAILABLE, "The cluster has not been read yet.\n")
            .into_response(),
    }
}

fn send(page: &Page, format: Format, asked: &HeaderMap) -> Response {
    let content_type = match format {
        Format::Html => [(header::CONTENT_TYPE, "text/html; charset=utf-8")],
        Format::Ics => [(header::CONTENT_TYPE, "text/calendar; charset=utf-8")],
    };
    let encodings = asked.get(header::ACCEPT_ENCODING).and_then(|it| it.to_str().ok());
    if encodings.is_some_and(|all| all.split(',').any(|it| it.trim() == "gzip")) {
        let encoding = [(header::CONTENT_ENCODING, "gzip")];
        return (content_type, encoding, page.gzipped.clone()).into_response();
    }
    (content_type, page.plain.clone()).into_response()
}
