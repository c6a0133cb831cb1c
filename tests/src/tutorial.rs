//! The cluster that docs/tutorial.md begins with, for the demo and for that page's test.

use crate::{
    Cluster, eventually, json,
    objects::{node, pod},
};
use std::path::PathBuf;

/// Adds three GPU nodes that students fill, and the namespace `my-course`. Gives its lecturer's kubeconfig.
pub fn prepare(cluster: &Cluster) -> PathBuf {
    for index in 1..=3 {
        let name = format!("t4-{index}");
        cluster.add_node(
            node(&name).gpus(4).label("gpu", "t4").label("nvidia.com/gpu.product", "Tesla-T4"),
        );
        let quick = json!({"terminationGracePeriodSeconds": 2});
        cluster.create(pod("thesis", &format!("experiment-{index}")).gpus(1).on(&name).spec(quick));
        cluster.running("thesis", &format!("experiment-{index}"));
    }
    add_tenant(cluster, "my-course", "lecturer")
}

/// A service account with only `edit` in its namespace and the tenant's role. Gives its kubeconfig,
/// whose context has that namespace.
pub fn add_tenant(cluster: &Cluster, namespace: &str, name: &str) -> PathBuf {
    cluster.namespace(namespace);
    let account = format!("--serviceaccount {namespace}:{name}");
    for line in [
        format!("create serviceaccount {name} -n {namespace}"),
        format!("create rolebinding {name} -n {namespace} --clusterrole edit {account}"),
        format!(
            "create clusterrolebinding {namespace}-{name} --clusterrole nodereserve-tenant {account}"
        ),
    ] {
        cluster.kubectl(&line).expect(0);
    }
    let path = cluster.kubeconfig_of(namespace, name);
    let as_them = |line: &str| cluster.kubectl(&format!("{line} --kubeconfig {}", path.display()));
    as_them(&format!("config set-context --current --namespace {namespace}")).expect(0);
    for right in ["create bookings.nodereserve.dev", "list nodes"] {
        eventually(right, || as_them(&format!("auth can-i {right}")).code == 0);
    }
    path
}
