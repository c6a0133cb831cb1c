//! How soon a tenant has an answer, among 500 reservations on 1,000 nodes.

use crate::{
    controller::in_seconds,
    measure::{Target::*, median, peak_mib, report, seconds},
    population::{add_nodes, add_reservation, in_parallel, node_name, reservation_name},
};
use reserve_tests::{Cluster, Value, Webhook, eventually, json, objects::condition, within};
use std::{
    collections::HashSet,
    sync::atomic::{AtomicBool, Ordering},
    thread::{scope, sleep},
    time::{Duration, Instant},
};

const DAY: i64 = 86_400;
const NAMESPACES: usize = 20;
const AT_ONCE: usize = 200;
const TRIES: usize = 9;

pub fn run() {
    let cluster = Cluster::bare();
    let webhook = Webhook::options().bookings().start(&cluster);
    eventually("a leader", || webhook.metric("reserve_leader", &[]) == 1.0);
    populate(&cluster);
    let limits = "--max-gpus 64 --max-duration 3d --max-gpu-hours 4000 --keep-free 8";
    cluster.reserve(&format!("offer pool -l hundred -n 'course-*' {limits}")).expect(0);

    let list = || {
        seconds(cluster.kubectl_command("get --raw /apis/nodereserve.dev/v1/nodereservations"), 0)
    };
    let peer = median((0..5).map(|_| list()).collect());
    let quiet = book(&cluster, "course-0", "--start +2d");
    for (what, times) in
        [("for a later day", &quiet), ("from now", &book(&cluster, "course-1", ""))]
    {
        let time = median(times.clone());
        let figures = format!(
            "{:.1}x a raw list of the reservations. The slowest: {:.2} s",
            time / peer,
            slowest(times)
        );
        report(&format!("book {what}, until its answer"), figures, time, " s", AtMost(1.0));
    }
    beside_a_loop(&cluster, median(quiet));
    all_at_once(&cluster);
    report(
        "controller memory, after those",
        String::new(),
        peak_mib(webhook.pid()).unwrap(),
        " MiB",
        AtMost(96.0),
    );
}

/// Each reservation has two nodes for two hours a week.
fn populate(cluster: &Cluster) {
    add_nodes(cluster, 0..1000);
    (0..NAMESPACES).for_each(|index| cluster.namespace(&format!("course-{index}")));
    in_parallel(0..500, |index| {
        let schedule = format!("0 {} * * {}", 8 + index / 5 % 10, 1 + index % 5);
        let spec = json!({
            "mode": "Dedicated",
            "nodes": {"names": [node_name(index * 2), node_name(index * 2 + 1)]},
            "admit": [{"namespaces": ["class"]}],
            "repeat": {"schedule": schedule, "duration": "2h", "timeZone": "Europe/London"},
        });
        add_reservation(cluster, &reservation_name(index), spec);
    });
    within(Duration::from_secs(120), "every reservation to have a status", || {
        sleep(Duration::from_secs(1));
        cluster.list("nres", "").iter().all(|each| condition(each, "Ready").is_some())
    });
    sleep(Duration::from_secs(3));
}

fn book(cluster: &Cluster, namespace: &str, start: &str) -> Vec<f64> {
    let line = |index| format!("book b{index} -n {namespace} --gpus 4 {start} --duration 2h");
    (0..TRIES).map(|index| seconds(cluster.reserve_command(&line(index)), 0)).collect()
}

fn slowest(times: &[f64]) -> f64 {
    times.iter().copied().fold(0.0, f64::max)
}

fn booking(namespace: &str, name: &str, day: i64) -> Value {
    let start = in_seconds(day * DAY);
    json!({
        "apiVersion": "nodereserve.dev/v1",
        "kind": "Booking",
        "metadata": {"namespace": namespace, "name": name},
        "spec": {"policy": "pool", "gpus": 8, "startTime": start, "endTime": start + Duration::from_secs(7200)},
    })
}

/// One namespace moves ten bookings to and fro, as fast as the API server takes it.
fn beside_a_loop(cluster: &Cluster, quiet: f64) {
    (0..10).for_each(|index| _ = cluster.create(booking("course-2", &format!("loop-{index}"), 3)));
    let is_over = AtomicBool::new(false);
    let (edits, times) = scope(|scope| {
        let edit = |count: &i64| {
            let moved = booking("", "", 4 + count % 7);
            cluster.merge_patch(
                "booking",
                &format!("course-2/loop-{}", count % 10),
                json!({"spec": moved["spec"]}),
            );
        };
        let is_over = &is_over;
        let looping = scope.spawn(move || {
            (0..).take_while(|_| !is_over.load(Ordering::Relaxed)).inspect(edit).count()
        });
        sleep(Duration::from_secs(1));
        let times = book(cluster, "course-3", "--start +2d");
        is_over.store(true, Ordering::Relaxed);
        (looping.join().unwrap(), times)
    });
    let figures =
        format!("{:.1}x the time alone, beside {edits} edits", median(times.clone()) / quiet);
    report(
        "longest delay by a namespace that edits in a loop",
        figures,
        slowest(&times) - quiet,
        " s",
        AtMost(1.0),
    );
}

fn all_at_once(cluster: &Cluster) {
    sleep(Duration::from_secs(3));
    let events = cluster.watch("bookings", "");
    let began = Instant::now();
    in_parallel(0..AT_ONCE, |index| {
        cluster.create(booking(
            &format!("course-{}", index % NAMESPACES),
            &format!("term-{index}"),
            14 + index as i64 / 20,
        ));
    });
    let created = began.elapsed().as_secs_f64();
    let mut granted = HashSet::new();
    for line in events {
        let booking = serde_json::from_str::<Value>(&line).unwrap()["object"].take();
        let name = booking["metadata"]["name"].as_str().unwrap();
        if let Some(answer) = condition(&booking, "Granted").filter(|_| name.starts_with("term-")) {
            assert_eq!(answer["reason"], "Granted", "{answer}");
            granted.insert(name.to_string());
        }
        if granted.len() == AT_ONCE {
            break;
        }
    }
    let done = began.elapsed().as_secs_f64();
    let figures = format!("{:.1}x their creation, which took {created:.2} s", done / created);
    report("200 bookings at once, until all are granted", figures, done, " s", AtMost(20.0));
}
