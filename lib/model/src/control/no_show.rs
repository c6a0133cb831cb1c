//! Gives up a window that nobody comes for.
//!
//! Each open window has a clock, which runs only while its nodes are seen to stand ready and unused.
//! The clocks are not stored. A new leader starts them again, which errs on the holder's side.

use super::{Census, Step, whole_second};
use crate::{
    notice::{Message, MessageKind},
    pods::Occupants,
    reservation::{Attendance, Reservation, later},
    text,
};
use jiff::{SignedDuration, Timestamp};
use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
};

/// The reservations in whose queue a job waits. `None` while that is not known.
pub type QueuedFor = Option<BTreeSet<String>>;

/// To be written on condition of the reservation's resourceVersion.
#[derive(Debug)]
pub struct AttendanceWrite {
    pub reservation: Arc<Reservation>,
    pub attendance: Attendance,
    /// For the holder, as an Event and as a message.
    pub news: Option<String>,
}

impl AttendanceWrite {
    pub fn message(&self, now: Timestamp) -> Option<Message> {
        let news = self.news.as_ref()?;
        Some(Message::new(&self.reservation, MessageKind::NoShow, news, Vec::new(), now))
    }
}

/// What is seen of one open window.
#[derive(Debug, Clone, Copy, PartialEq)]
enum Scene {
    HolderIsThere,
    StrangersAreThere,
    /// Something cannot be seen, or the nodes are not held.
    Unknown,
    Unused,
}

#[derive(Debug)]
struct Clock {
    window: Timestamp,
    resumed_at: Option<Timestamp>,
    /// Until its last stop.
    run: SignedDuration,
    running_since: Option<Timestamp>,
}

impl Clock {
    fn start(attendance: Attendance) -> Self {
        let Attendance { window, resumed_at, .. } = attendance;
        Self { window, resumed_at, run: SignedDuration::ZERO, running_since: None }
    }

    fn is_for(&self, attendance: Attendance) -> bool {
        self.window == attendance.window && self.resumed_at == attendance.resumed_at
    }

    fn advance(&mut self, scene: Scene, now: Timestamp) {
        if let Some(since) = self.running_since {
            self.run += now.duration_since(since).max(SignedDuration::ZERO);
        }
        if scene == Scene::StrangersAreThere {
            self.run = SignedDuration::ZERO;
        }
        self.running_since = (scene == Scene::Unused).then_some(now);
    }
}

#[derive(Debug, Default)]
pub struct NoShowTask {
    /// By UID.
    clocks: HashMap<String, Clock>,
}

impl NoShowTask {
    /// Notes that nothing has been watched since the last step, because the process stood still.
    pub fn hear_of_lapse(&mut self) {
        self.clocks.values_mut().for_each(|clock| clock.running_since = None);
    }

    pub fn step(
        &mut self,
        census: &Census,
        queued: &QueuedFor,
        now: Timestamp,
    ) -> Step<AttendanceWrite> {
        let mut step = Step::default();
        let mut old = std::mem::take(&mut self.clocks);
        for occupants in census.occupants.values() {
            let reservation = &occupants.reservation;
            let Some(attendance) = reservation.attendance(now) else { continue };
            let Some(limit) = reservation.readable().and_then(|it| it.no_show_time()) else {
                continue;
            };
            if attendance.shown_up_at.is_some() || attendance.given_up_at.is_some() {
                continue;
            }
            let known = old.remove(&reservation.meta.uid).filter(|it| it.is_for(attendance));
            let mut clock = known.unwrap_or(Clock::start(attendance));
            let scene = scene(occupants, census, queued);
            clock.advance(scene, now);
            let waited = Waited { attendance, limit, run: clock.run, now: whole_second(now) };
            step.actions.extend(waited.write(scene, reservation));
            if scene == Scene::Unused {
                let turns = [limit / 2, limit].into_iter().filter(|turn| *turn > clock.run);
                step.wake_by(turns.map(|turn| later(now, turn - clock.run)).min());
            }
            self.clocks.insert(reservation.meta.uid.clone(), clock);
        }
        step
    }
}

fn scene(occupants: &Occupants, census: &Census, queued: &QueuedFor) -> Scene {
    let name = occupants.reservation.name();
    let nodes = || occupants.nodes.values();
    let has_queue = occupants.reservation.readable().is_some_and(|spec| spec.queue.is_some());
    let is_awaited = census.awaited.as_ref().map(|awaited| awaited.contains(name));
    let is_queued_for =
        if has_queue { queued.as_ref().map(|it| it.contains(name)) } else { Some(false) };
    let signs = [is_awaited, is_queued_for];
    if nodes().any(|on| on.admitted > 0) || signs.contains(&Some(true)) {
        return Scene::HolderIsThere;
    }
    if nodes().any(|on| !on.blocking.is_empty()) {
        return Scene::StrangersAreThere;
    }
    if signs.contains(&None) || nodes().any(|on| !on.known) || !nodes().any(|on| on.held) {
        return Scene::Unknown;
    }
    Scene::Unused
}

/// How long one window has waited for its holder.
struct Waited {
    attendance: Attendance,
    limit: SignedDuration,
    run: SignedDuration,
    now: Timestamp,
}

impl Waited {
    fn write(&self, scene: Scene, reservation: &Arc<Reservation>) -> Option<AttendanceWrite> {
        let Self { mut attendance, limit, run, now } = *self;
        let unused = format!("no pod of its holder has come in {}", text::length(run.min(limit)));
        let news = match scene {
            Scene::HolderIsThere => {
                attendance.shown_up_at = Some(now);
                None
            }
            Scene::Unused if attendance.warned_at.is_none() && run >= limit / 2 => {
                attendance.warned_at = Some(now);
                let end = reservation.readable()?.moment(later(now, limit - run.min(limit)));
                Some(format!("{unused}. Unless one does, this window is given up at {end}"))
            }
            Scene::Unused if run >= limit => {
                attendance.given_up_at = Some(now);
                let resume = reservation.command_to_resume();
                Some(format!("{unused}, so this window is given up. `{resume}` takes it back"))
            }
            _ => return None,
        };
        Some(AttendanceWrite { reservation: reservation.clone(), attendance, news })
    }
}
