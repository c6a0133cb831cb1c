//! A blocking client of the API server.
//!
//! A `kind` is anything that kubectl takes (`pod`, `pods`, `Pod`, `pdb`), and a `name` is `NAMESPACE/NAME` or `NAME`.

use std::{
    fmt,
    sync::{Arc, Mutex},
    time::Duration,
};

use serde_json::{Value, json};
use ureq::http;

use crate::{
    discovery::{self, Resource},
    wait::{eventually, within},
};

#[derive(Clone)]
pub struct Api {
    server: String,
    token: String,
    agent: ureq::Agent,
    impersonated: Option<String>,
    resources: Arc<Mutex<Vec<Resource>>>,
    /// Whether ServiceAccount admission is on, so that a new namespace takes no pods at first.
    pub(crate) needs_service_accounts: bool,
}

#[derive(Clone, Debug)]
pub struct Response {
    pub status: u16,
    /// What is not JSON, such as a log, comes as a string.
    pub body: Value,
    /// The text of each Warning header.
    pub warnings: Vec<String>,
}

impl Response {
    pub(crate) fn read(response: http::Response<ureq::Body>) -> Result<Response, ureq::Error> {
        let (head, body) = response.into_parts();
        let bytes = body.into_with_config().read_to_vec()?;
        let warnings = head.headers.get_all("warning").iter().map(|header| {
            let header = String::from_utf8_lossy(header.as_bytes());
            let quoted = header.trim_start_matches("299 - ");
            serde_json::from_str(quoted).unwrap_or(quoted.to_owned())
        });
        Ok(Response {
            status: head.status.as_u16(),
            body: serde_json::from_slice(&bytes)
                .unwrap_or_else(|_| String::from_utf8_lossy(&bytes).into()),
            warnings: warnings.collect(),
        })
    }

    pub fn is_ok(&self) -> bool {
        (200..300).contains(&self.status)
    }

    /// Why the request was refused.
    pub fn message(&self) -> &str {
        self.body["message"].as_str().or(self.body.as_str()).unwrap_or_default()
    }

    /// The body of a request that must have succeeded.
    #[track_caller]
    pub fn ok(self) -> Value {
        assert!(self.is_ok(), "the request failed with {self}");
        self.body
    }

    /// Asserts that the request failed with `status` and a message containing `text`.
    #[track_caller]
    pub fn refused(self, status: u16, text: &str) -> Response {
        assert!(
            self.status == status && self.message().contains(text),
            "expected {status} with {text:?}, got {self}"
        );
        self
    }
}

impl fmt::Display for Response {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.message() {
            "" => write!(out, "{}: {}", self.status, self.body),
            message => write!(out, "{}: {message}", self.status),
        }
    }
}

impl Api {
    pub(crate) fn new(server: String, authority_pem: &str, token: String) -> Api {
        let agent = crate::http::agent(authority_pem);
        Api {
            server,
            token,
            agent,
            impersonated: None,
            resources: Arc::default(),
            needs_service_accounts: false,
        }
    }

    /// `https://127.0.0.1:PORT`
    pub fn server(&self) -> &str {
        &self.server
    }

    /// The administrator's bearer token.
    pub fn token(&self) -> &str {
        &self.token
    }

    /// A client that impersonates `user`. A `system:node:` user also gets the nodes' group.
    pub fn as_user(&self, user: &str) -> Api {
        Api { impersonated: Some(user.to_owned()), ..self.clone() }
    }

    fn as_admin(&self) -> Api {
        Api { impersonated: None, ..self.clone() }
    }

    /// Sends a request with our credentials, and leaves the body of the answer unread.
    pub(crate) fn send(
        &self,
        method: &str,
        path: &str,
        headers: &[(&str, &str)],
        body: &[u8],
    ) -> Result<http::Response<ureq::Body>, ureq::Error> {
        let mut request = http::Request::builder()
            .method(method)
            .uri(format!("{}{path}", self.server))
            .header("authorization", format!("Bearer {}", self.token));
        if let Some(user) = &self.impersonated {
            request = request.header("impersonate-user", user);
            if user.starts_with("system:node:") {
                request = request.header("impersonate-group", "system:nodes");
            }
        }
        for (name, value) in headers {
            request = request.header(*name, *value);
        }
        if method == "GET" {
            self.agent.run(request.body(())?)
        } else {
            self.agent.run(request.body(body)?)
        }
    }

    /// [`Api::request`] for callers that expect the server to be away at times.
    pub fn try_request(
        &self,
        method: &str,
        path: &str,
        body: Option<&Value>,
    ) -> Result<Response, ureq::Error> {
        let content_type = match (method, body) {
            ("PATCH", Some(Value::Array(_))) => "application/json-patch+json",
            ("PATCH", _) => "application/merge-patch+json",
            _ => "application/json",
        };
        let body = body.map(Value::to_string).unwrap_or_default();
        self.send(method, path, &[("content-type", content_type)], body.as_bytes())
            .and_then(Response::read)
    }

    /// Any request. The body of a PATCH is a JSON patch if it is an array, and else a merge patch.
    #[track_caller]
    pub fn request(&self, method: &str, path: &str, body: Option<&Value>) -> Response {
        self.try_request(method, path, body)
            .unwrap_or_else(|error| panic!("{method} {path}: {error}"))
    }

    pub(crate) fn get_accepting(&self, path: &str, accept: &str) -> Response {
        let response = self.send("GET", path, &[("accept", accept)], b"").and_then(Response::read);
        response.unwrap_or_else(|error| panic!("GET {path}: {error}"))
    }

    /// Asks afresh which resources the server has.
    pub(crate) fn discover(&self) -> Vec<Resource> {
        let admin = self.as_admin();
        let mut resources = Vec::new();
        for root in ["/api", "/apis"] {
            resources.extend(Resource::all_in(&admin.get_accepting(root, discovery::ACCEPT).ok()));
        }
        if !resources.iter().any(|resource| resource.is_called("nodereservations")) {
            resources.push(Resource::node_reservation());
        }
        self.resources.lock().unwrap().clone_from(&resources);
        resources
    }

    #[track_caller]
    fn find(&self, what: &str, matches: impl Fn(&Resource) -> bool) -> Resource {
        if let Some(known) =
            self.resources.lock().unwrap().iter().find(|resource| matches(resource))
        {
            return known.clone();
        }
        let what = format!("the API server to know the kind {what}");
        within(Duration::from_secs(15), &what, || self.discover().into_iter().find(&matches))
    }

    #[track_caller]
    fn resource(&self, kind: &str) -> Resource {
        self.find(kind, |resource| resource.is_called(kind))
    }

    /// The URL path of an object, for [`Api::request`].
    #[track_caller]
    pub fn path(&self, kind: &str, name: &str) -> String {
        self.resource(kind).path(name)
    }

    #[track_caller]
    pub fn get(&self, kind: &str, name: &str) -> Value {
        self.request("GET", &self.path(kind, name), None).ok()
    }

    /// `None` only for a 404.
    #[track_caller]
    pub fn try_get(&self, kind: &str, name: &str) -> Option<Value> {
        let response = self.request("GET", &self.path(kind, name), None);
        if response.status == 404 { None } else { Some(response.ok()) }
    }

    /// `scope` is a namespace, or empty for all, and may end in a query: `"spark?labelSelector=spark-role=driver"`.
    #[track_caller]
    pub fn list(&self, kind: &str, scope: &str) -> Vec<Value> {
        let (namespace, query) = scope.split_once('?').unwrap_or((scope, ""));
        let response = self.request(
            "GET",
            &format!("{}?{query}", self.resource(kind).collection(namespace)),
            None,
        );
        if response.status == 404 {
            return Vec::new();
        }
        serde_json::from_value(response.ok()["items"].take()).unwrap_or_default()
    }

    /// Each event of a watch, as its line. It begins with all that exists.
    pub fn watch(&self, kind: &str, query: &str) -> impl Iterator<Item = String> + Send + use<> {
        let path =
            format!("{}?watch=true&resourceVersion=0&{query}", self.resource(kind).collection(""));
        let body = self.send("GET", &path, &[], b"").unwrap().into_body().into_reader();
        std::io::BufRead::lines(std::io::BufReader::new(body)).map_while(Result::ok)
    }

    /// Creates the object, and its namespace if that is missing.
    #[track_caller]
    pub fn create(&self, object: impl Into<Value>) -> Value {
        self.await_served(self.try_create(object).ok())
    }

    #[track_caller]
    pub fn try_create(&self, object: impl Into<Value>) -> Response {
        self.write(&object.into(), "POST", "fieldValidation=Strict")
    }

    /// What admission makes of the object, without storing it.
    #[track_caller]
    pub fn dry_run(&self, object: impl Into<Value>) -> Response {
        self.write(&object.into(), "POST", "fieldValidation=Strict&dryRun=All")
    }

    /// A forced server-side apply.
    #[track_caller]
    pub fn apply(&self, object: impl Into<Value>) -> Value {
        self.await_served(self.write(&object.into(), "PATCH", "fieldManager=tests&force=true").ok())
    }

    #[track_caller]
    fn write(&self, object: &Value, method: &str, query: &str) -> Response {
        let what = format!("{} of {}", object["kind"], object["apiVersion"]);
        let resource = self
            .find(&what, |it| object["kind"] == it.kind && object["apiVersion"] == it.api_version);
        let namespace = object["metadata"]["namespace"].as_str().unwrap_or("default");
        let (path, content_type) = match (method, object["metadata"]["name"].as_str()) {
            ("PATCH", Some(name)) => {
                (resource.path(&format!("{namespace}/{name}")), "application/apply-patch+yaml")
            }
            _ => (resource.collection(namespace), "application/json"),
        };
        let (path, body) = (format!("{path}?{query}"), object.to_string());
        let send = || {
            let response =
                self.send(method, &path, &[("content-type", content_type)], body.as_bytes());
            response
                .and_then(Response::read)
                .unwrap_or_else(|error| panic!("{method} {path}: {error}"))
        };
        let response = send();
        if response.status == 404 && response.body["details"]["kind"] == "namespaces" {
            self.as_admin().namespace(namespace);
            return send();
        }
        response
    }

    /// A new CRD is stored a moment before its objects can be.
    fn await_served(&self, object: Value) -> Value {
        if object["kind"] == "CustomResourceDefinition" {
            let part =
                |pointer| object.pointer(pointer).and_then(Value::as_str).unwrap_or_default();
            let (group, version, plural) =
                (part("/spec/group"), part("/spec/versions/0/name"), part("/spec/names/plural"));
            let path = format!("/apis/{group}/{version}/{plural}?limit=1");
            eventually(&format!("{path} to be served"), || {
                self.as_admin().request("GET", &path, None).is_ok()
            });
        }
        object
    }

    #[track_caller]
    pub fn merge_patch(&self, kind: &str, name: &str, patch: Value) -> Value {
        self.request("PATCH", &self.path(kind, name), Some(&patch)).ok()
    }

    /// Merges `status` into the object's status.
    #[track_caller]
    pub fn patch_status(&self, kind: &str, name: &str, status: Value) -> Value {
        self.request(
            "PATCH",
            &(self.path(kind, name) + "/status"),
            Some(&json!({"status": status})),
        )
        .ok()
    }

    /// Asks for the deletion of an object that exists, and does not wait for it.
    #[track_caller]
    pub fn delete(&self, kind: &str, name: &str) {
        self.request("DELETE", &self.path(kind, name), None).ok();
    }

    /// Makes sure that the namespace exists and takes pods.
    #[track_caller]
    pub fn namespace(&self, name: &str) {
        let response = self.try_create(
            json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}),
        );
        if response.status != 409 {
            response.ok();
        }
        if self.needs_service_accounts {
            eventually("the default service account", || {
                self.try_get("sa", &format!("{name}/default"))
            });
        }
    }
}
