//! What a finished command printed and returned.

use std::{
    fmt,
    os::unix::process::ExitStatusExt,
    process::{Child, Command, Output},
};

use serde_json::Value;

#[derive(Clone, Debug)]
pub struct Outcome {
    /// The exit code, or 128 plus the signal, as in a shell.
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
    command: String,
}

impl Outcome {
    /// Runs `command` to its end.
    pub fn of(command: &mut Command) -> Outcome {
        let words = std::iter::once(command.get_program()).chain(command.get_args());
        let line = words.map(|word| word.to_string_lossy()).collect::<Vec<_>>().join(" ");
        let output = command.output().unwrap_or_else(|error| panic!("run {line}: {error}"));
        Outcome::new(line, output)
    }

    /// Waits for a child that the caller spawned, with its output piped.
    pub fn wait(child: Child) -> Outcome {
        Outcome::new(
            format!("process {}", child.id()),
            child.wait_with_output().expect("wait for a child process"),
        )
    }

    fn new(command: String, output: Output) -> Outcome {
        Outcome {
            code: output.status.code().unwrap_or_else(|| 128 + output.status.signal().unwrap_or(0)),
            stdout: String::from_utf8_lossy(&output.stdout).into_owned(),
            stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
            command,
        }
    }

    #[track_caller]
    pub fn expect(self, code: i32) -> Outcome {
        assert!(self.code == code, "expected exit code {code}\n{self}");
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        match serde_json::from_str(&self.stdout) {
            Ok(value) => value,
            Err(error) => panic!("stdout is not JSON: {error}\n{self}"),
        }
    }

    /// Whether stdout or stderr contains `text`, however it was wrapped or padded.
    pub fn mentions(&self, text: &str) -> bool {
        let squeeze = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
        [&self.stdout, &self.stderr].iter().any(|stream| squeeze(stream).contains(&squeeze(text)))
    }

    #[track_caller]
    pub fn says(self, text: &str) -> Outcome {
        assert!(self.mentions(text), "expected the output to say {text:?}\n{self}");
        self
    }

    #[track_caller]
    pub fn never_says(self, text: &str) -> Outcome {
        assert!(!self.mentions(text), "expected the output not to say {text:?}\n{self}");
        self
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Outcome { code, stdout, stderr, command } = self;
        write!(
            out,
            "$ {command}\nexit code {code}\n--- stdout ---\n{stdout}--- stderr ---\n{stderr}"
        )
    }
}
