//! What the controller posts to a chat hook.

use super::losses;
use crate::{drain::Timetable, pods::PodReport, reservation::Reservation, text};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use std::{
    collections::BTreeMap,
    hash::{DefaultHasher, Hash, Hasher},
};

/// How many pods a message lists, and how many of those its text names.
const LISTED: usize = 500;
const NAMED: usize = 10;

#[derive(Debug, Clone, Copy, PartialEq, Hash, Serialize, Deserialize, strum::IntoStaticStr)]
pub enum MessageKind {
    MustLeave,
    Vacated,
    Overdue,
    MemberReplaced,
    Short,
    EndingSoon,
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
}

/// Text that someone else wrote, as code that can neither mention nor link. Slack links an address
/// even in code, so a space of no width follows whatever an address or a mention needs.
fn code(text: &str) -> String {
    let mut safe = String::from("`");
    for c in text::inert(text).chars().take(1024) {
        match c {
            '`' => safe.push('\''),
            '&' => safe.push_str("&amp;"),
            '<' => safe.push_str("&lt;"),
            '>' => safe.push_str("&gt;"),
            '@' | '.' | ':' | ']' | '#' | '~' => safe.extend([c, '\u{200b}']),
            _ => safe.push(c),
        }
    }
    safe + "`"
}

impl Message {
    /// `occasion` tells this message from others of its kind, and is the same if it is made again.
    pub fn new(
        reservation: &Reservation,
        kind: MessageKind,
        occasion: impl Hash,
        what: &str,
        pods: Vec<String>,
        now: Timestamp,
    ) -> Self {
        let (name, mut hasher) = (reservation.name(), DefaultHasher::new());
        (&reservation.meta.uid, kind, occasion).hash(&mut hasher);
        let named = text::listed(pods.iter().map(|pod| code(pod)), NAMED);
        let named = named.map(|pods| format!("\nPods: {pods}")).unwrap_or_default();
        Self {
            text: format!("Reservation {name}: {}{named}", code(what)),
            id: format!("{name}-{:016x}", hasher.finish()),
            kind,
            reservation: name.into(),
            contact: reservation.readable().and_then(|spec| spec.contact.clone()),
            deadline: reservation.deadline(now).or(reservation.missed(now)),
            pods: pods.into_iter().take(LISTED).collect(),
        }
    }

    /// One for each contact of the pods that have just been told, each of which is with its node.
    pub fn must_leave(
        timetable: &Timetable,
        told: &[(&str, &PodReport)],
        now: Timestamp,
    ) -> Vec<Self> {
        let Timetable { reservation, spec, deadline, .. } = *timetable;
        let mut groups: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for (node, pod) in told {
            groups
                .entry(pod.contact.as_deref().ok_or(&*pod.namespace))
                .or_default()
                .push((node, *pod));
        }
        let evict_at = |pod: &PodReport| pod.leave.as_ref().and_then(|leave| leave.evict_at);
        let message = |(contact, pods): (Result<&str, &str>, Vec<(&&str, &PodReport)>)| {
            let whom =
                contact.map_or_else(|namespace| format!("Namespace {}", code(namespace)), code);
            let (name, by) = (reservation.name(), text::moment(deadline));
            let mut lines = vec![format!(
                "{whom}: reservation {name} needs its nodes from {by}. Please save your work."
            )];
            for (node, pod) in pods.iter().take(NAMED) {
                let fate = evict_at(pod).map_or("please stop it".into(), |time| {
                    let losses =
                        losses(pod).strip_prefix("; ").map(|all| format!(": {}", code(all)));
                    format!(
                        "it will be evicted at {}{}",
                        text::moment(time),
                        losses.unwrap_or_default()
                    )
                });
                lines.push(format!("- {} on {}: {fate}", code(&pod.path()), code(node)));
            }
            lines.extend(
                text::counted(pods.len().saturating_sub(NAMED), "more pod")
                    .map(|it| format!("- and {it}")),
            );
            lines.extend(spec.reason.iter().map(|reason| format!("Reason: {}", code(reason))));
            lines.push(format!("Questions: {}", code(spec.whom_to_ask())));
            let occasion: Vec<_> =
                pods.iter().map(|(_, pod)| (&pod.uid, evict_at(pod), deadline)).collect();
            let paths = pods.iter().map(|(_, pod)| pod.path()).collect();
            let message = Self::new(reservation, MessageKind::MustLeave, occasion, "", paths, now);
            Self { text: lines.join("\n"), contact: contact.ok().map(String::from), ..message }
        };
        groups.into_iter().map(message).collect()
    }
}
