//! `export --all`, a restore in any order, and the frozen samples.

use super::*;

const KINDS: [&str; 5] =
    ["BookingPolicy", "Booking", "BookingDecision", "NodeReservation", "UsageRecord"];

impl Campus {
    /// By Booking, its answer and its nodes.
    fn outcomes(&self) -> Vec<(String, String, Value)> {
        let outcome = |booking: &Value| {
            let path = format!("ml/{}", text(&booking["metadata"]["name"]));
            let reservation = booking["status"]["reservation"]
                .as_str()
                .and_then(|name| self.try_get("nres", name));
            let members = reservation.map(|mut it| it["status"]["members"].take());
            (path.clone(), self.answer(&path).0, members.unwrap_or_default())
        };
        self.list("bookings", "").iter().map(outcome).collect()
    }

    fn lose_everything(&mut self) {
        self.0.webhook.kill();
        self.kubectl(&format!("delete {} --all -A", KINDS.join(","))).expect(0);
        self.0.webhook.restart();
    }
}

#[test]
fn a_backup_that_is_restored_in_either_order_is_as_it_was() {
    let mut campus = Campus::offering("--max-gpus 4 --approval over-limit");
    let later = format!("--start {} --duration 2h", tuesday());
    campus.book("plain --gpus 4 --duration 2h").expect(0);
    for name in ["approved", "denied", "waiting"] {
        campus.book(&format!("{name} --gpus 8 {later}")).expect(3);
    }
    campus.by(APPROVER, "approve ml/approved").expect(0);
    campus.by(APPROVER, "deny ml/denied --reason No").expect(0);
    campus.book("revoked --gpus 4 --start +1d --duration 1h").expect(0);
    campus.by(OPERATOR, &format!("release {}", campus.reservation_of("ml/revoked"))).expect(0);
    campus.is_answered("ml/revoked", "Revoked");
    assert_eq!(campus.by(OPERATOR, "export").expect(0).stdout, "");

    let before = campus.outcomes();
    let backup = campus.by(OPERATOR, "export --all").expect(0).stdout;
    let mut objects: Vec<Value> = serde_saphyr::from_multiple(&backup).unwrap();
    assert!(KINDS.iter().all(|kind| objects.iter().any(|it| it["kind"] == *kind)), "{backup}");
    for _ in 0..2 {
        campus.lose_everything();
        for object in &objects {
            campus.create(object.clone());
            // The controller is to see each object before the next has come.
            std::thread::sleep(std::time::Duration::from_millis(150));
        }
        eventually("all to be as it was", || campus.outcomes() == before);
        assert_eq!(campus.list("nres", "").len(), 2);
        campus.by(OPERATOR, "usage --by account").says("ml");
        objects.reverse();
    }
    campus.by(ADA, "cancel ml/plain").expect(0).says("given back");
}

#[test]
fn a_reservation_that_is_restored_alone_waits_for_its_booking() {
    let mut campus = Campus::offering("");
    campus.book("run --gpus 4 --duration 2h").expect(0);
    let name = campus.reservation_of("ml/run");
    let exported = campus.by(OPERATOR, &format!("export {name}")).expect(0).stdout;
    campus.lose_everything();
    campus.create(serde_saphyr::from_str::<Value>(&exported).unwrap());
    campus.reaches(&name, "Ready", "NodesHeld");
    campus.by(OPERATOR, "status").says("waits for its Booking ml/run");
}

#[test]
fn the_frozen_samples_open_whole() {
    use reserve_model::booking::{Booking, Decision, Policy};
    let site = Site::with_nodes(&[]);
    reserve_model::booking::definitions().into_iter().for_each(|crd| _ = site.apply(crd));
    let samples: Vec<Value> =
        serde_json::from_str(include_str!("../../../../stored/bookings-1.json")).unwrap();
    let [policy, _, decision] = [0, 1, 2].map(|index| site.create(samples[index].clone()));
    let booking = site.patch_status("booking", "course-ml/lab", samples[1]["status"].clone());
    let policy: Policy = serde_json::from_value(policy).unwrap();
    let booking: Booking = serde_json::from_value(booking).unwrap();
    let decision: Decision = serde_json::from_value(decision).unwrap();
    assert_eq!(json!(policy.spec.unwrap()), samples[0]["spec"]);
    assert_eq!(json!(booking.spec.as_ref().unwrap()), samples[1]["spec"]);
    assert_eq!(json!(booking.status), samples[1]["status"]);
    assert_eq!(json!(decision.spec.as_ref().unwrap()), samples[2]["spec"]);
    assert!(decision.on(&booking).is_some());

    // A reservation is tied to its Booking by a name and a fingerprint, so those are formats too.
    let notes = &samples[3]["metadata"];
    assert_eq!(notes["name"], booking.origin().reservation_name());
    assert_eq!(
        notes["annotations"]["nodereserve.dev/granted"],
        booking.spec.unwrap().fingerprint()
    );
    let reservation: reserve_model::reservation::Reservation =
        serde_json::from_value(samples[3].clone()).unwrap();
    assert_eq!(json!(reservation.readable()), samples[3]["spec"]);
    assert_eq!(json!(reservation.status), samples[3]["status"]);
}
