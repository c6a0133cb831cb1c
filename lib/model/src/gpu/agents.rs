//! The programs that hold a device without using it.

use super::probe::Identity;

/// It is listed as a compute process even when idle. Its clients are listed beside it.
pub(super) const MPS_SERVER: &str = "nvidia-cuda-mps-server";

#[rustfmt::skip]
const KNOWN: &[&str] = &[
    "nvidia-persistenced", "nv-fabricmanager", "nvidia-gridd",   // NVIDIA/gpu-driver-container
    "nvidia-imex", "nvidia-powerd", "nvidia-smi",                // NVIDIA's driver
    "nvidia-cuda-mps-control", MPS_SERVER,                       // NVIDIA's driver
    "nv-hostengine", "dcgm-exporter", "nvidia-mig-manager",      // NVIDIA/gpu-operator
    "nvidia-device-plugin", "gpu-feature-discovery",             // NVIDIA/k8s-device-plugin
    "gpu-kubelet-plugin",                                        // NVIDIA/k8s-dra-driver-gpu
    "nvidia-gpu-device-plugin",                                  // GoogleCloudPlatform/container-engine-accelerators
    "k8s-device-plugin",                                         // ROCm/k8s-device-plugin
    "amd-metrics-exporter", "gpuagent",                          // ROCm/device-metrics-exporter
    "intel_gpu_device_plugin",                                   // intel/intel-device-plugins-for-kubernetes
    "agent", "system-probe",                                     // DataDog/datadog-agent
    "vGPUmonitor",                                               // Project-HAMi/HAMi
    "gpud",                                                      // leptonai/gpud
    "cadvisor",                                                  // google/cadvisor
    "coroot-node-agent",                                         // coroot/coroot-node-agent
];

pub(super) fn base_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

impl Identity {
    /// The kernel cuts `comm` to 15 bytes.
    pub(super) fn is(&self, program: &str) -> bool {
        let name = base_name(program.trim());
        !name.is_empty()
            && (base_name(&self.exe) == name || self.comm.bytes().eq(name.bytes().take(15)))
    }

    pub(super) fn has_an_agents_name(&self, more: &[String]) -> bool {
        KNOWN.iter().copied().chain(more.iter().map(String::as_str)).any(|name| self.is(name))
    }
}
