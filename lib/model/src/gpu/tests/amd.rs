//! AMD's partitions, and its memory at rest.

use super::{Verdict::*, *};

/// The lines of `gpus` MI300s with eight render nodes each, of which the driver uses `active`.
fn mi300(gpus: usize, active: usize, used_mib: u64) -> String {
    let mut lines = String::new();
    for node in 0..gpus * 8 {
        let path = format!("/dev/dri/renderD{}", 128 + node);
        lines += &match node % 8 {
            0 => format!("device {path} 0x1002 {}\n", used_mib << 20),
            _ => format!("device {path} - -\n"),
        };
        lines.extend((node % 8 < active).then(|| format!("compute {path}\n")));
    }
    lines
}

fn offering(count: usize) -> Scene {
    Scene::of(json!({"amd.com/gpu": count.to_string()}), json!({}))
}

#[test]
fn spare_render_nodes_do_not_stand_for_missing_gpus() {
    for active in [0, 1] {
        offering(8).judge(without_smi(&mi300(1, active, 10))).is(Unknown, "1 of 8 AMD devices");
        offering(8).judge(without_smi(&mi300(8, active, 10))).is(Clear, "8 GPUs seen");
    }
}

#[test]
fn partitions_count_where_the_driver_has_them() {
    for each in [2, 3, 4, 6, 8] {
        offering(4 * each).judge(without_smi(&mi300(4, each, 10))).is(Clear, "4 GPUs seen");
        let reason = format!("{} of {} AMD devices", 3 * each, 4 * each);
        offering(4 * each).judge(without_smi(&mi300(3, each, 10))).is(Unknown, &reason);
    }
}

#[test]
fn without_the_drivers_word_partitions_count_by_the_mode_that_the_node_names() {
    for (capacity, label) in [
        (json!({"amd.com/cpx_nps4": "32"}), ""),
        (json!({"amd.com/cpx_nps1": "24"}), ""),
        (json!({"amd.com/spx_nps1": "2", "amd.com/dpx_nps2": "4"}), ""),
        (json!({"amd.com/gpu": "16"}), "qpx_nps1"),
    ] {
        let scene = Scene::of(capacity, json!({"amd.com/compute-memory-partition": label}));
        scene.judge(without_smi(&mi300(4, 0, 10))).is(Clear, "4 GPUs seen");
        scene.judge(without_smi(&mi300(3, 0, 10))).is(Unknown, "3 of 4 AMD devices");
    }
}

#[test]
fn an_amd_gpu_that_only_the_bus_knows_of_is_missed() {
    let lines = mi300(1, 8, 10) + &"pci-amd 0000:05:00.0\n".repeat(2);
    offering(8).judge(without_smi(&lines)).is(Unknown, "1 of 2 AMD devices");
}

#[test]
fn the_default_idle_level_is_that_of_the_kind_and_a_given_one_is_for_all() {
    let judge = |used, total_gib: u64, idle_mib| {
        let total = format!("memory /dev/dri/renderD128 {}\n", total_gib << 30);
        let allowed = Allowances { idle_mib, ..Allowances::default() };
        Scene { allowed, ..offering(1) }.judge(without_smi(&(mi300(1, 1, used) + &total)))
    };
    judge(283, 192, None).is(Clear, "at most 283 MiB used (idle is under 384)");
    judge(384, 192, None).is(Unknown, "384 MiB in use");
    judge(283, 64, None).is(Unknown, "--idle-memory (256 MiB)");
    judge(283, 192, Some(256)).is(Unknown, "--idle-memory (256 MiB)");
    let both = Scene::of(json!({"amd.com/gpu": "1", "nvidia.com/gpu": "1"}), json!({}));
    both.judge(output(&mi300(1, 1, 283), &idle_gpu())).is(Clear, "2 GPUs seen");
    both.judge(output(&mi300(1, 1, 283), &gpu("283 MiB", ""))).is(Unknown, "GPU g has 283");
}
