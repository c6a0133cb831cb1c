//! Certificates with no prerequisite: every replica follows one Secret, and any may take its next step.
//! Each write is conditional, so replicas that race agree on the winner's result.

use super::{Current, material::Material};
use anyhow::{Context, Result};
use jiff::Timestamp;
use reserve_cluster::{Api, Error, Kind, Method};
use reserve_model::{
    admission::rotation,
    reservation::installation::{CONFIGURATION, Configuration, SECRET},
};
use serde_json::{Value, json};
use std::{sync::Arc, time::Duration};

struct Keeper {
    api: Api,
    current: Arc<Current>,
    namespace: String,
    /// The last Secret that was usable.
    known: Option<Material>,
    /// The bundle that every hook has, and since when.
    published: Option<(String, Timestamp)>,
}

pub async fn manage(api: Api, current: Arc<Current>, namespace: String) {
    let mut keeper = Keeper { api, current, namespace, known: None, published: None };
    loop {
        let wait = match keeper.step().await {
            Ok(()) if keeper.published.is_some() => 3000,
            Ok(()) => 500,
            Err(error) if error.downcast_ref::<Error>().is_some_and(|error| error.is(409)) => 100,
            Err(error) => {
                tracing::warn!("cannot keep the certificate: {error:#}");
                3000
            }
        };
        tokio::time::sleep(Duration::from_millis(wait)).await;
    }
}

impl Keeper {
    async fn step(&mut self) -> Result<()> {
        let (api, namespace) = (&self.api, &self.namespace);
        let path = Kind::SECRET.object(namespace, SECRET);
        let material = Material(match api.get(&path).await? {
            Some(secret) => secret,
            None => {
                let fresh = self.known.as_ref().map_or_else(
                    || Material::new(namespace, api.second()),
                    |known| Ok(known.restored()),
                )?;
                api.create(&Kind::SECRET.collection(namespace), &fresh.0).await?
            }
        });
        let served = material
            .pair("tls")
            .and_then(|(leaf, key)| self.current.set(leaf.as_bytes(), key.as_bytes()));
        let mut state = material.state(None)?;

        let bundle = material.bundle();
        let settled = publish(api, Kind::MUTATING, &bundle).await?
            & publish(api, Kind::VALIDATING, &bundle).await?;
        let earlier = self.published.take().filter(|(published, _)| *published == bundle);
        self.published = settled.then(|| earlier.unwrap_or((bundle, api.now())));
        state.published_since = self.published.as_ref().map(|(_, since)| *since);
        self.known = Some(material.clone());

        let step = if served.is_ok() {
            rotation::next_step(&state, api.now())
        } else {
            Some(rotation::Step::RenewLeaf)
        };
        if let Some(step) = step {
            let next = material
                .advance(step, namespace, api.second())
                .with_context(|| format!("Secret {SECRET} is damaged: delete it"))?;
            api.send(Method::PUT, &path, Some(&next.0)).await?;
            self.published = None;
            tracing::info!(?step, "renewing certificates");
        }
        Ok(())
    }
}

/// Gives each hook of our configuration the bundle, and says whether all had it already.
async fn publish(api: &Api, kind: Kind, bundle: &str) -> Result<bool, Error> {
    let path = kind.named(CONFIGURATION);
    let Some(configuration) = api.get::<Configuration>(&path).await? else { return Ok(true) };
    let stale = configuration
        .webhooks
        .iter()
        .enumerate()
        .filter(|(_, hook)| hook.client_config.ca_bundle != bundle);
    let set = |path: String, value: &str| json!({"op": "add", "path": path, "value": value});
    let mut patch: Vec<Value> = stale
        .map(|(index, _)| set(format!("/webhooks/{index}/clientConfig/caBundle"), bundle))
        .collect();
    if patch.is_empty() {
        return Ok(true);
    }
    patch.push(set("/metadata/resourceVersion".into(), &configuration.meta.resource_version));
    api.patch(&path, &patch.into()).await?;
    tracing::info!(kind = kind.plural, "published the caBundle");
    Ok(false)
}
