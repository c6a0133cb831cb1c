//! Clusters that tests take turns on, since starting one costs seconds.

use std::{ops::Deref, sync::Mutex};

use super::Cluster;

/// Never dropped: each cluster's sandbox ends it when the process exits.
static IDLE: Mutex<Vec<Cluster>> = Mutex::new(Vec::new());

/// Sole use of a pooled [`Cluster`].
pub struct Lease(Option<Cluster>);

impl Lease {
    pub(super) fn take() -> Lease {
        let idle = IDLE.lock().unwrap().pop();
        let wiped = idle.filter(|cluster| cluster.plane.casualty().is_none() && cluster.wipe());
        Lease(Some(wiped.unwrap_or_else(Cluster::start)))
    }
}

impl Deref for Lease {
    type Target = Cluster;

    fn deref(&self) -> &Cluster {
        self.0.as_ref().unwrap()
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        // A failed test may have left anything behind.
        if !std::thread::panicking() {
            IDLE.lock().unwrap().extend(self.0.take());
        }
    }
}
