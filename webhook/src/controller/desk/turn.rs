//! One Booking's turn: reads its case afresh, and makes moves until it has an answer or is at rest.

use super::watches::Watches;
use crate::{controller::lease::own_lease, replica::Replica};
use reserve_cluster::{
    Api, Error,
    desk::{self, Scene},
    members::least_disruptive,
};
use reserve_model::{
    booking::{Booking, Case, Desk, Move, Office, Policy, PolicySpec, Report, Write},
    k8s::Node,
    reservation::{Tenancy, lease::Lease, origin::Origin},
    usage::watched_until,
};

/// How often a case is read again, after someone else has written, before the next has its turn.
const MOST_READS: usize = 3;
/// Enough for a grant that is undone once.
const MOST_MOVES: usize = 12;

/// A new answer, and the Booking that got it.
type News = Option<(Booking, Report)>;

pub async fn take(replica: &Replica, watches: &Watches, origin: &Origin) -> Result<News, Error> {
    let mut first_edition = None;
    for _ in 0..MOST_READS {
        let mut turn = Turn::begin(replica, origin).await?;
        let edition = turn.case.booking.as_ref().map(Booking::edition);
        // Its tenant has edited it meanwhile. The watch lines it up again, behind the others.
        if *first_edition.get_or_insert_with(|| edition.clone()) != edition {
            watches.catch_up_with(&turn.case).await;
            return Ok(None);
        }
        match turn.play(watches).await {
            Err(error) if error.is_overtaken() || (error.is(422) && !error.is_objection()) => {}
            outcome => {
                // The next case must find the nodes and the allowance that this one gave back.
                watches.catch_up_with(&turn.case).await;
                return outcome;
            }
        }
    }
    Err(Error::Contended)
}

struct Turn<'a> {
    replica: &'a Replica,
    /// Fenced before the read.
    api: Api,
    case: Case,
    policies: Vec<Policy>,
    lease: Lease,
}

impl<'a> Turn<'a> {
    /// The Lease is read last, so that no other leader has written between the reads of the case.
    async fn begin(replica: &'a Replica, origin: &Origin) -> Result<Self, Error> {
        let api = replica.api.fenced();
        let (case, policies) =
            tokio::try_join!(desk::read_case(&api, origin), desk::policies(&api))?;
        let lease = own_lease(replica).await.ok_or(Error::Stale)?;
        Ok(Self { replica, api, case, policies, lease })
    }

    async fn play(&mut self, watches: &Watches) -> Result<News, Error> {
        for _ in 0..MOST_MOVES {
            let next = match self.next_move(watches) {
                Move::Weigh(policy) => self.weigh(policy, watches).await?,
                Move::Write(writes) => Move::Write(writes),
                Move::Report(report) => Move::Report(report),
                Move::Rest => Move::Rest,
            };
            match next {
                Move::Write(writes) => match self.write(&writes).await {
                    Err(error) if error.is_objection() && self.awaits_an_answer() => {
                        let refusal = self.case.unstorable(&error.to_string(), self.api.second());
                        return self.conclude(refusal).await;
                    }
                    written => written?,
                },
                last => return self.conclude(last).await,
            }
        }
        Err(Error::Contended)
    }

    fn next_move<'o>(&'o self, watches: &Watches) -> Move<'o> {
        let now = self.api.second();
        let totals = self.case.reservation.as_ref().and_then(|it| it.status.usage.as_deref());
        self.case.next_move(&Office {
            policies: &self.policies,
            namespaces: &watches.subscribe().borrow().namespaces,
            zone: &self.replica.ledger.zone,
            watched_until: totals.and_then(|totals| watched_until(totals, &self.lease, now)),
            now,
        })
    }

    fn awaits_an_answer(&self) -> bool {
        self.case.booking.is_some()
            && !self.case.own_reservation().is_some_and(|it| it.is_unconfirmed())
    }

    async fn write(&mut self, writes: &[Write]) -> Result<(), Error> {
        for write in writes {
            desk::carry_out(&self.api, &mut self.case, write).await?;
        }
        Ok(())
    }

    async fn conclude(&mut self, last: Move<'_>) -> Result<News, Error> {
        let Move::Report(report) = last else { return Ok(None) };
        desk::carry_out(&self.api, &mut self.case, &report.write).await?;
        Ok(self
            .case
            .booking
            .clone()
            .filter(|_| report.news.is_some())
            .map(|booking| (booking, report)))
    }

    async fn weigh(&self, policy: &PolicySpec, watches: &Watches) -> Result<Move<'static>, Error> {
        let origin = &self.case.origin;
        let Some(Booking { spec: Ok(wanted), .. }) = &self.case.booking else {
            return Ok(Move::Rest);
        };
        let reservations = watches.catch_up_with(&self.case).await.ok_or(Error::Stale)?;
        let scene = Scene {
            nodes: self.replica.cache.read().nodes().map(|node| Node::clone(node)).collect(),
            reservations,
            lease: self.lease.clone(),
            zone: self.replica.ledger.zone.clone(),
            now: self.api.second(),
        };
        let tenancy =
            Tenancy { namespace: origin.namespace.clone(), policy: wanted.policy.clone() };
        let standing = scene.standing(&self.api, tenancy, policy).await?;
        let to_examine = {
            let inventory = scene.inventory();
            let desk = scene.desk(&inventory, &standing);
            let names = if self.awaits_an_answer() {
                desk.nodes_to_examine(origin, wanted)
            } else {
                Vec::new()
            };
            if names.len() < 2 {
                return Ok(self.case.weigh(&desk));
            }
            names
        };
        let ranked =
            least_disruptive(&self.api, &scene.nodes, to_examine, &scene.reservations).await;
        let inventory = scene.inventory();
        Ok(self
            .case
            .weigh(&Desk { least_disruptive: &ranked, ..scene.desk(&inventory, &standing) }))
    }
}
