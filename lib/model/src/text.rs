//! Counts, lists, ages and sizes as a person would write them.

use crate::{Invalid, quoted};
use jiff::{SignedDuration, Timestamp, tz::TimeZone};
use std::hash::Hasher;
use std::{fmt::Display, sync::OnceLock};

/// What is wrong, and what to do about it.
#[derive(Debug, Clone, PartialEq, serde::Serialize, derive_more::Display)]
#[display("{detail} {remedy}")]
pub struct Trouble {
    pub detail: String,
    pub remedy: String,
}

/// `1 pod`, `2 pods`.
pub fn count(n: usize, noun: &str) -> String {
    let plural = if noun.ends_with('s') { "es" } else { "s" };
    format!("{n} {noun}{}", if n == 1 { "" } else { plural })
}

/// [`count`], or `None` of nothing.
pub fn counted(n: usize, noun: &str) -> Option<String> {
    (n > 0).then(|| count(n, noun))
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

/// [`some`], or `None` of no items.
pub fn listed<T: Display>(items: impl IntoIterator<Item = T>, most: usize) -> Option<String> {
    Some(some(items, most)).filter(|list| !list.is_empty())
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

/// A length of time to the second: `2h30m`, `3d`, `0s`.
pub fn length(length: SignedDuration) -> String {
    let seconds = length.as_secs().max(0);
    let parts = [
        (seconds / 86_400, "d"),
        (seconds / 3600 % 24, "h"),
        (seconds / 60 % 60, "m"),
        (seconds % 60, "s"),
    ];
    if seconds == 0 {
        return "0s".into();
    }
    parts.iter().filter(|(n, _)| *n > 0).map(|(n, unit)| format!("{n}{unit}")).collect()
}

pub fn age(since: Option<Timestamp>, now: Timestamp) -> String {
    since.map_or("-".into(), |since| span(now.duration_since(since)))
}

static READERS_ZONE: OnceLock<TimeZone> = OnceLock::new();

/// Has every time in this process's text given in `zone`. The first call counts.
///
/// A command has one reader, and two zones in one answer mislead. The webhook never calls this.
pub fn show_times_in(zone: &TimeZone) {
    READERS_ZONE.get_or_init(|| zone.clone());
}

/// `2027-01-11 09:00 UTC`, or in the reader's zone `Tue 2027-01-12 14:00 EST`.
pub fn moment(time: Timestamp) -> String {
    moment_in(time, None)
}

/// The same, with a zone for when no reader has asked for one. Seconds show only if there are some.
pub fn moment_in(time: Timestamp, fallback: Option<&TimeZone>) -> String {
    let clock = if time.as_second() % 60 == 0 { "%R" } else { "%T" };
    let zone = match READERS_ZONE.get() {
        Some(zone) if fallback.is_none() && *zone == TimeZone::UTC => None,
        Some(zone) => Some(zone),
        None => fallback,
    };
    match zone {
        Some(zone) => {
            time.to_zoned(zone.clone()).strftime(&format!("%a %F {clock} %Z")).to_string()
        }
        None => time.strftime(&format!("%F {clock} UTC")).to_string(),
    }
}

/// `from X until Y`, where either may be open.
pub fn period(start: Option<Timestamp>, end: Option<Timestamp>) -> String {
    let start = start.map_or("now".into(), moment);
    match end {
        Some(end) => format!("from {start} until {}", moment(end)),
        None => format!("from {start} on"),
    }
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
        if c == '\n' || c == '\t' {
            safe.push(' ');
        } else if is_hazard(c) {
            safe.extend(c.escape_unicode());
        } else {
            safe.push(c);
        }
    }
    safe
}

/// The choice that `typed` names, in any letter case, with or without dashes.
pub fn one_of<T: strum::VariantArray + Display + Copy>(
    fault: &str,
    typed: &str,
) -> Result<T, Invalid> {
    let bare = |text: &str| text.trim().replace(['-', '_'], "").to_lowercase();
    let found = T::VARIANTS.iter().find(|choice| bare(&choice.to_string()) == bare(typed));
    found.copied().ok_or_else(|| {
        Invalid(format!("{fault} {}: choose from {}", quoted(typed), join(T::VARIANTS, ", ")))
    })
}

/// Makes an enum's words its JSON.
macro_rules! serialize_as_text {
    ($kind:ty) => {
        impl serde::Serialize for $kind {
            fn serialize<S: serde::Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
                to.collect_str(self)
            }
        }
    };
}
pub(crate) use serialize_as_text;

/// A command that we suggest. Each holds the name of its reservation.
#[derive(Debug, Clone, PartialEq, derive_more::Display)]
pub enum Command {
    #[display("kubectl reserve doctor")]
    Doctor,
    #[display("kubectl reserve sync")]
    Sync,
    #[display("kubectl reserve status {_0}")]
    Status(String),
    #[display("kubectl reserve blockers {_0}")]
    Blockers(String),
    #[display("kubectl reserve notify {_0}")]
    Notify(String),
    #[display("kubectl reserve wait {_0} --any")]
    Wait(String),
    #[display("kubectl reserve drain {_0} --dry-run")]
    PlanDrain(String),
    #[display("kubectl reserve drain {_0} --at never")]
    CancelDrain(String),
    #[display("kubectl reserve verify {_0}")]
    Verify(String),
    #[display("kubectl reserve handover {_0}")]
    Handover(String),
    #[display("kubectl reserve release {_0}")]
    Release(String),
    #[display("kubectl reserve release {_0} --nodes {}", _1.join(","))]
    ReleaseNodes(String, Vec<String>),
    #[display("kubectl reserve taint {_0} --helpers {}", join(_1, ","))]
    LetIn(String, Vec<String>),
    #[display("kubectl delete node {}", _0.join(" "))]
    DeleteNodes(Vec<String>),
}

/// FNV-1a is fixed by its definition. The standard library's hash may change with any release.
pub fn stable_hash<'a>(parts: impl IntoIterator<Item = &'a str>) -> u64 {
    let mut hasher = fnv::FnvHasher::default();
    for part in parts {
        hasher.write(part.as_bytes());
        hasher.write(&[0]);
    }
    hasher.finish()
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
    fn the_hash_is_fnv_1a_of_the_parts_each_with_a_zero_after_it() {
        // FNV's published value for "a" and a zero byte.
        assert_eq!(stable_hash(["a"]), 0x089b_e207_b544_f1e4);
        assert_ne!(stable_hash(["ab", "c"]), stable_hash(["a", "bc"]));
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
