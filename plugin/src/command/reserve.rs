//! What `taint` and `cordon` share: plan the reservation, store it, and change its nodes.
//!
//! [`reserve_cluster::booking`] plans and stores. This file adds what only a command does: dry
//! runs, creating the CRD, trying again after a race, and the answer.
//!
//! There are two races. If someone else writes the same reservation first, the write is refused. If
//! someone books the same nodes at the same moment, the clash shows once both are stored, and the
//! write is taken back. Either way nothing is left of the plan, and the command plans again.

use crate::{
    args::{Connection, DryRun, ReserveFlags},
    command::{Exit, apply},
    render::{
        self, Format,
        change::{Action, Reserved},
        terminal,
    },
};
use anyhow::{Result, anyhow};
use backon::{BackoffBuilder, ExponentialBuilder};
use jiff::Timestamp;
use reserve_cluster::{
    Api, Kind,
    booking::{Objections, Observed, Plan, Refusal, StoreError, Stored},
    nodes::{self, Scope, converge},
    store,
};
use reserve_model::{
    edit::{self, Edit},
    hold,
    reservation::{CRD_NAME, Reservation, Risk},
    status::{After, next_command},
    text,
};
use std::time::Duration;
use strum::VariantArray;

/// How often to plan again when someone else has written first.
const RETRIES: usize = 7;

pub async fn run(flags: &ReserveFlags, edit: &Edit, connection: &Connection) -> Result<Exit> {
    flags.when.named_zone()?.iter().for_each(render::zone::insist);
    let api = connection.connect().await?;
    let mut command = Reserve { api, flags, edit, created_crd: false, has_to_resume: edit.resume };
    let plan = match flags.dry_run.dry_run {
        DryRun::Client => command.dry_run_here().await?,
        DryRun::Server => command.dry_run_on_the_server().await?,
        DryRun::None => command.carry_out().await?,
    };
    command.show(plan, connection)?;
    Ok(Exit::Done)
}

struct Reserve<'a> {
    api: Api,
    flags: &'a ReserveFlags,
    edit: &'a Edit,
    /// Or, in a dry run, whether it would have.
    created_crd: bool,
    has_to_resume: bool,
}

/// What came of storing a plan.
#[derive(PartialEq)]
enum Outcome {
    Stands,
    /// Nothing of the plan is left.
    LostARace,
}

impl Reserve<'_> {
    async fn plan(&self) -> Result<Plan> {
        let mut observed = Observed::read(&self.api, self.edit).await?;
        if self.has_to_resume {
            let name = &self.edit.name;
            let resumed = observed.reservations.find(name, &[])?.taken_back(self.api.second())?;
            observed.reservations.set(name, Some(resumed));
        }
        render::zone::prefer(observed.reservations.shared_zone(Some(&self.edit.name)));
        let now = self.api.second();
        let stored = observed.reservations.get(&self.edit.name);
        let other_nodes =
            stored.and_then(|it| self.edit.how_to_choose_again(it, &observed.nodes, now));
        observed.plan(&self.api, self.edit).await.map_err(|refusal| match refusal {
            Refusal::Objections(objections) => anyhow!(explain(&objections, other_nodes, now)),
            other => other.into(),
        })
    }

    async fn dry_run_here(&mut self) -> Result<Plan> {
        let plan = self.plan().await?;
        self.created_crd = !self.api.serves(Kind::RESERVATION).await?;
        Ok(plan)
    }

    async fn dry_run_on_the_server(&mut self) -> Result<Plan> {
        let plan = self.plan().await?;
        self.prepare(&plan).await?;
        if !self.created_crd {
            store::write(&self.api, plan.stored.as_ref(), &plan.wanted, true).await?;
        }
        nodes::dry_run(&self.api, &plan.assessment.changes).await?;
        Ok(plan)
    }

    /// Makes sure that the object can be stored, and that its nodes can be written afterwards.
    async fn prepare(&mut self, plan: &Plan) -> Result<()> {
        let first_change = plan.assessment.changes.first().filter(|_| plan.spec.in_force(plan.now));
        apply::ensure_may_patch(&self.api, first_change.map(|change| change.node.as_str())).await?;
        if plan.stored.is_none() {
            self.created_crd |= store::ensure_crd(&self.api, self.flags.dry_run.is_set()).await?;
        }
        Ok(())
    }

    /// Plans and stores until a plan stands, and then writes its nodes.
    async fn carry_out(&mut self) -> Result<Plan> {
        let pauses = ExponentialBuilder::new()
            .with_min_delay(Duration::from_millis(100))
            .with_max_delay(Duration::from_millis(800));
        // Chance decides who goes first after two have both stepped back.
        let mut pauses = pauses.with_jitter().with_max_times(RETRIES).build();
        loop {
            let mut plan = self.plan().await?;
            self.prepare(&plan).await?;
            if std::mem::take(&mut self.has_to_resume) {
                self.resume(&plan.wanted).await?;
            }
            if self.store(&mut plan).await? == Outcome::Stands {
                self.write_nodes(&mut plan).await?;
                return Ok(plan);
            }
            let pause = pauses.next().ok_or_else(|| {
                anyhow!(
                    "someone else keeps changing reservation {} or its nodes: see `kubectl reserve \
                     status`, and run this again",
                    self.edit.name
                )
            })?;
            tokio::time::sleep(pause).await;
        }
    }

    async fn store(&self, plan: &mut Plan) -> Result<Outcome> {
        if plan.changes_nothing() {
            return Ok(Outcome::Stands);
        }
        let stored = plan.store(&self.api).await.map_err(|error| match error {
            StoreError::Writing(error) => apply::first_write_failed(error),
            StoreError::Checking(error) => apply::stopped_early(error),
            StoreError::TakingBack(error) => error.into(),
        })?;
        match stored {
            Stored::Overtaken => Ok(Outcome::LostARace),
            Stored::TakenBack => {
                // A controller may have given it nodes in the meantime.
                let freed = converge(&self.api, Scope::Reservation(&self.edit.name)).await;
                apply::finished(&freed, "`kubectl reserve sync`")?;
                Ok(Outcome::LostARace)
            }
            Stored::Stands(written) => {
                if written.members != plan.wanted.members {
                    plan.assessment.members.clone_from(&written.members);
                    plan.wanted.members.clone_from(&written.members);
                }
                self.leave_an_event(plan, &written).await;
                Ok(Outcome::Stands)
            }
        }
    }

    async fn resume(&self, resumed: &Reservation) -> Result<()> {
        let status = serde_json::json!({"status": {"attendance": resumed.status.attendance}});
        self.api.patch(&(Kind::RESERVATION.named(resumed.name()) + "/status"), &status).await?;
        apply::record(&self.api, resumed, "Resumed", "the window that was given up").await;
        Ok(())
    }

    async fn leave_an_event(&self, plan: &Plan, written: &Reservation) {
        match &plan.stored {
            Some(old) => {
                let changes = edit::changed_fields(old, &plan.wanted).join("; ");
                apply::record(&self.api, written, "Changed", &changes).await;
            }
            None => {
                let nodes = text::count(plan.assessment.members.len(), "node");
                let made = format!("{nodes} {}", render::change::purpose(&plan.spec));
                apply::record(&self.api, written, "Created", &made).await;
            }
        }
    }

    async fn write_nodes(&self, plan: &mut Plan) -> Result<()> {
        let name = &self.edit.name;
        let now = self.api.now();
        // They are read afresh below, and a large cluster's need not be held twice.
        let nodes = std::mem::take(&mut plan.nodes);
        let marks_no_node_yet = plan.stored.is_none()
            && !plan.spec.in_force(now)
            && plan.spec.avoided_until(now).is_none()
            && !nodes.into_iter().any(|node| hold::has_trace(&node, name));
        if marks_no_node_yet {
            return Ok(());
        }
        // Running --extend again would extend it twice.
        let again = match self.edit.times.extend {
            Some(_) => "`kubectl reserve sync`",
            None => "the same command again, or `kubectl reserve sync`,",
        };
        apply::finished(&converge(&self.api, Scope::Reservation(name)).await, again)
    }

    fn show(&self, plan: Plan, connection: &Connection) -> Result<()> {
        let dry_run = self.flags.dry_run.is_set();
        if self.created_crd {
            let created = if dry_run { "Would create" } else { "Created" };
            terminal::note(&format!(
                "{created} the CustomResourceDefinition {CRD_NAME}, which was missing."
            ));
        }
        plan.assessment.warnings.iter().for_each(|warning| terminal::warn(warning));
        let format = self.flags.output.format;
        if dry_run && format == Format::Yaml {
            return render::document(&plan.wanted.manifest());
        }
        let next =
            next_command(&self.edit.name, plan.stored.as_ref(), After::Reserving(plan.spec.mode));
        let next = next.filter(|_| !dry_run).map(|command| connection.aimed(command));
        render::emit(format, &self.report(plan, next))
    }

    fn report(&self, plan: Plan, next: Option<String>) -> Reserved {
        let action = match &plan.stored {
            None => Action::Created,
            Some(_) if plan.changes_nothing() && !self.edit.resume => Action::Unchanged,
            Some(_) => Action::Updated,
        };
        let Plan { stored, wanted, spec, chosen, assessment, now, .. } = plan;
        Reserved {
            name: self.edit.name.clone(),
            action,
            dry_run: self.flags.dry_run.is_set(),
            created_crd: self.created_crd,
            changed: stored.map(|old| edit::changed_fields(&old, &wanted)).unwrap_or_default(),
            windows: spec.windows(now).take(3).collect(),
            in_force: spec.in_force(now),
            now,
            spec,
            members: assessment.members,
            nodes: assessment.changes,
            chosen,
            sort_by: self.edit.sort_by.clone(),
            open_before: assessment.open_before,
            open_after: assessment.open_after,
            least_open: assessment.least_open,
            warnings: assessment.warnings,
            next,
        }
    }
}

/// The causes first, then other nodes or times that would work, and only then how to cut another
/// booking. `other_nodes` is how to have those chosen, if that is possible.
fn explain(
    objections: &Objections,
    other_nodes: Option<String>,
    now: Timestamp,
) -> terminal::Refusal {
    let Objections { conflicts, concerns, alternatives } = objections;
    render::zone::prefer(conflicts.iter().find_map(|conflict| conflict.zone()));
    let mut causes: Vec<_> = conflicts.iter().map(ToString::to_string).collect();
    causes.extend(concerns.iter().map(|concern| concern.message.clone()));
    causes.extend(other_nodes.filter(|_| !conflicts.is_empty()));
    causes.extend(alternatives.map(|times| times.to_string()));
    causes.extend(conflicts.iter().map(|conflict| conflict.last_resort(now)));
    terminal::Refusal { causes, way_out: risks_to_accept(objections) }
}

fn risks_to_accept(objections: &Objections) -> Option<String> {
    let Objections { conflicts, concerns, .. } = objections;
    let is_run = |risk: &&Risk| concerns.iter().any(|concern| concern.risk == Some(**risk));
    let risks = text::join(Risk::VARIANTS.iter().filter(is_run), ",");
    let are_all_risks =
        conflicts.is_empty() && concerns.iter().all(|concern| concern.risk.is_some());
    let lead = if are_all_risks {
        "To go ahead anyway"
    } else {
        "Nothing overrides a conflict. For the rest"
    };
    (!risks.is_empty()).then(|| format!("{lead}, add --accept-risk {risks}"))
}
