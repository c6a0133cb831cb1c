//! A year of the ledger, and the board under 200 readers.

use crate::{
    measure::{Target::*, in_turn, load, median, peak_mib, report, seconds},
    population::{add_nodes, add_reservation, executor, in_parallel, node_name, reservation_name},
};
use jiff::{Timestamp, ToSpan, tz::TimeZone};
use reserve_model::{
    ledger::RecordSpec,
    reservation::{DailyUsage, ModelRates, Shares},
};
use reserve_tests::{Cluster, Value, Webhook, json, within};
use std::{
    io::{BufRead, BufReader, Read, Write},
    net::TcpStream,
    sync::atomic::{AtomicBool, AtomicUsize, Ordering},
    thread::{scope, sleep},
    time::{Duration, Instant},
};

const RESERVATIONS: usize = 500;
const READERS: usize = 200;

pub fn run() {
    let cluster = Cluster::bare();
    let mut webhook = Webhook::options().board().args("--identity only").start(&cluster);
    cluster.namespace("spark");
    add_nodes(&cluster, 0..2 * RESERVATIONS);
    in_parallel(0..RESERVATIONS, |index| {
        add_reservation(&cluster, &reservation_name(index), six_days_a_week(index));
    });
    within(Duration::from_secs(300), "a record of each", || {
        sleep(Duration::from_secs(1));
        cluster.list("usagerecords", "").len() == RESERVATIONS
    });

    let when_new = memory_after_a_restart(&mut webhook);
    let stored = cluster.list("nres", "");
    in_parallel(0..RESERVATIONS, |index| add_a_year(&cluster, &stored[index]));
    let when_old = memory_after_a_restart(&mut webhook);
    let figures = format!("{when_old:.1} MiB and {when_new:.1} MiB");
    report(
        "controller memory, with a year of records to without",
        figures,
        when_old / when_new,
        "x",
        AtMost(1.1),
    );

    let raw_list =
        || seconds(cluster.kubectl_command("get --raw /apis/nodereserve.dev/v1/usagerecords"), 0);
    for line in ["usage --by account,model", "usage --by account,reservation,model,day -o csv"] {
        let (ours, theirs, figures) =
            in_turn(3, || seconds(cluster.reserve_command(line), 0), raw_list);
        report(
            &format!("{line}, time to a raw list of the records"),
            figures,
            ours / theirs,
            "x",
            AtMost(1.5),
        );
    }
    admission_beside_readers(&cluster, &webhook);
}

/// Open now, with a window every week that the board has to draw.
fn six_days_a_week(index: usize) -> Value {
    let yesterday = (Timestamp::now() - Duration::from_secs(86_400)).strftime("%a").to_string();
    json!({
        "mode": "Dedicated",
        "nodes": {"names": [node_name(2 * index), node_name(2 * index + 1)]},
        "admit": [{"namespaces": [reservation_name(index)]}],
        "repeat": {"schedule": format!("0 0 * * {yesterday}"), "duration": "144h", "timeZone": "UTC"},
    })
}

fn memory_after_a_restart(webhook: &mut Webhook) -> f64 {
    webhook.restart();
    sleep(Duration::from_secs(30));
    peak_mib(webhook.pid()).unwrap()
}

/// The twelve months before this one, with an entry for every day.
fn add_a_year(cluster: &Cluster, reservation: &Value) {
    let name = reservation["metadata"]["name"].as_str().unwrap();
    let month =
        Timestamp::now().to_zoned(TimeZone::UTC).first_of_month().unwrap().start_of_day().unwrap();
    let shares = |whole: f64| Shares {
        reserved: whole,
        used: whole / 3.0,
        borrowed: whole / 7.0,
        unknown: 0.0,
    };
    let mut usage = DailyUsage {
        booking: None,
        held: Vec::new(),
        uid: reservation["metadata"]["uid"].as_str().unwrap().into(),
        at: (&month - 1.year()).timestamp(),
        time_zone: "UTC".into(),
        account: name.into(),
        rates: vec![ModelRates {
            model: "NVIDIA-A100-SXM4-80GB".into(),
            gpus: shares(8.0),
            cpus: shares(128.0),
        }],
        entries: Vec::new(),
    };
    usage.count_until(Some(month.timestamp()), month.timestamp());
    usage.rates.clear();
    RecordSpec::split(name, &usage).iter().for_each(|record| _ = cluster.create(record.manifest()));
}

fn admission_beside_readers(cluster: &Cluster, webhook: &Webhook) {
    let kind = json!({"group": "", "version": "v1", "kind": "Pod"});
    let request = json!({"uid": "0", "kind": kind, "operation": "CREATE", "namespace": "spark", "object": executor("spark")});
    let review =
        json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request});
    assert!(webhook.post("/mutate", review.to_string()).body["response"]["patch"].is_string());
    let body = cluster.sandbox().write("review.json", review.to_string());
    let p99 = || load(cluster, &format!("{}/mutate", webhook.url()), &body).1;

    let mut rates = Vec::new();
    let beside_readers = || {
        let (result, rate) = with_readers(&webhook.board_address(), p99);
        rates.push(rate);
        result
    };
    let (read, unread, _) = in_turn(5, beside_readers, p99);
    let figures = format!(
        "{read:.1} ms and {unread:.1} ms, while the board sent {:.0} pages a second",
        median(rates)
    );
    report(
        "/mutate, p99 with 200 readers of the board to without",
        figures,
        read / unread,
        "x",
        AtMost(1.5),
    );
}

/// Does `work` while each reader asks for the board once a second. Also gives the pages a second.
fn with_readers(address: &str, work: impl FnOnce() -> f64) -> (f64, f64) {
    let is_over = AtomicBool::new(false);
    let pages = AtomicUsize::new(0);
    let read = |reader: usize| {
        let mut connection = BufReader::new(TcpStream::connect(address).unwrap());
        let mut next = Instant::now() + Duration::from_secs(1) * reader as u32 / READERS as u32;
        while !is_over.load(Ordering::Relaxed) {
            sleep(next.saturating_duration_since(Instant::now()));
            next = Instant::now() + Duration::from_secs(1);
            fetch_the_board(&mut connection);
            pages.fetch_add(1, Ordering::Relaxed);
        }
    };
    scope(|scope| {
        (0..READERS).for_each(|reader| _ = scope.spawn(move || read(reader)));
        let began = Instant::now();
        let result = work();
        is_over.store(true, Ordering::Relaxed);
        (result, pages.load(Ordering::Relaxed) as f64 / began.elapsed().as_secs_f64())
    })
}

/// Asks as a browser would. It does not unpack the page, which a reader's own machine would do.
fn fetch_the_board(connection: &mut BufReader<TcpStream>) {
    let request = b"GET / HTTP/1.1\r\nhost: board\r\naccept-encoding: gzip\r\n\r\n";
    connection.get_mut().write_all(request).unwrap();
    let head: Vec<_> =
        connection.lines().map(Result::unwrap).take_while(|it| !it.is_empty()).collect();
    assert!(head[0].contains("200"), "{head:?}");
    let length = head.iter().find_map(|line| line.strip_prefix("content-length: ")).unwrap();
    std::io::copy(&mut connection.take(length.parse().unwrap()), &mut std::io::sink()).unwrap();
}
