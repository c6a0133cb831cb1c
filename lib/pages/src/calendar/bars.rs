//! The windows of one band, as labelled bars.

use super::{
    axis::{Axis, scaled},
    lanes::{self, Bar, Label, Lane, PADDING, PlacedBar, Series, Side},
    table::Rows,
    window::{self, Kind},
};
use maud::{Markup, html};
use reserve_model::{
    status::calendar::{Booked, Part},
    text,
};
use std::collections::BTreeMap;

/// In characters. The table has the whole name.
const LONGEST_NAME: usize = 30;
/// A space alone would run a name that ends in a digit into its amount.
const SEPARATOR: &str = " · ";
const BAR_HEIGHT: u32 = 20;
/// From the top of a bar, or of a line above one, to the foot of its text.
const BASELINE: u32 = 14;
const HEIGHT_OF_A_LINE_ABOVE: u32 = 18;
const MARGIN: u32 = 2;

/// By its position in the calendar, what each window has of one band.
pub type Parts = BTreeMap<usize, Part>;

pub struct Bars<'a> {
    pub windows: &'a [Booked],
    pub parts: &'a Parts,
    pub axis: &'a Axis,
    pub rows: &'a Rows<'a>,
}

/// The words of a label.
struct Caption {
    name: String,
    detail: String,
}

impl Caption {
    fn of(window: &Booked, part: &Part) -> Self {
        let amount = window::amount(part);
        let detail = match Kind::of(window) {
            Kind::Booked => amount,
            kind => format!("{}, {amount}", kind.word()),
        };
        Self { name: shortened(&text::inert(&window.reservation)), detail }
    }

    /// In pixels. The reader's font is not known, so this errs on the wide side, and a label is
    /// cut off where it would still be wider.
    fn width(&self) -> f64 {
        self.name
            .chars()
            .chain(SEPARATOR.chars())
            .chain(self.detail.chars())
            .map(letter_width)
            .sum()
    }
}

fn letter_width(letter: char) -> f64 {
    match letter {
        ' ' | '·' | ',' | '.' | 'i' | 'j' | 'l' => 3.8,
        '-' | 'f' | 'r' | 't' => 4.9,
        'm' | 'w' | 'M' | 'W' | '@' | '%' => 11.5,
        'A'..='Z' | '&' => 8.8,
        _ if letter.is_ascii() => 7.2,
        _ => 13.0,
    }
}

/// Leaves out the middle, since long names tend to differ at their ends.
fn shortened(name: &str) -> String {
    let length = name.chars().count();
    if length <= LONGEST_NAME {
        return name.into();
    }
    let kept = LONGEST_NAME / 2 - 1;
    let head: String = name.chars().take(kept).collect();
    let tail: String = name.chars().skip(length - kept).collect();
    format!("{head}…{tail}")
}

impl Bars<'_> {
    /// From the top lane to the bottom one.
    pub fn lanes(&self) -> Vec<Markup> {
        let mut drawn = Vec::new();
        for kind in Kind::ALL {
            let lanes = lanes::pack(self.series_of(kind));
            drawn.extend(lanes.iter().map(|lane| self.lane(lane, kind)));
        }
        drawn
    }

    fn caption(&self, position: usize) -> Caption {
        Caption::of(&self.windows[position], &self.parts[&position])
    }

    fn series_of(&self, kind: Kind) -> Vec<Series> {
        let mut by_reservation: BTreeMap<&str, Vec<Bar>> = BTreeMap::new();
        for &position in self.parts.keys() {
            let window = &self.windows[position];
            if Kind::of(window) == kind {
                by_reservation.entry(&window.reservation).or_default().push(Bar {
                    window: position,
                    extent: self.axis.extent(window::claim(window)),
                    label_width: self.caption(position).width(),
                });
            }
        }
        by_reservation.values().map(|bars| Series::new(bars)).collect()
    }

    /// Each lane is a picture of its own, so that a printed page ends between two.
    fn lane(&self, lane: &Lane, kind: Kind) -> Markup {
        let top = MARGIN + if lane.is_tall() { HEIGHT_OF_A_LINE_ABOVE } else { 0 };
        let foot = top + BAR_HEIGHT;
        html! {
            svg.lane.(kind.word()) height=(foot + MARGIN) {
                @for series in &lane.series {
                    @if let Some(thread) = series.thread() {
                        line.thread x1=(scaled(thread.left)) x2=(scaled(thread.right))
                            y1=(foot) y2=(foot) {}
                    }
                    @for bar in &series.bars { (self.bar(bar, top)) }
                }
            }
        }
    }

    /// A bar leads to its row, since a phone shows no tooltip. The keyboard goes to the table itself.
    fn bar(&self, PlacedBar { bar, label }: &PlacedBar, top: u32) -> Markup {
        let window = &self.windows[bar.window];
        let caption = self.caption(bar.window);
        html! {
            a href={ "#" (self.rows.id_of(bar.window)) } tabindex="-1" {
                title {
                    (text::inert(&window.reservation)) ": " (caption.detail) "\n"
                    (window::when(window, self.axis))
                }
                rect.mark x=(scaled(bar.extent.left)) y=(top) width=(scaled(bar.extent.width()))
                    height=(BAR_HEIGHT) rx="3" {}
                @if let Some(label) = label { (draw_label(label, &caption, top)) }
            }
        }
    }
}

fn draw_label(label: &Label, caption: &Caption, top_of_bar: u32) -> Markup {
    let top = if label.side == Side::Above { MARGIN } else { top_of_bar };
    let (class, x, dx) = match label.side {
        Side::Inside => ("inside", "0", PADDING),
        Side::After => ("after", "0", PADDING),
        Side::Before => ("before", "100%", -PADDING),
        Side::Above => ("above", "0", 0.0),
    };
    html! {
        svg.label.(class) x=(scaled(label.extent.left)) y=(top) width=(scaled(label.extent.width()))
            height=(BAR_HEIGHT) {
            text x=(x) dx=(dx) y=(BASELINE) { tspan.name { (caption.name) } (SEPARATOR) (caption.detail) }
        }
    }
}
