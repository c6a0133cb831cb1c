//! The webhook's image: the Dockerfile's final stage, around a static build of the code under test.

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::Command,
};

use serde_json::Value;

use super::{RealNode, isolation};
use crate::{
    Outcome,
    binaries::{on_path, path_with},
    product,
    skip::{is_required, skip},
};

/// The name that the manifests use unless told another.
const NAME: &str = concat!("reserve-webhook:", env!("CARGO_PKG_VERSION"));

/// The commit of the last release.
const RELEASED: &str = "ef5cd4a";

/// What the image holds.
pub struct WebhookImage {
    pub user: String,
    /// Every file and folder, from the root.
    pub files: Vec<String>,
}

/// What else the last release has.
pub struct Release {
    pub chart: PathBuf,
    plugin: PathBuf,
}

impl Release {
    /// Runs `kubectl reserve LINE` with this release's plugin.
    pub fn reserve(&self, node: &RealNode, line: &str) -> Outcome {
        let path = path_with(self.plugin.parent().unwrap());
        Outcome::of(node.kubectl_command(&format!("reserve {line}")).env("PATH", path))
    }
}

/// [`super::run`], on a node that has the webhook's image. It also needs buildah.
pub fn run_with_webhook_image(name: &str, test: impl FnOnce(&RealNode, WebhookImage)) {
    if isolation::is_about_to_enter() {
        if on_path("buildah").is_none() {
            return skip("real-node", "it needs buildah");
        }
        link_statically(product::workspace(), "static", &["reserve-webhook"]);
    }
    isolation::run(name, |node| test(node, load(node, "static", NAME)));
}

/// The same, with the last release's image too, under the tag `released`.
pub fn run_with_released_image(name: &str, test: impl FnOnce(&RealNode, &Release)) {
    if !is_required("upgrade") {
        return skip("upgrade", "it builds the last release: set RESERVE_TEST_REQUIRE=upgrade");
    }
    let source = build_folder().0.join(RELEASED);
    if isolation::is_about_to_enter() {
        fs::create_dir_all(&source).unwrap();
        let archive = source.with_extension("tar");
        let mut git = Command::new("git");
        git.current_dir(product::workspace()).args(["archive", RELEASED, "--output"]);
        Outcome::of(git.arg(&archive)).expect(0);
        Outcome::of(Command::new("tar").arg("-xf").arg(archive).arg("-C").arg(&source)).expect(0);
        link_statically(&source, "released", &["reserve-webhook", "kubectl-reserve"]);
    }
    run_with_webhook_image(name, |node, _| {
        load(node, "released", "reserve-webhook:released");
        let (build, profile) = build_folder();
        let plugin = build.join("released").join(profile).join("kubectl-reserve");
        test(node, &Release { chart: source.join("manifests/chart"), plugin });
    });
}

/// Cargo's build folder, and the name of the profile's folder in it.
fn build_folder() -> (PathBuf, PathBuf) {
    let test = env::current_exe().unwrap();
    let profile = test.ancestors().nth(2).unwrap();
    (profile.parent().unwrap().into(), profile.file_name().unwrap().into())
}

/// Compiles only the workspace's own crates again: Cargo keeps what a wrapper made apart from the rest. The result
/// goes to a target folder of its own, since other tests are running the usual binary.
fn link_statically(source: &Path, target: &str, programs: &[&str]) {
    let (build, _) = build_folder();
    Outcome::of(
        product::cargo_build()
            .current_dir(source)
            .args(programs.iter().flat_map(|program| ["--bin", program]))
            .env("RUSTC_WORKSPACE_WRAPPER", source.join("tests/real-node/link-statically.sh"))
            .env("CARGO_BUILD_BUILD_DIR", &build)
            .env("CARGO_TARGET_DIR", build.join(target)),
    )
    .expect(0);
}

fn load(node: &RealNode, target: &str, name: &str) -> WebhookImage {
    let folder = tempfile::tempdir_in(node.sandbox().folder()).unwrap();
    let (folder, (build, profile)) = (folder.path(), build_folder());
    fs::create_dir(folder.join("context")).unwrap();
    let binary = build.join(target).join(profile).join("reserve-webhook");
    fs::copy(binary, folder.join("context/reserve-webhook")).unwrap();

    let buildah = |args: &[&str]| {
        let mut buildah = Command::new("buildah");
        buildah.current_dir(folder).arg("--storage-driver=vfs");
        buildah.arg("--root").arg(folder.join("storage")).arg("--runroot").arg(folder.join("run"));
        Outcome::of(buildah.args(args)).expect(0)
    };
    let dockerfile = format!("--file={}", product::workspace().join("Dockerfile").display());
    let prebuilt = "--build-arg=BINARY=prebuilt";
    buildah(&["bud", "--pull-never", &dockerfile, prebuilt, "--tag", name, "context"]);
    buildah(&["push", name, &format!("docker-archive:image.tar:{name}")]);
    node.import_image(&folder.join("image.tar"));
    inspect(folder)
}

fn inspect(folder: &Path) -> WebhookImage {
    let tar =
        |args: &[&str]| Outcome::of(Command::new("tar").current_dir(folder).args(args)).expect(0);
    let read = |name: &str| -> Value {
        serde_json::from_slice(&fs::read(folder.join(name)).unwrap()).unwrap()
    };
    tar(&["-xf", "image.tar"]);
    let manifest = &read("manifest.json")[0];
    let config = read(manifest["Config"].as_str().unwrap());
    let layers = manifest["Layers"].as_array().unwrap().iter();
    let listing: String = layers.map(|it| tar(&["-tf", it.as_str().unwrap()]).stdout).collect();
    WebhookImage {
        user: config["config"]["User"].as_str().unwrap_or_default().into(),
        files: listing.lines().map(String::from).collect(),
    }
}
