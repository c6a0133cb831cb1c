//! The pages of a sample cluster: what they say, and how they look in Chromium.

// Clippy's exceptions for tests do not reach the functions that tests call.
#![allow(clippy::expect_used, clippy::panic, clippy::unwrap_used)]

#[cfg(unix)]
mod browser;
mod calendar;
mod samples;
mod usage;
