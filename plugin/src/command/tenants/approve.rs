//! `approve` and `deny`.

use super::{Which, await_booking, book, existing, origin_of, without_crd};
use crate::{
    args::{self, Connection, DataOutput},
    command::Exit,
    render::{
        self, Format,
        booking::{Booked, Request, Waiting},
        change::Action,
        terminal,
    },
};
use anyhow::{Context, Result, ensure};
use reserve_cluster::{Api, Kind, Method};
use reserve_model::booking::{Booking, DecisionSpec, Grounds, Ruling};
use serde::de::IgnoredAny;

#[derive(clap::Args)]
pub struct ApproveArgs {
    /// The booking, as NAMESPACE/NAME [default: list those that wait]
    #[arg(value_name = "NS/NAME")]
    booking: Option<String>,
    /// Its namespace, where the name has none. Alone, list only this namespace's
    #[arg(short, long, value_name = "NS")]
    namespace: Option<String>,
    /// Only if it has not been changed since the list showed this edition
    #[arg(long, value_name = "EDITION", requires = "booking")]
    seen: Option<String>,
    /// Do not ask on a terminal
    #[arg(short, long)]
    yes: bool,
    #[command(flatten)]
    shared: Shared,
}

#[derive(clap::Args)]
pub struct DenyArgs {
    #[command(flatten)]
    which: Which,
    /// Why. The tenant is told
    #[arg(long, value_name = "TEXT")]
    reason: String,
    #[command(flatten)]
    shared: Shared,
}

#[derive(clap::Args)]
struct Shared {
    /// How long to wait for the controller; 0 for ever
    #[arg(long, value_name = "DURATION", default_value = "1m", value_parser = args::timeout)]
    timeout: std::time::Duration,
    #[command(flatten)]
    output: DataOutput,
}

pub async fn approve(args: ApproveArgs, connection: &Connection) -> Result<Exit> {
    let api = connection.connect().await?;
    let format = args.shared.output.format;
    let Some(typed) = &args.booking else {
        return list(&api, args.namespace.unwrap_or_default(), format, connection).await;
    };
    let booking = existing(&api, &origin_of(typed, args.namespace.as_deref(), &api)?).await?;
    let request = undecided(&booking)?;
    ensure!(
        args.seen.is_none_or(|seen| seen == request.edition),
        "booking {} has been changed since you saw it: run `kubectl reserve approve` to see it as it is",
        booking.origin()
    );
    terminal::show(&request.page());
    let is_declined = !args.yes && terminal::confirm("Approve it?").await == Some(false);
    ensure!(!is_declined, "nothing was approved");

    decide(&api, &booking, Ruling::Approved, None).await?;
    let is_settled = |it: &Booking| it.reply().is_some_and(|reply| !awaits_a_person(reply.grounds));
    let answered = await_booking(&api, &booking, args.shared.timeout, is_settled).await?;
    let reply = answered.reply().filter(|_| is_settled(&answered));
    book::show(
        format,
        Booked::new(&booking.origin(), Action::Unchanged, request.spec, reply, api.second()),
    )
}

pub async fn deny(args: DenyArgs, connection: &Connection) -> Result<Exit> {
    ensure!(!args.reason.trim().is_empty(), "--reason is empty: tell the tenant why");
    let api = connection.connect().await?;
    let booking = existing(&api, &args.which.origin(&api)?).await?;
    let request = undecided(&booking)?;
    decide(&api, &booking, Ruling::Denied, Some(args.reason)).await?;
    let is_denied = |it: &Booking| it.reply().is_some_and(|reply| reply.grounds == Grounds::Denied);
    let answered = await_booking(&api, &booking, args.shared.timeout, is_denied).await?;
    let reply = answered.reply().filter(|_| is_denied(&answered));
    let denied =
        Booked::new(&booking.origin(), Action::Unchanged, request.spec, reply, api.second());
    render::emit(args.shared.output.format, &denied)?;
    Ok(Exit::unknown_if(denied.answer.is_none()))
}

/// A denial can be changed into an approval.
fn awaits_a_person(grounds: Grounds) -> bool {
    matches!(grounds, Grounds::NeedsApproval | Grounds::Denied)
}

fn undecided(booking: &Booking) -> Result<Request> {
    let origin = booking.origin();
    let Some(reply) = booking.reply() else {
        anyhow::bail!(
            "the controller has not answered booking {origin} yet: run this again in a moment"
        );
    };
    let remedy = match &booking.status.reservation {
        Some(name) if reply.grounds == Grounds::Granted => {
            format!("`kubectl reserve release {name}` takes it back")
        }
        _ => "`kubectl reserve approve` lists those that do".into(),
    };
    let request = Request::of(booking).filter(|_| awaits_a_person(reply.grounds));
    request.with_context(|| {
        format!("booking {origin} waits for no approval, and is {}: {remedy}", reply.grounds)
    })
}

/// Stores the decision for the spec that `booking` has, in place of any earlier one.
async fn decide(
    api: &Api,
    booking: &Booking,
    ruling: Ruling,
    reason: Option<String>,
) -> Result<()> {
    let about =
        DecisionSpec::about(booking, ruling, api.second()).context("the booking cannot be read")?;
    let decision = DecisionSpec { by: api.user().await, reason, ..about }.manifest();
    let collection = Kind::DECISION.collection("");
    match api.create::<IgnoredAny>(&collection, &decision).await {
        Err(error) if error.is(409) => {
            let earlier = Kind::DECISION.named(&booking.origin().reservation_name());
            api.send(Method::DELETE, &earlier, None).await?;
            api.create::<IgnoredAny>(&collection, &decision).await?;
        }
        created => _ = created?,
    }
    Ok(())
}

async fn list(
    api: &Api,
    namespace: String,
    format: Format,
    connection: &Connection,
) -> Result<Exit> {
    let query = reserve_cluster::Query { namespace, ..Kind::BOOKING.all() };
    let mut bookings: Vec<Booking> = api.list(&query).await.map_err(without_crd)?;
    bookings.retain(|it| it.reply().is_some_and(|reply| reply.grounds == Grounds::NeedsApproval));
    bookings.sort_by_key(|booking| booking.meta.creation_timestamp);
    let mut requests: Vec<_> = bookings.iter().filter_map(Request::of).collect();
    requests.iter_mut().for_each(|request| request.approve = connection.aimed(&request.approve));
    render::emit(format, &Waiting { bookings: requests })?;
    Ok(Exit::Done)
}
