//! The requests behind the ledger: what the leader before left open, each write, and the removal of
//! old records.

use crate::replica::Replica;
use futures::{Stream, StreamExt, stream};
use reserve_cluster::{Api, Error, ledger};
use reserve_model::{
    control::{RecordWrite, UsageTask},
    ledger::{Period, Record},
};
use std::{sync::Arc, time::Duration};

const RETRY: Duration = Duration::from_secs(5);
const BETWEEN_REMOVALS: Duration = Duration::from_secs(6 * 3600);

pub enum Outcome {
    Inherited(Result<Vec<Record>, Error>),
    Written(RecordWrite, Result<(), Error>),
}

/// Tries until it has read them, and gives the outcome of each try.
pub fn read_inheritance(replica: &Replica, period: Period) -> impl Stream<Item = Outcome> {
    stream::unfold(Some(Duration::ZERO), move |pause| async move {
        tokio::time::sleep(pause?).await;
        let records = ledger::open_records(&replica.api, period).await;
        let next_pause = records.is_err().then_some(RETRY);
        Some((Outcome::Inherited(records), next_pause))
    })
    .fuse()
}

pub async fn carry_out(
    api: Api,
    is_leader: impl Future<Output = bool>,
    write: RecordWrite,
) -> Outcome {
    let written = async {
        if !is_leader.await {
            return Err(Error::Stale);
        }
        for record in &write.records {
            ledger::write(&api, record).await?;
        }
        Ok(())
    };
    let result = written.await;
    Outcome::Written(write, result)
}

pub fn hear(task: &mut UsageTask, outcome: Outcome, replica: &Replica) {
    let error = match outcome {
        Outcome::Inherited(Ok(records)) => return task.ledger.hear_of_open_records(records),
        Outcome::Written(write, Ok(())) => return task.hear_of_record(&write),
        Outcome::Inherited(Err(error)) => error,
        Outcome::Written(write, Err(error)) => {
            task.ledger.hear_of_failure(&write, replica.api.now());
            error
        }
    };
    let may_pass = error.is_transient() || error.is(409) || matches!(error, Error::Stale);
    if may_pass {
        return;
    }
    tracing::warn!(%error, "cannot keep the ledger");
    let why = if error.is(404) {
        "the cluster has no CRD for UsageRecords".into()
    } else {
        error.to_string()
    };
    task.ledger.hear_of_fault(why);
}

pub async fn remove_old_records(replica: Arc<Replica>) {
    loop {
        let now = replica.api.now();
        let settings = &replica.ledger;
        let removed = ledger::remove_older(
            &replica.api,
            settings.expired_period(now),
            settings.kept_since(now),
        );
        if let Err(error) = removed.await {
            tracing::warn!(%error, "cannot remove old UsageRecords");
        }
        tokio::time::sleep(BETWEEN_REMOVALS).await;
    }
}
