//! Polling for something that another process will do.

use std::time::{Duration, Instant};

/// Long enough for a loaded two-core machine; a passing test never waits this long.
pub(crate) const PATIENCE: Duration = Duration::from_secs(180);

/// What a polled closure may return: a `bool`, or an `Option` of the awaited value.
pub trait Awaited {
    type Value;
    fn arrived(self) -> Option<Self::Value>;
}

impl Awaited for bool {
    type Value = ();
    fn arrived(self) -> Option<()> {
        self.then_some(())
    }
}

impl<T> Awaited for Option<T> {
    type Value = T;
    fn arrived(self) -> Option<T> {
        self
    }
}

/// Polls `check` until it gives `true` or `Some`, for up to three minutes.
#[track_caller]
pub fn eventually<A: Awaited>(what: &str, check: impl FnMut() -> A) -> A::Value {
    within(PATIENCE, what, check)
}

/// [`eventually`] with a limit of the caller's choice.
#[track_caller]
pub fn within<A: Awaited>(limit: Duration, what: &str, check: impl FnMut() -> A) -> A::Value {
    match poll(limit, check) {
        Some(value) => value,
        None => panic!("gave up after {limit:?} waiting for: {what}"),
    }
}

pub(crate) fn poll<A: Awaited>(limit: Duration, mut check: impl FnMut() -> A) -> Option<A::Value> {
    let start = Instant::now();
    loop {
        if let Some(value) = check().arrived() {
            return Some(value);
        }
        if start.elapsed() > limit {
            return None;
        }
        // Quick at first, then slower, so that polling does not starve what it waits for.
        std::thread::sleep(
            (start.elapsed() / 10).clamp(Duration::from_millis(5), Duration::from_millis(100)),
        );
    }
}
