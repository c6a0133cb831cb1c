//! The two programs under test.

use std::{
    env,
    path::{Path, PathBuf},
    process::Command,
    sync::OnceLock,
};

use serde_json::Value;

pub fn plugin() -> PathBuf {
    program("kubectl-reserve")
}

pub fn webhook() -> PathBuf {
    program("reserve-webhook")
}

/// The root of the source tree.
pub fn workspace() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

fn program(name: &str) -> PathBuf {
    // A failure is kept too, or every test would repeat the build.
    static FOLDER: OnceLock<Result<PathBuf, String>> = OnceLock::new();
    let folder = FOLDER.get_or_init(|| {
        env::var_os("RESERVE_TEST_PRODUCT").map_or_else(build, |set| Ok(set.into()))
    });
    let path = folder
        .as_ref()
        .unwrap_or_else(|error| panic!("the product does not build:\n{error}"))
        .join(name);
    path.canonicalize().unwrap_or_else(|error| panic!("{}: {error}", path.display()))
}

/// `cargo build` with the features and the profile of this test's own build, so that no dependency is built again.
pub(crate) fn cargo_build() -> Command {
    let mut cargo = cargo();
    cargo.args(["build", "--workspace"]).args((!cfg!(debug_assertions)).then_some("--release"));
    cargo
}

/// Cargo, in the workspace.
pub fn cargo() -> Command {
    let mut cargo = Command::new(env::var_os("CARGO").unwrap_or("cargo".into()));
    cargo.current_dir(workspace());
    // Cargo set these for us. Some build scripts watch them, and would run again on every other build.
    for (name, _) in env::vars_os() {
        if ["CARGO_PKG_", "CARGO_MANIFEST_"]
            .iter()
            .any(|prefix| name.to_string_lossy().starts_with(prefix))
        {
            cargo.env_remove(name);
        }
    }
    cargo
}

fn build() -> Result<PathBuf, String> {
    let outcome = crate::Outcome::of(
        cargo_build().args(["--bins", "--message-format=json-render-diagnostics"]),
    );
    if outcome.code != 0 {
        return Err(outcome.stderr);
    }
    let mut messages =
        outcome.stdout.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
    messages
        .find_map(|message| Some(Path::new(message["executable"].as_str()?).parent()?.to_owned()))
        .ok_or("cargo named no executable".to_owned())
}
