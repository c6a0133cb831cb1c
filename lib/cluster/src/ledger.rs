//! Reads, writes and removes the ledger's records.

use crate::{Api, Error, Kind, Method, Query};
use jiff::Timestamp;
use reserve_model::ledger::{NAMESPACE_LABEL, Period, Reading, Record, RecordSpec};
use serde_json::json;

fn records_of(period: Period) -> Query {
    Query { labels: period.label_selector(), ..Kind::USAGE_RECORD.all() }
}

/// A cluster without their CRD gives an error, and never an empty ledger.
pub async fn read(api: &Api, period: Period) -> Result<Reading, Error> {
    api.fold(&records_of(period), Reading::default, Reading::add).await
}

/// The records of one namespace's bookings.
pub async fn read_of_namespace(
    api: &Api,
    namespace: &str,
    period: Period,
) -> Result<Reading, Error> {
    let mut query = records_of(period);
    query.labels += &format!(",{NAMESPACE_LABEL}={namespace}");
    api.fold(&query, Reading::default, Reading::add).await
}

/// The latest record of each reservation in `period`, if it is open. It keeps no earlier day.
pub async fn open_records(api: &Api, period: Period) -> Result<Vec<Record>, Error> {
    let add = |reading: &mut Reading, mut record: Record| {
        let usage = &mut record.spec.usage;
        usage.forget_before(usage.last_day());
        reading.add(record);
    };
    Ok(api.fold(&records_of(period), Reading::default, add).await?.into_open_records())
}

/// Merges `record` with the stored one, on condition that nobody changes that meanwhile.
pub async fn write(api: &Api, record: &RecordSpec) -> Result<(), Error> {
    let path = Kind::USAGE_RECORD.named(&record.name());
    let stored: Option<Record> = api.get(&path).await?;
    let Some(merged) = record.replacing(stored.as_ref().map(|it| &it.spec)) else { return Ok(()) };
    let written = match stored {
        None => {
            let collection = Kind::USAGE_RECORD.collection("");
            api.once(Method::POST, &collection, Some(&merged.manifest())).await
        }
        Some(Record { meta, .. }) => {
            let patch = json!([
                {"op": "add", "path": "/metadata/resourceVersion", "value": meta.resource_version},
                {"op": "add", "path": "/spec", "value": merged},
            ]);
            api.once(Method::PATCH, &path, Some(&patch)).await
        }
    };
    written.map(drop)
}

/// Removes the records of `period` that have no day from `limit` on.
pub async fn remove_older(api: &Api, period: Period, limit: Timestamp) -> Result<(), Error> {
    let note_if_old = |names: &mut Vec<String>, record: Record| {
        if record.is_older_than(limit) {
            names.push(record.meta.name);
        }
    };
    for name in api.fold(&records_of(period), Vec::new, note_if_old).await? {
        match api.once(Method::DELETE, &Kind::USAGE_RECORD.named(&name), None).await {
            Err(error) if !error.is(404) => return Err(error),
            _ => {}
        }
    }
    Ok(())
}
