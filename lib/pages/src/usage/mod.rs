//! The usage page: reserved hours and what became of them, by account and by week.

mod table;
mod totals;

use crate::{
    document::{Document, made, notice},
    words,
};
use jiff::{ToSpan, tz::TimeZone};
use maud::{Markup, html};
use reserve_model::{
    ledger::{Period, Statement},
    text,
};
use totals::{Resource, Totals};

/// With more rows than this, the weeks of each account are left to that account's own page.
const MOST_ACCOUNT_WEEKS: usize = 2000;

pub fn usage(statement: &Statement) -> String {
    // The time of making names its own zone, so it stays true if this one is not known here.
    let zone = TimeZone::get(&statement.time_zone).unwrap_or(TimeZone::UTC);
    let period = so_far(statement, &zone);
    let body = html! {
        (notice("warning", "Incomplete: this could not be read, and is missing from the figures",
            &statement.incomplete))
        (notice("remarks", "About these figures", &statement.remarks))
        @let gpus = Totals::of(&statement.lines, Resource::Gpu);
        @let cpus = Totals::of(&statement.lines, Resource::Cpu);
        @if gpus.is_empty() && cpus.is_empty() { p.aside { "No hours are recorded for this time." } }
        @if !gpus.is_empty() { (section(Resource::Gpu, &gpus, period)) }
        @if !cpus.is_empty() { (section(Resource::Cpu, &cpus, period)) }
    };
    let heading = match &statement.account {
        Some(account) => format!("Usage of {}", text::inert(account)),
        None => "Usage of reserved nodes".into(),
    };
    let period = period_name(statement.period);
    Document { heading, period, facts: facts(statement, &zone), body }.into_html()
}

/// The statement's period, without the days that are still to come.
fn so_far(statement: &Statement, zone: &TimeZone) -> Period {
    let tomorrow = zone.to_datetime(statement.observed_at).date().saturating_add(1.day());
    let end = statement.period.end.map_or(tomorrow, |end| end.min(tomorrow));
    Period { first: statement.period.first, end: Some(end) }
}

fn period_name(period: Period) -> String {
    match (period.first, totals::last_day(period)) {
        (Some(first), Some(last)) => words::days(first, last),
        (Some(first), None) => format!("Since {}", words::date(first)),
        (None, Some(last)) => format!("Up to and including {}", words::date(last)),
        (None, None) => "All that is recorded".into(),
    }
}

fn facts(statement: &Statement, zone: &TimeZone) -> Vec<Markup> {
    vec![
        html! { "Days are those of " b { (text::inert(&statement.time_zone)) } },
        html! { "Weeks run from Monday to Sunday" },
        made(statement.observed_at, zone),
    ]
}

fn section(resource: Resource, totals: &Totals, period: Period) -> Markup {
    let name = resource.name();
    html! {
        section {
            h2 { (name) }
            (table::tiles(&totals.sum()))
            (table::table(&format!("{name} by account"), "Account", &totals.by_account()))
            (table::table(&format!("{name} by week"), "Week", &totals.by_week(period)))
            (weeks_of_each_account(resource, totals, period))
        }
    }
}

fn weeks_of_each_account(resource: Resource, totals: &Totals, period: Period) -> Markup {
    let mut accounts = Vec::new();
    for (account, totals) in totals.accounts() {
        accounts.push((text::inert(account), totals.by_week(period)));
    }
    let rows: usize = accounts.iter().map(|(_, weeks)| weeks.len()).sum();
    html! {
        @if rows > MOST_ACCOUNT_WEEKS {
            p.aside { "For the weeks of one account, make this page with " code { "--account" } "." }
        } @else if accounts.len() > 1 {
            details {
                summary { (resource.name()) " of each account, by week" }
                @for (account, weeks) in &accounts { (table::table(account, "Week", weeks)) }
            }
        }
    }
}
