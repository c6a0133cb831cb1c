//! Headless Chromium, driven by its DevTools protocol over a pair of pipes.

use base64::{Engine, engine::general_purpose::STANDARD};
use serde_json::{Value, json};
use std::{
    env,
    io::{BufRead, BufReader, Write},
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    process::{Child, ChildStdout, Command, Stdio},
    sync::mpsc::{self, Receiver},
    thread,
    time::Duration,
};
use tempfile::TempDir;

const PATIENCE: Duration = Duration::from_secs(120);
const FLAGS: [&str; 10] = [
    "--headless",
    "--remote-debugging-pipe",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--hide-scrollbars",
    // It has no business with any other host, and does not even look one up.
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
];

pub fn find() -> Option<PathBuf> {
    let folders: Vec<_> = env::split_paths(&env::var_os("PATH")?).collect();
    let in_any_folder =
        |name| folders.iter().map(|folder| folder.join(name)).find(|path| path.is_file());
    ["chromium", "chromium-browser", "google-chrome"].into_iter().find_map(in_any_folder)
}

/// A browser with one tab.
pub struct Chromium {
    process: Child,
    messages: Receiver<Value>,
    last_id: u64,
    /// The tab's, once there is one.
    session: Option<Value>,
    /// What the tab has reported since it began to open its page.
    events: Vec<Value>,
    _profile: TempDir,
}

impl Chromium {
    pub fn start(program: &Path) -> Self {
        let profile = tempfile::tempdir().unwrap();
        let is_root = profile.path().metadata().unwrap().uid() == 0;
        // Chromium reads descriptor 3 and writes 4, which only a shell can set up in safe Rust.
        let mut process = Command::new("sh")
            .args(["-c", r#"exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1"#, "sh"])
            .arg(program)
            .args(FLAGS)
            .arg(format!("--user-data-dir={}", profile.path().display()))
            // As root it does not start with its sandbox.
            .args(is_root.then_some("--no-sandbox"))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let messages = read_messages(process.stdout.take().unwrap());
        let mut browser = Self {
            process,
            messages,
            last_id: 0,
            session: None,
            events: vec![],
            _profile: profile,
        };
        browser.open_tab();
        browser
    }

    fn open_tab(&mut self) {
        let tab = self.call("Target.createTarget", json!({"url": "about:blank"}));
        let target = json!({"targetId": tab["targetId"], "flatten": true});
        self.session = Some(self.call("Target.attachToTarget", target)["sessionId"].take());
        for domain in ["Page", "Network", "Log"] {
            self.call(&format!("{domain}.enable"), json!({}));
        }
    }

    fn next_message(&self) -> Value {
        self.messages.recv_timeout(PATIENCE).expect("Chromium has ended, or does not answer")
    }

    pub fn call(&mut self, method: &str, params: Value) -> Value {
        self.last_id += 1;
        let mut request = json!({"id": self.last_id, "method": method, "params": params});
        if let Some(session) = &self.session {
            request["sessionId"] = session.clone();
        }
        let pipe = self.process.stdin.as_mut().unwrap();
        pipe.write_all(format!("{request}\0").as_bytes()).unwrap();
        loop {
            let mut message = self.next_message();
            if message["id"] == self.last_id {
                assert!(message["error"].is_null(), "{method}: {}", message["error"]);
                return message["result"].take();
            }
            self.events.push(message);
        }
    }

    pub fn open(&mut self, url: &str) {
        self.events.clear();
        let answer = self.call("Page.navigate", json!({"url": url}));
        assert!(answer["errorText"].is_null(), "{url}: {answer}");
        while self.events("Page.loadEventFired").is_empty() {
            self.events.push(self.next_message());
        }
    }

    /// The parameters of each event of one kind.
    pub fn events(&self, method: &str) -> Vec<&Value> {
        let of_this_kind = self.events.iter().filter(|event| event["method"] == method);
        of_this_kind.map(|event| &event["params"]).collect()
    }

    /// DevTools may run a script where the page's policy lets the page run none.
    pub fn evaluate(&mut self, script: &str) -> Value {
        let request = json!({"expression": script, "returnByValue": true});
        let mut answer = self.call("Runtime.evaluate", request);
        assert!(answer["exceptionDetails"].is_null(), "{}", answer["exceptionDetails"]);
        answer["result"]["value"].take()
    }

    /// Calls a method that answers with a file.
    pub fn file(&mut self, method: &str, params: Value) -> Vec<u8> {
        STANDARD.decode(self.call(method, params)["data"].as_str().unwrap()).unwrap()
    }
}

/// Each message is JSON, and ends with a zero byte.
fn read_messages(pipe: ChildStdout) -> Receiver<Value> {
    let (sender, receiver) = mpsc::channel();
    thread::spawn(move || {
        for bytes in BufReader::new(pipe).split(0).map_while(Result::ok) {
            let _ = sender.send(serde_json::from_slice(&bytes).unwrap());
        }
    });
    receiver
}

impl Drop for Chromium {
    /// It ends, with all its processes, when its pipe is closed.
    fn drop(&mut self) {
        drop(self.process.stdin.take());
        while self.messages.recv_timeout(Duration::from_secs(5)).is_ok() {}
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
