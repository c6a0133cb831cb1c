//! Windows that nobody comes for.

use super::*;

#[test]
fn a_window_that_nobody_comes_for_is_given_up_and_can_be_taken_back() {
    let campus = Campus::offering("--no-show 4s");
    campus.book("run --gpus 16 --duration 2h").expect(0);
    let name = campus.reservation_of("ml/run");
    campus.announces(&name, "NoShow", "Unless one does");
    campus.announces(&name, "NoShow", "book run -n ml --resume");
    campus.reaches(&name, "Active", "NoShow");
    eventually("the nodes to open", || campus.taints("g1").is_empty());
    campus.by(OPERATOR, &format!("status {name}")).says("given up").says("--resume");
    campus.by(BEN, "book run -n bio --gpus 4 --duration 1h").expect(1).says("NoRoom");
    let reserved = || {
        campus.report(&format!("usage {name}"), 0)["reservations"][0]["gpuHours"]["reserved"]
            .as_f64()
            .unwrap()
    };
    let settled = eventually("the charge to stop", || {
        let before = reserved();
        sleep_until(in_seconds(2));
        (reserved() == before).then_some(before)
    });
    assert!(settled > 0.0);

    eventually("the Booking to say so", || campus.book("run").mentions("was given up"));
    campus.kubectl("describe booking run -n ml").expect(0).says("book run -n ml --resume");
    campus.book("run --resume").expect(0).never_says("was given up");
    campus.api_of(ADA).create(pod("ml", "late").gpus(4));
    eventually("the holder to be seen", || {
        campus.get("nres", &name)["status"]["attendance"]["shownUpAt"].is_string()
    });
    campus.reaches(&name, "Active", "InForce");
    eventually("the nodes to be held", || campus.holders("g1") == [name.clone()]);
}

#[test]
fn the_clock_waits_for_the_last_stranger_and_stops_for_a_pod_that_waits() {
    let site = Controlled::with_nodes(&["n1", "n2"]);
    site.run([managed("guests", "stranger")
        .on("n1")
        .spec(json!({"terminationGracePeriodSeconds": 1}))]);
    site.create(pod("patient", "too-big").gpus(64));
    site.ok("taint blocked --nodes n1 -n class --no-show 2s").says("given up if no admitted pod");
    site.ok("taint awaited --nodes n2 -n patient --no-show 2s");
    site.refuses("taint blocked --resume", &["no open window that was given up"]);
    sleep_until(in_seconds(5));
    assert_eq!([site.holders("n1"), site.holders("n2")], [["blocked"], ["awaited"]]);

    site.delete("pod", "guests/stranger");
    site.reaches("blocked", "Active", "NoShow");
    eventually("the node to open", || site.taints("n1").is_empty());
    site.ok("taint blocked --resume --no-show 1h");
    assert_eq!([site.holders("n1"), site.holders("n2")], [["blocked"], ["awaited"]]);
}
