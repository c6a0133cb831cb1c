//! The calendar and the usage statement as files: HTML for people, and iCalendar for their programs.
//!
//! Values go in and text comes out, with no I/O and no clock. A page is one file that has no script
//! and fetches nothing. It has no `style` attribute either, since its [`content_security_policy`]
//! allows only the one style sheet: whatever depends on the data is drawn in SVG.
//!
//! A module imports only from the rows above it, which a test checks.
//!
//! ```text
//! words                  dates and figures for people
//! document               what every page has: its head, style sheet, policy and notices
//! calendar  usage  ics   a file each
//! ```

mod calendar;
mod document;
mod ics;
mod usage;
mod words;

pub use calendar::{CalendarOptions, calendar};
pub use document::content_security_policy;
pub use ics::ics;
pub use usage::usage;
