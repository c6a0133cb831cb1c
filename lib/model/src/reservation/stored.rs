//! One stored reservation, readable or not, with the members that are kept beside its spec.

use super::{MAX_NODES, Spec, Status};
use crate::{
    Invalid,
    k8s::{Meta, Node, is_dns_name},
};
use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;
use serde_json::Value;
use std::collections::HashSet;

/// A copy of `status.members` that we keep up, for a restore that loses the status.
pub const MEMBERS: &str = "nodereserve.dev/members";
/// The members when it was exported. We never change it, so Git may own it.
pub const INITIAL_MEMBERS: &str = "nodereserve.dev/initial-members";
/// `NAME@TIME`: when it was first made. With the name in it, a renamed copy does not inherit the age.
pub const FIRST_CREATED: &str = "nodereserve.dev/first-created";

/// Objects that were restored further apart than this came from different restores.
const LONGEST_RESTORE: SignedDuration = SignedDuration::from_mins(5);

/// A stored NodeReservation. Reading one never fails, so that one bad object cannot end a list.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(from = "Stored")]
pub struct Reservation {
    pub meta: Meta,
    /// The spec, or why it is unreadable. An unreadable reservation admits nobody and keeps its nodes.
    pub spec: Result<Spec, String>,
    /// The nodes that make up its amount. Empty unless it is by amount.
    pub members: Vec<String>,
    pub status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Stored {
    metadata: Meta,
    spec: Value,
    status: Value,
}

impl From<Stored> for Reservation {
    fn from(stored: Stored) -> Self {
        let spec = read_spec(stored.spec);
        let status = Status::deserialize(stored.status).unwrap_or_default();
        let is_by_amount = spec.as_ref().is_ok_and(|spec| spec.nodes.amount().is_some());
        let members =
            if is_by_amount { read_members(&stored.metadata, &status) } else { Vec::new() };
        Self { meta: stored.metadata, spec, members, status }
    }
}

fn read_spec(stored: Value) -> Result<Spec, String> {
    let spec = Spec::deserialize(stored).map_err(|error| error.to_string())?;
    spec.check().map_err(|why| why.0)?;
    Ok(spec)
}

/// From the newest place that has any: the status, our copy of it, or an export.
fn read_members(meta: &Meta, status: &Status) -> Vec<String> {
    let listed: Vec<&str> = if status.members.is_empty() {
        let annotated = meta.tag(MEMBERS).or(meta.tag(INITIAL_MEMBERS));
        annotated.unwrap_or_default().split(',').collect()
    } else {
        status.members.iter().map(String::as_str).collect()
    };
    let mut seen = HashSet::new();
    let names = listed.into_iter().map(str::trim);
    let names = names.filter(|name| is_dns_name(name) && seen.insert(*name));
    names.take(MAX_NODES).map(String::from).collect()
}

impl Reservation {
    /// One that is not stored yet.
    pub fn unstored(name: &str, spec: &Spec) -> Self {
        let meta = Meta { name: name.into(), ..Meta::default() };
        Self { meta, spec: Ok(spec.clone()), members: Vec::new(), status: Status::default() }
    }

    pub fn name(&self) -> &str {
        &self.meta.name
    }

    pub fn readable(&self) -> Option<&Spec> {
        self.spec.as_ref().ok()
    }

    /// Its spec, for a command that cannot do without.
    pub fn require_spec(&self) -> Result<&Spec, Invalid> {
        let name = self.name();
        self.spec.as_ref().map_err(|why| {
            Invalid(format!(
                "reservation {name} is unreadable ({why}): upgrade this plugin, or mend it with \
                 `kubectl edit nres {name}`"
            ))
        })
    }

    /// Whether it is the same object as `earlier`, and nobody has edited its spec since.
    pub fn is_unedited_since(&self, earlier: &Self) -> bool {
        self.meta.uid == earlier.meta.uid && self.meta.generation == earlier.meta.generation
    }

    /// Whether its members, its age and what it has given up are the same too, so that it asks just the same of every node.
    pub fn has_spec_of(&self, earlier: &Self) -> bool {
        self.is_unedited_since(earlier)
            && self.members == earlier.members
            && self.has_attendance_of(earlier)
            && self.meta.annotations.get(FIRST_CREATED)
                == earlier.meta.annotations.get(FIRST_CREATED)
    }

    pub fn is_by_amount(&self) -> bool {
        self.readable().is_some_and(|spec| spec.nodes.amount().is_some())
    }

    /// The nodes that it has by name or as members, whether or not they exist.
    pub fn node_names(&self) -> &[String] {
        match self.readable() {
            Some(spec) if spec.nodes.amount().is_none() => spec.nodes.names(),
            _ => &self.members,
        }
    }

    /// Whether it names `node`, has it as a member, or follows a selector that matches it.
    pub fn selects(&self, node: &Node) -> bool {
        match self.readable() {
            Some(spec) if !spec.nodes.is_by_name() => spec.nodes.matches(node),
            _ => self.node_names().iter().any(|name| name == node.name()),
        }
    }

    /// Whether the status and our annotation both list just its members.
    pub fn has_members_recorded(&self) -> bool {
        let annotated = self.meta.annotations.get(MEMBERS).unwrap_or_default();
        self.status.members == self.members && annotated == self.members.join(",")
    }

    /// When it was first made, which a restore from an export does not change.
    pub fn first_created(&self) -> Option<Timestamp> {
        let created = self.meta.creation_timestamp?;
        match self.created_before_export() {
            Some(earlier) => Some(created.min(earlier)),
            None => Some(created),
        }
    }

    /// Whether one restore brought both back from an export, and this one has not been edited since.
    pub fn was_restored_with(&self, other: &Self) -> bool {
        let (Some(own), Some(others)) = (self.restored_at(), other.restored_at()) else {
            return false;
        };
        self.meta.generation == 1 && own.duration_since(others).abs() <= LONGEST_RESTORE
    }

    fn restored_at(&self) -> Option<Timestamp> {
        self.meta.creation_timestamp.filter(|created| self.first_created() < Some(*created))
    }

    /// The time in [`FIRST_CREATED`], if that is under its own name.
    fn created_before_export(&self) -> Option<Timestamp> {
        let annotation = self.meta.annotations.get(FIRST_CREATED)?;
        annotation.strip_prefix(self.name())?.strip_prefix('@')?.parse().ok()
    }

    /// Sorts the older first, which wins a conflict.
    pub fn seniority(&self) -> impl Ord + use<'_> {
        (self.first_created(), self.name())
    }

    pub fn is_older_than(&self, other: &Self) -> bool {
        self.seniority() < other.seniority()
    }
}
