//! Whether a node's GPUs are in use. Clear needs proof; anything short of it is unknown.

mod agents;
mod amd;
mod cgroup;
mod driver;
mod expected_devices;
pub mod probe;
mod process;
pub mod smi;
mod tally;
#[cfg(test)]
mod tests;
mod verdict;

pub use driver::driver_containers;
pub use process::{Origin, Process};
pub use verdict::{Evidence, Gpu, NodeVerdict, Verdict, judge_capture};

use crate::k8s::Node;

/// Used memory at or above this, in MiB on any one GPU, is not idle. NVIDIA's driver alone takes up
/// to about 120 MiB with seven MIG devices; a CUDA context takes more than 300.
const IDLE_MIB: u64 = 256;

/// What the user lets pass on a GPU that is clear.
#[derive(Debug, Default)]
pub struct Allowances {
    /// One limit for every GPU, in place of the default of its kind.
    pub idle_mib: Option<u64>,
    /// Programs that are agents, beside the known ones.
    pub agents: Vec<String>,
}

/// Labels that say that a node has an accelerator, and whether it is NVIDIA's.
const LABELS: [(&str, bool); 16] = [
    ("nvidia.com/gpu.", true),
    ("nvidia.com/mig.", true),
    ("nvidia.com/cuda.", true),
    ("feature.node.kubernetes.io/pci-10de.", true),
    ("feature.node.kubernetes.io/pci-0300_10de.", true),
    ("feature.node.kubernetes.io/pci-0302_10de.", true),
    ("cloud.google.com/gke-accelerator", true),
    ("kubernetes.azure.com/accelerator", false),
    ("k8s.amazonaws.com/accelerator", false),
    ("karpenter.k8s.aws/instance-gpu-", false),
    ("eks.amazonaws.com/instance-gpu-", false),
    ("amd.com/gpu", false),
    ("beta.amd.com/gpu", false),
    ("feature.node.kubernetes.io/amd-gpu", false),
    ("gpu.intel.com/", false),
    ("intel.feature.node.kubernetes.io/gpu", false),
];

/// Each label or resource that suggests an accelerator, and whether it is NVIDIA's.
fn signs(node: &Node) -> impl Iterator<Item = (&str, bool)> {
    let resources =
        node.status.capacity.accelerators.iter().chain(&node.status.allocatable.accelerators);
    let labels =
        node.meta.labels.iter().filter(|(_, value)| !matches!(*value, "false" | "0")).filter_map(
            |(key, value)| {
                let known = LABELS
                    .iter()
                    .find(|(prefix, _)| key.starts_with(prefix))
                    .map(|(_, nvidia)| *nvidia);
                let nvidia =
                    known.or(["nvidia.com/gpu", "accelerator"].contains(&key).then_some(false))?;
                Some((key, nvidia || key.contains("nvidia") || value.contains("nvidia")))
            },
        );
    resources.map(|(name, _)| (name.as_str(), name.starts_with("nvidia.com/"))).chain(labels)
}

/// A label or resource that suggests that `node` has an accelerator.
pub fn sign_on(node: &Node) -> Option<&str> {
    signs(node).next().map(|(name, _)| name)
}
