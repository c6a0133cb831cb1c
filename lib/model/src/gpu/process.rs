//! Traces each process that uses a GPU to its pod and person, and tells agents from tenants.

use super::{
    agents::{MPS_SERVER, base_name},
    cgroup::Place,
    probe::{Identity, Reading},
    smi::Device,
};
use crate::k8s::Pod;
use serde::Serialize;
use std::collections::BTreeSet;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Origin {
    Pod,
    /// In a container that no pod of this node accounts for.
    Leaked,
    Host,
    /// Its cgroup could not be read.
    Unknown,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Process {
    pub pid: Option<u32>,
    /// Its program, without arguments.
    pub name: String,
    pub pod: Option<String>,
    pub user: Option<String>,
    pub origin: Origin,
    /// nvidia-smi's type, if it lists the process.
    pub r#type: Option<String>,
    #[serde(rename = "usedMiB")]
    pub used_mib: Option<u64>,
    /// PCI addresses of the GPUs on which it is listed, and the device files that it has open.
    pub devices: Vec<String>,
}

impl Identity {
    fn program(&self) -> &str {
        let comm = self.comm.split_whitespace().next().unwrap_or_default();
        // For a script, `exe` is the interpreter and `comm` the script.
        if !self.exe.is_empty() && base_name(&self.exe).starts_with(comm) {
            &self.exe
        } else {
            comm
        }
    }
}

#[derive(Default)]
pub(super) struct Traced {
    pub tenants: Vec<Process>,
    pub agents: Vec<Process>,
    /// The programs of tenants that lack only an agent's name.
    pub like_agents: BTreeSet<String>,
}

/// Everything that nvidia-smi lists or that holds a device. `host` is the pod in which the probe ran.
pub(super) fn trace(
    gpus: &[Device],
    user_of: fn(&Pod) -> Option<String>,
    reading: &Reading,
    pods: &[Pod],
    host: Option<&Pod>,
    more_agents: &[String],
) -> Traced {
    let mut listed: Vec<(Option<u32>, Vec<_>)> =
        reading.handles.keys().map(|pid| (Some(*pid), Vec::new())).collect();
    let mut place_of: std::collections::HashMap<u32, usize> =
        reading.handles.keys().copied().zip(0..).collect();
    for (gpu, client) in
        gpus.iter().flat_map(|gpu| gpu.clients.iter().flatten().map(move |client| (gpu, client)))
    {
        let index =
            client.pid.map_or(listed.len(), |pid| *place_of.entry(pid).or_insert(listed.len()));
        if index == listed.len() {
            listed.push((client.pid, Vec::new()));
        }
        listed[index].1.push((gpu, client));
    }
    let mut traced = Traced::default();
    for (pid, listings) in listed {
        let identity = pid
            .and_then(|pid| reading.processes.get(&pid))
            .filter(|identity| !identity.cgroups.is_empty());
        let place = identity.map(|identity| Place::of(&identity.cgroups));
        // Seen from inside its own cgroup namespace, the probe's container has no name.
        let beside_probe = identity.is_some_and(|identity| identity.cgroups == reading.own_cgroups);
        let pod =
            place.as_ref().and_then(|place| pod_at(place, pods)).or(host.filter(|_| beside_probe));
        let origin = match &place {
            _ if pod.is_some() => Origin::Pod,
            None => Origin::Unknown,
            Some(place) if place.pod_uid.is_some() || place.container_id.is_some() => {
                Origin::Leaked
            }
            Some(_) => Origin::Host,
        };
        // Anyone can name a program, but a tenant can run neither as a host service nor in such a pod.
        let trusted_place = match pod {
            Some(pod) => {
                pod.has_daemon_set_owner()
                    && pod.spec.has_host_access()
                    && !pod.asks_for_accelerator()
            }
            None => origin == Origin::Host && place.is_some_and(|place| place.service),
        };
        let computes = listings.iter().any(|(_, client)| client.kind != "O");
        let is_agent = |identity: &Identity| {
            // Cut to 15 bytes, the names of the MPS server and its control daemon are the same.
            if computes {
                identity.is(MPS_SERVER)
            } else {
                identity.has_an_agents_name(more_agents)
            }
        };
        let program = listings
            .iter()
            .map(|(_, client)| client.program.as_str())
            .chain(identity.map(Identity::program));
        let handles = pid.and_then(|pid| reading.handles.get(&pid)).into_iter().flatten();
        let process = Process {
            pid,
            name: { program }.find(|name| !name.is_empty()).unwrap_or("unknown").into(),
            pod: pod.map(|pod| pod.meta.path()),
            user: pod.and_then(user_of),
            origin,
            r#type: listings.first().map(|(_, client)| client.kind.clone()),
            used_mib: listings
                .iter()
                .map(|(_, client)| client.used_mib)
                .reduce(|a, b| Some(a?.saturating_add(b?)))
                .flatten(),
            devices: listings.iter().map(|(gpu, _)| &gpu.id).chain(handles).cloned().collect(),
        };
        match identity.filter(|_| trusted_place) {
            Some(identity) if is_agent(identity) => traced.agents.push(process),
            trusted => {
                let name = trusted.filter(|_| !computes).map(|it| base_name(it.program()));
                traced.like_agents.extend(name.filter(|name| !name.is_empty()).map(String::from));
                traced.tenants.push(process);
            }
        }
    }
    traced
}

/// Tries what a tenant cannot choose before what it can: a cgroup below its own, an annotation.
fn pod_at<'a>(place: &Place, pods: &'a [Pod]) -> Option<&'a Pod> {
    let (id, uid) = (place.container_id.as_deref(), place.pod_uid.as_deref());
    let find = |test: &dyn Fn(&Pod) -> bool| pods.iter().find(|pod| test(pod));
    id.and_then(|id| find(&|pod| pod.has_container_id(id)))
        .or_else(|| uid.and_then(|uid| find(&|pod| pod.meta.uid == uid)))
        .or_else(|| {
            let hash = uid.filter(|uid| !uid.contains('-'))?;
            find(&|pod| pod.mirror_uid() == Some(hash))
        })
}
