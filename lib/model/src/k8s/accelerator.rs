//! Which resources, annotations and DRA drivers stand for accelerators.

use super::Meta;

/// What an extended resource has to do with an accelerator.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Unit {
    /// It counts devices, or slices of them that are handed out one by one.
    Device,
    /// It measures part of a device, in memory or compute.
    Share,
}

/// Parts of the names under a GPU vendor's prefix that are something else. Any other name there is a
/// device, since passed-through and renamed GPUs can be called anything.
const NOT_DEVICES: [&str; 14] = [
    // Mellanox/network-operator's examples
    "hostdev",
    "switchdev",
    "mlnx",
    "sriov",
    "rdma",
    "roce",
    "infiniband",
    "bluefield",
    "dpu",
    "rail",
    "nic",        // ROCm/network-operator: amd.com/nic, amd.com/vnic
    "nvswitch",   // NVIDIA/kubevirt-gpu-device-plugin
    "priority",   // Project-HAMi/HAMi
    "monitoring", // intel/intel-device-plugins-for-kubernetes
];

/// Words that make a name a measure: gpumem, vgpu-cores, gpu-memory-ratio, vcuda-core.
const MEASURES: [&str; 6] = ["mem", "core", "ratio", "percent", "fraction", "milli"];

/// Words that name an accelerator under any prefix, each with its maker's or scheduler's resource.
const KINDS: [&str; 10] = [
    "gpu",    // volcano.sh/vgpu-number, aliyun.com/gpu-mem, mthreads.com/vgpu
    "cuda",   // tencent.com/vcuda-core
    "tpu",    // google.com/tpu
    "neuron", // aws.amazon.com/neuron
    "ascend", // huawei.com/Ascend910
    "mlu",    // cambricon.com/vmlu
    "dcu",    // hygon.com/dcunum
    "gcu",    // enflame.com/vgcu
    "hcu",    // hygon.com/hcunum
    "xpu",    // kunlunxin.com/vxpu
];

pub(super) fn unit(resource: &str) -> Option<Unit> {
    let (vendor, name) = resource.split_once('/')?;
    let name = name.to_ascii_lowercase();
    let words = || name.split(['.', '-', '_']);
    let is_kind = |kind: &&str| match *kind {
        "gpu" => name.contains(kind),
        _ => words().any(|word| word.trim_start_matches('v').starts_with(kind)),
    };
    let is_accelerator = match vendor {
        "nvidia.com" | "amd.com" | "gpu.intel.com" | "habana.ai" | "npu.intel.com"
        | "metax-tech.com" | "iluvatar.ai" => {
            !NOT_DEVICES.iter().any(|other| name.contains(other))
                && !words().any(|word| matches!(word, "ib" | "vf" | "sf" | "eth"))
        }
        "deviceclass.resource.kubernetes.io" => is_accelerator_driver(&name),
        _ => KINDS.iter().any(is_kind),
    };
    // A NeuronCore is handed out whole, and Koordinator's `gpu` is in hundredths.
    let is_share = (MEASURES.iter().any(|measure| name.contains(measure)) && name != "neuroncore")
        || resource == "koordinator.sh/gpu";
    is_accelerator.then_some(if is_share { Unit::Share } else { Unit::Device })
}

/// Whether an extended resource is an accelerator, or a slice or share of one.
pub fn is_accelerator(resource: &str) -> bool {
    unit(resource).is_some()
}

/// Whether a DRA driver hands out accelerators.
pub fn is_accelerator_driver(driver: &str) -> bool {
    driver
        .split(['.', '-'])
        .any(|part| ["gpu", "mig", "tpu", "npu", "gaudi", "neuron"].contains(&part))
}

/// Annotations by which a pod asks its scheduler for part of a GPU, with no resource request.
const SHARE_ANNOTATIONS: [&str; 4] = [
    "gpu-fraction",                    // NVIDIA/KAI-Scheduler, and Run:ai
    "gpu-memory",                      // the same
    "tensor-fusion.ai/vram-request",   // NexusGPU/tensor-fusion
    "tensor-fusion.ai/tflops-request", // the same
];

/// Of how many devices a pod's annotations ask for a share.
pub(super) fn annotated_share(pod: &Meta) -> Option<i64> {
    let asks = |(key, value): &(&str, &str)| {
        // KAI's newer form names the container: nvidia.com/container.NAME.gpu-memory.request.
        (SHARE_ANNOTATIONS.contains(key) || key.ends_with(".gpu-memory.request"))
            && value.contains(|c| ('1'..='9').contains(&c))
    };
    pod.annotations.iter().find(asks)?;
    let devices = pod.annotations.get("gpu-fraction-num-devices").and_then(|n| n.parse().ok());
    Some(devices.unwrap_or(1).max(1))
}
