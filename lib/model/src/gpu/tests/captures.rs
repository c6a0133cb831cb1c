//! The probe's real output on an H100.

use super::{Verdict::*, *};

const IDLE: &str = include_str!("../../../fixtures/h100-idle.txt");
pub const CUDA: &str = include_str!("../../../fixtures/h100-cuda-process.txt");
const HANDLE: &str = include_str!("../../../fixtures/h100-handle-only.txt");

#[test]
fn an_idle_h100_is_clear_only_if_every_process_could_be_read() {
    Scene::gpus(1).judge(IDLE).is(Unknown, "handles could not be read");
    let clear =
        Scene::gpus(1).judge(IDLE.replace("unread 1\n", "")).is(Clear, "at most 0 MiB used");
    assert_eq!(clear.gpus[0].product.as_deref(), Some("NVIDIA H100 80GB HBM3"));
}

#[test]
fn a_cuda_program_on_an_h100_is_busy() {
    let busy = Scene::gpus(1).judge(CUDA).is(Busy, "1 process on its GPUs");
    let process = &busy.processes[0];
    assert_eq!((process.pid, &*process.name, process.used_mib), (Some(643), "python3", Some(1542)));
}

#[test]
fn a_handle_that_nvidia_smi_does_not_list_is_busy() {
    let busy = Scene::gpus(1).judge(HANDLE).is(Busy, "1 process on its GPUs");
    assert_eq!(busy.processes[0].name, "/usr/bin/sleep");
    assert_eq!(busy.processes[0].devices, ["/dev/nvidiactl"]);
}
