use super::*;
use crate::{
    k8s::Node,
    reservation::{Amount, Reservation, Reservations, Spec, later},
    samples::*,
};
use jiff::{SignedDuration, Timestamp, tz::TimeZone};
use proptest::prelude::*;
use serde_json::{Value, json};
use std::collections::HashSet;

const DAY: usize = 24 * 60;
const SPAN: usize = 21 * DAY;

/// Zones with odd rules, each from a week before its clocks change.
const SEASONS: [(&str, &str); 7] = [
    ("Australia/Lord_Howe", "2027-03-28T00:00:00Z"),
    ("Australia/Lord_Howe", "2027-09-26T00:00:00Z"),
    ("Asia/Kathmandu", "2027-01-10T00:00:00Z"),
    ("Europe/Dublin", "2027-03-21T00:00:00Z"),
    ("Europe/Dublin", "2027-10-24T00:00:00Z"),
    ("America/New_York", "2027-03-07T00:00:00Z"),
    ("America/Santiago", "2027-08-29T00:00:00Z"),
];

#[derive(Debug, Clone)]
struct Series {
    zone: &'static str,
    days: u8,
    hour: i8,
    minute: i8,
    length: usize,
    skipped: Option<i64>,
    nodes: u8,
}

fn series() -> impl Strategy<Value = Series> {
    let hour = prop_oneof![0..4i8, 0..24i8];
    (
        0..SEASONS.len(),
        1..128u8,
        hour,
        0..4i8,
        1..20 * 60usize,
        proptest::option::of(0..21i64),
        1..8u8,
    )
        .prop_map(|(season, days, hour, quarter, length, skipped, nodes)| Series {
            zone: SEASONS[season].0,
            days,
            hour,
            minute: 15 * quarter,
            length,
            skipped,
            nodes,
        })
}

fn minute(from: Timestamp, count: usize) -> Timestamp {
    later(from, SignedDuration::from_mins(count as i64))
}

impl Series {
    fn skipped(&self, from: Timestamp) -> Option<jiff::civil::Date> {
        self.skipped.map(|day| TimeZone::UTC.to_datetime(minute(from, day as usize * DAY)).date())
    }

    fn stored(&self, name: &str, from: Timestamp) -> Reservation {
        let chosen = |bits: u8| (0..7).filter(move |bit| bits >> bit & 1 == 1);
        let schedule = format!(
            "{} {} * * {}",
            self.minute,
            self.hour,
            crate::text::join(chosen(self.days), ",")
        );
        let repeat = json!({"schedule": schedule, "duration": format!("{}m", self.length), "timeZone": self.zone, "skip": Vec::from_iter(self.skipped(from))});
        let names: Vec<_> = chosen(self.nodes).map(|node| format!("n{node}")).collect();
        dedicated(
            name,
            json!({"nodes": {"names": names}, "repeat": repeat, "startTime": from, "endTime": minute(from, SPAN)}),
        )
    }

    /// Whether a window is open in each minute, by watching the wall clock as a person would.
    fn walk(&self, from: Timestamp) -> Vec<bool> {
        let (zone, mut open, mut done) =
            (TimeZone::get(self.zone).unwrap(), vec![false; 2 * SPAN], HashSet::new());
        let mut before = zone.to_datetime(later(from, SignedDuration::from_mins(-1)));
        for at in 0..SPAN {
            let wall = zone.to_datetime(minute(from, at));
            for date in [before.date(), wall.date()] {
                let wanted = date.at(self.hour, self.minute, 0, 0);
                let is_day = self.days >> date.weekday().to_sunday_zero_offset() & 1 == 1
                    && Some(date) != self.skipped(from);
                if is_day
                    && before < wanted
                    && wanted <= wall
                    && done.insert(date)
                    && at + self.length <= SPAN
                {
                    open[at..at + self.length].fill(true);
                }
            }
            before = wall;
        }
        open
    }
}

fn gpu_node(index: usize, extra: Value) -> Node {
    let room = json!({"nvidia.com/gpu": (1 << index).to_string()});
    node(
        &format!("n{index}"),
        merged(
            json!({"metadata": {"labels": {"pool": "gpu"}}, "status": {"capacity": room, "allocatable": room}}),
            extra,
        ),
    )
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(48))]

    #[test]
    fn conflicts_and_the_earliest_start_are_what_a_walk_over_the_minutes_finds(season in 0..SEASONS.len(), mut all in proptest::collection::vec(series(), 2..5), length in 1..3 * DAY, gpus in 1..8i32) {
        let from: Timestamp = SEASONS[season].1.parse().unwrap();
        all[0].zone = SEASONS[season].0;
        let stored: Vec<_> = all.iter().zip(0..).map(|(it, index)| it.stored(&format!("r{index}"), from)).collect();
        let walks: Vec<_> = all.iter().map(|it| it.walk(from)).collect();
        let spec = |index: usize| stored[index].readable().unwrap();
        let nodes = [0, 1, 2].map(|index| gpu_node(index, json!({})));
        for at in (0..SPAN).step_by(15) {
            prop_assert_eq!(spec(0).is_open(minute(from, at)), walks[0][at], "{}", minute(from, at));
        }
        let clash = (0..SPAN).find(|at| walks[0][*at] && walks[1][*at]).map(|at| minute(from, at));
        prop_assert_eq!(spec(0).first_clash(spec(1), from), clash);
        let refused = conflicts("r0", spec(0), None, &nodes, &cluster_with([stored[1].clone()]), from);
        prop_assert_eq!(!refused.is_empty(), clash.is_some() && all[0].nodes & all[1].nodes != 0);

        let next_taken = |node: usize| {
            let mut next = vec![usize::MAX; SPAN + 2];
            for at in (0..=SPAN).rev() {
                let is_taken = all.iter().zip(&walks).any(|(it, walk)| it.nodes >> node & 1 == 1 && walk[at]);
                next[at] = if is_taken { at } else { next[at + 1] };
            }
            next
        };
        let (next_taken, reservations) = ([0, 1, 2].map(next_taken), stored.iter().cloned().collect());
        let free_gpus = |at: usize| (0..3).filter(|node| next_taken[*node][at] >= at + length).map(|node| 1 << node).sum::<i32>();
        let asked = dedicated("new", json!({"nodes": {"names": ["absent"]}, "startTime": from, "endTime": minute(from, length)}));
        for (amount, needed) in [(Some(Amount::Gpus(gpus)), gpus), (None, 7)] {
            let wish = Wish { name: "new", spec: asked.readable().unwrap(), offered: &nodes.each_ref(), amount, nodes: &nodes, reservations: &reservations, now: from };
            prop_assert_eq!(wish.earliest(from), (0..=SPAN).find(|at| free_gpus(*at) >= needed).map(|at| minute(from, at)));
        }
    }
}

fn repeating(schedule: &str, duration: &str) -> Result<Spec, String> {
    dedicated("r", json!({"repeat": {"schedule": schedule, "duration": duration, "timeZone": "America/New_York"}})).spec
}

#[test]
fn a_skipped_time_starts_when_the_clocks_have_jumped_and_a_repeated_one_once() {
    let starts = |schedule, from: &str| -> Vec<_> {
        repeating(schedule, "10m")
            .unwrap()
            .windows(from.parse().unwrap())
            .take(2)
            .map(|it| it.start.unwrap().to_string())
            .collect()
    };
    assert_eq!(
        starts("30 2 * * *", "2027-03-14T00:00:00Z"),
        ["2027-03-14T07:00:00Z", "2027-03-15T06:30:00Z"]
    );
    assert_eq!(
        starts("30 1 * * *", "2027-11-07T00:00:00Z"),
        ["2027-11-07T05:30:00Z", "2027-11-08T06:30:00Z"]
    );
    assert_eq!(
        starts("0 14 * * 2#2", "2027-01-01T00:00:00Z"),
        ["2027-01-12T19:00:00Z", "2027-02-09T19:00:00Z"]
    );
    assert!(repeating("0 0 30 2 *", "1h").unwrap_err().contains("never occurs"));
    assert!(
        repeating("0 0 * * *", "24h")
            .unwrap()
            .check_series(now())
            .unwrap_err()
            .0
            .contains("Sun 2027-03-14 00:00 EST")
    );
}

#[test]
fn gpus_are_made_up_of_whole_nodes_with_none_to_spare() {
    let nodes = [0, 1, 2, 3].map(|index| gpu_node(index, json!({})));
    for (gpus, expected) in [
        (1, &["n0"][..]),
        (4, &["n2"]),
        (5, &["n0", "n2"]),
        (9, &["n0", "n3"]),
        (15, &["n0", "n1", "n2", "n3"]),
    ] {
        let chosen = choose::enough(Amount::Gpus(gpus), gpus.into(), &nodes);
        assert_eq!(chosen.into_iter().map(Node::name).collect::<Vec<_>>(), expected);
    }
}

#[test]
fn a_member_is_replaced_only_once_it_has_failed_and_goes_only_once_nothing_runs_there() {
    let down = |minutes: i64| json!({"status": {"conditions": [{"type": "Ready", "status": "Unknown", "lastTransitionTime": later(now(), SignedDuration::from_mins(-minutes))}]}});
    let stored: Reservation = read(
        json!({"metadata": {"name": "r"}, "status": {"members": ["n0", "n1"]},
        "spec": {"mode": "Dedicated", "admit": [{"namespaces": ["a"]}], "nodes": {"selector": {"matchLabels": {"pool": "gpu"}}, "count": 2}}}),
    );
    let reservations: Reservations =
        cluster_with([stored.clone(), dedicated("other", json!({"nodes": {"names": ["n2"]}}))]);
    let settle = |states: [Value; 4], on_n0: Presence, exchanging| {
        let nodes: Vec<_> =
            states.into_iter().enumerate().map(|(index, state)| gpu_node(index, state)).collect();
        let pool = Pool::of(
            &stored,
            &nodes.iter().map(|it| (it.name(), it)).collect(),
            &reservations,
            exchanging,
            now(),
        )
        .unwrap();
        let on = |name: &str| Some(if name == "n0" { on_n0 } else { Presence::default() });
        (pool.members(&pool.free, on, exchanging).join(" "), pool.shortage().is_some())
    };
    let (fine, idle) = (|| json!({}), Presence::default());
    let (running, occupied) = (
        Presence { admitted: true, strangers: true },
        Presence { admitted: false, strangers: true },
    );
    for (states, on_n0, exchanging, members, short) in [
        ([down(4), fine(), fine(), fine()], idle, false, "n0 n1", false),
        ([down(5), fine(), fine(), fine()], idle, false, "n1 n3", false),
        (
            [json!({"spec": {"unschedulable": true}}), fine(), fine(), fine()],
            running,
            false,
            "n0 n1 n3",
            false,
        ),
        ([down(9), fine(), fine(), down(9)], idle, false, "n0 n1", true),
        ([down(9), down(9), down(9), fine()], idle, false, "n0 n1", true),
        ([fine(), fine(), fine(), fine()], occupied, false, "n0 n1", false),
        ([fine(), fine(), fine(), fine()], occupied, true, "n1 n3", false),
        ([fine(), fine(), fine(), fine()], running, true, "n0 n1", false),
    ] {
        assert_eq!(
            settle(states.clone(), on_n0, exchanging),
            (members.into(), short),
            "{states:?}"
        );
    }
}

#[test]
fn a_series_takes_no_node_that_is_closed_for_its_next_window() {
    let stored: Reservation =
        read(json!({"metadata": {"name": "r"}, "status": {"members": ["n0"]},
        "spec": {"mode": "Dedicated", "admit": [{"namespaces": ["a"]}],
            "repeat": {"schedule": "0 9 * * *", "duration": "1h", "timeZone": "UTC"},
            "nodes": {"selector": {"matchLabels": {"pool": "gpu"}}, "count": 1}}}));
    let work = read(json!({"metadata": {"name": "work"},
        "spec": {"mode": "Closed", "nodes": {"names": ["n0", "n1"]}, "endTime": minute(now(), 3 * DAY)}}));
    let reservations = cluster_with([stored.clone(), work]);
    let nodes = [0, 1, 2].map(|index| gpu_node(index, json!({})));
    let by_name = nodes.iter().map(|it| (it.name(), it)).collect();
    let pool = Pool::of(&stored, &by_name, &reservations, false, now()).unwrap();
    assert_eq!(pool.members(&pool.free, |_| Some(Presence::default()), false), ["n2"]);
}
