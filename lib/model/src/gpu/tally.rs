//! Adds up what was seen on a node's GPUs.

use super::{
    Allowances, Gpu, IDLE_MIB, NodeVerdict, Origin, Verdict, amd, probe::Reading, process::Traced,
    smi,
};
use crate::text;

/// Findings sorted by what they mean for the verdict.
#[derive(Default)]
pub(super) struct Tally {
    pub result: NodeVerdict,
    pub busy: Vec<String>,
    pub doubts: Vec<String>,
    pub proof: Vec<String>,
    pub memory: Vec<Memory>,
}

/// What one GPU uses, and the default limit for its kind.
pub(super) struct Memory {
    id: String,
    used_mib: u64,
    idle_mib: u64,
}

impl Tally {
    pub fn close(self, name: &str) -> NodeVerdict {
        let verdict = match () {
            _ if !self.busy.is_empty() => Verdict::Busy,
            _ if self.doubts.is_empty() && !self.proof.is_empty() => Verdict::Clear,
            _ => Verdict::Unknown,
        };
        let reasons =
            if verdict == Verdict::Clear { self.proof } else { [self.busy, self.doubts].concat() };
        NodeVerdict { name: name.into(), verdict, reasons, ..self.result }
    }

    pub fn nvidia(&mut self, report: &smi::Report, expected: Option<usize>) {
        let (seen, expected) =
            (report.gpus.len(), expected.max(report.attached).unwrap_or_default().max(1));
        if report.attached.is_none() {
            self.doubts.push(
                "nvidia-smi does not say how many GPUs are attached: check the driver".into(),
            );
        }
        if seen < expected {
            self.doubts.push(format!(
                "nvidia-smi shows {seen} of {}: look for a lost or passed-through GPU in dmesg",
                text::count(expected, "GPU")
            ));
        }
        for gpu in &report.gpus {
            let smi::Device { id, product, used_mib, mig_devices, unified, .. } = gpu;
            let remedy = match () {
                _ if gpu.denied => "the probe must run privileged",
                _ if *unified => "its driver keeps none, so check it with its vendor's tool",
                _ => "check the driver, and that the probe runs privileged",
            };
            if gpu.clients.is_none() {
                self.doubts.push(format!("GPU {id} has no readable process list: {remedy}"));
            }
            if used_mib.is_none() && !unified {
                self.doubts.push(format!("GPU {id} does not report its used memory: {remedy}"));
            }
            // An MPS server is an agent, but what it holds for its clients still counts.
            let listed = gpu.clients.iter().flatten().filter_map(|client| client.used_mib);
            let used = used_mib.or(listed.reduce(u64::saturating_add).filter(|_| *unified));
            self.measure(id, used, IDLE_MIB);
            self.result.gpus.push(Gpu {
                id: id.clone(),
                product: product.clone(),
                used_mib: *used_mib,
                mig_devices: *mig_devices,
            });
        }
    }

    /// The devices that nvidia-smi does not speak for. An AMD GPU's figure covers its partitions.
    pub fn others(&mut self, reading: &Reading) {
        let has_amd = reading.devices.iter().any(|device| device.is_amd);
        for device in reading.devices.iter().filter(|device| !(has_amd && device.is_virtual)) {
            self.measure(&device.path, device.used_mib, amd::idle_mib(device, reading));
            let (id, used_mib) = (device.path.clone(), device.used_mib);
            self.result.gpus.push(Gpu { id, product: None, used_mib, mig_devices: 0 });
        }
    }

    fn measure(&mut self, id: &str, used_mib: Option<u64>, idle_mib: u64) {
        self.memory.extend(used_mib.map(|used_mib| Memory { id: id.into(), used_mib, idle_mib }));
    }

    pub fn processes(&mut self, traced: Traced, allowed: &Allowances) {
        let Traced { tenants, agents, like_agents } = traced;
        if !tenants.is_empty() {
            let leaked = tenants.iter().filter(|process| process.origin == Origin::Leaked).count();
            let mut reason = format!("{} on its GPUs", text::count(tenants.len(), "process"));
            reason.extend(
                (leaked > 0).then(|| format!(", {leaked} leaked from a pod that no longer exists")),
            );
            self.busy.push(reason);
        }
        self.busy.extend(like_agents.iter().map(|name| {
            format!("{name} runs as a node's agents do: if it only monitors, name it with --agent")
        }));
        let limit = |memory: &Memory| allowed.idle_mib.unwrap_or(memory.idle_mib);
        for memory in self.memory.iter().filter(|it| tenants.is_empty() && it.used_mib >= limit(it))
        {
            self.doubts.push(format!(
                "GPU {} has {} MiB in use and no process to account for it: reset the GPU, or raise --idle-memory ({} MiB) if that is its idle level",
                memory.id, memory.used_mib, limit(memory)
            ));
        }
        let seen = text::count(self.result.gpus.len(), "GPU");
        self.proof.push(match self.memory.iter().max_by_key(|memory| memory.used_mib) {
            Some(most) => format!(
                "{seen} seen, no process, at most {} MiB used (idle is under {})",
                most.used_mib,
                limit(most)
            ),
            None => format!("{seen} seen, no process; this driver reports no memory use"),
        });
        (self.result.processes, self.result.agents) = (tenants, agents);
    }
}
