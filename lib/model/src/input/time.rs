//! Times and durations.

use super::time_of_day;
use crate::{
    Invalid, invalid, quoted,
    reservation::{MOST_SKIPPED, When, zone_named},
};
use jiff::{
    SignedDuration, Span, SpanRelativeTo, Timestamp, Zoned,
    civil::{Date, DateTime},
    tz::{Offset, TimeZone},
};

const TEN_YEARS: SignedDuration = SignedDuration::from_hours(10 * 366 * 24);

/// A length of time, such as `90s`, `2h30m`, `3d` or `1w`. A day is 24 hours.
pub fn duration(text: &str) -> Result<SignedDuration, Invalid> {
    let trimmed = text.trim().trim_start_matches('+');
    let may_be_time_of_day = trimmed.contains(':');
    let may_be_months = trimmed.strip_suffix('M').is_some_and(|n| n.trim().parse::<u32>().is_ok());
    if may_be_time_of_day || may_be_months {
        invalid!("{} is ambiguous: write a duration like 90s, 2h30m, 3d or 1w", quoted(text));
    }
    let span =
        if trimmed == "0" { Ok(Span::new()) } else { trimmed.to_lowercase().parse::<Span>() };
    match span.and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours())) {
        Ok(length) if !length.is_negative() && length < TEN_YEARS => Ok(length),
        _ => invalid!(
            "{} is not a duration of up to ten years: write it like 90s, 2h30m, 3d or 1w",
            quoted(text)
        ),
    }
}

/// A time, with or without a zone, or a duration from now.
pub fn time(text: &str, local: &TimeZone) -> Result<When, Invalid> {
    let text = text.trim();
    if text.eq_ignore_ascii_case("now") {
        return Ok(When::After(SignedDuration::ZERO));
    }
    if let Ok(length) = duration(text) {
        return Ok(When::After(length));
    }
    if let Ok(zoned) = text.parse::<Zoned>() {
        return Ok(When::At(zoned.timestamp()));
    }
    if let Ok(time) = text.parse() {
        return Ok(When::At(time));
    }
    wall_clock_time(text, local)
}

/// `2027-01-11 09:00`, in the zone that follows it or else in `local`.
fn wall_clock_time(text: &str, local: &TimeZone) -> Result<When, Invalid> {
    let (civil, zone) = match text.rsplit_once(' ') {
        Some((civil, zone)) if !zone.starts_with(|c: char| c.is_ascii_digit()) => {
            (civil.trim(), Some(zone))
        }
        _ => (text, None),
    };
    let Some(civil) = iso_date_and_time(civil).or_else(|| typed_date_and_time(civil)) else {
        invalid!(
            "{} is not a time: write 2027-01-11, 2027-01-11 09:00 Europe/London, \
             2027-01-11T09:00:00Z, +2h or 3d",
            quoted(text)
        );
    };
    let in_zone = match zone {
        Some(name) => zone_or_offset(name)?.to_ambiguous_zoned(civil),
        None => local.to_ambiguous_zoned(civil),
    };
    let Ok(zoned) = in_zone.unambiguous() else {
        invalid!(
            "{} happens twice or not at all, because the clocks change: \
             give an offset, such as +01:00",
            quoted(text)
        );
    };
    Ok(if zone.is_some() { When::At(zoned.timestamp()) } else { When::Local(zoned) })
}

fn iso_date_and_time(text: &str) -> Option<DateTime> {
    // The parser also takes a bare number such as 20270111, which may be meant as something else.
    let has_dash_after_year = text.get(4..5) == Some("-");
    text.parse().ok().filter(|_| has_dash_after_year)
}

/// A date as in `--skip`, and perhaps a time of day as in `--every`: `2027/3/9 2pm`.
fn typed_date_and_time(text: &str) -> Option<DateTime> {
    let (day, clock) = text.split_once(' ').unwrap_or((text, ""));
    let hours = time_of_day::hours(&clock.trim().to_lowercase()).ok()?.unwrap_or_default();
    // In `--every`, 24:00 is the same as 00:00. Here it would be a day early.
    if hours.length.is_some() || clock.trim().starts_with("24") {
        return None;
    }
    let midnight = DateTime::from(date(day).ok()?);
    Some(midnight.saturating_add(SignedDuration::from_mins(hours.start)))
}

fn zone_or_offset(name: &str) -> Result<TimeZone, Invalid> {
    match zone_named(name).ok().or_else(|| fixed_offset(name)) {
        Some(zone) => Ok(zone),
        None => invalid!(
            "the time zone {} is unknown or ambiguous: use UTC, an offset like -05:00, \
             or a name like America/New_York",
            quoted(name)
        ),
    }
}

/// An offset such as `-05:00`. jiff parses one only as part of a time, so it is put after the
/// epoch's midnight, which at -05:00 is five hours after the epoch.
fn fixed_offset(text: &str) -> Option<TimeZone> {
    let midnight: Timestamp = format!("1970-01-01T00:00{text}").parse().ok()?;
    let seconds_behind = i32::try_from(midnight.as_second()).ok()?;
    Some(TimeZone::fixed(Offset::from_seconds(-seconds_behind).ok()?))
}

/// Dates, and ranges like `2027-03-15..2027-03-19`, separated by commas, semicolons or white space.
pub fn dates(text: &str) -> Result<Vec<Date>, Invalid> {
    let text = plain_dashes(text);
    let words = text.split(|c: char| c.is_whitespace() || c == ',' || c == ';');
    let mut dates = Vec::new();
    for word in words.filter(|word| !word.is_empty()) {
        let (first, last) = word.split_once("..").unwrap_or((word, word));
        let first = date(first)?;
        let last = date(last)?;
        let days = first.series(Span::new().days(1)).take_while(|day| *day <= last);
        dates.extend(days.take(MOST_SKIPPED + 1));
        if last < first || dates.len() > MOST_SKIPPED {
            invalid!(
                "{} runs backwards, or makes more than {MOST_SKIPPED} dates: \
                 write the earlier date first",
                quoted(word)
            );
        }
    }
    Ok(dates)
}

/// The first day of a month that is written like `2027-03`, `3/2027` or `March 2027`.
pub fn month(text: &str) -> Result<Date, Invalid> {
    let plain = plain_dashes(text);
    let words: Vec<_> =
        plain.split(['-', '/', '.', ' ', ',']).filter(|it| !it.is_empty()).collect();
    let (year, month) = match words[..] {
        [year, month] if year.len() == 4 && year.parse::<i16>().is_ok() => (year, month),
        [month, year] if year.len() == 4 => (year, month),
        _ => ("", ""),
    };
    let first_day = format!("{year} {month} 1");
    let read = |format| Date::strptime(format, &first_day).ok();
    match ["%Y %m %d", "%Y %B %d", "%Y %b %d"].into_iter().find_map(read) {
        Some(day) if day.year() >= 1970 => Ok(day),
        _ => invalid!("{} is not a month: write it like 2027-03", quoted(text)),
    }
}

/// Year, month and day, separated by `-`, `/` or `.`.
pub fn date(word: &str) -> Result<Date, Invalid> {
    let numbers: Vec<_> = word.split(['-', '/', '.']).map(|it| it.parse::<i16>().ok()).collect();
    if let [Some(year @ 1970..), Some(month @ ..=12), Some(day @ ..=31)] = numbers[..]
        && let Ok(date) = Date::new(year, month as i8, day as i8)
    {
        return Ok(date);
    }
    invalid!(
        "{} is not a date, or an ambiguous one: write the year first, as in 2027-03-16",
        quoted(word)
    )
}

/// With the dashes of a web page or a word processor as plain ones.
pub(super) fn plain_dashes(text: &str) -> String {
    text.replace(|c| matches!(c, '\u{2010}'..='\u{2015}' | '\u{2212}'), "-")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::samples::now;

    fn parse(text: &str) -> Result<When, Invalid> {
        time(text, &TimeZone::posix("CET-1CEST,M3.5.0,M10.5.0/3").unwrap())
    }

    #[test]
    fn every_way_of_writing_a_time_gives_the_same_moment() {
        for text in [
            "2027-01-11T11:00:00Z",
            "2027-01-11 11:00 UTC",
            "2027-01-11 11:00Z",
            "2027-01-11 06:00-05:00",
            "2027-01-11 06:00 -0500",
            "2027-01-11 06:00 America/New_York",
            "2027-01-11 12:00",
            "2027-1-11 12:00",
            "2027/01/11 6AM America/New_York",
            "+2h",
            "1h60m",
        ] {
            assert_eq!(
                parse(text).unwrap().resolve(now()).to_string(),
                "2027-01-11T11:00:00Z",
                "{text}"
            );
        }
        assert_eq!(parse("3d").unwrap().resolve(now()).to_string(), "2027-01-14T09:00:00Z");
        let When::Local(midnight) = parse("2027-02-01").unwrap() else { panic!("not local") };
        assert_eq!(midnight.timestamp().to_string(), "2027-01-31T23:00:00Z");
    }

    #[test]
    fn an_ambiguous_time_is_refused() {
        for (text, why) in [
            ("01/02/2027", "not a time"),
            ("2027-02-30", "not a time"),
            ("2027-1-11 2:00", "not a time"),
            ("2027-1-11 24:00", "not a time"),
            ("-2h", "not a time"),
            ("17:00:00", "not a time"),
            ("3M", "not a time"),
            ("2027-01-11 09:00 EST", "ambiguous"),
            ("2027-10-31 02:30", "clocks change"),
        ] {
            assert!(parse(text).unwrap_err().0.contains(why), "{text}");
        }
    }
}
