//! A JupyterHub has an autoscaled pool for Dask workers.

use crate::stage::Stage;
use reserve_tests::{Value, json, objects::*};

pub fn play(stage: &Stage) {
    stage.act("dask: Follow an autoscaled Dask pool");
    stage.namespace("hub");
    stage.say("The pool is at zero nodes. Terraform gives its nodes a label, and a taint spelled with '_'.");
    stage.run(
        "reserve taint dask -l k8s.dask.org/node-purpose=worker -n hub --for dask-worker\n    --taint k8s.dask.org_dedicated=worker:NoSchedule --placement require",
        0,
    );
    let other_spelling =
        json!({"key": "k8s.dask.org/dedicated", "value": "worker", "effect": "NoSchedule"});
    let worker = |name: &str| {
        Value::from(
            pod("hub", name).label("dask.org/component", "worker").tolerate(other_spelling.clone()),
        )
    };
    stage.until_admitted(&worker("trial"), "k8s.dask.org_dedicated");

    stage.say("Workers that tolerate only the other spelling are created, and the pool grows.");
    stage.create(pod("hub", "dask-scheduler").label("dask.org/component", "scheduler"));
    (1..=2).for_each(|index| _ = stage.create(worker(&format!("dask-worker-{index}"))));
    for name in ["pool-a", "pool-b"] {
        stage.add_node(
            node(name)
                .label("k8s.dask.org/node-purpose", "worker")
                .taint("k8s.dask.org_dedicated=worker:NoSchedule"),
        );
    }
    (1..=2).for_each(|index| _ = stage.running("hub", &format!("dask-worker-{index}")));
    stage.placements("hub");

    stage.say("A hand-made worker lacks Dask's label, and stays Pending. Why?");
    let selector = json!({"nodeSelector": {"k8s.dask.org/node-purpose": "worker"}});
    stage.create(pod("hub", "my-worker").tolerate(other_spelling.clone()).spec(selector));
    stage.run("reserve explain my-worker -n hub", 0);
    stage.delete("pod", "hub/my-worker");
}
