//! `cordon`.

use super::reserve;
use crate::{Exit, args::Connection};
use reserve_model::{request::Request, reservation::CloseWith};

pub use reserve::Args;

pub async fn run(args: Args, connection: &Connection) -> anyhow::Result<Exit> {
    reserve::run(
        &args,
        &Request { close_with: Some(CloseWith::Cordon), ..args.request()? },
        connection,
    )
    .await
}
