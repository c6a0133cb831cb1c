//! The condition `Available`, and what `status`, `doctor` and `calendar` make of it.

use super::*;
use reserve_tests::{Action, Proxy};

/// Asserts that every command, and the controller, find `class` short for this reason.
#[track_caller]
fn assert_short(site: &Site, reason: &str, words: &str) {
    let status = site.reserve("status class --check").expect(3);
    assert!(status.stdout.starts_with("Reservation class is short: "), "{status}");
    status.says(words);
    let available = site.available("class");
    assert_eq!((text(&available["status"]), text(&available["reason"])), ("False", reason));
    let stored = site.reaches("class", "Available", reason);
    assert_eq!((&stored["status"], &stored["message"]), (&json!("False"), &available["message"]));
    site.reserve("doctor").says("It is short").says(words);
}

#[track_caller]
fn assert_whole(site: &Site) {
    site.reaches("class", "Available", "Available");
    site.ok("status class --check").never_says("short");
}

/// `[gpus, usableGpus]` of the first window of `class`.
fn drawn(site: &Site) -> Value {
    let window = site.reserve("calendar class -o json").json()["windows"][0].take();
    json!([window["gpus"], window["usableGpus"]])
}

#[test]
fn a_dead_node_makes_tomorrows_class_short_and_the_advice_mends_it() {
    let site = controlled(3);
    site.ok(&format!("taint class --nodes g1,g2 -n class {TOMORROW}"));
    site.fail_node("g1", 20);

    site.ok("status class").says("g1: it is not Ready");
    assert_short(&site, "NodeNotReady", "g1: it is not Ready. That leaves 1 node with 4 GPUs");
    assert_eq!(drawn(&site), json!([8, 4]));
    assert_eq!(condition(&site.get("nres", "class"), "Ready").unwrap()["reason"], "NotStarted");

    site.take_advice(text(&site.available("class")["remedy"]));
    assert_eq!(site.booked_nodes("class"), ["g2", "g3"]);
    assert_whole(&site);
    assert_eq!(drawn(&site), json!([8, 8]));
}

#[test]
fn the_advice_replaces_every_lost_node_with_one_like_it_and_can_be_copied() {
    let site = controlled_with([
        gpu_node("a-other-model", "H100", 4),
        gpu_node("a-small", "A100", 2),
        gpu_node("a-tainted", "A100", 4).taint("dedicated=physics:NoSchedule"),
    ]);
    for name in ["g1", "g2", "g3", "g4"] {
        site.add_node(gpu_node(name, "A100", 4));
    }
    site.ok(&format!("taint class --nodes g1,g2 -n class {TOMORROW}"));
    site.fail_node("g1", 20);
    site.delete("node", "g2");
    site.grant("grace", json!([{"apiGroups": ["*"], "resources": ["*"], "verbs": ["*"]}]));
    let shown = site.reserve("status class --as grace").stdout.replace("\\\n     ", "");
    let command = "Run: kubectl reserve taint class --nodes g3,g4 --as grace && \
                   kubectl reserve release class --nodes g1,g2 --as grace";
    assert!(shown.lines().any(|line| line == command), "{shown}");

    site.take_advice(text(&site.available("class")["remedy"]));
    assert_whole(&site);
}

#[test]
fn a_node_that_is_not_ready_counts_only_once_five_minutes_have_passed() {
    let site = controlled(1);
    site.ok(&format!("taint class --nodes g1 -n class {TOMORROW}"));
    site.fail_node("g1", 1);
    eventually("the fault to be seen", || site.get("nres", "class")["status"]["faults"].is_array());
    assert_whole(&site);
    assert_eq!(drawn(&site), json!([4, 4]));

    // Nothing but the clock then tells the controller to look again.
    let ready = json!({"type": "Ready", "status": "False", "lastTransitionTime": in_seconds(-296)});
    site.patch_status("node", "g1", json!({"conditions": [ready]}));
    site.reaches("class", "Available", "NodeNotReady");
    assert_short(&site, "NodeNotReady", "kubectl describe node g1");
}

#[test]
fn a_hand_over_that_has_closed_a_node_makes_tomorrows_class_short() {
    let site = controlled(2);
    site.ok(&format!("taint class --nodes g1,g2 -n class {TOMORROW}"));
    site.ok("cordon move --nodes g2").says("closes nodes of class");
    assert_short(&site, "NodeClosed", "g2: reservation move closes it");
    assert_eq!(drawn(&site), json!([8, 4]));

    site.take_advice(text(&site.available("class")["remedy"]));
    assert_whole(&site);
}

#[test]
fn a_closure_counts_only_in_the_windows_that_it_meets() {
    let site = controlled(1);
    let start = in_hours(24);
    site.ok(&format!("taint class --nodes g1 -n class --start {start} --duration 2h"));
    site.ok(&format!("cordon works --nodes g1 --end {start} --accept-risk Reopens"));
    assert_whole(&site);

    site.ok("cordon works --extend 1m");
    assert_short(&site, "NodeClosed", "g1: reservation works closes it");
    site.take_advice(text(&site.available("class")["remedy"]));
    assert_eq!(time(&site.spec("class")["startTime"]), start + seconds(60));
    assert_whole(&site);
}

#[test]
fn someones_cordon_and_a_deleted_node_count_at_once() {
    let site = controlled(2);
    site.ok(&format!("taint class --nodes g1,g2 -n class {TOMORROW}"));
    site.kubectl("cordon g1").expect(0);
    assert_short(&site, "NodeClosed", "g1: someone has cordoned it");
    site.take_advice(text(&site.available("class")["remedy"]));
    assert_whole(&site);

    site.delete("node", "g2");
    assert_short(&site, "NodeMissing", "g2: it has left the cluster");
    site.reserve("status class").expect(4);
    site.take_advice(text(&site.available("class")["remedy"]));
    assert_whole(&site);
}

#[test]
fn a_node_that_an_older_booking_has_is_taken() {
    let site = controlled(2);
    site.ok(&format!("taint a-lab --nodes g1 -n lab {TOMORROW}"));
    site.create(object("class", site.spec("a-lab")));
    assert_short(&site, "Taken", "g1: reservation a-lab has it");
    site.ok("status a-lab --check");

    site.take_advice(text(&site.available("class")["remedy"]));
    assert_eq!(site.booked_nodes("class"), ["g2"]);
    assert_whole(&site);
}

#[test]
fn a_lost_gpu_counts_once_the_record_of_it_is_five_minutes_old() {
    let mut site = controlled(1);
    site.ok(&format!("taint class --nodes g1 -n class {TOMORROW}"));
    site.patch_status("node", "g1", json!({"allocatable": {"nvidia.com/gpu": "3"}}));
    eventually("the fault to be seen", || site.get("nres", "class")["status"]["faults"].is_array());
    assert_whole(&site);

    site.webhook.kill();
    let fault = json!({"node": "g1", "since": in_seconds(-360), "gpus": 4});
    site.patch_status("nres", "class", json!({"faults": [fault]}));
    site.webhook.restart();
    assert_short(&site, "GpusMissing", "g1: it offers only 3 of its 4 GPUs");
    assert_eq!(drawn(&site)[1], 3);

    site.patch_status("node", "g1", json!({"allocatable": {"nvidia.com/gpu": "4"}}));
    assert_whole(&site);
}

#[test]
fn a_lost_gpu_that_nobody_has_timed_is_unknown() {
    let site = pool(1);
    site.ok("taint class --nodes g1 -n class");
    site.patch_status("node", "g1", json!({"allocatable": {"nvidia.com/gpu": "0"}}));
    site.reserve("status class --check").expect(4).says("It is unknown whether class can be used");
    site.ok("status class");
    assert_eq!(site.available("class")["status"], "Unknown");

    site.ok("sync");
    site.ok("status class --check");
}

#[test]
fn gpus_that_cannot_be_counted_are_unknown() {
    let Some(site) = crate::plugin::dra::dra_site(&[]) else { return };
    site.add_node(node("d1").label("nvidia.com/gpu.present", "true"));
    site.ok("taint class --nodes d1 -n class");
    let proxy = Proxy::start(&site, |seen| {
        if seen.path.contains("/resourceslices") { Action::Answer(403, None) } else { Action::Pass }
    });
    proxy
        .reserve("status class --check")
        .expect(4)
        .says("d1: its ResourceSlices could not be read");
    proxy.reserve("status class").expect(0);
}

#[test]
fn a_reservation_that_promised_no_size_is_never_short() {
    let site = controlled(3);
    site.ok("taint class -l kubernetes.io/hostname=g1 -n class");
    site.ok("cordon move --nodes g2");
    for node in ["g1", "g2"] {
        site.fail_node(node, 20);
    }
    site.ok("status --check").never_says("short");
    for name in ["class", "move"] {
        site.reaches(name, "Active", "InForce");
        assert_eq!(condition(&site.get("nres", name), "Available"), None);
        assert_eq!(site.available(name), Value::Null);
    }
}

#[test]
fn a_window_that_is_over_a_week_away_is_listed_and_raises_no_alarm() {
    let site = controlled(1);
    site.ok("taint class --nodes g1 -n class --every 'daily 14:00-16:00 UTC'");
    site.ok("cordon works --nodes g1 --start +10d --duration 2d --accept-risk Reopens");
    site.reaches("class", "Available", "Available");
    site.ok("status class --check")
        .says("Later windows that are short: - g1: reservation works closes it")
        .never_says("class is short");
    assert!(items(&site.available("class")["shortWindows"]).len() >= 2);

    site.ok("cordon works --move-to +2d");
    assert_short(&site, "NodeClosed", "g1: reservation works closes it");
    site.ok("status class").says("Later windows that are short");
    while site.available("class")["status"] == "False" {
        site.take_advice(text(&site.available("class")["remedy"]));
    }
    assert!(items(&site.spec("class")["repeat"]["skip"]).len() <= 3);
}

#[test]
fn an_amount_is_short_only_if_no_other_node_can_make_it_up() {
    let site = controlled(3);
    site.ok(&format!("taint class -l pool=gpu --gpus 8 -n class --replace-failed {TOMORROW}"));
    site.fail_node("g1", 20);
    eventually("g1 to be replaced", || site.members("class") == ["g2", "g3"]);
    assert_whole(&site);
    assert!(site.events("class", "AtRisk").is_empty());

    site.delete("node", "g3");
    assert_short(&site, "NodeMissing", "That leaves 1 node with 4 GPUs");
}

#[test]
fn without_a_controller_the_advice_for_an_amount_is_to_sync() {
    let site = pool(3);
    site.ok("taint class -l pool=gpu --gpus 4 -n class --replace-failed");
    site.fail_node("g1", 20);
    site.reserve("status class --check").expect(3);
    site.take_advice(text(&site.available("class")["remedy"]));
    assert_eq!(site.members("class"), ["g2"]);
    site.ok("status class --check");
}

#[test]
fn a_tenant_is_told_that_its_class_is_short_and_whom_to_tell() {
    let site = controlled(2);
    site.bind("ada", "nodereserve-tenant", "list nodes");
    site.ok(&format!("taint class --nodes g1 -n class {TOMORROW} --contact ta@example.edu"));
    site.fail_node("g1", 20);
    site.reserve("status class --check --as ada")
        .expect(3)
        .says("class is short: g1: it is not Ready")
        .says("ta@example.edu")
        .never_says("kubectl reserve taint");
}
