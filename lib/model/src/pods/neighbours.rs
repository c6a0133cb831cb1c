//! The scheduler's filters that depend on other pods: required pod affinity, anti-affinity and spread.

use super::Room;
use crate::k8s::{Namespaces, Node, Pod, PodTerm, Spread};
use std::collections::{HashMap, HashSet};

fn terms(pod: &Pod) -> (&[PodTerm], &[PodTerm]) {
    pod.spec.affinity.as_ref().map_or((&[], &[]), |all| (&all.pod_affinity, &all.pod_anti_affinity))
}

fn spreads(pod: &Pod) -> impl Iterator<Item = &Spread> {
    pod.spec
        .topology_spread_constraints
        .iter()
        .filter(|each| each.when_unsatisfiable == "DoNotSchedule")
}

/// The namespaces whose pods decide where `pod` may go. An empty name stands for all.
pub fn neighbouring_namespaces(pod: &Pod) -> Vec<&str> {
    let ((with, against), own) = (terms(pod), pod.meta.namespace.as_str());
    let mut names: Vec<_> = spreads(pod).map(|_| own).collect();
    for term in with.iter().chain(against) {
        names.extend(term.namespaces.iter().map(String::as_str));
        names.push(if term.namespace_selector.is_some() { "" } else { own });
    }
    names
}

/// Where the pods are that stay, and those that have been placed so far.
pub(super) struct Neighbours<'a> {
    nodes: Vec<&'a Node>,
    namespaces: &'a Namespaces,
    placed: Option<Vec<(&'a Pod, &'a Node)>>,
}

/// The values of node labels that one pod must keep to, or away from.
#[derive(Default)]
pub(super) struct Company<'a> {
    /// By label, its allowed values; `None` for any.
    within: Vec<(&'a str, Option<HashSet<&'a str>>)>,
    outside: HashSet<(&'a str, &'a str)>,
}

impl Company<'_> {
    pub fn allows(&self, node: &Node) -> bool {
        let labels = &node.meta.labels;
        self.within.iter().all(|(key, values)| {
            labels
                .get(key)
                .is_some_and(|value| values.as_ref().is_none_or(|values| values.contains(value)))
        }) && (self.outside.is_empty() || !labels.iter().any(|label| self.outside.contains(&label)))
    }
}

impl<'a> Neighbours<'a> {
    pub fn new(room: &Room<'a>, moving: &[&Pod]) -> Self {
        let nodes: Vec<_> = room.leaving.iter().chain(room.others).collect();
        let by_name: HashMap<_, _> = nodes.iter().map(|node| (node.name(), *node)).collect();
        let moving: HashSet<_> = moving.iter().map(|pod| &pod.meta.uid).collect();
        let stays = |pod: &&Pod| !pod.is_finished() && !moving.contains(&pod.meta.uid);
        let placed = room.neighbours.map(|pods| {
            pods.iter()
                .filter(stays)
                .filter_map(|pod| Some((pod, *by_name.get(pod.spec.node_name.as_str())?)))
                .collect()
        });
        Self { nodes, namespaces: room.namespaces, placed }
    }

    pub fn place(&mut self, pod: &'a Pod, node: &'a Node) {
        self.placed.iter_mut().for_each(|placed| placed.push((pod, node)));
    }

    /// Whether `term`, which is `owner`'s, speaks of `other`.
    fn concerns(&self, term: &PodTerm, owner: &Pod, other: &Pod) -> bool {
        let name = &other.meta.namespace;
        let selected = match &term.namespace_selector {
            Some(selector) => {
                self.namespaces.get(name).is_some_and(|each| selector.matches(&each.meta.labels))
            }
            None => term.namespaces.is_empty() && *name == owner.meta.namespace,
        };
        (selected || term.namespaces.contains(name))
            && term.label_selector.iter().any(|selector| selector.matches(&other.meta.labels))
    }

    pub fn of(&self, pod: &'a Pod) -> Company<'a> {
        let mut company = Company::default();
        let Some(placed) = &self.placed else { return company };
        let (with, against) = terms(pod);
        let is_wanted = |other: &Pod| {
            !with.is_empty() && with.iter().all(|term| self.concerns(term, pod, other))
        };
        let hosts: Vec<_> = placed.iter().filter(|(other, _)| is_wanted(other)).collect();
        let domains = |term: &PodTerm| -> HashSet<&'a str> {
            hosts.iter().filter_map(|(_, node)| node.meta.labels.get(&term.topology_key)).collect()
        };
        // The first of a group that keeps together may go anywhere.
        let is_first = is_wanted(pod) && with.iter().all(|term| domains(term).is_empty());
        company.within.extend(
            with.iter()
                .map(|term| (term.topology_key.as_str(), (!is_first).then(|| domains(term)))),
        );
        for (other, node) in placed {
            let own = against.iter().filter(|term| self.concerns(term, pod, other));
            let theirs = terms(other).1.iter().filter(|term| self.concerns(term, other, pod));
            let keys = own.chain(theirs).map(|term| term.topology_key.as_str());
            company.outside.extend(keys.filter_map(|key| Some((key, node.meta.labels.get(key)?))));
        }
        company.within.extend(spreads(pod).map(|spread| {
            (spread.topology_key.as_str(), Some(self.within_skew(spread, pod, placed)))
        }));
        company
    }

    /// The domains that can take `pod`. By default a tainted node still counts as one, with no pods.
    fn within_skew(
        &self,
        spread: &Spread,
        pod: &Pod,
        placed: &[(&Pod, &'a Node)],
    ) -> HashSet<&'a str> {
        let (policy, labels) = (
            |policy: &Option<String>| policy.as_deref().map(|word| word == "Honor"),
            &pod.meta.labels,
        );
        let domain = |node: &'a Node| {
            let counts = spreads(pod).all(|each| node.meta.labels.has(&each.topology_key))
                && (policy(&spread.node_affinity_policy) == Some(false) || pod.spec.selects(node))
                && (policy(&spread.node_taints_policy) != Some(true) || pod.tolerates(node));
            node.meta.labels.get(&spread.topology_key).filter(|_| counts)
        };
        let is_counted = |other: &Pod| {
            other.meta.namespace == pod.meta.namespace
                && other.meta.deletion_timestamp.is_none()
                && spread.label_selector.iter().any(|it| it.matches(&other.meta.labels))
                && spread
                    .match_label_keys
                    .iter()
                    .all(|key| !labels.has(key) || labels.get(key) == other.meta.labels.get(key))
        };
        let mut counts: HashMap<_, usize> =
            self.nodes.iter().filter_map(|node| Some((domain(node)?, 0))).collect();
        for value in placed
            .iter()
            .filter(|(other, _)| is_counted(other))
            .filter_map(|(_, node)| domain(node))
        {
            *counts.entry(value).or_default() += 1;
        }
        let enough = counts.len() >= spread.min_domains.unwrap_or(1);
        let most = counts.values().min().filter(|_| enough).unwrap_or(&0) + spread.max_skew;
        counts
            .into_iter()
            .filter(|(_, count)| count + usize::from(is_counted(pod)) <= most)
            .map(|(value, _)| value)
            .collect()
    }
}
