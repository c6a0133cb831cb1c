//! What the controller posts to a chat hook.

use super::{chat::code, evicted_at, losses};
use crate::{
    allocate::Settlement,
    drain::Timetable,
    k8s::Meta,
    pods::{Addressee, PodReport},
    reservation::{Reservation, Spec, origin::Origin},
    text::{self, stable_hash},
};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use std::{collections::BTreeMap, ops::Not};

/// How many pods a message lists, and how many of those its text names.
const LISTED: usize = 500;
const NAMED: usize = 10;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize, strum::IntoStaticStr)]
pub enum MessageKind {
    MustLeave,
    Vacated,
    Overdue,
    MemberReplaced,
    Short,
    EndingSoon,
    AtRisk,
    Restored,
    NoShow,
    NeedsApproval,
    Granted,
    Refused,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Message {
    /// For Slack or Mattermost.
    pub text: String,
    /// The same on every delivery.
    pub id: String,
    pub kind: MessageKind,
    pub reservation: String,
    /// For `MustLeave` the pods' owner, and otherwise the reservation's.
    pub contact: Option<String>,
    pub deadline: Option<Timestamp>,
    /// As `namespace/name`.
    pub pods: Vec<String>,
    /// Whether it waited for its receiver until it was no longer true.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub stale: bool,
}

/// A pod that has just been told, and its node.
pub type ToldPod<'a> = (&'a str, &'a PodReport);

impl Message {
    pub fn new(
        reservation: &Reservation,
        kind: MessageKind,
        what: &str,
        pods: Vec<String>,
        now: Timestamp,
    ) -> Self {
        let mut text = format!("Reservation {}: {}", reservation.name(), code(what));
        if let Some(named) = text::listed(pods.iter().map(|pod| code(pod)), NAMED) {
            text += &format!("\nPods: {named}");
        }
        let contact = reservation.readable().and_then(|spec| spec.contact.clone());
        Self { contact, ..Self::with_text(reservation, kind, text, pods, now) }
    }

    fn with_text(
        reservation: &Reservation,
        kind: MessageKind,
        text: String,
        mut pods: Vec<String>,
        now: Timestamp,
    ) -> Self {
        pods.truncate(LISTED);
        // With the resourceVersion in it, the same words get another id when they become true again.
        let meta = &reservation.meta;
        let hash =
            stable_hash([&*meta.uid, &meta.resource_version, kind.into(), &text, &pods.join(",")]);
        Self {
            text,
            id: format!("{}-{hash:016x}", meta.name),
            kind,
            reservation: meta.name.clone(),
            contact: None,
            deadline: reservation.deadline(now).or(reservation.missed(now)),
            pods,
            stale: false,
        }
    }

    /// The answer to the Booking with the metadata `booking`, whose reservation may not exist.
    pub fn of_booking(
        booking: &Meta,
        kind: MessageKind,
        what: &str,
        contact: Option<String>,
    ) -> Self {
        let reservation = Origin::of(booking).reservation_name();
        let hash = stable_hash([&*booking.uid, &booking.generation.to_string(), kind.into(), what]);
        Self {
            text: format!("Booking {}: {}", code(&booking.path()), code(what)),
            id: format!("{reservation}-{hash:016x}"),
            kind,
            reservation,
            contact,
            deadline: None,
            pods: Vec::new(),
            stale: false,
        }
    }

    /// For members that have changed. The first ones are no news.
    pub fn of_settlement(settlement: &Settlement, now: Timestamp) -> Option<Self> {
        let reservation = &settlement.stored;
        let change = settlement.change.as_ref().filter(|_| !reservation.members.is_empty())?;
        let what = format!("it {change}");
        Some(Self::new(reservation, MessageKind::MemberReplaced, &what, Vec::new(), now))
    }

    /// One for each contact of the pods that have just been told.
    pub fn must_leave(timetable: &Timetable, told: &[ToldPod], now: Timestamp) -> Vec<Self> {
        let mut groups: BTreeMap<Addressee, Vec<ToldPod>> = BTreeMap::new();
        for (node, pod) in told {
            groups.entry(pod.addressee()).or_default().push((node, pod));
        }
        let message = |(addressee, pods): (Addressee, Vec<ToldPod>)| {
            let text = must_leave_text(timetable, &addressee, &pods);
            let paths = pods.iter().map(|(_, pod)| pod.path()).collect();
            let contact = addressee.contact().map(String::from);
            let kind = MessageKind::MustLeave;
            Self { contact, ..Self::with_text(timetable.reservation, kind, text, paths, now) }
        };
        groups.into_iter().map(message).collect()
    }

    /// Whether the two differ in their ids at most.
    pub fn says_the_same_as(&self, other: &Self) -> bool {
        self.text == other.text && *self == Self { id: self.id.clone(), ..other.clone() }
    }

    /// Whether it says that what `earlier` told of is over.
    pub fn contradicts(&self, earlier: &Self) -> bool {
        use MessageKind::*;
        let ended: &[MessageKind] = match self.kind {
            MustLeave | Overdue => &[Vacated],
            Vacated => &[MustLeave, Overdue],
            AtRisk => &[Restored],
            Restored => &[AtRisk, Short],
            MemberReplaced => &[Short],
            Granted | Refused => &[NeedsApproval],
            Short | EndingSoon | NoShow | NeedsApproval => &[],
        };
        self.reservation == earlier.reservation && ended.contains(&earlier.kind)
    }

    /// The same message, with a first line that says that it is history.
    pub fn marked_stale(&self, written: Timestamp) -> Self {
        let mark =
            format!("(Out of date: this is from {}, and no longer holds.)", text::moment(written));
        Self { text: format!("{mark}\n{}", self.text), stale: true, ..self.clone() }
    }
}

fn must_leave_text(timetable: &Timetable, addressee: &Addressee, pods: &[ToldPod]) -> String {
    let spec = timetable.spec;
    let whom = match addressee {
        Addressee::Person(contact) => code(contact),
        Addressee::Namespace(namespace) => format!("Namespace {}", code(namespace)),
    };
    let mut lines = vec![format!(
        "{whom}: reservation {} needs its nodes from {}. Please save your work.",
        timetable.reservation.name(),
        spec.moment(timetable.deadline)
    )];
    for (node, pod) in pods.iter().take(NAMED) {
        lines.push(format!("- {} on {}: {}", code(&pod.path()), code(node), fate(spec, pod)));
    }
    if let Some(more) = text::counted(pods.len().saturating_sub(NAMED), "more pod") {
        lines.push(format!("- and {more}"));
    }
    if let Some(reason) = &spec.reason {
        lines.push(format!("Reason: {}", code(reason)));
    }
    lines.push(format!("Questions: {}", code(spec.whom_to_ask())));
    lines.join("\n")
}

fn fate(spec: &Spec, pod: &PodReport) -> String {
    let Some(time) = evicted_at(pod) else { return "please stop it".into() };
    let eviction = format!("it will be evicted at {}", spec.moment(time));
    let losses = losses(pod);
    if losses.is_empty() { eviction } else { format!("{eviction}: {}", code(&losses.join("; "))) }
}
