//! `drain --at`: stores a drain for the controller, or takes it back.

use super::{Args, confirm, plan, unread};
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
use reserve_cluster::{
    installation,
    nodes::{Scope, converge},
    observe::Source,
    store,
};
use reserve_model::{
    drain::{Terms, Timetable},
    reservation::{DrainTime, Reservation, StoredDrain},
    text::Command,
};

pub async fn run(args: &Args, time: &str, connection: &Connection) -> Result<Exit> {
    let time = match time.trim().to_lowercase().as_str() {
        "start" => DrainTime::Start,
        "never" => DrainTime::Never,
        _ => DrainTime::At(args::time("--at", time, &jiff::tz::TimeZone::system())?),
    };
    let flags = args.flags()?;
    if time == DrainTime::Never && flags != StoredDrain::default() {
        bail!(Misuse {
            verb: "drain",
            why: "--at never takes the whole drain back, and goes with none of its flags"
        });
    }
    let (api, terms) = (connection.connect().await?, Terms::of(&flags));
    let source = Source::Live(api.clone());
    let mut target = source.target(Some(&args.name), None).await?;
    let (stored, old) = target.named().map(|(stored, old)| (stored.clone(), old.clone()))?;
    let (name, now) = (stored.name(), api.second());
    let spec = old.with_drain(name, &time, flags, now)?;
    installation::check_support(&api, &spec, Some(&old)).await?;

    let edited = Reservation { spec: Ok(spec.clone()), ..stored.clone() };
    let mut drain = Drain {
        reservation: name.into(),
        observed_at: now,
        dry_run: args.dry_run.is_set(),
        ..Drain::default()
    };
    if let Some(timetable) = Timetable::of(&edited, now).filter(|_| spec.drain.is_some()) {
        target.reservation = Some(edited.clone());
        let report;
        (drain, report) = plan(args, &source, &mut target, &terms).await?;
        if !report.incomplete.is_empty() {
            return unread(args.output.format, &drain, "stored");
        }
        drain.warnings.extend(timetable.lateness(&report));
    }
    let lease = installation::lease(&api, installation::webhook(&api).await?.as_ref()).await?;
    let troubles = lease.troubles(&[edited.clone()].into_iter().collect(), now);
    drain.warnings.extend(troubles.iter().map(ToString::to_string));
    drain.warnings.extend(stored.overwritten_by_gitops().filter(|_| spec != old));
    drain.stored = Some(Stored {
        drain: spec.drain.clone(),
        deadline: edited.deadline(now),
        hold_from: spec.window(now).and_then(|it| it.hold_from),
    });
    drain.warnings.iter().for_each(|warning| terminal::warn(warning));

    if args.dry_run.dry_run == DryRun::None && spec.drain.is_some() {
        confirm(
            args,
            &drain,
            "have the controller evict these, and any like them that come in time",
            "stored",
        )
        .await?;
    }
    if args.dry_run.dry_run != DryRun::Client && spec != old {
        let written = store::write(&api, name, Some(&stored), &spec, drain.dry_run).await;
        ensure!(
            written.map_err(apply::first_write_failed)?.is_some(),
            "someone changed reservation {name} meanwhile, so nothing was stored: run this again"
        );
        if !drain.dry_run {
            apply::record(
                &api,
                &stored,
                "Changed",
                &reserve_model::edit::changed_fields(&old, &spec).join("; "),
            )
            .await;
        }
    }
    // The notice can move the hold.
    if !drain.dry_run && spec.in_force(api.now()) != old.in_force(api.now()) {
        apply::finished(&converge(&api, Scope::Reservation(name)).await, "`kubectl reserve sync`")?;
    }
    drain.next = (!drain.dry_run).then(|| connection.aimed(Command::Status(name.into())));
    render::emit(args.output.format, &drain)?;
    Ok(Exit::Done)
}
