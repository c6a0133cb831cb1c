//! What we say of ourselves is true, and a remedy is the smallest that mends the fault.

use reserve_tests::{
    Webhook,
    objects::{condition, daemon_set},
};

use super::*;

#[test]
fn an_ended_reservation_is_overdue_until_its_nodes_are_really_free() {
    let site = Site::with_nodes(&["n1"]);
    site.ok("taint r --nodes n1 -A");
    let rules = json!({"resourceRules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["UPDATE"], "resources": ["nodes"]}]});
    let object = |kind: &str, spec: Value| json!({"apiVersion": "admissionregistration.k8s.io/v1", "kind": kind, "metadata": {"name": "frozen"}, "spec": spec});
    site.create(object(
        "ValidatingAdmissionPolicy",
        json!({"matchConstraints": rules, "validations": [{"expression": "false"}]}),
    ));
    site.create(object(
        "ValidatingAdmissionPolicyBinding",
        json!({"policyName": "frozen", "validationActions": ["Deny"]}),
    ));
    eventually("nodes to be frozen", || {
        site.kubectl("label node open a=b --overwrite --dry-run=server").code != 0
    });
    site.merge_patch("nres", "r", json!({"spec": {"endTime": in_seconds(-1)}}));
    let _controller = Webhook::options().unregistered().start(&site);
    let events = |reason: &str| {
        site.list("events", &format!("?fieldSelector=involvedObject.name=r,reason={reason}")).len()
    };
    eventually("it to be called overdue", || events("Overdue") == 1);
    assert_eq!(
        (events("Ended"), &condition(&site.get("nres", "r"), "Ready").unwrap()["reason"]),
        (0, &json!("Overdue"))
    );
    site.delete("validatingadmissionpolicybindings", "frozen");
    eventually("its nodes to be called free", || events("Ended") == 1);
    assert!(site.taints("n1").is_empty());
}

#[test]
fn a_notice_never_names_a_time_that_has_passed() {
    let site = Site::with_nodes(&["n1"]);
    site.run([managed("team-b", "web").on("n1")]);
    site.ok("taint r --nodes n1 -n team-a --duration 7d --accept-risk NoController");
    site.ok("notify r").says("stop it as soon as you can").never_says("UTC");
    site.merge_patch("nres", "r", json!({"spec": {"emptyBy": in_seconds(-60)}}));
    site.ok("notify r").never_says("UTC");
    site.merge_patch("nres", "r", json!({"spec": {"startTime": null, "endTime": in_seconds(-1)}}));
    site.ok("notify r").says("nobody to tell");
}

#[test]
fn a_pod_that_requires_an_ended_reservation_is_to_be_made_again() {
    let site = Site::with_nodes(&["n1"]);
    let _webhook = Webhook::start(&site);
    site.ok("taint r --nodes n1 -n team-a --placement require");
    eventually("the webhook to place pods", || {
        site.dry_run(pod("team-a", "p")).ok()["spec"]["affinity"].is_object()
    });
    site.run([pod("team-a", "placed").requests("60", "1Gi")]);
    site.create(pod("team-a", "late").requests("60", "1Gi"));
    let stays = &site.report("release r --dry-run", 0)["stays"];
    assert!(
        text(&stays[0]).ends_with("made again: team-a/late")
            && text(&stays[1]).ends_with("restarts: team-a/placed"),
        "{stays}"
    );
    site.merge_patch("nres", "r", json!({"spec": {"endTime": in_seconds(-1)}}));
    eventually("the node to be free", || site.taints("n1").is_empty());
    for (verb, code) in [("status r", 0), ("doctor", 3), ("explain team-a/late", 0)] {
        site.reserve(verb)
            .expect(code)
            .says("can never be scheduled")
            .says("made again")
            .never_says("placed")
            .never_says("own node selector");
    }
}

#[test]
fn a_taint_that_an_earlier_holder_adopted_is_named_with_its_removal() {
    let site = Site::of([node("n1").taint("pool=a:NoSchedule")]);
    site.ok("taint a --nodes n1 -n team-a");
    site.ok("release a");
    site.ok("taint b --nodes n1 -n team-b --taint pool2=b:NoSchedule");
    site.reserve("doctor")
        .says("the taint pool=a:NoSchedule keeps admitted pods off")
        .says("kubectl taint node n1 pool:NoSchedule-");
    follow(&site, &site.ok("status b").stdout, "kubectl taint");
    site.ok("status b").never_says("keeps admitted pods off");
}

#[test]
fn a_remedy_gives_up_as_little_as_it_can_and_says_what() {
    let site = Site::with_nodes(&["n1", "n2"]);
    site.ok("taint a --nodes n1,n2 -A");
    let refused = site.reserve("taint b --nodes n1 -A").expect(1).says("keeps its other 1 node");
    follow(&site, &refused.stderr, "kubectl reserve release");
    site.ok("taint b --nodes n1 -A");
    site.refuses("taint c --nodes n2 -A", &["release a`, which deletes a"]);

    let spec = json!({"mode": "Closed", "nodes": {"names": ["later-1", "later-2"]}});
    site.create(json!({"apiVersion": "nodereserve.dev/v1", "kind": "NodeReservation", "metadata": {"name": "restored"}, "spec": spec}));
    assert!(site.report("status restored", 4)["reservations"][0]["next"].is_null());
    for verb in ["status restored", "doctor"] {
        site.reserve(verb)
            .says("held as soon as it joins")
            .says("To give up all its nodes, and so the reservation");
    }
}

#[test]
fn an_edit_says_what_it_takes_away_and_which_namespace_does_not_exist() {
    let site = Site::with_nodes(&["n1"]);
    site.run([managed("team-a", "train").on("n1"), managed("team-b", "class").on("n1")]);
    site.ok("taint r --nodes n1 -n team-a --protect team-b --end +9d --accept-risk NoController")
        .never_says("does not exist");
    site.ok("taint r -n team-b")
        .says("no longer admits team-a")
        .says("become strangers, which run on and which `drain` would evict: team-a/train");
    site.ok("taint r -n team-b,taem-a")
        .says("The namespace taem-a does not exist: did you mean team-a?")
        .never_says("strangers, which");
    site.ok("taint r --protect nosuch")
        .says("nosuch does not exist")
        .says("no longer protected: team-b/class");
    site.ok("taint r --end +2d").says("The end moves earlier");
    site.ok("taint r --end +3d").never_says("earlier");
}

#[test]
fn a_stranded_daemon_sets_remedy_names_the_object_that_owns_it() {
    let site = Site::with_nodes(&["n1"]);
    for (kind, place) in [
        ("NVIDIADriver", "spec.tolerations in the NVIDIADriver a100"),
        ("ClusterPolicy", "spec.daemonsets.tolerations"),
        ("Gadget", "the tolerations in the Gadget a100"),
    ] {
        let mut driver = daemon_set(pod("gpu-operator", "nvidia-gpu-driver"));
        driver["metadata"]["ownerReferences"] = json!([{"apiVersion": "example.org/v1", "kind": kind, "name": "a100", "uid": "1", "controller": true}]);
        site.apply(driver);
        site.reserve("taint r --nodes n1 -A").expect(1).says(place);
    }
}
