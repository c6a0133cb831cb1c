//! Carries out what [`DrainTask`] decides: reads pods, tells them, records that, and evicts.
//!
//! Each reservation has a task of its own, so that none waits for another's budget.

use super::{alarm, announce, lease::leads, outbox::Postbox, pods::Censuses, tell};
use crate::replica::Replica;
use anyhow::ensure;
use futures::{StreamExt, stream};
use jiff::Timestamp;
use reserve_cluster::{
    Api, CONCURRENCY, Kind,
    event::Event,
    evict::Evictor,
    observe::{Depth, Freshness, Inquiry, Source},
    store,
};
use reserve_model::{
    allocate::Target,
    control::{Census, DrainAction, DrainTask, DrainView, EvictionOutcome, Notice, Withdrawal},
    drain::DrainOptions,
    k8s::{Meta, Node},
    pods::{NodeReport, Occupants, PodReport, QueuedJob},
    reservation::{Reservation, Reservations, Spec, later},
    text,
};
use serde_json::json;
use std::{
    collections::{BTreeMap, HashSet},
    sync::Arc,
    time::Duration,
};
use tokio::task::JoinSet;

/// The pause after a round that could not be made.
const RETRY: Duration = Duration::from_secs(3);
/// The longest between two rounds.
const RESYNC: Duration = Duration::from_secs(30);

/// Starts a task for each reservation that needs one.
pub async fn run(replica: Arc<Replica>, mut censuses: Censuses, postbox: Arc<Postbox>) {
    let mut tasks = JoinSet::new();
    let mut running = HashSet::new();
    loop {
        let census = censuses.borrow_and_update().clone();
        for reservation in census.occupants.values().map(|occupants| &occupants.reservation) {
            let is_needed = DrainTask::is_needed_by(reservation, replica.api.now());
            if is_needed && running.insert(reservation.meta.uid.clone()) {
                let drain = Drain {
                    replica: replica.clone(),
                    postbox: postbox.clone(),
                    meta: reservation.meta.clone(),
                    task: DrainTask::default(),
                };
                tasks.spawn(drain.run(censuses.clone()));
            }
        }
        drop(census);
        tokio::select! {
            changed = censuses.changed() => if changed.is_err() { return },
            Some(ended) = tasks.join_next() => {
                // A task that died takes this one with it, and so the replica.
                let Ok(uid) = ended else { return };
                running.remove(&uid);
                // The census that started it would start it again.
                _ = censuses.changed().await;
            }
        }
    }
}

/// The task of one reservation.
struct Drain {
    replica: Arc<Replica>,
    postbox: Arc<Postbox>,
    meta: Meta,
    task: DrainTask,
}

/// What one round works from.
struct Round {
    /// Its writes fail if the process has stood still since the round began, and may no longer lead.
    api: Api,
    reservation: Reservation,
    reservations: Reservations,
    occupants: Arc<Occupants>,
    /// The occupied nodes, as the cache has them.
    nodes: Vec<Node>,
    may_evict: bool,
}

impl Round {
    fn view(&self) -> DrainView<'_> {
        DrainView {
            reservation: &self.reservation,
            reservations: &self.reservations,
            occupants: &self.occupants,
            nodes: &self.nodes,
            may_evict: self.may_evict,
        }
    }
}

enum Next {
    /// Another round, at this time or when something changes.
    Round(Option<Timestamp>),
    Finish,
}

impl Drain {
    /// Returns the reservation's UID once there is nothing left to do.
    async fn run(mut self, mut censuses: Censuses) -> String {
        loop {
            let occupants = self.own(&censuses.borrow_and_update());
            let Some(occupants) = occupants else { break };
            match self.round(occupants.clone()).await {
                Ok(Next::Finish) => break,
                Ok(Next::Round(wake)) => {
                    let is_woken = |census: &Arc<Census>| {
                        self.own(census).is_none_or(|now| DrainTask::is_woken_by(&now, &occupants))
                    };
                    let woken = async { censuses.wait_for(is_woken).await.is_ok() };
                    _ = tokio::time::timeout_at(alarm(&self.replica.api, wake, RESYNC), woken)
                        .await;
                }
                Err(why) => {
                    self.complain(
                        "DrainStalled",
                        format!("nobody is told or evicted for now: {why}"),
                    )
                    .await;
                    tokio::time::sleep(RETRY).await;
                }
            }
        }
        let reservations = self.replica.cache.read().reservations().clone();
        let withdrawals = self.task.withdraw_all_but(&[], &self.meta.name, &reservations);
        self.withdraw(&self.replica.api.clone(), withdrawals).await;
        self.meta.uid
    }

    /// `None` once the reservation is gone, or another has its name.
    fn own(&self, census: &Census) -> Option<Arc<Occupants>> {
        let occupants = census.occupants.get(&self.meta.name)?;
        (occupants.reservation.meta.uid == self.meta.uid).then(|| occupants.clone())
    }

    async fn round(&mut self, occupants: Arc<Occupants>) -> anyhow::Result<Next> {
        let api = self.replica.api.fenced();
        let stored = api.get::<Reservation>(&Kind::RESERVATION.named(&self.meta.name)).await?;
        let Some(reservation) = stored.filter(|stored| stored.meta.uid == self.meta.uid) else {
            return Ok(Next::Finish);
        };
        if !leads(&self.replica).await {
            return Ok(Next::Round(Some(later(api.now(), RETRY.try_into()?))));
        }
        let mut round = self.begin_round(api, reservation, occupants);
        loop {
            match self.task.step(&round.view(), round.api.now()) {
                DrainAction::Read => self.read_pods(&round).await?,
                DrainAction::Tell(notices) => self.tell(&round, notices).await,
                DrainAction::Withdraw(withdrawals) => self.withdraw(&round.api, withdrawals).await,
                DrainAction::Record(told) => {
                    store::update_status(&round.api, &round.reservation, |_| json!({"told": told}))
                        .await?;
                    round.reservation.status.told = told;
                }
                DrainAction::Evict(pods, options) => self.evict(&round, &pods, &options).await,
                DrainAction::Renew(notices) => {
                    all(notices.iter().map(|notice| tell::send_event(&round.api, notice))).await;
                }
                DrainAction::Wait(wake) => return Ok(Next::Round(wake)),
                DrainAction::Finish => return Ok(Next::Finish),
            }
        }
    }

    fn begin_round(&self, api: Api, reservation: Reservation, occupants: Arc<Occupants>) -> Round {
        let index = self.replica.cache.read();
        Round {
            api,
            reservations: index.reservations().with(&self.meta.name, Some(reservation.clone())),
            reservation,
            nodes: DrainView::occupied_nodes(&occupants, &index),
            occupants,
            may_evict: self.replica.scheduled_drain,
        }
    }

    async fn read_pods(&mut self, round: &Round) -> anyhow::Result<()> {
        let mut target = Target {
            nodes: round.nodes.clone(),
            reservations: round.reservations.clone(),
            reservation: Some(round.reservation.clone()),
            ..Target::default()
        };
        // Whether a volume is local depends on which other nodes can reach it.
        if !target.nodes.is_empty() {
            let occupied = round.nodes.iter().map(|node| node.name().to_string()).collect();
            let all_nodes =
                self.replica.cache.read().nodes().map(|node| Node::clone(node)).collect();
            target = target.split(all_nodes, &occupied);
        }
        let evicts =
            round.may_evict && round.reservation.readable().is_some_and(|it| it.drain.is_some());
        let depth = if evicts { Depth::Loss } else { Depth::People };
        let began = round.api.now();
        let requeues_jobs = evicts && round.reservation.readable().is_some_and(Spec::requeues_jobs);
        ensure!(
            self.replica.kueue || !requeues_jobs,
            "its drain requeues jobs, and the controller runs without --kueue"
        );
        let inquiry = Inquiry { freshness: Freshness::Exact, requeues_jobs, ..Inquiry::at(depth) };
        let report = inquiry.run(&Source::Live(round.api.clone()), &target).await;

        // Asking needs only the pods. What else could not be read may be what protects one from eviction.
        let has_all_pods = report.nodes.iter().all(NodeReport::has_pods_listed);
        let is_enough = report.incomplete.is_empty() || (has_all_pods && !evicts);
        ensure!(is_enough, "could not read {}", report.incomplete.join("; "));
        let pods = report.blocking().map(|(node, pod)| (node.to_string(), pod.clone())).collect();
        self.task.hear_of_pods(&round.view(), pods, began, round.api.now());
        Ok(())
    }

    async fn tell(&mut self, round: &Round, notices: Vec<Notice>) {
        let tries = all(notices.into_iter().map(|notice| tell::tell(&round.api, notice))).await;
        let arrived: Vec<_> = tries.into_iter().flatten().collect();
        let messages = self.task.hear_of_notices(&round.view(), &arrived, round.api.now());
        self.postbox.post(messages).await;
    }

    async fn withdraw(&mut self, api: &Api, withdrawals: Vec<Withdrawal>) {
        let tries = withdrawals.into_iter().map(|it| tell::withdraw(api, &self.meta.name, it));
        for failed in all(tries).await.into_iter().filter_map(Result::err) {
            self.task.hear_of_failed_withdrawal(failed);
        }
    }

    /// The evictor reads each pod, its node and the reservations once more before it evicts.
    async fn evict(&mut self, round: &Round, pods: &[PodReport], options: &DrainOptions) {
        let api = &self.replica.api;
        let evictor = Evictor { api, reservation: &round.reservation, options, dry_run: false };
        let mut attempts = Vec::new();
        for some in pods.chunks(CONCURRENCY) {
            attempts.extend(evictor.evict_together(some).await);
        }
        let mut evicted = Vec::new();
        let mut requeued = BTreeMap::new();
        let mut refusals = Vec::new();
        for (pod, attempt) in pods.iter().zip(attempts) {
            let outcome = self.task.hear_of_eviction(&pod.uid, attempt, api.now());
            if outcome != EvictionOutcome::Gone {
                self.replica.metrics.evicted(&self.meta.name, (&outcome).into());
            }
            match outcome {
                EvictionOutcome::Evicted => evicted.push(pod),
                EvictionOutcome::Requeued => {
                    requeued.extend(pod.queued_job.iter().map(|it| (&it.workload.uid, &**it)));
                }
                EvictionOutcome::Gone | EvictionOutcome::Spared => {}
                EvictionOutcome::Waiting(why) | EvictionOutcome::Failed(why) => {
                    refusals.push(format!("{} ({why})", pod.path()));
                }
            }
        }
        self.announce_evictions(&evicted).await;
        all(requeued.into_values().map(|job| self.announce_requeue(job))).await;
        if let Some(pods) = text::listed(refusals, 3) {
            self.complain("EvictionRefused", format!("cannot evict {pods}")).await;
        }
    }

    async fn announce_evictions(&self, pods: &[&PodReport]) {
        let Some(paths) = text::listed(pods.iter().map(|pod| pod.path()), 10) else { return };
        announce(&self.replica, Event::new(&self.meta, "Evicted", format!("evicted {paths}")))
            .await;
        let message = format!("Evicted for reservation {}, as announced.", self.meta.name);
        let events = pods.iter().map(|pod| Event::new(&pod.meta(), "Evicted", message.clone()));
        all(events.map(|event| announce(&self.replica, event))).await;
    }

    /// A job that Kueue has not stopped yet is tried again, and was announced the first time.
    async fn announce_requeue(&self, job: &QueuedJob) {
        if !job.is_active {
            return;
        }
        let on_reservation = format!("requeued {}", job.title);
        announce(&self.replica, Event::new(&self.meta, "Requeued", on_reservation)).await;
        let on_job = format!("Requeued for reservation {}, as announced.", self.meta.name);
        if let Some(event) = Event::on_controller_of(&job.workload, "Requeued", on_job) {
            announce(&self.replica, event).await;
        }
    }

    /// What lasts is said once in ten minutes.
    async fn complain(&self, reason: &'static str, message: String) {
        let key = format!("{}.{}", reason.to_lowercase(), self.replica.api.now().as_second() / 600);
        announce(&self.replica, Event::new(&self.meta, reason, message).warning().once(key)).await;
    }
}

/// Makes `requests`, a few at a time, and gives their results in order.
fn all<F: Future>(requests: impl Iterator<Item = F>) -> impl Future<Output = Vec<F::Output>> {
    stream::iter(requests.collect::<Vec<_>>()).buffered(CONCURRENCY).collect()
}
