//! Keeps each reservation's running totals, and its days for the ledger.
//!
//! A status is written only when its rates change. Counting never waits for those writes: the
//! Lease says both that the leader is watching, and until when the rates that are written held.

use super::{Census, LedgerTask, PodWatch, RecordWrite, Step};
use crate::{
    ledger::{RecordSpec, rates_by_model},
    pods::Occupants,
    reservation::{DailyUsage, Usage, later},
    usage::{Rates, unwatched_since},
};
use jiff::{SignedDuration, Timestamp};
use std::collections::HashMap;

/// How often one reservation's totals are written, at most.
const BEAT: SignedDuration = SignedDuration::from_secs(1);
const MOST_AT_ONCE: usize = 16;

#[derive(Debug)]
pub struct UsageWrite {
    pub name: String,
    pub uid: String,
    pub usage: Usage,
    pub ledger: DailyUsage,
}

/// One reservation's totals.
#[derive(Debug)]
struct Account {
    name: String,
    usage: Usage,
    /// Counted only when its rates change, or it is written. They have held until `usage.at`.
    daily: DailyUsage,
    /// Since when the status has had other rates, if it has.
    unwritten_since: Option<Timestamp>,
    write: WriteState,
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum WriteState {
    /// The next may begin at this time.
    Idle(Timestamp),
    /// With the first change that it does not have.
    UnderWay { misses_since: Option<Timestamp> },
}

/// Every reservation's totals, for as long as one replica leads.
#[derive(Debug)]
pub struct UsageTask {
    /// By UID.
    accounts: HashMap<String, Account>,
    began: Timestamp,
    /// What the leader before left on the Lease.
    watched_before: Option<Timestamp>,
    has_lapsed: bool,
    pub ledger: LedgerTask,
}

impl UsageTask {
    pub fn new(watched_before: Option<Timestamp>, ledger: LedgerTask, now: Timestamp) -> Self {
        Self { accounts: HashMap::new(), began: now, watched_before, has_lapsed: false, ledger }
    }

    /// Notes that nothing has been watched since the last step, because the process stood still.
    pub fn hear_of_lapse(&mut self) {
        self.has_lapsed = true;
    }

    /// Brings the totals up to `now`, and gives the writes to begin, the longest overdue first.
    pub fn step(&mut self, census: &Census, now: Timestamp) -> Step<UsageWrite> {
        self.close_those_that_have_gone(census, now);
        for occupants in census.occupants.values() {
            let uid = &occupants.reservation.meta.uid;
            if let Some(account) = self.accounts.get_mut(uid) {
                if let Some(since) = account.advance(occupants, self.has_lapsed, now) {
                    self.ledger.note_change(uid, since, now);
                }
            } else if let Some(account) = self.open(occupants, census.watch, now) {
                if account.has_anything_to_record() {
                    self.ledger.take_over(&account.daily, now);
                }
                self.accounts.insert(uid.clone(), account);
            }
        }
        self.ledger.settle_inheritance(census, |uid| self.accounts.contains_key(uid), now);
        self.has_lapsed = false;

        let under_way =
            self.accounts.values().filter(|it| matches!(it.write, WriteState::UnderWay { .. }));
        let room = MOST_AT_ONCE.saturating_sub(under_way.count());
        let mut unwritten: Vec<_> =
            self.accounts.iter_mut().filter(|(_, it)| it.unwritten_since.is_some()).collect();
        unwritten.sort_by_key(|(uid, account)| (account.unwritten_since, *uid));
        let mut step = Step::default();
        for (uid, account) in unwritten {
            let WriteState::Idle(next) = account.write else { continue };
            if next > now {
                step.wake_by(next);
            } else if step.actions.len() < room {
                account.write = WriteState::UnderWay { misses_since: None };
                step.actions.push(UsageWrite {
                    name: account.name.clone(),
                    uid: uid.clone(),
                    usage: account.usage.clone(),
                    ledger: account.days(),
                });
            }
        }
        step
    }

    fn close_those_that_have_gone(&mut self, census: &Census, now: Timestamp) {
        let is_gone = |uid: &String, account: &mut Account| {
            census.occupants.get(&account.name).is_none_or(|it| it.reservation.meta.uid != *uid)
        };
        for (_, Account { name, usage, mut daily, .. }) in self.accounts.extract_if(is_gone) {
            // After a lapse, there is no telling when it went.
            let cut_short = self.has_lapsed && !daily.rates.is_empty();
            let end = if cut_short { usage.at } else { now };
            daily.count_until(Some(end), end);
            daily.rates.clear();
            self.ledger.close(&RecordSpec { reservation: name, usage: daily, cut_short }, now);
        }
    }

    /// The writes to the ledger's records that are due. Call it right after [`Self::step`].
    pub fn record(&mut self, now: Timestamp) -> Step<RecordWrite> {
        let count = |uid: &str| {
            let account = self.accounts.get_mut(uid)?;
            Some((account.name.clone(), account.days()))
        };
        self.ledger.step(count, now)
    }

    pub fn hear_of_record(&mut self, write: &RecordWrite) {
        self.ledger.hear_of_success(write);
        if let Some(account) = self.accounts.get_mut(&write.uid) {
            account.daily.forget_before(write.last_day);
        }
    }

    /// The days of a reservation that this leader has not counted yet, with its present rates.
    fn open_days(&self, occupants: &Occupants, now: Timestamp) -> DailyUsage {
        let reservation = &occupants.reservation;
        let zone = &self.ledger.settings().zone;
        let rates = rates_by_model(occupants);
        let resumed = DailyUsage::resume(reservation, self.watched_before, zone, now);
        let mut daily = resumed.unwrap_or_else(|| {
            let since = unwatched_since(reservation, self.began, now);
            let mut first = DailyUsage::begin(reservation, zone, since);
            first.rates.clone_from(&rates);
            first.count_until(None, now);
            first
        });
        if !rates.is_empty() {
            daily.count_until(None, now);
        }
        daily.rates = rates;
        daily.set_zone(zone);
        daily.account = account_of(occupants).unwrap_or(&daily.account).into();
        daily
    }

    /// The account of a reservation that this leader has not counted yet. `None` while its pods are
    /// being listed for its first totals.
    fn open(&self, occupants: &Occupants, watch: PodWatch, now: Timestamp) -> Option<Account> {
        let reservation = &occupants.reservation;
        let rates = Rates::of(occupants);
        let is_listing =
            watch == PodWatch::Working && occupants.nodes.values().any(|on| on.held && !on.known);
        let (usage, unwritten_since) = match &reservation.status.usage {
            Some(stored) => {
                let has_days = reservation.status.ledger.is_some();
                let is_at_rest = stored.rates().is_zero() && rates.is_zero() && has_days;
                let watched = self.watched_before.unwrap_or(stored.at);
                (stored.until(self.watched_before, now), (!is_at_rest).then_some(watched))
            }
            None if is_listing => return None,
            // It is seen to hold nothing, so its time begins when it does.
            None if rates.is_zero() => (Usage { at: now, ..Usage::default() }, None),
            None => (Usage::begin(reservation, rates, self.began, now), Some(now)),
        };
        let write = WriteState::Idle(now);
        Some(Account {
            name: reservation.name().into(),
            usage: usage.with_rates(rates),
            daily: self.open_days(occupants, now),
            unwritten_since,
            write,
        })
    }

    pub fn hear_of_success(&mut self, write: &UsageWrite) {
        let Some(account) = self.accounts.get_mut(&write.uid) else { return };
        if let WriteState::UnderWay { misses_since } = account.write {
            account.unwritten_since = misses_since;
        }
        account.write = WriteState::Idle(later(write.usage.at, BEAT));
    }

    pub fn hear_of_failure(&mut self, write: &UsageWrite, now: Timestamp) {
        if let Some(account) = self.accounts.get_mut(&write.uid) {
            account.write = WriteState::Idle(later(now, BEAT));
        }
    }

    /// Each reservation's name and totals.
    pub fn totals(&self) -> impl Iterator<Item = (&str, &Usage)> {
        self.accounts.values().map(|account| (account.name.as_str(), &account.usage))
    }

    /// Until when the rates that are written are known to have held. `None` while no total grows.
    pub fn watched_until(&self) -> Option<Timestamp> {
        let growing = self
            .accounts
            .values()
            .filter(|it| !it.usage.rates().is_zero() || it.unwritten_since.is_some());
        growing.map(|account| account.unwritten_since.unwrap_or(account.usage.at)).min()
    }
}

/// `None` while the reservation is unreadable.
fn account_of(occupants: &Occupants) -> Option<&str> {
    let reservation = &occupants.reservation;
    Some(reservation.readable()?.account(reservation.name()))
}

impl Account {
    fn has_anything_to_record(&self) -> bool {
        !self.daily.entries.is_empty() || !self.daily.rates.is_empty()
    }

    /// Its days, up to the last count. Those of one that holds nothing stay as they were written.
    fn days(&mut self) -> DailyUsage {
        if !self.daily.rates.is_empty() || self.unwritten_since.is_some() {
            self.daily.count_until(Some(self.usage.at), self.usage.at);
        }
        self.daily.clone()
    }

    /// Adds the time since the last count, and goes on at the rates of `occupants`. Says since when
    /// they have differed from those before, if they do.
    fn advance(
        &mut self,
        occupants: &Occupants,
        has_lapsed: bool,
        now: Timestamp,
    ) -> Option<Timestamp> {
        let rates = rates_by_model(occupants);
        let account = account_of(occupants).unwrap_or(&self.daily.account);
        let missed_something = has_lapsed && !self.daily.rates.is_empty();
        let watched_until = if missed_something { self.usage.at } else { now };
        self.usage = self.usage.until(Some(watched_until), now).with_rates(Rates::of(occupants));

        let is_charged_elsewhere = account != self.daily.account && !rates.is_empty();
        if !missed_something && !is_charged_elsewhere && rates == self.daily.rates {
            return None;
        }
        let account = account.to_string();
        self.daily.count_until(Some(watched_until), now);
        self.daily.rates = rates;
        self.daily.account = account;
        self.unwritten_since.get_or_insert(watched_until);
        if let WriteState::UnderWay { misses_since } = &mut self.write {
            misses_since.get_or_insert(watched_until);
        }
        Some(watched_until)
    }
}
