//! What a namespace holds under one policy, against what that allows.
//!
//! Limits count holds, with their leads, and the GPUs of whole nodes. The past comes from the ledger,
//! so that cancelling a booking does not undo it. The future comes from the reservations.
//!
//! Only the moments, runs and weeks that the booking in question touches are judged. An excess
//! elsewhere, which someone may have approved, is none of its business.

use super::PolicySpec;
use crate::{
    k8s::Node,
    ledger::{HOLDS_KEPT, Period, Present, Reading},
    reservation::{HeldSpan, Reservation, Span, Tenancy, later},
    text,
    timeline::Inventory,
};
use jiff::{SignedDuration, Timestamp, ToSpan, civil::Date, tz::TimeZone};
use serde::Serialize;
use std::collections::BTreeMap;

/// Holds with less than this between them touch: nobody else could use the gap.
const TOUCHING: SignedDuration = SignedDuration::from_mins(1);
/// Under a drain each hold can evict people, so it costs at least this long.
const LEAST_CHARGE: SignedDuration = SignedDuration::from_hours(1);

/// What one namespace's bookings under one policy have held, by the UID of each reservation.
#[derive(Debug, Clone, Default)]
pub struct Past(BTreeMap<String, Vec<HeldSpan>>);

impl Past {
    /// The days whose records bear on the limits of `policy`.
    pub fn period(policy: &PolicySpec, now: Timestamp) -> Period {
        let longest_run = policy.limits.duration.map(|length| length.0).unwrap_or_default();
        let first = later(now, -longest_run.max(HOLDS_KEPT)).max(Timestamp::UNIX_EPOCH);
        Period { first: Some(TimeZone::UTC.to_datetime(first).date()), end: None }
    }

    pub fn of(tenancy: &Tenancy, reading: Reading, present: &Present) -> Self {
        let usages = reading.up_to_now(present).into_iter().map(|history| history.usage);
        let own = usages.filter(|usage| usage.booking.as_ref() == Some(tenancy));
        Self(own.map(|usage| (usage.uid, usage.held)).collect())
    }
}

/// The holds of `reservation` from `now` on. Where a lead reaches into the window before, it counts once.
fn holds_to_come(reservation: &Reservation, inventory: &Inventory) -> Vec<HeldSpan> {
    let Some(spec) = reservation.readable() else { return Vec::new() };
    let gpus = gpus_of(reservation, inventory);
    let mut spans: Vec<HeldSpan> = Vec::new();
    for window in spec.windows_in_sight(inventory.now) {
        let earliest = spans.last().map_or(inventory.now, |last| last.until);
        let from = window.hold_from.unwrap_or(earliest).max(earliest);
        spans.push(HeldSpan { from, until: window.end.unwrap_or(Timestamp::MAX), gpus });
    }
    spans
}

/// Those of all its members. One that lacks some is owed them, and so counts its amount.
pub(super) fn gpus_of(reservation: &Reservation, inventory: &Inventory) -> i64 {
    let members = inventory.nodes_named(reservation.node_names()).into_iter();
    let amount = reservation.readable().and_then(|spec| spec.nodes.amount());
    members.map(Node::gpus).fold(0, i64::saturating_add).max(amount.map_or(0, |it| it.wanted()))
}

impl HeldSpan {
    fn span(&self) -> Span {
        Span { from: self.from, until: self.until }
    }
}

/// `spans`, with those that touch made one. Each has the most GPUs of its parts.
fn runs(spans: impl IntoIterator<Item = HeldSpan>) -> Vec<HeldSpan> {
    let mut spans: Vec<_> = spans.into_iter().collect();
    spans.sort_by_key(|span| span.from);
    let mut runs: Vec<HeldSpan> = Vec::new();
    for span in spans {
        match runs.last_mut() {
            Some(last) if span.from < later(last.until, TOUCHING) => {
                last.until = last.until.max(span.until);
                last.gpus = last.gpus.max(span.gpus);
            }
            _ => runs.push(span),
        }
    }
    runs
}

fn hours(length: SignedDuration) -> f64 {
    length.as_secs_f64() / 3600.0
}

/// What one namespace has under one policy.
pub struct Holdings<'a> {
    policy: &'a PolicySpec,
    /// By the UID of each reservation, its holds in the past and to come.
    holds: BTreeMap<String, Vec<HeldSpan>>,
    /// How many of the reservations have not ended.
    bookings: usize,
    zone: &'a TimeZone,
    now: Timestamp,
}

/// What a namespace has used of its limits, for `offer`.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Allowance {
    pub gpus_held_now: i64,
    pub gpu_hours_this_week: f64,
    pub gpu_hours_next_week: f64,
    pub bookings: usize,
}

impl<'a> Holdings<'a> {
    /// `reservations` are all that the namespace has under `policy`.
    pub fn of<'r>(
        reservations: impl IntoIterator<Item = &'r Reservation>,
        policy: &'a PolicySpec,
        past: &Past,
        inventory: &Inventory,
        zone: &'a TimeZone,
    ) -> Self {
        let now = inventory.now;
        let mut holds = past.0.clone();
        for spans in holds.values_mut() {
            spans.retain(|span| span.from < now);
            spans.iter_mut().for_each(|span| span.until = span.until.min(now));
        }
        let mut bookings = 0;
        for reservation in reservations {
            let to_come = holds_to_come(reservation, inventory);
            bookings += usize::from(!to_come.is_empty());
            holds.entry(reservation.meta.uid.clone()).or_default().extend(to_come);
        }
        Self { policy, holds, bookings, zone, now }
    }

    fn all(&self) -> impl Iterator<Item = HeldSpan> {
        self.holds.values().flatten().copied()
    }

    fn moment(&self, time: Timestamp) -> String {
        text::moment_in(time, Some(self.zone))
    }

    fn gpus_at(&self, time: Timestamp) -> i64 {
        let holding = self.all().filter(|span| span.from <= time && time < span.until);
        holding.map(|span| span.gpus).fold(0, i64::saturating_add)
    }

    fn monday_of(&self, time: Timestamp) -> Date {
        let day = self.zone.to_datetime(time).date();
        day.saturating_sub(i64::from(day.weekday().to_monday_zero_offset()).days())
    }

    /// By the Monday of each week that `span` has a part of, its GPU-hours in that week.
    fn weeks_of(&self, span: HeldSpan) -> Vec<(Date, f64)> {
        let midnight =
            |day: Date| day.to_zoned(self.zone.clone()).map_or(Timestamp::MAX, |it| it.timestamp());
        let mondays = self.monday_of(span.from).series(1.week());
        let share = |monday: Date| {
            let until = midnight(monday.saturating_add(1.week())).min(span.until);
            (
                monday,
                hours(until.duration_since(midnight(monday).max(span.from))) * span.gpus as f64,
            )
        };
        // An admin may have taken a reservation's end away. No booking reaches further than this.
        mondays.take(60).take_while(|monday| midnight(*monday) < span.until).map(share).collect()
    }

    fn gpu_hours_by_week(&self) -> BTreeMap<Date, f64> {
        let mut weeks = BTreeMap::new();
        let this_week = self.monday_of(self.now).to_zoned(self.zone.clone());
        let this_week = this_week.map_or(self.now, |monday| monday.timestamp());
        for span in self.all().filter(|span| span.until > this_week) {
            for (monday, gpu_hours) in
                self.weeks_of(HeldSpan { from: span.from.max(this_week), ..span })
            {
                *weeks.entry(monday).or_default() += gpu_hours;
            }
        }
        if self.policy.template.drain.is_some() {
            for hold in self.holds.values().flat_map(|spans| runs(spans.iter().copied())) {
                let short_by =
                    LEAST_CHARGE - hold.until.duration_since(hold.from).min(LEAST_CHARGE);
                *weeks.entry(self.monday_of(hold.from)).or_default() +=
                    hours(short_by) * hold.gpus as f64;
            }
        }
        weeks
    }

    pub fn allowance(&self) -> Allowance {
        let weeks = self.gpu_hours_by_week();
        let monday = self.monday_of(self.now);
        let in_week = |monday| weeks.get(&monday).copied().unwrap_or_default();
        Allowance {
            gpus_held_now: self.gpus_at(self.now),
            gpu_hours_this_week: in_week(monday),
            gpu_hours_next_week: in_week(monday.saturating_add(1.week())),
            bookings: self.bookings,
        }
    }

    /// A sentence for each limit that `judged`, one of its reservations, passes.
    pub(super) fn excesses(&self, judged: &Reservation, inventory: &Inventory) -> Vec<String> {
        let own = holds_to_come(judged, inventory);
        let excesses = [
            self.too_many_gpus(&own),
            self.too_long(&own),
            self.too_many_hours(&own),
            self.too_far_ahead(&own),
            self.too_many_bookings(),
        ];
        excesses.into_iter().flatten().collect()
    }

    fn too_many_gpus(&self, own: &[HeldSpan]) -> Option<String> {
        let limit = i64::from(self.policy.limits.gpus?);
        let own_gpus = own.first()?.gpus;
        let is_within_own = |time: Timestamp| {
            let next = own.partition_point(|span| span.until <= time);
            own.get(next).is_some_and(|span| span.from <= time)
        };
        // The total rises only where a hold begins. Ends sort before beginnings at the same time.
        let mut turns: Vec<_> =
            self.all().flat_map(|it| [(it.from, it.gpus), (it.until, -it.gpus)]).collect();
        turns.sort_unstable();
        let mut held = 0;
        for at_once in turns.chunk_by(|one, other| one.0 == other.0) {
            held += at_once.iter().map(|(_, change)| change).sum::<i64>();
            let time = at_once[0].0;
            if held > limit && is_within_own(time) {
                let remedy = match limit - (held - own_gpus) {
                    ..=0 => "None are left then: choose another time".into(),
                    left => {
                        format!("Whole nodes with up to {left} GPUs would be within it")
                    }
                };
                return Some(format!(
                    "The namespace would hold {held} GPUs at {}, and its limit is {limit}. {remedy}.",
                    self.moment(time)
                ));
            }
        }
        None
    }

    fn too_long(&self, own: &[HeldSpan]) -> Option<String> {
        let limit = self.policy.limits.duration?.0;
        let length = |run: &HeldSpan| run.until.duration_since(run.from);
        let is_own = |run: &HeldSpan| own.iter().any(|span| span.span().meets(run.span()));
        let run = runs(self.all()).into_iter().find(|run| length(run) > limit && is_own(run))?;
        Some(format!(
            "The namespace would hold nodes for {} without a break from {}, and its limit is {}. \
             End by {}, or leave a gap between its bookings.{}",
            text::length(length(&run)),
            self.moment(run.from),
            text::length(limit),
            self.moment(later(run.from, limit)),
            self.remark_on_leads()
        ))
    }

    fn too_many_hours(&self, own: &[HeldSpan]) -> Option<String> {
        let limit = f64::from(self.policy.limits.gpu_hours_per_week?);
        let weeks = self.gpu_hours_by_week();
        let touched = own.iter().flat_map(|span| self.weeks_of(*span));
        let mut totals = touched.filter_map(|(monday, _)| Some((monday, *weeks.get(&monday)?)));
        let (monday, total) = totals.find(|(_, total)| *total > limit + 1e-6)?;
        let least = if self.policy.template.drain.is_some() {
            " Each window counts at least 1h."
        } else {
            ""
        };
        Some(format!(
            "The namespace would have {} GPU-hours in the week from {monday}, and its limit is \
             {limit}. Book {} fewer in that week.{}{least}",
            text::decimal(total),
            text::decimal(total - limit),
            self.remark_on_leads()
        ))
    }

    fn remark_on_leads(&self) -> String {
        let remark = |lead| format!(" The {} before each start count too.", text::length(lead));
        self.policy.template.lead_time.map(|lead| remark(lead.0)).unwrap_or_default()
    }

    fn too_far_ahead(&self, own: &[HeldSpan]) -> Option<String> {
        let ahead = self.policy.limits.ahead();
        let latest = later(self.now, ahead);
        let end = own.last().map(|span| span.until).filter(|end| *end > latest)?;
        Some(format!(
            "It ends at {}, and nothing may end more than {} ahead. End it by {}.",
            self.moment(end),
            text::length(ahead),
            self.moment(latest)
        ))
    }

    fn too_many_bookings(&self) -> Option<String> {
        let limit = self.policy.limits.bookings();
        (self.bookings > limit).then(|| {
            format!(
                "The namespace would have {} bookings that have not ended, and its limit is {limit}. \
                 Cancel one first.",
                self.bookings
            )
        })
    }
}
