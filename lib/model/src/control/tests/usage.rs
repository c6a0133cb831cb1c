use super::*;
use crate::{
    ledger::{Record, RecordSpec},
    pods::Size,
    reservation::{Shares, Usage},
};

fn lab() -> Reservation {
    booking("lab", json!({}))
}

/// A held node with 4 GPUs.
fn using(gpus: i64) -> OnNode {
    let size = |gpus| Size { gpus, millicores: 0 };
    OnNode { allocatable: size(4), used: size(gpus), ..blocked_by(&[]) }
}

fn open() -> OnNode {
    OnNode { held: false, ..using(0) }
}

fn seeing(reservation: &Reservation, on: OnNode) -> Census {
    census_of([occupants(reservation, [("n1", on)])])
}

fn shares(reserved: f64, used: f64, unknown: f64) -> Shares {
    Shares { reserved, used, borrowed: 0.0, unknown }
}

fn gpu_seconds(task: &UsageTask) -> Shares {
    let [("lab", usage)] = task.totals().collect::<Vec<_>>()[..] else { panic!("{task:?}") };
    usage.gpu_seconds
}

fn taking_over(watched_before: Option<Timestamp>, now: Timestamp) -> UsageTask {
    UsageTask::new(watched_before, LedgerTask::new(LedgerSettings::default(), None, now), now)
}

/// A leader that has been watching since before the lab was made.
fn leader() -> UsageTask {
    taking_over(None, at(-100_000))
}

/// The lab has used one GPU since second 0, and that has been written.
fn counting() -> UsageTask {
    let mut task = leader();
    let write = task.step(&seeing(&lab(), using(1)), at(0)).actions.remove(0);
    assert_eq!((&*write.name, &*write.uid), ("lab", "uid-lab"));
    assert_eq!(write.usage, Usage { at: at(0), gpus: shares(4.0, 1.0, 0.0), ..Usage::default() });
    task.hear_of_success(&write);
    task
}

/// The lab, with totals that an earlier leader wrote at second -100.
fn lab_with_rates(gpus: Shares) -> Reservation {
    let mut lab = lab();
    lab.status.usage = Some(Usage { at: at(-100), gpus, ..Usage::default() }.into());
    lab
}

#[test]
fn while_the_rates_stay_the_totals_grow_and_only_the_lease_is_written() {
    let mut task = counting();
    let step = task.step(&seeing(&lab(), using(1)), at(10));
    assert_eq!((step.actions.len(), step.wake), (0, None));
    assert_eq!((gpu_seconds(&task), task.watched_until()), (shares(40.0, 10.0, 0.0), Some(at(10))));
}

#[test]
fn new_rates_are_written_with_the_totals_that_the_old_ones_made() {
    let write = counting().step(&seeing(&lab(), using(3)), at(10)).actions.remove(0);
    assert_eq!((write.usage.at, write.usage.gpus), (at(10), shares(4.0, 3.0, 0.0)));
    assert_eq!(write.usage.gpu_seconds, shares(40.0, 10.0, 0.0));
}

#[test]
fn one_reservation_is_written_at_most_once_a_second() {
    let mut task = counting();
    let busier = seeing(&lab(), using(3));
    let early = task.step(&busier, at_millis(999));
    assert_eq!((early.actions.len(), early.wake), (0, Some(at(1))));
    assert_eq!(task.step(&busier, at(1)).actions.len(), 1);
}

#[test]
fn counting_goes_on_during_a_slow_write_and_the_lease_claims_only_what_is_written() {
    let mut task = counting();
    let slow = task.step(&seeing(&lab(), using(2)), at(10)).actions.remove(0);
    assert!(task.step(&seeing(&lab(), using(3)), at(20)).actions.is_empty());
    assert!(task.step(&seeing(&lab(), using(4)), at(30)).actions.is_empty());
    assert_eq!(
        (gpu_seconds(&task), task.watched_until()),
        (shares(120.0, 60.0, 0.0), Some(at(10)))
    );

    task.hear_of_success(&slow);
    assert_eq!(task.watched_until(), Some(at(20)));
    let next = task.step(&seeing(&lab(), using(4)), at(31)).actions.remove(0);
    task.hear_of_success(&next);
    assert_eq!(task.watched_until(), Some(at(31)));
}

#[test]
fn a_write_that_fails_is_made_again_a_second_later() {
    let mut task = counting();
    let busier = seeing(&lab(), using(3));
    let write = task.step(&busier, at(10)).actions.remove(0);
    task.hear_of_failure(&write, at(12));
    let early = task.step(&busier, at(12));
    assert_eq!((early.actions.len(), early.wake), (0, Some(at(13))));
    assert_eq!(task.step(&busier, at(13)).actions[0].usage.at, at(13));
    assert_eq!(task.watched_until(), Some(at(10)));
}

#[test]
fn sixteen_writes_are_under_way_at_once_and_the_longest_overdue_goes_next() {
    let first = |count: usize| {
        let names = (0..count).map(|number| format!("r{:02}", 30 - number));
        census_of(names.map(|name| occupants(&booking(&name, json!({})), [("n1", using(1))])))
    };
    let mut task = leader();
    let writes = task.step(&first(17), at(0)).actions;
    assert_eq!(writes.len(), 16);
    assert!(task.step(&first(18), at(1)).actions.is_empty());
    task.hear_of_success(&writes[0]);
    let names: Vec<_> =
        task.step(&first(18), at(2)).actions.into_iter().map(|it| it.name).collect();
    assert_eq!(names, ["r30"]);
}

#[test]
fn the_time_for_which_the_process_stood_still_is_unknown_and_is_written() {
    let mut task = counting();
    let census = seeing(&lab(), using(1));
    task.step(&census, at(10));
    task.hear_of_lapse();
    let write = task.step(&census, at(30)).actions.remove(0);
    assert_eq!(write.usage.gpu_seconds, shares(120.0, 10.0, 80.0));
    assert_eq!(task.watched_until(), Some(at(10)));
    task.step(&census, at(40));
    assert_eq!(gpu_seconds(&task), shares(160.0, 20.0, 80.0));
}

#[test]
fn a_reservation_that_holds_nothing_is_never_written_even_after_a_lapse() {
    // Totals that have no days yet are written once, to get them.
    let mut at_rest = lab_with_rates(Shares::default());
    let first = taking_over(Some(at(-50)), at(0)).step(&seeing(&at_rest, open()), at(0));
    at_rest.status.ledger = Some(first.actions[0].ledger.clone().into());
    for reservation in [lab(), at_rest] {
        let mut task = taking_over(Some(at(-50)), at(0));
        assert!(task.step(&seeing(&reservation, open()), at(0)).actions.is_empty());
        task.hear_of_lapse();
        assert!(task.step(&seeing(&reservation, open()), at(60)).actions.is_empty());
        assert_eq!(task.watched_until(), None);
    }
}

#[test]
fn a_reservation_that_was_seen_to_hold_nothing_is_counted_from_when_it_does() {
    let mut task = taking_over(None, at(0));
    task.step(&seeing(&lab(), open()), at(0));
    assert_eq!(task.totals().next().unwrap().1.at, at(0));
    let write = task.step(&seeing(&lab(), using(1)), at(60)).actions.remove(0);
    assert_eq!((write.usage.at, write.usage.gpu_seconds), (at(60), Shares::default()));
}

#[test]
fn the_lease_is_kept_up_until_the_end_of_a_hold_has_been_written() {
    let mut task = counting();
    let write = task.step(&seeing(&lab(), open()), at(10)).actions.remove(0);
    assert_eq!(task.watched_until(), Some(at(10)));
    task.hear_of_success(&write);
    assert_eq!(task.watched_until(), None);
}

#[test]
fn a_new_leader_takes_the_old_rates_as_far_as_the_lease_says_and_the_rest_as_unknown() {
    let lab = lab_with_rates(shares(4.0, 1.0, 0.0));
    for (lease, expected, claimed) in
        [(Some(at(-30)), shares(400.0, 70.0, 120.0), -30), (None, shares(400.0, 0.0, 400.0), -100)]
    {
        let mut task = taking_over(lease, at(0));
        let write = task.step(&seeing(&lab, using(1)), at(0)).actions.remove(0);
        assert_eq!((write.usage.gpu_seconds, task.watched_until()), (expected, Some(at(claimed))));
    }
}

#[test]
fn a_new_leader_writes_a_hold_that_has_begun_or_ended_since_the_last_write() {
    let begun = seeing(&lab_with_rates(Shares::default()), using(0));
    let ended = seeing(&lab_with_rates(shares(4.0, 0.0, 0.0)), open());
    for (census, reserved) in [(begun, 4.0), (ended, 0.0)] {
        let writes = taking_over(None, at(0)).step(&census, at(0)).actions;
        assert_eq!(writes[0].usage.gpus.reserved, reserved);
    }
}

#[test]
fn nodes_that_were_held_before_any_leader_watched_count_as_unknown_from_then() {
    let mut task = taking_over(None, at(0));
    task.step(&seeing(&lab(), using(1)), at(0));
    assert_eq!(gpu_seconds(&task), shares(4.0 * 86_400.0, 0.0, 4.0 * 86_400.0));
}

#[test]
fn the_first_totals_wait_for_the_list_of_pods_unless_the_watch_is_failing() {
    let listing = || seeing(&lab(), OnNode { known: false, ..using(0) });
    let mut task = leader();
    assert!(task.step(&listing(), at(0)).actions.is_empty());
    assert_eq!(task.totals().count(), 0);
    let failing = Census { watch: PodWatch::Failing, ..listing() };
    assert_eq!(task.step(&failing, at(1)).actions[0].usage.gpus, shares(4.0, 0.0, 4.0));
}

#[test]
fn the_first_totals_do_not_wait_for_a_node_that_is_not_held() {
    let nodes = [("n1", using(1)), ("n2", OnNode { known: false, ..open() })];
    let writes = leader().step(&census_of([occupants(&lab(), nodes)]), at(0)).actions;
    assert_eq!(writes[0].usage.gpus, shares(4.0, 1.0, 0.0));
}

#[test]
fn a_reservation_that_is_made_again_under_its_name_begins_at_zero() {
    let mut task = counting();
    let mut again = lab();
    again.meta.uid = "another".into();
    task.step(&seeing(&again, using(1)), at(10));
    assert_eq!(gpu_seconds(&task), Shares::default());
    task.step(&census_of([]), at(11));
    assert_eq!((task.totals().count(), task.watched_until()), (0, None));
}

/// Carries out the one write to the records that is due, and gives its one record.
fn recorded(task: &mut UsageTask, seconds: i64) -> RecordSpec {
    let [write] = task.record(at(seconds)).actions.try_into().unwrap();
    task.hear_of_record(&write);
    let [record] = write.records.try_into().unwrap();
    record
}

#[test]
fn a_hold_that_ends_before_any_of_it_is_counted_leaves_no_record_open() {
    for (then, seconds) in [(seeing(&lab(), open()), 60), (census_of([]), 0)] {
        let mut task = counting();
        let first = recorded(&mut task, 0);
        assert_eq!(first.usage.rates.len(), 1);
        task.step(&then, at(0));
        assert_eq!(recorded(&mut task, seconds).replacing(Some(&first)).unwrap().usage.rates, []);
    }
}

#[test]
fn a_new_leader_closes_an_open_record_that_the_status_knows_nothing_of() {
    let left_open = recorded(&mut counting(), 0);
    let note = counting().ledger.note(at(0));
    let ledger = LedgerTask::new(LedgerSettings::default(), Some(note), at(100));
    let mut task = UsageTask::new(None, ledger, at(100));
    task.ledger.hear_of_open_records(vec![Record { spec: left_open.clone(), ..Record::default() }]);
    task.step(&seeing(&lab(), open()), at(100));
    assert_eq!(recorded(&mut task, 100).replacing(Some(&left_open)).unwrap().usage.rates, []);
    assert_eq!(task.ledger.note(at(200)).watched_at, at(200));
}
