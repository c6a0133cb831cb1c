//! `kubectl reserve`. Every command flows one way: observe, decide, apply, render.
//!
//! ```text
//! args ─▶ command ─▶ cluster         reads, exec, eviction
//!            ├─────▶ reserve_model   every decision
//!            └─────▶ render          text, Markdown, JSON; no client in scope
//! ```

mod args;
mod cli;
mod cluster;
mod command;
mod complete;
mod render;

use clap::Parser;
use render::terminal;

/// Ordered by which wins when a command has several to report.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Exit {
    Done,
    /// Something could not be seen.
    Unknown,
    /// Blocked, busy, drifted, overdue or timed out.
    Blocked,
    Error,
    Interrupted,
}

impl Exit {
    pub fn of(blocked: bool, unknown: bool) -> Self {
        match (blocked, unknown) {
            (true, _) => Self::Blocked,
            (_, true) => Self::Unknown,
            _ => Self::Done,
        }
    }

    /// 2 is clap's, for usage.
    fn code(self) -> i32 {
        match self {
            Self::Done => 0,
            Self::Error => 1,
            Self::Blocked => 3,
            Self::Unknown => 4,
            Self::Interrupted => 130,
        }
    }
}

fn main() {
    let arguments = cli::normalise(std::env::args_os());
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let result = runtime
        .as_ref()
        .map_err(|error| anyhow::anyhow!("cannot start: {error}"))
        .and_then(|runtime| match arguments.get(1).is_some_and(|first| first == "__complete") {
            true => runtime.block_on(complete::run(&arguments[2..])),
            false => runtime.block_on(run(cli::Cli::parse_from(arguments))),
        });
    let exit = result.unwrap_or_else(|error| {
        terminal::report(&error);
        Exit::Error
    });
    // Without dropping the runtime, which would wait for a prompt that nobody answered.
    std::process::exit(exit.code());
}

async fn run(cli: cli::Cli) -> anyhow::Result<Exit> {
    tokio::select! {
        biased;
        () = interrupted() => {}
        result = command::run(cli.verb, &cli.connection) => return result,
    }
    terminal::error("interrupted. Nothing is lost: run the same command again to carry on.");
    tokio::select! { () = cluster::probe_pod::remove_all() => {}, () = interrupted() => {} }
    Ok(Exit::Interrupted)
}

async fn interrupted() {
    #[cfg(unix)]
    if let Ok(mut terminate) =
        tokio::signal::unix::signal(tokio::signal::unix::SignalKind::terminate())
    {
        return tokio::select! { _ = terminate.recv() => {}, _ = tokio::signal::ctrl_c() => {} };
    }
    if tokio::signal::ctrl_c().await.is_err() {
        std::future::pending::<()>().await;
    }
}
