//! `wait`.

use super::{Misuse, verify::probe_pod};
use crate::{
    args::{self, Connection, DataOutput, NodeNames, Route, gpu},
    command::Exit,
    render::{
        self,
        handover::{Awaited, Waited},
        terminal::{self, Board},
    },
};
use anyhow::{Context, Result, ensure};
use reserve_cluster::{
    Api,
    observe::{Occupancy, Source},
    store,
};
use reserve_model::{
    allocate::Target,
    gpu::Verdict,
    hold::{Member, NodeState},
    status::{After, next_command},
    text,
};
use std::{
    collections::{BTreeMap, BTreeSet, HashSet},
    time::Duration,
};

/// No event tells when a process ends, so a node that is not clear is probed again, ever less often.
const FIRST_REPROBE: Duration = Duration::from_secs(2);
const LAST_REPROBE: Duration = Duration::from_secs(60);

#[derive(clap::Args)]
pub struct Args {
    /// The reservation
    name: String,
    #[command(flatten)]
    nodes: NodeNames,
    /// empty: no pod blocks the node. clear: `verify` finds its GPUs unused
    #[arg(long = "for", value_name = "GOAL", default_value = "empty")]
    goal: Goal,
    /// Stop at the first node that gets there, not counting those handed over
    #[arg(long)]
    any: bool,
    /// How long to wait; 0 for ever
    #[arg(long, value_name = "DURATION", default_value = "0")]
    timeout: String,
    #[command(flatten)]
    output: DataOutput,
    #[command(flatten)]
    route: Route,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Goal {
    Empty,
    Clear,
}

struct Waiting<'a> {
    args: &'a Args,
    goal: &'static str,
    /// By node, what is in the way; `None` once nothing is.
    nodes: BTreeMap<String, Option<String>>,
    /// Nodes that are not in the cluster, and so can never get there.
    missing: Vec<String>,
    /// Nodes that were handed over, and so may be switched off or deleted.
    signed_off: HashSet<String>,
    board: Board,
}

pub async fn run(args: Args, connection: &Connection) -> Result<Exit> {
    if args.goal == Goal::Empty && args.route.is_given() {
        let why = "the flags of the GPU check need --for clear: --for empty looks only at pods";
        anyhow::bail!(Misuse { verb: "wait", why });
    }
    let (limit, choice) = (args::timeout(&args.timeout)?, args.nodes.choice()?);
    let api = connection.connect().await?;
    let source = Source::Live(api.clone());
    let resolve = async || source.target(Some(&args.name), choice.as_ref()).await;
    let goal = if args.goal == Goal::Empty { "empty" } else { "clear" };
    let mut waiting = Waiting {
        args: &args,
        goal,
        nodes: BTreeMap::new(),
        missing: Vec::new(),
        signed_off: HashSet::new(),
        board: Board::default(),
    };
    let mut target = resolve().await?;
    let finished = tokio::time::timeout(limit, async {
        loop {
            let over = tokio::select! {
                over = waiting.until_over(&api, &target) => over.map(|()| true)?,
                () = store::edited(&api, target.named()?.0) => false,
            };
            probe_pod::remove_all().await;
            // A selector gains nodes with no edit.
            let before = std::mem::replace(
                &mut target,
                resolve().await.context("the wait is over, unfinished")?,
            );
            let known: HashSet<_> = before.nodes.iter().map(|node| &node.meta.uid).collect();
            if over && (args.any || target.nodes.iter().all(|node| known.contains(&node.meta.uid)))
            {
                return anyhow::Ok(());
            }
            terminal::note(&format!(
                "Reservation {} has changed: waiting for it as it is now.",
                args.name
            ));
        }
    })
    .await;
    probe_pod::remove_all().await;
    let Waiting { nodes, missing, .. } = waiting;
    let timed_out = finished.ok().transpose()?.is_none();

    let (reservation, _) = target.named()?;
    let present = nodes.into_iter().map(|(name, still)| Awaited {
        name,
        reached: still.is_none(),
        detail: still.unwrap_or_default(),
    });
    let absent = missing.iter().map(|name| Awaited {
        name: name.clone(),
        reached: false,
        detail: "not in the cluster".into(),
    });
    let nodes: Vec<_> = present.chain(absent).collect();
    let reached = nodes.iter().any(|node| node.reached);
    let next =
        next_command(reservation.name(), Some(reservation), After::Counting { blocked: false });
    let next = next.filter(|_| reached).map(|command| connection.aimed(args.route.add_to(command)));
    render::emit(
        args.output.format,
        &Waited { reservation: reservation.name().into(), r#for: goal, timed_out, nodes, next },
    )?;
    Ok(Exit::of(timed_out, !(missing.is_empty() || (args.any && reached))))
}

impl Waiting<'_> {
    async fn until_over(&mut self, api: &Api, target: &Target) -> Result<()> {
        let those = |test: fn(&Member) -> bool| {
            target.members.iter().filter(move |it| test(it)).map(|it| it.name.clone())
        };
        self.missing = those(|member| member.state == NodeState::Missing).collect();
        self.signed_off = those(|member| member.handover.is_some()).collect();
        let awaited = (target.nodes.iter().map(|node| node.name()))
            .filter(|node| !self.args.any || !self.signed_off.contains(*node));
        self.nodes = awaited.map(|node| (node.into(), Some("not seen yet".into()))).collect();
        self.board = Board::default();
        let name = &self.args.name;
        ensure!(
            !self.args.any || !self.nodes.is_empty() || !self.missing.is_empty(),
            "no node is left to wait for: see `kubectl reserve status {name}`"
        );
        let open = text::some(target.open_members(), 5);
        if !open.is_empty() {
            let (spec, now) = (target.named()?.1, api.now());
            let hold =
                spec.window(now).and_then(|window| window.hold_from).filter(|from| *from > now);
            let until =
                hold.map(|from| format!(" until {}", spec.moment(from))).unwrap_or_default();
            terminal::warn(&format!(
                "New pods can still come to {open}{until}: see `kubectl reserve status {name}`."
            ));
        }
        let mut occupancy = Occupancy::watch(api, target).await?;
        match self.args.goal {
            Goal::Empty => self.until_empty(api, &mut occupancy).await,
            Goal::Clear => self.until_clear(api, &mut occupancy).await,
        }
    }

    fn is_over(&self) -> bool {
        self.nodes.values().all(Option::is_none)
            || (self.args.any && self.nodes.values().any(Option::is_none))
    }

    fn set(&mut self, node: &str, still: Option<String>) -> Result<()> {
        let Some(state) = self.nodes.get_mut(node).filter(|state| **state != still) else {
            return Ok(());
        };
        match &still {
            Some(still) => self.board.set(node, still),
            None if self.args.output.format.is_data() => self.board.set(node, self.goal),
            None => {
                self.board.remove(node);
                terminal::print(&format!("node/{node} is {}\n", self.goal))?;
            }
        }
        *state = still;
        Ok(())
    }

    /// The nodes of `names` that are still there. A deleted node loses its pods too, and that is not "empty".
    async fn existing(
        &mut self,
        api: &Api,
        names: Vec<String>,
    ) -> Result<Vec<reserve_model::k8s::Node>> {
        let mut nodes = loop {
            match api.nodes_named(&names).await {
                Err(error) if error.is_transient() => {
                    self.board.set("cluster", "out of reach; still waiting")
                }
                nodes => break nodes?,
            }
            tokio::time::sleep(FIRST_REPROBE).await;
        };
        nodes.retain(|node| node.status.conditions.ready || !self.signed_off.contains(node.name()));
        for name in names.into_iter().filter(|name| !nodes.iter().any(|node| node.name() == name)) {
            self.board.remove(&name);
            if self.nodes.remove(&name).is_some() && !self.signed_off.contains(&name) {
                self.missing.push(name);
            }
        }
        Ok(nodes)
    }

    async fn until_empty(&mut self, api: &Api, occupancy: &mut Occupancy) -> Result<()> {
        while !self.is_over() || (!self.nodes.is_empty() && occupancy.nodes().is_none()) {
            occupancy.changed().await?;
            match &occupancy.trouble {
                Some(_) => self.board.set("cluster", "out of reach; still waiting"),
                None => self.board.remove("cluster"),
            }
            let mut emptied = Vec::new();
            for (node, pods) in occupancy.nodes().into_iter().flatten() {
                if !pods.is_empty() {
                    let paths: BTreeSet<_> = pods.values().map(|pod| pod.path()).collect();
                    let count = text::count(pods.len(), "blocking pod");
                    self.set(node, Some(format!("{count}: {}", text::some(paths, 1))))?;
                } else if self.nodes.get(node).is_some_and(Option::is_some) {
                    emptied.push(node.to_string());
                }
            }
            for node in self.existing(api, emptied).await? {
                self.set(node.name(), None)?;
            }
        }
        Ok(())
    }

    async fn until_clear(&mut self, api: &Api, occupancy: &mut Occupancy) -> Result<()> {
        let (mut pause, mut confirming, mut occupants) = (FIRST_REPROBE, false, Vec::new());
        loop {
            let due = self.nodes.iter().filter(|(_, still)| confirming || still.is_some());
            let due: Vec<_> = due.map(|(name, _)| name.clone()).collect();
            let covers_all = due.len() == self.nodes.len();
            let nodes = self.existing(api, due).await?;
            for verdict in self.args.route.verify(api, &nodes, gpu::TIMEOUT, true).await? {
                let word = if verdict.verdict == Verdict::Busy { "busy" } else { "unknown" };
                self.set(
                    &verdict.name,
                    (verdict.verdict != Verdict::Clear)
                        .then(|| format!("{word}: {}", text::some(&verdict.reasons, 1))),
                )?;
            }
            // A node that was clear an hour ago may not be now, so the last round takes them all.
            confirming = self.is_over();
            if confirming && (covers_all || self.args.any) {
                return Ok(());
            }
            if !confirming {
                let soonest = tokio::time::Instant::now() + FIRST_REPROBE;
                while let Ok(changed) = tokio::time::timeout_at(soonest, occupancy.changed()).await
                {
                    changed?;
                }
                // Compared, since our own probe pods come and go and must not count as news.
                let now: Vec<_> = occupancy.pods().map(|(_, pod)| pod.uid.clone()).collect();
                if std::mem::replace(&mut occupants, now) != occupants {
                    pause = FIRST_REPROBE;
                }
                pause = match tokio::time::timeout(pause - FIRST_REPROBE, occupancy.changed()).await
                {
                    Ok(changed) => changed.map(|()| FIRST_REPROBE)?,
                    Err(_) => (pause * 2).min(LAST_REPROBE),
                };
            }
        }
    }
}
