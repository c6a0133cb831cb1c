//! Every device must be seen, and its memory be idle.

use super::{Verdict::*, *};

fn sliced(devices: usize, used: &str) -> String {
    let device = format!("<mig_device>{}</mig_device>", memory(used));
    idle_gpu().replacen('\n', &format!("<mig_devices>{}</mig_devices>", device.repeat(devices)), 1)
}

/// Four of `gpu` are clear, and three are not.
#[track_caller]
fn has_four(scene: Scene, lines: &str, gpu: &str) {
    scene.judge(output(lines, &gpu.repeat(4))).is(Clear, "4 GPUs seen");
    scene.judge(output(lines, &gpu.repeat(3))).is(Unknown, "shows 3 of 4 GPUs");
}

#[test]
fn memory_that_no_process_accounts_for_is_not_clear() {
    let judge = |used| Scene::gpus(2).judge(output("", &(idle_gpu() + &gpu(used, ""))));
    judge("18000 MiB").is(Unknown, "18000 MiB in use and no process");
    judge("256 MiB").is(Unknown, "raise --idle-memory");
    judge("255 MiB").is(Clear, "at most 255 MiB used (idle is under 256)");
    Scene::gpus(1).judge(output("", &sliced(2, "200 MiB"))).is(Unknown, "400 MiB in use");
}

#[test]
fn a_word_in_place_of_a_figure_is_never_zero() {
    let judge = |gpu: String| Scene::gpus(1).judge(output("", &gpu));
    for word in ["N/A", "Insufficient Permissions", "[Not Found]", "[GPU requires reset]", "-1"] {
        judge(gpu(word, "")).is(Unknown, "does not report its used memory");
        judge(sliced(1, word)).is(Unknown, "does not report its used memory");
        judge(gpu("1 MiB", word)).is(Unknown, "no readable process list");
        let busy = judge(gpu("1 MiB", &client(word, "C", "x").replace("30 MiB", word)))
            .is(Busy, "1 process");
        assert_eq!((busy.processes[0].pid, busy.processes[0].used_mib), (None, None));
        let uncounted = idle().replace("<attached_gpus>1", &format!("<attached_gpus>{word}"));
        Scene::gpus(1).judge(uncounted).is(Unknown, "how many GPUs");
    }
    judge(idle_gpu().replace("processes", "accounted_processes"))
        .is(Unknown, "no readable process list");
}

#[test]
fn a_gpu_is_missed_whichever_source_knows_of_it() {
    has_four(Scene::gpus(4), "", &idle_gpu());
    has_four(Scene::gpus(3), &bus(4), &idle_gpu());
    has_four(
        Scene::of(json!({"nvidia.com/gpu": "3"}), json!({"nvidia.com/gpu.count": "4"})),
        &bus(3),
        &idle_gpu(),
    );
    let attached =
        output("", &idle_gpu().repeat(3)).replace("<attached_gpus>3", "<attached_gpus>4");
    Scene::gpus(3).judge(attached).is(Unknown, "shows 3 of 4 GPUs");
    Scene::gpus(1).judge(output("", "")).is(Unknown, "shows 0 of 1 GPU");
}

#[test]
fn a_gpu_that_has_also_left_the_bus_is_missed() {
    has_four(Scene::gpus(4), &bus(3), &idle_gpu());
}

#[test]
fn mig_devices_are_counted_as_their_gpus() {
    let mig = sliced(7, "13 MiB");
    let labels = |strategy, count| json!({"nvidia.com/mig.strategy": strategy, "nvidia.com/gpu.count": count});
    has_four(Scene::of(json!({"nvidia.com/gpu": "28"}), labels("single", "28")), "", &mig);
    has_four(Scene::of(json!({"nvidia.com/mig-1g.5gb": "28"}), labels("mixed", "4")), "", &mig);
    has_four(Scene::of(json!({"nvidia.com/gpu": "3"}), labels("none", "4")), "", &mig);
    // GKE has no such labels.
    has_four(Scene::gpus(28), "", &mig);
}

#[test]
fn time_slices_are_counted_as_their_gpus() {
    for key in ["nvidia.com/gpu.replicas", "cloud.google.com/gke-max-shared-clients-per-gpu"] {
        has_four(Scene::of(json!({"nvidia.com/gpu": "40"}), json!({key: "10"})), "", &idle_gpu());
    }
    let renamed =
        Scene::of(json!({"nvidia.com/gpu.shared": "40"}), json!({"nvidia.com/gpu.count": "4"}));
    has_four(renamed, "", &idle_gpu());
    has_four(Scene::gpus(40), &bus(4), &idle_gpu());
}

const AMD: &str = "device /dev/dri/renderD128 0x1002 10485760\n";
const INTEL: &str = "device /dev/dri/renderD129 0x8086 -\n";

fn offering(resource: &str, count: &str) -> Scene {
    Scene::of(json!({resource: count}), json!({}))
}

#[test]
fn amd_gpus_are_judged_by_their_handles_and_memory() {
    let judge = |lines: String| offering("amd.com/gpu", "2").judge(without_smi(&lines));
    judge(AMD.repeat(2)).is(Clear, "2 GPUs seen, no process, at most 10 MiB");
    judge(AMD.repeat(2) + "handle 7 /dev/kfd\n").is(Busy, "1 process");
    judge(AMD.repeat(2).replace("10485760", "1073741824")).is(Unknown, "1024 MiB in use");
    judge(AMD.repeat(2).replace("10485760", "-")).is(Unknown, "does not report its used memory");
}

#[test]
fn intel_gpus_are_judged_by_their_handles_alone() {
    let judge = |lines: &str| offering("gpu.intel.com/i915", "10").judge(without_smi(lines));
    judge(INTEL).is(Clear, "this driver reports no memory use");
    judge(&format!("{INTEL}mapping 7\n")).is(Busy, "1 process");
}

#[test]
fn a_device_of_another_kind_does_not_stand_for_one_that_is_missing() {
    let gaudi = "device /dev/accel/accel0 - -\ndevice /dev/accel/accel_controlD0 - -\n";
    for (resource, count, lines, reason) in [
        ("amd.com/gpu", "2", format!("{AMD}{INTEL}"), "1 of 2 AMD devices"),
        ("gpu.intel.com/xe", "1", AMD.into(), "0 of 1 Intel device"),
        ("habana.ai/gaudi", "2", format!("{gaudi}{INTEL}"), "1 of 2 accelerators"),
        ("nvidia.com/gpu", "1", INTEL.into(), "nvidia-smi was not found"),
    ] {
        offering(resource, count).judge(without_smi(&lines)).is(Unknown, reason);
    }
}

#[test]
fn an_accelerator_that_the_probe_does_not_know_is_never_clear() {
    for resource in ["google.com/tpu", "aws.amazon.com/neuron", "example.org/gpu"] {
        offering(resource, "1")
            .judge(without_smi(INTEL))
            .is(Unknown, &format!("cannot see who uses {resource}"));
    }
    offering("google.com/tpu", "1").judge(idle()).is(Unknown, "cannot see who uses");
    offering("volcano.sh/vgpu-number", "10").judge(idle()).is(Clear, "1 GPU seen");
}
