//! What the API server itself refuses, by the shipped CRD.

use reserve_model::reservation::Reservation;
use reserve_tests::product;

use super::*;

fn with_crd() -> Lease {
    let cluster = Cluster::shared();
    let path = product::workspace().join("manifests/chart/crds/nodereservations.yaml");
    cluster
        .apply(serde_saphyr::from_str::<Value>(&std::fs::read_to_string(path).unwrap()).unwrap());
    cluster
}

#[test]
#[allow(clippy::too_many_lines, reason = "it is mostly a table of cases")]
fn each_rule_refuses_its_bad_object_and_says_why() {
    let cluster = with_crd();
    let long_prefix = format!("{}/a", "a".repeat(254));
    let selector = |selector: Value| json!({"nodes": {"selector": selector}});
    let expression = |expression: Value| selector(json!({"matchExpressions": [expression]}));
    let rule = |extra: Value| {
        let mut rule = json!({"namespaces": ["a"]});
        merge(&mut rule, extra);
        json!({"admit": [rule]})
    };
    let noon = "2027-01-11T12:00:00Z";
    for (spec, why) in [
        (json!({"mode": null}), "spec.mode: Required"),
        (json!({"mode": "Shared"}), r#"supported values: "Dedicated", "Closed""#),
        (json!({"nodes": {}}), "exactly one of names and selector"),
        (
            json!({"nodes": {"names": ["n1"], "selector": {"matchLabels": {"a": "b"}}}}),
            "exactly one of",
        ),
        (json!({"nodes": named(&[])}), "spec.nodes.names in body should have at least 1"),
        (json!({"nodes": named(&["n1", "n1"])}), "Duplicate value"),
        (json!({"nodes": named(&["node/n1"])}), "spec.nodes.names[0] in body should match"),
        (selector(json!({})), "an empty selector would match everything"),
        (selector(json!({"matchLabels": {}})), "an empty selector would match everything"),
        (selector(json!({"matchLabels": {"a b": "c"}})), "valid label key"),
        (selector(json!({"matchLabels": {"a": "b c"}})), "matchLabels.a in body should match"),
        (expression(json!({"key": "a", "operator": "In"})), "In and NotIn need values"),
        (expression(json!({"key": "a", "operator": "Exists", "values": ["b"]})), "take none"),
        (expression(json!({"key": "a", "operator": "Gt", "values": ["1"]})), "Unsupported value"),
        (expression(json!({"key": long_prefix, "operator": "Exists"})), "at most 253"),
        (json!({"taints": []}), "spec.taints in body should have at least 1"),
        (json!({"taints": [taint("a b", "c")]}), "spec.taints[0].key in body should match"),
        (json!({"taints": [taint("a", "b c")]}), "spec.taints[0].value in body should match"),
        (json!({"taints": [taint(&long_prefix, "")]}), "at most 253"),
        (json!({"taints": [taint("a", "1"), taint("a", "2")]}), "Duplicate value"),
        (
            json!({"taints": [{"key": "a", "effect": "NoExecute"}]}),
            r#"supported values: "NoSchedule""#,
        ),
        (json!({"taints": [taint("node.kubernetes.io/unschedulable", "")]}), "meaning of its own"),
        (json!({"taints": [taint("nodereserve.dev/closed", "")]}), "meaning of its own"),
        (json!({"admit": null}), "a Dedicated reservation needs admit"),
        (json!({"admit": []}), "spec.admit in body should have at least 1"),
        (json!({"admit": vec![json!({"namespaces": ["a"]}); 17]}), "at most 16"),
        (json!({"admit": [{"workloads": ["gpu"]}]}), "since anyone can set a pod label"),
        (rule(json!({"namespaces": []})), "namespaces in body should have at least 1"),
        (rule(json!({"namespaces": ["*-a"]})), "namespaces[0] in body should match"),
        (rule(json!({"workloads": ["flink"]})), "spark-executor"),
        (rule(json!({"podSelector": {}})), "an empty selector"),
        (
            rule(json!({"serviceAccountNames": ["a:b"]})),
            "serviceAccountNames[0] in body should match",
        ),
        (rule(json!({"placement": "Always"})), r#""Allow", "Prefer", "Require""#),
        (json!({"closeWith": "Taint"}), "closeWith is for mode Closed"),
        (json!({"mode": "Closed"}), "admit and taints are for mode Dedicated"),
        (
            json!({"mode": "Closed", "admit": null, "taints": [taint("a", "b")]}),
            "are for mode Dedicated",
        ),
        (
            json!({"protect": [{"namespaces": ["a"], "placement": "Allow"}]}),
            "placement is for admit",
        ),
        (json!({"protect": [{}]}), "at least 1 properties"),
        (json!({"startTime": noon, "endTime": noon}), "endTime must be after startTime"),
        (json!({"endTime": "tomorrow"}), "date-time"),
        (json!({"endTime": "9999-12-31T23:59:59Z"}), "spec.endTime in body should match"),
        (json!({"emptyBy": "2027-01-11T09:00:00+99:00"}), "spec.emptyBy in body should match"),
        (json!({"startTime": "2027-01-11T09:00:00x1Z"}), "spec.startTime in body should match"),
        (
            selector(json!({"matchLabels": {"held.nodereserve.dev/a": "closed"}})),
            "label that reservations set",
        ),
        (
            expression(json!({"key": "held.nodereserve.dev/a", "operator": "Exists"})),
            "label that reservations set",
        ),
        (rule(json!({"podSelector": {"matchLabels": {"a/b/c": "d"}}})), "valid label key"),
        (rule(json!({"namespaceSelector": {"matchLabels": {"a": "b!"}}})), "should match"),
        (json!({"strangerPolicy": "Evict"}), r#""Deny", "Steer", "Warn""#),
        (json!({"acceptedRisks": ["All"]}), "ControlPlane"),
        (json!({"reason": "a".repeat(1025)}), "1024"),
    ] {
        cluster.dry_run(dedicated("bad", spec)).refused(422, why);
    }
    cluster
        .dry_run(dedicated("bad", json!({"admits": []})))
        .refused(400, r#"unknown field "spec.admits""#);
    for name in ["a.b", &"a".repeat(64)] {
        cluster.dry_run(closed(name, json!({}))).refused(422, "must be a DNS label");
    }
    cluster.create(dedicated("lab", json!({})));
    let change = json!({"spec": {"mode": "Closed", "admit": null}});
    cluster
        .request("PATCH", &cluster.path("nres", "lab"), Some(&change))
        .refused(422, "mode cannot be changed");
}

#[test]
fn the_examples_and_the_largest_object_are_accepted_and_readable() {
    let cluster = with_crd();
    let examples = product::workspace().join("manifests/examples");
    cluster.kubectl(&format!("apply --validate=strict -f '{}'", examples.display())).expect(0);

    let names = |count: usize| (0..count).map(|index| format!("v{index}")).collect::<Vec<_>>();
    let expressions: Vec<_> = names(8)
        .iter()
        .map(|key| json!({"key": key, "operator": "In", "values": names(32)}))
        .collect();
    let selector = json!({"matchExpressions": expressions});
    let rules = vec![json!({"namespaceSelector": selector, "podSelector": selector}); 16];
    let taints: Vec<_> = names(16).iter().map(|key| taint(key, "")).collect();
    let spec = json!({"nodes": {"names": names(5000)}, "admit": rules, "protect": rules, "taints": taints});
    cluster.create(dedicated("largest", spec));

    let stored = cluster.list("nres", "");
    assert_eq!(stored.len(), std::fs::read_dir(examples).unwrap().count() + 1);
    for object in stored {
        let reservation: Reservation = serde_json::from_value(object).unwrap();
        assert_eq!(reservation.spec.as_ref().err(), None, "{}", reservation.name());
    }
}

#[test]
fn an_object_that_a_laxer_schema_let_in_can_still_be_edited_and_released() {
    let cluster = Cluster::start();
    let mut lax = reserve_model::reservation::crd::definition();
    let schema = &mut lax["spec"]["versions"][0]["schema"]["openAPIV3Schema"];
    schema["properties"]["spec"] =
        json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    schema["x-kubernetes-validations"] = json!([]);
    cluster.apply(lax);
    let spec = json!({"nodes": {"selector": {"matchLabels": {"held.nodereserve.dev/a": "closed"}}}, "endTime": "9999-12-31T23:59:59Z"});
    cluster.create(closed("old", spec.clone()));
    cluster.apply(reserve_model::reservation::crd::definition());
    eventually("the strict schema", || !cluster.dry_run(closed("new", spec.clone())).is_ok());
    cluster.merge_patch("nres", "old", json!({"spec": {"reason": "still editable"}}));
    cluster.reserve("release old").expect(0);
}
