//! As much HTTP/1.1 as the stand-in servers need, and the client that the harness uses.

use std::{
    io::{self, BufRead, Write},
    net::{SocketAddr, TcpListener, TcpStream},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    thread,
};

use ureq::tls::{PemItem, RootCerts, TlsConfig};

use crate::pki;

/// A client that trusts only the authorities in `pem`, uses no proxy and takes any status as an answer.
pub(crate) fn agent(pem: &str) -> ureq::Agent {
    let roots: Vec<_> = ureq::tls::parse_pem(pem.as_bytes())
        .filter_map(
            |item| if let Ok(PemItem::Certificate(cert)) = item { Some(cert) } else { None },
        )
        .collect();
    let tls = TlsConfig::builder()
        .unversioned_rustls_crypto_provider(pki::provider())
        .root_certs(RootCerts::new_with_certs(&roots));
    ureq::Agent::config_builder()
        .tls_config(tls.build())
        .proxy(None)
        .max_redirects(0)
        .http_status_as_error(false)
        .max_idle_connections(64)
        .max_idle_connections_per_host(64)
        .timeout_recv_response(Some(crate::wait::PATIENCE))
        .build()
        .new_agent()
}

pub struct Request {
    pub method: String,
    /// With its query.
    pub path: String,
    /// Names are in lower case.
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
}

impl Request {
    /// The next request on a connection, or `None` once the peer has gone.
    pub fn read(stream: &mut impl BufRead) -> Option<Request> {
        let first = line(stream)?;
        let mut parts = first.split(' ');
        let (method, path) = (parts.next()?.to_owned(), parts.next()?.to_owned());
        let mut request = Request { method, path, headers: Vec::new(), body: Vec::new() };
        while let Some((name, value)) = line(stream)?.split_once(':') {
            request.headers.push((name.to_lowercase(), value.trim().to_owned()));
        }
        if request.header("transfer-encoding") == Some("chunked") {
            loop {
                let size = usize::from_str_radix(&line(stream)?, 16).ok()?;
                request.read_body(stream, size)?;
                line(stream)?;
                if size == 0 {
                    break;
                }
            }
        } else {
            let size = request.header("content-length").unwrap_or("0").parse().ok()?;
            request.read_body(stream, size)?;
        }
        Some(request)
    }

    fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(key, _)| key == name).map(|(_, value)| value.as_str())
    }

    fn read_body(&mut self, stream: &mut impl BufRead, size: usize) -> Option<()> {
        let start = self.body.len();
        self.body.resize(start + size, 0);
        stream.read_exact(&mut self.body[start..]).ok()
    }
}

fn line(stream: &mut impl BufRead) -> Option<String> {
    let mut line = String::new();
    (stream.read_line(&mut line).ok()? > 0).then(|| line.trim_end().to_owned())
}

/// Writes a whole response.
pub fn respond(
    stream: &mut impl Write,
    status: u16,
    headers: &[(&str, &str)],
    body: &[u8],
) -> io::Result<()> {
    begin(stream, status, headers)?;
    if !body.is_empty() {
        chunk(stream, body)?;
    }
    chunk(stream, b"")
}

/// Writes the head of a response whose body follows in [`chunk`]s.
pub(crate) fn begin(
    stream: &mut impl Write,
    status: u16,
    headers: &[(&str, &str)],
) -> io::Result<()> {
    let reason =
        ureq::http::StatusCode::from_u16(status).ok().and_then(|code| code.canonical_reason());
    let headers: String =
        headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
    let head = format!(
        "HTTP/1.1 {status} {}\r\n{headers}transfer-encoding: chunked\r\n\r\n",
        reason.unwrap_or("")
    );
    stream.write_all(head.as_bytes())?;
    stream.flush()
}

/// An empty chunk ends the body.
pub(crate) fn chunk(stream: &mut impl Write, bytes: &[u8]) -> io::Result<()> {
    stream.write_all(&[format!("{:x}\r\n", bytes.len()).as_bytes(), bytes, b"\r\n"].concat())?;
    stream.flush()
}

/// Listens on loopback until dropped, with a thread for each connection.
pub struct Server {
    address: SocketAddr,
    stopped: Arc<AtomicBool>,
}

impl Server {
    pub fn start(serve: impl Fn(TcpStream) + Send + Sync + 'static) -> Server {
        let listener = TcpListener::bind("127.0.0.1:0").expect("listen on loopback");
        let server = Server { address: listener.local_addr().unwrap(), stopped: Arc::default() };
        let (stopped, serve) = (server.stopped.clone(), Arc::new(serve));
        thread::spawn(move || {
            for stream in
                listener.incoming().flatten().take_while(|_| !stopped.load(Ordering::SeqCst))
            {
                let _ = stream.set_nodelay(true);
                let serve = serve.clone();
                thread::spawn(move || serve(stream));
            }
        });
        server
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.stopped.store(true, Ordering::SeqCst);
        // Only a connection wakes the accepting thread.
        let _ = TcpStream::connect(self.address);
    }
}
