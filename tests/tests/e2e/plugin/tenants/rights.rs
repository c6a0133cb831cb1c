//! What a tenant cannot do, and who may let tenants cause evictions.

use super::*;

#[test]
fn a_tenant_can_neither_approve_itself_nor_touch_anothers_booking() {
    let campus = Campus::offering("--approval always");
    campus.book("run --gpus 4 --duration 2h").expect(3);
    let ada = campus.api_of(ADA);
    campus.by(ADA, "approve ml/run").expect(1).says("bookingdecisions");
    campus.by(ADA, "offer pool --approval never").expect(1);
    let status = ada.path("booking", "ml/run") + "/status";
    ada.request("PATCH", &status, Some(&json!({"status": {"reservation": "x"}})))
        .refused(403, "forbidden");
    let mut greedy = booking("ml/greedy", 4, tuesday(), 1);
    greedy["spec"]["drain"] = json!({"force": true});
    greedy["metadata"]["annotations"] = json!({"nodereserve.dev/approved-by": "approver"});
    ada.try_create(greedy);
    let moved = json!({"spec": {"policy": "other"}});
    ada.request("PATCH", &ada.path("booking", "ml/run"), Some(&moved))
        .refused(422, "cannot be changed");

    campus.by(BEN, "cancel ml/run").expect(1).says("may not get bookings");
    campus.by(BEN, "book run -n ml --extend 1h").expect(1).says("may not get bookings");
    campus
        .by(BEN, "book other -n ml --gpus 4 --duration 1h")
        .expect(1)
        .says("may not get bookings");
    campus.is_answered("ml/run", "NeedsApproval");
    assert_eq!(campus.specs_of("nres"), [] as [Value; 0]);

    campus.by(APPROVER, "approve ml/run").expect(0);
    let mut forged = campus.list("bookingdecisions", "").remove(0);
    forged["metadata"] = json!({"name": "forged"});
    forged["apiVersion"] = "nodereserve.dev/v1".into();
    forged["kind"] = "BookingDecision".into();
    forged["spec"]["by"] = "dean".into();
    eventually("the policy", || {
        campus.api_of(APPROVER).dry_run(forged.clone()).message().contains("your own user name")
    });
}

#[test]
fn a_booking_evicts_only_under_a_drain_whose_author_may_evict() {
    let campus = Campus::offering("");
    let quick = json!({"terminationGracePeriodSeconds": 1});
    campus.run(
        ["g1", "g2", "g3", "g4"].map(|name| managed("guests", name).on(name).spec(quick.clone())),
    );
    campus.book("gentle --gpus 4 --duration 1h").expect(0);
    campus.reaches(&campus.reservation_of("ml/gentle"), "Ready", "NodesHeld");

    let rule =
        json!({"apiGroups": ["nodereserve.dev"], "resources": ["bookingpolicies"], "verbs": ["*"]});
    campus.grant("clerk", json!([rule]));
    let clerk = campus.api_of("clerk");
    let path = clerk.path("bookingpolicy", "pool") + "?dryRun=All";
    let drain = json!({"spec": {"template": {"drain": {}}}});
    eventually("the policy", || {
        clerk.request("PATCH", &path, Some(&drain)).message().contains("pods/eviction")
    });

    campus
        .by(OPERATOR, "offer pool --lead 2s --drain --notice 1s")
        .expect(0)
        .says("Tenants can have");
    clerk
        .request("PATCH", &path, Some(&json!({"spec": {"namespaces": ["*"]}})))
        .refused(403, "pods/eviction");
    campus.api_of(ADA).create(booking("ml/backdated", 4, in_seconds(-600), 1));
    campus.is_answered("ml/backdated", "Invalid");
    campus.book("firm --gpus 4 --duration 1h").expect(0);
    let cleared = campus.members_of("ml/firm").remove(0);
    eventually("the eviction", || !campus.pods("guests").contains(&cleared));
    assert_eq!(campus.pods("guests").len(), 3);
    assert!(campus.spec(&campus.reservation_of("ml/gentle"))["drain"].is_null());

    campus.by(OPERATOR, "offer pool --drain=false").expect(0).says("lose their drain");
    let firm = campus.reservation_of("ml/firm");
    eventually("the drain to go", || campus.spec(&firm)["drain"].is_null());
}
