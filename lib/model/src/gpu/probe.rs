//! The probe that runs on a node, and the reader of what it prints.

use crate::text;
use std::collections::{BTreeMap, BTreeSet};

const SCRIPT: &str = include_str!("probe.sh");

/// The command that runs the probe, giving nvidia-smi `seconds`. With `host_root`, it is the host's nvidia-smi.
pub fn command(seconds: u64, host_root: Option<&str>) -> Vec<String> {
    // Exec carries the command in a URL, and proxies limit those.
    let script = text::join(
        SCRIPT.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#')),
        "\n",
    );
    ["sh", "-c", &script, "reserve-probe", &seconds.to_string()]
        .into_iter()
        .chain(host_root)
        .map(String::from)
        .collect()
}

/// More output than this is not read. A node with eight GPUs prints about 0.5 MiB.
pub const MAX_BYTES: usize = 8 << 20;

const BEGIN: &str = "reserve-probe 1";
const END: &str = "reserve-probe end";

/// What one whole run of the probe saw.
#[derive(Debug, Default)]
pub struct Reading {
    /// The probe's own cgroups.
    pub own_cgroups: Vec<String>,
    /// Whether the scan of handles found the one that the probe holds itself.
    pub scan_works: bool,
    /// The PIDs whose handles could not be read.
    pub unread: Vec<String>,
    /// By PID, the devices that it has open. None, for a process that only has one mapped.
    pub handles: BTreeMap<u32, BTreeSet<String>>,
    pub processes: BTreeMap<u32, Identity>,
    /// How many NVIDIA GPUs are on the PCI bus.
    pub pci_gpus: usize,
    /// How many AMD accelerators are.
    pub pci_amd: usize,
    /// The render nodes behind which AMD's driver has a GPU or a partition of one.
    pub compute_nodes: BTreeSet<String>,
    /// By device, the size of its memory.
    pub total_mib: BTreeMap<String, u64>,
    /// Render and accelerator devices of other vendors.
    pub devices: Vec<OtherDevice>,
    /// nvidia-smi's output and exit status, if there is one to run.
    pub smi: Option<(String, i32)>,
}

#[derive(Debug, Default)]
pub struct Identity {
    pub comm: String,
    pub exe: String,
    pub cgroups: Vec<String>,
}

#[derive(Debug)]
pub struct OtherDevice {
    pub path: String,
    pub is_amd: bool,
    pub is_intel: bool,
    /// A render node that is no PCI device, as those of an AMD GPU's partitions are not.
    pub is_virtual: bool,
    pub used_mib: Option<u64>,
}

impl Reading {
    /// Fails for anything but the whole output of one run.
    pub fn parse(output: &[u8]) -> Result<Self, String> {
        if output.len() > MAX_BYTES {
            return Err(format!("the probe printed more than {} MiB", MAX_BYTES >> 20));
        }
        let text = String::from_utf8_lossy(output);
        let Some(rest) = text.strip_prefix(BEGIN).and_then(|rest| rest.strip_prefix('\n')) else {
            return Err(format!(
                "the probe did not start: it printed {}",
                crate::quoted(text.lines().next().unwrap_or_default())
            ));
        };
        let Some(body) =
            rest.trim_end_matches('\n').strip_suffix(END).filter(|body| body.ends_with('\n'))
        else {
            return Err("the probe's output is cut off".into());
        };
        let (mut reading, mut xml, mut smi_done) = (Self::default(), String::new(), false);
        for (number, line) in body.split('\n').enumerate().filter(|(_, line)| !line.is_empty()) {
            match line.split_once(' ').unwrap_or((line, "")) {
                ("smi", rest) if !smi_done => xml.extend([rest, "\n"]),
                ("smi-absent", "") if !smi_done && xml.is_empty() => smi_done = true,
                ("smi-exit", status) if !smi_done => {
                    reading.smi = Some((std::mem::take(&mut xml), status.parse().unwrap_or(-1)));
                    smi_done = true;
                }
                (word, rest) => reading.take(word, rest).ok_or_else(|| {
                    format!("line {} of the probe's output is malformed", number + 2)
                })?,
            }
        }
        if smi_done {
            Ok(reading)
        } else {
            Err("the probe's output lacks nvidia-smi's part".into())
        }
    }

    fn take(&mut self, word: &str, rest: &str) -> Option<()> {
        let (first, value) = rest.split_once(' ').unwrap_or((rest, ""));
        match word {
            "self" => self.own_cgroups.push(rest.into()),
            "canary" => self.scan_works = true,
            "unread" => self.unread.push(rest.into()),
            "pci" => self.pci_gpus += 1,
            "pci-amd" => self.pci_amd += 1,
            "compute" => _ = self.compute_nodes.insert(rest.into()),
            "memory" => _ = self.total_mib.insert(first.into(), value.parse::<u64>().ok()? >> 20),
            "handle" => {
                _ = self.handles.entry(first.parse().ok()?).or_default().insert(value.into())
            }
            "mapping" => _ = self.handles.entry(first.parse().ok()?).or_default(),
            "device" => {
                let (vendor, used) = value.split_once(' ')?;
                let used_mib = used.parse::<u64>().ok().map(|bytes| bytes >> 20);
                let device = OtherDevice {
                    path: first.into(),
                    is_amd: vendor == "0x1002",
                    is_intel: vendor == "0x8086",
                    is_virtual: vendor == "-" && first.starts_with("/dev/dri/"),
                    used_mib,
                };
                // Each Gaudi has a control file beside its own.
                let counts = vendor != "0x10de" && !first.contains("_control");
                self.devices.extend(counts.then_some(device));
            }
            "comm" | "exe" | "cgroup" => {
                let identity = self.processes.entry(first.parse().ok()?).or_default();
                match word {
                    "comm" => identity.comm = value.into(),
                    "exe" => identity.exe = value.into(),
                    // A process is described again if nvidia-smi lists it too.
                    _ if identity.cgroups.iter().any(|line| line == value) => {}
                    _ => identity.cgroups.push(value.into()),
                }
            }
            _ => return None,
        }
        Some(())
    }
}
