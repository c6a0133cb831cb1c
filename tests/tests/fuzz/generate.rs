//! Damaged text.

use proptest::{prelude::*, sample::select};
use reserve_model::{Invalid, text};

// In each list, `|` separates the entries.
const NUMBERS: &str = "0|1|2|5|7|09|12|13|14|23|24|29|30|31|59|60|99|255|256|1400|2027|9999|32768|\
    4294967296|9223372036854775807|99999999999999999999";
pub const ZONES: &str = "UTC|America/New_York|Australia/Lord_Howe|Pacific/Apia|Europe/Dublin|\
    Asia/Kathmandu|Africa/Casablanca|EST|Etc/GMT+12";

pub fn one_of(list: &'static str) -> impl Strategy<Value = String> {
    select(list.split('|').map(String::from).collect::<Vec<_>>())
}

/// One of `valid` or nothing, with a few `words`, numbers or any characters put in, or in
/// the place of others.
pub fn mutated(valid: &'static str, words: &'static str) -> impl Strategy<Value = String> {
    let any_character = any::<char>().prop_map(String::from);
    let piece = prop_oneof![5 => one_of(words), 3 => one_of(NUMBERS), 1 => any_character];
    let edits = proptest::collection::vec((any::<prop::sample::Index>(), 0..4usize, piece), 0..5);
    (one_of(valid), edits).prop_map(|(valid, edits)| {
        let mut chars: Vec<char> = valid.chars().collect();
        for (at, length, piece) in edits {
            let at = at.index(chars.len() + 1);
            chars.splice(at..chars.len().min(at + length), piece.chars());
        }
        chars.into_iter().collect()
    })
}

pub fn accepted<T>(read: Result<T, Invalid>) -> Option<T> {
    read.inspect_err(|why| {
        assert!(why.0.len() < 4000 && !why.0.chars().any(text::is_hazard), "{why:?}")
    })
    .ok()
}
