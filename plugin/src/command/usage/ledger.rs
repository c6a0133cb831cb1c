//! `usage` for a period or by keys, which reads the ledger.

use super::Surroundings;
use crate::{
    args::{Connection, each},
    command::Exit,
    render::{self, Format, ledger::LedgerReport, terminal},
};
use anyhow::{Context, Result};
use clap::ValueEnum;
use reserve_cluster::{Api, Error, ledger};
use reserve_model::{
    input,
    ledger::{Key, Period, Present, Statement},
};

const LEDGER: &str = "From the ledger, which keeps released reservations too";

#[derive(clap::Args)]
#[group(skip)]
pub struct Flags {
    /// One month, such as 2027-03
    #[arg(long, value_name = "MONTH", help_heading = LEDGER, conflicts_with_all = ["start", "end"])]
    month: Option<String>,
    /// The first day
    #[arg(long, value_name = "DATE", help_heading = LEDGER)]
    start: Option<String>,
    /// The day after the last
    #[arg(long, value_name = "DATE", help_heading = LEDGER)]
    end: Option<String>,
    /// What to total by, of: account, reservation, model, day [default: account]
    #[arg(long, value_name = "KEY,..", value_delimiter = ',', help_heading = LEDGER)]
    by: Vec<String>,
}

impl Flags {
    pub fn are_given(&self) -> bool {
        self.month.is_some() || self.start.is_some() || self.end.is_some() || !self.by.is_empty()
    }

    fn period(&self) -> Result<Period> {
        if let Some(month) = &self.month {
            return Ok(Period::month_of(input::month(month).context("--month")?));
        }
        let day =
            |text: &Option<String>| text.as_deref().map(str::trim).map(input::date).transpose();
        Ok(Period::between(day(&self.start).context("--start")?, day(&self.end).context("--end")?)?)
    }

    /// Each once, in the order given.
    fn keys(&self) -> Result<Vec<Key>> {
        let mut keys = Vec::new();
        for key in each(&self.by).context("--by")? {
            if !keys.contains(&key) {
                keys.push(key);
            }
        }
        Ok(if keys.is_empty() { vec![Key::Account] } else { keys })
    }
}

pub struct Request<'a> {
    pub flags: &'a Flags,
    pub account: Option<&'a str>,
    pub name: Option<&'a str>,
    pub output: &'a str,
}

pub async fn run(request: Request<'_>, connection: &Connection) -> Result<Exit> {
    let period = request.flags.period()?;
    let keys = request.flags.keys()?;
    if request.output == "html" && keys != [Key::Account] {
        terminal::warn("The page is always by account and by week. --by is for the other formats.");
    }
    let api = connection.connect().await?;
    let mut statement = match read(&api, period).await {
        Ok(statement) => statement,
        Err(error) => return unreadable(error),
    };
    statement.narrow(request.account, request.name);
    let report = LedgerReport::of(&statement, &keys);
    match (Format::from_str(request.output, false), request.output) {
        (Ok(format), _) => render::emit(format, &report)?,
        (_, "html") => {
            warn_of_gaps(&statement);
            terminal::write(|out| out.write_all(reserve_pages::usage(&statement).as_bytes()))?;
        }
        _ => {
            warn_of_gaps(&statement);
            terminal::write(|out| report.write_csv(out))?;
        }
    }
    Ok(Exit::unknown_if(!statement.incomplete.is_empty()))
}

/// The reservations are read last, so that none that has a record is missing because it is new.
async fn read(api: &Api, period: Period) -> Result<Statement, Error> {
    let reading = ledger::read(api, period).await?;
    let reservations = &api.reservations().await?;
    let all: Vec<_> = reservations.iter().map(|each| &**each).collect();
    let Surroundings { lease, nodes, incomplete } = Surroundings::read(api, &all).await?;
    let present = Present { reservations, nodes: &nodes, lease: &lease, now: api.now() };
    let mut statement = reading.statement(period, &present);
    statement.observed_at = api.second();
    statement.incomplete.extend(incomplete);
    Ok(statement)
}

/// Prints no figure at all, since any would pass for the truth in a spreadsheet.
fn unreadable(error: Error) -> Result<Exit> {
    let why = match error {
        Error::Unreachable { .. } => return Err(error.into()),
        _ if error.is(404) => "the cluster has no CRD for UsageRecords. Run `kubectl apply \
                               --server-side --force-conflicts -f manifests/chart/crds/`, and \
                               upgrade the webhook"
            .into(),
        _ => error.to_string(),
    };
    terminal::error(&format!("the usage is unknown, since the ledger could not be read: {why}."));
    Ok(Exit::Unknown)
}

/// Nobody reads a file as it is written, so these go to stderr.
fn warn_of_gaps(statement: &Statement) {
    statement.remarks.iter().for_each(|remark| terminal::warn(remark));
    for what in &statement.incomplete {
        terminal::warn(&format!("Could not read {what}."));
    }
}
