//! `calendar`: a timeline with a row for each reservation, then the windows one by one.

use super::{Page, Table, Text, Tone, View, figure};
use jiff::{Timestamp, ToSpan, Zoned, civil::Weekday, tz::TimeZone};
use reserve_model::{
    reservation::{Mode, later},
    status::calendar::{Booked, Calendar},
    text,
};
use serde::Serialize;

const COLUMNS: usize = 75;
const LABEL: usize = 20;
const MOST_ROWS: usize = 20;
const MOST_WINDOWS: usize = 30;

#[derive(Serialize)]
pub struct Timeline {
    #[serde(flatten)]
    pub calendar: Calendar,
    #[serde(skip)]
    pub zone: TimeZone,
}

/// One character's worth of time, or the gap between two days.
type Cell = Option<(Timestamp, Timestamp)>;

impl Timeline {
    /// The cells, and the line of dates over them. They begin and end with local days.
    fn grid(&self) -> (Vec<Cell>, String) {
        let first = self.calendar.start.to_zoned(self.zone.clone()).date();
        let midnights =
            first.series(1.day()).filter_map(|day| day.to_zoned(self.zone.clone()).ok());
        let mut days: Vec<Zoned> = Vec::new();
        for midnight in midnights {
            if days.last().is_some_and(|last| last.timestamp() >= self.calendar.end) {
                break;
            }
            days.push(midnight);
        }
        let count = days.len() - 1;
        let (width, step) = ((COLUMNS / count).clamp(1, 25), count.div_ceil(COLUMNS));
        let parts = if width >= 5 { width - 1 } else { width } as i32;
        let (mut cells, mut dates) = (Vec::new(), String::new());
        for index in (0..count).step_by(step) {
            let (day, next) = (&days[index], &days[(index + step).min(count)]);
            let date = match width {
                5..7 => Some(format!("{:.2}{:02}", day.strftime("%a").to_string(), day.day())),
                7.. => Some(day.strftime("%a %d").to_string()),
                _ => (step > 1 || index == 0 || day.weekday() == Weekday::Monday)
                    .then(|| day.strftime("%b %d").to_string()),
            };
            if let Some(date) = date
                .filter(|it| dates.len() < cells.len().max(1) && cells.len() + it.len() <= COLUMNS)
            {
                dates = format!("{dates:0$}{date}", cells.len());
            }
            let at = |part| later(day.timestamp(), next.duration_since(day) * part / parts);
            cells.extend((0..parts).map(|part| Some((at(part), at(part + 1)))));
            cells.extend((width >= 5).then_some(None));
        }
        (cells, dates)
    }

    fn chart(&self, wide: bool) -> Vec<Text> {
        let (calendar, (cells, dates)) = (&self.calendar, self.grid());
        let row = |label: &str, mark: &dyn Fn(Timestamp, Timestamp) -> char| {
            let shown = cells.iter().map(|cell| {
                cell.map(|(from, until)| (from.max(calendar.start), until.min(calendar.end)))
            });
            let marks: String = shown
                .map(|cell| {
                    cell.filter(|(from, until)| from < until)
                        .map_or(' ', |(from, until)| mark(from, until))
                })
                .collect();
            let label = if label.len() > LABEL {
                format!("{label:.0$}…", LABEL - 1)
            } else {
                label.into()
            };
            format!("{label:LABEL$}  {}", marks.trim_end())
        };
        let mut rows: Vec<(&str, Vec<&Booked>)> = Vec::new();
        for window in &calendar.windows {
            match rows.iter_mut().find(|(name, _)| *name == window.reservation) {
                Some((_, own)) => own.push(window),
                None => rows.push((&window.reservation, vec![window])),
            }
        }
        let mut lines = vec![Tone::Faint.of(format!("{:LABEL$}  {dates}", ""))];
        let hidden =
            rows.drain(if wide { rows.len() } else { rows.len().min(MOST_ROWS) }..).count();
        for (name, own) in rows {
            let (tone, open) = if own[0].mode == Mode::Closed {
                (Tone::Warn, '▒')
            } else {
                (Tone::Plain, '█')
            };
            let mark = |from, until| match own.iter().find(|it| it.end.is_none_or(|end| from < end))
            {
                Some(window) if window.start < until => open,
                Some(window) if window.hold_from < until => '░',
                _ => '·',
            };
            lines.push(tone.of(row(name, &mark)));
        }
        lines.extend(
            text::counted(hidden, "more reservation").map(|it| Tone::Faint.of(format!("and {it}"))),
        );
        let (total, by_gpus) = (calendar.total, calendar.total.gpus > 0);
        let level = |from, until| {
            let (nodes, gpus) = calendar.least_free(from, until).unwrap_or_default();
            let (free, all) =
                if by_gpus { (gpus, total.gpus) } else { (nodes as i64, total.nodes as i64) };
            let bars = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
            if free <= 0 { '0' } else { bars[(free as f64 * 7.0 / all as f64) as usize] }
        };
        lines.push(Tone::Good.of(row(if by_gpus { "free GPUs" } else { "free nodes" }, &level)));
        lines.push(Tone::Faint.of(
            "█ booked   ▒ closed   ░ held ahead   free: the least in each step, from 0 to all",
        ));
        lines
    }

    fn when(&self, window: &Booked) -> String {
        let start = window.start.to_zoned(self.zone.clone());
        let end = window.end.map(|end| end.to_zoned(self.zone.clone()));
        match end.map(|end| (end.date() == start.date() && end.offset() == start.offset(), end)) {
            None => format!("{} on", start.strftime("%a %b %d %R %Z")),
            Some((true, end)) => {
                format!("{}-{}", start.strftime("%a %b %d %R"), end.strftime("%R %Z"))
            }
            Some((false, end)) => {
                format!("{} to {}", start.strftime("%a %b %d %R"), end.strftime("%a %b %d %R %Z"))
            }
        }
    }
}

fn size(nodes: usize, gpus: i64, has_gpus: bool) -> String {
    text::count(nodes, "node")
        + &if has_gpus { format!(", {}", text::count(gpus as usize, "GPU")) } else { String::new() }
}

impl View for Timeline {
    const KIND: &str = "CalendarReport";

    fn page(&self, wide: bool) -> Page {
        let Calendar { start, end, windows, total, .. } = &self.calendar;
        let [from, until] =
            [start, end].map(|time| time.to_zoned(self.zone.clone()).strftime("%a %F").to_string());
        let (count, all) =
            (text::count(windows.len(), "window"), size(total.nodes, total.gpus, total.gpus > 0));
        let mut page = Page::titled(format!(
            "{from} to {until} ({}): {count} on {all}",
            self.zone.iana_name().unwrap_or("local time")
        ));
        page.chart(self.chart(wide));
        let (mut table, shown) = (
            Table::new(&["WHEN", "RESERVATION", "GPUS", "LEFT FREE", "NODES"]),
            if wide { usize::MAX } else { MOST_WINDOWS },
        );
        for window in windows.iter().take(shown) {
            let free = self.calendar.least_free(window.start, window.end.unwrap_or(*end));
            let free = free.map(|(nodes, gpus)| {
                if total.gpus > 0 {
                    text::count(gpus as usize, "GPU")
                } else {
                    text::count(nodes, "node")
                }
            });
            let name = if window.mode == Mode::Closed {
                Tone::Warn.of(format!("{} (closed)", window.reservation))
            } else {
                (&window.reservation).into()
            };
            let few = wide || window.nodes.iter().map(|name| name.len() + 2).sum::<usize>() <= 18;
            let nodes = if few && !window.nodes.is_empty() {
                window.nodes.join(", ")
            } else {
                text::count(window.nodes.len(), "node")
            };
            table.row([
                self.when(window).into(),
                name,
                figure(window.gpus),
                free.unwrap_or_default().into(),
                nodes.into(),
            ]);
        }
        page.table(table);
        let more = text::counted(windows.len().saturating_sub(shown), "more window");
        page.lines(more.map(|more| Tone::Faint.of(format!("And {more}; -o wide lists them."))));
        page.incomplete(&self.calendar.incomplete);
        page
    }
}
