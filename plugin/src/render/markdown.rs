//! A page for a ticket. Text from the cluster cannot format, link, embed or mention.

use super::page::{Block, Page, Row, Table, Text};
use reserve_model::text::join;

fn escape(text: &Text) -> String {
    let word = |word: &str| {
        // A backslash does not stop a tracker from linking these or paging someone; a code span does.
        let numbered =
            word.split('#').skip(1).any(|rest| rest.starts_with(|c: char| c.is_ascii_digit()));
        let links = word.contains('@') || word.contains("://") || word.contains("www.") || numbered;
        let bare = word.trim_start_matches('(').trim_end_matches([',', ';', '.', ')']);
        let escaped = |part: &str| {
            part.chars()
                .flat_map(|c| r"\`*_[]<>|~&#$@".contains(c).then_some('\\').into_iter().chain([c]))
                .collect::<String>()
        };
        match word.split_once(bare) {
            Some((before, after)) if links && !bare.contains(['`', '|', '\\', '<', '[', ']']) => {
                format!("{before}`{bare}`{after}")
            }
            _ if links => escaped(word).replace("://", r"\://").replace("www.", r"www\."),
            _ => escaped(word),
        }
    };
    join(text.content.trim().split(' ').map(word), " ")
}

/// At the start of a line, some more characters would begin a block.
fn paragraph(text: &Text) -> String {
    let line = escape(text);
    let digits = line.len() - line.trim_start_matches(|c: char| c.is_ascii_digit()).len();
    let starts_block = if digits == 0 {
        line.starts_with(['-', '+', '='])
    } else {
        line[digits..].starts_with(['.', ')'])
    };
    if starts_block { format!("{}\\{}", &line[..digits], &line[digits..]) } else { line }
}

pub fn render(page: &Page) -> String {
    let block = |block: &Block| match block {
        Block::Heading(text) => format!("### {}", escape(text)),
        Block::Lines(lines) => join(lines.iter().map(paragraph), "\n\n"),
        Block::Items(items) => {
            join(items.iter().map(|item| format!("- {}", paragraph(item))), "\n")
        }
        Block::Table(table) if table.rows.iter().all(|row| row.done.is_some()) => {
            join(table.rows.iter().map(checkbox), "\n")
        }
        Block::Table(table) => grid(table),
        Block::Chart(lines) => format!(
            "```text\n{}\n```",
            join(lines.iter().map(|it| it.content.replace('`', "'")), "\n")
        ),
        Block::Command(label, command) => format!("{label}:\n\n```sh\n{command}\n```"),
    };
    join(page.0.iter().map(block), "\n\n") + "\n"
}

fn checkbox(row: &Row) -> String {
    let rest = join(
        row.cells[1..]
            .iter()
            .filter(|cell| !["", "-"].contains(&cell.content.as_str()))
            .map(escape),
        "; ",
    );
    let notes = row.notes.iter().map(|note| format!("\n  - {}", paragraph(note)));
    format!(
        "- [{}] **{}**: {rest}{}",
        if row.done == Some(true) { "x" } else { " " },
        escape(&row.cells[0]),
        join(notes, "")
    )
}

fn grid(table: &Table) -> String {
    let has_notes = table.rows.iter().any(|row| !row.notes.is_empty());
    let line = |cells: Vec<String>| format!("| {} |", cells.join(" | "));
    let headers: Vec<String> = table
        .headers
        .iter()
        .chain(has_notes.then_some(&"DETAILS"))
        .map(|header| header.to_string())
        .collect();
    let rows = table.rows.iter().map(|row| {
        line(
            row.cells
                .iter()
                .map(escape)
                .chain(has_notes.then(|| join(row.notes.iter().map(escape), "; ")))
                .collect(),
        )
    });
    join(
        [line(headers.clone()), line(vec!["---".into(); headers.len()])].into_iter().chain(rows),
        "\n",
    )
}
