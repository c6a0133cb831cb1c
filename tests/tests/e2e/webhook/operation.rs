//! The webhook as its operator sees it: outages, readiness, load, metrics and logs.

use reserve_tests::objects::job;

use super::*;

/// The pod, as Pod Security's restricted level wants it.
fn restricted(pod: Pod) -> Pod {
    pod.container(json!({"securityContext": {
        "allowPrivilegeEscalation": false,
        "capabilities": {"drop": ["ALL"]},
        "runAsNonRoot": true,
        "seccompProfile": {"type": "RuntimeDefault"},
    }}))
}

#[test]
fn with_every_replica_down_only_known_ways_in_are_refused() {
    let mut site = Site::with_nodes(&["n1"]);
    site.hold([dedicated("lab", json!({}))]);
    site.create(job(pod("team-b", "batch").tolerate(anything())));
    let batch = eventually("the Job's pod", || {
        site.list("pods", "team-b?fieldSelector=status.phase=Running").pop()
    });
    site.webhook.kill();

    for pod in [
        restricted(pod("nodereserve", "replica")).tolerate(anything()),
        pod("kube-system", "dns").tolerate(anything()),
        pod("network", "cni").tolerate(anything()).spec(json!({"hostNetwork": true})),
        pod("team-b", "plain"),
        pod("team-b", "gpu").tolerate(json!({"key": "nvidia.com/gpu", "operator": "Exists"})),
        pod("team-a", "admitted"),
    ] {
        assert!(site.place(pod.clone()).is_some(), "{pod:?}");
    }
    let name = format!("team-b/{}", text(&batch["metadata"]["name"]));
    site.patch_status("pod", &name, json!({"phase": "Succeeded"}));
    eventually("the Job to finish", || {
        condition(&site.get("job", "team-b/batch"), "Complete").is_some()
    });
    site.add_node(node("n2"));

    let stranger = || pod("team-b", "stranger");
    for pod in [
        stranger().on("n1"),
        stranger().tolerate(anything()),
        stranger().tolerate(taint(RESERVED, "lab")),
        stranger()
            .tolerate(json!({"key": "node.kubernetes.io/unschedulable", "operator": "Exists"})),
    ] {
        site.dry_run(pod).refused(500, r#"failed calling webhook "closed.nodereserve.dev""#);
    }
}

#[test]
fn it_is_not_ready_and_gives_no_verdict_until_it_has_read_the_cluster() {
    let mut site = Site::with_nodes(&["n1"]);
    site.hold([dedicated("lab", json!({}))]);
    let rules = site.get("clusterrole", "reserve-webhook")["rules"].clone();
    let blind: Vec<_> = items(&rules)
        .iter()
        .filter(|rule| rule["resources"] != json!(["nodereservations"]))
        .collect();
    site.merge_patch("clusterrole", "reserve-webhook", json!({"rules": blind}));
    let account = site.as_user("system:serviceaccount:nodereserve:reserve-webhook");
    eventually("the right to go", || {
        account.request("GET", "/apis/nodereserve.dev/v1/nodereservations", None).status == 403
    });

    site.webhook.relaunch();
    eventually("a refused watch", || site.webhook.logs().contains("a watch failed"));
    let stranger = review("team-b", pod("team-b", "p").on("n1")).to_string();
    site.webhook.admin("/healthz").unwrap().ok();
    site.webhook.admin("/readyz").unwrap().refused(503, "not synced");
    site.webhook.post("/validate", &stranger).refused(503, "has not read the cluster yet");

    site.merge_patch("clusterrole", "reserve-webhook", json!({"rules": rules}));
    eventually("readiness", || site.webhook.admin("/readyz").unwrap().is_ok());
    assert_eq!(site.webhook.post("/validate", &stranger).ok()["response"]["status"]["code"], 403);
}

#[test]
fn reviews_are_counted_and_logged_without_an_api_call_or_a_pods_spec() {
    let site = Site::with_nodes(&["n1"]);
    site.hold([dedicated("lab", json!({}))]);
    site.announces("lab", "InForce", "");
    site.await_rest();
    let calls = site.api_calls();

    let secretive = |namespace| {
        pod(namespace, "some-pod")
            .container(json!({"env": [{"name": "TOKEN", "value": "hunter2"}]}))
    };
    site.dry_run(secretive("team-a")).ok();
    site.dry_run(secretive("team-b").tolerate(anything())).ok();
    site.dry_run(secretive("team-b").on("n1")).refused(403, "reservation lab");
    let garbled = review("team-b", secretive("team-b").spec(json!({"hostPID": "hunter2"})));
    site.webhook.post("/mutate", garbled.to_string()).refused(400, "expected a boolean");
    assert_eq!(site.api_calls(), calls);

    let metric =
        |name: &str, labels: &[&str]| site.webhook.metric(&format!("reserve_{name}"), labels);
    for outcome in ["admitted", "steered", "denied"] {
        let labels = [&format!("outcome=\"{outcome}\""), r#"reservation="lab""#];
        assert_eq!(metric("admission_decisions_total", &labels), 1.0, "{outcome}");
    }
    assert!(metric("admission_duration_seconds_count", &[r#"hook="validate""#]) >= 2.0);
    assert_eq!(metric("admission_errors_total", &[r#"reason="malformed""#]), 1.0);
    assert_eq!((metric("nodes", &[r#"state="held""#]), metric("leader", &[])), (1.0, 1.0));
    assert!(metric("certificate_expiry_timestamp_seconds", &[]) > in_seconds(0).as_second() as f64);
    assert!(!site.webhook.metrics().contains("some-pod"));

    let logs = site.webhook.logs();
    assert!(!logs.contains("hunter2") && !logs.contains("TOKEN"), "{logs}");
    let mut lines = logs.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    assert!(lines.any(|line| line["outcome"] == "denied" && line["pod"] == "some-pod"), "{logs}");
}

#[test]
fn an_unreadable_reservation_admits_nobody_keeps_its_nodes_and_stops_no_other() {
    let cluster = Cluster::start();
    let site = Site::on(&cluster, &["n1", "n2"]);
    site.hold([dedicated("newer", json!({}))]);
    let before = site.get("node", "n1");
    let path = "/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/quota";
    let loosen = json!([{"op": "add", "path": path, "value": {"type": "string"}}]);
    site.request("PATCH", &site.path("crd", "nodereservations.nodereserve.dev"), Some(&loosen))
        .ok();
    eventually("a field of a newer version to be stored", || {
        site.merge_patch("nres", "newer", json!({"spec": {"quota": "half"}}))["spec"]["quota"]
            == "half"
    });
    assert!(text(&site.reaches("newer", "Accepted", "Unreadable")["message"]).contains("quota"));
    site.announces("newer", "Unreadable", "quota");
    assert_eq!(site.webhook.metric("reserve_unreadable_reservations", &[]), 1.0);

    site.hold([dedicated("other", json!({"nodes": named(&["n2"])}))]);
    site.lands(pod("team-a", "admitted"), "n2");
    site.stays_pending(aimed(pod("team-a", "plain"), "n1"));
    site.stays_pending(aimed(pod("team-a", "exact"), "n1").tolerate(taint(RESERVED, "newer")));
    site.dry_run(pod("team-a", "named").on("n1")).refused(403, "its nodes admit nobody");
    assert_eq!(site.get("node", "n1"), before);
}

#[test]
fn without_the_crd_it_is_ready_and_refuses_nothing_until_a_reservation_is_made() {
    let mut site = Site::on(Box::new(reserve_tests::Cluster::start()), &["n1"]);
    site.kubectl("delete crd nodereservations.nodereserve.dev").expect(0);
    site.webhook.restart();
    site.dry_run(pod("team-b", "p").on("n1")).ok();
    site.reserve("cordon c --nodes n1").expect(0);
    eventually("a refusal", || site.dry_run(pod("team-b", "p").on("n1")).status == 403);
}

#[test]
fn openshifts_namespaces_are_exempt_only_there_and_even_while_its_own_api_is_down() {
    let mut site = Site::on(Box::new(Cluster::start()), &["n1"]);
    site.hold([dedicated("lab", json!({}))]);
    let direct = review("openshift-dns", pod("openshift-dns", "p").on("n1")).to_string();
    let is_allowed =
        |webhook: &Webhook| webhook.post("/validate", &direct).ok()["response"]["allowed"] == true;
    assert!(!is_allowed(&site.webhook));

    let service = json!({"namespace": "default", "name": "absent"});
    let spec = json!({"group": "security.openshift.io", "version": "v1", "service": service, "insecureSkipTLSVerify": true, "groupPriorityMinimum": 100, "versionPriority": 10});
    site.create(json!({"apiVersion": "apiregistration.k8s.io/v1", "kind": "APIService", "metadata": {"name": "v1.security.openshift.io"}, "spec": spec}));
    eventually("the group to be down", || {
        site.request("GET", "/apis/security.openshift.io/v1", None).status == 503
    });
    site.webhook.restart();
    assert!(is_allowed(&site.webhook));
}
