//! Finds, or installs, the Kubernetes programs that the tests run.
//!
//! A file appears in the cache's `bin/` only by a rename, so whatever is there is whole.

mod conda;
mod download;

use std::{
    env,
    ffi::OsString,
    fs::{self, File},
    io::Write,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

pub use download::Releases;

const DEFAULT_VERSION: &str = "1.34.3";
const CORE: [&str; 5] =
    ["etcd", "kube-apiserver", "kube-scheduler", "kube-controller-manager", "kubectl"];

/// The path of one of the five control-plane programs, or of helm, kubelet, kube-proxy or opa.
pub fn find(name: &str) -> PathBuf {
    if let Some(folder) = setting("RESERVE_TEST_BIN") {
        let path = std::path::absolute(Path::new(&folder).join(name)).unwrap();
        if is_executable(&path) {
            return path;
        }
        assert!(!CORE.contains(&name), "RESERVE_TEST_BIN is {folder}, which has no {name}");
    }
    // A lone kubectl on PATH is of any version, or a vendor's wrapper: take Kubernetes from there whole or not at all.
    let path_will_do =
        ["helm", "opa"].contains(&name) || CORE.iter().all(|name| on_path(name).is_some());
    if setting("RESERVE_TEST_KUBERNETES").is_none()
        && path_will_do
        && let Some(path) = on_path(name)
    {
        return path;
    }
    let version = version();
    let folder = cache().join(format!("kubernetes-{version}"));
    let fetched = install(&folder, name, |staging| {
        let _ = writeln!(std::io::stderr(), "installing {name} into {}", folder.display());
        conda::fetch(name, &version, staging)
            .unwrap_or_else(|| Releases::official().fetch(name, &version, staging))
    });
    fetched.unwrap_or_else(|error| {
        panic!("cannot install {name}: {error}\nName a folder with it in RESERVE_TEST_BIN.")
    })
}

/// The version of Kubernetes that is installed when none is found.
pub fn version() -> String {
    setting("RESERVE_TEST_KUBERNETES")
        .map_or(DEFAULT_VERSION.into(), |set| set.trim_start_matches('v').into())
}

/// Returns `folder/bin/NAME`. If it is missing, one caller at a time runs `fetch` with an empty staging folder;
/// `fetch` returns the programs that it put there.
pub fn install(
    folder: &Path,
    name: &str,
    fetch: impl FnOnce(&Path) -> Result<Vec<PathBuf>, String>,
) -> Result<PathBuf, String> {
    let (bin, staging) = (folder.join("bin"), folder.join("staging"));
    let path = bin.join(name);
    if is_executable(&path) {
        return Ok(path);
    }
    let _lock = lock(&folder.join("install.lock"));
    if is_executable(&path) {
        return Ok(path);
    }
    // An interrupted install leaves its staging folder behind.
    let _ = fs::remove_dir_all(&staging);
    for made in [&bin, &staging] {
        fs::create_dir_all(made).map_err(|error| format!("{}: {error}", made.display()))?;
    }
    let moved = fetch(&staging).and_then(|programs| {
        programs.iter().try_for_each(|program| {
            fs::rename(program, bin.join(program.file_name().unwrap()))
                .map_err(|error| format!("{}: {error}", program.display()))
        })
    });
    let _ = fs::remove_dir_all(&staging);
    moved.map(|()| path)
}

pub(crate) fn cache() -> PathBuf {
    let home = || env::home_dir().expect("set HOME or XDG_CACHE_HOME").join(".cache");
    setting("XDG_CACHE_HOME").map_or_else(home, PathBuf::from).join("kubectl-reserve")
}

/// Excludes other threads and processes until the file is dropped or its holder dies.
pub(crate) fn lock(path: &Path) -> File {
    let locked = fs::create_dir_all(path.parent().unwrap())
        .and_then(|()| File::create(path))
        .and_then(|file| file.lock().map(|()| file));
    locked.unwrap_or_else(|error| panic!("lock {}: {error}", path.display()))
}

pub(crate) fn on_path(name: &str) -> Option<PathBuf> {
    env::split_paths(&env::var_os("PATH")?)
        .map(|folder| folder.join(name))
        .find(|path| is_executable(path))
}

/// PATH with `first` before everything else.
pub(crate) fn path_with(first: &Path) -> OsString {
    let rest = env::var_os("PATH").unwrap_or_default();
    env::join_paths(std::iter::once(first.to_owned()).chain(env::split_paths(&rest))).unwrap()
}

pub(crate) fn setting(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}

fn is_executable(path: &Path) -> bool {
    path.metadata().is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
}
