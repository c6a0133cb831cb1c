//! What a result shows, apart from whether it goes to a terminal or into Markdown.

use reserve_model::text::inert;

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Tone {
    #[default]
    Plain,
    Strong,
    Faint,
    Good,
    Warn,
    Bad,
}

/// Text that is safe to show: the only way to make one strips it of control characters.
#[derive(Debug, Clone, Default)]
pub struct Text {
    pub(super) tone: Tone,
    pub(super) content: String,
}

impl Tone {
    pub fn of(self, text: impl AsRef<str>) -> Text {
        Text { tone: self, content: inert(text.as_ref()) }
    }
}

impl<S: AsRef<str>> From<S> for Text {
    fn from(text: S) -> Self {
        Tone::Plain.of(text)
    }
}

#[derive(Debug, Default)]
pub struct Table {
    pub(super) headers: Vec<&'static str>,
    pub(super) rows: Vec<Row>,
}

#[derive(Debug, Default)]
pub struct Row {
    pub(super) cells: Vec<Text>,
    pub(super) notes: Vec<Text>,
    /// Set in every row of a checklist, which Markdown shows as boxes to tick.
    pub(super) done: Option<bool>,
}

impl Table {
    pub fn new(headers: &[&'static str]) -> Self {
        Self { headers: headers.to_vec(), rows: Vec::new() }
    }

    pub fn row(&mut self, cells: impl IntoIterator<Item = Text>) -> &mut Row {
        self.rows.push_mut(Row { cells: cells.into_iter().collect(), ..Row::default() })
    }
}

impl Row {
    /// Adds lines under the row. Empty ones are left out.
    pub fn notes<T: Into<Text>>(&mut self, notes: impl IntoIterator<Item = T>) -> &mut Self {
        self.notes.extend(
            notes.into_iter().map(Into::into).filter(|note: &Text| !note.content.is_empty()),
        );
        self
    }

    pub fn done(&mut self, done: bool) -> &mut Self {
        self.done = Some(done);
        self
    }
}

#[derive(Debug)]
pub(super) enum Block {
    Heading(Text),
    Lines(Vec<Text>),
    Items(Vec<Text>),
    Table(Table),
    /// Lines that are drawn to fit, and must be shown as they are.
    Chart(Vec<Text>),
    /// A label and a command to copy.
    Command(&'static str, String),
}

/// Blocks, with space between them.
#[derive(Debug, Default)]
pub struct Page(pub(super) Vec<Block>);

fn texts<T: Into<Text>>(items: impl IntoIterator<Item = T>) -> Option<Vec<Text>> {
    Some(items.into_iter().map(Into::into).collect::<Vec<_>>()).filter(|items| !items.is_empty())
}

impl Page {
    pub fn titled(text: impl AsRef<str>) -> Self {
        Self(vec![Block::Heading(Tone::Strong.of(text))])
    }

    /// Accounts for the nodes that got no row.
    pub fn folded_nodes(&mut self, hidden: usize) {
        let more = reserve_model::text::counted(hidden, "node");
        self.lines(
            more.map(|nodes| Tone::Faint.of(format!("And {nodes} more; -o wide lists them."))),
        );
    }

    pub fn heading(&mut self, text: impl AsRef<str>) {
        self.0.push(Block::Heading(Tone::Strong.of(text)));
    }

    pub fn lines<T: Into<Text>>(&mut self, lines: impl IntoIterator<Item = T>) {
        self.0.extend(texts(lines).map(Block::Lines));
    }

    /// A list under a title. With no items, nothing.
    pub fn list<T: Into<Text>>(
        &mut self,
        title: impl Into<Text>,
        items: impl IntoIterator<Item = T>,
    ) {
        if let Some(items) = texts(items) {
            self.0.extend([Block::Lines(vec![title.into()]), Block::Items(items)]);
        }
    }

    pub fn chart(&mut self, lines: Vec<Text>) {
        self.0.extend((!lines.is_empty()).then_some(Block::Chart(lines)));
    }

    pub fn table(&mut self, table: Table) {
        self.0.extend((!table.rows.is_empty()).then_some(Block::Table(table)));
    }

    /// What could not be read. It comes after the partial answer.
    pub fn incomplete(&mut self, unread: &[String]) {
        self.list(Tone::Warn.of("Incomplete. Could not read:"), unread);
    }

    /// The kinds that a saved file did not have.
    pub fn left_out(&mut self, kinds: &[&str]) {
        let note = format!(
            "The file has no {}, so findings that need them are left out.",
            kinds.join(", ")
        );
        self.lines((!kinds.is_empty()).then(|| Tone::Warn.of(note)));
    }

    pub fn next(&mut self, command: &Option<String>) {
        self.0.extend(command.as_ref().map(|command| Block::Command("Next", inert(command))));
    }
}

/// `word`, quoted if a shell would make anything else of it.
pub fn shell_word(word: &str) -> String {
    let plain = !word.is_empty()
        && word.bytes().all(|b| b.is_ascii_alphanumeric() || b"-_./,=:@".contains(&b));
    if plain { word.into() } else { format!("'{}'", inert(word).replace('\'', r"'\''")) }
}

/// The flags that have a value, each after a space.
pub fn shell_flags<'a>(flags: impl IntoIterator<Item = (&'a str, Option<&'a String>)>) -> String {
    let given =
        |(flag, value): (_, Option<&String>)| Some(format!(" {flag} {}", shell_word(value?)));
    flags.into_iter().filter_map(given).collect()
}
