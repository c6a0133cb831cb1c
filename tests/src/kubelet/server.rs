//! The kubelet's endpoints for logs and stats, at the far end of the API server's tunnel.

use std::{
    io::{self, BufReader, Write},
    os::unix::net::{UnixListener, UnixStream},
    path::Path,
    sync::Arc,
    thread,
    time::Duration,
};

use rustls::{ServerConfig, ServerConnection, StreamOwned};
use serde_json::{Value, json};

use super::{Kubelet, Shared, each, is_probe, text};
use crate::{
    http::{self, Request},
    objects::node_address,
    pki::Authority,
};

pub(super) fn start(shared: &Arc<Shared>, tunnel: &Path) {
    let listener = UnixListener::bind(tunnel)
        .unwrap_or_else(|error| panic!("listen on {}: {error}", tunnel.display()));
    // The API server checks a kubelet's certificate only if it is told an authority.
    let tls = Authority::mint().leaf(&["kubelet"]).server_config();
    let shared = shared.clone();
    thread::spawn(move || {
        for stream in listener.incoming().flatten().take_while(|_| !shared.is_stopped()) {
            let (shared, tls) = (shared.clone(), tls.clone());
            thread::spawn(move || serve(&shared, tls, stream));
        }
    });
}

fn serve(shared: &Shared, tls: Arc<ServerConfig>, mut stream: UnixStream) -> io::Result<()> {
    let Some(connect) = Request::read(&mut BufReader::new(&stream)) else { return Ok(()) };
    let address = connect.path.strip_prefix('[').and_then(|rest| rest.strip_suffix("]:10250"));
    let Some(address) = address.filter(|address| !shared.script().unreachable.contains(*address))
    else {
        return http::respond(
            &mut stream,
            502,
            &[],
            b"no stand-in kubelet answers at this address",
        );
    };
    stream.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
    let mut stream =
        StreamOwned::new(ServerConnection::new(tls).map_err(io::Error::other)?, stream);
    let Some(request) = Request::read(&mut BufReader::new(&mut stream)) else { return Ok(()) };
    let (path, query) = request.path.split_once('?').unwrap_or((&request.path, ""));
    match path.split('/').collect::<Vec<_>>()[1..] {
        ["containerLogs", namespace, pod, _] => {
            logs(shared, &mut stream, namespace, pod, query.contains("follow=true"))
        }
        ["stats", "summary"] => {
            let headers = [CLOSE, ("content-type", "application/json")];
            http::respond(
                &mut stream,
                200,
                &headers,
                summary(shared, address).to_string().as_bytes(),
            )
        }
        _ => http::respond(
            &mut stream,
            404,
            &[CLOSE],
            b"the stand-in kubelet serves only logs and stats",
        ),
    }
}

/// One request to a connection, so that a node made unreachable is so at once.
const CLOSE: (&str, &str) = ("connection", "close");

fn logs(
    shared: &Shared,
    stream: &mut impl Write,
    namespace: &str,
    name: &str,
    follow: bool,
) -> io::Result<()> {
    let path = format!("/api/v1/namespaces/{namespace}/pods/{name}");
    let Some(pod) = shared.read(&path) else {
        return http::respond(stream, 404, &[CLOSE], b"no such pod");
    };
    let log = if is_probe(&pod) {
        shared.script().probe_logs.get(text(&pod["spec"]["nodeName"])).cloned().unwrap_or_default()
    } else {
        format!("stand-in log of {namespace}/{name}\n")
    };
    http::begin(stream, 200, &[CLOSE, ("content-type", "text/plain")])?;
    if !log.is_empty() {
        http::chunk(stream, log.as_bytes())?;
    }
    while follow && shared.read(&path).is_some_and(|pod| pod["status"]["phase"] == "Running") {
        thread::sleep(Duration::from_millis(100));
    }
    http::chunk(stream, b"")
}

fn summary(shared: &Shared, address: &str) -> Value {
    let nodes = shared.read("/api/v1/nodes").unwrap_or_default();
    let mut names = each(&nodes["items"]).map(|node| text(&node["metadata"]["name"]));
    let node = names.find(|name| node_address(name) == address).unwrap_or_default();
    let pods = shared
        .read(&format!("/api/v1/pods?fieldSelector=spec.nodeName={node},status.phase=Running"));
    let script = shared.script();
    let pods = pods.iter().flat_map(|list| each(&list["items"])).map(|pod| {
        let (namespace, name) = (text(&pod["metadata"]["namespace"]), text(&pod["metadata"]["name"]));
        let volumes = each(&pod["spec"]["volumes"]).filter(|volume| volume["emptyDir"].is_object()).map(|volume| {
            let used = script.usage.get(&(format!("{namespace}/{name}"), text(&volume["name"]).to_owned()));
            json!({"name": volume["name"], "usedBytes": used.unwrap_or(&Kubelet::DEFAULT_USAGE)})
        });
        json!({
            "podRef": {"namespace": namespace, "name": name, "uid": pod["metadata"]["uid"]},
            "volume": volumes.collect::<Vec<_>>(),
        })
    });
    json!({"node": {"nodeName": node}, "pods": pods.collect::<Vec<_>>()})
}
