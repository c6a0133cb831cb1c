//! Where objects are read from: the API server, or a file saved from it.

use crate::args::{Connection, documents::Documents};
use anyhow::{Result, anyhow};
use jiff::Timestamp;
use reserve_cluster::{Api, Kind, Query};
use reserve_model::{
    k8s::{Node, Pod},
    reservation::{Reservation, Reservations},
};
use serde::de::DeserializeOwned;
use std::{collections::BTreeSet, path::Path};

pub enum Source {
    Live(Api),
    Saved(Documents),
}

const KINDS: [(Kind, &str); 11] = [
    (Kind::NODE, "Node"),
    (Kind::POD, "Pod"),
    (Kind::NAMESPACE, "Namespace"),
    (Kind::BUDGET, "PodDisruptionBudget"),
    (Kind::VOLUME, "PersistentVolume"),
    (Kind::CLAIM, "ResourceClaim"),
    (Kind::NOTEBOOK, "Notebook"),
    (Kind::WORKSPACE, "Workspace"),
    (Kind::STORAGE_CLASS, "StorageClass"),
    (Kind::CSI_NODE, "CSINode"),
    (Kind::RESERVATION, "NodeReservation"),
];

impl Source {
    pub async fn open(from: Option<&Path>, connection: &Connection) -> Result<Self> {
        let Some(path) = from else { return Ok(Self::Live(connection.connect().await?)) };
        Ok(Self::Saved(Documents::read(path)?))
    }

    /// The kinds of which a file has none. There is no telling whether the cluster had any.
    pub fn left_out(&self) -> Vec<&'static str> {
        let Self::Saved(saved) = self else { return Vec::new() };
        KINDS[..5]
            .iter()
            .filter(|(_, name)| !saved.has(name))
            .map(|(kind, _)| kind.plural)
            .collect()
    }

    pub fn api(&self) -> Option<&Api> {
        match self {
            Self::Live(api) => Some(api),
            Self::Saved(_) => None,
        }
    }

    pub fn now(&self) -> Timestamp {
        self.api().map_or_else(Timestamp::now, Api::second)
    }

    /// A file gives every object of the kind, whatever the query selects. A kind that the cluster
    /// does not have gives none.
    pub async fn list<T: DeserializeOwned>(&self, query: &Query) -> Result<Vec<T>> {
        match self {
            Self::Live(api) if query.kind.group == Kind::CLAIM.group => {
                Ok(super::gpus::list_dra(api, query.kind).await?)
            }
            Self::Live(api) => Ok(api.list_if_served(query).await?.unwrap_or_default()),
            Self::Saved(saved) => {
                let (_, kind) = KINDS
                    .iter()
                    .find(|(kind, _)| *kind == query.kind)
                    .ok_or_else(|| anyhow!("a file has no {}", query.kind.plural))?;
                saved.of_kind(kind)
            }
        }
    }

    pub async fn reservations(&self) -> Result<Reservations> {
        Ok(self.list::<Reservation>(&Kind::RESERVATION.all()).await?.into_iter().collect())
    }

    /// In a file of pods alone, the nodes are those that its pods name.
    pub async fn nodes(&self) -> Result<Vec<Node>> {
        match self {
            Self::Saved(saved) if !saved.has("Node") => {
                let names: BTreeSet<_> = saved
                    .of_kind::<Pod>("Pod")?
                    .into_iter()
                    .map(|pod| pod.spec.node_name)
                    .collect();
                Ok(names
                    .iter()
                    .filter(|name| !name.is_empty())
                    .map(|name| Node::named(name))
                    .collect())
            }
            _ => self.list(&Kind::NODE.all()).await,
        }
    }
}
