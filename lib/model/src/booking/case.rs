//! What to do next about one Booking.
//!
//! A *case* is the Booking, its reservation and its decision, of which any may be missing. The next
//! move follows from those alone, so a new leader goes on wherever the last was cut off. A grant is:
//!
//! 1. Judge the Booking, and write its reservation, marked as unconfirmed.
//! 2. Record the members in its status.
//! 3. Look at the cluster again. Take the mark off, or undo the write and begin anew.
//! 4. Tell the tenant.
//!
//! Of two who take the same node or the same allowance at once, the later sees the earlier in step 3.

use super::{
    Approval, Booking, BookingSpec, Decision, DecisionSpec, Desk, Grounds, Policy, PolicySpec,
    RESUME, Reply, Report, Ruling, Verdict, Waiver, Write,
    judge::{fault_of, takes_nothing_new},
    writes,
};
use crate::{
    k8s::Namespaces,
    ledger::RecordSpec,
    reservation::{
        DailyUsage, HeldSpan, Reservation, Spec, later,
        origin::{APPROVED_BY, GRANTED, Origin, POLICY},
    },
    status::{Aspect, Reason},
    text,
};
use jiff::{SignedDuration, Timestamp, tz::TimeZone};

/// A reservation and a decision are kept for this long after their Booking's end.
const KEPT_AFTER_END: SignedDuration = SignedDuration::from_hours(7 * 24);
/// How long an object that was restored waits for the others of the same backup.
const LONGEST_RESTORE: SignedDuration = SignedDuration::from_mins(5);

#[derive(Debug, Clone, Default)]
pub struct Case {
    pub origin: Origin,
    pub booking: Option<Booking>,
    /// Whichever has the name that this Booking's would, even if it is someone else's.
    pub reservation: Option<Reservation>,
    pub decision: Option<Decision>,
}

/// What every case depends on.
pub struct Office<'a, 'o> {
    pub policies: &'a [Policy],
    pub namespaces: &'o Namespaces,
    pub zone: &'o TimeZone,
    /// Until when the rates in the reservations' statuses are known to have held.
    pub watched_until: Option<Timestamp>,
    pub now: Timestamp,
}

#[derive(Debug, PartialEq)]
pub enum Move<'a> {
    Rest,
    /// In this order. The first that fails ends them.
    Write(Vec<Write>),
    Report(Report),
    /// It takes the cluster to go on: give [`Case::weigh`] a desk for this policy.
    Weigh(&'a PolicySpec),
}

impl From<Write> for Move<'_> {
    fn from(write: Write) -> Self {
        Self::Write(vec![write])
    }
}

impl<'a> Office<'a, '_> {
    fn policy(&self, name: &str) -> Option<&'a Policy> {
        self.policies.iter().find(|policy| policy.meta.name == name)
    }

    fn offered(&self, name: &str, namespace: &str) -> Result<&'a PolicySpec, Reply> {
        Self::offered_among(self.policies, name, namespace, self.namespaces)
    }

    /// The policy called `name`, if `namespace` may book under it, and otherwise why not.
    pub fn offered_among(
        policies: &'a [Policy],
        name: &str,
        namespace: &str,
        namespaces: &Namespaces,
    ) -> Result<&'a PolicySpec, Reply> {
        let to_them = |policy: &'a Policy| policy.offered_to(namespace, namespaces);
        let named = policies.iter().find(|policy| policy.meta.name == name);
        named.and_then(to_them).ok_or_else(|| {
            let others = policies.iter().filter(|it| to_them(it).is_some()).map(|it| &it.meta.name);
            let remedy = match text::listed(others, 10) {
                Some(names) => format!("It may book under {names}."),
                None => "Nothing is: ask your cluster's administrators.".into(),
            };
            let name = crate::quoted(name);
            Reply::new(
                Grounds::NotOffered,
                format!("No policy {name} is offered to namespace {namespace}. {remedy}"),
            )
        })
    }

    fn is_recent(&self, created: Option<Timestamp>) -> bool {
        created.is_some_and(|time| self.now < later(time, LONGEST_RESTORE))
    }

    fn is_long_over(&self, end: Option<Timestamp>) -> bool {
        end.is_some_and(|end| later(end, KEPT_AFTER_END) <= self.now)
    }
}

impl Case {
    /// A Booking that is being deleted has gone, whatever finalizer its tenant gives it.
    fn living_booking(&self) -> Option<&Booking> {
        self.booking.as_ref().filter(|booking| booking.meta.deletion_timestamp.is_none())
    }

    pub fn own_reservation(&self) -> Option<&Reservation> {
        self.reservation.as_ref().filter(|it| it.origin().as_ref() == Some(&self.origin))
    }

    fn ruling(&self, ruling: Ruling) -> Option<&DecisionSpec> {
        self.decision.as_ref()?.on(self.living_booking()?).filter(|it| it.ruling == ruling)
    }

    fn waiver(&self) -> Waiver {
        self.ruling(Ruling::Approved).map_or(Waiver::None, |_| Waiver::Approved)
    }

    pub fn next_move<'a>(&self, office: &Office<'a, '_>) -> Move<'a> {
        if let Some(writes) = self.own_reservation().and_then(|it| self.upkeep(it, office)) {
            return Move::Write(writes);
        }
        if let Some(decision) = self.decision.as_ref().filter(|it| self.is_spent(it, office)) {
            return writes::forget(decision).into();
        }
        let Some(booking) = self.living_booking() else { return Move::Rest };
        match self.own_reservation() {
            Some(unconfirmed) if unconfirmed.is_unconfirmed() => {
                self.confirm(booking, unconfirmed, office)
            }
            Some(reservation) => self.follow(booking, reservation, office),
            None => self.answer(booking, office),
        }
    }

    /// What has to be done to a reservation, whatever its Booking asks.
    fn upkeep(&self, reservation: &Reservation, office: &Office) -> Option<Vec<Write>> {
        let booking_uid = self.living_booking().map(|booking| booking.meta.uid.as_str());
        let was_cancelled = reservation.bound_to().is_some_and(|uid| Some(uid) != booking_uid);
        let was_never_granted =
            reservation.is_unconfirmed() && reservation.before_its_edit().is_none();
        let end = reservation.readable().and_then(Spec::end);
        if was_cancelled || office.is_long_over(end) || (was_never_granted && booking_uid.is_none())
        {
            return Some(release(reservation, office));
        }
        let spec = reservation.readable().filter(|spec| spec.drain.is_some())?;
        has_lost_its_drain(reservation, office).then(|| vec![writes::drop_drain(reservation, spec)])
    }

    /// An approval does not outlast its spec, or it could be used again once the limits have been
    /// filled with something else.
    fn is_spent(&self, decision: &Decision, office: &Office) -> bool {
        let Ok(spec) = &decision.spec else { return false };
        match self.living_booking() {
            Some(booking) => decision.on(booking).is_none() && booking.spec.is_ok(),
            None => {
                !decision.was_restored() || office.is_long_over(Some(spec.booking_spec.end_time))
            }
        }
    }

    fn confirm<'a>(
        &self,
        booking: &Booking,
        unconfirmed: &Reservation,
        office: &Office<'a, '_>,
    ) -> Move<'a> {
        let wanted = booking.spec.as_ref().ok().filter(|spec| has_spec(unconfirmed, spec));
        let policy =
            wanted.and_then(|spec| office.offered(&spec.policy, &self.origin.namespace).ok());
        let Some(policy) = policy.filter(|_| self.ruling(Ruling::Denied).is_none()) else {
            return Move::Write(writes::undo(unconfirmed));
        };
        if unconfirmed.status.members != unconfirmed.members {
            return writes::record_members(unconfirmed).into();
        }
        Move::Weigh(policy)
    }

    /// For a Booking that has a confirmed reservation.
    fn follow<'a>(
        &self,
        booking: &Booking,
        reservation: &Reservation,
        office: &Office<'a, '_>,
    ) -> Move<'a> {
        let now = office.now;
        if reservation.bound_to().is_none() {
            return writes::bind(reservation, booking).into();
        }
        let asked_back = booking.meta.annotations.get(RESUME).and_then(|time| time.parse().ok());
        if let Some(resumed) = reservation.resumed(now)
            && asked_back == reservation.given_up_at(now)
        {
            return writes::resume(reservation, resumed).into();
        }
        let Ok(wanted) = &booking.spec else { return self.judge_if_due(booking, office) };
        if has_spec(reservation, wanted) {
            return self.report(booking, &grant_of(reservation), now);
        }
        let Some(old) = reservation.readable() else {
            let message = "Its reservation cannot be read: ask your cluster's administrators.";
            return self.report(booking, &Reply::new(Grounds::Invalid, message), now);
        };
        let new = wanted.applied_to(old);
        let is_same_policy = reservation.meta.annotations.get(POLICY) == Some(&wanted.policy);
        if !is_same_policy || old.nodes.pool().is_none() {
            let message =
                "Its reservation is not of this policy's pool: cancel it, and book again.";
            return self.report(booking, &Reply::new(Grounds::Invalid, message), now);
        }
        if fault_of(&self.origin, &new, now).is_none() && takes_nothing_new(&new, old, now) {
            return writes::shrink(reservation, &new, wanted).into();
        }
        self.judge_if_due(booking, office)
    }

    /// For a Booking that has no reservation.
    fn answer<'a>(&self, booking: &Booking, office: &Office<'a, '_>) -> Move<'a> {
        let now = office.now;
        let last = booking.last_reply().or_else(|| booking.exported_reply()).map(|it| it.grounds);
        let is_recorded = self.ruling(Ruling::Revoked).is_some();
        if is_recorded || last == Some(Grounds::Revoked) {
            let message = "An administrator has released its reservation. Cancel it; then you can book again.";
            return self.report(booking, &Reply::new(Grounds::Revoked, message), now);
        }
        if has_lost_its_reservation(booking, now)
            && let Some(revocation) = DecisionSpec::about(booking, Ruling::Revoked, now)
        {
            let earlier = self.decision.iter().map(writes::forget);
            return Move::Write(earlier.chain([writes::decide(&revocation)]).collect());
        }
        if let Some(reply) = reply_without_reservation(booking, office) {
            return self.report(booking, &reply, now);
        }
        if self.reservation.is_some() {
            let message =
                "Someone else's reservation has the name that its own would: use another name.";
            return self.report(booking, &Reply::new(Grounds::Invalid, message), now);
        }
        self.judge_if_due(booking, office)
    }

    /// A refusal stands until the spec changes, but for those that wait for something.
    fn judge_if_due<'a>(&self, booking: &Booking, office: &Office<'a, '_>) -> Move<'a> {
        let report = |reply: &Reply| self.report(booking, reply, office.now);
        let wanted = match &booking.spec {
            Ok(wanted) => wanted,
            Err(why) => {
                return report(&Reply::new(Grounds::Invalid, format!("It cannot be read: {why}.")));
            }
        };
        if let Some(denial) = self.ruling(Ruling::Denied) {
            let reason = denial.reason.as_deref().unwrap_or("no reason was given");
            return report(&Reply::new(
                Grounds::Denied,
                format!("{} denied it: {reason}", denial.by),
            ));
        }
        let stands = |reply: &Reply| match reply.grounds {
            Grounds::NeedsApproval | Grounds::Denied => self.waiver() == Waiver::None,
            Grounds::OverLimit | Grounds::NoRoom | Grounds::Invalid => true,
            Grounds::Granted
            | Grounds::NotOffered
            | Grounds::Revoked
            | Grounds::AwaitingRestore => false,
        };
        if let Some(reply) = booking.reply().filter(stands) {
            return report(&reply);
        }
        match office.offered(&wanted.policy, &self.origin.namespace) {
            Ok(policy) => match restored_reply(booking, policy).filter(stands) {
                Some(reply) => report(&reply),
                None => Move::Weigh(policy),
            },
            Err(reply) => report(&reply),
        }
    }

    /// The move after [`Move::Weigh`]. The desk has to show all that was written before this case's
    /// reservation last was.
    pub fn weigh(&self, desk: &Desk) -> Move<'static> {
        let Some(booking) = self.living_booking() else { return Move::Rest };
        let Ok(wanted) = &booking.spec else { return Move::Rest };
        let stored = self.own_reservation();
        if let Some(written) = stored.filter(|it| it.is_unconfirmed()) {
            if desk.still_holds(written, written.before_its_edit().as_ref(), self.waiver()) {
                return writes::bind(written, booking).into();
            }
            return Move::Write(writes::undo(written));
        }
        match desk.judge(&self.origin, wanted, self.waiver()) {
            Verdict::Refuse(reply) => self.report(booking, &reply, desk.inventory.now),
            Verdict::Grant(planned) => {
                let approver = self.ruling(Ruling::Approved).map(|approval| approval.by.as_str());
                Move::Write(writes::propose(&self.origin, wanted, &planned, stored, approver))
            }
        }
    }

    /// The move after the API server has refused to store the reservation that was proposed.
    pub fn unstorable(&self, why: &str, now: Timestamp) -> Move<'static> {
        let reply =
            Reply::new(Grounds::Invalid, format!("The cluster refuses its reservation: {why}"));
        self.living_booking().map_or(Move::Rest, |booking| self.report(booking, &reply, now))
    }

    fn report(&self, booking: &Booking, reply: &Reply, now: Timestamp) -> Move<'static> {
        Report::of(booking, reply, self.own_reservation(), now).map_or(Move::Rest, Move::Report)
    }
}

/// The answer from its backup, if it has not been judged since, and `policy` could have given that.
fn restored_reply(booking: &Booking, policy: &PolicySpec) -> Option<Reply> {
    let is_unjudged = booking.last_reply().is_none_or(|last| last.grounds == Grounds::NotOffered);
    let asks_people = policy.approval.unwrap_or_default() != Approval::Never;
    let is_possible =
        |it: &Reply| asks_people || !matches!(it.grounds, Grounds::NeedsApproval | Grounds::Denied);
    booking.exported_reply().filter(|reply| is_unjudged && is_possible(reply))
}

fn has_spec(reservation: &Reservation, wanted: &BookingSpec) -> bool {
    reservation.meta.annotations.get(GRANTED) == Some(&wanted.fingerprint())
}

pub(super) fn grant_of(reservation: &Reservation) -> Reply {
    let nodes = text::listed(&reservation.members, 5).unwrap_or("none yet".into());
    let approver = reservation.meta.annotations.get(APPROVED_BY);
    let approved = approver.map(|name| format!(" {name} approved it.")).unwrap_or_default();
    Reply::new(Grounds::Granted, format!("Nodes are booked whole, and it gets {nodes}.{approved}"))
}

/// The drain was its policy's author's consent, and goes when that does.
fn has_lost_its_drain(reservation: &Reservation, office: &Office) -> bool {
    let meta = &reservation.meta;
    match meta.annotations.get(POLICY).and_then(|name| office.policy(name)) {
        Some(policy) => policy.spec.as_ref().is_ok_and(|spec| spec.template.drain.is_none()),
        None => {
            let was_restored = meta.annotations.has(crate::reservation::FIRST_CREATED);
            !(was_restored && office.is_recent(meta.creation_timestamp))
        }
    }
}

/// Whether it had a reservation that had not ended. Only an admin can have taken that away.
fn has_lost_its_reservation(booking: &Booking, now: Timestamp) -> bool {
    let active = booking.status.condition(Aspect::Active.into());
    let had_ended = active.is_some_and(|it| it.reason.parse() == Ok(Reason::Ended))
        || booking.spec.as_ref().is_ok_and(|spec| spec.end_time <= now);
    booking.status.reservation.is_some() && !had_ended && !booking.has_restored_status()
}

/// For a Booking that was granted: it is over, or it was restored ahead of its reservation.
fn reply_without_reservation(booking: &Booking, office: &Office) -> Option<Reply> {
    let earlier = booking.reply().or_else(|| booking.exported_reply())?;
    if !matches!(earlier.grounds, Grounds::Granted | Grounds::AwaitingRestore) {
        return None;
    }
    if booking.spec.as_ref().is_ok_and(|spec| spec.times().has_ended(office.now)) {
        return Some(Reply::new(Grounds::Granted, "It has ended."));
    }
    let message =
        "It was restored, and waits up to 5 minutes for its reservation. Then it is judged anew.";
    let is_waiting = office.is_recent(booking.meta.creation_timestamp);
    is_waiting.then(|| Reply::new(Grounds::AwaitingRestore, message))
}

/// Writes what it has held to the ledger first, so that the very next booking is judged with that.
fn release(reservation: &Reservation, office: &Office) -> Vec<Write> {
    let now = office.now;
    let counted = DailyUsage::resume(reservation, office.watched_until, office.zone, now);
    let mut usage = counted.unwrap_or_else(|| DailyUsage::begin(reservation, office.zone, now));
    let is_uncounted = usage.rates.is_empty() && !reservation.is_unconfirmed();
    if let Some(span) = present_hold(reservation, now).filter(|_| is_uncounted) {
        usage.note_held(span);
        usage.at = now;
    }
    usage.rates.clear();
    let records = RecordSpec::split(reservation.name(), &usage).into_iter();
    records
        .map(|record| Write::Record(record.into()))
        .chain([writes::delete(reservation)])
        .collect()
}

/// A hold that has begun so lately that its status does not show it yet.
fn present_hold(reservation: &Reservation, now: Timestamp) -> Option<HeldSpan> {
    let spec = reservation.readable().filter(|_| reservation.holds_at(now))?;
    let from = spec.window(now)?.hold_from.max(reservation.meta.creation_timestamp)?;
    Some(HeldSpan { from, until: now, gpus: spec.nodes.amount()?.wanted() })
}
