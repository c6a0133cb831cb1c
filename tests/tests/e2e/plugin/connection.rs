//! kubectl's connection flags.

use std::io;

use reserve_tests::{Action, Proxy, http::Server};

use super::*;

#[test]
fn flags_take_the_place_of_the_kubeconfigs_settings() {
    let site = Site::with_nodes(&["n1"]);
    let dead_end = Proxy::start(&site, |_| Action::DropBefore);
    let kubeconfig = format!("--kubeconfig {}", site.kubeconfig().display());
    let server = format!("--server {} --token {}", site.server(), site.token());
    let authority = site.sandbox().write("authority.pem", site.authority());
    for flags in [
        format!("{kubeconfig} --context local --cluster local --user local"),
        format!("{kubeconfig} --as someone --as-uid 7 --as-group system:masters"),
        format!("{server} --certificate-authority {}", authority.display()),
        format!("{server} --insecure-skip-tls-verify"),
    ] {
        dead_end.reserve(&format!("rank --nodes n1 {flags}")).expect(0).says("n1");
    }
    dead_end.reserve(&format!("status {server}")).expect(1).says("certificate");
    assert!(dead_end.requests().is_empty());
}

#[test]
fn a_server_that_never_answers_is_given_up_on() {
    let site = Site::with_nodes(&[]);
    let silent = Server::start(|mut stream| _ = io::copy(&mut stream, &mut io::sink()));
    let line = format!("status --server {} --request-timeout 1s", silent.url());
    site.refuses(&line, &["no answer", "--request-timeout"]);
}
