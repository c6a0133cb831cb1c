//! `kubectl_complete-reserve`, which kubectl runs for `kubectl reserve <TAB>`.

use std::process::{Command, ExitCode};

fn main() -> ExitCode {
    let status = Command::new("kubectl-reserve")
        .arg("__complete")
        .args(std::env::args_os().skip(1))
        .status();
    if status.is_ok_and(|status| status.success()) { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
