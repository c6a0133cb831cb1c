//! A refused pod never exists, and its controller may tell nobody. So the refusal of one that can run
//! only on a held node leaves an Event on the reservation, which `status` and `doctor` read.

use crate::replica::Replica;
use reserve_cluster::event::Event;
use reserve_model::{
    admission::{Refused, Verdict},
    k8s::Meta,
};
use std::{
    collections::BTreeSet,
    sync::{Mutex, PoisonError},
};

/// A namespace gets one Event for each reservation in this many seconds.
const PERIOD: i64 = 600;
/// So that a flood of refusals is no flood of Events.
const MOST_IN_A_PERIOD: usize = 100;

/// The current period, and the reservations' UIDs and namespaces that have had their Event in it.
static TOLD: Mutex<(i64, BTreeSet<(String, String)>)> = Mutex::new((0, BTreeSet::new()));

fn is_news(period: i64, reservation: &str, namespace: &str) -> bool {
    let (current, told) = &mut *TOLD.lock().unwrap_or_else(PoisonError::into_inner);
    if std::mem::replace(current, period) != period {
        told.clear();
    }
    told.len() < MOST_IN_A_PERIOD && told.insert((reservation.into(), namespace.into()))
}

/// Returns at once: no review waits for an Event.
pub fn record(replica: &Replica, verdict: &Verdict, pod: &Meta) {
    let period = replica.api.now().as_second() / PERIOD;
    for breach in &verdict.denied {
        let Some(node) = &breach.only_node else { continue };
        let stored =
            replica.cache.read().reservations().get(&breach.reservation).map(|it| it.meta.clone());
        let Some(reservation) = stored else { continue };
        if !is_news(period, &reservation.uid, &pod.namespace) {
            continue;
        }
        let (api, key) = (replica.api.clone(), format!("{}.{period}", pod.namespace));
        let refused =
            Refused { namespace: pod.namespace.clone(), pod: pod.name.clone(), node: node.clone() };
        tokio::spawn(async move {
            let event = Event::new(&reservation, Refused::REASON, refused.to_string());
            let event = Event { annotations: refused.annotations(), ..event.warning().once(key) };
            if let Err(error) = event.send(&api).await {
                tracing::warn!(%error, "cannot send an Event");
            }
        });
    }
}
