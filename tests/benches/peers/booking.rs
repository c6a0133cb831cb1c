//! The webhook's 500 reservations on 5,000 nodes, made weekly.

use crate::{
    measure::{Target::*, in_turn, report, seconds},
    population::{in_parallel, reservation_name},
};
use reserve_tests::{Cluster, json, within};
use std::time::Duration;

/// Gives each a window of six days a week that is open now, or takes that back. No node changes.
fn repeat(cluster: &Cluster, weekly: bool) {
    let yesterday =
        (jiff::Timestamp::now() - Duration::from_secs(86_400)).strftime("%a").to_string();
    in_parallel(0..500, |index| {
        let schedule = format!("{} 0 * * {yesterday}", index % 60);
        let repeat = json!({"schedule": schedule, "duration": "144h", "timeZone": "Europe/London"});
        cluster.merge_patch(
            "nres",
            &reservation_name(index),
            json!({"spec": {"repeat": weekly.then_some(repeat)}}),
        );
    });
    within(Duration::from_secs(300), "every status to follow", || {
        std::thread::sleep(Duration::from_secs(1));
        let all = cluster.list("nres", "");
        all.iter().all(|it| {
            it["status"]["observedGeneration"] == it["metadata"]["generation"]
                && it["status"]["heldNodes"] == 10
        })
    });
}

pub fn run(cluster: &Cluster, rate: impl Fn() -> f64) {
    let rate_when = |weekly| {
        repeat(cluster, weekly);
        rate()
    };
    let (once, weekly, _) = in_turn(3, || rate_when(false), || rate_when(true));
    let figures = format!("{weekly:.0}/s and {once:.0}/s");
    report(
        "/mutate, rate with weekly reservations to one-off",
        figures,
        weekly / once,
        "x",
        AtLeast(0.9),
    );

    let raw_list = || seconds(cluster.kubectl_command("get --raw /api/v1/nodes"), 0);
    let earliest =
        "taint job -l hundred --gpus 16 -n spark --start earliest --duration 12h --dry-run";
    for (what, line) in [("calendar", "calendar"), ("--start earliest", earliest)] {
        let (ours, theirs, figures) =
            in_turn(5, || seconds(cluster.reserve_command(line), 0), raw_list);
        report(
            &format!("{what}, time to a raw list of the nodes"),
            figures,
            ours / theirs,
            "x",
            AtMost(1.5),
        );
    }
}
