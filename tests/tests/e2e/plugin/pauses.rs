//! A write that was decided before its process stood still is not made afterwards.

use std::{sync::mpsc, time::Duration};

use reserve_tests::{Action, Proxy, Seen, Webhook, signal};

use super::*;

const NODES: usize = 150;
const TAKE: &str = "taint r -l pool=x -n team-a --count 150";
/// The stop can come between a write's last check and its socket, in each thread that is sending.
/// The plugin has one thread, and a replica may send from another. A queue that is not dropped sends about ten.
const ALREADY_LEAVING: usize = 2;

fn pool() -> Site {
    Site::of((0..NODES).map(|index| node(&format!("n{index}")).label("pool", "x")))
}

fn held(site: &Site) -> usize {
    site.list("nodes", "?labelSelector=held.nodereserve.dev/r").len()
}

/// Stops `pid` once `has_begun`, lets `meanwhile` settle the cluster, and asserts that the woken process drops its queued writes.
fn pause(site: &Site, pid: u32, has_begun: impl Fn(usize) -> bool, meanwhile: impl FnOnce()) {
    while !has_begun(held(site)) {}
    signal(pid, "STOP");
    // What the API server had already received is no longer the process's to hold back.
    std::thread::sleep(Duration::from_secs(1));
    meanwhile();
    let before = site.versions();
    signal(pid, "CONT");
    std::thread::sleep(Duration::from_secs(3));
    let written = site.versions().iter().zip(&before).filter(|(now, was)| now != was).count();
    assert!(written <= ALREADY_LEAVING, "{written} nodes were written");
}

fn leader(site: &Site) -> String {
    site.try_get("lease", "nodereserve/reserve-controller")
        .map_or(String::new(), |lease| text(&lease["spec"]["holderIdentity"]).into())
}

fn replicas(site: &Site) -> [Webhook; 2] {
    ["first", "second"].map(|name| {
        let replica =
            Webhook::options().unregistered().args(&format!("--identity {name}")).start(site);
        eventually("a leader", || leader(site) == "first");
        replica
    })
}

#[test]
fn a_leader_that_was_paused_while_it_freed_nodes_stops_once_they_are_held_again() {
    let site = pool();
    site.ok(TAKE);
    let [first, _second] = replicas(&site);
    site.delete("nres", "r");
    pause(
        &site,
        first.pid(),
        |held| held < NODES,
        || {
            site.ok(TAKE);
            eventually("the other to lead", || leader(&site) == "second");
        },
    );
    eventually("every node to be held", || held(&site) == NODES);
}

#[test]
fn a_leader_that_was_paused_while_it_took_nodes_stops_once_they_are_released() {
    let site = pool();
    let [first, _second] = replicas(&site);
    site.create(
        serde_saphyr::from_str::<Value>(&site.ok(&format!("{TAKE} --dry-run -o yaml")).stdout)
            .unwrap(),
    );
    pause(&site, first.pid(), |held| held > 0, || _ = site.ok("release r"));
    eventually("every node to be free", || held(&site) == 0);
}

#[test]
fn a_suspended_plugin_stops_freeing_nodes_that_are_held_again() {
    let site = pool();
    site.ok(TAKE);
    let child = site.reserve_command("release r").spawn().unwrap();
    pause(&site, child.id(), |held| held < NODES, || _ = site.ok(TAKE));
    Outcome::wait(child).expect(0);
    assert_eq!(held(&site), NODES);
}

/// Runs `line`, and suspends it for `meanwhile` when it sends the request that `at` picks, whose answer then waits for it.
fn suspended(
    site: &Site,
    line: &str,
    mut at: impl FnMut(&Seen) -> bool + Send + 'static,
    meanwhile: impl FnOnce(),
) -> Outcome {
    let ((reached, is_reached), (go, may_go)) = (mpsc::channel(), mpsc::channel());
    let mut gate = Some((reached, may_go));
    let proxy = Proxy::start(site, move |seen| {
        if let Some((reached, may_go)) = gate.take_if(|_| at(seen)) {
            _ = (reached.send(()), may_go.recv());
        }
        Action::Pass
    });
    let child = proxy.reserve_command(line).spawn().unwrap();
    is_reached.recv_timeout(Duration::from_secs(60)).unwrap();
    signal(child.id(), "STOP");
    go.send(()).unwrap();
    std::thread::sleep(Duration::from_secs(1));
    meanwhile();
    signal(child.id(), "CONT");
    Outcome::wait(child)
}

#[test]
fn a_suspended_drain_evicts_nothing_on_what_it_read_before() {
    let site = Site::with_nodes(&["n1"]);
    site.ok("cordon r --nodes n1");
    site.run([managed("team-b", "web").on("n1")]);
    let mut has_pod = false;
    let last_read = move |seen: &Seen| {
        has_pod |= seen.path.ends_with("/pods/web");
        has_pod && seen.path.contains("/nodereservations")
    };
    suspended(&site, "drain r --yes", last_read, || _ = site.ok("release r"))
        .expect(3)
        .says("released meanwhile");
    assert!(site.get("pod", "team-b/web")["metadata"]["deletionTimestamp"].is_null());
}

#[test]
fn a_suspended_hand_over_records_no_evidence_from_before() {
    let site = Site::with_nodes(&["n1"]);
    site.ok("cordon r --nodes n1");
    let last_read = |seen: &Seen| seen.path.ends_with("/nodereservations/r");
    suspended(&site, "handover r -o name", last_read, || {
        site.run([pod("team-b", "back").on("n1")])
    })
    .expect(1)
    .says("out of date")
    .never_says("node/n1");
    assert!(site.get("nres", "r")["status"]["handovers"].is_null());
}
