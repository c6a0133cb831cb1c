//! Installing from conda-forge.

use std::{
    path::{Path, PathBuf},
    process::Command,
};

use super::{CORE, on_path};
use crate::Outcome;

/// `None` where no installer is on PATH.
pub(super) fn fetch(
    name: &str,
    version: &str,
    staging: &Path,
) -> Option<Result<Vec<PathBuf>, String>> {
    let installer = ["micromamba", "mamba", "conda", "pixi"].into_iter().find_map(on_path)?;
    let kubernetes = |part: &str| format!("kubernetes-{part}={version}");
    let (packages, programs) = match name {
        "helm" => (vec!["kubernetes-helm".into()], vec![name]),
        "opa" => (vec!["opa".into()], vec![name]),
        _ => (
            vec![kubernetes("server"), kubernetes("client"), "etcd".into()],
            [&CORE[..], &["kubelet", "kube-proxy"]].concat(),
        ),
    };
    let bin = create(&installer, &packages, &staging.join("environment"));
    // These are Go programs, which need nothing else from their environment.
    Some(bin.map(|bin| programs.iter().map(|program| bin.join(program)).collect()))
}

fn create(installer: &Path, packages: &[String], prefix: &Path) -> Result<PathBuf, String> {
    let run = |command: &mut Command| match Outcome::of(command) {
        outcome if outcome.code == 0 => Ok(()),
        outcome => Err(outcome.to_string()),
    };
    if installer.ends_with("pixi") {
        run(Command::new(installer).args(["init", "--channel", "conda-forge"]).arg(prefix))?;
        run(Command::new(installer)
            .args(["add", "--manifest-path"])
            .arg(prefix.join("pixi.toml"))
            .args(packages))?;
        return Ok(prefix.join(".pixi/envs/default/bin"));
    }
    let options = [
        "create",
        "--yes",
        "--quiet",
        "--override-channels",
        "--channel",
        "conda-forge",
        "--prefix",
    ];
    run(Command::new(installer).args(options).arg(prefix).args(packages))?;
    Ok(prefix.join("bin"))
}
