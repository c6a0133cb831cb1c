//! How the pod of `--probe` gets onto a node, and off it.

use reserve_tests::{Action, Outcome, Proxy, Webhook, eventually, json, objects::pod, signal};

use super::{PROBE, cluster_with, grant_probing, grant_reading, judged, probe_pods, rule};

#[test]
fn an_interruption_removes_every_probe_pod() {
    let cluster = cluster_with(&["n1", "n2"]);
    ["n1", "n2"].into_iter().for_each(|name| cluster.kubelet().set_hang(name));
    for name in ["INT", "TERM"] {
        let line = format!("verify --nodes n1,n2 {PROBE} --timeout 5m");
        let child = cluster.reserve_command(&line).spawn().unwrap();
        let pods =
            eventually("both pods", || Some(probe_pods(&cluster)).filter(|pods| pods.len() == 2));
        // This is what ends it after a SIGKILL.
        assert_eq!(pods[0]["spec"]["activeDeadlineSeconds"], 310);
        signal(child.id(), name);
        Outcome::wait(child).expect(130).says("interrupted");
        assert!(probe_pods(&cluster).is_empty(), "after SIG{name}");
    }
}

#[test]
fn a_pod_whose_creation_went_unanswered_is_used_and_removed() {
    let cluster = cluster_with(&["n1"]);
    let mut first = true;
    let proxy = Proxy::start(&cluster, move |seen| {
        match seen.method == "POST" && std::mem::take(&mut first) {
            true => Action::DropAfter,
            false => Action::Pass,
        }
    });
    judged(
        &proxy.reserve(&format!("verify --nodes n1 {PROBE} -o json")),
        "n1",
        "clear",
        "1 GPU seen",
    );
    assert!(probe_pods(&cluster).is_empty());
}

#[test]
fn a_pod_that_cannot_be_removed_is_reported() {
    let cluster = cluster_with(&["n1"]);
    let proxy = Proxy::start(&cluster, |seen| match seen.method.as_str() {
        "DELETE" => Action::Answer(403, None),
        _ => Action::Pass,
    });
    proxy
        .reserve(&format!("verify --nodes n1 {PROBE}"))
        .expect(0)
        .says("A probe pod was not removed");
}

#[test]
fn a_pod_that_fails_or_cannot_start_is_unknown_and_removed() {
    let cluster = cluster_with(&["n1"]);
    cluster.kubelet().set_hang("n1");
    let waiting = json!({
        "name": "probe", "image": "busybox", "imageID": "", "ready": false, "restartCount": 0,
        "state": {"waiting": {"reason": "ErrImagePull"}},
    });
    for (status, reason) in [
        (json!({"containerStatuses": [waiting]}), "cannot start (ErrImagePull)"),
        (json!({"phase": "Failed", "reason": "Evicted"}), "failed (Evicted)"),
    ] {
        let child =
            cluster.reserve_command(&format!("verify --nodes n1 {PROBE} -o json")).spawn().unwrap();
        let pod = eventually("the pod", || probe_pods(&cluster).pop());
        let name = pod["metadata"]["name"].as_str().unwrap();
        cluster.running("probes", name);
        cluster.patch_status("pod", &format!("probes/{name}"), status);
        judged(&Outcome::wait(child).expect(4), "n1", "unknown", reason);
        assert!(probe_pods(&cluster).is_empty());
    }
}

#[test]
fn a_refusal_by_pod_security_says_to_choose_another_namespace() {
    let cluster = cluster_with(&["n1"]);
    let labels = json!({"pod-security.kubernetes.io/enforce": "baseline"});
    cluster.merge_patch("namespace", "probes", json!({"metadata": {"labels": labels}}));
    eventually("Pod Security", || {
        !cluster.dry_run(pod("probes", "p").spec(json!({"hostPID": true}))).is_ok()
    });
    let outcome = cluster.reserve(&format!("verify --nodes n1 {PROBE} -o json")).expect(4);
    judged(&outcome, "n1", "unknown", "violates PodSecurity");
    outcome.says("With -n, choose a namespace").never_says("was not removed");
}

#[test]
fn the_webhook_lets_the_probe_onto_a_held_node_for_those_who_may_patch_it() {
    let cluster = cluster_with(&["n1"]);
    let _webhook = Webhook::start(&cluster);
    cluster.reserve("cordon leaving --nodes n1").expect(0);
    eventually("the webhook to hold the node", || {
        !cluster.dry_run(pod("probes", "p").on("n1")).is_ok()
    });
    grant_reading(&cluster, "ada");
    grant_probing(&cluster, "ada");
    cluster.grant("ada", json!([rule("nodereserve.dev", &["nodereservations"], &["list"])]));
    let verify = || cluster.reserve(&format!("verify leaving {PROBE} --as ada -o json"));
    judged(&verify().expect(4), "n1", "unknown", "leaving");

    cluster.grant("ada", json!([rule("", &["nodes"], &["patch"])]));
    judged(&verify().expect(0), "n1", "clear", "1 GPU seen");
}
