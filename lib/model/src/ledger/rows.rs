//! A statement's lines, summed by the keys that were asked for.

use super::{Line, Statement};
use crate::{Invalid, reservation::Shares, text};
use jiff::civil::Date;
use serde::{Serialize, Serializer, ser::SerializeMap};
use std::{collections::BTreeMap, str::FromStr};

#[derive(Debug, Clone, Copy, PartialEq, strum::Display, strum::VariantArray)]
#[strum(serialize_all = "lowercase")]
pub enum Key {
    Account,
    Reservation,
    Model,
    Day,
}
text::serialize_as_text!(Key);

impl FromStr for Key {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        text::one_of("unknown key", text)
    }
}

/// What a line has under one key. A missing day or model is null in JSON.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(untagged)]
enum Cell<'a> {
    Missing,
    Name(&'a str),
    Day(Date),
}

impl Key {
    fn of(self, line: &Line) -> Cell<'_> {
        match self {
            Self::Account => Cell::Name(&line.account),
            Self::Reservation => Cell::Name(&line.reservation),
            Self::Model if line.model.is_empty() => Cell::Missing,
            Self::Model => Cell::Name(&line.model),
            Self::Day => line.day.map_or(Cell::Missing, Cell::Day),
        }
    }
}

pub struct Row<'a> {
    keys: &'a [Key],
    cells: Vec<Cell<'a>>,
    pub gpu_hours: Shares,
    pub cpu_hours: Shares,
}

impl Row<'_> {
    /// What it has under each key. `None` for a missing day or model.
    pub fn cells(&self) -> impl Iterator<Item = (Key, Option<String>)> {
        let in_words = |cell: &Cell| match cell {
            Cell::Missing => None,
            Cell::Name(name) => Some(name.to_string()),
            Cell::Day(day) => Some(day.to_string()),
        };
        self.keys.iter().copied().zip(self.cells.iter().map(in_words))
    }
}

impl Serialize for Row<'_> {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        let mut map = to.serialize_map(None)?;
        for (key, cell) in self.keys.iter().zip(&self.cells) {
            map.serialize_entry(key, cell)?;
        }
        map.serialize_entry("gpuHours", &self.gpu_hours)?;
        map.serialize_entry("cpuHours", &self.cpu_hours)?;
        map.end()
    }
}

impl Statement {
    /// Sorted by the keys, in their order.
    pub fn rows<'a>(&'a self, keys: &'a [Key]) -> Vec<Row<'a>> {
        let mut rows = BTreeMap::new();
        for line in &self.lines {
            let cells: Vec<_> = keys.iter().map(|key| key.of(line)).collect();
            let row = rows.entry(cells).or_insert_with_key(|cells| Row {
                keys,
                cells: cells.clone(),
                gpu_hours: Shares::default(),
                cpu_hours: Shares::default(),
            });
            row.gpu_hours = row.gpu_hours.plus(line.gpu_hours, 1.0);
            row.cpu_hours = row.cpu_hours.plus(line.cpu_hours, 1.0);
        }
        rows.into_values().collect()
    }
}
