//! `calendar`.

use crate::{
    args::{self, Connection, Nodes, reservation_name},
    command::Exit,
    render::{self, Format, calendar::CalendarPage},
};
use anyhow::{Result, bail, ensure};
use clap::ValueEnum;
use jiff::{Timestamp, ToSpan, tz::TimeZone};
use reserve_model::{
    quoted,
    reservation::{HORIZON, Reservations, Span, later, zone_named},
    status::calendar::{Calendar, Scope},
    text,
    timeline::Inventory,
};
use reserve_pages::CalendarOptions;
use std::collections::BTreeSet;

#[derive(clap::Args)]
pub struct Args {
    /// One reservation [default: all]
    #[arg(conflicts_with_all = ["nodes", "nodes_from", "selector"])]
    name: Option<String>,
    #[command(flatten)]
    nodes: Nodes,
    /// Only this account's windows. What is free still counts the others
    #[arg(long, value_name = "NAME")]
    account: Option<String>,
    /// From when [default: now]
    #[arg(long, value_name = "TIME")]
    start: Option<String>,
    /// Until when
    #[arg(long, value_name = "TIME")]
    end: Option<String>,
    /// For how long [default: 14d]
    #[arg(long, conflicts_with = "end")]
    duration: Option<String>,
    /// The zone in which times are read and shown [default: that of the series, if they share one; else this machine's]
    #[arg(long, value_name = "ZONE", alias = "timezone")]
    time_zone: Option<String>,
    /// How to print the result
    #[arg(short, long, value_name = "FORMAT", default_value = "text", value_parser = ["text", "wide", "json", "yaml", "markdown", "ics", "html"])]
    output: String,
}

impl Args {
    /// The time that the calendar covers. Times without a zone are read in `zone`.
    fn span(&self, zone: &TimeZone, now: Timestamp) -> Result<Span> {
        let time = |flag, text: &String| args::time(flag, text, zone).map(|when| when.resolve(now));
        let from = self.start.as_ref().map_or(Ok(now), |start| time("--start", start))?;
        let until = match (&self.end, args::length("--duration", &self.duration)?) {
            (Some(end), _) => time("--end", end)?,
            (None, Some(length)) => later(from, length),
            // By the clock, or a change to summer time would begin a fifteenth day.
            (None, None) => from.to_zoned(zone.clone()).saturating_add(14.days()).timestamp(),
        };
        ensure!(
            from < until,
            "the calendar would end before it starts: give a later --end, or a --duration"
        );
        ensure!(
            until <= later(from, HORIZON),
            "a calendar covers at most 400 days: ask for a shorter time"
        );
        Ok(Span { from, until })
    }
}

pub async fn run(args: Args, connection: &Connection) -> Result<Exit> {
    let name = args.name.as_deref().map(reservation_name).transpose()?;
    let choice = args.nodes.choice()?;
    let named_zone = args.time_zone.as_deref().map(zone_named).transpose()?;
    args::length("--duration", &args.duration)?;

    let api = connection.connect().await?;
    let (all, reservations) = tokio::try_join!(api.recent_nodes(), api.reservations())?;
    if let Some(account) = &args.account {
        require_account(account, &reservations)?;
    }
    let now = api.second();
    let inventory = Inventory::new(&all, &reservations, now);
    let (nodes, scope) = match (name, &choice) {
        (Some(name), _) => {
            let reservation = reservations.find(name, &all)?;
            (inventory.nodes_selected_by(reservation), Scope::Reservation(name))
        }
        (None, Some(choice)) => (choice.require(&all, &[])?, Scope::Nodes),
        (None, None) => (inventory.nodes.clone(), Scope::Everything),
    };
    let zone = named_zone.or(reservations.shared_zone(name).cloned());
    let zone = zone.unwrap_or_else(TimeZone::system);
    render::zone::insist(&zone);

    let span = args.span(&zone, now)?;
    let mut calendar = match args.output.as_str() {
        "html" => Calendar::with_pools(&inventory, &nodes, scope, span),
        _ => Calendar::of(&inventory, &nodes, scope, span),
    };
    if let Some(account) = &args.account {
        calendar.keep_account(account);
    }
    let exit = Exit::unknown_if(!calendar.incomplete.is_empty());
    match Format::from_str(&args.output, false) {
        Ok(format) => render::emit(format, &CalendarPage { calendar, zone })?,
        Err(_) if args.output == "html" => {
            let options = CalendarOptions { zone, made_at: now, account: args.account, feed: None };
            print_file(&reserve_pages::calendar(&calendar, &options), &calendar)?;
        }
        Err(_) => print_file(&reserve_pages::ics(&calendar, now), &calendar)?,
    }
    Ok(exit)
}

/// A misspelt account would otherwise give an empty calendar, as if it had booked nothing.
pub fn require_account(account: &str, reservations: &Reservations) -> Result<()> {
    let known: BTreeSet<_> =
        reservations.specs().map(|(reservation, spec)| spec.account(reservation.name())).collect();
    // One that cannot be read may be this account's, and the calendar says that it is left out.
    let is_any_unreadable = reservations.iter().any(|it| it.readable().is_none());
    if known.contains(account) || is_any_unreadable {
        return Ok(());
    }
    let cause = format!("no reservation is charged to the account {}", quoted(account));
    let nearest = text::nearest(account, known.iter().copied());
    if !nearest.is_empty() {
        bail!("{cause}: did you mean {}?", nearest.join(" or "));
    }
    match text::listed(known, 10) {
        Some(accounts) => bail!("{cause}: choose from {accounts}"),
        None => bail!("{cause}: there are no reservations, so leave out --account"),
    }
}

/// Nobody reads the file as it is written, so what could not be read goes to stderr.
fn print_file(file: &str, calendar: &Calendar) -> Result<()> {
    for what in &calendar.incomplete {
        render::terminal::warn(&format!("Left out: {what}."));
    }
    render::terminal::write(|out| out.write_all(file.as_bytes()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use reserve_model::reservation::Reservation;
    use serde_json::json;

    fn charged_to(accounts: &[&str]) -> Reservations {
        let reservation = |account: &&str| -> Reservation {
            let spec = json!({
                "mode": "Dedicated",
                "nodes": {"names": ["n1"]},
                "admit": [{"namespaces": [account]}],
            });
            let object = json!({"metadata": {"name": format!("{account}-lab")}, "spec": spec});
            serde_json::from_value(object).unwrap()
        };
        accounts.iter().map(reservation).collect()
    }

    #[test]
    fn an_unknown_account_is_refused_with_those_that_are_known() {
        let stored = charged_to(&["biology", "physics"]);
        let refusal = |account| require_account(account, &stored).unwrap_err().to_string();
        assert!(require_account("physics", &stored).is_ok());
        assert_eq!(
            refusal("fysics"),
            r#"no reservation is charged to the account "fysics": did you mean physics?"#
        );
        assert!(refusal("law").ends_with("choose from biology, physics"));
    }
}
