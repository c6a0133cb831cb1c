//! Lists and watches that break off part of the way.

use reserve_tests::{Action, Api, Proxy, Seen, eventually, json};

use super::*;

fn lists_pods(seen: &Seen) -> bool {
    seen.path.contains("/pods?") && !seen.is_watch()
}

fn watches_pods(seen: &Seen) -> bool {
    seen.path.contains("/pods?") && seen.is_watch()
}

/// Enough nodes, with one pod each, that their pods come in one list of the whole cluster.
fn crowded_site() -> Site {
    let names: Vec<_> = (10..28).map(|index| format!("n{index}")).collect();
    let site = Site::of(names.iter().map(|name| node(name)));
    site.run(names.iter().map(|name| managed("team-b", name).on(name)));
    site
}

#[test]
fn a_list_that_breaks_between_pages_is_whole_or_incomplete_and_never_empty() {
    let site = crowded_site();
    let line = "blockers --nodes n[10-27] -o json";
    let counts = |report: Value| -> Vec<_> {
        items(&report["nodes"]).iter().map(|node| items(&node["pods"]).len()).collect()
    };
    for fault in [Action::Answer(410, None), Action::DropDuring, Action::Answer(500, Some(0))] {
        let mut pages = 0;
        let once = Proxy::start(&site, move |seen| {
            pages += usize::from(lists_pods(seen));
            if lists_pods(seen) && pages == 3 { fault } else { Action::Pages(4) }
        });
        assert_eq!(counts(once.reserve(line).expect(3).json()), [1; 18], "{fault:?}");
        assert!(once.requests().iter().filter(|seen| lists_pods(seen)).count() > 5, "{fault:?}");

        let always = Proxy::start(&site, move |seen| {
            if lists_pods(seen) && seen.continues() { fault } else { Action::Pages(4) }
        });
        let report = always.reserve(line).expect(4).json();
        assert!(text(&report["incomplete"][0]).starts_with("pods: "), "{report}");
        assert!(items(&report["nodes"]).iter().all(|node| node["empty"] != true), "{report}");
    }
}

#[test]
fn a_watch_that_loses_an_event_neither_hangs_nor_misses_a_newcomer() {
    let site = Site::with_nodes(&["n1"]);
    site.ok("cordon r --nodes n1");
    for fault in [Action::Expire, Action::DropDuring] {
        site.run([managed("team-b", "old").on("n1")]);
        let proxy = Proxy::start(&site, move |seen| match watches_pods(seen) {
            true => fault,
            false => Action::Pages(1),
        });
        let watches = || proxy.requests().iter().filter(|seen| watches_pods(seen)).count();
        let mut child = proxy.reserve_command("wait r --timeout 2m").spawn().unwrap();
        eventually("a watch", || watches() == 1);
        site.create(managed("team-b", "new").on("n1"));
        site.delete("pod", "team-b/old");
        eventually("the old pod to go", || site.pods("team-b") == ["new"]);
        eventually("another watch", || watches() > 1);
        assert!(child.try_wait().unwrap().is_none(), "n1 is not empty yet, after {fault:?}");
        drop(child.kill());
        child.wait().unwrap();

        // Here the event that is lost is the last one that there will ever be.
        let (api, mut first) = (Api::clone(&site), true);
        let proxy = Proxy::start(&site, move |seen| {
            if !watches_pods(seen) || !std::mem::take(&mut first) {
                return Action::Pass;
            }
            let now = json!({"gracePeriodSeconds": 0});
            api.request("DELETE", &api.path("pod", "team-b/new"), Some(&now)).ok();
            fault
        });
        proxy.reserve("wait r --timeout 2m").expect(0).says("node/n1 is empty");
    }
}
