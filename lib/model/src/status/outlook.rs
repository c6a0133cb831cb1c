//! What will go wrong with a reservation, or has: for `status`, `doctor` and `sync`.

use super::availability::Availability;
use crate::{
    allocate::{MemberSet, why_not_accepted},
    reservation::Reservation,
    text::Trouble,
    timeline::{Inventory, Promise},
};

/// A conflict that has not begun, an amount that cannot be met, and a Booking that is missing.
pub fn outlook(reservation: &Reservation, inventory: &Inventory) -> Vec<Trouble> {
    let name = reservation.name();
    let mut troubles = Vec::from_iter(reservation.missing_booking());
    if let Some(why) = why_not_accepted(reservation, inventory) {
        troubles.push(Trouble {
            detail: format!("Reservation {name} is not accepted: {why}."),
            remedy: "Give it other nodes or times, or release it.".into(),
        });
    }
    let member_set = MemberSet::of(reservation, &inventory.faults(reservation), inventory);
    let lacking = member_set.filter(|member_set| member_set.lacking() > 0);
    if let Some(why) = lacking.and_then(|set| set.shortage(&set.replacements())) {
        troubles.push(Trouble {
            detail: format!("Reservation {name} lacks nodes: {why}."),
            remedy: "Mend or free a node of its pool, or lower its amount.".into(),
        });
    }
    troubles
}

/// Whether its holder can use what it booked. `None` if it promised nothing.
pub fn availability(reservation: &Reservation, inventory: &Inventory) -> Option<Availability> {
    let faults = inventory.faults(reservation);
    let promise = Promise::of(reservation, &faults, inventory)?;
    Some(Availability::of(reservation, &promise).with_details(reservation, &promise, inventory))
}
