//! The built webhook, run outside the cluster but under the shipped CRD, RBAC and webhook configurations.

use std::{
    fs,
    path::PathBuf,
    process::{Command, ExitStatus},
};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::{
    Api, Cluster, Kubectl, Process, Response, Sandbox, http, objects,
    pki::Authority,
    port::Port,
    product,
    wait::{PATIENCE, poll},
};

#[derive(Clone, Default)]
pub struct WebhookOptions {
    args: Vec<String>,
    own_certificates: bool,
    unregistered: bool,
    board: bool,
    values: String,
}

impl WebhookOptions {
    /// More arguments, split as [`Cluster::reserve`] splits them.
    pub fn args(mut self, line: &str) -> WebhookOptions {
        self.args.extend(crate::kubectl::words(line));
        self
    }

    /// Installs the chart with this `KEY=VALUE` too, and passes the flags that it stands for.
    pub fn value(mut self, value: &str, flags: &str) -> WebhookOptions {
        let separator = if self.values.is_empty() { "" } else { "," };
        self.values += &format!("{separator}{value}");
        self.args(flags)
    }

    pub fn scheduled_drain(self) -> WebhookOptions {
        self.value("scheduledDrain.enabled=true", "--scheduled-drain")
    }

    pub fn bookings(self) -> WebhookOptions {
        self.value("bookings.enabled=true", "--bookings")
    }

    pub fn kueue(self) -> WebhookOptions {
        self.value("kueue.enabled=true", "--kueue")
    }

    pub fn kube_scheduler(self, name: &str) -> WebhookOptions {
        self.value(&format!("kubeSchedulers={{{name}}}"), &format!("--kube-schedulers {name}"))
    }

    /// Serves the board too, on a port of its own.
    pub fn board(self) -> WebhookOptions {
        WebhookOptions { board: true, ..self }
    }

    /// Passes no certificate files and sets no caBundle: the webhook must see to both.
    pub fn own_certificates(self) -> WebhookOptions {
        WebhookOptions { own_certificates: true, ..self }
    }

    /// Leaves the webhook configurations as they are: for a second replica, or for the controller alone.
    pub fn unregistered(self) -> WebhookOptions {
        WebhookOptions { unregistered: true, ..self }
    }

    pub fn start(self, cluster: &Cluster) -> Webhook {
        let (sandbox, authority) = (Sandbox::new(), Authority::mint());
        let leaf = authority.leaf(&["127.0.0.1", "localhost"]);
        sandbox.write("tls.crt", leaf.cert);
        sandbox.write("tls.key", leaf.key);
        let mut webhook = Webhook {
            process: None,
            api: Api::clone(cluster),
            kubectl: Kubectl::new(sandbox.folder().join("kubeconfig")),
            listen: Port::claim(),
            admin: Port::claim(),
            board: Port::claim(),
            options: self,
            authority,
            sandbox,
        };
        webhook.install(!webhook.options.unregistered);
        fs::copy(
            cluster.kubeconfig_of("nodereserve", "reserve-webhook"),
            webhook.kubectl.kubeconfig(),
        )
        .unwrap();
        webhook.restart();
        webhook
    }
}

/// Dropping it kills the process and leaves the configurations, as an outage would.
pub struct Webhook {
    process: Option<Process>,
    api: Api,
    kubectl: Kubectl,
    listen: Port,
    admin: Port,
    board: Port,
    options: WebhookOptions,
    authority: Authority,
    sandbox: Sandbox,
}

impl Webhook {
    /// Returns once the API server calls both hooks.
    pub fn start(cluster: &Cluster) -> Webhook {
        Webhook::options().start(cluster)
    }

    pub fn options() -> WebhookOptions {
        WebhookOptions::default()
    }

    /// Has the API server call this replica, as a Service might.
    pub fn take_the_hooks(&self) {
        self.install(true);
    }

    fn install(&self, with_hooks: bool) {
        let path = product::workspace().join("manifests/install.yaml");
        let mut text =
            fs::read_to_string(&path).unwrap_or_else(|error| panic!("{}: {error}", path.display()));
        if !self.options.values.is_empty() {
            let mut helm = self.kubectl.aim(crate::binaries::find("helm"));
            helm.args([
                "template",
                "nodereserve",
                "--namespace=nodereserve",
                "--kube-version=1.30.0",
                "--include-crds",
                "--set",
                &self.options.values,
            ]);
            text = crate::Outcome::of(helm.arg(path.with_file_name("chart"))).expect(0).stdout;
        }
        let objects: Vec<Value> = serde_saphyr::from_multiple(&text)
            .unwrap_or_else(|error| panic!("{}: {error}", path.display()));
        for mut object in objects {
            match object["kind"].as_str() {
                None | Some("Deployment" | "Service" | "PodDisruptionBudget") => continue,
                Some("MutatingWebhookConfiguration" | "ValidatingWebhookConfiguration") => {
                    if !with_hooks {
                        continue;
                    }
                    object["webhooks"]
                        .as_array_mut()
                        .into_iter()
                        .flatten()
                        .for_each(|hook| self.redirect(hook));
                }
                Some(_) => {}
            }
            self.api.apply(object);
        }
    }

    fn redirect(&self, hook: &mut Value) {
        let url = self.url() + hook["clientConfig"]["service"]["path"].as_str().unwrap_or_default();
        hook["clientConfig"] = json!({"url": url});
        if !self.options.own_certificates {
            hook["clientConfig"]["caBundle"] = BASE64_STANDARD.encode(self.authority.pem()).into();
        }
    }

    /// The command line that starts it, with its environment.
    fn command(&self) -> Command {
        let mut command = self.kubectl.aim(product::webhook());
        // As in the image.
        command.env("MALLOC_ARENA_MAX", "1");
        command.args(["--listen", &self.listen.address(), "--admin-listen", &self.admin.address()]);
        if !self.options.args.iter().any(|arg| arg.starts_with("--shutdown-delay")) {
            command.args(["--shutdown-delay", "0s"]);
        }
        if !self.options.own_certificates {
            command.arg("--tls-cert").arg(self.cert_file()).arg("--tls-key").arg(self.key_file());
        }
        if self.options.board {
            command.args(["--board-listen", &self.board_address()]);
        }
        command.args(&self.options.args);
        command
    }

    /// Kills the process if it runs, and starts it on the same ports.
    pub fn relaunch(&mut self) {
        self.kill();
        self.process = Some(self.sandbox.spawn("reserve-webhook", &mut self.command()));
    }

    /// [`Webhook::relaunch`], and waits as [`Webhook::start`] does.
    pub fn restart(&mut self) {
        self.relaunch();
        self.until("ready", |webhook| {
            webhook.admin("/readyz").is_some_and(|response| response.is_ok())
        });
        if self.options.unregistered {
            return;
        }
        // The API server learns of new configurations through a watch, a moment after storing them.
        let canary = objects::pod("default", "canary").on("no-such-node");
        self.until("called by the API server", |webhook| {
            webhook.api.dry_run(canary.clone()).is_ok()
                && [r#"hook="mutate""#, r#"hook="validate""#]
                    .iter()
                    .all(|hook| webhook.metric("reserve_admission_decisions_total", &[hook]) > 0.0)
        });
    }

    fn until(&mut self, state: &str, check: impl Fn(&Webhook) -> bool) {
        let reached = poll(PATIENCE, || {
            if let Some(status) = self.process().exited() {
                panic!("the webhook ended with {status} before it was {state}");
            }
            check(self)
        });
        assert!(reached.is_some(), "the webhook was never {state}");
    }

    fn process(&mut self) -> &mut Process {
        self.process.as_mut().unwrap()
    }

    pub fn kill(&mut self) {
        self.process.iter_mut().for_each(Process::kill);
    }

    /// Sends SIGTERM and waits for the exit.
    pub fn terminate(&mut self) -> ExitStatus {
        self.process().terminate()
    }

    pub fn pid(&self) -> u32 {
        self.process.as_ref().unwrap().pid()
    }

    /// Both output streams of every run so far.
    pub fn logs(&self) -> String {
        self.process.as_ref().unwrap().logs()
    }

    /// `https://127.0.0.1:PORT`
    pub fn url(&self) -> String {
        format!("https://{}", self.listen.address())
    }

    /// `127.0.0.1:PORT`
    pub fn admin_address(&self) -> String {
        self.admin.address()
    }

    /// A GET on the admin address, or `None` if nothing answers.
    pub fn admin(&self, path: &str) -> Option<Response> {
        http::agent("")
            .get(format!("http://{}{path}", self.admin.address()))
            .call()
            .and_then(Response::read)
            .ok()
    }

    /// `127.0.0.1:PORT`
    pub fn board_address(&self) -> String {
        self.board.address()
    }

    pub fn try_board(&self, method: &str, path: &str) -> Option<ureq::http::Response<ureq::Body>> {
        let url = format!("http://{}{path}", self.board_address());
        let request = ureq::http::Request::builder().method(method).uri(url).body(()).unwrap();
        http::agent("").run(request).ok()
    }

    #[track_caller]
    pub fn board(&self, method: &str, path: &str) -> ureq::http::Response<ureq::Body> {
        self.try_board(method, path).expect("the board does not answer")
    }

    pub fn metrics(&self) -> String {
        let body =
            self.admin("/metrics").expect("the webhook's admin address does not answer").ok();
        body.as_str().unwrap_or_default().to_owned()
    }

    /// The sum of the series of `name` that have all these labels, each written as `key="value"`.
    pub fn metric(&self, name: &str, labels: &[&str]) -> f64 {
        let metrics = self.metrics();
        let series = metrics.lines().filter(|line| line.split(['{', ' ']).next() == Some(name));
        series
            .filter(|line| labels.iter().all(|label| line.contains(label)))
            .filter_map(|line| line.rsplit(' ').next()?.parse::<f64>().ok())
            .sum()
    }

    /// Posts straight to the webhook, on a new connection.
    #[track_caller]
    pub fn post(&self, path: &str, body: impl AsRef<[u8]>) -> Response {
        self.try_post(path, body)
            .unwrap_or_else(|error| panic!("POST {path} to the webhook: {error}"))
    }

    pub fn try_post(&self, path: &str, body: impl AsRef<[u8]>) -> Result<Response, ureq::Error> {
        let request =
            http::agent(&self.trusted()).post(self.url() + path).content_type("application/json");
        request.send(body.as_ref()).and_then(Response::read)
    }

    /// Our authority, or the one that the webhook has told the API server to trust.
    fn trusted(&self) -> String {
        if !self.options.own_certificates {
            return self.authority.pem();
        }
        let registered =
            self.api.try_get("mutatingwebhookconfiguration", "nodereserve").unwrap_or_default();
        let bundle =
            registered["webhooks"][0]["clientConfig"]["caBundle"].as_str().unwrap_or_default();
        self.authority.pem()
            + &String::from_utf8_lossy(&BASE64_STANDARD.decode(bundle).unwrap_or_default())
    }

    /// The issuer of the files below, for minting their successors.
    pub fn authority(&self) -> &Authority {
        &self.authority
    }

    pub fn cert_file(&self) -> PathBuf {
        self.sandbox.folder().join("tls.crt")
    }

    pub fn key_file(&self) -> PathBuf {
        self.sandbox.folder().join("tls.key")
    }
}

impl Drop for Webhook {
    fn drop(&mut self) {
        if let Some(process) = self.process.as_ref().filter(|_| std::thread::panicking()) {
            eprintln!("{}", process.log_tail());
        }
    }
}
