//! Merges the flags of `taint` or `cordon` into the stored spec. What is left out keeps its value.

use crate::{
    Invalid,
    allocate::{Choice, SortKey, Wish},
    hold::record::{Mark, Record},
    invalid,
    k8s::{Lifetime, Node, Selector, Taint, is_accelerator},
    reservation::{
        Amount, CloseWith, Mode, NodeSet, Placement, Reservations, Risk, Rule, Spec,
        StrangerPolicy, Times, When, Workload, glob_matches,
    },
    text,
};
use jiff::Timestamp;
use serde_json::{Value, json};
use std::collections::HashMap;

/// The flags of one command.
#[derive(Debug, Clone, Default)]
pub struct Edit {
    pub name: String,
    /// `None` dedicates the nodes.
    pub close_with: Option<CloseWith>,
    pub nodes: Option<Choice>,
    pub amount: Option<Amount>,
    /// Whether to store the selector and the amount, so that the controller keeps it up.
    pub replace_failed: bool,
    /// `--start earliest`.
    pub earliest: bool,
    pub sort_by: Vec<SortKey>,
    pub taints: Vec<Taint>,
    pub namespaces: Vec<String>,
    pub added_namespaces: Vec<String>,
    pub removed_namespaces: Vec<String>,
    /// Namespaces of pods that follow admitted ones to their node. An empty list takes them all back.
    pub helpers: Option<Vec<String>>,
    /// Namespaces that may borrow. An empty list ends it.
    pub lend: Option<Vec<String>>,
    pub workloads: Vec<Workload>,
    pub pod_selector: Option<Selector>,
    pub service_accounts: Vec<String>,
    pub placement: Option<Placement>,
    pub strangers: Option<StrangerPolicy>,
    pub protect: Vec<Rule>,
    pub times: Times,
    pub reason: Option<String>,
    pub contact: Option<String>,
    pub accepted_risks: Vec<Risk>,
}

/// Replaces a list if one was given, without repeats.
fn replace<T: Clone + PartialEq>(list: &mut Vec<T>, given: &[T]) {
    if !given.is_empty() {
        list.clear();
    }
    for item in given {
        list.extend((!list.contains(item)).then(|| item.clone()));
    }
}

impl Edit {
    /// Everything but the nodes. `stored` is the spec and creation time of an existing reservation.
    pub fn merge(
        &self,
        stored: Option<(&Spec, Option<Timestamp>)>,
        now: Timestamp,
    ) -> Result<Spec, Invalid> {
        let name = &self.name;
        let mode = if self.close_with.is_some() { Mode::Closed } else { Mode::Dedicated };
        let mut spec =
            stored.map_or_else(|| Spec::new(mode, NodeSet::default()), |(spec, _)| spec.clone());
        if spec.mode != mode {
            let verb = match spec.mode {
                Mode::Dedicated => format!("taint {name}"),
                Mode::Closed if spec.cordons() => format!("cordon {name}"),
                Mode::Closed => format!("taint {name} --close"),
            };
            invalid!(
                "reservation {name} is {:?}, and a mode cannot change: edit it with `kubectl reserve {verb}`, release it, or use another name",
                spec.mode
            );
        }
        if self
            .close_with
            .is_some_and(|with| (with == CloseWith::Cordon) != spec.cordons() || stored.is_none())
        {
            spec.close_with = self.close_with;
        }
        if mode == Mode::Dedicated {
            self.merge_rule(&mut spec)?;
        }
        if let Some(namespaces) = &self.lend {
            let mut rule = Rule::default();
            replace(&mut rule.namespaces, namespaces);
            spec.lend = Vec::from_iter((!namespaces.is_empty()).then_some(rule));
        }
        replace(&mut spec.taints, &self.taints);
        replace(&mut spec.protect, &self.protect);
        spec.stranger_policy = self.strangers.or(spec.stranger_policy);
        for (field, given) in [(&mut spec.reason, &self.reason), (&mut spec.contact, &self.contact)]
        {
            *field = given.clone().or(field.take()).filter(|text| !text.is_empty());
        }
        for risk in &self.accepted_risks {
            if !spec.accepted_risks.contains(risk) {
                spec.accepted_risks.push(*risk);
            }
        }

        spec.reschedule(name, &self.times, stored, now).map(|()| spec)
    }

    fn merge_rule(&self, spec: &mut Spec) -> Result<(), Invalid> {
        let mut rule = spec.admit.first().cloned().unwrap_or_default();
        replace(&mut rule.namespaces, &self.namespaces);
        self.amend_namespaces(&mut rule)?;
        replace(&mut rule.workloads, &self.workloads);
        replace(&mut rule.service_account_names, &self.service_accounts);
        rule.pod_selector = self.pod_selector.clone().or(rule.pod_selector);
        rule.placement = self.placement.or(rule.placement);
        match &mut spec.admit[..] {
            [] if rule.namespaces.is_empty() => {
                invalid!(
                    "say whose pods may use the nodes: -n NAMESPACE, or -A for every namespace. To admit nobody, use --close"
                )
            }
            [] => spec
                .admit
                .push(Rule { placement: Some(rule.placement.unwrap_or_default()), ..rule }),
            [first, others @ ..] if others.iter().all(Rule::is_for_helpers) => *first = rule,
            [first, ..] if *first == rule => {}
            several => invalid!(
                "reservation {} has {} admit rules, and flags can edit only one: use `kubectl edit nres {0}`",
                self.name,
                several.len()
            ),
        }
        if let Some(added) = &self.helpers {
            let mut namespaces = spec
                .admit
                .extract_if(1.., |rule| rule.is_for_helpers())
                .flat_map(|rule| rule.namespaces)
                .collect::<Vec<_>>();
            let all = [namespaces.as_slice(), added].concat();
            replace(&mut namespaces, &all);
            spec.admit.extend((!added.is_empty()).then(|| Rule::for_helpers(namespaces)));
        }
        Ok(())
    }

    fn amend_namespaces(&self, rule: &mut Rule) -> Result<(), Invalid> {
        let (name, is_open) = (&self.name, rule.namespaces.is_empty());
        if is_open
            && rule.namespace_selector.is_some()
            && !(self.added_namespaces.is_empty() && self.removed_namespaces.is_empty())
        {
            invalid!(
                "reservation {name} admits namespaces by their labels: label the namespace, or use `kubectl edit nres {name}`"
            );
        }
        let all = [&rule.namespaces[..], &self.added_namespaces].concat();
        replace(&mut rule.namespaces, &all);
        for gone in &self.removed_namespaces {
            if !rule.namespaces.contains(gone) && !all.iter().any(|glob| glob_matches(glob, gone)) {
                invalid!(
                    "reservation {name} does not admit {}: it admits {}",
                    crate::quoted(gone),
                    text::some(&rule.namespaces, 10)
                );
            }
            rule.namespaces.retain(|kept| kept != gone);
            if let Some(glob) = rule.namespaces.iter().find(|glob| glob_matches(glob, gone)) {
                invalid!("{glob} would still admit {gone}: list the namespaces that stay with -n");
            }
            if rule.namespaces.is_empty() {
                invalid!(
                    "{gone} is the last namespace that {name} admits: add another, or release it"
                );
            }
        }
        Ok(())
    }

    /// The same flags, with `--start earliest` made a time. A booking that has its time keeps it.
    pub fn scheduled(
        &self,
        stored: Option<&Spec>,
        nodes: &[Node],
        reservations: &Reservations,
        now: Timestamp,
    ) -> Result<Self, Invalid> {
        let mut edit = self.clone();
        if !self.earliest || stored.is_some_and(|stored| !stored.has_ended(now)) {
            return Ok(edit);
        }
        let Some(length) = self.times.duration.filter(|_| self.times.every.is_none()) else {
            invalid!(
                "--start earliest looks for room for one window: add --duration, and leave out --every"
            );
        };
        edit.times.start = Some(When::At(now));
        let spec = edit.merge(stored.map(|stored| (stored, None)), now)?;
        let offered = &edit.offered(&spec, nodes)?;
        let wish = Wish {
            name: &self.name,
            spec: &spec,
            offered,
            amount: self.wanted(&spec),
            nodes,
            reservations,
            now,
        };
        let Some(start) = wish.earliest(now) else {
            let what = wish
                .amount
                .map_or("all of these nodes".into(), |amount| format!("enough nodes for {amount}"));
            invalid!(
                "at no time in the next 400 days are {what} free for {}: ask for less, or offer more nodes. `kubectl reserve calendar` shows what is booked",
                text::length(length)
            );
        };
        edit.times.start = Some(When::At(start));
        Ok(edit)
    }

    /// How much is to be chosen, if not all that is offered.
    pub fn wanted(&self, spec: &Spec) -> Option<Amount> {
        self.amount.or(spec.nodes.amount().filter(|_| self.nodes.is_some()))
    }

    /// How much of `amount` the nodes that `spec` has do not make up. One that has left keeps its place.
    pub fn lacking(&self, amount: Amount, spec: &Spec, nodes: &[Node]) -> Result<i64, Invalid> {
        let by_name: HashMap<_, _> = nodes.iter().map(|node| (node.name(), node)).collect();
        let (absent, names) = (Node::default(), spec.nodes.names());
        let members: Vec<_> =
            names.iter().map(|name| by_name.get(&**name).copied().unwrap_or(&absent)).collect();
        let lacking = amount.lacking(members.iter().copied());
        let is_spare = |node: &&Node| amount.of(node) > 0 && lacking + amount.of(node) <= 0;
        if members.iter().any(is_spare) && self.pool(spec)?.is_none() {
            let (has, flag) = (
                amount.count(amount.lacking([]) - lacking),
                if let Amount::Gpus(_) = amount { "--gpus" } else { "--count" },
            );
            invalid!(
                "it already has {has}, and {flag} never drops one: use `kubectl reserve release {} --nodes ...`",
                self.name
            );
        }
        Ok(lacking)
    }

    /// Where the members come from, if it is or becomes a reservation by amount.
    fn pool<'a>(&'a self, spec: &'a Spec) -> Result<Option<(&'a Selector, Amount)>, Invalid> {
        let stored = spec.nodes.pool();
        let selector = match &self.nodes {
            Some(Choice::Selector(selector)) => Some(selector),
            Some(Choice::Names(_)) => None,
            None => stored.map(|(selector, _)| selector),
        };
        match selector.zip(self.amount.or(spec.nodes.amount())) {
            _ if !self.replace_failed && stored.is_none() => Ok(None),
            None => invalid!(
                "--replace-failed takes its nodes from a pool: give -l SELECTOR, with --count or --gpus, and name no node"
            ),
            pool => Ok(pool),
        }
    }

    /// Whether the reservation is to follow its selector, rather than fix what it matches now.
    fn follows(&self) -> Option<&Selector> {
        match &self.nodes {
            Some(Choice::Selector(selector))
                if self.close_with.is_none() && self.amount.is_none() =>
            {
                Some(selector)
            }
            _ => None,
        }
    }

    /// The nodes that the flags offer. With `--count`, the caller picks among them.
    pub fn offered<'a>(&self, spec: &Spec, nodes: &'a [Node]) -> Result<Vec<&'a Node>, Invalid> {
        let is_new = spec.nodes == NodeSet::default();
        if let Some((selector, _)) = self.pool(spec)?.filter(|_| spec.nodes.is_by_name()) {
            return Choice::Selector(selector.clone())
                .resolve(nodes, &[])
                .map(|all| if self.wanted(spec).is_some() { all } else { Vec::new() });
        }
        match (&self.nodes, spec.nodes.followed()) {
            (None, _) if is_new => {
                invalid!("say which nodes: --nodes a,b, --nodes-from FILE or -l SELECTOR")
            }
            (_, Some(selector))
                if self.follows().is_none() && (self.nodes.is_some() || self.amount.is_some()) =>
            {
                invalid!(
                    "reservation {} follows {selector}, so nodes cannot be added by name: label them, or release it first",
                    self.name
                )
            }
            (None, _) => Ok(Vec::new()),
            // A pool at zero. The taint must be known, since no node can show it.
            (Some(choice), stored)
                if self.follows().is_some()
                    && (!spec.taints.is_empty() || stored == self.follows()) =>
            {
                choice.resolve(nodes, &[])
            }
            (Some(choice), _) => {
                choice.require(nodes, spec.nodes.names()).map_err(|why| match self.follows() {
                    Some(_) => Invalid(format!(
                        "{why}. For a pool at zero nodes, give its taint with --taint"
                    )),
                    None => why,
                })
            }
        }
    }

    /// Puts the chosen nodes into `spec`, and settles the defaults that depend on them.
    pub fn complete(
        &self,
        mut spec: Spec,
        chosen: &[&Node],
        nodes: &[Node],
    ) -> Result<Spec, Invalid> {
        let is_new = spec.nodes == NodeSet::default();
        if let Some((selector, amount)) = self.pool(&spec)? {
            spec.nodes = NodeSet::by_amount(selector, amount, spec.nodes.names().to_vec());
        }
        match self
            .follows()
            .filter(|_| spec.nodes.names().is_empty() && spec.nodes.amount().is_none())
        {
            Some(selector) => {
                let followed = NodeSet::following(selector);
                let dropped =
                    nodes.iter().filter(|it| spec.nodes.selects(it) && !followed.selects(it));
                if let Some(dropped) = text::listed(dropped.map(Node::name), 5) {
                    invalid!(
                        "the new selector would drop {dropped}, and only `release` shrinks: release {} first, or use `kubectl edit nres {0}`",
                        self.name
                    );
                }
                spec.nodes = followed;
            }
            None => spec.nodes.add(chosen)?,
        }
        if is_new && spec.mode == Mode::Dedicated {
            // A replacement would not have a taint that only these members have.
            if spec.taints.is_empty() && spec.nodes.amount().is_none() {
                spec.taints.extend(adoptable(chosen, nodes, self.follows().is_some()));
            }
            // Pods that already tolerate it are someone's working set-up, and denying them would stop it.
            let in_use =
                spec.taints.iter().any(|taint| nodes.iter().any(|node| node.has_taint(taint)));
            spec.stranger_policy = spec
                .stranger_policy
                .or((in_use || chosen.is_empty()).then_some(StrangerPolicy::Steer));
        }
        if is_new {
            spec.stranger_policy.get_or_insert_default();
        }
        spec.check().map(|()| spec)
    }
}

/// A lasting NoSchedule taint that all the chosen nodes carry, and no others.
fn adoptable(chosen: &[&Node], nodes: &[Node], is_pool: bool) -> Option<Taint> {
    // One that is on every working node of a pool of several is the pool's, whatever it is called.
    let at_work = |node: &&Node| !node.spec.unschedulable && node.departure().is_none();
    let whole_pool = is_pool && chosen.len() > 1 && chosen.iter().all(at_work);
    let at_most = if whole_pool { Lifetime::Doubtful } else { Lifetime::Lasting };
    // The platform's own say what a node is, and its pods may be anyone's.
    let lasts = |taint: &Taint| {
        !taint.has_our_key()
            && !taint.key.contains("kubernetes.io/")
            && chosen.iter().any(|node| node.lifetime(taint) <= at_most)
    };
    let added_by_us = |taint: &Taint| {
        chosen
            .iter()
            .any(|node| Record::of(node).is_ok_and(|record| record.added.has(Mark::Taint(taint))))
    };
    let taints = chosen.first()?.spec.taints.iter();
    let candidates = taints.map(|it| Taint { time_added: None, ..it.clone() }).filter(|taint| {
        taint.check().is_ok()
            && lasts(taint)
            && !added_by_us(taint)
            && chosen.iter().all(|node| node.has_taint(taint))
            && nodes.iter().filter(|node| node.has_taint(taint)).count() == chosen.len()
    });
    // Every GPU pod may be given a toleration of its resource's name, so any other taint serves better.
    candidates.min_by_key(|taint| is_accelerator(&taint.key))
}

/// What differs between two specs, one line a field.
pub fn changed_fields(old: &Spec, new: &Spec) -> Vec<String> {
    let added: Vec<_> =
        new.nodes.names().iter().filter(|name| !old.nodes.names().contains(name)).collect();
    let mut lines = Vec::from_iter(text::listed(added, 10).map(|it| format!("nodes: adds {it}")));
    let readable = |spec: &Spec| {
        let mut fields = json!(spec);
        let placed = spec
            .admit
            .iter()
            .map(|rule| format!("{rule} ({:?})", rule.placement.unwrap_or_default()));
        let pool = spec.nodes.pool().map(|(selector, amount)| format!("{amount} of {selector}"));
        fields["nodes"] = json!(pool.or(spec.nodes.followed().map(Selector::to_string)));
        fields["repeat"] = json!(spec.repeat().map(ToString::to_string));
        fields["drain"] = json!(spec.drain.as_ref().map(|drain| json!(drain).to_string()));
        fields["taints"] = text::join(&spec.taints, ", ").into();
        fields["admit"] = text::join(placed, "; ").into();
        fields["lend"] = text::join(&spec.lend, "; ").into();
        fields["protect"] = text::join(&spec.protect, "; ").into();
        fields["acceptedRisks"] = text::join(&spec.accepted_risks, ", ").into();
        fields
    };
    let (old, new) = (readable(old), readable(new));
    let text = |value: &Value| {
        value.as_str().filter(|text| !text.is_empty()).unwrap_or("none").to_string()
    };
    let keys: std::collections::BTreeSet<_> =
        [&old, &new].into_iter().filter_map(Value::as_object).flat_map(|map| map.keys()).collect();
    lines.extend(
        keys.into_iter()
            .filter(|key| old[key] != new[key])
            .map(|key| format!("{key}: {} -> {}", text(&old[key]), text(&new[key]))),
    );
    lines
}
