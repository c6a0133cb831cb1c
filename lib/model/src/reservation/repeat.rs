//! The starts of a series of windows.

use super::{Length, schema};
use crate::{Invalid, invalid, quoted, text};
use croner::{
    Cron,
    parser::{CronParser, Seconds, Year},
};
use jiff::{
    Timestamp,
    civil::{Date, DateTime},
    tz::{AmbiguousOffset, TimeZone},
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

pub const MOST_SKIPPED: usize = 1000;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[schemars(transform = schema::repeat)]
pub struct Repeat {
    /// When each window starts: five cron fields, as in a CronJob. 2#2 is the second Tuesday.
    #[schemars(length(max = 256))]
    pub(super) schedule: String,
    /// How long each window lasts, in elapsed time. At most the gap to the next start.
    pub(super) duration: Length,
    /// The zone of the schedule, such as America/New_York. A time that its clocks skip starts when they have jumped; one that they repeat, the first time.
    #[schemars(length(min = 1, max = 64))]
    pub(super) time_zone: String,
    /// Local dates on which no window starts.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 1000))]
    pub(super) skip: Vec<Date>,
    #[serde(skip)]
    parsed: Parsed,
}

/// Follows from the fields, so it is no part of what they say.
#[derive(Debug, Clone, Default)]
struct Parsed(Arc<OnceLock<Result<Series, Invalid>>>);

impl PartialEq for Parsed {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

#[derive(Debug)]
struct Series {
    cron: Cron,
    zone: TimeZone,
    /// A time, and the starts that follow it, so that a review need not search the schedule.
    known: Mutex<(Timestamp, Vec<Timestamp>)>,
}

/// A zone by its name in the time zone database.
pub fn zone_named(name: &str) -> Result<TimeZone, Invalid> {
    let zone = match name.to_uppercase().as_str() {
        "UTC" | "GMT" => Some(TimeZone::UTC),
        // Abbreviations are refused even where the database has one: EST is an hour off all summer.
        _ => TimeZone::get(name).ok().filter(|_| name.contains('/')),
    };
    zone.ok_or_else(|| {
        Invalid(format!(
            "the time zone {} is unknown or ambiguous: use UTC, or a name like America/New_York",
            quoted(name)
        ))
    })
}

impl Repeat {
    pub(super) fn new(
        schedule: String,
        duration: Length,
        time_zone: String,
        skip: Vec<Date>,
    ) -> Self {
        Self { schedule, duration, time_zone, skip, parsed: Parsed::default() }
    }

    fn parse(&self) -> Result<Series, Invalid> {
        let (schedule, zone) = (quoted(&self.schedule), zone_named(&self.time_zone)?);
        let parser = CronParser::builder()
            .seconds(Seconds::Disallowed)
            .year(Year::Disallowed)
            .sloppy_ranges(true);
        let cron = match parser.build().parse(&self.schedule) {
            Ok(cron) => cron,
            Err(why) => invalid!(
                "{schedule} is not a schedule ({why}): write minute, hour, day, month and weekday, as in \"0 14 * * Tue,Thu\""
            ),
        };
        if cron.find_next_occurrence(&DateTime::constant(2000, 1, 1, 0, 0, 0, 0), true).is_err() {
            invalid!("the schedule {schedule} never occurs: check its day against its month");
        }
        if !self.duration.0.is_positive() {
            invalid!("a window cannot last 0s: give it a length");
        }
        Ok(Series { cron, zone, known: Mutex::new((Timestamp::MAX, Vec::new())) })
    }

    fn series(&self) -> Result<&Series, &Invalid> {
        self.parsed.0.get_or_init(|| self.parse()).as_ref()
    }

    pub(super) fn check(&self) -> Result<(), Invalid> {
        self.series().map(drop).map_err(Invalid::clone)
    }

    pub(super) fn zone(&self) -> Option<&TimeZone> {
        Some(&self.series().ok()?.zone)
    }

    /// The first start after `time`.
    pub(super) fn start_after(&self, time: Timestamp) -> Option<Timestamp> {
        const MOST_STEPS: usize = 64;
        const MOST_KNOWN: usize = 4096;
        let series = self.series().ok()?;
        let (from, starts) = &mut *series.known.lock().unwrap_or_else(PoisonError::into_inner);
        for _ in 0..MOST_STEPS {
            let Some(&last) = starts.last().filter(|_| *from <= time && starts.len() < MOST_KNOWN)
            else {
                break;
            };
            if last > time {
                return Some(starts[starts.partition_point(|start| *start <= time)]);
            }
            starts.push(self.search(series, last)?);
        }
        (*from, *starts) = (time, vec![self.search(series, time)?]);
        starts.first().copied()
    }

    /// The schedule is searched on the wall clock, so that what a change of clocks does is decided here.
    fn search(&self, Series { cron, zone, .. }: &Series, after: Timestamp) -> Option<Timestamp> {
        let mut wall = zone.to_datetime(after).with().subsec_nanosecond(0).build().ok()?;
        loop {
            wall = cron.find_next_occurrence(&wall, false).ok()?;
            if self.skip.contains(&wall.date()) {
                wall = wall.date().at(23, 59, 59, 0);
                continue;
            }
            let times = zone.to_ambiguous_timestamp(wall);
            let start = match (times.offset(), times.earlier().ok()?) {
                (AmbiguousOffset::Gap { .. }, before) => zone.following(before).next()?.timestamp(),
                (_, first) => first,
            };
            if start > after {
                return Some(start);
            }
        }
    }
}

impl std::fmt::Display for Repeat {
    /// `Tue,Thu at 14:00 for 2h (America/New_York)`.
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let number = |field: &str| field.parse::<u8>().ok();
        match self.schedule.split_whitespace().collect::<Vec<_>>()[..] {
            [minute, hour, "*", "*", days]
                if let Some((hour, minute)) = number(hour).zip(number(minute))
                    && !days.contains(|c: char| c.is_ascii_digit()) =>
            {
                write!(f, "{} at {hour:02}:{minute:02}", if days == "*" { "daily" } else { days })?
            }
            _ => write!(f, "on the schedule {:?}", self.schedule)?,
        }
        write!(f, " for {} ({})", self.duration, self.time_zone)?;
        text::listed(&self.skip, 4).map_or(Ok(()), |dates| write!(f, ", but not on {dates}"))
    }
}
