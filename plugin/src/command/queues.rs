//! What `status`, `doctor` and `release` say of reservations' jobs in Kueue.

use reserve_cluster::{Api, Error, kueue};
use reserve_model::{
    admission::Index,
    k8s::kueue::{Presence, Workload},
    queue::{self, Holder},
    reservation::{Reservation, Reservations},
    text::Trouble,
};

/// Kueue's jobs, as far as they could be read.
pub struct Jobs {
    pub has_kueue: bool,
    pub workloads: Vec<Workload>,
    /// Why there are none.
    pub unread: Option<Error>,
}

impl Jobs {
    pub async fn read(api: &Api) -> Self {
        let presence = kueue::presence(api).await;
        let has_kueue = matches!(presence, Ok(Presence::Known));
        let read =
            if has_kueue { kueue::workloads(api, "").await } else { presence.map(|_| Vec::new()) };
        match read {
            Ok(workloads) => Self { has_kueue, workloads, unread: None },
            Err(error) => Self { has_kueue, workloads: Vec::new(), unread: Some(error) },
        }
    }

    pub fn troubles(&self, reservation: &Reservation, index: &Index, api: &Api) -> Vec<Trouble> {
        let has_queue = reservation.readable().is_some_and(|spec| spec.queue.is_some());
        if !self.has_kueue && !has_queue {
            return Vec::new();
        }
        let holder = Holder::of(reservation, index, api.second());
        holder.map(|holder| holder.troubles(&self.workloads)).unwrap_or_default()
    }
}

/// A line for each kind of job that loses its queue with the `released` reservations.
pub async fn stranded_by_release(api: &Api, released: &[Reservation]) -> Vec<String> {
    let has_queue = |each: &&Reservation| each.readable().is_some_and(|it| it.queue.is_some());
    let queued: Reservations = released.iter().filter(has_queue).cloned().collect();
    if queued.iter().next().is_none() {
        return Vec::new();
    }
    let read = tokio::try_join!(kueue::workloads(api, ""), api.namespaces_for(&queued));
    let (workloads, namespaces) = match read {
        Ok(both) => both,
        Err(error) => {
            return vec![format!(
                "Jobs in its queue are stranded, and could not be listed: {error}"
            )];
        }
    };
    let index = Index::of(Default::default(), &[], queued, namespaces);
    let holders = index.reservations().iter().filter_map(|it| Holder::of(it, &index, api.second()));
    holders.flat_map(|holder| queue::stranded_by_release(&holder, &workloads)).collect()
}
