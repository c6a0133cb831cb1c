//! The readers, on generated input. None may panic, an error is one printable line, and what is
//! accepted makes sense. `PROPTEST_CASES` sets how many inputs each gets.

mod generate;
mod objects;
mod times;
