//! The real Spark and Dask clients, as makers of pods. `tests/clients.txt` pins them.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use serde_json::{Value, json};

use crate::{
    Cluster, Outcome, Process, Sandbox,
    binaries::{on_path, path_with, setting},
    real_node::BUSYBOX,
    skip::skip,
};

#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    /// The driver runs here, and creates the executors' pods.
    Client,
    /// Only the driver's pod is created, since the stand-in kubelet never runs it.
    Cluster,
}

/// A running client. Dropping it ends the client and its children, and leaves its pods.
pub struct Client {
    process: Process,
    _sandbox: Sandbox,
}

impl Client {
    pub fn logs(&self) -> String {
        self.process.logs()
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("{}", self.process.log_tail());
        }
    }
}

/// Whether the clients are installed. If not, it has said that the test is skipped, and the test should return.
pub fn available() -> bool {
    let mut missing: Vec<_> =
        ["spark-submit", "kopf"].into_iter().filter(|name| find(name).is_none()).collect();
    missing.extend((on_path("java").is_none() && setting("JAVA_HOME").is_none()).then_some("java"));
    if !missing.is_empty() {
        let remedy = "install tests/clients.txt into a Python environment and name it in RESERVE_TEST_CLIENTS";
        skip("clients", &format!("it needs {}: {remedy}", missing.join(", ")));
    }
    missing.is_empty()
}

fn find(name: &str) -> Option<PathBuf> {
    match setting("RESERVE_TEST_CLIENTS") {
        Some(environment) => Path::new(&environment).join("bin").join(name).canonicalize().ok(),
        None => on_path(name),
    }
}

fn command(cluster: &Cluster, sandbox: &Sandbox, name: &str) -> Command {
    let program = find(name)
        .unwrap_or_else(|| panic!("{name} is not installed: ask clients::available() first"));
    let mut command = cluster.command(&program);
    command.env("PATH", path_with(program.parent().unwrap())).env("TMPDIR", sandbox.folder());
    command.current_dir(sandbox.folder());
    command
}

/// Submits an application that does nothing, and returns before any pod exists.
pub fn spark_submit(cluster: &Cluster, namespace: &str, mode: Mode, executors: u32) -> Client {
    cluster.namespace(namespace);
    let sandbox = Sandbox::new();
    let mut submit = command(cluster, &sandbox, "spark-submit");
    submit
        .env_remove("SPARK_HOME")
        .env("SPARK_LOCAL_IP", "127.0.0.1")
        .env("SPARK_LOCAL_HOSTNAME", "localhost");
    submit.env(
        "SPARK_SUBMIT_OPTS",
        format!("-Djava.io.tmpdir={0} -Duser.home={0}", sandbox.folder().display()),
    );
    submit.args(["--master", &format!("k8s://{}", cluster.server()), "--name", "idle"]);
    for setting in [
        format!("kubernetes.namespace={namespace}"),
        format!("kubernetes.container.image={BUSYBOX}"),
        format!("executor.instances={executors}"),
        "ui.enabled=false".to_owned(),
    ] {
        submit.args(["--conf", &format!("spark.{setting}")]);
    }
    match mode {
        Mode::Client => {
            let script =
                "import time, pyspark\ncontext = pyspark.SparkContext()\ntime.sleep(3600)\n";
            submit
                .args(["--conf", "spark.driver.host=127.0.0.1"])
                .arg(sandbox.write("idle.py", script))
        }
        Mode::Cluster => {
            submit.args(["--deploy-mode", "cluster", "--class", "Idle", "local:///idle.jar"])
        }
    };
    Client { process: sandbox.spawn("spark-submit", &mut submit), _sandbox: sandbox }
}

/// Applies the Dask operator's CRDs and runs it.
pub fn dask_operator(cluster: &Cluster) -> Client {
    let sandbox = Sandbox::new();
    let mut kopf = command(cluster, &sandbox, "kopf");
    let locate = "import importlib.util as u; print(u.find_spec('dask_kubernetes').submodule_search_locations[0])";
    let python = Path::new(kopf.get_program()).with_file_name("python3");
    let package = Outcome::of(Command::new(python).args(["-c", locate])).expect(0).stdout;
    let definitions =
        Path::new(package.trim()).join("operator/deployment/helm/dask-kubernetes-operator/crds");
    for file in fs::read_dir(&definitions)
        .unwrap_or_else(|error| panic!("{}: {error}", definitions.display()))
    {
        let mut apply = cluster.kubectl_command("apply --server-side --filename");
        Outcome::of(apply.arg(file.unwrap().path())).expect(0);
    }
    // kubectl fails, and does not wait, while a definition has no conditions at all.
    crate::eventually("the definitions are served", || {
        cluster.kubectl("wait --for=condition=Established crd --all").code == 0
    });
    kopf.args([
        "run",
        "--standalone",
        "--all-namespaces",
        "--module",
        "dask_kubernetes.operator.controller",
    ]);
    Client { process: sandbox.spawn("kopf", &mut kopf), _sandbox: sandbox }
}

/// A DaskCluster, which the operator turns into a scheduler and `workers` workers.
pub fn dask_cluster(namespace: &str, name: &str, workers: u32) -> Value {
    let spec = |role: &str| json!({"containers": [{"name": role, "image": BUSYBOX}]});
    let service = json!({
        "type": "ClusterIP",
        "selector": {"dask.org/cluster-name": name, "dask.org/component": "scheduler"},
        "ports": [{"name": "tcp-comm", "port": 8786, "protocol": "TCP"}],
    });
    json!({
        "apiVersion": "kubernetes.dask.org/v1",
        "kind": "DaskCluster",
        "metadata": {"namespace": namespace, "name": name},
        "spec": {
            "scheduler": {"spec": spec("scheduler"), "service": service},
            "worker": {"replicas": workers, "spec": spec("worker")},
        },
    })
}

/// Each event of an iCalendar file as Python's `icalendar` reads it. `None`, and skipped, where that is not installed.
pub fn read_icalendar(file: &Path) -> Option<Value> {
    let Some(python) = setting("RESERVE_TEST_CLIENTS").map(|it| Path::new(&it).join("bin/python3"))
    else {
        skip(
            "clients",
            "it needs icalendar: install tests/clients.txt into a Python environment and name it in RESERVE_TEST_CLIENTS",
        );
        return None;
    };
    let script = "import icalendar, json, sys
events = icalendar.Calendar.from_ical(open(sys.argv[1], 'rb').read()).walk('VEVENT')
assert not any(event.errors for event in events)
print(json.dumps([{key: value.dt.isoformat() if key.startswith('DT') else str(value) for key, value in event.items()} for event in events]))";
    Some(Outcome::of(Command::new(python).args(["-c", script]).arg(file)).expect(0).json())
}
