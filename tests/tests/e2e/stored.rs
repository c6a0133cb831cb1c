//! What earlier releases stored still opens whole.

use reserve_model::reservation::{Reservation, crd, lease::Lease};
use reserve_tests::{
    Cluster, Outcome, Value, json,
    objects::{merge, node},
};

/// Stores the samples, checks that they read whole and that no node needs a change, and gives what `release --all` says.
fn open_and_release(cluster: &Cluster, nodes: &[Value], reservations: &str) -> Outcome {
    cluster.apply(crd::definition());
    nodes.iter().for_each(|node| _ = cluster.create(node.clone()));
    for sample in serde_json::from_str::<Vec<Value>>(reservations).unwrap() {
        cluster.create(sample.clone());
        let name = sample["metadata"]["name"].as_str().unwrap();
        cluster.patch_status("nres", name, sample["status"].clone());
        let read: Reservation = serde_json::from_value(cluster.get("nres", name)).unwrap();
        assert_eq!(
            (json!(read.spec.unwrap()), json!(read.status)),
            (sample["spec"].clone(), sample["status"].clone())
        );
    }
    assert_eq!(cluster.reserve("sync -o json").expect(0).json()["nodes"], json!([]));
    cluster.reserve("release --all").expect(0)
}

#[test]
fn the_first_formats_of_reservations_and_records_are_read_and_released() {
    let cluster = Cluster::shared();
    let node = serde_json::from_str(include_str!("../../stored/node-1.json")).unwrap();
    open_and_release(&cluster, &[node], include_str!("../../stored/reservations-1.json"))
        .says("0a1b2c3d-1111-2222-3333-444455556666");
    let node = cluster.get("node", "n1");
    assert_eq!(
        node["spec"]["taints"],
        json!([{"key": "pool", "value": "spark", "effect": "NoSchedule"}])
    );
    assert_eq!(
        (&node["metadata"]["labels"], &node["metadata"]["annotations"]),
        (&json!({"pool": "spark"}), &Value::Null)
    );
}

#[test]
fn the_second_revision_and_a_record_with_a_time_are_read_and_released() {
    let cluster = Cluster::shared();
    let mut nodes =
        ["n2", "n3", "n4"].map(|name| Value::from(node(name).gpus(4).label("pool", "a100")));
    merge(
        &mut nodes[0],
        serde_json::from_str(include_str!("../../stored/node-1-since.json")).unwrap(),
    );
    open_and_release(&cluster, &nodes, include_str!("../../stored/reservations-2.json"))
        .says("12 (38%)");
    let node = cluster.get("node", "n2");
    assert!(
        node["spec"]["taints"].is_null() && node["metadata"]["annotations"].is_null(),
        "{node}"
    );
}

#[test]
fn the_third_revision_is_read_and_released() {
    let cluster = Cluster::shared();
    let in_the_rack = |name| {
        let labelled = node(name).label("pool", "a100").label("nvidia.com/gpu.product", "A100");
        Value::from(labelled.label("rack", "r1").gpus(4))
    };
    let samples = include_str!("../../stored/reservations-3.json");
    open_and_release(&cluster, &["n5", "n6"].map(in_the_rack), samples)
        .says("deleted reservation nights");
}

#[test]
fn the_ledgers_days_in_a_status_and_its_note_on_the_lease_are_read() {
    let samples = include_str!("../../stored/reservations-3-ledger.json");
    open_and_release(&Cluster::shared(), &[node("n5").gpus(8).into()], samples)
        .says("deleted reservation counted");

    let stored: Value =
        serde_json::from_str(include_str!("../../stored/ledger-note-1.json")).unwrap();
    let note = stored["metadata"]["annotations"]["nodereserve.dev/ledger"].as_str().unwrap();
    let lease: Lease = serde_json::from_value(stored.clone()).unwrap();
    assert_eq!(json!(lease.ledger()), serde_json::from_str::<Value>(note).unwrap());
}
