//! Keeps a reservation by amount at its amount, and moves no member without need.
//!
//! [`MemberSet::of`] judges each member. [`MemberSet::replacements`] lists the nodes that could join.
//! [`MemberSet::next_members`] then takes three steps: make up what is lacking, exchange members that
//! would do badly, and let go of what is not needed.
//!
//! The *pool* is all the nodes that its selector matches. The *members* are those that it has.

use super::{Eligibility, Fitness, Ineligible, need::Need};
use crate::{
    k8s::Node,
    reservation::{Amount, Mode, Reservation, Spec, later},
    text,
    timeline::{Cause, Fault, FaultyNode, Inventory, Overlap, Overlaps, PATIENCE},
};
use jiff::{SignedDuration, Timestamp};

/// How long a cordon or a deletion must last, where replacing the member can evict nobody.
pub(super) const BRIEF_PATIENCE: SignedDuration = SignedDuration::from_secs(15);
/// The first chance to exchange members comes this long before the hold, so that as a rule nobody
/// is told to leave a node that is then not wanted.
const EXCHANGE_AHEAD: SignedDuration = SignedDuration::from_secs(2);
/// A hold that has no lead still gets this long for its exchange.
const EXCHANGE_WITHIN: SignedDuration = SignedDuration::from_mins(1);

/// Who is on a node.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Presence {
    pub strangers: bool,
    pub admitted: bool,
}

/// When the members are being decided.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Moment {
    Ordinary,
    /// A member with strangers on it is then exchanged for a vacant node.
    HoldBegins,
}

/// The time at which the latest chance to exchange members came, while it lasts. Each hold gives
/// two: just before it begins, and as it does, for strangers who landed in between. The second
/// lasts until the window opens, for `sync` and for a controller that was down.
pub fn exchange_chance(reservation: &Reservation, now: Timestamp) -> Option<Timestamp> {
    let may_exchange = reservation.is_by_amount() && !reservation.is_given_up(now);
    let window = reservation.readable().filter(|_| may_exchange)?.window(now)?;
    let hold = window.hold_from?;
    let over = later(hold, EXCHANGE_WITHIN).max(window.start?);
    let chances = [hold, later(hold, -EXCHANGE_AHEAD)];
    chances.into_iter().find(|chance| *chance <= now && now < over)
}

/// When the next chance comes.
pub fn next_exchange_chance(reservation: &Reservation, now: Timestamp) -> Option<Timestamp> {
    let holds = reservation.readable()?.windows(now).take(2).filter_map(|window| window.hold_from);
    holds.flat_map(|hold| [later(hold, -EXCHANGE_AHEAD), hold]).find(|chance| *chance > now)
}

/// One reservation by amount, and how each of its members stands.
pub struct MemberSet<'a> {
    reservation: &'a Reservation,
    spec: &'a Spec,
    amount: Amount,
    /// In their stored order.
    members: Vec<Member<'a>>,
    inventory: &'a Inventory<'a>,
}

#[derive(Clone)]
struct Member<'a> {
    name: &'a str,
    node: Option<&'a Node>,
    state: State,
    /// What it adds to the amount.
    worth: i64,
}

#[derive(Clone, PartialEq)]
enum State {
    Sound,
    /// It has a fault that may pass. It counts as it did before, and nothing is done about it.
    InDoubt,
    /// It counts, but a reservation will close it during the next window.
    ToBeClosed(Cause),
    /// It does not count. It stays a member while admitted pods run there, or nothing replaces it.
    Failed(Cause),
}

/// The nodes that a reservation could be given, and why there are no more.
#[derive(Default)]
pub struct Replacements<'a> {
    /// Sorted by name.
    pub nodes: Vec<&'a Node>,
    /// The nodes that nobody has booked, and that cannot be chosen all the same.
    unusable: Vec<(&'a str, Ineligible)>,
    /// Then it is no failure of single nodes, and nothing is replaced.
    is_most_of_the_pool_down: bool,
}

impl<'a> MemberSet<'a> {
    /// `None` unless it is by amount, and has not ended. `faults` are its members'.
    pub fn of(
        reservation: &'a Reservation,
        faults: &[FaultyNode],
        inventory: &'a Inventory<'a>,
    ) -> Option<Self> {
        let spec = reservation.readable().filter(|spec| !spec.has_ended(inventory.now))?;
        let amount = spec.nodes.amount()?;
        let mut set = Self { reservation, spec, amount, members: Vec::new(), inventory };
        let mut overlaps = inventory.overlaps(reservation.name(), spec);
        for name in &reservation.members {
            let faulty = faults.iter().find(|faulty| faulty.name == *name);
            let member = set.judge(name, faulty, &mut overlaps);
            set.members.push(member);
        }
        Some(set)
    }

    fn judge(
        &self,
        name: &'a str,
        faulty: Option<&FaultyNode>,
        overlaps: &mut Overlaps,
    ) -> Member<'a> {
        let node = self.inventory.node(name);
        let member = |state, gpus| Member { name, node, state, worth: self.amount.worth(gpus) };
        let failed = |cause| Member { worth: 0, ..member(State::Failed(cause), 0) };
        let others = overlaps.on(name);
        if let Some(cause) = others.iter().find_map(|other| self.lost_to(other)) {
            return failed(cause);
        }
        if let Some(faulty) = faulty {
            if !faulty.has_lasted(self.patience(faulty.fault), self.inventory.now) {
                return member(State::InDoubt, faulty.gpus_before);
            }
            // A node that has lost some of its GPUs goes on with the rest.
            if !matches!(faulty.fault, Fault::FewerGpus { .. }) {
                return failed(Cause::Fault(faulty.fault));
            }
        }
        let gpus = node.map_or(0, Node::gpus);
        // Its GPUs may be in ResourceSlices that could not be read.
        if self.amount.worth(gpus) == 0 && node.is_some_and(Node::has_uncounted_gpus) {
            return member(State::InDoubt, 0);
        }
        let closes_it =
            |it: &&Overlap| it.spec.mode == Mode::Closed && overlaps.is_in_next_window(it);
        match others.iter().find(closes_it) {
            Some(it) => {
                member(State::ToBeClosed(Cause::ClosedBy(it.reservation.name().into())), gpus)
            }
            None => member(State::Sound, gpus),
        }
    }

    /// A member is lost to an older booking, and to a closure that lasts from now into its window.
    fn lost_to(&self, other: &Overlap) -> Option<Cause> {
        let now = self.inventory.now;
        let name = other.reservation.name().into();
        match other.spec.mode {
            Mode::Dedicated => {
                other.reservation.is_older_than(self.reservation).then_some(Cause::TakenBy(name))
            }
            Mode::Closed => {
                let opens = self.spec.first_moment(now);
                (other.spec.in_force(now) && other.spec.in_force(opens))
                    .then_some(Cause::ClosedBy(name))
            }
        }
    }

    /// How long `fault` must last before its node is given up.
    ///
    /// A cordon or a deletion is somebody's decision, so it is believed sooner. Not with a stored
    /// drain, which would evict whoever is on the new node.
    pub fn patience(&self, fault: Fault) -> SignedDuration {
        if fault.is_deliberate() && self.spec.drain.is_none() { BRIEF_PATIENCE } else { PATIENCE }
    }

    /// How much is still wanted if it has `members`. Negative if they have more.
    fn shortfall_with(&self, members: &[Member]) -> i64 {
        let lacking =
            members.iter().map(|it| it.worth).fold(self.amount.wanted(), i64::saturating_sub);
        // A member in doubt whose size nobody knows may well be all that is lacking.
        let may_suffice = members.iter().any(Member::is_of_unknown_size);
        if may_suffice { lacking.min(0) } else { lacking }
    }

    pub fn lacking(&self) -> i64 {
        self.shortfall_with(&self.members)
    }

    /// Whether it could do with other nodes, at an ordinary moment.
    pub fn wants_nodes(&self) -> bool {
        self.lacking() > 0 || self.members.iter().any(|it| matches!(it.state, State::ToBeClosed(_)))
    }

    /// Whether its members are right at an ordinary moment, whoever is on them.
    pub fn is_settled(&self) -> bool {
        let surplus = -self.lacking();
        let is_spare = |member: &Member| member.state != State::InDoubt && member.worth <= surplus;
        !self.wants_nodes() && !self.members.iter().any(is_spare)
    }

    pub fn replacements(&self) -> Replacements<'a> {
        let mut pool = self.inventory.nodes.clone();
        pool.retain(|node| self.spec.nodes.matches(node));
        let ready = pool.iter().filter(|node| node.status.conditions.ready).count();
        // One that has no member yet replaces none, and so may choose from what is left.
        if 2 * ready < pool.len() && !self.members.is_empty() {
            return Replacements { is_most_of_the_pool_down: true, ..Replacements::default() };
        }
        let name = self.reservation.name();
        let same = self.spec.nodes.same();
        let mut eligibility = Eligibility::new(name, self.spec, self.amount, same, self.inventory);
        let mut replacements = Replacements::default();
        for node in pool.into_iter().filter(|node| !self.reservation.selects(node)) {
            match eligibility.check(node) {
                // A node that has lost some of its GPUs adds those that it still has.
                Ok(Fitness::Free | Fitness::Impaired) => replacements.nodes.push(node),
                // A node that is closed in the next window would be exchanged again at once.
                Ok(_) | Err(Ineligible::Closed | Ineligible::Dedicated(_)) => {}
                Err(why) => replacements.unusable.push((node.name(), why)),
            }
        }
        replacements
    }

    /// The members that it should have. `best_first` are replacements, and `presence` tells who is
    /// on any node, if that is known.
    pub fn next_members(
        &self,
        best_first: &[&'a Node],
        presence: impl Fn(&str) -> Option<Presence>,
        moment: Moment,
    ) -> Vec<String> {
        // Where the pods are unknown, admitted ones may be there, and so may strangers.
        let admitted_are_on = |name: &str| presence(name).is_none_or(|on| on.admitted);
        let strangers_are_on = |name: &str| presence(name).is_none_or(|on| on.strangers);

        let mut members = self.made_up(self.members.clone(), best_first);

        let mut vacant = best_first.to_vec();
        vacant.retain(|node| !strangers_are_on(node.name()));
        for member in self.members.iter().filter(|member| !admitted_are_on(member.name)) {
            let is_crowded = moment == Moment::HoldBegins && strangers_are_on(member.name);
            match member.state {
                State::ToBeClosed(_) => self.exchange(&mut members, member.name, best_first),
                State::Sound if is_crowded => self.exchange(&mut members, member.name, &vacant),
                _ => {}
            }
        }

        self.drop_spares(&mut members, admitted_are_on);
        members.into_iter().map(|member| member.name.into()).collect()
    }

    /// `members`, with as many of `best_first` as they lack, or as there are.
    fn made_up(&self, mut members: Vec<Member<'a>>, best_first: &[&'a Node]) -> Vec<Member<'a>> {
        let counted = members.iter().filter(|member| !matches!(member.state, State::Failed(_)));
        let beside: Vec<_> = counted.filter_map(|member| member.node).collect();
        let need = Need {
            amount: self.amount,
            lacking: self.shortfall_with(&members),
            same: self.spec.nodes.same(),
            prefers_one_model: true,
            beside: &beside,
        };
        let mut offered = best_first.to_vec();
        offered.retain(|node| members.iter().all(|member| member.name != node.name()));
        for node in need.meet(&offered) {
            let worth = self.amount.of(node);
            members.push(Member {
                name: node.name(),
                node: Some(node),
                state: State::Sound,
                worth,
            });
        }
        members
    }

    /// Gives up the member called `name`, but only if the amount can be met without it.
    fn exchange(&self, members: &mut Vec<Member<'a>>, name: &str, best_first: &[&'a Node]) {
        let mut others = members.clone();
        others.retain(|member| member.name != name);
        let others = self.made_up(others, best_first);
        let is_certain = !others.iter().any(Member::is_of_unknown_size);
        // A tenant's limits were judged by the nodes that it had.
        let grows = self.shortfall_with(&others) < self.shortfall_with(members).min(0);
        let passes_limits = grows && self.reservation.origin().is_some();
        if is_certain && self.shortfall_with(&others) <= 0 && !passes_limits {
            *members = others;
        }
    }

    /// Lets go of the members that the amount can do without, the newest first.
    fn drop_spares(&self, members: &mut Vec<Member>, admitted_are_on: impl Fn(&str) -> bool) {
        // A member in doubt may yet fail, and then the spare one is needed.
        let is_anything_in_doubt = members.iter().any(|member| member.state == State::InDoubt);
        // Nothing has replaced a failed member while the shortfall is unknown.
        let is_shortfall_unknown = members.iter().any(Member::is_of_unknown_size);
        for position in (0..members.len()).rev() {
            let member = &members[position];
            // A failed member is worth nothing, so it is spare just when nothing is lacking.
            let is_spare = self.shortfall_with(members) + member.worth <= 0;
            let must_stay = match member.state {
                State::Failed(_) => {
                    is_shortfall_unknown || (member.node.is_some() && admitted_are_on(member.name))
                }
                State::Sound if self.makes_up_for_a_closure(member, members) => true,
                _ => is_anything_in_doubt || admitted_are_on(member.name),
            };
            if is_spare && !must_stay {
                members.remove(position);
            }
        }
    }

    /// Whether the amount needs `member` once those of `members` that are to be closed have been.
    fn makes_up_for_a_closure(&self, member: &Member, members: &[Member]) -> bool {
        let mut left = members.to_vec();
        left.retain(|it| it.name != member.name && !matches!(it.state, State::ToBeClosed(_)));
        self.shortfall_with(&left) > 0
    }

    /// Why `replacements` cannot make up the amount, if they cannot.
    pub fn shortage(&self, replacements: &Replacements<'a>) -> Option<String> {
        let short = self.shortfall_with(&self.made_up(self.members.clone(), &replacements.nodes));
        if short <= 0 {
            return None;
        }
        let failed =
            self.members.iter().filter_map(|it| Some(format!("{}: {}", it.name, it.failure()?)));
        let failed = text::listed(failed, 3).map(|all| format!(" ({all})")).unwrap_or_default();
        let unusable = replacements.unusable.iter().map(|(node, why)| format!("{node} ({why})"));
        let why = match text::listed(unusable, 3) {
            Some(nodes) => format!("no other node is free but {nodes}"),
            None if replacements.is_most_of_the_pool_down => {
                "over half of the pool is not Ready, so nothing is replaced".into()
            }
            None => "no other node is free".into(),
        };
        Some(format!("it is {} short{failed}, and {why}", self.amount.count(short)))
    }

    /// What changes with `next` as its members, for a person.
    pub fn describe(&self, next: &[String]) -> String {
        let mut parts = Vec::new();
        let added = next.iter().filter(|name| !self.reservation.members.contains(name));
        parts.extend(text::listed(added, 5).map(|nodes| format!("took {nodes}")));
        let gone = self.members.iter().filter(|it| next.iter().all(|name| name != it.name));
        let failed = self.members.iter().filter(|member| member.failure().is_some());
        if let Some(gone) = text::listed(gone, 5) {
            parts.push(format!("let go of {gone}"));
        } else if let Some(failed) = text::listed(failed, 5) {
            parts.push(format!("keeps {failed} for now"));
        }
        parts.join(", and ")
    }
}

impl Member<'_> {
    fn is_of_unknown_size(&self) -> bool {
        self.state == State::InDoubt && self.worth == 0
    }

    fn failure(&self) -> Option<&Cause> {
        if let State::Failed(cause) = &self.state { Some(cause) } else { None }
    }
}

impl std::fmt::Display for Member<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match &self.state {
            State::Failed(cause) | State::ToBeClosed(cause) => write!(f, "{} ({cause})", self.name),
            State::Sound | State::InDoubt => write!(f, "{}", self.name),
        }
    }
}
