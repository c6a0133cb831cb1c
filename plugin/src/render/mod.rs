//! Results, and how they are printed. Nothing here can reach a cluster.

pub mod blockers;
pub mod booking;
pub mod calendar;
pub mod change;
mod chart;
mod columns;
pub mod doctor;
pub mod drain;
pub mod explain;
pub mod handover;
pub mod ledger;
mod markdown;
pub mod notices;
pub mod offers;
mod page;
mod phrases;
pub mod rank;
#[cfg(test)]
mod snapshots;
pub mod status;
pub mod terminal;
pub mod usage;
pub mod verify;
pub mod zone;

pub use page::{Page, Table, Text, Tone, shell_flags, shell_word};

use anyhow::Result;
use reserve_model::text::{is_hazard, listed};
use serde::Serialize;
use std::io::{self, Write};

/// Of every result. Fields and the values of kinds and states may be added within a version.
const API_VERSION: &str = "cli.nodereserve.dev/v1";

#[derive(Debug, Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Format {
    Text,
    Wide,
    Json,
    Yaml,
    Markdown,
    Name,
}

impl Format {
    pub fn is_data(self) -> bool {
        matches!(self, Self::Json | Self::Yaml)
    }
}

/// A command's result. Its serialised form carries all that its page shows.
pub trait View: Serialize {
    const KIND: &str;

    /// `wide` folds nothing.
    fn page(&self, wide: bool) -> Page;

    /// What `-o markdown` prints.
    fn ticket(&self) -> Page {
        self.page(false)
    }

    /// What `-o name` prints.
    fn names(&self) -> Vec<String> {
        Vec::new()
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Typed<'a, V> {
    api_version: &'static str,
    kind: &'static str,
    #[serde(flatten)]
    view: &'a V,
}

pub fn emit<V: View>(format: Format, view: &V) -> Result<()> {
    match format {
        Format::Json | Format::Yaml => {
            data(format, &Typed { api_version: API_VERSION, kind: V::KIND, view })
        }
        Format::Text | Format::Wide => {
            terminal::print(&columns::render(&view.page(format == Format::Wide)))
        }
        Format::Markdown => terminal::print(&markdown::render(&view.ticket())),
        Format::Name => {
            // A saved file can hold any name, and these go into commands.
            let lines: String = view.names().iter().map(|name| shell_word(name) + "\n").collect();
            terminal::print(&lines)
        }
    }
}

/// Prints an object as a YAML document that stays one when it is joined to others.
pub fn document(object: &impl Serialize) -> Result<()> {
    terminal::print("---\n")?;
    data(Format::Yaml, object)
}

/// Prints any value as JSON or YAML.
pub fn data(format: Format, value: &impl Serialize) -> Result<()> {
    terminal::write(|out| match format {
        Format::Yaml => out.write_all(yaml(value)?.as_bytes()),
        _ => write_json(out, value),
    })
}

fn write_json(out: &mut dyn Write, value: &impl Serialize) -> io::Result<()> {
    serde_json::to_writer_pretty(Escaping(&mut *out), value)?;
    out.write_all(b"\n")
}

fn yaml(value: &impl Serialize) -> io::Result<String> {
    let text = serde_saphyr::to_string(value).map_err(io::Error::other)?;
    if !text.chars().any(|c| c != '\n' && is_hazard(c)) {
        return Ok(text);
    }
    // YAML reads an escape only between double quotes. JSON is YAML too, and quotes everything.
    let mut json = Vec::new();
    write_json(&mut json, value)?;
    Ok(String::from_utf8_lossy(&json).into_owned())
}

/// JSON leaves DEL, C1 controls and direction overrides as they are, and a terminal would obey them.
struct Escaping<W>(W);

const DEL: u8 = 0x7f;

impl<W: Write> Write for Escaping<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if bytes.iter().all(|byte| *byte < DEL) {
            self.0.write_all(bytes)?;
            return Ok(bytes.len());
        }
        // serde_json never splits a character between two writes, so nothing is lost here.
        for c in String::from_utf8_lossy(bytes).chars() {
            if c >= char::from(DEL) && is_hazard(c) {
                write!(self.0, "\\u{:04x}", u32::from(c))?;
            } else {
                write!(self.0, "{c}")?;
            }
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

fn node_names<'a>(names: impl Iterator<Item = &'a String>) -> Vec<String> {
    names.map(|name| format!("node/{name}")).collect()
}

/// A figure in a table, where a dash is easier to skim past than a zero.
fn figure<T: ToString + Default + PartialEq>(value: T) -> Text {
    if value == T::default() { Tone::Faint.of("-") } else { value.to_string().into() }
}

/// `2 held, 1 missing`, in the order in which the words first come. With no words, `none`.
fn tally<'a>(words: impl IntoIterator<Item = &'a str>, none: &str) -> String {
    let mut counts: Vec<(&str, usize)> = Vec::new();
    for word in words {
        match counts.iter_mut().find(|(seen, _)| *seen == word) {
            Some((_, count)) => *count += 1,
            None => counts.push((word, 1)),
        }
    }
    let counts = counts.iter().map(|(word, count)| format!("{count} {word}"));
    listed(counts, usize::MAX).unwrap_or(none.into())
}
