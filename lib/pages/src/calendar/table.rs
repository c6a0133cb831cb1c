//! What the charts show, as tables.

use super::{
    axis::{Axis, Column, Unit},
    band::{self, Band},
    window::{self, Kind},
};
use maud::{Markup, html};
use reserve_model::{
    status::calendar::{Booked, Calendar, Hardware, Part},
    text,
};
use std::collections::BTreeMap;

/// With more windows than this, a series has one row for all of its own.
const MOST_ROWS: usize = 1000;
const MOST_NODE_NAMES: usize = 4;

/// A window, or several of one reservation that differ only in their times.
struct Row<'a> {
    first: &'a Booked,
    last: &'a Booked,
    windows: usize,
}

pub struct Rows<'a> {
    rows: Vec<Row<'a>>,
    /// By the window's position in the calendar.
    row_of_window: Vec<usize>,
}

fn row_id(row: usize) -> String {
    format!("row-{}", row + 1)
}

impl<'a> Rows<'a> {
    pub fn of(windows: &'a [Booked]) -> Self {
        let folds = windows.len() > MOST_ROWS;
        let mut rows: Vec<Row> = Vec::new();
        let mut row_of_window = Vec::new();
        let mut row_of_series = BTreeMap::new();
        for window in windows {
            let series = (&window.reservation, Kind::of(window), window.usable_gpus);
            let next = rows.len();
            let row = if folds { *row_of_series.entry(series).or_insert(next) } else { next };
            match rows.get_mut(row) {
                Some(row) => {
                    row.last = window;
                    row.windows += 1;
                }
                None => rows.push(Row { first: window, last: window, windows: 1 }),
            }
            row_of_window.push(row);
        }
        Self { rows, row_of_window }
    }

    pub fn id_of(&self, window: usize) -> String {
        row_id(self.row_of_window[window])
    }

    pub fn table(&self, calendar: &Calendar, axis: &Axis) -> Markup {
        let has_notes = self.rows.iter().any(|row| has_note(row.first));
        html! {
            @if self.rows.len() < self.row_of_window.len() {
                p.aside {
                    "There are " (self.row_of_window.len()) " windows, so each series has one row. "
                    "A calendar of a shorter time lists them all."
                }
            }
            table.windows {
                thead {
                    tr {
                        @for heading in ["Name", "When", "Amount", "Nodes", "Account"] {
                            th scope="col" { (heading) }
                        }
                        @if has_notes { th scope="col" { "Reason and contact" } }
                    }
                }
                tbody {
                    @for (position, row) in self.rows.iter().enumerate() {
                        tr.(Kind::of(row.first).word()) id=(row_id(position)) {
                            (name(row.first))
                            td.when { (when(row, axis)) }
                            td.amount { (amounts(row.first, calendar)) }
                            td.nodes { (nodes(row.first)) }
                            td.account { (text::inert(&row.first.account)) }
                            @if has_notes { td.note { (note(row.first)) } }
                        }
                    }
                }
            }
        }
    }
}

fn name(window: &Booked) -> Markup {
    let kind = Kind::of(window);
    html! {
        th scope="row" {
            (text::inert(&window.reservation))
            @if kind != Kind::Booked { " " span.tag { (kind.word()) } }
        }
    }
}

fn when(row: &Row, axis: &Axis) -> Markup {
    html! {
        (window::when(row.first, axis))
        @if row.windows > 1 {
            small {
                "and " (row.windows - 1) " more, the last on " (window::moment(row.last.start, axis))
            }
        } @else if row.first.hold_from < row.first.start {
            small { "held from " (window::moment(row.first.hold_from, axis)) }
        }
    }
}

fn amounts(window: &Booked, calendar: &Calendar) -> Markup {
    html! {
        @if window.parts.is_empty() { (window::amount(&window::whole(window))) }
        @for part in &window.parts {
            div {
                (window::amount(part))
                @if let Some(model) = model_of(part, calendar) { " " span.model { (model) } }
            }
        }
    }
}

fn model_of(part: &Part, calendar: &Calendar) -> Option<String> {
    let pool = calendar.pools.get(part.pool)?;
    matches!(pool.hardware, Hardware::GpuModel(_)).then(|| band::pool_name(pool))
}

/// Their names, or their number if those are hidden.
fn nodes(window: &Booked) -> String {
    let names = window.nodes.iter().map(|name| text::inert(name));
    text::listed(names, MOST_NODE_NAMES).unwrap_or(text::count(window.node_count, "node"))
}

fn has_note(window: &Booked) -> bool {
    window.reason.is_some() || window.contact.is_some()
}

fn note(window: &Booked) -> Markup {
    html! {
        @if let Some(reason) = &window.reason { div dir="auto" { (text::inert(reason)) } }
        @if let Some(contact) = &window.contact { small dir="auto" { (text::inert(contact)) } }
    }
}

/// The figures of every band, for those who cannot see the charts.
pub fn free_table(bands: &[Band], axis: &Axis) -> Markup {
    let supplies: Vec<_> = bands.iter().filter_map(|band| Some((band, band.supply?))).collect();
    let title = format!("Free all {}", axis.unit.noun());
    html! {
        @if !supplies.is_empty() {
            details.free-table {
                summary { (title) ", as a table" }
                div.scroller tabindex="0" role="group" aria-label=(title) {
                    table {
                        thead { tr {
                            th scope="col" { "When" }
                            @for (band, _) in &supplies { th scope="col" { (band.name) } }
                        } }
                        tbody { @for column in &axis.columns { tr {
                            th scope="row" { (column_name(column, axis)) }
                            @for (_, supply) in &supplies {
                                @match supply.free_throughout(column, axis) {
                                    Some(free) => td { (text::count(free as usize, supply.noun())) },
                                    None => td { "unknown" },
                                }
                            }
                        } } }
                    }
                }
            }
        }
    }
}

fn column_name(column: &Column, axis: &Axis) -> String {
    let format = match axis.unit {
        Unit::Day => "%a %-d %b",
        Unit::Week => "Week of %-d %b %Y",
        Unit::Month => "%B %Y",
    };
    let name = column.first_day.strftime(format);
    if axis.covered.contains(column.span) { name.to_string() } else { format!("{name}, in part") }
}
