//! A real Kueue, run outside the cluster on loopback, for batch Jobs.

use std::{env, fs, path::Path};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::object;
use crate::{Cluster, Process, Sandbox, pki::Authority, port::Port, skip::skip, wait::eventually};

const NAMESPACE: &str = "kueue-system";

/// Dropping it kills the process.
pub struct RealKueue {
    process: Process,
    _sandbox: Sandbox,
    _port: Port,
}

impl RealKueue {
    /// Whether the environment names one. If not, it says that the test is skipped.
    pub fn is_available() -> bool {
        let is_named = ["RESERVE_TEST_KUEUE", "RESERVE_TEST_KUEUE_CRDS"].map(env::var_os);
        if is_named.contains(&None) {
            skip("kueue", "RESERVE_TEST_KUEUE and RESERVE_TEST_KUEUE_CRDS name no Kueue");
        }
        !is_named.contains(&None)
    }

    /// Returns once the API server calls its hooks.
    pub fn start(cluster: &Cluster) -> RealKueue {
        let sandbox = Sandbox::new();
        let port = Port::claim();
        let authority = Authority::mint();
        let leaf = authority.leaf(&["127.0.0.1"]);
        sandbox.write("tls.crt", leaf.cert);
        sandbox.write("tls.key", leaf.key);
        let url = format!("https://{}", port.address());
        install_crds(cluster, &url, Path::new(&env::var("RESERVE_TEST_KUEUE_CRDS").unwrap()));
        make_what_its_rotator_expects(cluster);

        let configuration = sandbox.write("kueue.yaml", configuration(&port, sandbox.folder()));
        let mut command = cluster.command(env::var("RESERVE_TEST_KUEUE").unwrap());
        command.arg("--config").arg(configuration).arg("--feature-gates=VisibilityOnDemand=false");
        let mut process = sandbox.spawn("kueue", &mut command);
        register_hooks(cluster, &url, &authority.pem());
        eventually("Kueue to answer", || {
            assert!(process.exited().is_none(), "{}", process.log_tail());
            let canary = cluster.dry_run(object("ResourceFlavor", "canary", json!({})));
            canary.body["metadata"]["finalizers"].is_array()
        });
        RealKueue { process, _sandbox: sandbox, _port: port }
    }
}

impl Drop for RealKueue {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("{}", self.process.log_tail());
        }
    }
}

fn configuration(port: &Port, certificates: &Path) -> String {
    let configuration = json!({
        "apiVersion": "config.kueue.x-k8s.io/v1beta2",
        "kind": "Configuration",
        "namespace": NAMESPACE,
        "health": {"healthProbeBindAddress": "0"},
        "metrics": {"bindAddress": "0"},
        "webhook": {"host": "127.0.0.1", "port": port.number, "certDir": certificates},
        "leaderElection": {"leaderElect": false},
        "integrations": {"frameworks": ["batch/job"]},
    });
    configuration.to_string()
}

/// Kueue puts its CA into each CRD's conversion hook, and does not start until it has.
fn install_crds(cluster: &Cluster, url: &str, folder: &Path) {
    let hook = json!({"clientConfig": {"url": format!("{url}/convert")}, "conversionReviewVersions": ["v1"]});
    for file in fs::read_dir(folder).unwrap() {
        let text = fs::read_to_string(file.unwrap().path()).unwrap();
        let mut crd: Value = serde_saphyr::from_str(&text).unwrap();
        crd["spec"]["versions"].as_array_mut().unwrap().retain(|it| it["storage"] == true);
        crd["spec"]["conversion"] = json!({"strategy": "Webhook", "webhook": hook});
        cluster.create(crd);
    }
}

/// It makes a certificate for a Service that is not there, and serves ours from the files instead.
fn make_what_its_rotator_expects(cluster: &Cluster) {
    let metadata = json!({"namespace": NAMESPACE, "name": "kueue-webhook-server-cert"});
    cluster.create(json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata}));
    let unused = json!([{
        "name": "unused.example.org", "sideEffects": "None", "admissionReviewVersions": ["v1"],
        "clientConfig": {"url": "https://127.0.0.1:1"},
    }]);
    for kind in ["Mutating", "Validating"] {
        let name = format!("kueue-{}-webhook-configuration", kind.to_lowercase());
        cluster.create(hook_configuration(kind, &name, unused.clone()));
    }
}

fn register_hooks(cluster: &Cluster, url: &str, authority: &str) {
    let hooked = [
        ("batch", "v1", "job"),
        ("kueue.x-k8s.io", "v1beta2", "clusterqueue"),
        ("kueue.x-k8s.io", "v1beta2", "resourceflavor"),
        ("kueue.x-k8s.io", "v1beta2", "workload"),
    ];
    for (kind, verb, operations) in [
        ("Mutating", "mutate", json!(["CREATE"])),
        ("Validating", "validate", json!(["CREATE", "UPDATE"])),
    ] {
        let hook = |(group, version, resource): (&str, &str, &str)| {
            let path = format!("{verb}-{}-{version}-{resource}", group.replace('.', "-"));
            let rule = json!({
                "apiGroups": [group], "apiVersions": [version],
                "resources": [format!("{resource}s")], "operations": operations,
            });
            json!({
                "name": format!("{resource}.example.org"), "rules": [rule],
                "sideEffects": "None", "admissionReviewVersions": ["v1"],
                "clientConfig": {"url": format!("{url}/{path}"), "caBundle": BASE64_STANDARD.encode(authority)},
            })
        };
        cluster.create(hook_configuration(kind, "kueue-on-loopback", json!(hooked.map(hook))));
    }
}

fn hook_configuration(kind: &str, name: &str, hooks: Value) -> Value {
    json!({
        "apiVersion": "admissionregistration.k8s.io/v1",
        "kind": format!("{kind}WebhookConfiguration"),
        "metadata": {"name": name},
        "webhooks": hooks,
    })
}
