//! What the ledger has for a period, in full detail.

use super::{MONTH_LABEL, month_number};
use crate::{Invalid, invalid, quoted, reservation::Shares, text};
use jiff::{Timestamp, ToSpan, civil::Date};
use std::collections::BTreeSet;

/// Days of the ledger's zone. An end that is left out is open.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Period {
    pub first: Option<Date>,
    /// The day after the last.
    pub end: Option<Date>,
}

impl Period {
    pub fn between(first: Option<Date>, end: Option<Date>) -> Result<Self, Invalid> {
        if let Some((first, end)) = first.zip(end).filter(|(first, end)| end <= first) {
            invalid!(
                "the period from {first} to {end} has no day, since the end is not included: give \
                 a later --end"
            );
        }
        Ok(Self { first, end })
    }

    pub fn month_of(day: Date) -> Self {
        let end = day.last_of_month().saturating_add(1.day());
        Self { first: Some(day.first_of_month()), end: Some(end) }
    }

    /// Totals with no day belong only to the period that has no bounds.
    pub fn has(self, day: Option<Date>) -> bool {
        let Some(day) = day else { return self == Self::default() };
        self.first.is_none_or(|first| first <= day) && self.end.is_none_or(|end| day < end)
    }

    pub fn last(self) -> Option<Date> {
        Some(self.end?.saturating_sub(1.day()))
    }

    /// Selects the records that bear on it. The rates of one from two days before may reach into it.
    pub fn label_selector(self) -> String {
        let from = self.first.map(|first| month_number(first.saturating_sub(2.days())));
        let from = from.map(|month| format!("{MONTH_LABEL}>{}", month - 1));
        let until = self.last().map(|last| format!("{MONTH_LABEL}<{}", month_number(last) + 1));
        text::join(from.into_iter().chain(until), ",")
    }
}

/// What one reservation held of one GPU model on one day, for one account.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Line {
    pub account: String,
    pub reservation: String,
    /// Empty for nodes without GPUs, and where the model is not known.
    pub model: String,
    /// `None` for totals from before there was a ledger.
    pub day: Option<Date>,
    pub gpu_hours: Shares,
    pub cpu_hours: Shares,
}

#[derive(Debug, Clone, Default)]
pub struct Statement {
    pub observed_at: Timestamp,
    pub period: Period,
    /// The name of the zone whose days these are.
    pub time_zone: String,
    /// The one account that was asked for, if one was.
    pub account: Option<String>,
    pub lines: Vec<Line>,
    /// The reservations that went while no controller ran. [`Self::narrow`] makes a remark of them.
    pub cut_short: Vec<String>,
    /// Sentences that qualify the figures.
    pub remarks: Vec<String>,
    /// What could not be read, and so is missing from the figures.
    pub incomplete: Vec<String>,
}

impl Statement {
    /// Keeps the lines of one account, of one reservation, or all.
    pub fn narrow(&mut self, account: Option<&str>, reservation: Option<&str>) {
        if let Some(account) = account {
            self.keep("the account", account, |line| &line.account);
            self.account = Some(account.into());
        }
        if let Some(reservation) = reservation {
            self.keep("the reservation", reservation, |line| &line.reservation);
        }
        let lines = &self.lines;
        self.cut_short.retain(|name| lines.iter().any(|line| line.reservation == *name));
        if let Some(names) = text::listed(&self.cut_short, 10) {
            self.remarks.push(format!(
                "Deleted while no controller ran, and charged only until last watched: {names}."
            ));
        }
    }

    /// A misspelt name would look like one that has used nothing, so that gets a remark.
    fn keep(&mut self, what: &str, name: &str, field: fn(&Line) -> &String) {
        let known: BTreeSet<_> = self.lines.iter().map(|line| field(line).as_str()).collect();
        if !known.contains(name) {
            let nearest = text::listed(text::nearest(name, known), 3);
            let hint = nearest.map(|names| format!(" Did you mean {names}?")).unwrap_or_default();
            self.remarks.push(format!("Nothing is recorded for {what} {}.{hint}", quoted(name)));
        }
        self.lines.retain(|line| field(line) == name);
    }
}
