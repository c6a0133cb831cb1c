//! Which resources and DRA drivers stand for accelerators.

/// Whether an extended resource is an accelerator, or a slice or share of one.
pub fn is_accelerator(resource: &str) -> bool {
    let Some((vendor, name)) = resource.split_once('/') else { return false };
    match vendor {
        // NVIDIA's network operator uses the same prefix, and passed-through GPUs have model names.
        "nvidia.com" => {
            !["hostdev", "mlnx", "sriov", "rdma", "roce"].iter().any(|nic| name.contains(nic))
        }
        "gpu.intel.com" => !name.ends_with("monitoring"),
        "amd.com" | "habana.ai" | "npu.intel.com" => true,
        "deviceclass.resource.kubernetes.io" => is_accelerator_driver(name),
        _ => {
            name.contains("gpu")
                || ["tpu", "neuron", "Ascend"].iter().any(|kind| name.starts_with(kind))
        }
    }
}

/// Whether a DRA driver hands out accelerators.
pub fn is_accelerator_driver(driver: &str) -> bool {
    driver
        .split(['.', '-'])
        .any(|part| ["gpu", "mig", "tpu", "npu", "gaudi", "neuron"].contains(&part))
}
