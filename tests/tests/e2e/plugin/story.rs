//! A whole hand-over, on nodes without GPUs.

use reserve_tests::{
    json,
    objects::{daemon_set, node, pod},
};

use super::*;

#[test]
fn two_nodes_leave_first_and_a_protected_class_holds_the_other_two() {
    let site = Site::of((1..=6).map(|number| node(&format!("wrk-{number}")).label("pool", "a")));
    site.create(daemon_set(pod("agents", "agent")));
    site.await_running("agents", 7);
    let student =
        |number: u32, node| notebook("class", &format!("nb-{number}"), "student").on(node);
    site.run([
        student(1, "wrk-1"),
        student(2, "wrk-1"),
        student(3, "wrk-2"),
        student(4, "wrk-2"),
        student(5, "wrk-3"),
        student(6, "wrk-4"),
        managed("team-b", "keycloak").empty_dir("tmp", "/tmp").on("wrk-5"),
        managed("team-b", "web").on("wrk-6"),
    ]);
    let next = |code| site.report("status move", code)["reservations"][0]["next"].take();

    site.ok(
        "cordon move -l pool=a --count 4 --protect class --reason 'ticket 123' --empty-by +10d",
    );
    let occupied = ["wrk-3 occupied", "wrk-4 occupied", "wrk-5 occupied", "wrk-6 occupied"];
    assert_eq!(site.states("move", 0), occupied);
    assert_eq!(site.report("status", 0)["reservations"][0]["daysLeft"], 10);
    assert_eq!(next(0), "kubectl reserve notify move");
    site.ok("notify move");
    assert_eq!(next(0), "kubectl reserve wait move --any");
    assert_eq!(site.reserve("handover move -o name").expect(3).stdout, "");

    site.reserve("drain move --yes --force --delete-emptydir-data")
        .expect(3)
        .says("--include-protected");
    assert_eq!(site.pods("class").len(), 6);
    assert_eq!(site.states("move", 0)[1..3], ["wrk-4 occupied", "wrk-5 empty"]);
    assert_eq!(next(0), "kubectl reserve handover move");
    let first = site.reserve("handover move -o name").expect(3).stdout;
    assert_eq!(first, "node/wrk-5\nnode/wrk-6\n");
    site.kubectl(&format!("delete {first}")).expect(0);
    assert_eq!(
        site.states("move", 0)[1..],
        ["wrk-4 occupied", "wrk-5 handedOver", "wrk-6 handedOver"]
    );
    let ticket = site.ok("status move -o markdown").says("ticket 123").stdout;
    assert_eq!(
        (ticket.matches("- [x]").count(), ticket.matches("- [ ]").count()),
        (2, 2),
        "{ticket}"
    );
    let again = site.report("cordon move -l pool=a --count 4", 0);
    assert_eq!(again["action"], "unchanged", "nodes that have left are not replaced");

    site.merge_patch("nres", "move", json!({"spec": {"emptyBy": in_seconds(-60)}}));
    assert_eq!(site.report("status", 3)["reservations"][0]["phase"], "overdue");
    site.delete("pod", "class/nb-5");
    site.delete("pod", "class/nb-6");
    site.ok("wait move --timeout 2m");
    let rest = site.ok("handover move -o name").stdout;
    assert_eq!(rest, "node/wrk-3\nnode/wrk-4\n");
    site.kubectl(&format!("delete {rest}")).expect(0);
    assert_eq!(next(0), "kubectl reserve release move");
    let evidence = &site.report("release move", 0)["handovers"];
    assert_eq!(column(evidence, "node"), ["wrk-3", "wrk-4", "wrk-5", "wrk-6"]);
    assert_eq!(site.pods("class").len(), 4);
}
