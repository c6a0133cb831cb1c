//! Whom the controller tells, and when it may evict.

use super::{Step, Terms, next_step};
use crate::{
    hold::{self, record::Record},
    k8s::Node,
    pods::{FindingKind, Leave, PodReport, Report, Spared},
    reservation::{Reservation, Reservations, Spec, Told, Window, later},
    text,
};
use jiff::{SignedDuration, Timestamp};
use std::collections::{BTreeMap, HashMap};

/// On a pod, the time of its eviction. It is written for the pod to read, and never read back.
pub const LEAVE_BY: &str = "nodereserve.dev/leave-by";

/// A pod is evicted ahead of the deadline by its grace period, but by no more than this.
const EARLIEST: SignedDuration = SignedDuration::from_mins(5);
/// Times are whole seconds, so a notice counts from the next one.
const SECOND: SignedDuration = SignedDuration::from_secs(1);
/// How much later than it was told a pod may go, before it is told again. Telling takes time too.
const SLACK: SignedDuration = SignedDuration::from_mins(1);

/// One timed reservation's current or next window, at one moment.
pub struct Timetable<'a> {
    pub reservation: &'a Reservation,
    pub spec: &'a Spec,
    pub window: Window,
    pub deadline: Timestamp,
    /// `None` where pods are only asked.
    pub terms: Option<Terms>,
    notice: SignedDuration,
    told: HashMap<&'a str, &'a Told>,
    pub now: Timestamp,
}

/// What one pod has just been told.
#[derive(Debug, Clone, PartialEq)]
pub struct Telling {
    pub uid: String,
    pub leave_by: Timestamp,
    pub evicts: bool,
    /// When the last write for it was answered.
    pub done: Timestamp,
}

impl<'a> Timetable<'a> {
    /// With this many UIDs the status has 0.8 MB. Further pods are told as others leave.
    pub const MOST_TOLD: usize = 20_000;

    /// `None` unless it has a lead time or a drain, and has not ended.
    pub fn of(reservation: &'a Reservation, now: Timestamp) -> Option<Self> {
        let (spec, deadline) = (reservation.readable()?, reservation.deadline(now)?);
        let told = reservation
            .status
            .told
            .iter()
            .flat_map(|it| it.pods.iter().map(move |uid| (&**uid, it)));
        let terms = spec.drain.as_ref().map(|drain| Terms { timed: true, ..Terms::of(drain) });
        let notice = spec.drain.as_ref().map(|drain| drain.notice()).unwrap_or_default();
        Some(Self {
            reservation,
            spec,
            window: spec.window(now)?,
            deadline,
            terms,
            notice,
            told: told.collect(),
            now,
        })
    }

    /// `None` for a pod that does not block, or is already on its way out.
    pub fn leave(&self, pod: &PodReport, node: &Node) -> Option<Leave> {
        let step = self.terms.as_ref().map(|terms| next_step(pod, terms));
        let told = self.told.get(&*pod.uid);
        let spared = match step {
            _ if !pod.blocking || pod.has(FindingKind::Terminating) => return None,
            None => Spared::NoDrain,
            Some(Step::Keep(needs)) => Spared::Needs(needs),
            Some(Step::Skip) => Spared::OtherNamespace,
            _ if !pod.has(FindingKind::Borrower)
                && self.spec.has_lent_to(self.reservation.name(), &pod.tolerations) =>
            {
                Spared::Borrowing
            }
            _ if self.is_latecomer(pod, node) => Spared::Latecomer,
            _ => match self.eviction(pod, told.copied().filter(|told| told.evicts)) {
                (_, time) if self.window.end.is_some_and(|end| end <= time) => Spared::NoTime,
                (told_at, time) => {
                    return Some(Leave { told_at, evict_at: Some(time), spared: None });
                }
            },
        };
        let asked = told.filter(|told| !told.evicts && told.leave_by == self.deadline);
        Some(Leave { told_at: asked.map(|told| told.at), evict_at: None, spared: Some(spared) })
    }

    /// When it was told, if what it was told still holds, and when it is to be evicted.
    fn eviction(&self, pod: &PodReport, told: Option<&Told>) -> (Option<Timestamp>, Timestamp) {
        let due = later(self.deadline, -self.grace(pod.grace_period).min(EARLIEST));
        let if_told_now = due.max(self.soonest());
        let stands = |told: &&Told| {
            let postponed =
                due > told.leave_by || later(told.at, self.notice) > later(told.leave_by, SLACK);
            !postponed && if_told_now >= told.leave_by
        };
        let kept = |told: &Told| (Some(told.at), told.leave_by.max(later(told.at, self.notice)));
        told.filter(stands).map_or((None, if_told_now), kept)
    }

    /// The first time at which a pod that has not been told could be evicted.
    fn soonest(&self) -> Timestamp {
        later(
            self.window.hold_from.map_or(self.now, |from| from.max(self.now)),
            self.notice + SECOND,
        )
    }

    fn grace(&self, own: i64) -> SignedDuration {
        SignedDuration::from_secs(self.terms.as_ref().and_then(|it| it.grace_period).unwrap_or(own))
    }

    /// A holder with no time in the record has had the node for as long as can be told.
    fn is_latecomer(&self, pod: &PodReport, node: &Node) -> bool {
        let holders = Record::of(node).unwrap_or_default().holders;
        holders.get(self.reservation.name()).is_some_and(|holder| {
            let held = holder.since.or(self.reservation.meta.creation_timestamp);
            pod.arrived_at.is_none_or(|arrived| arrived > self.deadline && Some(arrived) > held)
        })
    }

    /// Whether `pod` has had its notice, its time has come, and this reservation has its node.
    pub fn is_due(&self, pod: &PodReport, node: &Node, reservations: &Reservations) -> bool {
        let is_time =
            |leave: Leave| leave.told_at.and(leave.evict_at).is_some_and(|at| at <= self.now);
        self.leave(pod, node).is_some_and(is_time)
            && Record::of(node).is_ok_and(|record| {
                let (name, (holders, _)) =
                    (self.reservation.name(), hold::holders(node, &record, reservations, self.now));
                record.holders.contains_key(name)
                    && holders.iter().any(|holder| holder.name() == name)
            })
    }

    /// Gives each blocking pod its [`Leave`]. `report` is of `nodes`, in the same order.
    pub fn annotate(&self, report: &mut Report, nodes: &[Node]) {
        for (node, report) in nodes.iter().zip(&mut report.nodes) {
            report.pods.iter_mut().for_each(|pod| pod.leave = self.leave(pod, node).map(Box::new));
        }
    }

    /// A warning, if the notice and the grace periods of the pods in `report` do not fit before the deadline.
    pub fn lateness(&self, report: &Report) -> Option<String> {
        let evicted =
            report.blocking().filter(|(_, pod)| pod.leave.iter().any(|it| it.evict_at.is_some()));
        let grace = self.grace(evicted.map(|(_, pod)| pod.grace_period).max().unwrap_or(30));
        let first = later(self.soonest(), -SECOND).max(later(self.deadline, -grace.min(EARLIEST)));
        let late = later(first, grace).duration_since(self.deadline);
        let remedy = match self.window.hold_from.filter(|from| *from > self.now) {
            _ if grace > EARLIEST => {
                "No pod is evicted over 5m early, so shorten --grace-period".into()
            }
            Some(_) => format!(
                "Give the reservation `--lead {}`, or shorten --notice",
                text::length(self.spec.lead() + late + SECOND)
            ),
            None => "Give a later time, or shorten --notice".into(),
        };
        let (notice, grace) = (text::length(self.notice), text::length(grace));
        late.is_positive().then(|| format!("The lead is too short for a notice of {notice} and a grace period of {grace}, so the nodes may be free {} late. {remedy}.", text::length(late)))
    }
}

impl Telling {
    /// The record of who has been told: those of `stored` that `remain`, and what was just said.
    pub fn recorded(stored: &[Told], remains: impl Fn(&str) -> bool, said: &[Self]) -> Vec<Told> {
        let mut by_pod = BTreeMap::new();
        for told in stored {
            let pods = told.pods.iter().filter(|uid| remains(uid));
            by_pod.extend(pods.map(|uid| (uid, (told.at, told.leave_by, told.evicts))));
        }
        let next_second =
            |time: Timestamp| Timestamp::from_second(time.as_second() + 1).unwrap_or(time);
        by_pod.extend(
            said.iter().map(|it| (&it.uid, (next_second(it.done), it.leave_by, it.evicts))),
        );
        let mut groups: BTreeMap<_, Vec<String>> = BTreeMap::new();
        by_pod
            .into_iter()
            .for_each(|(uid, what)| groups.entry(what).or_default().push(uid.clone()));
        groups
            .into_iter()
            .map(|((at, leave_by, evicts), pods)| Told { at, leave_by, evicts, pods })
            .collect()
    }
}

/// By pod UID, the first eviction that any reservation but `except` has announced.
pub fn leave_times<'a>(
    reservations: &'a Reservations,
    except: &str,
) -> HashMap<&'a str, Timestamp> {
    let mut times = HashMap::new();
    let others = reservations.iter().filter(|each| each.name() != except);
    for told in others.flat_map(|each| &each.status.told).filter(|told| told.evicts) {
        for uid in &told.pods {
            let time = times.entry(&**uid).or_insert(told.leave_by);
            *time = told.leave_by.min(*time);
        }
    }
    times
}
