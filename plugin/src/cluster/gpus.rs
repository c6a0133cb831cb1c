//! Gathers the evidence for a GPU verdict, by either route.

use super::{pods::pods_by_node, probe_pod};
use crate::{
    args,
    render::{shell_flags, terminal::Progress},
};
use anyhow::{Result, ensure};
use futures::{StreamExt, stream};
use kube::api::AttachParams;
use reserve_cluster::{Api, CONCURRENCY, Error, Kind};
use reserve_model::{
    gpu::{self, Allowances, Evidence, NodeVerdict, probe},
    k8s::{Named, Node, Pod, Quantity},
    text,
};
use serde::de::DeserializeOwned;
use std::time::Duration;
use tokio::io::AsyncReadExt;

/// How to look at a node's GPUs.
#[derive(clap::Args)]
#[command(next_help_heading = "GPU check")]
pub struct Route {
    /// Use a short-lived privileged pod and the host's driver, not the GPU operator's driver container
    #[arg(long)]
    probe: bool,
    /// The probe pod's image. It needs sh, ls, grep, sed, sort and chroot
    #[arg(long, value_name = "IMAGE", default_value = IMAGE, requires = "probe")]
    probe_image: String,
    /// The probe pod's namespace, which must allow privileged pods [default: the context's]
    #[arg(short, long)]
    namespace: Option<String>,
    /// Memory in use on a GPU from which it is not idle, such as 512Mi [default: 256Mi; 384Mi on AMD's MI300 and later]
    #[arg(long, value_name = "SIZE")]
    idle_memory: Option<String>,
    /// A further program that only monitors GPUs. It passes only as a DaemonSet with host access or a host service, with no GPU context
    #[arg(long, value_name = "NAME", value_delimiter = ',', value_parser = clap::builder::NonEmptyStringValueParser::new())]
    agent: Vec<String>,
}

/// A route and its timeout, for the verbs that look once.
#[derive(clap::Args)]
pub struct TimedRoute {
    /// How long each node has to answer
    #[arg(long, value_name = "DURATION", default_value = TIMEOUT)]
    pub timeout: String,
    #[command(flatten)]
    pub route: Route,
}

const IMAGE: &str = "busybox:1.37";

/// The timeout of one node's probe, where the verb's own `--timeout` is for something else.
pub const TIMEOUT: &str = "60s";

/// DRA's objects, from whichever version the cluster has; none if it has no DRA.
pub async fn list_dra<T: DeserializeOwned>(api: &Api, kind: Kind) -> Result<Vec<T>, Error> {
    for version in ["v1", "v1beta2", "v1beta1"] {
        if let Some(objects) = api.list_if_served(&Kind { version, ..kind }.all()).await? {
            return Ok(objects);
        }
    }
    Ok(Vec::new())
}

impl Route {
    pub fn allowances(&self) -> Result<Allowances> {
        let idle_mib = self.idle_memory.as_deref().map(Self::idle_mib).transpose()?;
        Ok(Allowances { idle_mib, agents: self.agent.clone() })
    }

    fn idle_mib(text: &str) -> Result<u64> {
        // nvidia-smi counts in MiB, so a bare number is that.
        let mib = text.parse().or_else(|_| {
            text.replace("iB", "i")
                .parse::<Quantity>()
                .map(|size| (size.units().max(0) >> 20) as u64)
        })?;
        ensure!(mib > 0, "--idle-memory must be at least 1Mi, since idle means less than it");
        Ok(mib)
    }

    /// The flags that choose this route, for the next command that we suggest.
    pub fn flags(&self) -> String {
        let agents = self.agent.join(",");
        let valued = [
            ("--probe-image", Some(&self.probe_image).filter(|image| *image != IMAGE)),
            ("-n", self.namespace.as_ref().filter(|_| self.probe)),
            ("--idle-memory", self.idle_memory.as_ref()),
            ("--agent", Some(&agents).filter(|agents| !agents.is_empty())),
        ];
        format!("{}{}", if self.probe { " --probe" } else { "" }, shell_flags(valued))
    }

    pub fn is_given(&self) -> bool {
        self.probe
            || self.namespace.is_some()
            || self.idle_memory.is_some()
            || !self.agent.is_empty()
    }

    /// Each node's verdict, in order. `lazy` spares the probe where the API already shows a GPU held.
    pub async fn verify(
        &self,
        api: &Api,
        nodes: &[Node],
        timeout: &str,
        lazy: bool,
    ) -> Result<Vec<NodeVerdict>> {
        let (limit, allowed) = (args::timeout(timeout)?, self.allowances()?);
        let (claims, slices) = tokio::join!(list_dra(api, Kind::CLAIM), list_dra(api, Kind::SLICE));
        let unread: Vec<_> = claims
            .as_ref()
            .err()
            .or(slices.as_ref().err())
            .map(|error| format!("DRA allocations could not be listed: {error}"))
            .into_iter()
            .collect();
        let (claims, slices, progress) = (
            claims.unwrap_or_default(),
            slices.unwrap_or_default(),
            Progress::new("checking GPUs"),
        );
        let judge = async |(node, pods): (&Node, Result<Vec<Pod>, Error>)| {
            let evidence = Evidence {
                node,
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
            let output = probe_pod::run(
                api,
                evidence.node.name(),
                &namespace,
                &self.probe_image,
                command,
                limit,
            )
            .await?;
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
