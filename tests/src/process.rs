//! Child processes and temporary folders that cannot outlive the test process.

use std::{
    fs::{self, File},
    os::unix::process::CommandExt,
    path::{Path, PathBuf},
    process::{Child, Command, ExitStatus, Stdio},
};

use crate::wait::eventually;

/// A temporary folder and a process group, both of which end when this is dropped or our process dies.
///
/// No destructor runs after SIGKILL, but the kernel still closes our pipes. The group's leader waits on one
/// and then kills its group; its own death closes a second pipe, on which the sweeper of the folder waits.
pub struct Sandbox {
    folder: PathBuf,
    leader: Child,
    sweeper: Child,
}

impl Sandbox {
    pub fn new() -> Sandbox {
        Sandbox::with_epilogue(":")
    }

    /// Also runs the shell command `epilogue` once the group has been killed.
    pub(crate) fn with_epilogue(epilogue: &str) -> Sandbox {
        let watcher = |script: &str| {
            let mut command = Command::new("sh");
            command
                .args(["-c", script])
                .process_group(0)
                .stdout(Stdio::null())
                .stderr(Stdio::null());
            command
        };
        let folder = tempfile::Builder::new()
            .prefix("reserve-")
            .tempdir()
            .expect("make a temporary folder")
            .keep();
        let mut leader = watcher("read -r _; kill -s KILL 0")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .expect("start sh");
        // A dying process can still add a file while the folder is being removed.
        let sweep = format!(
            r#"read -r _; for _ in 1 2 3 4 5; do rm -rf "$0" && break; sleep 1; done; {epilogue}"#
        );
        let sweeper = watcher(&sweep)
            .arg(&folder)
            .stdin(leader.stdout.take().unwrap())
            .spawn()
            .expect("start sh");
        Sandbox { folder, leader, sweeper }
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Writes a file in the folder and returns its path.
    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.folder.join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content)
            .unwrap_or_else(|error| panic!("write {}: {error}", path.display()));
        path
    }

    /// Starts `command` in the group, appending its output to `NAME.log` in the folder.
    pub fn spawn(&self, name: &str, command: &mut Command) -> Process {
        let log = self.folder.join(format!("{name}.log"));
        let output = File::options().create(true).append(true).open(&log).unwrap();
        let child = without_proxy(command)
            .process_group(self.leader.id() as i32)
            .stdin(Stdio::null())
            .stdout(output.try_clone().unwrap())
            .stderr(output)
            .spawn()
            .unwrap_or_else(|error| panic!("start {name} ({:?}): {error}", command.get_program()));
        Process { name: name.to_owned(), child, log }
    }
}

impl Default for Sandbox {
    fn default() -> Sandbox {
        Sandbox::new()
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        // `wait` closes the leader's stdin first, which sets off the chain.
        let _ = self.leader.wait();
        let _ = self.sweeper.wait();
    }
}

/// A running program with a log file. Dropping it kills it.
pub struct Process {
    name: String,
    child: Child,
    log: PathBuf,
}

impl Process {
    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    pub fn logs(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.log).unwrap_or_default()).into_owned()
    }

    /// The end of the log under a heading, for a failure message.
    pub fn log_tail(&self) -> String {
        let logs = self.logs();
        let lines: Vec<_> = logs.lines().collect();
        format!(
            "--- end of the log of {} ---\n{}\n",
            self.name,
            lines[lines.len().saturating_sub(40)..].join("\n")
        )
    }

    pub fn exited(&mut self) -> Option<ExitStatus> {
        self.child.try_wait().expect("ask after a child process")
    }

    pub fn kill(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }

    /// Sends SIGTERM and waits for the exit.
    pub fn terminate(&mut self) -> ExitStatus {
        if self.exited().is_none() {
            signal(self.pid(), "TERM");
        }
        eventually(&format!("{} to exit after SIGTERM", self.name), || self.exited())
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
    }
}

/// Sends a signal such as `"INT"` to a child that has not been waited for.
pub fn signal(pid: u32, name: &str) {
    let sent =
        Command::new("sh").args(["-c", r#"kill -s "$0" "$1""#, name, &pid.to_string()]).status();
    assert!(sent.expect("start sh").success(), "could not send SIG{name} to process {pid}");
}

/// Keeps a developer's HTTP proxy out of traffic that must stay on this machine.
pub(crate) fn without_proxy(command: &mut Command) -> &mut Command {
    for name in ["http_proxy", "https_proxy", "all_proxy"] {
        command.env_remove(name).env_remove(name.to_uppercase());
    }
    command
}
