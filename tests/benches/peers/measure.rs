//! Time, memory and load, and the lines that report them.

use reserve_tests::{Cluster, Outcome};
use std::{
    path::Path,
    process::{Command, Stdio},
    time::{Duration, Instant},
};

pub enum Target {
    AtLeast(f64),
    AtMost(f64),
}

pub fn report(what: &str, figures: String, value: f64, unit: &str, target: Target) {
    let (met, goal) = match target {
        Target::AtLeast(goal) => (value >= goal, format!("at least {goal}")),
        Target::AtMost(goal) => (value <= goal, format!("at most {goal}")),
    };
    println!(
        "{} {what}: {value:.2}{unit} ({goal}). {figures}",
        if met { "met   " } else { "MISSED" }
    );
}

pub fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

fn status_mib(pid: u32, field: &str) -> Option<f64> {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    let kib =
        status.lines().find_map(|line| line.strip_prefix(field))?.trim().strip_suffix(" kB")?;
    Some(kib.parse::<f64>().ok()? / 1024.0)
}

/// The most memory that a process has had resident, in MiB.
pub fn peak_mib(pid: u32) -> Option<f64> {
    status_mib(pid, "VmHWM:")
}

/// How much of its resident memory is its program and libraries, in MiB.
pub fn code_mib(pid: u32) -> f64 {
    status_mib(pid, "RssFile:").unwrap()
}

/// Seconds until `command` exits with `code`, its output discarded.
pub fn seconds(mut command: Command, code: i32) -> f64 {
    let started = Instant::now();
    Outcome::of(command.stdout(Stdio::null())).expect(code);
    started.elapsed().as_secs_f64()
}

/// The CPU seconds of the programs that `work` runs, and those of the whole machine meanwhile.
pub fn cpu(work: impl FnOnce() -> f64) -> String {
    let ticks = |path: &str, fields: &[usize]| -> f64 {
        let text = std::fs::read_to_string(path).unwrap();
        let words: Vec<_> = text.split_whitespace().collect();
        fields.iter().map(|at| words[*at].parse::<f64>().unwrap() / 100.0).sum()
    };
    let read = || (ticks("/proc/self/stat", &[15, 16]), ticks("/proc/stat", &[1, 2, 3, 6, 7]));
    let (before, took, after) = (read(), work(), read());
    format!("{:.1} of {:.1} CPU seconds in {took:.1} s", after.0 - before.0, after.1 - before.1)
}

/// The peak memory of `command`, in MiB.
pub fn memory(mut command: Command, code: i32) -> f64 {
    let (mut child, mut peak) =
        (command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap(), 0.0);
    while child.try_wait().unwrap().is_none() {
        peak = peak_mib(child.id()).unwrap_or(peak);
        std::thread::sleep(Duration::from_millis(2));
    }
    assert_eq!(child.wait().unwrap().code(), Some(code));
    peak
}

/// Requests a second, and the 99th percentile in milliseconds, of posting `body` on 32 connections.
///
/// wrk reads no answer for the tenth of a second that its handshakes take. In a shorter run, that is the percentile.
pub fn load(cluster: &Cluster, url: &str, body: &Path) -> (f64, f64) {
    let script = format!(
        "wrk.method = 'POST'\nwrk.headers['Content-Type'] = 'application/json'\nwrk.body = io.open([[{}]]):read('*a')\n\
         function done(s, latency) print('result', s.requests / s.duration * 1e6, latency:percentile(99) / 1e3, s.errors.status) end",
        body.display()
    );
    let script = cluster.sandbox().write("post.lua", script);
    let output = Outcome::of(
        cluster.command("wrk").args(["-t1", "-c32", "-d15s", "-s"]).arg(script).arg(url),
    )
    .expect(0)
    .stdout;
    let figures: Vec<f64> = output
        .split_once("result")
        .unwrap()
        .1
        .split_whitespace()
        .map(|word| word.parse().unwrap())
        .collect();
    assert_eq!(figures[2], 0.0, "{url} answered with errors");
    (figures[0], figures[1])
}

/// The medians of `rounds` turns of each, and the two as seconds.
pub fn in_turn(
    rounds: usize,
    mut ours: impl FnMut() -> f64,
    mut theirs: impl FnMut() -> f64,
) -> (f64, f64, String) {
    let (ours, theirs): (Vec<_>, Vec<_>) = (0..rounds).map(|_| (ours(), theirs())).unzip();
    let (ours, theirs) = (median(ours), median(theirs));
    (ours, theirs, format!("{ours:.3} s and {theirs:.3} s"))
}

/// Every write that the API server has served, but for Leases.
fn writes(cluster: &Cluster) -> f64 {
    let metrics = cluster.kubectl("get --raw /metrics").expect(0).stdout;
    let is_write = |line: &&str| {
        ["POST", "PUT", "PATCH", "DELETE"]
            .iter()
            .any(|verb| line.contains(&format!("verb=\"{verb}\"")))
    };
    let counters = metrics
        .lines()
        .filter(|line| line.starts_with("apiserver_request_total") && !line.contains("leases"))
        .filter(is_write);
    counters.filter_map(|line| line.rsplit(' ').next()?.parse::<f64>().ok()).sum()
}

pub fn report_writes_at_rest(cluster: &Cluster, of: &str) {
    // The last statuses are followed by their Events.
    std::thread::sleep(Duration::from_secs(5));
    let before = writes(cluster);
    std::thread::sleep(Duration::from_secs(20));
    let written = writes(cluster) - before;
    report(
        &format!("writes at rest, {of}"),
        "in 20 s, the Lease aside".into(),
        written,
        "",
        Target::AtMost(0.0),
    );
}
