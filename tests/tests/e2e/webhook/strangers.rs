//! Every way in that a pod which is not admitted might try.

use std::io::BufReader;

use base64::prelude::{BASE64_STANDARD, Engine};
use reserve_tests::{
    http::{self, Request, Server},
    objects::daemon_set,
    pki::Authority,
};

use super::*;

fn lab() -> Site {
    let site = Site::with_nodes(&["n1"]);
    site.hold([dedicated(
        "lab",
        json!({"reason": "thesis deadline", "contact": "ops@example.org"}),
    )]);
    site
}

fn stranger(name: &str) -> Pod {
    aimed(pod("team-b", name), "n1")
}

#[test]
fn a_stranger_is_steered_or_denied_and_told_why() {
    let site = lab();
    let plain = site.try_create(stranger("executor").label("spark-role", "executor"));
    assert!(plain.warnings.is_empty() && plain.body["spec"]["affinity"].is_null(), "{plain}");
    assert_eq!(site.scheduled("team-b", "executor"), None);

    for (name, broad) in
        [("keyless", anything()), ("key-only", json!({"key": RESERVED, "operator": "Exists"}))]
    {
        let response = site.try_create(stranger(name).tolerate(broad.clone()));
        assert!(
            response.warnings.concat().contains("kept off the nodes of reservation lab"),
            "{response}"
        );
        assert_eq!(site.scheduled("team-b", name), None);
        site.lands(pod("team-b", &format!("{name}-anywhere")).tolerate(broad), "open");
    }

    for (pod, remedy) in [
        (
            stranger("exact").tolerate(taint(RESERVED, "lab")),
            "Remove its toleration of nodereserve.dev/reserved=lab",
        ),
        (pod("team-b", "named").on("n1"), "Remove spec.nodeName"),
        (owned_by_daemon_set(pod("team-b", "forged").on("n1")), "Remove spec.nodeName"),
        (
            pod("team-b", "network").on("n1").spec(json!({"hostNetwork": true})),
            "Remove spec.nodeName",
        ),
    ] {
        let response = site.try_create(pod);
        for part in
            ["reservation lab", "pods in team-a", "thesis deadline", "ops@example.org", remedy]
        {
            response.clone().refused(403, part);
        }
    }
    let forged = site.dry_run(owned_by_daemon_set(stranger("forged").tolerate(anything())));
    assert!(forged.ok()["spec"]["affinity"].to_string().contains("held.nodereserve.dev/lab"));

    site.lands(pod("team-a", "named").on("n1"), "n1");
    site.lands(pod("team-b", "elsewhere").on("open"), "open");
    site.lands(aimed(pod("kube-system", "exempt"), "n1").tolerate(anything()), "n1");
}

#[test]
fn steer_refuses_only_a_node_name_and_warn_refuses_nothing() {
    let site = lab();
    let exact = |name| stranger(name).tolerate(taint(RESERVED, "lab"));
    site.amend("lab", json!({"strangerPolicy": "Steer"}));
    site.stays_pending(exact("steered"));
    site.dry_run(pod("team-b", "named").on("n1")).refused(403, "Remove spec.nodeName");

    site.amend("lab", json!({"strangerPolicy": "Warn"}));
    for pod in
        [exact("exact"), stranger("broad").tolerate(anything()), pod("team-b", "named").on("n1")]
    {
        let response = site.try_create(pod);
        assert!(
            response.warnings.concat().contains("may run on the nodes of reservation lab"),
            "{response}"
        );
        assert_eq!(site.running("team-b", text(&response.body["metadata"]["name"])), "n1");
    }
    assert_eq!(
        site.webhook.metric("reserve_admission_decisions_total", &[r#"outcome="warned""#]),
        3.0
    );
}

#[test]
fn neither_an_update_nor_a_binding_lets_a_stranger_in() {
    let site = lab();
    let patch = |name: &str, patch: Value| {
        site.request("PATCH", &site.path("pod", &format!("team-b/{name}")), Some(&patch))
    };
    site.stays_pending(stranger("waiting"));
    site.lands(pod("team-b", "running"), "open");
    for toleration in [anything(), taint(RESERVED, "lab")] {
        patch("waiting", adding(toleration.clone())).refused(403, "Do not add this toleration");
        patch("running", adding(toleration)).ok();
    }
    patch("waiting", adding(taint("unrelated", "yes"))).ok();
    patch("waiting", json!({"metadata": {"labels": {"a": "b"}}})).ok();

    // An empty term is never steered, which is safe only since not even a gated pod may fill one.
    site.create(requiring(gated(stranger("empty-term")).tolerate(anything()), json!([{}])));
    let term = json!({"matchExpressions": [{"key": "kubernetes.io/os", "operator": "Exists"}]});
    let filled =
        Value::from(requiring(stranger("empty-term"), json!([term])))["spec"]["affinity"].take();
    patch("empty-term", json!({"spec": {"affinity": filled}}))
        .refused(422, "only additions are allowed");

    for (name, route) in [("sub", "pods/sub/binding"), ("legacy", "bindings")] {
        let bind = |namespace: &str, node: &str| {
            let binding = json!({"apiVersion": "v1", "kind": "Binding", "metadata": {"name": name}, "target": {"name": node}});
            site.request("POST", &format!("/api/v1/namespaces/{namespace}/{route}"), Some(&binding))
        };
        for namespace in ["team-a", "team-b"] {
            site.create(pod(namespace, name).spec(json!({"schedulerName": "by-hand"})));
        }
        bind("team-b", "n1").refused(403, "Bind it to another node than n1");
        bind("team-b", "open").ok();
        bind("team-a", "n1").ok();
    }
}

#[test]
fn daemon_set_and_mirror_pods_are_exempt_by_who_asks_and_not_with_a_gpu() {
    let site = lab();
    for name in ["n1", "open"] {
        site.patch_status("node", name, json!({"allocatable": {"nvidia.com/gpu": "4"}}));
    }
    site.settle();
    let nodes_of = |namespace: &str, name: &str| {
        let scope =
            format!("{namespace}?labelSelector=workload={name}&fieldSelector=status.phase=Running");
        let mut nodes: Vec<_> = site
            .list("pods", &scope)
            .iter()
            .map(|it| text(&it["spec"]["nodeName"]).to_owned())
            .collect();
        nodes.sort();
        nodes
    };
    site.create(daemon_set(pod("team-b", "agent").tolerate(anything())));
    site.create(daemon_set(pod("team-a", "burn").tolerate(anything()).gpus(1)));
    eventually("the agents", || nodes_of("team-b", "agent") == ["n1", "open"]);
    eventually("the admitted GPU pods", || nodes_of("team-a", "burn") == ["n1", "open"]);
    site.create(daemon_set(pod("team-b", "miner").tolerate(anything()).gpus(1)));
    let mut miners = eventually("a pod for each node", || {
        let pods = site.list("pods", "team-b?labelSelector=workload=miner");
        let place = |pod: &Value| site.scheduled("team-b", text(&pod["metadata"]["name"]));
        (pods.len() == 2).then(|| pods.iter().map(place).collect::<Vec<_>>())
    });
    miners.sort();
    assert_eq!(miners, [None, Some("open".into())]);

    let owner = json!({"apiVersion": "v1", "kind": "Node", "name": "n1", "uid": site.get("node", "n1")["metadata"]["uid"], "controller": true});
    let mirror =
        pod("team-b", "static-n1").on("n1").annotation("kubernetes.io/config.mirror", "0123");
    let mirror = mirror.with(json!({"metadata": {"ownerReferences": [owner]}}));
    site.dry_run(mirror.clone()).refused(403, "Remove spec.nodeName");
    site.as_user("system:node:n1").dry_run(mirror).ok();

    site.delete("nres", "lab");
    eventually("the pod that waited", || nodes_of("team-b", "miner") == ["n1", "open"]);
}

#[test]
fn only_a_person_who_may_patch_the_node_may_debug_it() {
    let site = lab();
    site.namespace("team-b");
    let controller = "system:serviceaccount:kube-system:some-controller";
    for (user, node) in [("ops", "n1"), ("dev", "open"), (controller, "n1")] {
        let create = json!({"apiGroups": [""], "resources": ["pods"], "verbs": ["create"]});
        let patch = json!({"apiGroups": [""], "resources": ["nodes"], "resourceNames": [node], "verbs": ["patch"]});
        site.grant(user, json!([create, patch]));
    }
    let named = pod("team-b", "debug").on("n1");
    let debug = named.clone().spec(json!({"hostPID": true}));
    site.as_user("ops").dry_run(debug.clone()).ok();
    for (user, pod) in [("ops", named), ("dev", debug.clone()), (controller, debug)] {
        site.as_user(user).dry_run(pod).refused(403, "Remove spec.nodeName");
    }
    site.kubectl("debug node/n1 -n team-b --image=busybox --profile=general")
        .expect(0)
        .says("on node n1");
}

/// A mutating webhook that replaces a pod's whole affinity, as Kubeflow's Spark operator does.
fn overwriter(authority: &Authority) -> Server {
    let config = authority.leaf(&["127.0.0.1"]).server_config();
    Server::start(move |stream| {
        let connection = rustls::ServerConnection::new(config.clone()).unwrap();
        let mut stream = BufReader::new(rustls::StreamOwned::new(connection, stream));
        while let Some(request) = Request::read(&mut stream) {
            let mut review: Value = serde_json::from_slice(&request.body).unwrap();
            let patch =
                json!([{"op": "add", "path": "/spec/affinity", "value": {"podAffinity": {}}}]);
            let patch = BASE64_STANDARD.encode(patch.to_string());
            let uid = review["request"].take()["uid"].take();
            review["response"] =
                json!({"uid": uid, "allowed": true, "patchType": "JSONPatch", "patch": patch});
            let headers = [("content-type", "application/json")];
            let _ = http::respond(stream.get_mut(), 200, &headers, review.to_string().as_bytes());
        }
    })
}

#[test]
fn affinity_that_another_webhook_overwrites_is_put_back_or_the_stranger_is_denied() {
    let (site, authority) = (lab(), Authority::mint());
    let server = overwriter(&authority);
    let hooks = ["Never", "IfNeeded"].map(|policy| {
        json!({
            "name": format!("{}.example.org", policy.to_lowercase()),
            "reinvocationPolicy": policy,
            "objectSelector": {"matchLabels": {"again": policy}},
            "sideEffects": "None",
            "admissionReviewVersions": ["v1"],
            "clientConfig": {"url": server.url().replace("http:", "https:"), "caBundle": BASE64_STANDARD.encode(authority.pem())},
            "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]}],
        })
    });
    // Configurations are called in order of name, so this one comes after ours.
    site.create(json!({
        "apiVersion": "admissionregistration.k8s.io/v1",
        "kind": "MutatingWebhookConfiguration",
        "metadata": {"name": "overwriter"},
        "webhooks": hooks,
    }));
    eventually("the other webhook to be called", || {
        site.dry_run(pod("team-b", "p").label("again", "Never")).ok()["spec"]["affinity"]
            .is_object()
    });

    site.lands(pod("team-a", "admitted").label("again", "Never"), "n1");
    let admitted = site.get("pod", "team-a/admitted");
    let affinity = &admitted["spec"]["affinity"];
    assert!(
        affinity["podAffinity"].is_object() && affinity["nodeAffinity"].is_object(),
        "{affinity}"
    );
    assert_eq!(tolerated(&admitted), [RESERVED]);

    let broad = stranger("broad").tolerate(anything());
    site.stays_pending(broad.clone().label("again", "Never"));
    site.dry_run(broad.label("again", "IfNeeded"))
        .refused(403, "held.nodereserve.dev/lab DoesNotExist");
}

#[test]
fn a_pod_too_large_to_judge_does_not_slip_through_a_hook_that_fails_open() {
    let site = Site::with_nodes(&["n1"]);
    let mut configuration = site.get("validatingwebhookconfiguration", "nodereserve");
    for hook in configuration["webhooks"].as_array_mut().unwrap() {
        // A debug build on a busy machine must not fail open for want of time.
        hook["timeoutSeconds"] = 30.into();
    }
    site.merge_patch("validatingwebhookconfiguration", "nodereserve", configuration);
    site.hold([dedicated("lab", json!({"taints": [taint("unlisted", "yes")]}))]);
    // The API server writes each `<` as six bytes.
    for (args, why) in
        [(json!(vec!["a"; 110_000]), "100000 values"), (json!(["<".repeat(1_450_000)]), "8 MiB")]
    {
        let large = stranger("large").container(json!({"args": args}));
        let response = site.dry_run(large.clone().tolerate(taint("unlisted", "yes")));
        assert_eq!(response.status, 403, "a pod with more than {why}: {}", response.message());
        response.refused(403, why);
        assert!(site.dry_run(large).is_ok(), "a pod with no way in never depends on the webhook");
    }
}
