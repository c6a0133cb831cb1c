//! Reads the ledger: takes in records as they are listed, and brings them up to now.

use super::{Line, Period, Record, RecordSpec, Statement};
use crate::{
    k8s::Node,
    pods::Size,
    reservation::{
        DailyUsage, ModelRates, Reservation, Reservations, held_label,
        lease::{Lease, LedgerNote},
    },
    text,
    usage::{Rates, unwatched_since, watched_until},
};
use jiff::{Timestamp, civil::Date, tz::TimeZone};
use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::Arc,
};

/// The records of each reservation, merged into one.
#[derive(Debug, Default)]
pub struct Reading {
    /// By the reservation's UID. The metadata are those of its latest record.
    histories: HashMap<String, Record>,
}

/// What brings the records up to now.
pub struct Present<'a> {
    pub reservations: &'a Reservations,
    /// Needed only if a reservation has no totals yet.
    pub nodes: &'a [Node],
    pub lease: &'a Lease,
    pub now: Timestamp,
}

impl Reading {
    pub fn add(&mut self, record: Record) {
        let Some(history) = self.histories.get_mut(&record.spec.usage.uid) else {
            self.histories.insert(record.spec.usage.uid.clone(), record);
            return;
        };
        let mut record = record;
        // Of those that were written together, only the last month's has the rates.
        let order = |it: &Record| (it.spec.usage.at, it.is_open());
        if order(&record) > order(history) {
            std::mem::swap(history, &mut record);
        }
        // Each month is a record of its own, so no day is in both.
        history.spec.usage.entries.append(&mut record.spec.usage.entries);
    }

    /// The latest record of each reservation that held nodes then, with its last day alone.
    pub fn into_open_records(self) -> Vec<Record> {
        let mut open: Vec<_> = self.histories.into_values().filter(Record::is_open).collect();
        for usage in open.iter_mut().map(|record| &mut record.spec.usage) {
            usage.entries.sort_by_key(|entry| entry.day);
            usage.forget_before(usage.last_day());
        }
        open
    }

    /// Each reservation's days up to now, of those that exist and those that are gone.
    pub fn up_to_now(mut self, present: &Present) -> Vec<RecordSpec> {
        let note = present.lease.ledger();
        let zone = self.zone(note.as_ref());
        for history in self.histories.values_mut() {
            history.spec.usage.entries.sort_by_key(|entry| entry.day);
        }
        let mut all = Vec::new();
        for reservation in present.reservations.iter() {
            let recorded = self.histories.remove(&reservation.meta.uid).map(|it| it.spec.usage);
            let usage = present.up_to_now(reservation, recorded, &zone);
            all.push(RecordSpec {
                reservation: reservation.name().into(),
                usage,
                cut_short: false,
            });
        }
        let closed = |it: Record| if it.is_open() { it.cut_short(note.as_ref()) } else { it.spec };
        all.extend(self.histories.into_values().map(closed));
        all
    }

    /// For a backup: records that are up to now, and grow no further.
    pub fn exported(self, present: &Present) -> Vec<RecordSpec> {
        let mut records = Vec::new();
        for mut history in self.up_to_now(present) {
            history.usage.rates.clear();
            let months = RecordSpec::split(&history.reservation, &history.usage).into_iter();
            records.extend(months.map(|it| RecordSpec { cut_short: history.cut_short, ..it }));
        }
        records.sort_by_cached_key(RecordSpec::name);
        records
    }

    pub fn statement(self, period: Period, present: &Present) -> Statement {
        let note = present.lease.ledger();
        let zone = self.zone(note.as_ref());
        let mut statement = Statement {
            observed_at: present.now,
            period,
            time_zone: zone.iana_name().unwrap_or("UTC").into(),
            ..Statement::default()
        };
        let mut cut_short = BTreeSet::new();
        for history in self.up_to_now(present) {
            if history.cut_short && period.has(history.usage.last_day()) {
                cut_short.insert(history.reservation.clone());
            }
            statement.add(&history.reservation, history.usage);
        }
        statement.cut_short = cut_short.into_iter().collect();
        let has_no_days =
            |it: &&Arc<Reservation>| it.status.usage.is_some() && it.status.ledger.is_none();
        let unkept: Vec<_> =
            present.reservations.iter().filter(has_no_days).map(|it| it.name()).collect();
        statement.qualify(note.as_ref(), &zone, &unkept);
        statement
    }

    /// The controller's, or else that of the latest record.
    fn zone(&self, note: Option<&LedgerNote>) -> TimeZone {
        let usages = self.histories.values().map(|history| &history.spec.usage);
        let latest = || usages.max_by_key(|usage| usage.at).map(|usage| &usage.time_zone);
        let name = note.map(|note| &note.time_zone).or_else(latest);
        name.and_then(|name| TimeZone::get(name).ok()).unwrap_or(TimeZone::UTC)
    }
}

impl Present<'_> {
    fn up_to_now(
        &self,
        reservation: &Reservation,
        recorded: Option<DailyUsage>,
        zone: &TimeZone,
    ) -> DailyUsage {
        let totals = reservation.status.usage.as_deref();
        let watched = totals.and_then(|totals| watched_until(totals, self.lease, self.now));
        let resumed = DailyUsage::resume(reservation, watched, zone, self.now);
        match (recorded, resumed) {
            (Some(mut recorded), Some(resumed)) => {
                recorded.merge(resumed);
                recorded
            }
            (None, Some(resumed)) => resumed,
            (Some(mut recorded), None) => {
                recorded.count_until(None, self.now);
                recorded
            }
            (None, None) => self.never_counted(reservation, zone),
        }
    }

    /// One that no controller has counted is sized by the nodes that it holds.
    fn never_counted(&self, reservation: &Reservation, zone: &TimeZone) -> DailyUsage {
        let label = held_label(reservation.name());
        let mut sizes: BTreeMap<&str, Size> = BTreeMap::new();
        for node in self.nodes.iter().filter(|node| node.meta.labels.has(&label)) {
            let size = sizes.entry(node.gpu_model().unwrap_or_default()).or_default();
            *size = size.plus(Size::of_node(node));
        }
        let since = unwatched_since(reservation, self.now, self.now);
        let mut daily = DailyUsage::begin(reservation, zone, since);
        let of_model = |(model, size)| ModelRates::of(model, Rates::unwatched(size));
        daily.rates = sizes.into_iter().map(of_model).collect();
        daily.count_until(None, self.now);
        daily
    }
}

impl Statement {
    fn add(&mut self, reservation: &str, usage: DailyUsage) {
        let period = self.period;
        let entries = usage.entries.into_iter().filter(|entry| period.has(entry.day));
        self.lines.extend(entries.map(|entry| Line {
            account: entry.account,
            reservation: reservation.into(),
            model: entry.model,
            day: entry.day,
            gpu_hours: entry.gpu_seconds.divided_by(3600.0),
            cpu_hours: entry.cpu_seconds.divided_by(3600.0),
        }));
    }

    /// Says what the figures leave out. `unkept` have totals, and no days.
    fn qualify(&mut self, note: Option<&LedgerNote>, zone: &TimeZone, unkept: &[&str]) {
        if let Some(names) = text::listed(unkept, 5).filter(|_| !self.period.has(None)) {
            self.incomplete.push(format!("the days of {names}, whose controller keeps no ledger"));
        }
        let Some(note) = note else {
            self.incomplete.push("the ledger's state, since no controller has kept one".into());
            return;
        };
        if let Some(fault) = &note.fault {
            self.incomplete.push(format!("what the controller could not record: {fault}"));
        }
        if let Some(first) =
            self.first_known_day(note, zone).filter(|it| self.period.first < Some(*it))
        {
            self.remarks.push(format!("The ledger has no days before {first}."));
        }
    }

    /// `None` if the period has no beginning, or is known from there on.
    fn first_known_day(&self, note: &LedgerNote, zone: &TimeZone) -> Option<Date> {
        self.period.first?;
        let kept_since = zone.to_datetime(note.since).date();
        // A restore brings days from before this cluster's controller began.
        self.lines.iter().filter_map(|line| line.day).chain([kept_since]).min()
    }
}
