//! Merges the flags of `taint` or `cordon` into the stored spec. What is left out keeps its value.

use crate::{
    Invalid,
    allocate::{Choice, SortKey},
    invalid,
    k8s::{Selector, Taint},
    reservation::{
        Amount, CloseWith, Length, Mode, NodeSet, Placement, Queue, Risk, Rule, Spec,
        StrangerPolicy, Times, Workload, glob_matches,
    },
    text,
};
use jiff::{SignedDuration, Timestamp};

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
    /// Labels on which the nodes must agree. An empty list takes them all back.
    pub same: Option<Vec<String>>,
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
    /// Whether it is to have a queue in Kueue.
    pub queue: Option<bool>,
    pub queue_topology: Option<String>,
    pub account: Option<String>,
    /// Zero takes it back.
    pub no_show: Option<SignedDuration>,
    /// Take back the window that was given up.
    pub resume: bool,
    pub reason: Option<String>,
    pub contact: Option<String>,
    pub accepted_risks: Vec<Risk>,
}

/// `items` in their order, each once.
fn distinct<'a, T: Clone + PartialEq + 'a>(items: impl IntoIterator<Item = &'a T>) -> Vec<T> {
    let mut kept = Vec::new();
    for item in items {
        if !kept.contains(item) {
            kept.push(item.clone());
        }
    }
    kept
}

fn replace_if_given<T: Clone + PartialEq>(list: &mut Vec<T>, given: &[T]) {
    if !given.is_empty() {
        *list = distinct(given);
    }
}

/// An empty text takes the stored one away.
fn replace_text(stored: &mut Option<String>, given: &Option<String>) {
    if let Some(text) = given {
        *stored = Some(text.clone());
    }
    stored.take_if(|text| text.is_empty());
}

impl Edit {
    /// Everything but the nodes. `stored` is the spec and creation time of an existing reservation.
    pub fn merge(
        &self,
        stored: Option<(&Spec, Option<Timestamp>)>,
        now: Timestamp,
    ) -> Result<Spec, Invalid> {
        let mut spec = match stored {
            Some((spec, _)) => self.with_same_mode(spec)?,
            None => {
                let mut spec = Spec::new(self.mode(), NodeSet::default());
                spec.close_with = self.close_with;
                spec
            }
        };
        if spec.mode == Mode::Dedicated {
            self.merge_admit_rule(&mut spec)?;
            self.merge_helpers(&mut spec);
        }
        match self.lend.as_deref() {
            None => {}
            Some([]) => spec.lend.clear(),
            Some(namespaces) => {
                spec.lend = vec![Rule { namespaces: distinct(namespaces), ..Rule::default() }];
            }
        }
        replace_if_given(&mut spec.taints, &self.taints);
        replace_if_given(&mut spec.protect, &self.protect);
        spec.stranger_policy = self.strangers.or(spec.stranger_policy);
        self.merge_queue(&mut spec);
        if let Some(length) = self.no_show {
            spec.no_show_time = Length::unless_zero(length);
        }
        replace_text(&mut spec.account, &self.account);
        replace_text(&mut spec.reason, &self.reason);
        replace_text(&mut spec.contact, &self.contact);
        spec.accepted_risks = distinct(spec.accepted_risks.iter().chain(&self.accepted_risks));
        spec.reschedule(&self.name, &self.times, stored, now)?;
        Ok(spec)
    }

    fn merge_queue(&self, spec: &mut Spec) {
        match self.queue {
            Some(true) => _ = spec.queue.get_or_insert_default(),
            Some(false) => spec.queue = None,
            None => {}
        }
        if self.queue_topology.is_some() {
            spec.queue = Some(Queue { topology: self.queue_topology.clone() });
        }
    }

    fn mode(&self) -> Mode {
        if self.close_with.is_some() { Mode::Closed } else { Mode::Dedicated }
    }

    /// A copy of `stored`, closed in the way that this command closes.
    fn with_same_mode(&self, stored: &Spec) -> Result<Spec, Invalid> {
        let name = &self.name;
        if stored.mode != self.mode() {
            let verb = match stored.mode {
                Mode::Dedicated => format!("taint {name}"),
                Mode::Closed if stored.cordons() => format!("cordon {name}"),
                Mode::Closed => format!("taint {name} --close"),
            };
            invalid!(
                "reservation {name} is {:?}, and a mode cannot change: edit it with `kubectl \
                 reserve {verb}`, release it, or use another name",
                stored.mode
            );
        }
        let mut spec = stored.clone();
        // A spec that leaves the default unsaid is not changed by saying it.
        if self.close_with.is_some_and(|with| (with == CloseWith::Cordon) != stored.cordons()) {
            spec.close_with = self.close_with;
        }
        Ok(spec)
    }

    /// The flags edit the first rule. Any others must be for helpers.
    fn merge_admit_rule(&self, spec: &mut Spec) -> Result<(), Invalid> {
        let mut rule = spec.admit.first().cloned().unwrap_or_default();
        replace_if_given(&mut rule.namespaces, &self.namespaces);
        self.amend_namespaces(&mut rule)?;
        replace_if_given(&mut rule.workloads, &self.workloads);
        replace_if_given(&mut rule.service_account_names, &self.service_accounts);
        rule.pod_selector = self.pod_selector.clone().or(rule.pod_selector);
        rule.placement = self.placement.or(rule.placement);

        let Some((first, others)) = spec.admit.split_first_mut() else {
            if rule.namespaces.is_empty() {
                invalid!(
                    "say whose pods may use the nodes: -n NAMESPACE, or -A for every namespace. \
                     To admit nobody, use --close"
                )
            }
            rule.placement.get_or_insert_default();
            spec.admit.push(rule);
            return Ok(());
        };
        if *first != rule && !others.iter().all(Rule::is_for_helpers) {
            invalid!(
                "reservation {0} has {1} admit rules, and flags can edit only one: use `kubectl \
                 edit nres {0}`",
                self.name,
                others.len() + 1
            );
        }
        *first = rule;
        Ok(())
    }

    /// All helpers end up in one rule, the last.
    fn merge_helpers(&self, spec: &mut Spec) {
        let Some(added) = &self.helpers else { return };
        let old_rules = spec.admit.extract_if(1.., |rule| rule.is_for_helpers());
        let old: Vec<_> = old_rules.flat_map(|rule| rule.namespaces).collect();
        if !added.is_empty() {
            spec.admit.push(Rule::for_helpers(distinct(old.iter().chain(added))));
        }
    }

    fn amend_namespaces(&self, rule: &mut Rule) -> Result<(), Invalid> {
        let name = &self.name;
        let amends = !self.added_namespaces.is_empty() || !self.removed_namespaces.is_empty();
        if amends && rule.namespaces.is_empty() && rule.namespace_selector.is_some() {
            invalid!(
                "reservation {name} admits namespaces by their labels: label the namespace, or use \
                 `kubectl edit nres {name}`"
            );
        }
        let admitted = distinct(rule.namespaces.iter().chain(&self.added_namespaces));
        rule.namespaces.clone_from(&admitted);
        for gone in &self.removed_namespaces {
            if !admitted.iter().any(|glob| glob == gone || glob_matches(glob, gone)) {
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
}
