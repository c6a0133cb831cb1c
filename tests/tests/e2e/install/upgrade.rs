//! From the chart and the image of the last release to these, on a real node.

use reserve_tests::{
    Value, eventually, json,
    objects::{self, condition},
    product,
    real_node::{self, RealNode, Release},
};

use super::{
    installation::Installation,
    traffic::{self, RESERVED, Traffic},
};

const GPU_NODES: [&str; 3] = ["gpu-1", "gpu-2", "gpu-3"];
const WITH_A_NEW_FLAG: &str = "taint later --nodes wrk-2 -n class --start +2d --avoid 1d";

#[test]
fn an_upgrade_from_the_last_release_refuses_no_pod_and_moves_no_node() {
    let name =
        "install::upgrade::an_upgrade_from_the_last_release_refuses_no_pod_and_moves_no_node";
    real_node::run_with_released_image(name, |node, released| {
        let webhook = Installation(node);
        node.helm(&format!(
            "install nodereserve '{}' --namespace nodereserve --create-namespace --wait \
             --set timeoutSeconds=10 --set image.tag=released --set scheduledDrain.enabled=true",
            released.chart.display()
        ))
        .expect(0);
        webhook.await_replicas(2, &[]);
        webhook.leader();
        use_the_release(node, released);
        node.reserve(WITH_A_NEW_FLAG).expect(1).says("schema revision 2");
        let before = nodes_and_members(node);
        let reserved =
            node.get("nres", "class")["status"]["usage"]["gpuSeconds"]["reserved"].as_f64();

        upgrade(node, &webhook);
        eventually("the new leader to have counted, and to have made its promise", || {
            let class = node.get("nres", "class");
            class["status"]["ledger"].is_object() && condition(&class, "Available").is_some()
        });
        assert_eq!(nodes_and_members(node), before);
        let rows = eventually("the ledger", || {
            let usage = node.reserve("usage class --by day -o json");
            (usage.code == 0).then(|| usage.json()["rows"].take())
        });
        assert!(rows[0]["day"].is_null(), "{rows}");
        assert!(
            rows[0]["gpuHours"]["reserved"].as_f64().map(|it| it * 3600.0) > reserved,
            "{rows}"
        );

        the_released_plugin_still_works(node, released);
        node.reserve(WITH_A_NEW_FLAG).expect(0);
        node.reserve("offer pool -l pool=gpu -n class").expect(1).says("bookings.enabled");
        node.reserve("doctor").expect(0);
    });
}

/// Reservations by name, by amount and by timetable, made with the released plugin.
fn use_the_release(node: &RealNode, released: &Release) {
    traffic::reserve_a_node(node);
    traffic::add_node(node, "wrk-2");
    node.namespace("class");
    for name in GPU_NODES {
        let no_system = json!({"metadata": {"labels": {"kubernetes.io/os": null}}});
        node.create(objects::node(name).gpus(4).label("pool", "gpu").with(no_system));
    }
    for line in [
        "taint class -l pool=gpu --gpus 4 --replace-failed -n class --duration 1d --lend lab",
        "taint weekly --nodes gpu-3 -n class --every 'Tue 14:00-16:00 UTC' --start +2d --lead 1h",
        "drain weekly --at start --yes",
    ] {
        released.reserve(node, line).expect(0);
    }
    eventually("usage to be counted", || {
        node.get("nres", "class")["status"]["usage"]["gpus"]["reserved"].as_f64() == Some(4.0)
    });
}

fn nodes_and_members(node: &RealNode) -> Value {
    let version = |name| node.get("node", name)["metadata"]["resourceVersion"].take();
    let members = node.get("nres", "class")["status"]["members"].take();
    json!([GPU_NODES.map(version), version(RESERVED), members])
}

fn upgrade(node: &RealNode, webhook: &Installation) {
    let traffic = Traffic::start(node);
    let schema = traffic.phase("apply the CRDs", || {
        let crds = product::workspace().join("manifests/chart/crds");
        webhook.kubectl(&format!("apply --server-side --force-conflicts -f '{}'", crds.display()));
        node.reserve(WITH_A_NEW_FLAG).expect(1).says("the webhook is older");
    });
    let chart = traffic.phase("upgrade the chart", || {
        let old = webhook.names();
        node.helm(
            "upgrade nodereserve manifests/chart --namespace nodereserve \
             --reset-then-reuse-values --wait --set image.tag=",
        )
        .expect(0);
        webhook.await_replicas(2, &old);
    });
    drop(traffic);
    println!("\n{}", traffic::table(&[&schema, &chart]));
    schema.assert_flawless();
    chart.assert_flawless();
}

fn the_released_plugin_still_works(node: &RealNode, released: &Release) {
    let works = |line: &str| released.reserve(node, line).expect(0);
    works("status").says("class").says("weekly").never_says("nreadable");
    works("calendar").says("weekly");
    works("usage").says("class");
    works("export").says("name: weekly");
    works("doctor");
    works("taint class --extend 1h");
    works("drain weekly --at start --force --yes");
    assert_eq!(works("sync -o json").json()["nodes"], json!([]));

    works("cordon repair --nodes wrk-2");
    works("blockers repair");
    works("handover repair").says("wrk-2");
    works("release repair");
    assert_eq!(node.get("node", "wrk-2")["spec"], json!({}));

    works("release class");
    eventually("its hours to stay in the ledger", || {
        let usage = node.reserve("usage class --by reservation -o json");
        usage.code == 0 && usage.json()["rows"][0]["gpuHours"]["reserved"].as_f64() > Some(0.0)
    });
}
