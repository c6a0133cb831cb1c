//! The probe's script in each shell that an image may have. A plain file stands in for the device.

use std::fs::{self, File};
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use reserve_model::gpu::probe::{self, Reading};
use reserve_tests::{Outcome, Sandbox};

use super::listed;

/// Runs the probe with stand-ins, each a name and a line of shell, ahead of the real tools.
fn run(shell: &str, stand_ins: &[(&str, &str)]) -> String {
    let sandbox = Sandbox::new();
    for (name, line) in stand_ins {
        let path = sandbox.write(name, format!("#!/bin/sh\nPATH=${{PATH#*:}}\n{line}\n"));
        fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
    }
    let path = format!("{}:{}", sandbox.folder().display(), std::env::var("PATH").unwrap());
    let mut command = Command::new("env");
    command.args(shell.split(' ')).args(&probe::command(60, None)[1..]).env("PATH", path);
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
