//! Pods made by the real Spark and Dask clients.

use reserve_tests::clients::{self, Mode};

use super::*;

#[test]
fn executors_and_workers_land_on_reserved_nodes_and_drivers_and_schedulers_do_not() {
    if !clients::available() {
        return;
    }
    // Of its own, since Dask's objects keep finalizers that only its operator removes.
    let cluster = Cluster::start();
    let site = Site::on(&cluster, &["spark", "dask"]);
    let workers = |name: &str, preset: &str, taint: Value| {
        let admit = json!([{"namespaces": [name], "workloads": [preset]}]);
        dedicated(name, json!({"nodes": named(&[name]), "taints": [taint], "admit": admit}))
    };
    site.hold([
        workers("spark", "spark-executor", taint("piezoRestriction", "executors")),
        workers("dask", "dask-worker", taint("k8s.dask.org_dedicated", "worker")),
    ]);
    let run_on = |label: &str, count: usize, node: &str| {
        let scope = format!("?labelSelector={label}&fieldSelector=status.phase=Running");
        let pods = eventually(label, || {
            Some(site.list("pods", &scope)).filter(|pods| pods.len() == count)
        });
        for pod in pods {
            assert_eq!(pod["spec"]["nodeName"], node, "{label}");
            assert_eq!(tolerated(&pod).is_empty(), node == "open", "{label}");
        }
    };
    for (mode, label, count, node) in [
        (Mode::Client, "spark-role=executor", 2, "spark"),
        (Mode::Cluster, "spark-role=driver", 1, "open"),
    ] {
        let _spark = clients::spark_submit(&site, "spark", mode, 2);
        run_on(label, count, node);
    }
    let _operator = clients::dask_operator(&site);
    site.create(clients::dask_cluster("dask", "demo", 3));
    run_on("dask.org/component=scheduler", 1, "open");
    run_on("dask.org/component=worker", 3, "dask");
}
