//! What an admin asks for. The doc comments here are what `kubectl explain nres` prints.

use super::{Length, NodeSet, Queue, Repeat, Rule, Status, StoredDrain, check_namespaces, schema};
use crate::{
    Invalid, invalid,
    k8s::{Namespaces, Node, Pod, Taint},
    text,
};
use jiff::Timestamp;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::str::FromStr;
use strum::{Display, VariantArray};

/// Which nodes are reserved, for whom, and when.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema, CustomResource)]
#[kube(
    group = "nodereserve.dev",
    version = "v1",
    kind = "NodeReservation",
    shortname = "nres",
    status = "Status"
)]
#[kube(
    doc = "A NodeReservation keeps a set of nodes for some pods (Dedicated) or for none (Closed). \
    It removes no pod unless it has a drain. Make one with `kubectl reserve taint` or `kubectl reserve cordon`, \
    and follow it with `kubectl reserve status`."
)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[schemars(transform = schema::spec)]
pub struct Spec {
    /// Dedicated: only admitted pods are scheduled on the nodes. Closed: no new pod is. It cannot be changed.
    pub mode: Mode,
    /// The nodes: a fixed list of names, a selector that follows a pool as it grows, or an amount of what it selects.
    pub nodes: NodeSet,
    /// Dedicated only. The taints that keep other pods off; by default nodereserve.dev/reserved=NAME:NoSchedule.
    /// A taint that a node already has is adopted, and stays after release.
    #[serde(default, skip_serializing_if = "Vec::is_empty", deserialize_with = "plain_taints")]
    #[schemars(schema_with = "schema::taints")]
    pub taints: Vec<Taint>,
    /// Dedicated only, and required there. Who may use the nodes. The first rule that matches a pod wins.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(min = 1, max = 16))]
    pub admit: Vec<Rule>,
    /// Dedicated only. Who may borrow the nodes while they are idle, with pods that the scheduler can always displace.
    /// The same matchers as admit, without placement.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(min = 1, max = 16))]
    pub lend: Vec<Rule>,
    /// Closed only. Cordon (the default), or Taint, which uses nodereserve.dev/closed:NoSchedule. A cordon lets
    /// DaemonSets restart; a taint does not stall OpenShift's node updates.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub close_with: Option<CloseWith>,
    /// What happens to a pod that is not admitted and tolerates the taint by key and value. Deny (the default)
    /// refuses it. Steer sends it to other nodes. Warn lets every stranger through with a warning.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stranger_policy: Option<StrangerPolicy>,
    /// Pods that `kubectl reserve drain` leaves alone. The same matchers as admit, without placement.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(min = 1, max = 16))]
    pub protect: Vec<Rule>,
    /// When the nodes are taken; at once if left out. Needs the controller, or `kubectl reserve sync` at that time.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) start_time: Option<Timestamp>,
    /// When the nodes are given back; never if left out. Needs the controller, as startTime does.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) end_time: Option<Timestamp>,
    /// How long before each start the nodes are held, and those on them told to leave, such as 2h.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) lead_time: Option<Length>,
    /// For this long before each hold, such as 3d, the nodes have a PreferNoSchedule taint, so that new work goes there last.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) avoid_time: Option<Length>,
    /// Dedicated only. A window is given up if, this long after its start and after its last stranger has gone,
    /// no admitted pod has run on its nodes or waited for them. `kubectl reserve taint --resume` takes it back.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub no_show_time: Option<Length>,
    /// Makes it a series of windows, which startTime and endTime then bound. Not with emptyBy or drain.at.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) repeat: Option<Repeat>,
    /// Dedicated only. Gives it a queue of its own in Kueue: a LocalQueue of its name in each admitted namespace.
    /// Jobs that are sent there wait until a window opens. It needs nodes by name or by amount.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub queue: Option<Queue>,
    /// What the controller evicts, and when. Without it, the controller removes nothing.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub drain: Option<StoredDrain>,
    /// The date by which people are asked to leave. It is shown and announced, and evicts nothing.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) empty_by: Option<Timestamp>,
    /// Who is charged in the ledger, from now on. By default the namespace of the first admit rule, if it
    /// names just one, and otherwise the reservation's name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 63))]
    pub account: Option<String>,
    /// Why. Shown in denials and notices.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 1024))]
    pub reason: Option<String>,
    /// Whom to ask. Shown in denials and notices.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 256))]
    pub contact: Option<String>,
    /// Risks that someone has agreed to. Without ControlPlane, control-plane nodes are skipped.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 16), extend("x-kubernetes-list-type" = "set"))]
    pub accepted_risks: Vec<Risk>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Mode {
    #[default]
    Dedicated,
    Closed,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum CloseWith {
    Cordon,
    Taint,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum StrangerPolicy {
    #[default]
    Deny,
    Steer,
    Warn,
}

#[derive(
    Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema, Display, VariantArray,
)]
pub enum Risk {
    ControlPlane,
    LastNode,
    StrandsDaemonSet,
    NoController,
    Reopens,
}

/// A spec's taints deny unknown fields, unlike a node's.
fn plain_taints<'de, D: serde::Deserializer<'de>>(from: D) -> Result<Vec<Taint>, D::Error> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Plain {
        key: String,
        #[serde(default)]
        value: String,
        effect: String,
    }
    let taint = |Plain { key, value, effect }| Taint { key, value, effect, time_added: None };
    Ok(Vec::deserialize(from)?.into_iter().map(taint).collect())
}

impl Spec {
    pub fn new(mode: Mode, nodes: NodeSet) -> Self {
        Self { mode, nodes, ..Self::default() }
    }

    pub fn policy(&self) -> StrangerPolicy {
        self.stranger_policy.unwrap_or_default()
    }

    pub fn whom_to_ask(&self) -> &str {
        self.contact.as_deref().unwrap_or("ask your cluster's administrators")
    }

    /// Who is charged for the reservation called `name`.
    pub fn account<'a>(&'a self, name: &'a str) -> &'a str {
        let sole_namespace = self.admit.first().and_then(Rule::sole_namespace);
        self.account.as_deref().or(sole_namespace).unwrap_or(name)
    }

    /// For a tenant who has been kept off: for how long, and whom to ask.
    pub fn until_and_whom(&self, now: Timestamp) -> String {
        let contact = self.contact.as_deref().unwrap_or("your cluster's administrators");
        let Some(window) = self.window(now) else {
            return format!("It has ended. Contact: {contact}");
        };
        let from = match window.hold_from {
            Some(from) if from > now => format!(" from {}", self.moment(from)),
            _ => String::new(),
        };
        let until = window.end.map_or("it is released".into(), |end| self.moment(end));
        let again = if self.repeat.is_some() { ", and repeats" } else { "" };
        format!("It holds its nodes{from} until {until}{again}. Contact: {contact}")
    }

    /// Whether it leaves a node alone even though it selects it.
    pub fn spares(&self, node: &Node) -> bool {
        node.is_control_plane() && !self.accepted_risks.contains(&Risk::ControlPlane)
    }

    /// Whether it promises its holder a number of nodes or GPUs. One that follows a selector does not,
    /// since it gets however many nodes match.
    pub fn is_a_promise(&self) -> bool {
        self.mode == Mode::Dedicated && self.nodes.is_by_name()
    }

    pub fn cordons(&self) -> bool {
        self.mode == Mode::Closed && self.close_with != Some(CloseWith::Taint)
    }

    /// What a pod must tolerate to be scheduled on its nodes, when nothing is in conflict.
    pub fn barrier(&self, name: &str) -> Vec<Taint> {
        match self.mode {
            Mode::Closed if self.cordons() => vec![Taint::cordon()],
            Mode::Closed => vec![Taint::closed()],
            Mode::Dedicated if self.taints.is_empty() => vec![Taint::reserved(name)],
            Mode::Dedicated => self.taints.clone(),
        }
    }

    /// The rules by which a pod gets its tolerations.
    pub fn ways_in(&self) -> impl Iterator<Item = &Rule> {
        self.admit.iter().chain(&self.lend)
    }

    /// The first rule that admits `pod`, with its index.
    pub fn admits(&self, pod: &Pod, namespaces: &Namespaces) -> Option<(usize, &Rule)> {
        self.admit.iter().enumerate().find(|(_, rule)| rule.miss(pod, namespaces).is_none())
    }

    /// Whether its stored drain puts Kueue's jobs back in their queues.
    pub fn requeues_jobs(&self) -> bool {
        self.drain.as_ref().is_some_and(|drain| drain.requeue_jobs)
    }

    /// Whether it asks for something that only a controller with `--kueue` does.
    pub fn needs_kueue(&self) -> bool {
        self.queue.is_some() || self.requeues_jobs()
    }

    /// The oldest schema revision that has all its fields.
    pub fn revision(&self) -> u32 {
        let has_newer_series = self.repeat.as_ref().is_some_and(Repeat::needs_revision_3);
        let has_newer_times = self.avoid_time.is_some() || self.no_show_time.is_some();
        let has_newer_booking = has_newer_times || !self.nodes.same().is_empty();
        if has_newer_booking || has_newer_series || self.account.is_some() || self.needs_kueue() {
            return 3;
        }
        let is_booking = self.repeat.is_some() || self.nodes.amount().is_some();
        if self.is_timed() || !self.lend.is_empty() || is_booking {
            return 2;
        }
        1
    }

    /// Checks again those of the CRD's rules that safety rests on, since an object may have been
    /// stored under an older CRD that lacked them.
    pub fn check(&self) -> Result<(), Invalid> {
        self.nodes.check()?;
        self.check_fields_of_mode()?;
        self.check_rules()?;
        self.check_taints()?;
        if let Some(drain) = &self.drain {
            check_namespaces(&drain.namespaces)?;
        }
        self.check_account()?;
        self.check_times()
    }

    fn check_fields_of_mode(&self) -> Result<(), Invalid> {
        let is_closed = self.mode == Mode::Closed;
        if is_closed && self.nodes.amount().is_some() {
            invalid!(
                "count and gpus are for a Dedicated reservation, \
                 since a closed node that leaves must not be replaced"
            );
        }
        let admit_suits_mode = match self.mode {
            Mode::Dedicated => !self.admit.is_empty(),
            Mode::Closed => self.admit.is_empty(),
        };
        if !admit_suits_mode {
            invalid!(
                "admit is required for a Dedicated reservation, and not allowed for a Closed one"
            );
        }
        if self.no_show_time.is_some_and(|length| is_closed || length.0.is_zero()) {
            invalid!("noShowTime is for a Dedicated reservation, and must be longer than 0s");
        }
        if is_closed && !self.lend.is_empty() {
            invalid!("lend is for a Dedicated reservation");
        }
        Ok(())
    }

    fn check_account(&self) -> Result<(), Invalid> {
        let Some(account) = &self.account else { return Ok(()) };
        if account.chars().count() > 63 {
            invalid!("an account's name has at most 63 characters: shorten it");
        }
        Ok(())
    }

    fn check_rules(&self) -> Result<(), Invalid> {
        for rule in self.ways_in() {
            if rule.namespaces.is_empty() && rule.namespace_selector.is_none() {
                invalid!(
                    "each admit or lend rule needs namespaces or a namespaceSelector, \
                     since anyone can set a pod label"
                );
            }
        }
        self.ways_in().chain(&self.protect).try_for_each(Rule::check)
    }

    fn check_taints(&self) -> Result<(), Invalid> {
        for (index, taint) in self.taints.iter().enumerate() {
            taint.check()?;
            if self.taints[..index].iter().any(|earlier| earlier.same_slot(taint)) {
                invalid!(
                    "the taint key {} is given twice, and a node can have it only once: drop one",
                    taint.key
                );
            }
        }
        Ok(())
    }
}

impl FromStr for Risk {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        text::one_of("unknown risk", text)
    }
}
