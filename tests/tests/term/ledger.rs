//! The stand-in's UsageRecords, and the judge's own record of each account's days.

use crate::{
    booking::{Booking, minutes},
    rules::{Breach, Parts, Rule, use_beyond_reserved},
    world::{GPUS, World},
};
use jiff::{Timestamp, civil::Date, tz::TimeZone};
use reserve_model::{
    control::LedgerSettings,
    ledger::{Period, Present, Reading, Record, RecordSpec},
    reservation::{Shares, lease::Lease},
};
use serde_json::{from_value, json};
use std::collections::{BTreeMap, BTreeSet};

pub fn settings() -> LedgerSettings {
    LedgerSettings { zone: TimeZone::get("Europe/Berlin").unwrap(), keep_days: 800 }
}

/// What one booking holds and uses, and for whom.
#[derive(Clone, PartialEq)]
struct Charge {
    account: String,
    rates: Parts,
}

/// GPU-seconds.
#[derive(Debug, Default, Clone, Copy)]
struct Day {
    totals: Parts,
    /// By how much the ledger may differ, because of what changed while no controller could see it.
    doubt: f64,
}

#[derive(Default)]
pub struct Days {
    /// By booking.
    charges: BTreeMap<String, Charge>,
    /// The same, when the controller was last up to date.
    last_seen: BTreeMap<String, Charge>,
    /// Whether the controller is up to date.
    is_seen: bool,
    /// Those that the controller has seen holding nodes.
    holders: BTreeSet<String>,
    /// The others that have held nodes, each with every account that it has had meanwhile.
    unseen_holders: BTreeSet<(String, String)>,
    by_account: BTreeMap<(String, Date), Day>,
}

/// The seconds that each day has of the time from `from` until `until`.
fn split(from: Timestamp, until: Timestamp) -> Vec<(Date, f64)> {
    let zone = settings().zone;
    let midnight = |day: Date| zone.to_timestamp(day.at(0, 0, 0, 0)).unwrap();
    let days = zone.to_datetime(from).date().series(jiff::Span::new().days(1));
    let share = |day: Date| {
        let end = midnight(day.tomorrow().unwrap()).min(until);
        (day, end.duration_since(midnight(day).max(from)).as_secs_f64())
    };
    days.take_while(|day| midnight(*day) < until).map(share).collect()
}

impl Days {
    pub fn measure<'a>(
        &mut self,
        rates: impl Iterator<Item = (&'a Booking, Parts)>,
        is_seen: bool,
        now: Timestamp,
    ) {
        self.is_seen = is_seen;
        self.charges.clear();
        for (booking, rates) in rates.filter(|(_, rates)| rates[0] + rates[1] + rates[2] > 0.0) {
            let account = booking.account.unwrap_or(&booking.name).to_string();
            if is_seen {
                self.holders.insert(booking.name.clone());
            }
            let is_news = !self.holders.contains(&booking.name)
                && self.unseen_holders.insert((booking.name.clone(), account.clone()));
            // Nobody saw when it first took its nodes, or for whom, so the ledger puts that at its hold.
            if let Some(span) = booking.span(now).filter(|_| is_news) {
                self.doubt(&account, rates[0], span.hold.max(booking.made), now);
            }
            self.charges.insert(booking.name.clone(), Charge { account, rates });
        }
        if is_seen {
            self.last_seen.clone_from(&self.charges);
        }
    }

    fn doubt(&mut self, account: &str, gpus: f64, from: Timestamp, until: Timestamp) {
        for (day, seconds) in split(from, until.max(from)) {
            self.by_account.entry((account.into(), day)).or_default().doubt += gpus * seconds;
        }
    }

    pub fn pass(&mut self, from: Timestamp, until: Timestamp) {
        for (day, seconds) in split(from, until) {
            for Charge { account, rates } in self.charges.values() {
                let Day { totals, doubt } =
                    self.by_account.entry((account.clone(), day)).or_default();
                (0..3).for_each(|part| totals[part] += rates[part] * seconds);
                if !self.is_seen {
                    *doubt += use_beyond_reserved(rates) * seconds;
                }
            }
        }
        let unseen = |one: &BTreeMap<String, Charge>, other: &BTreeMap<String, Charge>| {
            let differing = one.iter().filter(|(name, charge)| other.get(*name) != Some(charge));
            differing.map(|(_, charge)| charge.clone()).collect::<Vec<_>>()
        };
        for charge in
            [unseen(&self.charges, &self.last_seen), unseen(&self.last_seen, &self.charges)]
                .concat()
        {
            self.doubt(&charge.account, charge.rates.into_iter().fold(0.0, f64::max), from, until);
        }
    }

    /// One that is deleted while no controller runs is charged only until it was last watched, and
    /// its record may lack the minute before that.
    pub fn hear_of_release(&mut self, name: &str, last_seen_at: Timestamp, now: Timestamp) {
        // Its hold may have ended since, unseen.
        let charge = self.last_seen.get(name).or(self.charges.get(name));
        let Some(charge) = charge.cloned().filter(|_| last_seen_at < now) else { return };
        let gpus = charge.rates[0] + GPUS as f64;
        self.doubt(&charge.account, gpus, last_seen_at - minutes(1), now);
    }
}

impl World {
    /// Now and then a write stops after its first record, as after a kill. Says whether it was whole.
    pub fn write_records(&mut self, records: &[RecordSpec]) -> bool {
        for record in records {
            let stored = self.records.get(&record.name());
            if let Some(spec) = record.replacing(stored.map(|it| &it.spec)) {
                self.records.insert(spec.name(), Record { spec, ..Record::default() });
                self.judge.count("record writes");
            }
            if (self.log.len() + self.now.as_second() as usize).is_multiple_of(23) {
                self.judge.count("records that failed to be written");
                return false;
            }
        }
        true
    }

    pub fn read_ledger(&self) -> Reading {
        let mut reading = Reading::default();
        self.records.values().for_each(|record| reading.add(record.clone()));
        reading
    }

    fn lease(&self) -> Lease {
        let annotations = json!({
            "nodereserve.dev/watched-until": json!(self.watched_until).to_string(),
            "nodereserve.dev/ledger": json!(self.ledger_note).to_string(),
        });
        from_value(json!({"metadata": {"annotations": annotations}})).unwrap()
    }

    /// Holds what `usage --by account,day` would print against the judge's own days.
    pub fn check_ledger(&mut self) -> Result<(), Breach> {
        let nodes: Vec<_> = self.nodes.values().cloned().collect();
        let lease = self.lease();
        let present = Present {
            reservations: &self.reservations,
            nodes: &nodes,
            lease: &lease,
            now: self.now,
        };
        let statement = self.read_ledger().statement(Period::default(), &present);
        let mut reported: BTreeMap<_, Shares> =
            self.judge.days.by_account.keys().map(|key| (key.clone(), Shares::default())).collect();
        for line in &statement.lines {
            self.require(line.day.is_some(), Rule::LedgerAgrees, || {
                format!("{line:?} has no day")
            })?;
            let sum = reported.entry((line.account.clone(), line.day.unwrap())).or_default();
            *sum = sum.plus(line.gpu_hours, 3600.0);
        }
        for (key, it) in &reported {
            let Day { totals, doubt } =
                self.judge.days.by_account.get(key).copied().unwrap_or_default();
            let near = |part: usize, least: f64, most: f64| {
                (least - doubt - 0.01..=most + doubt + 0.01).contains(&totals[part])
            };
            let agrees = near(0, it.reserved, it.reserved)
                && near(1, it.used, it.used + it.unknown)
                && near(2, it.borrowed, it.borrowed + it.unknown);
            self.require(agrees, Rule::LedgerAgrees, || {
                format!("{key:?} has {it:?}, and had {totals:?} give or take {doubt}")
            })?;
            self.judge.count(if doubt == 0.0 {
                "days compared"
            } else {
                "days compared with some doubt"
            });
            if ["2027-03-28", "2027-10-31"].contains(&key.1.to_string().as_str()) {
                self.judge.count("days with a change of the clocks");
            }
        }
        statement.cut_short.iter().for_each(|_| self.judge.count("reservations cut short"));
        Ok(())
    }
}
