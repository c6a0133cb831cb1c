//! What was reserved and used, by day, kept beyond the life of the reservation.

mod statement;

pub use statement::{Line, Period, Statement};
