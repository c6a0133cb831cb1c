//! One file a verb.

pub mod blockers;
pub mod cordon;
pub mod doctor;
pub mod drain;
pub mod explain;
pub mod handover;
pub mod notify;
pub mod rank;
pub mod release;
mod reserve;
pub mod status;
pub mod sync;
pub mod taint;
pub mod verify;
pub mod version;
pub mod wait;

use crate::{Exit, args::Connection, cli::Verb};

pub async fn run(verb: Verb, connection: &Connection) -> anyhow::Result<Exit> {
    match verb {
        Verb::Taint(args) => taint::run(args, connection).await,
        Verb::Cordon(args) => cordon::run(args, connection).await,
        Verb::Release(args) => release::run(args, connection).await,
        Verb::Status(args) => status::run(args, connection).await,
        Verb::Sync(args) => sync::run(args, connection).await,
        Verb::Rank(args) => rank::run(args, connection).await,
        Verb::Blockers(args) => blockers::run(args, connection).await,
        Verb::Notify(args) => notify::run(args, connection).await,
        Verb::Wait(args) => wait::run(args, connection).await,
        Verb::Drain(args) => drain::run(args, connection).await,
        Verb::Verify(args) => verify::run(args, connection).await,
        Verb::Handover(args) => handover::run(args, connection).await,
        Verb::Explain(args) => explain::run(args, connection).await,
        Verb::Doctor(args) => doctor::run(args, connection).await,
        Verb::Version(args) => version::run(args, connection).await,
    }
}
