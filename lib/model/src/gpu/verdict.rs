//! From evidence to clear, busy or unknown.

use super::{
    Allowances,
    driver::driver_container,
    expected_devices,
    probe::Reading,
    process::{Process, trace},
    signs, smi,
    tally::Tally,
};
use crate::{
    k8s::{Node, Pod, ResourceClaim, ResourceSlice},
    text,
};
use serde::Serialize;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Verdict {
    Clear,
    Busy,
    #[default]
    Unknown,
}

#[derive(Debug, Clone, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct NodeVerdict {
    pub name: String,
    pub verdict: Verdict,
    /// For a clear node, the proof. Otherwise what is in use, then what could not be seen.
    pub reasons: Vec<String>,
    /// Where the probe ran.
    pub route: Option<String>,
    pub gpus: Vec<Gpu>,
    /// Tenants' processes.
    pub processes: Vec<Process>,
    /// Known agents that hold a device without using it.
    pub agents: Vec<Process>,
}

#[derive(Debug, Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Gpu {
    pub id: String,
    pub product: Option<String>,
    #[serde(rename = "usedMiB")]
    pub used_mib: Option<u64>,
    pub mig_devices: usize,
}

impl NodeVerdict {
    pub fn unknown(name: &str, why: String) -> Self {
        Self { name: name.into(), reasons: vec![why], ..Self::default() }
    }
}

/// What the API says of one node.
#[derive(Debug, Clone, Copy)]
pub struct Evidence<'a> {
    pub node: &'a Node,
    /// Names the person behind a pod.
    pub user_of: fn(&Pod) -> Option<String>,
    /// The node's pods.
    pub pods: &'a [Pod],
    pub claims: &'a [ResourceClaim],
    pub slices: &'a [ResourceSlice],
    /// What could not be read.
    pub unread: &'a [String],
    pub allowed: &'a Allowances,
}

/// Says of each GPU with unified memory what follows from that.
fn unified<'a>(report: &'a smi::Report, so: &'a str) -> impl Iterator<Item = String> {
    report.gpus.iter().filter(|gpu| gpu.unified).map(move |gpu| {
        format!(
            "GPU {} shares the host's memory (unified memory) and has no figure for it, so {so}",
            gpu.id
        )
    })
}

impl Evidence<'_> {
    fn dra_driver(&self) -> Option<&str> {
        self.slices.iter().find_map(|slice| slice.accelerator_driver_on(self.node))
    }

    fn has_driver_pod(&self) -> bool {
        self.pods.iter().any(|pod| pod.has_daemon_set_owner() && driver_container(pod).is_some())
    }

    /// What the API has promised to pods.
    pub fn allocations(&self) -> Vec<String> {
        let mut allocations = Vec::new();
        for pod in self.pods.iter().filter(|pod| !pod.is_finished()) {
            let held = pod.effective_requests().accelerators.into_iter();
            allocations.extend(
                held.map(|(name, count)| format!("pod {} holds {count} {name}", pod.meta.path())),
            );
        }
        for claim in self.claims {
            if claim.is_on(self.node)
                || (claim.gpus() > 0 && self.pods.iter().any(|pod| claim.is_reserved_for(pod)))
            {
                allocations.push(format!(
                    "ResourceClaim {} holds {}",
                    claim.meta.path(),
                    text::count(claim.gpus() as usize, "device")
                ));
            }
        }
        allocations
    }

    fn shows_gpus(&self) -> bool {
        signs(self.node).next().is_some()
            || self.dra_driver().is_some()
            || self.has_driver_pod()
            || !self.allocations().is_empty()
    }

    /// Whether a probe could run there and tell anything.
    pub fn needs_probe(&self) -> bool {
        self.node.status.conditions.ready && self.shows_gpus()
    }

    /// The verdict without a probe, and `why` there was none.
    pub fn judge_unprobed(&self, why: Option<String>) -> NodeVerdict {
        let mut tally = self.begin();
        if !self.shows_gpus() {
            tally.proof.push(
                "no sign of a GPU in its labels, capacity or pods, so it was not probed".into(),
            );
        }
        tally.doubts.extend(why);
        tally.close(self.node.name())
    }

    /// The verdict from what the probe printed. `host` is the driver pod, if it ran in one.
    pub fn judge(&self, output: &[u8], route: String, host: Option<&Pod>) -> NodeVerdict {
        let mut tally = self.begin();
        tally.result.route = Some(route);
        match Reading::parse(output) {
            Ok(reading) => self.weigh(&reading, host, &mut tally),
            Err(why) => tally
                .doubts
                .push(format!("{why}: run it again, or try the other route (see --probe)")),
        }
        tally.close(self.node.name())
    }

    fn begin(&self) -> Tally {
        let mut tally =
            Tally { busy: self.allocations(), doubts: self.unread.to_vec(), ..Tally::default() };
        if !self.node.status.conditions.ready {
            tally.doubts.push(
                "the node is not Ready, so nothing on it can be seen: bring its kubelet back"
                    .into(),
            );
        }
        if let Some((sign, _)) = signs(self.node).next()
            && self.node.status.capacity.gpus() == 0
            && self.dra_driver().is_none()
        {
            tally.doubts.push(format!(
                "it has {sign} and no GPU capacity: check its driver and device plugin"
            ));
        }
        tally
    }

    fn weigh(&self, reading: &Reading, host: Option<&Pod>, tally: &mut Tally) {
        if !reading.scan_works {
            tally.doubts.push(
                "the probe could not scan open handles: its image needs sh, ls, grep and sed"
                    .into(),
            );
        }
        if !reading.unread.is_empty() {
            tally.doubts.push(
                "some processes' handles could not be read: the probe must run privileged, as root"
                    .into(),
            );
        }
        let nvidia = reading.pci_gpus > 0
            || self.has_driver_pod()
            || signs(self.node).any(|(_, nvidia)| nvidia)
            || self.dra_driver().is_some_and(|driver| driver.contains("nvidia"));
        let report = match &reading.smi {
            None if nvidia => Err("nvidia-smi was not found: is the driver installed?".into()),
            None => Ok(None),
            Some((_, 124 | 137)) => Err("nvidia-smi did not answer in time: look for a hung driver in dmesg, or raise --timeout".into()),
            Some((xml, status)) => match smi::Report::parse(xml) {
                Err(why) => Err(format!("{why} (exit status {status}): check the driver on the node")),
                Ok(report) => {
                    tally.doubts.extend((*status != 0).then(|| format!("nvidia-smi ended with status {status}: check the driver on the node")));
                    Ok(Some(report))
                }
            },
        };
        let report = report.unwrap_or_else(|why| {
            tally.doubts.push(why);
            None
        });
        if let Some(report) = &report {
            tally.nvidia(report, Some(expected_devices::nvidia_gpus(self.node, reading, report)));
        }
        let drivers = self.slices.iter().filter_map(|slice| slice.accelerator_driver_on(self.node));
        let others = expected_devices::Others::of(self.node, drivers, nvidia || report.is_some());
        tally.doubts.extend(others.doubts(self.node, reading));
        if others.are_expected() {
            tally.others(reading);
        }
        let report = report.unwrap_or_default();
        let traced =
            trace(&report.gpus, self.user_of, reading, self.pods, host, &self.allowed.agents);
        tally.processes(traced, self.allowed);
        tally.proof.extend(unified(&report, "it was judged by processes and handles alone"));
        tally.proof.push("no tenant has a device open, and no pod or claim holds one".into());
    }
}

/// The verdict on a saved `nvidia-smi -q -x`, with nothing else to go by.
pub fn judge_capture(name: &str, xml: &str, allowed: &Allowances) -> NodeVerdict {
    let mut tally = Tally::default();
    match smi::Report::parse(xml) {
        Err(why) => {
            tally.doubts.push(format!("{why}: save the whole output of `nvidia-smi -q -x`"))
        }
        Ok(report) => {
            tally.nvidia(&report, None);
            tally.processes(
                trace(&report.gpus, |_| None, &Reading::default(), &[], None, &[]),
                allowed,
            );
            tally.doubts.extend(unified(&report, "a saved report cannot show it idle: verify the node itself, which also checks open handles"));
            tally.proof.push(
                "judged from this capture alone: open handles and allocations were not checked"
                    .into(),
            );
        }
    }
    tally.close(name)
}
