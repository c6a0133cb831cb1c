//! Says how each reservation stands: in its status, in Events and in messages.

use super::{Census, PodWatch, Prospects, QueueStates, Report, Step, Survey, whole_second};
use crate::{
    notice::{Message, MessageKind},
    pods::Occupants,
    queue::Readiness,
    reservation::{Reservation, Status, later},
    status::{Aspect, News, Observation, Prospect, Reason},
};
use jiff::{SignedDuration, Timestamp};
use std::{collections::HashMap, sync::Arc};

/// The rest wait here rather than in a queue, so that an urgent one can go first.
const MOST_AT_ONCE: usize = 4;
const RETRY: SignedDuration = SignedDuration::from_secs(2);

/// To be written on condition of the reservation's resourceVersion.
#[derive(Debug)]
pub struct StatusWrite {
    pub reservation: Arc<Reservation>,
    pub status: Status,
    /// Posted first, so that no crash can leave a change recorded and its message unsent.
    pub messages: Vec<Message>,
    /// Sent as Events once the status is written.
    pub news: Vec<News>,
}

/// All that one status follows from.
#[derive(Debug)]
struct Basis {
    reservation: Arc<Reservation>,
    report: Arc<Report>,
    occupants: Arc<Occupants>,
    prospect: Prospect,
    queue: Option<Readiness>,
    is_blind: bool,
}

impl Basis {
    fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.reservation, &other.reservation)
            && Arc::ptr_eq(&self.report, &other.report)
            && (Arc::ptr_eq(&self.occupants, &other.occupants)
                || self.occupants.nodes == other.occupants.nodes)
            && self.prospect == other.prospect
            && self.queue == other.queue
            && self.is_blind == other.is_blind
    }
}

#[derive(Debug, Default)]
pub struct StatusTask {
    /// By reservation, the basis that has been written, or needed no write.
    done: HashMap<String, Basis>,
    /// By reservation, when its write began. One that hangs stops counting towards the limit.
    writing: HashMap<String, Timestamp>,
    retry_at: HashMap<String, Timestamp>,
    /// By reservation, its UID and whichever came last of `AtRisk` and `Restored`. A message goes out
    /// even if its status then loses a race, so the stored status does not always tell this.
    last_words: HashMap<String, (String, Reason)>,
    queues: QueueStates,
}

impl StatusTask {
    pub fn hear_of_queues(&mut self, queues: QueueStates) {
        self.queues = queues;
    }

    /// The write for `reservation` has been made, or a newer object is on its way.
    pub fn hear_of_success(&mut self, reservation: &str) {
        self.writing.remove(reservation);
    }

    pub fn hear_of_failure(&mut self, reservation: &str, now: Timestamp) {
        self.writing.remove(reservation);
        self.done.remove(reservation);
        self.retry_at.insert(reservation.into(), later(now, RETRY));
    }

    pub fn step(
        &mut self,
        survey: &Survey,
        census: &Census,
        prospects: &Prospects,
        now: Timestamp,
    ) -> Step<StatusWrite> {
        self.done.retain(|name, _| survey.reports.contains_key(name));
        self.last_words.retain(|name, (uid, _)| {
            survey.reservations.get(name).is_some_and(|it| it.meta.uid == *uid)
        });
        self.retry_at.retain(|_, time| *time > now);
        let mut step = Step::default();
        step.wake_by(self.retry_at.values().copied().min());

        let mut pending = Vec::new();
        for reservation in survey.reservations.iter() {
            let name = reservation.name();
            if self.writing.contains_key(name) || self.retry_at.contains_key(name) {
                continue;
            }
            let Some(basis) = basis(reservation, survey, census, prospects, now) else { continue };
            let basis = Basis { queue: self.queues.get(name).cloned(), ..basis };
            if !self.done.get(name).is_some_and(|done| done.is(&basis)) {
                pending.push(basis);
            }
        }
        pending.sort_by_cached_key(|basis| !has_begun_or_ended(&basis.reservation, now));

        let slow_from =
            self.writing.values().map(|began| later(*began, RETRY)).filter(|it| *it > now);
        let room = MOST_AT_ONCE.saturating_sub(slow_from.clone().count());
        for basis in pending {
            if step.actions.len() == room {
                step.wake_by(slow_from.clone().min().or(Some(later(now, RETRY))));
                break;
            }
            let last_word = self.last_words.get(basis.reservation.name()).map(|(_, word)| *word);
            step.actions.extend(write(&basis, last_word, census, whole_second(now)));
            self.done.insert(basis.reservation.name().into(), basis);
        }
        step.actions.iter().for_each(|write| self.note_beginning(write, now));
        step
    }

    fn note_beginning(&mut self, write: &StatusWrite, now: Timestamp) {
        let meta = &write.reservation.meta;
        self.writing.insert(meta.name.clone(), now);
        if let Some(news) = write.news.iter().find(|news| news.is_about_the_promise()) {
            self.last_words.insert(meta.name.clone(), (meta.uid.clone(), news.reason));
        }
    }
}

/// `None` while what has been seen is about to change, so that a status from it would mislead.
fn basis(
    reservation: &Arc<Reservation>,
    survey: &Survey,
    census: &Census,
    prospects: &Prospects,
    now: Timestamp,
) -> Option<Basis> {
    let name = reservation.name();
    let report = survey.reports.get(name).filter(|it| !it.is_changing && !it.has_expired(now))?;
    let occupants =
        census.occupants.get(name).filter(|it| it.reservation.has_spec_of(reservation))?;
    if reservation.holds_at(now) && !reservation.holds_at(census.taken_at?) {
        return None;
    }
    let prospect = prospects.of(name, report);
    let awaits_first_members =
        report.standing.is_lacking && reservation.status.conditions.is_empty();
    if awaits_first_members && !matches!(prospect, Prospect::Staying(_)) {
        return None;
    }
    Some(Basis {
        reservation: reservation.clone(),
        report: report.clone(),
        occupants: occupants.clone(),
        prospect: prospect.clone(),
        queue: None,
        is_blind: census.watch == PodWatch::Down,
    })
}

/// Whether its status is wrong about being in force, which is what people and programs wait for.
fn has_begun_or_ended(reservation: &Reservation, now: Timestamp) -> bool {
    let active = reservation.status.condition(Aspect::Active.into());
    let says_so = active.is_some_and(|condition| condition.status == "True");
    says_so != reservation.holds_at(now)
}

/// `None` if the stored status is right, and so is the `last_word` on its promise.
fn write(
    basis: &Basis,
    last_word: Option<Reason>,
    census: &Census,
    now: Timestamp,
) -> Option<StatusWrite> {
    let reservation = &basis.reservation;
    let observation = Observation {
        reservation,
        standing: &basis.report.standing,
        prospect: &basis.prospect,
        occupants: &basis.occupants,
        queue: basis.queue.as_ref(),
        blind: basis.is_blind,
        now,
    };
    let (status, mut news) = observation.status();
    if !news.iter().any(News::is_about_the_promise) {
        let available = status.condition(Aspect::Available.into());
        news.extend(last_word.zip(available).and_then(|(word, it)| News::correcting(word, it)));
    }
    if status == reservation.status && news.is_empty() {
        return None;
    }
    let messages = news.iter().filter_map(|news| message(reservation, news, census, now)).collect();
    Some(StatusWrite { reservation: reservation.clone(), status, messages, news })
}

fn message(
    reservation: &Reservation,
    news: &News,
    census: &Census,
    now: Timestamp,
) -> Option<Message> {
    let kind = match news.reason {
        Reason::Overdue => MessageKind::Overdue,
        Reason::Vacated => MessageKind::Vacated,
        Reason::EndingSoon => MessageKind::EndingSoon,
        Reason::Short => MessageKind::Short,
        Reason::AtRisk => MessageKind::AtRisk,
        Reason::Restored => MessageKind::Restored,
        _ => return None,
    };
    let pods = if kind == MessageKind::Overdue {
        census.blocking_paths(reservation.name())
    } else {
        Vec::new()
    };
    Some(Message::new(reservation, kind, &news.message, pods, now))
}
