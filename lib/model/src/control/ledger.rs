//! Says when each reservation's days are written to the ledger's records.
//!
//! [`super::UsageTask`] counts. This copies its days once a minute while they change, at midnight
//! while they only grow, and at once when the reservation has gone.

use super::{Census, Step};
use crate::{
    ledger::{Period, Record, RecordSpec},
    reservation::{DailyUsage, later, lease::LedgerNote},
};
use jiff::{SignedDuration, Timestamp, civil::Date, tz::TimeZone};
use std::collections::HashMap;

const BEAT: SignedDuration = SignedDuration::from_mins(1);
const RETRY: SignedDuration = SignedDuration::from_secs(5);
const MOST_AT_ONCE: usize = 4;

/// The chart's values for the ledger.
#[derive(Debug, Clone)]
pub struct LedgerSettings {
    pub zone: TimeZone,
    pub keep_days: u16,
}

impl Default for LedgerSettings {
    fn default() -> Self {
        Self { zone: TimeZone::UTC, keep_days: 800 }
    }
}

impl LedgerSettings {
    /// Records that are older are removed.
    pub fn kept_since(&self, now: Timestamp) -> Timestamp {
        later(now, SignedDuration::from_hours(-24 * i64::from(self.keep_days)))
    }

    /// The period in whose records the ones to remove are.
    pub fn expired_period(&self, now: Timestamp) -> Period {
        Period { first: None, end: Some(self.day_of(self.kept_since(now))) }
    }

    fn day_of(&self, time: Timestamp) -> Date {
        self.zone.to_datetime(time).date()
    }
}

/// Each record is merged with the stored one, in this order. The first failure ends it.
#[derive(Debug)]
pub struct RecordWrite {
    pub uid: String,
    pub records: Vec<RecordSpec>,
    /// The time and the last day of the count.
    at: Timestamp,
    pub(super) last_day: Option<Date>,
}

impl RecordWrite {
    fn open_record(&self) -> Option<RecordSpec> {
        self.records.last().filter(|record| !record.usage.rates.is_empty()).cloned()
    }
}

/// How one reservation stands with its records.
#[derive(Debug)]
struct Upkeep {
    /// Since when its records have had other rates, if they have.
    unwritten_since: Option<Timestamp>,
    last_change: Timestamp,
    /// When its records are a day behind, if its totals grow.
    midnight: Option<Timestamp>,
    not_before: Timestamp,
    is_under_way: bool,
    /// Its last records, once it has gone.
    last_records: Option<Vec<RecordSpec>>,
    /// The record that may be stored with rates, if one may.
    open_record: Option<RecordSpec>,
}

impl Upkeep {
    /// `records`, led by the open one without its rates, if none of them takes its place. None does
    /// after a hold that ended before any of it was counted.
    fn leaving_none_open(&self, mut records: Vec<RecordSpec>) -> Vec<RecordSpec> {
        let is_replaced = |open: &RecordSpec| records.iter().any(|it| it.name() == open.name());
        if let Some(mut open) = self.open_record.clone().filter(|open| !is_replaced(open)) {
            open.usage.rates.clear();
            records.insert(0, open);
        }
        records
    }

    fn due(&self) -> Option<Timestamp> {
        let wanted = self.unwritten_since.or(self.midnight).filter(|_| !self.is_under_way)?;
        Some(wanted.max(self.not_before))
    }
}

#[derive(Debug)]
pub struct LedgerTask {
    settings: LedgerSettings,
    /// By UID.
    upkeep: HashMap<String, Upkeep>,
    /// What the leader before left on the Lease.
    earlier_note: Option<LedgerNote>,
    /// The records that it left open, whose reservations may be gone. `None` until they are read.
    inherited: Option<Vec<Record>>,
    since: Timestamp,
    fault: Option<String>,
}

impl LedgerTask {
    pub fn new(settings: LedgerSettings, earlier_note: Option<LedgerNote>, now: Timestamp) -> Self {
        let since = earlier_note.as_ref().map_or(now, |note| note.since);
        Self { settings, upkeep: HashMap::new(), earlier_note, inherited: None, since, fault: None }
    }

    pub fn settings(&self) -> &LedgerSettings {
        &self.settings
    }

    /// The period whose records have to be read for [`Self::hear_of_open_records`].
    pub fn inherited_period(&self) -> Period {
        let last_recorded = self.earlier_note.as_ref().map(|note| note.recorded_until);
        Period { first: last_recorded.map(|time| self.settings.day_of(time)), end: None }
    }

    pub fn hear_of_open_records(&mut self, records: Vec<Record>) {
        self.inherited = Some(records);
        self.fault = None;
    }

    pub fn hear_of_fault(&mut self, why: String) {
        self.fault = Some(why);
    }

    /// Notes that the rates of the reservation with this UID have been others since `since`.
    pub(super) fn note_change(&mut self, uid: &str, since: Timestamp, now: Timestamp) {
        let upkeep = self.upkeep.entry(uid.into()).or_insert(Upkeep {
            unwritten_since: None,
            last_change: now,
            midnight: None,
            not_before: now,
            is_under_way: false,
            last_records: None,
            open_record: None,
        });
        upkeep.unwritten_since.get_or_insert(since);
        upkeep.last_change = now;
        upkeep.last_records = None;
    }

    /// For a reservation that the leader before was counting.
    pub(super) fn take_over(&mut self, usage: &DailyUsage, now: Timestamp) {
        let recorded_until = self.earlier_note.as_ref().map(|note| note.recorded_until);
        self.note_change(&usage.uid, recorded_until.unwrap_or(now), now);
    }

    /// Has the last records of a reservation that is gone written at once.
    pub(super) fn close(&mut self, spec: &RecordSpec, now: Timestamp) {
        let mut records = RecordSpec::split(&spec.reservation, &spec.usage);
        records.iter_mut().for_each(|record| record.cut_short = spec.cut_short);
        self.note_change(&spec.usage.uid, spec.usage.at, now);
        if let Some(upkeep) = self.upkeep.get_mut(&spec.usage.uid) {
            upkeep.last_records = Some(upkeep.leaving_none_open(records));
            upkeep.not_before = now;
        }
    }

    /// Closes the inherited records whose reservations are gone, or are counted and have nothing to
    /// record. Any other is counted on. `is_counted` takes a UID.
    pub(super) fn settle_inheritance(
        &mut self,
        census: &Census,
        is_counted: impl Fn(&str) -> bool,
        now: Timestamp,
    ) {
        if census.taken_at.is_none() {
            return;
        }
        let Some(mut inherited) = self.inherited.take() else { return };
        inherited.retain(|record| !self.upkeep.contains_key(&record.spec.usage.uid));
        let is_gone = |record: &mut Record| {
            let occupants = census.occupants.get(&record.spec.reservation);
            occupants.is_none_or(|it| it.reservation.meta.uid != record.spec.usage.uid)
        };
        for record in inherited.extract_if(.., is_gone) {
            self.close(&record.cut_short(self.earlier_note.as_ref()), now);
        }
        for Record { spec, .. } in inherited.extract_if(.., |it| is_counted(&it.spec.usage.uid)) {
            let uid = spec.usage.uid.clone();
            self.note_change(&uid, now, now);
            self.upkeep.entry(uid).and_modify(|upkeep| upkeep.open_record = Some(spec));
        }
        self.inherited = Some(inherited);
    }

    /// `count` gives the name and the days, up to now, of a reservation that is still there.
    pub(super) fn step(
        &mut self,
        mut count: impl FnMut(&str) -> Option<(String, DailyUsage)>,
        now: Timestamp,
    ) -> Step<RecordWrite> {
        let mut step = Step::default();
        let under_way = self.upkeep.values().filter(|it| it.is_under_way).count();
        let mut waiting: Vec<_> =
            self.upkeep.iter_mut().filter_map(|(uid, it)| Some((it.due()?, uid, it))).collect();
        waiting.sort_by_key(|(due, uid, _)| (*due, *uid));
        for (due, uid, upkeep) in waiting {
            if due > now || under_way + step.actions.len() >= MOST_AT_ONCE {
                step.wake_by((due > now).then_some(due));
                break;
            }
            let mut write =
                RecordWrite { uid: uid.clone(), records: Vec::new(), at: now, last_day: None };
            upkeep.midnight = None;
            if let Some(records) = &upkeep.last_records {
                write.records.clone_from(records);
            } else if let Some((name, usage)) = count(uid) {
                write.records = upkeep.leaving_none_open(RecordSpec::split(&name, &usage));
                upkeep.open_record = write.open_record().or(upkeep.open_record.take());
                write.last_day = usage.last_day();
                upkeep.midnight = (!usage.rates.is_empty()).then(|| usage.end_of_day());
            }
            upkeep.is_under_way = true;
            upkeep.not_before = later(now, BEAT);
            step.actions.push(write);
        }
        step
    }

    pub(super) fn hear_of_success(&mut self, write: &RecordWrite) {
        let Some(upkeep) = self.upkeep.get_mut(&write.uid) else { return };
        upkeep.is_under_way = false;
        upkeep.open_record = write.open_record();
        let has_it_all = upkeep.last_change <= write.at;
        upkeep.unwritten_since = (!has_it_all).then_some(write.at);
        if upkeep.last_records.as_ref() == Some(&write.records) {
            self.upkeep.remove(&write.uid);
        }
        if self.inherited.is_some() && !write.records.is_empty() {
            self.fault = None;
        }
    }

    pub fn hear_of_failure(&mut self, write: &RecordWrite, now: Timestamp) {
        let Some(upkeep) = self.upkeep.get_mut(&write.uid) else { return };
        upkeep.is_under_way = false;
        upkeep.unwritten_since.get_or_insert(write.at);
        upkeep.not_before = later(now, RETRY);
    }

    /// Whether no record is behind, or grows.
    pub fn is_at_rest(&self) -> bool {
        self.upkeep.values().all(|it| it.unwritten_since.is_none() && it.midnight.is_none())
    }

    /// What the Lease is to say, when usage has been counted until `now`.
    pub fn note(&self, now: Timestamp) -> LedgerNote {
        let unwritten = self.upkeep.values().filter_map(|it| it.unwritten_since);
        let mut note = LedgerNote {
            time_zone: self.settings.zone.iana_name().unwrap_or("UTC").into(),
            since: self.since.max(self.settings.kept_since(now)),
            watched_at: now,
            recorded_until: unwritten.min().unwrap_or(now),
            fault: self.fault.clone(),
        };
        // Whoever closes an inherited record has to know how long the leader before was watching.
        if let Some(earlier) = self.earlier_note.as_ref().filter(|_| self.has_inheritance()) {
            note.watched_at = earlier.watched_at;
            note.recorded_until = earlier.recorded_until;
        }
        note
    }

    fn has_inheritance(&self) -> bool {
        let last_records = self.upkeep.values().flat_map(|it| it.last_records.iter().flatten());
        self.inherited.as_ref().is_none_or(|records| !records.is_empty())
            || last_records.into_iter().any(|record| record.cut_short)
    }
}
