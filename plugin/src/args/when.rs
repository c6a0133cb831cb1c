//! The flags of `taint` and `cordon` that say when.

use super::{length, time};
use jiff::tz::TimeZone;
use reserve_model::{
    Invalid, input,
    reservation::{Times, zone_named},
};

#[derive(clap::Args)]
#[command(next_help_heading = "When")]
pub struct WhenFlags {
    /// When the nodes are taken: 2027-01-11T09:00:00Z, '2027-01-11 09:00' (local time), +2h, or earliest [default: now]
    #[arg(long, value_name = "TIME")]
    start: Option<String>,
    /// When they are given back, or never [default: never]
    #[arg(long, value_name = "TIME")]
    end: Option<String>,
    /// How long after the start they are given back: 90m, 3d, 1w
    #[arg(long, conflicts_with = "end")]
    duration: Option<String>,
    /// Hold the nodes this long before the start, and tell those on them to leave. 0 takes it back
    #[arg(long, value_name = "DURATION")]
    lead: Option<String>,
    /// The date by which people are asked to leave. It evicts nothing
    #[arg(long, value_name = "TIME")]
    empty_by: Option<String>,
    /// Put the end off by this long
    #[arg(long, value_name = "DURATION", conflicts_with_all = ["end", "duration"])]
    extend: Option<String>,
    /// Only in these windows, between --start and --end: 'Tue,Thu 14:00-16:00 America/New_York', 'weekdays 9am-5pm', or five cron fields
    #[arg(long, value_name = "TIMETABLE")]
    every: Option<String>,
    /// How long each window lasts, where --every does not say
    #[arg(long, value_name = "DURATION")]
    lasting: Option<String>,
    /// The zone of --every, and of times typed beside it [default: this machine's]
    #[arg(long, value_name = "ZONE", alias = "timezone")]
    time_zone: Option<String>,
    /// Dates on which no window starts: 2027-03-16, or 2027-03-15..2027-03-19. It adds; '' takes all back
    #[arg(long, value_name = "DATE,..")]
    skip: Vec<String>,
}

fn says(flag: &Option<String>, word: &str) -> bool {
    flag.as_ref().is_some_and(|text| text.trim().eq_ignore_ascii_case(word))
}

impl WhenFlags {
    pub fn is_earliest(&self) -> bool {
        says(&self.start, "earliest")
    }

    pub fn read(&self) -> Result<Times, Invalid> {
        let (every, local) =
            (self.every.as_deref().map(input::every).transpose()?, TimeZone::system());
        let named =
            every.as_ref().and_then(|every| every.zone.as_ref()).or(self.time_zone.as_ref());
        let zone = named.map_or(Ok(local.clone()), |name| zone_named(name))?;
        let when = |flag, text: &Option<String>, is_a_word: bool| {
            text.as_ref().filter(|_| !is_a_word).map(|text| time(flag, text, &zone)).transpose()
        };
        let never_ends = says(&self.end, "never");
        let skip = (!self.skip.is_empty()).then(|| input::dates(&self.skip.join(",")));
        Ok(Times {
            start: when("--start", &self.start, self.is_earliest())?,
            end: when("--end", &self.end, never_ends)?,
            empty_by: when("--empty-by", &self.empty_by, false)?,
            duration: length("--duration", &self.duration)?,
            lead: length("--lead", &self.lead)?,
            extend: length("--extend", &self.extend)?,
            lasting: length("--lasting", &self.lasting)?,
            skip: skip.transpose().map_err(|why| Invalid(format!("--skip: {why}")))?,
            time_zone: self.time_zone.clone(),
            local_zone: local.iana_name().map(String::from),
            every,
            never_ends,
        })
    }
}
