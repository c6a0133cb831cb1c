//! `drain --at`: stores a drain for the controller, or takes it back.

use super::{Args, confirm, plan, refuse_incomplete, requeue};
use crate::{
    args::{self, Connection, DryRun},
    command::{Exit, Misuse, apply},
    render::{
        self,
        drain::{Drain, Stored},
        terminal,
    },
};
use anyhow::{Result, bail, ensure};
use jiff::{Timestamp, tz::TimeZone};
use reserve_cluster::{
    Api, installation,
    nodes::{Scope, converge},
    observe::Source,
    store,
};
use reserve_model::{
    drain::{DrainOptions, Timetable},
    edit,
    reservation::{DrainTime, Reservation, Spec, StoredDrain},
    text::Command,
};

pub async fn run(args: &Args, time: &str, connection: &Connection) -> Result<Exit> {
    let time = drain_time(time)?;
    let flags = args.flags()?;
    if time == DrainTime::Never && flags != StoredDrain::default() {
        let why = "--at never takes the whole drain back, and goes with none of its flags";
        bail!(Misuse { verb: "drain", why });
    }
    let options = DrainOptions::of(&flags);
    let api = connection.connect().await?;
    requeue::prepare(&api, args).await?;
    let source = Source::Live(api.clone());
    let mut target = source.target(Some(&args.name), None).await?;
    let (stored, old) = target.named().map(|(stored, old)| (stored.clone(), old.clone()))?;
    render::zone::settle(old.zone());
    let name = stored.name();
    let now = api.second();
    let new = old.with_drain(name, &time, flags, now)?;
    installation::check_support(&api, &new, Some(&old)).await?;

    let edited = Reservation { spec: Ok(new.clone()), ..stored.clone() };
    let dry_run = args.dry_run.is_set();
    let mut drain =
        Drain { reservation: name.into(), observed_at: now, dry_run, ..Drain::default() };
    if new.drain.is_some()
        && let Some(timetable) = Timetable::of(&edited, now)
    {
        target.reservation = Some(edited.clone());
        let (planned, report) = plan(args, &source, &mut target, &options).await?;
        if !report.incomplete.is_empty() {
            return refuse_incomplete(args.output.format, &planned, "stored");
        }
        drain = planned;
        drain.warnings.extend(timetable.lateness(&report));
    }
    drain.warnings.extend(controller_troubles(&api, &edited, now).await?);
    if new != old {
        drain.warnings.extend(stored.overwritten_by_gitops());
    }
    drain.stored = Some(Stored {
        drain: new.drain.clone(),
        deadline: edited.deadline(now),
        hold_from: new.window(now).and_then(|window| window.hold_from),
    });
    drain.warnings.iter().for_each(|warning| terminal::warn(warning));

    if !dry_run && new.drain.is_some() {
        let deed = "have the controller evict these, and any like them that come in time";
        confirm(args, &drain, deed, "stored").await?;
    }
    if new != old {
        save(&api, &stored, &old, &new, args.dry_run.dry_run).await?;
    }
    if !dry_run {
        drain.next = Some(connection.aimed(Command::Status(name.into())));
    }
    render::emit(args.output.format, &drain)?;
    Ok(Exit::Done)
}

fn drain_time(given: &str) -> Result<DrainTime> {
    Ok(match given.trim().to_lowercase().as_str() {
        "start" => DrainTime::Start,
        "never" => DrainTime::Never,
        _ => DrainTime::At(args::time("--at", given, &TimeZone::system())?),
    })
}

/// Why the controller may not carry the drain out.
async fn controller_troubles(
    api: &Api,
    edited: &Reservation,
    now: Timestamp,
) -> Result<Vec<String>> {
    let webhook = installation::webhook(api).await?;
    let lease = installation::lease(api, webhook.as_ref()).await?;
    let troubles = lease.troubles(&[edited.clone()].into_iter().collect(), now);
    Ok(troubles.iter().map(ToString::to_string).collect())
}

async fn save(
    api: &Api,
    stored: &Reservation,
    old: &Spec,
    new: &Spec,
    dry_run: DryRun,
) -> Result<()> {
    if dry_run == DryRun::Client {
        return Ok(());
    }
    let name = stored.name();
    let written = store::write_spec(api, stored, new, dry_run == DryRun::Server).await;
    ensure!(
        written.map_err(apply::first_write_failed)?.is_some(),
        "someone changed reservation {name} meanwhile, so nothing was stored: run this again"
    );
    if dry_run == DryRun::Server {
        return Ok(());
    }
    let edited = Reservation { spec: Ok(new.clone()), ..stored.clone() };
    apply::record(api, stored, "Changed", &edit::changed_fields(stored, &edited).join("; ")).await;
    // The hold begins a notice before the deadline, so this edit may have begun it or ended it.
    if new.in_force(api.now()) != old.in_force(api.now()) {
        apply::finished(&converge(api, Scope::Reservation(name)).await, "`kubectl reserve sync`")?;
    }
    Ok(())
}
