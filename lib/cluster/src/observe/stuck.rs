//! Finds the pods that reservations keep from running.

use crate::{Api, Error, Kind, Query};
use reserve_model::{
    admission::{Index, Refused, Stuck},
    k8s::{Meta, Pod},
};
use serde::Deserialize;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Event {
    metadata: Meta,
    involved_object: Meta,
}

/// Also gives why the refusals could not be read, if they could not.
pub async fn stuck(api: &Api, index: &Index) -> Result<(Stuck, Option<Error>), Error> {
    let add = |found: &mut Vec<_>, pod: Pod| {
        found.extend(index.diagnose(&pod, api.now()).map(|lack| (pod.meta, lack)))
    };
    let unscheduled = Query { cached: true, ..Query::pods_on("") };
    let refusals = Query {
        namespace: "default".into(),
        fields: format!("reason={}", Refused::REASON),
        ..Kind::EVENT.all()
    };
    let (pending, events) =
        tokio::join!(api.fold(&unscheduled, Vec::new, add), api.list::<Event>(&refusals));
    let (mut stuck, unread) =
        (Stuck { pending: pending?, refused: Vec::new() }, events.as_ref().err().cloned());
    for Event { metadata, involved_object: about } in events.unwrap_or_default() {
        let is_current =
            index.reservations().get(&about.name).is_some_and(|each| each.meta.uid == about.uid);
        let refused = Refused::from_annotations(&metadata.annotations)
            .filter(|refused| is_current && index.still_refuses(&about.name, refused, api.now()));
        stuck.refused.extend(
            refused
                .map(|refused| (about.name, refused))
                .filter(|found| !stuck.refused.contains(found)),
        );
    }
    Ok((stuck, unread))
}
