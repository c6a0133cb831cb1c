//! How many AMD GPUs a node should have, and what each uses at rest.

use super::{
    IDLE_MIB,
    probe::{OtherDevice, Reading},
};
use crate::k8s::Node;

/// The limit for a GPU that the user has set none for. The MI300X, MI325X and MI355X use 283 MiB
/// at rest; the smaller ones, such as the MI200 series with 64 GiB, about 10.
pub(super) fn idle_mib(device: &OtherDevice, reading: &Reading) -> u64 {
    let small = reading.total_mib.get(&device.path).is_some_and(|total| *total < 96 << 10);
    if device.is_amd && !small { 384 } else { IDLE_MIB }
}

/// Into how many partitions a mode such as `cpx_nps4` cuts each GPU, on a node that offers `count`.
fn partitions(mode: &str, count: usize) -> Option<usize> {
    Some(match mode.split_once("_nps")?.0 {
        "dpx" => 2,
        "tpx" => 3,
        "qpx" => 4,
        // One for each compute die: six on the MI300A, and at most eight on the others.
        "cpx" if count.is_multiple_of(6) => 6,
        "cpx" => 8,
        _ => 1,
    })
}

/// Pairs of how many devices were seen and how many there should be, by the node and by the bus.
///
/// A GPU that can be partitioned has seven more render nodes whether it is or not, so those count
/// only where the driver or the node says that they are partitions.
pub(super) fn counts(node: &Node, reading: &Reading) -> [(usize, usize); 2] {
    let count = |test: &dyn Fn(&OtherDevice) -> bool| {
        reading.devices.iter().filter(|device| test(device)).count()
    };
    let gpus = count(&|device| device.is_amd);
    let active = count(&|device| device.is_virtual && reading.compute_nodes.contains(&device.path));
    let label = node.meta.labels.get("amd.com/compute-memory-partition").unwrap_or_default();
    let offered = node.status.capacity.accelerators.iter().filter_map(|(name, count)| {
        let (name, count) = (name.strip_prefix("amd.com/")?, *count as usize);
        let each = match name {
            "gpu" => partitions(label, count).unwrap_or(1),
            mode => partitions(mode, count)?,
        };
        Some(if reading.compute_nodes.is_empty() { count.div_ceil(each) } else { count })
    });
    let offered = offered.fold(0, usize::saturating_add);
    [(gpus + if gpus > 0 { active } else { 0 }, offered.max(1)), (gpus, reading.pci_amd)]
}
