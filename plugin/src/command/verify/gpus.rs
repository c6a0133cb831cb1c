//! Gathers the evidence for a GPU verdict, by either route.

use super::probe_pod;
use crate::{args, args::Route, render::terminal::Progress};
use anyhow::Result;
use futures::{StreamExt, stream};
use kube::api::AttachParams;
use reserve_cluster::{Api, CONCURRENCY, Error, Kind, observe::pods_by_node};
use reserve_model::{
    gpu::{self, Evidence, NodeVerdict, probe},
    k8s::{Named, Node, Pod},
    text,
};
use std::time::Duration;
use tokio::io::AsyncReadExt;

impl Route {
    /// Each node's verdict, in order. `lazy` spares the probe where the API already shows a GPU held.
    pub async fn verify(
        &self,
        api: &Api,
        nodes: &[Node],
        timeout: &str,
        lazy: bool,
    ) -> Result<Vec<NodeVerdict>> {
        let (limit, allowed) = (args::timeout(timeout)?, self.allowances()?);
        let (claims, slices) = (Kind::CLAIM.all(), Kind::SLICE.all());
        let (claims, slices) = tokio::join!(api.list_any(&claims), api.list_any(&slices));
        let unread = claims.as_ref().err().or(slices.as_ref().err());
        let unread =
            Vec::from_iter(unread.map(|it| format!("DRA allocations could not be listed: {it}")));
        let (claims, slices) = (claims.unwrap_or_default(), slices.unwrap_or_default());
        let progress = Progress::new("checking GPUs");
        let judge = async |(node, pods): (&Node, Result<Vec<Pod>, Error>)| {
            let evidence = Evidence {
                node,
                user_of: reserve_model::pods::stated_user,
                pods: pods.as_deref().unwrap_or_default(),
                claims: &claims,
                slices: &slices,
                unread: &unread,
                allowed: &allowed,
            };
            match &pods {
                Err(error) => {
                    evidence.judge_unprobed(Some(format!("its pods could not be listed: {error}")))
                }
                Ok(_)
                    if !evidence.needs_probe() || (lazy && !evidence.allocations().is_empty()) =>
                {
                    evidence.judge_unprobed(None)
                }
                Ok(_) => self
                    .probe(api, &evidence, limit)
                    .await
                    .unwrap_or_else(|why| evidence.judge_unprobed(Some(why))),
            }
        };
        // Listed first and whole, so that a slow probe cannot hold up another node's list.
        let listed: Vec<_> = pods_by_node(api, nodes, None).collect().await;
        let verdicts =
            stream::iter(listed).map(judge).buffer_unordered(2 * CONCURRENCY).enumerate();
        let mut verdicts: Vec<_> = verdicts
            .inspect(|(done, _)| progress.set(done + 1, nodes.len()))
            .map(|(_, verdict)| verdict)
            .collect()
            .await;
        verdicts.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(verdicts)
    }

    async fn probe(
        &self,
        api: &Api,
        evidence: &Evidence<'_>,
        limit: Duration,
    ) -> Result<NodeVerdict, String> {
        // nvidia-smi is stopped first, so that the rest of the evidence still arrives.
        let command = probe::command(
            (limit.as_secs() * 3 / 4).clamp(1, 3600),
            self.probe.then_some(probe_pod::HOST_ROOT),
        );
        if self.probe {
            let namespace =
                self.namespace.clone().unwrap_or_else(|| api.client().default_namespace().into());
            let (node, image) = (evidence.node.name(), &self.probe_image);
            let output = probe_pod::run(api, node, &namespace, image, command, limit).await?;
            return Ok(evidence.judge(&output, format!("a probe pod in {namespace}"), None));
        }
        let in_driver = async {
            let (pod, container) = driver(api, evidence.pods).await?;
            let output = exec(api, pod, container, command)
                .await
                .map_err(|why| format!("cannot exec in {}: {why}", pod.meta.path()))?;
            Ok(evidence.judge(&output, format!("exec in {}", pod.meta.path()), Some(pod)))
        };
        let late = || {
            Err(format!(
                "the probe gave no answer in {limit:?}: look for a hung driver in dmesg, or raise --timeout"
            ))
        };
        tokio::time::timeout(limit, in_driver).await.unwrap_or_else(|_| late())
    }
}

/// The one driver pod whose DaemonSet really exists. Of two, either could be a look-alike.
async fn driver<'a>(api: &Api, pods: &'a [Pod]) -> Result<(&'a Pod, &'a str), String> {
    let mut drivers = Vec::new();
    for (pod, container) in gpu::driver_containers(pods) {
        let Some(owner) = pod.meta.controller() else { continue };
        let daemon_set =
            api.get::<Named>(&Kind::DAEMON_SET.object(&pod.meta.namespace, &owner.name)).await;
        if daemon_set
            .map_err(|error| format!("cannot check the driver pod's owner: {error}"))?
            .is_some_and(|found| found.meta.uid == owner.uid)
        {
            drivers.push((pod, container));
        }
    }
    match drivers[..] {
        [driver] => Ok(driver),
        [] => Err("no NVIDIA driver pod (a DaemonSet's, with hostPID) runs here: use --probe, which runs the host's driver".into()),
        _ => Err(format!(
            "several pods claim to be the NVIDIA driver ({}): remove the false one, or use --probe",
            text::some(drivers.iter().map(|(pod, _)| pod.meta.path()), 3)
        )),
    }
}

async fn exec(
    api: &Api,
    pod: &Pod,
    container: &str,
    command: Vec<String>,
) -> Result<Vec<u8>, String> {
    let parameters = AttachParams::default().container(container).stderr(false);
    let pods =
        kube::Api::<k8s_openapi::api::core::v1::Pod>::namespaced(api.client(), &pod.meta.namespace);
    let mut process = pods.exec(&pod.meta.name, command, &parameters).await.map_err(|error| {
        match error.to_string() {
            text if text.contains("403") => {
                "forbidden. It takes get and create on pods/exec there: try --as, or --probe".into()
            }
            text => format!("{text}. Check the node's kubelet, or try --probe"),
        }
    })?;
    let mut output = Vec::new();
    if let Some(stdout) = process.stdout() {
        stdout
            .take(probe::MAX_BYTES as u64 + 1)
            .read_to_end(&mut output)
            .await
            .map_err(|error| error.to_string())?;
    }
    match process.take_status() {
        Some(status) if output.is_empty() => Err(status
            .await
            .and_then(|status| status.message)
            .unwrap_or_else(|| "no output".into())
            + ". Try --probe"),
        _ => Ok(output),
    }
}
