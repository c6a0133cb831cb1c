//! Dates and figures for people.

use jiff::{Timestamp, civil::Date, tz::TimeZone};

/// `Europe/Berlin`, or `UTC+01:00` for a zone that has no name.
pub fn zone_name(zone: &TimeZone, at: Timestamp) -> String {
    match zone.iana_name() {
        Some(name) => name.into(),
        None => at.to_zoned(zone.clone()).strftime("UTC%:z").to_string(),
    }
}

/// `Mon 8 Mar 2027, 09:30 EST`.
pub fn moment(time: Timestamp, zone: &TimeZone) -> String {
    time.to_zoned(zone.clone()).strftime("%a %-d %b %Y, %R %Z").to_string()
}

/// `8 Mar 2027`.
pub fn date(day: Date) -> String {
    day.strftime("%-d %b %Y").to_string()
}

/// `8–14 Mar 2027`, with no more of the first day than differs from the last.
pub fn days(first: Date, last: Date) -> String {
    if first == last {
        return date(first);
    }
    if first.year() != last.year() {
        return format!("{} – {}", date(first), date(last));
    }
    if first.month() != last.month() {
        return format!("{} – {}", first.strftime("%-d %b"), date(last));
    }
    format!("{}–{}", first.day(), date(last))
}

/// The Monday of the week that has `day`.
pub fn monday_of(day: Date) -> Date {
    let days_since = day.weekday().to_monday_zero_offset();
    day.saturating_sub(jiff::Span::new().days(days_since))
}

/// `12,345`, or `2.5` below a hundred. What is more than nothing never reads as 0.
pub fn hours(value: f64) -> String {
    if value <= 0.0 {
        return "0".into();
    }
    if value < 0.05 {
        return "<0.1".into();
    }
    if value < 100.0 {
        return ((value * 10.0).round() / 10.0).to_string();
    }
    with_commas(&format!("{value:.0}"))
}

/// `42%`. Only nothing is 0%, and only all is 100%.
pub fn percent(part: f64, whole: f64) -> String {
    let share = part / whole * 100.0;
    if share > 0.0 && share < 1.0 {
        return "<1%".into();
    }
    if share > 99.0 && share < 99.9999 {
        return ">99%".into();
    }
    format!("{share:.0}%")
}

fn with_commas(digits: &str) -> String {
    let mut grouped = String::new();
    for (position, digit) in digits.chars().enumerate() {
        if position > 0 && (digits.len() - position).is_multiple_of(3) {
            grouped.push(',');
        }
        grouped.push(digit);
    }
    grouped
}

#[cfg(test)]
mod tests {
    use super::*;
    use jiff::civil::date as day;

    #[test]
    fn hours_are_grouped_and_a_little_is_not_nothing() {
        let written = [0.0, 0.001, 2.54, 99.99, 123.4, 1_234_567.0].map(hours);
        assert_eq!(written, ["0", "<0.1", "2.5", "100", "123", "1,234,567"]);
    }

    #[test]
    fn a_share_is_rounded_neither_to_nothing_nor_to_all() {
        let written = [0.0, 0.2, 42.4, 99.8, 100.0].map(|part| percent(part, 100.0));
        assert_eq!(written, ["0%", "<1%", "42%", ">99%", "100%"]);
    }

    #[test]
    fn a_run_of_days_repeats_neither_month_nor_year() {
        assert_eq!(days(day(2027, 3, 8), day(2027, 3, 14)), "8–14 Mar 2027");
        assert_eq!(days(day(2027, 3, 29), day(2027, 4, 4)), "29 Mar – 4 Apr 2027");
        assert_eq!(days(day(2026, 12, 28), day(2027, 1, 3)), "28 Dec 2026 – 3 Jan 2027");
    }
}
