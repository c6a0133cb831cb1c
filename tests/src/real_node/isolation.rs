//! Running one test again inside new namespaces. A process with threads cannot enter them itself.

use std::{env, fs, path::Path, process::Command, time::Duration};

use super::{RealNode, asset};
use crate::{
    Outcome, Sandbox,
    binaries::{self, on_path},
    cluster::NODE_ADDRESS,
    product,
    skip::skip,
    wait::poll,
};

/// Holds the name of the test in the inner process.
const INSIDE: &str = "RESERVE_TEST_INSIDE_NODE";
const UNSHARE: [&str; 7] =
    ["--net", "--mount", "--pid", "--uts", "--fork", "--kill-child", "--mount-proc"];
const LIMIT: Duration = Duration::from_secs(20 * 60);

/// The containers' cgroups are the one thing that no namespace takes with it. Only empty ones can be removed.
const REMOVE_CGROUPS: &str = "sleep 1; rmdir /sys/fs/cgroup/k8s.io/*/ /sys/fs/cgroup/*/k8s.io/*/; \
                              rmdir /sys/fs/cgroup/k8s.io /sys/fs/cgroup/*/k8s.io";

/// Runs `test` against a new real node. `name` is the calling test's, as `cargo test -- --list` prints it.
///
/// The test function runs twice, outside and then inside, so code before this call must bear repeating. There is
/// no network inside.
pub fn run(name: &str, test: impl FnOnce(&RealNode)) {
    if let Ok(inside) = env::var(INSIDE) {
        assert_eq!(inside, name, "real_node::run was given the name of another test");
        test(&RealNode::start());
        return fs::write(env::temp_dir().join("passed"), "").unwrap();
    }
    if let Some(reason) = obstacle() {
        return skip("real-node", &reason);
    }
    // Whatever needs installing needs the network.
    for program in
        ["etcd", "kube-apiserver", "kube-scheduler", "kube-controller-manager", "kubectl"]
    {
        binaries::find(program);
    }
    for program in ["kubelet", "kube-proxy", "helm"] {
        binaries::find(program);
    }
    // Named for the inner process, which would otherwise wait for Cargo's lock and could not fetch a crate.
    let product = product::plugin().parent().unwrap().to_owned();
    let _turn = binaries::lock(&binaries::cache().join("real-node.lock"));
    let sandbox = Sandbox::with_epilogue(REMOVE_CGROUPS);
    let mut inner = sandbox.spawn(
        "real-node",
        Command::new("unshare")
            .args(UNSHARE)
            .arg("sh")
            .arg(asset("enter.sh"))
            .arg(env::current_exe().unwrap())
            .args([name, "--exact", "--include-ignored", "--nocapture"])
            .env(INSIDE, name)
            .env("RESERVE_TEST_PRODUCT", product)
            .env("NODE_ADDRESS", NODE_ADDRESS)
            .env("TMPDIR", sandbox.folder()),
    );
    let status = poll(LIMIT, || inner.exited());
    print!("{}", inner.logs());
    let status = status.unwrap_or_else(|| panic!("{name} ran on the real node for over {LIMIT:?}"));
    assert!(status.success(), "{name} failed on the real node");
    assert!(sandbox.folder().join("passed").exists(), "no test is called {name}");
}

/// Whether this process is the one that will start the node.
pub(super) fn is_about_to_enter() -> bool {
    env::var_os(INSIDE).is_none() && obstacle().is_none()
}

fn obstacle() -> Option<String> {
    if !cfg!(target_os = "linux") {
        return Some("it needs Linux".into());
    }
    if Outcome::of(Command::new("id").arg("-u")).stdout.trim() != "0" {
        return Some("it needs root".into());
    }
    let programs = ["unshare", "containerd", "ctr", "runc", "busybox", "iptables", "ip", "tar"];
    let mut missing: Vec<_> =
        programs.into_iter().filter(|program| on_path(program).is_none()).collect();
    missing.extend(cni_plugins().is_none().then_some("the CNI plugins"));
    if !missing.is_empty() {
        return Some(format!(
            "it needs {} (on Debian: containerd runc containernetworking-plugins busybox-static iptables iproute2)",
            missing.join(", ")
        ));
    }
    let trial = Outcome::of(Command::new("unshare").args(UNSHARE).arg("true"));
    (trial.code != 0).then(|| format!("it needs to make namespaces: {}", trial.stderr.trim()))
}

pub(super) fn cni_plugins() -> Option<&'static Path> {
    ["/usr/lib/cni", "/usr/libexec/cni", "/opt/cni/bin"]
        .into_iter()
        .map(Path::new)
        .find(|it| it.join("bridge").exists())
}
