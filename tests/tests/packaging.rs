//! The plugin installs outside the checkout in each documented way, and then hands over and books.

use reserve_tests::{Cluster, Outcome, objects::node, product, skip};
use std::{
    env, fs,
    path::{Path, PathBuf},
    process::Command,
};

fn run(program: impl AsRef<std::ffi::OsStr>, arguments: &[&str]) -> Outcome {
    Outcome::of(Command::new(program).args(arguments).current_dir(product::workspace())).expect(0)
}

/// `cargo install`, unoptimised and in this build's folder, so that most dependencies are built already.
fn install(source: &[&str], root: &Path) -> PathBuf {
    let build = Path::new(env!("CARGO_TARGET_TMPDIR")).parent().unwrap();
    Outcome::of(
        product::cargo()
            .current_dir(root.parent().unwrap())
            // A packaged crate has lost the workspace's profile.
            .env("CARGO_PROFILE_DEV_DEBUG", "false")
            .args(["install", "--debug"])
            .args(source)
            .arg("--root")
            .arg(root)
            .arg("--target-dir")
            .arg(build),
    )
    .expect(0);
    root.join("bin")
}

/// Hands a node over and books it, with the plugin in the folder `bin`.
fn check_that_it_works(cluster: &Cluster, bin: &Path) {
    // The archive's completion script calls kubectl.
    let kubectl = reserve_tests::binaries::find("kubectl");
    let path = env::join_paths([bin, kubectl.parent().unwrap()]).unwrap();
    let kubectl =
        |line: &str| Outcome::of(cluster.kubectl_command(line).env("PATH", &path)).expect(0);
    kubectl("reserve cordon trial --nodes n1");
    assert_eq!(cluster.get("node", "n1")["spec"]["unschedulable"], true);
    kubectl("__complete reserve release tr").says("trial");
    kubectl("reserve handover trial").says("n1");
    assert_eq!(cluster.get("nres", "trial")["status"]["handovers"][0]["node"], "n1");
    kubectl("reserve release trial");
    kubectl(
        "reserve taint class --nodes n1 -n class --every 'Tue,Thu 14:00-16:00 America/New_York' \
         --accept-risk NoController",
    );
    let calendar = kubectl("reserve calendar --start +1d -o json").json();
    assert!(calendar["windows"].as_array().unwrap().len() >= 4, "{calendar}");
    kubectl("reserve release class");
}

/// Packages the crates in `folder`, and installs the plugin from those packages.
fn install_from_crates(folder: &Path) -> PathBuf {
    let version = env!("CARGO_PKG_VERSION");
    let crates = folder.join("crates").to_str().unwrap().to_string();
    let package = ["package", "--workspace", "--exclude", "reserve-tests", "--no-verify"];
    Outcome::of(product::cargo().args(package).args(["--allow-dirty", "--target-dir", &crates]))
        .expect(0);
    let unpack = |name: &str| {
        run("tar", &["-xzf", &format!("{crates}/package/{name}-{version}.crate"), "-C", &crates]);
        format!("{crates}/{name}-{version}")
    };
    // The libraries are in no registry yet, so their own packages take its place. Offline, Cargo keeps to the versions that it has.
    let [model, cluster, pages] = ["reserve-model", "reserve-cluster", "reserve-pages"]
        .map(|name| format!("patch.crates-io.{name}.path='{}'", unpack(name)));
    let plugin = unpack("kubectl-reserve");
    let source = [
        "--offline",
        "--path",
        &plugin,
        "--config",
        &model,
        "--config",
        &cluster,
        "--config",
        &pages,
    ];
    install(&source, &folder.join("crate"))
}

#[test]
fn it_runs_from_git_from_packaged_crates_and_from_a_release_archive() {
    if !skip::is_required("packaging") {
        return skip::skip(
            "packaging",
            "it builds the plugin twice more: set RESERVE_TEST_REQUIRE=packaging",
        );
    }
    let cluster = Cluster::start();
    ["n1", "n2"].into_iter().for_each(|name| _ = cluster.add_node(node(name)));
    let folder = cluster.sandbox().folder();
    let path = |name: &str| folder.join(name).to_str().unwrap().to_string();
    let works = |bin: &Path| check_that_it_works(&cluster, bin);

    let from_git = install(
        &[
            "--locked",
            "--git",
            &format!("file://{}", product::workspace().display()),
            "kubectl-reserve",
        ],
        &folder.join("git"),
    );
    works(&from_git);
    works(&install_from_crates(folder));

    let (release, dist) = (product::workspace().join("scripts/release"), path("dist"));
    run(
        &release,
        &[
            "archive",
            "--binary",
            from_git.join("kubectl-reserve").to_str().unwrap(),
            "--dist",
            &dist,
        ],
    );
    run(&release, &["index", "--base-url", "https://downloads.example.org", "--dist", &dist]);
    Outcome::of(Command::new("sha256sum").args(["--check", "SHA256SUMS"]).current_dir(&dist))
        .expect(0);
    let sums = fs::read_to_string(folder.join("dist/SHA256SUMS")).unwrap();
    let (sum, archive) = sums.trim().split_once("  ").unwrap();
    let krew: serde_json::Value =
        serde_saphyr::from_str(&fs::read_to_string(folder.join("dist/reserve.yaml")).unwrap())
            .unwrap();
    assert_eq!(krew["spec"]["platforms"][0]["sha256"], sum);
    fs::create_dir(folder.join("archive")).unwrap();
    run("tar", &["-xzf", &path(&format!("dist/{archive}")), "-C", &path("archive")]);
    works(&folder.join("archive"));
}
