//! What an admitted pod gets.

use super::*;

fn placed(placement: &str) -> Value {
    json!({"admit": [{"namespaces": ["team-a"], "placement": placement}]})
}

fn on(node: &str, extra: Value) -> Value {
    merged(json!({"nodes": {"names": [node]}}), extra)
}

#[test]
fn each_placement_gives_the_toleration_and_its_own_affinity() {
    let ours =
        json!({"matchExpressions": [{"key": "held.nodereserve.dev/lab", "operator": "Exists"}]});
    let preferred = json!({"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 100, "preference": ours}]}});
    for (spec, affinity, reaches) in [
        (placed("Allow"), json!(null), vec!["n1", "n2", "n3", "open"]),
        (json!({}), preferred, vec!["n1", "n2", "n3", "open"]),
        (placed("Require"), requiring(json!([ours])), vec!["n1"]),
    ] {
        let created = lab(spec).create(pod("team-a", json!({})));
        assert_eq!(created.tolerated(), [RESERVED]);
        assert_eq!((&created.raw["spec"]["affinity"], created.reaches), (&affinity, reaches));
        assert_eq!(created.verdict.denial(), None);
    }
}

#[test]
fn a_pool_is_required_by_its_selector_which_an_autoscaler_knows() {
    let nodes = json!({"nodes": {"names": null, "selector": {"matchLabels": {"pool": "n2"}}}});
    let created = lab(merged(nodes, placed("Require"))).create(pod("team-a", json!({})));
    let term = json!({"matchExpressions": [{"key": "pool", "operator": "In", "values": ["n2"]}]});
    assert_eq!(created.raw["spec"]["affinity"], requiring(json!([term])));
}

#[test]
fn the_first_rule_of_which_every_field_matches_wins() {
    let narrow = json!({
        "namespaces": ["team-*"], "workloads": ["spark-executor"], "serviceAccountNames": ["spark"],
        "podSelector": {"matchLabels": {"size": "l"}}, "placement": "Require",
    });
    let index = lab(json!({"admit": [narrow, {"namespaces": ["team-a"], "placement": "Allow"}]}));
    let labels = |labels: Value| json!({"metadata": {"labels": labels}});
    let executor = merged(
        pod("team-a", json!({"serviceAccountName": "spark"})),
        labels(json!({"spark-role": "executor", "size": "l"})),
    );
    assert_eq!(index.create(executor.clone()).reaches, ["n1"]);
    for miss in [
        labels(json!({"spark-role": "driver"})),
        labels(json!({"size": "s"})),
        json!({"spec": {"serviceAccountName": null}}),
    ] {
        assert_eq!(index.create(merged(executor.clone(), miss)).reaches, NODES);
    }
    assert!(
        index.create(merged(executor, json!({"metadata": {"namespace": "teams"}}))).is_untouched()
    );
}

#[test]
fn a_namespace_is_asked_for_only_when_a_selector_needs_it_and_matches_nothing_until_then() {
    assert!(!lab(json!({})).lacks_namespace("new"));
    let mut index = lab(
        json!({"admit": [{"namespaceSelector": {"matchExpressions": [{"key": "banned", "operator": "DoesNotExist"}]}}]}),
    );
    assert!(index.lacks_namespace("new") && !index.lacks_namespace("kube-system"));
    assert!(index.create(pod("new", json!({}))).is_untouched());
    index.set_namespace("new", Some(read(json!({"metadata": {"name": "new"}}))));
    assert!(!index.lacks_namespace("new"));
    assert_eq!(index.create(pod("new", json!({}))).tolerated(), [RESERVED]);
}

#[test]
fn only_missing_tolerations_are_added_in_both_of_dasks_spellings() {
    let keys = ["k8s.dask.org/dedicated", "k8s.dask.org_dedicated"];
    for key in keys {
        let index = lab(json!({"taints": [taint(key, "worker")]}));
        assert_eq!(index.create(tolerating("team-a", taint(keys[0], "worker"))).tolerated(), keys);
        assert_eq!(index.create(pod("team-a", json!({}))).tolerated().len(), 2);
        assert_eq!(index.create(tolerating("team-a", anything())).tolerated(), [""]);
    }
}

#[test]
fn placements_are_ored_and_then_anded_with_steering_into_each_term_that_is_not_empty() {
    let index = index([
        dedicated("one", placed("Require")),
        dedicated("two", on("n2", placed("Require"))),
        dedicated("three", on("n3", json!({"admit": [{"namespaces": ["guests"]}]}))),
    ]);
    let pools = |pools: &[&str]| json!({"matchExpressions": [{"key": "pool", "operator": "In", "values": pools}]});
    let field =
        json!({"matchFields": [{"key": "metadata.name", "operator": "In", "values": ["n2"]}]});
    for (affinity, reaches) in [
        (json!(null), vec!["n1", "n2"]),
        (requiring(json!([pools(&["n1", "n3"]), pools(&["open"])])), vec!["n1"]),
        (requiring(json!([{}, field])), vec!["n2"]),
        (requiring(json!([{}])), vec![]),
    ] {
        let created =
            index.create(pod("team-a", json!({"tolerations": [anything()], "affinity": affinity})));
        assert_eq!((created.verdict.denial(), created.reaches), (None, reaches));
    }
}

#[test]
fn a_pod_with_a_node_name_gets_no_affinity_and_an_update_gets_nothing() {
    let index = lab(placed("Require"));
    let created = index.create(pod("team-a", json!({"nodeName": "n1"})));
    assert_eq!(created.tolerated(), [RESERVED]);
    assert!(created.pod.spec.affinity.is_none() && created.verdict.denied.is_empty());
    let bare = read(pod("team-a", json!({})));
    assert!(
        index
            .mutate(&PodRequest { old: Some(&bare), ..request(&bare, "ada") })
            .patch(&bare)
            .is_empty()
    );
}

#[test]
fn a_closed_reservation_over_a_dedicated_one_admits_nobody() {
    for with in ["Cordon", "Taint"] {
        let index =
            index([dedicated("lab", json!({})), closed("repair", json!({"closeWith": with}))]);
        for raw in [pod("team-a", json!({})), tolerating("team-a", anything())] {
            assert_eq!(index.create(raw).reaches, ["n2", "n3", "open"]);
        }
        let denial =
            index.create(pod("team-a", json!({"nodeName": "n1"}))).verdict.denial().unwrap();
        assert!(
            denial.contains("reservation repair") && denial.contains("closed to new pods"),
            "{denial}"
        );
    }
}

#[test]
fn outside_its_window_a_reservation_tolerates_and_steers_but_neither_places_nor_denies() {
    let early = lab(merged(placed("Require"), json!({"startTime": in_hours(1)})));
    let mut overdue = lab(json!({}));
    overdue.set_reservations(cluster_with([dedicated(
        "lab",
        merged(placed("Require"), json!({"endTime": now()})),
    )]));
    let exact = || tolerating("team-b", taint(RESERVED, "lab"));
    for index in [&early, &overdue] {
        let admitted = index.create(pod("team-a", json!({})));
        assert!(admitted.tolerated() == [RESERVED] && admitted.pod.spec.affinity.is_none());
        let stranger = index.create(exact());
        assert_eq!((stranger.verdict.denial(), stranger.steered), (None, vec!["lab".into()]));
        assert!(index.create(pod("team-b", json!({"nodeName": "n1"}))).is_untouched());
    }
    overdue.set_node("n1", Some(node("n1", json!({}))));
    assert!(
        overdue.create(pod("team-a", json!({}))).is_untouched()
            && overdue.create(exact()).is_untouched()
    );
}

#[test]
fn while_a_node_keeps_an_earlier_taint_both_taints_count() {
    let mut index = lab(json!({}));
    index.set_reservations(cluster_with([dedicated(
        "lab",
        json!({"taints": [taint("new", "yes")]}),
    )]));
    assert_eq!(index.create(pod("team-a", json!({}))).tolerated(), ["new", RESERVED]);
    let stranger = index.create(tolerating("team-b", taint(RESERVED, "lab")));
    assert_eq!(ways(&stranger.verdict), [WayIn::Toleration(Taint::reserved("lab"))]);
}

#[test]
fn only_a_waiting_pod_gets_missed_tolerations_and_none_that_open_other_nodes() {
    let missed = |index: &Index, raw| match index.lack(&read(raw), now()) {
        None => Some(0),
        Some(Lack::Tolerations(all)) => Some(all.len()),
        Some(_) => None,
    };
    let alone = lab(json!({}));
    let waiting = pod("team-a", json!({}));
    assert_eq!(missed(&alone, waiting.clone()), Some(1));
    for other in [
        json!({"metadata": {"namespace": "team-b"}}),
        json!({"metadata": {"deletionTimestamp": now()}}),
        json!({"spec": {"nodeName": "open"}}),
        json!({"spec": {"tolerations": [anything()]}}),
    ] {
        assert_eq!(missed(&alone, merged(waiting.clone(), other)), Some(0));
    }
    let shared = json!({"taints": [taint("shared", "yes")]});
    let theirs = on("n2", merged(shared.clone(), json!({"admit": [{"namespaces": ["guests"]}]})));
    assert_eq!(
        missed(&index([dedicated("lab", shared), dedicated("theirs", theirs)]), waiting),
        None
    );
}

#[test]
fn a_pod_that_kueue_will_pin_gets_its_toleration_and_no_placement() {
    let index = lab(json!({"admit": [{"namespaces": ["team-a"], "placement": "Require"}]}));
    let added = |gate: &str| {
        let pod: Pod = read(pod("team-a", json!({"schedulingGates": [{"name": gate}]})));
        let mutation = index.mutate(&PodRequest { pod: &pod, old: None, user: "", now: now() });
        (mutation.tolerations.len(), mutation.required.len())
    };
    assert_eq!(added("kueue.x-k8s.io/topology"), (1, 0));
    assert_eq!(added("kueue.x-k8s.io/admission"), (1, 1));
}
