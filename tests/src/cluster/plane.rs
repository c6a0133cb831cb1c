//! Starting the control plane's processes.

use std::{path::PathBuf, process::Command, sync::Mutex, time::Duration};

use serde_json::json;

use crate::{
    Api, Process, Sandbox, binaries, kubeconfig,
    pki::{self, Authority},
    port::Port,
    wait::poll,
};

/// The real node's address in its private network.
pub(crate) const NODE_ADDRESS: &str = "10.200.0.1";

/// For each kubeconfig: its name, its user and that user's group.
const IDENTITIES: [(&str, &str, &str); 5] = [
    ("admin", "admin", "system:masters"),
    ("kube-scheduler", "system:kube-scheduler", "system:authenticated"),
    ("kube-controller-manager", "system:kube-controller-manager", "system:authenticated"),
    ("kubelet", "system:node:real-0", "system:nodes"),
    ("kube-proxy", "system:kube-proxy", "system:authenticated"),
];

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Shape {
    Bare,
    Simulated,
    /// Listens on every address, so it is only for a private network namespace.
    RealNode,
}

pub(crate) struct Plane {
    pub api: Api,
    pub authority: String,
    pub issuer: Authority,
    shape: Shape,
    api_port: Port,
    etcd_ports: [Port; 2],
    processes: Mutex<Vec<(&'static str, Process)>>,
    // Last, so that the folder goes after the processes that write to it.
    pub sandbox: Sandbox,
}

impl Plane {
    pub fn start(shape: Shape) -> Plane {
        // An unrelated program can take a port between our check and the component's bind.
        for _ in 0..3 {
            let plane = Plane::prepare(shape);
            match plane.launch() {
                Ok(()) => return plane,
                Err(failure) if failure.contains("address already in use") => {}
                Err(failure) => panic!("{failure}"),
            }
        }
        panic!("other programs took the control plane's ports three times in a row");
    }

    fn prepare(shape: Shape) -> Plane {
        let (sandbox, api_port, issuer) = (Sandbox::new(), Port::claim(), Authority::mint());
        let serving = issuer.leaf(&[
            "127.0.0.1",
            "localhost",
            NODE_ADDRESS,
            "10.96.0.1",
            "kubernetes.default.svc",
        ]);
        let authority = issuer.pem();
        sandbox.write("ca.crt", &authority);
        sandbox.write("server.crt", serving.cert);
        sandbox.write("server.key", serving.key);
        let signer = rcgen::KeyPair::generate().unwrap();
        sandbox.write("signer.key", signer.serialize_pem());
        sandbox.write("signer.pub", signer.public_key_pem());

        let server = format!("https://{}", api_port.address());
        let tokens = IDENTITIES.map(|_| pki::token());
        let mut table = String::new();
        for ((name, user, group), token) in IDENTITIES.iter().zip(&tokens) {
            table += &format!("{token},{user},{user},{group}\n");
            sandbox.write(
                &format!("{name}.kubeconfig"),
                kubeconfig::over_tls(&server, &authority, token),
            );
        }
        sandbox.write("tokens.csv", table);

        let mut api = Api::new(server, &authority, tokens[0].clone());
        api.needs_service_accounts = shape == Shape::RealNode;
        let etcd_ports = [Port::claim(), Port::claim()];
        Plane {
            api,
            authority,
            issuer,
            shape,
            api_port,
            etcd_ports,
            processes: Mutex::default(),
            sandbox,
        }
    }

    pub fn kubeconfig(&self, name: &str) -> PathBuf {
        self.sandbox.folder().join(format!("{name}.kubeconfig"))
    }

    /// The socket through which the API server reaches every node, pod and Service of a cluster without real nodes.
    pub fn tunnel(&self) -> PathBuf {
        self.sandbox.folder().join("tunnel")
    }

    fn launch(&self) -> Result<(), String> {
        let [client, peer] =
            self.etcd_ports.each_ref().map(|port| format!("http://{}", port.address()));
        self.spawn(
            "etcd",
            &format!(
                "--data-dir=etcd --unsafe-no-fsync --quota-backend-bytes=8000000000 --heartbeat-interval=20 \
                 --election-timeout=100 --listen-client-urls={client} --advertise-client-urls={client} \
                 --listen-peer-urls={peer} --initial-advertise-peer-urls={peer} --initial-cluster=default={peer}"
            ),
        );
        // The API server backs off for a second if its first connection is refused.
        self.until("etcd", || std::net::TcpStream::connect(self.etcd_ports[0].address()).is_ok())?;
        self.launch_api_server()?;
        if self.shape == Shape::Bare {
            return Ok(());
        }
        let common =
            "--leader-elect=false --secure-port=0 --kube-api-qps=2000 --kube-api-burst=4000";
        self.spawn("kube-scheduler", &format!("{common} --kubeconfig=kube-scheduler.kubeconfig"));
        // The lifecycle controller would taint nodes that send no heartbeat, and the TTL controller would
        // annotate nodes while a test compares them.
        self.spawn(
            "kube-controller-manager",
            &format!(
                "{common} --kubeconfig=kube-controller-manager.kubeconfig --use-service-account-credentials \
                 --service-account-private-key-file=signer.key --root-ca-file=ca.crt --flex-volume-plugin-dir=flex \
                 --controllers=*,-node-lifecycle-controller,-ttl-controller"
            ),
        );
        self.until("the controllers", || {
            self.answers("/api/v1/namespaces/default/serviceaccounts/default")
        })
    }

    fn launch_api_server(&self) -> Result<(), String> {
        let network = if self.shape == Shape::RealNode {
            format!(
                "--bind-address=0.0.0.0 --advertise-address={NODE_ADDRESS} \
                 --disable-admission-plugins=TaintNodesByCondition"
            )
        } else {
            // The API server will not proxy to a node on loopback. So nodes have made-up addresses, and whatever
            // it dials in the cluster's network goes to the tunnel instead: nothing can leave this machine.
            let connection = json!({"proxyProtocol": "HTTPConnect", "transport": {"uds": {"udsName": self.tunnel()}}});
            let egress = json!({
                "apiVersion": "apiserver.k8s.io/v1beta1",
                "kind": "EgressSelectorConfiguration",
                "egressSelections": [{"name": "cluster", "connection": connection}],
            });
            self.sandbox.write("egress.json", egress.to_string());
            "--bind-address=127.0.0.1 --advertise-address=127.0.0.1 --endpoint-reconciler-type=none \
             --egress-selector-config-file=egress.json --disable-admission-plugins=TaintNodesByCondition,ServiceAccount"
                .to_owned()
        };
        // WatchList needs a newer etcd than conda-forge has.
        self.spawn(
            "kube-apiserver",
            &format!(
                "{network} --secure-port={} --etcd-servers=http://{} --tls-cert-file=server.crt \
                 --tls-private-key-file=server.key --token-auth-file=tokens.csv --authorization-mode=Node,RBAC \
                 --client-ca-file=ca.crt --enable-admission-plugins=NodeRestriction --service-account-key-file=signer.pub \
                 --service-account-signing-key-file=signer.key --service-account-issuer=https://kubernetes.default.svc \
                 --service-cluster-ip-range=10.96.0.0/16 --kubelet-preferred-address-types=InternalIP \
                 --allow-privileged --delete-collection-workers=8 --feature-gates=WatchList=false",
                self.api_port.number,
                self.etcd_ports[0].address(),
            ),
        );
        self.until("the API server", || {
            self.answers("/readyz") && self.answers("/api/v1/namespaces/default")
        })
    }

    pub fn restart_api_server(&self) {
        self.processes.lock().unwrap().retain(|(name, _)| *name != "kube-apiserver");
        self.launch_api_server().unwrap_or_else(|failure| panic!("{failure}"));
    }

    /// Starts a component in the cluster's folder, which lets `flags` name files without spaces in them.
    pub fn spawn(&self, name: &'static str, flags: &str) {
        self.adopt(name, Command::new(binaries::find(name)).args(flags.split_whitespace()));
    }

    pub fn adopt(&self, name: &'static str, command: &mut Command) {
        let process = self.sandbox.spawn(name, command.current_dir(self.sandbox.folder()));
        self.processes.lock().unwrap().push((name, process));
    }

    fn answers(&self, path: &str) -> bool {
        self.api.try_request("GET", path, None).is_ok_and(|response| response.is_ok())
    }

    /// Waits until `ready`, and gives up at once if a component dies.
    pub fn until(&self, what: &str, ready: impl Fn() -> bool) -> Result<(), String> {
        let ended = poll(Duration::from_secs(180), || match self.casualty() {
            Some(failure) => Some(Err(failure)),
            None => ready().then_some(Ok(())),
        });
        ended.unwrap_or_else(|| Err(format!("{what} did not become ready\n{}", self.log_tails())))
    }

    /// Describes a component that has exited.
    pub fn casualty(&self) -> Option<String> {
        let mut processes = self.processes.lock().unwrap();
        processes.iter_mut().find_map(|(name, process)| {
            Some(format!("{name} ended with {}\n{}", process.exited()?, process.log_tail()))
        })
    }

    fn log_tails(&self) -> String {
        self.processes.lock().unwrap().iter().map(|(_, process)| process.log_tail()).collect()
    }
}
