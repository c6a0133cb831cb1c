//! Slim views of Kubernetes objects: only the fields that a decision reads.
//!
//! They drop everything else, so they are never written back whole.

mod accelerator;
mod affinity;
mod claim;
mod conditions;
mod job;
pub mod kueue;
mod labels;
mod meta;
mod node;
mod objects;
mod pod;
mod quantity;
mod scheduler;
mod selector;
mod slice;
mod storage;
mod taint;
#[cfg(test)]
mod tests;
mod upkeep;

pub use accelerator::{is_accelerator, is_accelerator_driver};
pub use affinity::{Affinity, NodeSelector, NodeSelectorTerm, PodTerm, Spread};
pub use claim::{ClaimsByPod, ResourceClaim};
pub use conditions::Conditions;
pub use job::Job;
pub use labels::Labels;
pub use meta::{Meta, Owner};
pub use node::Node;
pub use objects::{Budget, Controller, Named, Namespaces};
pub use pod::{Container, Pod, PodSpec, Port, Volume};
pub use quantity::{Quantity, Resources};
pub use scheduler::KubeSchedulers;
pub use selector::{Requirement, Selector};
pub use slice::{DraGpus, DraOffer, ResourceSlice, Slices};
pub use storage::{ClaimTemplate, CsiNode, InlineCsi, PersistentVolume, StorageClass};
pub use taint::{Taint, Toleration};
pub use upkeep::{Lifetime, tells_of_departure};

use crate::{Invalid, invalid, quoted};
use serde::{Deserialize, Deserializer};

/// Lists that are searched by name are cut here, far above any real one, so that a saved file of any
/// shape costs time in proportion to its size.
const MOST_NAMES: usize = 256;

/// Reads `null` as the default, as the API server does.
fn nullable<'de, D: Deserializer<'de>, T: Default + Deserialize<'de>>(
    from: D,
) -> Result<T, D::Error> {
    Ok(Option::deserialize(from)?.unwrap_or_default())
}

/// A list without spare room, since tens of thousands of pods are held at once.
fn fitted<'de, D: Deserializer<'de>, T: Deserialize<'de>>(from: D) -> Result<Vec<T>, D::Error> {
    let mut list: Vec<T> = nullable(from)?;
    list.shrink_to_fit();
    Ok(list)
}

fn bounded_by_alphanumerics(text: &str) -> bool {
    let alphanumeric = |c: char| c.is_ascii_alphanumeric();
    text.starts_with(alphanumeric) && text.ends_with(alphanumeric)
}

fn is_dns_part(text: &str) -> bool {
    bounded_by_alphanumerics(text)
        && text.bytes().all(|b| matches!(b, b'a'..=b'z' | b'0'..=b'9' | b'-'))
}

/// Whether `text` can name a namespace or a reservation.
pub fn is_dns_label(text: &str) -> bool {
    text.len() <= 63 && is_dns_part(text)
}

/// Whether `text` can name a node, a pod or a service account.
pub fn is_dns_name(text: &str) -> bool {
    text.len() <= 253 && text.split('.').all(is_dns_part)
}

fn is_label_name(text: &str) -> bool {
    let allowed = |b: u8| b.is_ascii_alphanumeric() || matches!(b, b'-' | b'_' | b'.');
    text.len() <= 63 && bounded_by_alphanumerics(text) && text.bytes().all(allowed)
}

const LABEL_SYNTAX: &str =
    "at most 63 letters, digits, '-', '_' or '.', with a letter or digit at each end";

pub(crate) fn check_key(key: &str) -> Result<(), Invalid> {
    let valid = match key.split_once('/') {
        Some((prefix, name)) => is_dns_name(prefix) && is_label_name(name),
        None => is_label_name(key),
    };
    if !valid {
        invalid!(
            "{} is not a valid key: use {LABEL_SYNTAX}, \
             after an optional prefix like example.org/",
            quoted(key)
        );
    }
    Ok(())
}

fn check_value(value: &str) -> Result<(), Invalid> {
    if !value.is_empty() && !is_label_name(value) {
        invalid!("{} is not a valid value: use {LABEL_SYNTAX}", quoted(value));
    }
    Ok(())
}
