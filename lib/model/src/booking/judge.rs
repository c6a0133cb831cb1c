//! The answer to one Booking: a reservation with its nodes, or why not.
//!
//! The nodes are chosen and checked by the code that `taint` uses. The order of the questions is:
//! is it valid, is it offered, is there room, and only then is it within the limits. So nobody is
//! asked to approve what could not be granted anyway.

use super::{
    Allowance, Approval, BookingSpec, Grounds, Past, PolicySpec, Reply,
    case::grant_of,
    limits::{Holdings, gpus_of},
};
use crate::{
    allocate::{Alternatives, Ranked, Request, conflicts},
    edit::ClusterSnapshot,
    k8s::Node,
    reservation::{
        Amount, HORIZON, Reservation, Span, Spec, Tenancy, Window, later, origin::Origin,
    },
    text,
    timeline::{Fault, Inventory, Timeline},
};
use jiff::{SignedDuration, Timestamp, tz::TimeZone};
use std::sync::Arc;

pub const MOST_WINDOWS: usize = 500;
/// A booking waits a moment for its turn, in which a hold that was to begin at once has begun.
const TURN: SignedDuration = SignedDuration::from_secs(30);
/// Who is on a node now says nothing of a hold that begins later than this.
const SOON: SignedDuration = SignedDuration::from_hours(6);
/// How many nodes' pods are read for one booking, beside those that it needs.
const MOST_EXAMINED: usize = 24;

/// The cluster, as it bears on one namespace's bookings under one policy.
pub struct Desk<'a> {
    pub nodes: &'a [Node],
    /// Of those nodes.
    pub inventory: &'a Inventory<'a>,
    pub tenancy: &'a Tenancy,
    pub policy: &'a PolicySpec,
    pub past: &'a Past,
    /// That of the ledger, whose weeks the limits count.
    pub zone: &'a TimeZone,
    /// Nodes whose pods have been read, the least disruptive first.
    pub least_disruptive: &'a [String],
}

#[derive(Debug)]
pub enum Verdict {
    /// The reservation as it is to be.
    Grant(Box<Reservation>),
    Refuse(Reply),
}

/// Whether a person has waived the limits for the spec in question.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Waiver {
    Approved,
    None,
}

/// Why `wanted` could be granted by nobody, if that is so. `spec` is what its reservation would have.
pub(super) fn fault_of(origin: &Origin, spec: &Spec, now: Timestamp) -> Option<String> {
    let checked = spec.check().and_then(|()| spec.check_queue(&origin.name, None));
    if let Err(why) = checked.and_then(|()| spec.check_series(now)) {
        return Some(why.0);
    }
    if spec.nodes.amount().is_none_or(|amount| amount.wanted() < 1) {
        return Some("it asks for no GPU: ask for one or more".into());
    }
    if spec.end().is_none_or(|end| end > later(now, HORIZON)) {
        return Some("it ends more than 400d ahead: give it an earlier end".into());
    }
    if spec.windows(now).nth(MOST_WINDOWS).is_some() {
        return Some(format!("it has over {MOST_WINDOWS} windows: give it an earlier end"));
    }
    None
}

/// Whether `new` asks for no more GPUs than `old`, and for no time that `old` does not have.
pub(super) fn takes_nothing_new(new: &Spec, old: &Spec, now: Timestamp) -> bool {
    let wanted = |spec: &Spec| spec.nodes.amount().map(Amount::wanted);
    let is_covered = |window: Window| {
        let claim = new.claim(window);
        let rest = Span { from: claim.from.max(now), ..claim };
        old.claim_from(rest.from).is_some_and(|had| had.contains(rest))
    };
    wanted(new) <= wanted(old)
        && new.windows(now).all(is_covered)
        && !clears_more_often(new, old, now)
}

/// Under a drain each hold evicts, so it is something new to split a window or to begin it again.
fn clears_more_often(new: &Spec, old: &Spec, now: Timestamp) -> bool {
    let holds_to_begin = |spec: &Spec| {
        spec.windows(now).take(MOST_WINDOWS + 1).count() - usize::from(spec.in_force(now))
    };
    old.drain.is_some() && holds_to_begin(new) > holds_to_begin(old)
}

impl Desk<'_> {
    fn now(&self) -> Timestamp {
        self.inventory.now
    }

    fn moment(&self, time: Timestamp) -> String {
        text::moment_in(time, Some(self.zone))
    }

    /// The reservation that `wanted` would have, with the members that it cannot give up.
    fn draft(&self, origin: &Origin, wanted: &BookingSpec) -> (Reservation, Spec) {
        let name = origin.reservation_name();
        let stored = self.inventory.reservations.get(&name);
        let new = || self.policy.reservation_for(&origin.namespace);
        let spec =
            wanted.applied_to(&stored.and_then(Reservation::readable).cloned().unwrap_or_else(new));
        let mut draft = stored.cloned().unwrap_or(Reservation::unstored(&name, &spec));
        draft.meta.creation_timestamp.get_or_insert(self.now());
        if !self.is_in_force(&name) {
            draft.members.clear();
        }
        draft.spec = Ok(spec.clone());
        (draft, spec)
    }

    fn is_in_force(&self, name: &str) -> bool {
        let stored = self.inventory.reservations.get(name).and_then(Reservation::readable);
        stored.is_some_and(|spec| spec.in_force(self.now()))
    }

    fn pool_of(&self, spec: &Spec) -> Vec<&Node> {
        let mut pool = self.inventory.nodes.clone();
        pool.retain(|node| spec.nodes.matches(node));
        pool
    }

    fn request<'r>(
        &'r self,
        draft: &'r Reservation,
        spec: &'r Spec,
        pool: &'r [&'r Node],
    ) -> Request<'r> {
        Request {
            draft,
            spec,
            offered: pool,
            amount: spec.nodes.amount(),
            same: spec.nodes.same(),
            is_movable: false,
            inventory: self.inventory,
        }
    }

    /// The nodes whose pods are worth reading before [`Self::judge`]: some that could be chosen, if
    /// the hold begins so soon that those pods will still be there.
    pub fn nodes_to_examine(&self, origin: &Origin, wanted: &BookingSpec) -> Vec<String> {
        let (draft, spec) = self.draft(origin, wanted);
        let hold = spec.window(self.now()).and_then(|window| window.hold_from);
        if hold > Some(later(self.now(), SOON)) || fault_of(origin, &spec, self.now()).is_some() {
            return Vec::new();
        }
        let pool = self.pool_of(&spec);
        let eligible =
            self.request(&draft, &spec, &pool).shortlist(Amount::Gpus(wanted.gpus)).eligible;
        let candidates = pool.iter().filter(|node| eligible.contains_key(node.name()));
        candidates.take(MOST_EXAMINED).map(|node| node.name().into()).collect()
    }

    pub fn judge(&self, origin: &Origin, wanted: &BookingSpec, waiver: Waiver) -> Verdict {
        let (draft, spec) = self.draft(origin, wanted);
        let fault =
            fault_of(origin, &spec, self.now()).or_else(|| self.fault_in_time(&draft, &spec));
        if let Some(why) = fault {
            return Verdict::Refuse(Reply::new(
                Grounds::Invalid,
                format!("It cannot be booked, since {why}."),
            ));
        }
        let pool = self.pool_of(&spec);
        let request = self.request(&draft, &spec, &pool);
        let planned = match self.choose(&request, Amount::Gpus(wanted.gpus)) {
            Ok(planned) => planned,
            Err(why) => {
                let message = format!("{why} {}", self.other_times(&request, wanted.gpus));
                return Verdict::Refuse(Reply::new(Grounds::NoRoom, message));
            }
        };
        match self.objection(&planned, waiver) {
            Some(reply) => Verdict::Refuse(reply),
            None => Verdict::Grant(planned.into()),
        }
    }

    /// The reply that `wanted` would get now, for a dry run.
    pub fn foresee(&self, origin: &Origin, wanted: &BookingSpec) -> Reply {
        let (_, new) = self.draft(origin, wanted);
        if let Some(stored) = self.inventory.reservations.get(&origin.reservation_name())
            && fault_of(origin, &new, self.now()).is_none()
            && stored.readable().is_some_and(|old| takes_nothing_new(&new, old, self.now()))
        {
            return grant_of(stored);
        }
        match self.judge(origin, wanted, Waiver::None) {
            Verdict::Grant(planned) => grant_of(&planned),
            Verdict::Refuse(reply) => reply,
        }
    }

    /// Whether `written` may stand, now that the cluster has been read again. `before` is what it replaced.
    pub fn still_holds(
        &self,
        written: &Reservation,
        before: Option<&Reservation>,
        waiver: Waiver,
    ) -> bool {
        conflicts(written, before, self.inventory).is_empty()
            && self.too_few_left(written).is_none()
            && self.objection(written, waiver).is_none()
    }

    /// Under a drain, a hold that has already begun would leave people no warning but the notice.
    fn fault_in_time(&self, draft: &Reservation, spec: &Spec) -> Option<String> {
        let now = self.now();
        let Some(window) = spec.window(now) else {
            return Some("it has no window that is still to come: give it a later end".into());
        };
        let begins_in_the_past = window.hold_from.is_none_or(|from| later(from, TURN) < now);
        if spec.drain.is_none() || !begins_in_the_past {
            return None;
        }
        let lead = text::length(spec.lead());
        let stored = self.inventory.reservations.get(draft.name());
        let Some((stored, old)) =
            stored.zip(stored.and_then(Reservation::readable).filter(|old| old.in_force(now)))
        else {
            let soonest = self.moment(later(now, spec.lead()));
            return Some(format!(
                "its nodes are cleared for {lead} before it starts: start it at {soonest} or later"
            ));
        };
        let starts_sooner = !old.is_open(now) && window.start < old.window(now)?.start;
        let grows = spec.nodes.amount().map_or(0, Amount::wanted) > gpus_of(stored, self.inventory);
        (spec.lead().is_positive() && (starts_sooner || grows)).then(|| {
            format!(
                "people get {lead} to leave its nodes, and that has begun: for an earlier start or \
                 more GPUs, make another booking"
            )
        })
    }

    /// The reservation with its members, or why there is no room for it.
    fn choose(&self, request: &Request, amount: Amount) -> Result<Reservation, String> {
        let shortlist = request.shortlist(amount);
        let mut candidates = request.offered.to_vec();
        candidates.retain(|node| shortlist.eligible.contains_key(node.name()));
        let ranked = self.best_first(candidates, request.draft.name(), amount);
        let chosen = request.pick(amount, shortlist, ranked).map_err(|shortage| {
            let found = amount.wanted() - shortage.lacking + shortage.found;
            format!(
                "It needs {}, and only {found} are free for all of its time.",
                amount.count(amount.wanted())
            )
        })?;
        let mut planned = request.draft.clone();
        planned.members.extend(chosen.into_iter().map(|node| node.name));

        let snapshot = ClusterSnapshot {
            controller: Ok(true),
            ..ClusterSnapshot::new(self.nodes, self.inventory)
        };
        let assessment = snapshot.assess(&planned, request.spec);
        if let Some(first) = assessment.conflicts.iter().map(|conflict| conflict.first).min() {
            return Err(format!(
                "Its nodes are booked by someone else from {}.",
                self.moment(first)
            ));
        }
        if let Some(concern) = assessment.refusals.first() {
            return Err(format!("An administrator's check stops it: {}", concern.message));
        }
        self.too_few_left(&planned).map_or(Ok(planned), Err)
    }

    /// Its own members come first, then nodes that waste no GPUs, and then the least disruptive.
    fn best_first(&self, candidates: Vec<&Node>, name: &str, amount: Amount) -> Vec<Ranked> {
        let own = self.inventory.reservations.get(name).map_or(&[][..], |stored| &stored.members);
        let mut ranked: Vec<_> =
            candidates.into_iter().map(|it| (it, Ranked::unexamined(it))).collect();
        ranked.sort_by_cached_key(|(node, ranked)| {
            let is_new = !own.contains(&ranked.name);
            let wasted = (-amount.wanted()).rem_euclid(node.gpus().max(1));
            let disruption = self.least_disruptive.iter().position(|it| *it == ranked.name);
            (is_new, wasted, ranked.doubtful_taint.is_some(), disruption.unwrap_or(usize::MAX))
        });
        ranked.into_iter().map(|(_, ranked)| ranked).collect()
    }

    /// Why `planned` would leave less of the pool free than the policy keeps, if it would.
    fn too_few_left(&self, planned: &Reservation) -> Option<String> {
        let kept = i64::from(self.policy.keep_free_gpus?);
        let spec = planned.readable()?;
        let now = self.now();
        let mut pool = self.pool_of(spec);
        pool.retain(|node| matches!(Fault::of(node), None | Some(Fault::FewerGpus { .. })));
        pool.retain(|node| !planned.members.iter().any(|member| member == node.name()));
        let span = Span { from: spec.claim_from(now)?.from.max(now), until: spec.end()? };
        let free = self.timeline_beside(planned).free(&pool, span);
        let claims = spec.windows(now).map(|window| spec.claim(window));
        let mut during = claims.flat_map(|claim| free.during(claim.from, claim.until));
        let scarce = during.find(|free| free.gpus < kept)?;
        Some(format!(
            "It would leave {} of the pool's GPUs free at {}, and {kept} are kept free.",
            scarce.gpus,
            self.moment(scarce.start)
        ))
    }

    /// A timeline in which `planned` claims no node but its members. It is costly to build, and
    /// only an edit that gives up a node needs a new one.
    fn timeline_beside(&self, planned: &Reservation) -> Arc<Timeline> {
        let Inventory { nodes, reservations, timeline, now } = self.inventory;
        let is_kept = |node| planned.members.contains(node);
        let mut claimed = timeline.nodes_of(planned.name()).to_vec();
        claimed.extend(planned.before_its_edit().into_iter().flat_map(|before| before.members));
        if claimed.iter().all(is_kept) {
            return timeline.clone();
        }
        Timeline::new(nodes, &reservations.with(planned.name(), None), *now).into()
    }

    /// What is kept free has to be free as well, beside the whole nodes that are booked.
    fn with_room_to_keep<'r>(&self, request: &Request<'r>, gpus: i32) -> Request<'r> {
        let Some(kept) = self.policy.keep_free_gpus else { return Request { ..*request } };
        let largest = request.offered.iter().map(|node| node.gpus()).max().unwrap_or(1).max(1);
        let whole_nodes = i64::from(gpus) + (-i64::from(gpus)).rem_euclid(largest);
        let amount = (whole_nodes + i64::from(kept)).try_into().unwrap_or(i32::MAX);
        Request { amount: Some(Amount::Gpus(amount)), ..*request }
    }

    /// The first start that a hold allows.
    fn soonest(&self, spec: &Spec) -> Timestamp {
        if spec.drain.is_some() { later(self.now(), spec.lead()) } else { self.now() }
    }

    /// The first start at which there is room for `wanted`.
    pub fn earliest(&self, origin: &Origin, wanted: &BookingSpec) -> Option<Timestamp> {
        let (draft, spec) = self.draft(origin, wanted);
        let pool = self.pool_of(&spec);
        let request = self.request(&draft, &spec, &pool);
        self.with_room_to_keep(&request, wanted.gpus).earliest(self.soonest(&spec))
    }

    fn other_times(&self, request: &Request, gpus: i32) -> String {
        let in_pool = request.offered.iter().map(|node| node.gpus()).fold(0, i64::saturating_add);
        if in_pool < i64::from(gpus) {
            return format!("The whole pool has {in_pool}: ask for no more.");
        }
        if self.is_in_force(request.draft.name()) {
            return "End it sooner, or book the rest under another name.".into();
        }
        let soonest = self.soonest(request.spec);
        let alternatives = match self.with_room_to_keep(request, gpus).alternatives("--start") {
            Some(Alternatives::OneOff { later, sooner, flag }) => {
                let sooner = sooner.filter(|time| *time >= soonest);
                later.or(sooner).map(|_| Alternatives::OneOff { later, sooner, flag })
            }
            other => other,
        };
        let fewer =
            || "No other time would work either: ask for fewer GPUs, or for less time.".into();
        alternatives.map_or_else(fewer, |times| times.to_string())
    }

    fn holdings_with(&self, planned: Option<&Reservation>) -> Holdings<'_> {
        let is_another = |it: &&Reservation| planned.is_none_or(|own| own.name() != it.name());
        let all = self.inventory.reservations.iter().map(|each| &**each);
        let own = all.filter(|it| it.tenancy().as_ref() == Some(self.tenancy)).filter(is_another);
        Holdings::of(own.chain(planned), self.policy, self.past, self.inventory, self.zone)
    }

    pub fn allowance(&self) -> Allowance {
        self.holdings_with(None).allowance()
    }

    /// Why `planned` is refused or has to wait, by the limits and the policy's `approval`.
    fn objection(&self, planned: &Reservation, waiver: Waiver) -> Option<Reply> {
        if waiver == Waiver::Approved {
            return None;
        }
        let excesses =
            self.holdings_with(Some(planned)).excesses(planned, self.inventory).join(" ");
        let waits = match self.inventory.reservations.get(planned.name()) {
            Some(_) => "Until someone approves the change, it keeps what was granted before.",
            None => "It holds nothing until someone approves it.",
        };
        match (self.policy.approval.unwrap_or_default(), excesses.is_empty()) {
            (Approval::Never | Approval::OverLimit, true) => None,
            (Approval::Never, false) => Some(Reply::new(Grounds::OverLimit, excesses)),
            (Approval::Always, true) => {
                let gpus = text::count(gpus_of(planned, self.inventory) as usize, "GPU");
                let message = format!("With {gpus} it is within the limits. {waits}");
                Some(Reply::new(Grounds::NeedsApproval, message))
            }
            (_, false) => Some(Reply::new(Grounds::NeedsApproval, format!("{excesses} {waits}"))),
        }
    }
}
