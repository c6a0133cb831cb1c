//! Adds time to a reservation's days.

use crate::{
    pods::{Occupants, OnNode},
    reservation::{DailyUsage, Entry, HeldSpan, ModelRates, Reservation, Shares, Usage, later},
    usage::Rates,
};
use jiff::{SignedDuration, Timestamp, civil::Date, tz::TimeZone};
use std::collections::BTreeMap;

/// A week, whatever its zone and its clocks do.
pub const HOLDS_KEPT: SignedDuration = SignedDuration::from_hours(8 * 24);

/// Of the nodes that are held now, sorted by model.
pub fn rates_by_model(occupants: &Occupants) -> Vec<ModelRates> {
    let mut by_model: BTreeMap<&str, Vec<&OnNode>> = BTreeMap::new();
    for on in occupants.nodes.values().filter(|on| on.held) {
        by_model.entry(&on.model).or_default().push(on);
    }
    let of_model = |(model, nodes)| ModelRates::of(model, Rates::of_nodes(nodes));
    by_model.into_iter().map(of_model).collect()
}

impl ModelRates {
    pub(super) fn of(model: &str, rates: Rates) -> Self {
        Self { model: model.into(), gpus: rates.gpus, cpus: rates.cpus }
    }
}

/// Whether anyone saw what the nodes did in a stretch of time.
#[derive(Clone, Copy)]
enum Sight {
    Watched,
    Unwatched,
}

impl Sight {
    fn of(self, rates: Shares) -> Shares {
        match self {
            Self::Watched => rates,
            Self::Unwatched => Shares::unwatched(rates.reserved),
        }
    }
}

impl DailyUsage {
    /// With nothing counted, and no rates.
    pub fn begin(reservation: &Reservation, zone: &TimeZone, at: Timestamp) -> Self {
        let name = reservation.name();
        let mut daily = Self {
            uid: reservation.meta.uid.clone(),
            at,
            account: reservation.readable().map_or(name, |spec| spec.account(name)).into(),
            booking: reservation.tenancy(),
            ..Self::default()
        };
        daily.set_zone(zone);
        daily
    }

    /// What the status of `reservation` has, brought up to `now`. `None` if it has no totals.
    /// The rates in its status are known to have held until `watched`.
    pub fn resume(
        reservation: &Reservation,
        watched: Option<Timestamp>,
        zone: &TimeZone,
        now: Timestamp,
    ) -> Option<Self> {
        let totals = reservation.status.usage.as_deref()?;
        let Some(stored) = reservation.status.ledger.as_deref() else {
            return Some(Self::undated(reservation, &totals.until(watched, now), zone));
        };
        // A restore has brought the status of another object, whose records have its days.
        if stored.uid != reservation.meta.uid {
            return None;
        }
        // An older controller, which keeps no ledger, has written other rates since.
        let watched = watched.filter(|_| stored.at >= totals.at);
        let mut daily = stored.clone();
        if !daily.rates.is_empty() {
            daily.count_until(watched, now);
        }
        Some(daily)
    }

    /// Totals from before the ledger. Nothing says on which days they grew, or on which model.
    fn undated(reservation: &Reservation, totals: &Usage, zone: &TimeZone) -> Self {
        let mut daily = Self::begin(reservation, zone, totals.at);
        let Usage { gpu_seconds, cpu_seconds, .. } = *totals;
        if gpu_seconds.reserved + cpu_seconds.reserved > 0.0 {
            let account = daily.account.clone();
            daily.entries.push(Entry { account, gpu_seconds, cpu_seconds, ..Entry::default() });
        }
        daily
    }

    pub fn set_zone(&mut self, zone: &TimeZone) {
        self.time_zone = zone.iana_name().unwrap_or("UTC").into();
    }

    pub(super) fn zone(&self) -> TimeZone {
        TimeZone::get(&self.time_zone).unwrap_or(TimeZone::UTC)
    }

    /// Counts the time until `now`. The rates are known to have held until `watched`, and the rest
    /// is unknown. A clock that steps back takes nothing away.
    pub fn count_until(&mut self, watched: Option<Timestamp>, now: Timestamp) {
        self.count(watched.unwrap_or(self.at).min(now), Sight::Watched);
        self.count(now, Sight::Unwatched);
    }

    fn count(&mut self, until: Timestamp, sight: Sight) {
        if self.rates.is_empty() {
            self.at = self.at.max(until);
        }
        while self.at < until {
            let end = self.end_of_day().min(until);
            let seconds = end.duration_since(self.at).as_secs_f64();
            // After a change of zone it can be yesterday again. That day is not opened a second time.
            let day = Some(self.zone().to_datetime(self.at).date()).max(self.last_day());
            for ModelRates { model, gpus, cpus } in self.rates.clone() {
                let entry = self.entry(day, model);
                entry.gpu_seconds = entry.gpu_seconds.plus(sight.of(gpus), seconds);
                entry.cpu_seconds = entry.cpu_seconds.plus(sight.of(cpus), seconds);
            }
            let gpus: f64 = self.rates.iter().map(|rates| rates.gpus.reserved).sum();
            self.note_held(HeldSpan { from: self.at, until: end, gpus: gpus as i64 });
            self.at = end;
        }
    }

    /// Only a Booking's holds are kept. An old one stays while a later one goes on from it.
    pub fn note_held(&mut self, span: HeldSpan) {
        if self.booking.is_none() {
            return;
        }
        match self.held.last_mut() {
            Some(last) if last.until == span.from && last.gpus == span.gpus => {
                last.until = span.until
            }
            _ => self.held.push(span),
        }
        let is_forgotten = |pair: &[HeldSpan]| {
            later(pair[0].until, HOLDS_KEPT) < span.until && pair[0].until < pair[1].from
        };
        if let Some(last_forgotten) = self.held.windows(2).rposition(is_forgotten) {
            self.held.drain(..=last_forgotten);
        }
    }

    /// The next midnight after the count.
    pub fn end_of_day(&self) -> Timestamp {
        let tomorrow = self.at.to_zoned(self.zone()).tomorrow();
        let midnight = tomorrow.and_then(|tomorrow| tomorrow.start_of_day());
        midnight.map_or(Timestamp::MAX, |midnight| midnight.timestamp())
    }

    /// The entry of the present account, which is made if there is none.
    fn entry(&mut self, day: Option<Date>, model: String) -> &mut Entry {
        let is_meant =
            |it: &Entry| it.day == day && it.account == self.account && it.model == model;
        let position = self.entries.iter().rposition(is_meant).unwrap_or(self.entries.len());
        if position == self.entries.len() {
            let account = self.account.clone();
            self.entries.push(Entry { day, account, model, ..Entry::default() });
        }
        &mut self.entries[position]
    }

    pub fn last_day(&self) -> Option<Date> {
        self.entries.last()?.day
    }

    /// Forgets what a record now has for good. The last day stays, since it may still grow.
    pub fn forget_before(&mut self, day: Option<Date>) {
        self.entries.retain(|entry| entry.day.is_some() && entry.day >= day);
    }

    /// Takes in another count of the same reservation. The later one is right from its first day on.
    pub fn merge(&mut self, mut other: Self) {
        if other.at < self.at {
            std::mem::swap(self, &mut other);
        }
        let first_day = other.entries.iter().filter_map(|entry| entry.day).min();
        let has_undated = other.entries.iter().any(|entry| entry.day.is_none());
        let is_replaced = |entry: &Entry| match entry.day {
            Some(day) => first_day.is_some_and(|first| first <= day),
            None => has_undated,
        };
        let mut entries = std::mem::take(&mut self.entries);
        entries.retain(|entry| !is_replaced(entry));
        entries.append(&mut other.entries);
        entries.sort_by_key(|entry| entry.day);
        *self = Self { entries, ..other };
    }
}
