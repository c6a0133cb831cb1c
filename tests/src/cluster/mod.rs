//! The local cluster.

mod grant;
mod plane;
mod pool;
mod scheduling;
mod wipe;

use std::{
    ops::Deref,
    path::{Path, PathBuf},
    process::Command,
};

use serde_json::{Value, json};

use crate::{Api, Kubectl, Kubelet, Outcome, Sandbox, kubeconfig};
use plane::Plane;
pub(crate) use plane::{NODE_ADDRESS, Shape};
pub use pool::Lease;

/// A control plane of its own. It derefs to the administrator's [`Api`].
pub struct Cluster {
    kubelet: Option<Kubelet>,
    kubectl: Kubectl,
    pub(crate) plane: Plane,
}

impl Cluster {
    /// etcd, the API server, the scheduler, the controller-manager and the stand-in kubelet.
    pub fn start() -> Cluster {
        Cluster::of(Shape::Simulated)
    }

    /// etcd and the API server alone, so that nothing else competes with a benchmark.
    pub fn bare() -> Cluster {
        Cluster::of(Shape::Bare)
    }

    /// Sole use of an emptied cluster that an earlier test may have used. Namespaces and CRDs carry over.
    pub fn shared() -> Lease {
        Lease::take()
    }

    pub(crate) fn of(shape: Shape) -> Cluster {
        let plane = Plane::start(shape);
        let kubelet =
            (shape == Shape::Simulated).then(|| Kubelet::start(plane.api.clone(), &plane.tunnel()));
        Cluster { kubelet, kubectl: Kubectl::new(plane.kubeconfig("admin")), plane }
    }

    /// Kills the API server, starts it on the same port and waits until it is ready.
    pub fn restart_api_server(&self) {
        self.plane.restart_api_server();
    }

    /// The stand-in kubelet.
    pub fn kubelet(&self) -> &Kubelet {
        self.kubelet.as_ref().expect("this cluster has no stand-in kubelet")
    }

    /// Registers a node. The stand-in kubelet answers for any node made by [`crate::objects::node`].
    #[track_caller]
    pub fn add_node(&self, node: impl Into<Value>) -> Value {
        self.create(node)
    }

    /// The administrator's kubeconfig.
    pub fn kubeconfig(&self) -> &Path {
        self.kubectl.kubeconfig()
    }

    /// A kubeconfig with a real token of an existing service account.
    pub fn kubeconfig_of(&self, namespace: &str, service_account: &str) -> PathBuf {
        let path = self.path("sa", &format!("{namespace}/{service_account}")) + "/token";
        let request = json!({"spec": {"expirationSeconds": 7 * 24 * 3600}});
        let issued = self.request("POST", &path, Some(&request)).ok();
        let config = kubeconfig::over_tls(
            self.server(),
            self.authority(),
            issued["status"]["token"].as_str().unwrap(),
        );
        self.sandbox().write(&format!("{namespace}.{service_account}.kubeconfig"), config)
    }

    /// The PEM of the authority behind the API server's certificate.
    pub fn authority(&self) -> &str {
        &self.plane.authority
    }

    /// A certificate by which the API server knows `user`.
    pub fn client_certificate(&self, user: &str) -> crate::pki::Leaf {
        self.plane.issuer.client(user)
    }

    /// For files and processes that should end with the cluster. The components' logs are here too.
    pub fn sandbox(&self) -> &Sandbox {
        &self.plane.sandbox
    }

    /// Any program, set up to talk to this cluster and no other.
    pub fn command(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        self.kubectl.aim(program)
    }

    /// Runs `kubectl LINE`. Single quotes keep a word together.
    pub fn kubectl(&self, line: &str) -> Outcome {
        Outcome::of(&mut self.kubectl_command(line))
    }

    pub fn kubectl_command(&self, line: &str) -> Command {
        self.kubectl.command(line)
    }

    /// Runs `kubectl reserve LINE`.
    pub fn reserve(&self, line: &str) -> Outcome {
        self.kubectl.reserve(line)
    }

    /// `kubectl reserve LINE` with no stdin and its output piped, for [`Outcome::of`] or [`Outcome::wait`].
    pub fn reserve_command(&self, line: &str) -> Command {
        self.kubectl.reserve_command(line)
    }
}

impl Deref for Cluster {
    type Target = Api;

    fn deref(&self) -> &Api {
        &self.plane.api
    }
}
