//! `cancel`.

use super::{Which, existing, poll};
use crate::{
    args::{self, Connection, DataOutput, DryRun, DryRunFlag},
    command::Exit,
    render::{self, booking::Cancelled},
};
use anyhow::Result;
use reserve_cluster::{Kind, Method, desk};
use reserve_model::reservation::Reservation;
use serde_json::json;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    which: Which,
    /// How long to wait for its nodes to be given back; 0 for ever
    #[arg(long, value_name = "DURATION", default_value = "1m")]
    timeout: String,
    #[command(flatten)]
    dry_run: DryRunFlag,
    #[command(flatten)]
    output: DataOutput,
}

pub async fn run(args: Args, connection: &Connection) -> Result<Exit> {
    let limit = args::timeout(&args.timeout)?;
    let api = connection.connect().await?;
    let origin = args.which.origin(&api)?;
    let booking = existing(&api, &origin).await?;
    let mut options = json!({"preconditions": {"uid": booking.meta.uid}});
    if args.dry_run.dry_run == DryRun::Server {
        options["dryRun"] = json!(["All"]);
    }
    if args.dry_run.dry_run != DryRun::Client {
        api.send(Method::DELETE, &desk::booking_path(&origin), Some(&options)).await?;
    }
    let mut cancelled = Cancelled {
        namespace: origin.namespace,
        booking: origin.name,
        dry_run: args.dry_run.is_set(),
        reservation: booking.status.reservation,
        released: None,
    };
    if let Some(name) = cancelled.reservation.as_ref().filter(|_| !cancelled.dry_run) {
        let is_gone = |it: Option<&Reservation>| it.is_none();
        cancelled.released = match poll(&api, &Kind::RESERVATION.named(name), limit, is_gone).await
        {
            Err(error) if error.is_forbidden() => None,
            last => Some(last?.is_none()),
        };
    }
    render::emit(args.output.format, &cancelled)?;
    Ok(Exit::unknown_if(cancelled.released == Some(false)))
}
