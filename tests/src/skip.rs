//! The rule for tiers of tests that not every machine can run.

use std::io::Write;

/// Says that a test is skipped, or fails it where `RESERVE_TEST_REQUIRE` lists its tier.
pub(crate) fn skip(tier: &str, reason: &str) {
    let required = std::env::var("RESERVE_TEST_REQUIRE").unwrap_or_default();
    assert!(
        !required.split(',').any(|word| word.trim() == tier),
        "RESERVE_TEST_REQUIRE lists {tier}, but {reason}"
    );
    let thread = std::thread::current();
    // The test runner swallows `eprintln!` from a passing test, but not a write to the handle.
    let _ = writeln!(
        std::io::stderr(),
        "skipped: {} ({tier}): {reason}",
        thread.name().unwrap_or("a test")
    );
}
