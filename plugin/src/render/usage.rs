//! `usage`: for each reservation, a bar and its figures.

use super::{Page, Table, Text, Tone, View};
use jiff::Timestamp;
use reserve_model::{reservation::Shares, text, usage::Totals};
use serde::Serialize;
use std::io::{self, Write};

const BAR_WIDTH: usize = 24;
/// For each of the [`parts`].
const BAR_MARKS: [char; 4] = ['█', '▒', '·', '?'];
pub(super) const LEGEND: &str =
    "█ used   ▒ borrowed   · idle   ? not watched. Used is what running pods requested.";

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Usage {
    pub observed_at: Timestamp,
    pub reservations: Vec<Totals>,
    pub incomplete: Vec<String>,
}

fn parts(hours: &Shares) -> [f64; 4] {
    [hours.used, hours.borrowed, hours.idle(), hours.unknown]
}

/// Each part ends where the running total does, so that rounding never changes the bar's length.
pub(super) fn bar(hours: &Shares) -> String {
    let whole: f64 = parts(hours).iter().sum();
    let mut so_far = 0.0;
    let mut bar = Vec::new();
    for (part, mark) in parts(hours).into_iter().zip(BAR_MARKS) {
        so_far += part;
        bar.resize((so_far / whole * BAR_WIDTH as f64).round() as usize, mark);
    }
    bar.into_iter().collect()
}

fn figure(hours: f64) -> String {
    if hours >= 100.0 { format!("{hours:.0}") } else { text::decimal(hours) }
}

/// Adds a table for GPUs and one for CPUs, of the reservations that have held any.
pub fn tables(page: &mut Page, all: &[Totals]) {
    page.table(table("GPU HOURS", all, |totals| totals.gpu_hours));
    page.table(table("CPU HOURS", all, |totals| totals.cpu_hours));
    if all.iter().any(|totals| totals.cpu_hours.reserved > 0.0) {
        page.lines([Tone::Faint.of(LEGEND)]);
    }
}

fn table(title: &'static str, all: &[Totals], hours_of: fn(&Totals) -> Shares) -> Table {
    let mut table =
        Table::new(&["RESERVATION", title, "RESERVED", "USED", "BORROWED", "IDLE", "UNKNOWN"]);
    for totals in all {
        let hours = hours_of(totals);
        if hours.reserved > 0.0 {
            let mut cells: Vec<Text> = vec![(&totals.name).into(), bar(&hours).into()];
            cells.extend(figures(&hours));
            table.row(cells);
        }
    }
    table
}

/// The cells for reserved, used, borrowed, idle and unknown.
pub(super) fn figures(hours: &Shares) -> impl Iterator<Item = Text> + use<> {
    let shares = parts(hours).map(|part| share(part, hours.reserved));
    [figure(hours.reserved).into()].into_iter().chain(shares)
}

/// The same without percentages.
pub(super) fn bare_figures(hours: &Shares) -> impl Iterator<Item = Text> + use<> {
    let cell = |part: f64| if part > 0.0 { figure(part).into() } else { Tone::Faint.of("-") };
    [hours.reserved].into_iter().chain(parts(hours)).map(cell)
}

fn share(part: f64, reserved: f64) -> Text {
    let percent = part / reserved * 100.0;
    if percent < 0.05 {
        return Tone::Faint.of("-");
    }
    format!("{} ({percent:.0}%)", figure(part)).into()
}

/// The same in one line.
pub fn summary(totals: &Totals) -> String {
    let listed = |hours: &Shares| {
        text::join(hours.parts().map(|(part, hours)| format!("{} {part}", figure(hours))), ", ")
    };
    let gpus = listed(&totals.gpu_hours);
    let cpus = listed(&totals.cpu_hours);
    format!("{}: {gpus} GPU hours; {cpus} CPU hours", totals.name)
}

/// A cell that a spreadsheet would take for a formula begins with an apostrophe.
pub(super) fn csv_text(text: &str) -> String {
    let text = text::inert(text);
    if text.trim_start().starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']) {
        format!("'{text}")
    } else {
        text
    }
}

/// One row of a CSV file: what it is about, and its hours.
pub(super) struct CsvRow {
    pub cells: Vec<String>,
    pub gpu_hours: Shares,
    pub cpu_hours: Shares,
}

/// `headings` are those of the rows' cells.
pub(super) fn write_csv(
    out: &mut dyn Write,
    mut headings: Vec<String>,
    rows: Vec<CsvRow>,
) -> io::Result<()> {
    // Excel reads a file as UTF-8 only if it has a byte order mark. That trips simpler readers,
    // so a file of plain ASCII gets none.
    if rows.iter().flat_map(|row| &row.cells).any(|cell| !cell.is_ascii()) {
        out.write_all("\u{feff}".as_bytes())?;
    }
    for resource in ["gpu", "cpu"] {
        let parts = Shares::default().parts();
        headings.extend(parts.map(|(part, _)| format!("{resource}_hours_{part}")));
    }
    let mut csv =
        csv::WriterBuilder::new().quote_style(csv::QuoteStyle::NonNumeric).from_writer(out);
    csv.write_record(headings)?;
    for CsvRow { mut cells, gpu_hours, cpu_hours } in rows {
        for shares in [gpu_hours, cpu_hours] {
            cells.extend(shares.parts().map(|(_, hours)| format!("{hours:.6}")));
        }
        csv.write_record(cells)?;
    }
    csv.flush()
}

impl Usage {
    pub fn write_csv(&self, out: &mut dyn Write) -> io::Result<()> {
        let row = |totals: &Totals| CsvRow {
            cells: vec![
                csv_text(&totals.name),
                csv_text(totals.reason.as_deref().unwrap_or_default()),
                csv_text(totals.contact.as_deref().unwrap_or_default()),
            ],
            gpu_hours: totals.gpu_hours,
            cpu_hours: totals.cpu_hours,
        };
        let headings = ["name", "reason", "contact"].map(String::from).into();
        write_csv(out, headings, self.reservations.iter().map(row).collect())
    }
}

impl View for Usage {
    const KIND: &str = "UsageReport";

    fn page(&self, _: bool) -> Page {
        let count = text::count(self.reservations.len(), "reservation");
        let mut page =
            Page::titled(format!("Usage of {count} until {}", text::moment(self.observed_at)));
        tables(&mut page, &self.reservations);
        let unused = self
            .reservations
            .iter()
            .filter(|totals| totals.cpu_hours.reserved + totals.gpu_hours.reserved == 0.0);
        if let Some(names) = text::listed(unused.map(|totals| &totals.name), 10) {
            page.lines([format!("No node has been held yet by {names}.")]);
        }
        page.incomplete(&self.incomplete);
        page
    }
}
