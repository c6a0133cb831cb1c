//! The flags that say what a drain may do, now or stored.

use reserve_model::reservation::StoredDrain;

#[derive(clap::Args)]
#[group(skip)]
pub struct ConsentFlags {
    /// Also evict pods whose emptyDir files will be lost
    #[arg(long)]
    delete_emptydir_data: bool,
    /// Also evict pods with no controller, running work (notebooks, drivers, Jobs) or a local volume
    #[arg(long)]
    force: bool,
    /// Also evict protected pods
    #[arg(long)]
    include_protected: bool,
    /// Stop a Kubeflow or OpenShift AI notebook that is evicted, so that it does not start again elsewhere
    #[arg(long)]
    stop_notebooks: bool,
    /// Put a Kueue job back in its queue in place of evicting its pod. That ends its pods on other nodes too
    #[arg(long)]
    pub requeue_jobs: bool,
    /// Seconds that each pod has to stop, at least 1 [default: its own]
    #[arg(long, value_name = "SECONDS", allow_negative_numbers = true)]
    grace_period: Option<i64>,
}

impl ConsentFlags {
    /// A negative grace period is the pod's own.
    pub fn stored(&self) -> StoredDrain {
        let mut drain = StoredDrain::default();
        drain.force = self.force;
        drain.include_protected = self.include_protected;
        drain.delete_empty_dir_data = self.delete_emptydir_data;
        drain.stop_notebooks = self.stop_notebooks;
        drain.requeue_jobs = self.requeue_jobs;
        drain.grace_period_seconds = self.grace_period.filter(|it| *it >= 0).map(|it| it.max(1));
        drain
    }
}
