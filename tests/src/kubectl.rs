//! The real kubectl, and the plugin through it, aimed at one kubeconfig.

use std::{
    ffi::OsStr,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use crate::{Outcome, binaries, process::without_proxy, product};

#[derive(Clone)]
pub struct Kubectl {
    kubeconfig: PathBuf,
}

impl Kubectl {
    /// kubectl's cache goes beside `kubeconfig`.
    pub fn new(kubeconfig: PathBuf) -> Kubectl {
        Kubectl { kubeconfig }
    }

    pub fn kubeconfig(&self) -> &Path {
        &self.kubeconfig
    }

    /// Any program, with an environment that leads to this cluster and away from the user's own settings.
    pub fn aim(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        without_proxy(&mut command)
            .env("KUBECONFIG", &self.kubeconfig)
            .env("KUBECACHEDIR", self.kubeconfig.with_file_name("kubectl-cache"))
            .env("KUBERC", "off")
            // Tests that run in a pod must not fall back to that pod's cluster.
            .env_remove("KUBERNETES_SERVICE_HOST")
            .env_remove("KUBERNETES_SERVICE_PORT")
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        command
    }

    /// `kubectl LINE`, not yet started.
    pub fn command(&self, line: &str) -> Command {
        let mut command = self.aim(binaries::find("kubectl"));
        command.args(words(line));
        command
    }

    /// `kubectl reserve LINE`, not yet started. kubectl execs the plugin, so signals to the child reach it.
    pub fn reserve_command(&self, line: &str) -> Command {
        let mut command = self.command(&format!("reserve {line}"));
        command.env("PATH", binaries::path_with(product::plugin().parent().unwrap()));
        command
    }

    pub fn reserve(&self, line: &str) -> Outcome {
        Outcome::of(&mut self.reserve_command(line))
    }
}

/// Splits at white space, except between single quotes.
pub(crate) fn words(line: &str) -> Vec<String> {
    let mut words = Vec::new();
    let mut word: Option<String> = None;
    let mut quoted = false;
    for letter in line.chars() {
        if letter == '\'' {
            quoted = !quoted;
            word.get_or_insert_default();
        } else if letter.is_whitespace() && !quoted {
            words.extend(word.take());
        } else {
            word.get_or_insert_default().push(letter);
        }
    }
    assert!(!quoted, "a quote is left open in: {line}");
    words.extend(word);
    words
}

#[test]
fn quotes_keep_spaces_and_empty_words() {
    assert_eq!(words(" a  --reason='b c' -l ''"), ["a", "--reason=b c", "-l", ""]);
}
