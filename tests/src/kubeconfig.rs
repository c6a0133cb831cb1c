//! The kubeconfig files that the harness hands out.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

/// JSON, which every client reads as YAML. The cluster, context and user are all named `local`.
pub(crate) fn over_tls(server: &str, authority_pem: &str, token: &str) -> String {
    let cluster = json!({"server": server, "certificate-authority-data": BASE64_STANDARD.encode(authority_pem)});
    render(cluster, json!({"token": token}))
}

pub(crate) fn plain(server: &str) -> String {
    render(json!({"server": server}), json!({}))
}

fn render(cluster: Value, user: Value) -> String {
    let config = json!({
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": "local", "cluster": cluster}],
        "users": [{"name": "local", "user": user}],
        "contexts": [{"name": "local", "context": {"cluster": "local", "user": "local"}}],
        "current-context": "local",
    });
    format!("{config:#}\n")
}
