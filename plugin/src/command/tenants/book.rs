//! `book`: writes a Booking, waits for the answer, and takes a refused write back.

use super::{Which, await_booking, check_turned_on, labels_of, stored, without_crd};
use crate::{
    args::{self, Connection, DataOutput, DryRun, DryRunFlag, WhenFlags},
    command::Exit,
    render::{self, Format, booking::Booked, change::Action, terminal},
};
use anyhow::{Context, Result, bail, ensure};
use jiff::Timestamp;
use reserve_cluster::{
    Api, Kind, Method,
    desk::{self, Scene},
};
use reserve_model::{
    booking::{Ask, Booking, BookingSpec, Grounds, Office, Policy, PolicySpec, RESUME, Reply},
    k8s::Namespaces,
    reservation::Tenancy,
};
use serde_json::json;
use std::time::Duration;

#[derive(clap::Args)]
#[command(mut_args(hide_if_an_admins))]
#[command(mut_arg("end", |end| end.help("When they are given back")))]
pub struct Args {
    #[command(flatten)]
    which: Which,
    /// The pool, as `kubectl reserve offer` lists them [default: the only one that is offered]
    #[arg(long, value_name = "NAME")]
    policy: Option<String>,
    /// How many GPUs. Nodes are booked whole, so you may get more
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(i32).range(1..))]
    gpus: Option<i32>,
    /// Why; shown to those who are kept off the nodes
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
    /// Whom to ask
    #[arg(long, value_name = "TEXT")]
    contact: Option<String>,
    /// Take back the window that was given up because nobody came
    #[arg(long)]
    resume: bool,
    /// How long to wait for the answer; 0 for ever
    #[arg(long, value_name = "DURATION", default_value = "1m")]
    timeout: String,
    #[command(flatten)]
    dry_run: DryRunFlag,
    #[command(flatten)]
    output: DataOutput,
    #[command(flatten)]
    when: WhenFlags,
}

/// Those are taken, so that the refusal can say whose they are.
fn hide_if_an_admins(flag: clap::Arg) -> clap::Arg {
    let is_an_admins = matches!(flag.get_id().as_str(), "lead" | "avoid" | "empty_by");
    flag.hide(is_an_admins)
}

/// The policies, and the labels by which they may select the namespace.
struct Offers {
    policies: Vec<Policy>,
    namespaces: Namespaces,
}

impl Offers {
    async fn read(api: &Api, namespace: &str) -> Result<Self> {
        let (policies, namespaces) =
            tokio::try_join!(super::policies(api), labels_of(api, namespace))?;
        Ok(Self { policies, namespaces })
    }

    fn offered(&self, name: &str, namespace: &str) -> Result<&PolicySpec, Reply> {
        Office::offered_among(&self.policies, name, namespace, &self.namespaces)
    }
}

pub async fn run(args: Args, connection: &Connection) -> Result<Exit> {
    args.when.named_zone()?.iter().for_each(render::zone::insist);
    let limit = args::timeout(&args.timeout)?;
    let times = args.when.read()?;
    let api = connection.connect().await?;
    let ask = Ask {
        origin: args.which.origin(&api)?,
        policy: args.policy.clone(),
        gpus: args.gpus,
        times,
        reason: args.reason.clone(),
        contact: args.contact.clone(),
    };
    let (turned_on, stored, offers) = tokio::join!(
        check_turned_on(&api),
        stored(&api, &ask.origin),
        Offers::read(&api, &ask.origin.namespace)
    );
    turned_on?;
    let stored = stored?;
    let command = Book { api: &api, ask: &ask, stored: stored.as_ref(), limit };
    let given_up_at = args.resume.then(|| command.given_up_at()).transpose()?;
    let needs_offers = args.dry_run.is_set() || ask.times.is_earliest() || command.lacks_a_policy();
    let offers = if needs_offers { Some(offers?) } else { offers.ok() };
    let wanted = command.wanted(offers.as_ref()).await?;
    render::zone::settle(wanted.times().zone());
    ask.remarks(&wanted, command.old_spec(), api.second()).iter().for_each(|it| terminal::warn(it));

    let booked = match offers.filter(|_| args.dry_run.is_set()) {
        Some(offers) => command.dry_run(wanted, &offers, args.dry_run.dry_run).await?,
        None => command.carry_out(wanted, given_up_at).await?,
    };
    show(args.output.format, booked)
}

struct Book<'a> {
    api: &'a Api,
    ask: &'a Ask,
    stored: Option<&'a Booking>,
    limit: Duration,
}

impl Book<'_> {
    fn old_spec(&self) -> Option<&BookingSpec> {
        self.stored?.spec.as_ref().ok()
    }

    fn lacks_a_policy(&self) -> bool {
        self.ask.policy.is_none() && self.old_spec().is_none()
    }

    fn given_up_at(&self) -> Result<Timestamp> {
        let given_up_at = self.stored.and_then(|booking| booking.status.given_up_at);
        given_up_at.with_context(|| {
            format!(
                "booking {} has no open window that was given up: leave out --resume",
                self.ask.origin
            )
        })
    }

    fn tenancy(&self, policy: &str) -> Tenancy {
        Tenancy { namespace: self.ask.origin.namespace.clone(), policy: policy.into() }
    }

    /// `offers` is `None` for someone who may only write Bookings.
    async fn wanted(&self, offers: Option<&Offers>) -> Result<BookingSpec> {
        let none = Offers { policies: Vec::new(), namespaces: Namespaces::default() };
        let offers = offers.unwrap_or(&none);
        let name = self.ask.policy_name(self.old_spec(), &offers.policies, &offers.namespaces)?;
        let policy = offers.offered(&name, &self.ask.origin.namespace);
        let now = self.api.second();
        if !self.ask.looks_for_a_start(self.old_spec(), now) {
            return Ok(self.ask.merge(self.stored, &name, policy.ok(), now)?);
        }
        let policy = policy.map_err(|reply| anyhow::anyhow!(reply.message))?;
        let scene = Scene::read(self.api).await?;
        let standing = scene.standing(self.api, self.tenancy(&name), policy).await?;
        let timed =
            self.ask.at_the_earliest(self.stored, &scene.desk(&scene.inventory(), &standing))?;
        Ok(timed.merge(self.stored, &name, Some(policy), now)?)
    }

    fn result(&self, wanted: BookingSpec, reply: Option<Reply>) -> Booked {
        let action = match self.stored {
            None => Action::Created,
            Some(_) if self.old_spec() == Some(&wanted) => Action::Unchanged,
            Some(_) => Action::Updated,
        };
        let replaced = self.old_spec().filter(|old| **old != wanted).cloned();
        let booked = Booked::new(&self.ask.origin, action, wanted, reply, self.api.second());
        Booked { replaced, ..booked }
    }

    async fn dry_run(&self, wanted: BookingSpec, offers: &Offers, how: DryRun) -> Result<Booked> {
        if how == DryRun::Server {
            self.write(&wanted, "?dryRun=All").await?;
        }
        let standing_reply =
            self.stored.filter(|_| self.old_spec() == Some(&wanted)).and_then(Booking::reply);
        let reply =
            match (standing_reply, offers.offered(&wanted.policy, &self.ask.origin.namespace)) {
                (Some(reply), _) | (None, Err(reply)) => reply,
                (None, Ok(policy)) => {
                    let scene = Scene::read(self.api).await?;
                    let standing =
                        scene.standing(self.api, self.tenancy(&wanted.policy), policy).await?;
                    scene.desk(&scene.inventory(), &standing).foresee(&self.ask.origin, &wanted)
                }
            };
        Ok(Booked { dry_run: true, ..self.result(wanted, Some(reply)) })
    }

    async fn carry_out(
        &self,
        wanted: BookingSpec,
        given_up_at: Option<Timestamp>,
    ) -> Result<Booked> {
        let is_changed = self.old_spec() != Some(&wanted);
        let written = match self.stored {
            Some(stored) if !is_changed => stored.clone(),
            _ => self.write(&wanted, "").await?,
        };
        let mut answered =
            await_booking(self.api, &written, self.limit, |it| it.reply().is_some()).await?;
        let reply = answered.reply();
        let is_refused = reply.as_ref().is_some_and(|reply| reply.grounds.is_refusal());
        if is_refused && is_changed {
            self.take_back(&written)
                .await
                .context("it was refused, and could not be taken back")?;
        }
        if let Some(time) = given_up_at.filter(|_| !is_refused) {
            answered = self.resume(&answered, time).await?;
        }
        Ok(Booked { given_up_at: answered.status.given_up_at, ..self.result(wanted, reply) })
    }

    async fn write(&self, wanted: &BookingSpec, options: &str) -> Result<Booking> {
        let Some(stored) = self.stored else {
            let path = Kind::BOOKING.collection(&self.ask.origin.namespace) + options;
            return self
                .api
                .create(&path, &wanted.manifest(&self.ask.origin))
                .await
                .map_err(without_crd);
        };
        self.replace_spec(stored, wanted, options).await
    }

    async fn replace_spec(
        &self,
        read: &Booking,
        spec: &BookingSpec,
        options: &str,
    ) -> Result<Booking> {
        let patch = json!([
            {"op": "test", "path": "/metadata/uid", "value": read.meta.uid},
            {"op": "test", "path": "/metadata/generation", "value": read.meta.generation},
            {"op": "add", "path": "/spec", "value": spec},
        ]);
        let path = desk::booking_path(&self.ask.origin) + options;
        match self.api.call(Method::PATCH, &path, Some(&patch)).await {
            Err(error) if error.is(422) && !error.is_objection() => {
                bail!("someone has changed booking {} meanwhile: run this again", self.ask.origin)
            }
            written => Ok(written?),
        }
    }

    async fn take_back(&self, written: &Booking) -> Result<()> {
        let Some(old) = self.old_spec() else {
            let options = json!({"preconditions": {"uid": written.meta.uid}});
            self.api
                .send(Method::DELETE, &desk::booking_path(&self.ask.origin), Some(&options))
                .await?;
            return Ok(());
        };
        let restored = self.replace_spec(written, old, "").await?;
        await_booking(self.api, &restored, self.limit, |it| it.reply().is_some()).await.map(drop)
    }

    async fn resume(&self, booking: &Booking, given_up_at: Timestamp) -> Result<Booking> {
        let patch =
            json!({"metadata": {"uid": booking.meta.uid, "annotations": {RESUME: given_up_at}}});
        self.api.patch(&desk::booking_path(&self.ask.origin), &patch).await?;
        let is_resumed = |it: &Booking| it.status.given_up_at != Some(given_up_at);
        let resumed = await_booking(self.api, booking, self.limit, is_resumed).await?;
        ensure!(
            is_resumed(&resumed),
            "the controller has not resumed it yet: it will once it runs"
        );
        Ok(resumed)
    }
}

/// A refusal in text goes where errors go.
pub(super) fn show(format: Format, booked: Booked) -> Result<Exit> {
    let exit = match booked.answer {
        Some(Grounds::Granted) => Exit::Done,
        Some(Grounds::NeedsApproval) => Exit::Blocked,
        Some(Grounds::AwaitingRestore) | None => Exit::Unknown,
        Some(_) => Exit::Error,
    };
    if exit == Exit::Error && !format.is_data() {
        terminal::error(&booked.refusal());
    } else if booked.dry_run && format == Format::Yaml {
        render::document(&booked.spec.manifest(&booked.origin()))?;
    } else {
        render::emit(format, &booked)?;
    }
    Ok(exit)
}
