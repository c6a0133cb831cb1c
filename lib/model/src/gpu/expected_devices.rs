//! Which devices a node should have, so that one that the probe did not see is never called idle.

use super::{
    amd,
    probe::{OtherDevice, Reading},
    signs,
    smi::Report,
};
use crate::{k8s::Node, text};
use std::collections::BTreeSet;

/// A node with a larger capacity than this, and no MIG, is taken to share its GPUs.
const MOST_GPUS: usize = 16;

/// How many GPUs a scheduler that shares them has listed by UUID on the node, in whatever format:
/// `hami.io/node-nvidia-register` and `volcano.sh/node-vgpu-register` are such lists.
fn registered(node: &Node) -> usize {
    let uuids = |list: &str| {
        let words = list.split(|c: char| !c.is_ascii_alphanumeric() && c != '-');
        words.filter(|word| word.starts_with("GPU-")).collect::<BTreeSet<_>>().len()
    };
    let lists = node.meta.annotations.iter().filter(|(key, _)| key.contains("register"));
    lists.map(|(_, list)| uuids(list)).max().unwrap_or_default()
}

/// How many GPUs nvidia-smi must show, from every source that can tell.
pub(super) fn nvidia_gpus(node: &Node, reading: &Reading, report: &Report) -> usize {
    let labels = &node.meta.labels;
    let number = |key: &str| labels.get(key).and_then(|value| value.parse::<usize>().ok());
    // A count of MIG devices, as GPUs: those seen, and enough more to hold the rest.
    let slices = || report.gpus.iter().map(|gpu| gpu.mig_devices.max(1));
    let unsliced = |count: usize| {
        let unseen = count.saturating_sub(slices().sum()).div_ceil(slices().max().unwrap_or(1));
        report.gpus.len().saturating_add(unseen)
    };
    let strategy = labels.get("nvidia.com/mig.strategy");
    let labelled = number("nvidia.com/gpu.count")
        .map(|count| if strategy == Some("single") { unsliced(count) } else { count });

    let capacity = node.status.capacity.amount("nvidia.com/gpu") as usize;
    let replicas = number("nvidia.com/gpu.replicas")
        .or(number("cloud.google.com/gke-max-shared-clients-per-gpu"));
    let shared = labels.get("nvidia.com/gpu.sharing-strategy").is_some_and(|way| way != "none")
        || labels.get("nvidia.com/gpu.product").is_some_and(|name| name.ends_with("-SHARED"));
    let (registered, large) = (registered(node), capacity > MOST_GPUS);
    // The device plugin withdraws a GPU that fails, and a label may then count only the others.
    let withdrawn =
        (1..capacity as i64).contains(&node.status.allocatable.amount("nvidia.com/gpu"));
    let whole = report.gpus.iter().all(|gpu| gpu.mig_devices == 0);
    // Whatever shares GPUs offers a multiple of them, and need not keep NVIDIA's labels true.
    let is_multiple = [
        Some(registered),
        labelled.filter(|_| large || !withdrawn),
        Some(reading.pci_gpus).filter(|_| large || replicas.is_none()),
        Some(report.gpus.len()).filter(|_| large && whole && !withdrawn),
    ]
    .into_iter()
    .flatten()
    .any(|gpus| gpus > 0 && capacity.is_multiple_of(gpus));
    let offered = match replicas {
        Some(replicas @ 2..) => Some(capacity / replicas),
        None if shared => None,
        _ => (!is_multiple).then_some(capacity),
    };
    let offered =
        offered.map(|count| if strategy == Some("mixed") { count } else { unsliced(count) });
    labelled.max(offered).unwrap_or_default().max(reading.pci_gpus).max(registered)
}

/// The accelerators of a node that nvidia-smi does not speak for.
#[derive(Default)]
pub(super) struct Others<'a> {
    amd: bool,
    intel: usize,
    /// Gaudi and Intel's NPU, under /dev/accel.
    accel: usize,
    /// Whether only a label without a vendor says that there is one.
    unnamed: bool,
    /// Resources and DRA drivers whose devices the probe does not know.
    foreign: BTreeSet<&'a str>,
}

impl<'a> Others<'a> {
    pub fn of(node: &'a Node, drivers: impl Iterator<Item = &'a str>, nvidia: bool) -> Self {
        let capacity = &node.status.capacity;
        let mut others = Self::default();
        let offered: Vec<_> =
            capacity.accelerators.iter().map(|(name, _)| name.as_str()).chain(drivers).collect();
        for name in signs(node).map(|(name, _)| name).chain(offered.iter().copied()) {
            let whole = |resource| (capacity.amount(resource) as usize).max(1);
            match name {
                _ if name.contains("amd.com") => others.amd = true,
                _ if name.contains("gpu.intel.com") => others.intel = 1,
                _ if name.contains("habana") || name.contains("npu.intel.com") => {
                    others.accel = whole("habana.ai/gaudi")
                }
                _ if !offered.contains(&name) || name.contains("nvidia") => {}
                // Schedulers that share NVIDIA's GPUs offer them under names of their own.
                _ if nvidia && name.contains("gpu") => {}
                _ => _ = others.foreign.insert(name),
            }
        }
        others.unnamed = !nvidia && !others.are_expected() && others.foreign.is_empty();
        others
    }

    pub fn are_expected(&self) -> bool {
        self.unnamed || self.amd || self.intel > 0 || self.accel > 0
    }

    pub fn doubts(&self, node: &Node, reading: &Reading) -> Vec<String> {
        let seen =
            |test: fn(&OtherDevice) -> bool| reading.devices.iter().filter(|d| test(d)).count();
        let mut amd = amd::counts(node, reading).into_iter();
        let short = amd.find(|(seen, expected)| self.amd && seen < expected);
        let (amd_seen, amd_expected) = short.unwrap_or_default();
        let kinds = [
            (amd_expected, amd_seen, "AMD device"),
            (self.intel, seen(|d| d.is_intel), "Intel device"),
            (self.accel, seen(|d| d.path.starts_with("/dev/accel/")), "accelerator"),
            (self.unnamed.into(), seen(|_| true), "device"),
        ];
        let unseen = kinds.into_iter().filter(|(expected, seen, _)| seen < expected).map(
            |(expected, seen, noun)| {
                format!(
                    "the probe sees {seen} of {} under /dev/dri and /dev/accel: check the driver",
                    text::count(expected, noun)
                )
            },
        );
        let unmeasured = reading
            .devices
            .iter()
            .filter(|device| self.are_expected() && device.is_amd && device.used_mib.is_none())
            .map(|device| {
                format!("{} does not report its used memory: check the amdgpu driver", device.path)
            });
        let foreign = self.foreign.iter().map(|name| {
            format!("the probe cannot see who uses {name}: check it with its vendor's tool")
        });
        unseen.chain(unmeasured).chain(foreign).collect()
    }
}
