//! The probe's script in each shell that an image may have. A plain file stands in for the device.

use std::{
    fs::{self, File},
    os::unix::fs::PermissionsExt,
    process::Command,
};

use reserve_model::gpu::probe::{self, Reading};
use reserve_tests::{Outcome, Sandbox};

use super::listed;

/// Runs the probe with stand-ins, each a name and a line of shell, ahead of the real tools.
fn run(shell: &str, stand_ins: &[(&str, &str)]) -> String {
    run_as(shell, stand_ins, &probe::command(60, None))
}

fn run_as(shell: &str, stand_ins: &[(&str, &str)], probe: &[String]) -> String {
    let sandbox = Sandbox::new();
    for (name, line) in stand_ins {
        let path = sandbox.write(name, format!("#!/bin/sh\nPATH=${{PATH#*:}}\n{line}\n"));
        fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
    }
    let path = format!("{}:{}", sandbox.folder().display(), std::env::var("PATH").unwrap());
    let mut command = Command::new("env");
    command.args(shell.split(' ')).args(&probe[1..]).env("PATH", path);
    Outcome::of(&mut command).expect(0).stdout
}

#[test]
fn every_shell_finds_a_handle_and_keeps_arguments_on_the_node() {
    let sandbox = Sandbox::new();
    let _device = File::open(sandbox.write("dev/nvidia0", "")).unwrap();
    let smi = format!("echo '{}'; exit 9", listed(7));
    let installed = |shell: &&str| {
        Command::new(shell.split(' ').next().unwrap()).arg("--help").output().is_ok()
    };
    for shell in ["dash", "bash", "busybox sh"].into_iter().filter(installed) {
        let output = run(shell, &[("nvidia-smi", &smi)]);
        let reading = Reading::parse(output.as_bytes()).unwrap();
        assert!(
            reading.scan_works && reading.handles.contains_key(&std::process::id()),
            "{shell}: {output}"
        );
        assert!(!reading.unread.contains(&"self".into()), "{shell}: {output}");
        let (report, status) = reading.smi.unwrap();
        assert!(
            status == 9 && report.contains(">python<") && !output.contains("hunter2"),
            "{shell}: {output}"
        );
    }
}

#[test]
fn the_hosts_nvidia_smi_is_found_in_a_drivers_folder_and_never_in_a_tenants() {
    for (tree, folder, found) in [
        ("", "/usr/libexec/nvidia/tesla/bin", true),
        ("", "/usr/lib/nvidia/current", true),
        ("", "/var/lib/nvidia/bin", true),
        ("", "/opt/nvidia/580/bin", true),
        ("/run/nvidia/driver", "/usr/bin", true),
        ("", "/opt/local-path-provisioner/nvidia/bin", false),
    ] {
        let host = Sandbox::new();
        let file = host.write(&format!("{tree}{folder}/nvidia-smi")[1..], "");
        fs::set_permissions(file, fs::Permissions::from_mode(0o755)).unwrap();
        let root = host.folder().display().to_string();
        let chroot = ("chroot", r#"[ -x "$1$2" ] && echo "$1 $2""#);
        let output = run_as("sh", &[chroot], &probe::command(60, Some(&root)));
        let ran = found.then(|| (format!("{root}{tree} {folder}/nvidia-smi\n"), 0));
        assert_eq!(Reading::parse(output.as_bytes()).unwrap().smi, ran, "{output}");
    }
}

#[test]
fn the_probe_reads_which_amd_render_nodes_are_partitions() {
    let host = Sandbox::new();
    for (path, content) in [
        ("dev/dri/renderD128", ""),
        ("dev/dri/renderD129", ""),
        ("sys/bus/pci/devices/a/vendor", "0x1002"),
        ("sys/bus/pci/devices/a/class", "0x120000"),
        ("sys/class/drm/renderD128/device/vendor", "0x1002"),
        ("sys/class/drm/renderD128/device/mem_info_vram_used", "296747008"),
        ("sys/class/drm/renderD128/device/mem_info_vram_total", "206141652992"),
        ("sys/class/kfd/kfd/topology/nodes/0/properties", "drm_render_minor 0"),
        ("sys/class/kfd/kfd/topology/nodes/1/properties", "simd_count 1\ndrm_render_minor 129"),
    ] {
        host.write(path, format!("{content}\n"));
    }
    let root = host.folder().display().to_string();
    let mut command = probe::command(60, Some(&root));
    command[2] = command[2].replace("/sys/", &format!("{root}/sys/"));
    let reading =
        Reading::parse(run_as("sh", &[("chroot", "false")], &command).as_bytes()).unwrap();
    assert_eq!((reading.pci_amd, reading.devices[0].used_mib), (1, Some(283)));
    assert_eq!(reading.total_mib["/dev/dri/renderD128"], 196_592);
    assert_eq!(Vec::from_iter(reading.compute_nodes), ["/dev/dri/renderD129"]);
}

#[test]
fn a_scan_that_is_killed_after_its_canary_does_not_pass_for_a_whole_one() {
    for killed in [
        ("ls", r#"ls "$@"; [ "$1" = -q ] || kill -9 $$"#),
        ("grep", r#"[ "$1" = -lE ] && kill -9 $$; exec grep "$@""#),
    ] {
        let output = run("sh", &[killed, ("nvidia-smi", "")]);
        assert!(
            output.contains("\ncanary\n") && output.contains("\nunread self\n"),
            "{killed:?}: {output}"
        );
    }
}
