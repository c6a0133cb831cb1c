//! The ways by which a tenant might try to pass a limit.

use super::*;

#[test]
fn bookings_that_come_at_once_pass_no_limit_and_share_no_node() {
    let campus = Campus::offering("--max-gpus 8");
    let paths: Vec<_> =
        (0..6).flat_map(|n| [(ADA, format!("ml/b{n}")), (BEN, format!("bio/b{n}"))]).collect();
    std::thread::scope(|scope| {
        for (user, path) in &paths {
            let api = campus.api_of(user);
            scope.spawn(move || api.create(booking(path, 4, tuesday(), 2)));
        }
    });
    let granted: Vec<_> =
        paths.iter().filter(|(_, path)| campus.answer(path).0 == "Granted").collect();
    assert_eq!(granted.iter().filter(|(user, _)| *user == ADA).count(), 2);
    let mut nodes: Vec<_> = granted.iter().flat_map(|(_, path)| campus.members_of(path)).collect();
    nodes.sort();
    assert_eq!(nodes, ["g1", "g2", "g3", "g4"]);
    assert_eq!(campus.list("nres", "").len(), 4);
}

#[test]
fn no_limit_is_passed_end_to_end_or_by_an_edit_and_each_refusal_has_its_figures() {
    let campus = Campus::offering(
        "--max-gpus 6 --max-duration 4h --max-gpu-hours 30 --max-ahead 30d --max-bookings 2",
    );
    let at = |hours| tuesday() + seconds(hours * HOUR);
    campus.book(&format!("one --gpus 4 --start {} --duration 3h", at(0))).expect(0);
    for (line, words) in [
        (format!("two --gpus 4 --start {} --duration 2h", at(3)), ["for 5h", "limit is 4h"]),
        ("one --extend 2h".into(), ["for 5h", "End by"]),
        // Two whole nodes are 8.
        ("one --gpus 5".into(), ["hold 8 GPUs", "limit is 6"]),
        (format!("two --gpus 1 --start {} --duration 1h", at(1)), ["hold 8 GPUs", "up to 2 GPUs"]),
        (format!("two --gpus 4 --start {} --duration 1h", at(40 * 24)), ["30d ahead", "End it by"]),
    ] {
        campus.refuses_to_book(&line, &words);
    }
    campus.book(&format!("two --gpus 4 --start {} --duration 4h", at(24))).expect(0);
    campus.refuses_to_book("one --extend 1h", &["32 GPU-hours", "limit is 30", "2 fewer"]);
    let third = format!("three --gpus 4 --start {} --duration 1h", at(7 * 24));
    campus.refuses_to_book(&third, &["3 bookings", "limit is 2"]);
    campus.book(&format!("{third} --dry-run")).expect(1).says("limit is 2");
    campus.by(BEN, &format!("book {third} -n bio")).expect(0);
}

#[test]
fn cancelling_and_booking_again_forgets_nothing_that_was_held() {
    let campus = Campus::offering("--max-duration 60s");
    campus.book("run --gpus 4 --duration 60s").expect(0);
    campus.reaches(&campus.reservation_of("ml/run"), "Ready", "NodesHeld");
    sleep_until(in_seconds(4));
    campus.by(ADA, "cancel ml/run").expect(0);
    campus.refuses_to_book("run --gpus 4 --duration 60s", &["OverLimit", "limit is 1m"]);
    campus.refuses_to_book("other --gpus 4 --duration 60s", &["OverLimit"]);
    campus.book("run --gpus 4 --duration 20s").expect(0);
}

#[test]
fn what_is_kept_free_and_what_an_admin_has_booked_cannot_be_had() {
    let campus = Campus::offering("--keep-free 4 --approval over-limit");
    campus.by(OPERATOR, "taint staff --nodes g1 -n staff").expect(0);
    campus.refuses_to_book("run --gpus 12 --duration 1h", &["NoRoom", "4 are kept free"]);
    campus.book("run --gpus 8 --duration 1h").expect(0);
    assert!(!campus.members_of("ml/run").contains(&"g1".into()));
}
