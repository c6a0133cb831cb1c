//! `usage`: for each reservation, a bar and its figures.

use super::{Page, Table, Text, Tone, View};
use jiff::Timestamp;
use reserve_model::{reservation::Shares, text, usage::Totals};
use serde::Serialize;
use std::io::{self, Write};

const BAR: usize = 24;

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

fn bar(hours: &Shares) -> String {
    let (whole, mut sum, mut bar) = (parts(hours).iter().sum::<f64>(), 0.0, Vec::new());
    for (part, mark) in parts(hours).into_iter().zip(['█', '▒', '·', '?']) {
        sum += part;
        bar.resize((sum / whole * BAR as f64).round() as usize, mark);
    }
    bar.into_iter().collect()
}

fn figure(hours: f64) -> String {
    if hours >= 100.0 { format!("{hours:.0}") } else { text::decimal(hours) }
}

/// Adds a table for GPUs and one for CPUs, of the reservations that have held any.
pub fn tables(page: &mut Page, all: &[Totals]) {
    for (title, is_gpu) in [("GPU HOURS", true), ("CPU HOURS", false)] {
        let of = |it: &Totals| if is_gpu { it.gpu_hours } else { it.cpu_hours };
        let mut table =
            Table::new(&["RESERVATION", title, "RESERVED", "USED", "BORROWED", "IDLE", "UNKNOWN"]);
        for (name, hours) in
            all.iter().map(|it| (&it.name, of(it))).filter(|(_, it)| it.reserved > 0.0)
        {
            let share = |part: f64| match part / hours.reserved * 100.0 {
                ..0.05 => Tone::Faint.of("-"),
                percent => format!("{} ({percent:.0}%)", figure(part)).into(),
            };
            let lead: [Text; 3] = [name.into(), bar(&hours).into(), figure(hours.reserved).into()];
            table.row(lead.into_iter().chain(parts(&hours).map(share)));
        }
        page.table(table);
    }
    let legend =
        "█ used   ▒ borrowed   · idle   ? not watched. Used is what running pods requested.";
    page.lines(all.iter().any(|it| it.cpu_hours.reserved > 0.0).then(|| Tone::Faint.of(legend)));
}

/// The same in one line.
pub fn summary(totals: &Totals) -> String {
    let one = |hours: &Shares, what| {
        text::join(hours.parts().map(|(part, hours)| format!("{} {part}", figure(hours))), ", ")
            + what
    };
    format!(
        "{}: {}; {}",
        totals.name,
        one(&totals.gpu_hours, " GPU hours"),
        one(&totals.cpu_hours, " CPU hours")
    )
}

/// A cell that a spreadsheet would take for a formula begins with an apostrophe.
fn cell(text: &str) -> String {
    let text = text::inert(text);
    if text.trim_start().starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']) {
        format!("'{text}")
    } else {
        text
    }
}

impl Usage {
    pub fn write_csv(&self, out: &mut dyn Write) -> io::Result<()> {
        let words = |it: &Totals| {
            [Some(&it.name), it.reason.as_ref(), it.contact.as_ref()]
                .map(|it| cell(it.map_or("", String::as_str)))
        };
        // Excel takes a file for UTF-8 only by this mark, which trips simpler readers that need none.
        if self.reservations.iter().flat_map(words).any(|text| !text.is_ascii()) {
            out.write_all("\u{feff}".as_bytes())?;
        }
        let mut csv =
            csv::WriterBuilder::new().quote_style(csv::QuoteStyle::NonNumeric).from_writer(out);
        let headings = ["gpu", "cpu"]
            .map(|what| Shares::default().parts().map(|(part, _)| format!("{what}_hours_{part}")));
        csv.write_record(
            ["name", "reason", "contact"].map(String::from).into_iter().chain(headings.concat()),
        )?;
        for totals in &self.reservations {
            let figures = [totals.gpu_hours, totals.cpu_hours]
                .map(|it| it.parts().map(|(_, hours)| format!("{hours:.6}")));
            csv.write_record(words(totals).into_iter().chain(figures.concat()))?;
        }
        csv.flush()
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
            .filter(|it| it.cpu_hours.reserved + it.gpu_hours.reserved == 0.0);
        page.lines(
            text::listed(unused.map(|it| &it.name), 10)
                .map(|names| format!("No node has been held yet by {names}.")),
        );
        page.incomplete(&self.incomplete);
        page
    }
}
