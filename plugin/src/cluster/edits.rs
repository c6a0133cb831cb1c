//! Notices that a reservation is no longer the one that a long command began with.

use futures::StreamExt;
use reserve_cluster::{Api, Kind, Query, Seen};
use reserve_model::reservation::Reservation;

/// Returns once it has another spec or other hand-overs, or is gone. Never, if it cannot be watched.
pub async fn edited(api: &Api, read: &Reservation) {
    let fields = format!("metadata.name={}", read.name());
    let mut events = api.watch::<Reservation>(&Query { fields, ..Kind::RESERVATION.all() });
    let mut listed = false;
    while let Some(seen) = events.next().await {
        match seen {
            Seen::Listed(now) | Seen::Changed(now)
                if !now.has_spec_of(read) || now.status.handovers != read.status.handovers =>
            {
                return;
            }
            Seen::Deleted(_) => return,
            Seen::Relisting => listed = false,
            Seen::Listed(_) => listed = true,
            Seen::Synced if !listed => return,
            _ => {}
        }
    }
    std::future::pending().await
}
