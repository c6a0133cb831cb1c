//! Flags that several verbs share, and the files that they name.

mod connection;
mod consents;
pub mod file;
pub mod gpu;
mod kubeconfig;
mod nodes;
mod reserve;
mod when;

pub use connection::Connection;
pub use consents::ConsentFlags;
pub use gpu::{Route, TimedRoute};
pub use input::reservation_name;
pub use nodes::{NodeNames, Nodes};
pub use reserve::ReserveFlags;
pub use when::WhenFlags;

use crate::render::{Format, terminal};
use anyhow::Result;
use clap::{
    ValueEnum,
    builder::{PossibleValuesParser, TypedValueParser},
};
use jiff::{SignedDuration, tz::TimeZone};
use reserve_model::{
    Invalid, input,
    reservation::{Placement, When},
};
use std::{str::FromStr, time::Duration};

/// The formats of a verb that does something.
#[derive(clap::Args)]
pub struct DataOutput {
    /// How to print the result
    #[arg(short = 'o', long = "output", value_name = "FORMAT", default_value = "text")]
    #[arg(value_parser = formats(&["text", "wide", "json", "yaml"]))]
    pub format: Format,
}

/// The formats of a verb whose result may go into a ticket.
#[derive(clap::Args)]
pub struct TicketOutput {
    /// How to print the result
    #[arg(short = 'o', long = "output", value_name = "FORMAT", default_value = "text")]
    #[arg(value_parser = formats(&["text", "wide", "json", "yaml", "markdown"]))]
    pub format: Format,
}

/// The formats of a verb that reports on nodes.
#[derive(clap::Args)]
pub struct ReportOutput {
    /// How to print the result
    #[arg(short = 'o', long = "output", value_name = "FORMAT", default_value = "text")]
    pub format: Format,
}

fn formats(names: &'static [&'static str]) -> impl TypedValueParser<Value = Format> {
    PossibleValuesParser::new(names).try_map(|name| Format::from_str(&name, true))
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum DryRun {
    None,
    Client,
    Server,
}

#[derive(clap::Args)]
pub struct DryRunFlag {
    /// Show what would change, and write nothing. With `server`, the API server also checks each
    /// write
    #[arg(long, value_name = "HOW", default_value = "none")]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "client")]
    pub dry_run: DryRun,
}

impl DryRunFlag {
    pub fn is_set(&self) -> bool {
        self.dry_run != DryRun::None
    }
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Pull {
    Allow,
    Prefer,
    Require,
}

impl From<Pull> for Placement {
    fn from(pull: Pull) -> Self {
        match pull {
            Pull::Allow => Self::Allow,
            Pull::Prefer => Self::Prefer,
            Pull::Require => Self::Require,
        }
    }
}

pub fn trimmed(names: &[String]) -> Vec<String> {
    names.iter().map(|name| name.trim().to_string()).collect()
}

/// `None` if the flag was left out. Given as '', it is an empty list.
pub fn given(names: &[String]) -> Option<Vec<String>> {
    let mut list = trimmed(names);
    list.retain(|name| !name.is_empty());
    (!names.is_empty()).then_some(list)
}

/// Parses each value of a flag.
pub fn each<T: FromStr<Err = Invalid>>(values: &[String]) -> Result<Vec<T>, Invalid> {
    values.iter().map(|value| value.parse()).collect()
}

/// A timeout, where 0 is none.
pub fn timeout(text: &str) -> Result<Duration, Invalid> {
    const NEVER: Duration = Duration::from_secs(10 * 365 * 86_400);
    let length = input::duration(text)?.unsigned_abs();
    Ok(if length.is_zero() { NEVER } else { length })
}

/// The value of a flag that takes a time. One without a zone is read in `zone`, and echoed.
pub fn time(flag: &str, text: &str, zone: &TimeZone) -> Result<When, Invalid> {
    let when = input::time(text, zone).map_err(|why| Invalid(format!("{flag}: {why}")))?;
    if let When::Local(zoned) = &when {
        terminal::note(&format!(
            "{flag} is read as local time: {}",
            zoned.strftime("%F %R %Z (UTC%:z)")
        ));
    }
    Ok(when)
}

/// The value of a flag that takes a duration, if it was given.
pub fn length(flag: &str, text: &Option<String>) -> Result<Option<SignedDuration>, Invalid> {
    text.as_deref()
        .map(input::duration)
        .transpose()
        .map_err(|why| Invalid(format!("{flag}: {why}")))
}
