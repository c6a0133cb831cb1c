//! `notify` and `wait`.

use std::io::{BufRead, BufReader};

use reserve_tests::{Action, Proxy, Seen, eventually, json};

use super::*;

#[test]
fn each_contact_gets_one_notice_with_their_pods_the_reason_the_date_and_whom_to_ask() {
    let site = Site::with_nodes(&["n1", "n2"]);
    site.ok("cordon r --nodes n1,n2 --reason 'new cooling' --contact ops@example.org --empty-by 2099-03-04T12:00:00Z");
    site.run([
        notebook("class", "ann-1", "ann").on("n1"),
        notebook("class", "ann-2", "ann").on("n2"),
        notebook("class", "bob-1", "bob").on("n2"),
        managed("team-b", "web").on("n1"),
    ]);
    let notices = &site.report("notify r", 0)["notices"];
    let pods: Vec<_> = items(notices).iter().map(|it| json!([it["contact"], it["pods"]])).collect();
    let expected = json!([
        ["ann", ["class/ann-1", "class/ann-2"]],
        ["bob", ["class/bob-1"]],
        [null, ["team-b/web"]]
    ]);
    assert_eq!(json!(pods), expected);
    let body = text(&notices[1]["body"]).replace('\n', " ");
    for word in ["bob-1", "cooling", "2099", "ops@example.org"] {
        assert!(body.contains(word) && !body.contains("ann-1"), "{word}: {body}");
    }
    assert!(site.get("nres", "r")["status"]["notifiedAt"].is_string());

    let events = || site.list("events", "?fieldSelector=reason=NodeReserved");
    assert!(events().is_empty());
    site.ok("notify r --events");
    assert_eq!(events().len(), 4);
    site.kubectl("describe pod -n class bob-1").expect(0).says("new cooling");
}

#[test]
fn wait_times_out_or_stops_at_the_first_empty_node() {
    let site = Site::with_nodes(&["n1", "n2"]);
    site.ok("cordon r --nodes n1,n2");
    site.run(["n1", "n2"].map(|node| managed("team-b", node).on(node)));
    assert_eq!(site.report("wait r --any --timeout 1s", 3)["timedOut"], true);

    let child = site.reserve_command("wait r --any --timeout 2m -o json").spawn().unwrap();
    site.patch_status("pod", "team-b/n2", json!({"phase": "Succeeded"}));
    let nodes = &Outcome::wait(child).expect(0).json()["nodes"];
    assert_eq!([&named(nodes, "n1")["reached"], &named(nodes, "n2")["reached"]], [false, true]);
}

#[test]
fn wait_names_each_node_as_it_empties_and_survives_a_restart_of_the_api_server() {
    let site = Site::on(Box::new(Cluster::start()), ["n1", "n2"].map(node));
    site.ok("cordon r --nodes n1,n2");
    site.run(["n1", "n2"].map(|node| managed("team-b", node).on(node)));
    let mut child = site.reserve_command("wait r --timeout 3m").spawn().unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines().map(Result::unwrap);
    site.delete("pod", "team-b/n1");
    assert!(lines.next().unwrap().contains("n1"));
    site.restart_api_server();
    assert!(child.try_wait().unwrap().is_none(), "n2 is not empty yet");
    site.delete("pod", "team-b/n2");
    assert!(lines.next().unwrap().contains("n2"));
    Outcome::wait(child).expect(0);
}

#[test]
fn a_node_that_is_deleted_during_the_wait_is_not_called_empty() {
    let site = Site::with_nodes(&["n1"]);
    site.ok("cordon r --nodes n1");
    site.run([managed("team-b", "web").on("n1")]);
    let proxy = Proxy::start(&site, |_| Action::Pass);
    let child = proxy.reserve_command("wait r --timeout 2m -o json").spawn().unwrap();
    eventually("a watch", || proxy.requests().iter().any(Seen::is_watch));
    site.delete("node", "n1");
    let now = json!({"gracePeriodSeconds": 0});
    site.request("DELETE", &site.path("pod", "team-b/web"), Some(&now));
    assert_eq!(Outcome::wait(child).expect(4).json()["nodes"][0]["reached"], false);
    assert_eq!(site.states("r", 4), ["n1 missing"]);
}

#[test]
fn wait_follows_a_reservation_that_gains_a_node_and_ends_when_it_is_released() {
    let site = Site::with_nodes(&["n1", "n2"]);
    site.ok("cordon r --nodes n1");
    site.run(["n1", "n2"].map(|node| managed("team-b", node).on(node)));
    let mut child = site.reserve_command("wait r --timeout 2m").spawn().unwrap();
    let mut progress = BufReader::new(child.stderr.take().unwrap()).lines().map(Result::unwrap);
    let mut until = |text: &str| assert!(progress.any(|line| line.contains(text)), "no {text:?}");
    until("n1: 1 blocking pod");
    site.ok("cordon r --nodes n2");
    site.delete("pod", "team-b/n1");
    until("n2: 1 blocking pod");
    site.ok("release r");
    until("no reservation is named r");
    Outcome::wait(child).expect(1);
}

#[test]
fn a_node_that_joins_the_pool_during_the_wait_has_to_be_empty_too() {
    let site = Site::of([node("n1").label("pool", "a"), node("n2")]);
    site.ok("taint r -l pool=a -n team-a");
    site.run(["n1", "n2"].map(|node| managed("team-b", node).on(node)));
    let mut child = site.reserve_command("wait r --timeout 2m").spawn().unwrap();
    let mut progress = BufReader::new(child.stderr.take().unwrap()).lines().map(Result::unwrap);
    assert!(progress.any(|line| line.contains("n1: 1 blocking pod")));
    site.kubectl("label node n2 pool=a").expect(0);
    site.delete("pod", "team-b/n1");
    assert!(progress.any(|line| line.contains("n2: 1 blocking pod")));
    site.delete("pod", "team-b/n2");
    Outcome::wait(child).expect(0).says("node/n2 is empty");
}

#[test]
fn wait_ends_when_the_login_has_expired() {
    let site = Site::with_nodes(&["n1"]);
    site.ok("cordon r --nodes n1");
    site.run([managed("team-b", "web").on("n1")]);
    let proxy = Proxy::start(&site, |seen| match seen.is_watch() {
        true => Action::Answer(401, None),
        false => Action::Pass,
    });
    proxy.reserve("wait r --timeout 2m").expect(1).says("Log in again");
}

#[test]
fn wait_refuses_a_probe_that_it_would_not_run() {
    let site = Site::with_nodes(&[]);
    for flags in ["--probe", "-n team-b"] {
        site.reserve(&format!("wait r {flags}")).expect(2).says("need --for clear");
    }
}

#[test]
fn an_event_that_is_refused_keeps_no_other_from_being_sent() {
    let site = Site::with_nodes(&["n1"]);
    site.ok("cordon r --nodes n1");
    site.run(["team-a", "team-b"].map(|namespace| managed(namespace, "web").on("n1")));
    let proxy = Proxy::start(&site, |seen| match seen.path.ends_with("/team-a/events") {
        true => Action::Answer(403, None),
        false => Action::Pass,
    });
    proxy.reserve("notify r --events").expect(1).says("cannot put an Event on team-a/web");
    assert_eq!(site.list("events", "?fieldSelector=reason=NodeReserved").len(), 1);
    assert!(site.get("nres", "r")["status"]["notifiedAt"].is_string());
}
