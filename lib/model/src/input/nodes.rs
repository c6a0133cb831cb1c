//! Lists of node names, and the name of a reservation.

use crate::{
    Invalid, invalid,
    k8s::{is_dns_label, is_dns_name},
    quoted,
    reservation::MAX_NODES,
};
use std::collections::HashSet;

/// The longest name that a node can have.
const MAX_NAME_BYTES: usize = 253;
const MAX_PATTERN_BYTES: usize = 4096;
/// Counting repeats, so that a list of the same range again and again is not expanded for ever.
const MAX_EXPANDED: usize = 20 * MAX_NODES;

/// What follows the name in a row of `kubectl get nodes`.
fn is_status(word: &str) -> bool {
    word.split(',')
        .all(|part| matches!(part, "Ready" | "NotReady" | "Unknown" | "SchedulingDisabled"))
}

/// Names separated by commas, semicolons or white space; `node/NAME`; ranges like `wrk-[94-96,101]`;
/// `#` comments; or a pasted table whose first column is NAME or NODE. In order, without repeats.
pub fn node_names(text: &str) -> Result<Vec<String>, Invalid> {
    let mut list = List::default();
    list.read(text)?;
    Ok(list.names)
}

/// What comes after the first column of a pasted table.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Separator {
    Space,
    Punctuation,
}

impl Separator {
    fn of(line: &str) -> Self {
        let first = line.split_whitespace().next().unwrap_or_default();
        if first.contains([',', ';']) { Self::Punctuation } else { Self::Space }
    }
}

#[derive(Default)]
pub(super) struct List {
    pub names: Vec<String>,
    /// Once a header is seen, its separator. A line with another is not a row of that table.
    pub table: Option<Separator>,
    seen: HashSet<String>,
    expanded: usize,
}

impl List {
    pub fn read(&mut self, text: &str) -> Result<(), Invalid> {
        text.split(['\n', '\r'])
            .filter(|line| !line.is_empty())
            .try_for_each(|line| self.read_line(line))
    }

    fn read_line(&mut self, line: &str) -> Result<(), Invalid> {
        let line = without_comment(line);
        let separator = Separator::of(line);
        let mut words = words(line);
        let Some(first) = words.next() else { return Ok(()) };
        let second = words.next();

        if is_pasted_command(first, second) {
            return Ok(());
        }
        if is_kubectl_header(first, second.unwrap_or_default()) {
            self.table = Some(separator);
            return Ok(());
        }
        let is_row = second.is_some_and(|word| self.table == Some(separator) || is_status(word));
        if is_row {
            return self.add(first);
        }
        let is_bullet = matches!(first, "-" | "*");
        if !is_bullet {
            self.add(first)?;
        }
        second.into_iter().chain(words).try_for_each(|word| self.add(word))
    }

    /// Adds the names that one word stands for.
    fn add(&mut self, word: &str) -> Result<(), Invalid> {
        let lower = word.to_lowercase();
        let kinds = ["node/", "nodes/", "no/"];
        let pattern = kinds.iter().find_map(|kind| lower.strip_prefix(kind)).unwrap_or(&lower);
        for name in expand(pattern)? {
            if !is_dns_name(&name) {
                invalid!(
                    "{} is not a node name: write wrk-1, node/wrk-1 or wrk-[1-4], \
                     separated by commas",
                    quoted(word)
                );
            }
            self.expanded += 1;
            if self.seen.insert(name.clone()) {
                self.names.push(name);
            }
        }
        if self.names.len() > MAX_NODES || self.expanded > MAX_EXPANDED {
            invalid!("the list has more than {MAX_NODES} nodes: use a selector (-l)");
        }
        Ok(())
    }
}

fn without_comment(line: &str) -> &str {
    const BYTE_ORDER_MARK: char = '\u{feff}';
    let before = line.split('#').next().unwrap_or_default();
    before.trim_matches(|c: char| c.is_whitespace() || c == BYTE_ORDER_MARK)
}

/// Without their quotes. Nothing between `[` and `]` ends a word.
fn words(line: &str) -> impl Iterator<Item = &str> {
    let mut in_range = false;
    let ends_word = move |c: char| {
        match c {
            '[' => in_range = true,
            ']' => in_range = false,
            _ => {}
        }
        !in_range && (c.is_whitespace() || matches!(c, ',' | ';'))
    };
    line.split(ends_word).map(|word| word.trim_matches(['"', '\''])).filter(|word| !word.is_empty())
}

/// Whether a line that starts so is the command, pasted along with its output.
fn is_pasted_command(first: &str, second: Option<&str>) -> bool {
    matches!((first, second), ("$" | "%" | ">", _) | ("kubectl" | "oc", Some("get")))
}

/// Whether a line that starts so heads one of kubectl's tables, whose first column has the nodes.
pub(super) fn is_kubectl_header(first: &str, second: &str) -> bool {
    matches!(first, "NAME" | "NODE")
        || (first.eq_ignore_ascii_case("name") && second.eq_ignore_ascii_case("status"))
}

/// `r[1-2]n[1,3]` gives r1n1, r1n3, r2n1 and r2n3.
fn expand(pattern: &str) -> Result<Vec<String>, Invalid> {
    let malformed = || {
        Invalid(format!(
            "malformed range {}: write it like wrk-[94-96,101], low to high",
            quoted(pattern)
        ))
    };
    let mut names = vec![String::new()];
    let mut rest = pattern;
    while let Some((literal, bracketed)) = rest.split_once('[') {
        let (ranges, after) = bracketed.split_once(']').ok_or_else(malformed)?;
        let mut numbers = Vec::new();
        for range in ranges.split(',') {
            let range = NumberRange::parse(range.trim()).ok_or_else(malformed)?;
            let total = (numbers.len() + range.count()).saturating_mul(names.len());
            if total > MAX_NODES || pattern.len() > MAX_PATTERN_BYTES {
                invalid!(
                    "the range {} has more than {MAX_NODES} nodes: use a selector (-l)",
                    quoted(pattern)
                );
            }
            numbers.extend(range.written_out());
        }
        names = names
            .iter()
            .flat_map(|name| numbers.iter().map(move |number| format!("{name}{literal}{number}")))
            .collect();
        rest = after;
        // Already too long to be a name, so further ranges would be work for nothing.
        if names.first().is_some_and(|name| name.len() > MAX_NAME_BYTES) {
            break;
        }
    }
    Ok(names.into_iter().map(|name| name + rest).collect())
}

/// `94-96`, or `101`.
struct NumberRange {
    first: u32,
    last: u32,
    /// Leading zeros set the width, as in Slurm.
    width: usize,
}

impl NumberRange {
    fn parse(text: &str) -> Option<Self> {
        let (low, high) = text.split_once('-').unwrap_or((text, text));
        let number = |text: &str| text.parse::<u32>().ok().filter(|_| text.len() <= 10);
        let range = Self { first: number(low)?, last: number(high)?, width: low.len() };
        (range.first <= range.last).then_some(range)
    }

    fn count(&self) -> usize {
        (self.last - self.first) as usize + 1
    }

    fn written_out(&self) -> impl Iterator<Item = String> {
        (self.first..=self.last).map(|number| format!("{number:0width$}", width = self.width))
    }
}

/// A reservation's name, also as `kubectl get -o name` prints it.
pub fn reservation_name(text: &str) -> Result<&str, Invalid> {
    let kinds =
        ["nres/", "nodereservation/", "nodereservations/", "nodereservation.nodereserve.dev/"];
    let name = kinds.iter().find_map(|kind| text.strip_prefix(kind)).unwrap_or(text);
    if !is_dns_label(name) {
        invalid!(
            "{} cannot name a reservation: use at most 63 lower-case letters, digits and '-'. \
             Nodes go after --nodes",
            quoted(text)
        );
    }
    Ok(name)
}

pub fn policy_name(text: &str) -> Result<(), Invalid> {
    if !is_dns_label(text) {
        invalid!(
            "{} cannot name an offer: use at most 63 lower-case letters, digits and '-'",
            quoted(text)
        );
    }
    Ok(())
}

/// A Booking as `NAME`, or as `NAMESPACE/NAME`. Gives the namespace, if it has one, and the name.
pub fn booking_name(text: &str) -> Result<(Option<&str>, &str), Invalid> {
    let path = text.trim();
    let path = path.strip_prefix("booking.nodereserve.dev/").unwrap_or(path);
    let (namespace, name) =
        path.split_once('/').map_or((None, path), |(it, name)| (Some(it), name));
    if !namespace.into_iter().chain([name]).all(is_dns_label) {
        invalid!(
            "{} cannot name a booking: write NAME or NAMESPACE/NAME, each of at most 63 lower-case \
             letters, digits and '-'",
            quoted(text)
        );
    }
    Ok((namespace, name))
}

/// A pod as `NAMESPACE/NAME`, as reports print it.
pub fn pod_path(text: &str) -> Result<String, Invalid> {
    match text.trim().split('/').collect::<Vec<_>>()[..] {
        [namespace, name]
        | [namespace, "pod" | "pods", name]
        | ["pod" | "pods", namespace, name]
            if is_dns_label(namespace) && is_dns_name(name) =>
        {
            Ok(format!("{namespace}/{name}"))
        }
        _ => invalid!(
            "{} does not name a pod: write NAMESPACE/NAME, as `blockers` prints it",
            quoted(text)
        ),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_way_of_writing_a_list_gives_the_same_names() {
        for text in [
            "wrk-09,wrk-10",
            "wrk-[09-10]",
            "wrk-[09, 10], WRK-09",
            "node/wrk-09\r\nnode/wrk-10\r\n",
            "\u{feff}# the two\n\"wrk-09\"; wrk-10 # last",
            "- wrk-09\n- wrk-10",
            "NAME,ROLE\nwrk-09,gpu\nwrk-10,gpu",
            "NAME     ROLE\nwrk-09   gpu,worker\n\nwrk-09, wrk-10",
            "$ kubectl get nodes\nNAME     STATUS   ROLES\nwrk-09   Ready    <none>\n\n\
             wrk-10   NotReady,SchedulingDisabled   worker",
            "wrk-09   Ready    worker   3d   v1.34.3\n\
             wrk-10   Ready,SchedulingDisabled   worker   3d   v1.34.3",
        ] {
            assert_eq!(node_names(text).unwrap(), ["wrk-09", "wrk-10"], "{text}");
            assert_eq!(crate::input::node_names_in_file(text), node_names(text), "{text}");
        }
        assert_eq!(node_names("r[1-2]n[1,3]").unwrap(), ["r1n1", "r1n3", "r2n1", "r2n3"]);
    }

    #[test]
    fn a_bad_list_names_its_fault() {
        for (text, why) in [
            ("wrk-[9-1]", "malformed range"),
            ("wrk-[1-", "malformed range"),
            ("wrk-[a-c]", "malformed range"),
            ("wrk-[0-4294967295]", "more than 5000"),
            ("a[1-99]b[1-99]", "more than 5000"),
            ("pod/web", "not a node name"),
            ("wrk_1", "not a node name"),
        ] {
            assert!(node_names(text).unwrap_err().0.contains(why), "{text}");
        }
    }
}
