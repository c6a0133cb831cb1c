//! Keeps each reservation by amount at its amount. The cache only says which to look at.

use super::{announce, leads, notices::Outbox, pods::Seen};
use crate::replica::Replica;
use jiff::Timestamp;
use reserve_cluster::{event::Event, members::settle};
use reserve_model::{
    allocate::{Pool, Presence},
    notice::{Message, MessageKind},
    reservation::Reservation,
};
use std::{collections::HashMap, sync::Arc, time::Duration};
use tokio::{sync::watch, time::Instant};

/// Time alone can fail a member, or begin a hold.
const TICK: Duration = Duration::from_millis(500);
/// After a fresh read has not borne the cache out.
const RETRY: Duration = Duration::from_secs(10);

/// By UID.
#[derive(Default)]
struct Memory {
    exchanged: HashMap<String, (Timestamp, bool)>,
    resting: HashMap<String, Instant>,
}

pub async fn run(replica: Arc<Replica>, seen: watch::Receiver<Arc<Seen>>, outbox: Arc<Outbox>) {
    let mut memory = Memory::default();
    loop {
        let (started, seen) = (Instant::now(), seen.borrow().clone());
        let due = memory.due(&replica, &seen);
        let rest = TICK.max(started.elapsed() * 10);
        for (reservation, exchanging) in due {
            let settled = match leads(&replica).await {
                true => settle(&replica.api, reservation.name(), exchanging, false).await,
                false => Ok(None),
            };
            match settled {
                Ok(Some(change)) => report(&replica, &outbox, &reservation, change).await,
                unchanged => {
                    let pause = if unchanged.is_ok()
                        && (exchanging || reservation.status.members.is_empty())
                    {
                        TICK
                    } else {
                        RETRY
                    };
                    memory.resting.insert(reservation.meta.uid.clone(), Instant::now() + pause);
                    _ = unchanged.map_err(|error| tracing::warn!(%error, reservation = reservation.name(), "cannot change its members"));
                }
            }
        }
        tokio::time::sleep(rest).await;
    }
}

impl Memory {
    /// Oldest first, each with whether its hold is beginning.
    fn due(&mut self, replica: &Replica, seen: &Seen) -> Vec<(Arc<Reservation>, bool)> {
        let (nodes, reservations): (Vec<_>, _) = {
            let index = replica.cache.read();
            if index.reservations().iter().all(|each| each.members().is_none()) {
                return Vec::new();
            }
            (index.nodes().cloned().collect(), index.reservations().clone())
        };
        let (now, by_name) =
            (replica.api.now(), nodes.iter().map(|it| (it.name(), &**it)).collect());
        self.resting.retain(|_, until| *until > Instant::now());
        self.exchanged.retain(|uid, _| reservations.iter().any(|each| each.meta.uid == *uid));
        let mut due = Vec::new();
        for reservation in reservations.iter() {
            let uid = &reservation.meta.uid;
            let occupants = seen.occupants.get(reservation.name());
            let on = |node: &str| {
                let on = occupants?.nodes.get(node).filter(|on| on.known)?;
                Some(Presence { strangers: !on.blocking.is_empty(), admitted: on.admitted > 0 })
            };
            let occasion = Pool::exchange_occasion(reservation, now);
            let is_new =
                occasion.is_some_and(|it| self.exchanged.insert(uid.clone(), it) != Some(it));
            let Some(pool) = Pool::of(reservation, &by_name, &reservations, false, now) else {
                continue;
            };
            let members = reservation.members().unwrap_or_default();
            let exchanging =
                is_new && members.iter().any(|node| on(node).is_none_or(|on| on.strangers));
            if exchanging
                || (!self.resting.contains_key(uid)
                    && pool.members(&pool.free, on, false) != reservation.status.members)
            {
                due.push((reservation.clone(), exchanging));
            }
        }
        due.sort_by_key(|(each, _)| each.meta.creation_timestamp);
        due
    }
}

async fn report(replica: &Replica, outbox: &Outbox, reservation: &Reservation, change: String) {
    let is_first = reservation.members().is_none_or(<[_]>::is_empty);
    if !is_first {
        let (kind, now) = (MessageKind::MemberReplaced, replica.api.now());
        outbox
            .post(vec![Message::new(
                reservation,
                kind,
                now,
                &format!("it {change}"),
                Vec::new(),
                now,
            )])
            .await;
    }
    announce(
        replica,
        Event::new(
            &reservation.meta,
            if is_first { "MembersChosen" } else { "MemberReplaced" },
            change,
        ),
    )
    .await;
}
