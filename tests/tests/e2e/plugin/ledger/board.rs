//! The calendar as a file and on the board.

use super::*;
use std::{io::Read, net::TcpStream};

const HOSTILE: &str = "<script>alert(1)</script>";

fn booked(options: reserve_tests::WebhookOptions) -> Controlled {
    let nodes = [gpu_node("gpu-one", "A100"), gpu_node("gpu-two", "H100")];
    let site = Controlled::start(Site::of(nodes), options.board());
    site.ok(&format!("taint ml101 --nodes gpu-one -n teaching --start +1d --duration 2h --reason '{HOSTILE}' --contact ada@example.org"));
    site.ok("taint train --nodes gpu-two -n physics --start +20d --duration 3d");
    site
}

#[track_caller]
fn page(site: &Controlled, path: &str) -> String {
    eventually(&format!("the board's {path}"), || {
        let answer = site.webhook.board("GET", path);
        (answer.status() == 200).then(|| answer.into_body().read_to_string().unwrap())
    })
}

#[test]
fn the_board_shows_times_and_amounts_to_anyone_and_takes_nothing() {
    let site = booked(Webhook::options().args("--time-zone Asia/Tokyo"));
    site.reaches("train", "Active", "NotStarted");
    let all = page(&site, "/");
    for shown in ["ml101", "train", "teaching", "A100", "Asia/Tokyo", "calendar.ics"] {
        assert!(all.contains(shown), "{shown} is missing");
    }
    let feed = page(&site, "/calendar.ics?account=teaching");
    assert!(feed.contains("SUMMARY:ml101") && !feed.contains("train"), "{feed}");
    for hidden in ["alert(1)", "ada@example.org", "gpu-one"] {
        assert!(!all.contains(hidden) && !feed.contains(hidden), "{hidden} is shown");
    }
    assert!(!page(&site, "/?account=physics").contains("ml101"));
    assert!(!page(&site, "/?account=%3Cscript%3E").contains("<script"));

    for (method, path, status) in [
        ("HEAD", "/", 200),
        ("POST", "/", 405),
        ("DELETE", "/calendar.ics", 405),
        ("PUT", "/other", 405),
        ("GET", "/metrics", 404),
    ] {
        let answer = site.webhook.board(method, path);
        assert_eq!(answer.status(), status, "{method} {path}");
        let policy = answer.headers()["content-security-policy"].to_str().unwrap();
        assert!(policy.starts_with("default-src 'none'") && !policy.contains("unsafe"), "{policy}");
    }
}

#[test]
fn details_are_text_on_the_board_and_in_the_file() {
    let site = booked(Webhook::options().args("--board-details"));
    site.reaches("train", "Active", "NotStarted");
    let file = site.ok("calendar --account teaching -o html").stdout;
    assert!(!file.contains("train"), "{file}");
    for html in [page(&site, "/"), file] {
        assert!(html.contains("&lt;script&gt;alert(1)") && html.contains("ada@example.org"));
        assert!(!html.contains("<script"));
    }
    assert_eq!(column(&site.report("calendar", 0)["windows"], "account"), ["teaching"]);
    site.refuses("calendar --account fysics", &["did you mean physics?"]);
}

#[test]
fn a_crowd_on_the_board_is_turned_away_and_admission_goes_on() {
    let site = booked(Webhook::options());
    let connect = || TcpStream::connect(site.webhook.board_address()).unwrap();
    let crowd: Vec<_> = (0..400).map(|_| connect()).collect();
    let mut latecomer = connect();
    latecomer.set_read_timeout(Some(std::time::Duration::from_secs(5))).unwrap();
    assert_eq!(latecomer.read(&mut [0]).unwrap(), 0, "it is closed at once");
    eventually("a toleration", || {
        site.dry_run(pod("teaching", "p")).body.to_string().contains("nodereserve.dev/reserved")
    });
    drop(crowd);
    eventually("a seat", || site.webhook.try_board("GET", "/").is_some());
}
