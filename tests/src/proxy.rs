//! A proxy in front of the API server that lets a test see, refuse and cut requests.

use std::{
    io::{self, BufReader, Read},
    net::TcpStream,
    path::Path,
    process::Command,
    sync::{Arc, Mutex},
};

use serde_json::{Value, json};

use crate::{
    Api, Cluster, Kubectl, Outcome, Sandbox,
    http::{self, Request, Server},
    kubeconfig,
};

/// A request as the policy sees it.
#[derive(Clone, Debug)]
pub struct Seen {
    /// Counts from 0, in order of arrival.
    pub index: usize,
    pub method: String,
    /// With its query.
    pub path: String,
    /// Null if there is none, or it is not JSON.
    pub body: Value,
}

impl Seen {
    pub fn is_write(&self) -> bool {
        self.method != "GET"
    }

    pub fn is_watch(&self) -> bool {
        self.path.contains("watch=true")
    }

    /// Whether it asks for any page of a list but the first.
    pub fn continues(&self) -> bool {
        self.path.contains("continue=")
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Action {
    Pass,
    /// Answers with this status, and Retry-After in seconds, without asking the API server.
    Answer(u16, Option<u32>),
    /// Cuts the connection; the API server never sees the request.
    DropBefore,
    /// Lets the API server act, then cuts the connection before the client hears of it.
    DropAfter,
    /// Cuts the connection in the middle of the answer's body, or of a watch's first event.
    DropDuring,
    /// Asks for pages of at most this many objects, as a server may give fewer than the client asked for.
    Pages(usize),
    /// Lets a watch begin, and ends it with a 410 in place of its first event.
    Expire,
    /// Neither passes the request on nor answers it.
    Stall,
}

/// Speaks plain HTTP and acts as the administrator. It does not carry exec or other upgraded connections.
pub struct Proxy {
    server: Server,
    seen: Arc<Mutex<Vec<Seen>>>,
    kubectl: Kubectl,
    _sandbox: Sandbox,
}

impl Proxy {
    /// `policy` is called for one request at a time, before anything is forwarded.
    pub fn start(cluster: &Cluster, policy: impl FnMut(&Seen) -> Action + Send + 'static) -> Proxy {
        let seen = Arc::<Mutex<Vec<Seen>>>::default();
        let (api, record, policy) = (Api::clone(cluster), seen.clone(), Mutex::new(policy));
        let decide = move |request: &Request| {
            let mut policy = policy.lock().expect("the proxy's policy panicked");
            let index = record.lock().unwrap().len();
            let body = serde_json::from_slice(&request.body).unwrap_or_default();
            let seen =
                Seen { index, method: request.method.clone(), path: request.path.clone(), body };
            record.lock().unwrap().push(seen.clone());
            policy(&seen)
        };
        let server = Server::start(move |stream| {
            // An error means that one side has gone, and closing tells the other.
            let _ = serve(&api, &stream, &decide);
        });
        let sandbox = Sandbox::new();
        let kubectl = Kubectl::new(sandbox.write("kubeconfig", kubeconfig::plain(&server.url())));
        Proxy { server, seen, kubectl, _sandbox: sandbox }
    }

    pub fn url(&self) -> String {
        self.server.url()
    }

    pub fn kubeconfig(&self) -> &Path {
        self.kubectl.kubeconfig()
    }

    /// Every request so far.
    pub fn requests(&self) -> Vec<Seen> {
        self.seen.lock().unwrap().clone()
    }

    pub fn kubectl(&self, line: &str) -> Outcome {
        Outcome::of(&mut self.kubectl.command(line))
    }

    pub fn reserve(&self, line: &str) -> Outcome {
        self.kubectl.reserve(line)
    }

    pub fn reserve_command(&self, line: &str) -> Command {
        self.kubectl.reserve_command(line)
    }
}

fn serve(
    api: &Api,
    mut stream: &TcpStream,
    decide: &impl Fn(&Request) -> Action,
) -> io::Result<()> {
    let mut reader = BufReader::new(stream);
    while let Some(mut request) = Request::read(&mut reader) {
        match decide(&request) {
            Action::Pass => relay(forward(api, &request)?, &mut stream)?,
            Action::Answer(status, retry_after) => refuse(&mut stream, status, retry_after)?,
            Action::DropBefore => break,
            Action::Stall => {}
            Action::DropAfter => return forward(api, &request).map(drop),
            Action::DropDuring => {
                let start = next_part(&mut begin(forward(api, &request)?, &mut stream)?)?;
                return http::chunk(&mut stream, &start[..start.len() / 2]);
            }
            Action::Pages(size) => {
                if let Some((before, after)) = request.path.split_once("limit=") {
                    let rest = after.trim_start_matches(|letter: char| letter.is_ascii_digit());
                    request.path = format!("{before}limit={size}{rest}");
                }
                relay(forward(api, &request)?, &mut stream)?
            }
            Action::Expire => {
                next_part(&mut begin(forward(api, &request)?, &mut stream)?)?;
                let event = json!({"type": "ERROR", "object": failure(410)});
                http::chunk(&mut stream, format!("{event}\n").as_bytes())?;
                http::chunk(&mut stream, b"")?
            }
        }
    }
    Ok(())
}

/// Whether a header is about the message, and not about one connection.
fn travels(name: &str) -> bool {
    !["host", "authorization", "connection", "content-length", "transfer-encoding"].contains(&name)
}

fn forward(api: &Api, request: &Request) -> io::Result<ureq::http::Response<ureq::Body>> {
    let headers = request.headers.iter().map(|(name, value)| (name.as_str(), value.as_str()));
    let headers: Vec<_> = headers.filter(|(name, _)| travels(name)).collect();
    api.send(&request.method, &request.path, &headers, &request.body).map_err(io::Error::other)
}

/// Passes on the head of an answer, and gives its body.
fn begin(
    response: ureq::http::Response<ureq::Body>,
    stream: &mut &TcpStream,
) -> io::Result<impl Read + use<>> {
    let (head, body) = response.into_parts();
    let headers =
        head.headers.iter().filter_map(|(name, value)| Some((name.as_str(), value.to_str().ok()?)));
    let headers: Vec<_> = headers.filter(|(name, _)| travels(name)).collect();
    http::begin(stream, head.status.as_u16(), &headers)?;
    Ok(body.into_reader())
}

/// Whatever arrives next. Nothing means the end.
fn next_part(body: &mut impl Read) -> io::Result<Vec<u8>> {
    let mut part = vec![0; 64 << 10];
    let size = body.read(&mut part)?;
    part.truncate(size);
    Ok(part)
}

fn relay(response: ureq::http::Response<ureq::Body>, stream: &mut &TcpStream) -> io::Result<()> {
    let mut body = begin(response, stream)?;
    loop {
        let part = next_part(&mut body)?;
        http::chunk(stream, &part)?;
        if part.is_empty() {
            return Ok(());
        }
    }
}

/// The Status of a request that failed with `code`.
fn failure(code: u16) -> Value {
    let reason = match code {
        401 => "Unauthorized",
        403 => "Forbidden",
        404 => "NotFound",
        409 => "Conflict",
        410 => "Expired",
        422 => "Invalid",
        429 => "TooManyRequests",
        503 => "ServiceUnavailable",
        504 => "Timeout",
        _ => "InternalError",
    };
    json!({
        "apiVersion": "v1",
        "kind": "Status",
        "metadata": {},
        "status": "Failure",
        "message": format!("the test proxy answered {code}"),
        "reason": reason,
        "code": code,
    })
}

fn refuse(stream: &mut &TcpStream, code: u16, retry_after: Option<u32>) -> io::Result<()> {
    let mut status = failure(code);
    let date = jiff::Timestamp::now().strftime("%a, %d %b %Y %H:%M:%S GMT").to_string();
    let seconds = retry_after.map(|seconds| seconds.to_string());
    let mut headers = vec![("content-type", "application/json"), ("date", &date)];
    if let Some(seconds) = &seconds {
        status["details"] = json!({"retryAfterSeconds": retry_after});
        headers.push(("retry-after", seconds));
    }
    http::respond(stream, code, &headers, status.to_string().as_bytes())
}
