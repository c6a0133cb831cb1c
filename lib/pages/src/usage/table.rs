//! Hours and their parts, as bars and figures.

use super::totals::Row;
use crate::{document::swatch, words};
use maud::{Markup, html};
use reserve_model::reservation::Shares;

/// In hours. Less than this is left over from adding fractions, and is nothing.
const ROUNDING_ERROR: f64 = 1e-6;

/// What became of reserved hours.
#[derive(Clone, Copy, PartialEq)]
enum Part {
    Used,
    Borrowed,
    Idle,
    Unknown,
}

const PARTS: [Part; 4] = [Part::Used, Part::Borrowed, Part::Idle, Part::Unknown];

impl Part {
    fn name(self) -> &'static str {
        match self {
            Self::Used => "Used",
            Self::Borrowed => "Borrowed",
            Self::Idle => "Idle",
            Self::Unknown => "Unknown",
        }
    }

    fn class(self) -> String {
        self.name().to_lowercase()
    }

    fn meaning(self) -> &'static str {
        match self {
            Self::Used => "requested by the holder's pods",
            Self::Borrowed => "requested by others, on loan",
            Self::Idle => "requested by nobody",
            Self::Unknown => "not watched: perhaps used",
        }
    }

    fn of(self, hours: &Shares) -> f64 {
        let part = match self {
            Self::Used => hours.used,
            Self::Borrowed => hours.borrowed,
            Self::Idle => hours.idle(),
            Self::Unknown => hours.unknown,
        };
        if part < ROUNDING_ERROR { 0.0 } else { part }
    }

    /// Of hours that were never watched, it cannot be said that none were used.
    fn is_known(self, hours: &Shares) -> bool {
        let was_watched = hours.reserved - hours.unknown >= ROUNDING_ERROR;
        was_watched || self.of(hours) > 0.0
    }

    fn figure(self, hours: &Shares) -> Markup {
        let part = self.of(hours);
        html! {
            @if !self.is_known(hours) {
                span.faint role="img" aria-label="not known" { "?" }
            } @else if part == 0.0 {
                span.faint { "0" }
            } @else {
                (words::hours(part))
                @if hours.reserved > 0.0 { " " small { (words::percent(part, hours.reserved)) } }
            }
        }
    }
}

/// The totals, with what each word means.
pub fn tiles(hours: &Shares) -> Markup {
    html! {
        dl.tiles {
            div {
                dt { "Reserved" }
                dd.figure { (words::hours(hours.reserved)) }
                dd { "all that the nodes could give" }
            }
            @for part in PARTS {
                div {
                    dt { (swatch(&part.class())) (part.name()) }
                    dd.figure { (part.figure(hours)) }
                    dd { (part.meaning()) }
                }
            }
        }
    }
}

/// The bars of one table are to one scale.
pub fn table(caption: &str, first_heading: &str, rows: &[Row]) -> Markup {
    let longest = rows.iter().map(|row| length(&row.hours)).fold(ROUNDING_ERROR, f64::max);
    html! {
        table.hours-table {
            caption { (caption) }
            thead {
                tr {
                    th scope="col" { (first_heading) }
                    td.bar aria-hidden="true" {}
                    th.number scope="col" { "Reserved" }
                    @for part in PARTS { th.number scope="col" { (part.name()) } }
                }
            }
            tbody {
                @for Row { name, hours } in rows {
                    tr {
                        th scope="row" { (name) }
                        td.bar aria-hidden="true" { (bar(hours, longest)) }
                        td.number { b { (words::hours(hours.reserved)) } }
                        @for part in PARTS { td.number { (part.figure(hours)) } }
                    }
                }
            }
        }
    }
}

/// It is more than was reserved if pods asked for more than their nodes have.
fn length(hours: &Shares) -> f64 {
    PARTS.iter().map(|part| part.of(hours)).sum()
}

fn bar(hours: &Shares, longest: f64) -> Markup {
    let scaled = |hours: f64| format!("{:.2}%", hours / longest * 100.0);
    let mut segments = Vec::new();
    let mut so_far = 0.0;
    for part in PARTS.into_iter().filter(|part| part.of(hours) > 0.0) {
        segments.push(html! {
            g.(part.class()) {
                rect.mark x=(scaled(so_far)) y="1" width=(scaled(part.of(hours))) height="14" {}
            }
        });
        so_far += part.of(hours);
    }
    html! { svg { @for segment in segments { (segment) } } }
}
