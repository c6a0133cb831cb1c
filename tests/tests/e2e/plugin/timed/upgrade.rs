//! Schema revision 2 over revision 1.

use super::*;

#[test]
fn an_upgrade_changes_no_node_and_new_flags_wait_for_it() {
    let site = Site::on(Box::new(Cluster::start()), [node("n2"), node("n3")]);
    site.apply(
        serde_saphyr::from_str::<Value>(include_str!("../../../../stored/crd-1.yaml")).unwrap(),
    );
    site.create(
        serde_json::from_str::<Value>(include_str!("../../../../stored/node-1.json")).unwrap(),
    );
    let samples: Vec<Value> =
        serde_json::from_str(include_str!("../../../../stored/reservations-1.json")).unwrap();
    samples.into_iter().for_each(|sample| _ = site.create(sample));
    site.ok("sync");
    site.run([lingering("p", "n2")]);
    let (lead, upgrade) = (
        "taint class --nodes n3 -n class --start +1d --lead 1h --accept-risk NoController",
        "apply --server-side --force-conflicts -f",
    );
    site.refuses(lead, &["schema revision 1", upgrade]);
    site.refuses("drain move --at now --yes", &["schema revision 1", upgrade]);

    let (before, crds) =
        (site.versions(), reserve_tests::product::workspace().join("manifests/chart/crds/"));
    site.kubectl(&format!("{upgrade} {}", crds.display())).expect(0);
    site.refuses("drain move --at now --yes", &["needs the webhook's controller"]);
    // A leader of the first revision says nothing of itself.
    let spec = json!({"holderIdentity": "first", "leaseDurationSeconds": 600, "renewTime": format!("{:.6}", Timestamp::now())});
    site.create(json!({"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": {"namespace": "nodereserve", "name": "reserve-controller"}, "spec": spec}));
    site.refuses(lead, &["the webhook is older", "helm upgrade"]);

    let site = Controlled::start(site, Webhook::options().scheduled_drain());
    for name in ["move", "spark"] {
        site.reaches(name, "Active", "InForce");
    }
    site.reaches("move", "Vacated", "Occupied");
    assert_eq!(site.versions(), before);
    assert_eq!((site.evicted_at("guests/p"), site.events("p", "MustLeave").len()), (None, 0));
    site.ok("status").never_says("overdue");
    site.ok(lead);
}
