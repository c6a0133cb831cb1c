//! Which devices a node should have, so that one that the probe did not see is never called idle.

use super::{
    probe::{OtherDevice, Reading},
    signs,
    smi::Report,
};
use crate::{k8s::Node, words};
use std::collections::BTreeSet;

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
    // Sharing can be set up without its labels, and then gives a multiple of what is on the bus.
    let may_be_shared =
        shared || (reading.pci_gpus > 0 && capacity.is_multiple_of(reading.pci_gpus));
    let offered = match replicas {
        Some(replicas) => Some(capacity / replicas.max(1)),
        None => (!may_be_shared).then_some(capacity),
    };
    let offered =
        offered.map(|count| if strategy == Some("mixed") { count } else { unsliced(count) });
    labelled.max(offered).unwrap_or_default().max(reading.pci_gpus)
}

/// The accelerators of a node that nvidia-smi does not speak for.
#[derive(Default)]
pub(super) struct Others<'a> {
    amd: usize,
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
                _ if name.contains("amd.com") => others.amd = whole("amd.com/gpu"),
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
        self.unnamed || self.amd > 0 || self.intel > 0 || self.accel > 0
    }

    pub fn doubts(&self, reading: &Reading) -> Vec<String> {
        let seen =
            |test: fn(&OtherDevice) -> bool| reading.devices.iter().filter(|d| test(d)).count();
        // The partitions of an AMD GPU name no vendor.
        let kinds = [
            (self.amd, seen(|d| !d.is_intel && d.path.starts_with("/dev/dri/")), "AMD device"),
            (self.intel, seen(|d| d.is_intel), "Intel device"),
            (self.accel, seen(|d| d.path.starts_with("/dev/accel/")), "accelerator"),
            (self.unnamed.into(), seen(|_| true), "device"),
        ];
        let unseen = kinds.into_iter().filter(|(expected, seen, _)| seen < expected).map(
            |(expected, seen, noun)| {
                format!(
                    "the probe sees {seen} of {} under /dev/dri and /dev/accel: check the driver",
                    words::count(expected, noun)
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
