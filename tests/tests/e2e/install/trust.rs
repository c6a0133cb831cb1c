//! What the webhook keeps in its Secret, tells the API server to trust, and serves.

use std::{net::TcpStream, sync::Arc, time::Duration};

use base64::prelude::{BASE64_STANDARD, Engine};
use reserve_tests::{Api, Value, eventually, json};
use rustls::pki_types::{CertificateDer, pem::PemObject};

pub const SECRET: &str = "nodereserve/reserve-webhook-tls";
pub const CONFIGURATIONS: [&str; 2] =
    ["mutatingwebhookconfiguration", "validatingwebhookconfiguration"];

pub fn decode(field: &Value) -> String {
    String::from_utf8(BASE64_STANDARD.decode(field.as_str().unwrap_or_default()).unwrap()).unwrap()
}

/// One entry of the Secret. Empty if it is missing.
pub fn stored(api: &Api, key: &str) -> String {
    decode(&api.try_get("secret", SECRET).unwrap_or_default()["data"][key])
}

/// The caBundle of every hook.
pub fn bundles(api: &Api) -> Vec<String> {
    let hooks = CONFIGURATIONS.map(|kind| api.get(kind, "nodereserve")["webhooks"].take());
    let hooks = hooks.iter().flat_map(|hooks| hooks.as_array().unwrap());
    hooks.map(|hook| decode(&hook["clientConfig"]["caBundle"])).collect()
}

/// The certificate at `address`, if it is valid for `host` to a client that trusts only `authority`.
pub fn served(address: &str, host: &str, authority: &str) -> Option<CertificateDer<'static>> {
    let mut roots = rustls::RootCertStore::empty();
    roots.add_parsable_certificates(CertificateDer::pem_slice_iter(authority.as_bytes()).flatten());
    let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let config = rustls::ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_root_certificates(roots)
        .with_no_client_auth();
    let mut tls =
        rustls::ClientConnection::new(config.into(), host.to_owned().try_into().unwrap()).unwrap();
    let mut socket = TcpStream::connect(address.trim_start_matches("https://")).ok()?;
    socket.set_read_timeout(Some(Duration::from_secs(30))).unwrap();
    tls.complete_io(&mut socket).ok()?;
    tls.peer_certificates()?.first().cloned()
}

/// Whether the Service's name at `address` is vouched for by `authority`.
pub fn is_signed_by(address: &str, authority: &str) -> bool {
    served(address, "reserve-webhook.nodereserve.svc", authority).is_some()
}

/// Waits until every replica serves a certificate of a CA other than `old`, and returns that CA.
pub fn await_new_authority(api: &Api, replicas: &[String], old: &str) -> String {
    let new = eventually("a new CA", || {
        Some(stored(api, "ca.crt")).filter(|now| !now.is_empty() && now != old)
    });
    for replica in replicas {
        eventually("a certificate of the new CA", || is_signed_by(replica, &new));
        assert!(!is_signed_by(replica, old));
    }
    new
}

/// Takes a rotation from the request to the withdrawal of the old CA.
pub fn rotate(api: &Api, replicas: &[String]) {
    let annotate = |key: &str, value: &str| {
        api.merge_patch("secret", SECRET, json!({"metadata": {"annotations": {key: value}}}))
    };
    let old = stored(api, "ca.crt");
    annotate("nodereserve.dev/rotate", "now");
    let new = await_new_authority(api, replicas, &old);
    // Spares us the ten minutes for which both are trusted.
    annotate("nodereserve.dev/previous-ca-retired-at", "2020-01-01T00:00:00Z");
    eventually("the old CA to be withdrawn", || bundles(api).iter().all(|bundle| *bundle == new));
}
