//! What `explain` says.

use super::*;
use crate::admission::Explanation;

fn explain(index: &Index, raw: Value) -> Explanation {
    index.explain("Pod p".into(), &read(raw), "ada", &[], now())
}

#[test]
fn it_names_the_rule_that_admits_or_what_each_rule_misses() {
    let rules = json!([{"namespaces": ["team-*"], "workloads": ["spark-executor"]}, {"namespaces": ["team-a"], "placement": "Require"}]);
    let index = lab(json!({"admit": rules}));
    let admitted = explain(&index, pod("team-a", json!({"nodeSelector": {"pool": "open"}})));
    let fit = &admitted.reservations[0];
    assert_eq!((fit.admitted, fit.rule, fit.nodes, fit.unselected_nodes), (true, Some(2), 1, 1));
    assert!(fit.kept_off_by.is_empty());
    assert!(
        admitted.adds[0].contains(RESERVED)
            && admitted.adds[1].starts_with("required node affinity")
    );

    let stranger = explain(&index, pod("team-b", json!({})));
    let fit = &stranger.reservations[0];
    assert!(fit.reasons[0].starts_with("rule 1 needs the label spark-role=executor"), "{fit:?}");
    assert_eq!(fit.reasons[1], "rule 2 needs namespace team-a");
    assert!(!fit.admitted && fit.kept_off_by[0].ours && stranger.adds.is_empty());
}

#[test]
fn it_agrees_with_the_webhook_on_steering_denial_and_exemption() {
    let index = lab(json!({}));
    for (raw, steered, exempt) in [
        (tolerating("team-b", anything()), true, false),
        (tolerating("team-b", taint(RESERVED, "lab")), false, false),
        (pod("team-b", json!({"nodeName": "n1"})), false, false),
        (tolerating("kube-system", anything()), false, true),
    ] {
        let explained = explain(&index, raw.clone());
        assert_eq!(explained.denial, index.create(raw).verdict.denial());
        assert_eq!((explained.reservations[0].steered, explained.exempt), (steered, exempt));
    }
}

#[test]
fn it_names_near_misses_even_for_a_pool_at_zero() {
    let key = "k8s.dask.org_dedicated";
    let nodes = json!({"names": null, "selector": {"matchLabels": {"pool": "none"}}});
    let index = lab(json!({"nodes": nodes, "taints": [taint(key, "worker")]}));
    for (toleration, expected) in [
        (
            taint("k8s.dask.org/dedicated", "worker"),
            Some("it tolerates k8s.dask.org/dedicated, the other spelling of Dask's key"),
        ),
        (taint(key, "workers"), Some(r#"it tolerates the value "workers", not "worker""#)),
        (
            json!({"key": key, "value": "worker", "effect": "NoExecute"}),
            Some("it tolerates the effect NoExecute, not NoSchedule"),
        ),
        (
            taint("k8s.dask.org_dedicatde", "worker"),
            Some("it tolerates k8s.dask.org_dedicatde, which is spelled differently"),
        ),
        (taint("hub.jupyter.org_dedicated", "worker"), None),
    ] {
        let explained = explain(&index, tolerating("team-b", toleration));
        assert_eq!(explained.reservations[0].kept_off_by[0].near_miss.as_deref(), expected);
    }
}

#[test]
fn it_names_other_peoples_taints_and_a_window_that_has_not_begun() {
    let mut index = lab(json!({"startTime": in_hours(1)}));
    index.set_node(
        "n1",
        Some(node("n1", json!({"spec": {"taints": [taint("nvidia.com/gpu", "yes")]}}))),
    );
    let explained = explain(&index, pod("team-a", json!({})));
    let fit = &explained.reservations[0];
    assert_eq!(fit.reasons[1], "it starts 2027-01-11 10:00 UTC");
    let [other] = &fit.kept_off_by[..] else { panic!("{fit:?}") };
    assert_eq!(
        (other.taint.as_str(), other.ours, other.nodes),
        ("nvidia.com/gpu=yes:NoSchedule", false, 1)
    );
}
