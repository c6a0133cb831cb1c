//! The nodes that a command is about: a reservation's, or those that the flags choose.

use super::Choice;
use crate::{
    Invalid,
    hold::{self, Member, NodeState},
    invalid,
    k8s::Node,
    reservation::{Reservation, Reservations, Spec},
    text,
};
use jiff::Timestamp;
use std::collections::HashSet;

#[derive(Default)]
pub struct Target {
    /// Sorted by name.
    pub nodes: Vec<Node>,
    /// The rest of the cluster's nodes.
    pub others: Vec<Node>,
    pub reservations: Reservations,
    pub reservation: Option<Reservation>,
    /// The reservation's members, the absent ones among them.
    pub members: Vec<Member>,
    pub incomplete: Vec<String>,
}

impl Target {
    /// With both a name and a choice, the chosen nodes of that reservation. With neither, every node.
    pub fn resolve(
        nodes: Vec<Node>,
        reservations: Reservations,
        name: Option<&str>,
        choice: Option<&Choice>,
        now: Timestamp,
    ) -> Result<Self, Invalid> {
        let mut target = Self { reservations, ..Self::default() };
        let Some(name) = name else {
            let chosen = choice
                .map_or_else(|| Ok(nodes.iter().collect()), |choice| choice.require(&nodes, &[]))?;
            let chosen = chosen.into_iter().map(|node| node.name().to_string()).collect();
            return Ok(target.split(nodes, &chosen));
        };
        let reservation = target.reservations.find(name, &nodes)?.clone();
        let spec = reservation.require_spec()?;
        // A control-plane node that was named is skipped, and must not pass for empty.
        let is_own = |node: &&Node| {
            target.reservations.selects(name, node)
                && (spec.nodes.is_by_name() || !spec.spares(node))
        };
        let own: Vec<_> = nodes.iter().filter(is_own).collect();
        let own_names: HashSet<_> = own.iter().map(|node| node.name()).collect();
        let exists: HashSet<_> = nodes.iter().map(Node::name).collect();
        target.members = hold::members(own.iter().copied(), &target.reservations, now)
            .remove(name)
            .unwrap_or_default();
        target.members.retain(|member| {
            own_names.contains(member.name.as_str()) || !exists.contains(member.name.as_str())
        });
        if let Some(choice) = choice {
            let known: Vec<_> = target.members.iter().map(|member| member.name.clone()).collect();
            let chosen: Vec<String> = match (choice, choice.require(&nodes, &known)?) {
                (Choice::Names(names), _) => names.clone(),
                (_, matched) => matched
                    .into_iter()
                    .map(|node| node.name().to_string())
                    .filter(|node| known.contains(node))
                    .collect(),
            };
            let strange = text::some(chosen.iter().filter(|node| !known.contains(node)), 5);
            if !strange.is_empty() || chosen.is_empty() {
                invalid!(
                    "reservation {name} does not have {}: its nodes are {}",
                    if chosen.is_empty() { "such a node" } else { &strange },
                    text::some(known, 10)
                );
            }
            target.members.retain(|member| chosen.contains(&member.name));
        }
        let missing = target.members.iter().filter(|member| member.state == NodeState::Missing);
        target.incomplete =
            missing.map(|it| format!("node {}: it is not in the cluster", it.name)).collect();
        let chosen = target.members.iter().map(|member| member.name.clone()).collect();
        target.reservation = Some(reservation);
        Ok(target.split(nodes, &chosen))
    }

    /// Makes `chosen` the target among `nodes`.
    pub fn split(mut self, nodes: Vec<Node>, chosen: &HashSet<String>) -> Self {
        (self.nodes, self.others) =
            nodes.into_iter().partition(|node| chosen.contains(node.name()));
        self.nodes.sort_by(|a, b| a.name().cmp(b.name()));
        self
    }

    /// The members that new pods can still reach.
    pub fn open_members(&self) -> impl Iterator<Item = &str> {
        let is_open =
            |member: &&Member| matches!(member.state, NodeState::Open | NodeState::Drifted);
        self.members.iter().filter(is_open).map(|member| member.name.as_str())
    }

    /// The reservation, where one was named.
    pub fn named(&self) -> Result<(&Reservation, &Spec), Invalid> {
        let Some(reservation) = &self.reservation else { invalid!("name a reservation") };
        Ok((reservation, reservation.require_spec()?))
    }
}
