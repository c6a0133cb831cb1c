//! Runs real commands, and shows each with its output.

use reserve_tests::{Cluster, Value};
use std::{
    io::Write,
    ops::Deref,
    process::{Command, Stdio},
};

pub struct Stage<'a>(pub &'a Cluster);

impl Deref for Stage<'_> {
    type Target = Cluster;

    fn deref(&self) -> &Cluster {
        self.0
    }
}

impl Stage<'_> {
    pub fn act(&self, title: &str) {
        println!("\n{:=<100}", format!("== {title} "));
    }

    pub fn say(&self, text: &str) {
        println!();
        text.lines().for_each(|line| println!("# {}", line.trim()));
    }

    fn show(&self, line: &str) -> Command {
        println!("\n$ kubectl {}", line.replace('\n', " \\\n"));
        let mut command = line
            .strip_prefix("reserve ")
            .map_or_else(|| self.kubectl_command(line), |line| self.reserve_command(line));
        command.stdout(Stdio::inherit()).stderr(Stdio::inherit());
        command
    }

    /// `kubectl LINE`, which must exit with `code`.
    pub fn run(&self, line: &str, code: i32) {
        assert_eq!(self.show(line).status().unwrap().code(), Some(code), "kubectl {line}");
        if code != 0 {
            println!("[exit {code}]");
        }
    }

    /// `kubectl create` of `object`, which must exit with `code`.
    pub fn submit(&self, object: impl Into<Value>, code: i32) {
        let mut child = self.show("create -f -").stdin(Stdio::piped()).spawn().unwrap();
        child.stdin.take().unwrap().write_all(object.into().to_string().as_bytes()).unwrap();
        assert_eq!(child.wait().unwrap().code(), Some(code));
    }

    /// Shows where the scheduler has put the pods of `namespace`.
    pub fn placements(&self, namespace: &str) {
        for pod in self.list("pods", namespace) {
            self.scheduled(namespace, pod["metadata"]["name"].as_str().unwrap());
        }
        self.run(
            &format!(
                "get pods -n {namespace} -o custom-columns=POD:.metadata.name,NODE:.spec.nodeName"
            ),
            0,
        );
    }

    /// Waits until the webhook gives `pod` a toleration of `key`.
    pub fn until_admitted(&self, pod: &Value, key: &str) {
        reserve_tests::eventually("the webhook to see the reservation", || {
            self.dry_run(pod.clone()).body["spec"]["tolerations"].to_string().contains(key)
        });
    }
}
