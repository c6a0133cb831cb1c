//! `usage` from the ledger: a row for each account, or whatever else it is totalled by.

use super::{
    Page, Table, Text, Tone, View,
    usage::{CsvRow, LEGEND, bar, bare_figures, csv_text, figures, write_csv},
};
use jiff::{Timestamp, civil::Date};
use reserve_model::{
    ledger::{Key, Period, Row, Statement},
    reservation::Shares,
    text,
};
use serde::Serialize;
use std::io::{self, Write};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct LedgerReport<'a> {
    observed_at: Timestamp,
    start: Option<Date>,
    /// Not included.
    end: Option<Date>,
    time_zone: &'a str,
    by: &'a [Key],
    rows: Vec<Row<'a>>,
    cut_short: &'a [String],
    remarks: &'a [String],
    incomplete: &'a [String],
}

#[derive(Clone, Copy)]
enum Resource {
    Gpu,
    Cpu,
}

impl Resource {
    fn of(self, row: &Row) -> Shares {
        match self {
            Self::Gpu => row.gpu_hours,
            Self::Cpu => row.cpu_hours,
        }
    }

    fn title(self) -> &'static str {
        match self {
            Self::Gpu => "GPU HOURS",
            Self::Cpu => "CPU HOURS",
        }
    }
}

fn heading(key: Key) -> &'static str {
    match key {
        Key::Account => "ACCOUNT",
        Key::Reservation => "RESERVATION",
        Key::Model => "MODEL",
        Key::Day => "DAY",
    }
}

fn cell((key, value): (Key, Option<String>)) -> Text {
    match (key, value) {
        (_, Some(value)) => value.into(),
        (Key::Day, None) => Tone::Faint.of("undated"),
        (_, None) => Tone::Faint.of("not named"),
    }
}

impl<'a> LedgerReport<'a> {
    pub fn of(statement: &'a Statement, keys: &'a [Key]) -> Self {
        Self {
            observed_at: statement.observed_at,
            start: statement.period.first,
            end: statement.period.end,
            time_zone: &statement.time_zone,
            by: keys,
            rows: statement.rows(keys),
            cut_short: &statement.cut_short,
            remarks: &statement.remarks,
            incomplete: &statement.incomplete,
        }
    }

    fn period(&self) -> Period {
        Period { first: self.start, end: self.end }
    }

    fn title(&self) -> String {
        let days = match (self.start, self.period().last()) {
            (Some(first), _) if self.period() == Period::month_of(first) => {
                first.strftime("in %B %Y").to_string()
            }
            (Some(first), Some(last)) => format!("from {first} to {last}"),
            (Some(first), None) => format!("since {first}"),
            (None, Some(last)) => format!("up to {last}"),
            (None, None) => "in the whole ledger".into(),
        };
        format!("Usage {days} ({}), as of {}", self.time_zone, text::moment(self.observed_at))
    }

    /// With more than one key there is no room for bars and percentages.
    fn has_bars(&self) -> bool {
        self.by.len() == 1
    }

    fn table(&self, resource: Resource) -> Table {
        let mut headings: Vec<_> = self.by.iter().copied().map(heading).collect();
        if self.has_bars() {
            headings.extend([resource.title(), "RESERVED"]);
        } else {
            headings.push(resource.title());
        }
        headings.extend(["USED", "BORROWED", "IDLE", "UNKNOWN"]);
        let mut table = Table::new(&headings);
        let mut add = |mut cells: Vec<Text>, hours: Shares| {
            if self.has_bars() {
                cells.push(bar(&hours).into());
                cells.extend(figures(&hours));
            } else {
                cells.extend(bare_figures(&hours));
            }
            table.row(cells);
        };
        let rows: Vec<_> = self.rows.iter().filter(|row| resource.of(row).reserved > 0.0).collect();
        for row in &rows {
            add(row.cells().map(cell).collect(), resource.of(row));
        }
        if rows.len() > 1 {
            let mut cells = vec![Tone::Faint.of("all")];
            cells.resize_with(self.by.len(), || "".into());
            add(
                cells,
                rows.iter().fold(Shares::default(), |sum, it| sum.plus(resource.of(it), 1.0)),
            );
        }
        table
    }

    /// Rows that have no day of their own have the period's first and last.
    pub fn write_csv(&self, out: &mut dyn Write) -> io::Result<()> {
        let mut headings = Vec::new();
        let mut dates = Vec::new();
        if !self.by.contains(&Key::Day) {
            headings.extend(["first_day", "last_day"].map(String::from));
            dates.extend([self.start, self.period().last()].map(|day| text::join(day, "")));
        }
        headings.extend(self.by.iter().map(Key::to_string));
        let row = |row: &Row| {
            let own = row.cells().map(|(_, value)| csv_text(&value.unwrap_or_default()));
            let cells = dates.iter().cloned().chain(own).collect();
            CsvRow { cells, gpu_hours: row.gpu_hours, cpu_hours: row.cpu_hours }
        };
        write_csv(out, headings, self.rows.iter().map(row).collect())
    }
}

impl View for LedgerReport<'_> {
    const KIND: &'static str = "LedgerReport";

    fn page(&self, _: bool) -> Page {
        let mut page = Page::titled(self.title());
        page.table(self.table(Resource::Gpu));
        page.table(self.table(Resource::Cpu));
        if self.rows.is_empty() && self.remarks.is_empty() && self.incomplete.is_empty() {
            page.lines(["No node was held."]);
        }
        if !self.rows.is_empty() && self.has_bars() {
            page.lines([Tone::Faint.of(LEGEND)]);
        }
        page.lines(self.remarks.iter().map(|remark| Tone::Warn.of(remark)));
        page.incomplete(self.incomplete);
        page
    }
}
