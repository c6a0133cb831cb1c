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

const FILES: &str = ":0";
const NO_FILES: &str = ":4";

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

pub async fn run(words: &[OsString]) -> anyhow::Result<Exit> {
    let line: Vec<OsString> = ["kubectl-reserve".into()]
        .into_iter()
        .chain(words.iter().cloned())
        .chain(words.is_empty().then(OsString::new))
        .collect();
    // The engine is synchronous, so it only tells which argument is being typed.
    let wanted = Arc::new(OnceLock::new());
    let mark = |argument: clap::Arg| {
        let Some(values) = values_of(argument.get_id().as_str()) else { return argument };
        let wanted = wanted.clone();
        argument.add(ArgValueCompleter::new(move |_: &OsStr| {
            _ = wanted.set(values);
            Vec::new()
        }))
    };
    let mut command = Cli::command().mut_args(mark).mut_subcommands(|verb| verb.mut_args(mark));
    let mut candidates =
        engine::complete(&mut command, line.clone(), line.len() - 1, None).unwrap_or_default();
    let current = line[line.len() - 1].to_string_lossy();
    // As in kubectl, flags are offered only after a dash.
    candidates.retain(|each| {
        !each.is_hide_set()
            && (current.starts_with('-') || !each.get_value().to_string_lossy().starts_with('-'))
    });
    let (flag, typed) = current
        .split_once('=')
        .filter(|_| current.starts_with('-'))
        .map_or((None, &*current), |(flag, value)| (Some(flag), value));
    let (earlier, last) = typed.split_at(typed.rfind(',').map_or(0, |comma| comma + 1));
    let names = match wanted.get().filter(|_| !typed.starts_with('-')) {
        Some(Values::Live(kind)) => {
            let listed = tokio::time::timeout(Duration::from_secs(3), live(*kind, &line)).await;
            listed.ok().flatten().unwrap_or_default()
        }
        Some(Values::Presets) => names(Workload::VARIANTS),
        Some(Values::Risks) => names(Risk::VARIANTS),
        Some(Values::SortKeys) => names(SortKey::VARIANTS),
        Some(Values::Files) | None => Vec::new(),
    };
    let fitting = names.iter().filter(|name| name.starts_with(last));
    candidates.extend(fitting.map(|name| CompletionCandidate::new(format!("{earlier}{name}"))));
    let mut text = String::new();
    for candidate in candidates {
        let value = candidate.get_value().to_string_lossy();
        // After `--flag=`, Cobra's shell scripts expect the value alone.
        text += flag.and_then(|flag| value.strip_prefix(&format!("{flag}="))).unwrap_or(&value);
        text.extend(
            candidate.get_help().map(|help| {
                format!("\t{}", help.to_string().split(". ").next().unwrap_or_default())
            }),
        );
        text.push('\n');
    }
    terminal::print(&format!(
        "{text}{}\n",
        if matches!(wanted.get(), Some(Values::Files)) { FILES } else { NO_FILES }
    ))?;
    Ok(Exit::Done)
}

fn names(choices: &[impl ToString]) -> Vec<String> {
    choices.iter().map(ToString::to_string).collect()
}

async fn live(kind: Kind, line: &[OsString]) -> Option<Vec<String>> {
    let matches =
        Cli::command().ignore_errors(true).try_get_matches_from(&line[..line.len() - 1]).ok()?;
    let api = Connection::from_arg_matches(&matches).ok()?.connect().await.ok()?;
    let objects = api.list::<Named>(&Query { cached: true, ..kind.all() }).await.ok()?;
    Some(objects.into_iter().map(|object| object.meta.name).collect())
}
