//! What giving nodes back will do.

use crate::{
    Invalid,
    hold::{
        self, Change, Step,
        record::{Marks, Record},
    },
    invalid,
    k8s::{Node, Pod},
    reservation::{Handover, Placement, Reservation, Reservations, Spec},
    text,
};
use jiff::Timestamp;
use std::collections::{BTreeMap, HashSet};

#[derive(Debug, Default)]
pub struct Release {
    pub deleted: Vec<Reservation>,
    /// A reservation that keeps some nodes, and its new spec.
    pub shrunk: Option<(Reservation, Spec)>,
    pub changes: Vec<Change>,
    /// The evidence that goes with the released nodes.
    pub handovers: Vec<Handover>,
    pub stays: Vec<String>,
    pub warnings: Vec<String>,
    /// Nodes whose record this version must not touch, each with why.
    pub stuck: Vec<String>,
    /// By node UID.
    unadopt: BTreeMap<String, Marks>,
    /// `None` for every reservation.
    name: Option<String>,
    /// `None` for every node.
    only: Option<HashSet<String>>,
}

impl Release {
    /// Releases `name`, or all reservations, from the nodes `only`, or all of them.
    pub fn plan(
        name: Option<&str>,
        only: Option<&[String]>,
        remove_adopted: bool,
        nodes: &[Node],
        reservations: &Reservations,
        now: Timestamp,
    ) -> Result<Self, Invalid> {
        let mut plan = Self {
            name: name.map(String::from),
            only: only.map(|only| only.iter().cloned().collect()),
            ..Self::default()
        };
        let is_meant = |each: &&Reservation| name.is_none_or(|name| name == each.name());
        let stored: Vec<_> = reservations.iter().map(|each| &**each).filter(is_meant).collect();
        match (only.zip(name), &stored[..]) {
            (None, _) => plan.deleted = stored.iter().copied().cloned().collect(),
            (Some((only, name)), [stored]) => plan.shrink(name, stored, only, nodes)?,
            // An interrupted release of its last nodes has deleted it.
            (Some((only, name)), _) if marked(name, nodes).all(|node| only.contains(node)) => {}
            (Some((_, name)), _) => invalid!(
                "reservation {name} is already deleted, so all its nodes are to be freed: leave out --nodes"
            ),
        }
        let mut after = reservations.clone();
        plan.deleted.iter().for_each(|gone| _ = after.set(gone.name(), None));
        if let Some((stored, spec)) = &plan.shrunk {
            after
                .set(stored.name(), Some(Reservation { spec: Ok(spec.clone()), ..stored.clone() }));
        }
        let (mut kept, mut unguarded) = (BTreeMap::<String, Vec<&str>>::new(), Vec::new());
        for node in
            nodes.iter().filter(|node| !plan.holders_leaving(node).is_empty()).collect::<Vec<_>>()
        {
            plan.stuck.extend(Record::of(node).err().map(|why| format!("{}: {why}", node.name())));
            if remove_adopted {
                plan.unadopt
                    .insert(node.meta.uid.clone(), Record::of(node).unwrap_or_default().adopted);
            }
            let freed = plan.freed(node, &after, now);
            let mut adopted =
                plan.unadopt.get(&node.meta.uid).into_iter().flat_map(|marks| &marks.annotations);
            if adopted
                .any(|key| node.meta.annotations.has(key) && !freed.node.meta.annotations.has(key))
            {
                unguarded.push(node.name());
            }
            let change = Change::between(node, &freed.node);
            for step in change.iter().flat_map(|change| &change.steps) {
                if let Step::Keep(mark) = step {
                    kept.entry(format!("The {mark} was there first, and was only adopted"))
                        .or_default()
                        .push(node.name());
                }
            }
            freed.record.holders.keys().for_each(|other| {
                kept.entry(format!("Reservation {other} also holds these"))
                    .or_default()
                    .push(node.name())
            });
            plan.changes.extend(change);
        }
        plan.warnings.extend(text::listed(unguarded, 5).map(|nodes| format!("--remove-adopted also removes a do-not-remove annotation that was there first, so an autoscaler may delete {nodes}.")));
        plan.stays = kept
            .into_iter()
            .map(|(what, nodes)| format!("{what}: {}", text::some(nodes, 10)))
            .collect();
        for reservation in stored {
            let proofs =
                reservation.status.handovers.iter().filter(|proof| {
                    plan.only.as_ref().is_none_or(|only| only.contains(&proof.node))
                });
            plan.handovers.extend(proofs.cloned().collect::<Vec<_>>());
            let warning = |tool| {
                format!(
                    "{tool} tracks reservation {}, and may bring it back. Remove it at its source too.",
                    reservation.name()
                )
            };
            plan.warnings.extend(reservation.tracked_by().map(warning));
        }
        let is_there = |proof: &&Handover| nodes.iter().any(|node| node.meta.uid == proof.uid);
        let reopened = plan.handovers.iter().filter(is_there).map(|proof| &proof.node);
        plan.warnings.extend(text::listed(reopened, 5).map(|reopened| {
            format!("Handed over, still in the cluster, and so open to pods again: {reopened}.")
        }));
        Ok(plan)
    }

    fn shrink(
        &mut self,
        name: &str,
        stored: &Reservation,
        only: &[String],
        nodes: &[Node],
    ) -> Result<(), Invalid> {
        let mut spec = stored.spec.clone().map_err(|why| Invalid(format!("reservation {name} is unreadable ({why}): release all of it, or upgrade this plugin")))?;
        if let Some(selector) = spec.nodes.followed() {
            invalid!(
                "reservation {name} follows the selector {selector}, and would take the nodes again: change their labels, or release all of it"
            );
        }
        if let Some(amount) = spec.nodes.amount() {
            invalid!(
                "reservation {name} books {amount}, and would take other nodes: lower that with `kubectl reserve taint {name}`, or release all of it"
            );
        }
        // An interrupted run has dropped its nodes from the spec, and freed only some of them.
        let dropped = |node: &String| !spec.nodes.names().contains(node);
        let resumes = marked(name, nodes).any(|node| only.contains(node) && dropped(node));
        let strange = text::some(only.iter().filter(|node| dropped(node) && !resumes), 5);
        if !strange.is_empty() {
            invalid!(
                "reservation {name} does not have {strange}: its nodes are {}",
                text::some(spec.nodes.names(), 10)
            );
        }
        spec.nodes.remove(only);
        if spec.nodes.names().is_empty() {
            self.only = None;
            self.deleted.push(stored.clone());
        } else {
            self.shrunk = Some((stored.clone(), spec));
        }
        Ok(())
    }

    fn holders_leaving(&self, node: &Node) -> Vec<String> {
        let mut holders = hold::traces(node);
        holders.retain(|holder| {
            self.name.as_ref().is_none_or(|name| name == holder)
                && self.only.as_ref().is_none_or(|only| only.contains(node.name()))
        });
        holders
    }

    /// The node-state function, and then without the adopted marks that are to go and that no holder
    /// still wants. Those are remembered here and not on the node, so that a release that fails leaves
    /// no intent behind, and one that the controller overtakes still removes them.
    pub fn freed(&self, node: &Node, reservations: &Reservations, now: Timestamp) -> hold::Plan {
        let mut plan = hold::plan(node, reservations, now);
        for mark in self.unadopt.get(&node.meta.uid).into_iter().flat_map(Marks::iter) {
            if !plan.record.holders.values().any(|holder| holder.wants.has(mark)) {
                mark.set(&mut plan.node, false);
            }
        }
        plan
    }

    /// The reservations whose label pods were made to require, and that no node will have.
    fn lost_labels(&self) -> impl Iterator<Item = &str> {
        let requires = |spec: &Spec| {
            spec.nodes.is_by_name()
                && spec.admit.iter().any(|rule| rule.placement == Some(Placement::Require))
        };
        self.deleted
            .iter()
            .filter(move |each| each.spec.as_ref().is_ok_and(requires))
            .map(Reservation::name)
    }

    pub fn may_strand_pods(&self) -> bool {
        self.lost_labels().next().is_some()
    }

    pub fn strands(&self, pod: &Pod) -> bool {
        !pod.is_finished()
            && crate::reservation::required_holder(pod, |name| {
                self.lost_labels().any(|lost| lost == name)
            })
            .is_some()
    }
}

/// The nodes on which the reservation `name` has left a trace.
fn marked<'a>(name: &str, nodes: &'a [Node]) -> impl Iterator<Item = &'a String> {
    nodes.iter().filter(move |node| hold::has_trace(node, name)).map(|node| &node.meta.name)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::samples::*;
    use serde_json::json;

    /// Releases `r`, which closes n1 and n2. Someone had cordoned n2 before.
    fn release(only: Option<&[String]>, remove_adopted: bool) -> Result<Release, Invalid> {
        let reservations = cluster_with([closed("r", json!({"nodes": {"names": ["n1", "n2"]}}))]);
        let nodes = [node("n1", json!({})), node("n2", json!({"spec": {"unschedulable": true}}))];
        let nodes = nodes.map(|node| hold::plan(&node, &reservations, now()).node);
        Release::plan(Some("r"), only, remove_adopted, &nodes, &reservations, now())
    }

    fn uncordoned(plan: &Release) -> Vec<&str> {
        let lifts =
            |change: &&Change| change.steps.contains(&Step::Remove(hold::record::Marked::Cordon));
        plan.changes.iter().filter(lifts).map(|change| change.node.as_str()).collect()
    }

    #[test]
    fn an_adopted_cordon_stays_unless_its_removal_is_asked_for() {
        let plan = release(None, false).unwrap();
        assert_eq!((uncordoned(&plan), plan.deleted.len()), (vec!["n1"], 1));
        assert_eq!(plan.stays, ["The cordon was there first, and was only adopted: n2"]);
        assert_eq!(uncordoned(&release(None, true).unwrap()), ["n1", "n2"]);
    }

    #[test]
    fn releasing_some_nodes_shrinks_it_and_releasing_the_last_deletes_it() {
        let some = release(Some(&["n1".into()]), false).unwrap();
        assert_eq!(some.shrunk.unwrap().1.nodes.names(), ["n2"]);
        assert_eq!((some.deleted.len(), some.changes.len()), (0, 1));
        assert_eq!(release(Some(&["n1".into(), "n2".into()]), false).unwrap().deleted.len(), 1);
        assert!(release(Some(&["n3".into()]), false).unwrap_err().0.contains("does not have n3"));
    }
}
