//! The time that runs across a chart, in whole days, weeks or months of the zone.

use crate::words;
use jiff::{SignedDuration, Timestamp, ToSpan, civil::Date, tz::TimeZone};
use reserve_model::reservation::Span;

/// The least width of a chart, in pixels, as `calendar.css` has it. Everything is laid out at this
/// width and drawn in percentages of it, so a wider chart only has more room between its labels.
pub const WIDTH: f64 = 1000.0;

const MOST_DAYS: i32 = 32;
const MOST_DAYS_IN_WEEKS: i32 = 26 * 7;

/// What one column stands for.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Unit {
    Day,
    Week,
    Month,
}

impl Unit {
    fn for_days(first: Date, last: Date) -> Self {
        let days = (last - first).get_days() + 1;
        if days <= MOST_DAYS {
            Self::Day
        } else if days <= MOST_DAYS_IN_WEEKS {
            Self::Week
        } else {
            Self::Month
        }
    }

    fn start_of(self, day: Date) -> Date {
        match self {
            Self::Day => day,
            Self::Week => words::monday_of(day),
            Self::Month => day.first_of_month(),
        }
    }

    fn length(self) -> jiff::Span {
        match self {
            Self::Day => 1.day(),
            Self::Week => 1.week(),
            Self::Month => 1.month(),
        }
    }

    pub fn noun(self) -> &'static str {
        match self {
            Self::Day => "day",
            Self::Week => "week",
            Self::Month => "month",
        }
    }
}

/// A part of a chart's width, in pixels.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Extent {
    pub left: f64,
    pub right: f64,
}

impl Extent {
    pub fn width(self) -> f64 {
        self.right - self.left
    }

    pub fn middle(self) -> f64 {
        self.left.midpoint(self.right)
    }
}

/// `pixels` as the value of an SVG attribute that grows with the chart.
pub fn scaled(pixels: f64) -> String {
    format!("{:.2}%", pixels / WIDTH * 100.0)
}

pub struct Column {
    pub first_day: Date,
    pub span: Span,
}

pub struct Axis {
    pub zone: TimeZone,
    pub unit: Unit,
    pub columns: Vec<Column>,
    /// What the calendar knows of. The first and last columns may reach beyond it.
    pub covered: Span,
    pub first_day: Date,
    pub last_day: Date,
    /// From the start of the first column to the end of the last.
    drawn: Span,
}

impl Axis {
    pub fn new(covered: Span, zone: &TimeZone) -> Self {
        let day_of = |time: Timestamp| zone.to_datetime(time).date();
        let midnight = |day: Date| zone.to_timestamp(day.into()).unwrap_or(covered.until);
        let last_moment = covered.until.checked_sub(SignedDuration::from_nanos(1));
        let first_day = day_of(covered.from);
        let last_day = day_of(last_moment.unwrap_or(covered.from)).max(first_day);
        let unit = Unit::for_days(first_day, last_day);

        let column = |first_day: Date| {
            let next = first_day.saturating_add(unit.length());
            Column { first_day, span: Span { from: midnight(first_day), until: midnight(next) } }
        };
        let starts = unit.start_of(first_day).series(unit.length());
        let columns: Vec<_> = starts.take_while(|day| *day <= last_day).map(column).collect();
        let drawn = Span {
            from: columns.first().map_or(covered.from, |column| column.span.from),
            until: columns.last().map_or(covered.until, |column| column.span.until),
        };
        Self { zone: zone.clone(), unit, columns, covered, first_day, last_day, drawn }
    }

    /// Where `time` is. A time beyond either end is at that end.
    pub fn x(&self, time: Timestamp) -> f64 {
        let seconds = |until: Timestamp| until.duration_since(self.drawn.from).as_secs_f64();
        (seconds(time) / seconds(self.drawn.until).max(1.0) * WIDTH).clamp(0.0, WIDTH)
    }

    pub fn extent(&self, span: Span) -> Extent {
        Extent { left: self.x(span.from), right: self.x(span.until) }
    }

    /// The part of `column` that the calendar knows of.
    pub fn covered_part(&self, column: &Column) -> Span {
        Span {
            from: column.span.from.max(self.covered.from),
            until: column.span.until.min(self.covered.until),
        }
    }
}

pub fn includes(span: Span, time: Timestamp) -> bool {
    span.from <= time && time < span.until
}

#[cfg(test)]
mod tests {
    use super::*;

    fn axis(zone: &str, from: &str, days: i64) -> Axis {
        let zone = TimeZone::get(zone).unwrap();
        let from = zone.to_zoned(from.parse().unwrap()).unwrap();
        let until = from.saturating_add(days.days());
        Axis::new(Span { from: from.timestamp(), until: until.timestamp() }, &zone)
    }

    fn hours(axis: &Axis) -> Vec<i64> {
        let length = |column: &Column| column.span.until.duration_since(column.span.from);
        axis.columns.iter().map(|column| length(column).as_hours()).collect()
    }

    #[test]
    fn a_day_on_which_the_clocks_change_has_23_or_25_hours() {
        assert_eq!(hours(&axis("America/New_York", "2027-03-13T00:00", 3)), [24, 23, 24]);
        assert_eq!(hours(&axis("America/New_York", "2027-11-06T00:00", 3)), [24, 25, 24]);
    }

    #[test]
    fn a_day_that_has_no_midnight_begins_at_one() {
        assert_eq!(hours(&axis("America/Santiago", "2027-09-04T00:00", 3)), [24, 23, 24]);
    }

    #[test]
    fn a_calendar_that_starts_at_noon_has_part_of_one_more_day() {
        assert_eq!(axis("Asia/Tokyo", "2027-03-08T00:00", 14).columns.len(), 14);
        assert_eq!(axis("Asia/Tokyo", "2027-03-08T12:00", 14).columns.len(), 15);
    }

    #[test]
    fn a_longer_calendar_has_weeks_and_then_months() {
        let unit = |days| axis("UTC", "2027-03-10T09:00", days).unit;
        assert_eq!([28, 90, 400].map(unit), [Unit::Day, Unit::Week, Unit::Month]);
        for days in 1..=400 {
            assert!(axis("UTC", "2027-03-10T09:00", days).columns.len() <= 32, "{days} days");
        }
    }
}
