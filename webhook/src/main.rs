//! The admission webhook, and the controller that keeps reservations true.
//!
//! ```text
//! options  metrics  cache  tls   flags; counts; the mirrors behind the index; the certificate
//! receiver                       the chat hook
//! replica                        what the parts below share
//! server  controller             /mutate and /validate, on every replica; writes, on the leader
//! admin  board                   health and metrics; the calendar for everyone
//! ```

mod admin;
mod board;
mod cache;
mod controller;
mod metrics;
mod options;
mod receiver;
mod replica;
mod server;
mod tls;

use anyhow::{Context, Result, bail};
use backon::{ConstantBuilder, Retryable};
use board::Detail;
use clap::Parser;
use futures::{FutureExt, future::BoxFuture};
use options::{LogFormat, Options};
use replica::Replica;
use reserve_cluster::{Api, Limits, Method};
use reserve_model::{control::LedgerSettings, reservation::installation::SERVICE};
use serde::Deserialize;
use std::{
    net::{SocketAddr, TcpListener},
    pin::pin,
    process::ExitCode,
    sync::{Arc, atomic::Ordering},
    time::Duration,
};
use tokio::{
    runtime::{Builder, Handle, Runtime},
    signal::unix::{SignalKind, signal},
};
use tracing::Level;
use tracing_subscriber::{filter::Targets, prelude::*};

struct Log;

impl reserve_cluster::Listener for Log {
    fn warning(&self, text: &str) {
        tracing::debug!(text, "the API server warned");
    }

    fn request(&self, method: &Method, path: &str, outcome: &str, took: Duration) {
        // The Lease is written every few seconds, whatever happens.
        if path.contains("/leases/") {
            tracing::trace!(%method, path, outcome, ?took, "request");
        } else {
            tracing::debug!(%method, path, outcome, ?took, "request");
        }
    }
}

fn main() -> ExitCode {
    let options = Options::parse();
    let logs =
        tracing_subscriber::fmt().with_max_level(options.log_level).with_writer(std::io::stderr);
    // At debug, the libraries would write five lines for each of ours.
    let ours = Targets::new()
        .with_default(options.log_level.min(Level::INFO))
        .with_target(env!("CARGO_CRATE_NAME"), options.log_level);
    match options.log_format {
        LogFormat::Json => logs.json().flatten_event(true).finish().with(ours).init(),
        LogFormat::Text => logs.finish().with(ours).init(),
    }
    match start(options) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            tracing::error!("{error:#}");
            ExitCode::FAILURE
        }
    }
}

/// The watches have this thread, and the controller one of its own, so that no review queues behind either.
fn start(options: Options) -> Result<()> {
    // More threads than this only cost memory on a large node.
    const MOST_REVIEW_THREADS: usize = 4;
    let cores = std::thread::available_parallelism().map_or(2, usize::from);
    let reviews = runtime(cores.min(MOST_REVIEW_THREADS))?;
    let controller = runtime(1)?;
    reviews.block_on(run(options, controller.handle().clone()))
}

fn runtime(threads: usize) -> Result<Runtime> {
    let built = Builder::new_multi_thread().worker_threads(threads).enable_all().build();
    built.context("cannot start threads")
}

fn listen(address: SocketAddr, flag: &str) -> Result<TcpListener> {
    let listener = TcpListener::bind(address)
        .with_context(|| format!("cannot listen on {address}: give {flag} a free address"))?;
    listener.set_nonblocking(true)?;
    Ok(listener)
}

/// The future ends only if the board does.
fn start_board(
    options: &Options,
    replica: &Arc<Replica>,
) -> Result<BoxFuture<'static, std::io::Result<()>>> {
    let Some(address) = options.board_listen else { return Ok(std::future::pending().boxed()) };
    let detail = if options.board_details { Detail::Everything } else { Detail::TimesAndAmounts };
    Ok(board::start(listen(address, "--board-listen")?, replica.clone(), detail)?.boxed())
}

async fn new_replica(options: &Options, certificate: Arc<tls::Current>) -> Result<Replica> {
    let config = kube::Config::infer()
        .await
        .context("no cluster is configured: set KUBECONFIG, or run in a pod")?;
    let agent = concat!("reserve-webhook/", env!("CARGO_PKG_VERSION"));
    let limits = Limits { timeout: Duration::from_secs(30), page: 100 };
    let receiver = |url_file| receiver::Receiver {
        url_file,
        ca_file: options.notice_ca_file.clone(),
        proxy: options.notice_proxy.clone(),
    };
    let random_identity = || format!("{SERVICE}-{:08x}", fastrand::u32(..));
    Ok(Replica {
        api: Api::new(config, agent, limits, Log)?,
        cache: Default::default(),
        metrics: Default::default(),
        certificate,
        namespace: options.namespace.clone(),
        identity: options.identity.clone().unwrap_or_else(random_identity),
        scheduled_drain: options.scheduled_drain,
        kueue: options.kueue,
        bookings: options.bookings,
        ledger: LedgerSettings {
            zone: options.time_zone.clone(),
            keep_days: options.ledger_keep_days,
        },
        receiver: options.notice_url_file.clone().map(receiver),
        is_shutting_down: false.into(),
    })
}

async fn run(options: Options, controller: Handle) -> Result<()> {
    let certificate = Arc::new(tls::Current::default());
    let paths = options.tls_cert.clone().zip(options.tls_key.clone());
    let files = paths.map(|(cert, key)| tls::Files::open(cert, key, &certificate)).transpose()?;
    let public = listen(options.listen, "--listen")?;
    let private = listen(options.admin_listen, "--admin-listen")?;
    let replica = Arc::new(new_replica(&options, certificate).await?);

    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut signalled =
        async || tokio::select! { _ = terminate.recv() => {}, _ = interrupt.recv() => {} };
    let handle = axum_server::Handle::new();
    let mut serving = tokio::spawn(server::serve(public, replica.clone(), handle.clone()));
    let admin = tokio::spawn(admin::serve(private, replica.clone()));
    let board = start_board(&options, &replica)?;
    let renewing = match files {
        Some(files) => tokio::spawn(files.follow(replica.certificate.clone())),
        None => tokio::spawn(tls::manage(
            replica.api.clone(),
            replica.certificate.clone(),
            options.namespace.clone(),
        )),
    };
    let mut following = pin!(follow_cluster(&replica, &options));
    let (resign, resigned) = tokio::sync::oneshot::channel();
    let mut leading = tokio::spawn(controller::campaign(replica.clone(), controller, resigned));
    tracing::info!(listen = %options.listen, version = env!("CARGO_PKG_VERSION"), "started");

    tokio::select! {
        () = signalled() => {}
        () = &mut following => bail!("the watches stopped"),
        ended = &mut serving => return ended?.context("the server stopped"),
        ended = admin => return ended?.context("the health and metrics server stopped"),
        ended = board => return ended.context("the board stopped"),
        ended = renewing => bail!("the certificate is no longer kept up: {ended:?}"),
        ended = &mut leading => return ended?,
    }
    // The API server goes on calling until it hears that this pod has left the Service.
    tracing::info!(delay = ?options.shutdown_delay, "draining");
    replica.is_shutting_down.store(true, Ordering::Relaxed);
    _ = resign.send(());
    let drained = async {
        tokio::time::sleep(options.shutdown_delay).await;
        handle.graceful_shutdown(Some(Duration::from_secs(10)));
        _ = tokio::join!(serving, tokio::time::timeout(Duration::from_secs(2), leading));
    };
    tokio::select! {
        () = drained => {}
        () = following => {}
        () = signalled() => tracing::warn!("a second signal: stopping at once"),
    }
    Ok(())
}

#[derive(Deserialize)]
struct Groups {
    groups: Vec<Group>,
}

#[derive(Deserialize)]
struct Group {
    name: String,
}

/// A chart rendered away from its cluster cannot tell that it is for OpenShift.
async fn is_openshift(api: &Api) -> bool {
    // The list of groups is the API server's own. The group itself is served by pods, which may be down.
    let list = || api.call::<Groups>(Method::GET, "/apis", None);
    let listed = list
        .retry(ConstantBuilder::new().without_max_times())
        .notify(|error, _| tracing::warn!(%error, "waiting for the API server"));
    listed
        .await
        .is_ok_and(|list| list.groups.iter().any(|group| group.name == "security.openshift.io"))
}

async fn follow_cluster(replica: &Replica, options: &Options) {
    let mut exemptions = options.exemptions();
    replica.api.given_kube_schedulers().get_or_init(|| exemptions.kube_schedulers.clone());
    if is_openshift(&replica.api).await {
        exemptions.namespaces.push("openshift-*".into());
    }
    let keep_time = async {
        loop {
            // Watches bring no Date header, so something has to ask.
            tokio::time::sleep(Duration::from_secs(60)).await;
            _ = replica.api.once(Method::GET, "/version", None).await;
        }
    };
    tokio::join!(replica.cache.follow(&replica.api, exemptions), keep_time);
}
