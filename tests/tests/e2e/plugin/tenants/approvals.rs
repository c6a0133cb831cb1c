//! Bookings that wait for a person.

use super::{super::timed::receiver::Receiver, *};
use reserve_tests::Sandbox;

#[test]
fn an_approval_waives_the_limits_for_one_spec_and_says_who_gave_it() {
    let (receiver, files) = (Receiver::default(), Sandbox::new());
    let (_server, options) = receiver.start(&files);
    receiver.answer(Some(200));
    let campus = Campus::start(options);
    campus
        .by(OPERATOR, "offer pool -l pool=gpu -n ml --max-gpus 4 --approval over-limit")
        .expect(0);
    campus.by(APPROVER, "approve").expect(0).says("No booking waits");
    let exam = format!("exam --gpus 8 --start {} --duration 2h --reason 'Final exam'", tuesday());
    campus.book(&exam).expect(3).says("waits for approval").says("its limit is 4");
    assert_eq!(campus.specs_of("nres"), [] as [Value; 0]);

    let waiting = campus.by(APPROVER, "approve -o json").expect(0).json();
    let seen = text(&waiting["bookings"][0]["edition"]);
    campus.book("exam --gpus 12").expect(3);
    campus.by(APPROVER, &format!("approve ml/exam --seen {seen}")).expect(1).says("changed since");
    campus
        .by(APPROVER, "approve ml/exam")
        .expect(0)
        .says("12 GPUs")
        .says("Final exam")
        .says("approver approved it");
    assert_eq!(campus.members_of("ml/exam").len(), 3);

    let name = campus.reservation_of("ml/exam");
    let approved = campus.spec(&name);
    campus.book("exam --extend 1h").expect(3);
    assert_eq!(campus.spec(&name), approved);
    campus.by(APPROVER, "deny ml/exam --reason 'Two hours are enough'").expect(0);
    assert_eq!(
        campus.answer("ml/exam"),
        ("Denied".into(), "approver denied it: Two hours are enough".into())
    );
    assert_eq!(campus.spec(&name), approved);

    // A booking of the same name and spec is another booking.
    campus.by(ADA, "cancel ml/exam").expect(0);
    campus.book(&exam.replace("--gpus 8", "--gpus 12")).expect(3);
    for kind in ["NeedsApproval", "Granted", "Refused"] {
        eventually(kind, || !receiver.answered(Some(200), kind).is_empty());
    }
}

#[test]
fn an_approval_never_waives_a_clash() {
    let campus = Campus::offering("--approval always");
    campus.book("run --gpus 16 --duration 2h").expect(3).says("within the limits");
    campus.by(OPERATOR, "taint staff --nodes g1 -n staff").expect(0);
    campus.by(APPROVER, "approve ml/run").expect(1).says("NoRoom").says("only 12 are free");
    campus.by(APPROVER, "approve ml/run").expect(1).says("waits for no approval");
    assert_eq!(campus.list("nres", "").len(), 1);
}
