//! A one-node cluster with a real kubelet, containerd and kube-proxy, in namespaces of its own.

mod host;
mod image;
mod isolation;
mod webhook_image;

use std::{fs, ops::Deref, path::PathBuf, process::Command, sync::Mutex};

use crate::{
    Cluster, Outcome, binaries,
    cluster::{NODE_ADDRESS, Shape},
    kubectl,
    objects::condition,
    product,
};
pub use isolation::run;
pub use webhook_image::{Release, WebhookImage, run_with_released_image, run_with_webhook_image};

/// The node's name.
pub const NAME: &str = "real-0";
/// An image that is always loaded. By default it sleeps until SIGTERM.
pub const BUSYBOX: &str = "local/busybox:1";

/// Derefs to its [`Cluster`].
pub struct RealNode {
    cluster: Cluster,
    /// Folders whose changes stay in our mount namespace.
    private: Mutex<Vec<PathBuf>>,
}

impl RealNode {
    /// Only for a process that `enter.sh` started.
    fn start() -> RealNode {
        let private = ["/run", "/dev", "/var/lib", "/var/log"].map(PathBuf::from).to_vec();
        let node = RealNode { cluster: Cluster::of(Shape::RealNode), private: Mutex::new(private) };
        let plane = &node.cluster.plane;
        let until = |what, ready: &dyn Fn() -> bool| {
            plane.until(what, ready).unwrap_or_else(|why| panic!("{why}"))
        };

        fs::create_dir("/run/private/cni").unwrap();
        fs::copy(asset("pods.conflist"), "/run/private/cni/pods.conflist").unwrap();
        std::os::unix::fs::symlink(isolation::cni_plugins().unwrap(), "/run/private/cni-bin")
            .unwrap();
        plane.adopt(
            "containerd",
            Command::new("containerd").arg("--config").arg(asset("containerd.toml")),
        );
        until("containerd", &|| {
            std::os::unix::net::UnixStream::connect("/run/containerd/containerd.sock").is_ok()
        });
        node.image(BUSYBOX, &[]);

        fs::copy(asset("kubelet.yaml"), node.sandbox().folder().join("kubelet.yaml")).unwrap();
        plane.spawn(
            "kubelet",
            &format!(
                "--config=kubelet.yaml --kubeconfig=kubelet.kubeconfig --node-ip={NODE_ADDRESS}"
            ),
        );
        // The zeros keep kube-proxy away from connection tracking's settings, some of which are machine-wide.
        plane.spawn(
            "kube-proxy",
            "--kubeconfig=kube-proxy.kubeconfig --cluster-cidr=10.244.0.0/24 --conntrack-max-per-core=0 \
             --conntrack-tcp-timeout-established=0 --conntrack-tcp-timeout-close-wait=0 --iptables-min-sync-period=0",
        );
        until("the node", &|| {
            let object = node.try_get("node", NAME).unwrap_or_default();
            condition(&object, "Ready").is_some_and(|ready| ready["status"] == "True")
        });
        node
    }

    /// Runs `helm LINE` in the root of the source tree.
    pub fn helm(&self, line: &str) -> Outcome {
        let mut helm = self.command(binaries::find("helm"));
        for variable in ["HELM_CACHE_HOME", "HELM_CONFIG_HOME", "HELM_DATA_HOME"] {
            helm.env(variable, self.sandbox().folder().join("helm"));
        }
        Outcome::of(helm.current_dir(product::workspace()).args(kubectl::words(line)))
    }
}

impl Deref for RealNode {
    type Target = Cluster;

    fn deref(&self) -> &Cluster {
        &self.cluster
    }
}

fn asset(name: &str) -> PathBuf {
    product::workspace().join("tests/real-node").join(name)
}
