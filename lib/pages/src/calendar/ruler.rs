//! The dates above a chart, and the grid behind it.

use super::axis::{Axis, Column, Extent, Unit, WIDTH, includes, scaled};
use jiff::{Timestamp, civil::Weekday};
use maud::{Markup, html};

/// The pixels that `Sep 2027` takes, with a gap.
const ROOM_FOR_A_MONTH: f64 = 64.0;
/// The same for `Wed 30`.
const ROOM_FOR_A_WEEKDAY: f64 = 50.0;
/// The least width of a day that shows hours.
const ROOM_FOR_HOURS: f64 = 110.0;

pub fn dates(axis: &Axis, now: Timestamp) -> Markup {
    html! {
        svg.dates {
            @for (extent, name) in periods(axis) {
                @if extent.width() >= ROOM_FOR_A_MONTH {
                    text.month x=(scaled(extent.left)) dx="5" y="15" { (name) }
                }
            }
            @for column in &axis.columns { (heading(axis, column, now)) }
        }
        @let hours = hours(axis);
        @if !hours.is_empty() {
            svg.hours { @for hour in hours { text x=(scaled(hour.x)) y="12" { (hour.name) } } }
        }
    }
}

/// The same on one line.
pub fn dates_in_brief(axis: &Axis, now: Timestamp) -> Markup {
    let has_room = column_width(axis) >= ROOM_FOR_A_WEEKDAY;
    let format = match axis.unit {
        Unit::Day if has_room => "%a %-d",
        Unit::Week if has_room => "%-d %b",
        Unit::Day | Unit::Week => "%-d",
        Unit::Month => "%b",
    };
    html! {
        svg.brief-dates {
            @for column in &axis.columns {
                text.current[includes(column.span, now)]
                    x=(scaled(axis.extent(column.span).middle())) y="17" {
                    (column.first_day.strftime(format))
                }
            }
        }
    }
}

fn column_width(axis: &Axis) -> f64 {
    WIDTH / axis.columns.len() as f64
}

/// The months that the columns begin in, or the years if the columns are months.
fn periods(axis: &Axis) -> Vec<(Extent, String)> {
    let format = if axis.unit == Unit::Month { "%Y" } else { "%b %Y" };
    let mut periods: Vec<(Extent, String)> = Vec::new();
    for column in &axis.columns {
        let name = column.first_day.strftime(format).to_string();
        let extent = axis.extent(column.span);
        match periods.last_mut() {
            Some((so_far, last_name)) if *last_name == name => so_far.right = extent.right,
            _ => periods.push((extent, name)),
        }
    }
    periods
}

fn heading(axis: &Axis, column: &Column, now: Timestamp) -> Markup {
    let extent = axis.extent(column.span);
    let is_today = includes(column.span, now);
    let above = match axis.unit {
        Unit::Day if is_today => "Today".into(),
        Unit::Month if is_today => "Now".into(),
        Unit::Month => String::new(),
        Unit::Day | Unit::Week => column.first_day.strftime("%a").to_string(),
    };
    let below = column.first_day.strftime(if axis.unit == Unit::Month { "%b" } else { "%-d" });
    html! {
        g.today[is_today] {
            @if is_today {
                rect.mark x=(scaled(extent.left)) y="21" width=(scaled(extent.width())) height="37"
                    rx="5" {}
            }
            text.weekday x=(scaled(extent.middle())) y="35" { (above) }
            text.day x=(scaled(extent.middle())) y="52" { (below) }
        }
    }
}

struct Hour {
    x: f64,
    name: String,
}

/// Every sixth hour of the clock, if the days are wide enough.
fn hours(axis: &Axis) -> Vec<Hour> {
    if axis.unit != Unit::Day || column_width(axis) < ROOM_FOR_HOURS {
        return Vec::new();
    }
    let mut hours = Vec::new();
    for column in &axis.columns {
        for hour in [6, 12, 18] {
            if let Ok(time) = axis.zone.to_timestamp(column.first_day.at(hour, 0, 0, 0)) {
                hours.push(Hour { x: axis.x(time), name: format!("{hour:02}h") });
            }
        }
    }
    hours
}

pub fn grid(axis: &Axis, now: Timestamp) -> Markup {
    let covered = axis.extent(axis.covered);
    html! {
        svg.grid {
            @for column in &axis.columns {
                @let extent = axis.extent(column.span);
                @if axis.unit == Unit::Day && is_weekend(column) { (shade("weekend", extent)) }
                @if includes(column.span, now) { (shade("today", extent)) }
            }
            (shade("uncovered", Extent { left: 0.0, right: covered.left }))
            (shade("uncovered", Extent { left: covered.right, right: WIDTH }))
            @for hour in hours(axis) { (upright("hour", hour.x)) }
            @for column in axis.columns.iter().skip(1) {
                (upright("boundary", axis.x(column.span.from)))
            }
            @if axis.columns.iter().any(|column| includes(column.span, now)) {
                (upright("now", axis.x(now)))
            }
        }
    }
}

fn is_weekend(column: &Column) -> bool {
    matches!(column.first_day.weekday(), Weekday::Saturday | Weekday::Sunday)
}

fn shade(class: &str, extent: Extent) -> Markup {
    html! { rect.(class) x=(scaled(extent.left)) width=(scaled(extent.width())) height="100%" {} }
}

fn upright(class: &str, x: f64) -> Markup {
    html! { line.(class) x1=(scaled(x)) x2=(scaled(x)) y2="100%" {} }
}
