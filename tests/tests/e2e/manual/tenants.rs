//! The tutorial, and the pages on booking for oneself.

use super::*;
use reserve_tests::{eventually, tutorial};
use std::path::Path;

/// The page's commands, after one that sets `variable`.
fn commands_with(variable: &str, path: &Path, page: &str) -> Vec<(String, i32)> {
    [vec![(format!("export {variable}='{}'", path.display()), 0)], commands(page)].concat()
}

#[test]
fn the_tutorial_leads_to_a_granted_booking_a_drained_node_and_a_report() {
    let cluster = Cluster::shared();
    let _webhook = booking_site(&cluster, &[]);
    let tenant = tutorial::prepare(&cluster);
    let output = transcript(&cluster, &commands_with("TENANT", &tenant, "tutorial.md"), &[]);
    assert!(output.contains("is granted") && output.contains("GPU HOURS"), "{output}");
    assert_eq!(cluster.list("pods", "thesis").len(), 2);
}

#[test]
fn the_tenants_page_needs_no_more_than_a_tenants_roles() {
    let cluster = Cluster::shared();
    let _webhook = booking_site(&cluster, &[]);
    let tenant = tutorial::add_tenant(&cluster, "course-ml", "lecturer");
    let limits = "--max-gpus 8 --max-gpu-hours 400 --approval over-limit";
    cluster
        .reserve(&format!("offer a100 -l nvidia.com/gpu.product=A100 -n 'course-*' {limits}"))
        .expect(0);
    cluster.create(pod("course-ml", "my-pod").gpus(8));
    let output = transcript(&cluster, &commands_with("KUBECONFIG", &tenant, "tenants.md"), &[]);
    assert!(output.contains("is granted") && output.contains("is cancelled"), "{output}");
}

#[test]
fn the_page_on_offering_offers_a_pool_and_approves_a_booking() {
    let cluster = Cluster::shared();
    let _webhook = booking_site(&cluster, &["course-ml"]);
    let start = jiff::Timestamp::now() + jiff::SignedDuration::from_hours(48);
    let spec = json!({"policy": "a100", "gpus": 16, "startTime": start, "endTime": start + jiff::SignedDuration::from_hours(2)});
    let metadata = json!({"namespace": "course-ml", "name": "exam"});
    cluster.create(json!({"apiVersion": "nodereserve.dev/v1", "kind": "Booking", "metadata": metadata, "spec": spec}));
    let mut blocks = blocks("offering.md", "sh").into_iter().map(|block| commands_in(&block));
    transcript(&cluster, &blocks.next().unwrap(), &[]);
    eventually("the booking to wait", || cluster.reserve("approve").mentions("course-ml/exam"));
    let output = transcript(&cluster, &blocks.flatten().collect::<Vec<_>>(), &[]);
    assert!(output.contains("approved it"), "{output}");
}
