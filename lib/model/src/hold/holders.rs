//! Which reservations have a node now.
//!
//! Any number of Closed reservations can hold one node, but only one Dedicated reservation.

use super::{Obstacle, record::Record};
use crate::{
    k8s::Node,
    reservation::{Mode, Reservation, Reservations, Spec},
};
use jiff::Timestamp;

/// A reservation that asks for the node now.
struct Claim<'a> {
    reservation: &'a Reservation,
    mode: Mode,
    /// When its window opens. During its lead time that is still to come. Afterwards it is `now`,
    /// so that all open windows tie.
    opens: Timestamp,
}

impl<'a> Claim<'a> {
    fn name(&self) -> &'a str {
        self.reservation.name()
    }

    /// Lowest first: the earlier window, then the older reservation, then by name.
    fn precedence(&self) -> (Timestamp, Option<Timestamp>, &'a str) {
        (self.opens, self.reservation.first_created(), self.name())
    }

    /// Whether this claim, which has the node, keeps it although `rival` has precedence.
    fn keeps_node_from(&self, rival: &Claim) -> bool {
        if rival.opens < self.opens {
            return false;
        }
        // Its spec cannot be read, so nothing is known of the pods that a move would expose.
        if self.reservation.spec.is_err() {
            return true;
        }
        // A restore applies them in any order, so this one has the node only by coming first.
        // That excuse ends once the rival has been edited.
        if rival.reservation.was_restored_with(self.reservation) {
            return false;
        }
        // Both windows are open already, or will open together. A booking made ahead was promised
        // the node for this time. Any other reservation is no reason to move it.
        !rival.reservation.is_booked_ahead()
    }

    fn lost_to(&self, winner: &Claim, now: Timestamp) -> Obstacle {
        let reservation = self.name().into();
        let holder = winner.name().into();
        if self.opens > now {
            Obstacle::Queued { reservation, holder }
        } else {
            Obstacle::Dedicated { reservation, holder }
        }
    }
}

/// The reservations that hold `node` at `now`, and why others that select it do not.
pub fn holders<'a>(
    node: &Node,
    record: &Record,
    reservations: &'a Reservations,
    now: Timestamp,
) -> (Vec<&'a Reservation>, Vec<Obstacle>) {
    let mut obstacles = Vec::new();
    let mut claims = claims_of_unreadable_holders(record, reservations, now);
    for (reservation, spec) in reservations.selecting(node) {
        if !reservation.holds_at(now) {
            continue;
        }
        if spec.spares(node) {
            obstacles.push(Obstacle::ControlPlane { reservation: reservation.name().into() });
            continue;
        }
        claims.push(Claim { reservation, mode: spec.mode, opens: spec.first_moment(now) });
    }
    claims.sort_by_key(Claim::precedence);

    let winner = dedicated_winner(&claims, record);
    let mut holding = Vec::new();
    for claim in &claims {
        match winner {
            Some(winner) if claim.mode == Mode::Dedicated && claim.name() != winner.name() => {
                obstacles.push(claim.lost_to(winner, now));
            }
            _ => holding.push(claim.reservation),
        }
    }
    (holding, obstacles)
}

/// The reservations that can mark any node at `now`: those in force, those whose nodes are to be
/// avoided, and the unreadable ones.
///
/// [`holders`] and [`plan`](super::plan()) give the same answer for these as for all of them. A
/// caller that plans many nodes narrows them once, which spares reading each timetable per node.
pub fn possible_holders(reservations: &Reservations, now: Timestamp) -> Reservations {
    let marks_nodes = |spec: &Spec| spec.in_force(now) || spec.avoided_until(now).is_some();
    reservations.iter().filter(|each| each.readable().is_none_or(marks_nodes)).cloned().collect()
}

/// A holder whose spec cannot be read goes on claiming the node, since we cannot tell that it has
/// stopped wanting it.
fn claims_of_unreadable_holders<'a>(
    record: &Record,
    reservations: &'a Reservations,
    now: Timestamp,
) -> Vec<Claim<'a>> {
    let mut claims = Vec::new();
    for (name, holder) in &record.holders {
        if let Some(reservation) = reservations.get(name)
            && reservation.spec.is_err()
        {
            claims.push(Claim { reservation, mode: holder.mode, opens: now });
        }
    }
    claims
}

/// The one Dedicated claim that gets the node. `claims` are in order of precedence.
///
/// A node that nobody has goes to the first. Otherwise it stays where it is, unless a claim that
/// has precedence takes it.
fn dedicated_winner<'c, 'a>(claims: &'c [Claim<'a>], record: &Record) -> Option<&'c Claim<'a>> {
    let dedicated: Vec<_> = claims.iter().filter(|claim| claim.mode == Mode::Dedicated).collect();
    let incumbent = dedicated.iter().position(|claim| record.holders.contains_key(claim.name()));
    let mut winner = incumbent.unwrap_or(0);
    while let Some(rival) =
        dedicated[..winner].iter().position(|rival| !dedicated[winner].keeps_node_from(rival))
    {
        winner = rival;
    }
    dedicated.get(winner).copied()
}
