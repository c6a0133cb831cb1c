//! Times and schedules, as they are typed and as they are stored.

use crate::generate::{ZONES, accepted, mutated, one_of};
use jiff::{SignedDuration, Timestamp, tz::TimeZone};
use proptest::{prelude::*, sample::select};
use reserve_model::{
    input,
    ledger::Period,
    reservation::{Length, MOST_SKIPPED, Reservation},
};
use serde_json::{Value, from_value, json};

fn stored(mut spec: Value) -> Reservation {
    spec["mode"] = json!("Closed");
    spec["nodes"] = json!({"names": ["n1"]});
    from_value(json!({"metadata": {"name": "r"}, "spec": spec})).unwrap()
}

pub fn lengths() -> impl Strategy<Value = String> {
    mutated(
        "|2h|90s|2h30m|3d|1w|+1.5h|PT2H|P1DT2H|10 minutes",
        "h|m|s|d|w|ms|ns|M|y|.|,|+|-|:| |P|T|ago|e",
    )
}

fn lengths_or(usual: &'static str) -> impl Strategy<Value = String> {
    prop_oneof![one_of(usual), lengths()]
}

fn everys() -> impl Strategy<Value = String> {
    mutated(
        "|Tue,Thu 14:00-16:00 America/New_York|weekdays 9am-5pm|daily 22:00-06:00|\
         Mon\u{2013}Fri noon to 4 p.m. (UTC)|wed 14h-24h|0 14 * * 2#2|0 ? * * Mon/2|@weekly",
        "mon|Tues|s|day|daily|weekend|am|pm|a|p|h|noon|midnight|to|and|-|\u{2013}|,|;|:|.|/|*|#| |\
         \u{a0}|+|UTC|EST|İ|ß",
    )
}

fn dates_and_times() -> impl Strategy<Value = String> {
    mutated(
        "|2027-03-16|2027-03-15..2027-03-19, 2027/4/2|2027-01-11 09:00 Europe/London|\
         2027-03-14T02:30:00-05:00|9999-12-30T22:00Z|+2h",
        "-|/|.|..|,|;| |T|Z|:|+|[|]|UTC|Pacific/Apia|\u{2013}",
    )
}

fn months() -> impl Strategy<Value = String> {
    mutated("|2027-03|03/2027|March 2027|mar. 2027|9999-12", "-|/|.|,| |+|Feb|Sept|\u{2013}|İ")
}

fn extra_windows() -> impl Strategy<Value = String> {
    mutated(
        "|2027-03-23 14:00-17:00|2027/3/14, 10pm to 6am America/New_York|9999-12-31 23h-22h (UTC)",
        "am|pm|h|noon|midnight|to|-|\u{2013}|,|:|.|/| |UTC|Pacific/Apia",
    )
}

pub fn schedules() -> impl Strategy<Value = String> {
    mutated(
        "0 14 * * Tue,Thu|30 2 * * *|*/5 * * * *|0 0 29 2 *|0 14 ? * 1/2|0 9 * * 2#2|0 0 L * *|\
         0 0 15W * 5L|@daily",
        "*|/|-|,|#|L|W|?|+|Sun|Feb| ",
    )
}

/// One of these years, or either end of time.
fn timestamps() -> impl Strategy<Value = Timestamp> {
    let these_years = (1_700_000_000..1_900_000_000i64).prop_map(timestamp);
    let ends = select(vec![Timestamp::MIN.as_second(), Timestamp::MAX.as_second()]);
    prop_oneof![1 => these_years, 2 => ends.prop_map(timestamp)]
}

fn timestamp(second: i64) -> Timestamp {
    Timestamp::from_second(second).unwrap()
}

/// In order, each ending after `now`, and each found again from within itself.
fn check_windows(reservation: &Reservation, now: Timestamp) {
    let Some(spec) = reservation.readable() else { return };
    let mut last = None;
    for window in spec.windows(now).take(4) {
        assert!(
            window.hold_from <= window.start && window.end.is_none_or(|end| end > now),
            "{window:?}"
        );
        assert!(last.is_none_or(|last| last < window.start), "{window:?} after {last:?}");
        last = Some(window.start);
    }
    assert!(spec.next_boundary(now).is_none_or(|next| next > now));
    assert!(spec.first_clash(spec, now).is_none_or(|first| first >= now));
    _ = (spec.until_and_whom(now), reservation.deadline(now));
}

proptest! {
    #[test]
    fn every_gives_a_schedule_that_can_be_stored(typed in everys()) {
        let Some(every) = accepted(input::every(&typed)) else { return Ok(()) };
        prop_assert_eq!(every.schedule.split(' ').count(), 5);
        if let Some(length) = every.duration {
            prop_assert!(length.is_positive() && length <= SignedDuration::from_hours(24));
            let length = Length::of(length);
            let repeat = json!({"schedule": every.schedule, "duration": length, "timeZone": "UTC"});
            prop_assert_eq!(stored(json!({"repeat": repeat})).spec.err(), None);
        }
    }

    #[test]
    fn a_typed_length_is_stored_and_read_back(typed in lengths()) {
        let Some(length) = accepted(input::duration(&typed)) else { return Ok(()) };
        let length = Length::of(length);
        prop_assert_eq!(from_value::<Length>(json!(length)).unwrap(), length);
    }

    #[test]
    fn dates_are_few_and_times_are_read_or_refused(typed in dates_and_times()) {
        let dates = accepted(input::dates(&typed));
        prop_assert!(dates.is_none_or(|dates| dates.len() <= MOST_SKIPPED));
        accepted(input::time(&typed, &TimeZone::get("America/New_York").unwrap()));
    }

    #[test]
    fn a_month_gives_a_period_that_has_its_first_day(typed in months()) {
        let Some(first) = accepted(input::month(&typed)) else { return Ok(()) };
        let period = Period::month_of(first);
        prop_assert!(first.day() == 1 && period.has(Some(first)));
        prop_assert!(period.label_selector().contains('<'));
    }

    #[test]
    fn an_extra_window_lasts_at_most_a_day(typed in extra_windows()) {
        let Some(window) = accepted(input::extra_window(&typed)) else { return Ok(()) };
        let length = window.end.duration_since(window.start);
        prop_assert!(length.is_positive() && length <= SignedDuration::from_hours(24));
    }

    #[test]
    fn any_stored_series_has_its_windows_in_order(
        schedule in schedules(),
        zone in one_of(ZONES),
        duration in lengths_or("2h"),
        lead in lengths_or("1h"),
        now in prop_oneof![1_700_000_000..2_000_000_000i64, 0..Timestamp::MAX.as_second()],
    ) {
        let repeat = json!({"schedule": schedule, "duration": duration, "timeZone": zone});
        check_windows(&stored(json!({"repeat": repeat, "leadTime": lead})), timestamp(now));
    }

    #[test]
    fn any_stored_times_give_a_window_or_none(
        [start, end, at] in prop::array::uniform3(timestamps()),
        lead in lengths(),
        notice in lengths(),
    ) {
        let drain = json!({"at": at, "notice": notice});
        let spec = json!({"startTime": start, "endTime": end, "leadTime": lead, "drain": drain});
        check_windows(&stored(spec), timestamp(1_800_000_000));
    }
}
