//! What an edit takes away, and names that match nothing. Neither is an error, and both are easy to miss.

use super::ClusterSnapshot;
use crate::{
    k8s::{Node, Pod},
    pods::{Role, role, role_with},
    reservation::{Mode, Reservation, Rule, Spec, glob_matches},
    text,
    timeline::Overlap,
};
use jiff::SignedDuration;
use std::collections::BTreeMap;

/// The namespaces that `old` names, and `new` no longer covers.
fn dropped_namespaces(old: &[Rule], new: &[Rule]) -> Option<String> {
    let is_kept = |name: &String| {
        new.iter().flat_map(|rule| &rule.namespaces).any(|glob| glob_matches(glob, name))
    };
    text::listed(old.iter().flat_map(|rule| &rule.namespaces).filter(|name| !is_kept(name)), 5)
}

/// A warning, if the end comes sooner or a new start changes the length.
fn changed_times(name: &str, old: &Spec, new: &Spec) -> Option<String> {
    let (_, old_end) = old.bounds();
    let (_, end) = new.bounds();
    if end == old_end && new.repeat().is_none() {
        changed_length(name, old, new)
    } else {
        earlier_end(old, new)
    }
}

/// The time from its start to its end, if it has both.
fn length_of(spec: &Spec) -> Option<SignedDuration> {
    let (start, end) = spec.bounds();
    Some(end?.duration_since(start?))
}

/// For an edit that leaves the end where it is.
fn changed_length(name: &str, old: &Spec, new: &Spec) -> Option<String> {
    let old_length = length_of(old)?;
    let new_length = length_of(new)?;
    if new_length == old_length {
        return None;
    }
    Some(format!(
        "The end stays, so {name} now lasts {0} instead of {1}. To get its length back, run this \
         again with --duration {1}. --move-to, in place of --start, keeps the length.",
        text::length(new_length),
        text::length(old_length),
    ))
}

fn earlier_end(old: &Spec, new: &Spec) -> Option<String> {
    let (_, old_end) = old.bounds();
    let (_, end) = new.bounds();
    let end = end?;
    let is_earlier = old_end.is_none_or(|old_end| end < old_end);
    let is_moved_whole = length_of(new).is_some() && length_of(new) == length_of(old);
    if !is_earlier || is_moved_whole {
        return None;
    }
    let was = old_end.map_or("never".into(), text::moment);
    Some(format!("The end moves earlier, from {was} to {}.", text::moment(end)))
}

impl ClusterSnapshot<'_> {
    pub(super) fn losses(&self, name: &str, old: &Spec, new: &Spec) -> Vec<String> {
        let mut warnings = Vec::new();
        if let Some(names) = dropped_namespaces(&old.admit, &new.admit) {
            warnings.push(format!(
                "It no longer admits {names}. -n replaces the namespaces, and --add-namespace adds \
                 to them."
            ));
        }
        let (charged, to_be_charged) = (old.account(name), new.account(name));
        if old.account == new.account && charged != to_be_charged {
            warnings.push(format!(
                "From now on the ledger charges {to_be_charged}. --account {charged} keeps that as it was."
            ));
        }
        if let Some(pods) = self.dropped_pods(&old.admit, &new.admit) {
            warnings.push(format!(
                "These pods become strangers, which run on and which `drain` would evict: {pods}."
            ));
        }
        if let Some(names) = dropped_namespaces(&old.protect, &new.protect) {
            warnings.push(format!(
                "--protect replaces the rules, so it no longer protects {names}. To keep them, name \
                 them too."
            ));
        }
        if let Some(pods) = self.dropped_pods(&old.protect, &new.protect) {
            warnings.push(format!("These pods are no longer protected: {pods}."));
        }
        warnings.extend(self.former_borrowers(name, old, new));
        warnings.extend(changed_times(name, old, new));
        warnings
    }

    /// The pods on its nodes that `old` matches, and `new` does not.
    fn dropped_pods(&self, old: &[Rule], new: &[Rule]) -> Option<String> {
        let is_dropped = |pod: &&Pod| {
            !pod.is_bystander()
                && !pod.spec.node_name.is_empty()
                && Rule::any_matches(old, pod, &self.namespaces)
                && !Rule::any_matches(new, pod, &self.namespaces)
        };
        text::listed(self.pods.iter().filter(is_dropped).map(|pod| pod.meta.path()), 5)
    }

    fn former_borrowers(&self, name: &str, old: &Spec, new: &Spec) -> Vec<String> {
        let schedulers = self.exemptions().unwrap_or_default().kube_schedulers;
        let role_under =
            |spec, pod: &Pod| role_with(pod, Some(spec), &self.namespaces, &schedulers);
        let was_borrowing = |pod: &&Pod| {
            role_under(old, pod) == Role::Borrower
                && role_under(new, pod) == Role::Stranger
                && old.has_lent_to(name, &pod.spec.tolerations)
        };
        let (pending, running): (Vec<&Pod>, _) =
            self.pods.iter().filter(was_borrowing).partition(|it| it.spec.node_name.is_empty());
        let listed = |pods: Vec<&Pod>| text::listed(pods.iter().map(|pod| pod.meta.path()), 10);
        let mut warnings = Vec::new();
        if let Some(pods) = listed(running) {
            warnings.push(format!(
                "These pods were borrowing, and run on until they are preempted. A stored drain \
                 leaves them: {pods}."
            ));
        }
        if let Some(pods) = listed(pending) {
            warnings.push(format!(
                "These Pending pods have a borrower's toleration, and may still land: {pods}. \
                 Delete them to prevent that."
            ));
        }
        warnings
    }

    /// The strangers on `nodes`, which were chosen as free. Free means only that nobody booked them.
    pub fn work_in_the_way(&self, name: &str, spec: &Spec, nodes: &[&Node]) -> Option<String> {
        if spec.mode != Mode::Dedicated || spec.drain.is_some() {
            return None;
        }
        let in_the_way = self.pods.iter().filter(|pod| {
            nodes.iter().any(|node| node.name() == pod.spec.node_name)
                && role(pod, Some(spec), &self.namespaces).blocks()
        });
        let pods = text::listed(in_the_way.map(|pod| pod.meta.path()), 3)?;
        Some(format!(
            "The chosen nodes are not booked, but work is running there, and nothing will \
             remove it: {pods}. `kubectl reserve blockers {name}` shows it, and `drain --at` \
             stores a drain."
        ))
    }

    /// Where a closure and a booking meet on `members`, if `edited` has new nodes or times.
    /// The closure wins. The soonest come first, and so the open ones.
    pub(super) fn closures(
        &self,
        edited: &Reservation,
        spec: &Spec,
        members: &[&Node],
    ) -> Vec<String> {
        const MOST_WARNINGS: usize = 8;
        let name = edited.name();
        if self.has_same_nodes_and_times(edited, spec) {
            return Vec::new();
        }
        let mut overlaps = self.inventory.overlaps(name, spec);
        let mut by_time = BTreeMap::new();
        for node in members {
            for other in overlaps.on(node.name()) {
                if other.spec.mode != spec.mode {
                    by_time.insert((other.first, other.reservation.name()), other);
                }
            }
        }
        let soonest = by_time.values().take(MOST_WARNINGS);
        let mut warnings: Vec<_> = soonest.map(|it| self.closure_warning(name, spec, it)).collect();
        let rest = by_time.keys().skip(MOST_WARNINGS).map(|(_, name)| name);
        if let Some(rest) = text::listed(rest, usize::MAX) {
            warnings.push(format!("It also meets {rest}."));
        }
        warnings
    }

    fn has_same_nodes_and_times(&self, edited: &Reservation, spec: &Spec) -> bool {
        let Some(stored) = self.reservations.get(edited.name()) else { return false };
        let Some(old) = stored.readable() else { return false };
        stored.node_names() == edited.node_names()
            && old.nodes == spec.nodes
            && old.has_times_of(spec)
    }

    /// Of the reservation `name` and `other`, one is Closed and one is Dedicated.
    fn closure_warning(&self, name: &str, spec: &Spec, other: &Overlap) -> String {
        let (closure, booking) = match spec.mode {
            Mode::Closed => (name, other.reservation.name()),
            Mode::Dedicated => (other.reservation.name(), name),
        };
        if other.first <= self.now {
            return format!(
                "Reservation {closure} closes nodes of {booking}, whose window is open now, so \
                 its pods cannot start there."
            );
        }
        format!(
            "Reservation {closure} closes nodes of {booking} on {}, so its pods cannot start \
             there then.",
            spec.moment(other.first)
        )
    }

    /// A warning for each namespace that `new` is the first to name, and that does not exist.
    pub(super) fn missing_namespaces(&self, old: Option<&Spec>, new: &Spec) -> Vec<String> {
        // Every cluster has namespaces, so an empty list means that they could not be read.
        if self.namespaces.is_empty() {
            return Vec::new();
        }
        let named_before: Vec<_> = old.into_iter().flat_map(named_namespaces).collect();
        let missing = named_namespaces(new)
            .filter(|name| !named_before.contains(name))
            .filter(|name| !name.ends_with('*') && !self.namespaces.contains_key(*name));
        missing.take(8).map(|name| self.no_such_namespace(name)).collect()
    }

    fn no_such_namespace(&self, name: &str) -> String {
        match text::nearest(name, self.namespaces.keys().map(String::as_str)).first() {
            Some(near) => format!("The namespace {name} does not exist: did you mean {near}?"),
            None => {
                format!("The namespace {name} does not exist. Check its spelling, or create it.")
            }
        }
    }
}

/// The names and patterns in its `admit`, `lend` and `protect` rules.
fn named_namespaces(spec: &Spec) -> impl Iterator<Item = &String> {
    spec.ways_in().chain(&spec.protect).flat_map(|rule| &rule.namespaces)
}
