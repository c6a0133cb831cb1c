//! `kubectl reserve`. Every command flows one way: observe, decide, apply, render.
//!
//! ```text
//! render     values in, text out; no client in scope
//! args       flags, and the files that they name
//! command    a file a verb
//! cli        the verbs, and their help
//! complete   `kubectl reserve <TAB>`
//! ```

mod args;
mod cli;

mod command;
mod complete;
mod render;

use clap::Parser;
use command::Exit;
use render::terminal;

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
        error.downcast_ref().into_iter().for_each(cli::misused);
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
        result = cli.verb.run(&cli.connection) => return result,
    }
    terminal::error("interrupted. Nothing is lost: run the same command again to carry on.");
    tokio::select! { () = command::verify::probe_pod::remove_all() => {}, () = interrupted() => {} }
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
