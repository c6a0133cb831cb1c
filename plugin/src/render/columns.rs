//! A page for a terminal, in 100 columns.

use super::page::{Block, Page, Table, Text, Tone};
use anstyle::{AnsiColor, Style};
use unicode_width::UnicodeWidthStr;

pub const WIDTH: usize = 100;
const GAP: usize = 2;
const INDENT: usize = 4;
/// With less room than this, a last column that does not fit goes under its row.
const NARROWEST: usize = 28;

pub fn paint(tone: Tone, text: &str) -> String {
    let style = match tone {
        _ if text.is_empty() => Style::new(),
        Tone::Plain => Style::new(),
        Tone::Strong => Style::new().bold(),
        Tone::Faint => Style::new().dimmed(),
        Tone::Good => AnsiColor::Green.on_default(),
        Tone::Warn => AnsiColor::Yellow.on_default(),
        Tone::Bad => AnsiColor::Red.on_default(),
    };
    format!("{style}{text}{style:#}")
}

/// Breaks at spaces only, so that a name stays whole unless it is longer than a line.
pub fn wrap(text: &str, width: usize) -> Vec<String> {
    let options =
        textwrap::Options::new(width).word_splitter(textwrap::WordSplitter::NoHyphenation);
    textwrap::wrap(text, options).into_iter().map(Into::into).collect()
}

fn indented(out: &mut Vec<String>, first: &str, text: &Text) {
    for (number, line) in wrap(&text.content, WIDTH - first.len()).iter().enumerate() {
        out.push(format!(
            "{:width$}{}",
            if number == 0 { first } else { "" },
            paint(text.tone, line),
            width = first.len()
        ));
    }
}

pub fn render(page: &Page) -> String {
    let mut out = Vec::new();
    for (index, block) in page.0.iter().enumerate() {
        let previous = index.checked_sub(1).map(|before| &page.0[before]);
        if !matches!(
            (previous, block),
            (None, _) | (_, Block::Items(_)) | (Some(Block::Heading(_)), Block::Lines(_))
        ) {
            out.push(String::new());
        }
        match block {
            Block::Heading(text) => indented(&mut out, "", text),
            Block::Lines(lines) => lines.iter().for_each(|line| indented(&mut out, "", line)),
            Block::Items(items) => items.iter().for_each(|item| indented(&mut out, "  - ", item)),
            Block::Chart(lines) => out.extend(lines.iter().map(|it| paint(it.tone, &it.content))),
            Block::Table(rows) => table(&mut out, rows),
            Block::Command(label, command) => {
                // A long command is continued as a shell would take it, and no word is broken.
                let options = textwrap::Options::new(WIDTH - label.len() - 4)
                    .break_words(false)
                    .word_splitter(textwrap::WordSplitter::NoHyphenation);
                let lines: Vec<_> = textwrap::wrap(command, options)
                    .iter()
                    .map(|line| paint(Tone::Strong, line))
                    .collect();
                out.push(format!(
                    "{label}: {}",
                    lines.join(&format!(" \\\n{:1$}", "", label.len() + 2))
                ));
            }
        }
    }
    out.iter().map(|line| format!("{}\n", line.trim_end())).collect()
}

fn table(out: &mut Vec<String>, table: &Table) {
    let headers: Vec<_> = table.headers.iter().map(|header| Tone::Faint.of(header)).collect();
    let natural = |column: usize| {
        table
            .rows
            .iter()
            .map(|row| &row.cells)
            .chain([&headers])
            .map(|cells| cells[column].content.width())
            .max()
            .unwrap_or(0)
    };
    let mut widths: Vec<_> = (0..headers.len()).map(natural).collect();
    let last = widths.len() - 1;
    let start_of_last =
        |widths: &[usize]| widths[..last].iter().map(|width| width + GAP).sum::<usize>();
    let reserved = if widths[last] <= 10 { widths[last] } else { 0 };
    while start_of_last(&widths) + reserved > WIDTH {
        widths[..last].iter_mut().max().into_iter().for_each(|widest| *widest -= 1);
    }
    let room = WIDTH - start_of_last(&widths);
    let fits_beside = |text: &Text| {
        text.content.width() <= room
            || (room >= NARROWEST && text.content.split(' ').all(|word| word.width() <= room))
    };
    widths[last] = room.max(1);

    let line = |out: &mut Vec<String>, cells: &[Text]| {
        let (beside, under) =
            cells.split_at(if fits_beside(&cells[last]) { last + 1 } else { last });
        let wrapped: Vec<_> =
            beside.iter().zip(&widths).map(|(cell, width)| wrap(&cell.content, *width)).collect();
        for number in 0..wrapped.iter().map(Vec::len).max().unwrap_or(0) {
            let part = |((lines, cell), width): ((&Vec<String>, &Text), &usize)| {
                let text = lines.get(number).map_or("", String::as_str);
                paint(cell.tone, text) + &" ".repeat((width + GAP).saturating_sub(text.width()))
            };
            out.push(wrapped.iter().zip(beside).zip(&widths).map(part).collect());
        }
        under.iter().for_each(|cell| indented(out, &" ".repeat(INDENT), cell));
    };
    line(out, &headers);
    for row in &table.rows {
        line(out, &row.cells);
        row.notes.iter().for_each(|note| indented(out, &" ".repeat(INDENT), note));
    }
}
