//! The short-lived privileged pod of `--probe`.

use crate::render::terminal;
use reserve_cluster::{Api, Error, Kind, Method};
use reserve_model::gpu::probe;
use serde_json::{Value, json};
use std::{
    collections::BTreeMap,
    sync::{Mutex, MutexGuard, PoisonError},
    time::Duration,
};
use tokio::sync::RwLock;

pub const HOST_ROOT: &str = "/host";
const NAME: &str = "reserve-probe";

/// The path of each pod that may exist, so that Ctrl-C can remove it.
static LIVE: Mutex<BTreeMap<String, Api>> = Mutex::new(BTreeMap::new());
/// Held while a pod is being created, so that its removal cannot overtake it.
static CREATING: RwLock<()> = RwLock::const_new(());

fn live() -> MutexGuard<'static, BTreeMap<String, Api>> {
    LIVE.lock().unwrap_or_else(PoisonError::into_inner)
}

fn manifest(name: &str, node: &str, image: &str, command: &[String], limit: Duration) -> Value {
    // The kubelet expands $(NAME) and $$ in a command.
    let command: Vec<_> = command.iter().map(|word| word.replace('$', "$$")).collect();
    json!({
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {
            "name": name,
            "labels": {"app.kubernetes.io/name": NAME, "app.kubernetes.io/managed-by": "kubectl-reserve", "sidecar.istio.io/inject": "false"},
        },
        "spec": {
            "nodeName": node,
            "hostPID": true,
            "restartPolicy": "Never",
            // It ends by itself if this program dies.
            "activeDeadlineSeconds": limit.as_secs().min(3600) + 10,
            "terminationGracePeriodSeconds": 0,
            "automountServiceAccountToken": false,
            "enableServiceLinks": false,
            "tolerations": [{"operator": "Exists"}],
            "containers": [{
                "name": "probe",
                "image": image,
                "imagePullPolicy": "IfNotPresent",
                "command": command,
                // Requests of zero, so that a full node's kubelet still takes it.
                "resources": {"requests": {"cpu": "0", "memory": "0"}, "limits": {"cpu": "1", "memory": "512Mi"}},
                "securityContext": {"privileged": true, "runAsUser": 0},
                "volumeMounts": [{"name": "host", "mountPath": HOST_ROOT, "readOnly": true}],
            }],
            "volumes": [{"name": "host", "hostPath": {"path": "/"}}],
        },
    })
}

/// Runs `command` on `node`, and gives its output. The pod is removed whatever happens.
pub async fn run(
    api: &Api,
    node: &str,
    namespace: &str,
    image: &str,
    command: Vec<String>,
    limit: Duration,
) -> Result<Vec<u8>, String> {
    let name = format!("{NAME}-{:010x}", fastrand::u64(..1 << 40));
    let (path, pod) =
        (Kind::POD.object(namespace, &name), manifest(&name, node, image, &command, limit));
    live().insert(path.clone(), api.clone());
    let (creator, collection, creating) =
        (api.clone(), Kind::POD.collection(namespace), CREATING.read().await);
    // A task of its own, so that an interruption does not abandon the request in flight.
    let created = tokio::spawn(async move {
        (creator.send(Method::POST, &collection, Some(&pod)).await, drop(creating)).0
    });
    let mut phase = "not created".to_string();
    let result = match created.await {
        Ok(Err(error)) if !error.is(409) => {
            if !error.is_transient() {
                live().remove(&path);
            }
            Err(format!(
                "cannot create the probe pod: {error}. With -n, choose a namespace where you may run privileged pods"
            ))
        }
        _ => {
            let output = tokio::time::timeout(limit, output(api, &path, &mut phase)).await;
            output.unwrap_or_else(|_| Err(format!("the probe gave no answer in {limit:?} (its pod was {phase}): check the node, or raise --timeout")))
        }
    };
    remove(&path).await;
    result
}

async fn output(api: &Api, path: &str, phase: &mut String) -> Result<Vec<u8>, String> {
    let failed = |error: Error| format!("cannot read the probe pod: {error}");
    loop {
        let pod: Value = api
            .get(path)
            .await
            .map_err(failed)?
            .ok_or("someone deleted the probe pod: run this again")?;
        // Without it the probe would see only itself, and find nothing wrong.
        if pod["spec"]["hostPID"] != true {
            return Err("an admission policy took hostPID from the probe pod: with -n, choose a namespace that it exempts".into());
        }
        let (status, state) = (&pod["status"], &pod["status"]["containerStatuses"][0]["state"]);
        let why = |of: &Value| {
            [&of["reason"], &of["message"]]
                .into_iter()
                .filter_map(Value::as_str)
                .collect::<Vec<_>>()
                .join(": ")
        };
        *phase = status["phase"].as_str().unwrap_or_default().into();
        match state["waiting"]["reason"].as_str() {
            Some(reason) if reason.contains("Image") || reason.contains("Error") => {
                return Err(format!(
                    "the probe pod cannot start ({}): try another --probe-image",
                    why(&state["waiting"])
                ));
            }
            _ if phase == "Failed" => {
                return Err(format!(
                    "the probe pod failed ({}{}): try another --probe-image",
                    why(status),
                    why(&state["terminated"])
                ));
            }
            _ if phase == "Succeeded" || state["terminated"]["exitCode"] == 0 => break,
            _ => tokio::time::sleep(Duration::from_millis(250)).await,
        }
    }
    let log = format!("{path}/log?container=probe&limitBytes={}", probe::MAX_BYTES + 1);
    Ok(api.send(Method::GET, &log, None).await.map_err(failed)?.into())
}

async fn remove(path: &str) {
    let Some(api) = live().get(path).cloned() else { return };
    match api.send(Method::DELETE, path, Some(&json!({"gracePeriodSeconds": 0}))).await {
        Err(error) if !error.is(404) => {
            terminal::warn(&format!(
                "A probe pod was not removed ({error}). It ends by itself; delete it with `kubectl delete pods -A -l app.kubernetes.io/name={NAME}`."
            ));
        }
        _ => {}
    }
    live().remove(path);
}

/// Removes the pods of probes that were interrupted.
pub async fn remove_all() {
    let _none_in_flight = CREATING.write().await;
    let paths: Vec<_> = live().keys().cloned().collect();
    futures::future::join_all(paths.iter().map(|path| remove(path))).await;
}
