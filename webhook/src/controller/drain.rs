//! Frees timed reservations' nodes: tells the pods, and evicts those that a stored drain covers.
//!
//! Each reservation has a task of its own, so that none waits for another's budget. The watch of
//! pods only says when to look. What is told and evicted is read afresh.

use super::{
    announce, leads,
    notices::Outbox,
    pods::Seen,
    tell::{tell, withdraw},
};
use crate::replica::Replica;
use futures::{StreamExt, stream};
use reserve_cluster::{
    Api, CONCURRENCY, Kind,
    event::Event,
    evict::Evictor,
    observe::{Depth, Inquiry, Source},
    store,
};
use reserve_model::{
    allocate::Target,
    drain::{Attempt, Detail, Telling, Timetable, leave_times},
    k8s::{Meta, Node},
    notice::Message,
    pods::{Occupants, PodReport},
    reservation::{Reservation, Reservations, Told},
    text,
};
use serde_json::json;
use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
    time::Duration,
};
use tokio::{sync::watch, task::JoinSet, time::Instant};

const RETRY: Duration = Duration::from_secs(3);
const LONGEST_RETRY: Duration = Duration::from_secs(15);
/// A pod can come to need a consent, or lose the need, with no change in who blocks.
const LOOK_AGAIN: Duration = Duration::from_secs(30);
/// How old the findings that need other objects may be at an eviction.
const FRESH: Duration = Duration::from_secs(2);

pub async fn run(replica: Arc<Replica>, mut seen: watch::Receiver<Arc<Seen>>, outbox: Arc<Outbox>) {
    let (mut tasks, mut running) = (JoinSet::new(), HashSet::new());
    loop {
        let now = replica.api.now();
        let latest = seen.borrow_and_update().clone();
        for occupants in latest.occupants.values() {
            let reservation = &occupants.reservation;
            let is_timed =
                reservation.readable().is_some_and(|it| it.is_timed() && it.in_force(now));
            if (is_timed || !reservation.status.told.is_empty())
                && running.insert(reservation.meta.uid.clone())
            {
                let (replica, outbox, meta) =
                    (replica.clone(), outbox.clone(), reservation.meta.clone());
                tasks.spawn(
                    Drain { replica, outbox, meta, state: State::default() }.run(seen.clone()),
                );
            }
        }
        tokio::select! {
            changed = seen.changed() => if changed.is_err() { return },
            Some(ended) = tasks.join_next() => {
                // A task that died takes this one with it, and so the replica.
                let Ok(uid) = ended else { return };
                running.remove(&uid);
                _ = seen.changed().await;
            }
        }
    }
}

struct Drain {
    replica: Arc<Replica>,
    outbox: Arc<Outbox>,
    meta: Meta,
    state: State,
}

#[derive(Default)]
struct State {
    /// By UID, each blocking pod and its node, as last read.
    pods: HashMap<String, (String, PodReport)>,
    /// When they were read, how long that took, and under which reservations.
    read: Option<(Instant, Duration, Reservations)>,
    /// The UIDs that the watch showed then.
    watched: HashSet<String>,
    /// The pods that carry a time of ours, by UID.
    annotated: HashMap<String, Meta>,
    /// By UID: when to try again, and how long the last pause was.
    retries: HashMap<String, (Instant, Duration)>,
}

impl Drain {
    /// Returns the reservation's UID once there is nothing left to do.
    async fn run(mut self, mut seen: watch::Receiver<Arc<Seen>>) -> String {
        let own = |seen: &Seen, meta: &Meta| {
            seen.occupants.get(&meta.name).filter(|it| it.reservation.meta.uid == meta.uid).cloned()
        };
        loop {
            let Some(occupants) = own(&seen.borrow_and_update(), &self.meta) else { break };
            let wake = match self.round(&occupants).await {
                Ok(None) => break,
                Ok(Some(pause)) => Instant::now() + pause,
                Err(why) => {
                    self.complain(
                        "DrainStalled",
                        format!("nobody is told or evicted for now: {why}"),
                    )
                    .await;
                    tokio::time::sleep(RETRY).await;
                    continue;
                }
            };
            let is_same = |now: &Occupants| {
                now.is_blocked_as(&occupants)
                    && now.reservation.has_spec_of(&occupants.reservation)
                    && now.reservation.status.told == occupants.reservation.status.told
            };
            let differs = async {
                seen.wait_for(|seen| !own(seen, &self.meta).is_some_and(|it| is_same(&it)))
                    .await
                    .is_ok()
            };
            _ = tokio::time::timeout_at(wake, differs).await;
        }
        self.withdraw(&self.replica.api.clone(), |_| false).await;
        self.meta.uid
    }

    /// Says how soon to look again, unless the work is over.
    async fn round(&mut self, occupants: &Occupants) -> anyhow::Result<Option<Duration>> {
        let api = &self.replica.api.fenced();
        let stored = api.get::<Reservation>(&Kind::RESERVATION.named(&self.meta.name)).await?;
        let Some(mut reservation) = stored.filter(|it| it.meta.uid == self.meta.uid) else {
            return Ok(None);
        };
        let is_known = occupants.nodes.values().all(|on| on.known);
        if !is_known
            || !reservation.has_spec_of(&occupants.reservation)
            || !leads(&self.replica).await
        {
            return Ok(Some(RETRY));
        }
        let reservations = self
            .replica
            .cache
            .read()
            .reservations()
            .with(&self.meta.name, Some(reservation.clone()));
        self.look(api, occupants, &reservation, &reservations, false).await?;
        let threatened =
            reservation.status.told.iter().filter(|told| told.evicts).flat_map(|it| &it.pods);
        let known =
            threatened.filter_map(|uid| Some((uid.clone(), self.state.pods.get(uid)?.1.meta())));
        self.state.annotated.extend(
            known.filter(|(uid, _)| !self.state.retries.contains_key(uid)).collect::<Vec<_>>(),
        );

        let told = match self.timetable(&reservation) {
            Some(timetable) => self.tell(api, &timetable, &reservations).await,
            None => Vec::new(),
        };
        let listed: HashSet<_> =
            told.iter().filter(|it| it.evicts).flat_map(|it| it.pods.clone()).collect();
        self.withdraw(api, |uid| listed.contains(uid)).await;
        if told != reservation.status.told {
            store::update_status(api, &reservation, |_| json!({"told": told})).await?;
            reservation.status.told = told;
        }
        let Some(timetable) = self.timetable(&reservation) else { return Ok(None) };
        if !self.due(&timetable, &reservations).is_empty() {
            self.look(api, occupants, &reservation, &reservations, true).await?;
            self.evict(&timetable, &reservations).await;
        }
        Ok(Some(self.pause(&timetable)))
    }

    /// `None` unless it is timed and in force.
    fn timetable<'a>(&self, reservation: &'a Reservation) -> Option<Timetable<'a>> {
        let now = self.replica.api.second();
        let mut timetable = Timetable::of(reservation, now).filter(|it| it.window.holds_at(now))?;
        timetable.terms.take_if(|_| !self.replica.scheduled_drain);
        Some(timetable)
    }

    /// Reads the blocking pods, unless what was read will still do.
    async fn look(
        &mut self,
        api: &Api,
        occupants: &Occupants,
        reservation: &Reservation,
        reservations: &Reservations,
        to_evict: bool,
    ) -> anyhow::Result<()> {
        let state = &mut self.state;
        let watched: HashSet<_> =
            occupants.nodes.values().flat_map(|on| on.blocking.clone()).collect();
        state.pods.retain(|uid, _| watched.contains(uid) || !state.watched.contains(uid));
        // The more there is to read, the less often it is read for no reason.
        let will_do = |(at, took, under): &(Instant, Duration, Reservations)| {
            at.elapsed() < if to_evict { FRESH } else { LOOK_AGAIN.max(*took * 100) }
                && under.has_specs_of(reservations)
        };
        if state.read.as_ref().is_some_and(will_do) && watched.is_subset(&state.watched) {
            return Ok(());
        }
        let occupied = occupants.nodes.iter().filter(|(_, on)| !on.blocking.is_empty());
        let occupied: HashSet<_> = occupied.map(|(name, _)| name.clone()).collect();
        let needed = |_: &_| !occupied.is_empty();
        let nodes =
            self.replica.cache.read().nodes().filter(needed).map(|it| Node::clone(it)).collect();
        let target = Target {
            reservations: reservations.clone(),
            reservation: Some(reservation.clone()),
            ..Target::default()
        };
        let evicts = self.replica.scheduled_drain
            && reservation.readable().is_some_and(|it| it.drain.is_some());
        let inquiry = Inquiry {
            exact: true,
            ..Inquiry::at(if evicts { Depth::Loss } else { Depth::People })
        };
        let (started, target) = (Instant::now(), target.split(nodes, &occupied));
        let report = inquiry.run(&Source::Live(api.clone()), &target).await;
        // Asking needs only the pods. What could not be read may be what protects one from eviction.
        let has_pods = report.nodes.iter().all(|node| node.empty.is_some());
        anyhow::ensure!(
            report.incomplete.is_empty() || (has_pods && !evicts),
            "could not read {}",
            report.incomplete.join("; ")
        );
        state.pods = report
            .blocking()
            .map(|(node, pod)| (pod.uid.clone(), (node.into(), pod.clone())))
            .collect();
        state.retries.retain(|uid, _| state.pods.contains_key(uid));
        (state.read, state.watched) =
            (Some((Instant::now(), started.elapsed(), reservations.clone())), watched);
        Ok(())
    }

    /// Each blocking pod, with its node and what is to become of it.
    fn leaves(&self, timetable: &Timetable) -> Vec<(String, PodReport)> {
        let index = self.replica.cache.read();
        let leave = |(node, pod): &(String, PodReport)| {
            let leave = Some(timetable.leave(pod, index.node(node)?)?.into());
            Some((node.clone(), PodReport { leave, ..pod.clone() }))
        };
        let mut pods: Vec<_> = self.state.pods.values().filter_map(leave).collect();
        pods.sort_by(|(_, a), (_, b)| (&a.namespace, &a.name).cmp(&(&b.namespace, &b.name)));
        pods
    }

    /// Tells those that have not heard what now holds, and gives the new record of who has.
    async fn tell(
        &mut self,
        api: &Api,
        timetable: &Timetable<'_>,
        reservations: &Reservations,
    ) -> Vec<Told> {
        let (mut untold, stored) = (self.leaves(timetable), &timetable.reservation.status.told);
        let room = Timetable::MOST_TOLD.saturating_sub(
            untold.iter().filter(|(_, it)| it.leave.iter().any(|it| it.told_at.is_some())).count(),
        );
        untold.retain(|(_, pod)| pod.leave.iter().any(|leave| leave.told_at.is_none()));
        let stale: HashSet<_> = untold.iter().map(|(_, pod)| &*pod.uid).collect();
        let (others, annotated) =
            (leave_times(reservations, &self.meta.name), &self.state.annotated);
        let telling = untold.iter().take(room).map(|(node, pod)| {
            tell(
                api,
                timetable,
                (node, pod),
                annotated.contains_key(&pod.uid),
                others.get(&*pod.uid).copied(),
            )
        });
        let said: Vec<_> =
            stream::iter(telling.collect::<Vec<_>>()).buffered(CONCURRENCY).collect().await;
        let heard = untold.iter().zip(&said).filter(|(_, said)| said.is_some());
        let heard: Vec<_> = heard.map(|((node, pod), _)| (&**node, pod)).collect();
        self.outbox.post(Message::must_leave(timetable, &heard, api.second())).await;
        for (_, pod) in heard {
            self.state.annotated.remove(&pod.uid);
            self.state.retries.remove(&pod.uid);
            self.state.annotated.extend(
                pod.leave.iter().flat_map(|it| it.evict_at).map(|_| (pod.uid.clone(), pod.meta())),
            );
        }
        let remains = |uid: &str| self.state.pods.contains_key(uid) && !stale.contains(uid);
        Telling::recorded(stored, remains, &said.into_iter().flatten().collect::<Vec<_>>())
    }

    async fn withdraw(&mut self, api: &Api, stands: impl Fn(&str) -> bool) {
        let reservations = self.replica.cache.read().reservations().clone();
        let (name, others) = (&self.meta.name, leave_times(&reservations, &self.meta.name));
        let over = self.state.annotated.extract_if(|uid, _| !stands(uid));
        let over: Vec<_> =
            over.map(|(uid, pod)| withdraw(api, name, pod, others.get(&*uid).copied())).collect();
        stream::iter(over).buffer_unordered(CONCURRENCY).count().await;
    }

    fn due(&self, timetable: &Timetable, reservations: &Reservations) -> Vec<PodReport> {
        let index = self.replica.cache.read();
        let is_due = |(node, pod): &&(String, PodReport)| {
            self.state.retries.get(&pod.uid).is_none_or(|(at, _)| *at <= Instant::now())
                && index.node(node).is_some_and(|node| timetable.is_due(pod, node, reservations))
        };
        let mut due: Vec<_> = self.state.pods.values().filter(is_due).collect();
        // Pods that are evicted together share the reads of their nodes and namespaces.
        due.sort_by_key(|(node, pod)| (node, &pod.namespace));
        due.into_iter().map(|(_, pod)| pod.clone()).collect()
    }

    async fn evict(&mut self, timetable: &Timetable<'_>, reservations: &Reservations) {
        let (replica, due) = (self.replica.clone(), self.due(timetable, reservations));
        let Some(terms) = &timetable.terms else { return };
        let evictor = Evictor {
            api: &replica.api,
            reservation: timetable.reservation,
            terms,
            dry_run: false,
        };
        let mut attempts = Vec::new();
        for pods in due.chunks(CONCURRENCY) {
            attempts.extend(evictor.evict_together(pods).await);
        }
        let (mut evicted, mut troubles) = (Vec::new(), Vec::new());
        for (pod, attempt) in due.iter().zip(attempts) {
            let last = self.state.retries.get(&pod.uid).map_or(Duration::ZERO, |(_, pause)| *pause);
            let mut pause = (last * 2).clamp(Duration::from_secs(1), LONGEST_RETRY);
            let outcome = match attempt {
                Attempt::Accepted | Attempt::Stopped => {
                    self.state.annotated.remove(&pod.uid);
                    evicted.push(pod);
                    // By then it shows as terminating, if it is still there.
                    pause = LOOK_AGAIN;
                    "evicted"
                }
                Attempt::Refused(Detail::Spared(_)) => {
                    self.state.read = None;
                    "spared"
                }
                Attempt::Later(_, why) => {
                    troubles.push(format!("{} ({why})", pod.path()));
                    "waiting"
                }
                Attempt::Refused(why) => {
                    troubles.push(format!("{} ({why})", pod.path()));
                    "failed"
                }
            };
            self.state.retries.insert(pod.uid.clone(), (Instant::now() + pause, pause));
            replica.metrics.evicted(&self.meta.name, outcome);
        }
        if let Some(pods) = text::listed(evicted.iter().map(|pod| pod.path()), 10) {
            announce(&replica, Event::new(&self.meta, "Evicted", format!("evicted {pods}"))).await;
        }
        let message = format!("Evicted for reservation {}, as announced.", self.meta.name);
        let events = evicted.iter().map(|pod| Event::new(&pod.meta(), "Evicted", message.clone()));
        let events: Vec<_> = events.map(|event| announce(&replica, event)).collect();
        stream::iter(events).buffer_unordered(CONCURRENCY).count().await;
        if let Some(pods) = text::listed(troubles, 3) {
            self.complain("EvictionRefused", format!("cannot evict {pods}")).await;
        }
    }

    /// How long until the next pod is due, or is to be told or tried again.
    fn pause(&self, timetable: &Timetable) -> Duration {
        let until = |time: jiff::Timestamp| {
            time.duration_since(self.replica.api.now()).try_into().unwrap_or_default()
        };
        let pause = |(_, pod): (String, PodReport)| {
            let retry = self.state.retries.get(&pod.uid).map(|(at, _)| *at - Instant::now());
            match (pod.leave.as_ref()?.told_at, pod.leave.as_ref()?.evict_at) {
                (None, _) => Some(RETRY),
                (_, Some(time)) if time > timetable.now => Some(until(time)),
                // Past its time and not tried, it waits for its node to be held, which the watch shows.
                (_, time) => time.and(retry.filter(|left| !left.is_zero()).or(Some(RETRY))),
            }
        };
        let pauses = self.leaves(timetable).into_iter().filter_map(pause);
        pauses.chain(timetable.window.end.map(until)).fold(LOOK_AGAIN, Duration::min)
    }

    /// What lasts is said once in ten minutes.
    async fn complain(&self, reason: &'static str, message: String) {
        let key = format!("{}.{}", reason.to_lowercase(), self.replica.api.now().as_second() / 600);
        announce(&self.replica, Event::new(&self.meta, reason, message).warning().once(key)).await;
    }
}
