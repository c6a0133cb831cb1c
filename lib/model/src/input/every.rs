//! `--every`, as people type it.

use crate::{Invalid, invalid, quoted, reservation::Every, text};
use jiff::SignedDuration;

const DAYS: [&str; 7] =
    ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"];
const EXAMPLE: &str = "write it like 'Tue,Thu 14:00-16:00 America/New_York', 'weekdays 9am-5pm' or 'daily 22:00-06:00'";
const DAY: i64 = 24 * 60;

/// With the dashes of a web page or a word processor as plain ones.
pub(super) fn plain_dashes(text: &str) -> String {
    text.replace(|c| matches!(c, '\u{2010}'..='\u{2015}' | '\u{2212}'), "-")
}

/// Days, a time of day or two, and a zone, of which any may be left out; or five cron fields.
pub fn every(typed: &str) -> Result<Every, Invalid> {
    if typed.len() > 256 {
        invalid!("--every is longer than 256 characters: {EXAMPLE}");
    }
    let text = plain_dashes(typed);
    let mut words: Vec<_> = text.split_whitespace().collect();
    let is_cron = |word: &&str| {
        word.contains(|c: char| c.is_ascii_digit() || c == '*')
            && word.chars().all(|c| c.is_ascii_digit() || "*,-/".contains(c))
    };
    let zone = words
        .last()
        .map(|last| last.trim_matches(['(', ')']))
        .filter(|last| is_zone(last))
        .map(String::from);
    words.truncate(words.len() - usize::from(zone.is_some()));
    if words.len() > 2 && words[..2].iter().all(is_cron) {
        if words.len() != 5 {
            invalid!(
                "{} has {} cron fields: give five, as in '0 14 * * Tue,Thu'",
                quoted(typed),
                words.len()
            );
        }
        return Ok(Every { schedule: words.join(" "), duration: None, all_day: false, zone });
    }

    let text = words.join(" ").to_lowercase().replace("a.m.", "am").replace("p.m.", "pm");
    let text = text.replace("12 noon", "12pm").replace("noon", "12pm").replace("midnight", "12am");
    let words =
        text.split(' ').filter(|word| !["every", "each", "on", "at", "from"].contains(word));
    let words = words.map(|word| match word {
        "to" | "until" | "till" | "through" | "thru" => "-",
        "and" => ",",
        word => word,
    });
    let text = text::join(words, " ");
    let (days, times) =
        text.split_at(text.find(|c: char| c.is_ascii_digit()).unwrap_or(text.len()));
    let parsed = weekdays(days).and_then(|days| Ok((days, times_of_day(&times.replace(' ', ""))?)));
    match parsed {
        Err(why) => invalid!("--every {} {why}: {EXAMPLE}", quoted(typed)),
        Ok((None, None)) => invalid!("--every names no day and no time: {EXAMPLE}"),
        Ok((days, times)) => {
            let (start, minutes) = times.unwrap_or_default();
            let schedule =
                format!("{} {} * * {}", start % 60, start / 60, days.as_deref().unwrap_or("*"));
            Ok(Every {
                schedule,
                duration: minutes.map(SignedDuration::from_mins),
                all_day: times.is_none(),
                zone,
            })
        }
    }
}

/// Also what only looks like one, such as EST, so that it is refused as a zone.
fn is_zone(word: &str) -> bool {
    let is_abbreviation = (2..=4).contains(&word.len())
        && word.bytes().all(|b| b.is_ascii_uppercase())
        && word.ends_with('T');
    word.starts_with(char::is_alphabetic)
        && weekdays(&word.to_lowercase()).is_err()
        && (word.contains('/')
            || is_abbreviation
            || word.to_uppercase().starts_with("UTC")
            || word.eq_ignore_ascii_case("gmt"))
}

fn weekday(word: &str) -> Result<usize, String> {
    let named = |stem: &str| {
        (0..7).filter(|day| DAYS[*day].to_lowercase().starts_with(stem)).collect::<Vec<_>>()
    };
    let plural = word.strip_suffix('s').filter(|stem| stem.len() > 2);
    match plural.map_or_else(|| named(word), named)[..] {
        [day] => Ok(day),
        [one, other] => {
            Err(format!("is ambiguous, since {word} may be {} or {}", DAYS[one], DAYS[other]))
        }
        _ => Err(format!("has {}, which is not a day", quoted(word))),
    }
}

/// The cron field, unless no day is named.
fn weekdays(text: &str) -> Result<Option<String>, String> {
    let text = text::join(text.split('-').map(|side| side.trim().trim_end_matches('.')), "-");
    let mut chosen = [false; 7];
    for word in text.split([',', ';', '/', '&', '+', ' ', ':', '.']).filter(|word| !word.is_empty())
    {
        let (first, last) = match word {
            "daily" | "day" | "days" | "everyday" | "nightly" | "night" => (0, 6),
            "weekday" | "weekdays" => (0, 4),
            "weekend" | "weekends" => (5, 6),
            _ => {
                let (first, last) = word.split_once('-').unwrap_or((word, word));
                (weekday(first)?, weekday(last)?)
            }
        };
        (0..=(last + 7 - first) % 7).for_each(|offset| chosen[(first + offset) % 7] = true);
    }
    let names = DAYS.iter().zip(chosen).filter(|(_, chosen)| *chosen).map(|(day, _)| &day[..3]);
    Ok(chosen
        .contains(&true)
        .then(|| if chosen == [true; 7] { "*".into() } else { text::join(names, ",") }))
}

/// A time of day as it was typed.
#[derive(Clone, Copy)]
struct Clock {
    minutes: i64,
    afternoon: Option<bool>,
    /// Whether it can only be a time of the 24-hour clock, as 14:00 and 09:00 are.
    is_plain: bool,
    has_minutes: bool,
}

impl Clock {
    fn read(text: &str) -> Result<Self, String> {
        let (digits, half) = text.split_at(text.find(['a', 'p']).unwrap_or(text.len()));
        let digits = digits.trim_end_matches('h');
        let compact = (digits.len() == 4).then(|| digits.split_at_checked(2)).flatten();
        let (hour, minute) =
            digits.split_once([':', '.', 'h']).or(compact).unwrap_or((digits, "00"));
        let afternoon =
            ["am", "a", "pm", "p"].iter().position(|it| *it == half).map(|index| index > 1);
        match (hour.parse::<i64>(), minute.parse::<i64>()) {
            (Ok(h @ 0..=24), Ok(m @ 0..60))
                if minute.len() == 2
                    && h * 60 + m <= DAY
                    && (half.is_empty() || (afternoon.is_some() && (1..=12).contains(&h))) =>
            {
                Ok(Self {
                    minutes: h * 60 + m,
                    afternoon,
                    is_plain: h > 12 || hour.starts_with('0'),
                    has_minutes: digits != hour,
                })
            }
            _ => Err(format!("has {}, which is not a time of day", quoted(text))),
        }
    }

    fn in_half(self, afternoon: bool) -> i64 {
        self.minutes % (DAY / 2) + i64::from(afternoon) * DAY / 2
    }

    fn on_its_own(self) -> i64 {
        self.afternoon.map_or(self.minutes, |half| self.in_half(half))
    }
}

/// The start in minutes after midnight, and the length if an end is given.
fn times_of_day(text: &str) -> Result<Option<(i64, Option<i64>)>, String> {
    if text.is_empty() {
        return Ok(None);
    }
    let (from, until) =
        text.split_once('-').map_or((text, None), |(from, until)| (from, Some(until)));
    let (from, until) = (Clock::read(from)?, until.map(Clock::read).transpose()?);
    let length = |start: i64, end: i64| (end - start - 1).rem_euclid(DAY) + 1;
    // In 11-1pm and 9am-5, the side without a half takes the one that makes the window shorter.
    let halves = |clock: Clock, other: Clock| match (clock.afternoon, other.afternoon) {
        (None, Some(_)) if !clock.is_plain => [clock.in_half(false), clock.in_half(true)],
        _ => [clock.on_its_own(); 2],
    };
    let is_clear = |clock: Clock| clock.is_plain || clock.afternoon.is_some();
    let by_day = from.has_minutes
        && from.minutes >= 7 * 60
        && until.is_none_or(|it| it.minutes > from.minutes);
    if !(is_clear(from) || until.is_some_and(is_clear) || by_day) {
        return Err("is ambiguous without am and pm, or the 24-hour clock".into());
    }
    let Some(until) = until else { return Ok(Some((from.on_its_own() % DAY, None))) };
    let readings = halves(from, until)
        .into_iter()
        .flat_map(|start| halves(until, from).map(|end| (length(start, end), start % DAY)));
    Ok(readings.min().map(|(length, start)| (start, Some(length))))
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
