//! One window in words.

use super::axis::Axis;
use jiff::{Timestamp, Zoned};
use reserve_model::{
    reservation::{Mode, Span},
    status::calendar::{Booked, Part},
    text,
};

/// How a window is drawn. A chart has them in this order, each in lanes of its own.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Closed,
    Short,
    Booked,
}

impl Kind {
    pub const ALL: [Self; 3] = [Self::Closed, Self::Short, Self::Booked];

    pub fn of(window: &Booked) -> Self {
        match window.mode {
            Mode::Closed => Self::Closed,
            Mode::Dedicated if window.short => Self::Short,
            Mode::Dedicated => Self::Booked,
        }
    }

    /// Its word on the page, and its class in the style sheet.
    pub fn word(self) -> &'static str {
        match self {
            Self::Closed => "closed",
            Self::Short => "short",
            Self::Booked => "booked",
        }
    }
}

/// The time in which its nodes are not free. A closure has them from its lead on.
pub fn claim(window: &Booked) -> Span {
    let from = if window.mode == Mode::Closed { window.hold_from } else { window.start };
    Span { from, until: window.end.unwrap_or(Timestamp::MAX) }
}

/// All that a window has, whatever the pool.
pub fn whole(window: &Booked) -> Part {
    Part {
        pool: 0,
        nodes: window.node_count,
        gpus: window.gpus,
        usable_nodes: window.usable_node_count,
        usable_gpus: window.usable_gpus,
    }
}

/// `8 GPUs`, or `4 of 8 GPUs` if not all are usable. With no GPUs, the same of nodes.
pub fn amount(part: &Part) -> String {
    let (usable, all, noun) = match part.gpus {
        0 => (part.usable_nodes, part.nodes, "node"),
        gpus => (part.usable_gpus as usize, gpus as usize, "GPU"),
    };
    let all_of_it = text::count(all, noun);
    if usable < all { format!("{usable} of {all_of_it}") } else { all_of_it }
}

/// `Tue 9 Mar, 14:00–16:00`.
pub fn when(window: &Booked, axis: &Axis) -> String {
    let start = window.start.to_zoned(axis.zone.clone());
    let Some(end) = window.end.map(|end| end.to_zoned(axis.zone.clone())) else {
        return format!("From {}, with no end", moment(window.start, axis));
    };
    // Across a change of the clocks, bare times would give the wrong length.
    let crosses_a_change = start.offset() != end.offset();
    let clock_of =
        |time: &Zoned| if crosses_a_change { clock_with_zone(time) } else { clock(time) };
    let from = format!("{}, {}", day(&start, axis), clock_of(&start));
    if start.date() == end.date() {
        return format!("{from}–{}", clock_of(&end));
    }
    format!("{from} – {}, {}", day(&end, axis), clock_of(&end))
}

/// `Tue 9 Mar, 14:00`.
pub fn moment(time: Timestamp, axis: &Axis) -> String {
    let time = time.to_zoned(axis.zone.clone());
    format!("{}, {}", day(&time, axis), clock(&time))
}

/// It has its year, unless that is the year in which the calendar begins.
fn day(time: &Zoned, axis: &Axis) -> String {
    let format = if time.year() == axis.first_day.year() { "%a %-d %b" } else { "%a %-d %b %Y" };
    time.strftime(format).to_string()
}

/// A time that comes twice when the clocks go back says which of the two it is.
fn clock(time: &Zoned) -> String {
    if time.time_zone().to_ambiguous_timestamp(time.datetime()).is_ambiguous() {
        return clock_with_zone(time);
    }
    time.strftime("%R").to_string()
}

fn clock_with_zone(time: &Zoned) -> String {
    time.strftime("%R %Z").to_string()
}
