//! What a tenant does from day to day.

use super::*;

#[test]
fn a_tenant_sees_the_offer_books_runs_pods_extends_and_cancels() {
    let campus = Campus::offering("--max-gpus 8 --max-gpu-hours 400");
    campus.by(ADA, "offer -n ml").expect(0).says("may book pool: 16 GPUs on 4 nodes").says("8 now");
    campus.by(ADA, "offer -n default").expect(0).says("Nothing is offered to namespace default");

    campus.book("run --gpus 4 --duration 2h --dry-run").expect(0).says("would be granted");
    assert_eq!(campus.specs_of("bookings"), [] as [Value; 0]);
    campus.book("run --gpus 4 --duration 2h --reason 'Week 3'").expect(0).says("is granted");
    let name = campus.reservation_of("ml/run");
    let spec = campus.spec(&name);
    assert_eq!((&spec["account"], &spec["admit"][0]["namespaces"]), (&json!("ml"), &json!(["ml"])));
    let [member] = &campus.members_of("ml/run")[..] else { panic!("not one node") };
    campus.reaches(&name, "Ready", "NodesHeld");
    campus.announces("run", "Granted", member);

    campus.api_of(ADA).create(pod("ml", "lesson").gpus(4));
    assert_eq!(&campus.running("ml", "lesson"), member);
    assert!(!campus.api_of(BEN).try_create(pod("bio", "intruder").on(member)).is_ok());
    let offers = campus.by(ADA, "offer -n ml -o json").expect(0).json();
    assert_eq!(offers["offers"][0]["used"]["gpusHeldNow"], 4);
    campus.kubectl("get bookings -n ml --as ada").expect(0).says("Granted").says("True");

    campus.book("run --extend 1h").expect(0);
    assert_eq!(time(&campus.spec(&name)["endTime"]), time(&spec["endTime"]) + seconds(HOUR));
    assert_eq!(&campus.members_of("ml/run"), std::slice::from_ref(member));
    assert_eq!(campus.book("run -o json").expect(0).json()["action"], "unchanged");

    campus.by(ADA, "cancel ml/run").expect(0).says("given back");
    assert!(campus.try_get("nres", &name).is_none());
    eventually("the node to open", || campus.taints(member).is_empty());
    assert_eq!(campus.pods("ml"), ["lesson"]);
    campus.by(ADA, "cancel run -n ml").expect(1).says("has no booking run");
}

#[test]
fn a_full_pool_names_the_earliest_time_and_a_timetable_can_skip_a_date() {
    let campus = Campus::offering("");
    let first = campus.by(BEN, "book all -n bio --gpus 16 --duration 3h -o json").expect(0).json();
    let end = time(&first["spec"]["endTime"]);
    campus.refuses_to_book(
        "run --gpus 8 --duration 1h",
        &["NoRoom", "needs 8 GPUs", "only 0 are free", "--start"],
    );
    let booked =
        campus.book("run --gpus 8 --start earliest --duration 1h -o json").expect(0).json();
    assert_eq!(time(&booked["spec"]["startTime"]), end);
    let again = campus.book("run --gpus 8 --start earliest --duration 1h -o json").expect(0).json();
    assert_eq!(again["action"], "unchanged");

    let (start, until) = (tuesday() - seconds(HOUR), tuesday() + seconds(20 * 24 * HOUR));
    campus
        .book(&format!("lab --gpus 4 --every 'Tue 12:00-14:00 UTC' --start {start} --end {until}"))
        .expect(0);
    let skipped =
        campus.book(&format!("lab --skip {} -o json", tuesday().strftime("%F"))).expect(0).json();
    assert_eq!(time(&skipped["windows"][0]["start"]), tuesday() + seconds(7 * 24 * HOUR));
    assert_eq!(campus.spec(&campus.reservation_of("ml/lab"))["repeat"], skipped["spec"]["repeat"]);
}

#[test]
fn bad_flags_and_bad_objects_are_refused_with_the_cause() {
    let campus = Campus::offering("");
    for (line, word) in [
        ("run --duration 1h", "--gpus"),
        ("run --gpus 4", "needs an end"),
        ("Run --gpus 4 --duration 1h", "cannot name a booking"),
        ("run --gpus 4 --start +1h --duration 1h --lead 1h", "administrator"),
        ("run --gpus 4 --duration 1h --policy other", "It may book under pool"),
        ("run --gpus 4 --duration 500d", "400d"),
        (
            "run --gpus 4 --every '0 * * * *' --lasting 10m --time-zone UTC --duration 30d",
            "500 windows",
        ),
        ("run --gpus 2000000000 --duration 1h", "only 16 are free"),
        ("run --resume", "no open window"),
    ] {
        campus.refuses_to_book(line, &[word]);
    }
    let mut odd = booking("ml/odd", 4, tuesday(), 200);
    odd["spec"]["repeat"] =
        json!({"schedule": "0 12 * * *", "duration": "1h", "timeZone": "Mars/Olympus"});
    campus.api_of(ADA).create(odd);
    campus.api_of(ADA).create(booking("ml/past", 4, in_seconds(-5 * HOUR), 1));
    campus.is_answered("ml/odd", "Invalid");
    campus.is_answered("ml/past", "Invalid");
    assert_eq!(campus.specs_of("nres"), [] as [Value; 0]);

    for (line, word) in [
        ("offer new -n ml", "-l SELECTOR"),
        ("offer new -l pool=gpu", "who may book"),
        ("offer new -l pool=none -n ml", "no node with a GPU"),
        ("offer pool --force", "--drain"),
        ("offer pool --max-ahead 500d", "400d"),
        ("offer pool --queue", "kueue.enabled"),
    ] {
        campus.by(OPERATOR, line).expect(1).says(word);
    }
}

#[test]
fn kubectl_apply_works_as_well_and_a_new_offer_answers_what_was_not_offered() {
    let campus = Campus::start(Webhook::options());
    let ada = campus.api_of(ADA);
    ada.create(booking("ml/run", 4, tuesday(), 2));
    campus.is_answered("ml/run", "NotOffered");
    campus.by(OPERATOR, "offer pool -l pool=gpu -n 'm*' --max-gpus 4").expect(0);
    campus.is_answered("ml/run", "Granted");
    let name = campus.reservation_of("ml/run");
    let granted = campus.spec(&name);

    ada.merge_patch("booking", "ml/run", json!({"spec": {"gpus": 8}}));
    campus.is_answered("ml/run", "OverLimit");
    assert_eq!(campus.spec(&name), granted);
    campus.announces("run", "OverLimit", "its limit is 4");
    campus
        .kubectl("describe booking run -n ml --as ada")
        .expect(0)
        .says("its limit is 4")
        .says(&name);

    // Less is always granted, even under no policy at all.
    campus.api_of(OPERATOR).delete("bookingpolicy", "pool");
    let sooner = tuesday() + seconds(HOUR);
    ada.merge_patch("booking", "ml/run", json!({"spec": {"gpus": 4, "endTime": sooner}}));
    campus.is_answered("ml/run", "Granted");
    assert_eq!(time(&campus.spec(&name)["endTime"]), sooner);

    ada.merge_patch("booking", "ml/run", json!({"metadata": {"finalizers": ["example.org/keep"]}}));
    ada.request("DELETE", &ada.path("booking", "ml/run"), None).ok();
    eventually("the release", || campus.try_get("nres", &name).is_none());
}

#[test]
fn a_booking_that_an_admin_releases_is_revoked_and_not_made_again() {
    let mut campus = Campus::offering("");
    campus.book("run --gpus 4 --duration 2h").expect(0);
    campus.by(OPERATOR, &format!("release {}", campus.reservation_of("ml/run"))).expect(0);
    campus.is_answered("ml/run", "Revoked");
    campus.0.webhook.restart();
    campus.refuses_to_book("run --extend 1h", &["Revoked", "Cancel it"]);
    assert_eq!(campus.specs_of("nres"), [] as [Value; 0]);
    campus.by(ADA, "cancel ml/run").expect(0);
    campus.book("run --gpus 4 --duration 2h").expect(0);
}

#[test]
fn without_a_controller_there_is_no_answer_and_without_the_value_no_booking() {
    let mut campus = Campus::offering("");
    campus.0.webhook.kill();
    campus.book("run --gpus 4 --duration 2h --timeout 1s").expect(4).says("no answer yet");
    campus.0.webhook.restart();
    campus.is_answered("ml/run", "Granted");
    drop(campus);

    let site = Controlled::with_nodes(&["g1"]);
    site.refuses("book run -n default --gpus 4 --duration 1h", &["bookings.enabled"]);
    let controller = "--as system:serviceaccount:nodereserve:reserve-webhook";
    site.kubectl(&format!("auth can-i create nodereservations {controller}")).expect(1);
}

#[test]
fn a_lecturers_slips_are_pointed_out() {
    let campus = Campus::offering("--max-gpus 8 --approval over-limit");
    campus.by(ADA, "book run --gpus 4 --duration 1h").expect(1).says("give yours with -n");
    campus.by(ADA, "cancel run -n bio").expect(1).says("give yours with -n");
    campus.by(ADA, "offer -n ml").expect(0).says("calendar -l pool=gpu");
    campus.refuses_to_book("run --gpus 40 --duration 1h", &["The whole pool has 16"]);
    campus.refuses_to_book(
        "run --gpus 4 --every 'Tue 14:00-16:00 Berlin' --duration 4w",
        &["time zone"],
    );
    campus
        .book("run --gpus 4 --start 2020-03-09 --duration 1h")
        .expect(1)
        .says("has passed")
        .never_says("cancel");

    campus.book("run --gpus 4 --start +3d --duration 3h").expect(0).never_says("changed");
    campus
        .book("run --start +4d --duration 3h")
        .expect(0)
        .says("is changed")
        .says("Before: 4 GPUs");
    campus.book("run --gpus 12").expect(3).says("keeps what was granted before");
    campus.by(ADA, "status run").expect(1).says(&campus.reservation_of("ml/run"));

    let start = tuesday();
    let term = format!("lab --gpus 4 --every 'Tue 14:00-16:00 UTC' --start {start} --duration 5w");
    campus.book(&term).expect(0).says("The last of its 5 windows");
    let wednesday = (start + seconds(24 * HOUR)).strftime("%F");
    campus.book(&format!("lab --skip {wednesday}")).expect(0).says("No window starts on");
}
