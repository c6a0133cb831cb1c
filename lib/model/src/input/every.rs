//! `--every` and `--also`, as people type them.

use super::{
    time::{date, plain_dashes},
    time_of_day::{self, Hours},
};
use crate::{
    Invalid, invalid, quoted,
    reservation::{Every, ExtraHours, cron, zone_named},
    text,
};
use jiff::{SignedDuration, civil::DateTime};

const DAYS: [&str; 7] =
    ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"];
const EXAMPLE: &str = "write it like 'Tue,Thu 14:00-16:00 America/New_York', \
                       'weekdays 9am-5pm' or 'daily 22:00-06:00'";

/// Days, a time of day or two, and a zone, of which any may be left out; or a cron schedule.
pub fn every(typed: &str) -> Result<Every, Invalid> {
    if typed.len() > 256 {
        invalid!("--every is longer than 256 characters: {EXAMPLE}");
    }
    let text = plain_dashes(typed);
    let mut words: Vec<_> = text.split_whitespace().collect();
    let zone = take_zone(&mut words);
    if let Some(schedule) = cron_schedule(typed, &words)? {
        return Ok(Every { schedule, duration: None, all_day: false, zone });
    }

    let text = without_filler(&words);
    let first_digit = text.find(|c: char| c.is_ascii_digit()).unwrap_or(text.len());
    let (days, times) = text.split_at(first_digit);
    let refusal = |why| Invalid(format!("--every {} {why}: {EXAMPLE}", quoted(typed)));
    let days = weekdays(days).map_err(refusal)?;
    let hours = time_of_day::hours(&times.replace(' ', "")).map_err(refusal)?;
    if days.is_none() && hours.is_none() {
        invalid!("--every names no day and no time: {EXAMPLE}");
    }
    let Hours { start, length } = hours.unwrap_or_default();
    Ok(Every {
        schedule: format!("{} {} * * {}", start % 60, start / 60, days.as_deref().unwrap_or("*")),
        duration: length.map(SignedDuration::from_mins),
        all_day: hours.is_none(),
        zone,
    })
}

/// `--also`: a date, hours as in `--every`, and perhaps a zone.
pub fn extra_window(typed: &str) -> Result<ExtraHours, Invalid> {
    let refusal = |why: String| {
        Invalid(format!("{} {why}: write it like '2027-03-23 14:00-17:00'", quoted(typed)))
    };
    let text = plain_dashes(typed);
    let mut words: Vec<_> = text.split_whitespace().collect();
    let zone = take_zone(&mut words).as_deref().map(zone_named).transpose()?;
    let Some((day, times)) = words.split_first() else {
        return Err(refusal("has no date".into()));
    };
    let midnight = DateTime::from(date(day.trim_end_matches(','))?);
    let hours = time_of_day::hours(&without_filler(times).replace(' ', "")).map_err(refusal)?;
    let Some(Hours { start, length: Some(length) }) = hours else {
        return Err(refusal("does not say from when until when".into()));
    };
    let at = |minutes| midnight.saturating_add(SignedDuration::from_mins(minutes));
    Ok(ExtraHours { start: at(start), end: at(start + length), zone })
}

/// Removes the last word if it is a zone, with or without brackets.
fn take_zone(words: &mut Vec<&str>) -> Option<String> {
    let last = words.last()?.trim_matches(['(', ')']);
    if !looks_like_zone(last) {
        return None;
    }
    words.pop();
    Some(last.into())
}

/// Also true of EST or Berlin, so that it is refused as a zone and not as a day.
fn looks_like_zone(word: &str) -> bool {
    if !word.starts_with(char::is_alphabetic) || weekdays(&word.to_lowercase()).is_ok() {
        return false;
    }
    if let Some((_, place)) = word.split_once('/') {
        // `Mon/2` is a cron field with a step.
        return !place.starts_with(|c: char| c.is_ascii_digit());
    }
    let is_abbreviation = (2..=4).contains(&word.len())
        && word.bytes().all(|b| b.is_ascii_uppercase())
        && word.ends_with('T');
    let is_universal = word.to_uppercase().starts_with("UTC") || word.eq_ignore_ascii_case("gmt");
    is_abbreviation || is_universal || is_the_city_of_a_zone(word)
}

fn is_the_city_of_a_zone(word: &str) -> bool {
    let ends_with_it =
        |zone: &str| zone.rsplit('/').next().is_some_and(|it| it.eq_ignore_ascii_case(word));
    jiff::tz::db().available().any(|zone| ends_with_it(zone.as_str()))
}

/// The five fields, if `words` are meant as cron. A descriptor is stored as its fields.
fn cron_schedule(typed: &str, words: &[&str]) -> Result<Option<String>, Invalid> {
    match words {
        [descriptor] => Ok(cron::expand_descriptor(descriptor).map(String::from)),
        [minute, hour, _, ..] if is_numeric_cron_field(minute) && is_numeric_cron_field(hour) => {
            if words.len() != 5 {
                invalid!(
                    "{} has {} cron fields: give five, as in '0 14 * * Tue,Thu'",
                    quoted(typed),
                    words.len()
                );
            }
            Ok(Some(words.join(" ")))
        }
        _ => Ok(None),
    }
}

fn is_numeric_cron_field(word: &str) -> bool {
    let is_value = |c: char| c.is_ascii_digit() || matches!(c, '*' | '?');
    word.contains(is_value) && word.chars().all(|c| is_value(c) || matches!(c, ',' | '-' | '/'))
}

/// `every Tue and Thu from noon to 4 p.m.` becomes `tue , thu 12pm - 4 pm`.
fn without_filler(words: &[&str]) -> String {
    let text = words
        .join(" ")
        .to_lowercase()
        .replace("a.m.", "am")
        .replace("p.m.", "pm")
        .replace("12 noon", "12pm")
        .replace("noon", "12pm")
        .replace("midnight", "12am");
    let words = text.split(' ').filter_map(|word| match word {
        "every" | "each" | "on" | "at" | "from" => None,
        "to" | "until" | "till" | "through" | "thru" => Some("-"),
        "and" => Some(","),
        word => Some(word),
    });
    text::join(words, " ")
}

/// The index in [`DAYS`] of the one day whose name starts with `word`, which may be a plural.
fn weekday(word: &str) -> Result<usize, String> {
    let stem = word.strip_suffix('s').filter(|stem| stem.len() > 2).unwrap_or(word);
    let days: Vec<_> = (0..7).filter(|day| DAYS[*day].to_lowercase().starts_with(stem)).collect();
    match days[..] {
        [day] => Ok(day),
        [one, other] => {
            Err(format!("is ambiguous, since {word} may be {} or {}", DAYS[one], DAYS[other]))
        }
        _ => Err(format!("has {}, which is not a day", quoted(word))),
    }
}

/// The cron field, unless no day is named.
fn weekdays(text: &str) -> Result<Option<String>, String> {
    // `fri. - mon.` becomes the one word `fri-mon`.
    let text = text::join(text.split('-').map(|side| side.trim().trim_end_matches('.')), "-");
    let words = text.split([',', ';', '/', '&', '+', ' ', ':', '.']);
    let mut chosen = [false; 7];
    for word in words.filter(|word| !word.is_empty()) {
        let (first, last) = match word {
            "daily" | "day" | "days" | "everyday" | "nightly" | "night" => (0, 6),
            "weekday" | "weekdays" => (0, 4),
            "weekend" | "weekends" => (5, 6),
            _ => {
                let (first, last) = word.split_once('-').unwrap_or((word, word));
                (weekday(first)?, weekday(last)?)
            }
        };
        // A range may run over the end of the week.
        let last = if last < first { last + 7 } else { last };
        for day in first..=last {
            chosen[day % 7] = true;
        }
    }
    let names: Vec<_> = (0..7).filter(|day| chosen[*day]).map(|day| &DAYS[day][..3]).collect();
    Ok(match names.len() {
        0 => None,
        7 => Some("*".into()),
        _ => Some(names.join(",")),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_people_type_gives_the_schedule_that_they_mean() {
        for (typed, schedule, minutes, zone) in [
            (
                "Tue,Thu 14:00-16:00 America/New_York",
                "0 14 * * Tue,Thu",
                Some(120),
                Some("America/New_York"),
            ),
            ("tue,thu 2pm-4pm", "0 14 * * Tue,Thu", Some(120), None),
            (
                "every Tuesdays and Thurs from 2 to 4 P.M. (utc)",
                "0 14 * * Tue,Thu",
                Some(120),
                Some("utc"),
            ),
            ("TUE/THU 2:30pm \u{2013} 4:00 pm", "30 14 * * Tue,Thu", Some(90), None),
            ("Tuesday", "0 0 * * Tue", None, None),
            ("SAT", "0 0 * * Sat", None, None),
            ("Mon\u{2013}Fri\u{a0}9-17", "0 9 * * Mon,Tue,Wed,Thu,Fri", Some(480), None),
            ("weekdays 9am-5", "0 9 * * Mon,Tue,Wed,Thu,Fri", Some(480), None),
            ("Fri. - Mon. 11-1pm", "0 11 * * Mon,Fri,Sat,Sun", Some(120), None),
            ("22:00-06:00", "0 22 * * *", Some(480), None),
            ("daily noon to midnight", "0 12 * * *", Some(720), None),
            ("wed 9:00-11:30", "0 9 * * Wed", Some(150), None),
            ("wed 14h-24h", "0 14 * * Wed", Some(600), None),
            ("wed 0900", "0 9 * * Wed", None, None),
            ("0 14 * * 2#2 Europe/Dublin", "0 14 * * 2#2", None, Some("Europe/Dublin")),
            ("*/5 * * * *", "*/5 * * * *", None, None),
            ("0 14 * * Mon-Fri/2", "0 14 * * Mon-Fri/2", None, None),
            ("0 ? ? * Mon/2 UTC", "0 ? ? * Mon/2", None, Some("UTC")),
            ("@weekly Europe/Dublin", "0 0 * * Sun", None, Some("Europe/Dublin")),
        ] {
            let read = every(typed).unwrap_or_else(|why| panic!("{why}"));
            assert_eq!(
                (&*read.schedule, read.duration.map(|it| it.as_mins()), read.zone.as_deref()),
                (schedule, minutes, zone),
                "{typed}"
            );
        }
    }

    #[test]
    fn what_is_ambiguous_or_no_time_is_refused_with_the_cause() {
        for (typed, cause) in [
            ("Tue 2-4", "ambiguous"),
            ("Tue 9:00-5:00", "ambiguous"),
            ("Tue 2:00-4:00", "ambiguous"),
            ("T 14:00-16:00", "Tuesday or Thursday"),
            ("other Tuesday", "not a day"),
            ("Tue 25:00-26:00", "not a time of day"),
            ("Tue 14pm-15pm", "not a time of day"),
            ("Tue 9am-10am,2pm-3pm", "not a time of day"),
            ("0 0 14 * * Tue", "6 cron fields"),
            ("", "no day"),
        ] {
            assert!(every(typed).unwrap_err().0.contains(cause), "{typed}: {:?}", every(typed));
        }
    }
}
