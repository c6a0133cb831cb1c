//! Merges the flags of `book` into a Booking. What is left out keeps its value.

use super::{Booking, BookingSpec, Desk, Policy, PolicySpec};
use crate::{
    Invalid, invalid,
    k8s::Namespaces,
    reservation::{Start, Times, When, later, origin::Origin},
    text,
};
use jiff::Timestamp;

#[derive(Debug, Clone, Default)]
pub struct Ask {
    pub origin: Origin,
    pub policy: Option<String>,
    pub gpus: Option<i32>,
    pub times: Times,
    /// An empty text takes it back.
    pub reason: Option<String>,
    pub contact: Option<String>,
}

impl Ask {
    /// The policy to book under: that of the stored Booking, of the flag, or the only one on offer.
    pub fn policy_name(
        &self,
        stored: Option<&BookingSpec>,
        policies: &[Policy],
        namespaces: &Namespaces,
    ) -> Result<String, Invalid> {
        let Origin { namespace, name } = &self.origin;
        match (stored.map(|it| &it.policy), &self.policy) {
            (Some(own), Some(given)) if own != given => {
                invalid!(
                    "booking {name} is under {own}, and cannot change that: cancel it, and book again"
                )
            }
            (Some(policy), _) | (None, Some(policy)) => return Ok(policy.clone()),
            (None, None) => {}
        }
        let offered = policies.iter().filter(|it| it.offered_to(namespace, namespaces).is_some());
        match &offered.map(|it| &it.meta.name).collect::<Vec<_>>()[..] {
            [only] => Ok((*only).clone()),
            [] => invalid!(
                "nothing is offered to namespace {namespace}: give yours with -n, or ask your \
                 cluster's administrators"
            ),
            several => invalid!("say which pool with --policy: {}", text::some(several, 10)),
        }
    }

    /// The spec that is asked for. `policy` is the one called `policy_name`, if that can be read.
    pub fn merge(
        &self,
        stored: Option<&Booking>,
        policy_name: &str,
        policy: Option<&PolicySpec>,
        now: Timestamp,
    ) -> Result<BookingSpec, Invalid> {
        let old = stored.and_then(|booking| booking.spec.as_ref().ok());
        let Some(gpus) = self.gpus.or(old.map(|old| old.gpus)) else {
            invalid!("there is no booking {} yet: say how many GPUs with --gpus", self.origin);
        };
        if self.times.lead.is_some() || self.times.avoid.is_some() || self.times.empty_by.is_some()
        {
            invalid!(
                "--lead, --avoid and --empty-by are for the pool's administrator: leave them out"
            );
        }
        let mut times = self.times.clone();
        if old.is_none() && times.start.is_none() && times.every.is_none() {
            let is_counted_back = times.end.is_some() && times.duration.is_some();
            times.start = start_after_clearing(policy, now).filter(|_| !is_counted_back);
        }
        let old_times = old.map(BookingSpec::times);
        let created = stored.and_then(|booking| booking.meta.creation_timestamp);
        let mut new = old_times.clone().unwrap_or_default();
        new.reschedule(&self.origin.name, &times, old_times.as_ref().map(|it| (it, created)), now)
            .map_err(|why| self.in_a_tenants_words(&why))?;
        let (start_time, Some(end_time)) = new.bounds() else {
            invalid!("a booking needs an end: give it --duration, or --end");
        };
        let text = |given: &Option<String>, old: Option<&String>| {
            given.as_ref().or(old).filter(|text| !text.trim().is_empty()).cloned()
        };
        Ok(BookingSpec {
            policy: policy_name.into(),
            gpus,
            start_time,
            end_time,
            repeat: new.repeat().cloned(),
            reason: text(&self.reason, old.and_then(|old| old.reason.as_ref())),
            contact: text(&self.contact, old.and_then(|old| old.contact.as_ref())),
        })
    }

    /// What may surprise in `wanted`, which these flags have made of `old`.
    pub fn remarks(
        &self,
        wanted: &BookingSpec,
        old: Option<&BookingSpec>,
        now: Timestamp,
    ) -> Vec<String> {
        wanted.times().remarks_on_dates(&self.times, old.map(BookingSpec::times).as_ref(), now)
    }

    /// The rules for times are those of a reservation, whose verbs a tenant does not have.
    fn in_a_tenants_words(&self, Invalid(why): &Invalid) -> Invalid {
        let Origin { namespace, name } = &self.origin;
        let why = why.replace(
            &format!("reserve release {name}"),
            &format!("reserve cancel {name} -n {namespace}"),
        );
        Invalid(why.replace("reservation ", "booking ").replace("release it", "cancel it"))
    }

    /// Whether `earliest` has to be made a time. A Booking that has its start keeps it, so that the
    /// command can be run again.
    pub fn looks_for_a_start(&self, stored: Option<&BookingSpec>, now: Timestamp) -> bool {
        let has_its_start = stored.is_some_and(|spec| spec.end_time > now);
        self.times.is_earliest() && !(has_its_start && self.times.start == Some(Start::Earliest))
    }

    /// The same flags, with the first start at which there is room in place of `earliest`.
    pub fn at_the_earliest(&self, stored: Option<&Booking>, desk: &Desk) -> Result<Self, Invalid> {
        let now = desk.inventory.now;
        if self.times.start.is_some()
            && (self.times.duration.is_none() || self.times.every.is_some())
        {
            invalid!(
                "--start earliest looks for room for one window: add --duration, and leave out --every"
            );
        }
        let starting_at =
            |time| Self { times: self.times.starting_at(When::At(time)), ..self.clone() };
        let trial = starting_at(now).merge(stored, &desk.tenancy.policy, Some(desk.policy), now)?;
        let Some(start) = desk.earliest(&self.origin, &trial) else {
            invalid!(
                "at no time in the next 400 days are {} of {} free for {}: ask for less. `kubectl \
                 reserve calendar` shows what is booked",
                text::count(trial.gpus as usize, "GPU"),
                trial.policy,
                text::length(trial.end_time.duration_since(now))
            );
        };
        Ok(starting_at(start))
    }
}

/// Under a drain, "now" means as soon as the nodes can have been cleared.
fn start_after_clearing(policy: Option<&PolicySpec>, now: Timestamp) -> Option<Start> {
    let sample = policy?.reservation_for("tenant");
    sample.drain.is_some().then(|| Start::At(When::At(later(now, sample.lead()))))
}
