//! Every way in which kubectl reaches a cluster.

use reserve_tests::{Action, Cluster, Outcome, Proxy, Value, http, json, objects::*};
use std::{
    io::{self, BufReader, Write},
    net::TcpStream,
    path::PathBuf,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
};

const RANK: &str = "rank --nodes n1 -o name";

fn kubeconfig(cluster: &Cluster, name: &str, parts: Value) -> PathBuf {
    let mut config = json!({"apiVersion": "v1", "kind": "Config"});
    merge(&mut config, parts);
    cluster.sandbox().write(name, config.to_string())
}

/// The cluster's own entry, from its kubeconfig.
fn cluster_entry(cluster: &Cluster) -> Value {
    cluster.kubectl("config view --raw --flatten -o json").json()["clusters"][0]["cluster"].take()
}

fn whole(entry: Value, user: Value) -> Value {
    let context = json!({"name": "x", "context": {"cluster": "c", "user": "u"}});
    json!({"current-context": "x", "contexts": [context], "clusters": [{"name": "c", "cluster": entry}], "users": [{"name": "u", "user": user}]})
}

#[test]
fn kubeconfig_files_flags_and_credential_plugins_all_connect() {
    let cluster = Cluster::shared();
    cluster.add_node(node("n1"));
    let with = |files: &str, flags: &str| {
        Outcome::of(cluster.reserve_command(&format!("{RANK} {flags}")).env("KUBECONFIG", files))
    };
    let (entry, token) = (cluster_entry(&cluster), cluster.token().to_string());

    let contexts = json!([{"name": "bad", "context": {"cluster": "c", "user": "nobody"}}, {"name": "good", "context": {"cluster": "c", "user": "u"}}]);
    let first =
        kubeconfig(&cluster, "first", json!({"current-context": "bad", "contexts": contexts}));
    let users = json!([{"name": "u", "user": {"token": token}}, {"name": "nobody", "user": {"token": "wrong"}}]);
    let second = kubeconfig(
        &cluster,
        "second",
        json!({"clusters": [{"name": "c", "cluster": entry}], "users": users}),
    );
    let files = format!("{}:/no/such/file:{}", first.display(), second.display());
    with(&files, "").expect(1).says("Log in again");
    with(&files, "--context nope").expect(1).says("has no context").says("bad, good");
    for flags in [
        "--context good",
        "--user u --cluster c",
        &format!("--token {token}"),
        &format!("--kubeconfig '{}'", cluster.kubeconfig().display()),
    ] {
        assert_eq!(with(&files, flags).expect(0).stdout, "node/n1\n", "{flags}");
    }

    let (direct, ca) = (
        format!("--server {} --token {token}", cluster.server()),
        cluster.sandbox().write("ca.pem", cluster.authority()),
    );
    with("/no/such/file", &format!("{direct} --certificate-authority '{}'", ca.display()))
        .expect(0);
    with("/no/such/file", &format!("{direct} --insecure-skip-tls-verify")).expect(0);
    with(
        "/no/such/file",
        &format!(
            "{direct} --certificate-authority '{}' --tls-server-name other.example.org",
            ca.display()
        ),
    )
    .expect(1)
    .says("certificate");

    let client = cluster.client_certificate("ann");
    let [cert, key] = [("ann.crt", client.cert), ("ann.key", client.key)]
        .map(|(name, pem)| cluster.sandbox().write(name, pem).display().to_string());
    let flags = format!(
        "--server {} --certificate-authority '{}' --client-certificate '{cert}' --client-key '{key}'",
        cluster.server(),
        ca.display()
    );
    with("/no/such/file", &flags).expect(1).says(r#"User "ann" cannot list"#);

    let credential = json!({"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": {"token": token}});
    let exec = json!({"apiVersion": "client.authentication.k8s.io/v1", "command": "echo", "args": [credential.to_string()], "interactiveMode": "Never"});
    with(kubeconfig(&cluster, "exec", whole(entry, json!({"exec": exec}))).to_str().unwrap(), "")
        .expect(0);
}

#[test]
fn a_proxy_from_the_kubeconfig_or_the_environment_carries_the_requests() {
    let cluster = Cluster::shared();
    cluster.add_node(node("n1"));
    let (tunnels, upstream) = (
        Arc::new(AtomicUsize::new(0)),
        cluster.server().trim_start_matches("https://").to_string(),
    );
    let count = tunnels.clone();
    // A stand-in proxy, which tunnels to the API server and nowhere else.
    let proxy = http::Server::start(move |mut client| {
        if http::Request::read(&mut BufReader::new(&client))
            .is_some_and(|request| request.method == "CONNECT")
        {
            count.fetch_add(1, Ordering::SeqCst);
            let server = TcpStream::connect(&upstream).unwrap();
            client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").unwrap();
            std::thread::scope(|scope| {
                scope.spawn(|| io::copy(&mut &server, &mut &client));
                _ = io::copy(&mut &client, &mut &server);
                _ = server.shutdown(std::net::Shutdown::Both);
            });
        }
    });
    let mut entry = cluster_entry(&cluster);
    entry["proxy-url"] = json!(proxy.url());
    let config = kubeconfig(&cluster, "proxied", whole(entry, json!({"token": cluster.token()})));
    for (name, value) in
        [("KUBECONFIG", config.display().to_string()), ("HTTPS_PROXY", proxy.url())]
    {
        Outcome::of(
            cluster
                .reserve_command(RANK)
                .env_remove("NO_PROXY")
                .env_remove("no_proxy")
                .env(name, value),
        )
        .expect(0);
        assert!(tunnels.swap(0, Ordering::SeqCst) > 0, "{name}");
    }
}

#[test]
fn impersonation_reaches_the_server_and_its_warnings_are_shown() {
    let cluster = Cluster::start();
    cluster.add_node(node("n1"));
    cluster.add_node(node("n2"));
    cluster
        .reserve(&format!("{RANK} --as stranger"))
        .expect(1)
        .says(r#"User "stranger" cannot list"#)
        .says("RBAC");
    let rule = json!({"apiGroups": [""], "apiVersions": ["v1"], "operations": ["UPDATE"], "resources": ["nodes"]});
    let check = json!({"expression": "false", "messageExpression": "'changed by uid ' + request.userInfo.uid"});
    let policy = |kind: &str, spec: Value| json!({"apiVersion": "admissionregistration.k8s.io/v1", "kind": kind, "metadata": {"name": "note"}, "spec": spec});
    cluster.create(policy(
        "ValidatingAdmissionPolicy",
        json!({"matchConstraints": {"resourceRules": [rule]}, "validations": [check]}),
    ));
    cluster.create(policy(
        "ValidatingAdmissionPolicyBinding",
        json!({"policyName": "note", "validationActions": ["Warn"]}),
    ));
    let line =
        "cordon c --nodes n1 --dry-run=server --as ops --as-group system:masters --as-uid 4711";
    reserve_tests::eventually("the policy's warning", || {
        cluster.reserve(line).expect(0).mentions("changed by uid 4711")
    });
}

#[test]
fn requests_are_traced_and_a_slow_one_times_out() {
    let cluster = Cluster::shared();
    cluster.add_node(node("n1"));
    for flag in ["-v", "-v 6", "-v=8", "--v=6", "-v9"] {
        let traced = cluster
            .reserve(&format!("{RANK} {flag}"))
            .expect(0)
            .says("GET /api/v1/nodes")
            .never_says(cluster.token());
        assert_eq!(traced.stdout, "node/n1\n");
    }
    let slow = Proxy::start(&cluster, |_| {
        std::thread::sleep(std::time::Duration::from_secs(2));
        Action::Pass
    });
    slow.reserve(&format!("{RANK} --request-timeout 100ms"))
        .expect(1)
        .says("raise --request-timeout");
}
