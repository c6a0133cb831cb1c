//! A statement's lines, added up by account and by week.

use crate::words;
use jiff::{ToSpan, civil::Date};
use reserve_model::{
    ledger::{Line, Period},
    reservation::Shares,
    text,
};
use std::collections::BTreeMap;

#[derive(Clone, Copy, PartialEq)]
pub enum Resource {
    Gpu,
    Cpu,
}

impl Resource {
    pub fn name(self) -> &'static str {
        match self {
            Self::Gpu => "GPU-hours",
            Self::Cpu => "CPU-hours",
        }
    }

    fn hours(self, line: &Line) -> Shares {
        match self {
            Self::Gpu => line.gpu_hours,
            Self::Cpu => line.cpu_hours,
        }
    }
}

pub struct Row {
    pub name: String,
    pub hours: Shares,
}

/// The lines that have any of one resource.
pub struct Totals<'a> {
    resource: Resource,
    lines: Vec<&'a Line>,
}

impl<'a> Totals<'a> {
    pub fn of(lines: &'a [Line], resource: Resource) -> Self {
        let has_any = |line: &&Line| resource.hours(line) != Shares::default();
        Self { resource, lines: lines.iter().filter(has_any).collect() }
    }

    pub fn is_empty(&self) -> bool {
        self.lines.is_empty()
    }

    pub fn sum(&self) -> Shares {
        let mut sum = Shares::default();
        for line in &self.lines {
            let hours = self.resource.hours(line);
            sum.reserved += hours.reserved;
            sum.used += hours.used;
            sum.borrowed += hours.borrowed;
            sum.unknown += hours.unknown;
        }
        sum
    }

    fn split_by<K: Ord>(&self, key: impl Fn(&'a Line) -> K) -> BTreeMap<K, Self> {
        let mut groups = BTreeMap::new();
        for line in &self.lines {
            let empty = Self { resource: self.resource, lines: Vec::new() };
            groups.entry(key(line)).or_insert(empty).lines.push(line);
        }
        groups
    }

    /// In order of name.
    pub fn accounts(&self) -> BTreeMap<&'a str, Self> {
        self.split_by(|line| line.account.as_str())
    }

    /// The account that reserved most comes first.
    pub fn by_account(&self) -> Vec<Row> {
        let row = |(account, totals): (&str, Self)| Row {
            name: text::inert(account),
            hours: totals.sum(),
        };
        let mut rows: Vec<_> = self.accounts().into_iter().map(row).collect();
        rows.sort_by(|a, b| b.hours.reserved.total_cmp(&a.hours.reserved));
        rows
    }

    /// In order of time. Lines that have no day come first, as one row.
    pub fn by_week(&self, period: Period) -> Vec<Row> {
        let row = |(monday, totals): (Option<Date>, Self)| Row {
            name: monday.map_or("Before the ledger".into(), |monday| week_name(monday, period)),
            hours: totals.sum(),
        };
        self.split_by(|line| line.day.map(words::monday_of)).into_iter().map(row).collect()
    }
}

/// The days of a week that are in `period`, so that part of a week does not pass for a whole one.
fn week_name(monday: Date, period: Period) -> String {
    let sunday = monday.saturating_add(6.days());
    let first = period.first.map_or(monday, |first| first.clamp(monday, sunday));
    let last = last_day(period).map_or(sunday, |last| last.clamp(first, sunday));
    words::days(first, last)
}

pub fn last_day(period: Period) -> Option<Date> {
    period.end.map(|end| end.saturating_sub(1.day()))
}
