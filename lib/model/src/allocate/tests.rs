use super::{need::Need, *};
use crate::{
    k8s::Node,
    reservation::{Amount, Reservation, Spec, later},
    samples::*,
    timeline::Inventory,
};
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

const DAY: i64 = 24 * 60;

fn in_minutes(minutes: i64) -> Timestamp {
    later(now(), SignedDuration::from_mins(minutes))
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

fn names(nodes: Vec<&Node>) -> String {
    crate::text::join(nodes.into_iter().map(Node::name), " ")
}

fn need_of_gpus(gpus: i32, same: &[String]) -> Need<'_> {
    Need {
        amount: Amount::Gpus(gpus),
        lacking: gpus.into(),
        same,
        prefers_one_model: true,
        beside: &[],
    }
}

#[test]
fn gpus_are_made_up_of_whole_nodes_with_none_to_spare() {
    let nodes = [0, 1, 2, 3].map(|n| gpu_node(&format!("n{n}"), 1 << n));
    for (gpus, expected) in [(1, "n0"), (4, "n2"), (5, "n0 n2"), (9, "n0 n3"), (15, "n0 n1 n2 n3")]
    {
        assert_eq!(names(need_of_gpus(gpus, &[]).meet(&nodes.each_ref())), expected);
    }
}

#[test]
fn an_amount_is_of_one_model_where_it_can_be_and_always_agrees_on_the_labels_asked_for() {
    let labelled = |name, model, rack| -> Node {
        let labels = json!({"nvidia.com/gpu.product": model, "rack": rack});
        read(merged(gpu_node_json(name, 4), json!({"metadata": {"labels": labels}})))
    };
    let nodes =
        [labelled("a1", "A100", "1"), labelled("h1", "H100", "1"), labelled("h2", "H100", "2")];
    let rack = ["rack".to_string()];
    let chosen = |gpus, same| names(need_of_gpus(gpus, same).meet(&nodes.each_ref()));
    assert_eq!(chosen(4, &[]), "a1");
    assert_eq!(chosen(8, &[]), "h1 h2");
    assert_eq!(chosen(12, &[]), "a1 h1 h2");
    assert_eq!(chosen(8, &rack), "a1 h1");
    assert_eq!(chosen(12, &rack), "a1 h1", "as many as agree, and so too few");
}

/// Reservation `r`, which books `count` of the pool and has `members`.
fn by_count(count: usize, members: &[&str], extra: Value) -> Reservation {
    let nodes = json!({"selector": {"matchLabels": {"pool": "gpu"}}, "count": count});
    let spec = json!({"mode": "Dedicated", "admit": [{"namespaces": ["a"]}], "nodes": nodes});
    read(json!({
        "metadata": {"name": "r"},
        "spec": merged(spec, extra),
        "status": {"members": members},
    }))
}

/// A pool of nodes `n0`, `n1` and so on, of which only `n0` has anyone on it.
struct Site {
    stored: Vec<Reservation>,
    /// What is wrong with each node.
    states: Vec<Value>,
    on_n0: Presence,
    moment: Moment,
}

impl Site {
    fn with(stored: impl Into<Vec<Reservation>>, states: impl Into<Vec<Value>>) -> Self {
        Self { stored: stored.into(), states: states.into(), on_n0: IDLE, moment: Moment::Ordinary }
    }

    /// The next members of `r`, and why it is short. A fault that has no time is an hour old.
    fn settle(self) -> (String, Option<String>) {
        let node = |(n, state)| read(merged(gpu_node_json(&format!("n{n}"), 4), state));
        let nodes: Vec<Node> = self.states.into_iter().enumerate().map(node).collect();
        let reservations = self.stored.into_iter().collect();
        let inventory = Inventory::new(&nodes, &reservations, now());
        let stored = reservations.get("r").unwrap();
        let mut faults = inventory.faults(stored);
        faults.iter_mut().for_each(|faulty| _ = faulty.since.get_or_insert(in_minutes(-60)));

        let pool = MemberSet::of(stored, &faults, &inventory).unwrap();
        let free = pool.replacements();
        let presence = |name: &str| Some(if name == "n0" { self.on_n0 } else { IDLE });
        (pool.next_members(&free.nodes, presence, self.moment).join(" "), pool.shortage(&free))
    }

    fn members(self) -> String {
        let (members, shortage) = self.settle();
        assert_eq!(shortage, None);
        members
    }
}

const IDLE: Presence = Presence { admitted: false, strangers: false };
const STRANGERS: Presence = Presence { admitted: false, strangers: true };
const EVERYONE: Presence = Presence { admitted: true, strangers: true };

fn fine() -> Value {
    json!({})
}

fn down_for(minutes: i64) -> Value {
    let ready =
        json!({"type": "Ready", "status": "Unknown", "lastTransitionTime": in_minutes(-minutes)});
    json!({"status": {"conditions": [ready]}})
}

/// `r` has `n0` and `n1`, another booking has `n2`, and `n3` is free.
fn two_of_four(states: [Value; 4]) -> Site {
    let other = dedicated("other", json!({"nodes": {"names": ["n2"]}}));
    Site::with([by_count(2, &["n0", "n1"], json!({})), other], states)
}

#[test]
fn a_member_is_replaced_only_once_its_fault_has_lasted() {
    assert_eq!(two_of_four([down_for(4), fine(), fine(), fine()]).members(), "n0 n1");
    assert_eq!(two_of_four([down_for(5), fine(), fine(), fine()]).members(), "n1 n3");
}

#[test]
fn a_failed_member_stays_while_the_holder_works_there() {
    let cordoned = json!({"spec": {"unschedulable": true}});
    let site = two_of_four([cordoned, fine(), fine(), fine()]);
    assert_eq!(Site { on_n0: EVERYONE, ..site }.members(), "n0 n1 n3");
}

#[test]
fn a_failed_member_that_nothing_can_replace_stays_and_the_shortage_says_why() {
    let (members, shortage) = two_of_four([down_for(9), fine(), fine(), down_for(9)]).settle();
    assert_eq!(members, "n0 n1");
    assert_eq!(
        shortage.unwrap(),
        "it is 1 node short (n0: it is not Ready), and no other node is free but n3 (unknown: it \
         is not Ready)"
    );

    let (members, shortage) = two_of_four([down_for(9), down_for(9), down_for(9), fine()]).settle();
    assert_eq!(members, "n0 n1");
    assert!(shortage.unwrap().contains("over half of the pool is not Ready"));
}

#[test]
fn a_failed_member_stays_while_another_members_size_is_unknown() {
    let by_gpus = json!({"nodes": {"count": null, "gpus": 8}});
    let no_gpus = json!({"nvidia.com/gpu": "0"});
    let restarting =
        merged(down_for(1), json!({"status": {"capacity": no_gpus, "allocatable": no_gpus}}));
    let states = [down_for(9), restarting, fine(), fine(), fine()];
    assert_eq!(Site::with([by_count(2, &["n0", "n1"], by_gpus)], states).members(), "n0 n1");
}

#[test]
fn a_member_with_only_strangers_on_it_is_exchanged_as_the_hold_begins() {
    for (on_n0, moment, members) in [
        (STRANGERS, Moment::Ordinary, "n0 n1"),
        (STRANGERS, Moment::HoldBegins, "n1 n3"),
        (EVERYONE, Moment::HoldBegins, "n0 n1"),
    ] {
        let site = two_of_four([fine(), fine(), fine(), fine()]);
        assert_eq!(Site { on_n0, moment, ..site }.members(), members);
    }
}

#[test]
fn a_series_takes_no_node_that_is_closed_for_its_next_window() {
    let daily = json!({"repeat": {"schedule": "0 9 * * *", "duration": "1h", "timeZone": "UTC"}});
    let work =
        closed("work", json!({"nodes": {"names": ["n0", "n1"]}, "endTime": in_minutes(3 * DAY)}));
    let site = Site::with([by_count(1, &["n0"], daily), work], [fine(), fine(), fine()]);
    assert_eq!(site.members(), "n2");
}

#[test]
fn a_member_that_will_be_closed_is_exchanged_at_once_unless_the_holder_works_there() {
    let site = || {
        let booking = by_count(1, &["n0"], json!({"endTime": in_minutes(3 * DAY)}));
        let on_the_second_day = json!({
            "nodes": {"names": ["n0"]}, "startTime": in_minutes(DAY), "endTime": in_minutes(2 * DAY),
        });
        Site::with([booking, closed("work", on_the_second_day)], [fine(), fine()])
    };
    assert_eq!(site().members(), "n1");
    assert_eq!(Site { on_n0: EVERYONE, ..site() }.members(), "n0");
}

#[test]
fn a_spare_member_stays_while_it_makes_up_for_one_that_will_be_closed() {
    let booking = by_count(1, &["n0", "n1", "n2"], json!({"endTime": in_minutes(3 * DAY)}));
    let tomorrow = json!({"nodes": {"names": ["n0"]}, "startTime": in_minutes(DAY)});
    let site = Site::with([booking, closed("work", tomorrow)], [fine(), fine(), fine()]);
    assert_eq!(Site { on_n0: EVERYONE, ..site }.members(), "n0 n1");
}
