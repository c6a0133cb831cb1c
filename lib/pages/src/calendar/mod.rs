//! The calendar page: a chart for each GPU model, and tables of the same.

mod axis;
mod band;
mod bars;
mod free;
mod lanes;
mod ruler;
mod table;
mod window;

use crate::{
    document::{Document, made, notice, swatch},
    words,
};
use axis::Axis;
use jiff::{Timestamp, tz::TimeZone};
use maud::{Markup, html};
use reserve_model::{
    reservation::Span,
    status::calendar::{Booked, Calendar},
    text,
};
use std::collections::BTreeSet;
use table::Rows;
use window::Kind;

const MOST_SHORT_NAMES: usize = 6;

pub struct CalendarOptions {
    /// The zone of the page's days and times.
    pub zone: TimeZone,
    pub made_at: Timestamp,
    /// The account that was given to [`Calendar::keep_account`], for the page to name.
    pub account: Option<String>,
    /// A relative link to the same calendar as iCalendar, where one is served.
    pub feed: Option<String>,
}

/// The page has a band for each GPU model if `calendar` is from [`Calendar::with_pools`], and
/// otherwise one for all its nodes.
pub fn calendar(calendar: &Calendar, options: &CalendarOptions) -> String {
    let axis = Axis::new(Span { from: calendar.start, until: calendar.end }, &options.zone);
    let bands = band::bands(calendar);
    let rows = Rows::of(&calendar.windows);
    let body = html! {
        (notice("warning", "Incomplete: this could not be read", &calendar.incomplete))
        (short_notice(&calendar.windows, &rows))
        @if let Some(account) = &options.account {
            p.aside {
                "Only the reservations of " b { (text::inert(account)) } " are shown. "
                "What is free counts everyone's."
            }
        }
        @if !bands.is_empty() { (legend(calendar, &axis)) }
        @for band in &bands { (band.draw(calendar, &axis, &rows, options.made_at)) }
        (table::free_table(&bands, &axis))
        section {
            h2 { (tally(&calendar.windows)) }
            @if !calendar.windows.is_empty() { (rows.table(calendar, &axis)) }
        }
    };
    let heading = if calendar.total.gpus > 0 { "GPU calendar" } else { "Node calendar" };
    let document = Document {
        heading: heading.into(),
        period: words::days(axis.first_day, axis.last_day),
        facts: facts(options),
        body,
    };
    document.into_html()
}

fn facts(options: &CalendarOptions) -> Vec<Markup> {
    let CalendarOptions { zone, made_at, feed, .. } = options;
    let mut facts = vec![
        html! { "Times are in " b { (words::zone_name(zone, *made_at)) } },
        made(*made_at, zone),
    ];
    if let Some(feed) = feed {
        facts.push(html! { a href=(feed) { "Subscribe (iCalendar)" } });
    }
    facts
}

/// `3 bookings and 1 closure`. A series counts once.
fn tally(windows: &[Booked]) -> String {
    let mut bookings = BTreeSet::new();
    let mut closures = BTreeSet::new();
    for window in windows {
        let names = if Kind::of(window) == Kind::Closed { &mut closures } else { &mut bookings };
        names.insert(&window.reservation);
    }
    if windows.is_empty() {
        return "No reservations to show in this time".into();
    }
    let counts =
        [text::counted(bookings.len(), "booking"), text::counted(closures.len(), "closure")];
    text::join(counts.into_iter().flatten(), " and ")
}

/// Names the bookings that are short, each with a link to its first short window.
fn short_notice(windows: &[Booked], rows: &Rows) -> Markup {
    let mut named = BTreeSet::new();
    let mut short = Vec::new();
    for (position, window) in windows.iter().enumerate() {
        if Kind::of(window) == Kind::Short && named.insert(&window.reservation) {
            short.push((rows.id_of(position), text::inert(&window.reservation)));
        }
    }
    let verb = if short.len() == 1 { "is" } else { "are" };
    html! {
        @if !short.is_empty() {
            p.notice.alarm {
                b { (text::count(short.len(), "booking")) " " (verb) " short" }
                " of what was booked: "
                @for (position, (id, name)) in short.iter().take(MOST_SHORT_NAMES).enumerate() {
                    @if position > 0 { ", " }
                    a href={ "#" (id) } { (name) }
                }
                @if short.len() > MOST_SHORT_NAMES { " and " (short.len() - MOST_SHORT_NAMES) " more" }
                "."
            }
        }
    }
}

fn legend(calendar: &Calendar, axis: &Axis) -> Markup {
    let is_all_covered = axis.columns.iter().all(|column| axis.covered.contains(column.span));
    html! {
        ul.legend aria-hidden="true" {
            li { (swatch("all-free")) "Free" }
            li { (swatch("booked")) "Booked" }
            li { (swatch("short")) "Short: not all is usable" }
            li { (swatch("closed")) "Closed, as for maintenance" }
            @if calendar.free.iter().any(|free| free.unknown) { li { (swatch("unknown")) "Unknown" } }
            @if !is_all_covered { li { (swatch("uncovered")) "Outside this calendar" } }
            li.on-narrow-screens { "Scroll a chart sideways for later days →" }
        }
    }
}
