//! Answers `kubectl reserve <TAB>` in Cobra's protocol: one candidate a line, then a directive.

use crate::{args::Connection, cli::Cli, command::Exit, render::terminal};
use clap::{CommandFactory, FromArgMatches};
use clap_complete::engine::{self, ArgValueCompleter, CompletionCandidate};
use reserve_cluster::{Kind, Query};
use reserve_model::{
    allocate::SortKey,
    k8s::Named,
    reservation::{Risk, Workload},
};
use std::{
    ffi::{OsStr, OsString},
    sync::{Arc, OnceLock},
    time::Duration,
};
use strum::VariantArray;

/// The directives: whether the shell should offer file names too.
const FILES: &str = ":0";
const NO_FILES: &str = ":4";
/// A cluster that takes longer gives no candidates, so that the shell does not hang.
const PATIENCE: Duration = Duration::from_secs(3);

/// Where an argument's values come from.
#[derive(Clone, Copy)]
enum Values {
    Live(Kind),
    Presets,
    Risks,
    SortKeys,
    Files,
}

fn values_of(argument: &str) -> Option<Values> {
    Some(match argument {
        "name" => Values::Live(Kind::RESERVATION),
        "policy" => Values::Live(Kind::POLICY),
        "nodes" => Values::Live(Kind::NODE),
        "namespace" | "namespaces" | "protect" | "helpers" | "lend" | "add_namespace"
        | "remove_namespace" => Values::Live(Kind::NAMESPACE),
        "workloads" => Values::Presets,
        "accept_risk" => Values::Risks,
        "sort_by" => Values::SortKeys,
        "from" | "nodes_from" | "filename" | "record" | "smi_xml" | "kubeconfig" => Values::Files,
        _ => return None,
    })
}

/// The word under the cursor, taken apart. In `--nodes=a,b` they are `--nodes=`, `a,` and `b`.
struct Word<'a> {
    flag: &'a str,
    earlier_items: &'a str,
    last_item: &'a str,
}

impl<'a> Word<'a> {
    fn parse(word: &'a str) -> Self {
        let value_at = match word.find('=') {
            Some(equals) if word.starts_with('-') => equals + 1,
            _ => 0,
        };
        let (flag, value) = word.split_at(value_at);
        let (earlier_items, last_item) = value.split_at(value.rfind(',').map_or(0, |at| at + 1));
        Self { flag, earlier_items, last_item }
    }
}

/// `words` is the command line after `kubectl reserve`. The last one is being typed.
pub async fn run(words: &[OsString]) -> anyhow::Result<Exit> {
    let (current, finished) = match words.split_last() {
        Some((current, finished)) => (current.to_string_lossy(), finished),
        None => Default::default(),
    };
    let mut line = vec![OsString::from("kubectl-reserve")];
    line.extend_from_slice(finished);
    let word = Word::parse(&current);

    let (mut candidates, wanted) = ask_clap(&line, &current);
    let is_flag_name = current[word.flag.len()..].starts_with('-');
    if let Some(values) = wanted
        && !is_flag_name
    {
        for name in names(values, &line).await {
            if name.starts_with(word.last_item) {
                candidates.push(CompletionCandidate::new(format!("{}{name}", word.earlier_items)));
            }
        }
    }

    let lines: String = candidates.iter().map(|each| cobra_line(each, &word)).collect();
    let directive = if matches!(wanted, Some(Values::Files)) { FILES } else { NO_FILES };
    terminal::print(&format!("{lines}{directive}\n"))?;
    Ok(Exit::Done)
}

/// The verbs, flags and fixed values that could follow `line`, and which other values could.
///
/// clap's engine is synchronous and cannot ask the cluster. So the completers that it is given here
/// only note that they were called.
fn ask_clap(line: &[OsString], current: &str) -> (Vec<CompletionCandidate>, Option<Values>) {
    let wanted = Arc::new(OnceLock::new());
    let add_completer = |argument: clap::Arg| {
        let Some(values) = values_of(argument.get_id().as_str()) else { return argument };
        let wanted = wanted.clone();
        argument.add(ArgValueCompleter::new(move |_: &OsStr| {
            _ = wanted.set(values);
            Vec::new()
        }))
    };
    let mut command =
        Cli::command().mut_args(add_completer).mut_subcommands(|verb| verb.mut_args(add_completer));
    let words = [line, &[current.into()]].concat();
    let mut candidates =
        engine::complete(&mut command, words, line.len(), None).unwrap_or_default();
    candidates.retain(|candidate| !candidate.is_hide_set());
    // As in kubectl, flags are offered only after a dash.
    if !current.starts_with('-') {
        candidates.retain(|candidate| !candidate.get_value().to_string_lossy().starts_with('-'));
    }
    (candidates, wanted.get().copied())
}

/// The candidate, and after a tab the first sentence of its help.
fn cobra_line(candidate: &CompletionCandidate, word: &Word) -> String {
    let whole = candidate.get_value().to_string_lossy();
    // After `--flag=`, Cobra's shell scripts expect the value alone.
    let value = whole.strip_prefix(word.flag).unwrap_or(&whole);
    match candidate.get_help().map(ToString::to_string) {
        Some(help) => format!("{value}\t{}\n", help.split(". ").next().unwrap_or_default()),
        None => format!("{value}\n"),
    }
}

async fn names(values: Values, line: &[OsString]) -> Vec<String> {
    match values {
        Values::Live(kind) => {
            let listed = tokio::time::timeout(PATIENCE, names_in_cluster(kind, line)).await;
            listed.ok().flatten().unwrap_or_default()
        }
        Values::Presets => strings(Workload::VARIANTS),
        Values::Risks => strings(Risk::VARIANTS),
        Values::SortKeys => strings(SortKey::VARIANTS),
        Values::Files => Vec::new(),
    }
}

fn strings(choices: &[impl ToString]) -> Vec<String> {
    choices.iter().map(ToString::to_string).collect()
}

/// Asks the cluster that the connection flags in `line` name.
async fn names_in_cluster(kind: Kind, line: &[OsString]) -> Option<Vec<String>> {
    let matches = Cli::command().ignore_errors(true).try_get_matches_from(line).ok()?;
    let api = Connection::from_arg_matches(&matches).ok()?.connect().await.ok()?;
    let objects = api.list::<Named>(&Query { cached: true, ..kind.all() }).await.ok()?;
    Some(objects.into_iter().map(|object| object.meta.name).collect())
}
