//! The rule for tiers of tests that not every machine can run.

use std::io::Write;

/// Whether `RESERVE_TEST_REQUIRE` lists `tier`.
pub fn is_required(tier: &str) -> bool {
    std::env::var("RESERVE_TEST_REQUIRE")
        .unwrap_or_default()
        .split(',')
        .any(|word| word.trim() == tier)
}

/// Says that a test is skipped, or fails it where its tier is required.
pub fn skip(tier: &str, reason: &str) {
    assert!(!is_required(tier), "RESERVE_TEST_REQUIRE lists {tier}, but {reason}");
    let thread = std::thread::current();
    // The test runner swallows `eprintln!` from a passing test, but not a write to the handle.
    let _ = writeln!(
        std::io::stderr(),
        "skipped: {} ({tier}): {reason}",
        thread.name().unwrap_or("a test")
    );
}
