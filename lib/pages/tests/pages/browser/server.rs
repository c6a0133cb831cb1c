//! Serves one page on loopback, under the real policy.

use std::{
    io::{self, BufRead, BufReader, Write},
    net::{TcpListener, TcpStream},
    sync::Arc,
    thread,
};

/// Gives the page's address. It is served until the tests end.
pub fn serve(page: &str) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/", listener.local_addr().unwrap());
    let response: Arc<str> = response(page).into();
    thread::spawn(move || {
        for stream in listener.incoming().map_while(Result::ok) {
            let response = response.clone();
            // Chromium may open a connection that it never uses.
            thread::spawn(move || answer(&stream, &response));
        }
    });
    url
}

fn response(page: &str) -> String {
    let head = [
        "HTTP/1.1 200 OK",
        "Content-Type: text/html; charset=utf-8",
        &format!("Content-Security-Policy: {}", reserve_pages::content_security_policy()),
        &format!("Content-Length: {}", page.len()),
        "Connection: close",
    ];
    format!("{}\r\n\r\n{page}", head.join("\r\n"))
}

fn answer(mut stream: &TcpStream, response: &str) -> io::Result<()> {
    for line in BufReader::new(stream).lines() {
        if line?.is_empty() {
            break;
        }
    }
    stream.write_all(response.as_bytes())
}
