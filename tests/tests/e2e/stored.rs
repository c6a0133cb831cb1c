//! What earlier releases stored still opens whole.

use reserve_model::reservation::{Reservation, schema};
use reserve_tests::{Cluster, Value, json};

#[test]
fn the_first_formats_of_reservations_and_records_are_read_and_released() {
    let cluster = Cluster::shared();
    cluster.apply(schema::crd());
    cluster
        .create(serde_json::from_str::<Value>(include_str!("../../stored/node-1.json")).unwrap());
    for sample in
        serde_json::from_str::<Vec<Value>>(include_str!("../../stored/reservations-1.json"))
            .unwrap()
    {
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
    cluster.reserve("release --all").expect(0).says("0a1b2c3d-1111-2222-3333-444455556666");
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
