//! The nodes of an edit: which it keeps, which the flags offer, and the reservation once some are chosen.

use super::{Edit, adopt::adoptable};
use crate::{
    Invalid,
    allocate::{Choice, Request},
    invalid,
    k8s::{Node, Selector},
    reservation::{Amount, Mode, NodeSet, Reservation, Spec, Start, StrangerPolicy, When},
    text,
    timeline::Inventory,
};
use jiff::Timestamp;
use std::collections::BTreeSet;

/// A reservation with a command's flags merged in, before any node is chosen.
pub struct Draft<'a> {
    edit: &'a Edit,
    stored: Option<&'a Reservation>,
    /// With the nodes that it keeps. Its spec is always readable.
    reservation: Reservation,
    spec: Spec,
    offered: Vec<&'a Node>,
    /// How much is to be chosen, if not all that is offered.
    amount: Option<Amount>,
    /// The selector and amount to store, if it is or becomes a reservation by amount.
    pool: Option<(Selector, Amount)>,
    same: Vec<String>,
    is_movable: bool,
    inventory: &'a Inventory<'a>,
}

impl Edit {
    /// `nodes` are those of the `inventory`.
    pub fn draft<'a>(
        &'a self,
        nodes: &'a [Node],
        inventory: &'a Inventory<'a>,
    ) -> Result<Draft<'a>, Invalid> {
        // With no nodes either, the name is a slip, and not that of a new reservation.
        if self.nodes.is_none() && self.times.needs_a_reservation() {
            inventory.reservations.find(&self.name, &[])?;
        }
        let mut draft = match self.with_earliest_start(nodes, inventory)? {
            Some(timed) => self.draft_with_times_of(&timed, nodes, inventory)?,
            None => self.draft_with_times_of(self, nodes, inventory)?,
        };
        draft.drop_misfits();
        draft.check_same()?;
        draft.check_amount()?;
        Ok(draft)
    }

    /// For a refusal: how a booking by name that has not begun can have other nodes chosen.
    /// It may have been made with an amount, but that is not stored.
    pub fn how_to_choose_again(
        &self,
        stored: &Reservation,
        nodes: &[Node],
        now: Timestamp,
    ) -> Option<String> {
        let spec = stored.readable()?;
        let names = spec.nodes.names();
        if names.is_empty() || spec.is_open(now) || self.nodes.is_some() {
            return None;
        }
        let own = nodes.iter().filter(|node| names.contains(&node.meta.name));
        let amount = match own.map(Node::gpus).fold(0, i64::saturating_add) {
            0 => format!("--count {}", names.len()),
            gpus => format!("--gpus {gpus}"),
        };
        Some(format!(
            "To keep the nodes that fit and have the rest chosen again, add -l SELECTOR {amount}."
        ))
    }

    /// `timed` are the same flags, but with a time in place of the word `earliest`.
    fn draft_with_times_of<'a>(
        &'a self,
        timed: &Self,
        nodes: &'a [Node],
        inventory: &'a Inventory<'a>,
    ) -> Result<Draft<'a>, Invalid> {
        let now = inventory.now;
        let stored = inventory.reservations.get(&self.name);
        let old = stored.map(Reservation::require_spec).transpose()?;
        let created = stored.and_then(|stored| stored.meta.creation_timestamp);
        let spec = timed.merge(old.map(|old| (old, created)), now)?;

        let is_retimed = |old: &Spec| !old.has_times_of(&spec) || self.times.is_earliest();
        let is_movable = old.is_some_and(|old| !old.is_open(now) && is_retimed(old));
        let amount = self.amount_to_choose(&spec, is_movable);
        let pool = self.pool(&spec)?;
        let offered = match &pool {
            Some(_) if amount.is_none() => Vec::new(),
            // One that follows a selector cannot become one by amount, as `offered` will say.
            Some((selector, _)) if spec.nodes.is_by_name() => {
                Choice::Selector(selector.clone()).resolve(nodes, &[])?
            }
            _ => self.offered(&spec, nodes)?,
        };

        let mut reservation = stored.cloned().unwrap_or(Reservation::unstored(&self.name, &spec));
        reservation.meta.creation_timestamp.get_or_insert(now);
        reservation.spec = Ok(spec.clone());
        let same = self.same.clone().unwrap_or_else(|| spec.nodes.same().to_vec());
        Ok(Draft {
            edit: self,
            stored,
            reservation,
            spec,
            offered,
            amount,
            pool,
            same,
            is_movable,
            inventory,
        })
    }

    /// The amount of the flags. A stored one counts only if the edit bears on which nodes fit, so
    /// that a new reason is never refused for lack of nodes.
    fn amount_to_choose(&self, spec: &Spec, is_movable: bool) -> Option<Amount> {
        let bears_on_nodes = self.nodes.is_some() || self.same.is_some() || is_movable;
        self.amount.or(spec.nodes.amount().filter(|_| bears_on_nodes))
    }

    /// The same flags with `earliest` made a time, if they have that word and it is to be acted on.
    fn with_earliest_start(
        &self,
        nodes: &[Node],
        inventory: &Inventory,
    ) -> Result<Option<Self>, Invalid> {
        let now = inventory.now;
        let stored = inventory.reservations.get(&self.name).and_then(Reservation::readable);
        if !self.times.is_earliest() {
            return Ok(None);
        }
        let starting_at =
            |time| Self { times: self.times.starting_at(When::At(time)), ..self.clone() };
        if self.times.start == Some(Start::Earliest) {
            // A booking that has its time keeps it, so that the command can be run again.
            if stored.is_some_and(|stored| !stored.has_ended(now)) {
                return Ok(None);
            }
            if self.times.duration.is_none() || self.times.every.is_some() {
                invalid!(
                    "--start earliest looks for room for one window: add --duration, and leave out \
                     --every"
                );
            }
        }
        let draft = self.draft_with_times_of(&starting_at(now), nodes, inventory)?;
        if let Some(start) = draft.request().earliest(now) {
            return Ok(Some(starting_at(start)));
        }
        let what = match draft.amount {
            Some(amount) => format!("enough nodes for {amount}"),
            None => "all of these nodes".into(),
        };
        let length = draft.spec.end().map(|end| end.duration_since(now)).unwrap_or_default();
        invalid!(
            "at no time in the next 400 days are {what} free for {}: ask for less, or offer more \
             nodes. `kubectl reserve calendar` shows what is booked",
            text::length(length)
        )
    }

    /// Where the members come from, if it is or becomes a reservation by amount.
    fn pool(&self, spec: &Spec) -> Result<Option<(Selector, Amount)>, Invalid> {
        let stored = spec.nodes.pool();
        if !self.replace_failed && stored.is_none() {
            return Ok(None);
        }
        let selector = match &self.nodes {
            Some(Choice::Selector(selector)) => Some(selector),
            Some(Choice::Names(_)) => None,
            None => stored.map(|(selector, _)| selector),
        };
        let amount = self.amount.or(spec.nodes.amount());
        let (Some(selector), Some(amount)) = (selector, amount) else {
            invalid!(
                "--replace-failed takes its nodes from a pool: give -l SELECTOR, with --count or \
                 --gpus, and name no node"
            );
        };
        Ok(Some((selector.clone(), amount)))
    }

    /// The selector, if the reservation is to follow it rather than fix what it matches now.
    fn follows(&self) -> Option<&Selector> {
        let Some(Choice::Selector(selector)) = &self.nodes else { return None };
        (self.close_with.is_none() && self.amount.is_none()).then_some(selector)
    }

    /// The nodes that the flags offer to a reservation that is not by amount.
    fn offered<'a>(&self, spec: &Spec, nodes: &'a [Node]) -> Result<Vec<&'a Node>, Invalid> {
        let followed = spec.nodes.followed();
        let names_nodes =
            self.follows().is_none() && (self.nodes.is_some() || self.amount.is_some());
        if let Some(selector) = followed.filter(|_| names_nodes) {
            invalid!(
                "reservation {} follows {selector}, so nodes cannot be added by name: label them, \
                 or release it first",
                self.name
            )
        }
        let Some(choice) = &self.nodes else {
            if spec.nodes == NodeSet::default() {
                invalid!("say which nodes: --nodes a,b, --nodes-from FILE or -l SELECTOR")
            }
            return Ok(Vec::new());
        };
        if self.follows().is_none() {
            return choice.require(nodes, spec.nodes.names());
        }
        // A pool may be at zero nodes, if its taint is known: no node can show it.
        if !spec.taints.is_empty() || followed == self.follows() {
            return choice.resolve(nodes, &[]);
        }
        let hint = "For a pool at zero nodes, give its taint with --taint";
        choice.require(nodes, spec.nodes.names()).map_err(|why| Invalid(format!("{why}. {hint}")))
    }
}

impl Draft<'_> {
    pub fn request(&self) -> Request<'_> {
        Request {
            draft: &self.reservation,
            spec: &self.spec,
            offered: &self.offered,
            amount: self.amount,
            same: &self.same,
            is_movable: self.is_movable,
            inventory: self.inventory,
        }
    }

    /// A booking that gets other times before it begins lets go of the nodes that are taken then.
    fn drop_misfits(&mut self) {
        let Some(amount) = self.amount.filter(|_| self.is_movable) else { return };
        let misfits = self.request().misfits(amount);
        self.spec.nodes.remove(&misfits);
        self.reservation.members.retain(|name| !misfits.contains(name));
        self.reservation.spec = Ok(self.spec.clone());
    }

    /// `--same` must hold for the nodes that it keeps.
    fn check_same(&self) -> Result<(), Invalid> {
        if self.edit.same.is_none() || self.same.is_empty() {
            return Ok(());
        }
        let follows = self.spec.nodes.followed().is_some() || self.selector_to_follow().is_some();
        if follows {
            invalid!("--same chooses among the selector's nodes: add --count or --gpus");
        }
        check_agreement(&self.inventory.nodes_named(self.reservation.node_names()), &self.same)
    }

    /// An amount that is not stored only adds nodes, and only from those that the flags offer.
    fn check_amount(&self) -> Result<(), Invalid> {
        let Some(amount) = self.amount.filter(|_| self.pool.is_none()) else { return Ok(()) };
        let lacking = self.request().lacking(amount);
        if lacking > 0 && self.edit.nodes.is_none() {
            invalid!(
                "{amount} needs {} more, and reservation {} has stored no pool to choose from: \
                 add -l SELECTOR",
                amount.count(lacking),
                self.edit.name
            );
        }
        let surplus = -lacking;
        let gpus = |name: &String| self.inventory.node(name).map_or(0, Node::gpus);
        let mut worths = self.reservation.node_names().iter().map(|name| amount.worth(gpus(name)));
        if worths.any(|worth| 0 < worth && worth <= surplus) {
            invalid!(
                "it already has {}, and {} never drops one: use `kubectl reserve release {} --nodes ...`",
                amount.count(amount.wanted() + surplus),
                amount.flag(),
                self.edit.name
            );
        }
        Ok(())
    }

    /// The reservation to store, with `chosen` among its nodes.
    pub fn complete(&self, chosen: &[&Node]) -> Result<Reservation, Invalid> {
        let mut spec = self.spec.clone();
        let mut members = Vec::new();
        if let Some((selector, amount)) = &self.pool {
            spec.nodes = NodeSet::by_amount(selector, *amount, &self.same);
            members.extend_from_slice(self.reservation.node_names());
            members.extend(chosen.iter().map(|node| node.name().into()));
        } else if let Some(selector) = self.selector_to_follow() {
            spec.nodes = self.following(selector)?;
        } else {
            spec.nodes.add(chosen)?;
            check_agreement(&self.inventory.nodes_named(spec.nodes.names()), &self.same)?;
        }
        if self.stored.is_none() {
            self.settle_defaults(&mut spec, chosen);
        }
        spec.check()?;
        spec.check_queue(&self.edit.name, self.stored.and_then(Reservation::readable))?;
        Ok(Reservation { spec: Ok(spec), members, ..self.reservation.clone() })
    }

    /// For one that already names nodes, `-l` adds what it matches now, by name.
    fn selector_to_follow(&self) -> Option<&Selector> {
        let has_no_nodes_yet = self.pool.is_none() && self.reservation.node_names().is_empty();
        self.edit.follows().filter(|_| has_no_nodes_yet)
    }

    fn following(&self, selector: &Selector) -> Result<NodeSet, Invalid> {
        let followed = NodeSet::following(selector);
        let had = self.inventory.nodes_selected_by(&self.reservation);
        let dropped = had.into_iter().filter(|node| !followed.matches(node));
        if let Some(dropped) = text::listed(dropped.map(Node::name), 5) {
            invalid!(
                "the new selector would drop {dropped}, and only `release` shrinks: release {0} \
                 first, or use `kubectl edit nres {0}`",
                self.edit.name
            );
        }
        Ok(followed)
    }

    /// The taint and the policy for strangers of a new reservation, which depend on its nodes.
    fn settle_defaults(&self, spec: &mut Spec, chosen: &[&Node]) {
        let nodes = &self.inventory.nodes;
        if spec.mode == Mode::Dedicated {
            // A replacement would not have a taint that only these members have.
            if spec.taints.is_empty() && self.pool.is_none() {
                spec.taints.extend(adoptable(chosen, nodes, self.edit.follows()));
            }
            // Pods that already tolerate it are someone's working set-up, and denying them would stop it.
            let is_in_use =
                spec.taints.iter().any(|it| nodes.iter().any(|node| node.has_taint(it)));
            if is_in_use || chosen.is_empty() {
                spec.stranger_policy.get_or_insert(StrangerPolicy::Steer);
            }
        }
        spec.stranger_policy.get_or_insert_default();
    }

    /// What is surprising about the nodes that now make up the amount.
    pub fn remarks(&self, complete: &Reservation) -> Vec<String> {
        let has_new_nodes = complete.node_names() != self.reservation.node_names();
        let Some(amount) = self.amount.filter(|_| has_new_nodes) else { return Vec::new() };
        let nodes = self.inventory.nodes_named(complete.node_names());
        let mut remarks = Vec::new();
        let models: BTreeSet<_> = nodes.iter().filter_map(|node| node.gpu_model()).collect();
        if models.len() > 1 && self.spec.mode == Mode::Dedicated {
            remarks.push(format!(
                "No one GPU model can meet {amount}, so it mixes {}. To demand one, add --same with \
                 the model's label.",
                text::join(models, " and ")
            ));
        }
        let total = amount.total(nodes);
        if total > amount.wanted() {
            remarks.push(format!(
                "Nodes are booked whole, so {amount} takes {}.",
                amount.count(total)
            ));
        }
        remarks
    }
}

/// Refuses nodes that differ in one of the labels `keys`, or lack it.
fn check_agreement(nodes: &[&Node], keys: &[String]) -> Result<(), Invalid> {
    let Some(first) = nodes.first() else { return Ok(()) };
    for key in keys {
        for node in nodes {
            let Some(value) = node.meta.labels.get(key) else {
                invalid!("--same: node {} has no label {key}: check its spelling", node.name());
            };
            if let Some(agreed) = first.meta.labels.get(key).filter(|agreed| *agreed != value) {
                invalid!(
                    "--same: {key} is {agreed} on {} and {value} on {}: leave out one of them, or \
                     release the reservation and book again",
                    first.name(),
                    node.name()
                );
            }
        }
    }
    Ok(())
}
