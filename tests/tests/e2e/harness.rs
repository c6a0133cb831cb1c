//! The harness does what the other tests trust it to do.

use std::{
    collections::HashMap,
    fs,
    io::{BufRead, BufReader},
    net::TcpStream,
    path::Path,
    process::{Command, Stdio},
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
};

use reserve_tests::{
    Action, Cluster, Kubelet, Outcome, Proxy, Sandbox,
    binaries::{self, Releases},
    clients::{self, Mode},
    eventually,
    http::{self, Request, Server},
    json,
    objects::{budget, daemon_set, deployment, job, node, pod, stateful_set},
    real_node,
};
use sha2::{Digest, Sha256};

/// Serves a kubectl and an etcd as their projects lay them out, and counts the requests.
fn releases(checksum: impl Fn(&[u8]) -> String) -> (Server, Releases, Arc<AtomicUsize>) {
    let (os, arch, etcd) = (std::env::consts::OS, Releases::architecture(), Releases::ETCD);
    let stem = format!("etcd-{etcd}-{os}-{arch}");
    let scratch = Sandbox::new();
    scratch.write(&format!("{stem}/etcd"), "stand-in etcd");
    Outcome::of(
        Command::new("tar").current_dir(scratch.folder()).args(["-czf", "etcd.tgz", &stem]),
    )
    .expect(0);
    let archive = fs::read(scratch.folder().join("etcd.tgz")).unwrap();
    let kubectl = format!("/v1.2.3/bin/{os}/{arch}/kubectl");
    let files = HashMap::from([
        (format!("{kubectl}.sha256"), checksum(b"stand-in kubectl").into_bytes()),
        (kubectl, b"stand-in kubectl".to_vec()),
        (
            format!("/{etcd}/SHA256SUMS"),
            format!("00  other.zip\n{}  {stem}.tar.gz\n", checksum(&archive)).into_bytes(),
        ),
        (format!("/{etcd}/{stem}.tar.gz"), archive),
    ]);
    let requests = Arc::<AtomicUsize>::default();
    let count = requests.clone();
    let server = Server::start(move |mut stream| {
        let request = Request::read(&mut BufReader::new(&stream)).unwrap();
        count.fetch_add(1, Ordering::SeqCst);
        let (status, body) = files.get(&request.path).map_or((404, &[][..]), |file| (200, file));
        let _ = http::respond(&mut stream, status, &[], body);
    });
    let releases = Releases {
        kubernetes: server.url(),
        etcd: server.url(),
        helm: server.url(),
        opa: server.url(),
    };
    (server, releases, requests)
}

#[test]
fn concurrent_callers_download_a_release_once_even_after_an_interrupted_install() {
    let (_server, releases, requests) = releases(|bytes| format!("{:x}", Sha256::digest(bytes)));
    let cache = Sandbox::new();
    cache.write("staging/kubectl", "half a downl");
    std::thread::scope(|scope| {
        for name in ["kubectl", "etcd", "kubectl", "etcd"] {
            let (releases, cache) = (&releases, cache.folder());
            scope.spawn(move || {
                let path = binaries::install(cache, name, |staging| {
                    releases.fetch(name, "1.2.3", staging)
                })
                .unwrap();
                assert_eq!(fs::read_to_string(path).unwrap(), format!("stand-in {name}"));
            });
        }
    });
    assert_eq!(requests.load(Ordering::SeqCst), 4, "one checksum and one file for each program");
}

#[test]
fn a_download_with_the_wrong_checksum_is_not_installed() {
    let (_server, releases, _) = releases(|_| "0".repeat(64));
    let cache = Sandbox::new();
    for (name, why) in
        [("kubectl", "its checksum is"), ("etcd", "its checksum is"), ("kubelet", "404")]
    {
        let error = binaries::install(cache.folder(), name, |staging| {
            releases.fetch(name, "1.2.3", staging)
        });
        assert!(error.as_ref().unwrap_err().contains(why), "{error:?}");
    }
    assert_eq!(fs::read_dir(cache.folder().join("bin")).unwrap().count(), 0);
}

#[test]
fn a_cluster_ends_when_its_test_process_is_killed() {
    const VICTIM: &str = "RESERVE_TEST_VICTIM";
    if std::env::var_os(VICTIM).is_some() {
        let cluster = Cluster::bare();
        println!("\nup {} {}", cluster.server(), cluster.sandbox().folder().display());
        // Returns only if the outer test has gone.
        std::io::stdin().lines().next();
        return;
    }
    let mut victim = Command::new(std::env::current_exe().unwrap())
        .args(["harness::a_cluster_ends_when_its_test_process_is_killed", "--exact", "--nocapture"])
        .env(VICTIM, "1")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(victim.stdout.take().unwrap()).lines().map(Result::unwrap);
    let report =
        lines.find_map(|line| line.strip_prefix("up https://").map(str::to_owned)).unwrap();
    let (address, folder) = report.split_once(' ').unwrap();
    assert!(TcpStream::connect(address).is_ok() && Path::new(folder).exists());
    victim.kill().unwrap();
    victim.wait().unwrap();
    eventually("the API server to end", || TcpStream::connect(address).is_err());
    eventually("the folder to go", || !Path::new(folder).exists());
}

#[test]
fn components_act_under_their_real_user_names() {
    let cluster = Cluster::shared();
    // This policy refuses every pod and binding in one namespace, naming whoever asked.
    let admission = |kind: &str, spec| {
        let metadata = json!({"name": "who"});
        cluster.create(
            json!({"apiVersion": "admissionregistration.k8s.io/v1", "kind": kind, "metadata": metadata, "spec": spec}),
        )
    };
    let rule = json!({"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods", "pods/binding"]});
    let refusal = json!({
        "expression": "request.namespace != 'who' || request.userInfo.username == 'admin'",
        "messageExpression": "'asked by ' + request.userInfo.username",
    });
    admission(
        "ValidatingAdmissionPolicy",
        json!({"matchConstraints": {"resourceRules": [rule]}, "validations": [refusal]}),
    );
    admission(
        "ValidatingAdmissionPolicyBinding",
        json!({"policyName": "who", "validationActions": ["Deny"]}),
    );
    cluster.as_user("ada").dry_run(pod("who", "p")).refused(403, "cannot create");
    cluster.grant("ada", json!([{"apiGroups": [""], "resources": ["pods"], "verbs": ["create"]}]));
    eventually("the policy", || {
        cluster.as_user("ada").dry_run(pod("who", "p")).message().contains("asked by ada")
    });

    cluster.add_node(node("n1"));
    cluster.create(pod("who", "plain"));
    cluster.create(daemon_set(pod("who", "agent")));
    for user in ["system:kube-scheduler", "system:serviceaccount:kube-system:daemon-set-controller"]
    {
        eventually(user, || {
            json!(cluster.list("events", "who")).to_string().contains(&format!("asked by {user}"))
        });
    }
}

#[test]
fn the_scheduler_places_pods_and_the_stand_in_kubelet_runs_and_ends_them() {
    let cluster = Cluster::shared();
    cluster.add_node(node("open"));
    cluster.add_node(node("gpu").gpus(4).taint("gpu=yes:NoSchedule"));
    cluster.add_node(node("down").not_ready());
    cluster.create(pod("lab", "stuck").on("down"));
    cluster.create(pod("lab", "stranger").gpus(1));
    cluster
        .create(pod("lab", "guest").gpus(1).tolerate(json!({"key": "gpu", "operator": "Exists"})));
    assert_eq!(cluster.scheduled("lab", "stranger"), None);
    assert_eq!(cluster.scheduled("lab", "guest").as_deref(), Some("gpu"));
    cluster.running("lab", "guest");
    cluster.kubectl("logs -n lab guest").expect(0).says("stand-in log of lab/guest");
    cluster.delete("pod", "lab/guest");
    eventually("the pod to go", || cluster.try_get("pod", "lab/guest").is_none());

    assert_eq!(cluster.get("pod", "lab/stuck")["status"]["phase"], "Pending");
    cluster.patch_status(
        "node",
        "down",
        json!({"conditions": [{"type": "Ready", "status": "True"}]}),
    );
    cluster.running("lab", "stuck");
}

#[test]
fn the_stand_in_kubelet_serves_probe_logs_and_stats_across_a_restart_of_the_api_server() {
    let cluster = Cluster::start();
    cluster.restart_api_server();
    cluster.kubelet().set_hang("n2");
    for name in ["n1", "n2"] {
        cluster.add_node(node(name));
        cluster.kubelet().set_logs(name, &format!("reading of {name}"));
        cluster.create(pod("lab", name).label("app.kubernetes.io/name", "reserve-probe").on(name));
    }
    eventually("the probe to end", || {
        cluster.get("pod", "lab/n1")["status"]["phase"] == "Succeeded"
    });
    cluster.kubectl("logs -n lab n1 --follow").expect(0).says("reading of n1");
    cluster.running("lab", "n2");
    cluster.kubectl("logs -n lab n2").expect(0).says("reading of n2");

    cluster.create(pod("lab", "notebook").empty_dir("work", "/work").shared_memory().on("n1"));
    cluster.running("lab", "notebook");
    cluster.kubelet().set_usage("lab/notebook", "work", 42);
    let stats = || cluster.request("GET", "/api/v1/nodes/n1/proxy/stats/summary", None);
    let volumes = json!([{"name": "work", "usedBytes": 42}, {"name": "shm", "usedBytes": Kubelet::DEFAULT_USAGE}]);
    assert_eq!(stats().ok()["pods"][0]["volume"], volumes);
    cluster.kubelet().set_unreachable("n1");
    assert!(!stats().is_ok());
}

#[test]
fn a_shared_cluster_is_emptied_between_tests() {
    for _ in 0..3 {
        let cluster = Cluster::shared();
        for kind in ["nodes", "pods", "deployments", "jobs", "pdb", "nres"] {
            assert_eq!(cluster.list(kind, ""), [json!(null); 0], "{kind}");
        }
        cluster.namespace("lab");
        assert_eq!(cluster.get("namespace", "lab")["metadata"]["labels"]["team"], json!(null));
        assert_eq!(cluster.as_user("ada").request("GET", "/api/v1/nodes", None).status, 403);

        cluster.merge_patch("namespace", "lab", json!({"metadata": {"labels": {"team": "a"}}}));
        cluster
            .grant("ada", json!([{"apiGroups": [""], "resources": ["nodes"], "verbs": ["list"]}]));
        cluster.add_node(node("n1"));
        cluster.create(deployment(pod("lab", "web"), 20));
        cluster.create(budget("lab", "web", "workload=web", 0));
        cluster.create(stateful_set(pod("lab", "db")));
        cluster.create(daemon_set(pod("lab", "agent")));
        cluster.create(job(pod("lab", "batch")));
        cluster.create(
            pod("lab", "held").with(json!({"metadata": {"finalizers": ["example.org/hold"]}})),
        );
        eventually("all pods to run", || {
            cluster.list("pods", "lab?fieldSelector=status.phase=Running").len() == 24
        });
    }
}

#[test]
fn the_proxy_refuses_cuts_and_streams() {
    let cluster = Cluster::shared();
    cluster.add_node(node("n1"));
    let proxy =
        Proxy::start(&cluster, |seen| match seen.body["metadata"]["labels"]["fate"].as_str() {
            Some("refused") => Action::Answer(409, None),
            Some("lost") => Action::DropBefore,
            Some("unheard") => Action::DropAfter,
            _ => Action::Pass,
        });
    let fate = || cluster.get("node", "n1")["metadata"]["labels"]["fate"].clone();
    proxy.kubectl("label node n1 fate=refused").expect(1).says("Conflict");
    proxy.kubectl("label node n1 fate=lost").expect(1);
    assert_eq!(fate(), json!(null));
    proxy.kubectl("label node n1 fate=unheard").expect(1);
    assert_eq!(fate(), "unheard");
    assert_eq!(proxy.requests().iter().filter(|seen| seen.is_write()).count(), 3);

    std::thread::scope(|scope| {
        scope.spawn(|| {
            proxy.kubectl("wait node n1 --for=jsonpath={.spec.unschedulable}=true").expect(0)
        });
        eventually("the watch", || {
            proxy.requests().iter().any(|seen| seen.path.contains("watch=true"))
        });
        cluster.merge_patch("node", "n1", json!({"spec": {"unschedulable": true}}));
    });
}

#[test]
fn the_real_clients_create_pods() {
    if !clients::available() {
        return;
    }
    let cluster = Cluster::start();
    cluster.add_node(node("n1"));
    let running = |label: &str, count: usize| {
        let scope = format!("?labelSelector={label}&fieldSelector=status.phase=Running");
        eventually(label, || cluster.list("pods", &scope).len() == count);
    };
    for (mode, label, count) in
        [(Mode::Client, "spark-role=executor", 2), (Mode::Cluster, "spark-role=driver", 1)]
    {
        let _spark = clients::spark_submit(&cluster, "spark", mode, 2);
        running(label, count);
    }
    let _operator = clients::dask_operator(&cluster);
    cluster.create(clients::dask_cluster("dask", "demo", 3));
    running("dask.org/component=scheduler", 1);
    running("dask.org/component=worker", 3);
}

#[test]
fn a_real_node_runs_containers_and_keeps_its_files_to_itself() {
    const TOOLS: [&str; 2] = ["/usr/bin/stand-in-smi", "/home/stand-in/bin/stand-in-smi"];
    real_node::run("harness::a_real_node_runs_containers_and_keeps_its_files_to_itself", |node| {
        for tool in TOOLS {
            node.host_file(tool, "#!/bin/sh\necho stand-in reading\n");
        }
        node.host_device("/dev/stand-in0");
        node.image("local/web:1", &[("/www/index.html", b"served by a pod")]);
        let serve =
            ["sh", "-c", "httpd -p 8080 -h /www; exec 3</dev/stand-in0; echo started; sleep 999"];
        node.create(
            pod("lab", "web")
                .label("app", "web")
                .spec(json!({"hostPID": true}))
                .volume("host", "/host", json!({"hostPath": {"path": "/"}}))
                .container(json!({"image": "local/web:1", "command": serve, "securityContext": {"privileged": true}})),
        );
        assert_eq!(node.running("lab", "web"), real_node::NAME);
        eventually("the log", || node.kubectl("logs -n lab web").mentions("started"));
        node.kubectl("exec -n lab web -- ps").expect(0).says("kubelet");
        node.kubectl("exec -n lab web -- sh -c 'ls -l /proc/*/fd/3 /host/dev'")
            .says("-> /dev/stand-in0");
        for tool in TOOLS {
            node.kubectl(&format!("exec -n lab web -- chroot /host {tool}"))
                .expect(0)
                .says("stand-in reading");
        }

        node.kubectl("expose -n lab pod web --port 80 --target-port 8080").expect(0);
        let address =
            node.get("service", "lab/web")["spec"]["clusterIP"].as_str().unwrap().to_owned();
        eventually("the Service, from the API server's side", || {
            let mut fetch = node.command("busybox");
            Outcome::of(fetch.args(["timeout", "2", "busybox", "wget", "-qO-", &address]))
                .mentions("served by a pod")
        });
        node.kubectl("exec -n lab web -- nc -w 2 10.96.0.1 443").expect(0);
        node.helm("list").expect(0);
    });
    if std::env::var_os("RESERVE_TEST_INSIDE_NODE").is_none() {
        assert!(!TOOLS.iter().chain(&["/dev/stand-in0"]).any(|path| Path::new(path).exists()));
    }
}
