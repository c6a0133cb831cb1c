use super::*;
use crate::{
    input,
    reservation::{DailyUsage, ModelRates, Shares, lease::LedgerNote},
    samples::*,
};
use jiff::{Timestamp, civil::date, tz::TimeZone};
use serde_json::json;

fn time(text: &str) -> Timestamp {
    text.parse().unwrap()
}

/// Has used one GPU of 4 from `from` until `until`, in Berlin.
fn counted(from: &str, until: &str) -> DailyUsage {
    let mut lab = dedicated("lab", json!({}));
    lab.meta.uid = "0a1b2c3d-1111-2222".into();
    let mut usage = DailyUsage::begin(&lab, &TimeZone::get("Europe/Berlin").unwrap(), time(from));
    let gpus = Shares { reserved: 4.0, used: 1.0, ..Shares::default() };
    usage.rates = vec![ModelRates { model: "A100".into(), gpus, ..ModelRates::default() }];
    usage.count_until(Some(time(until)), time(until));
    usage
}

/// For each entry, the hours of that one GPU.
fn hours(usage: &DailyUsage) -> Vec<f64> {
    usage.entries.iter().map(|entry| entry.gpu_seconds.used / 3600.0).collect()
}

#[test]
fn a_day_has_23_or_25_hours_when_the_clocks_change() {
    assert_eq!(hours(&counted("2027-03-26T23:00Z", "2027-03-29T00:00Z")), [24.0, 23.0, 2.0]);
    assert_eq!(hours(&counted("2027-10-30T22:00Z", "2027-11-01T00:00Z")), [25.0, 1.0]);
}

#[test]
fn a_change_of_zone_opens_no_day_a_second_time() {
    let mut usage = counted("2027-03-01T23:00Z", "2027-03-02T00:00Z");
    usage.set_zone(&TimeZone::get("America/New_York").unwrap());
    usage.count_until(Some(time("2027-03-02T02:00Z")), time("2027-03-02T02:00Z"));
    assert_eq!((hours(&usage), usage.last_day()), (vec![3.0], Some(date(2027, 3, 2))));
}

#[test]
fn a_count_is_split_by_month_and_only_the_last_record_has_the_rates() {
    let records = RecordSpec::split("lab", &counted("2027-02-28T12:00Z", "2027-02-28T23:00Z"));
    let summary: Vec<_> = records.iter().map(|it| (it.name(), it.usage.rates.len())).collect();
    let named = |name: &str, rates| (name.to_string(), rates);
    assert_eq!(summary, [named("lab-202702-0a1b2c3d1111", 0), named("lab-202703-0a1b2c3d1111", 1)]);
}

#[test]
fn a_record_takes_a_later_count_once_and_never_an_earlier_one() {
    let record = |usage| RecordSpec { reservation: "lab".into(), usage, cut_short: false };
    let early = record(counted("2027-03-01T22:00Z", "2027-03-02T01:00Z"));
    let mut late = record(counted("2027-03-01T22:00Z", "2027-03-02T05:00Z"));
    late.usage.forget_before(late.usage.last_day());

    let stored = late.replacing(Some(&early)).unwrap();
    assert_eq!(hours(&stored.usage), [1.0, 6.0]);
    assert_eq!(late.replacing(Some(&stored)), None);
    assert_eq!(early.replacing(Some(&stored)), None);
}

#[test]
fn a_record_whose_reservation_went_unseen_is_charged_until_last_watched_unless_it_was_restored() {
    let note = LedgerNote {
        time_zone: "Europe/Berlin".into(),
        since: time("2027-01-01T00:00Z"),
        recorded_until: time("2027-03-01T12:00Z"),
        watched_at: time("2027-03-01T12:01Z"),
        fault: None,
    };
    let mut record = Record::default();
    record.spec.usage = counted("2027-03-01T10:00Z", "2027-03-01T11:00Z");
    let closed = record.cut_short(Some(&note));
    assert!(closed.cut_short && closed.usage.rates.is_empty());
    assert_eq!(
        (hours(&closed.usage), closed.usage.entries[0].gpu_seconds.unknown),
        (vec![2.0], 240.0)
    );

    record.meta.creation_timestamp = Some(time("2027-03-01T11:30Z"));
    assert_eq!(hours(&record.cut_short(Some(&note)).usage), [1.0]);
}

#[test]
fn a_status_that_a_restore_brought_from_another_object_is_not_counted_again() {
    let mut lab = dedicated("lab", json!({}));
    lab.status.usage = Some(Box::default());
    lab.status.ledger = Some(counted("2027-03-01T10:00Z", "2027-03-01T11:00Z").into());
    assert_eq!(DailyUsage::resume(&lab, None, &TimeZone::UTC, now()), None);
}

#[test]
fn a_month_is_read_as_people_write_it() {
    for typed in
        ["2027-03", "2027-3", "2027/03", "03/2027", "3.2027", "March 2027", " mar 2027", "2027–03"]
    {
        assert_eq!(input::month(typed), Ok(date(2027, 3, 1)), "{typed}");
    }
    for typed in ["2027-13", "03-27", "2027", "march", "2027-03-01", "", "0001-01"] {
        assert!(input::month(typed).unwrap_err().0.contains("is not a month"), "{typed}");
    }
}

#[test]
fn a_period_selects_its_months_and_the_one_whose_rates_may_reach_into_it() {
    let january = Period::month_of(date(2027, 1, 9));
    assert_eq!(
        january.label_selector(),
        "nodereserve.dev/month>202611,nodereserve.dev/month<202702"
    );
    assert!(january.has(Some(date(2027, 1, 31))) && !january.has(Some(date(2027, 2, 1))));
    assert!(!january.has(None) && Period::default().has(None));
}
