//! Asks the kubelets how full each emptyDir is.

use crate::{Api, CONCURRENCY, Kind};
use futures::{StreamExt, stream};
use reserve_model::k8s::Pod;
use serde::Deserialize;
use std::collections::{BTreeSet, HashMap};

/// Bytes by pod UID and volume name, from each kubelet, and what could not be read.
pub async fn usage(
    api: Option<&Api>,
    pods: &[&Pod],
) -> (HashMap<(String, String), i64>, Vec<String>) {
    #[derive(Default, Deserialize)]
    #[serde(default, rename_all = "camelCase")]
    struct Stats {
        pods: Vec<Stats>,
        pod_ref: HashMap<String, String>,
        volume: Vec<Stats>,
        name: String,
        used_bytes: Option<i64>,
    }
    let (mut bytes, mut failures) = (HashMap::new(), Vec::new());
    let Some(api) = api else { return (bytes, failures) };
    let scratching =
        pods.iter().filter(|pod| pod.spec.volumes.iter().any(|volume| volume.empty_dir.is_some()));
    let nodes: BTreeSet<_> = scratching.map(|pod| pod.spec.node_name.clone()).collect();
    let read = |node: String| async move {
        let path = format!("{}/proxy/stats/summary", Kind::NODE.named(&node));
        let answer = api.once(crate::Method::GET, &path, None).await;
        let stats = answer.map_err(|error| error.to_string()).and_then(|body| {
            serde_json::from_slice::<Stats>(&body).map_err(|error| error.to_string())
        });
        stats.map_err(|why| format!("volume usage on {node}: {why}"))
    };
    for summary in stream::iter(nodes).map(read).buffered(CONCURRENCY).collect::<Vec<_>>().await {
        for pod in summary.map_err(|why| failures.push(why)).unwrap_or_default().pods {
            let uid = pod.pod_ref.get("uid").cloned().unwrap_or_default();
            bytes.extend(
                pod.volume
                    .into_iter()
                    .filter_map(|volume| Some(((uid.clone(), volume.name), volume.used_bytes?))),
            );
        }
    }
    (bytes, failures)
}
