//! One GPU model's chart: the dates, what is free, and the windows.

use super::{
    axis::{Axis, includes},
    bars::{Bars, Parts},
    free::Supply,
    ruler,
    table::Rows,
    window,
};
use jiff::Timestamp;
use maud::{Markup, html};
use reserve_model::{
    status::calendar::{Calendar, Hardware, Pool},
    text,
};

/// The dates are repeated after this many lanes, so that some are always on the screen or the sheet.
const LANES_BETWEEN_DATES: usize = 12;

pub struct Band<'a> {
    pub name: String,
    /// `None` for windows whose nodes are in no pool.
    pub supply: Option<Supply<'a>>,
    parts: Parts,
}

pub fn pool_name(pool: &Pool) -> String {
    match &pool.hardware {
        Hardware::GpuModel(model) => text::inert(model),
        Hardware::NoGpus => "Nodes without GPUs".into(),
        Hardware::UncountedGpus => "Nodes whose GPUs could not be counted".into(),
    }
}

/// A band for each pool, and one for the windows that are in none.
pub fn bands(calendar: &Calendar) -> Vec<Band<'_>> {
    let mut bands: Vec<_> = calendar.pools.iter().map(Band::of_pool).collect();
    let mut rest = Band::of_the_rest(calendar);
    for (position, window) in calendar.windows.iter().enumerate() {
        for part in &window.parts {
            if let Some(band) = bands.get_mut(part.pool) {
                band.parts.insert(position, *part);
            }
        }
        if window.parts.is_empty() {
            rest.parts.insert(position, window::whole(window));
        }
    }
    if rest.supply.is_some() || !rest.parts.is_empty() {
        bands.push(rest);
    }
    bands
}

impl<'a> Band<'a> {
    fn of_pool(pool: &'a Pool) -> Self {
        let supply =
            Supply { total: &pool.total, free: &pool.free, unusable_nodes: pool.unusable_nodes };
        Self { name: pool_name(pool), supply: Some(supply), parts: Parts::new() }
    }

    /// In a calendar that was made without pools, the rest is everything.
    fn of_the_rest(calendar: &'a Calendar) -> Self {
        if calendar.pools.is_empty() && calendar.total.nodes > 0 {
            let supply = Supply { total: &calendar.total, free: &calendar.free, unusable_nodes: 0 };
            return Self { name: "All nodes".into(), supply: Some(supply), parts: Parts::new() };
        }
        Self { name: "On no worker node of the cluster".into(), supply: None, parts: Parts::new() }
    }

    pub fn draw(&self, calendar: &Calendar, axis: &Axis, rows: &Rows, now: Timestamp) -> Markup {
        let bars = Bars { windows: &calendar.windows, parts: &self.parts, axis, rows };
        let alternative = format!("Chart of {}. The tables below say the same.", self.name);
        html! {
            section.band {
                div.band-heading {
                    h2 { (self.name) }
                    @if let Some(supply) = &self.supply {
                        p.size { (supply.description()) }
                        @if includes(axis.covered, now) { (free_now(supply, now)) }
                    }
                }
                div.scroller tabindex="0" role="img" aria-label=(alternative) {
                    div.chart aria-hidden="true" {
                        (ruler::dates(axis, now))
                        @if let Some(supply) = &self.supply { (free_rows(supply, axis, now)) }
                        (reserved_rows(&bars.lanes(), axis, now))
                    }
                }
            }
        }
    }
}

fn free_now(supply: &Supply, now: Timestamp) -> Markup {
    html! {
        @match supply.free_at(now) {
            None => p.free-now.unknown { "Unknown how many are free" },
            Some(0) => p.free-now.none-free { "None free now" },
            Some(free) => p.free-now.some-free { (free) " free now" },
        }
    }
}

fn free_rows(supply: &Supply, axis: &Axis, now: Timestamp) -> Markup {
    html! {
        p.caption { span { "Free " (supply.noun()) "s, all " (axis.unit.noun()) } }
        (supply.figures(axis))
        p.caption { span { "Free hour by hour, from 0 to " (supply.size()) } }
        div.gridded { (ruler::grid(axis, now)) (supply.graph(axis)) }
    }
}

fn reserved_rows(lanes: &[Markup], axis: &Axis, now: Timestamp) -> Markup {
    html! {
        @for (position, group) in lanes.chunks(LANES_BETWEEN_DATES).enumerate() {
            div.lanes {
                @if position == 0 {
                    p.caption { span { "Reserved" } }
                } @else {
                    (ruler::dates_in_brief(axis, now))
                }
                div.gridded { (ruler::grid(axis, now)) @for lane in group { (lane) } }
            }
        }
    }
}
