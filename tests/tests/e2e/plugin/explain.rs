//! `explain`.

use reserve_tests::{
    json,
    objects::{deployment, node, pod},
};

use super::*;

#[test]
fn a_pod_or_a_template_is_told_which_rule_admits_it_or_what_it_lacks() {
    let site = Site::of([node("n1").taint("theirs=1:NoSchedule"), node("n2")]);
    site.ok("taint r --nodes n1,n2 -n spark --for spark-executor");
    site.create(pod("spark", "driver").label("spark-role", "driver"));
    let fit = &site.report("explain spark/driver", 0)["pods"][0]["reservations"][0];
    assert_eq!(fit["admitted"], false);
    assert!(text(&fit["reasons"][0]).contains("spark-role=executor"));

    let workload = deployment(pod("spark", "executors").label("spark-role", "executor"), 1);
    let file = site.sandbox().write("workload.yaml", serde_saphyr::to_string(&workload).unwrap());
    let explained = &site.report(&format!("explain -f {}", file.display()), 0)["pods"][0];
    let fit = &explained["reservations"][0];
    assert_eq!((&fit["admitted"], &fit["rule"]), (&json!(true), &json!(1)));
    assert!(text(&explained["adds"][0]).contains("nodereserve.dev/reserved"));
    let theirs =
        json!([{"taint": "theirs=1:NoSchedule", "nodes": 1, "ours": false, "nearMiss": null}]);
    assert_eq!(fit["keptOffBy"], theirs);

    let stranger = Value::from(pod("team-b", "web").on("n2")).to_string();
    let file = site.sandbox().write("stranger.json", stranger);
    let denial = &site.report(&format!("explain -f {}", file.display()), 0)["pods"][0]["denial"];
    assert!(text(denial).contains("does not admit"));
    site.refuses("explain driver", &["no pod driver", "-n"]);
}

#[test]
fn the_other_spelling_of_dasks_key_is_named_as_a_near_miss() {
    let site = Site::of([node("n1")
        .label("pool", "dask")
        .taint("k8s.dask.org_dedicated=worker:NoSchedule")]);
    site.ok("taint dask -l pool=dask -n hub --for dask-worker");
    let toleration =
        json!({"key": "k8s.dask.org/dedicated", "value": "worker", "effect": "NoSchedule"});
    for namespace in ["hub", "team-b"] {
        site.create(
            pod(namespace, "worker")
                .label("dask.org/component", "worker")
                .tolerate(toleration.clone()),
        );
    }
    let obstacles = |namespace| {
        site.report(&format!("explain worker -n {namespace}"), 0)["pods"][0]["reservations"][0]["keptOffBy"].take()
    };
    assert_eq!(obstacles("hub"), json!([]));
    assert!(text(&obstacles("team-b")[0]["nearMiss"]).contains("k8s.dask.org/dedicated"));
    site.ok("explain team-b/worker").says("other spelling");
}
