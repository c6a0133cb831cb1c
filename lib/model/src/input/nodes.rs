//! Lists of node names, and the name of a reservation.

use crate::{
    Invalid, invalid,
    k8s::{is_dns_label, is_dns_name},
    quoted,
    reservation::MAX_NODES,
};
use std::collections::HashSet;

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

#[derive(Default)]
pub(super) struct List {
    pub names: Vec<String>,
    /// Once a header is seen: whether punctuation parts its columns. A line that differs is no row.
    pub table: Option<bool>,
    seen: HashSet<String>,
    expanded: usize,
}

impl List {
    pub fn read(&mut self, text: &str) -> Result<(), Invalid> {
        text.split(['\n', '\r'])
            .filter(|line| !line.is_empty())
            .try_for_each(|line| self.line(line))
    }

    fn line(&mut self, line: &str) -> Result<(), Invalid> {
        let line = line
            .split('#')
            .next()
            .unwrap_or_default()
            .trim_matches(|c: char| c.is_whitespace() || c == '\u{feff}');
        let mut in_range = false;
        let separates = |c: char| {
            in_range = (in_range || c == '[') && c != ']';
            !in_range && (c.is_whitespace() || matches!(c, ',' | ';'))
        };
        let mut words = line
            .split(separates)
            .map(|word| word.trim_matches(['"', '\'']))
            .filter(|w| !w.is_empty());
        let start: Vec<_> = words.by_ref().take(2).collect();
        let punctuated =
            line.split_whitespace().next().is_some_and(|first| first.contains([',', ';']));
        let (skip, take) = match start[..] {
            // The command, pasted along with its output.
            ["$" | "%" | ">", ..] | ["kubectl" | "oc", "get"] => return Ok(()),
            ["NAME" | "NODE", ..] => {
                self.table = Some(punctuated);
                return Ok(());
            }
            [first, second]
                if first.eq_ignore_ascii_case("name") && second.eq_ignore_ascii_case("status") =>
            {
                self.table = Some(punctuated);
                return Ok(());
            }
            [_, second] if self.table == Some(punctuated) || is_status(second) => (0, 1),
            ["-" | "*", ..] => (1, usize::MAX),
            _ => (0, usize::MAX),
        };
        for word in start.into_iter().chain(words).skip(skip).take(take) {
            let lower = word.to_lowercase();
            let pattern = ["node/", "nodes/", "no/"]
                .iter()
                .find_map(|kind| lower.strip_prefix(kind))
                .unwrap_or(&lower);
            for name in expand(pattern)? {
                if !is_dns_name(&name) {
                    invalid!(
                        "{} is not a node name: write wrk-1, node/wrk-1 or wrk-[1-4], separated by commas",
                        quoted(word)
                    );
                }
                self.expanded += 1;
                if self.seen.insert(name.clone()) {
                    self.names.push(name);
                }
            }
            if self.names.len() > MAX_NODES || self.expanded > 20 * MAX_NODES {
                invalid!("the list has more than {MAX_NODES} nodes: use a selector (-l)");
            }
        }
        Ok(())
    }
}

fn expand(pattern: &str) -> Result<Vec<String>, Invalid> {
    let (mut names, mut rest) = (vec![String::new()], pattern);
    while let Some((head, tail)) = rest.split_once('[') {
        let malformed = || {
            Invalid(format!(
                "malformed range {}: write it like wrk-[94-96,101], low to high",
                quoted(pattern)
            ))
        };
        let (ranges, tail) = tail.split_once(']').ok_or_else(malformed)?;
        let mut numbers = Vec::new();
        for range in ranges.split(',').map(str::trim) {
            let (low, high) = range.split_once('-').unwrap_or((range, range));
            let number = |text: &str| {
                text.parse::<u32>().ok().filter(|_| text.len() <= 10).ok_or_else(malformed)
            };
            let (first, last) = (number(low)?, number(high)?);
            let count = last.checked_sub(first).ok_or_else(malformed)? as usize + 1;
            if (numbers.len() + count).saturating_mul(names.len()) > MAX_NODES
                || pattern.len() > 4096
            {
                invalid!(
                    "the range {} has more than {MAX_NODES} nodes: use a selector (-l)",
                    quoted(pattern)
                );
            }
            // Leading zeros set the width, as in Slurm.
            numbers.extend((first..=last).map(|n| format!("{n:0width$}", width = low.len())));
        }
        names = names
            .iter()
            .flat_map(|name| numbers.iter().map(move |n| format!("{name}{head}{n}")))
            .collect();
        rest = tail;
        // Already too long to be a name, so further ranges would be work for nothing.
        if names.first().is_some_and(|name| name.len() > 253) {
            break;
        }
    }
    Ok(names.into_iter().map(|name| name + rest).collect())
}

/// A reservation's name, also as `kubectl get -o name` prints it.
pub fn reservation_name(text: &str) -> Result<&str, Invalid> {
    let kinds =
        ["nres/", "nodereservation/", "nodereservations/", "nodereservation.nodereserve.dev/"];
    let name = kinds.iter().find_map(|kind| text.strip_prefix(kind)).unwrap_or(text);
    if !is_dns_label(name) {
        invalid!(
            "{} cannot name a reservation: use at most 63 lower-case letters, digits and '-'. Nodes go after --nodes",
            quoted(text)
        );
    }
    Ok(name)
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
            "$ kubectl get nodes\nNAME     STATUS   ROLES\nwrk-09   Ready    <none>\n\nwrk-10   NotReady,SchedulingDisabled   worker",
            "wrk-09   Ready    worker   3d   v1.34.3\nwrk-10   Ready,SchedulingDisabled   worker   3d   v1.34.3",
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
