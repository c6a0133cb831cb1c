//! Keeps each reservation by amount at its amount.
//!
//! The cache only says which reservations to look at. [`crate::allocate::settle`] then decides from
//! a fresh read.

use super::{Census, Report, Step, Survey};
use crate::{
    allocate::{MemberSet, Moment, Order, Presence, exchange_chance, next_exchange_chance},
    pods::Occupants,
    reservation::{Reservation, later},
    status::Prospect,
    timeline::Inventory,
};
use jiff::{SignedDuration, Timestamp};
use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

/// How many reservations are settled from one read. The rest follow in the next step.
const BATCH: usize = 100;
/// The pause after an order that changed nothing doubles from the first to the second.
const FIRST_PAUSE: SignedDuration = SignedDuration::from_secs(1);
const LONGEST_PAUSE: SignedDuration = SignedDuration::from_mins(5);

/// By reservation, what is to become of its members.
#[derive(Debug, Clone, Default)]
pub struct Prospects(BTreeMap<String, (Arc<Report>, Prospect)>);

impl Prospects {
    /// It is undecided, unless it was worked out from that very `report`.
    pub fn of(&self, name: &str, report: &Arc<Report>) -> &Prospect {
        let current = self.0.get(name).filter(|(basis, _)| Arc::ptr_eq(basis, report));
        current.map_or(&Prospect::Undecided, |(_, prospect)| prospect)
    }
}

#[derive(Debug, Default)]
pub struct MembersTask {
    /// By UID.
    memory: HashMap<String, Memory>,
    prospects: Prospects,
}

#[derive(Debug, Default)]
struct Memory {
    /// The last chance to exchange members that has been used.
    chance_used: Option<Timestamp>,
    proposal: Option<Proposal>,
    /// The last order, until what it was for has come about.
    ordered: Option<Ordered>,
}

/// What the cache says that the members should be.
#[derive(Debug)]
struct Proposal {
    members: Vec<String>,
    shortage: Option<String>,
    /// What it was worked out from.
    survey_version: u64,
    occupants: Option<Arc<Occupants>>,
}

#[derive(Debug)]
struct Ordered {
    name: String,
    from: Vec<String>,
    to: Vec<String>,
    pause: SignedDuration,
    again_at: Timestamp,
    /// Why it came to nothing, if it did.
    failure: Option<String>,
}

impl MembersTask {
    pub fn prospects(&self) -> &Prospects {
        &self.prospects
    }

    /// Takes in why the order for the reservation called `name` left its members as they were.
    pub fn hear_of_failure(&mut self, name: &str, why: String) {
        let mut orders = self.memory.values_mut().filter_map(|memory| memory.ordered.as_mut());
        if let Some(ordered) = orders.find(|ordered| ordered.name == name) {
            ordered.failure = Some(why);
        }
    }

    /// The orders to settle now, the oldest reservation's first.
    pub fn step(&mut self, survey: &Survey, census: &Census, now: Timestamp) -> Step<Order> {
        let mut by_amount: Vec<_> =
            survey.reservations.iter().filter(|it| it.is_by_amount()).collect();
        by_amount.sort_by_cached_key(|each| each.seniority());
        let mut old_memory = std::mem::take(&mut self.memory);
        self.prospects = Prospects::default();
        let mut step = Step::default();
        let inventory = std::cell::LazyCell::new(|| survey.inventory(now));
        for reservation in by_amount {
            let name = reservation.name();
            let memory = old_memory.remove(&reservation.meta.uid).unwrap_or_default();
            let memory = self.memory.entry(reservation.meta.uid.clone()).or_insert(memory);
            let Some(report) = survey.reports.get(name) else { continue };
            // Whoever is granting it chooses its members.
            if reservation.is_unconfirmed() {
                continue;
            }
            let occupants = census.occupants.get(name);
            let order = |moment| Order {
                name: name.into(),
                moment,
                faults: report.standing.faults.clone(),
            };
            step.wake_by(next_exchange_chance(reservation, now));

            if memory.takes_chance(reservation, now) && may_have_strangers(reservation, occupants) {
                step.actions.push(order(Moment::HoldBegins));
                continue;
            }
            if !report.standing.is_unsettled && reservation.has_members_recorded() {
                *memory = Memory { chance_used: memory.chance_used, ..Memory::default() };
                continue;
            }
            if step.actions.len() >= BATCH {
                step.wake_by(now);
                continue;
            }
            if !memory.has_proposal_from(survey, occupants) {
                memory.proposal = Some(propose(reservation, report, survey, occupants, &inventory));
            }
            if memory.orders(reservation, now) {
                step.actions.push(order(Moment::Ordinary));
            }
            step.wake_by(memory.ordered.as_ref().map(|ordered| ordered.again_at));
            self.prospects.0.insert(name.into(), (report.clone(), memory.prospect(reservation)));
        }
        step
    }
}

impl Memory {
    /// Whether a chance to exchange members has come that has not been used.
    fn takes_chance(&mut self, reservation: &Reservation, now: Timestamp) -> bool {
        let Some(chance) = exchange_chance(reservation, now) else { return false };
        self.chance_used.replace(chance) != Some(chance)
    }

    fn has_proposal_from(&self, survey: &Survey, occupants: Option<&Arc<Occupants>>) -> bool {
        self.proposal.as_ref().is_some_and(|proposal| {
            proposal.survey_version == survey.version
                && proposal.occupants.as_ref().map(Arc::as_ptr) == occupants.map(Arc::as_ptr)
        })
    }

    /// Whether to order the proposal now. The same order is repeated ever more rarely, since a fresh
    /// read may never bear the cache out.
    fn orders(&mut self, reservation: &Reservation, now: Timestamp) -> bool {
        let Some(Proposal { members, .. }) = &self.proposal else { return false };
        if *members == reservation.members && reservation.has_members_recorded() {
            self.ordered = None;
            return false;
        }
        let same =
            self.ordered.take().filter(|it| it.from == reservation.members && it.to == *members);
        if same.as_ref().is_some_and(|same| now < same.again_at) {
            self.ordered = same;
            return false;
        }
        let pause = same.as_ref().map_or(FIRST_PAUSE, |same| (same.pause * 2).min(LONGEST_PAUSE));
        self.ordered = Some(Ordered {
            name: reservation.name().into(),
            from: reservation.members.clone(),
            to: members.clone(),
            pause,
            again_at: later(now, pause),
            failure: same.and_then(|same| same.failure),
        });
        true
    }

    fn prospect(&self, reservation: &Reservation) -> Prospect {
        let Some(proposal) = &self.proposal else { return Prospect::Undecided };
        if proposal.members == reservation.members {
            return Prospect::Staying(proposal.shortage.clone());
        }
        // One failure may be a race. It is reported once the order has had to be repeated.
        let repeated = self.ordered.as_ref().filter(|ordered| ordered.pause > FIRST_PAUSE * 2);
        match repeated.and_then(|ordered| ordered.failure.clone()) {
            Some(why) => Prospect::Staying(Some(format!("it lacks nodes, and {why}"))),
            None => Prospect::Changing,
        }
    }
}

fn presence(occupants: Option<&Arc<Occupants>>, node: &str) -> Option<Presence> {
    let on = occupants?.nodes.get(node).filter(|on| on.known)?;
    Some(Presence { strangers: !on.blocking.is_empty(), admitted: on.admitted > 0 })
}

fn may_have_strangers(reservation: &Reservation, occupants: Option<&Arc<Occupants>>) -> bool {
    reservation.members.iter().any(|node| presence(occupants, node).is_none_or(|on| on.strangers))
}

fn propose(
    reservation: &Reservation,
    report: &Report,
    survey: &Survey,
    occupants: Option<&Arc<Occupants>>,
    inventory: &Inventory,
) -> Proposal {
    let mut proposal = Proposal {
        members: reservation.members.clone(),
        shortage: None,
        survey_version: survey.version,
        occupants: occupants.cloned(),
    };
    let faults = inventory.faults_since(reservation, &report.standing.faults, |_| 0);
    if let Some(member_set) = MemberSet::of(reservation, &faults, inventory) {
        let free =
            if member_set.wants_nodes() { member_set.replacements() } else { Default::default() };
        let presence = |node: &str| presence(occupants, node);
        proposal.members = member_set.next_members(&free.nodes, presence, Moment::Ordinary);
        proposal.shortage = member_set.shortage(&free);
    }
    proposal
}
