//! The column of node names in a spreadsheet's CSV or TSV.

use super::nodes::{List, node_names};
use crate::{Invalid, invalid, k8s::is_dns_name, quoted, text::join};
use csv::StringRecord;

const HEADINGS: [&str; 10] = [
    "name",
    "names",
    "node",
    "nodes",
    "nodename",
    "nodenames",
    "host",
    "hosts",
    "hostname",
    "hostnames",
];
/// Words that show a row to be a header, though they could also name nodes.
const OTHER_HEADINGS: [&str; 10] =
    ["id", "ip", "rack", "role", "status", "gpus", "owner", "notes", "server", "machine"];
/// How far down a header is looked for.
const TOP_ROWS: usize = 50;
const TOP_BYTES: usize = 256 << 10;
/// A row is held whole, at eight bytes a cell.
const MAX_CELLS: usize = 16_000_000;

/// The names in a file: a column of a spreadsheet, or else a list as [`node_names`] reads it.
pub fn node_names_in_file(text: &str) -> Result<Vec<String>, Invalid> {
    let top = &text[..text.floor_char_boundary(TOP_BYTES)];
    let delimiters = match top.trim_start_matches('"').strip_prefix("sep=").map(str::as_bytes) {
        Some([stated, ..]) if stated.is_ascii() => &[*stated][..],
        _ => b",;\t",
    };
    let tops: Vec<Vec<_>> =
        delimiters.iter().map(|d| rows(top, *d).take(TOP_ROWS).collect()).collect();
    // A title such as "Nodes" has one cell, so a header with more is preferred.
    let header = tops
        .iter()
        .flatten()
        .filter(|row| !row.is_comment() && row.cells.iter().any(is_heading))
        .min_by_key(|row| (row.filled() < 2, row.end));
    match header {
        Some(header) if !is_list(text, header) => column(text, header),
        Some(_) => node_names(text),
        None => match tops.iter().find_map(|rows| other_header(rows)) {
            Some(header) => invalid!(
                "no column is headed name, node or hostname in {}: rename the one with the nodes",
                quoted(text[header.start..header.end].trim())
            ),
            None => node_names(text),
        },
    }
}

struct Row {
    cells: StringRecord,
    delimiter: u8,
    start: usize,
    end: usize,
}

impl Row {
    fn filled(&self) -> usize {
        self.cells.iter().filter(|cell| !cell.trim().is_empty()).count()
    }

    /// A lone `#` heads a column of row numbers.
    fn is_comment(&self) -> bool {
        self.cells.get(0).map(str::trim).is_some_and(|first| first.starts_with('#') && first != "#")
    }

    /// Whether it starts as kubectl's tables do, whose first column is read whatever follows.
    fn is_kubectls(&self) -> bool {
        let mut cells = self.cells.iter().map(bare);
        let (first, second) = (cells.next().unwrap_or_default(), cells.next().unwrap_or_default());
        matches!(first, "NAME" | "NODE")
            || first.eq_ignore_ascii_case("name") && second.eq_ignore_ascii_case("status")
    }
}

fn rows(text: &str, delimiter: u8) -> impl Iterator<Item = Row> {
    let mut reader = csv::ReaderBuilder::new()
        .delimiter(delimiter)
        .has_headers(false)
        .flexible(true)
        .from_reader(text.as_bytes());
    let mut cells = StringRecord::new();
    let next = move || loop {
        let start = reader.position().byte() as usize;
        // Text in memory, with rows of any width, gives no error.
        reader.read_record(&mut cells).ok().filter(|more| *more)?;
        if !cells.as_slice().trim().is_empty() {
            let end = reader.position().byte() as usize;
            return Some(Row { cells: std::mem::take(&mut cells), delimiter, start, end });
        }
    };
    std::iter::from_fn(next)
}

fn bare(cell: &str) -> &str {
    cell.trim().trim_matches(['"', '\''])
}

fn is_heading(cell: &str) -> bool {
    let letters = bare(cell).chars().filter(|c| !c.is_whitespace() && !matches!(c, '_' | '-'));
    HEADINGS
        .iter()
        .any(|heading| letters.clone().map(|c| c.to_ascii_lowercase()).eq(heading.chars()))
}

fn is_title(cell: &str) -> bool {
    OTHER_HEADINGS.iter().any(|word| cell.eq_ignore_ascii_case(word))
        || cell.starts_with(char::is_uppercase) && cell.contains(char::is_lowercase)
}

fn has_digit(text: &str) -> bool {
    text.contains(|c: char| c.is_ascii_digit())
}

/// Whether `header` is only a line of a plain list, whose earlier lines must not pass for a title.
fn is_list(text: &str, header: &Row) -> bool {
    let above = &text[..header.start];
    let names = |text| node_names(text).unwrap_or_default();
    let is_host = |name: &String| name.starts_with(char::is_alphabetic) && has_digit(name);
    let hosts =
        |text| Some(names(text)).is_some_and(|all| !all.is_empty() && all.iter().all(is_host));
    let (single, untitled) = (header.cells.len() == 1, || node_names(above) == Ok(Vec::new()));
    hosts(above)
        || hosts(&text[..header.end])
        || text[header.end..].trim().is_empty() && !header.cells.iter().any(|cell| is_title(cell) && !is_heading(cell))
        || header.cells.iter().any(|cell| is_dns_name(cell) && has_digit(cell) && cell.contains('-'))
        || single && !text[..header.end].contains(char::is_uppercase) && !names(above).is_empty()
        // To a list, the comma of an unquoted wrk-[1,3] parts no cells.
        || header.is_kubectls() && (single || text.contains('[') && !text.contains('"')) && untitled()
}

/// A row of words over a row of data, which is not likely to be a list of names.
fn other_header(rows: &[Row]) -> Option<&Row> {
    let mut wide = rows.iter().filter(|row| !row.is_comment() && row.filled() > 1);
    let (header, data) = (wide.next()?, wide.next()?);
    let fits = header.cells.len() == data.cells.len()
        && !header.cells.as_slice().starts_with("NAME ")
        && !has_digit(header.cells.as_slice())
        && has_digit(data.cells.as_slice())
        && header.cells.iter().map(bare).any(is_title);
    fits.then_some(header)
}

fn column(text: &str, header: &Row) -> Result<Vec<String>, Invalid> {
    let fitting: Vec<_> =
        header.cells.iter().enumerate().filter(|(_, cell)| is_heading(cell)).collect();
    let index = match fitting[..] {
        [(index, _)] => index,
        _ if header.is_kubectls() => 0,
        _ => invalid!(
            "several columns could hold the nodes ({}): rename all but one",
            join(fitting.iter().take(5).map(|(_, cell)| quoted(cell)), ", ")
        ),
    };
    if text.bytes().filter(|byte| *byte == header.delimiter).count() > MAX_CELLS {
        invalid!("the table has more than {MAX_CELLS} cells: save only the column of nodes");
    }
    let (body, mut list) = (&text[header.end..], List::default());
    for row in rows(body, header.delimiter) {
        let written = body[row.start..row.end].trim();
        let fault = |why: &str| Invalid(format!("in the row {}: {why}", quoted(written)));
        if row.end == body.len() && written.contains('\n') && written.matches('"').count() % 2 == 1
        {
            if header.is_kubectls() {
                return node_names(text);
            }
            return Err(fault("a quote is never closed: close it"));
        }
        let cell = match row.cells.get(index) {
            _ if header.cells.len() == 1 => written,
            _ if row.is_comment() && (index == 0 || row.cells.len() != header.cells.len()) => {
                continue;
            }
            Some(_) if row.is_comment() => {
                return Err(fault("it may be a comment or a node: remove the row, or its #"));
            }
            Some(cell) => cell,
            None => return Err(fault("it ends before the column of nodes: complete or remove it")),
        };
        // Files that were joined have a header each.
        if !is_heading(cell) {
            // Spaces may stand in for tabs, in a table that was edited by hand.
            list.table = (header.delimiter == b'\t' && header.is_kubectls()).then_some(false);
            list.read(cell).map_err(|why| fault(&why.0))?;
        }
    }
    Ok(list.names)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_column_of_nodes_is_read_however_a_spreadsheet_was_saved() {
        for text in [
            "name,rack\nwrk-1,r1\nwrk-2,r2\n",
            "Rack;Node Name\r\nr1;wrk-1\r\n;\r\n\r\nr2;WRK-2\r\n",
            "Rack\tGPUs\tHOSTNAME\nr 1\t8\twrk-1\nr 2\t\twrk-2",
            "Notes,node_name\n\"old, slow\nsee wrk-9\",wrk-1\n\"a \"\"b\"\"\",\"wrk-2\"\n",
            "NAME,NOTES\nwrk-1,\"see\nwrk-9\"\nwrk-2,\n",
            "NAME,NOTES\nwrk-1,\n,spare\nwrk-2,\n",
            "Nodes,,\nQ3 maintenance,,\n,,\nRack,Host,Role\nr1,wrk-1,node\nr2,wrk-2,node\n",
            "GPU inventory\nNAME,ROLE\nwrk-1,gpu\nwrk-2,gpu",
            "sep=;\nSize, GB;Node\n1,5;wrk-1\n2,5;wrk-2",
            "sep=|\nrack|node\nr1|wrk-1\nr2|wrk-2",
            "#,Hostname\n1,wrk-1\n# spare\n#,Hostname\n2,wrk-2",
            ",name,role\n0,wrk-1,node\n1,wrk-2,node",
            "Our GPUs\n\nHostname\nwrk-1\nwrk-2",
            "rack, node\nr1, \"wrk-[1-2]\"",
            "rack,node\rr1,wrk-1\rr2,wrk-2\r",
        ] {
            assert_eq!(node_names_in_file(text).expect(text), ["wrk-1", "wrk-2"], "{text}");
        }
    }

    #[test]
    fn a_header_alone_names_no_node() {
        assert_eq!(node_names_in_file("rack,hostname\n"), Ok(Vec::new()));
    }

    #[test]
    fn a_list_is_not_taken_for_a_spreadsheet() {
        for (text, names) in [
            ("wrk-1\nnode\nwrk-2", "wrk-1 node wrk-2"),
            ("alpha\nhost\nbeta", "alpha host beta"),
            ("node,wrk-1", "node wrk-1"),
            ("node", "node"),
            ("Host,wrk1", "host wrk1"),
            ("host,wrk-1\nwrk-2,wrk-3", "host wrk-1 wrk-2 wrk-3"),
            ("alpha,beta\ngpu1,gpu2", "alpha beta gpu1 gpu2"),
            ("# rack,name\nwrk-1,wrk-2", "wrk-1 wrk-2"),
            ("wrk-1\nNAME,ROLE\nwrk-2,gpu", "wrk-1 wrk-2"),
            ("NAME,HOSTNAME\nwrk-1,other", "wrk-1"),
            ("NAME,ROLE\nwrk-[1,3],gpu", "wrk-1 wrk-3"),
            ("NAME,ROLE\nwrk-1,\"gpu\nwrk-2,gpu", "wrk-1 wrk-2"),
            ("NAME\tROLE\nwrk-1   gpu", "wrk-1"),
            ("NAME ROLES\nwrk-1 etcd,node,gpu\nwrk-2 a,b,c", "wrk-1 wrk-2"),
        ] {
            assert_eq!(node_names_in_file(text).expect(text).join(" "), names, "{text}");
        }
    }

    #[test]
    fn a_spreadsheet_that_leaves_doubt_says_why() {
        for (text, why) in [
            ("Asset,Place\nwrk-1,r1", "no column is headed name, node or hostname"),
            ("Title\nserver;rack\nwrk-1;r1", "no column is headed name, node or hostname"),
            (
                "Name,Hostname\nAda,wrk-1",
                r#"several columns could hold the nodes ("Name", "Hostname")"#,
            ),
            ("rack,node\nr1,wrk_1", r#"in the row "r1,wrk_1": "wrk_1" is not a node name"#),
            ("rack,node\nr1,wrk-1\nwrk-2", "ends before the column"),
            ("rack,node\n#1,wrk-1", "may be a comment"),
            ("node,notes\nwrk-1,\"old\nwrk-2,new\n", "never closed"),
        ] {
            assert!(node_names_in_file(text).unwrap_err().0.contains(why), "{text}");
        }
    }
}
