//! Plans a new or changed reservation, and stores it.
//!
//! 1. [`Observed::read`] reads the cluster.
//! 2. [`Observed::plan`] merges the flags, chooses the nodes and makes every check. It writes nothing.
//! 3. [`Plan::store`] writes the object, looks again, and takes it back if it clashes.
//!
//! The nodes themselves are then written by [`crate::nodes`].

use crate::{
    Api, Error, Kind, installation, kueue,
    observe::{Depth, Freshness, Inquiry, Source, room},
    store::{self, Unwritten},
};
use jiff::Timestamp;
use reserve_model::{
    Invalid,
    allocate::{Alternatives, Conflict, Ranked, Request, Shortage, Target, conflicts, rank},
    edit::{Assessment, ClusterSnapshot, Concern, Edit},
    k8s::{Controller, Named, Node, kueue::Presence},
    queue::missing_queue,
    reservation::{Amount, Mode, Reservation, Reservations, Spec, installation::Configuration},
    timeline::Inventory,
};

/// Why a reservation cannot be made or changed as asked. Nothing has been written.
#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    #[error(transparent)]
    Request(#[from] Error),
    #[error(transparent)]
    Invalid(#[from] Invalid),
    #[error("it cannot have a queue, since {0}: leave out --queue, and it works as on any cluster")]
    NoKueue(String),
    #[error("Kueue has no Topology {0}: `kubectl get topologies` lists those that it has")]
    NoTopology(String),
    #[error("reservation {0} is being deleted: wait until it is gone")]
    BeingDeleted(String),
    #[error(
        "{amount} cannot choose, since it could not read {}. Or name the nodes with --nodes",
        unread.join("; ")
    )]
    CannotChoose { amount: Amount, unread: Vec<String> },
    #[error("{shortage}{}", alternatives.map(|times| format!(". {times}")).unwrap_or_default())]
    NoRoom { shortage: Box<Shortage>, alternatives: Option<Alternatives> },
    #[error("it conflicts with another reservation, or runs a risk that was not accepted")]
    Objections(Box<Objections>),
}

#[derive(Debug)]
pub struct Objections {
    pub conflicts: Vec<Conflict>,
    pub concerns: Vec<Concern>,
    pub alternatives: Option<Alternatives>,
}

/// The cluster, as far as any plan needs it. An `Err` says why a part could not be read.
pub struct Observed {
    pub nodes: Vec<Node>,
    pub reservations: Reservations,
    daemon_sets: Result<Vec<Controller>, String>,
    webhook: Result<Option<Configuration>, String>,
    has_controller: Result<bool, String>,
    kueue: Result<Presence, Error>,
    now: Timestamp,
}

pub struct Plan {
    /// The reservation as it is, if it exists.
    pub stored: Option<Reservation>,
    /// The reservation as it is to be, and its spec.
    pub wanted: Reservation,
    pub spec: Spec,
    /// The nodes that an amount chose.
    pub chosen: Vec<Ranked>,
    pub assessment: Assessment,
    /// What it was decided from.
    pub nodes: Vec<Node>,
    pub now: Timestamp,
}

/// What came of storing a plan.
pub enum Stored {
    /// With the members that it has now.
    Stands(Box<Reservation>),
    /// Someone changed the reservation first, and nothing was written.
    Overtaken,
    /// Someone booked the same nodes at the same moment. The write has been undone.
    TakenBack,
}

/// How storing a plan failed, which tells what may have been left behind.
#[derive(Debug)]
pub enum StoreError {
    Writing(Error),
    /// It is written, and may clash.
    Checking(Error),
    TakingBack(Unwritten),
}

impl Observed {
    /// Clashes are decided by the reservations, which are always read afresh, as is each node before
    /// it is written. So a search for the earliest time can take the nodes from the cache.
    pub async fn read(api: &Api, edit: &Edit) -> Result<Self, Error> {
        let nodes = async {
            if edit.times.is_earliest() { api.recent_nodes().await } else { api.nodes().await }
        };
        let every_daemon_set = Kind::DAEMON_SET.all();
        let installation = async {
            let webhook = installation::webhook(api).await;
            let leader =
                installation::leader(api, webhook.as_ref().ok().and_then(Option::as_ref)).await;
            (webhook, leader)
        };
        let (nodes, reservations, daemon_sets, kueue, (webhook, leader)) = tokio::join!(
            nodes,
            api.reservations(),
            api.list(&every_daemon_set),
            kueue::presence(api),
            installation
        );
        Ok(Self {
            nodes: nodes?,
            reservations: reservations?,
            daemon_sets: daemon_sets.map_err(|error| error.to_string()),
            webhook: webhook.map_err(|error| error.to_string()),
            has_controller: leader
                .map(|leader| leader.is_some())
                .map_err(|error| error.to_string()),
            kueue,
            now: api.second(),
        })
    }

    pub async fn plan(self, api: &Api, edit: &Edit) -> Result<Plan, Refusal> {
        let stored = self.reservations.get(&edit.name).cloned();
        if stored.as_ref().is_some_and(|stored| stored.meta.deletion_timestamp.is_some()) {
            return Err(Refusal::BeingDeleted(edit.name.clone()));
        }
        let old = stored.as_ref().map(Reservation::require_spec).transpose()?;
        let inventory = Inventory::new(&self.nodes, &self.reservations, self.now);
        let draft = edit.draft(&self.nodes, &inventory)?;
        let request = draft.request();

        let (chosen, gained) = match request.amount {
            None => (Vec::new(), request.offered.to_vec()),
            Some(amount) => {
                let chosen = choose(api, edit, &request, amount).await?;
                let mut gained = request.offered.to_vec();
                gained.retain(|node| chosen.iter().any(|chosen| chosen.name == node.name()));
                (chosen, gained)
            }
        };
        let mut wanted = draft.complete(&gained)?;
        let mut warnings = draft.remarks(&wanted);
        check_new_queue(api, &self.kueue, wanted.require_spec()?, old).await?;
        warnings.extend(installation::fit_to_cluster(api, &mut wanted, old).await?);
        let spec = wanted.require_spec()?.clone();
        if matches!(self.kueue, Ok(Presence::Known)) {
            warnings.extend(missing_queue(&edit.name, &spec, self.now).map(|it| it.to_string()));
        }

        let mut snapshot = ClusterSnapshot {
            daemon_sets: self.daemon_sets,
            webhook: self.webhook,
            controller: self.has_controller,
            ..ClusterSnapshot::new(&self.nodes, &inventory)
        };
        room::complete_snapshot(api, &mut snapshot, old, &wanted).await;
        let mut assessment = snapshot.assess(&wanted, &spec);
        if !assessment.conflicts.is_empty() || !assessment.refusals.is_empty() {
            return Err(objections(assessment, edit, &request));
        }

        if request.amount.is_some() || edit.times.is_earliest() {
            warnings.extend(snapshot.work_in_the_way(&edit.name, &spec, &gained));
        }
        warnings.extend(spec.remarks_on_series(&edit.name, &edit.times, old, self.now));
        assessment.warnings.append(&mut warnings);
        let sample: Vec<_> =
            room::pods_of(api, &assessment.room_sample()).await.into_values().collect();
        assessment.weigh_room(&sample, &spec, &snapshot.namespaces);
        Ok(Plan { stored, wanted, spec, chosen, assessment, nodes: self.nodes, now: self.now })
    }
}

async fn check_new_queue(
    api: &Api,
    kueue: &Result<Presence, Error>,
    spec: &Spec,
    old: Option<&Spec>,
) -> Result<(), Refusal> {
    let has_had_one = old.is_some_and(|old| old.queue.is_some());
    let Some(queue) = spec.queue.as_ref().filter(|_| !has_had_one) else { return Ok(()) };
    if let Some(lack) = kueue.clone()?.lack() {
        return Err(Refusal::NoKueue(lack));
    }
    let Some(topology) = &queue.topology else { return Ok(()) };
    // Where it cannot be read, the condition QueueReady tells.
    match api.get::<Named>(&Kind::TOPOLOGY.named(topology)).await {
        Ok(None) => Err(Refusal::NoTopology(topology.clone())),
        Ok(Some(_)) | Err(_) => Ok(()),
    }
}

/// The nodes that make up `amount`, least disruptive first.
async fn choose(
    api: &Api,
    edit: &Edit,
    request: &Request<'_>,
    amount: Amount,
) -> Result<Vec<Ranked>, Refusal> {
    let shortlist = request.shortlist(amount);
    let target = Target {
        reservations: request.inventory.reservations.clone(),
        // As it will be, so that pods that it admits or protects count as such.
        reservation: Some(request.draft.clone()),
        ..Target::default()
    };
    let nodes = request.inventory.nodes.iter().copied().cloned().collect();
    let target = target.split(nodes, &shortlist.eligible.keys().cloned().collect());
    let holds_now = request.spec.in_force(request.inventory.now);
    let freshness = if holds_now { Freshness::Recent } else { Freshness::Hint };
    let inquiry = Inquiry { freshness, ..Inquiry::at(Depth::Loss) };
    let report = inquiry.run(&Source::Live(api.clone()), &target).await;
    if !report.incomplete.is_empty() {
        return Err(Refusal::CannotChoose { amount, unread: report.incomplete });
    }
    let ranked = rank(&target.nodes, &report, &edit.sort_by);
    request.pick(amount, shortlist, ranked).map_err(|shortage| Refusal::NoRoom {
        shortage: shortage.into(),
        alternatives: alternatives(edit, request),
    })
}

fn objections(assessment: Assessment, edit: &Edit, request: &Request) -> Refusal {
    let Assessment { conflicts, refusals: concerns, .. } = assessment;
    let is_about_nodes =
        !conflicts.is_empty() || concerns.iter().any(|concern| concern.risk.is_none());
    let alternatives = if is_about_nodes { alternatives(edit, request) } else { None };
    Refusal::Objections(Objections { conflicts, concerns, alternatives }.into())
}

/// One that has begun cannot be given another start.
fn alternatives(edit: &Edit, request: &Request) -> Option<Alternatives> {
    let inventory = request.inventory;
    let old = inventory.reservations.get(&edit.name).and_then(Reservation::readable);
    if old.is_some_and(|old| old.is_open(inventory.now)) {
        return None;
    }
    request.alternatives(if edit.times.move_to.is_some() { "--move-to" } else { "--start" })
}

impl Plan {
    pub fn changes_nothing(&self) -> bool {
        let is_as_wanted =
            |it: &Reservation| it.spec == self.wanted.spec && it.members == self.wanted.members;
        self.stored.as_ref().is_some_and(is_as_wanted)
    }

    /// Of two admins who dedicate the same node at once, at least one sees the other's object
    /// afterwards, and takes its own back.
    pub async fn store(&self, api: &Api) -> Result<Stored, StoreError> {
        let before = self.stored.as_ref();
        let written = store::write(api, before, &self.wanted, false).await;
        let Some(written) = written.map_err(StoreError::Writing)? else {
            return Ok(Stored::Overtaken);
        };
        if self.spec.mode == Mode::Closed {
            return Ok(Stored::Stands(written.into()));
        }
        let reservations = api.reservations().await.map_err(StoreError::Checking)?;
        // The controller may already have given it other members in place of ones that clashed.
        let current = reservations.get(written.name()).filter(|it| it.is_unedited_since(&written));
        let current = current.unwrap_or(&written);
        let inventory = Inventory::new(&self.nodes, &reservations, api.second());
        if conflicts(current, before, &inventory).is_empty() {
            return Ok(Stored::Stands(current.clone().into()));
        }
        store::take_back(api, &written, before).await.map_err(StoreError::TakingBack)?;
        Ok(Stored::TakenBack)
    }
}
