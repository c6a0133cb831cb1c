//! `calendar`.

use crate::{
    args::{self, Connection, Nodes, reservation_name},
    command::Exit,
    render::{self, Format, calendar::Timeline},
};
use anyhow::{Result, ensure};
use clap::ValueEnum;
use jiff::{ToSpan, tz::TimeZone};
use reserve_cluster::Kind;
use reserve_model::{
    k8s::Node,
    reservation::{HORIZON, later, zone_named},
    status::calendar::{Calendar, Scope},
};

#[derive(clap::Args)]
pub struct Args {
    /// One reservation [default: all]
    #[arg(conflicts_with_all = ["nodes", "nodes_from", "selector"])]
    name: Option<String>,
    #[command(flatten)]
    nodes: Nodes,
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
    #[arg(short, long, value_name = "FORMAT", default_value = "text", value_parser = ["text", "wide", "json", "yaml", "markdown", "ics"])]
    output: String,
}

pub async fn run(args: Args, connection: &Connection) -> Result<Exit> {
    let (name, choice) =
        (args.name.as_deref().map(reservation_name).transpose()?, args.nodes.choice()?);
    let zone = args.time_zone.as_deref().map(zone_named).transpose()?;
    let length = args::length("--duration", &args.duration)?;
    let (api, every_node) = (connection.connect().await?, Kind::NODE.all());
    let (all, reservations) = tokio::try_join!(api.list::<Node>(&every_node), api.reservations())?;
    let (nodes, scope) = match (name, &choice) {
        (Some(name), _) => {
            reservations.find(name, &all)?;
            (
                all.iter().filter(|node| reservations.selects(name, node)).collect(),
                Scope::Reservation(name),
            )
        }
        (_, Some(choice)) => (choice.require(&all, &[])?, Scope::Nodes),
        _ => (all.iter().collect(), Scope::Everything),
    };
    let mut zones = reservations
        .specs()
        .filter(|(it, _)| name.is_none_or(|name| name == it.name()))
        .filter_map(|(_, it)| it.zone());
    let shared =
        zones.next().filter(|first| zones.all(|other| other.iana_name() == first.iana_name()));
    let (zone, now) = (zone.or(shared.cloned()).unwrap_or_else(TimeZone::system), api.second());
    let time = |flag, text: &Option<String>| {
        text.as_ref().map(|it| args::time(flag, it, &zone).map(|it| it.resolve(now))).transpose()
    };
    let start = time("--start", &args.start)?.unwrap_or(now);
    let end = time("--end", &args.end)?.unwrap_or(match length {
        Some(length) => later(start, length),
        // By the clock, or a change to summer time would begin a fifteenth day.
        None => start.to_zoned(zone.clone()).saturating_add(14.days()).timestamp(),
    });
    ensure!(
        start < end,
        "the calendar would end before it starts: give a later --end, or a --duration"
    );
    ensure!(
        end <= later(start, HORIZON),
        "a calendar covers at most 400 days: ask for a shorter time"
    );

    let calendar = Calendar::of(&nodes, &reservations, scope, start, end);
    let exit = Exit::of(false, !calendar.incomplete.is_empty());
    match Format::from_str(&args.output, false) {
        Ok(format) => render::emit(format, &Timeline { calendar, zone })?,
        Err(_) => {
            calendar
                .incomplete
                .iter()
                .for_each(|what| render::terminal::warn(&format!("Left out: {what}.")));
            render::terminal::write(|out| {
                out.write_all(render::ics::of(&calendar, now).as_bytes())
            })?
        }
    }
    Ok(exit)
}
