//! One file a verb.

mod apply;
pub mod blockers;
pub mod calendar;
pub mod cordon;
pub mod doctor;
pub mod drain;
pub mod explain;
pub mod export;
pub mod handover;
pub mod notify;
mod queues;
pub mod rank;
pub mod release;
mod reserve;
pub mod status;
pub mod sync;
pub mod taint;
pub mod tenants;
pub mod usage;
pub mod verify;
pub mod version;
pub mod wait;

/// Ordered by which wins when a command has several to report.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Exit {
    Done,
    /// Something could not be seen.
    Unknown,
    /// Blocked, busy, drifted, overdue or timed out.
    Blocked,
    Error,
    Interrupted,
}

impl Exit {
    pub fn blocked_if(is_blocked: bool) -> Self {
        if is_blocked { Self::Blocked } else { Self::Done }
    }

    pub fn unknown_if(is_unknown: bool) -> Self {
        if is_unknown { Self::Unknown } else { Self::Done }
    }

    /// 2 is clap's, for usage.
    pub fn code(self) -> i32 {
        match self {
            Self::Done => 0,
            Self::Error => 1,
            Self::Blocked => 3,
            Self::Unknown => 4,
            Self::Interrupted => 130,
        }
    }
}

/// Flags that do not go together, where clap cannot tell.
#[derive(Debug, derive_more::Display)]
#[display("{why}")]
pub struct Misuse {
    pub verb: &'static str,
    pub why: &'static str,
}
