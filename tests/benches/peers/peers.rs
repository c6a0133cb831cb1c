//! The webhooks that ours is compared with.

use reserve_tests::{Cluster, Process, Value, Webhook, binaries, eventually, http, json};
use std::{
    io::{BufReader, Write},
    net::{TcpListener, TcpStream},
};

/// OPA with `policy.rego`, and its URL. It uses our webhook's certificate.
pub fn opa(cluster: &Cluster, webhook: &Webhook) -> (Process, String) {
    let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string();
    let mut command = cluster.command(binaries::find("opa"));
    command.args([
        "run",
        "--server",
        "--skip-version-check",
        "--log-level=error",
        "--addr",
        &address,
    ]);
    command
        .arg("--tls-cert-file")
        .arg(webhook.cert_file())
        .arg("--tls-private-key-file")
        .arg(webhook.key_file());
    let process = cluster.sandbox().spawn(
        "opa",
        command.arg(cluster.sandbox().write("policy.rego", include_str!("policy.rego"))),
    );
    eventually("OPA to listen", || TcpStream::connect(&address).is_ok());
    (process, format!("https://{address}/"))
}

/// A hook that finds the uid, without parsing, and allows; and its URL.
pub fn empty_hook(webhook: &Webhook) -> (http::Server, String) {
    let config = webhook.authority().leaf(&["127.0.0.1"]).server_config();
    let server = http::Server::start(move |socket| {
        let mut stream = BufReader::new(rustls::StreamOwned::new(
            rustls::ServerConnection::new(config.clone()).unwrap(),
            socket,
        ));
        while let Some(request) = http::Request::read(&mut stream) {
            let head = String::from_utf8_lossy(&request.body[..request.body.len().min(200)]);
            let uid = head.split("\"uid\":\"").nth(1).and_then(|rest| rest.split('"').next());
            let body = json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": {"uid": uid, "allowed": true}}).to_string();
            let answer = format!(
                "HTTP/1.1 200 OK\r\ncontent-type: application/json\r\ncontent-length: {}\r\n\r\n{body}",
                body.len()
            );
            _ = stream.get_mut().write_all(answer.as_bytes());
        }
    });
    let url = server.url().replace("http:", "https:");
    (server, url)
}

/// A hook for the new pods of one namespace.
pub fn hook(namespace: &str, url: &str, ca_bundle: &Value) -> Value {
    json!({
        "name": format!("{namespace}.example.org"),
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "clientConfig": {"url": url, "caBundle": ca_bundle},
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace}},
        "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]}],
    })
}

/// `kind` is `Mutating` or `Validating`.
pub fn register(cluster: &Cluster, kind: &str, hook: Value) {
    let kind = format!("{kind}WebhookConfiguration");
    let metadata = json!({"generateName": "peer-"});
    cluster.create(json!({"apiVersion": "admissionregistration.k8s.io/v1", "kind": kind, "metadata": metadata, "webhooks": [hook]}));
}
