//! Counts, lists, ages and sizes as a person would write them.

use jiff::{SignedDuration, Timestamp};
use std::fmt::Display;

/// What is wrong, and what to do about it.
#[derive(Debug, Clone, PartialEq, serde::Serialize)]
pub struct Trouble {
    pub detail: String,
    pub remedy: String,
}

/// `1 pod`, `2 pods`.
pub fn count(n: usize, noun: &str) -> String {
    format!(
        "{n} {noun}{}",
        if n == 1 {
            ""
        } else if noun.ends_with('s') {
            "es"
        } else {
            "s"
        }
    )
}

/// Every item, with `separator` between them.
pub fn join<T: Display>(items: impl IntoIterator<Item = T>, separator: &str) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(separator)
}

/// `a, b, c and 7 more`.
pub fn some<T: Display>(items: impl IntoIterator<Item = T>, most: usize) -> String {
    let mut items = items.into_iter();
    let shown = join(items.by_ref().take(most), ", ");
    match items.count() {
        0 => shown,
        rest => format!("{shown} and {rest} more"),
    }
}

/// A length of time in its largest whole unit, as kubectl's AGE column has it.
pub fn span(length: SignedDuration) -> String {
    match length.as_secs().max(0) {
        s @ ..120 => format!("{s}s"),
        s @ ..7200 => format!("{}m", s / 60),
        s @ ..172_800 => format!("{}h", s / 3600),
        s => format!("{}d", s / 86_400),
    }
}

/// `2027-01-11 09:00 UTC`, with seconds only where there are some.
pub fn moment(time: Timestamp) -> String {
    let format = if time.as_second() % 60 == 0 { "%F %R UTC" } else { "%F %T UTC" };
    time.strftime(format).to_string()
}

/// A size with a binary unit: `512Mi`, `1.5Gi`.
pub fn bytes(size: i64) -> String {
    let units = [(40, "Ti"), (30, "Gi"), (20, "Mi"), (10, "Ki")];
    match units.into_iter().find(|(shift, _)| size >> shift > 0) {
        Some((shift, unit)) => format!("{}{unit}", decimal(size as f64 / (1i64 << shift) as f64)),
        None => size.to_string(),
    }
}

/// A number with at most one decimal, or three for one that would round to nothing.
pub fn decimal(value: f64) -> String {
    let scale = if value < 0.1 { 1000.0 } else { 10.0 };
    ((value * scale).round() / scale).to_string()
}

/// Whether `c` could steer a terminal, or hide or reorder text.
pub fn is_hazard(c: char) -> bool {
    let invisible = matches!(
        c,
        '\u{61c}' | '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{2060}'..='\u{2069}' | '\u{feff}'
    );
    c.is_control() || invisible || matches!(c, '\u{2028}'..='\u{202e}')
}

/// `text` on one line, with every hazard spelled out.
pub fn inert(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for c in text.chars() {
        match c {
            '\n' | '\t' => safe.push(' '),
            _ if is_hazard(c) => safe.extend(c.escape_unicode()),
            _ => safe.push(c),
        }
    }
    safe
}

/// The known names that look most like `name`, best first.
pub fn nearest<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> Vec<&'a str> {
    let distance = |other: &str| match other.strip_prefix(name) {
        // A short host name for a fully qualified one.
        Some(rest) if rest.starts_with('.') => 0,
        _ => strsim::damerau_levenshtein(name, other),
    };
    let mut scored: Vec<_> = known.into_iter().map(|other| (distance(other), other)).collect();
    scored.retain(|(distance, _)| *distance <= (name.len() / 2).max(2));
    scored.sort_unstable();
    scored.into_iter().take(3).map(|(_, other)| other).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn figures_read_at_a_glance() {
        assert_eq!(count(2, "process"), "2 processes");
        assert_eq!(some(1..=5, 2), "1, 2 and 3 more");
        assert_eq!(span(SignedDuration::from_hours(27 * 24 + 3)), "27d");
        assert_eq!(bytes(1536 << 20), "1.5Gi");
        assert_eq!(decimal(0.025), "0.025");
    }

    #[test]
    fn control_characters_are_spelled_out() {
        assert_eq!(inert("a\x1b[2J\nb\u{202e}é"), "a\\u{1b}[2J b\\u{202e}é");
    }

    #[test]
    fn the_nearest_names_include_the_qualified_one() {
        assert_eq!(
            nearest("wrk-1", ["db", "wrk-2", "wrk-1.example.org"]),
            ["wrk-1.example.org", "wrk-2"]
        );
    }
}
