//! The plugin among other writers.

use std::{
    sync::{
        atomic::{AtomicBool, Ordering},
        mpsc,
    },
    thread,
    time::Duration,
};

use reserve_tests::{Action, Api, Proxy, Webhook, eventually, json};

use super::*;

const NODES: [&str; 4] = ["n1", "n2", "n3", "n4"];

/// Adds a taint as a careful client does. False if someone else wrote first.
fn add_taint(api: &Api, name: &str, key: &str) -> bool {
    let mut node = api.get("node", name);
    let mut taints = items(&node["spec"]["taints"]).to_vec();
    taints.push(json!({"key": key, "effect": "PreferNoSchedule"}));
    node["spec"]["taints"] = json!(taints);
    api.request("PUT", &api.path("node", name), Some(&node)).is_ok()
}

/// Sets its flag when dropped, so that a failed assertion stops the other thread too.
struct Stop<'a>(&'a AtomicBool);

impl Drop for Stop<'_> {
    fn drop(&mut self) {
        self.0.store(true, Ordering::SeqCst);
    }
}

#[test]
fn no_taint_of_a_writer_that_edits_the_same_nodes_throughout_is_lost() {
    let site = Site::with_nodes(&NODES);
    let (api, stopped) = (Api::clone(&site), AtomicBool::new(false));
    let added = thread::scope(|scope| {
        let writer = scope.spawn(|| {
            let (mut random, mut added) = (fastrand::Rng::with_seed(1), Vec::new());
            while !stopped.load(Ordering::SeqCst) {
                let (node, key) = (NODES[random.usize(..4)], format!("theirs-{}", added.len()));
                added
                    .extend(add_taint(&api, node, &key).then(|| (node, key + ":PreferNoSchedule")));
                thread::sleep(Duration::from_millis(random.u64(..20)));
            }
            added
        });
        let stop = Stop(&stopped);
        for line in ["taint r -A", "cordon r", "taint r --close"] {
            site.ok(&format!("{line} --nodes n[1-4]"));
            assert!(NODES.iter().all(|node| site.holders(node) == ["r"]), "{line}");
            site.ok("release r");
        }
        drop(stop);
        writer.join().unwrap()
    });
    for node in NODES {
        let theirs = added.iter().filter(|(on, _)| *on == node).map(|(_, taint)| taint.clone());
        assert_eq!(site.taints(node), theirs.collect::<Vec<_>>());
        assert!(site.holders(node).is_empty() && !site.is_cordoned(node));
    }
}

#[test]
fn of_two_conflicting_reservations_made_at_once_exactly_one_stands() {
    let site = Site::with_nodes(&NODES);
    let before = site.marks();
    for _ in 0..3 {
        // Neither stores its object until both have found the nodes free.
        let ((a_is_ready, for_a), (b_is_ready, for_b)) = (mpsc::channel(), mpsc::channel());
        let proxies = [(a_is_ready, for_b), (b_is_ready, for_a)].map(|meeting| {
            let mut meeting = Some(meeting);
            Proxy::start(&site, move |seen| {
                let stores = seen.method == "POST" && seen.path.contains("/nodereservations");
                if let Some((ready, other)) = meeting.take_if(|_| stores) {
                    _ = ready.send(());
                    _ = other.recv_timeout(Duration::from_secs(60));
                }
                Action::Pass
            })
        });
        let [a, b] = [(0, "a --nodes n1,n2,n3"), (1, "b --nodes n2,n3,n4")]
            .map(|(index, line)| {
                proxies[index].reserve_command(&format!("taint {line} -A")).spawn().unwrap()
            })
            .map(Outcome::wait);
        let (winner, loser, holders) =
            if a.code == 0 { ("a", b, "a a a -") } else { ("b", a, "- b b b") };
        loser.expect(1).says(&format!("Reservation {winner} has already dedicated"));
        assert_eq!(site.list("nres", "").len(), 1);
        let holder =
            |node| site.holders(node).into_iter().reduce(|a, b| a + &b).unwrap_or("-".into());
        assert_eq!(NODES.map(holder).join(" "), holders);
        site.ok(&format!("release {winner}"));
        assert_eq!(site.marks(), before);
    }
}

#[test]
fn a_rival_is_noticed_even_if_the_answer_to_our_own_write_is_lost() {
    let site = Site::with_nodes(&["n1", "n2"]);
    site.ok("taint first --nodes n1 -A");
    let mut rival = site.get("nres", "first");
    rival["metadata"] = json!({"name": "first"});
    site.ok("release first");
    let (api, mut rival) = (Api::clone(&site), Some(rival));
    let proxy = Proxy::start(&site, move |seen| {
        let stores = seen.method == "POST" && seen.path.contains("/nodereservations");
        rival.take_if(|_| stores).map_or(Action::Pass, |rival| {
            api.create(rival);
            Action::DropAfter
        })
    });
    proxy.reserve("taint second --nodes n1,n2 -A").expect(1).says("Reservation first");
    assert!(site.try_get("nres", "second").is_none());
    assert!(site.holders("n2").is_empty());
}

#[test]
fn the_plugin_and_the_controller_agree_on_the_same_nodes() {
    let site = Site::with_nodes(&NODES);
    site.kubectl("taint node n2 theirs=1:PreferNoSchedule").expect(0);
    site.kubectl("cordon n3").expect(0);
    let before = site.marks();
    let _controller = Webhook::options().unregistered().start(&site);
    for (line, taints) in [("taint r -A", 1), ("cordon r", 0), ("taint r --close", 1)].repeat(2) {
        site.ok(&format!("{line} --nodes n[1-4]"));
        assert_eq!(site.taints("n1").len(), taints, "{line}");
        eventually("the controller to act", || site.get("nres", "r")["status"]["heldNodes"] == 4);
        site.ok("release r --nodes n1");
        assert_eq!(site.marks()[0], before[0], "{line}");
        site.ok("cordon other --nodes n4");
        site.ok("release r");
        assert!(site.is_cordoned("n4"), "{line}");
        site.ok("release other");
        assert_eq!(site.marks(), before, "{line}");
    }
}
