//! The last look before an eviction: the plan is made again, on a fresh read.

use super::{DrainOptions, PodAction, Timetable, action::objections, next_step};
use crate::{
    hold,
    k8s::{Node, Pod},
    pods::{Consent, Context, Finding, FindingKind, PodReport},
    reservation::{Reservation, labelled_holders},
};

/// Why a pod that was planned for eviction is spared.
#[derive(Debug, Clone, PartialEq, derive_more::Display)]
pub enum Reprieve {
    #[display("the reservation was changed or released meanwhile: run drain again")]
    Changed,
    #[display("the reservation has ended meanwhile, and its nodes are open")]
    Ended,
    #[display("reservation {_0} no longer holds its node")]
    NotHeld(String),
    #[display("reservation {_0} has become unreadable, and may protect it")]
    Unreadable(String),
    #[display("reservation {_0} has admitted it meanwhile")]
    Admitted(String),
    #[display("it is a borrower, and no admitted pod needs its room any more")]
    NotInTheWay,
    #[display("its time has not come")]
    NotDue,
    #[display("it is no longer among the pods that were asked for")]
    Unselected,
    #[display("its job can no longer be requeued, and an eviction might fail it")]
    NotRequeued,
    #[display("{_0} has protected it meanwhile")]
    Protected(String),
    #[display("it has become {_0} meanwhile, which needs {_1}")]
    Needs(FindingKind, Consent),
}

/// Whether `pod` may still be evicted. `pod`, `node` and `context` have just been read, and `planned`
/// is the reservation that the plan was made from.
pub fn recheck(
    planned: &Reservation,
    pod: &Pod,
    node: Option<&Node>,
    context: &Context,
    options: &DrainOptions,
) -> Result<(), Reprieve> {
    let reservation = unchanged_reservation(planned, context)?;
    let node = held_node(reservation.name(), node, context)?;
    if pod.is_finished() {
        return Ok(());
    }
    let report = context.examine_alone(pod, node);
    if !report.blocking {
        if report.has(FindingKind::Borrower) {
            return Err(Reprieve::NotInTheWay);
        }
        return Err(Reprieve::Admitted(reservation.name().into()));
    }
    match next_step(&report, options) {
        PodAction::NotSelected => Err(Reprieve::Unselected),
        PodAction::NeedsConsent(_) => Err(gravest_objection(&report, options)),
        // Someone else has deleted it meanwhile. The eviction would cut its grace period short, for
        // which a consent is missing.
        PodAction::AwaitDeletion if options.shortens_termination_of(&report) => {
            Err(gravest_objection(&report, options))
        }
        PodAction::AwaitDeletion => Ok(()),
        PodAction::Evict if options.timed && !is_due(reservation, &report, node, context) => {
            Err(Reprieve::NotDue)
        }
        PodAction::Evict => Ok(()),
    }
}

/// The reservation as it is now, unless it has been edited or released, or has ended.
fn unchanged_reservation<'a>(
    planned: &Reservation,
    context: &'a Context,
) -> Result<&'a Reservation, Reprieve> {
    let current = context.reservation.as_ref().ok_or(Reprieve::Changed)?;
    let spec = current.readable().ok_or(Reprieve::Changed)?;
    if !current.has_spec_of(planned) {
        return Err(Reprieve::Changed);
    }
    if spec.has_ended(context.now) {
        return Err(Reprieve::Ended);
    }
    Ok(current)
}

/// The pod's node, if `reservation` holds it and all of its holders can be read.
fn held_node<'a>(
    reservation: &str,
    node: Option<&'a Node>,
    context: &Context,
) -> Result<&'a Node, Reprieve> {
    let is_held = |node: &&Node| labelled_holders(node).any(|holder| holder == reservation);
    let node = node.filter(is_held).ok_or_else(|| Reprieve::NotHeld(reservation.into()))?;
    match hold::unreadable_holders(node, &context.reservations).next() {
        Some(other) => Err(Reprieve::Unreadable(other)),
        None => Ok(node),
    }
}

fn is_due(reservation: &Reservation, pod: &PodReport, node: &Node, context: &Context) -> bool {
    let timetable = Timetable::of(reservation, context.now);
    timetable.is_some_and(|timetable| timetable.is_due(pod, node, &context.reservations))
}

fn gravest_objection(pod: &PodReport, options: &DrainOptions) -> Reprieve {
    match objections(pod, options).min_by_key(|(_, consent)| *consent) {
        Some((Finding::Protected { by }, _)) => Reprieve::Protected(by.clone()),
        Some((finding, consent)) => Reprieve::Needs(finding.kind(), consent),
        None => Reprieve::Changed,
    }
}
