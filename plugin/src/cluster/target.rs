//! The nodes that a command is about: a reservation's, or those that the flags choose.

use super::Source;
use crate::args::reservation_name;
use anyhow::{Result, bail};
use reserve_model::{
    allocate::Choice,
    hold::{Member, NodeState},
    k8s::Node,
    reservation::{Reservation, Reservations, Spec},
    text,
};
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

/// The reservation called `name`, or an error that suggests another.
pub fn find<'a>(
    reservations: &'a Reservations,
    name: &str,
    nodes: &[Node],
) -> Result<&'a Reservation> {
    let near = text::nearest(name, reservations.iter().map(|each| each.name())).join(" or ");
    match reservations.get(name) {
        Some(reservation) => Ok(reservation),
        None if nodes.iter().any(|node| node.name() == name) => {
            bail!("no reservation is named {name}, but a node is: use --nodes {name}")
        }
        None if near.is_empty() => {
            bail!("no reservation is named {name}: `kubectl reserve status` lists them")
        }
        None => bail!("no reservation is named {name}: did you mean {near}?"),
    }
}

/// Its spec, unless it is unreadable.
pub fn readable(reservation: &Reservation) -> Result<&Spec> {
    let name = reservation.name();
    reservation.spec.as_ref().map_err(|why| anyhow::anyhow!("reservation {name} is unreadable ({why}): upgrade this plugin, or mend it with `kubectl edit nres {name}`"))
}

impl Target {
    /// With both a name and a choice, the chosen nodes of that reservation. With neither, every node.
    pub async fn resolve(
        source: &Source,
        name: Option<&str>,
        choice: Option<&Choice>,
    ) -> Result<Self> {
        let name = name.map(reservation_name).transpose()?;
        let (nodes, reservations) = tokio::join!(source.nodes(), source.reservations());
        let (nodes, mut target) = (nodes?, Self::default());
        match reservations {
            Ok(reservations) => target.reservations = reservations,
            Err(error) if name.is_none() => {
                target.incomplete.push(format!("reservations, which may protect pods: {error:#}"))
            }
            Err(error) => return Err(error),
        }
        let Some(name) = name else {
            let chosen = choice
                .map_or_else(|| Ok(nodes.iter().collect()), |choice| choice.require(&nodes, &[]))?;
            let chosen = chosen.into_iter().map(|node| node.name().to_string()).collect();
            return Ok(target.split(nodes, &chosen));
        };
        let reservation = find(&target.reservations, name, &nodes)?.clone();
        let spec = readable(&reservation)?;
        let own: Vec<_> = nodes
            .iter()
            .filter(|node| {
                target.reservations.selecting(node).any(|(each, _)| each.name() == name)
                    // A control-plane node that was named is skipped, and must not pass for empty.
 && (spec.nodes.selector.is_none() || !spec.spares(node))
            })
            .collect();
        let own_names: HashSet<_> = own.iter().map(|node| node.name()).collect();
        let exists: HashSet<_> = nodes.iter().map(Node::name).collect();
        target.members =
            reserve_model::hold::members(own.iter().copied(), &target.reservations, source.now())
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
                bail!(
                    "reservation {name} does not have {}: its nodes are {}",
                    if chosen.is_empty() { "such a node" } else { &strange },
                    text::some(known, 10)
                );
            }
            target.members.retain(|member| chosen.contains(&member.name));
        }
        let missing = target.members.iter().filter(|member| member.state == NodeState::Missing);
        target.incomplete.extend(
            missing
                .map(|member| format!("node {}: it is not in the cluster", member.name))
                .collect::<Vec<_>>(),
        );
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

    /// The reservation, where one was named.
    pub fn named(&self) -> Result<(&Reservation, &Spec)> {
        let Some(reservation) = &self.reservation else { bail!("name a reservation") };
        Ok((reservation, readable(reservation)?))
    }
}
