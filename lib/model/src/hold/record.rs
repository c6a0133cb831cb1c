//! The record on each node of who holds it, what we added, and what we found there and adopted.

use crate::{
    k8s::{Node, Taint},
    reservation::Mode,
};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use std::{collections::BTreeMap, ops::Not};

pub const ANNOTATION: &str = "nodereserve.dev/record";
pub const VERSION: u64 = 1;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Record {
    pub version: u64,
    pub holders: BTreeMap<String, Holder>,
    /// Removed once no holder wants it.
    #[serde(default, skip_serializing_if = "Marks::is_empty")]
    pub added: Marks,
    /// Never removed, even if we had to put it back.
    #[serde(default, skip_serializing_if = "Marks::is_empty")]
    pub adopted: Marks,
    /// When we saw that another party had lifted the cordon. From then on a taint closes the node.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cordon_lifted_at: Option<Timestamp>,
}

/// What one reservation wants of the node. It outlives an object that is deleted or unreadable.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Holder {
    pub mode: Mode,
    pub wants: Marks,
    /// When it took the node. Only for a reservation that had a lead time or a drain then.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub since: Option<Timestamp>,
}

/// Things on a node that another party may also have put there.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Marks {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub taints: Vec<Taint>,
    #[serde(skip_serializing_if = "Not::not")]
    pub cordon: bool,
    /// Keys of annotations whose value is `true`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub annotations: Vec<String>,
}

/// One element of [`Marks`].
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Mark<'a> {
    Taint(&'a Taint),
    Cordon,
    Annotation(&'a str),
}

/// A record that this version must not act on.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum Unusable {
    #[error(
        "its record has version {0}, which is newer than this program: upgrade kubectl-reserve and the webhook"
    )]
    Newer(u64),
    #[error(
        "its {ANNOTATION} annotation is damaged ({0}): remove that annotation, run `kubectl reserve sync`, and check its taints by hand"
    )]
    Damaged(String),
}

impl Record {
    /// The record of `node`; an empty one if it has none.
    pub fn of(node: &Node) -> Result<Self, Unusable> {
        #[derive(Deserialize)]
        struct Versioned {
            version: u64,
        }
        let Some(text) = node.meta.annotations.get(ANNOTATION) else { return Ok(Self::default()) };
        let damaged = |error: serde_json::Error| Unusable::Damaged(error.to_string());
        match serde_json::from_str::<Versioned>(text).map_err(damaged)?.version {
            VERSION => serde_json::from_str(text).map_err(damaged),
            0 => Err(Unusable::Damaged("version 0".into())),
            newer => Err(Unusable::Newer(newer)),
        }
    }

    /// Stores it on `node`. With no holder left, nothing of ours remains.
    pub(super) fn write(&self, node: &mut Node) {
        let text = serde_json::to_string(self).ok().filter(|_| !self.holders.is_empty());
        node.meta.annotations.set(ANNOTATION, text.as_deref());
    }
}

impl Marks {
    pub fn is_empty(&self) -> bool {
        self.iter().next().is_none()
    }

    pub fn iter(&self) -> impl Iterator<Item = Mark<'_>> {
        let annotations = self.annotations.iter().map(|key| Mark::Annotation(key));
        self.taints
            .iter()
            .map(Mark::Taint)
            .chain(self.cordon.then_some(Mark::Cordon))
            .chain(annotations)
    }

    pub fn has(&self, mark: Mark) -> bool {
        self.iter().any(|own| own == mark)
    }

    pub fn insert(&mut self, mark: Mark) {
        match mark {
            _ if self.has(mark) => {}
            Mark::Taint(taint) => self.taints.push(taint.clone()),
            Mark::Cordon => self.cordon = true,
            Mark::Annotation(key) => self.annotations.push(key.into()),
        }
    }

    /// What a pod must tolerate to get past them.
    pub fn barrier(&self) -> Vec<Taint> {
        self.taints.iter().cloned().chain(self.cordon.then(Taint::cordon)).collect()
    }
}

impl Mark<'_> {
    pub fn is_on(self, node: &Node) -> bool {
        match self {
            Self::Taint(taint) => node.has_taint(taint),
            Self::Cordon => node.spec.unschedulable,
            Self::Annotation(key) => node.meta.annotations.get(key) == Some("true"),
        }
    }

    pub(crate) fn set(self, node: &mut Node, on: bool) {
        match self {
            _ if self.is_on(node) == on => {}
            Self::Taint(taint) if on => node.spec.taints.push(taint.clone()),
            Self::Taint(taint) => node.spec.taints.retain(|other| !other.same(taint)),
            Self::Cordon => node.spec.unschedulable = on,
            Self::Annotation(key) => node.meta.annotations.set(key, on.then_some("true")),
        }
    }
}

/// A [`Mark`] in a result.
#[derive(Debug, Clone, PartialEq, derive_more::Display)]
pub enum Marked {
    #[display("taint {_0}")]
    Taint(Box<Taint>),
    #[display("cordon")]
    Cordon,
    #[display("annotation {_0}")]
    Annotation(String),
}
crate::text::serialize_as_text!(Marked);

impl From<Mark<'_>> for Marked {
    fn from(mark: Mark) -> Self {
        match mark {
            Mark::Taint(taint) => Self::Taint(taint.clone().into()),
            Mark::Cordon => Self::Cordon,
            Mark::Annotation(key) => Self::Annotation(key.into()),
        }
    }
}
